package server

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/convoke/convoke/journal"
)

// pollEvery is how often a follower looks for what another process has written.
const pollEvery = 250 * time.Millisecond

// heartbeat is the longest that a caller who wants progress goes without. MCP clients give up after a minute of silence.
const heartbeat = 10 * time.Second

// isIdle reports whether nobody is driving a run or about to.
func isIdle(s journal.Status) bool { return s != journal.StatusRunning }

// isOver reports whether a run has an outcome.
func isOver(s journal.Status) bool { return s.Final() || s == journal.StatusFailed }

// follow waits until a run's status satisfies until, and returns that. It
// calls look, if not nil, at first and whenever the run may have moved.
func (s *Server) follow(ctx context.Context, run string, until func(journal.Status) bool, look func() error) (journal.Status, error) {
	changed, unsubscribe := s.changes.subscribe(run)
	defer unsubscribe()
	for tick := time.Tick(pollEvery); ; {
		// The status is read first, so that look sees all that led to it.
		found, err := s.find(ctx, run)
		if err == nil && look != nil {
			err = look()
		}
		if err != nil || until(found.Status) {
			return found.Status, err
		}
		select {
		case <-changed:
		case <-tick:
		case <-ctx.Done():
			return "", ctx.Err()
		case <-s.closing:
			return "", refuse(http.StatusServiceUnavailable, "the server is shutting down: ask for run %s again later", run)
		}
	}
}

// await returns a run's result once it is idle. On the way it tells progress, if
// not nil, of each step and agent that starts, and every so often that the run goes on.
func (s *Server) await(ctx context.Context, run string, progress func(text string) error) (journal.Result, error) {
	var seq int64
	doing := run + ": waiting for its turn"
	told := time.Now()
	look := func() error {
		for e, err := range s.rt.Store().Events(ctx, run, seq) {
			if err == nil && e.Kind == journal.Started && (e.Op == journal.Step || e.Op == journal.Agent) {
				doing = run + ": " + string(e.Op) + " " + string(e.Key)
				told = time.Now()
				err = progress(doing)
			}
			if err != nil {
				return err
			}
			seq = e.Seq
		}
		if time.Since(told) < heartbeat {
			return nil
		}
		told = time.Now()
		return progress(doing + " (still)")
	}
	if progress == nil {
		look = nil
	}
	for {
		if _, err := s.follow(ctx, run, isIdle, look); err != nil {
			return journal.Result{}, err
		}
		if res, err := s.result(ctx, run); err != nil || isIdle(res.Status) {
			return res, err
		}
	}
}

// A changeNotifier wakes the followers of a run. Its zero value is ready for use.
type changeNotifier struct {
	mu          sync.Mutex
	subscribers map[string]map[chan struct{}]bool
}

func (n *changeNotifier) subscribe(run string) (changed <-chan struct{}, unsubscribe func()) {
	c := make(chan struct{}, 1)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.subscribers == nil {
		n.subscribers = map[string]map[chan struct{}]bool{}
	}
	if n.subscribers[run] == nil {
		n.subscribers[run] = map[chan struct{}]bool{}
	}
	n.subscribers[run][c] = true
	return c, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.subscribers[run], c)
		if len(n.subscribers[run]) == 0 {
			delete(n.subscribers, run)
		}
	}
}

func (n *changeNotifier) notify(run string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.subscribers[run] {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}
