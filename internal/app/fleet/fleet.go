// Package fleet spreads runs over worker processes through Temporal.
//
// Temporal carries run ids and nothing else. It finds a worker, notices when
// that one falls silent, and finds another. What a run does next, and who may
// write to it, is the journal's word alone: a task that comes twice or late is
// harmless, and one that is lost is sent again by the reconciler.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

// The names that Temporal knows.
const (
	taskQueue    = "convoke"
	workflowName = "convoke.run"
	activityName = "convoke.drive"
	wakeSignal   = "wake"
)

const (
	heartbeatEvery = 2 * time.Second
	// silence is how long a worker may go unheard before another is tried. It is
	// brief, since each open poll of a frozen worker swallows a task for that long.
	silence = 5 * time.Second
)

// runWorkflow is a run's Temporal workflow. It ends when the run ends or waits, so a
// waiting run costs Temporal nothing.
func runWorkflow(ctx workflow.Context, run string) error {
	woken(ctx) // the task below comes after these
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 365 * 24 * time.Hour, // a run has bounds of its own
		HeartbeatTimeout:    silence,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: time.Second, BackoffCoefficient: 1.5, MaximumInterval: 2 * silence},
	})
	if err := workflow.ExecuteActivity(ctx, activityName, run).Get(ctx, nil); err != nil || !woken(ctx) {
		return err
	}
	// The answer behind that signal may have come after the run was released.
	return workflow.NewContinueAsNewError(ctx, workflowName, run)
}

// woken takes the signals that have arrived, and reports whether there were any.
func woken(ctx workflow.Context) (some bool) {
	for wakes := workflow.GetSignalChannel(ctx, wakeSignal); wakes.ReceiveAsync(nil); {
		some = true
	}
	return some
}

// dial connects to Temporal. The namespace, TLS and key come from Temporal's
// usual environment variables.
func dial(ctx context.Context, rt *engine.Runtime, address string, log *slog.Logger) (client.Client, error) {
	if _, ok := rt.Store().(journal.Remote); !ok {
		return nil, &engine.RefusedError{Err: errors.New("a fleet needs a store that its machines share\n  Set CONVOKE_STORE to a postgres:// URL")}
	}
	options, err := envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{DisableFile: true})
	if err != nil {
		return nil, &engine.RefusedError{Err: fmt.Errorf("the TEMPORAL_ variables: %w", err)}
	}
	options.HostPort = address
	options.Logger = log.With("from", "temporal")
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("no Temporal at %s: %w\n  Start it, or correct TEMPORAL_ADDRESS", address, err)
	}
	return c, nil
}
