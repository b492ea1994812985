package engine_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/convoke/convoke"
	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

func task(text string) object { return object{"task": text} }

func TestNoConversationReachesAnotherAgent(t *testing.T) {
	var mu sync.Mutex
	told := map[string]string{}
	m := thinks(func(r *model.Request) model.Reply {
		mu.Lock()
		defer mu.Unlock()
		told[r.Agent] += r.System + ct.Text(r.Messages...)
		reply := says(`{"findings": [], "verdict": "pass"}`)
		switch {
		case turn(r) == 1:
			reply = uses("look", `{"what": "MARK-`+r.Agent+`"}`)
		case r.Agent == "lead" && turn(r) == 2:
			reply = uses("delegate_worker", `{"task": "Help."}`)
		case r.Agent == "lead":
			reply = uses("handoff_closer", `{"task": "Close."}`)
		}
		if len(reply.Message.Calls) > 0 {
			reply.Message.Text = "MARK-" + r.Agent
		}
		return reply
	})
	names := []string{"lead", "worker", "closer", "next", "judge"}
	tell(t, agent("lead", "tools: [look]", "delegates: [worker]", "handoffs: [closer]")+agent("worker", "tools: [look]")+
		agent("closer", "tools: [look]")+agent("next", "tools: [look]")+agent("judge", "tools: [look]", "output: review")+`-- workflows/w.yaml
steps:
  - {id: first, agent: lead, with: {task: Go.}}
  - {id: second, agent: next, with: {task: "${{ steps.first.text }} ${{ run.decisions }}"}}
  - verify: {artifact: "${{ steps.second }}", critics: [judge]}`, m, new(world).tool("look", tool.Read)).run("w", nil).is(journal.StatusDone)
	for _, reader := range names {
		for _, writer := range names {
			if seen := strings.Contains(told[reader], "MARK-"+writer); seen != (reader == writer) {
				t.Errorf("did %s see the marker of %s? %v", reader, writer, seen)
			}
		}
	}
}

func TestAHandoffFinishesTheStepUnderTheCallersContract(t *testing.T) {
	w := new(world)
	m := ct.NewModel(t, ct.Script{
		"desk":   {ct.Call("handoff_expert", object{"wrong": 1}), ct.Call("handoff_expert", task("Refund.")).When("task")},
		"expert": {ct.Call("pay", thing{"refund"}).When("Refund."), ct.Say("Refunded."), ct.Say(`{"solved": true}`)},
	})
	tell(t, agent("desk", "handoffs: [expert]", "output: {solved: boolean}")+agent("expert", "tools: [pay]"), m, w.tool("pay", tool.Write)).
		run("desk", "Go.").gives(`{"solved": true}`)
	w.saw(t, "pay refund")
}

func TestLoopPingPongBetweenTwoAgentsEndsAtTheHops(t *testing.T) {
	m := thinks(func(r *model.Request) model.Reply {
		switch {
		case r.Agent == "pong":
			return uses("need_clarification", `{"question": "What do you mean?"}`)
		case strings.Contains(newest(r), "used its 4 hops"):
			return says("I give up.")
		case turn(r) > 1 && !strings.Contains(newest(r), "What do you mean?"):
			t.Errorf("the parent was told %s", newest(r))
		}
		return uses("delegate_pong", fmt.Sprintf(`{"task": "Try %d."}`, turn(r)))
	})
	s := tell(t, agent("ping", "delegates: [pong]", "limits: {hops: 4}")+agent("pong"), m).run("ping", "Go.").gives(`{"text": "I give up."}`)
	if s.res.Usage.Agents != 3 {
		t.Errorf("%d agents ran, although each question costs a hop", s.res.Usage.Agents)
	}
}

func TestLoopALeadKeepsRetryingAFailingWorker(t *testing.T) {
	definitions := agent("lead", "delegates: [worker]") + agent("worker")
	lead := func(input func(*model.Request) string) *mind {
		return thinks(func(r *model.Request) model.Reply {
			if r.Agent == "worker" {
				return uses("report_error", `{"message": "It is broken."}`)
			} else if strings.Contains(newest(r), "keeps failing") {
				return says("The worker is down.")
			}
			return uses("delegate_worker", encode(task(input(r))))
		})
	}
	same := tell(t, definitions, lead(func(*model.Request) string { return "Again." })).run("lead", "Go.").fails(journal.FailLoop, "same input 3 times")
	reworded := tell(t, definitions, lead(func(r *model.Request) string { return r.Key })).run("lead", "Go.").gives(`{"text": "The worker is down."}`)
	if same.res.Usage.Agents != 3 || reworded.res.Usage.Agents != 4 || len(reworded.notes(record.NoteBreaker)) != 1 {
		t.Errorf("%d and %d agents ran", same.res.Usage.Agents, reworded.res.Usage.Agents)
	}
}

func TestChildrenThatEachStartThreeMoreShareOneCountOfHopsAndOneBudget(t *testing.T) {
	m := thinks(func(r *model.Request) model.Reply {
		child := map[string]string{"a": "delegate_b", "b": "delegate_c", "c": "delegate_d"}[r.Agent]
		if child == "" || turn(r) > 1 {
			return says("Done.")
		}
		return uses(child, encode(task(r.Key+"1")), child, encode(task(r.Key+"2")), child, encode(task(r.Key+"3")))
	}).costs(10)
	s := tell(t, agent("a", "delegates: [b]")+agent("b", "delegates: [c]")+agent("c", "delegates: [d]")+agent("d"), m).run("a", "Go.").is(journal.StatusDone)
	if s.res.Usage.Agents != 9 || len(s.res.Warnings) == 0 {
		t.Errorf("%d agents ran, with the warnings %q", s.res.Usage.Agents, s.res.Warnings)
	}
	m.calls.Store(0)
	if s.run("a", "Go.", convoke.WithBudget(55*cent)).asks(journal.Budget).spent(50); m.calls.Load() != 5 {
		t.Errorf("%d calls were made on a budget for five", m.calls.Load())
	}
}

func TestADelegatesAnswerIsCappedAndSaysWhenItIsPartial(t *testing.T) {
	m := ct.NewModel(t, ct.Script{
		"lead":   {ct.Call("delegate_worker", task("Look.")), ct.Say("Noted.").When("partial").When("[cut:")},
		"worker": {ct.Say(strings.Repeat("word ", 5000))},
	})
	tell(t, agent("lead", "delegates: [worker]", "grants: [look]")+agent("worker", "tools: [look]", "limits: {turns: 1}"), m, new(world).tool("look", tool.Read)).
		run("lead", "Go.").is(journal.StatusDone)
}

func TestAnApprovalRisesFromAnyDepthAndBindsToAParentsRules(t *testing.T) {
	w := new(world)
	m := ct.NewModel(t, ct.Script{
		"a": {ct.Call("delegate_b", task("Pay.")), ct.Say("Done.")},
		"b": {ct.Call("delegate_c", task("Pay.")), ct.Say("Done.")},
		"c": {ct.Call("pay", thing{"rent"}), ct.Say("Done.")},
	})
	s := tell(t, agent("a", "delegates: [b]", "grants: [pay]", "guard: {require_approval: [pay]}")+agent("b", "delegates: [c]", "grants: [pay]")+agent("c", "tools: [pay]"),
		m, w.tool("pay", tool.Write)).run("a", "Go.").asks(journal.Approval)
	w.saw(t)
	s.answer("approve").is(journal.StatusDone)
	w.saw(t, "pay rent")
}

func TestAnOutageInADelegateFailsTheRunSoThatAResumeCanMendIt(t *testing.T) {
	m := ct.NewModel(t, ct.Script{
		"lead":   {ct.Call("delegate_worker", task("Work.")), ct.Say("Done.").When("Worked.")},
		"worker": {ct.Fail(model.Quota, "no credit"), ct.Say("Worked.")},
	})
	tell(t, agent("lead", "delegates: [worker]")+agent("worker"), m).run("lead", "Go.").fails("quota", "no credit").resume().is(journal.StatusDone)
}

func TestALeadWhoseStepHasNoTokensLeftFinishesWithoutItsDelegate(t *testing.T) {
	m := ct.NewModel(t, ct.Script{"lead": {ct.Call("delegate_worker", task(strings.Repeat("Help. ", 1000))), ct.Say("Alone.").When("is used up")}})
	tell(t, agent("lead", "delegates: [worker]")+agent("worker")+`-- workflows/w.yaml
steps: [{agent: lead, with: {task: Go.}, limits: {tokens: 1000}}]`, m).run("w", nil).gives(`{"text": "Alone."}`)
}

func TestALeadThatRepeatsItselfFailsOnlyOnceItsDelegatesHaveTheirAnswers(t *testing.T) {
	const same = `{"task": "Same."}`
	m := thinks(func(r *model.Request) model.Reply {
		switch {
		case r.Agent == "asker" && turn(r) == 1:
			return uses("look", `{"what": "it"}`)
		case r.Agent != "lead":
			return says("Done.")
		}
		return uses("delegate_asker", same, "delegate_worker", same, "delegate_worker", same, "delegate_worker", same)
	})
	tell(t, agent("lead", "delegates: [asker, worker]", "grants: [look]")+agent("asker", "tools: [look]")+agent("worker")+
		"-- guard.yaml\nrequire_approval: [look]", m, new(world).tool("look", tool.Read)).
		run("lead", "Go.").asks(journal.Approval).answer("approve").fails(journal.FailLoop, "the same input")
}

func TestAParentHearsWhatADelegateDidBeforeItAsked(t *testing.T) {
	m := ct.NewModel(t, ct.Script{
		"lead":   {ct.Call("delegate_mailer", task("Bill both.")), ct.Say("Noted.").When(`already called pay with {"what":"ada"}`)},
		"mailer": {ct.Call("pay", thing{"ada"}), ct.Call("need_clarification", object{"question": "Which Bo?"})},
	})
	tell(t, agent("lead", "delegates: [mailer]", "grants: [pay]")+agent("mailer", "tools: [pay]"), m, new(world).tool("pay", tool.Write)).
		run("lead", "Go.").is(journal.StatusDone)
}

func TestToTestAgainAfterEachEditIsNoLoopAndAnOldAnswerSaysThatItIs(t *testing.T) {
	var lead []ct.Turn
	for _, version := range []string{"1", "2", "3"} {
		lead = append(lead, ct.Call("write", object{"path": "f", "content": version}), ct.Call("delegate_tester", task("Check f.")))
	}
	lead = append(lead, ct.Call("delegate_tester", task("Check f.")), ct.Say("Done.").When("has not worked again"))
	m := ct.NewModel(t, ct.Script{"lead": lead, "tester": {ct.Say("No."), ct.Say("No."), ct.Say(strings.Repeat("Yes. ", 2000))}})
	tell(t, agent("lead", "tools: [write]", "delegates: [tester]")+agent("tester"), m).run("lead", "Go.").is(journal.StatusDone)
}
