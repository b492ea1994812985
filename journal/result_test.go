package journal_test

import (
	"context"
	"iter"
	"math"
	"path/filepath"
	"testing"
	"time"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/sqlite"
)

// workCounter counts the events of work that are read from a store.
type workCounter struct {
	journal.Store
	read int
}

func (c *workCounter) Events(ctx context.Context, run string, after int64) iter.Seq2[journal.Event, error] {
	return func(yield func(journal.Event, error) bool) {
		for e, err := range c.Store.Events(ctx, run, after) {
			if e.Kind.Work() {
				c.read++
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

func TestAResultReadsOnlyTheWorkThatNoEndingSumsUp(t *testing.T) {
	at := func(second int, kind journal.Kind, data any) journal.Event {
		e, _ := journal.NewEvent(kind, data)
		e.Time = time.Unix(int64(second), 0)
		return e
	}
	resumed := func(second int) journal.Event { return at(second, journal.Resumed, nil) }
	call := func(second int) journal.Event {
		e := at(second, journal.Started, record.ModelIntent{})
		e.Op = journal.Model
		return e
	}
	ended := func(second int, status journal.Status, calls int) journal.Event {
		return at(second, journal.Ended, journal.Ending{Status: status, Usage: journal.Usage{Calls: calls}})
	}
	tests := map[string]struct {
		events         []journal.Event
		status         journal.Status
		seconds, calls int
		readsWork      bool
	}{
		"never driven": {status: journal.StatusStopped},
		"failed, then done": {
			events: []journal.Event{resumed(10), call(11), ended(13, journal.StatusFailed, 1), resumed(50), call(51), ended(52, journal.StatusDone, 2)},
			status: journal.StatusDone, seconds: 5, calls: 2,
		},
		"crashed, then done": {
			events: []journal.Event{resumed(10), call(17), resumed(50), call(51), ended(52, journal.StatusDone, 2)},
			status: journal.StatusDone, seconds: 9, calls: 2, readsWork: true,
		},
		"failed, then crashed": {
			events: []journal.Event{resumed(10), call(11), ended(13, journal.StatusFailed, 1), resumed(50), call(54)},
			status: journal.StatusStopped, seconds: 7, calls: 2, readsWork: true,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			store, err := sqlite.Open(ctx, filepath.Join(t.TempDir(), "journal.db"))
			if err != nil {
				t.Fatal(err)
			}
			defer store.Close()
			if err := store.Post(ctx, "r", at(1, journal.Created, record.Creation{})); err != nil {
				t.Fatal(err)
			}
			owner, err := store.Claim(ctx, "r")
			if err == nil {
				err = owner.Release(ctx, math.MaxInt64, test.events...)
			}
			if err != nil {
				t.Fatal(err)
			}
			counter := &workCounter{Store: store}
			got, err := journal.ResultOf(ctx, counter, "r")
			if err != nil || got.Status != test.status || got.Elapsed != time.Duration(test.seconds)*time.Second || got.Usage.Calls != test.calls {
				t.Errorf("it is %s after %s and %d calls: %v", got.Status, got.Elapsed, got.Usage.Calls, err)
			}
			if counter.read > 0 != test.readsWork {
				t.Errorf("%d events of work were read", counter.read)
			}
		})
	}
}
