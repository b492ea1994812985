package console

import (
	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

type rerunView struct {
	*runView
	// From is the step that runs again whether or not it has changed, if there is one.
	From string
	// ID names the new run, as in [startView].
	ID   string
	Plan []engine.RerunStep
}

// planRerun shows what a rerun would do. A plan reads all of the project's files, so
// the page does not update itself.
func (c *console) planRerun(v visit, r *runView) (page, error) {
	view := rerunView{runView: r, From: v.FormValue("from"), ID: engine.NewRunID()}
	var err error
	view.Plan, err = c.Runtime.PlanRerun(v.Context(), r.Run, engine.WithFrom(view.From))
	p := r.page(view)
	p.Refresh = 0
	return p, err
}

func (c *console) rerun(v visit) (page, error) {
	run, err := c.Rerun(v.Context(), v.PathValue("run"), v.PostFormValue("from"), v.PostFormValue("id"))
	return page{redirect: runPath(run) + "/compare"}, err
}

type compareView struct {
	*runView
	Earlier *runView
	Rows    []pair
	Pages   []choice
}

// A pair is one step in two runs, the earlier first. The whole run has the empty key.
type pair struct {
	Key   journal.Key
	Sides [2]side
}

// A side is a step in one run. Its Span is nil if that run has not come to it.
type side struct {
	*journal.Span
	Run, Href string
	// Output is nil if it was not loaded. The span's preview then stands for it.
	Output *value
}

// compare sets a rerun beside the run that it does again.
func (c *console) compare(v visit, r *runView) (page, error) {
	if r.RerunOf == "" {
		return page{}, refuse("run %s is no rerun, so there is nothing to compare it with", r.Run)
	}
	earlier, err := c.openRun(v, r.RerunOf, r.Tab)
	if err != nil {
		return page{}, err
	}
	view := compareView{runView: r, Earlier: earlier}
	var keys []journal.Key
	keys, view.Pages = paged(v, stepsOf(r, view.Earlier))
	room := maxPayloads
	for _, key := range keys {
		now := r.trace.Span(key)
		whole := room > 0 && (now == nil || now.Reused == "")
		if whole {
			room--
		}
		row := pair{Key: key}
		for i, run := range []*runView{view.Earlier, r} {
			row.Sides[i], err = c.sideOf(v, run, key, whole)
			if err != nil {
				return page{}, err
			}
		}
		view.Rows = append(view.Rows, row)
	}
	return r.page(view), nil
}

// stepsOf returns the empty key, and then those of the steps that hold no others, in any of the runs.
func stepsOf(runs ...*runView) []journal.Key {
	keys := []journal.Key{""}
	seen := map[journal.Key]bool{}
	for _, r := range runs {
		for s := range r.Root.All() {
			if s.Kind == journal.StepSpan && !holdsSteps(spec.Kind(s.Step)) && !seen[s.Key] {
				seen[s.Key] = true
				keys = append(keys, s.Key)
			}
		}
	}
	return keys
}

func holdsSteps(kind spec.Kind) bool {
	switch kind {
	case spec.StepsStep, spec.ParallelStep, spec.EachStep, spec.LoopStep, spec.SagaStep, spec.WorkflowStep:
		return true
	case spec.AgentStep, spec.ToolStep, spec.VerifyStep, spec.AskStep, spec.ValueStep:
	}
	return false
}

func (c *console) sideOf(v visit, r *runView, key journal.Key, whole bool) (side, error) {
	s := side{Span: r.trace.Span(key), Run: r.Run, Href: r.Link(key)}
	if key == "" {
		s.Href = r.Path
	}
	if s.Span == nil || !whole {
		return s, nil
	}
	d, err := r.trace.Detail(v.Context(), c.Runtime.Store(), s.Span)
	if d.Output != nil {
		s.Output = new(valueOf(d.Output))
	}
	return s, err
}
