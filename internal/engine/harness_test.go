package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"

	"github.com/convoke/convoke"
	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/sqlite"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	os.Exit(m.Run())
}

type object = map[string]any

// files reads definitions from text in which each starts with "-- NAME".
func files(text string) fstest.MapFS {
	all := fstest.MapFS{}
	for _, file := range strings.Split("\n"+text, "\n-- ")[1:] {
		name, body, _ := strings.Cut(file, "\n")
		all[name] = &fstest.MapFile{Data: []byte(body + "\n")}
	}
	return all
}

// A story is a runtime, and the one run that a test follows through it.
type story struct {
	*testing.T
	*convoke.Runtime
	res journal.Result
}

func tell(t *testing.T, definitions string, m model.Model, tools ...tool.Tool) *story {
	t.Helper()
	return tellWith(t, m, convoke.Options{Definitions: files(definitions), Tools: tools})
}

func tellWith(t *testing.T, m model.Model, o convoke.Options) *story {
	t.Helper()
	return &story{T: t, Runtime: ct.Open(t, m, o)}
}

// project returns the project with what only the front ends can ask of it.
func (s *story) project() *engine.Project { return (*engine.Project)(s.Project()) }

// inBubble runs a test whose waits take no time.
func inBubble(t *testing.T, f func(*testing.T)) { t.Helper(); synctest.Test(t, f) }

func (s *story) did(res journal.Result, err error) *story {
	s.Helper()
	if s.res = res; err != nil {
		s.Fatal(err)
	}
	return s
}

func (s *story) run(name string, input any, opts ...convoke.RunOption) *story {
	s.Helper()
	return s.did(s.Runtime.Run(s.Context(), name, input, opts...)).asStored()
}

// asStored checks that the result which a drive returned is the one in the store.
func (s *story) asStored() *story {
	s.Helper()
	if stored, err := s.Result(s.Context(), s.res.Run); err != nil || !reflect.DeepEqual(stored, s.res) {
		s.Errorf("the result is %+v\nbut the store has %+v, %v", s.res, stored, err)
	}
	return s
}

func (s *story) review(r convoke.Review, opts ...convoke.RunOption) *story {
	s.Helper()
	id, err := s.StartReview(s.Context(), r, opts...)
	return s.did(journal.Result{Run: id}, err).resume()
}

func (s *story) resume() *story {
	s.Helper()
	return s.did(s.Resume(s.Context(), s.res.Run)).asStored()
}

// answer answers the first open request, and resumes the run.
func (s *story) answer(option string, text ...string) *story {
	s.Helper()
	_, err := s.Answer(s.Context(), journal.Answer{Request: s.res.Requests[0].ID, Option: option, Text: strings.Join(text, "")})
	return s.did(s.res, err).resume()
}

func (s *story) is(status journal.Status) *story {
	s.Helper()
	if s.res.Status != status {
		s.Fatalf("the run is not %s: %s", status, encode(s.res))
	}
	return s
}

// gives checks that the run is done, with this JSON as its output.
func (s *story) gives(want string) *story {
	s.Helper()
	if got := canonical(s.is(journal.StatusDone).res.Output); got != canonical([]byte(want)) {
		s.Fatalf("the output is %s, want %s", got, want)
	}
	return s
}

func (s *story) fails(kind journal.FailureKind, words string) *story {
	s.Helper()
	if e := s.is(journal.StatusFailed).res.Error; e.Kind != kind || !strings.Contains(e.Error(), words) {
		s.Fatalf("the failure is %+v, want %s with %q", *e, kind, words)
	}
	return s
}

func (s *story) asks(kinds ...journal.RequestKind) *story {
	s.Helper()
	if !slices.EqualFunc(s.is(journal.StatusWaiting).res.Requests, kinds, func(r journal.Request, k journal.RequestKind) bool { return r.Kind == k }) {
		s.Fatalf("the requests are %s, want %v", encode(s.res.Requests), kinds)
	}
	return s
}

func (s *story) notes(kind record.NoteKind) (found []string) {
	for e := range s.Events(s.Context(), s.res.Run, 0) {
		if n, _ := journal.Decode[record.Note](e); e.Kind == journal.Noted && n.Kind == kind {
			found = append(found, n.Message)
		}
	}
	return found
}

func encode(v any) string {
	data, _ := plainjson.Marshal(v)
	return string(data)
}

func canonical(data []byte) string {
	var v any
	_ = json.Unmarshal(data, &v)
	return encode(v)
}

// A mind is a model that is a function. It is priced and sized by info.
type mind struct {
	think func(*model.Request) (model.Reply, error)
	info  model.Info
	calls atomic.Int64
}

func thinks(f func(*model.Request) model.Reply) *mind {
	return &mind{think: func(r *model.Request) (model.Reply, error) { return f(r), nil }}
}

func (m *mind) Info() model.Info { return m.info }

func (m *mind) Generate(_ context.Context, r *model.Request) (model.Reply, error) {
	m.calls.Add(1)
	return m.think(r)
}

func says(text string) model.Reply {
	return model.Reply{Stop: model.Finished, Message: model.Message{Role: model.Assistant, Text: text}}
}

// uses returns a reply that calls tools, each given as its name and arguments.
func uses(pairs ...string) model.Reply {
	reply := says("")
	for i := 0; i < len(pairs); i += 2 {
		reply.Message.Calls = append(reply.Message.Calls, model.Call{ID: fmt.Sprint("call_", i/2), Name: pairs[i], Args: []byte(pairs[i+1])})
	}
	return reply
}

func turn(r *model.Request) int { return (len(r.Messages) + 1) / 2 }

func newest(r *model.Request) string { return ct.Text(r.Messages[len(r.Messages)-1]) }

// A world records what tools did to it.
type world struct {
	mu   sync.Mutex
	log  []string
	keys []string
	// trouble, if not nil, is what goes wrong after an effect.
	trouble func(effect string) error
}

type thing struct {
	What string `json:"what"`
}

// tool returns a tool that logs "NAME WHAT".
func (w *world) tool(name string, risk tool.Risk, opts ...tool.Option) tool.Tool {
	return tool.Func(name, "A tool.", risk, func(ctx context.Context, in thing) (string, error) {
		return "did " + in.What, w.do(ctx, name+" "+in.What)
	}, opts...)
}

func (w *world) undo() tool.Option {
	return tool.Undo(func(ctx context.Context, in thing, _ string) error { return w.do(ctx, "undo "+in.What) })
}

func (w *world) do(ctx context.Context, effect string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.log, w.keys = append(w.log, effect), append(w.keys, tool.Key(ctx))
	if w.trouble == nil {
		return nil
	}
	return w.trouble(effect)
}

// once has an effect end in err the first time.
func (w *world) once(effect string, err error) *world {
	w.trouble = func(happened string) error {
		if happened != effect {
			return nil
		}
		w.trouble = nil
		return err
	}
	return w
}

func (w *world) saw(t *testing.T, want ...string) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.log, want) {
		t.Fatalf("the effects were %q, want %q", w.log, want)
	}
}

var errPowerCut = errors.New("the power is cut")

// A frailStore stops storing for good at some event, as a crash would.
type frailStore struct {
	journal.Store
	// breaks says whether this event is the first that is not stored.
	breaks func(journal.Event) bool
	broken atomic.Bool
}

func newFrailStore(t testing.TB) *frailStore {
	return &frailStore{Store: openSQLite(t, filepath.Join(t.TempDir(), "journal.db"))}
}

func openSQLite(t testing.TB, path string) journal.Store {
	store, err := sqlite.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}

func (s *frailStore) mend() { s.breaks = nil; s.broken.Store(false) }

func (s *frailStore) Claim(ctx context.Context, run string) (journal.Owner, error) {
	owner, err := s.Store.Claim(ctx, run)
	return frailOwner{owner, s}, err
}

type frailOwner struct {
	journal.Owner
	store *frailStore
}

// cut stores the events before the break, so that every event is a place to stop.
func (o frailOwner) cut(ctx context.Context, events []journal.Event) error {
	if o.store.broken.Load() {
		return errPowerCut
	}
	if o.store.breaks != nil {
		if i := slices.IndexFunc(events, o.store.breaks); i >= 0 {
			o.store.broken.Store(true)
			return errors.Join(o.Owner.Append(ctx, events[:i]), errPowerCut)
		}
	}
	return nil
}

func (o frailOwner) Append(ctx context.Context, events []journal.Event) error {
	if err := o.cut(ctx, events); err != nil {
		return err
	}
	return o.Owner.Append(ctx, events)
}

func (o frailOwner) Release(ctx context.Context, seen int64, last ...journal.Event) error {
	if len(last) > 0 {
		if err := o.cut(ctx, last); err != nil {
			return err
		}
	}
	return o.Owner.Release(ctx, seen, last...)
}

// crash runs until the store breaks, and mends it.
func (s *story) crash(store *frailStore, name string, breaks func(journal.Event) bool, opts ...convoke.RunOption) *story {
	s.Helper()
	store.breaks = breaks
	var err error
	if s.res, err = s.Runtime.Run(s.Context(), name, "Go.", opts...); !errors.Is(err, errPowerCut) {
		s.Fatalf("the run did not crash: %v, %s", err, encode(s.res))
	}
	store.mend()
	return s.is(journal.StatusStopped)
}

func at(kind journal.Kind, key string) func(journal.Event) bool {
	return func(e journal.Event) bool { return e.Kind == kind && strings.HasSuffix(string(e.Key), key) }
}
