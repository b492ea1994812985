package simulation_test

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/storetest"
)

func TestTheStoreInMemoryKeepsTheContract(t *testing.T) {
	storetest.Run(t, func(testing.TB) func() (journal.Store, error) {
		db := newDatabase()
		return func() (journal.Store, error) { return &memoryStore{db}, nil }
	})
}

// A database holds journals in memory, for any number of stores.
type database struct {
	mu   sync.Mutex
	runs map[string]*storedRun
}

func newDatabase() *database { return &database{runs: map[string]*storedRun{}} }

type storedRun struct {
	summary       journal.Summary
	events, posts []journal.Event
	blobs         map[string][]byte
	sealed        map[string][]byte
	answered      map[string]bool // holds every request
	owner         *memoryOwner
}

// add stores all of events or none.
func (r *storedRun) add(events ...journal.Event) error {
	summary, asked := r.summary, map[string]bool{}
	for _, e := range events {
		if err := summary.Apply(e); err != nil {
			return err
		}
		if e.Kind == journal.Asked || e.Kind == journal.Answered {
			id, err := e.RequestID()
			if err != nil {
				return err
			}
			asked[id] = e.Kind == journal.Answered
		}
	}
	r.summary = summary
	maps.Copy(r.answered, asked)
	for _, e := range events {
		for _, b := range e.Blobs {
			r.blobs[b.Hash] = b.Data
		}
		for _, s := range e.Sealed {
			if r.sealed[s.ID] == nil {
				r.sealed[s.ID] = s.Data
			}
		}
		e.Seq = int64(len(r.events) + 1)
		e.Blobs, e.Sealed = nil, nil
		if r.events = append(r.events, e); e.Kind == journal.Answered || e.Kind == journal.Cancelled {
			r.posts = append(r.posts, e)
		}
	}
	return nil
}

func posted(e journal.Event) bool { return e.Kind.Posted() }

// A memoryStore is one process's way to a database.
type memoryStore struct{ *database }

func (s *memoryStore) with(run string, f func(*storedRun) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.runs[run] == nil {
		return journal.ErrNotFound
	}
	return f(s.runs[run])
}

func (s *memoryStore) create(run string, e journal.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.runs[run] != nil {
		return journal.ErrDuplicate
	}
	r := &storedRun{summary: journal.Summary{Run: run}, blobs: map[string][]byte{}, sealed: map[string][]byte{}, answered: map[string]bool{}}
	err := r.add(e)
	if err == nil {
		s.runs[run] = r
	}
	return err
}

func (s *memoryStore) Post(_ context.Context, run string, e journal.Event) error {
	if !posted(e) {
		return fmt.Errorf("an event of kind %s cannot be posted", e.Kind)
	}
	if e.Kind == journal.Created {
		return s.create(run, e)
	}
	return s.with(run, func(r *storedRun) error {
		if e.Kind == journal.Answered {
			id, _ := e.RequestID() // then there is no such request
			if answered, asked := r.answered[id]; !asked {
				return journal.ErrNotFound
			} else if answered {
				return journal.ErrDuplicate
			}
		}
		if r.summary.Status.Final() && e.Kind != journal.Alerted {
			return journal.ErrFinal
		}
		return r.add(e)
	})
}

func (s *memoryStore) Claim(_ context.Context, run string) (journal.Owner, error) {
	o := &memoryOwner{store: s}
	return o, s.with(run, func(r *storedRun) error {
		if r.owner != nil {
			return journal.ErrOwned
		}
		r.owner, o.run = o, r
		return nil
	})
}

func (s *memoryStore) Events(_ context.Context, run string, after int64) iter.Seq2[journal.Event, error] {
	return func(yield func(journal.Event, error) bool) {
		var events []journal.Event
		if err := s.with(run, func(r *storedRun) error { events = r.events; return nil }); err != nil {
			yield(journal.Event{}, err)
		}
		for _, e := range events {
			if e.Seq > after && !yield(e, nil) {
				return
			}
		}
	}
}

func (s *memoryStore) Outline(ctx context.Context, run string) iter.Seq2[journal.Event, error] {
	return func(yield func(journal.Event, error) bool) {
		for e, err := range s.Events(ctx, run, 0) {
			if !e.Kind.Work() && !yield(e, err) {
				return
			}
		}
	}
}

func (s *memoryStore) Sealed(_ context.Context, run string) (all []journal.Sealed, _ error) {
	_ = s.with(run, func(r *storedRun) error { // a run that is not there has none
		for _, id := range slices.Sorted(maps.Keys(r.sealed)) {
			all = append(all, journal.Sealed{ID: id, Data: r.sealed[id]})
		}
		return nil
	})
	return all, nil
}

func (s *memoryStore) Blob(_ context.Context, run, hash string) (data []byte, err error) {
	err = s.with(run, func(r *storedRun) error {
		var ok bool
		if data, ok = r.blobs[hash]; !ok {
			return journal.ErrNotFound
		}
		return nil
	})
	return data, err
}

func (s *memoryStore) Runs(_ context.Context, q journal.Query) ([]journal.Summary, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := slices.SortedFunc(maps.Values(s.runs), func(a, b *storedRun) int {
		return cmp.Or(b.summary.Created.Compare(a.summary.Created), cmp.Compare(b.summary.Run, a.summary.Run))
	})
	first := slices.Index(all, s.runs[q.After]) + 1
	if q.After != "" && first == 0 {
		return nil, journal.ErrNotFound
	}
	var found []journal.Summary
	for _, r := range all[first:] {
		line := r.summary
		if line.Status == journal.StatusRunning && r.owner == nil {
			line.Status = journal.StatusStopped
		}
		_, asked := r.answered[q.Request]
		if (asked || q.Request == "") && selects(q, line) && (q.Limit <= 0 || len(found) < q.Limit) {
			found = append(found, line)
		}
	}
	return found, nil
}

func selects(q journal.Query, s journal.Summary) bool {
	return cmp.Or(q.Run, s.Run) == s.Run && cmp.Or(q.Workflow, s.Workflow) == s.Workflow &&
		cmp.Or(q.Project, s.Project) == s.Project && cmp.Or(q.Status, s.Status) == s.Status &&
		(!q.Asking || s.Requests > 0) && !s.Created.Before(q.Since) && (q.Before.IsZero() || s.Created.Before(q.Before))
}

func (s *memoryStore) Delete(_ context.Context, run string) error {
	return s.with(run, func(r *storedRun) error {
		if r.owner != nil {
			return journal.ErrOwned
		}
		delete(s.runs, run)
		return nil
	})
}

func (s *memoryStore) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.runs {
		if r.owner != nil && r.owner.store == s {
			r.owner = nil
		}
	}
	return nil
}

type memoryOwner struct {
	store *memoryStore
	run   *storedRun
}

func (o *memoryOwner) fenced(f func() error) error {
	o.store.mu.Lock()
	defer o.store.mu.Unlock()
	if o.run.owner != o {
		return journal.ErrFenced
	}
	return f()
}

func (o *memoryOwner) Append(_ context.Context, events []journal.Event) error {
	if i := slices.IndexFunc(events, posted); i >= 0 {
		return fmt.Errorf("an event of kind %s cannot be appended", events[i].Kind)
	}
	return o.fenced(func() error { return o.run.add(events...) })
}

func (o *memoryOwner) Posts(_ context.Context, after int64) (posts []journal.Event, err error) {
	err = o.fenced(func() error {
		if i := slices.IndexFunc(o.run.posts, func(e journal.Event) bool { return e.Seq > after }); i >= 0 {
			posts = slices.Clone(o.run.posts[i:])
		}
		return nil
	})
	return posts, err
}

func (o *memoryOwner) Release(_ context.Context, seen int64, last ...journal.Event) error {
	return o.fenced(func() error {
		if posts := o.run.posts; len(posts) > 0 && posts[len(posts)-1].Seq > seen {
			return journal.ErrUnseen
		}
		o.run.owner = nil
		return o.run.add(last...)
	})
}
