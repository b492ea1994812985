package durable

import (
	"encoding/json"
	"fmt"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// A historyIndex looks up what the journal held when the run was claimed. It never
// changes.
type historyIndex struct {
	work  map[workKey]*storedAttempt // the last attempt at each
	asked map[journal.Key]*journal.Event
	noted map[journal.Key]bool
	// failedAt is the Seq at which the run last ended as failed. A failure
	// before it has been seen by the person who resumed the run.
	failedAt int64
}

type workKey struct {
	op  journal.Op
	key journal.Key
}

// A storedAttempt is one try at some work. Either event may be missing.
type storedAttempt struct {
	started, finished *journal.Event
	attempt           int
	before            *storedAttempt
}

func indexHistory(history []journal.Event) *historyIndex {
	h := &historyIndex{work: map[workKey]*storedAttempt{}, asked: map[journal.Key]*journal.Event{}, noted: map[journal.Key]bool{}}
	for i := range history {
		e := &history[i]
		at := workKey{e.Op, e.Key}
		switch e.Kind {
		case journal.Started:
			h.work[at] = &storedAttempt{started: e, attempt: e.Attempt, before: h.work[at]}
		case journal.Finished:
			if h.work[at] == nil {
				h.work[at] = new(storedAttempt)
			}
			h.work[at].finished = e
			h.work[at].attempt = e.Attempt
		case journal.Asked:
			h.asked[e.Key] = e
		case journal.Noted:
			h.noted[e.Key] = true
		case journal.Ended:
			if end, _ := journal.Decode[journal.Ending](*e); end.Status == journal.StatusFailed {
				h.failedAt = e.Seq
			}
		default:
		}
	}
	return h
}

// recall takes in what the journal holds of the work.
func (t *attempts[I, T]) recall() (err error) {
	history := t.scope.run.history
	last := history.work[workKey{t.Op, t.scope.key}]
	if last == nil {
		t.next.N = 1
		return nil
	}
	t.next.N = last.attempt + 1
	if last.started != nil {
		t.intent, err = journal.Decode[I](*last.started)
		if err != nil {
			return err
		}
		if t.Owns != nil && !t.Owns(t.intent) {
			return otherWork(t.scope, string(t.Op))
		}
		t.next.Last = new(t.intent)
		for earlier := last; earlier != nil && earlier.started != nil; earlier = earlier.before {
			t.next.Since = earlier.started.Time
		}
	}
	if last.finished != nil {
		t.outcome, err = journal.Decode[record.Outcome[T]](*last.finished)
		t.next.Failure = t.outcome.Error
		t.stands = t.outcome.Error == nil || last.finished.Seq > history.failedAt
		if err != nil || t.outcome.Error == nil {
			return err
		}
	}
	if t.Apply == nil {
		return nil
	}
	return replayAttempts(history, last, t.Apply)
}

// replayAttempts gives apply the attempts up to rec that were made since the run
// last failed, just as [Once] gave them when they were made.
func replayAttempts[I any](h *historyIndex, rec *storedAttempt, apply func(Progress[I])) error {
	if rec == nil || rec.started == nil || rec.started.Seq < h.failedAt {
		return nil
	}
	if err := replayAttempts(h, rec.before, apply); err != nil {
		return err
	}
	intent, err := journal.Decode[I](*rec.started)
	if err != nil {
		return err
	}
	apply(Progress[I]{N: rec.attempt, Intent: intent})
	if rec.finished == nil {
		return nil
	}
	out, err := journal.Decode[record.Outcome[json.RawMessage]](*rec.finished)
	if out.Error != nil {
		apply(Progress[I]{N: rec.attempt, Intent: intent, Failure: out.Error, Failed: rec.finished.Time})
	}
	return err
}

// otherWork returns the error for a position at which the journal holds
// something else than the run asks for. It stops the run without failing it, since
// no step or person can mend that.
func otherWork(s Scope, what string) error {
	return otherWorkError(fmt.Sprintf("run %s cannot go on: the %s that it stored at %s is not the one that it now asks for there\n"+
		"  Nothing was repeated. Resume it with the version of Convoke that started it, or start a new run.", s.run.id, what, s.key))
}

type otherWorkError string

func (e otherWorkError) Error() string { return string(e) }

// Unwrap tells callers that trying again is of no use.
func (otherWorkError) Unwrap() error { return journal.ErrDamaged }
