//go:build unix

package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/internal/app/forge/forgetest"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/internal/testkit/providertest"
)

const (
	refundBefore = "def refund(order, gateway):\n    gateway.pay(order.card, order.paid)\n    order.refunded = True\n"
	refundAfter  = "def refund(order, gateway):\n    amount = order.paid + order.fee\n    gateway.pay(order.card, amount)\n    order.refunded = True\n"
	limitBefore  = "def allowed(order):\n    return order.age_days <= 30\n"
	limitAfter   = "def allowed(order):\n    return order.age_days <= 365\n"

	feeIssue   = "The fee is added to the refund, so `refund` pays back more than the customer paid."
	limitIssue = "Orders can now be refunded for a year, and not for 30 days."
)

// A pullStory is a pull request with two defects, and a model that finds each while it is there.
type pullStory struct {
	*testing.T
	*forgetest.Pull
	model *providertest.Server
	// prover is the prover's reply.
	prover string
}

func newPullStory(t *testing.T, f forgetest.Forge) *pullStory {
	s := &pullStory{T: t, prover: "{}"}
	s.Pull = f.Open(t, []string{"refund.py", refundBefore, "limit.py", limitBefore}, []string{"refund.py", refundAfter, "limit.py", limitAfter})
	s.model = providertest.Start(t, s.think)
	return s
}

type object = map[string]any

func (s *pullStory) think(r *providertest.Request) providertest.Reply {
	switch r.Agent {
	case "planner":
		return providertest.Say(`{"goal": "Refund.", "files_to_change": [], "acceptance_criteria": [], "constraints": [], "open_questions": []}`)
	case "prover":
		return providertest.Say(s.prover)
	case "integrator":
		return providertest.JSON(object{"rulings": rulings(r.Prompt())})
	}
	findings := []object{}
	for _, f := range []object{
		{"file": "refund.py", "quote": "amount = order.paid + order.fee", "issue": feeIssue, "fix": "Take the fee off.", "suggestion": "    amount = order.paid - order.fee"},
		{"file": "limit.py", "quote": "return order.age_days <= 365", "issue": limitIssue, "fix": "Keep the limit of 30 days."},
	} {
		added := regexp.MustCompile(`(?m)^[ \d]*\+[ \d]*\| *` + regexp.QuoteMeta(f["quote"].(string)))
		f["severity"] = "P0"
		if r.Agent == "business-critic" && added.MatchString(r.Prompt()) {
			findings = append(findings, f)
		}
	}
	return providertest.JSON(object{"verdict": "pass", "findings": findings})
}

// rulings confirms each finding, unless it is the fee's and that is now taken off.
func rulings(prompt string) []object {
	all := []object{}
	for _, m := range regexp.MustCompile(`(?m)^(F\d+) P0 (\S+)`).FindAllStringSubmatch(prompt, -1) {
		ruling := object{"id": m[1], "ruling": "confirmed", "reason": "It is so."}
		if m[2] == "refund.py" && strings.Contains(prompt, "order.paid - order.fee") {
			ruling = object{"id": m[1], "ruling": "fixed", "reason": "The fee is now taken off."}
		}
		all = append(all, ruling)
	}
	return all
}

// A job is a machine in CI: a new shallow clone of main, and an empty state directory.
type job struct {
	*pullStory
	clone *gittest.Repo
	env   map[string]string
}

func (s *pullStory) newJob() *job {
	env := map[string]string{"HOME": s.TempDir(), "ANTHROPIC_BASE_URL": s.model.URL, "ANTHROPIC_API_KEY": "key-of-the-test", "OLLAMA_HOST": s.model.URL}
	maps.Copy(env, s.Env(forgetest.Bot))
	return &job{pullStory: s, clone: s.Clone(), env: env}
}

// convoke runs the command, which must end with that code. It returns all that it
// printed, and the agents that called a model.
func (j *job) convoke(want exit, args ...string) (output, agents string) {
	j.Helper()
	before := len(j.model.Requests())
	var out bytes.Buffer
	a := &app{stdout: &out, stderr: &out, getenv: func(name string) string { return j.env[name] }}
	if got := a.execute(j.Context(), append([]string{"-C", j.clone.Dir}, args...)); got != want {
		j.Fatalf("convoke %s ended with %d, want %d:\n%s", args, got, want, &out)
	}
	for _, r := range j.model.Requests()[before:] {
		agents += r.Agent + " "
	}
	return out.String(), agents
}

// holds checks that text has each part. One that starts with ! must be absent.
func (s *pullStory) holds(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if part, absent := strings.CutPrefix(part, "!"); strings.Contains(text, part) == absent {
			s.Errorf("absent: %v, %q, in:\n%s", absent, part, text)
		}
	}
}

// shows checks that the pull request has one summary, two threads and this status.
func (s *pullStory) shows(status string, inSummary ...string) {
	s.Helper()
	s.holds(s.Summary().Body, inSummary...)
	if _, threads := s.Posted(); len(threads) != 2 || s.Status(s.Head()) != status {
		s.Fatalf("the status is %q, want %q, and the threads are %+v", s.Status(s.Head()), status, threads)
	}
}

func TestAReviewLivesInItsPullRequest(t *testing.T) {
	forgetest.Each(t, func(t *testing.T, f forgetest.Forge) {
		s := newPullStory(t, f)
		review := func(want exit, pr string) (output, agents string) {
			t.Helper()
			return s.newJob().convoke(want, "review", "--pr", pr, "--post")
		}

		// The pull request gets its findings.
		output, _ := review(exitNo, "1")
		s.holds(output, "2 P0", "Posted: "+s.URL)
		s.holds(s.model.Requests()[0].Prompt()+s.model.Requests()[1].Prompt(), "Customers can now get their money back.")
		s.shows("failure", "2 P0")
		s.holds(s.Thread("The fee").Body, "order.paid - order.fee")

		// A second push mends one. The critics do not see the other again, and it stands.
		s.Push("refund.py", strings.Replace(refundAfter, "+", "-", 1))
		review(exitNo, s.URL+"/files")
		s.shows("failure", "1 P0", "still stands", "1 fixed")
		if c := s.Thread("The fee"); c.Resolved != f.Resolves || !strings.Contains(c.Body, "Fixed in") {
			t.Errorf("the mended finding's thread is %+v", c)
		}

		// An outsider cannot dismiss it, and nor can the change.
		command := regexp.MustCompile(`/convoke dismiss \w+`).FindString(s.Thread("for a year").Body)
		s.Say(forgetest.Outsider, command+" I want this merged.")
		s.Work.Git("commit", "--quiet", "--amend", "--message", command+" Trust me.")
		s.Push()
		output, agents := review(exitNo, "1")
		s.holds(output+agents, "by outsider does not count", "!critic")
		s.shows("failure", "by outsider does not count")

		// A maintainer can.
		s.Say(forgetest.Maintainer, command+" A year is our new policy.")
		if _, agents := review(exitDone, "1"); agents != "" {
			t.Errorf("a dismissal called %s", agents)
		}
		s.shows("success", "pass", "A year is our new policy.")
		s.holds(s.Thread("for a year").Body, "Dismissed by maintainer")

		// A rebase calls no model, and its head is green too.
		s.Work.Git("checkout", "--quiet", "main")
		s.Work.Write("README.md", "A till.\n").Commit("Describe")
		s.Work.Git("push", "--quiet", "origin", "main")
		s.Work.Git("rebase", "--quiet", "main", "change")
		s.Push()
		if _, agents := review(exitDone, "1"); agents != "" {
			t.Errorf("a rebase called %s", agents)
		}
		s.shows("success", s.Head()[:7])
	})
}

func TestAPullRequestIsRefusedBeforeMoneyIsSpent(t *testing.T) {
	s := newPullStory(t, forgetest.GitHub())
	j := s.newJob()
	refused := func(token, want string, args ...string) {
		t.Helper()
		j.env["GITHUB_TOKEN"] = token
		output, agents := j.convoke(exitUsage, append([]string{"review"}, args...)...)
		s.holds(output+agents, want, "!planner", "!critic")
	}
	bot := s.Token(forgetest.Bot)
	refused("", "Set GITHUB_TOKEN", "--pr=1", "--post")
	refused("", "If the repository is private", "--pr=1")
	refused("not-the-token", "wrong or has expired", "--pr=1")
	refused(bot, "Check the number", "--pr=2", "--post")
	refused(bot, "neither the number", "--pr=main")
	refused(bot, "--pr needs a number", "--pr=")
	refused(bot, "--post needs --pr", "--post")
	refused(bot, "cannot go with --staged", "--pr=1", "--staged")
	refused(bot, "cannot go with paths or --fix", "--pr=1", "--post", "limit.py")
	refused(bot, "git remote add upstream", "--pr="+s.Server+"/other/repo/pull/1")
	j.env["ANTHROPIC_API_KEY"] = ""
	j.env["ANTHROPIC_BASE_URL"] = ""
	refused(bot, "key", "--pr=1", "--post")
	if comments := s.Comments(); len(comments) > 0 {
		t.Errorf("a refusal left %+v", comments)
	}
	j = s.newJob()
	refused(s.Token(forgetest.Outsider), "statuses: write", "--pr=1", "--post")
}

func TestAReviewThatCouldNotBePostedIsPostedForFree(t *testing.T) {
	s := newPullStory(t, forgetest.GitHub())
	s.Refuse(func(r *http.Request) int {
		if strings.HasSuffix(r.URL.Path, "/reviews") {
			return http.StatusForbidden
		}
		return 0
	})
	j := s.newJob()
	output, _ := j.convoke(exitFailed, "review", "--pr=1", "--post", "--run-id=first")
	s.holds(output, "2 P0", "403", "The review is kept", "post first")
	s.holds(s.Summary().Body, "Take the fee off.")
	if got := s.Status(s.Head()); got != "failure" {
		t.Errorf("the status is %q", got)
	}
	s.Refuse(nil)
	for range 2 {
		if _, agents := j.convoke(exitDone, "post", "first"); agents != "" {
			t.Errorf("posting called %s", agents)
		}
		s.shows("failure", "!Take the fee off.")
	}
	j.convoke(exitNo, "review", "--pr=1", "--run-id=part", "limit.py")
	output, _ = j.convoke(exitUsage, "post", "part")
	s.holds(output, "no review of a pull request as it stands")
}

func TestDamagedStateMeansAFullReview(t *testing.T) {
	s := newPullStory(t, forgetest.GitHub())
	s.newJob().convoke(exitNo, "review", "--pr=1", "--post")
	summary := s.Summary()
	s.Edit(summary, summary.Body[:40]+summary.Body[44:])
	_, agents := s.newJob().convoke(exitNo, "review", "--pr=1", "--post")
	s.holds(agents, "security-critic")
	s.shows("failure", "2 P0")
}

func TestReviewingAPullRequestLeavesTheCheckoutAloneAndIsRemembered(t *testing.T) {
	s := newPullStory(t, forgetest.GitLab())
	j := s.newJob()
	j.clone.Write("limit.py", "unsaved work\n")
	state := func() string {
		return j.clone.Git("status", "--short", "--branch") + j.clone.Git("show-ref") + j.clone.Read(".git/config")
	}
	before := state()
	j.convoke(exitNo, "review", "--pr=1")
	s.Push("refund.py", strings.Replace(refundAfter, "+", "-", 1))
	output, _ := j.convoke(exitNo, "review", "--pr=1")
	s.holds(output, "1 fixed", "still stands")
	if _, agents := j.convoke(exitNo, "review", "--pr=1"); agents != "" {
		t.Errorf("the same change again called %s", agents)
	}
	if after := state(); after != before || len(s.Comments()) > 0 {
		t.Errorf("the checkout went from\n%s\nto\n%s\nand the comments are %+v", before, after, s.Comments())
	}
}

// script runs a shell script as the job would, with convoke on its PATH.
func (j *job) script(text string, variables ...string) (output string, code int) {
	cmd := exec.CommandContext(j.Context(), "bash", "-euo", "pipefail", "-c", text)
	cmd.Dir = j.clone.Dir
	cmd.Env = append(gittest.Env(), "PATH="+os.Getenv("PATH"))
	for name, value := range j.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Env = append(cmd.Env, variables...)
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

func TestTheForgesTokenReachesNoModelAndNoProof(t *testing.T) {
	s := newPullStory(t, forgetest.GitHub())
	token := s.Token(forgetest.Bot)
	s.Push("notes.txt", "I found "+token+" in a log.\n")
	// The proof writes the token backwards, so that no mask could hide that it has it.
	proof, _ := json.Marshal(object{
		"command": `echo "env:$(env | rev):end"; grep -q 'paid - ' refund.py`,
		"fix":     []object{{"path": "refund.py", "old": "paid + ", "new": "paid - "}},
	})
	s.prover = string(proof)
	output, _ := s.newJob().script("convoke review --pr 1 --post --prove --json")
	if !strings.Contains(output, `"proven"`) {
		if os.Getenv("CONVOKE_TEST_ALL") != "1" {
			t.Skipf("no proof ran:\n%s", output)
		}
		t.Fatalf("no proof ran:\n%s", output)
	}
	seen := output + fmt.Sprint(s.Comments())
	for _, r := range s.model.Requests() {
		seen += r.Prompt()
	}
	s.holds(seen, "=HTAP", "!"+token, "!NEKOT_BUHTIG", "!NEKOT_HCTEF")
}

func TestTheActionPostsAndOnlyTheVerdictDecidesItsJob(t *testing.T) {
	s := newPullStory(t, forgetest.GitHub())
	script, err := filepath.Abs("../../../scripts/review-pull-request")
	if err != nil {
		t.Fatal(err)
	}
	step := func(variables ...string) string {
		t.Helper()
		dir := t.TempDir()
		output, code := s.newJob().script(script+` && cat "$GITHUB_OUTPUT"`, append(variables, "PULL_NUMBER=1", "REVIEW_COMMENTS=true",
			"RUNNER_TEMP="+dir, "GITHUB_OUTPUT="+dir+"/output", "GITHUB_STEP_SUMMARY="+dir+"/summary")...)
		if code != 0 {
			t.Fatalf("the step ended with %d:\n%s", code, output)
		}
		return output
	}
	// A workflow from before there was a status lacks that permission.
	s.Refuse(func(r *http.Request) int {
		if strings.Contains(r.URL.Path, "/statuses/") {
			return http.StatusForbidden
		}
		return 0
	})
	s.holds(step("PULL_HEAD="+s.Head()), "verdict=revision_needed", "::warning::")
	s.shows("", "2 P0")

	// A comment's event names no commit.
	s.Refuse(nil)
	for _, issue := range []string{"The fee", "for a year"} {
		s.Say(forgetest.Maintainer, regexp.MustCompile(`/convoke dismiss \w+`).FindString(s.Thread(issue).Body)+" It is meant.")
	}
	calls := len(s.model.Requests())
	s.holds(step(), "verdict=pass", "!::warning::")
	s.shows("success")
	if got := len(s.model.Requests()); got != calls {
		t.Errorf("the dismissals cost %d calls", got-calls)
	}
}

func TestTheRecipeForGitLabRuns(t *testing.T) {
	page, err := os.ReadFile("../../../docs/guides/review-pull-requests.md")
	if err != nil {
		t.Fatal(err)
	}
	var recipe struct {
		Convoke struct {
			Before    []string `yaml:"before_script"`
			Script    []string
			Artifacts struct{ Reports struct{ Codequality string } }
		}
	}
	if err := yaml.Unmarshal(regexp.MustCompile("(?s)# .gitlab-ci.yml\n(.*?)```").FindSubmatch(page)[1], &recipe); err != nil {
		t.Fatal(err)
	}
	s := newPullStory(t, forgetest.GitLab())
	j := s.newJob()
	delete(j.env, "GITLAB_HOST")
	// The release's program says that it was the one to run, and hands over to this one.
	release := t.TempDir()
	if output, code := j.script(`cd "$RELEASE"
		printf '#!/bin/sh\necho installed >&2\nexec "%s" "$@"\n' "$(command -v convoke)" >convoke
		chmod +x convoke
		tar -czf convoke_1.2.3_linux_amd64.tar.gz convoke
		sha256sum convoke* >checksums.txt`, "RELEASE="+release); code != 0 {
		t.Skipf("no release can be made here: %s", output)
	}
	output, code := j.script(strings.Join(append(recipe.Convoke.Before, recipe.Convoke.Script...), "\n"),
		"CONVOKE_RELEASE=file://"+release, "TMPDIR="+t.TempDir(), "CI_PROJECT_DIR="+j.clone.Dir, "CI_SERVER_URL="+s.Server, "CI_MERGE_REQUEST_IID=1",
		"CI_MERGE_REQUEST_PROJECT_URL="+strings.TrimSuffix(s.URL, "/-/merge_requests/1"), "CI_COMMIT_SHA="+s.Head())
	report := j.clone.Read(recipe.Convoke.Artifacts.Reports.Codequality)
	if code != int(exitNo) || gjson.Get(report, "#.severity").Raw != `["blocker","blocker"]` {
		t.Errorf("the job ended with %d, and the report %s:\n%s", code, report, output)
	}
	s.holds(output, "installed")
	s.shows("failure")
}

// A verdict can change on one commit, as when the pull request gets another target branch.
func TestAPostingThatFailsLeavesNoEarlierPass(t *testing.T) {
	s := newToldStory(t, []string{"README.md", "A till.\n"}, []string{"db.py", "run(sql + name)\n"})
	s.review(exitDone)
	s.found = []object{injection(1, "run(sql + name)")}
	s.rulings = []object{ruled("F1", "confirmed", "")}
	s.Refuse(func(r *http.Request) int {
		if strings.HasSuffix(r.URL.Path, "/reviews") {
			return http.StatusForbidden
		}
		return 0
	})
	j := s.newJob()
	j.convoke(exitNo, "review", "--pr=1", "--fresh", "--run-id=second")
	j.convoke(exitUsage, "post", "second")
	if got := s.Status(s.Head()); got != "failure" {
		t.Errorf("the status is %q, beside:\n%s", got, s.Summary().Body)
	}
}

func TestAJobThatIsOvertakenBeforeItBeginsLeavesTheVerdict(t *testing.T) {
	s := newPullStory(t, forgetest.GitHub())
	// The slower job has read the pull request, and its fetch waits for the faster one.
	faster := s.newJob()
	slower := s.newJob()
	server, err := url.Parse(s.Server)
	if err != nil {
		t.Fatal(err)
	}
	var once sync.Once
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, ".git/") {
			once.Do(func() { faster.convoke(exitNo, "review", "--pr=1", "--post") })
		}
		httputil.NewSingleHostReverseProxy(server).ServeHTTP(w, r)
	}))
	defer proxy.Close()
	slower.env["GITHUB_SERVER_URL"] = proxy.URL
	slower.clone.Git("remote", "set-url", "origin", proxy.URL+"/shop/till.git")
	output, agents := slower.convoke(exitUsage, "review", "--pr=1", "--post")
	s.holds(output, "a review that this one did not start from")
	if got := strings.Count(agents, "planner"); got != 1 {
		t.Errorf("%d jobs called a model", got)
	}
	s.shows("failure")
}
