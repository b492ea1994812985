package console

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

type workflowsView struct {
	engine.WorkflowReport
	Name  string
	Names []choice
	// Diagram is nil if an error keeps the workflow from running.
	Diagram *figure
	// Errors and Warnings are those of the whole project.
	Errors, Warnings engine.Problems
}

func (c *console) workflows(v visit) (page, error) {
	project, err := c.Runtime.CurrentProject(v.Context())
	if err != nil {
		return page{}, err
	}
	all, err := project.Check("")
	if err != nil {
		return page{}, err
	}
	view := workflowsView{Name: strings.ToLower(cmp.Or(v.FormValue("name"), "review")), Warnings: all.Problems.Warnings()}
	view.Errors, _ = errors.AsType[engine.Problems](all.Problems.Err())
	if !slices.Contains(all.Names, view.Name) && v.FormValue("name") != "" {
		return page{}, fmt.Errorf("workflow %q: %w", view.Name, journal.ErrNotFound)
	}
	for _, name := range all.Names {
		view.Names = append(view.Names, choice{name, withParam(v.Request, "name", name), name == view.Name})
	}
	own := all
	if !all.OK { // the errors may be another workflow's
		own, err = project.Check(view.Name)
	}
	for name, w := range own.Workflows {
		if own.OK && strings.EqualFold(name, view.Name) {
			view.Name = name
			view.WorkflowReport = w
			view.Diagram = diagram(w.Steps)
		}
	}
	return page{template: "workflows", Title: view.Name + " workflow", Section: "workflows", Refresh: refreshSlow, Data: view}, err
}
