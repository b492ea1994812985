package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

// A driver drives runs in front of a person.
type driver struct {
	*app
	rt       *engine.Runtime
	progress *progress
	// last is the run as it was last seen, and printed says that standard output has it.
	last    journal.Result
	printed bool
}

// withDriver calls f, which prints a result unless it fails.
func (a *app) withDriver(ctx context.Context, f func(*driver) error) error {
	d := &driver{app: a, progress: a.newProgress()}
	err := a.withListener(ctx, d.progress.listener(), func(rt *engine.Runtime) error {
		d.rt = rt
		err := f(d)
		d.printed = d.printed || err == nil
		return err
	})
	if !d.printed {
		a.printFault(ctx, d.last, err)
	}
	return err
}

// finish prints the result that a command ends with, and returns its [exit] code.
func (d *driver) finish(res journal.Result) error {
	d.printed = true
	return d.printResult(d.style(d.stdout), res)
}

func (d *driver) resume(ctx context.Context, run string) (journal.Result, error) {
	return d.rt.Resume(ctx, run)
}

// drive takes a run as far as it goes, beginning with step, and asks its
// requests in place if a person is there.
func (d *driver) drive(ctx context.Context, run string, step func(context.Context, string) (journal.Result, error)) (journal.Result, error) {
	d.last.Run = run
	res, err := d.rt.Result(ctx, run)
	if err != nil {
		return res, d.explain(run, err)
	}
	for asking := d.interactive(); ; step = d.resume {
		stop := d.progress.show(res)
		res, err = step(ctx, run)
		stop()
		d.last = res
		if err != nil || res.Status != journal.StatusWaiting || !asking {
			break
		}
		var answered int
		answered, err = d.ask(ctx, res.Requests)
		if err != nil || answered == 0 {
			break
		}
		// Those answers take effect even if the rest are left for later.
		asking = answered == len(res.Requests)
	}
	if err != nil && ctx.Err() != nil {
		fmt.Fprintf(d.stderr, "\nInterrupted. Finished work is kept.\nResume: %s\n", d.style(d.stderr).Command("resume", run))
		return res, exitInterrupted
	}
	return res, d.explain(run, err)
}

// explain adds the next step to an error about a run.
func (a *app) explain(run string, err error) error {
	s := a.style(nil)
	switch {
	case errors.Is(err, journal.ErrOwned):
		return fmt.Errorf("%w\n  See how it goes with `%s`, or end it with `%s`", err, s.Command("show", run), s.Command("cancel", run))
	case errors.Is(err, journal.ErrNotFound):
		return fmt.Errorf("%w\n  List the runs with `%s`", err, s.Command("runs"))
	}
	return err
}
