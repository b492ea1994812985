package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"math/big"
	"net/netip"
	"runtime"
	"testing"

	"github.com/convoke/convoke"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// echoes checks that a value goes into a Go tool and comes out of it, through a step's contracts.
func echoes[T any](t *testing.T, value string) {
	t.Helper()
	type box struct {
		V T `json:"v"`
	}
	echo := tool.Func("echo", "A tool.", tool.Read, func(_ context.Context, in box) (box, error) { return in, nil })
	tell(t, workflow("\n  - {tool: echo, with: {v: "+value+"}}"), nil, echo).run("w", nil).gives(`{"v": ` + value + `}`)
}

func TestAGoToolsTypesAreWhatEncodingJSONMakesOfThem(t *testing.T) {
	type Inner struct {
		N int `json:"n"`
	}
	type tagged struct {
		Inner `json:"inner"`
	}
	type quoted struct {
		N int `json:"n,string"`
	}
	echoes[[]byte](t, `"aGk="`)
	echoes[netip.Addr](t, `"127.0.0.1"`)
	echoes[[]*netip.Addr](t, `["127.0.0.1"]`)
	echoes[json.RawMessage](t, `{"a": [1]}`)
	echoes[json.Number](t, `1.5`)
	echoes[*big.Int](t, `12`)
	echoes[tagged](t, `{"inner": {"n": 1}}`)
	echoes[quoted](t, `{"n": "1"}`)

	type sparse struct {
		*Inner
		Counts map[string]int `json:"counts"`
	}
	type counted struct {
		Counts map[string]int `json:"counts"`
	}
	for _, get := range []tool.Tool{
		tool.Func("get", "A tool.", tool.Read, func(context.Context, struct{}) (sparse, error) { return sparse{}, nil }),
		tool.Func("get", "A tool.", tool.Read, func(context.Context, struct{}) (counted, error) { return counted{}, nil }),
		tool.Func("get", "A tool.", tool.Read, func(context.Context, struct{}) (any, error) { return counted{}, nil }),
	} {
		tell(t, workflow("\n  - tool: get"), nil, get).run("w", nil).is(journal.StatusDone)
	}
}

func TestAGoValueThatWouldBeChangedIsRefused(t *testing.T) {
	loose := tool.Func("loose", "A tool.", tool.Read, func(context.Context, map[string]any) (string, error) { return "ran", nil })
	tell(t, workflow("\n  - {tool: loose, with: {id: 9007199254740993}}"), nil, loose).run("w", nil).fails(journal.FailTool, "too large")
	s := tell(t, agent("a"), agrees())
	if _, err := s.Start(t.Context(), "a", "caf\xe9"); !errors.As(err, new(*convoke.RefusedError)) {
		t.Errorf("Latin-1 gave %v", err)
	}
	s.run("a", "\uFFFD and \\ufffd").is(journal.StatusDone)
}

func TestAProgramThatLacksARunsGoToolLeavesTheRunAlone(t *testing.T) {
	w, state := new(world), t.TempDir()
	definitions := files(workflow("\n  - {tool: pay, with: {what: rent}}"))
	owner := open(t, convoke.Options{Definitions: definitions, Tools: []tool.Tool{w.tool("pay", tool.Write, w.undo())}}, state).run("w", nil)
	other := open(t, convoke.Options{}, state)
	if _, err := other.Rollback(t.Context(), owner.res.Run); !errors.As(err, new(*convoke.RefusedError)) {
		t.Errorf("its rollback gave %v", err)
	}
	owner.did(owner.Rollback(t.Context(), owner.res.Run))
	w.saw(t, "pay rent", "undo rent")
}

func TestAToolThatEndsItsGoroutineIsInDoubt(t *testing.T) {
	w := &world{trouble: func(string) error {
		runtime.Goexit()
		return nil
	}}
	tell(t, workflow("\n  - parallel: [{value: 1}, {tool: pay, with: {what: rent}}]"), nil, w.tool("pay", tool.Write)).run("w", nil).asks(journal.InDoubt)
}

func TestAProgramsOwnModelCannotStopTheEngine(t *testing.T) {
	panics := thinks(func(*model.Request) model.Reply { panic("no reply") })
	tell(t, agent("a"), panics).run("a", "Go.").fails(journal.FailureKind(model.Rejected), "no reply")
	cutOff := thinks(func(r *model.Request) model.Reply {
		if turn(r) == 1 {
			return uses("look", `{"what":`)
		}
		return says("Done.")
	})
	tell(t, agent("a", "tools: [look]"), cutOff, new(world).tool("look", tool.Read)).run("a", "Go.").is(journal.StatusDone)
}
