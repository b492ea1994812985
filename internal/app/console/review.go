package console

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"

	"github.com/convoke/convoke/internal/app/report/findings"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// A reviewView shows a run's result, and so keeps its personal data.
type reviewView struct {
	*runView
	Rounds []round
	// Review is nil while the chosen round has no value.
	Review   *findings.Result
	Headline string
	Change   *diffView
	// Revised holds the maker's edits that the round has read. Unreviewed holds those
	// that followed it, if no round has read them.
	Revised, Unreviewed *diffView
	// Fix is set if the viewer can have the findings mended.
	Fix *fixForm
}

// A round is a link to one round of a verify step.
type round struct {
	choice
	Verdict journal.Verdict
	span    *journal.Span
}

func (c *console) review(v visit, r *runView) (page, error) {
	view, err := c.readReview(v, r)
	return r.page(view), err
}

func (c *console) readReview(v visit, r *runView) (_ *reviewView, err error) {
	view := &reviewView{runView: r, Rounds: roundsOf(r)}
	// The run's output holds a round that stopped half-way.
	data := r.result.Output
	chosen := chooseRound(view.Rounds, journal.Key(v.FormValue("round")), r.Status)
	if chosen != nil && chosen.Verdict != "" {
		data, err = c.noteOf(v.Context(), r.Run, chosen.Key)
		if err != nil {
			return nil, err
		}
	}
	if chosen != nil {
		c.addEdits(v, view, chosen)
	}
	res, ok := findings.Parse(data)
	if !ok || chosen != nil && chosen.Round != res.Rounds {
		return view, nil
	}
	view.fill(v, res)
	if last, ok := findings.Parse(r.result.Output); ok && last.Rounds == res.Rounds {
		c.addActions(v, view)
	}
	return view, nil
}

func roundsOf(r *runView) (rounds []round) {
	for s := range r.Root.All() {
		if s.Kind == journal.RoundSpan && r.trace.Span(s.Parent).Step == "verify" {
			rounds = append(rounds, round{choice{Label: s.Name, Href: "?round=" + url.QueryEscape(string(s.Key))}, s.Verdict, s})
		}
	}
	if slices.ContainsFunc(rounds, func(o round) bool { return o.span.Parent != rounds[0].span.Parent }) {
		for i, o := range rounds {
			rounds[i].Label = string(o.span.Key)
		}
	}
	return rounds
}

// chooseRound marks and returns the round with a key, or else the last that has
// something to show.
func chooseRound(rounds []round, key journal.Key, status journal.Status) *journal.Span {
	if len(rounds) == 0 {
		return nil
	}
	i := slices.IndexFunc(rounds, func(o round) bool { return o.span.Key == key })
	if i < 0 {
		i = len(rounds) - 1
		for i > 0 && rounds[i].Verdict == "" && status != journal.StatusWaiting && status != journal.StatusFailed {
			i--
		}
	}
	rounds[i].Current = true
	return rounds[i].span
}

// noteOf returns a round's value, with the personal data that a trace would mask.
func (c *console) noteOf(ctx context.Context, run string, key journal.Key) (json.RawMessage, error) {
	for e, err := range c.Runtime.Store().Outline(ctx, run) {
		if err != nil {
			return nil, err
		}
		if e.Kind != journal.Noted || e.Key != key.Sub(string(record.NoteRound)) {
			continue
		}
		e, err = e.Unpack(ctx, c.Runtime.Store(), run)
		if err != nil {
			return nil, err
		}
		note, err := journal.Decode[record.Note](e)
		return note.Value, err
	}
	return nil, nil
}

// fill sets the findings on the lines of the diff.
func (view *reviewView) fill(v visit, res findings.Result) {
	var diff string
	if res.Diff != nil {
		diff = *res.Diff
	}
	view.Review = &res
	view.Headline = findings.Headline(res, false)
	view.Change = diffOf(v, "file", diff, res)
	for i, f := range res.Findings {
		view.Change.Findings = append(view.Change.Findings, findingView{Finding: f, Index: i, New: res.Continues && !f.Earlier})
	}
	for i := range res.Fixed {
		res.Fixed[i].Earlier = false // or it would be marked as still standing
	}
}
