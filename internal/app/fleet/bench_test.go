//go:build unix

package fleet_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/jackc/pgx/v5"

	"github.com/convoke/convoke"
	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/app/fleet"
	"github.com/convoke/convoke/internal/app/fleet/servicetest"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/internal/testkit/providertest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/postgres"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// instant is a model that takes no time.
type instant func(*model.Request) model.Message

func (m instant) Generate(_ context.Context, r *model.Request) (model.Reply, error) {
	message := m(r)
	message.Role = model.Assistant
	return model.Reply{Stop: model.Finished, Message: message}, nil
}

// shop returns a runtime whose workflow makes two model calls and an outside write.
func shop(b *testing.B, o convoke.Options) *engine.Runtime {
	o.Definitions = fstest.MapFS{
		"agents/clerk.md":      {Data: []byte(definitions[1])},
		"workflows/order.yaml": {Data: []byte("steps: [{agent: clerk, with: {task: Check.}}, {tool: charge}, {agent: clerk, with: {task: Thank.}}]")},
	}
	o.Tools = []tool.Tool{tool.Func("charge", "Charge a card.", tool.Write, func(context.Context, struct{}) (string, error) { return "paid", nil })}
	m := instant(func(*model.Request) model.Message { return model.Message{Text: "Done."} })
	return (*engine.Runtime)(ct.Open(b, m, o))
}

// together has 64 callers share b.N runs.
func together(b *testing.B, run func(id string) error) {
	var next atomic.Int64
	var callers sync.WaitGroup
	b.ResetTimer()
	for range 64 {
		callers.Go(func() {
			for n := next.Add(1); n <= int64(b.N); n = next.Add(1) {
				if err := run(fmt.Sprint("r-", n)); err != nil {
					b.Error(err)
				}
			}
		})
	}
	callers.Wait()
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "runs/s")
}

func BenchmarkRuns(b *testing.B) {
	alone := func(b *testing.B, o convoke.Options) {
		rt := shop(b, o)
		together(b, func(id string) error {
			res, err := rt.Run(b.Context(), "order", nil, engine.WithID(id))
			if err != nil {
				return err
			}
			return res.Decode(new(any))
		})
	}
	b.Run("sqlite", func(b *testing.B) { alone(b, convoke.Options{}) })
	b.Run("postgres", func(b *testing.B) { alone(b, convoke.Options{Store: connect(b, servicetest.Postgres(b).NewURL())}) })
	b.Run("fleet", benchmarkFleet)
}

// benchmarkFleet has a dispatcher and three workers, each with its own connections.
func benchmarkFleet(b *testing.B) {
	address, url, dir, log := servicetest.Temporal(b).Address, servicetest.Postgres(b).NewURL(), b.TempDir(), slog.New(slog.DiscardHandler)
	var waiting sync.Map // run to chan journal.Event
	for range 3 {
		rt := shop(b, convoke.Options{Dir: dir, Store: connect(b, url), Watch: func(run string, e journal.Event) {
			if ended, _ := waiting.Load(run); e.Kind == journal.Ended {
				ended.(chan journal.Event) <- e
			}
		}})
		background(b, func(ctx context.Context) error { return fleet.Work(ctx, rt, address, 32, log) })
	}
	rt := shop(b, convoke.Options{Dir: dir, Store: connect(b, url)})
	d, err := fleet.NewDispatcher(b.Context(), rt, address, log)
	must(b, err)
	b.Cleanup(d.Close)
	background(b, reconcile(d))
	together(b, func(id string) error {
		ended := make(chan journal.Event, 1)
		waiting.Store(id, ended)
		_, err := rt.Start(b.Context(), "order", nil, engine.WithID(id))
		if err != nil {
			return err
		}
		d.Dispatch(b.Context(), id)
		if end, _ := journal.Decode[journal.Ending](<-ended); end.Status != journal.StatusDone {
			return fmt.Errorf("%s is %s", id, end.Status)
		}
		return nil
	})
}

// BenchmarkTakeover measures from a signal to a worker that waits for a model,
// until another worker sends that call again.
func BenchmarkTakeover(b *testing.B) {
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP, "stopped": syscall.SIGTERM} {
		b.Run(name, func(b *testing.B) {
			called := make(chan struct{}, 2)
			s := newSite(b, func(*providertest.Request) providertest.Reply {
				called <- struct{}{}
				return providertest.Reply{Fault: providertest.Stall}
			})
			for b.Loop() {
				b.StopTimer()
				first := s.worker()
				run, err := s.rt.Start(b.Context(), "thank", nil)
				must(b, err)
				s.dispatcher.Dispatch(b.Context(), run)
				<-called
				second := s.worker()
				b.StartTimer()
				must(b, first.Process.Signal(signal))
				<-called
				b.StopTimer()
				must(b, s.rt.Cancel(b.Context(), run))
				_, _ = first.end(syscall.SIGKILL), second.end(syscall.SIGTERM)
				b.StartTimer()
			}
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/takeover")
		})
	}
}

// reviewer reads one file as each critic, and has one of them report a defect.
func reviewer(r *model.Request) model.Message {
	switch {
	case r.Agent == "planner":
		return model.Message{Text: `{"goal": "Add fees.", "files_to_change": [], "acceptance_criteria": [], "constraints": [], "open_questions": []}`}
	case r.Agent == "integrator":
		return model.Message{Text: `{"rulings": [{"id": "F1", "ruling": "confirmed", "reason": "It is there."}]}`}
	case len(r.Messages) == 1:
		return model.Message{Calls: []model.Call{{ID: "1", Name: "read", Args: json.RawMessage(`{"path": "fees.go"}`)}}}
	case r.Agent == "business-critic":
		return model.Message{Text: `{"verdict": "revision_needed", "findings": [{"severity": "P0", "file": "fees.go", "quote": "var fee7 ", "issue": "Too high.", "fix": "Lower it."}]}`}
	}
	return model.Message{Text: `{"verdict": "pass", "findings": []}`}
}

// A tally counts the writes that a runtime asks of its store.
type tally struct {
	*postgres.Store
	writes, events, bytes, snapshots *atomic.Int64
}

func (t tally) count(events ...journal.Event) {
	t.writes.Add(1)
	for _, e := range events {
		t.events.Add(1)
		t.bytes.Add(int64(len(e.Key) + len(e.Data)))
		for _, blob := range e.Blobs {
			if strings.HasPrefix(blob.Hash, "snapshot/") {
				t.snapshots.Add(int64(len(blob.Data)))
			} else {
				t.bytes.Add(int64(len(blob.Data)))
			}
		}
	}
}

func (t tally) Post(ctx context.Context, run string, e journal.Event) error {
	t.count(e)
	return t.Store.Post(ctx, run, e)
}

func (t tally) Claim(ctx context.Context, run string) (journal.Owner, error) {
	o, err := t.Store.Claim(ctx, run)
	return talliedOwner{o, t}, err
}

type talliedOwner struct {
	journal.Owner
	tally tally
}

func (o talliedOwner) Append(ctx context.Context, events []journal.Event) error {
	o.tally.count(events...)
	return o.Owner.Append(ctx, events)
}

func (o talliedOwner) Release(ctx context.Context, seen int64, last ...journal.Event) error {
	if last != nil { // the other kind follows a release, and does nothing
		o.tally.count(last...)
	}
	return o.Owner.Release(ctx, seen, last...)
}

// BenchmarkReview measures what Postgres is given, and keeps, for the review of
// a new file of 300 lines: ten model calls and four reads.
func BenchmarkReview(b *testing.B) {
	ctx, url := b.Context(), servicetest.Postgres(b).NewURL()
	repo := gittest.New(b).Write("README", "Shop")
	repo.Commit("Open the shop")
	var file strings.Builder
	for i := range 300 {
		fmt.Fprintf(&file, "var fee%d = round(total*%d, 100) // for tier %d\n", i, i*7919%997, i)
	}
	repo.Write("fees.go", file.String())
	t := tally{connect(b, url), new(atomic.Int64), new(atomic.Int64), new(atomic.Int64), new(atomic.Int64)}
	rt := (*engine.Runtime)(ct.Open(b, instant(reviewer), convoke.Options{Dir: repo.Dir, Store: t}))
	conn, err := pgx.Connect(ctx, url)
	must(b, err)
	defer conn.Close(ctx)
	size := func() (disk, wal int64) {
		must(b, conn.QueryRow(ctx, `SELECT sum(pg_total_relation_size(oid))::bigint, (pg_current_wal_lsn() - '0/0')::bigint
			FROM pg_class WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace`).Scan(&disk, &wal))
		return disk, wal
	}
	disk0, wal0 := size()
	for b.Loop() {
		run, err := rt.StartReview(ctx, engine.Review{})
		must(b, err)
		if res, err := rt.Resume(ctx, run); err != nil || res.Status != journal.StatusDone || res.Usage.Calls != 10 {
			b.Fatalf("%+v, %v", res, err)
		}
	}
	disk, wal := size()
	for unit, total := range map[string]int64{"writes": t.writes.Load(), "events": t.events.Load(), "journal-B": t.bytes.Load(),
		"snapshot-B": t.snapshots.Load(), "disk-B": disk - disk0, "wal-B": wal - wal0} {
		b.ReportMetric(float64(total)/float64(b.N), unit+"/review")
	}
}
