//go:build unix

package fleet_test

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/convoke/convoke"
	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/app/fleet"
	"github.com/convoke/convoke/internal/app/fleet/servicetest"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/internal/testkit/providertest"
	"github.com/convoke/convoke/journal"
)

func TestAFleetNeedsASharedStore(t *testing.T) {
	rt := (*engine.Runtime)(ct.Open(t, ct.NewModel(t, nil), convoke.Options{}))
	if _, err := fleet.NewDispatcher(t.Context(), rt, "127.0.0.1:0", slog.Default()); !errors.As(err, new(*engine.RefusedError)) {
		t.Errorf("the error is %v", err)
	}
}

func TestABadStoreIsRefusedWithoutItsPassword(t *testing.T) {
	repo := gittest.New(t)
	for _, url := range []string{
		"POSTGRESQL://u:hunter2@/db?host=" + t.TempDir(), "postgres://u:1/hunter2@127.0.0.1/db", "postgres:/u:hunter2@127.0.0.1/db",
		"mysql://u:hunter2@127.0.0.1/db", "host=127.0.0.1 password=hunter2",
	} {
		cmd := (&site{TB: t, url: url, temporal: new(servicetest.Server)}).command(repo, "runs")
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != 2 || !bytes.Contains(out, []byte("CONVOKE_STORE")) || bytes.Contains(out, []byte("hunter2")) {
			t.Errorf("%s: %v: %s", url, cmd.ProcessState, out)
		}
	}
}

func TestOnlyAPersonRetriesAFailedRun(t *testing.T) {
	var mended atomic.Bool
	s := newSite(t, func(r *providertest.Request) providertest.Reply {
		if !mended.Load() {
			return providertest.Reply{Status: 400, Text: "No."}
		}
		return thanks(r)
	})
	s.worker()
	run, err := s.rt.Start(t.Context(), "thank", nil)
	must(t, err)
	s.dispatcher.Dispatch(t.Context(), run)
	s.await(run, journal.StatusFailed)
	mended.Store(true)

	// This is what a task does that comes twice, or late.
	servicetest.Await(t, "a claim", func() bool { _, err := s.rt.Resume(t.Context(), run, engine.FromQueue); return err == nil })
	if res, err := s.rt.Result(t.Context(), run); res.Status != journal.StatusFailed {
		t.Fatalf("the run is %s, %v", res.Status, err)
	}
	must(t, s.rt.Queue(t.Context(), run, record.Queuing{Retry: true}))
	s.dispatcher.Dispatch(t.Context(), run)
	s.await(run, journal.StatusDone)
}

const travelling = `
steps:
  - parallel:
      - {id: left, tool: write, with: {path: left.txt, content: one}}
      - {id: right, tool: write, with: {path: right.txt, content: two}}
  - {tool: commit, with: {message: Add two files}}
  - {ask: Go on?, options: [go]}
  - {tool: edit, with: {path: left.txt, old: one, new: three}}
  - {tool: read, with: {path: draft.txt}}
`

func TestEditsFollowARunFromCloneToClone(t *testing.T) {
	ctx, url := t.Context(), servicetest.Postgres(t).NewURL()
	open := func(repo *gittest.Repo) *engine.Runtime {
		return (*engine.Runtime)(ct.Open(t, ct.NewModel(t, nil), convoke.Options{Dir: repo.Dir, Store: connect(t, url),
			Definitions: fstest.MapFS{"workflows/travel.yaml": {Data: []byte(travelling)}}}))
	}
	origin := gittest.New(t).Write("README", "Shop")
	origin.Commit("Open the shop")
	second, third, fourth := clone(t, origin), clone(t, origin), clone(t, origin)
	origin.Write("unpushed.txt", "local").Commit("Not pushed")
	origin.Write("draft.txt", "uncommitted", "private.txt", "never read")

	first := open(origin)
	res, err := first.Run(ctx, "travel", nil)
	if must(t, err); res.Status != journal.StatusWaiting {
		t.Fatalf("%+v", res)
	}
	origin.Remove(".") // nothing can come from the first machine's disk

	stranger := gittest.New(t).Write("README", "Another shop")
	stranger.Commit("Open another")
	if _, err := open(stranger).Resume(ctx, res.Run); !errors.As(err, new(*engine.RefusedError)) {
		t.Errorf("another project's resume gave %v", err)
	}
	rt := open(second)
	_, err = rt.Answer(ctx, journal.Answer{Request: res.Requests[0].ID, Option: "go"})
	must(t, err)
	res, err = rt.Resume(ctx, res.Run)
	if must(t, err); !strings.Contains(string(res.Output), "uncommitted") {
		t.Fatalf("%+v", res)
	}
	_, err = open(third).Apply(ctx, res.Run)
	must(t, err)
	must(t, open(fourth).Branch(ctx, res.Run, "edits"))
	if got := third.Read("left.txt") + third.Read("right.txt") + fourth.Git("show", "edits:left.txt") + second.Git("status", "--short"); got != "threetwothree" {
		t.Errorf("the clones hold %q", got)
	}
	for e, err := range rt.Events(ctx, res.Run, 0) {
		if must(t, err); e.Blobs != nil || bytes.Contains(e.Data, []byte("PACK")) || bytes.Contains(e.Data, []byte("snapshot/")) {
			t.Errorf("event %d shows a snapshot: %s", e.Seq, e.Data)
		}
	}
}
