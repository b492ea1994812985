//go:build unix

package postgres

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/convoke/convoke/internal/app/fleet/servicetest"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/storetest"
)

func factory(server *servicetest.Server) storetest.Factory {
	return func(t testing.TB) func() (journal.Store, error) {
		url := server.NewURL()
		return func() (journal.Store, error) { return Open(t.Context(), url) }
	}
}

func BenchmarkAppend(b *testing.B) { storetest.BenchmarkAppend(b, factory(servicetest.Postgres(b))) }
func BenchmarkRuns(b *testing.B)   { storetest.BenchmarkRuns(b, factory(servicetest.Postgres(b))) }

func TestPostgres(t *testing.T) {
	server := servicetest.Postgres(t)
	t.Run("Contract", func(t *testing.T) { storetest.Run(t, factory(server)) })
	t.Run("Faults", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T, *scene){
			"ALostCommitIsStoredOnce":                lostCommit,
			"AnOwnerFrozenAfterItsIntentDoesNotAct":  frozenAfterIntent,
			"AnOwnerFrozenInAMessageLosesItsLocks":   frozenInMessage,
			"AnOwnerThatIsCutOffStopsAndStrandsNone": cutOff,
			"ANewerFormatIsRefused":                  newerFormat,
		} {
			url := server.NewURL()
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, newScene(t, server.Address, url))
			})
		}
	})
	t.Run("FirstOpensMayRace", func(t *testing.T) {
		url := server.NewURL()
		var opening sync.WaitGroup
		for range 6 {
			opening.Go(func() {
				if s, err := Open(t.Context(), url); err != nil || s.Close() != nil {
					t.Error(err)
				}
			})
		}
		opening.Wait()
	})
	t.Run("AnOwnerOutlivesACrashOfTheDatabase", func(t *testing.T) {
		s := newScene(t, server.Address, server.NewURL())
		o, err := s.other.Claim(t.Context(), "idle")
		must(t, err)
		server.Crash()
		appended := make(chan error)
		go func() { appended <- o.Append(t.Context(), intent()) }()
		server.Start()
		must(t, <-appended)
		s.expect(t, "idle", 2)
	})
}

func TestThroughPgBouncerInSessionMode(t *testing.T) {
	pooler := servicetest.PgBouncer(t, servicetest.Postgres(t))
	t.Run("Contract", func(t *testing.T) { storetest.Run(t, factory(pooler)) })
	t.Run("SettingsHold", func(t *testing.T) {
		s, err := Open(t.Context(), pooler.NewURL()+"&statement_timeout=7000&synchronous_commit=off")
		must(t, err)
		defer s.Close()
		for name, want := range map[string]string{
			"application_name": s.db.name, "enable_seqscan": "off", "idle_in_transaction_session_timeout": "5s",
			"statement_timeout": "7s", "synchronous_commit": "on",
		} {
			var got string
			if err := s.db.writes.QueryRow(t.Context(), "SELECT current_setting($1)", name).Scan(&got); got != want {
				t.Errorf("%s is %q, want %q: %v", name, got, want, err)
			}
		}
	})
	t.Run("AnOwnerOutlivesARestartOfThePooler", func(t *testing.T) {
		s := newScene(t, pooler.Address, pooler.NewURL())
		o, err := s.other.Claim(t.Context(), "idle")
		must(t, err)
		pooler.Crash()
		appended := make(chan error)
		go func() { appended <- o.Append(t.Context(), intent()) }()
		pooler.Start()
		must(t, <-appended)
		s.expect(t, "idle", 2)
	})
}

// A scene has a process that owns the run r and reaches the database through a
// wire, and another process that reaches it directly.
type scene struct {
	url          string
	store, other *Store
	owner        journal.Owner
	// tap, if set, sees what is about to cross the wire. It may block, and
	// returns false to cut the connection.
	tap atomic.Pointer[func(toServer bool, data []byte) bool]
}

func newScene(t *testing.T, address, url string) *scene {
	s := &scene{url: url}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var wires sync.WaitGroup
	t.Cleanup(func() { _ = l.Close(); wires.Wait() })
	wires.Go(func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			server, err := net.Dial("tcp", address)
			if err != nil {
				_ = client.Close()
				continue
			}
			wires.Go(func() { s.carry(server, client, true) })
			wires.Go(func() { s.carry(client, server, false) })
		}
	})
	connect := func(url string, timing timing) *Store {
		store, err := open(t.Context(), url, timing)
		must(t, err)
		t.Cleanup(func() { must(t, store.Close()) })
		return store
	}
	s.other = connect(url, timing{lease: 5 * time.Second, patience: time.Minute})
	s.store = connect(strings.Replace(url, address, l.Addr().String(), 1), timing{lease: 2 * time.Second, patience: 6 * time.Second})
	created, _ := journal.NewEvent(journal.Created, record.Creation{})
	must(t, errors.Join(s.store.Post(t.Context(), "r", created), s.store.Post(t.Context(), "idle", created)))
	s.owner, err = s.store.Claim(t.Context(), "r")
	must(t, err)
	must(t, s.owner.Append(t.Context(), intent()))
	return s
}

func (s *scene) carry(to, from net.Conn, toServer bool) {
	defer to.Close()
	defer from.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if tap := s.tap.Load(); err != nil || tap != nil && !(*tap)(toServer, buffer[:n]) {
			return
		}
		if _, err := io.Copy(to, bytes.NewReader(buffer[:n])); err != nil {
			return
		}
	}
}

func (s *scene) listen(tap func(toServer bool, data []byte) bool) { s.tap.Store(&tap) }

// freezeAt holds up all traffic from the moment that when says so. It appends
// events, has the other process take the run over, and thaws.
func (s *scene) freezeAt(t *testing.T, events []journal.Event, when func(toServer bool, data []byte) bool) error {
	var frozen atomic.Bool
	thawed, thaw := context.WithCancel(t.Context())
	defer thaw()
	s.listen(func(toServer bool, data []byte) bool {
		if frozen.Load() || when(toServer, data) {
			frozen.Store(true)
			<-thawed.Done()
		}
		return true
	})
	appended := make(chan error, 1)
	go func() { appended <- s.owner.Append(t.Context(), events) }()
	servicetest.Await(t, "the takeover", func() bool {
		_, err := s.other.Claim(t.Context(), "r")
		return err == nil
	})
	thaw()
	return <-appended
}

func (s *scene) expect(t *testing.T, run string, want int) {
	t.Helper()
	if events, err := journal.Read(t.Context(), s.other, run); len(events) != want {
		t.Errorf("the run has %d events, want %d: %v", len(events), want, err)
	}
}

func intent() []journal.Event {
	e, _ := journal.NewEvent(journal.Started, "charge the card")
	return []journal.Event{e}
}

func confirms(toServer bool, data []byte) bool {
	return !toServer && bytes.Contains(data, []byte("COMMIT"))
}

func lostCommit(t *testing.T, s *scene) {
	lose := func(what func(bool, []byte) bool, write func() error) {
		var lost atomic.Bool
		s.listen(func(toServer bool, data []byte) bool { return !what(toServer, data) || lost.Swap(true) })
		if err := write(); err != nil || !lost.Load() {
			t.Errorf("lost is %v, and the error %v", lost.Load(), err)
		}
	}
	ctx := t.Context()
	cancel, _ := journal.NewEvent(journal.Cancelled, nil)
	lose(confirms, func() error { return s.owner.Append(ctx, intent()) })
	lose(func(_ bool, data []byte) bool { return bytes.Contains(data, []byte("charge")) }, func() error { return s.owner.Append(ctx, intent()) })
	lose(confirms, func() error { return s.owner.Release(ctx, 0, intent()...) })
	lose(confirms, func() error { _, err := s.store.Claim(ctx, "r"); return err })
	lose(confirms, func() error { return s.store.Post(ctx, "r", cancel) })
	s.expect(t, "r", 6)
}

func frozenAfterIntent(t *testing.T, s *scene) {
	err := s.freezeAt(t, intent(), confirms)
	_, polled := s.owner.Posts(t.Context(), 0)
	if !errors.Is(err, journal.ErrFenced) || !errors.Is(polled, journal.ErrFenced) {
		t.Errorf("after the thaw, Append gave %v and Posts %v", err, polled)
	}
	s.expect(t, "r", 3) // so the new owner knows to ask a person
}

func frozenInMessage(t *testing.T, s *scene) {
	events := intent()
	events[0].Blobs = []journal.Blob{{Hash: "large", Data: append(make([]byte, 1<<20), bytes.Repeat([]byte("late"), 100)...)}}
	// After a first statement of the batch, the server no longer counts as idle.
	err := s.freezeAt(t, append(intent(), events...), func(_ bool, data []byte) bool { return bytes.Contains(data, []byte("latelate")) })
	if !errors.Is(err, journal.ErrFenced) {
		t.Errorf("after the thaw, Append gave %v", err)
	}
	s.expect(t, "r", 2)
}

func cutOff(t *testing.T, s *scene) {
	s.listen(func(bool, []byte) bool { return false })
	servicetest.Await(t, "the owner to stop", func() bool {
		_, err := s.owner.Posts(t.Context(), 0)
		return errors.Is(err, journal.ErrFenced)
	})
	if s.owner.Release(t.Context(), 0) == nil {
		t.Fatal("a run was given up with no database")
	}
	s.tap.Store(nil)
	servicetest.Await(t, "the run to be given up", func() bool {
		claim, _, err := s.other.db.Poll(t.Context(), "r")
		found, _ := s.other.db.Has(t.Context(), "r")
		return err == nil && found && claim == ""
	})
}

func newerFormat(t *testing.T, s *scene) {
	_, err := s.other.db.reads.Exec(t.Context(), "INSERT INTO convoke_format VALUES (99)")
	must(t, err)
	if _, err := Open(t.Context(), s.url); err == nil || !strings.Contains(err.Error(), "upgrade Convoke") {
		t.Errorf("the error is %v", err)
	}
}

func TestNoErrorShowsThePassword(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_ = conn.Close()
		}
	}()
	for _, form := range []string{
		"u:hunter2@HOST/db", "u@HOST/db?password=hunter2", "u:hunter2@HOST/db?sslmode=wrong", "u:hunter2%zz@HOST/db",
		"u:12/hunter2@HOST/db", "u:12?hunter2@HOST/db", "u:#hunter2@HOST/db", "u:a@hunter2@HOST/db", "u:hunter2@HOST/db?pool_max_conns=x",
	} {
		_, err := Open(t.Context(), "postgres://"+strings.Replace(form, "HOST", l.Addr().String(), 1))
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", form, err)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
