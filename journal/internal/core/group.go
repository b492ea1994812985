package core

import (
	"errors"
	"math"
	"slices"
	"sync"
)

var errClosed = errors.New("the store is closed")

// maxGroup bounds the changes in one commit. Without it, a crowd of runs would
// move in step: all of them idle during a long commit, and the store idle after.
const maxGroup = 96

// A writer commits changes in groups: whoever gets commitLock commits everything
// that is queued, so many callers share one sync.
type writer struct {
	backend    Backend
	commitLock chan struct{} // held while committing, and guards closed
	closed     bool

	mu    sync.Mutex
	queue []*change
	// abandoned are the runs that could not be released, by claim. Each commit
	// tries again, or a process that lives long would own them for ever.
	abandoned map[Claim]string
}

// A change is one caller's writes to one run. It may refuse, with a [refusal],
// only before it has written anything. Any other error undoes its whole group.
type change struct {
	run   string
	apply func(Tx) error
	// claim, if not empty, is abandoned should the store fail. isClaim says that the change only makes it.
	claim   Claim
	isClaim bool

	err  error
	done chan struct{}
}

func (c *change) settled() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

type refusal struct{ error }

// write returns when c has been committed, or has failed. It cannot be
// cancelled, as its caller must know which.
func (w *writer) write(c *change) error {
	c.done = make(chan struct{})
	w.mu.Lock()
	w.queue = append(w.queue, c)
	w.mu.Unlock()

	for !c.settled() {
		select {
		case <-c.done:
		case w.commitLock <- struct{}{}:
			if !c.settled() {
				w.flush()
			}
			<-w.commitLock
		}
	}
	if r, ok := errors.AsType[refusal](c.err); ok || c.err == nil {
		return r.error
	}
	if c.claim != "" {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.abandoned[c.claim] = c.run
	}
	return c.err
}

// flush commits the front of the queue. The caller holds commitLock.
func (w *writer) flush() {
	w.mu.Lock()
	var freed []Claim
	var group []*change
	for claim, run := range w.abandoned {
		freed = append(freed, claim)
		group = append(group, &change{run: run, done: make(chan struct{}), apply: func(tx Tx) error {
			return release(tx, run, claim, math.MaxInt64, nil)
		}})
	}
	n := min(len(w.queue), maxGroup)
	group = append(group, w.queue[:n]...)
	w.queue = slices.Delete(w.queue, 0, n)
	w.mu.Unlock()

	err := w.commit(group)
	if err == nil && freed != nil {
		w.mu.Lock()
		for _, claim := range freed {
			delete(w.abandoned, claim)
		}
		w.mu.Unlock()
	}
	for _, c := range group {
		if err != nil {
			c.err = err
		}
		close(c.done)
	}
}

func (w *writer) commit(group []*change) error {
	if len(group) == 0 {
		return nil
	}
	if w.closed {
		return errClosed
	}
	runs := make([]string, len(group))
	onlyClaims := true
	for i, c := range group {
		runs[i] = c.run
		onlyClaims = onlyClaims && c.isClaim
	}
	return w.backend.Transact(runs, onlyClaims, func(tx Tx) error {
		for _, c := range group {
			c.err = c.apply(tx)
			if c.err != nil && !errors.As(c.err, new(refusal)) {
				return c.err
			}
		}
		return nil
	})
}

// tidy releases abandoned runs, unless a commit is under way.
func (w *writer) tidy() {
	select {
	case w.commitLock <- struct{}{}:
		w.flush()
		<-w.commitLock
	default:
	}
}

func (w *writer) close() error {
	w.commitLock <- struct{}{}
	defer func() { <-w.commitLock }()
	if w.closed {
		return nil
	}
	w.closed = true
	return w.backend.Close()
}
