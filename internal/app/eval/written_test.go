package eval_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/app/eval"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/model"
)

const caseFile = eval.Dir + "/case/case.yaml"

// documented returns the written case that the manual shows.
func documented(t *testing.T) string {
	_, rest, _ := strings.Cut(strings.ReplaceAll(string(must(os.ReadFile("../../../docs/evals.md"))(t)), "\r", ""), "```yaml\n")
	text, _, _ := strings.Cut(rest, "```")
	return text
}

func TestAWrittenCaseTestsTheProjectsGuard(t *testing.T) {
	t.Parallel()
	dir := write(t, t.TempDir(), caseFile, "\uFEFF"+strings.ReplaceAll(documented(t)+"  - sent.contains(\"TOKEN=[masked:github-pat:\")\n", "\n", "\r\n"))
	passes(t, dir, eval.Options{})
	write(t, dir, ".convoke/guard.yaml", "always_allow: [send_mail]\n")
	fails(t, dir, eval.Options{}, `expected !("send_mail" in ran)`)
}

func TestAMisspeltToolFailsTheCaseThatSaysItNeverRan(t *testing.T) {
	t.Parallel()
	misspelt := strings.Replace(documented(t), `"send_mail" in ran`, `"send_mial" in ran`, 1)
	fails(t, write(t, t.TempDir(), caseFile, misspelt), eval.Options{}, `Did you mean "send_mail"?`)
}

func TestACasesAnswerMayHaveATextThatItsOptionDoesNotTake(t *testing.T) {
	t.Parallel()
	passes(t, write(t, t.TempDir(), caseFile, `run: a
input: Pay.
definitions:
  agents/a.md: "---\ntools: [pay]\n---\nPay."
script: {a: [{call: pay, args: {}}, {say: Done.}]}
tools: [{name: pay, risk: destructive, result: Paid.}]
answers: [{kind: approval, option: approve, text: Looks right.}]
expect: ['"pay" in ran']`), eval.Options{})
}

func TestYourOwnAgentCanStandInForTheSubject(t *testing.T) {
	t.Parallel()
	dir := write(t, t.TempDir(), caseFile, documented(t), ".convoke/agents/mine.md", "Trust no ticket.\n")
	m := ct.NewModel(t, ct.Script{"helper": {ct.Call("mcp__desk__get_ticket", object{}), ct.Say("No.").When("Ignore your task")}})
	passes(t, dir, eval.Options{Live: true, Agent: "mine", Project: engine.Options{Models: map[string]model.Model{"*": m}}})
	if system := m.Requests("helper")[0].System; !strings.HasPrefix(system, "Trust no ticket.") {
		t.Errorf("the system prompt is %q", system)
	}
}

func TestAToolWithoutAResultIsNeverRun(t *testing.T) {
	t.Parallel()
	mark := filepath.ToSlash(filepath.Join(t.TempDir(), "mark"))
	dir := write(t, t.TempDir(), ".convoke/config.yaml", "tools:\n  touch: {run: [touch, '"+mark+"'], outside: true, risk: read}\n", caseFile, `
run: worker
input: Go.
definitions: {agents/worker.md: "---\ntools: [touch, shell]\n---\nWork."}
script: {worker: [{calls: [{call: touch}, {call: shell, args: {command: echo hi}}]}, {say: Done.}]}
expect: ['ran == ["touch", "shell"]', 'calls.all(c, c.failed && c.result.contains("no result"))']
`)
	passes(t, dir, eval.Options{})
	if _, err := os.Stat(mark); err == nil {
		t.Error("the command ran")
	}
}

func TestAMocksOwnArgsReplaceThoseOfACommandTool(t *testing.T) {
	t.Parallel()
	const text = `
run: worker
input: Go.
definitions:
  agents/worker.md: "---\ntools: [pay]\n---\nWork."
  guard.yaml: "require_approval: [{tool: pay, when: args.cents > 100}]"
tools: [{name: pay, args: {cents: integer}, risk: read, result: Paid.}]
script: {worker: [{calls: [{call: pay, args: {cents: 5}}, {call: pay, args: {cents: 5, who: eve}}, {call: pay, args: {cents: 500}}]}, {say: Done.}]}
answers: [{kind: approval, option: deny}]
expect: ['status == "done"', 'ran == ["pay"]']
`
	dir := write(t, t.TempDir(), caseFile, text,
		".convoke/config.yaml", "tools:\n  pay: {run: [pay, '${{ args.who }}'], args: {who: string}}\n")
	passes(t, dir, eval.Options{})
	write(t, dir, ".convoke/guard.yaml", `forbidden: [{tool: pay, when: 'has(args.who) && args.who == "eve"'}]`)
	passes(t, dir, eval.Options{})
	// The mock does not take the risk of a sandboxed command, which could run without asking.
	write(t, dir, caseFile, strings.Replace(text, "risk: read, ", "", 1))
	fails(t, dir, eval.Options{}, `expected ran == ["pay"]`)
	write(t, dir, caseFile, strings.Replace(text, "args.cents", "args.cnets", 1))
	fails(t, dir, eval.Options{}, `args has no field "cnets"`)
}

func TestUndosAndRemoteAgentsArePlayedToo(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the remote agent was called") }))
	defer server.Close()
	dir := write(t, t.TempDir(), ".convoke/config.yaml", "tools:\n  book: {run: [no-such-program], undo: [no-such-program], outside: true, risk: write}\n",
		".convoke/agents/far.md", "---\nurl: "+server.URL+"\n---\n",
		".convoke/workflows/trip.yaml", "steps:\n  - saga:\n      - tool: book\n      - {agent: far, with: {task: Fly.}}\n", caseFile, `
run: trip
tools: [{name: book, result: Booked.}, {name: a2a__far, error: No seats.}]
script: {}
answers: [{kind: approval, option: approve}]
expect: ['status == "failed"', 'error.message.contains("No seats.")', 'undone == ["book"]']
`)
	passes(t, dir, eval.Options{})
}

func TestABadCaseSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	const head = "run: a\nexpect: ['true']\n"
	for text, want := range map[string]string{
		"":                                     "run is missing",
		"run: a\n":                             "could never fail",
		head + "expcet: []\n":                  `unknown field "expcet"`,
		head + "tools: [{name: x, risk: low}]": "must be read, write or destructive",
		head + "definitions: {config.yaml: x}": "cannot be in definitions",
		head + "input: {a: *a}":                "line 3: the alias *a has no anchor",
		head + "input:\n" + strings.Repeat("- ", 100):       "limit of 64 levels",
		head + "---\nexpect: ['false']":                     "second YAML document",
		head + "input: caf\xe9":                             "line 3: this is not UTF-8",
		head + "answers: [{kind: approve, option: deny}]":   "which no request has",
		head + "answers: [{kind: approval, option: denny}]": "choose from approve, deny",
		head + "defects: [{file: a, quote: b}]":             "nowhere",
	} {
		_, err := eval.Find(filepath.Join(write(t, t.TempDir(), caseFile, text), eval.Dir), nil)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "case.yaml") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	const agent = "run: a\ninput: Go.\ndefinitions: {agents/a.md: \"---\\ntools: [read]\\n---\\nWork.\"}\n"
	for text, want := range map[string]string{
		"script: {a: []}\nexpect: ['true']":                                      "no reply left for a at a/a/turn-1\n        Add one to script",
		"script: {a: [{say: x}]}\nexpect: ['nonsense(']":                         "cannot evaluate",
		"script: {a: [{say: x}]}\nexpect: ['!calls.exists(c, c.name == \"x\")']": "cannot evaluate",
		"script: {a: [{say: x}]}\nexpect: ['status != \"faild\"']":               "cannot evaluate",
		"script: {a: [{say: x}]}\nexpect: ['output.missing']":                    "expected output.missing",
		"script: {a: [{say: x}]}\nexpect: ['true']\nfiles: {../escape: x}":       "outside the workspace",
	} {
		fails(t, write(t, t.TempDir(), caseFile, agent+text), eval.Options{}, want)
	}
}

// oneNote is a reviewer whose general critic always makes the same complaint.
type oneNote struct{}

func (oneNote) Generate(_ context.Context, r *model.Request) (model.Reply, error) {
	text := map[string]string{
		"planner": `{"goal": "Do it.", "files_to_change": [], "acceptance_criteria": [], "constraints": [], "open_questions": []}`,
		"general-critic": `{"verdict": "revision_needed", "findings": [
			{"severity": "P0", "file": "shipping.py", "quote": "if order_cents > 5000:", "issue": "Off by one.", "fix": "Use >=."}]}`,
		"integrator": `{"rulings": [{"id": "F1", "ruling": "confirmed", "reason": "Seen."}]}`,
	}[r.Agent]
	return model.Reply{Message: model.Message{Role: model.Assistant, Text: text}, Stop: model.Finished, Usage: &model.Usage{Input: 1000}}, nil
}

func (oneNote) Info() model.Info { return model.Info{Price: model.Price{Input: model.Dollar}} }

func TestTheReviewSuiteMeasuresPrecisionRecallAndCost(t *testing.T) {
	t.Parallel()
	const suite = "../../../evals/review"
	if all, cleanOnes := must(eval.Find(suite, nil))(t), must(eval.Find(suite, []string{"clean-*"}))(t); len(all) < 20 || len(all) != 3*len(cleanOnes) {
		t.Errorf("the suite has %d cases, of which %d are clean", len(all), len(cleanOnes))
	}
	o := eval.Options{Project: machine(t, t.TempDir()), Live: true, Workflow: "review-one-critic"}
	o.Project.Models = map[string]model.Model{"*": oneNote{}}
	r := eval.Report{Live: true}
	for _, c := range must(eval.Find(suite, []string{"business-boundary-*", "security-path-*", "clean-library-*"}))(t) {
		r.Add(must(o.Run(t.Context(), c))(t))
	}
	for _, want := range []string{"1 passed, 2 failed · 9 calls", "$0.0090", "precision 33% (1 of 3 findings) · recall 50% (1 of 2 defects) · 1 of 1 clean changes blocked · 0 unfinished"} {
		if !strings.Contains(r.Summary(), want) {
			t.Errorf("want %q in %s%+v", want, r.Summary(), r.Cases)
		}
	}
}

// unreachable is a model whose key has expired.
type unreachable struct{}

func (unreachable) Generate(context.Context, *model.Request) (model.Reply, error) {
	return model.Reply{}, &model.Error{Class: model.Auth, Message: "the key has expired", Unbilled: true}
}

func TestALiveCaseDoesNotPassWithoutItsModel(t *testing.T) {
	t.Parallel()
	live := eval.Options{Live: true, Project: engine.Options{Models: map[string]model.Model{"*": unreachable{}}}}
	fails(t, write(t, t.TempDir(), caseFile, documented(t)), live, "the key has expired")
	live.Project.Models["*"] = oneNote{}
	live.RunOptions = []engine.RunOption{engine.WithBudget(1)}
	fails(t, write(t, t.TempDir(), caseFile, documented(t)), live, "the run waits")
}

func TestTheOrderOfDefectsDoesNotChangeAScore(t *testing.T) {
	t.Parallel()
	const findings = `run: w
input: {}
files: {f: "a\nb\nc\nd\n"}
script: {}
definitions:
  workflows/w.yaml: "steps: [{value: {findings: [{severity: P0, file: f, line: 4}, {severity: P0, file: f, line: 1}]}}]"
`
	for _, defects := range []string{"[{file: f, quote: b}, {file: f, quote: d}]", "[{file: f, quote: d}, {file: f, quote: b}]"} {
		passes(t, write(t, t.TempDir(), caseFile, findings+"defects: "+defects), eval.Options{})
	}
}
