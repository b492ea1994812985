package durable

import (
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// A Scope is a position in a run. In one call of [Job.Work], each kind of work may
// be done at a position only once, and by one goroutine.
type Scope struct {
	run    *run
	key    journal.Key
	forked bool
}

// Sub returns the position of the given name inside s. The name must be the same
// on every resume.
func (s Scope) Sub(name string) Scope { return s.At(s.key.Sub(name)) }

// Nth returns the nth position of a series inside s.
func (s Scope) Nth(of record.Series, n int) Scope { return s.Sub(of.Name(n)) }

// Beside returns a position next to s, as [journal.Key.Beside] names it.
func (s Scope) Beside(mark string) Scope { return s.At(s.key.Beside(mark)) }

// At returns the position with the given key.
func (s Scope) At(key journal.Key) Scope {
	s.key = key
	return s
}

// Alone reports whether nothing else in the run can be under way beside the work
// at s, because s is in no branch of a [Fork].
func (s Scope) Alone() bool { return !s.forked }

// Key returns the position's key in the journal.
func (s Scope) Key() journal.Key { return s.key }

// Run returns the run's id.
func (s Scope) Run() string { return s.run.id }

// Note records n, unless this position has had a note of its kind before.
func (s Scope) Note(n record.Note) {
	key := s.key.Sub(string(n.Kind))
	if _, again := s.run.noted.LoadOrStore(key, true); !again && !s.run.history.noted[key] {
		s.run.record(journal.Event{Kind: journal.Noted, Key: key}, n)
	}
}
