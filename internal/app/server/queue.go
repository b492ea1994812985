package server

import (
	"context"
	"sync"
	"time"

	"github.com/convoke/convoke/journal"
)

// A queue is a [Dispatcher] that knows what it has been given. Its methods may
// be called concurrently.
type queue interface {
	Dispatcher
	// start is called once. No run begins after ctx ends, and none goes on
	// after abort ends. wait returns when ctx has ended and all is still.
	start(ctx, abort context.Context) (wait func())
	// pickUp takes on the runs that the journal shows as queued, and that nobody drives.
	pickUp(ctx context.Context) error
	// length counts the runs that wait for their turn, less the idle workers.
	length(ctx context.Context) (int, error)
	// holds reports whether the queue will drive run if that is stopped.
	holds(run string) bool
	// interrupt stops driving run, if it can, and leaves it to be resumed.
	interrupt(run string)
	// drop frees the place of a run that waits for its turn.
	drop(run string)
}

// A fleetQueue has other processes drive the runs. Every stopped run waits for one of those.
type fleetQueue struct {
	Dispatcher
	store journal.Store
	limit int

	mu      sync.Mutex
	count   int // the stopped runs when counted, and the dispatches since
	counted time.Time
}

func (q *fleetQueue) Dispatch(ctx context.Context, run string) {
	q.Dispatcher.Dispatch(ctx, run)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.count++
}

// length asks the store once a second, or when the estimate says full.
func (q *fleetQueue) length(ctx context.Context) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if age := time.Since(q.counted); age > time.Second || q.count >= q.limit && age > time.Second/10 {
		stopped, err := q.store.Runs(ctx, journal.Query{Status: journal.StatusStopped, Limit: q.limit})
		if err != nil {
			return 0, err
		}
		q.count = len(stopped)
		q.counted = time.Now()
	}
	return q.count, nil
}

func (*fleetQueue) holds(string) bool                 { return true }
func (*fleetQueue) start(_, _ context.Context) func() { return func() {} }
func (*fleetQueue) pickUp(context.Context) error      { return nil }
func (*fleetQueue) drop(string)                       {}
func (*fleetQueue) interrupt(string)                  {}
