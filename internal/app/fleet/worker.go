package fleet

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

// Work drives the runs that Temporal at address hands it, at most slots at a
// time. When ctx ends it interrupts them, releases them to other workers, and
// returns nil.
func Work(ctx context.Context, rt *engine.Runtime, address string, slots int, log *slog.Logger) error {
	c, err := dial(ctx, rt, address, log)
	if err != nil {
		return err
	}
	defer c.Close()
	life, end := context.WithCancelCause(ctx)
	defer end(nil)

	w := worker.New(c, taskQueue, worker.Options{
		MaxConcurrentActivityExecutionSize: slots,
		MaxHeartbeatThrottleInterval:       heartbeatEvery,
		WorkerStopTimeout:                  2 * time.Minute, // longer than a store waits for its database
		OnFatalError:                       end,
	})
	w.RegisterWorkflowWithOptions(runWorkflow, workflow.RegisterOptions{Name: workflowName})
	w.RegisterActivityWithOptions(func(task context.Context, run string) error {
		defer heartbeat(task)()
		// The run outlives its task: losing Temporal is no reason to interrupt it.
		return drive(life, rt, run, log)
	}, activity.RegisterOptions{Name: activityName})
	if err := w.Start(); err != nil {
		return err
	}
	log.Info("worker ready", "project", rt.Project().Dir(), "slots", slots)
	<-life.Done()
	w.Stop()
	if ctx.Err() == nil {
		return context.Cause(life)
	}
	return nil
}

// drive takes a run as far as it goes. After an error, Temporal tries again.
func drive(ctx context.Context, rt *engine.Runtime, run string, log *slog.Logger) error {
	res, err := rt.Resume(ctx, run, engine.FromQueue)
	switch {
	case err == nil:
		log.Info("run given up", "run", run, "status", res.Status)
		return nil
	case errors.Is(err, journal.ErrNotFound) && res.Status == "":
		return nil // it was pruned
	case !errors.Is(err, journal.ErrOwned) && ctx.Err() == nil:
		log.Error("run left stopped", "run", run, "error", err)
	}
	// An error may quote the run, and Temporal is to hold nothing but its id.
	return temporal.NewApplicationErrorWithOptions("the run is not finished: see the worker's log", "unfinished",
		temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})
}

// heartbeat tells Temporal that the task is in hand, until stop is called.
func heartbeat(task context.Context) (stop func()) {
	task, cancel := context.WithCancel(task)
	var beating sync.WaitGroup
	beating.Go(func() {
		for {
			select {
			case <-task.Done():
				return
			case <-time.After(heartbeatEvery):
				activity.RecordHeartbeat(task)
			}
		}
	})
	return func() {
		cancel()
		beating.Wait()
	}
}
