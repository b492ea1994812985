package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"time"

	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/internal/core"
)

// eventsAfter finds the run in the same statement, since a deleted run's id is used again.
const eventsAfter = `SELECT e.id & 0xffffffff, time, kind, op, key, attempt, data, crc
	FROM runs r JOIN events e ON e.id > (r.id << 32) + ? AND e.id <= (r.id << 32) + 0xffffffff WHERE name = ? `

func (f *file) Events(ctx context.Context, run string, after int64) ([]core.Row, error) {
	return f.events(ctx, eventsAfter+"ORDER BY e.id", core.Page, after, run)
}

func (f *file) Outline(ctx context.Context, run string, after int64) ([]core.Row, error) {
	return f.events(ctx, eventsAfter+"AND kind NOT IN ('started', 'finished') ORDER BY e.id", math.MaxInt, after, run)
}

func (f *file) events(ctx context.Context, query string, limit int, args ...any) (events []core.Row, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	err = f.reads.each(query, args, func(rows *sql.Rows) (bool, error) {
		var e core.Row
		var micros int64
		err := rows.Scan(&e.Seq, &micros, (*string)(&e.Kind), (*string)(&e.Op), &e.Key, &e.Attempt, (*[]byte)(&e.Data), &e.CRC)
		e.Time = time.UnixMicro(micros).UTC()
		events = append(events, e)
		return len(events) < limit, err
	})
	return events, f.explain(err)
}

func (f *file) Has(_ context.Context, run string) (bool, error) {
	found, err := f.reads.one("SELECT id FROM runs WHERE name = ?", []any{run}, new(int64))
	return found, f.explain(err)
}

func (f *file) Blob(_ context.Context, run, hash string) (data []byte, found bool, err error) {
	found, err = f.reads.one("SELECT data FROM blobs WHERE run = (SELECT id FROM runs WHERE name = ?) AND hash = ?", []any{run, hash}, &data)
	return data, found, f.explain(err)
}

func (f *file) Sealed(_ context.Context, run string) (all []journal.Sealed, err error) {
	const query = "SELECT id, data FROM sealed WHERE run = (SELECT id FROM runs WHERE name = ?) ORDER BY id"
	err = f.reads.each(query, []any{run}, func(rows *sql.Rows) (bool, error) {
		var s journal.Sealed
		err := rows.Scan(&s.ID, &s.Data)
		all = append(all, s)
		return true, err
	})
	return all, f.explain(err)
}

func (f *file) List(ctx context.Context, q journal.Query) ([]journal.Summary, error) {
	query, args := listQuery(q)
	list := core.Listing{Query: q}
	err := f.reads.each(query, args, func(rows *sql.Rows) (bool, error) {
		var owner core.Claim
		var summary []byte
		err := rows.Scan((*string)(&owner), &summary)
		if err == nil {
			err = list.Add(summary, func() (bool, error) { return f.process.alive(owner.Process()) })
		}
		return !list.Full(), cmp.Or(err, ctx.Err())
	})
	return list.Runs, f.explain(err)
}

// listQuery names the index to use. SQLite keeps no statistics unless it is told
// to, and would read a whole project to find its few open requests.
func listQuery(q journal.Query) (string, []any) {
	var index string
	switch {
	case q.Run != "":
	case q.Request != "":
		index = " NOT INDEXED"
	case q.Asking:
		index = " INDEXED BY runs_asking"
	case q.Status != "" && q.Status != journal.StatusDone:
		index = " INDEXED BY runs_by_status"
	case q.Workflow != "":
		index = " INDEXED BY runs_by_workflow"
	case q.Project != "":
		index = " INDEXED BY runs_by_project"
	}
	rest, args := core.Select(q)
	return "SELECT owner, summary FROM runs" + index + rest, args
}
