package fleet

import (
	"context"
	"log/slog"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

const (
	// sweepEvery is the reconciler's pause, and how long it leaves a stopped run
	// to whoever has just started or answered it.
	sweepEvery  = 5 * time.Second
	sweepPage   = 500
	callTimeout = 3 * time.Second
)

// A Dispatcher hands runs to workers. Its methods may be called concurrently,
// and several may serve one fleet.
type Dispatcher struct {
	rt       *engine.Runtime
	temporal client.Client
	log      *slog.Logger
}

// NewDispatcher connects to Temporal at address. The caller must close it.
func NewDispatcher(ctx context.Context, rt *engine.Runtime, address string, log *slog.Logger) (*Dispatcher, error) {
	c, err := dial(ctx, rt, address, log)
	if err != nil {
		return nil, err
	}
	return &Dispatcher{rt: rt, temporal: c, log: log}, nil
}

// Dispatch makes sure that some worker drives a stopped run soon. If Temporal is
// down, [Dispatcher.Run] sends the run later.
func (d *Dispatcher) Dispatch(ctx context.Context, run string) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	o := startOptions(run)
	if _, err := d.temporal.SignalWithStartWorkflow(ctx, o.ID, wakeSignal, nil, o, workflowName, run); err != nil {
		d.log.Warn("the run is left to the reconciler", "run", run, "error", err)
	}
}

func startOptions(run string) client.StartWorkflowOptions {
	return client.StartWorkflowOptions{
		ID: "convoke/" + run, TaskQueue: taskQueue, WorkflowTaskTimeout: silence,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
	}
}

// Run is the reconciler. Until ctx ends, it sees to it that every stopped run
// has a Temporal workflow. It outlasts all errors.
func (d *Dispatcher) Run(ctx context.Context) {
	for {
		if err := d.sweep(ctx, time.Now().Add(-sweepEvery)); err != nil && ctx.Err() == nil {
			d.log.Warn("the reconciler will try again", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(sweepEvery):
		}
	}
}

// sweep sends the stopped runs that were last updated before a time.
func (d *Dispatcher) sweep(ctx context.Context, before time.Time) error {
	q := journal.Query{Status: journal.StatusStopped, Limit: sweepPage}
	for {
		runs, err := d.rt.Runs(ctx, q)
		if err != nil {
			return err
		}
		for _, run := range runs {
			q.After = run.Run
			if run.Updated.After(before) {
				continue
			}
			call, cancel := context.WithTimeout(ctx, callTimeout)
			_, err := d.temporal.ExecuteWorkflow(call, startOptions(run.Run), workflowName, run.Run)
			cancel()
			if err != nil {
				return err
			}
		}
		if len(runs) < sweepPage {
			return nil
		}
	}
}

// Close ends the connection. No other call may be under way.
func (d *Dispatcher) Close() { d.temporal.Close() }
