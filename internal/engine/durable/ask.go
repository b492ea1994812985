package durable

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/journal"
)

// Ask returns a person's answer to r. The calling branch is parked (blocked) while
// other branches go on. Once every branch is parked or finished, Ask returns
// [ErrWaiting]. Branches that ask at the same position share one request.
//
// The answer "stop" is returned as a failure, as is the lapse of a question that has
// no default. If that fails the run, resuming raises the request again.
// A request without options gets those of its kind.
func Ask(ctx context.Context, s Scope, r journal.Request) (journal.Answer, error) {
	if len(r.Options) == 0 {
		r.Options = r.Kind.Options()
	}
	if err := checkRequest(s, r); err != nil {
		return journal.Answer{}, err
	}
	q, wake := s.run.requests.ask(s, r)
	if wake != nil {
		select {
		case <-wake:
		case <-ctx.Done():
			return journal.Answer{}, context.Cause(ctx)
		}
	}
	s.run.requests.mu.Lock()
	answered := q.answered
	s.run.requests.mu.Unlock()
	if answered == nil {
		return journal.Answer{}, ErrWaiting
	}
	a, err := journal.Decode[journal.Answer](*answered)
	if err != nil || !stops(r, a) {
		return a, err
	}
	why := a.By + " chose to stop"
	if a.Lapsed {
		why = "nobody answered before the deadline"
	}
	return a, &journal.Failure{Kind: journal.FailStopped, Agent: r.Context.Agent, Message: why + ": " + r.Summary}
}

// Deadline returns the [journal.Request.Deadline] of a request that is raised now
// and may wait so long. With zero it has none. Only the first that is given counts.
func Deadline(patience time.Duration) time.Time {
	if patience == 0 {
		return time.Time{}
	}
	return time.Now().Add(patience).UTC().Truncate(time.Microsecond) // as exact as the time of an event
}

// checkRequest refuses to take the answer to another request for an answer to r.
func checkRequest(s Scope, r journal.Request) error {
	asked := s.run.history.asked[s.key]
	if asked == nil {
		return nil
	}
	stored, err := journal.Decode[journal.Request](*asked)
	if err == nil && (stored.Kind != r.Kind || stored.Context.Tool != r.Context.Tool) {
		return otherWork(s, "request")
	}
	return err
}

func stops(r journal.Request, a journal.Answer) bool {
	return a.Option == journal.OptionStop && r.Kind != journal.Question || a.Lapsed && a.Option == ""
}

// Request returns the request that was raised at s before this drive began.
func (s Scope) Request() (r journal.Request, ok bool) {
	if asked := s.run.history.asked[s.key]; asked != nil {
		r, _ = journal.Decode[journal.Request](*asked) // Ask reports the error
		return r, true
	}
	return r, false
}

// Asked reports whether a request has been raised at s.
func (s Scope) Asked() bool {
	t := s.run.requests
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.questions[s.key] != nil
}

// Stopped reports whether the request at s has the answer "stop".
func (s Scope) Stopped() bool {
	t := s.run.requests
	t.mu.Lock()
	defer t.mu.Unlock()
	q := t.questions[s.key]
	if q == nil || q.answered == nil {
		return false
	}
	a, _ := journal.Decode[journal.Answer](*q.answered) // Ask reports the error
	return a.Option == journal.OptionStop
}

// A requestTable matches a run's requests with their answers. It also counts the
// branches that are running, so it knows when the whole run has to wait.
type requestTable struct {
	// seen is the Seq of the last event delivered. acted is the Seq of the last one
	// delivered before the table closed. Only the poller writes them.
	seen, acted int64

	mu        sync.Mutex
	questions map[journal.Key]*question
	parked    map[*question][]chan struct{}
	running   int  // branches that are not parked
	closed    bool // the parked branches have been woken to return ErrWaiting
	// parkedCount is the number of channels in parked.
	parkedCount int
	// room is signalled when a branch parks or finishes.
	room sync.Cond
}

type question struct {
	attempt  int
	answered *journal.Event
	// dropped says that a rollback has begun since it was asked. If it is open, nobody sees it any more.
	dropped bool
}

func newRequestTable(history []journal.Event) *requestTable {
	t := &requestTable{questions: map[journal.Key]*question{}, parked: map[*question][]chan struct{}{}, running: 1}
	t.room.L = &t.mu
	for _, e := range history {
		if e.Kind == journal.Asked {
			t.questions[e.Key] = &question{attempt: e.Attempt}
		}
		if e.BeginsRollback() {
			t.dropOpen()
		}
		t.deliver(e)
	}
	return t
}

// dropOpen is called before any branch runs.
func (t *requestTable) dropOpen() {
	for _, q := range t.questions {
		q.dropped = true
	}
}

// ask raises r unless it has been raised. If there is no answer yet, it parks
// the caller, and returns the channel that wakes it.
func (t *requestTable) ask(s Scope, r journal.Request) (*question, <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	q := t.questions[s.key]
	if q == nil || q.dropped && q.answered == nil || q.reopens(r, s.run.history.failedAt) {
		attempt := 1
		if q != nil {
			attempt = q.attempt + 1
		}
		q = &question{attempt: attempt}
		t.questions[s.key] = q
		r.Run = s.run.id
		r.ID = "q-" + digest.Of(fmt.Appendf(nil, "%s\n%s\n%d", r.Run, s.key, attempt))[:12]
		s.run.record(journal.Event{Kind: journal.Asked, Key: s.key, Attempt: attempt}, r)
	}
	if q.answered != nil || t.closed {
		return q, nil
	}
	wake := make(chan struct{})
	t.parked[q] = append(t.parked[q], wake)
	t.parkedCount++
	t.room.Broadcast()
	t.addRunning(-1)
	return q, wake
}

// reopens reports whether q must be asked again: its answer was "stop", the run
// failed after that, and a person has resumed it.
func (q *question) reopens(r journal.Request, failedAt int64) bool {
	if q.answered == nil || q.answered.Seq > failedAt {
		return false
	}
	a, _ := journal.Decode[journal.Answer](*q.answered) // Ask reports the error
	return stops(r, a)
}

// deliver records that e has arrived. If e is an answer, it wakes the branches
// that wait for it.
func (t *requestTable) deliver(e journal.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen = e.Seq
	if t.closed {
		return
	}
	t.acted = e.Seq
	if q := t.questions[e.Key]; e.Kind == journal.Answered && q != nil && q.attempt == e.Attempt {
		q.answered = &e
		t.wake(q)
	}
}

// addRunning changes the count of running branches. When none is left, it closes
// the table and wakes the parked branches without an answer. The caller holds mu.
func (t *requestTable) addRunning(delta int) {
	t.running += delta
	if t.running > 0 {
		return
	}
	t.closed = true
	for q := range t.parked {
		t.wake(q)
	}
}

func (t *requestTable) wake(q *question) {
	for _, wake := range t.parked[q] {
		t.running++
		t.parkedCount--
		close(wake)
	}
	delete(t.parked, q)
}
