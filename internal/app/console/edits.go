package console

import (
	"errors"

	"github.com/convoke/convoke/internal/app/report/findings"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

type editsView struct {
	*runView
	Diff *diffView
}

// edits shows all that a run has changed, as `convoke diff` does.
func (c *console) edits(v visit, r *runView) (page, error) {
	diff, err := c.Runtime.Diff(v.Context(), r.Run)
	return r.page(editsView{r, c.editsOf(v, "edit", diff, err)}), nil
}

// addEdits gives a round's page the maker's work on either side of it.
func (c *console) addEdits(v visit, view *reviewView, chosen *journal.Span) {
	nth := func(n int) journal.Key { return chosen.Parent.Sub(record.RoundSeries.Name(n)) }
	if chosen.Round > 1 {
		diff, err := c.Runtime.RoundDiff(v.Context(), view.Run, nth(chosen.Round-1))
		view.Revised = c.editsOf(v, "revised", diff, err)
	}
	if next := view.trace.Span(nth(chosen.Round + 1)); next == nil || next.Verdict == "" {
		diff, err := c.Runtime.RoundDiff(v.Context(), view.Run, chosen.Key)
		view.Unreviewed = c.editsOf(v, "unreviewed", diff, err)
	}
}

// editsOf returns nil if there are none. If they cannot be read, as when the files are
// on another machine, the reason stands in their place, and the rest of the page is shown.
func (c *console) editsOf(v visit, id, diff string, err error) *diffView {
	if errors.Is(err, engine.ErrNoEdits) {
		return nil
	}
	if err != nil {
		_, reason := c.Explain(err)
		return &diffView{Unread: "The edits cannot be read: " + reason}
	}
	return diffOf(v, id, diff, findings.Result{})
}

// Applied reports whether the run has handed over all of its edits.
func (r *runView) Applied() bool {
	if r.Edited || r.Status == journal.StatusRunning {
		return false
	}
	for s := range r.Root.All() {
		if s.Kind == journal.NoteSpan && s.Name == string(record.NoteApplied) {
			return true
		}
	}
	return false
}
