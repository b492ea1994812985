package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/journal"
)

// maxCheckOutput caps what is kept of the output of a check or a proof.
const maxCheckOutput = 64 << 10

// A trial is one verify step. The rules are package review's; a trial only
// calls the agents and asks the people that those rules need.
type trial struct {
	*Run
	view
	step   *spec.Step
	terms  verifyTerms
	opts   review.Options
	review *review.Review
	// windows holds the context size of each agent that reads a diff, if it is known.
	windows    map[string]int
	remembered bool
}

func (r *Run) verify(ctx context.Context, s durable.Scope, v view, step *spec.Step, input json.RawMessage) (result, error) {
	t := &trial{Run: r, view: v, step: step}
	if err := json.Unmarshal(input, &t.terms); err != nil {
		return result{}, fail(journal.FailExpression, "verify takes a diff as text, and checks as a list of tools: %v", err)
	}
	if !slices.Contains([]review.Severity{"", review.P0, review.P1, review.P2, review.Never}, t.terms.FailOn) {
		return result{}, fail(journal.FailExpression, "fail_on is %q, and must be P0, P1, P2 or none", t.terms.FailOn)
	}
	room, err := durable.Decide(ctx, s.Sub("room"), func() (int, error) {
		room, err := partBytes(ctx, r.Pool, r.Program, t.terms.Critics, *v.Limits)
		if err != nil {
			return 0, fail(journal.FailLimit, "%v", err)
		}
		return room, nil
	})
	if err != nil {
		return result{}, err
	}
	if err := t.readWindows(ctx, s); err != nil {
		return result{}, err
	}
	t.opts = t.options(room)
	if err := t.recall(); err != nil {
		return result{}, err
	}
	t.review = review.New(t.opts)
	if step.Verify.Diff != nil {
		for _, note := range t.change().Notes {
			t.review.Note(note)
		}
	}
	err = t.rounds(ctx, s)
	t.remember(s) // if the first round did not end
	res, encodeErr := resultOf(t.review.Result(), false)
	return res, cmp.Or(err, encodeErr)
}

func (t *trial) rounds(ctx context.Context, s durable.Scope) error {
	subject, err := t.firstVersion(ctx, s)
	for n := 1; err == nil; n++ {
		at := s.Nth(record.RoundSeries, n)
		if err := t.examine(ctx, at, subject, n); err != nil {
			return err
		}
		if err := t.settleDisputes(ctx, at); err != nil {
			return err
		}
		t.remember(at)
		soFar := t.review.Result()
		value, _ := plainjson.Marshal(soFar) // a result always encodes
		note := record.Note{Kind: record.NoteRound, Message: string(soFar.Verdict), Value: value}
		if t.step.Verify.Diff != nil && soFar.Verdict != review.Incomplete {
			note.Tree = gate.StateOf(t.Place.Workspace).Tree
		}
		at.Note(note)
		switch {
		case soFar.Verdict == review.Incomplete:
			return fail(journal.FailIncomplete, "the review is incomplete, as no critic took part")
		case !t.review.NeedsMaker(), t.terms.Maker == "":
			return nil
		}
		if more, err := t.anotherRound(ctx, s, t.step, n, value); err != nil || !more {
			return err
		}
		subject, err = t.nextVersion(ctx, at, t.review.MakerMessage())
	}
	return err
}

// examine is one round: the programs report, then the critics. The integrator
// rules, a refuted critic replies, and what still stands is put to the proof.
func (t *trial) examine(ctx context.Context, s durable.Scope, v version, n int) error {
	subject, tree, err := t.survey(ctx, s, v)
	if err != nil {
		return err
	}
	parts, err := t.review.Begin(subject, tree)
	if err != nil {
		return fail(journal.FailLimit, "%v", err)
	}
	if n > 1 || !subject.Empty() {
		if err := t.runChecks(ctx, s); err != nil {
			return err
		}
	}
	if err := t.recheckProofs(ctx, s, subject); err != nil {
		return err
	}
	reports, err := t.hearCritics(ctx, s, parts)
	hearings := t.review.Collect(reports)
	if err != nil {
		return err
	}
	if err := t.hearIntegrator(ctx, s, hearings, len(parts)); err != nil {
		return err
	}
	if err := t.hearAppeals(ctx, s); err != nil {
		return err
	}
	return t.prove(ctx, s, subject, tree)
}

// runChecks runs the checks in order, on a throwaway copy of the workspace.
func (t *trial) runChecks(ctx context.Context, s durable.Scope) error {
	place, discard := t.fork(s.Sub("checks"), t.Place)
	defer discard()
	for i, name := range t.terms.Checks {
		check, err := t.tool(ctx, view{Place: place}, name)
		if err != nil {
			return err
		}
		command := t.Program.Commands[name]
		isAnalyser := command != nil && command.Format != ""
		room := maxCheckOutput
		if isAnalyser {
			room = math.MaxInt32 // the tool bounds its report, and a part of one cannot be read
		}
		out, err := t.Gate.Call(ctx, s.Nth(record.CheckSeries, i+1), place.Caller("", room), name, check, orEmpty(nil))
		if err != nil {
			return err
		}
		var analysis review.Analysis
		if isAnalyser && !out.Failed && json.Unmarshal([]byte(out.Text), &analysis) == nil {
			t.review.Analyse(name, analysis)
		} else {
			t.review.Check(name, !out.Failed && !isAnalyser, out.Text)
		}
	}
	return nil
}

func (t *trial) settleDisputes(ctx context.Context, s durable.Scope) error {
	policy := spec.DisputesUphold
	if t.terms.Maker != "" {
		policy = spec.DisputesAsk
	}
	policy = cmp.Or(t.step.Verify.Disputes, policy)
	for d, open := t.review.Dispute(); open; d, open = t.review.Dispute() {
		uphold := policy != spec.DisputesDismiss
		// Nobody is asked about a finding that would only be advice.
		if policy == spec.DisputesAsk && !d.Finding.Advice {
			finding, _ := plainjson.Marshal(d) // these always encode
			last, _ := plainjson.Marshal(t.review.Result())
			answer, err := durable.Ask(ctx, s.Sub("dispute-"+d.Finding.ID), journal.Request{
				Kind: journal.Conflict, Summary: d.Summary(),
				Context: journal.Context{Step: t.Step, Rounds: t.review.Result().Rounds, Finding: finding, Last: last},
			})
			if err != nil {
				return err
			}
			uphold = answer.Option == journal.OptionUphold
		}
		t.review.Settle(d.Finding.ID, uphold)
	}
	return nil
}
