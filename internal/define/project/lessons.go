package project

import (
	"fmt"
	"io/fs"
	"slices"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/review/lessons"
)

// Lessons returns the project's accepted lessons, and a warning for each file
// that is left out.
func (p *Project) Lessons() ([]lessons.Lesson, []spec.Problem) {
	dir := p.layers.native[len(p.layers.native)-1].child("lessons")
	if entries, _ := dir.entries(); !slices.ContainsFunc(entries, fs.DirEntry.IsDir) {
		return nil, nil
	}
	files, done := dir.near()
	defer done()
	found, faults := lessons.Read(files, lessons.Accepted)
	var warnings []spec.Problem
	warn := func(file, message string) {
		warnings = append(warnings, spec.Problem{Pos: spec.Pos{File: dir.child(file).String()}, Level: spec.Warning, Message: message})
	}
	for _, f := range faults {
		warn(f.File, "this lesson is left out: "+f.Err.Error())
	}
	agents := newCatalog(p.layers)
	for _, l := range found {
		if files, err := agents.Find(spec.AgentStep, l.Critic); err == nil && len(files) == 0 {
			warn(string(lessons.Accepted), fmt.Sprintf("lesson %s is left out: there is no agent %q", l.ID, l.Critic))
		}
	}
	return found, warnings
}
