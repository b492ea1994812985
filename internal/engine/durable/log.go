package durable

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/convoke/convoke/journal"
)

const (
	// flushDelay is how long a queued event waits for a commit to share, before the
	// log stores it anyway.
	flushDelay = 10 * time.Millisecond
	// gatherTimeout is how long a branch waits for its siblings' intents, so that one
	// commit stores them all. The store cannot group these itself: a run's events are
	// in order, so it is given only one batch of them at a time.
	gatherTimeout = time.Millisecond
)

// A log writes a run's events in order. Only the intent of an effect has to be
// stored before the run goes on, so other events wait for the next commit.
//
// On its first error a log aborts the run, and stores nothing more.
type log struct {
	owner  journal.Owner
	watch  func(journal.Event)
	abort  context.CancelCauseFunc
	timer  *time.Timer    // commits the open batch, if no branch has by then
	packer journal.Packer // used by one commit at a time

	mu sync.Mutex
	// open takes new events, while storing is on its way to the store. Either may be nil.
	open, storing *batch
	// expected is how many branches the open batch should wait for. Branches that shared
	// a commit tend to reach their next effect together, and one commit is quicker than two.
	expected int
	err      error
}

// A batch is the events of one commit.
type batch struct {
	events  []journal.Event
	waiting int           // the branches that wait for it
	done    chan struct{} // closed once it is stored, or has failed
	err     error
}

func newLog(owner journal.Owner, watch func(journal.Event), abort context.CancelCauseFunc) *log {
	l := &log{owner: owner, watch: watch, abort: abort, expected: 1}
	l.timer = time.AfterFunc(time.Hour, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.commit()
	})
	return l
}

// add queues an event.
func (l *log) add(e journal.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open == nil {
		l.open = &batch{events: make([]journal.Event, 0, 8), done: make(chan struct{})}
		l.timer.Reset(flushDelay)
	}
	l.open.events = append(l.open.events, e)
}

// expect says that n more branches are about to sync.
func (l *log) expect(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.expected += n
}

// sync returns once every event added before it is stored. The last of the expected
// branches to call it makes the commit.
func (l *log) sync() error {
	l.mu.Lock()
	b := cmp.Or(l.open, l.storing)
	if b == nil {
		defer l.mu.Unlock()
		return l.err
	}
	b.waiting++
	switch {
	case l.storing != nil:
		l.expected++ // so that this branch and those of that commit share the next
	case b.waiting >= l.expected:
		l.commit()
	case b.waiting == 1:
		l.timer.Reset(gatherTimeout)
	}
	l.mu.Unlock()
	<-b.done
	return b.err
}

// commit stores the open batch, unless another is being stored: the end of that one
// sets the timer. The caller holds mu, which commit gives up while it waits for the store.
func (l *log) commit() {
	b := l.open
	if b == nil || l.storing != nil {
		return
	}
	l.open = nil
	l.storing = b
	l.expected = b.waiting
	l.timer.Stop()
	b.err = l.err

	l.mu.Unlock()
	if b.err == nil {
		b.err = l.append(b.events, l.pack(b.events))
	}
	l.mu.Lock()

	l.storing = nil
	close(b.done)
	switch next := l.open; {
	case next == nil:
	case next.waiting == 0:
		l.timer.Reset(flushDelay)
	case next.waiting < l.expected:
		l.timer.Reset(gatherTimeout)
	default:
		l.timer.Reset(0)
	}
}

// close returns the events that are not stored yet, for the caller to store. No more may be added.
func (l *log) close() (events []journal.Event, err error) {
	l.mu.Lock()
	if l.open != nil {
		events = l.open.events
		l.open = nil
	}
	last := l.storing
	l.mu.Unlock()
	if last != nil {
		<-last.done
	}
	l.timer.Stop()

	l.mu.Lock()
	defer l.mu.Unlock()
	return events, l.err
}

// flush closes the log, and stores what is left.
func (l *log) flush() error {
	events, err := l.close()
	if err != nil || len(events) == 0 {
		return err
	}
	return l.append(events, l.pack(events))
}

func (l *log) pack(events []journal.Event) []journal.Event {
	packed := make([]journal.Event, len(events))
	for i, e := range events {
		packed[i] = l.packer.Pack(e)
	}
	return packed
}

func (l *log) append(events, packed []journal.Event) error {
	// What has happened is recorded even while the run is being interrupted.
	if err := l.owner.Append(context.Background(), packed); err != nil {
		l.fail(err)
		return err
	}
	l.stored(events)
	return nil
}

// stored is called once the store has events.
func (l *log) stored(events []journal.Event) {
	if l.watch == nil {
		return
	}
	for _, e := range events {
		l.watch(e)
	}
}

func (l *log) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		l.err = err
		l.abort(err)
	}
}
