package gate_test

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/convoke/convoke/internal/engine/breaker"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/sqlite"
	"github.com/convoke/convoke/tool"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	os.Exit(m.Run())
}

// noProcesses is the toolbox of tools that run in the test's own process.
type noProcesses struct{ gate.Toolbox }

func (noProcesses) AwaitGone(context.Context, string) error { return nil }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// drive makes the one call of the run r, or reads it back.
func drive(ctx context.Context, store journal.Store, by gate.Caller, t tools.Tool) (res record.ToolResult, err error) {
	owner := must(store.Claim(ctx, "r"))
	defer owner.Release(context.WithoutCancel(ctx), math.MaxInt64) //nolint:errcheck // Drive may have released it
	history := must(journal.Read(ctx, store, "r"))
	options := gate.Options{Toolbox: noProcesses{}, Masker: secrets.New(secrets.Options{}), Breakers: new(breaker.Set)}
	g := gate.New(options, record.Creation{}, history[0].Time)
	err = durable.Drive(ctx, durable.Job{ID: "r", Owner: owner, History: history, Folds: []durable.Fold{g},
		Work: func(ctx context.Context, s durable.Scope) (journal.Ending, error) {
			res, err = g.Call(ctx, s.Sub("check"), by, t.Name, gate.Prepare(t), []byte("{}"))
			return journal.Ending{Status: journal.StatusDone}, err
		}})
	return res, err
}

func TestAnInterruptionWhileACommandsEditsAreRecordedIsNoFailureOfTheCommand(t *testing.T) {
	store := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "journal.db")))
	defer store.Close()
	if err := store.Post(t.Context(), "r", must(journal.NewEvent(journal.Created, record.Creation{}))); err != nil {
		t.Fatal(err)
	}
	files := must(workspace.Open(t.TempDir(), gittest.New(t).Write("log", "one\n").Dir))
	defer files.Close()
	ws := files.Workspace("r", "", must(files.Record(t.Context(), "r", workspace.Source{})), workspace.Options{})
	defer ws.Close()

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	runs := 0
	check := tools.Tool{Spec: tool.Spec{Name: "test", Risk: tool.Write}, Reach: tools.Sandbox}
	check.Run = func(ctx context.Context, c tools.Call) (string, error) {
		defer interrupt() // as the command ends
		runs++
		log := filepath.Join(must(c.Workspace.Checkout(ctx)), "log")
		return "ok", os.WriteFile(log, append(must(os.ReadFile(log)), "two\n"...), 0o600)
	}
	by := gate.Caller{Rules: new(guard.Rules), Workspace: ws, MaxResult: 100}
	if _, err := drive(ctx, store, by, check); !errors.Is(err, context.Canceled) {
		t.Errorf("the interrupted call gave %v", err)
	}
	res, err := drive(t.Context(), store, by, check)
	if err != nil || res.Failed || runs != 2 {
		t.Fatalf("after %d runs, the resumed call gave %+v, %v", runs, res, err)
	}
	if log := must(must(ws.Files(t.Context())).ReadFile("log")); string(log) != "one\ntwo\n" {
		t.Errorf("the file is %q", log)
	}
}
