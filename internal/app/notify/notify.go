// Package notify tells the outside world about runs, through alerts and
// OpenTelemetry.
//
// It works from goroutines of its own, and adds nothing to the journal but the
// record of a delivery. Nothing here can fail or slow a run, and all that it
// sends is masked.
package notify

import (
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

// grace is how long [Notifier.Close] waits for what is still to be sent.
const grace = 2 * time.Second

// Runs is what a notifier needs of a [engine.Runtime]. Its methods are called
// concurrently.
type Runs interface {
	Store() journal.Store
	CurrentProject(ctx context.Context) (*engine.Project, error)
	Sinks(ctx context.Context, run, event string) ([]engine.Sink, error)
}

// A Notifier sends the alerts and spans of the runs that one process drives.
type Notifier struct {
	runs Runs
	warn func(error)
	// console is the address to which alerts link, or empty.
	console string
	otel    *telemetry // nil unless the environment asks for it

	ctx     context.Context // ends when the grace is over
	abort   context.CancelFunc
	closing chan struct{}
	work    sync.WaitGroup
	unsent  chan struct{} // holds a place for each alert under way
	sending sync.Map      // the ids of those alerts
	indexes sync.Map      // the *index of each run that has lately had an alert
	warned  sync.Map      // the text of each error that warn has lately been told of
	lookups singleflight.Group
}

// New returns a notifier, which the caller must close. It outlives ctx, so that
// an interrupted run is still reported. warn is told of each thing that goes
// wrong, from any goroutine. It hears of the same thing about once in two minutes.
//
// If the project has alerts, the notifier also sends those that other processes left unsent.
func New(ctx context.Context, runs Runs, getenv func(string) string, warn func(error)) *Notifier {
	n := &Notifier{
		runs:    runs,
		warn:    warn,
		console: strings.TrimSpace(getenv("CONVOKE_CONSOLE_URL")),
		closing: make(chan struct{}),
		unsent:  make(chan struct{}, maxUnsent),
	}
	n.ctx, n.abort = context.WithCancel(context.WithoutCancel(ctx))
	var err error
	n.otel, err = newTelemetry(n.ctx, getenv, n.report)
	n.report(err)
	n.work.Go(n.catchUp)
	return n
}

// Watch is for [engine.Options]. It never blocks.
func (n *Notifier) Watch(run string, e journal.Event) {
	switch e.Kind {
	case journal.Resumed:
		// The run may be another project's, whose alerts this process does not look for.
		n.work.Go(func() { n.report(n.resend(journal.Query{Run: run}, e.Time)) })
		if n.otel != nil {
			n.work.Go(func() { n.report(n.otel.follow(n.ctx, n.runs.Store(), run, e.Time, n.closing)) })
		}
	case journal.Asked, journal.Noted, journal.Stalled, journal.Ended:
		if event := eventOf(e); event != "" {
			n.raise(run, event, e)
		}
	default:
	}
}

// Close sends what is left, and gives up after two seconds. No run may be under way.
func (n *Notifier) Close() {
	defer n.abort()
	defer time.AfterFunc(grace, n.abort).Stop()
	close(n.closing)
	if n.otel != nil {
		defer n.otel.shutdown()
	}
	n.work.Wait()
}

func (n *Notifier) report(err error) {
	if err == nil {
		return
	}
	if _, again := n.warned.LoadOrStore(err.Error(), true); !again {
		n.warn(err)
	}
}
