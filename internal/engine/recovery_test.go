package engine_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/convoke/convoke"
	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/testkit/providertest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// failing returns a model that fails in these ways, and then agrees.
func failing(errs ...*model.Error) *mind {
	m := new(mind)
	m.think = func(*model.Request) (model.Reply, error) {
		if n := int(m.calls.Load()); n <= len(errs) {
			return model.Reply{}, errs[n-1]
		}
		return says("Yes."), nil
	}
	return m.costs(1)
}

func TestTransientErrorsAreRetriedAfterTheWaitThatWasAskedFor(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		start := time.Now()
		m := failing(&model.Error{Class: model.RateLimited, RetryAfter: 3 * time.Second, Unbilled: true}, &model.Error{Class: model.Unavailable})
		tell(t, agent("a"), m).run("a", "Go.").is(journal.StatusDone).spent(11) // the broken stream costs its reservation
		if waited := time.Since(start); waited < 7*time.Second || waited > 9*time.Second {
			t.Errorf("it waited %s, for 3 s and then 4 s", waited)
		}
	})
}

func TestWhatWaitingCannotCureStopsTheRunAtOnce(t *testing.T) {
	for words, err := range map[string]*model.Error{
		"until 2000-01-01 01:00:00 UTC": {Class: model.RateLimited, RetryAfter: time.Hour},
		"[masked":                       {Class: model.Auth, Message: "bad key ghp_" + strings.Repeat("aB3dE6gH9jKl", 3)},
		"no credit":                     {Class: model.Quota, Message: "no credit"},
	} {
		inBubble(t, func(t *testing.T) {
			tell(t, agent("a"), failing(err)).run("a", "Go.").fails(journal.FailureKind(err.Class), words).resume().is(journal.StatusDone)
		})
	}
}

func TestRetriesAreBoundedByThePolicy(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		slow := &model.Error{Class: model.RateLimited, Unbilled: true}
		m, start := failing(slow, slow, slow, slow), time.Now()
		s := tell(t, agent("a")+"-- recovery.yaml\nrate_limit: {strategy: backoff, wait_seconds: 30, max_attempts: 2}", m).run("a", "Go.").fails("rate_limit", "").spent(0)
		if m.calls.Load() != 3 || time.Since(start) < 90*time.Second || len(s.notes(record.NoteBreaker)) > 0 {
			t.Errorf("%d calls in %s, and the breaker said %q", m.calls.Load(), time.Since(start), s.notes(record.NoteBreaker))
		}
	})
}

func TestAnOpenBreakerSendsCallsToTheFallbackUntilItHasCooled(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		down := &model.Error{Class: model.Unavailable, Unbilled: true}
		first, second, state := failing(down, down, down), agrees(), t.TempDir()
		s := open(t, convoke.Options{Models: map[string]model.Model{"ollama/first": first, "ollama/second": second},
			Definitions: files(agent("a") + "-- config.yaml\ntiers: {large: [ollama/first, ollama/second]}")}, state)
		if s.run("a", "Go.").is(journal.StatusDone); len(s.notes(record.NoteBreaker)) != 1 {
			t.Error("no breaker opened")
		}
		s.run("a", "Go.")
		time.Sleep(time.Minute)
		if s.run("a", "Go."); first.calls.Load() != 4 || second.calls.Load() != 2 {
			t.Errorf("the models got %d and %d calls", first.calls.Load(), second.calls.Load())
		}
	})
}

// open returns a story whose models are the configured ones.
func open(t *testing.T, o convoke.Options, state string) *story {
	o.Getenv = func(name string) string { return map[string]string{"XDG_STATE_HOME": state}[name] }
	if o.Dir == "" {
		o.Dir = t.TempDir()
	}
	rt, err := convoke.Open(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { rt.Close() })
	return &story{T: t, Runtime: rt}
}

func TestAConversationSurvivesAPauseAndAChangeOfProvider(t *testing.T) {
	w := new(world)
	server := providertest.Start(t, func(r *providertest.Request) providertest.Reply {
		switch {
		case r.API == providertest.Anthropic && r.Turn == 3:
			return providertest.Reply{Status: 404, Text: "gone"}
		case r.Turn == 3:
			return providertest.Say("Paid twice.")
		}
		return providertest.Reply{Thinking: true, Calls: []providertest.Call{{ID: "call_0", Name: "pay", Args: encode(thing{r.Last().Text[:min(len(r.Last().Text), 6)]})}}}
	})
	s := open(t, convoke.Options{Tools: []tool.Tool{w.tool("pay", tool.Destructive)}, Definitions: files(agent("a", "tools: [pay]") + `-- config.yaml
providers:
  one: {api: anthropic, url: "` + server.BaseURL(providertest.Anthropic) + `"}
  two: {api: openai-responses, url: "` + server.BaseURL(providertest.Responses) + `"}
tiers: {large: [one/m, two/m]}`)}, t.TempDir())
	s.run("a", "Go.").asks(journal.Approval).answer("approve").asks(journal.Approval).answer("approve").gives(`{"text": "Paid twice."}`)
	w.saw(t, "pay <task>", "pay ")
}

// The server rejects a call without a result, and thinking that was changed.
func TestARunInterruptedInAToolCallResumesWithAWholeConversation(t *testing.T) {
	for _, api := range []providertest.API{providertest.Anthropic, providertest.Responses, providertest.Chat} {
		t.Run(string(api), func(t *testing.T) {
			server := providertest.Start(t, func(r *providertest.Request) providertest.Reply {
				if r.Turn > 1 {
					return providertest.Say(ct.Text(r.Last()))
				}
				return providertest.Reply{Thinking: true, Calls: []providertest.Call{
					{Name: "pay", Args: `{"what": "a"}`}, {Name: "look", Args: `{"what": "b"}`}, {Name: "pay", Args: `{"what": "c"}`},
				}}
			})
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			w := new(world)
			w.trouble = func(effect string) error {
				if effect != "look b" {
					return nil
				}
				w.trouble = nil
				interrupt()
				return ctx.Err()
			}
			s := open(t, convoke.Options{Tools: []tool.Tool{w.tool("pay", tool.Write), w.tool("look", tool.Read)}, Definitions: files(agent("a", "tools: [pay, look]") + `-- guard.yaml
always_allow: [pay]
-- config.yaml
providers: {lab: {api: ` + string(api) + `, url: "` + server.BaseURL(api) + `"}}
tiers: {large: lab/m}`)}, t.TempDir())
			s.res, _ = s.Runtime.Run(ctx, "a", "Go.")
			s.is(journal.StatusStopped).resume().gives(`{"text": "did a\ndid b\ndid c\n\n"}`)
			w.saw(t, "pay a", "look b", "look b", "pay c")
			if sent := server.Requests(); len(sent) != 2 || !strings.Contains(string(sent[1].Body), `"sig`) {
				t.Errorf("the last of %d requests is %s", len(sent), sent[len(sent)-1].Body)
			}
		})
	}
}

func TestAProvidersConcurrencyIsSharedByAllRuns(t *testing.T) {
	var now, most atomic.Int64
	server := providertest.Start(t, func(*providertest.Request) providertest.Reply {
		if n := now.Add(1); n > most.Load() {
			most.Store(n)
		}
		defer now.Add(-1)
		time.Sleep(2 * time.Millisecond) // not a wait: it gives calls the room to overlap
		return providertest.Say("Yes.")
	})
	s := open(t, convoke.Options{Definitions: files(four + `-- config.yaml
providers: {lab: {api: openai-chat, url: "` + server.BaseURL(providertest.Chat) + `", concurrency: 1}}
tiers: {large: lab/m}`)}, t.TempDir())
	errs := make(chan error)
	for range 3 {
		go func() {
			res, err := s.Runtime.Run(t.Context(), "four", nil)
			errs <- errors.Join(err, res.Decode(new(any)))
		}()
	}
	if err := errors.Join(<-errs, <-errs, <-errs); err != nil || most.Load() != 1 {
		t.Errorf("%d calls were in flight at once: %v", most.Load(), err)
	}
}

func TestAFailingReadIsRetriedThenReportedAndThenRested(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := &world{trouble: func(string) error { return fmt.Errorf("%w: it is down", tool.ErrUnavailable) }}
		m := ct.NewModel(t, ct.Script{"a": {ct.Call("look", thing{"a"}), ct.Call("look", thing{"b"}).When("it is down"), ct.Call("look", thing{"c"}), ct.Say("Later.").When("paused")}})
		tell(t, agent("a", "tools: [look]"), m, w.tool("look", tool.Read)).run("a", "Go.").is(journal.StatusDone)
		w.saw(t, "look a", "look a", "look b", "look b")
	})
}

func TestACallThatWasInterruptedBeforeItWasSentUsesUpNoRetry(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	s := tellWith(t, agrees(), convoke.Options{
		Definitions: files(agent("a") + "-- recovery.yaml\nrate_limit: {max_attempts: 0}"),
		Watch: func(_ string, e journal.Event) {
			if e.Kind == journal.Started && e.Op == journal.Model {
				interrupt()
			}
		},
	})
	s.res, _ = s.Runtime.Run(ctx, "a", "Go.")
	s.is(journal.StatusStopped).resume().gives(`{"text": "Yes."}`)
}

func TestACancelledRunSaysWhatBecameOfTheWriteThatWasUnderWay(t *testing.T) {
	for outcome, want := range map[error]journal.SpanStatus{nil: journal.SpanDone, tool.ErrUnknown: journal.SpanFailed} {
		w := new(world)
		s := tell(t, workflow("\n  - {id: pay, tool: pay, with: {what: rent}}"), agrees(), w.tool("pay", tool.Write))
		w.trouble = func(string) error { return cmp.Or(s.Cancel(t.Context(), "r"), outcome) }
		s.run("w", nil, convoke.WithID("r")).is(journal.StatusCancelled)
		trace, err := journal.TraceOf(t.Context(), s.Store(), "r")
		if err != nil {
			t.Fatal(err)
		}
		for span := range trace.Root.All() {
			if span.Kind == journal.ToolSpan && span.Status != want {
				t.Errorf("after %v, the call is %s", outcome, span.Status)
			}
		}
		if warned := strings.Contains(strings.Join(s.res.Warnings, ""), "may have happened"); warned != (outcome != nil) {
			t.Errorf("after %v, the warnings are %q", outcome, s.res.Warnings)
		}
	}
}

func TestAStartThatNoLongerFitsSaysThatItsRunExists(t *testing.T) {
	state := t.TempDir()
	before := open(t, convoke.Options{Definitions: files(workflow("\n  - value: 1"))}, state)
	before.run("w", nil, convoke.WithID("order-1"))
	after := open(t, convoke.Options{Definitions: files(workflow("\n  - valeu: 1"))}, state)
	if _, err := after.Start(t.Context(), "w", nil, convoke.WithID("order-1")); !errors.Is(err, journal.ErrDuplicate) {
		t.Errorf("got %v", err)
	}
}
