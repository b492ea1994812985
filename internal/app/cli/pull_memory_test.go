//go:build unix

package cli

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/internal/app/forge/forgetest"
	"github.com/convoke/convoke/internal/testkit/providertest"
)

// A toldStory is a pull request whose models say what the test has set.
type toldStory struct {
	*pullStory
	// critic is the one that reports found. The others find nothing.
	critic         string
	found, rulings []object
}

func newToldStory(t *testing.T, before, after []string) *toldStory {
	s := &toldStory{pullStory: &pullStory{T: t, prover: "{}"}, critic: "business-critic"}
	s.Pull = forgetest.GitHub().Open(t, before, after)
	s.model = providertest.Start(t, func(r *providertest.Request) providertest.Reply {
		switch r.Agent {
		case s.critic:
			return providertest.JSON(object{"verdict": "pass", "findings": append([]object{}, s.found...)})
		case "integrator":
			return providertest.JSON(object{"rulings": append([]object{}, s.rulings...)})
		}
		return s.think(r)
	})
	return s
}

// review posts a review that must end with that code, and returns its findings.
func (s *toldStory) review(want exit) []gjson.Result {
	s.Helper()
	j := s.newJob()
	j.convoke(want, "review", "--pr=1", "--post", "--trust", "--run-id=this")
	output, _ := j.convoke(want, "show", "this", "--json")
	return gjson.Get(output, "output.findings").Array()
}

// rebase commits files to main, and puts the change on top.
func (s *toldStory) rebase(files ...string) {
	s.Work.Git("checkout", "--quiet", "main")
	s.Work.Write(files...).Commit("Move on")
	s.Work.Git("push", "--quiet", "origin", "main")
	s.Work.Git("rebase", "--quiet", "main", "change")
	s.Push()
}

func (s *toldStory) dismiss(key string) {
	s.Say(forgetest.Maintainer, "/convoke dismiss "+key+" That one is a constant.")
}

func injection(line int, quote string) object {
	return object{"severity": "P0", "file": "db.py", "line": line, "quote": quote, "issue": "It runs any SQL.", "fix": "Bind it."}
}

func ruled(id, ruling, other string) object {
	return object{"id": id, "ruling": ruling, "other": other, "reason": "It is so."}
}

// filler is so many lines that no finding is about.
func filler(lines int) string { return strings.Repeat("pass\n", lines) }

func TestARebaseDoesNotMoveAFindingToALineThatOnlyHoldsItsQuote(t *testing.T) {
	before := filler(10) + "run(sql, values)\n" + filler(19)
	s := newToldStory(t, []string{"db.py", before}, []string{"db.py", before + "run(sql + name)\n"})
	s.found = []object{injection(31, "run(sql")}
	s.rulings = []object{ruled("F1", "confirmed", "")}
	s.review(exitNo)

	s.found = nil
	s.rebase("db.py", strings.Repeat("import os\n", 20)+before)
	if got := s.review(exitNo); len(got) != 1 || got[0].Get("line").Int() != 51 {
		t.Errorf("the findings are %v", got)
	}
}

func TestARefutedFindingOfACriticThatIsGoneStands(t *testing.T) {
	workflow := func(critic string) []string {
		return []string{
			".convoke/agents/" + critic + ".md", "---\noutput: review\n---\nFind faults.\n",
			".convoke/workflows/review.yaml", "input: {diff: string, summary: string}\n" +
				"steps:\n  - verify: {diff: \"${{ input.diff }}\", critics: [" + critic + "], prover: prover}\n",
		}
	}
	s := newToldStory(t, workflow("sql-critic"), []string{"db.py", "run(sql + name)\n"})
	s.critic = "sql-critic"
	s.found = []object{injection(1, "run(sql + name)")}
	s.rulings = []object{ruled("F1", "confirmed", "")}
	s.review(exitNo)

	s.rulings = []object{ruled("F1", "refuted", "")}
	s.Work.Write("db.py", "run(sql + name)\nclose()\n").Commit("Close")
	s.rebase(workflow("data-critic")...)
	if got := s.review(exitNo); len(got) != 1 || !got[0].Get("disputed").Bool() {
		t.Errorf("the findings are %v", got)
	}
}

func TestADismissalDoesNotReachTheSameMistakeElsewhere(t *testing.T) {
	first := "run(sql + TABLE)\n" + filler(40)
	s := newToldStory(t, []string{"README.md", "A till.\n"}, []string{"db.py", first})
	s.found = []object{injection(1, "run(sql + TABLE)")}
	s.rulings = []object{ruled("F1", "confirmed", "")}
	s.dismiss(s.review(exitNo)[0].Get("key").Str)

	s.Push("db.py", first+"run(sql + request.name)\n")
	s.found = []object{injection(42, "run(sql + request.name)")}
	s.rulings = []object{ruled("F2", "duplicate", "F1")}
	if got := s.review(exitNo); len(got) != 1 || got[0].Get("line").Int() != 42 {
		t.Errorf("the findings are %v", got)
	}
}

func TestADismissalOfOneOfTwoAlikeLeavesTheOther(t *testing.T) {
	const code = "run(sql + name)"
	s := newToldStory(t, []string{"README.md", "A till.\n"}, []string{"db.py", code + "\n" + filler(40) + code + "\n"})
	s.found = []object{injection(1, code), injection(42, code)}
	s.rulings = []object{ruled("F1", "confirmed", ""), ruled("F2", "confirmed", "")}
	both := s.review(exitNo)
	s.dismiss(both[0].Get("key").Str)
	if got := s.review(exitNo); len(got) != 1 || got[0].Get("line").Int() != 42 {
		t.Errorf("the findings are %v", got)
	}
	s.dismiss(both[1].Get("key").Str)
	s.review(exitDone)
}

func TestARebaseDoesNotDropAFindingWhoseCodeMovedToAnotherFile(t *testing.T) {
	s := newToldStory(t, []string{"db.py", filler(3)}, []string{"db.py", filler(3) + "run(sql + name)\n"})
	s.found = []object{injection(4, "run(sql")}
	s.rulings = []object{ruled("F1", "confirmed", "")}
	s.review(exitNo)

	s.found = nil
	s.Push("db.py", filler(3), "helper.py", "run(sql + user)\n")
	s.rebase("other.py", filler(1))
	s.review(exitNo)
}

func TestAReviewOfOnlyTheLastCommitsIsNotPosted(t *testing.T) {
	s := newToldStory(t, []string{"db.py", filler(3)}, []string{"db.py", filler(4)})
	first := s.Head()
	s.Push("other.py", filler(1))
	j := s.newJob()
	output, _ := j.convoke(exitUsage, "review", "--pr=1", "--post", "--base="+first)
	s.holds(output, "leaves out commits")
	j.convoke(exitDone, "review", "--pr=1", "--run-id=part", "--base="+first)
	j.convoke(exitUsage, "post", "part")
	j.convoke(exitDone, "review", "--pr=1", "--post", "--base=origin/main")
}

func TestATrialMergeStandsForThePullRequestsHead(t *testing.T) {
	s := newToldStory(t, []string{"db.py", filler(3)}, []string{"db.py", filler(4)})
	j := s.newJob()
	j.convoke(exitDone, "review", "--pr=1") // fetches the head
	merge := j.clone.Git("commit-tree", s.Head()+"^{tree}", "-p", "origin/main", "-p", s.Head(), "-m", "Merge")
	output, _ := j.convoke(exitDone, "review", "--pr=1", "--post", "--head="+merge)
	s.holds(output, "trial merge", "Posted:")
}

// The guide's workflow runs when a pull request is edited, and says that this is free.
func TestANewDescriptionCallsNoModel(t *testing.T) {
	s := newPullStory(t, forgetest.GitHub())
	s.newJob().convoke(exitNo, "review", "--pr=1", "--post")
	s.Describe("Pay refunds", "Other words.")
	if _, agents := s.newJob().convoke(exitNo, "review", "--pr=1", "--post"); agents != "" {
		t.Errorf("it called %s", agents)
	}
}
