package engine_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/convoke/convoke"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

const guardedPay = `-- guard.yaml
forbidden: [{tool: pay, when: "args.what == 'all'"}]
require_approval:
  - {tool: pay, when: "args.what == 'much'"}
  - pay
-- agents/clerk.md
---
tools: [pay]
---
Pay.
-- workflows/w.yaml
steps: [{tool: pay, with: {what: some}}]
`

// approveWith approves the first open request with other arguments, and resumes the run.
func (s *story) approveWith(args string) *story {
	s.Helper()
	_, err := s.Answer(s.Context(), journal.Answer{Request: s.res.Requests[0].ID, Option: "approve", Args: json.RawMessage(args), By: "ada"})
	return s.did(s.res, err).resume()
}

func (s *story) shows(args, text string) *story {
	s.Helper()
	if c := s.asks(journal.Approval).res.Requests[0].Context; string(c.Args) != args || !strings.Contains(c.Text, text) {
		s.Fatalf("the request shows %s and %q, want %s and %q", c.Args, c.Text, args, text)
	}
	return s
}

func TestTheAgentAndTheJournalSeeWhatWasReallyCalled(t *testing.T) {
	var w world
	m := thinks(func(r *model.Request) model.Reply {
		if turn(r) == 1 {
			return uses("pay", `{"what": "some"}`)
		}
		return says(newest(r))
	})
	s := tell(t, guardedPay, m, w.tool("pay", tool.Write)).run("clerk", "Go.").approveWith(`{"what": "less"}`)
	if want := `A person changed the arguments of this call to {\"what\":\"less\"}\n\ndid less`; !strings.Contains(string(s.res.Output), want) {
		t.Errorf("the agent read %s", s.res.Output)
	}
	w.saw(t, "pay less")
	var intent record.ToolIntent
	for e := range s.Events(t.Context(), s.res.Run, 0) {
		if e.Kind == journal.Started && e.Op == journal.Tool {
			intent, _ = journal.Decode[record.ToolIntent](e)
		}
	}
	if string(intent.Args) != `{"what":"less"}` || string(intent.Requested) != `{"what":"some"}` || intent.By != "ada" {
		t.Errorf("the intent is %s", encode(intent))
	}
}

func TestTheGateJudgesChangedArgumentsAndAsksAgain(t *testing.T) {
	var w world
	s := tell(t, guardedPay, nil, w.tool("pay", tool.Write)).run("w", nil)
	s.approveWith(`{"what": "all"}`).shows(`{"what":"some"}`, "forbidden by the rule")
	s.approveWith(`{"wat": "less"}`).shows(`{"what":"some"}`, "the arguments of pay are wrong")
	s.approveWith(`{"what": "much"}`).shows(`{"what":"much"}`, "another reason to ask")
	w.saw(t)
	s.resume().answer("approve").gives(`{"text": "did much"}`)
	w.saw(t, "pay much")
}

func TestAWideRuleDoesNotHideANarrowOneFromChangedArguments(t *testing.T) {
	w := new(world)
	s := tell(t, `-- guard.yaml
require_approval: [pay, {tool: pay, when: "args.what == 'much'"}]
-- workflows/w.yaml
steps: [{tool: pay, with: {what: some}}]`, agrees(), w.tool("pay", tool.Write))
	s.run("w", nil).approveWith(`{"what": "much"}`).shows(`{"what":"much"}`, "another reason")
	w.saw(t)
	s.approveWith(`{"what": "little"}`).is(journal.StatusDone)
	w.saw(t, "pay little")
}

func TestChangedArgumentsHoldForARetryAndAnUndo(t *testing.T) {
	var w world
	w.once("pay less", tool.ErrUnknown)
	s := tell(t, guardedPay, nil, w.tool("pay", tool.Write, w.undo())).run("w", nil).approveWith(`{"what": "less"}`).asks(journal.InDoubt)
	s.answer("retry").is(journal.StatusDone)
	s.did(s.Rollback(t.Context(), s.res.Run))
	w.saw(t, "pay less", "pay less", "undo less")
}

func TestAChangedWriteThatStandsIsNotMadeAgainByItsSaga(t *testing.T) {
	var w world
	w.once("look x", errors.New("not yet"))
	definitions := guardedPay + "-- recovery.yaml\ntool_error: {max_attempts: 0}\n-- workflows/s.yaml\nsteps: [{saga: [{tool: pay, with: {what: some}}, {tool: look, with: {what: x}}]}]"
	s := tell(t, definitions, nil, w.tool("pay", tool.Write), w.tool("look", tool.Read)).run("s", nil)
	s.approveWith(`{"what": "less"}`).is(journal.StatusFailed).resume().is(journal.StatusDone)
	w.saw(t, "pay less", "look x", "look x")
}

func TestASecretInChangedArgumentsReachesOnlyTheTool(t *testing.T) {
	var w world
	const secret = "DB_PASSWORD=Xk9#mQ2$vL7p!aZ4"
	tell(t, guardedPay, nil, w.tool("pay", tool.Write)).run("w", nil).approveWith(`{"what": "` + secret + `"}`).is(journal.StatusDone).neverStored("vL7p")
	w.saw(t, "pay "+secret)
}

func TestArgumentsThatCouldNotBeUsedAnswerNothing(t *testing.T) {
	var w world
	s := tell(t, guardedPay, nil, w.tool("pay", tool.Write)).run("w", nil)
	for _, c := range []struct{ option, args, want string }{
		{"approve", `{what: 1}`, "not JSON"},
		{"approve", ``, "not JSON"},
		{"approve", `null`, "must be a JSON object"},
		{"deny", `{}`, "only the answer approve"},
	} {
		_, err := s.Answer(t.Context(), journal.Answer{Request: s.res.Requests[0].ID, Option: c.option, Args: json.RawMessage(c.args)})
		if !errors.As(err, new(*convoke.RefusedError)) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s: the error is %v", c.option, c.args, err)
		}
	}
	s.resume().asks(journal.Approval)
}

func TestAnApprovalPastItsDeadlineIsDenied(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var w world
		definitions := guardedPay + "-- workflows/soon.yaml\nguard: {require_approval: [{tool: pay, deadline: 2d}, {tool: 'p*', deadline: 1h}]}\nsteps: [{workflow: w}]"
		s := tell(t, definitions, nil, w.tool("pay", tool.Write)).run("soon", nil).asks(journal.Approval)
		time.Sleep(59 * time.Minute)
		s.resume().asks(journal.Approval)
		time.Sleep(time.Minute)
		if _, err := s.Answer(t.Context(), journal.Answer{Request: s.res.Requests[0].ID, Option: "approve"}); !errors.Is(err, journal.ErrDuplicate) {
			t.Errorf("a late answer gave %v", err)
		}
		s.resume().fails(journal.FailGuard, "Nobody approved this call before its deadline")
		w.saw(t)
		s.resume().answer("approve").is(journal.StatusDone)
	})
}

func TestAQuestionPastItsDeadlineTakesItsDefault(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := tell(t, `-- workflows/w.yaml
steps:
  - parallel:
      - {id: choice, ask: "Ship?", options: [ship, hold], deadline: 1h, default: Hold}
      - {id: reply, ask: "To whom?", deadline: 2h, default: nobody}
      - {id: must, ask: "Sure?", deadline: 3h}`, nil).run("w", nil)
		time.Sleep(time.Hour)
		s.resume().asks(journal.Question, journal.Question)
		time.Sleep(2 * time.Hour)
		s.resume().fails(journal.FailStopped, "nobody answered before the deadline: Sure?")
		s.resume().answer("reply", "yes").gives(`{"choice": {"option": "hold", "text": ""},
			"reply": {"option": "reply", "text": "nobody"}, "must": {"option": "reply", "text": "yes"}}`)
	})
}

func TestOneAnswerSettlesOnlyWhatWasListedAndIsAlike(t *testing.T) {
	var w world
	s := tell(t, guardedPay+`-- workflows/many.yaml
steps:
  - each: [a, b, c, much, d]
    max: 5
    steps: [{tool: pay, with: {what: "${{ item }}"}}, {tool: pay, with: {what: "${{ item }} again"}}]`, nil, w.tool("pay", tool.Write)).run("many", nil)
	var listed []string
	for _, r := range s.res.Requests {
		if !strings.Contains(string(r.Context.Args), "much") {
			listed = append(listed, r.ID)
		}
	}
	// After the listing, someone answers one, and that raises another.
	_, err := s.Answer(t.Context(), journal.Answer{Request: listed[0], Option: "approve"})
	s.did(s.res, err).resume()
	for _, want := range []int{3, 0} {
		if _, count, err := s.AnswerThrough(t.Context(), journal.Answer{Request: listed[3], Option: "approve"}); err != nil || count != want {
			t.Errorf("it answered %d, %v, want %d", count, err, want)
		}
	}
	if s.resume(); len(w.log) != 4 || len(s.res.Requests) != 5 || strings.Contains(encode(w.log), "much") || strings.Contains(encode(w.log), "again") {
		t.Errorf("the effects are %q, and %d requests are open", w.log, len(s.res.Requests))
	}
}

// batchSizes says how many open requests each batch holds, smallest first.
func batchSizes(res journal.Result) string {
	sizes := map[journal.Batch]int{}
	for _, r := range res.Requests {
		batch, _ := r.Batch()
		sizes[batch]++
	}
	return fmt.Sprint(slices.Sorted(maps.Values(sizes)))
}

func TestACallThatSendsASecretElsewhereIsInABatchOfItsOwn(t *testing.T) {
	var w world
	m := thinks(func(r *model.Request) model.Reply {
		mask := regexp.MustCompile(`\[masked:[^]]+]`).FindString(newest(r))
		return uses("pay", `{"what": "this `+mask+`"}`)
	})
	s := tell(t, guardedPay+`-- workflows/many.yaml
input: {line: string}
steps:
  - {each: [a, b, "${{ input.line }}"], max: 3, steps: [{agent: clerk, with: {task: "${{ item }}"}}]}`, m, w.tool("pay", tool.Write))
	if sizes := batchSizes(s.run("many", "DB_PASSWORD=Xk9#mQ2$vL7p!aZ4").res); sizes != "[1 2]" {
		t.Errorf("the batches hold %s requests: %s", sizes, encode(s.res.Requests))
	}
}
