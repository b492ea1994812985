package convoke

import (
	"context"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// Run starts the named workflow, or else agent, and drives it until it is done,
// has failed or waits for a person. None of those endings is an error: look at
// the result's Status, or call its Decode.
//
// input is anything that encodes as a JSON object, or a string for the first
// required string field. A field of the type file takes a [model.Part], with its
// Name and Data. A fault in the input or in the project is a [*RefusedError].
// After any other error, such as that of ctx, the run can be resumed.
func (rt *Runtime) Run(ctx context.Context, name string, input any, opts ...RunOption) (journal.Result, error) {
	return rt.engine().Run(ctx, name, input, opts...)
}

// Start checks and records a run as [Runtime.Run] does, and returns its id.
// Nothing is called until [Runtime.Resume].
func (rt *Runtime) Start(ctx context.Context, name string, input any, opts ...RunOption) (string, error) {
	return rt.engine().Start(ctx, name, input, opts...)
}

// Resume drives a run on, and returns as [Runtime.Run] does. Finished work is read
// back, and a failed run tries again what failed it. Resuming a run that is over
// only returns its result.
//
// If another process is driving the run, the error is [journal.ErrOwned].
func (rt *Runtime) Resume(ctx context.Context, run string) (journal.Result, error) {
	return rt.engine().Resume(ctx, run)
}

// Rerun starts a new run with the input of an earlier one and today's files, and drives
// it as [Runtime.Run] does. It reuses each step whose definition and input are unchanged,
// and asks before it repeats an outside write.
//
// Unless opts say otherwise, it has the earlier run's budget and choice of model.
func (rt *Runtime) Rerun(ctx context.Context, run string, opts ...RunOption) (journal.Result, error) {
	id, _, err := rt.engine().StartRerun(ctx, run, opts...)
	if err != nil {
		return journal.Result{}, err
	}
	return rt.Resume(ctx, id)
}

// PlanRerun says which steps [Runtime.Rerun] would run again. It records nothing.
func (rt *Runtime) PlanRerun(ctx context.Context, run string, opts ...RunOption) ([]RerunStep, error) {
	return rt.engine().PlanRerun(ctx, run, opts...)
}

// A RerunStep is what a rerun will do with one step. Its Action is "reuse", "run", or
// "maybe" for a step that runs again only where its input changes.
type RerunStep = engine.RerunStep

// Answer records a person's answer, and returns the run that it belongs to. If
// a process is driving that run, it notices. Otherwise, resume the run.
//
// Giving the same answer twice is harmless. Any other second answer is
// [journal.ErrDuplicate], as is one that comes after the request's deadline.
func (rt *Runtime) Answer(ctx context.Context, a journal.Answer) (run string, err error) {
	return rt.engine().Answer(ctx, a)
}

// AnswerThrough is [Runtime.Answer] for an approval, and for each open one of its
// [journal.Batch] that was raised before it. Given the last of a list that a person has
// read, it answers that list and nothing that has come since, and counts what it answered.
func (rt *Runtime) AnswerThrough(ctx context.Context, a journal.Answer) (run string, count int, err error) {
	return rt.engine().AnswerThrough(ctx, a)
}

// Cancel ends a run for good. A process that is driving it stops within a
// second. Cancelling twice is harmless, and a run that is done is [journal.ErrFinal].
func (rt *Runtime) Cancel(ctx context.Context, run string) error {
	return rt.engine().Cancel(ctx, run)
}

// Rollback undoes a run's outside writes, newest first, and cancels the run. It
// may wait for a person like any run, and then [Runtime.Resume] carries it on.
func (rt *Runtime) Rollback(ctx context.Context, run string) (journal.Result, error) {
	return rt.engine().Rollback(ctx, run)
}

// ErrNoEdits says that a run has changed no file.
var ErrNoEdits = engine.ErrNoEdits

// Apply merges a run's edits into the working tree as that now is, and returns
// the paths that it wrote. It is all or nothing, and may be repeated.
func (rt *Runtime) Apply(ctx context.Context, run string) (paths []string, err error) {
	return rt.engine().Apply(ctx, run)
}

// Branch creates a branch that holds a run's commits and edits. It leaves the
// working tree alone.
func (rt *Runtime) Branch(ctx context.Context, run, name string) error {
	return rt.engine().Branch(ctx, run, name)
}

// A RunOption says more about a run that is started.
type RunOption = engine.RunOption

// WithID names the run. Starting an existing run with the same workflow and
// input is harmless, and returns that run. An empty id is refused.
func WithID(id string) RunOption { return engine.WithID(id) }

// WithBudget replaces the run's limit on money. A workflow's own can still narrow it.
func WithBudget(limit model.USD) RunOption { return engine.WithBudget(limit) }

// WithModel gives every agent one model, as PROVIDER/MODEL.
func WithModel(name string) RunOption { return engine.WithModel(name) }

// WithFrom makes a rerun run the named step again, and all that comes after it.
func WithFrom(step string) RunOption { return engine.WithFrom(step) }

// WithWarnings has f called with each warning about the run's definitions.
func WithWarnings(f func(Problem)) RunOption { return engine.WithWarnings(f) }

// WithTraceparent makes the run part of a W3C trace. The default is TRACEPARENT.
func WithTraceparent(header string) RunOption { return engine.WithTraceparent(header) }
