package console_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/sqlite"
	"github.com/convoke/convoke/model"
)

// A countingStore counts the blobs that are loaded.
type countingStore struct {
	journal.Store
	blobs atomic.Int64
}

func (s *countingStore) Blob(ctx context.Context, run, hash string) ([]byte, error) {
	s.blobs.Add(1)
	return s.Store.Blob(ctx, run, hash)
}

func newStore(t testing.TB) *countingStore {
	store := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "journal.db")))
	t.Cleanup(func() { _ = store.Close() })
	return &countingStore{Store: store}
}

func event(kind journal.Kind, op journal.Op, key string, data any) journal.Event {
	e := must(journal.NewEvent(kind, data))
	e.Op, e.Key, e.Attempt = op, journal.Key(key), 1
	return e
}

// record stores a run that did some work and then ended.
func (s *site) record(run string, status journal.Status, work ...journal.Event) {
	t, store := s.t, s.rt.Store()
	if err := store.Post(t.Context(), run, event(journal.Created, "", "", record.Creation{Project: s.rt.Project().Dir(), Workflow: "support", Budget: 5 * model.Dollar})); err != nil {
		t.Error(err)
	}
	var packer journal.Packer
	for i, e := range work {
		work[i] = packer.Pack(e)
	}
	end := event(journal.Ended, "", "", journal.Ending{Status: status})
	if err := must(store.Claim(t.Context(), run)).Release(t.Context(), 1, append(work, end)...); err != nil {
		t.Error(err)
	}
}

// longRun has 10,000 events: 500 agents, each with 9 replies of its own of 4 KB.
func longRun(t testing.TB) (*client, *countingStore) {
	var work []journal.Event
	for i := range 500 {
		agent := fmt.Sprint("agent-", i)
		work = append(work, event(journal.Started, journal.Agent, agent, record.AgentIntent{Agent: "worker"}))
		for turn := range 9 {
			key := fmt.Sprint(agent, "/turn-", turn)
			reply := model.Reply{Message: model.Message{Text: key + strings.Repeat(" words", 700) + " and its end"}}
			work = append(work, event(journal.Started, journal.Model, key, record.ModelIntent{Agent: "worker", Model: "lab/m"}),
				event(journal.Finished, journal.Model, key, record.Outcome[record.ModelResult]{Value: record.ModelResult{Reply: reply}}))
		}
		work = append(work, event(journal.Finished, journal.Agent, agent, record.Outcome[record.AgentResult]{}))
	}
	store := newStore(t)
	s := newSite(t, nil, store)
	s.record("long", journal.StatusDone, work...)
	return s.signIn(adminToken), store
}

func TestALongRunLoadsOnlyTheMessagesThatAreShown(t *testing.T) {
	c, store := longRun(t)
	c.page("/runs/long?page=3", "key=agent-499")
	if n := store.blobs.Load(); n != 0 {
		t.Errorf("the timeline loaded %d blobs", n)
	}
	c.page("/runs/long/span?key=agent-7", "and its end")
	if n := store.blobs.Load(); n != 9 {
		t.Errorf("a conversation of 9 replies loaded %d blobs", n)
	}
}

func BenchmarkRunOf10000Events(b *testing.B) {
	c, store := longRun(b)
	for b.Loop() {
		c.page("/runs/long")
	}
	b.ReportMetric(float64(store.blobs.Load())/float64(b.N), "blobs/op")
}

// BenchmarkLists has 20 runs that wait, spread evenly among those that are done.
func BenchmarkLists(b *testing.B) {
	const waiting, writers = 20, 50
	for _, n := range []int{1000, 100_000} {
		s := newSite(b, nil, newStore(b))
		var filling sync.WaitGroup
		for w := range writers {
			filling.Go(func() {
				for i := w; i < n; i += writers {
					if run := fmt.Sprint("r-", i); i%(n/waiting) == 0 {
						s.record(run, journal.StatusWaiting, event(journal.Asked, "", "ask", journal.Request{
							ID: "q" + run, Run: run, Kind: journal.Question, Summary: "Ship it?", Options: []string{"yes", "no"}}))
					} else {
						s.record(run, journal.StatusDone)
					}
				}
			})
		}
		filling.Wait()
		c := s.signIn(adminToken)
		for _, page := range [][2]string{{"runs", "/"}, {"inbox", "/inbox"}, {"waiting", "/?status=waiting"}, {"rare-workflow", "/?workflow=rare"}} {
			b.Run(fmt.Sprintf("%s/%d", page[0], n), func(b *testing.B) {
				for b.Loop() {
					c.page(page[1])
				}
			})
		}
	}
}
