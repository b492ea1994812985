package engine

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// Result returns where a run stands.
func (rt *Runtime) Result(ctx context.Context, run string) (journal.Result, error) {
	res, err := journal.ResultOf(ctx, rt.store, run)
	return res, refusedIfKnown(err)
}

// Runs lists the runs that q selects, newest first.
func (rt *Runtime) Runs(ctx context.Context, q journal.Query) ([]journal.Summary, error) {
	return rt.store.Runs(ctx, q)
}

// UpdateUsage adds what the running, stopped and cancelled ones of some runs have used
// since they last ended, which a summary lacks. A run that cannot be read is left as it is,
// so that it does not spoil a list.
func (rt *Runtime) UpdateUsage(ctx context.Context, runs []journal.Summary) {
	for i, run := range runs {
		if run.Status != journal.StatusRunning && run.Status != journal.StatusStopped && run.Status != journal.StatusCancelled {
			continue
		}
		if res, err := rt.Result(ctx, run.Run); err == nil {
			runs[i].Usage = res.Usage
		}
	}
}

// Events yields a run's events whose Seq is above after, with all their text.
func (rt *Runtime) Events(ctx context.Context, run string, after int64) iter.Seq2[journal.Event, error] {
	return func(yield func(journal.Event, error) bool) {
		for e, err := range rt.store.Events(ctx, run, after) {
			if err == nil {
				e, err = e.Unpack(ctx, rt.store, run)
			}
			if !yield(e, refusedIfKnown(err)) || err != nil {
				return
			}
		}
	}
}

// Queue records that a server will have a run driven, so that the next server
// does if this one dies. It does nothing to a run that is over or waiting.
func (rt *Runtime) Queue(ctx context.Context, run string, q record.Queuing) error {
	e, err := journal.NewEvent(journal.Queued, q)
	if err != nil {
		return err
	}
	err = rt.store.Post(ctx, run, e)
	if errors.Is(err, journal.ErrFinal) {
		return nil
	}
	return refusedIfKnown(err)
}

// Cancel ends a run for good. A process that is driving it stops within a
// second. Cancelling twice is harmless, and a run that is done is [journal.ErrFinal].
func (rt *Runtime) Cancel(ctx context.Context, run string) error {
	e, err := journal.NewEvent(journal.Cancelled, nil)
	if err != nil {
		return err
	}
	err = rt.store.Post(ctx, run, e)
	if errors.Is(err, journal.ErrFinal) {
		if found, _ := journal.Find(ctx, rt.store, run); found.Status == journal.StatusCancelled {
			return nil
		}
	}
	return refusedIfKnown(err)
}

// creation returns how a run was created.
func creation(ctx context.Context, store journal.Store, run string) (record.Creation, error) {
	for e, err := range store.Events(ctx, run, 0) {
		if err == nil {
			e, err = e.Unpack(ctx, store, run)
		}
		if err != nil {
			return record.Creation{}, err
		}
		return journal.Decode[record.Creation](e)
	}
	return record.Creation{}, fmt.Errorf("%w: run %s has no events", journal.ErrDamaged, run)
}

// A StoredRun is how a run was created, with the project's current settings.
type StoredRun struct {
	Creation record.Creation
	Program  *spec.Program
	// Files holds the run's snapshots.
	Files *workspace.Store
	// Price returns what a model costs today.
	Price func(name string) (model.Info, error)
	// Masker knows the secrets that the run has sealed.
	Masker *secrets.Masker
}

// Recall returns what this machine knows of a run, apart from its events.
func (rt *Runtime) Recall(ctx context.Context, run string) (StoredRun, error) {
	c, err := creation(ctx, rt.store, run)
	if err != nil {
		return StoredRun{}, refusedIfKnown(err)
	}
	program, err := rt.storedProgram(c.Program)
	if err != nil {
		return StoredRun{}, err
	}
	p, err := rt.projectOf(ctx, c)
	if err != nil {
		return StoredRun{}, refused(err)
	}
	box := rt.toolbox(run, p, program, nil, nil)
	defer box.Close()
	r := StoredRun{Creation: c, Program: program, Files: p.files, Price: p.price, Masker: p.masker(program, box)}
	return r, rt.unseal(ctx, run, r.Masker)
}

// refusedIfKnown wraps err in a [RefusedError] if the store turned the call down.
// It returns other errors, such as those of I/O, as they are.
func refusedIfKnown(err error) error {
	known := []error{journal.ErrNotFound, journal.ErrOwned, journal.ErrFinal}
	if slices.ContainsFunc(known, func(target error) bool { return errors.Is(err, target) }) {
		return refused(err)
	}
	return err
}
