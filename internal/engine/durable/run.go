// Package durable lets ordinary structured Go survive a crash.
//
// A run is a function that does all of its work through [Once], [Ask] and
// [Fork]. Resuming is calling that function again from the top: whatever the
// journal holds comes back from there, and the rest is done.
//
// The package knows nothing of agents, tools or workflows.
package durable

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// ErrWaiting says that nothing can move until a person answers. It is no
// failure: whoever handles failures passes it on.
var ErrWaiting = errors.New("waiting for a person")

// ErrCancelled is the cause with which a cancelled run's context ends.
var ErrCancelled = errors.New("the run was cancelled")

// pollEvery is how often an owner looks for answers and cancellations.
const pollEvery = 500 * time.Millisecond

// A Job is a run that its caller has claimed.
type Job struct {
	ID    string
	Owner journal.Owner
	// History is the run's journal so far, unpacked.
	History []journal.Event
	// Resumption, if not nil, is recorded as the reason for taking the run.
	Resumption *record.Resumption
	// Folds are given the work and the notes in History, and then each new one.
	Folds []Fold
	// Watch, if not nil, is given each event once it is stored, in order.
	Watch func(journal.Event)
	// Work is the run. It returns how the run ended; with an error, the run is
	// left as a crash would leave it.
	Work func(ctx context.Context, s Scope) (journal.Ending, error)
}

// Drive calls j.Work, records its ending and releases the run. With an error, the
// caller still owns the run.
//
// If the run would wait although an answer has just arrived, the error is
// [journal.ErrUnseen]: drive it again with its new history.
func Drive(ctx context.Context, j Job) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	r := &run{id: j.ID, owner: j.Owner, abort: abort, log: newLog(j.Owner, j.Watch, abort)}
	r.folds = j.Folds
	if err := r.replay(j.History); err != nil {
		return err
	}
	r.history = indexHistory(j.History)
	r.requests = newRequestTable(j.History)

	var reason any
	if j.Resumption != nil {
		reason = j.Resumption
		if j.Resumption.Rollback {
			r.requests.dropOpen()
		}
	}
	r.record(journal.Event{Kind: journal.Resumed}, reason)
	stopPolling := every(pollEvery, func() { r.poll(ctx) })
	ending, err := j.Work(ctx, Scope{run: r})
	stopPolling()

	if err != nil {
		return cmp.Or(r.log.flush(), err)
	}
	return r.end(context.WithoutCancel(ctx), ending)
}

type run struct {
	id       string
	owner    journal.Owner
	abort    context.CancelCauseFunc
	history  *historyIndex
	log      *log
	requests *requestTable
	noted    sync.Map // keys of the notes written by this process

	recording sync.Mutex // makes the folds see events in the order of the journal
	folds     []Fold
}

// poll takes in the answers and the cancellation that other processes have posted.
func (r *run) poll(ctx context.Context) {
	posts, err := r.owner.Posts(ctx, r.requests.seen)
	if errors.Is(err, journal.ErrFenced) {
		r.abort(err)
	}
	// After any other error the next poll tries again. A post that is still missed at
	// the end is caught by Release.
	for _, e := range posts {
		if e.Kind == journal.Cancelled {
			r.abort(ErrCancelled)
		}
		r.requests.deliver(e)
	}
}

// every calls f again and again, with a pause before each call, and holds no goroutine
// in between. Once stop has returned, no call is under way and none will begin.
func every(pause time.Duration, f func()) (stop func()) {
	var mu sync.Mutex
	var timer *time.Timer // nil once it is stopped
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(pause, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil {
			f()
			timer.Reset(pause)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}

// end releases the run, in one commit with the events that are not stored yet.
func (r *run) end(ctx context.Context, ending journal.Ending) error {
	e, err := journal.NewEvent(journal.Ended, ending)
	events, logErr := r.log.close()
	if err = cmp.Or(logErr, err); err != nil {
		return err
	}
	events = append(events, e)
	packed := r.log.pack(events)
	// Only a run that is about to wait has a use for a post that it has not seen.
	seen := int64(math.MaxInt64)
	if ending.Status == journal.StatusWaiting {
		seen = r.requests.acted
	}
	err = r.owner.Release(ctx, seen, packed...)
	if errors.Is(err, journal.ErrUnseen) { // the run goes on, so store everything except its ending
		return cmp.Or(r.log.append(events[:len(events)-1], packed[:len(packed)-1]), err)
	}
	if err == nil {
		r.log.stored(events)
	}
	return err
}
