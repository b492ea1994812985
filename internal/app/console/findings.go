package console

import (
	"fmt"
	"slices"

	"github.com/convoke/convoke/internal/app/report/findings"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/journal"
)

// A findingView is a finding that stands, with what the viewer can do about it.
type findingView struct {
	review.Finding
	Index int
	// New says that the last review of the same work did not have it.
	New bool
	// Dismissal is set if a person has dismissed it since the review.
	Dismissal *review.Dismissal
	// Path starts the addresses that dismiss and restore it. It is empty if the viewer cannot.
	Path string
	Fix  *fixForm
	// Typed is the reason of a dismissal that was refused, and Refusal says why it was.
	Typed, Refusal string
}

// A fixForm starts a run that mends findings.
type fixForm struct {
	Action, ID string
	// Key is empty for all that stand.
	Key string
}

// addActions gives the findings of a run's last round their forms.
func (c *console) addActions(v visit, view *reviewView) {
	dismissals := c.Runtime.Dismissals(v.Context(), *view.Review)
	fixable := v.Can(scopeRun) && c.Runtime.Fixable(v.Context(), view.Run)
	for i := range view.Change.Findings {
		f := &view.Change.Findings[i]
		if n := slices.IndexFunc(dismissals, func(d review.Dismissal) bool { return view.Review.IsCovered(f.Finding, d) }); n >= 0 {
			f.Dismissal = &dismissals[n]
		}
		// No other workflow has a memory, in which a dismissal could hold.
		if v.Can(scopeAnswer) && f.Key != "" && view.Workflow == "review" {
			f.Path = view.Path + "/findings/" + f.Key
		}
		if fixable && f.Dismissal == nil {
			f.Fix = &fixForm{view.Path + "/fix", engine.NewRunID(), f.Key}
			view.Fix = &fixForm{view.Path + "/fix", engine.NewRunID(), ""}
		}
	}
}

// finding returns the finding that a visit names, and the review that it stands in.
func (c *console) finding(v visit) (review.Finding, findings.Result, error) {
	res, err := c.Result(v.Context(), v.PathValue("run"))
	if err != nil {
		return review.Finding{}, findings.Result{}, err
	}
	found, _ := findings.Parse(res.Output)
	for _, f := range found.Findings {
		if f.Key == v.PathValue("key") {
			return f, found, nil
		}
	}
	return review.Finding{}, found, fmt.Errorf("finding %q of run %s: %w", v.PathValue("key"), res.Run, journal.ErrNotFound)
}

func findingPath(v visit, found findings.Result) string {
	i := slices.IndexFunc(found.Findings, func(f review.Finding) bool { return f.Key == v.PathValue("key") })
	return fmt.Sprintf("%s/review#finding-%d", runPath(v.PathValue("run")), i)
}

// dismiss dismisses a finding in the name of the viewer's token. A refusal comes
// back at the form, with what was typed.
func (c *console) dismiss(v visit) (page, error) {
	f, found, err := c.finding(v)
	if err != nil {
		return page{}, err
	}
	reason := typed(v, "reason")
	_, refusal := c.Runtime.Dismiss(v.Context(), engine.Dismiss{Key: f.Key, By: v.Name, Reason: reason, Seen: &f})
	if refusal == nil {
		return page{redirect: findingPath(v, found)}, nil
	}
	r, err := c.openRun(v, v.PathValue("run"), "review")
	if err != nil {
		return page{}, refusal
	}
	view, err := c.readReview(v, r)
	if err != nil || view.Review == nil {
		return page{}, refusal
	}
	p := r.page(view)
	p.Address = view.Path + "/review"
	for i := range view.Change.Findings {
		if shown := &view.Change.Findings[i]; shown.Key == f.Key {
			shown.Typed = reason
			p.status, shown.Refusal = c.Explain(refusal)
		}
	}
	return p, nil
}

// restore takes a dismissal back, unless that has been done.
func (c *console) restore(v visit) (page, error) {
	f, found, err := c.finding(v)
	if err != nil {
		return page{}, err
	}
	for _, d := range c.Runtime.Dismissals(v.Context(), found) {
		if found.IsCovered(f, d) {
			err = c.Runtime.Restore(v.Context(), d.Key)
		}
	}
	return page{redirect: findingPath(v, found)}, err
}

func (c *console) fix(v visit) (page, error) {
	run, err := c.Fix(v.Context(), v.PathValue("run"), v.PostForm["key"], v.PostFormValue("id"))
	return page{redirect: runPath(run) + "/review"}, err
}
