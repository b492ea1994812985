// Package flow runs a workflow: each kind of step is ordinary structured Go on
// top of package durable.
//
// It calls models only through package agent and tools only through package
// gate, and it knows nothing of where definitions or journals are kept.
package flow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/agent"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/engine/live"
	"github.com/convoke/convoke/internal/engine/meter"
	"github.com/convoke/convoke/internal/engine/rerun"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

// Options are what one run is made of.
type Options struct {
	Program  *spec.Program
	Creation record.Creation
	// Started is what expressions see as run.started.
	Started time.Time
	// Rules are the guard rules that hold throughout the run.
	Rules guard.Rules
	Pool  *meter.Pool
	Gate  *gate.Gate
	// Family is nil unless the run is a rerun, or has one.
	Family *rerun.Family
	// OnText, if not nil, is given the agents' replies as they are written.
	OnText func(live.Piece)
	// Workspace is nil if the run uses no files. Discard ends a fork of it,
	// with all that runs there.
	Workspace *workspace.Workspace
	Discard   func(*workspace.Workspace)
	// Remember is handed the memory of a review that has one. A resumed run may hand it over again.
	Remember func(review.Memory) error
}

// A Run is one run of a workflow, for as long as one process drives it.
type Run struct {
	Options
	agents *agent.Runner
	ledger journal.Ledger
	shared sharedStore
}

// New returns the run that o describes.
func New(o Options) *Run {
	r := &Run{Options: o}
	m := meter.New(o.Pool, o.Program.Recovery, &r.ledger, o.Gate.Masker.Text)
	r.agents = agent.New(o.Program, m, o.Gate, &r.ledger, o.Started)
	r.agents.OnText = o.OnText
	return r
}

// Folds returns all that the run keeps in memory about its past, for its [durable.Job].
func (r *Run) Folds() []durable.Fold {
	return []durable.Fold{&r.ledger, r.Gate, r.agents, &r.shared, r.Family}
}

// Forward runs the workflow from the top, and returns how the run ends. It is a
// [durable.Job]'s work.
func (r *Run) Forward(ctx context.Context, s durable.Scope) (journal.Ending, error) {
	input, err := expr.Decode(r.Creation.Input)
	if err != nil {
		return journal.Ending{}, err
	}
	if step, run := r.Family.Undone(); run != "" {
		// The steps after it would go on as if its write still stood.
		failure := fail(journal.FailTool, "%s was reused from run %s, which has since undone its write\n"+
			"  This run cannot be resumed. Roll it back, or rerun it to make that write again", step, run)
		return r.end(ctx, journal.Ending{}, r.Gate.NamingStanding("", failure))
	}
	// The entry's own limit on money is the run's, not a second one inside it.
	w := *r.Program.Workflows[r.Program.Entry]
	limits := r.Program.Limits.With(spec.Overrides{USD: w.Limits.USD, WarnUSD: w.Limits.WarnUSD})
	w.Limits.USD = nil
	w.Limits.WarnUSD = nil
	res, err := r.workflow(ctx, s, view{Place: r.top(s, limits)}, &w, input)
	return r.end(ctx, journal.Ending{Status: journal.StatusDone, Output: res.Output, Workspace: gate.Changed(r.Workspace, workspace.State{})}, err)
}

// Rollback undoes all of the run's outside writes, and cancels it. It is a
// [durable.Job]'s work.
func (r *Run) Rollback(ctx context.Context, s durable.Scope) (journal.Ending, error) {
	err := r.Gate.Undo(ctx, s, r.top(s, r.Program.Limits).Caller("", maxStepResult))
	return r.end(ctx, journal.Ending{Status: journal.StatusCancelled}, err)
}

func (r *Run) top(s durable.Scope, limits spec.Limits) agent.Place {
	var outermost *meter.Account
	return agent.Place{
		Limits: &limits, Account: outermost.Open(s, &limits.USD, &limits.WarnUSD),
		Slots: durable.NewSlots(limits.Parallel), DefaultSlots: !r.Program.ParallelIsSet,
		Rules: &r.Rules, Workspace: r.Workspace,
	}
}

// end completes an ending by what went wrong, if anything did.
func (r *Run) end(ctx context.Context, e journal.Ending, err error) (journal.Ending, error) {
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	e.Usage = r.ledger.Under("").Usage
	switch {
	case err == nil:
	case errors.As(err, &e.Error):
		e.Status = journal.StatusFailed
	case errors.Is(err, durable.ErrWaiting):
		e.Status = journal.StatusWaiting
	case errors.Is(err, durable.ErrCancelled):
		e.Status = journal.StatusCancelled
	default:
		return e, err
	}
	return e, nil
}

func fail(kind journal.FailureKind, format string, args ...any) *journal.Failure {
	return &journal.Failure{Kind: kind, Message: fmt.Sprintf(format, args...)}
}
