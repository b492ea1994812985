package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/journal"
)

// A storedRequest is a request with its place in the journal, and its answer.
type storedRequest struct {
	journal.Request
	asked  journal.Event
	answer *journal.Answer
	// void says that a rollback began before the request was answered.
	void bool
}

func (q *storedRequest) isOpen() bool { return q.answer == nil && !q.void }

// requests returns those of a run's requests that are wanted, in the order in
// which they were raised.
func (rt *Runtime) requests(ctx context.Context, run string, wanted func(id string) bool) (all []*storedRequest, _ error) {
	byID := map[string]*storedRequest{}
	for e, err := range rt.store.Outline(ctx, run) {
		if err != nil {
			return nil, err
		}
		if e.BeginsRollback() {
			for _, q := range all {
				q.void = true
			}
		}
		if e.Kind != journal.Asked && e.Kind != journal.Answered {
			continue
		}
		id, _ := e.RequestID() // a store takes none without one
		if !wanted(id) {
			continue
		}
		e, err = e.Unpack(ctx, rt.store, run)
		if err == nil && e.Kind == journal.Asked {
			byID[id] = &storedRequest{asked: e}
			all = append(all, byID[id])
			byID[id].Request, err = journal.Decode[journal.Request](e)
		} else if err == nil && byID[id] != nil {
			byID[id].answer, err = journal.Decode[*journal.Answer](e)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func everyRequest(string) bool { return true }

func (rt *Runtime) findRequest(ctx context.Context, id string) (*storedRequest, error) {
	runs, err := rt.store.Runs(ctx, journal.Query{Request: id, Limit: 1})
	var found []*storedRequest
	if err == nil && id != "" && len(runs) > 0 {
		found, err = rt.requests(ctx, runs[0].Run, func(other string) bool { return other == id })
	}
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("request %q: %w", id, journal.ErrNotFound)
	}
	return found[0], nil
}

func (rt *Runtime) postAnswer(ctx context.Context, q *storedRequest, a journal.Answer, m *secrets.Masker) error {
	if q.void {
		return fmt.Errorf("run %s was rolled back: %w", q.Run, journal.ErrFinal)
	}
	a.Request = q.ID
	e, err := journal.NewEvent(journal.Answered, a)
	if err == nil {
		e, err = withSealed(e, m)
	}
	if err != nil {
		return err
	}
	// An answer is not packed, since a running owner reads it as it is. That is
	// why its text may hold no NUL, which starts a reference.
	e.Key = q.asked.Key
	e.Attempt = q.asked.Attempt
	return rt.store.Post(ctx, q.Run, e)
}

// postAnswers answers several requests, and counts those that nobody else has just answered.
func (rt *Runtime) postAnswers(ctx context.Context, all []*storedRequest, answer func(*storedRequest) journal.Answer) (count int, _ error) {
	const together = 128 // which share a commit
	for batch := range slices.Chunk(all, together) {
		results := make(chan error)
		for _, q := range batch {
			go func() { results <- rt.postAnswer(ctx, q, answer(q), secrets.New(secrets.Options{})) }()
		}
		var failure error
		for range batch {
			if err := <-results; err == nil {
				count++
			} else if !errors.Is(err, journal.ErrDuplicate) {
				failure = err
			}
		}
		if failure != nil {
			return count, failure
		}
	}
	return count, nil
}

// Lapse settles the open requests of a run whose deadlines have passed, each as
// [journal.Request.Lapse] says, and returns how many there were. If a process is
// driving the run, it notices; otherwise, resume the run. queued is as in [journal.Answer].
func (rt *Runtime) Lapse(ctx context.Context, run string, queued bool) (int, error) {
	all, err := rt.requests(ctx, run, everyRequest)
	if err != nil {
		return 0, refusedIfKnown(err)
	}
	now := time.Now()
	all = slices.DeleteFunc(all, func(q *storedRequest) bool { return !q.isOpen() || !q.Overdue(now) })
	count, err := rt.postAnswers(ctx, all, func(q *storedRequest) journal.Answer {
		a := q.Lapse()
		a.Queued = queued
		return a
	})
	if errors.Is(err, journal.ErrFinal) {
		return count, nil
	}
	return count, err
}
