// Package sqlite keeps journals in one SQLite file, which several processes on
// one machine may share.
//
// Every event is synced before its write returns, and writes that wait together share
// one commit. The file and its neighbours are readable by their user alone.
package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	driver "modernc.org/sqlite"

	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/internal/core"
)

// The format's version is the number of its migrations, and is kept in the
// file's user_version. A released migration is never changed, and each version
// has a fixture in internal/engine/testdata/format.
//
//go:embed migrations/*.sql
var migrations embed.FS

// A Store is a [journal.Store] in a SQLite file.
type Store struct {
	*core.Store
	file *file
}

// A file is the store's [core.Backend].
type file struct {
	path    string
	db      *sql.DB
	reads   *statements
	conn    *sql.Conn
	tx      *tx
	process *process
}

// Open opens the store at path, creating it or bringing its format up to date.
//
// It makes the driver sync with fdatasync, as the SQLite of every Linux distribution
// does. That setting holds for the whole process, and a commit is just as durable.
func Open(ctx context.Context, path string) (*Store, error) {
	_, _ = driver.Fdatasync(true) // macOS and Windows have none, and sync as before
	f, err := openFile(ctx, path, migrations)
	if err != nil {
		return nil, err
	}
	return &Store{core.New(f), f}, nil
}

func openFile(ctx context.Context, path string, format fs.FS) (*file, error) {
	path, err := create(path)
	if err != nil {
		return nil, fmt.Errorf("create the store: %w", err)
	}
	f := &file{path: path, process: &process{dir: path + "-owners"}}
	dsn := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "_pragma=busy_timeout(30000)&_pragma=synchronous(FULL)"}
	if f.db, err = sql.Open("sqlite", dsn.String()); err != nil {
		return nil, f.explain(err)
	}
	f.db.SetMaxOpenConns(5)
	f.db.SetMaxIdleConns(5)
	f.reads = &statements{on: f.db}
	// Turning WAL on does not wait for other processes, so they take turns here.
	turn := flock.New(path + "-lock")
	defer turn.Close()
	if _, err = turn.TryLockContext(ctx, 2*time.Millisecond); err == nil {
		f.conn, err = f.db.Conn(ctx)
	}
	if err != nil {
		return nil, errors.Join(f.explain(err), f.db.Close())
	}
	f.tx = &tx{statements: statements{on: f.conn}, process: f.process, runs: map[string]*core.Run{}}
	if err := f.migrate(ctx, format); err != nil {
		return nil, errors.Join(f.explain(err), f.Close())
	}
	return f, nil
}

// create makes the file before SQLite does, which gives its own files the same
// mode. It returns the one name by which all processes know the file.
func create(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	// Closing a file that SQLite has open in this process would drop its locks.
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = f.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// migrate applies the migrations of format that the file lacks, all or none.
func (f *file) migrate(ctx context.Context, format fs.FS) error {
	files, err := fs.Glob(format, "migrations/*.sql")
	if err != nil {
		return err
	}
	var version int
	var empty, ours bool
	err = f.conn.QueryRowContext(ctx, `SELECT (SELECT user_version FROM pragma_user_version), count(*) = 0,
		total(name IN ('runs', 'events')) = 2 FROM sqlite_schema`).Scan(&version, &empty, &ours)
	switch {
	case err != nil:
		return err
	case version > len(files):
		return fmt.Errorf("a newer Convoke wrote it in format %d, and this one reads up to %d: upgrade Convoke", version, len(files))
	case (version != 0 || !empty) && (version <= 0 || !ours):
		return errors.New("this is some other program's database: point CONVOKE_STORE at a file of Convoke's own")
	}
	// A copy from a backup has whatever mode and journal its maker gave it.
	for _, suffix := range []string{"", "-wal", "-shm"} {
		_ = os.Chmod(f.path+suffix, 0o600) // it may be absent, or on a disk without modes
	}
	// A blob of just over half a page leaves the rest empty. With small pages,
	// blobs spill into overflow pages instead, which are filled to the end.
	if _, err := f.conn.ExecContext(ctx, "PRAGMA page_size = 2048; PRAGMA journal_mode = WAL"); err != nil || version == len(files) {
		return err
	}
	script := "BEGIN IMMEDIATE;\n"
	for _, name := range files[version:] {
		step, err := fs.ReadFile(format, name)
		if err != nil {
			return err
		}
		script += string(step)
	}
	_, err = f.conn.ExecContext(ctx, fmt.Sprintf("%s\nPRAGMA user_version = %d; COMMIT", script, len(files)))
	return err
}

func (f *file) Process() (string, error) {
	name, err := f.process.name()
	return name, f.explain(err)
}

func (f *file) Close() error {
	f.tx.close()
	return errors.Join(f.conn.Close(), f.db.Close(), f.process.close())
}

// explain names the store in an error, and says what to do about the ones that
// a person can cure.
func (f *file) explain(err error) error {
	if err == nil {
		return nil
	}
	const ioFailed, corrupt, full, cannotOpen, notADatabase = 10, 11, 13, 14, 26
	var coded interface{ Code() int }
	if errors.As(err, &coded) {
		switch coded.Code() & 0xff {
		case corrupt, notADatabase:
			return fmt.Errorf("%s: %w (%w)\n  Restore it from a backup, or move it aside to start an empty one", f.path, journal.ErrDamaged, err)
		case full:
			return fmt.Errorf("%s: %w\n  Free some space, then try again. A run that stopped can be resumed", f.path, err)
		case ioFailed, cannotOpen: // also what SQLite says when it has no room for its index of the log, or no quota
			return fmt.Errorf("%s: %w\n  Its disk may be full or not writable. Free some space, then try again", f.path, err)
		}
	}
	return fmt.Errorf("%s: %w", f.path, err)
}
