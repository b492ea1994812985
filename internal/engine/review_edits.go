package engine

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

// RoundDiff is [Runtime.Diff] for what the maker changed in answer to one round of a
// verify step. While the maker is at work, that is what it has changed so far.
func (rt *Runtime) RoundDiff(ctx context.Context, run string, round journal.Key) (string, error) {
	c, err := creation(ctx, rt.store, run)
	if err != nil {
		return "", refusedIfKnown(err)
	}
	edits := makerEdits{round: round, before: c.Workspace}
	for e, err := range rt.store.Events(ctx, run, 0) {
		if err == nil {
			err = edits.apply(e)
		}
		if err != nil {
			return "", err
		}
	}
	if edits.before == nil || edits.after == nil || edits.before.Tree == edits.after.Tree {
		return "", refused(fmt.Errorf("%s of run %s: %w", round, run, ErrNoEdits))
	}
	files, err := rt.filesOf(ctx, run, c)
	if err != nil {
		return "", err
	}
	return rt.maskedDiff(ctx, run, files, workspace.State(*edits.before), workspace.State(*edits.after))
}

// makerEdits folds a journal into the files before and after the maker's work in one round.
type makerEdits struct {
	round         journal.Key
	maker         string
	before, after *record.Snapshot
}

func (m *makerEdits) apply(e journal.Event) error {
	step := m.round.Parent()
	if e.Kind == journal.Started && e.Op == journal.Step && e.Key == step && m.maker == "" {
		return m.begin(e)
	}
	if e.Kind != journal.Finished || e.Op != journal.Agent && e.Op != journal.Tool || m.maker == "" {
		return nil
	}
	// Checks and proofs change files too, but in copies that are thrown away.
	last, _ := m.round.Number(record.RoundSeries)
	for n := 1; n <= last; n++ {
		if !e.Key.Within(step.Sub(record.RoundSeries.Name(n)).Sub(m.maker)) {
			continue
		}
		out, err := journal.Decode[record.Outcome[struct{ Workspace *record.Snapshot }]](e)
		switch {
		case err != nil || out.Value.Workspace == nil:
			return err
		case n < last:
			m.before = out.Value.Workspace
		default:
			m.after = out.Value.Workspace
		}
	}
	return nil
}

// begin reads the start of the verify step.
func (m *makerEdits) begin(e journal.Event) error {
	intent, err := journal.Decode[record.StepIntent](e)
	if err != nil || intent.Input == nil {
		return err
	}
	if intent.Files != nil { // format 1 has none
		m.before = intent.Files
	}
	var terms struct{ Maker string }
	err = json.Unmarshal(intent.Input, &terms)
	m.maker = terms.Maker
	return err
}
