package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/internal/core"
)

const eventsAfter = `SELECT seq, time, kind, op, key, attempt, data, crc FROM events
	WHERE run = (SELECT id FROM runs WHERE name = $1) AND seq > $2 `

func (db *database) Events(ctx context.Context, run string, after int64) ([]core.Row, error) {
	return db.events(ctx, eventsAfter+"ORDER BY seq LIMIT $3", run, after, core.Page)
}

func (db *database) Outline(ctx context.Context, run string, after int64) ([]core.Row, error) {
	return db.events(ctx, eventsAfter+"AND kind NOT IN ('started', 'finished') ORDER BY seq", run, after)
}

func (db *database) events(ctx context.Context, sql string, args ...any) (events []core.Row, err error) {
	err = db.insist(ctx, func(ctx context.Context) (err error) {
		rows, _ := db.reads.Query(ctx, sql, binary(args)...) // rows reports the error
		events, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (e core.Row, err error) {
			var micros int64
			var key []byte
			err = row.Scan(&e.Seq, &micros, &e.Kind, &e.Op, &key, &e.Attempt, (*[]byte)(&e.Data), &e.CRC)
			e.Time = time.UnixMicro(micros).UTC()
			e.Key = journal.Key(key)
			return e, err
		})
		return err
	})
	return events, err
}

func (db *database) Has(ctx context.Context, run string) (bool, error) {
	return db.one(ctx, "SELECT FROM runs WHERE name = $1", []any{run})
}

func (db *database) Poll(ctx context.Context, run string) (owner core.Claim, posted int64, err error) {
	_, err = db.one(ctx, "SELECT owner, posted FROM runs WHERE name = $1", []any{run}, &owner, &posted)
	return owner, posted, err
}

func (db *database) Blob(ctx context.Context, run, hash string) (data []byte, found bool, err error) {
	found, err = db.one(ctx, "SELECT data FROM blobs WHERE run = (SELECT id FROM runs WHERE name = $1) AND hash = $2", []any{run, hash}, &data)
	return data, found, err
}

func (db *database) Sealed(ctx context.Context, run string) (all []journal.Sealed, err error) {
	const query = "SELECT id, data FROM sealed WHERE run = (SELECT id FROM runs WHERE name = $1) ORDER BY id"
	err = db.insist(ctx, func(ctx context.Context) (err error) {
		rows, _ := db.reads.Query(ctx, query, []byte(run)) // rows reports the error
		all, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (s journal.Sealed, err error) {
			var id []byte
			err = row.Scan(&id, &s.Data)
			s.ID = string(id)
			return s, err
		})
		return err
	})
	return all, err
}

func (db *database) one(ctx context.Context, sql string, args []any, dest ...any) (found bool, err error) {
	err = db.insist(ctx, func(ctx context.Context) error { return db.reads.QueryRow(ctx, sql, binary(args)...).Scan(dest...) })
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

func (db *database) List(ctx context.Context, q journal.Query) ([]journal.Summary, error) {
	rest, args := core.Select(q)
	sql := "SELECT summary, split_part(owner, '/', 1) IN (SELECT process FROM leases WHERE expires > now()) FROM runs" + rest
	args = binary(args)
	if q.Run == "" {
		// The best index depends on the values, so the query is planned each time.
		args = append([]any{pgx.QueryExecModeCacheDescribe}, args...)
	}
	var list core.Listing
	err := db.insist(ctx, func(ctx context.Context) error {
		list = core.Listing{Query: q}
		rows, _ := db.reads.Query(ctx, sql, args...) // rows reports the error
		defer rows.Close()
		for !list.Full() && rows.Next() {
			var summary []byte
			var alive bool
			if err := rows.Scan(&summary, &alive); err != nil {
				return err
			}
			if err := list.Add(summary, func() (bool, error) { return alive, nil }); err != nil {
				return err
			}
		}
		return rows.Err()
	})
	return list.Runs, err
}
