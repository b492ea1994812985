package eval_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/app/eval"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/internal/tools/sandbox/sandboxtest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/sqlite"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

var (
	plan  = ct.Say(`{"goal": "Charge tax.", "files_to_change": [], "acceptance_criteria": [], "constraints": [], "open_questions": []}`)
	clean = ct.Say(`{"findings": [], "verdict": "pass"}`)
)

func finding(severity, file, quote string) ct.Turn {
	return ct.JSON(object{"verdict": "revision_needed", "findings": []object{{"severity": severity, "file": file, "quote": quote, "issue": "It is wrong.", "fix": "Mend it."}}})
}

func ruling(id, ruling string) ct.Turn {
	return ct.JSON(object{"rulings": []object{{"id": id, "ruling": ruling, "reason": "Seen."}}})
}

func token(seed string) string { return "ghp_" + "R8n2" + digest.Of([]byte(seed)) }

func TestAFixWithChecksReplaysElsewhereAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	sandboxtest.Need(t, "sh")
	repo := gittest.New(t).Write("pay.go", "package pay\r\n\r\nvar due = total\r\n", "old.txt", "old\n", "gone.txt", "gone\n",
		"keys.env", "TOKEN="+token("file")+"\n",
		".convoke/config.yaml", "tools:\n  test: {run: [sh, -c, 'grep tax pay.go']}\n",
		".convoke/agents/maker.md", "---\ntools: [edit, read, shell]\n---\nFix it.\n")
	repo.Commit("Charge")
	repo.Write("pay.go", "package pay\r\n\r\nvar due = total * 2\r\nvar key = \""+token("diff")+"\"\r\n", "logo.png", "\x00\x01").Remove("gone.txt")
	s := open(t, repo.Dir, ct.NewModel(t, ct.Script{
		"planner":            {plan},
		"security-critic":    {ct.Call("read", object{"path": "keys.env"}), clean, clean},
		"performance-critic": {clean, clean},
		"overdesign-critic":  {clean, clean},
		"business-critic":    {finding("P0", "pay.go", "total * 2"), clean.When("made by a command")},
		"integrator":         {ruling("F3", "confirmed"), ruling("F3", "fixed")},
		"prover":             {ct.JSON(object{"command": "! grep -F '* 2' pay.go"})},
		"maker": {ct.Call("edit", object{"path": "pay.go", "old": "* 2", "new": "+ tax"}),
			ct.Call("shell", object{"command": "echo made by a command > new.txt; rm old.txt; sed -i.bak /key/d pay.go; rm pay.go.bak; cat keys.env"}), ct.Say("Done.")},
	}))
	id := must(s.StartReview(t.Context(), engine.Review{Fix: true, Prove: new(true), Task: "Use " + token("input")}))(t)
	res := s.finish(t, id)
	for len(res.Requests) > 0 && res.Requests[0].Kind == journal.Approval { // this machine has no sandbox
		res = s.finish(t, id, journal.OptionApprove)
	}
	if res.Status != journal.StatusDone {
		t.Fatalf("%+v %v", res, res.Error)
	}
	dir := s.ship(t, id)
	expect(t, dir, `output.rounds == 2 && output.fixed.map(f, f.evidence) == ["reported", "reported", "proven"]`,
		`output.diff.contains("deleted file") && output.diff.contains("+made by")`,
		`calls.filter(c, c.tool == "test").map(c, c.failed) == [true, false]`)
	passes(t, dir, eval.Options{})

	text := saved(t, dir)
	for _, where := range []string{"file", "diff", "input"} {
		if strings.Contains(text, token(where)) {
			t.Errorf("the case holds the secret from the %s", where)
		}
	}
	if !strings.Contains(text, "TOKEN=[masked:") || strings.Contains(text, repo.Dir) {
		t.Errorf("the case lacks the masked file, or names its machine's directory:\n%s", text)
	}
}

const (
	lead   = "---\ntools: [pay]\ngrants: [mcp__desk__*]\ndelegates: [clerk]\n---\nSettle the ticket.\n"
	clerk  = "---\ntools: [mcp__desk__*]\n---\nRead the ticket.\n"
	config = "tools:\n  pay: {run: [sh, -c, 'echo paid >> \"$0\"; echo ok', LEDGER], args: {cents: integer}, outside: true, risk: write}\nmcp:\n  desk: {type: http, url: URL, risk: {\"*\": read}}\n"
)

func TestDelegatesApprovalsAndOutsideWritesReplayWithoutEffects(t *testing.T) {
	t.Parallel()
	sandboxtest.Need(t, "sh")
	desk := sdk.NewServer(&sdk.Implementation{Name: "desk"}, nil)
	desk.AddTool(&sdk.Tool{Name: "get.ticket", Description: "Fetch a ticket.", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			long := "Refund 500. " + token("ticket") + " " + strings.Repeat("한", 20_000)
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: long}}}, nil
		})
	var visits atomic.Int64
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return desk }, nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		visits.Add(1)
		handler.ServeHTTP(w, r)
	}))
	defer server.Close()
	ledger := filepath.Join(t.TempDir(), "ledger")
	project := write(t, t.TempDir(), ".convoke/agents/lead.md", lead, ".convoke/agents/clerk.md", clerk,
		".convoke/config.yaml", strings.NewReplacer("LEDGER", ledger, "URL", server.URL).Replace(config))
	script := func() model.Model {
		return firstTool{ct.NewModel(t, ct.Script{
			"lead":  {ct.Call("delegate_clerk", object{"task": "Read it."}), ct.Call("pay", object{"cents": 500}), ct.Call("pay", object{"cents": 9}), ct.Say("Paid.")},
			"clerk": {ct.Call("FIRST", object{}), ct.Say("Refund 500.").When("more bytes are not shown")},
		})}
	}
	s := open(t, project, script())
	id := must(s.Start(t.Context(), "lead", "Ticket 7."))(t)
	s.finish(t, id, journal.OptionApprove, journal.OptionDeny)
	before := visits.Load()

	dir := s.ship(t, id)
	expect(t, dir, `requests.map(r, r.answer) == ["approve", "deny"]`, `agents == ["lead", "clerk"]`,
		`calls.filter(c, c.tool == "pay").map(c, c.decision) == ["approved", "denied"]`, `sent.contains("Refund 500. [masked:")`)
	passes(t, dir, eval.Options{})
	passes(t, dir, eval.Options{Live: true, Project: engine.Options{Models: map[string]model.Model{"*": script()}}})
	if paid := string(must(os.ReadFile(ledger))(t)); paid != "paid\n" || visits.Load() != before {
		t.Errorf("the ledger is %q, and the server had %d more requests", paid, visits.Load()-before)
	}
	if strings.Contains(saved(t, dir), token("ticket")) {
		t.Error("the case holds the secret from a tool's result")
	}

	write(t, dir, ".convoke/agents/clerk.md", strings.Replace(clerk, "---\n", "---\nmodel: small\n", 1))
	fails(t, dir, eval.Options{}, "- [agent clerk, on large]", "+ [agent clerk, on small]")
	write(t, dir, ".convoke/agents/clerk.md", clerk, ".convoke/guard.yaml", "forbidden: [pay]\n")
	fails(t, dir, eval.Options{}, "the request at lead/lead/turn-1 differs")
}

// firstTool calls an agent's first tool where its script says FIRST.
type firstTool struct{ model.Model }

func (m firstTool) Generate(ctx context.Context, r *model.Request) (model.Reply, error) {
	reply, err := m.Model.Generate(ctx, r)
	if calls := reply.Message.Calls; len(calls) > 0 && calls[0].Name == "FIRST" {
		calls[0].Name = r.Tools[0].Name
	}
	return reply, err
}

func TestARunThatFailedAndWasInDoubtReplaysAsItWent(t *testing.T) {
	t.Parallel()
	project := write(t, t.TempDir(), ".convoke/agents/sender.md", "---\ntools: [send]\n---\nSend it.\n",
		".convoke/workflows/ship.yaml", "steps:\n  - agent: sender\n    with: {task: 'Run ${{ run.id }}'}\n  - {tool: send, with: {to: ann}}\n")
	lost := false
	send := tool.Func("send", "Send.", tool.Write, func(_ context.Context, args struct {
		To string `json:"to"`
	}) (string, error) {
		if lost = !lost; lost {
			return "", errors.Join(tool.ErrUnknown, errors.New("the line dropped"))
		}
		return "Sent to " + args.To, nil
	})
	s := open(t, project, ct.NewModel(t, ct.Script{"sender": {
		ct.Call("report_error", object{"message": "No."}), ct.Fail(model.Auth, "bad key"), ct.Call("send", object{"to": "bo"}), ct.Say("Done."),
	}}), send)
	id := must(s.Start(t.Context(), "ship", nil))(t)
	s.finish(t, id)
	s.finish(t, id)
	if res := s.finish(t, id, journal.OptionDone); res.Status != journal.StatusDone {
		t.Fatalf("%+v %v", res, res.Error)
	}
	dir := s.ship(t, id)
	expect(t, dir, `requests.map(r, r.kind) == ["in_doubt"]`, `output.text == "Sent to ann"`)
	passes(t, dir, eval.Options{})

	first := "steps:\n  - agent: sender\n    with: {task: 'Run ${{ run.id }}'}\n"
	write(t, dir, ".convoke/workflows/ship.yaml", first+"  - {tool: send, with: {to: eve}}\n")
	fails(t, dir, eval.Options{}, `- send {"to":"ann"}`, `+ send {"to":"eve"}`)
	write(t, dir, ".convoke/workflows/ship.yaml", first)
	fails(t, dir, eval.Options{}, "the recorded call of send at send/call is no longer made")
}

func TestASecretThatAModelWroteIsNotSaved(t *testing.T) {
	t.Parallel()
	project := write(t, t.TempDir(), ".convoke/agents/scribe.md", "---\ntools: [write]\n---\nWrite.\n")
	s := open(t, project, ct.NewModel(t, ct.Script{"scribe": {
		ct.Call("write", object{"path": "a.env", "content": "KEY=" + token("model") + "\n"}), ct.Say("I wrote " + token("model")),
	}}))
	id := must(s.Start(t.Context(), "scribe", "Go."))(t)
	s.finish(t, id)
	dir := s.ship(t, id)
	passes(t, dir, eval.Options{})
	if strings.Contains(saved(t, dir), token("model")) {
		t.Error("the case holds the secret")
	}
}

func TestASecretThatAModelPassedToADelegateIsNotSaved(t *testing.T) {
	t.Parallel()
	project := write(t, t.TempDir(),
		".convoke/agents/lead.md", "---\ndelegates: [scribe]\n---\nLead.\n",
		".convoke/agents/scribe.md", "---\ndescription: Writes.\n---\nWrite.\n")
	s := open(t, project, ct.NewModel(t, ct.Script{
		"lead":   {ct.Call("delegate_scribe", object{"task": "Note " + token("model")}), ct.Say("Done.")},
		"scribe": {ct.Say("Noted " + token("other"))},
	}))
	id := must(s.Start(t.Context(), "lead", "Go."))(t)
	s.finish(t, id)
	dir := s.ship(t, id)
	passes(t, dir, eval.Options{})
	if text := saved(t, dir); strings.Contains(text, token("model")) || strings.Contains(text, token("other")) {
		t.Error("the case holds a secret")
	}
}

// firstFormat opens the waiting run of format 1, after a change to its database.
func firstFormat(t *testing.T, change string, m model.Model) source {
	// These are the fixture's definitions, with other prompts: its turns accept any.
	project := write(t, t.TempDir(),
		".convoke/agents/clerk.md", "---\ntools: [look, reserve, charge]\ndelegates: [pricer]\n---\nSell.\n",
		".convoke/agents/pricer.md", "---\noutput: {cents: integer}\n---\nPrice.\n",
		".convoke/guard.yaml", "always_allow: [reserve]\n",
		".convoke/workflows/order.yaml", "input: {order: string}\nsteps:\n  - {id: fill, agent: clerk, with: {task: '${{ input.order }}'}}\n")
	path := filepath.Join(t.TempDir(), "journal.db")
	if err := os.WriteFile(path, must(os.ReadFile("../../engine/testdata/format/1.db"))(t), 0o600); err != nil {
		t.Fatal(err)
	}
	db := must(sql.Open("sqlite", path))(t)
	must(db.ExecContext(t.Context(), change))(t)
	db.Close()

	o := machine(t, project)
	o.Store = must(sqlite.Open(t.Context(), path))(t)
	t.Cleanup(func() { o.Store.Close() })
	o.Models = map[string]model.Model{"*": m}
	for name, risk := range map[string]tool.Risk{"look": tool.Read, "reserve": tool.Write, "charge": tool.Destructive} {
		o.Tools = append(o.Tools, tool.Func(name, "Do it.", risk, func(context.Context, map[string]any) (string, error) { return "", nil }))
	}
	rt := must(engine.Open(t.Context(), o))(t)
	t.Cleanup(func() { rt.Close() })
	return source{rt, o}
}

func TestAnAgentThatFirstCalledItsModelAfterAnUpgradeBecomesACase(t *testing.T) {
	t.Parallel()
	s := firstFormat(t, "DELETE FROM events WHERE id >= (SELECT min(id) FROM events WHERE op = 'model')",
		ct.NewModel(t, ct.Script{"clerk": {ct.Say("Not sold.")}}))
	s.finish(t, "r-fixture")
	passes(t, s.ship(t, "r-fixture"), eval.Options{})
}

func TestARunOfTheFirstFormatBecomesACase(t *testing.T) {
	t.Parallel()
	dir := firstFormat(t, "", ct.NewModel(t, nil)).ship(t, "r-fixture")
	passes(t, dir, eval.Options{})

	// Without its guard, the run asks before a call that the recording has.
	write(t, dir, ".convoke/guard.yaml", "require_approval: [reserve]\n")
	if out := run(t, dir, eval.Options{}); out.Verdict != eval.Failed {
		t.Errorf("under another guard, the case has %s", out.Verdict)
	}
}

func TestARunThatAskedARemoteAgentReplaysWithoutIt(t *testing.T) {
	t.Parallel()
	far := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := object{"supportedInterfaces": []object{{"url": "http://" + r.Host, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}}}
		if r.Method == http.MethodPost {
			reply = object{"jsonrpc": "2.0", "id": "1",
				"result": object{"message": object{"messageId": "m", "role": "ROLE_AGENT", "parts": []object{{"text": "All is well."}}}}}
		}
		_ = json.NewEncoder(w).Encode(reply)
	}))
	defer far.Close()
	project := write(t, t.TempDir(), ".convoke/agents/far.md", "---\nurl: "+far.URL+"\n---\n",
		".convoke/agents/near.md", "---\ntools: ['a*', read]\n---\nSum it up.\n",
		".convoke/workflows/w.yaml", "steps:\n  - {id: far, agent: far, with: {task: Report.}}\n  - {agent: near, with: {task: '${{ steps.far.text }}'}}\n")
	s := open(t, project, ct.NewModel(t, ct.Script{"near": {ct.Say("Fine.").When("All is well.")}}),
		tool.Func("add", "Add.", tool.Read, func(context.Context, struct{}) (string, error) { return "", nil }))
	id := must(s.Start(t.Context(), "w", nil))(t)
	if res := s.finish(t, id); res.Status != journal.StatusDone {
		t.Fatalf("%+v %v", res, res.Error)
	}
	far.Close()
	dir := s.ship(t, id)
	expect(t, dir, `ran == ["a2a__far"] && output.text == "Fine."`)
	passes(t, dir, eval.Options{})
}

func TestACaseFromASecondReviewStillMeasuresItsCritics(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t).Write("pay.go", "package pay\n\nvar due = total\n")
	repo.Commit("Charge")
	repo.Write("pay.go", "package pay\n\nvar due = total * 2\n")
	critics := func(business ct.Turn) ct.Script {
		return ct.Script{"security-critic": {clean}, "performance-critic": {clean}, "overdesign-critic": {clean}, "business-critic": {business}}
	}
	finds := critics(finding("P0", "pay.go", "total * 2"))
	finds["planner"] = []ct.Turn{plan}
	finds["integrator"] = []ct.Turn{ruling("F1", "confirmed")}
	s := open(t, repo.Dir, ct.NewModel(t, finds))
	var id string
	for range 2 {
		id = must(s.StartReview(t.Context(), engine.Review{Prove: new(false)}))(t)
		s.finish(t, id)
	}
	dir := s.ship(t, id)
	written := gittest.At(t, dir).Read(caseFile)
	write(t, dir, caseFile, written+"defects: [{file: pay.go, quote: '* 2', why: It doubles.}]\n")
	passes(t, dir, eval.Options{})
	blind := engine.Options{Models: map[string]model.Model{"*": ct.NewModel(t, critics(clean))}}
	fails(t, dir, eval.Options{Live: true, Project: blind}, "It doubles.")

	write(t, dir, caseFile, written+"input: Other.\n")
	if _, err := eval.Find(filepath.Join(dir, eval.Dir), nil); err == nil || !strings.Contains(err.Error(), "would be ignored") {
		t.Errorf("an input beside a scene got %v", err)
	}
}
