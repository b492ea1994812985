package builtin_test

import (
	"encoding/json"
	"strings"
	"testing"

	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/tools/sandbox/sandboxtest"
)

var (
	clean   = ct.Say(`{"findings": [], "verdict": "pass"}`)
	done    = ct.Say("Done.")
	planned = ct.Say(`{"goal": "Try more.", "files_to_change": [], "acceptance_criteria": ["Five tries."], "constraints": [], "open_questions": []}`)
)

func sized(size string) ct.Turn { return ct.JSON(object{"reason": "So.", "size": size}) }

func edits(path, old, replacement string) ct.Turn {
	return ct.Call("edit", object{"path": path, "old": old, "new": replacement})
}

func creates(path, content string) ct.Turn {
	return ct.Call("write", object{"path": path, "content": content})
}

func blocks(file, quote, issue string) ct.Turn {
	return ct.JSON(object{"verdict": "revision_needed", "findings": []object{
		{"severity": "P0", "file": file, "quote": quote, "issue": issue, "fix": "Mend it."},
	}})
}

func rules(ruling string) ct.Turn {
	return ct.JSON(object{"rulings": []object{{"id": "F1", "ruling": ruling, "reason": "Seen."}}})
}

func TestImplementSkipsThePlanAndThreeCriticsForATrivialTask(t *testing.T) {
	repo := project(t)
	var got review.Result
	rt, _, res := run(t, repo, ct.Script{
		"task-sorter":     {sized("trivial")},
		"maker":           {edits("pay.go", "offen", "often").When("Fix the typo."), done},
		"business-critic": {clean.When("Fix the typo.").When("how often")},
	}, "implement", "Fix the typo.", &got)
	equal(t, got.Verdict, review.Pass)
	if _, err := rt.Apply(t.Context(), res.Run); err != nil || !strings.Contains(repo.Read("pay.go"), "how often") {
		t.Errorf("apply gave %v, and left %q", err, repo.Read("pay.go"))
	}
}

func TestImplementPlansMakesAndRevises(t *testing.T) {
	var got review.Result
	run(t, project(t), ct.Script{
		"task-sorter":        {sized("normal")},
		"planner":            {planned},
		"maker":              {edits("pay.go", "= 3", "= 4").When("Five tries."), done, edits("pay.go", "= 4", "= 5").When("One short."), done},
		"business-critic":    {blocks("pay.go", "Retries = 4", "One short.").When("Five tries."), clean.When("= 5")},
		"security-critic":    {clean, clean},
		"performance-critic": {clean, clean},
		"overdesign-critic":  {clean, clean},
		"integrator":         {rules("confirmed"), rules("fixed")},
	}, "implement", "Try five times.", &got)
	equal(t, []any{got.Verdict, got.Rounds, len(got.Fixed)}, []any{review.Pass, 2, 1})
}

func TestImplementThatOnlyMovesAFilePasses(t *testing.T) {
	sandboxtest.Need(t, "sh")
	repo := project(t).Write(".convoke/guard.yaml", "always_allow: [shell]")
	var got review.Result
	run(t, repo, ct.Script{
		"task-sorter":     {sized("trivial")},
		"maker":           {ct.Call("shell", map[string]any{"command": "mv pay.go till.go"}), done},
		"business-critic": {ct.Say(`{"findings": [], "verdict": "pass"}`)},
	}, "implement", "Rename it.", &got)
	equal(t, got.Moved, []string{"till.go"})
	if got.Verdict != review.Pass {
		t.Errorf("%+v", got)
	}
}

func TestImplementThatChangesNothingDoesNotPass(t *testing.T) {
	for name, script := range map[string]ct.Script{
		"from the start":      {"maker": {done}},
		"but for a lock file": {"maker": {ct.Call("write", map[string]any{"path": "package-lock.json", "content": "{}\n"}), done}},
		"by taking its change back": {
			"maker":           {edits("pay.go", "= 3", "= 4"), done, edits("pay.go", "= 4", "= 3"), done},
			"business-critic": {blocks("pay.go", "Retries = 4", "One short.")},
			"integrator":      {rules("confirmed"), rules("fixed")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			script["task-sorter"] = []ct.Turn{sized("trivial")}
			var got review.Result
			run(t, project(t), script, "implement", "Try five times.", &got)
			if got.Verdict != review.RevisionNeeded || len(got.Findings) != 1 || !strings.Contains(got.Findings[0].Issue, "No file was changed") {
				t.Errorf("%+v", got)
			}
		})
	}
}

type product struct {
	Verdict, Progress string
	Features          []struct {
		Category, Description string
		Steps                 []string
		Passes                bool
	}
}

func (p product) passes() (all []bool) {
	for _, f := range p.Features {
		all = append(all, f.Passes)
	}
	return all
}

func sprints(goals ...string) ct.Turn {
	list := []object{}
	for _, goal := range goals {
		list = append(list, object{"goal": goal, "features": []object{{"category": "functional", "description": goal, "steps": []string{"Try it."}}}})
	}
	return ct.JSON(object{"spec": "A counter.", "sprints": list})
}

func proposes(term string) ct.Turn { return ct.JSON(object{"done_when": []string{term}}) }

func TestBuildCommitsEachSprintAndTakesPassesFromTheVerdictAlone(t *testing.T) {
	repo := project(t)
	stuck := blocks("reset.txt", "stub", "Reset leaks [masked:github-pat].")
	var got product
	rt, _, res := run(t, repo, ct.Script{
		"build-planner":      {sprints("Count", "Undo", "Reset")},
		"build-proposer":     {proposes("It works."), proposes("It shows 1.").When("Too vague."), proposes("It shows 0."), proposes("It clears.")},
		"build-terms-critic": {blocks("", "It works.", "Too vague."), clean, clean, clean},
		"build-generator": {
			creates("count.txt", "1\n").When("It shows 1."), ct.Say("Counting is in count.txt."),
			ct.Say("Undo passes.").When("Counting is in count.txt."),
			creates("reset.txt", "stub\n").And("write", object{"path": "convoke-build/features.json", "content": `[{"passes": true}]`}), done, done, done,
		},
		"build-evaluator": {clean.When("It shows 1."), stuck, clean, clean},
		"integrator":      {rules("confirmed"), rules("fixed"), rules("confirmed"), rules("confirmed"), rules("confirmed")},
	}, "build", "A counter.", &got)

	equal(t, []any{got.Verdict, got.passes()}, []any{"revision_needed", []bool{true, false, false}})
	if err := rt.Branch(t.Context(), res.Run, "built"); err != nil {
		t.Fatal(err)
	}
	equal(t, repo.Git("log", "--format=%s", "main..built"), "Sprint 3: Reset (not passing)\nSprint 2: Undo (not passing)\nSprint 1: Count")
	var file product
	if err := json.Unmarshal([]byte(repo.Git("show", "built:convoke-build/features.json")), &file); err != nil {
		t.Fatal(err)
	}
	equal(t, file.Features, got.Features)
	progress := repo.Git("show", "built:convoke-build/progress.md")
	for _, want := range []string{"## Sprint 1: Count\n\nPassed.", "Failed: no file was changed that can be tried.", "- P0 Reset leaks"} {
		if !strings.Contains(progress, want) {
			t.Errorf("the progress file lacks %q:\n%s", want, progress)
		}
	}
}

func TestBuildWithNoSprintDoesNotPass(t *testing.T) {
	var got product
	run(t, project(t), ct.Script{"build-planner": {sprints()}}, "build", "Nothing.", &got)
	equal(t, got.Verdict, "revision_needed")
}
