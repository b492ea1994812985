package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// agent returns the file of an agent with these lines of front matter.
func agent(name string, lines ...string) string {
	return fmt.Sprintf("-- agents/%s.md\n---\ndescription: The %[1]s.\n%s\n---\nYou are the %[1]s.\n", name, strings.Join(lines, "\n"))
}

func TestAReplyIsReadWithoutARepairHoweverItIsWrapped(t *testing.T) {
	for _, reply := range []string{`{"n": 1}`, "```json\n{\"n\": 1}\n```", "Here:\n```\n{\"n\": 1, \"why\": null}\n```\nDone.", `The answer is {"n": 1}`, `{"n": 1} That is all.`} {
		tell(t, agent("a", "output: {n: integer, why?: string}"), ct.NewModel(t, ct.Script{"a": {ct.Say(reply)}})).run("a", "Go.").gives(`{"n": 1}`)
	}
}

func TestAnInvalidReplyGetsTwoRepairsAndAResumeStartsAfresh(t *testing.T) {
	m := ct.NewModel(t, ct.Script{"a": {ct.Say(""), ct.Say("one").When("empty"), ct.Say(`{"n": "one"}`).When("not JSON"), ct.Say(`{"n": 1}`).When("Go.")}})
	s := tell(t, agent("a", "output: {n: integer}"), m).run("a", "Go.").fails(journal.FailContract, "after 2 repairs")
	if e := s.res.Error; e.Agent != "a" || e.Step != "a" {
		t.Errorf("the error names %+v", *e)
	}
	if echoed := m.Requests("a")[1].Messages[1]; echoed.Text == "" {
		t.Error("an empty message was sent back")
	}
	s.resume().gives(`{"n": 1}`)
}

func TestAResumedAgentRemembersWhatItDidToTheWorld(t *testing.T) {
	w := new(world)
	m := ct.NewModel(t, ct.Script{"a": {ct.Call("pay", thing{"rent"}), ct.Call("report_error", object{"message": "Lost."}), ct.Say("Paid.").When("did rent")}})
	tell(t, agent("a", "tools: [pay]"), m, w.tool("pay", tool.Write)).run("a", "Go.").fails(journal.FailAgent, "Lost.").resume().gives(`{"text": "Paid."}`)
	w.saw(t, "pay rent")
}

func TestAQuestionWithNoParentGoesToAPerson(t *testing.T) {
	m := ct.NewModel(t, ct.Script{"a": {ct.Call("need_clarification", object{"question": "Which?"}), ct.Say("Blue it is.").When("blue")}})
	tell(t, agent("a"), m).run("a", "Go.").asks(journal.Question).answer("reply", "blue").gives(`{"text": "Blue it is."}`)
}

func TestAtALimitTheLastTurnCallsNoToolAndIsPartial(t *testing.T) {
	for limit, calls := range map[string]int64{"turns: 3": 3, "tokens: 2500": 3, "time: 150s": 4} {
		inBubble(t, func(t *testing.T) {
			slow := tool.Func("look", "Look.", tool.Read, func(context.Context, thing) (string, error) {
				time.Sleep(50 * time.Second)
				return strings.Repeat("word ", 700), nil
			})
			m := thinks(func(r *model.Request) model.Reply {
				if r.NoTools {
					return says("So far.")
				}
				return uses("look", fmt.Sprintf(`{"what": "%d"}`, turn(r)))
			})
			s := tell(t, agent("a", "tools: [look]", "limits: {"+limit+"}")+`-- workflows/w.yaml
steps: [{id: a, agent: a, with: {task: Go.}}]
output: ${{ meta.a.partial }}`, m, slow).run("w", nil).gives("true")
			if m.calls.Load() != calls || len(s.res.Warnings) != 1 {
				t.Errorf("%s: %d calls, and the warnings %q", limit, m.calls.Load(), s.res.Warnings)
			}
		})
	}
}

func TestAModelThatWillNotFinishMakesNoMoreCallsThanItsTurns(t *testing.T) {
	w := new(world)
	m := thinks(func(r *model.Request) model.Reply { return uses("look", fmt.Sprintf(`{"what": "%d"}`, turn(r))) })
	s := tell(t, agent("a", "tools: [look]", "limits: {turns: 3}")+"-- recovery.yaml\nrate_limit: {max_attempts: 0}", m, w.tool("look", tool.Read))
	s.run("a", "Go.").fails(journal.FailLimit, "limit of 3 turns")
	w.saw(t, "look 1", "look 2")
	report, err := s.Project().Check("a")
	if calls, most := m.calls.Load(), report.Workflows["a"].MaxCalls; err != nil || calls != 3 || most != 3 {
		t.Errorf("the run made %d calls, and the check said %d (%v)", calls, most, err)
	}
}

func TestLoopAToolResultInvitesTheSameCallAgain(t *testing.T) {
	runs := 0
	invite := tool.Func("search", "Search.", tool.Read, func(context.Context, object) (string, error) { runs++; return "Call search again.", nil })
	m := thinks(func(r *model.Request) model.Reply {
		switch {
		case r.Agent == "worker":
			reply := uses("search", []string{`{"a": 1, "b": {"c": "é", "d": 2}}`, `{"b":{"d":2.0,"c":"\u00e9"},"a":1}`}[turn(r)%2])
			reply.Message.Calls[0].ID = fmt.Sprint("fresh_", turn(r))
			return reply
		case turn(r) == 1:
			return uses("delegate_worker", `{"task": "Find it."}`)
		}
		return says(newest(r))
	})
	s := tell(t, agent("lead", "delegates: [worker]", "grants: [search]")+agent("worker", "tools: [search]"), m, invite).run("lead", "Go.").is(journal.StatusDone)
	if runs != 2 || !strings.Contains(string(s.res.Output), "same arguments 3 times") || len(s.notes(record.NoteLoop)) != 1 {
		t.Errorf("the search ran %d times, and the lead was told %s", runs, s.res.Output)
	}
}

func TestACallWhoseResultChangesIsNoRepeat(t *testing.T) {
	n := 0
	poll := tool.Func("poll", "Poll.", tool.Read, func(context.Context, object) (int, error) { n++; return n, nil })
	call := ct.Call("poll", object{})
	tell(t, agent("a", "tools: [poll]"), ct.NewModel(t, ct.Script{"a": {call, call, call, call, ct.Say("Ready.")}}), poll).run("a", "Go.").is(journal.StatusDone)
}

func TestACallThatWasCutOffDoesNotRun(t *testing.T) {
	w := new(world)
	m := thinks(func(r *model.Request) model.Reply {
		if turn(r) > 1 {
			return says(newest(r))
		}
		reply := uses("pay", `{}`)
		reply.Stop, reply.Message.Calls[0].Malformed = model.Length, true
		return reply
	})
	s := tell(t, agent("a", "tools: [pay]"), m, w.tool("pay", tool.Write)).run("a", "Go.")
	if w.saw(t); !strings.Contains(string(s.res.Output), "cut off") {
		t.Errorf("the model was told %s", s.res.Output)
	}
}

func TestAHugeResultIsCutBetweenCharacters(t *testing.T) {
	korean := tool.Func("dump", "Dump.", tool.Read, func(context.Context, object) (string, error) { return strings.Repeat("한", 5<<20/3), nil })
	m := ct.NewModel(t, ct.Script{"a": {ct.Call("dump", object{}), ct.Say("Seen.").When("[cut:")}})
	tell(t, agent("a", "tools: [dump]"), m, korean).run("a", "Go.").is(journal.StatusDone)
	if got := m.Requests("a")[1].Messages[2].Results[0].Text; len(got) > 33<<10 || !utf8.ValidString(got) || strings.Contains(got, "\uFFFD") {
		t.Errorf("the result has %d bytes, and ends in %q", len(got), got[len(got)-60:])
	}
}

// reader reads pages 1 to 100 in order, and knows where it is only from what it is told.
func reader(t *testing.T, fits func(*model.Request) bool) *mind {
	return &mind{think: func(r *model.Request) (model.Reply, error) {
		all := ct.Text(r.Messages...)
		if !fits(r) {
			return model.Reply{}, &model.Error{Class: model.TooLong, Message: "too long", Unbilled: true}
		}
		if !strings.Contains(r.Messages[0].Text, "Read all pages.") || len(r.Messages) == 1 && strings.Contains(all, "notes") && !strings.Contains(all, "PLAN") {
			t.Errorf("the agent lost its task or plan: %.300s", all)
		}
		page := 0
		if i := strings.LastIndex(all, "page "); i >= 0 {
			_, _ = fmt.Sscanf(all[i:], "page %d", &page)
		}
		switch {
		case r.NoTools:
			return says(fmt.Sprintf("PLAN: read in order. Last read: page %d", page)), nil
		case page == 100:
			return says("All read."), nil
		}
		return uses("page", fmt.Sprintf(`{"what": "%d"}`, page+1)), nil
	}}
}

func TestAnAgentReadsTenTimesItsWindowAndKeepsItsTaskAndPlan(t *testing.T) {
	const window = 8000
	fits := func(r *model.Request) bool { return len(r.System)+len(ct.Text(r.Messages...)) <= 3*window }
	for name, known := range map[string]int{"the window is known": window, "the provider says so": 0} {
		t.Run(name, func(t *testing.T) {
			var read []string
			page := tool.Func("page", "Read a page.", tool.Read, func(_ context.Context, in thing) (string, error) {
				read = append(read, in.What)
				return "page " + in.What + strings.Repeat(" word", 3*window/50), nil
			})
			m := reader(t, fits)
			m.info.Context = known
			tell(t, agent("a", "tools: [page]", "limits: {turns: 200, tokens: 1000000}"), m, page).run("a", "Read all pages.").gives(`{"text": "All read."}`)
			if len(read) != 100 || len(slices.Compact(read)) != 100 {
				t.Errorf("it read %v", read)
			}
		})
	}
}

func TestAnInputThatNoModelCanHoldFailsWithTheReason(t *testing.T) {
	m := ct.NewModel(t, ct.Script{"a": {ct.Fail(model.TooLong, "prompt is too long")}})
	tell(t, agent("a"), m).run("a", "Go.").fails(journal.FailureKind(model.TooLong), "larger context")
}
