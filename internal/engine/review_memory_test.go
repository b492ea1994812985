package engine_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/convoke/convoke"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

func TestOfTwoReviewsAtOnceNeitherLosesTheOthersFinding(t *testing.T) {
	s, p := convene(t, doubleCharge(t), finds(object{"file": "pay.go", "quote": "total * 2"}))
	unproven := convoke.Review{Prove: new(false)}
	slower, err := s.StartReview(t.Context(), unproven)
	s.review(unproven).verdict(review.RevisionNeeded)
	p.replies = nil
	s.did(journal.Result{Run: slower}, err)
	s.resume().verdict(review.Pass)
	s.review(unproven).verdict(review.RevisionNeeded)
}

func TestAProofFromTheLastReviewChecksAPersonsFix(t *testing.T) {
	needs(t)
	repo := doubleScript(t)
	s, p := convene(t, repo, proves(object{"command": testsDue}))
	s.review(convoke.Review{}).verdict(review.RevisionNeeded)
	p.replies = nil
	broken := repo.Read("due.sh")

	// Where proofs are off, it is not run, and the finding stays proven.
	repo.Write("due.sh", broken+"# Checked.\n")
	got := s.review(convoke.Review{Untrusted: true, RequireProof: new(true)}).verdict(review.RevisionNeeded)
	evidence(t, got, "P0 due.sh:2 proven")

	p.replies = finds()
	p.replies["business-critic"] = always(cleanText)
	p.replies["integrator"] = always(rulingText("F1", "fixed"))
	repo.Write("due.sh", strings.Replace(broken, "* 2", "* 3", 1))
	s.review(convoke.Review{}).verdict(review.RevisionNeeded)
	repo.Write("due.sh", strings.Replace(broken, "* 2", "* 1", 1))
	if got := s.review(convoke.Review{}).verdict(review.Pass); len(got.Fixed) != 1 || p.calls["prover"] != 1 {
		t.Errorf("the result is %s, and the calls are %v", encode(got), p.calls)
	}
}

func TestAGivenMemoryLeavesThisMachinesAlone(t *testing.T) {
	s, p := convene(t, doubleCharge(t), finds(object{"file": "pay.go", "quote": "total * 2"}))
	unproven := convoke.Review{Prove: new(false)}
	id, err := s.StartReview(t.Context(), unproven, engine.WithMemory(review.Memory{}))
	s.did(journal.Result{Run: id}, err)
	s.resume().verdict(review.RevisionNeeded)
	p.replies = nil
	s.review(unproven).verdict(review.Pass)
}

func TestOtherWorkInTheSameFileInheritsNoFinding(t *testing.T) {
	repo := doubleCharge(t)
	s, p := convene(t, repo, finds(object{"file": "pay.go", "quote": "total * 2"}))
	unproven := convoke.Review{Prove: new(false)}
	s.review(unproven).verdict(review.RevisionNeeded)
	p.replies = nil
	repo.Git("switch", "-c", "moved")
	s.review(unproven).verdict(review.RevisionNeeded)
	repo.Git("switch", "-c", "other")
	repo.Write("pay.go", "package pay\n\nvar due = total + tax\n")
	if got := s.review(unproven).verdict(review.Pass); got.Continues || len(got.Fixed) > 0 {
		t.Errorf("the result is %s", encode(got))
	}
}

func TestNewHouseRulesHaveTheirFilesReadAgain(t *testing.T) {
	repo := committed(t, "api/a.go", "package api\n", "web/b.go", "package web\n", ".gitignore", "")
	repo.Git("switch", "-c", "work")
	repo.Write("api/a.go", "package api\n\nvar A = 1\n", "web/b.go", "package web\n\nvar B = 1\n").Commit("Add")
	s, _ := convene(t, repo, nil)
	branch := convoke.Review{Base: "main", Head: "work"}
	s.review(branch).verdict(review.Pass)
	repo.Git("switch", "main")
	repo.Write("api/AGENTS.md", "No globals.\n").Commit("Rule")
	if got := s.review(branch).verdict(review.Pass); strings.Join(got.Unchanged, " ") != "web/b.go" {
		t.Errorf("these were not read again: %v", got.Unchanged)
	}
}

func TestACheckOutsideTheSandboxNeedsTheRevisionCheckedOut(t *testing.T) {
	repo := committed(t, "a.py", "x = 1\n", ".convoke/config.yaml", "tools: {lint: {run: [git, version], outside: true, risk: read}}")
	repo.Git("switch", "-c", "work")
	repo.Write("a.py", "x = 2\n").Commit("Change")
	s, _ := convene(t, repo, nil)
	last := convoke.Review{Commit: "work", Checks: []string{"lint"}}
	s.review(last).verdict(review.Pass)
	repo.Write("a.py", "x = 3\n").Git("add", "a.py")
	staged := convoke.Review{Staged: true, Checks: last.Checks}
	repo.Write("untracked.py", "y = 1\n")
	s.review(staged).verdict(review.Pass)
	repo.Write("a.py", "x = 4\n")
	if _, err := s.StartReview(t.Context(), staged); err == nil || !strings.Contains(err.Error(), "a.py is not as it is under review") {
		t.Errorf("with an edit that is not staged, the error is %v", err)
	}
	repo.Git("switch", "--discard-changes", "main")
	if _, err := s.StartReview(t.Context(), last); err == nil || !strings.Contains(err.Error(), "Check that revision out") {
		t.Errorf("the error is %v", err)
	}
}

func TestAnUnchangedReviewOfAFileThatIsNotUTF8CallsNoModel(t *testing.T) {
	s, _ := convene(t, committed(t, "a.c", "int a;\n").Write("a.c", "int a; // \xd6\xd0\xce\xc4\n"), nil)
	s.review(convoke.Review{}).verdict(review.Pass)
	if s.review(convoke.Review{}).verdict(review.Pass); s.res.Usage.Calls != 0 {
		t.Errorf("the second review made %d calls", s.res.Usage.Calls)
	}
}

func TestAFindingFollowsWorkIntoAKindOfReviewThatHasAMemoryOfOlderWork(t *testing.T) {
	repo := committed(t, "pay.go", "package pay\n\nvar due = total\n", "other.go", "package pay\n")
	s, p := convene(t, repo, nil)
	staged := convoke.Review{Staged: true, Prove: new(false)}
	repo.Write("other.go", "package pay // edited\n").Git("add", ".")
	s.review(staged).verdict(review.Pass)
	repo.Commit("Other work")

	repo.Write("pay.go", "package pay\n\nvar due = total * 2\n")
	p.replies = finds(object{"file": "pay.go", "quote": "total * 2"})
	s.review(convoke.Review{Prove: new(false)}).verdict(review.RevisionNeeded)
	repo.Git("add", ".")
	p.replies = nil
	s.review(staged).verdict(review.RevisionNeeded)
}

func TestAFindingStaysWithItsCodeWhenTheSameCodeComesNearerToItsLine(t *testing.T) {
	const a, b = "def a():\n    save(x)\n\n", "def b():\n    save(x)\n"
	repo := committed(t, "m.py", "import x\n"+a).Write("m.py", "import x\n"+a+b)
	s, p := convene(t, repo, finds(object{"file": "m.py", "line": 6, "quote": "save(x)"}))
	s.review(convoke.Review{Prove: new(false)}).verdict(review.RevisionNeeded)
	p.replies = nil
	repo.Write("m.py", "import x\nimport p\nimport q\n"+a+b)
	if got := s.review(convoke.Review{Prove: new(false)}).verdict(review.RevisionNeeded); got.Findings[0].Line != 8 {
		t.Errorf("the finding is at line %d", got.Findings[0].Line)
	}
}

func TestAFindingThatWasFixedOnceStagedDoesNotComeBackFromTheUncommittedReview(t *testing.T) {
	repo := doubleCharge(t)
	s, p := convene(t, repo, finds(object{"file": "pay.go", "quote": "total * 2"}))
	staged := convoke.Review{Staged: true, Prove: new(false)}
	s.review(convoke.Review{Prove: new(false)}).verdict(review.RevisionNeeded)
	repo.Write("pay.go", repo.Read("pay.go")+"var paid = due / 2\n").Git("add", ".")
	p.replies = map[string]func(*model.Request) model.Reply{"integrator": always(rulingText("F1", "fixed"))}
	s.review(staged).verdict(review.Pass)

	p.replies = nil
	repo.Git("reset")
	repo.Write("other.go", "package pay\n").Git("add", "other.go")
	s.review(staged).verdict(review.Pass)
	repo.Git("add", ".")
	s.review(staged).verdict(review.Pass)
}

func TestAFindingAboutARemovedLineFollowsWorkIntoItsCommit(t *testing.T) {
	repo := committed(t, "a.py", "def f(u):\n    check_admin(u)\n    drop(u)\n", "b.py", "x = 1\n")
	repo.Git("switch", "-c", "work")
	repo.Write("b.py", "x = 2\n").Commit("Other work")
	s, p := convene(t, repo, nil)
	branch := convoke.Review{Base: "main", Prove: new(false)}
	s.review(branch).verdict(review.Pass)

	repo.Write("a.py", "def f(u):\n    drop(u)\n")
	p.replies = finds(object{"file": "a.py", "quote": "check_admin(u)"})
	s.review(convoke.Review{Prove: new(false)}).verdict(review.RevisionNeeded)
	repo.Commit("Drop the check")
	p.replies = nil
	s.review(branch).verdict(review.RevisionNeeded)
}

func TestAReviewOfOtherPathsDoesNotMakeAnUnchangedFindingFixable(t *testing.T) {
	s, p := convene(t, doubleCharge(t).Write("web/a.js", "go()\n"), finds(object{"file": "pay.go", "quote": "total * 2"}))
	s.review(convoke.Review{Prove: new(false)}).verdict(review.RevisionNeeded)
	p.replies = nil
	s.review(convoke.Review{Prove: new(false), Paths: []string{"web"}}).verdict(review.Pass)
	if s.review(convoke.Review{Prove: new(false)}).verdict(review.RevisionNeeded); s.res.Usage.Calls != 0 {
		t.Errorf("nothing has changed, and %d calls were made", s.res.Usage.Calls)
	}
}

func TestAMemoryOutlastsANewFirstCommit(t *testing.T) {
	repo := doubleCharge(t)
	state := t.TempDir()
	for _, replies := range []map[string]func(*model.Request) model.Reply{finds(object{"file": "pay.go", "quote": "total * 2"}), nil} {
		p := &panel{replies: replies, told: map[string]string{}, calls: map[string]int{}}
		s := open(t, convoke.Options{Dir: repo.Dir, Models: map[string]model.Model{"*": thinks(p.think)}}, state)
		s.review(convoke.Review{Prove: new(false)}).verdict(review.RevisionNeeded)
		repo.Git("commit", "--amend", "-m", "Another message")
	}

	stranger := committed(t, "pay.go", "package pay\n").Write("pay.go", repo.Read("pay.go"))
	if err := errors.Join(os.RemoveAll(repo.Dir), os.Rename(stranger.Dir, repo.Dir)); err != nil {
		t.Skip("this system cannot move a directory that is in use")
	}
	p := &panel{told: map[string]string{}, calls: map[string]int{}}
	open(t, convoke.Options{Dir: repo.Dir, Models: map[string]model.Model{"*": thinks(p.think)}}, state).review(convoke.Review{}).verdict(review.Pass)
}

func TestReviewsOfOnePartAfterAnotherChangeNothing(t *testing.T) {
	s, p := convene(t, doubleCharge(t).Write("web/a.js", "go()\n"), finds(object{"file": "pay.go", "quote": "total * 2"}))
	of := func(paths ...string) convoke.Review { return convoke.Review{Prove: new(false), Paths: paths} }
	s.review(of("pay.go")).verdict(review.RevisionNeeded)
	p.replies = nil
	s.review(of("web")).verdict(review.Pass)
	for _, r := range []convoke.Review{of("pay.go"), of()} {
		if s.review(r).verdict(review.RevisionNeeded); s.res.Usage.Calls != 0 {
			t.Errorf("nothing has changed, and a review of %q made %d calls", r.Paths, s.res.Usage.Calls)
		}
	}
}

func TestAFixInAnotherFileIsHeardAfterAReviewOfOnlyThatFile(t *testing.T) {
	repo := doubleCharge(t)
	s, p := convene(t, repo, finds(object{"file": "pay.go", "quote": "total * 2"}))
	s.review(convoke.Review{Prove: new(false)}).verdict(review.RevisionNeeded)
	repo.Write("web/halve.js", "halve()\n")
	p.replies["business-critic"] = always(cleanText)
	p.replies["integrator"] = always(rulingText("F1", "fixed"))
	s.review(convoke.Review{Prove: new(false), Paths: []string{"web"}}).verdict(review.Pass)
	s.review(convoke.Review{Prove: new(false)}).verdict(review.Pass)
}

func TestAFreshReviewHearsAFixThatCameWithTheBase(t *testing.T) {
	repo := doubleCharge(t)
	s, p := convene(t, repo, finds(object{"file": "pay.go", "quote": "total * 2"}))
	s.review(convoke.Review{Prove: new(false)}).verdict(review.RevisionNeeded)
	p.replies["business-critic"] = always(cleanText)
	p.replies["integrator"] = always(rulingText("F1", "fixed"))
	fresh := convoke.Review{Prove: new(false), Fresh: true}
	s.review(fresh).verdict(review.RevisionNeeded)
	repo.Write("halve.go", "package pay\n").Git("add", "halve.go")
	repo.Git("commit", "-m", "Halve the total")
	s.review(fresh).verdict(review.Pass)
}
