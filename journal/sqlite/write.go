package sqlite

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/internal/core"
)

// A tx is the one connection that writes.
type tx struct {
	mu sync.Mutex // held by Transact and Poll
	statements
	process  *process
	unsynced bool
	// runs spares an append and a poll the reading of their run. It holds for as long as no
	// other connection commits, which would change version.
	runs    map[string]*core.Run
	version int64
	// refreshes counts the looks at version that have begun.
	refreshes atomic.Int64
}

const maxCachedRuns = 4096

// refresh drops the cached runs if they may be out of date.
func (t *tx) refresh() error {
	t.refreshes.Add(1)
	last := t.version
	_, err := t.one("PRAGMA data_version", nil, &t.version)
	if err != nil || t.version != last || len(t.runs) > maxCachedRuns {
		clear(t.runs)
	}
	return err
}

// Transact needs no list of runs, since SQLite has one writer at a time.
//
// A claim is not synced. Only a loss of power could undo it, and that ends its process too.
func (f *file) Transact(_ []string, onlyClaims bool, apply func(core.Tx) error) error {
	f.tx.mu.Lock()
	defer f.tx.mu.Unlock()
	err := f.skipSync(onlyClaims)
	if err == nil {
		err = f.tx.exec("BEGIN IMMEDIATE")
	}
	if err == nil {
		err = f.tx.refresh()
	}
	if err == nil {
		err = apply(f.tx)
	}
	if err == nil {
		err = f.tx.exec("COMMIT")
	}
	if err != nil {
		_ = f.tx.exec("ROLLBACK") // SQLite may have rolled back already
		clear(f.tx.runs)
	}
	return f.explain(err)
}

// skipSync sets whether the next commits return before they are on the disk.
func (f *file) skipSync(skip bool) error {
	if skip == f.tx.unsynced {
		return nil
	}
	// SQLite applies this while it prepares it, so it cannot be prepared once.
	pragma := "PRAGMA synchronous = FULL"
	if skip {
		pragma = "PRAGMA synchronous = NORMAL"
	}
	_, err := f.conn.ExecContext(context.Background(), pragma)
	if err == nil {
		f.tx.unsynced = skip
	}
	return err
}

// Poll asks the writing connection, which has the answer at hand. The others
// lose their cache of pages with every commit.
func (f *file) Poll(_ context.Context, run string) (core.Claim, int64, error) {
	before := f.tx.refreshes.Load()
	f.tx.mu.Lock()
	defer f.tx.mu.Unlock()
	// One refresh serves all the polls that were waiting when it began.
	if f.tx.refreshes.Load() == before {
		if err := f.tx.refresh(); err != nil {
			return "", 0, f.explain(err)
		}
	}
	r, err := f.tx.Find(run)
	if r == nil {
		return "", 0, f.explain(err)
	}
	return r.Owner, r.Posted, nil
}

// span returns the ids that a run's events lie between.
func span(run int64) (first, last int64) { return run << 32, (run+1)<<32 - 1 }

func (t *tx) Find(name string) (*core.Run, error) {
	if r := t.runs[name]; r != nil {
		return r, nil
	}
	r := &core.Run{Name: name}
	found, err := t.one(`SELECT id, owner, posted, summary,
		(SELECT ifnull(max(id), 0) & 0xffffffff FROM events WHERE id BETWEEN runs.id << 32 AND (runs.id << 32) + 0xffffffff) AS seq
		FROM runs WHERE name = ?`, []any{name}, &r.ID, (*string)(&r.Owner), &r.Posted, &r.Summary, &r.Seq)
	if !found || err != nil {
		return nil, err
	}
	t.runs[name] = r
	return r, nil
}

func (t *tx) Insert(r *core.Run, s journal.Summary) error {
	_, err := t.one("INSERT INTO runs (name, workflow, project, created, status, summary, owner) VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING id",
		[]any{r.Name, s.Workflow, s.Project, s.Created.UnixMicro(), string(s.Status), r.Summary, string(r.Owner)}, &r.ID)
	t.runs[r.Name] = r
	return err
}

func (t *tx) Add(r *core.Run, e core.Row) error {
	for _, b := range e.Blobs {
		if err := t.exec("INSERT INTO blobs VALUES (?, ?, ifnull(?, x'')) ON CONFLICT DO NOTHING", r.ID, b.Hash, b.Data); err != nil {
			return err
		}
	}
	for _, s := range e.Sealed {
		if err := t.exec("INSERT INTO sealed VALUES (?, ?, ifnull(?, x'')) ON CONFLICT DO NOTHING", r.ID, s.ID, s.Data); err != nil {
			return err
		}
	}
	first, _ := span(r.ID)
	return t.exec("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
		first+e.Seq, e.Time.UnixMicro(), string(e.Kind), string(e.Op), string(e.Key), int64(e.Attempt), []byte(e.Data), e.CRC)
}

func (t *tx) Index(r *core.Run, s journal.Summary) error {
	return t.exec("UPDATE runs SET status = ?, requests = ?, posted = ?, summary = ? WHERE id = ?", string(s.Status), s.Requests, r.Posted, r.Summary, r.ID)
}

func (t *tx) Own(r *core.Run) error {
	return t.exec("UPDATE runs SET owner = ? WHERE id = ?", string(r.Owner), r.ID)
}

func (t *tx) Request(r *core.Run, id string) (asked, answered bool, err error) {
	asked, err = t.one("SELECT answered FROM requests WHERE id = ? AND run = ?", []any{id, r.ID}, &answered)
	return asked, answered, err
}

func (t *tx) Mark(r *core.Run, id string, answered bool) error {
	return t.exec("INSERT INTO requests VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET answered = answered OR excluded.answered", id, r.ID, answered)
}

func (t *tx) Alive(process string) (bool, error) { return t.process.alive(process) }

func (t *tx) Remove(r *core.Run) error {
	delete(t.runs, r.Name)
	first, last := span(r.ID)
	err := t.exec("DELETE FROM events WHERE id BETWEEN ? AND ?", first, last)
	for _, query := range []string{
		"DELETE FROM blobs WHERE run = ?",
		"DELETE FROM sealed WHERE run = ?",
		"DELETE FROM requests WHERE run = ?",
		"DELETE FROM runs WHERE id = ?",
	} {
		if err == nil {
			err = t.exec(query, r.ID)
		}
	}
	return err
}
