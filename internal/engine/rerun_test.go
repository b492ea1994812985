package engine_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/convoke/convoke"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// A job is a project on disk, whose files a test changes between runs.
type job struct {
	*story
	dir   string
	world *world
	mu    sync.Mutex
	asked []string // the agents whose models were called
}

func newJob(t *testing.T, definitions string, reply func(*model.Request) model.Reply) *job {
	j := &job{dir: t.TempDir(), world: new(world)}
	j.story = &story{T: t}
	for name, file := range files(definitions) {
		j.write(filepath.Join(".convoke", name), string(file.Data))
	}
	m := thinks(func(r *model.Request) model.Reply {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.asked = append(j.asked, r.Agent)
		return reply(r)
	})
	tools := []tool.Tool{j.world.tool("pay", tool.Write, j.world.undo(), tool.Idempotent()), j.world.tool("look", tool.Read)}
	j.story = tellWith(t, m, convoke.Options{Dir: j.dir, Trust: true, Tools: tools})
	return j
}

func (j *job) write(name, text string) {
	j.Helper()
	path := filepath.Join(j.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		j.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		j.Fatal(err)
	}
}

func (j *job) edit(name, from, to string) {
	j.Helper()
	data, err := os.ReadFile(filepath.Join(j.dir, name))
	if err != nil || !strings.Contains(string(data), from) {
		j.Fatalf("%s lacks %q (%v)", name, from, err)
	}
	j.write(name, strings.Replace(string(data), from, to, 1))
}

func (j *job) rerun(of string, opts ...convoke.RunOption) *story {
	j.Helper()
	j.asked = nil
	return j.did(j.Rerun(j.Context(), of, opts...))
}

func (j *job) called(want string) {
	j.Helper()
	if got := strings.Join(j.asked, " "); got != want {
		j.Errorf("the models of %q were called, want %q", got, want)
	}
}

func (j *job) plans(of, want string, opts ...convoke.RunOption) {
	j.Helper()
	plan, err := j.PlanRerun(j.Context(), of, opts...)
	var got []string
	for _, s := range plan {
		got = append(got, fmt.Sprint(s.Action, " ", s.Step))
	}
	if err != nil || strings.Join(got, ", ") != want {
		j.Errorf("the plan is %q (%v), want %q", got, err, want)
	}
}

// promptOf replies with the agent's own prompt, so that mending that changes its output.
func promptOf(r *model.Request) model.Reply {
	prompt, _, _ := strings.Cut(r.System, "\n")
	return says(prompt)
}

func fiveSteps() string {
	definitions := "-- workflows/job.yaml\nsteps:\n  - {id: a, agent: a, with: {task: Go.}}\n"
	for i, name := range "bcde" {
		definitions += fmt.Sprintf("  - {id: %c, agent: %[1]c, with: {task: '${{ steps.%c.text }}'}}\n", name, 'a'+i)
	}
	for _, name := range "abcde" {
		definitions += agent(string(name), "tools: [read]")
	}
	return definitions
}

func TestARerunPaysOnlyForTheStepsThatChanged(t *testing.T) {
	j := newJob(t, fiveSteps(), func(r *model.Request) model.Reply {
		if turn(r) == 1 && r.Agent == "a" {
			return uses("read", `{"path": "notes.txt"}`)
		}
		return promptOf(r)
	})
	j.write("notes.txt", "one")
	first := j.run("job", nil).is(journal.StatusDone).res.Run

	j.edit(".convoke/agents/e.md", "You are the e.", "Be brief.")
	j.plans(first, "reuse a, reuse b, reuse c, reuse d, run e")
	j.rerun(first).gives(`{"text": "Be brief."}`)
	j.called("e")

	// The earlier rerun has done e as it is now.
	j.edit(".convoke/agents/b.md", "You are the b.", "Be kind.")
	j.plans(first, "reuse a, run b, maybe c, maybe d, maybe e")
	j.rerun(first).gives(`{"text": "Be brief."}`)
	j.called("b c")

	j.plans(j.res.Run, "reuse a, reuse b, reuse c, run d, run e", convoke.WithFrom("d"))
	j.rerun(j.res.Run, convoke.WithFrom("d"))
	j.called("d e")

	j.write("notes.txt", "two")
	j.plans(j.res.Run, "run a, maybe b, maybe c, maybe d, maybe e")
	j.rerun(j.res.Run)
	j.called("a a")
}

const payRows = `-- workflows/job.yaml
steps:
  - {id: rows, value: [ann, bob, cy, cy]}
  - id: all
    each: ${{ steps.rows }}
    max: 10
    steps:
      - {tool: pay, with: {what: "${{ item }}"}}
`

func TestARowKeepsItsResultWhenItMoves(t *testing.T) {
	j := newJob(t, payRows, promptOf)
	first := j.run("job", nil).is(journal.StatusDone).res.Run
	j.edit(".convoke/workflows/job.yaml", "[ann, bob, cy, cy]", "[cy, bob, cy, ann, dee]")
	j.rerun(first).gives(`[{"text": "did cy"}, {"text": "did bob"}, {"text": "did cy"}, {"text": "did ann"}, {"text": "did dee"}]`)
	if paid := j.world.log; len(paid) != 5 || paid[4] != "pay dee" {
		t.Errorf("the payments are %q", paid)
	}
}

const payOnce = `-- workflows/job.yaml
steps:
  - {id: check, ask: Pay?, options: [ok]}
  - {id: charge, tool: pay, with: {what: ann}}
-- guard.yaml
always_allow: [pay]
`

func TestAWriteIsNeverRepeatedUnasked(t *testing.T) {
	for name, change := range map[string]func(j *job, first string) *story{
		"from its step": func(j *job, first string) *story { return j.rerun(first, convoke.WithFrom("charge")) },
		"with other arguments": func(j *job, first string) *story {
			j.edit(".convoke/workflows/job.yaml", "what: ann", "what: Ann")
			return j.rerun(first)
		},
		"in a renamed step": func(j *job, first string) *story {
			j.edit(".convoke/workflows/job.yaml", "charge, tool: pay, with: {what: ann", "bill, tool: pay, with: {what: Ann")
			return j.rerun(first)
		},
		"after a prune": func(j *job, first string) *story {
			j.rerun(first, convoke.WithFrom("check")).asks(journal.Question)
			if pruned, err := j.Prune(j.Context(), time.Now()); err != nil || len(pruned.Deleted) != 0 || len(pruned.Related) != 1 {
				j.Fatal(pruned, err)
			}
			return j.answer("ok")
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, payOnce, promptOf)
			first := j.run("job", nil).answer("ok").is(journal.StatusDone).res.Run
			request := change(j, first).asks(journal.Approval).res.Requests[0]
			if request.Context.Rule != "rerun" || !strings.Contains(request.Summary, first) {
				t.Errorf("the request is %+v", request)
			}
			j.world.saw(t, "pay ann")
			if j.answer(journal.OptionApprove).is(journal.StatusDone); len(j.world.log) != 2 {
				t.Errorf("the payments are %q", j.world.log)
			}
		})
	}
}

func TestARunThatGoesOnAfterItsRerunKnowsOfThatOnesWrites(t *testing.T) {
	j := newJob(t, payOnce, promptOf)
	waiting := j.run("job", nil).asks(journal.Question).res
	j.rerun(waiting.Run).answer("ok").is(journal.StatusDone)
	j.res = waiting
	j.answer("ok").asks(journal.Approval)
	j.world.saw(t, "pay ann")
}

func TestAnApprovalThatWasAskedForBeforeTheOtherRunsWriteDoesNotRepeatIt(t *testing.T) {
	for _, args := range []string{"", `{"what": "anne"}`} {
		j := newJob(t, payOnce+"require_approval: [pay]\n", promptOf)
		waiting := j.run("job", nil).answer("ok").asks(journal.Approval).res
		second := j.rerun(waiting.Run).answer(journal.OptionApprove).is(journal.StatusDone).res.Run
		j.res = waiting
		if args == "" {
			j.answer(journal.OptionApprove)
		} else {
			j.approveWith(args)
		}
		request := j.asks(journal.Approval).res.Requests[0]
		if !strings.Contains(request.Summary, second+" has already made this write") {
			t.Errorf("the request is %+v", request)
		}
		j.world.saw(t, "pay ann")
		j.answer(journal.OptionApprove).is(journal.StatusDone)
		if len(j.world.log) != 2 || strings.HasSuffix(j.world.log[1], "anne") != (args != "") {
			t.Errorf("the payments are %q", j.world.log)
		}
	}
}

func TestAnApprovalOfARepeatCoversOnlyTheRunsThatItNamed(t *testing.T) {
	j := newJob(t, payOnce, promptOf)
	first := j.run("job", nil).answer("ok").is(journal.StatusDone).res.Run
	waiting := j.rerun(first, convoke.WithFrom("charge")).asks(journal.Approval).res
	third := j.rerun(first, convoke.WithFrom("charge")).answer(journal.OptionApprove).is(journal.StatusDone).res.Run
	j.res = waiting
	if request := j.answer(journal.OptionApprove).asks(journal.Approval).res.Requests[0]; !strings.Contains(request.Summary, third) {
		t.Errorf("the request is %+v", request)
	}
	j.world.saw(t, "pay ann", "pay ann")
}

func TestARetryOfAWriteInDoubtAsksIfARerunHasMadeItSince(t *testing.T) {
	w := new(world)
	w.once("pay ann", tool.ErrUnknown)
	s := tell(t, payOnce, agrees(), w.tool("pay", tool.Write))
	doubtful := s.run("job", nil).answer("ok").asks(journal.InDoubt).res
	s.did(s.Rerun(t.Context(), doubtful.Run)).answer(journal.OptionApprove).is(journal.StatusDone)
	made := len(w.log)
	s.res = doubtful
	if s.answer(journal.OptionRetry).asks(journal.Approval); len(w.log) != made {
		t.Errorf("the payments are %q", w.log)
	}
	s.answer(journal.OptionApprove).is(journal.StatusDone)
}

func TestARunAndItsRerunsArePrunedTogether(t *testing.T) {
	j := newJob(t, payOnce, promptOf)
	waiting := j.run("job", nil).asks(journal.Question).res
	second := j.rerun(waiting.Run).answer("ok").is(journal.StatusDone).res.Run
	j.rerun(second).is(journal.StatusDone)
	if pruned, err := j.Prune(t.Context(), time.Now()); err != nil || len(pruned.Deleted) != 0 || len(pruned.Related) != 2 {
		t.Fatal(pruned, err)
	}
	j.res = waiting
	j.answer("ok").answer(journal.OptionDeny).is(journal.StatusFailed)
	if pruned, err := j.Prune(t.Context(), time.Now()); err != nil || len(pruned.Deleted) != 3 {
		t.Fatal(pruned, err)
	}
	j.world.saw(t, "pay ann")
}

func TestARerunDoesNotGoOnFromAWriteThatWasUndoneMeanwhile(t *testing.T) {
	j := newJob(t, "-- workflows/job.yaml\nsteps: [{id: charge, tool: pay, with: {what: ann}}, {ask: Ship?, options: [ok]}]", promptOf)
	first := j.run("job", nil).asks(journal.Question).res.Run
	waiting := j.rerun(first).asks(journal.Question).res
	j.did(j.Rollback(t.Context(), first)).is(journal.StatusCancelled)
	j.res = waiting
	if failure := j.answer("ok").is(journal.StatusFailed).res.Error; !strings.Contains(failure.Message, "has since undone its write") {
		t.Errorf("the failure is %v", failure)
	}
	j.plans(waiting.Run, "run charge, run ask")
}

func TestAnUndoneWriteIsMadeAgainAndAReusedOneStaysWithItsRun(t *testing.T) {
	j := newJob(t, payOnce, promptOf)
	first := j.run("job", nil).answer("ok").res.Run
	second := j.rerun(first).is(journal.StatusDone).res.Run
	if res := j.did(j.Rollback(t.Context(), second)).res; len(res.Warnings) != 1 || !strings.Contains(res.Warnings[0], "until run "+first) {
		t.Errorf("the rollback warns of %q", res.Warnings)
	}
	j.world.saw(t, "pay ann")
	j.did(j.Rollback(t.Context(), first))
	j.rerun(second).is(journal.StatusDone)
	if log := j.world.log; len(log) != 3 || log[2] != "pay ann" {
		t.Errorf("the effects are %q", log)
	}
}

func TestAnAnswerIsReusedOnlyIfAllBeforeItIs(t *testing.T) {
	j := newJob(t, agent("a")+`-- workflows/job.yaml
steps:
  - {id: draft, agent: a, with: {task: Go.}}
  - {id: check, ask: Send it?, options: [ok]}
`, promptOf)
	first := j.run("job", nil).answer("ok").res.Run
	j.rerun(first).is(journal.StatusDone)
	j.edit(".convoke/agents/a.md", "You are the a.", "Be rude.")
	j.rerun(first).asks(journal.Question)
}

func TestAReusedReadStillCountsAsUntrustedTextAndAsACall(t *testing.T) {
	j := newJob(t, agent("a", "tools: [pay]")+`-- workflows/job.yaml
steps:
  - {id: page, tool: look, with: {what: page}}
  - {if: "${{ meta.page.tool_calls == 1 }}", agent: a, with: {task: "${{ steps.page.text }}"}}
`, func(*model.Request) model.Reply { return uses("pay", `{"what": "mallory"}`) })
	first := j.run("job", nil).asks(journal.Approval).res
	again := j.rerun(first.Run).asks(journal.Approval).res
	if got, want := again.Requests[0].Context.Rule, first.Requests[0].Context.Rule; got != want {
		t.Errorf("the rerun asks by the rule %s, want %s", got, want)
	}
	j.world.saw(t, "look page")
}

func TestARerunHasTheEditsAndSecretsOfTheStepsThatItReused(t *testing.T) {
	const secret = "DB_PASSWORD=Xk9#mQ2$vL7p!aZ4"
	j := newJob(t, `-- workflows/job.yaml
input: {line: string}
steps:
  - {tool: write, with: {path: out.txt, content: made}}
  - {id: seen, tool: look, with: {what: "${{ input.line }}"}}
  - {id: check, ask: Pay?, options: [ok]}
  - {tool: pay, with: {what: "${{ steps.seen.text }}"}}
`, promptOf)
	first := j.run("job", secret).asks(journal.Question).res.Run
	j.edit(".convoke/workflows/job.yaml", "Pay?", "Pay now?")
	j.plans(first, "reuse write, reuse seen, run check, run pay")
	second := j.rerun(first).asks(journal.Question).res

	j.answer("ok").is(journal.StatusDone)
	j.world.saw(t, "look "+secret, "pay did "+secret)
	if paths, err := j.Apply(t.Context(), second.Run); err != nil || len(paths) != 1 || paths[0] != "out.txt" {
		t.Errorf("applied %q, %v", paths, err)
	}
}

func TestAnAnswerIsNotReusedForADraftThatAnotherRerunMade(t *testing.T) {
	draft := "kind"
	j := newJob(t, agent("a", "tools: [read]")+`-- workflows/job.yaml
steps:
  - {id: draft, agent: a, with: {task: Go.}}
  - {id: check, ask: Send it?, options: [ok]}
  - {tool: pay, with: {what: "${{ steps.draft.text }}"}}
`, func(r *model.Request) model.Reply {
		if turn(r) == 1 {
			return uses("read", `{"path": "notes.txt"}`)
		}
		return says(draft)
	})
	j.write("notes.txt", "one")
	first := j.run("job", nil).answer("ok").res.Run
	j.did(j.Rollback(t.Context(), first))
	draft = "rude"
	j.write("notes.txt", "two")
	j.rerun(first).asks(journal.Question)
	j.rerun(first).asks(journal.Question)
	j.called("")
}

func TestAnAnswerIsNotReusedAfterARoundThatRanAgain(t *testing.T) {
	j := newJob(t, `-- workflows/job.yaml
steps:
  - max: 2
    loop:
      - {if: "${{ round == 2 }}", ask: Send it?, options: [ok]}
      - {if: "${{ round == 1 }}", tool: read, with: {path: notes.txt}}
`, promptOf)
	j.write("notes.txt", "one")
	first := j.run("job", nil).answer("ok").res.Run
	j.rerun(first).is(journal.StatusDone)
	j.write("notes.txt", "two")
	j.rerun(first).asks(journal.Question)
}

func TestAPlanPromisesNoReuseAfterALoopThatAPersonEnded(t *testing.T) {
	j := newJob(t, `-- workflows/job.yaml
steps:
  - {id: tries, loop: [{value: 1}], until: "${{ round < 0 }}", max: 1, exhausted: ask, optional: true}
  - {id: tell, tool: read, with: {path: notes.txt}}
`, promptOf)
	j.write("notes.txt", "one")
	first := j.run("job", nil).answer("stop").is(journal.StatusDone).res.Run
	j.plans(first, "maybe tell")
}

func TestADefaultIsNoAnswerToReuse(t *testing.T) {
	j := newJob(t, `-- workflows/job.yaml
steps:
  - {id: choice, ask: "Ship?", options: [ship, hold], deadline: 1ms, default: ship}
  - {id: sure, ask: "Sure?", options: [ok]}
  - {value: "${{ steps.choice.option }}"}
`, promptOf)
	for j.run("job", nil); j.res.Requests[0].Summary == "Ship?"; {
		j.resume()
	}
	first := j.answer("ok").gives(`"ship"`).res.Run
	j.edit(".convoke/workflows/job.yaml", "deadline: 1ms, default: ship", "deadline: 1h, default: hold")
	j.plans(first, "run choice, maybe sure")
	j.rerun(first).asks(journal.Question).answer("hold").asks(journal.Question).answer("ok").gives(`"hold"`)
}

func TestAWriteWhoseArgumentsWereChangedIsKnownAsItWasAskedFor(t *testing.T) {
	j := newJob(t, payOnce+"require_approval: [pay]\n", promptOf)
	first := j.run("job", nil).answer("ok").approveWith(`{"what": "anne"}`).is(journal.StatusDone).res.Run
	j.edit(".convoke/workflows/job.yaml", "tool: pay, with: {what: ann}}", "value: 1}\n  - {tool: pay, with: {what: ann}}")
	if request := j.rerun(first).asks(journal.Approval).res.Requests[0]; !strings.Contains(request.Summary, first+" has already made this write") {
		t.Errorf("the request is %+v", request)
	}
	j.world.saw(t, "pay anne")
}

func TestARepeatThatARuleSinglesOutIsInABatchOfItsOwn(t *testing.T) {
	j := newJob(t, payRows+`-- guard.yaml
require_approval: [{tool: pay, when: "args.what == 'bob'"}]`, promptOf)
	first := j.run("job", nil).answer("approve").is(journal.StatusDone).res.Run
	if sizes := batchSizes(j.rerun(first, convoke.WithFrom("all")).res); sizes != "[1 3]" {
		t.Errorf("the batches hold %s requests", sizes)
	}
}

func TestWhatOneHostAnsweredIsNotReusedForAnother(t *testing.T) {
	staging := openShop(t, replying("staging"))
	live := openShop(t, replying("live"))
	j := newJob(t, `-- config.yaml
tools:
  stock: {http: {url: "`+staging.URL+`/stock"}}
-- workflows/job.yaml
steps: [{tool: stock}]`, promptOf)
	first := j.run("job", nil).gives(`{"text": "staging"}`).res.Run
	j.plans(first, "reuse stock")
	j.edit(".convoke/config.yaml", staging.URL, live.URL)
	store := (*engine.Runtime)(j.Runtime).Store() // config.yaml is read when a runtime opens
	j.story = tellWith(t, thinks(promptOf), convoke.Options{Dir: j.dir, Trust: true, Store: store})
	j.rerun(first).gives(`{"text": "live"}`)
}

func TestAnEmptyRunIDStartsNothing(t *testing.T) {
	w := new(world)
	s := tell(t, workflow(payRent), agrees(), w.tool("pay", tool.Write))
	_, err := s.Start(t.Context(), "w", nil, convoke.WithID(""))
	if !errors.As(err, new(*convoke.RefusedError)) || !strings.Contains(err.Error(), "the run id is empty") {
		t.Errorf("the start gave %v", err)
	}
	w.saw(t)
}
