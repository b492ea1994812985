package durable

import (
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
// stored before the run goes on, so other events are buffered until the next
// commit.
//
// On its first error a log aborts the run, and stores nothing more.
type log struct {
	owner journal.Owner
	watch func(journal.Event)
	abort context.CancelCauseFunc
	timer *time.Timer

	mu     sync.Mutex
	buffer []journal.Event
	taken  int // events that have left the buffer
	err    error
	// waiting counts the branches in sync, and expected is how many the next commit
	// should wait for. Branches that shared a commit tend to reach their next effect
	// together, and one commit for all is quicker than two.
	waiting, expected int
	gathered          chan struct{} // closed when enough are waiting, if anyone waits for that

	storeLock chan struct{} // held while storing, and guards what follows
	packer    journal.Packer
}

func newLog(owner journal.Owner, watch func(journal.Event), abort context.CancelCauseFunc) *log {
	l := &log{owner: owner, watch: watch, abort: abort, expected: 1, storeLock: make(chan struct{}, 1)}
	l.timer = time.AfterFunc(time.Hour, func() { _ = l.flush() }) // the error stays in l.err
	return l
}

// add queues an event.
func (l *log) add(e journal.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.buffer == nil {
		l.buffer = make([]journal.Event, 0, 8)
		l.timer.Reset(flushDelay)
	}
	l.buffer = append(l.buffer, e)
}

// expect says that n more branches are about to sync.
func (l *log) expect(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.expected += n
}

// sync returns once every event added before it is stored.
func (l *log) sync() error {
	l.mu.Lock()
	upTo := l.taken + len(l.buffer)
	l.waiting++
	if l.waiting >= l.expected && l.gathered != nil {
		close(l.gathered)
		l.gathered = nil
	}
	l.mu.Unlock()

	l.storeLock <- struct{}{}
	defer func() { <-l.storeLock }()
	if l.taken < upTo { // taken changes only under storeLock
		l.gather()
		return l.commit()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// gather waits until the expected branches have called sync, or for gatherTimeout.
func (l *log) gather() {
	l.mu.Lock()
	if l.waiting >= l.expected {
		l.mu.Unlock()
		return
	}
	gathered := make(chan struct{})
	l.gathered = gathered
	l.mu.Unlock()
	timeout := time.NewTimer(gatherTimeout)
	defer timeout.Stop()
	select {
	case <-gathered:
	case <-timeout.C:
	}
}

// flush stores what is queued, without waiting for more.
func (l *log) flush() error {
	l.storeLock <- struct{}{}
	defer func() { <-l.storeLock }()
	return l.commit()
}

// commit stores the buffer. The caller holds storeLock.
func (l *log) commit() error {
	events, served, err := l.take()
	if err != nil || len(events) == 0 {
		return err
	}
	err = l.append(events, l.pack(events))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.expected = served + l.waiting
	return err
}

// close returns the events that are not stored yet, for the caller to store. No
// more may be added, so the caller can do that without storeLock.
func (l *log) close() ([]journal.Event, error) {
	l.storeLock <- struct{}{}
	defer func() { <-l.storeLock }()
	events, _, err := l.take()
	return events, err
}

// take empties the buffer, and says how many branches were waiting for it.
func (l *log) take() (events []journal.Event, waiting int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	events = l.buffer
	waiting = l.waiting
	l.buffer = nil
	l.waiting = 0
	l.taken += len(events)
	l.timer.Stop()
	return events, waiting, l.err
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
