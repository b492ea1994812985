package postgres

import (
	"context"
	"hash/fnv"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/internal/core"
)

// A tx holds its writes back until it must read or commit, so most commits take
// two round trips, however many runs share them.
type tx struct {
	ctx   context.Context
	conn  *pgx.Conn
	batch *pgx.Batch
	runs  map[string]*core.Run
}

// Transact gives each commit a serial number, which is stored with it. An
// attempt that finds its number there knows that an earlier one was committed,
// and the row's lock makes it wait for one that is still under way.
func (db *database) Transact(runs []string, _ bool, apply func(core.Tx) error) error {
	db.serial++
	return db.insist(context.Background(), func(ctx context.Context) error {
		conn, err := db.writes.Acquire(ctx)
		if err != nil {
			return err
		}
		defer conn.Release() // which drops a connection that is still in a transaction

		t := &tx{ctx: ctx, conn: conn.Conn(), batch: new(pgx.Batch), runs: map[string]*core.Run{}}
		var fresh bool
		t.queue("BEGIN")
		t.queue(`WITH receipt AS (INSERT INTO receipts AS r VALUES ($1, $2) ON CONFLICT (process)
			DO UPDATE SET serial = excluded.serial, issued = now() WHERE r.serial < excluded.serial RETURNING 1)
			SELECT EXISTS (SELECT FROM receipt)`, db.name, db.serial).QueryRow(func(row pgx.Row) error { return row.Scan(&fresh) })
		err = t.lock(runs)
		if err == nil && fresh {
			err = apply(t)
		}
		if err != nil {
			return err
		}
		t.queue("COMMIT")
		return t.flush()
	})
}

// lock takes the runs for this transaction, and reads them. It locks their
// names, which covers a run that is not there yet, and in one order for all.
func (t *tx) lock(runs []string) error {
	keys := make([]int64, len(runs))
	names := make([][]byte, len(runs))
	for i, run := range runs {
		h := fnv.New64a()
		names[i] = []byte(run)
		h.Write(names[i])
		keys[i] = int64(h.Sum64())
	}
	slices.Sort(keys)
	t.queue("SELECT count(pg_advisory_xact_lock(key)) FROM unnest($1::bigint[]) key", keys)
	// OFFSET keeps each name a look-up, even in a plan made while the table was empty.
	t.queue(`SELECT r.*, (SELECT coalesce(max(seq), 0) FROM events WHERE run = r.id) FROM unnest($1::bytea[]) wanted,
		LATERAL (SELECT id, name, owner, posted, summary FROM runs WHERE name = wanted OFFSET 0) r`, names).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			var r core.Run
			var name []byte
			if err := rows.Scan(&r.ID, &name, &r.Owner, &r.Posted, &r.Summary, &r.Seq); err != nil {
				return err
			}
			r.Name = string(name)
			t.runs[r.Name] = &r
		}
		return rows.Err()
	})
	return t.flush()
}

func (t *tx) queue(sql string, args ...any) *pgx.QueuedQuery {
	return t.batch.Queue(sql, binary(args)...)
}

func (t *tx) flush() error {
	batch := t.batch
	t.batch = new(pgx.Batch)
	return t.conn.SendBatch(t.ctx, batch).Close()
}

// ask scans the one row of a query, after all that is queued.
func (t *tx) ask(sql string, args []any, dest ...any) error {
	t.queue(sql, args...).QueryRow(func(row pgx.Row) error { return row.Scan(dest...) })
	return t.flush()
}

// binary makes bytes of strings, or Postgres would read escapes into them.
func binary(args []any) []any {
	for i, arg := range args {
		if s, ok := arg.(string); ok {
			args[i] = append([]byte{}, s...)
		}
	}
	return args
}

func (t *tx) Find(name string) (*core.Run, error) { return t.runs[name], nil }

func (t *tx) Insert(r *core.Run, s journal.Summary) error {
	t.runs[r.Name] = r
	return t.ask("INSERT INTO runs (name, workflow, project, created, status, summary, owner) VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id",
		[]any{r.Name, s.Workflow, s.Project, s.Created.UnixMicro(), string(s.Status), r.Summary, string(r.Owner)}, &r.ID)
}

func (t *tx) Add(r *core.Run, e core.Row) error {
	for _, b := range e.Blobs {
		t.queue("INSERT INTO blobs VALUES ($1, $2, coalesce($3, ''::bytea)) ON CONFLICT DO NOTHING", r.ID, b.Hash, b.Data)
	}
	for _, s := range e.Sealed {
		t.queue("INSERT INTO sealed VALUES ($1, $2, coalesce($3, ''::bytea)) ON CONFLICT DO NOTHING", r.ID, s.ID, s.Data)
	}
	t.queue("INSERT INTO events VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
		r.ID, e.Time.UnixMicro(), e.CRC, e.Seq, e.Attempt, string(e.Kind), string(e.Op), []byte(e.Key), []byte(e.Data))
	return nil
}

func (t *tx) Index(r *core.Run, s journal.Summary) error {
	t.queue("UPDATE runs SET status = $1, requests = $2, posted = $3, summary = $4 WHERE id = $5", string(s.Status), s.Requests, r.Posted, r.Summary, r.ID)
	return nil
}

func (t *tx) Own(r *core.Run) error {
	t.queue("UPDATE runs SET owner = $1 WHERE id = $2", string(r.Owner), r.ID)
	return nil
}

func (t *tx) Request(r *core.Run, id string) (asked, answered bool, err error) {
	err = t.ask("SELECT count(*) > 0, coalesce(bool_or(answered), false) FROM requests WHERE id = $1 AND run = $2", []any{id, r.ID}, &asked, &answered)
	return asked, answered, err
}

func (t *tx) Mark(r *core.Run, id string, answered bool) error {
	t.queue("INSERT INTO requests AS q VALUES ($1, $2, $3) ON CONFLICT (id, run) DO UPDATE SET answered = q.answered OR excluded.answered", id, r.ID, answered)
	return nil
}

func (t *tx) Alive(process string) (alive bool, err error) {
	err = t.ask("SELECT EXISTS (SELECT FROM leases WHERE process = $1 AND expires > clock_timestamp())", []any{process}, &alive)
	return alive, err
}

func (t *tx) Remove(r *core.Run) error {
	delete(t.runs, r.Name)
	t.queue(`WITH e AS (DELETE FROM events WHERE run = $1), b AS (DELETE FROM blobs WHERE run = $1),
		s AS (DELETE FROM sealed WHERE run = $1), q AS (DELETE FROM requests WHERE run = $1),
		o AS (DELETE FROM roots WHERE run = $2)
		DELETE FROM runs WHERE id = $1`, r.ID, r.Name)
	return nil
}
