package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/convoke/convoke"
	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// impatiently drives a run with an interruption every so often, until it ends or waits.
func (s *story) impatiently(name string, every time.Duration) *story {
	s.Helper()
	run, err := s.Start(s.Context(), name, "Go.")
	s.did(journal.Result{Run: run}, err)
	for range 60 {
		ctx, interrupt := context.WithTimeout(s.Context(), every)
		s.res, err = s.Resume(ctx, run)
		interrupt()
		if !errors.Is(err, context.DeadlineExceeded) {
			return s.did(s.res, err)
		}
	}
	s.Fatal("the run goes on for ever")
	return s
}

func alwaysDown() *mind {
	return &mind{think: func(*model.Request) (model.Reply, error) {
		return model.Reply{}, &model.Error{Class: model.Unavailable, Message: "it is down"}
	}}
}

const noBreakers = "-- recovery.yaml\ncircuit_breaker: {threshold: 1000}\n"

func TestInterruptionsRenewNoRetryOfAModel(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		m := alwaysDown()
		s := tell(t, agent("a")+noBreakers, m).impatiently("a", 3*time.Second).fails("unavailable", "it is down")
		if m.calls.Load() != 5 {
			t.Errorf("one attempt and four retries made %d calls", m.calls.Load())
		}
		if s.resume().is(journal.StatusFailed); m.calls.Load() != 10 {
			t.Errorf("a person's resume of the failed run brought the calls to %d", m.calls.Load())
		}
	})
}

func TestWaitingForMoneyRenewsNoRetryAndForgetsNoFallback(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		first := alwaysDown().costs(10)
		second := alwaysDown().costs(10)
		s := open(t, convoke.Options{Models: map[string]model.Model{"ollama/first": first, "ollama/second": second},
			Definitions: files(agent("a") + noBreakers + "-- config.yaml\ntiers: {large: [ollama/first, ollama/second]}")}, t.TempDir())
		s.run("a", "Go.", convoke.WithBudget(10*cent))
		for dimes := 2; s.res.Status == journal.StatusWaiting && dimes < 30; dimes++ {
			s.answer("raise", fmt.Sprint(float64(dimes)/10))
		}
		if s.is(journal.StatusFailed); first.calls.Load() != 5 || second.calls.Load() != 5 {
			t.Errorf("the models got %d and %d calls", first.calls.Load(), second.calls.Load())
		}
	})
}

func TestInterruptionsRenewNoRetryOfATool(t *testing.T) {
	const policy = noBreakers + "tool_error: {max_attempts: 3}"
	for name, risk := range map[string]tool.Risk{"look": tool.Read, "put": tool.Write} {
		inBubble(t, func(t *testing.T) {
			w := &world{trouble: func(string) error { return tool.ErrUnknown }}
			s := tell(t, agent("a", "tools: ["+name+"]")+policy, does(name, `{"what": "a"}`), w.tool(name, risk, tool.Idempotent()))
			s.impatiently("a", 800*time.Millisecond)
			if risk == tool.Write {
				s.asks(journal.InDoubt).resume().asks(journal.InDoubt)
			}
			w.saw(t, name+" a", name+" a", name+" a", name+" a")
		})
	}
}

func TestFailuresThatAreReadBackOpenNoBreaker(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		giveUp := ct.Call("report_error", object{"message": "I cannot."})
		m := ct.NewModel(t, ct.Script{
			"lead": {
				ct.Call("delegate_worker", object{"task": "1"}), ct.Call("delegate_worker", object{"task": "2"}), ct.Call("delegate_worker", object{"task": "3"}),
				ct.Call("need_clarification", object{"question": "What now?"}),
				ct.Call("delegate_worker", object{"task": "4"}), ct.Say("Done.").When("It worked."),
			},
			"worker": {giveUp, giveUp, giveUp, ct.Say("It worked.")},
		})
		s := tell(t, agent("lead", "delegates: [worker]")+agent("worker"), m).run("lead", "Go.").asks(journal.Question)
		time.Sleep(time.Hour)
		s.answer("reply", "Try again.").gives(`{"text": "Done."}`)
	})
}

// thinker bills like a provider that counts, in each prompt, the thinking of the replies before.
func thinker(reportsUsage bool, reply func(*model.Request) model.Reply) *mind {
	const thought = 10_000
	m := thinks(func(r *model.Request) model.Reply {
		answer := reply(r)
		answer.Message.Native = &model.Native{Author: "thinker", Data: []byte(`"a short signature"`)}
		answer.Usage = &model.Usage{Input: 100 + thought*(turn(r)-1), Output: thought}
		if !reportsUsage {
			answer.Message.Native.Data = []byte(`"` + strings.Repeat("x", thought) + `"`)
			answer.Usage = nil
		}
		return answer
	})
	m.info.Input = 10 * model.Dollar
	return m
}

func TestAReservationCoversTheThinkingThatIsSentAgain(t *testing.T) {
	for _, reportsUsage := range []bool{true, false} {
		gaveUp := false
		m := thinker(reportsUsage, func(r *model.Request) model.Reply {
			if turn(r) < 4 {
				return uses("put", fmt.Sprintf(`{"what": "%d"}`, turn(r)))
			}
			if gaveUp {
				return says("Done.")
			}
			gaveUp = true
			return uses("report_error", `{"message": "I cannot."}`)
		})
		s := tell(t, agent("a", "tools: [put]"), m, new(world).tool("put", tool.Write))
		s.run("a", "Go.").is(journal.StatusFailed).resume().is(journal.StatusDone)

		var last record.ModelIntent
		for e := range s.Events(t.Context(), s.res.Run, 0) {
			if e.Kind == journal.Started && e.Op == journal.Model {
				last, _ = journal.Decode[record.ModelIntent](e)
			}
		}
		if threeThoughts := 30 * cent; last.Reserved < threeThoughts || last.Reserved > 2*threeThoughts {
			t.Errorf("with usage %t, the resume reserved %s for a prompt of %s", reportsUsage, last.Reserved, threeThoughts)
		}
	}
}

func TestAStepNeverAnswersARequestOfTheRuntime(t *testing.T) {
	s := tell(t, `-- workflows/w.yaml
steps: [{loop: [{id: exhausted, ask: Again?, options: [retry, done]}], until: "steps.exhausted.option == 'done'", max: 1}]`, agrees())
	s.run("w", nil).asks(journal.Question).answer("retry").asks(journal.Rounds).answer("accept").gives(`{"option": "retry", "text": ""}`)

	s = tell(t, agent("a")+`-- workflows/w.yaml
steps: [{id: budget-1, ask: How many?}, {agent: a, with: {task: Go.}}]`, agrees().costs(10))
	s.run("w", nil, convoke.WithBudget(cent)).asks(journal.Question).answer("reply", "100").asks(journal.Budget).spent(0)

	tell(t, `-- workflows/w.yaml
steps: [{id: both, parallel: [{id: budget-1, value: 1}, {id: until, value: 2}]}]
output: "${{ [steps.both['budget-1'], steps.both.until] }}"`, agrees()).run("w", nil).gives(`[1, 2]`)
}

func TestAnAgentThatMayNotAskIsRefusedWhenItDoes(t *testing.T) {
	m := ct.NewModel(t, ct.Script{"a": {ct.Call("need_clarification", object{"question": "Which?"}), ct.Say("The first.").When("need_clarification")}})
	tell(t, agent("a", "clarify: false"), m).run("a", "Go.").gives(`{"text": "The first."}`)

	m = ct.NewModel(t, ct.Script{
		"lead": {ct.Call("delegate_a", object{"task": "Go."}), ct.Say("Done.").When("The first.")},
		"a":    {ct.Call("need_clarification", object{"question": "Which?"}), ct.Say("The first.")},
	})
	tell(t, agent("lead", "delegates: [a]")+agent("a", "clarify: false"), m).run("lead", "Go.").gives(`{"text": "Done."}`)
}
