package engine_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convoke/convoke"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/internal/tools/sandbox"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// needs skips a test that runs code, if a program for that is missing.
func needs(t *testing.T, programs ...string) {
	t.Helper()
	missing := ""
	if sandbox.New(sandbox.Options{}).Backend() != sandbox.Bubblewrap {
		missing = "bubblewrap"
	}
	for _, name := range programs {
		if _, err := exec.LookPath(name); err != nil {
			missing = name
		}
	}
	if missing != "" && os.Getenv("CONVOKE_TEST_ALL") != "" {
		t.Fatal("this test needs " + missing)
	} else if missing != "" {
		t.Skip("this test needs " + missing)
	}
}

// evidence sums a review's findings up.
func evidence(t *testing.T, got review.Result, want string) {
	t.Helper()
	var all []string
	for _, f := range got.Findings {
		told := fmt.Sprintf("%s %s:%d %s", f.Severity, f.File, f.Line, f.Evidence)
		for mark, has := range map[string]bool{" advice": f.Advice, " disputed": f.Disputed, " tested": f.Tested} {
			if has {
				told += mark
			}
		}
		all = append(all, told)
	}
	if told := strings.Join(all, "; "); told != want {
		t.Errorf("got  %s\nwant %s\nin %s", told, want, encode(got))
	}
}

// doubleScript returns a repository in which a script has come to print 4 in place of 2.
func doubleScript(t *testing.T) *gittest.Repo {
	return committed(t, "due.sh", "total=2\necho $total\n").Write("due.sh", "total=2\necho $((total * 2))\n")
}

const testsDue = `test "$(sh due.sh)" = 2 || { echo "want 2"; exit 1; }`

// proves returns replies in which a critic finds the doubling, and the prover gives this proof.
func proves(proof object) map[string]func(*model.Request) model.Reply {
	replies := finds(object{"file": "due.sh", "quote": "echo $((total * 2))"})
	replies["prover"] = always(encode(proof))
	return replies
}

func edit(path, old, replacement string) []object {
	return []object{{"path": path, "old": old, "new": replacement}}
}

func TestOnlyConvokesOwnRunsProveAFinding(t *testing.T) {
	needs(t)
	script := []object{{"path": "proof/check.sh", "content": testsDue}}
	outside := filepath.Join(t.TempDir(), "escaped")
	const proven, asItWas = "P0 due.sh:2 proven", "P0 due.sh:2 confirmed"
	for name, c := range map[string]struct {
		proof object
		want  string
	}{
		"it succeeds on the base":    {object{"files": script, "command": "sh proof/check.sh"}, proven},
		"it succeeds with its fix":   {object{"command": testsDue, "fix": edit("due.sh", "* 2", "* 1")}, proven + " tested"},
		"its fix does not work":      {object{"command": testsDue, "fix": edit("due.sh", "* 2", "* 3")}, proven},
		"its fix does not apply":     {object{"command": testsDue, "fix": edit("due.sh", "* 9", "* 1")}, proven},
		"no command":                 {object{"files": script}, asItWas},
		"it always fails":            {object{"command": "exit 1", "fix": edit("due.sh", "* 2", "* 1")}, asItWas},
		"it never fails":             {object{"command": "true"}, asItWas},
		"its fix edits the proof":    {object{"files": []object{{"path": "p.sh", "content": "exit 1"}}, "command": "sh p.sh", "fix": edit("./p.sh", "1", "0")}, asItWas},
		"its fix edits a test":       {object{"command": "sh tests/old.sh", "fix": edit("tests/old.sh", "1", "0")}, asItWas},
		"it replaces the code":       {object{"files": []object{{"path": "due.sh", "content": "echo 2"}}, "command": testsDue}, asItWas},
		"it leaves a mark":           {object{"command": "test -e /tmp/mark -o -e mark || { touch /tmp/mark mark; exit 1; }"}, asItWas},
		"it hangs on the change":     {object{"command": testsDue[:strings.Index(testsDue, "{")] + "sleep 600"}, asItWas},
		"it floods on the change":    {object{"command": testsDue[:strings.Index(testsDue, "{")] + "{ yes; exit 1; }"}, asItWas},
		"its file is outside":        {object{"files": []object{{"path": "../../x", "content": ""}}, "command": testsDue}, asItWas},
		"it writes outside":          {object{"command": "echo x >" + outside}, asItWas},
		"a rule forbids its command": {object{"command": "uname; " + testsDue}, asItWas},
	} {
		t.Run(name, func(t *testing.T) {
			repo := doubleScript(t).Write(".convoke/guard.yaml", "forbidden: [{tool: shell, command: uname}]", "tests/old.sh", "exit 1")
			if strings.Contains(name, "hangs") {
				repo.Write(".convoke/config.yaml", "limits: {time: 1s}")
			}
			s, _ := convene(t, repo, proves(c.proof))
			got := s.review(convoke.Review{}).is(journal.StatusDone).verdict(review.RevisionNeeded)
			evidence(t, got, c.want)
			if f := got.Findings[0]; (f.Proof != nil) != (c.want != asItWas) || f.Proof != nil && !strings.Contains(f.Proof.Output, "want 2") {
				t.Errorf("the proof is %s", encode(f.Proof))
			} else if f.Tested && *f.Suggestion != "echo $((total * 1))" {
				t.Errorf("the suggestion is %q", *f.Suggestion)
			}
			if _, err := os.Stat(outside); err == nil || s.res.Edited || strings.Contains(repo.Git("status", "--short"), "mark") {
				t.Errorf("the proof left its copy")
			}
		})
	}
}

func TestProofsNeedNoConfiguration(t *testing.T) {
	t.Run("Go", func(t *testing.T) {
		needs(t, "go")
		repo := committed(t, "go.mod", "module pay\n\ngo 1.22\n", "pay.go", "package main\n\nvar due = 2\n").Write("pay.go", "package main\n\nvar due = 2 * 2\n")
		// A program with no imports builds in a moment, even from an empty cache.
		provesIn(t, repo, "pay.go", "2 * 2", "main.go", `package main; func main() { if due != 2 { panic("want 2") } }`, "go run .")
	})
	t.Run("Python, with the project installed as editable", func(t *testing.T) {
		needs(t, "python3")
		repo := committed(t, ".gitignore", ".venv\n", "src/pay.py", "import rate\ndue = rate.RATE\n").Write("src/pay.py", "import rate\ndue = rate.RATE * 2\n")
		if out, err := exec.CommandContext(t.Context(), "python3", "-m", "venv", "--without-pip", repo.Path(".venv")).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		packages, _ := filepath.Glob(repo.Path(".venv/lib/*/site-packages"))
		gittest.At(t, packages[0]).Write("rate.py", "RATE = 2\n", "pay.pth", repo.Path("src")+"\n")
		provesIn(t, repo, "src/pay.py", "RATE * 2", "check.py", "import pay\nassert pay.due == 2, 'want 2'", "python check.py")
	})
	t.Run("Node", func(t *testing.T) {
		needs(t, "node")
		repo := committed(t, ".gitignore", "node_modules\n", "web/pay.js", "exports.due = require('rate')\n")
		repo.Write("web/pay.js", "exports.due = require('rate') * 2\n", "web/node_modules/rate/index.js", "module.exports = 2\n")
		provesIn(t, repo, "web/pay.js", "* 2", "web/check.js", "require('assert').equal(require('./pay').due, 2, 'want 2')", "node web/check.js")
	})
}

func provesIn(t *testing.T, repo *gittest.Repo, file, quote, path, content, command string) {
	replies := finds(object{"file": file, "quote": quote})
	replies["prover"] = always(encode(object{"files": []object{{"path": path, "content": content}}, "command": command}))
	s, _ := convene(t, repo, replies)
	if f := s.review(convoke.Review{}).verdict(review.RevisionNeeded).Findings[0]; f.Proof == nil || !strings.Contains(f.Proof.Output, "want 2") {
		t.Errorf("the finding is %s", encode(f))
	}
}

func TestOneLineSaysWhyProofsAreOff(t *testing.T) {
	needs(t)
	repo := doubleScript(t)
	diff := repo.Git("diff") + "\n"
	for want, r := range map[string]convoke.Review{
		"turned off":     {Prove: new(false)},
		"quick":          {Quick: true},
		"someone else":   {Diff: &diff},
		"--prove":        {Untrusted: true},
		"Apply it first": {Diff: new(strings.Replace(diff, "total=2", "total=3", 1)), Prove: new(true)},
	} {
		s, p := convene(t, repo, proves(object{"command": testsDue}))
		if got := s.review(r).verdict(review.RevisionNeeded); strings.Count(fmt.Sprint(got.Notes), "Proofs") != 1 || !strings.Contains(got.Notes[len(got.Notes)-1], want) || p.calls["prover"] > 0 {
			t.Errorf("the notes are %q, want %q; the calls are %v", got.Notes, want, p.calls)
		}
	}
}

func TestSomeoneElsesCodeWritesToNoCacheThatAnotherRunReads(t *testing.T) {
	needs(t)
	repo := doubleScript(t)
	const marks = `cat "$XDG_CACHE_HOME/mark"; echo "was here" >"$XDG_CACHE_HOME/mark"; `
	s, _ := convene(t, repo, proves(object{"command": marks + testsDue, "fix": edit("due.sh", "* 2", "* 1")}))
	untrusted := convoke.Review{Untrusted: true, Prove: new(true)}
	saved := convoke.Review{Diff: new(repo.Git("diff") + "\n"), Prove: new(true)}
	var saw []bool
	for _, r := range []convoke.Review{untrusted, saved, {}, {}} {
		r.Fresh = true
		proof := s.review(r).verdict(review.RevisionNeeded).Findings[0].Proof
		saw = append(saw, strings.Contains(proof.Output, "was here"))
	}
	if fmt.Sprint(saw) != "[false false false true]" {
		t.Errorf("these runs saw the mark of an earlier one: %v", saw)
	}
}

func TestWhatBlocks(t *testing.T) {
	needs(t)
	for name, c := range map[string]struct {
		settings, severity, command string
		review                      convoke.Review
		verdict                     review.Verdict
		want                        string
	}{
		"an unproven P0 is advice": {"", "P0", "", convoke.Review{RequireProof: new(true)}, review.Pass, "P0 due.sh:2 confirmed advice"},
		"so says review.yaml":      {"require_proof: true", "P0", "", convoke.Review{}, review.Pass, "P0 due.sh:2 confirmed advice"},
		"the flag wins":            {"require_proof: true", "P0", "", convoke.Review{RequireProof: new(false)}, review.RevisionNeeded, "P0 due.sh:2 confirmed"},
		"a proven P0 blocks":       {"require_proof: true", "P0", testsDue, convoke.Review{}, review.RevisionNeeded, "P0 due.sh:2 proven"},
		"a proven P1 does not":     {"", "P1", testsDue, convoke.Review{}, review.Pass, "P1 due.sh:2 proven"},
		"unless it is to":          {"fail_on: p1", "P1", "", convoke.Review{}, review.RevisionNeeded, "P1 due.sh:2 confirmed"},
		"nothing blocks":           {"fail_on: P1", "P0", "", convoke.Review{FailOn: "None"}, review.Pass, "P0 due.sh:2 confirmed"},
	} {
		t.Run(name, func(t *testing.T) {
			replies := finds(object{"severity": c.severity, "file": "due.sh", "quote": "total * 2"})
			replies["prover"] = always(encode(object{"command": c.command}))
			s, _ := convene(t, doubleScript(t).Write(".convoke/review.yaml", c.settings), replies)
			evidence(t, s.review(c.review).verdict(c.verdict), c.want)
		})
	}
}

func TestAProversOutageChangesNoFindingAndIsNeverAPass(t *testing.T) {
	needs(t)
	p := &panel{replies: proves(nil), told: map[string]string{}, calls: map[string]int{}}
	m := &mind{think: func(r *model.Request) (model.Reply, error) {
		if r.Agent == "prover" {
			return model.Reply{}, &model.Error{Class: model.NotFound, Message: "no such model"}
		}
		return p.think(r), nil
	}}
	s := tellWith(t, m, convoke.Options{Dir: doubleScript(t).Dir})
	evidence(t, s.review(convoke.Review{}).is(journal.StatusDone).verdict(review.RevisionNeeded), "P0 due.sh:2 confirmed")
	s.review(convoke.Review{RequireProof: new(true)}).is(journal.StatusFailed).verdict(review.Incomplete)
}

func TestUnderFixAProofChecksTheMakersWork(t *testing.T) {
	needs(t)
	replies := proves(object{"command": testsDue})
	found := replies["business-critic"]
	replies["business-critic"] = func(r *model.Request) model.Reply {
		if strings.Contains(r.Key, "round-1") {
			return found(r)
		}
		return says(cleanText)
	}
	replies["integrator"] = func(r *model.Request) model.Reply {
		if strings.Contains(r.Key, "round-1") {
			return says(rulingText("F1", "confirmed"))
		}
		return says(rulingText("F1", "fixed"))
	}
	replies["maker"] = func(r *model.Request) model.Reply {
		switch {
		case turn(r) > 1:
			return says("Done.")
		case strings.Contains(r.Key, "round-1"):
			return uses("edit", `{"path": "due.sh", "old": "* 2", "new": "* 3"}`)
		}
		return uses("edit", `{"path": "due.sh", "old": "* 3", "new": "* 1"}`)
	}
	s, p := convene(t, doubleScript(t), replies)
	if got := s.review(convoke.Review{Fix: true}).verdict(review.Pass); got.Rounds != 3 || len(got.Fixed) != 1 || !strings.Contains(p.told["maker"], testsDue) {
		t.Errorf("the review is %s", s.res.Output)
	}
}

func TestARefutedP0GoesBackToItsCriticOnce(t *testing.T) {
	for reply, want := range map[string]string{
		cleanText:     "",
		doubleText:    "P0 pay.go:3 unverified disputed",
		"No comment.": "P0 pay.go:3 unverified disputed",
		`{"verdict": "revision_needed", "findings": []}`: "P0 pay.go:3 unverified disputed",
	} {
		appeals := 0
		s, _ := convene(t, doubleCharge(t), map[string]func(*model.Request) model.Reply{
			"integrator": always(rulingText("F1", "refuted")),
			"business-critic": func(r *model.Request) model.Reply {
				if !strings.Contains(r.Messages[0].Text, "Seen.") {
					return says(doubleText)
				}
				if turn(r) == 1 {
					appeals++
				}
				return says(reply)
			},
		})
		verdict := review.RevisionNeeded
		if want == "" {
			verdict = review.Pass
		}
		got := s.review(convoke.Review{}).is(journal.StatusDone).verdict(verdict)
		if evidence(t, got, want); appeals != 1 || len(got.Findings)+len(got.Dismissed) != 1 {
			t.Errorf("after %d appeals: %s", appeals, s.res.Output)
		}
	}
}

func TestAnObjectionWithNoFindingIsNeverAPass(t *testing.T) {
	const objection = `{"verdict": "revision_needed", "findings": []}`
	s, _ := convene(t, doubleCharge(t), map[string]func(*model.Request) model.Reply{"business-critic": always(objection)})
	s.review(convoke.Review{}).fails(journal.FailIncomplete, "there is no finding").verdict(review.Incomplete)

	s, _ = convene(t, doubleCharge(t), map[string]func(*model.Request) model.Reply{"business-critic": func(r *model.Request) model.Reply {
		if turn(r) == 1 {
			return says(objection)
		}
		return says(doubleText)
	}})
	s.review(convoke.Review{}).verdict(review.RevisionNeeded)
}

func TestAddedCredentialsAndExecutablesAreReported(t *testing.T) {
	other := githubToken[:len(githubToken)-4] + "Zq7x"
	repo := committed(t, "old.py", "token = '"+other+"'\n")
	repo.Write("pay.py", "import os\ntoken = '"+githubToken+"'\n", "old.py", "renamed = '"+other+"'\n",
		"tool", "\x7fELF"+strings.Repeat("\x00\x01", 200), "logo.png", "\x89PNG"+strings.Repeat("\x00\x01", 200), "run.sh", "#!/bin/sh\n",
		"notes.md", "A mask looks like [masked:github-pat].\n", "db_test.py", "URL = 'postgres://user:password@localhost'\n")
	s, p := convene(t, repo, nil)
	evidence(t, s.review(convoke.Review{RequireProof: new(true)}).verdict(review.RevisionNeeded), "P0 pay.py:2 reported; P1 tool:0 reported")
	s.holdsNo(githubToken)
	p.briefed(t, "!real secret")
	if p.calls["integrator"]+p.calls["prover"] > 0 {
		t.Errorf("the calls are %v", p.calls)
	}
}

func TestAnAnalysersResultsOnChangedLinesAreFindings(t *testing.T) {
	needs(t)
	sarif := func(uri string, line int, rest string) string {
		return fmt.Sprintf(`{"ruleId": "R1", "message": {"text": "Bad."}, "locations": [{"physicalLocation": {"artifactLocation": {"uri": %q}, "region": {"startLine": %d}}}]%s}`, uri, line, rest)
	}
	run := func(results ...string) string { return `{"runs": [{"results": [` + strings.Join(results, ",") + `]}]}` }
	manyOld := strings.Repeat(strings.Replace(sarif("other.py", 1, ""), "Bad.", strings.Repeat("Bad. ", 190), 1)+",", 10_000)
	const failed = "P0 :0 reported"
	for name, c := range map[string]struct{ format, report, exit, want string }{
		"SARIF": {"sarif", run(sarif("file://HERE/my%20pay.py", 2, `, "level": "error"`), sarif("my%20pay.py", 2, ""), sarif("my pay.py", 1, `, "level": "error"`),
			sarif("other.py", 1, ""), sarif("my pay.py", 2, `, "suppressions": [{"kind": "inSource"}]`)), "1", "P0 my pay.py:2 reported; P1 my pay.py:2 reported"},
		"rdjson": {"rdjson", `{"severity": "ERROR", "diagnostics": [{"message": "Bad.", "location": {"path": "HERE/my pay.py", "range": {"start": {"line": 1}, "end": {"line": 2}}}}]}`,
			"1", "P0 my pay.py:1 reported"},
		"more results than a step may get": {"sarif", run(manyOld + sarif("my pay.py", 2, `, "level": "error"`)), "1", "P0 my pay.py:2 reported"},

		"only old results":   {"sarif", run(sarif("my pay.py", 1, `, "level": "error"`)), "1", ""},
		"clean":              {"sarif", run(), "0", ""},
		"it crashed":         {"sarif", run(), "2", failed},
		"it printed nothing": {"sarif", "", "0", failed},
		"the other format":   {"rdjson", run(sarif("my pay.py", 2, "")), "0", failed},
	} {
		t.Run(name, func(t *testing.T) {
			repo := committed(t, "my pay.py", "one\n", "other.py", "one\n", "report", c.report,
				"lint.sh", `echo working >&2; sed "s|HERE|$PWD|" report; exit `+c.exit,
				".convoke/config.yaml", "tools: {lint: {run: [sh, lint.sh], format: "+c.format+"}}")
			s, _ := convene(t, repo.Write("my pay.py", "one\ntwo\n"), nil)
			verdict := review.RevisionNeeded
			if c.want == "" {
				verdict = review.Pass
			}
			evidence(t, s.review(convoke.Review{Checks: []string{"lint"}}).verdict(verdict), c.want)
		})
	}
}

func TestAQuickCriticIsAskedOneQuestionAndRepliesInShort(t *testing.T) {
	const before = "def load(db, id):\n    a = 1\n    b = 2\n    return db.query(id)\n\n\ndef idle():\n    return 'unused'\n\n\nA = 1\nB = 2\nC = 3\n"
	finding := func(quote string) []object { return []object{{"issue": "Slow.", "quote": quote, "severity": "P0"}} }
	for name, c := range map[string]struct {
		replies []object
		want    string
	}{
		"a defect":           {[]object{{"answer": "Yes.", "defect": true, "findings": finding("load(db, 1)")}}, "P0 a.py:14 unverified"},
		"a loose quote":      {[]object{{"answer": "Yes.", "defect": true, "findings": finding("load(...)")}}, "P0 a.py:0 unverified"},
		"remarks after a no": {[]object{{"answer": "No.", "defect": false, "findings": finding("load(db, 1)")}}, ""},
		"a yes and no finding": {[]object{
			{"answer": "Yes.", "defect": true, "findings": []object{}},
			{"answer": "Yes.", "defect": true, "findings": finding("load(db, 1)")},
		}, "P0 a.py:14 unverified"},
	} {
		t.Run(name, func(t *testing.T) {
			critic := func(r *model.Request) model.Reply {
				asked := r.Messages[0]
				if !strings.Contains(asked.Shared, "\n C = 3\n+D = load(db, 1)\n") || !strings.Contains(asked.Shared, "db.query(id)") ||
					strings.Contains(asked.Shared, "unused") || strings.Contains(asked.Text, "\n") || strings.Contains(r.System, "schema") {
					t.Errorf("it is told:\n%s\n%s\n%s", r.System, asked.Shared, asked.Text)
				}
				return says(encode(c.replies[len(r.Messages)/2]))
			}
			repo := committed(t, "a.py", before).Write("a.py", before+"D = load(db, 1)\n")
			s, _ := convene(t, repo, map[string]func(*model.Request) model.Reply{"performance-critic": critic})
			verdict := review.RevisionNeeded
			if c.want == "" {
				verdict = review.Pass
			}
			evidence(t, s.review(convoke.Review{Quick: true}).verdict(verdict), c.want)
		})
	}
}

func TestAQuickReviewIsOneTurnForEachLensWithNoTools(t *testing.T) {
	once := func(r *model.Request) model.Reply {
		if len(r.Tools) > 0 {
			t.Errorf("%s has tools", r.Agent)
		}
		return says(doubleText)
	}
	s, p := convene(t, doubleCharge(t), map[string]func(*model.Request) model.Reply{"business-critic": once, "security-critic": once})
	evidence(t, s.review(convoke.Review{Quick: true}).verdict(review.RevisionNeeded), "P0 pay.go:3 unverified")
	if got := fmt.Sprint(p.calls); got != "map[business-critic:1 overdesign-critic:1 performance-critic:1 security-critic:1]" {
		t.Errorf("the calls are %s", got)
	}
}

func TestTheProverIsShownOnlyItsFindingsFileUnlessThatIsOutsideTheChange(t *testing.T) {
	for file, quote := range map[string]string{"due.sh": "echo $((total * 2))", "bill.sh": "sh due.sh"} {
		repo := committed(t, "due.sh", "total=2\necho $total\n", "bill.sh", "sh due.sh\n")
		repo.Write("due.sh", "total=2\necho $((total * 2))\n", "after.sh", "echo first\n", "later.sh", "echo last\n")
		replies := finds(object{"file": file, "quote": quote})
		replies["prover"] = always("{}")
		s, p := convene(t, repo, replies)
		s.review(convoke.Review{Prove: new(true)}).verdict(review.RevisionNeeded)
		whole := file == "bill.sh"
		for text, want := range map[string]bool{"2+| echo $((total * 2))": true, "later.sh +1": true, "echo first": whole, "echo last": whole} {
			if strings.Contains(p.told["prover"], text) != want {
				t.Errorf("for a finding in %s, %q should be shown: %v, in\n%s", file, text, want, p.told["prover"])
			}
		}
	}
}
