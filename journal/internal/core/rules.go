package core

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/convoke/convoke/journal"
)

// maxValue bounds an event and a blob, at half of what either database takes.
const maxValue = 512 << 20

func refuse(run string, why error) error { return refusal{fmt.Errorf("run %q: %w", run, why)} }

func find(tx Tx, name string) (*Run, error) {
	r, err := tx.Find(name)
	if r == nil && err == nil {
		err = refuse(name, journal.ErrNotFound)
	}
	return r, err
}

func (r *Run) summary() (s journal.Summary, err error) {
	if err := json.Unmarshal(r.Summary, &s); err != nil {
		return s, refuse(r.Name, fmt.Errorf("%w: %w", journal.ErrDamaged, err))
	}
	return s, nil
}

// isForOwner reports whether e is a post that the run's owner must see.
func isForOwner(e journal.Event) bool {
	return e.Kind == journal.Answered || e.Kind == journal.Cancelled
}

// changesSummary reports whether [journal.Summary.Apply] has any use for e.
func changesSummary(e journal.Event) bool { return !e.Kind.Work() && e.Kind != journal.Noted }

// check turns down events that could not be stored whole, before they can spoil
// a commit that others share.
func check(events []journal.Event, posted bool) error {
	for _, e := range events {
		if posted != e.Kind.Posted() {
			return fmt.Errorf("an event of kind %q cannot be stored this way: created, queued, stalled, answered, cancelled and alerted are posted, and the rest appended", e.Kind)
		}
		if len(e.Data) > maxValue || slices.ContainsFunc(e.Blobs, func(b journal.Blob) bool { return len(b.Data) > maxValue }) {
			return fmt.Errorf("a value of the %s event at %q is past the limit of %d MiB", e.Kind, e.Key, maxValue>>20)
		}
		if e.Kind == journal.Asked || e.Kind == journal.Answered {
			if _, err := e.RequestID(); err != nil {
				return err
			}
		}
	}
	return nil
}

func create(tx Tx, name string, e journal.Event) error {
	r, err := tx.Find(name)
	if err != nil {
		return err
	}
	if r != nil {
		return refuse(name, journal.ErrDuplicate)
	}
	r = &Run{Name: name, Seq: 1}
	s := journal.Summary{Run: name}
	if err := fold(r, &s, e); err != nil {
		return refusal{err}
	}
	if err := tx.Insert(r, s); err != nil {
		return err
	}
	e.Seq = r.Seq
	return tx.Add(r, Row{e, checksum(e)})
}

// post adds a posted event to a run that exists.
func post(tx Tx, name string, e journal.Event) error {
	r, err := find(tx, name)
	if err != nil {
		return err
	}
	if e.Kind == journal.Answered {
		id, _ := e.RequestID() // it was checked
		switch asked, answered, err := tx.Request(r, id); {
		case err != nil:
			return err
		case !asked:
			return refusal{fmt.Errorf("request %q: %w", id, journal.ErrNotFound)}
		case answered:
			return refusal{fmt.Errorf("an answer to %s: %w", id, journal.ErrDuplicate)}
		}
	}
	s, err := r.summary()
	if err != nil {
		return err
	}
	if s.Status.Final() && e.Kind != journal.Alerted {
		return refuse(name, journal.ErrFinal)
	}
	return add(tx, r, []journal.Event{e})
}

// unowned finds a run, and refuses if a living process owns it.
func unowned(tx Tx, name string) (*Run, error) {
	r, err := find(tx, name)
	if err != nil || r.Owner == "" {
		return r, err
	}
	alive, err := tx.Alive(r.Owner.Process())
	if err == nil && alive {
		err = refuse(name, journal.ErrOwned)
	}
	return r, err
}

// owned finds a run, and refuses unless the claim on it stands.
func owned(tx Tx, name string, claim Claim) (*Run, error) {
	r, err := tx.Find(name)
	if err == nil && (r == nil || r.Owner != claim) {
		err = refuse(name, journal.ErrFenced)
	}
	return r, err
}

func release(tx Tx, name string, claim Claim, seen int64, last []journal.Event) error {
	r, err := owned(tx, name, claim)
	if err != nil {
		return err
	}
	if bound(seen) < r.Posted {
		return refusal{journal.ErrUnseen}
	}
	if err := add(tx, r, last); err != nil {
		return err
	}
	r.Owner = ""
	return tx.Own(r)
}

// add numbers and stores checked events, and keeps the indexes in step.
func add(tx Tx, r *Run, events []journal.Event) error {
	if slices.ContainsFunc(events, changesSummary) {
		s, err := r.summary()
		if err != nil {
			return err
		}
		if err := fold(r, &s, events...); err != nil {
			return refusal{err}
		}
		if isForOwner(events[0]) { // which comes alone
			r.Posted = r.Seq + 1
		}
		if err := tx.Index(r, s); err != nil {
			return err
		}
	}
	for _, e := range events {
		r.Seq++
		e.Seq = r.Seq
		err := tx.Add(r, Row{e, checksum(e)})
		if err == nil && (e.Kind == journal.Asked || e.Kind == journal.Answered) {
			id, _ := e.RequestID() // it was checked
			err = tx.Mark(r, id, e.Kind == journal.Answered)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fold applies events to s, and makes that r's summary.
func fold(r *Run, s *journal.Summary, events ...journal.Event) error {
	for _, e := range events {
		if err := s.Apply(e); err != nil {
			return err
		}
	}
	data, err := json.Marshal(s)
	if err == nil {
		r.Summary = data
	}
	return err
}

// bound brings a caller's Seq into the range that a run can have.
func bound(seq int64) int64 { return min(max(seq, 0), math.MaxInt32) }
