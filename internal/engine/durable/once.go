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

func (w Work[I, T]) apply(p Progress[I]) {
	if w.Apply != nil {
		w.Apply(p)
	}
}

// An Attempt tells [Work.Begin] what came before.
type Attempt[I any] struct {
	N int // from 1
	// Last is the intent of the attempt before, and Failure is how that ended.
	// Last without Failure means that its outcome is unknown.
	Last    *I
	Failure *journal.Failure
}

// Once returns the result that the journal holds for s. If there is none, it
// records the intent, does the work, and records the result.
//
// A stored failure is returned like any result until it has failed the run.
// Resuming the run then opens a new attempt. So code that handles a failure and
// goes on must do so inside a Once that succeeds.
func Once[I, T any](ctx context.Context, s Scope, w Work[I, T]) (T, error) {
	next, out, settled, err := recall(s, w)
	if err != nil {
		return out.Value, err
	}
	for {
		if settled && out.Error == nil {
			return out.Value, nil
		}
		if settled && (w.Again == nil || !w.Again(ctx, out.Error)) {
			return out.Value, out.Error
		}
		intent, err := begin(ctx, s, w, &next)
		if err != nil {
			return *new(T), err
		}
		value, err := w.Do(ctx, intent)
		failure, failed := errors.AsType[*journal.Failure](err)
		out = record.Outcome[T]{Value: value, Error: failure}
		// While the run is being stopped, only an effect's failure is stored.
		settled = err == nil || failed && (w.Effect || ctx.Err() == nil)
		if settled {
			s.run.record(journal.Event{Kind: journal.Finished, Op: w.Op, Key: s.key, Attempt: next.N}, out)
		}
		if settled && failed {
			w.apply(Progress[I]{N: next.N, Intent: intent, Failure: failure, Failed: time.Now()})
		}
		if w.AfterDo != nil {
			w.AfterDo(intent)
		}
		if !settled {
			return value, interruption(ctx, err)
		}
		next = Attempt[I]{N: next.N + 1, Last: &intent, Failure: failure}
	}
}

// begin records the start of an attempt, and returns its intent.
func begin[I, T any](ctx context.Context, s Scope, w Work[I, T], a *Attempt[I]) (intent I, err error) {
	if ctx.Err() != nil {
		return intent, context.Cause(ctx)
	}
	switch {
	case w.Begin == nil:
		return intent, nil
	case w.Effect || a.Last == nil:
		if intent, err = w.Begin(ctx, *a); err != nil {
			return intent, interruption(ctx, err)
		}
	case a.Failure == nil:
		a.N-- // the earlier attempt never finished, so this one continues it
		return *a.Last, nil
	default:
		intent = *a.Last
	}
	start := func() {
		s.run.record(journal.Event{Kind: journal.Started, Op: w.Op, Key: s.key, Attempt: a.N}, intent)
	}
	if w.Admit == nil {
		start()
	} else if err := w.Admit(ctx, intent, start); err != nil {
		return intent, interruption(ctx, err)
	}
	w.apply(Progress[I]{N: a.N, Intent: intent})
	if w.Effect {
		err = s.run.log.sync()
	}
	return intent, err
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
