package engine_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/convoke/convoke"
	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

const (
	planText   = `{"goal": "Charge tax.", "files_to_change": [], "acceptance_criteria": [], "constraints": [], "open_questions": []}`
	cleanText  = `{"findings": [], "verdict": "pass"}`
	doubleText = `{"verdict": "pass", "findings": [{"severity": "P0", "file": "pay.go", "line": 1, "quote": "total * 2", "issue": "Charges double.", "fix": "Charge once."}]}`
)

var plan, clean, double = ct.Say(planText), ct.Say(cleanText), ct.Say(doubleText)

func rulingText(id, ruling string) string {
	return encode(object{"rulings": []object{{"id": id, "ruling": ruling, "reason": "Seen."}}})
}

func ruling(id, ruling string) ct.Turn { return ct.Say(rulingText(id, ruling)) }

// doubleCharge returns a repository whose uncommitted change has a defect.
func doubleCharge(t testing.TB) *gittest.Repo {
	repo := gittest.New(t).Write("pay.go", "package pay\n\nvar due = total\n")
	repo.Commit("Charge")
	return repo.Write("pay.go", "package pay\n\nvar due = total * 2\n")
}

// verdict checks the verdict, and returns the review.
func (s *story) verdict(want review.Verdict) (got review.Result) {
	s.Helper()
	if err := json.Unmarshal(s.res.Output, &got); err != nil || got.Verdict != want {
		s.Fatalf("the verdict is not %s: %s", want, encode(s.res))
	}
	return got
}

// reviewer plays every agent of a review. Each critic reads a file first, and
// the business critic finds the double charge if it is shown that.
func reviewer(r *model.Request) model.Reply {
	switch {
	case r.Agent == "planner":
		return says(planText)
	case r.Agent == "integrator":
		return says(rulingText("F1", "confirmed"))
	case turn(r) == 1:
		return uses("read", `{"path": "pay.go"}`)
	case r.Agent == "business-critic" && strings.Contains(r.Messages[0].Shared, "total * 2"):
		return says(doubleText)
	}
	return says(cleanText)
}

func TestAnEmptyChangePassesWithNoCall(t *testing.T) {
	repo := doubleCharge(t)
	repo.Commit("Double")
	tellWith(t, ct.NewModel(t, nil), convoke.Options{Dir: repo.Dir}).review(convoke.Review{}).is(journal.StatusDone).verdict(review.Pass)
}

func TestEveryKindOfChangeThatGitRecordsIsReviewedOrSkippedWithAReason(t *testing.T) {
	const marker = `\ No newline at end of file`
	repo := gittest.New(t).Write("old.go", "package moved\n", "run.sh", "true\n", "pay.go", "package pay", ".gitattributes", "pay.go -diff\n")
	repo.Commit("Start")
	repo.Remove("old.go").Write("new.go", "package moved\n", "logo.png", "\x00\x01\x02", "pay.go", "package pay\n"+marker+"\nvar due = total * 2").Git("add", "--all")
	repo.Git("update-index", "--chmod=+x", "run.sh")
	repo.Git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+",lib")
	m := thinks(func(r *model.Request) model.Reply {
		if strings.HasSuffix(r.Agent, "-critic") && !strings.Contains(r.Messages[0].Shared, "2+| "+marker) {
			t.Errorf("%s was shown %s", r.Agent, r.Messages[0].Shared)
		}
		return reviewer(r)
	})
	got := tellWith(t, m, convoke.Options{Dir: repo.Dir}).review(convoke.Review{Staged: true}).verdict(review.RevisionNeeded)
	const want = "[pay.go] 3 [{lib submodule} {logo.png binary} {new.go renamed from old.go, same contents} " +
		"{run.sh mode changed from 100644 to 100755, same contents}]"
	if told := fmt.Sprint(got.Reviewed, got.Findings[0].Line, got.Skipped); told != want {
		t.Errorf("got  %s\nwant %s", told, want)
	}
}

func withSubmodule(t *testing.T) (repo, lib *gittest.Repo) {
	repo = gittest.New(t).Write(".gitmodules", "[submodule \"lib\"]\npath = my lib\nurl = ./lib\nignore = dirty\n", "my lib/a.go", "package a\n")
	lib = gittest.At(t, repo.Path("my lib"))
	lib.Git("init", "--quiet")
	lib.Commit("Start")
	repo.Commit("Start")
	return repo, lib
}

func TestUncommittedWorkInASubmoduleIsListedAsSkipped(t *testing.T) {
	repo, lib := withSubmodule(t)
	s := tellWith(t, thinks(reviewer), convoke.Options{Dir: repo.Dir})
	skips := func(r convoke.Review, want string) {
		t.Helper()
		if got := fmt.Sprint(s.review(r).verdict(review.Pass).Skipped); got != want {
			t.Errorf("%+v skips %s, want %s", r, got, want)
		}
	}
	skips(convoke.Review{}, "[]")
	lib.Write("new.go", "package a\n")
	skips(convoke.Review{}, "[{my lib submodule}]")
	skips(convoke.Review{Staged: true}, "[]")
	skips(convoke.Review{Paths: []string{".gitmodules"}}, "[]")
	lib.Remove("new.go").Write("a.go", "package b\n")
	repo.Write("other.go", "package other\n")
	skips(convoke.Review{}, "[{my lib submodule}]")
	lib.Commit("Rename")
	lib.Write("a.go", "package c\n")
	skips(convoke.Review{}, "[{my lib submodule}]")
}

func TestASubmoduleStaysListedAsSkippedInLaterRounds(t *testing.T) {
	repo, lib := withSubmodule(t)
	lib.Write("new.go", "package a\n")
	repo.Write("pay.go", "package pay\n\nvar due = total * 2\n")
	s := tellWith(t, ct.NewModel(t, ct.Script{
		"planner":         {plan},
		"security-critic": {clean, clean}, "performance-critic": {clean, clean}, "overdesign-critic": {clean, clean},
		"business-critic": {double, clean},
		"integrator":      {ruling("F1", "confirmed"), ruling("F1", "fixed")},
		"maker":           {ct.Call("edit", object{"path": "pay.go", "old": "* 2", "new": "+ tax"}), ct.Say("Done.")},
	}), convoke.Options{Dir: repo.Dir})
	if got := s.review(convoke.Review{Fix: true, Prove: new(false)}).verdict(review.Pass); got.Rounds != 2 || fmt.Sprint(got.Skipped) != "[{my lib submodule}]" {
		t.Errorf("round %d skips %v", got.Rounds, got.Skipped)
	}
}

func utf16(ascii string) string {
	return "\xff\xfe" + strings.Join(strings.Split(ascii, ""), "\x00") + "\x00"
}

func TestASavedDiffOfAUTF16FileCarriesNoSecret(t *testing.T) {
	text := "$due = 1\r\n$key = '" + githubToken + "'\r\n"
	for name, c := range map[string]struct{ path, before, after, want string }{
		"source":    {"pay.ps1", "", utf16(text), "refused"},
		"other":     {"notes.txt", "", utf16(text), "[] [{notes.txt binary}]"},
		"converted": {"pay.ps1", utf16(text), text, "[pay.ps1] []"},
	} {
		t.Run(name, func(t *testing.T) {
			repo := gittest.New(t).Write(c.path, c.before)
			repo.Commit("Start")
			r := convoke.Review{Diff: new(repo.Write(c.path, c.after).Git("diff", "--text") + "\n")}
			s := tellWith(t, thinks(reviewer), convoke.Options{Dir: repo.Dir})
			if c.want == "refused" {
				if _, err := s.StartReview(t.Context(), r); err == nil || !strings.Contains(err.Error(), "working-tree-encoding=UTF-16") {
					t.Fatalf("the error is %v", err)
				}
				return
			}
			if got := s.review(r).verdict(review.Pass); fmt.Sprint(got.Reviewed, got.Skipped) != c.want {
				t.Errorf("it reviews %v and skips %v", got.Reviewed, got.Skipped)
			}
			s.holdsNo(strings.Join(strings.Split(githubToken, ""), `\u0000`))
		})
	}
}

func TestAMissingCriticIsNeverAPassAndAResumeRepeatsOnlyThatCritic(t *testing.T) {
	prose, look := ct.Say("Looks good to me."), ct.Call("glob", object{"pattern": "*"})
	for name, turns := range map[string][]ct.Turn{"404": {ct.Fail(model.NotFound, "no such model")}, "prose": {prose, prose, prose}, "cut short": {look, look, clean}} {
		t.Run(name, func(t *testing.T) {
			s := tellWith(t, ct.NewModel(t, ct.Script{
				"planner": {plan}, "security-critic": append(turns, clean), "performance-critic": {clean}, "overdesign-critic": {clean}, "business-critic": {clean},
			}), convoke.Options{Dir: doubleCharge(t).Dir, Definitions: files("-- config.yaml\nlimits: {turns: 3}")})
			s.review(convoke.Review{}).fails(journal.FailIncomplete, "security-critic").verdict(review.Incomplete)
			s.resume().is(journal.StatusDone).verdict(review.Pass)
		})
	}
}

func TestAPromptThatTheServerCutIsNotAPass(t *testing.T) {
	repo := doubleCharge(t).Write("big.go", strings.Repeat("var a, b, c = f(x, y)\n", 3000))
	m := thinks(func(r *model.Request) model.Reply {
		reply := says(map[bool]string{true: planText, false: cleanText}[r.Agent == "planner"])
		if r.Agent != "planner" {
			reply.Usage = &model.Usage{Input: 2050, Output: 10}
		}
		return reply
	})
	tellWith(t, m, convoke.Options{Dir: repo.Dir}).review(convoke.Review{}).fails(journal.FailIncomplete, "context size").verdict(review.Incomplete)
}

func TestADiffThreeTimesTheContextIsSplitAndItsLastDefectFound(t *testing.T) {
	repo := doubleCharge(t)
	for i := range 12 {
		repo.Write(fmt.Sprintf("a%d.go", i), strings.Repeat("var filler = 1234567\n", 300))
	}
	m := thinks(func(r *model.Request) model.Reply {
		if size := len(r.System) + len(ct.Text(r.Messages...)); size > 3*8000 {
			t.Errorf("%s was sent %d bytes", r.Key, size)
		}
		return reviewer(r)
	})
	m.info.Context = 8000
	s := tellWith(t, m, convoke.Options{Dir: repo.Dir})
	if got := s.review(convoke.Review{}).verdict(review.RevisionNeeded); len(got.Reviewed) != 13 || got.Findings[0].Line != 3 {
		t.Errorf("the review is %s", s.res.Output)
	}
	spent := m.calls.Load()
	repo.Write("huge.go", strings.Repeat("var filler = 1234567\n", 10_000))
	if _, err := s.StartReview(t.Context(), convoke.Review{}); !errors.As(err, new(*convoke.RefusedError)) || m.calls.Load() != spent {
		t.Errorf("a diff of too many parts gave %v", err)
	}
}

func TestAReviewCanBeStoppedAtEveryJournalWrite(t *testing.T) {
	var mu sync.Mutex
	sent, store := map[string]int{}, newFrailStore(t)
	m := thinks(func(r *model.Request) model.Reply {
		mu.Lock()
		defer mu.Unlock()
		sent[r.Key]++
		return reviewer(r)
	}).costs(5)
	s := tellWith(t, m, convoke.Options{Dir: doubleCharge(t).Dir, Store: store})
	unproven := convoke.Review{Prove: new(false)}
	want := s.review(unproven).spent(50).res.Output
	for n := 1; ; n++ {
		id, err := s.StartReview(t.Context(), unproven, convoke.WithBudget(model.Dollar), engine.WithMemory(review.Memory{}))
		s.did(journal.Result{Run: id}, err)
		left := n
		store.breaks = func(journal.Event) bool { left--; return left == 0 }
		if _, err := s.Resume(t.Context(), id); err == nil {
			t.Logf("stopped at each of %d writes", n-1)
			return
		}
		store.mend()
		clear(sent)
		var finished []string
		for e := range s.Events(t.Context(), id, 0) {
			if out, _ := journal.Decode[record.Outcome[any]](e); e.Kind == journal.Finished && e.Op == journal.Model && out.Error == nil {
				finished = append(finished, string(e.Key))
			}
		}
		if s.resume().gives(string(want)); s.res.Usage.USD > model.Dollar {
			t.Errorf("write %d: spent %s", n, s.res.Usage.USD)
		}
		for _, key := range finished {
			if sent[key] > 0 {
				t.Errorf("write %d: %s was repeated", n, key)
			}
		}
	}
}

func TestFixEditsAPrivateCopyUntilItIsApplied(t *testing.T) {
	repo := doubleCharge(t)
	s := tellWith(t, ct.NewModel(t, ct.Script{
		"planner":            {plan},
		"security-critic":    {ct.Call("write", object{"path": "pay.go", "content": ""}), clean.When("write"), clean},
		"performance-critic": {clean, clean},
		"overdesign-critic":  {clean, clean},
		"business-critic":    {double, clean.When("total + tax")},
		"integrator":         {ruling("F1", "confirmed"), ruling("F1", "fixed")},
		"maker":              {ct.Call("edit", object{"path": "pay.go", "old": "* 2", "new": "+ tax"}).When("Charges double."), ct.Say("Done.")},
	}), convoke.Options{Dir: repo.Dir})
	if got := s.review(convoke.Review{Fix: true, Prove: new(false)}).verdict(review.Pass); got.Rounds != 2 || len(got.Fixed) != 1 || !s.res.Edited {
		t.Errorf("the result is %s", encode(s.res))
	}
	if text := repo.Read("pay.go"); !strings.Contains(text, "total * 2") {
		t.Errorf("before apply, the user's file is %q", text)
	}
	if _, err := s.Apply(t.Context(), s.res.Run); err != nil || !strings.Contains(repo.Read("pay.go"), "total + tax") {
		t.Errorf("after apply, the user's file is %q: %v", repo.Read("pay.go"), err)
	}
}

func TestCriticsReadAMakersEditsToWhatJudgesItsWork(t *testing.T) {
	for _, name := range []string{"excluded/a.go", "pay.snap", "tests/ignored.py"} {
		repo := doubleCharge(t).Write(".convoke/review.yaml", "ignore: [tests]")
		s := tellWith(t, ct.NewModel(t, ct.Script{
			"planner":            {plan},
			"security-critic":    {clean, clean},
			"performance-critic": {clean, clean},
			"overdesign-critic":  {clean, clean},
			"business-critic":    {double, clean.When("any total will do")},
			"integrator":         {ruling("F1", "confirmed"), ruling("F1", "fixed")},
			"maker":              {ct.Call("write", object{"path": name, "content": "any total will do\n"}), ct.Say("Done.")},
		}), convoke.Options{Dir: repo.Dir})
		got := s.review(convoke.Review{Fix: true, Prove: new(false), Exclude: []string{"excluded"}}).verdict(review.Pass)
		if !slices.Contains(got.Reviewed, name) {
			t.Errorf("the critics read %v, and not %s", got.Reviewed, name)
		}
	}
}

var essay = agent("writer") + agent("judge", "output: review", "tools: [look, pay]") + workflow(`
  - verify: {artifact: null, criteria: Be brief., critics: [judge], maker: writer, max: 2}`)

func objection(quote string) ct.Turn {
	return ct.JSON(object{"verdict": "revision_needed", "findings": []object{{"severity": "P0", "quote": quote, "issue": quote + " is wrong.", "fix": "Mend it."}}})
}

func tellEssay(t *testing.T, script ct.Script) (*story, *world) {
	w := new(world)
	return tellWith(t, ct.NewModel(t, script), convoke.Options{Definitions: files(essay), Tools: []tool.Tool{w.tool("look", tool.Read), w.tool("pay", tool.Write)}}).run("w", nil), w
}

func TestACriticKeepsOnlyTheToolsThatRead(t *testing.T) {
	s, w := tellEssay(t, ct.Script{"writer": {ct.Say("Short.").When("Be brief.")}, "judge": {ct.Call("pay", thing{"bribe"}).And("look", thing{"around"}), clean}})
	s.is(journal.StatusDone).verdict(review.Pass)
	w.saw(t, "look around")
}

func TestAMakerCannotPassItsWorkToItsOwnCritic(t *testing.T) {
	s := tell(t, agent("writer", "delegates: [helper]")+agent("helper", "handoffs: [judge]")+agent("judge", "output: review")+
		workflow("  - verify: {artifact: null, critics: [judge], maker: writer}"), agrees())
	if _, err := s.Start(t.Context(), "w", nil); err == nil || !strings.Contains(err.Error(), "can pass its work to the critic judge") {
		t.Errorf("got %v", err)
	}
}

func TestLoopACriticMovesTheGoalposts(t *testing.T) {
	s, _ := tellEssay(t, ct.Script{
		"writer":     {ct.Say("Cats bark.\nCows moo.\nDogs bark."), ct.Say("Cats purr.\nCows moo.\nDogs bark.")},
		"judge":      {objection("Cats bark."), objection("Dogs bark.")},
		"integrator": {ruling("F1", "confirmed"), ct.Say(`{"rulings": [{"id": "F1", "ruling": "fixed", "reason": "Seen."}, {"id": "F2", "ruling": "confirmed", "reason": "Seen."}]}`)},
	})
	if got := s.asks(journal.Conflict).answer("dismiss").is(journal.StatusDone).verdict(review.Pass); got.Rounds != 2 || len(got.Dismissed) != 1 {
		t.Errorf("the review is %s", s.res.Output)
	}
}

func TestAP0StandsUntilItIsRuledFixedAndAcceptKeepsTheVerdict(t *testing.T) {
	prose := ct.Say("No idea.")
	s, _ := tellEssay(t, ct.Script{
		"writer":     {ct.Say("Cats bark."), ct.Say("Cats really bark.")},
		"judge":      {objection("Cats bark."), clean},
		"integrator": {ruling("F1", "confirmed"), prose, prose, prose},
	})
	s.asks(journal.Rounds).verdict(review.RevisionNeeded)
	s.answer("accept").is(journal.StatusDone).verdict(review.RevisionNeeded)
}
