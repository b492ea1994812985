package console

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

type startView struct {
	Name, Description string
	// ID names the run before it exists, so that a form which is sent twice starts one.
	ID     string
	Fields []field
	Limit  model.USD
	Budget field
	// Refusal says why nothing was started, if no field is at fault.
	Refusal string
}

func (view *startView) page() page {
	return page{template: "start", Title: "Start " + view.Name, Section: "workflows", Data: view}
}

func (c *console) startForm(v visit) (page, error) {
	view, err := c.readStart(v)
	if err != nil {
		return page{}, err
	}
	return view.page(), nil
}

// readStart makes an empty form from a workflow's contract, as that is now.
func (c *console) readStart(v visit) (*startView, error) {
	name := v.PathValue("workflow")
	project, err := c.Runtime.CurrentProject(v.Context())
	if err != nil {
		return nil, err
	}
	report, err := project.Check(name)
	if err != nil {
		return nil, err
	}
	if !report.OK {
		return nil, &engine.RefusedError{Err: report.Problems.Err()}
	}
	contract, err := project.Input(name)
	if err != nil {
		return nil, err
	}
	view := &startView{Name: name, ID: engine.NewRunID(), Fields: fieldsOf(contract)}
	for other, w := range report.Workflows {
		if strings.EqualFold(other, name) {
			view.Description = w.Description
			view.Limit = w.Budget
		}
	}
	return view, nil
}

// start starts a run and goes to it, or shows the form again with what is wrong.
func (c *console) start(v visit) (page, error) {
	view, err := c.readStart(v)
	if err != nil {
		return page{}, err
	}
	view.ID = cmp.Or(v.PostFormValue("id"), view.ID)
	input, ok := readFields(v, view.Fields)
	var budget *model.USD
	view.Budget.Text = strings.TrimSpace(v.PostFormValue("budget"))
	if view.Budget.Text != "" {
		limit, err := model.ParseUSD(view.Budget.Text)
		if err != nil {
			view.Budget.Refusal = err.Error()
			ok = false
		}
		budget = &limit
	}
	again := view.page()
	again.status = http.StatusBadRequest
	again.Address = v.Base + startPath(view.Name)
	if !ok {
		return again, nil
	}
	run, err := c.Start(v.Context(), view.Name, input, view.ID, budget)
	if err == nil {
		return page{redirect: runPath(run)}, nil
	}
	again.status, view.Refusal = c.Explain(err)
	if errors.Is(err, journal.ErrDuplicate) {
		view.Refusal = "This form has started run " + view.ID + " with another input. Send it again to start a second run."
		view.ID = engine.NewRunID()
	}
	return again, nil
}

func startPath(workflow string) string { return "/workflows/" + url.PathEscape(workflow) + "/start" }
