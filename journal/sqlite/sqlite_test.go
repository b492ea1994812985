package sqlite

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/internal/core"
	"github.com/convoke/convoke/journal/storetest"
)

// TestMain doubles as another process, which creates and owns one run, appends
// to it, says so, and lives until its input ends.
func TestMain(m *testing.M) {
	path, run := os.Getenv("SQLITE_TEST_PATH"), os.Getenv("SQLITE_TEST_RUN")
	if path == "" {
		os.Exit(m.Run())
	}
	s, err := Open(context.Background(), path)
	if err == nil {
		_, err = begin(s, run)
	}
	fmt.Println(err)
	_, _ = io.Copy(io.Discard, os.Stdin)
	runtime.KeepAlive(s)
}

func begin(s journal.Store, run string) (journal.Owner, error) {
	ctx := context.Background()
	if err := s.Post(ctx, run, event(journal.Created, record.Creation{Workflow: "review"})); err != nil {
		return nil, err
	}
	o, err := s.Claim(ctx, run)
	for i := 0; i < 10 && err == nil; i++ {
		err = o.Append(ctx, []journal.Event{event(journal.Started, i)})
	}
	return o, err
}

func event(kind journal.Kind, data any) journal.Event {
	e, _ := journal.NewEvent(kind, data)
	return e
}

// spawn starts that process. ready waits until it has written.
func spawn(t *testing.T, path, run string) (cmd *exec.Cmd, ready func()) {
	cmd = exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), "SQLITE_TEST_PATH="+path, "SQLITE_TEST_RUN="+run)
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _, _ = in.Close(), cmd.Wait() })
	return cmd, func() {
		if line, _ := bufio.NewReader(out).ReadString('\n'); line != "<nil>\n" {
			t.Fatalf("the other process says %q", line)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "a b#c%41", "journal.db") }

func open(t testing.TB, path string) *Store {
	t.Helper()
	s, err := Open(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// written returns the path of a closed store that holds the run r.
func written(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "journal.db")
	s := open(t, path)
	_, err := begin(s, "r")
	must(t, errors.Join(err, s.Close()))
	return path
}

func tamper(t *testing.T, path, statements string) {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	must(t, err)
	_, err = db.Exec(statements)
	must(t, errors.Join(err, db.Close()))
}

func fresh(t testing.TB) func() (journal.Store, error) {
	path := newPath(t)
	return func() (journal.Store, error) { return Open(t.Context(), path) }
}

func TestContract(t *testing.T)    { storetest.Run(t, fresh) }
func BenchmarkAppend(b *testing.B) { storetest.BenchmarkAppend(b, fresh) }
func BenchmarkRuns(b *testing.B)   { storetest.BenchmarkRuns(b, fresh) }

func TestFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	restored := written(t)
	must(t, errors.Join(os.Chmod(restored, 0o644), os.Chmod(filepath.Dir(restored), 0o700)))
	for _, path := range []string{newPath(t), restored} {
		_, err := begin(open(t, path), "new")
		must(t, err)
		_, err = os.Stat(path + "-wal")
		must(t, err)
		must(t, filepath.Walk(filepath.Dir(path), func(name string, info fs.FileInfo, err error) error {
			if err == nil && info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s has mode %v", name, info.Mode())
			}
			return err
		}))
	}
}

func TestOwnershipEndsWhenTheOwnerIsKilled(t *testing.T) {
	ctx, path := t.Context(), newPath(t)
	other, ready := spawn(t, path, "r")
	ready()
	s := open(t, path)
	if _, err := s.Claim(ctx, "r"); !errors.Is(err, journal.ErrOwned) {
		t.Fatalf("a claim beside a living owner gave %v", err)
	}
	must(t, other.Process.Kill())
	_, _ = other.Process.Wait()
	if run, err := journal.Find(ctx, s, "r"); run.Status != journal.StatusStopped {
		t.Errorf("the run is %q, %v", run.Status, err)
	}
	_, err := s.Claim(ctx, "r")
	must(t, err)
	if events, err := journal.Read(ctx, s, "r"); len(events) != 11 {
		t.Errorf("%d events outlived their writer: %v", len(events), err)
	}
}

func TestProcessesMayOpenANewFileTogether(t *testing.T) {
	path := newPath(t)
	var waits []func()
	for i := range 6 {
		_, ready := spawn(t, path, fmt.Sprint("r-", i))
		waits = append(waits, ready)
	}
	s := open(t, path)
	for _, ready := range waits {
		ready()
	}
	if runs, err := s.Runs(t.Context(), journal.Query{Status: journal.StatusRunning}); len(runs) != 6 {
		t.Errorf("%d runs are running: %v", len(runs), err)
	}
}

func TestAnOwnerWhoseLockWasDeletedIsFenced(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows deletes no locked file")
	}
	path := newPath(t)
	first, err := begin(open(t, path), "r")
	must(t, errors.Join(err, os.RemoveAll(path+"-owners")))
	_, err = open(t, path).Claim(t.Context(), "r")
	must(t, err)
	if err := first.Append(t.Context(), []journal.Event{event(journal.Started, 1)}); !errors.Is(err, journal.ErrFenced) {
		t.Errorf("the first owner's append gave %v", err)
	}
}

func TestDamageIsReportedAndHidesNoHistory(t *testing.T) {
	rewrite := func(change func([]byte) []byte) func(*testing.T, string) {
		return func(t *testing.T, path string) {
			data, err := os.ReadFile(path)
			must(t, errors.Join(err, os.WriteFile(path, change(data), 0o600)))
		}
	}
	run := func(statements string) func(*testing.T, string) {
		return func(t *testing.T, path string) { tamper(t, path, statements) }
	}
	for name, damage := range map[string]func(*testing.T, string){
		"no database":   rewrite(func([]byte) []byte { return bytes.Repeat([]byte("text\n"), 2000) }),
		"cut short":     rewrite(func(b []byte) []byte { return b[:len(b)/2] }),
		"zeroed page":   rewrite(func(b []byte) []byte { clear(b[2048:4096]); return b }), // the first of events
		"flipped bytes": rewrite(func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(`"review"`), []byte(`"reviex"`)) }),
		"lost event":    run("DELETE FROM events WHERE id & 255 = 5"),
		"lost journal":  run("DELETE FROM events"),
		"bad summary":   run("UPDATE runs SET summary = '{'"),
	} {
		t.Run(name, func(t *testing.T) {
			path := written(t)
			damage(t, path)
			s, err := Open(t.Context(), path)
			if err == nil {
				defer s.Close()
				_, err = journal.ResultOf(t.Context(), s, "r")
			}
			if !errors.Is(err, journal.ErrDamaged) {
				t.Errorf("the error is %v", err)
			}
		})
	}
}

func TestAFullDiskStoresNothingByHalvesAndStrandsNoRun(t *testing.T) {
	ctx := t.Context()
	f, err := openFile(ctx, newPath(t), migrations)
	must(t, err)
	s := core.New(f)
	defer s.Close()
	o, err := begin(s, "r")
	must(t, err)
	// SQLite reports this limit just as it does a full disk.
	must(t, f.tx.exec("PRAGMA max_page_count = 1"))
	events := []journal.Event{event(journal.Started, 1), event(journal.Finished, strings.Repeat("x", 1<<20))}
	for _, err := range []error{o.Append(ctx, events), o.Release(ctx, 0, events...)} {
		if err == nil || !strings.Contains(err.Error(), "Free some space") {
			t.Errorf("the error is %v", err)
		}
	}
	must(t, f.tx.exec("PRAGMA max_page_count = 100000"))
	o, err = s.Claim(ctx, "r")
	must(t, err)
	must(t, o.Append(ctx, events))
	if stored, err := journal.Read(ctx, s, "r"); len(stored) != 13 {
		t.Errorf("the run has %d events: %v", len(stored), err)
	}
}

func TestAFileThatCannotBeUsedIsLeftAsItIs(t *testing.T) {
	for statements, want := range map[string]string{
		"PRAGMA user_version = 99":                        "upgrade Convoke",
		"PRAGMA user_version = -1":                        "other program's",
		"CREATE TABLE orders (id)":                        "other program's",
		"CREATE TABLE orders (id); PRAGMA user_version=1": "other program's",
	} {
		path := filepath.Join(t.TempDir(), "journal.db")
		tamper(t, path, statements)
		before, _ := os.ReadFile(path)
		_, err := Open(t.Context(), path)
		if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), want) || !bytes.Equal(before, after) {
			t.Errorf("after %s, the error is %v", statements, err)
		}
	}
}

// later returns the format that these steps would make of the present one.
func later(t *testing.T, steps ...string) fs.FS {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, migrations))
	for i, step := range steps {
		must(t, os.WriteFile(filepath.Join(dir, "migrations", fmt.Sprintf("9%02d.sql", i)), []byte(step), 0o600))
	}
	return os.DirFS(dir)
}

func TestAnOlderFormatIsBroughtUpToDateOnceAndWholly(t *testing.T) {
	const step = "CREATE TABLE names AS SELECT name FROM runs;" // fails if it is applied twice
	ctx, path := t.Context(), written(t)
	if _, err := openFile(ctx, path, later(t, step, "DROP TABLE absent;")); err == nil {
		t.Fatal("a migration that fails went unnoticed")
	}
	for range 2 {
		f, err := openFile(ctx, path, later(t, step))
		must(t, err)
		s := core.New(f)
		var name string
		must(t, f.db.QueryRowContext(ctx, "SELECT name FROM names").Scan(&name))
		if events, err := journal.Read(ctx, s, name); len(events) != 11 {
			t.Errorf("%d events are left: %v", len(events), err)
		}
		must(t, s.Close())
	}
	if _, err := Open(ctx, path); err == nil || !strings.Contains(err.Error(), "upgrade Convoke") {
		t.Errorf("in the former version, the error is %v", err)
	}
}

func TestNoQueryReadsOrSortsEveryRun(t *testing.T) {
	f, err := openFile(t.Context(), newPath(t), migrations)
	must(t, err)
	defer f.Close()
	now := time.Now()
	for q, want := range map[journal.Query]string{
		{Limit: 50}:                       "SCAN runs USING INDEX runs_by_time",
		{Since: now}:                      "runs_by_time (created>?)",
		{Before: now}:                     "runs_by_time (created<?)",
		{After: "r", Project: "p"}:        "runs_by_project (project=? AND created<?)",
		{Workflow: "w", Since: now}:       "runs_by_workflow (workflow=? AND created>?)",
		{Project: "p", Asking: true}:      "runs_asking",
		{Project: "p", Status: "stopped"}: "runs_by_status (status=?)",
		{Project: "p", Request: "q"}:      "SEARCH runs USING INTEGER PRIMARY KEY",
		{Project: "p", Run: "r"}:          "(name=?)",
	} {
		query, args := listQuery(q)
		var plan string
		must(t, f.reads.each("EXPLAIN QUERY PLAN "+query, args, func(rows *sql.Rows) (bool, error) {
			var line string
			err := rows.Scan(new(int), new(int), new(int), &line)
			plan += line + "\n"
			return true, err
		}))
		if !strings.Contains(plan, want) || q.Request == "" && strings.Contains(plan, "TEMP B-TREE") {
			t.Errorf("%s:\n%s", query, plan)
		}
	}
}

// A pageCounter counts the pages of events that are read.
type pageCounter struct {
	core.Backend
	pages int
}

func (c *pageCounter) Events(ctx context.Context, run string, after int64) ([]core.Row, error) {
	c.pages++
	return c.Backend.Events(ctx, run, after)
}

// An owner has a second to notice a post, and each page of a remote store is a round trip.
func TestAPostIsFoundWithoutReadingTheRunsWork(t *testing.T) {
	f, err := openFile(t.Context(), filepath.Join(t.TempDir(), "journal.db"), migrations)
	if err != nil {
		t.Fatal(err)
	}
	counter := &pageCounter{Backend: f}
	s := core.New(counter)
	defer s.Close()
	o, err := begin(s, "r")
	if err == nil {
		err = o.Append(t.Context(), slices.Repeat([]journal.Event{event(journal.Started, 1)}, 4*core.Page))
	}
	if err = cmp.Or(err, s.Post(t.Context(), "r", event(journal.Cancelled, nil))); err != nil {
		t.Fatal(err)
	}
	if posts, err := o.Posts(t.Context(), 1); err != nil || len(posts) != 1 || counter.pages > 0 {
		t.Errorf("it found %d posts in %d pages: %v", len(posts), counter.pages, err)
	}
}

// A syncWatcher notes how SQLite is set to sync in each transaction.
type syncWatcher struct {
	*file
	levels []int
}

func (w *syncWatcher) Transact(runs []string, onlyClaims bool, apply func(core.Tx) error) error {
	return w.file.Transact(runs, onlyClaims, func(tx core.Tx) error {
		var level int
		err := w.conn.QueryRowContext(context.Background(), "PRAGMA synchronous").Scan(&level)
		w.levels = append(w.levels, level)
		return cmp.Or(err, apply(tx))
	})
}

func TestEveryWriteButAClaimIsSynced(t *testing.T) {
	f, err := openFile(t.Context(), filepath.Join(t.TempDir(), "journal.db"), migrations)
	if err != nil {
		t.Fatal(err)
	}
	watcher := &syncWatcher{file: f}
	s := core.New(watcher)
	defer s.Close()
	for _, run := range []string{"a", "b"} {
		o, err := begin(s, run)
		if err == nil {
			err = o.Release(t.Context(), 1)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	const normal, full = 1, 2
	oneRun := slices.Concat([]int{full, normal}, slices.Repeat([]int{full}, 11)) // its creation, its claim, ten appends and its release
	if want := slices.Repeat(oneRun, 2); !slices.Equal(watcher.levels, want) {
		t.Errorf("the levels were %v, want %v", watcher.levels, want)
	}
}
