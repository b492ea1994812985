package core

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/convoke/convoke/journal"
)

// A Store is a [journal.Store] on a [Backend].
type Store struct {
	backend Backend
	writer  writer
	claims  atomic.Int64
}

var _ journal.Store = (*Store)(nil)

// New returns the store on b, which it closes.
func New(b Backend) *Store {
	return &Store{backend: b, writer: writer{backend: b, commitLock: make(chan struct{}, 1), abandoned: map[Claim]string{}}}
}

// Tidy releases the runs whose Release failed. Every write does that too.
func Tidy(s *Store) { s.writer.tidy() }

// Post implements [journal.Store].
func (s *Store) Post(_ context.Context, run string, e journal.Event) error {
	if err := check([]journal.Event{e}, true); err != nil {
		return err
	}
	return s.writer.write(&change{run: run, apply: func(tx Tx) error {
		if e.Kind == journal.Created {
			return create(tx, run, e)
		}
		return post(tx, run, e)
	}})
}

// Claim implements [journal.Store].
func (s *Store) Claim(_ context.Context, run string) (journal.Owner, error) {
	process, err := s.backend.Process()
	if err != nil {
		return nil, err
	}
	o := &owner{store: s, run: run, claim: Claim(process + "/" + strconv.FormatInt(s.claims.Add(1), 10))}
	err = s.writer.write(&change{run: run, claim: o.claim, isClaim: true, apply: func(tx Tx) error {
		r, err := unowned(tx, run)
		if err != nil {
			return err
		}
		r.Owner = o.claim
		return tx.Own(r)
	}})
	if err != nil {
		return nil, err
	}
	return o, nil
}

// Events implements [journal.Store]. It reads a page at a time, so that no
// connection is held while the caller works.
func (s *Store) Events(ctx context.Context, run string, after int64) iter.Seq2[journal.Event, error] {
	return func(yield func(journal.Event, error) bool) {
		for seq := bound(after); ; {
			rows, err := s.backend.Events(ctx, run, seq)
			if err == nil && len(rows) == 0 {
				err = s.exists(ctx, run)
			}
			if err == nil && len(rows) == 0 && seq == 0 {
				// It was created just now, or has lost even its first event.
				rows, err = s.backend.Events(ctx, run, seq)
				if err == nil && len(rows) == 0 {
					err = Row{}.verify(run, 1)
				}
			}
			for _, row := range rows {
				seq++
				if err == nil {
					err = row.verify(run, seq)
				}
				if err == nil && !yield(row.Event, nil) {
					return
				}
			}
			if err != nil {
				yield(journal.Event{}, err)
			}
			if err != nil || len(rows) < Page {
				return
			}
		}
	}
}

// Outline implements [journal.Store].
func (s *Store) Outline(ctx context.Context, run string) iter.Seq2[journal.Event, error] {
	return func(yield func(journal.Event, error) bool) {
		events, err := s.outline(ctx, run, 0)
		if err == nil && len(events) == 0 {
			err = s.exists(ctx, run)
		}
		if err != nil {
			yield(journal.Event{}, err)
		}
		for _, e := range events {
			if !yield(e, nil) {
				return
			}
		}
	}
}

func (s *Store) outline(ctx context.Context, run string, after int64) ([]journal.Event, error) {
	rows, err := s.backend.Outline(ctx, run, after)
	if err != nil {
		return nil, err
	}
	events := make([]journal.Event, len(rows))
	for i, row := range rows {
		if err := row.verify(run, row.Seq); err != nil {
			return nil, err
		}
		events[i] = row.Event
	}
	return events, nil
}

func (r Row) verify(run string, seq int64) error {
	switch {
	case r.Seq != seq:
		return fmt.Errorf("%w: run %q lacks event %d", journal.ErrDamaged, run, seq)
	case r.CRC != checksum(r.Event):
		return fmt.Errorf("%w: event %d of run %q has changed", journal.ErrDamaged, seq, run)
	}
	return nil
}

func (s *Store) exists(ctx context.Context, run string) error {
	found, err := s.backend.Has(ctx, run)
	if err == nil && !found {
		err = fmt.Errorf("run %q: %w", run, journal.ErrNotFound)
	}
	return err
}

// Blob implements [journal.Store].
func (s *Store) Blob(ctx context.Context, run, hash string) ([]byte, error) {
	data, found, err := s.backend.Blob(ctx, run, hash)
	if err == nil && !found {
		err = fmt.Errorf("blob %s of run %q: %w", hash, run, journal.ErrNotFound)
	}
	return data, err
}

// Sealed implements [journal.Store].
func (s *Store) Sealed(ctx context.Context, run string) ([]journal.Sealed, error) {
	return s.backend.Sealed(ctx, run)
}

// Runs implements [journal.Store].
func (s *Store) Runs(ctx context.Context, q journal.Query) ([]journal.Summary, error) {
	runs, err := s.backend.List(ctx, q)
	if err == nil && len(runs) == 0 && q.After != "" {
		err = s.exists(ctx, q.After) // or the list would seem to end here
	}
	return runs, err
}

// Delete implements [journal.Store].
func (s *Store) Delete(_ context.Context, run string) error {
	return s.writer.write(&change{run: run, apply: func(tx Tx) error {
		r, err := unowned(tx, run)
		if err != nil {
			return err
		}
		return tx.Remove(r)
	}})
}

// Close implements [journal.Store].
func (s *Store) Close() error { return s.writer.close() }

// An owner is fenced by the run's row: each write looks there for its claim.
type owner struct {
	store *Store
	run   string
	claim Claim
	// released spares a second Release its commit.
	released bool
}

func (o *owner) Append(_ context.Context, events []journal.Event) error {
	if err := check(events, false); err != nil {
		return err
	}
	return o.store.writer.write(&change{run: o.run, apply: func(tx Tx) error {
		r, err := owned(tx, o.run, o.claim)
		if err != nil {
			return err
		}
		return add(tx, r, events)
	}})
}

func (o *owner) Posts(ctx context.Context, after int64) ([]journal.Event, error) {
	claim, posted, err := o.store.backend.Poll(ctx, o.run)
	switch {
	case err != nil:
		return nil, err
	case claim != o.claim:
		return nil, fmt.Errorf("run %q: %w", o.run, journal.ErrFenced)
	case posted <= bound(after):
		return nil, nil
	}
	events, err := o.store.outline(ctx, o.run, bound(after))
	return slices.DeleteFunc(events, func(e journal.Event) bool { return !isForOwner(e) }), err
}

func (o *owner) Release(_ context.Context, seen int64, last ...journal.Event) error {
	if o.released {
		return journal.ErrFenced
	}
	err := check(last, false)
	if err == nil {
		err = o.store.writer.write(&change{run: o.run, claim: o.claim, apply: func(tx Tx) error {
			return release(tx, o.run, o.claim, seen, last)
		}})
	}
	o.released = err == nil
	return err
}
