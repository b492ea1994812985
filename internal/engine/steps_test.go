package engine_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/convoke/convoke"
	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

func workflow(steps string) string {
	return "-- workflows/w.yaml\nsteps:\n" + strings.TrimLeft(steps, "\n") + "\n"
}

func TestTheValuesOfSteps(t *testing.T) {
	for steps, want := range map[string]string{
		`[{value: 1}, {value: 2, if: "${{ false }}"}]`:                                                                                        `1`,
		`[{id: a, value: 1, if: "${{ false }}"}, {value: "${{ [steps.a, meta.a.status] }}"}]`:                                                 `[null, "skipped"]`,
		`[{parallel: [{id: a, value: 1}, {id: b, steps: [{value: 2}, {value: 3}]}]}]`:                                                         `{"a": 1, "b": 3}`,
		`[{each: [x, y], max: 2, steps: [{value: "${{ index }}${{ item }}"}]}]`:                                                               `["0x", "1y"]`,
		`[{each: [], max: 2, steps: [{value: 1}]}]`:                                                                                           `[]`,
		`[{loop: [{value: "${{ previous == null ? 1 : previous * 2 }}"}], max: 4}]`:                                                           `8`,
		`[{loop: [{id: n, value: "${{ round }}"}], max: 9, until: "${{ steps.n == 3 }}"}]`:                                                    `3`,
		`[{loop: [{value: "${{ round }}"}], max: 2, until: "${{ false }}", exhausted: accept}]`:                                               `2`,
		`[{id: a, workflow: twice, with: {n: 4}}, {value: {got: "${{ steps.a }}"}}]`:                                                          `{"got": 8}`,
		`[{id: a, each: "${{ [1, 2].map(x, x) }}", max: 1, steps: [{value: 1}], optional: true}, {value: "${{ [steps.a, meta.a.status] }}"}]`: `[null, "failed"]`,
	} {
		t.Run(steps, func(t *testing.T) {
			tell(t, "-- workflows/w.yaml\nsteps: "+steps+"\n-- workflows/twice.yaml\ninput: {n: integer}\nsteps: [{value: 0}]\noutput: ${{ input.n * 2 }}", agrees()).run("w", nil).gives(want)
		})
	}
}

func TestALoopAsksForEachRoundPastItsMax(t *testing.T) {
	s := tell(t, workflow(`  - {loop: [{value: "${{ round }}"}], max: 2, until: "${{ false }}"}`), agrees())
	s.run("w", nil).asks(journal.Rounds).answer("retry").asks(journal.Rounds).answer("accept").gives("3")
}

func TestOtherBranchesGoOnWhileOneWaitsAndAFailureWaitsForThem(t *testing.T) {
	w := new(world)
	m := ct.NewModel(t, ct.Script{"a": {ct.Fail(model.Auth, "bad key"), ct.Say("Mended.")}})
	s := tell(t, agent("a")+workflow(`
  - parallel:
      - {id: asks, ask: Ship?, options: [ship, stop], optional: true}
      - {id: fails, agent: a, with: {task: Go.}}
      - {id: pays, tool: pay, with: {what: rent}}`), m, w.tool("pay", tool.Write))
	s.run("w", nil).asks(journal.Question).answer("stop").fails("auth", "bad key")
	if s.res.Error.Step != "parallel/fails" || s.res.Output != nil {
		t.Errorf("the result is %s", encode(s.res))
	}
	s.resume().gives(`{"asks": {"option": "stop", "text": ""}, "fails": {"text": "Mended."}, "pays": {"text": "did rent"}}`)
	w.saw(t, "pay rent")
}

func TestAnOptionalStepThatFailedIsNotTriedAgainByAResume(t *testing.T) {
	m := ct.NewModel(t, ct.Script{"a": {ct.Fail(model.Auth, "first"), ct.Fail(model.Auth, "second"), ct.Say("Done.")}})
	s := tell(t, agent("a")+workflow("  - {agent: a, with: {task: Go.}, optional: true}\n  - {agent: a, with: {task: Go.}}"), m)
	if s.run("w", nil).fails("auth", "second").resume().gives(`{"text": "Done."}`); len(s.res.Warnings) != 1 {
		t.Errorf("the warnings are %q", s.res.Warnings)
	}
}

func TestDecisionsAreSharedWithTheirAgent(t *testing.T) {
	m := ct.NewModel(t, ct.Script{"a": {ct.Say(`{"decisions": [{"what": "Use Go."}], "open_questions": ["When?"]}`)}})
	tell(t, agent("a", "output: {decisions: [{what: string}], open_questions: [string]}")+workflow(`
  - steps: [{agent: a, with: {task: Go.}}]
  - ask: Go on?
  - value: ${{ (run.decisions + run.open_questions).map(e, e.agent + " " + e.what) }}`), m).run("w", nil).answer("reply", "Yes.").gives(`["a Use Go.", "a When?"]`)
}

func TestAStepsTokensAreATotalForAllInsideIt(t *testing.T) {
	m := agrees()
	tell(t, agent("a")+workflow(`  - {loop: [{agent: a, with: {task: Go.}}], max: 50, limits: {tokens: 1000}}`), m).run("w", nil).fails(journal.FailLimit, "1000 tokens")
	if n := m.calls.Load(); n < 2 || n > 10 {
		t.Errorf("%d calls were made", n)
	}
	m = agrees()
	const each = `  - {each: "${{ lists.range(40) }}", max: 40, steps: [{agent: a, with: {task: Go.}}], limits: {tokens: 1000, parallel: 1}}`
	tell(t, agent("a")+workflow(each), m).run("w", nil).fails(journal.FailLimit, "1000 tokens")
	if n := m.calls.Load(); n > 10 {
		t.Errorf("%d calls were made for a list", n)
	}
}

func TestStartingAnExistingRunContinuesItOnlyForTheSameInput(t *testing.T) {
	m := agrees()
	s := tell(t, agent("a"), m).run("a", "Go.", convoke.WithID("x")).run("a", task("Go."), convoke.WithID("x")).is(journal.StatusDone)
	if _, err := s.Runtime.Run(t.Context(), "a", "Stop.", convoke.WithID("x")); !errors.As(err, new(*convoke.RefusedError)) || m.calls.Load() != 1 {
		t.Errorf("%d calls, and another input gave %v", m.calls.Load(), err)
	}
}

const trip = `
  - saga:
      - {tool: book, with: {what: flight}}
      - saga: [{tool: book, with: {what: hotel}}]
      - {tool: pay, with: {what: card}}`

func TestASagaUndoesInReverseAndAResumeStartsItAfresh(t *testing.T) {
	w := new(world).once("pay card", errors.New("declined"))
	s := tell(t, workflow(trip), agrees(), w.tool("book", tool.Write, w.undo()), w.tool("pay", tool.Write))
	s.run("w", nil).fails(journal.FailTool, "declined").resume().asks(journal.Approval).answer("approve").is(journal.StatusDone)
	if w.saw(t, "book flight", "book hotel", "pay card", "undo hotel", "undo flight", "book flight", "book hotel", "pay card"); w.keys[0] == w.keys[5] {
		t.Error("the second booking has the first one's key")
	}
}

func TestASagaThatBeganUndoingFinishesUndoing(t *testing.T) {
	w, store := new(world).once("pay card", errors.New("declined")), newFrailStore(t)
	s := tellWith(t, agrees(), convoke.Options{Store: store, Definitions: files(workflow(trip) + "input: {go: string}"),
		Tools: []tool.Tool{w.tool("book", tool.Write, w.undo()), w.tool("pay", tool.Write)}})
	s.crash(store, "w", at(journal.Finished, "undo")).resume().asks(journal.InDoubt).answer("done").fails(journal.FailTool, "declined")
	w.saw(t, "book flight", "book hotel", "pay card", "undo hotel", "undo flight")
}

func TestRollbackUndoesAFinishedRunAndAFailedUndoGoesToAPerson(t *testing.T) {
	w := new(world).once("undo hotel", errors.New("closed"))
	s := tell(t, workflow(trip), agrees(), w.tool("book", tool.Write, w.undo()), w.tool("pay", tool.Write)).run("w", nil)
	s.did(s.Rollback(t.Context(), s.res.Run)).asks(journal.InDoubt).answer("retry").is(journal.StatusCancelled)
	s.did(s.Rollback(t.Context(), s.res.Run)).is(journal.StatusCancelled)
	if w.saw(t, "book flight", "book hotel", "pay card", "undo hotel", "undo hotel", "undo flight"); len(s.res.Warnings) != 1 {
		t.Errorf("the payment stands, and the warnings are %q", s.res.Warnings)
	}
}

// tripWithAnUndoInDoubt runs a trip whose payment is declined, and whose first undo then fails.
func tripWithAnUndoInDoubt(t *testing.T) (*story, *world) {
	t.Helper()
	w := new(world)
	failures := map[string]error{"pay card": errors.New("declined"), "undo hotel": errors.New("closed")}
	w.trouble = func(effect string) error {
		defer delete(failures, effect)
		return failures[effect]
	}
	s := tell(t, workflow(trip), agrees(), w.tool("book", tool.Write, w.undo()), w.tool("pay", tool.Write))
	s.run("w", nil).asks(journal.InDoubt)
	return s, w
}

func TestARollbackAsksAnewAboutAnUndoThatASagaLeftInDoubt(t *testing.T) {
	s, w := tripWithAnUndoInDoubt(t)
	s.did(s.Rollback(t.Context(), s.res.Run)).asks(journal.InDoubt).answer("retry").is(journal.StatusCancelled)
	w.saw(t, "book flight", "book hotel", "pay card", "undo hotel", "undo hotel", "undo flight")
}

func TestARollbackThatWasCancelledIsNoSuccessAndCanBeTakenUp(t *testing.T) {
	w := new(world).once("undo hotel", errors.New("closed"))
	s := tell(t, workflow(trip), agrees(), w.tool("book", tool.Write, w.undo()), w.tool("pay", tool.Write)).run("w", nil)
	s.did(s.Rollback(t.Context(), s.res.Run)).asks(journal.InDoubt)
	err := s.Cancel(t.Context(), s.res.Run)
	if s.did(s.Result(t.Context(), s.res.Run)); err != nil || s.res.Error == nil {
		t.Errorf("the cancellation gave %v, and the result is %+v", err, s.res)
	}
	s.did(s.Rollback(t.Context(), s.res.Run)).asks(journal.InDoubt).answer("retry").is(journal.StatusCancelled)
	if w.saw(t, "book flight", "book hotel", "pay card", "undo hotel", "undo hotel", "undo flight"); s.res.Error != nil {
		t.Error(s.res.Error)
	}
}

func TestARunThatIsCancelledWhileASagaUndoesSaysThatWritesStand(t *testing.T) {
	s, _ := tripWithAnUndoInDoubt(t)
	err := s.Cancel(t.Context(), s.res.Run)
	if s.did(s.Result(t.Context(), s.res.Run)); err != nil || !strings.Contains(encode(s.res.Warnings), "The write of book") {
		t.Errorf("the cancellation gave %v, and the warnings are %q", err, s.res.Warnings)
	}
	s.did(s.Rollback(t.Context(), s.res.Run)).asks(journal.InDoubt).answer("retry").is(journal.StatusCancelled)
	if len(s.res.Warnings) > 0 {
		t.Errorf("all is undone, and the warnings are %q", s.res.Warnings)
	}
}

func TestACancelBetweenTwoUndosNamesTheWriteThatStands(t *testing.T) {
	var s *story
	w := new(world).once("pay card", errors.New("declined"))
	undo := tool.Undo(func(ctx context.Context, in thing, _ string) error {
		if in.What == "hotel" {
			if err := s.Cancel(ctx, "r"); err != nil {
				return err
			}
			<-time.After(time.Second) // the run sees it, and gives this undo time to finish
		}
		return w.do(ctx, "undo "+in.What)
	})
	synctest.Test(t, func(t *testing.T) {
		s = tell(t, workflow(trip), agrees(), w.tool("book", tool.Write, undo), w.tool("pay", tool.Write))
		s.run("w", nil, convoke.WithID("r")).is(journal.StatusCancelled)
		w.saw(t, "book flight", "book hotel", "pay card", "undo hotel")
		if len(s.res.Warnings) != 1 || !strings.Contains(s.res.Warnings[0], "The write of book") {
			t.Errorf("the flight stands, and the warnings are %q", s.res.Warnings)
		}
		if s.did(s.Rollback(t.Context(), "r")); len(s.res.Warnings) > 0 {
			t.Errorf("all is undone, and the warnings are %q", s.res.Warnings)
		}
	})
}

func TestACancelWarnsOnlyOnceOfAWriteWithNoUndo(t *testing.T) {
	w := new(world).once("pay card", errors.New("declined"))
	s := tell(t, workflow(trip), agrees(), w.tool("book", tool.Write), w.tool("pay", tool.Write))
	s.run("w", nil).fails(journal.FailTool, "declined")
	err := s.Cancel(t.Context(), s.res.Run)
	if s.did(s.Result(t.Context(), s.res.Run)); err != nil || len(s.res.Warnings) != 2 {
		t.Errorf("the cancellation gave %v, and the warnings are %q", err, s.res.Warnings)
	}
}

func TestAWriteThatAResumedSagaTookOverIsStillOneWrite(t *testing.T) {
	w := new(world)
	store := newFrailStore(t)
	dir := t.TempDir()
	with := func(book tool.Tool) *story {
		return tellWith(t, agrees(), convoke.Options{Store: store, Dir: dir, Definitions: files(workflow(trip)), Tools: []tool.Tool{book, w.tool("pay", tool.Write)}})
	}
	failTwice := func() *story {
		s := with(w.tool("book", tool.Write))
		w.once("pay card", errors.New("declined"))
		s.run("w", nil).fails(journal.FailTool, "declined")
		w.once("pay card", errors.New("declined"))
		return s.resume().answer(journal.OptionApprove).fails(journal.FailTool, "declined")
	}

	s := failTwice()
	err := s.Cancel(t.Context(), s.res.Run)
	if s.did(s.Result(t.Context(), s.res.Run)); err != nil || len(s.res.Warnings) != 2 {
		t.Errorf("the cancellation gave %v, and the warnings for two bookings are %q", err, s.res.Warnings)
	}

	run := failTwice().res.Run
	w.log = nil
	s = with(w.tool("book", tool.Write, w.undo()))
	s.did(s.Rollback(t.Context(), run))
	w.saw(t, "undo hotel", "undo flight")
}

func TestParallelWritersAreMergedAndTheMakerMustResolveConflicts(t *testing.T) {
	repo := gittest.New(t).Write("a.txt", "old\n")
	repo.Commit("Start")
	m := ct.NewModel(t, ct.Script{"maker": {ct.Say("I did nothing.").When("a.txt"), ct.Call("write", object{"path": "a.txt", "content": "left and right\n"}), ct.Say("Done.")}})
	s := tellWith(t, m, convoke.Options{Dir: repo.Dir, Definitions: files(workflow(`
  - parallel:
      - {id: left, tool: write, with: {path: a.txt, content: "left\n"}}
      - {id: apart, tool: write, with: {path: b.txt, content: "new\n"}}
      - {id: right, tool: write, with: {path: a.txt, content: "right\n"}}`))})
	s.run("w", nil).fails(journal.FailWorkspace, "a.txt").resume().is(journal.StatusDone)
	if kept, _ := s.Prune(t.Context(), time.Now()); len(kept.Kept) != 1 {
		t.Errorf("edits that were never applied: %+v", kept)
	}
	if _, err := s.Apply(t.Context(), s.res.Run); err != nil || repo.Read("a.txt")+repo.Read("b.txt") != "left and right\nnew\n" {
		t.Errorf("%v, and the file is %q", err, repo.Read("a.txt"))
	}
	if pruned, err := s.Prune(t.Context(), time.Now()); err != nil || len(pruned.Deleted) != 1 {
		t.Errorf("after apply: %+v, %v", pruned, err)
	}
}
