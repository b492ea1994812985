package durable

import (
	"context"
	"errors"
	"time"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// Work is something to be done once. I is its intent and T its result; both
// must come back from JSON as they went in.
type Work[I, T any] struct {
	Op journal.Op
	// Effect marks work that acts on the outside world, such as a model or tool call.
	// Each attempt has its own intent, which is stored before Do is called. Other
	// work, such as a step, only contains further work. It keeps its first intent, and
	// a resume simply enters it again.
	Effect bool
	// Owns, if not nil, reports whether a stored intent is this work's. If it is
	// not, neither its result nor its approval is used, and the run stops.
	Owns func(stored I) bool
	// Begin returns the intent. Its error is passed on and not stored.
	Begin func(ctx context.Context, a Attempt[I]) (I, error)
	// Admit, if not nil, holds an attempt back until it may start, and then calls
	// start, which records it. So one lock can cover both a look at a [Fold] and the intent that changes it.
	Admit func(ctx context.Context, intent I, start func()) error
	// Do does the work. If its error is a [*journal.Failure], that is stored
	// with the result. After any other error the outcome is unknown.
	Do func(ctx context.Context, intent I) (T, error)
	// AfterDo, if not nil, is called after each Do. By then the result, if there is
	// one, is queued for the journal, so any work that AfterDo unblocks is recorded
	// after it.
	AfterDo func(intent I)
	// Again, if not nil, says whether a failure gets another attempt at once.
	Again func(ctx context.Context, f *journal.Failure) bool
	// Apply, if not nil, is told when an attempt starts, and again if it fails. On a
	// resume it is first told of the stored attempts, so that Again and Begin go on
	// counting where they stopped. Those from before the run last failed are left
	// out: a person who resumes a failed run grants it new retries.
	Apply func(Progress[I])
}

// Progress is the start or the failure of an attempt.
type Progress[I any] struct {
	N      int // from 1
	Intent I
	// Failure is how it ended, and Failed is when. Both are zero at its start.
	Failure *journal.Failure
	Failed  time.Time
}

// An Attempt tells [Work.Begin] what came before.
type Attempt[I any] struct {
	N int // from 1
	// Last is the intent of the attempt before, and Failure is how that ended.
	// Last without Failure means that its outcome is unknown.
	Last    *I
	Failure *journal.Failure
	// Since is when the first attempt started, if an earlier process made it and this one has made none.
	Since time.Time
}

// Once returns the result that the journal holds for s. If there is none, it
// records the intent, does the work, and records the result.
//
// A stored failure is returned like any result until it has failed the run.
// Resuming the run then opens a new attempt. So code that handles a failure and
// goes on must do so inside a Once that succeeds.
func Once[I, T any](ctx context.Context, s Scope, w Work[I, T]) (T, error) {
	t := attempts[I, T]{Work: &w, scope: s}
	err := t.recall()
	for err == nil && t.due(ctx) {
		err = t.begin(ctx)
		if err == nil {
			t.outcome.Value, err = w.Do(ctx, t.intent)
			err = t.finish(ctx, err)
		}
	}
	if err == nil && t.outcome.Error != nil {
		err = t.outcome.Error
	}
	return t.outcome.Value, err
}

// attempts is how far one [Once] has got.
type attempts[I, T any] struct {
	*Work[I, T]
	scope Scope
	next  Attempt[I]
	// intent and outcome are those of the latest attempt. stands says that its outcome
	// holds: a success always does, and a failure does until it has failed the run.
	intent  I
	outcome record.Outcome[T]
	stands  bool
}

// due reports whether there is to be another attempt.
func (t *attempts[I, T]) due(ctx context.Context) bool {
	if !t.stands {
		return true
	}
	return t.outcome.Error != nil && t.Again != nil && t.Again(ctx, t.outcome.Error)
}

// begin settles the intent of the next attempt, and records its start.
func (t *attempts[I, T]) begin(ctx context.Context) (err error) {
	t.outcome = record.Outcome[T]{}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case t.Begin == nil:
		return nil
	case t.Effect || t.next.Last == nil:
		t.intent, err = t.Begin(ctx, t.next)
	case t.next.Failure == nil:
		t.next.N-- // the earlier attempt never finished, so this one continues it
		return nil
	}
	if err == nil {
		err = t.start(ctx)
	}
	if err != nil {
		return interruption(ctx, err)
	}
	t.apply(Progress[I]{N: t.next.N, Intent: t.intent})
	if t.Effect {
		return t.scope.run.log.sync()
	}
	return nil
}

// start records the intent, as soon as the attempt is admitted.
func (t *attempts[I, T]) start(ctx context.Context) error {
	run := t.scope.run
	head := t.head(journal.Started)
	intent := t.intent
	if t.Admit == nil {
		run.record(head, intent)
		return nil
	}
	return t.Admit(ctx, intent, func() { run.record(head, intent) })
}

// finish records the outcome of an attempt whose Do returned err. It returns an
// error only if that outcome is unknown.
func (t *attempts[I, T]) finish(ctx context.Context, err error) error {
	if t.AfterDo != nil {
		defer t.AfterDo(t.intent)
	}
	failure, failed := errors.AsType[*journal.Failure](err)
	// While the run is being stopped, only an effect's failure is stored.
	t.stands = err == nil || failed && (t.Effect || ctx.Err() == nil)
	if !t.stands {
		return interruption(ctx, err)
	}
	t.outcome.Error = failure
	t.scope.run.record(t.head(journal.Finished), t.outcome)
	if failed {
		t.apply(Progress[I]{N: t.next.N, Intent: t.intent, Failure: failure, Failed: time.Now()})
		t.next = Attempt[I]{N: t.next.N + 1, Last: new(t.intent), Failure: failure}
	}
	return nil
}

func (t *attempts[I, T]) head(kind journal.Kind) journal.Event {
	return journal.Event{Kind: kind, Op: t.Op, Key: t.scope.key, Attempt: t.next.N}
}

func (t *attempts[I, T]) apply(p Progress[I]) {
	if t.Apply != nil {
		t.Apply(p)
	}
}

// interruption returns the reason why ctx ended, if it has, and otherwise err. An
// error that occurs while a run is being stopped must not fail the run.
func interruption(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Decide returns what choose returned the first time that s was reached.
func Decide[T any](ctx context.Context, s Scope, choose func() (T, error)) (T, error) {
	return Once(ctx, s, Work[struct{}, T]{
		Op: journal.Value,
		Do: func(context.Context, struct{}) (T, error) { return choose() },
	})
}

// FailUnlessResumed stores f and returns it. If f has since failed the run, and a
// person has resumed the run, it returns nil instead. The caller should then try
// its work again.
func FailUnlessResumed(ctx context.Context, s Scope, f *journal.Failure) error {
	s = s.Sub("failed")
	_, err := Decide(ctx, s, func() (bool, error) {
		if s.run.history.work[workKey{journal.Value, s.key}] != nil {
			return true, nil
		}
		return false, f
	})
	return err
}
