package project

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/convoke/convoke/internal/define/spec"
)

const (
	config = "repo/.convoke/config.yaml"
	rules  = "repo/.convoke/guard.yaml"
)

func (m machine) refused(o Options, name string, l spec.Link) bool {
	m.Helper()
	_, _, err := m.load(o).Program(name, l)
	if _, ok := errors.AsType[spec.Problems](err); err != nil && (!ok || !strings.Contains(err.Error(), "convoke trust")) {
		m.Fatal(err)
	}
	return err != nil
}

func TestOnlyARunThatWouldUseUntrustedFilesIsRefused(t *testing.T) {
	const server = `{"mcpServers": {"gh": {"command": "gh"}}}`
	for _, c := range []struct {
		path, text, tools string
		refused           bool
	}{
		{config, "# nothing yet", "read", false},
		{config, "limits: {usd: 500}", "read", true},
		{config, "alerts: []", "read", true},
		{config, "providers: {openai: {url: 'http://127.0.0.1:1'}}", "read", true},
		{config, "providers: {ollama: {url: 'http://127.0.0.1:1'}}", "read", false},
		{config, "models: {openai/big: {input: 0, output: 0}}", "read", true},
		{config, "tiers: {large: ollama/x}", "read", true},
		{config, "tiers: {small: ollama/x}", "read", false},
		{config, "tools: {test: {run: [x]}}", "test", true},
		{config, "tools: {test: {run: [x]}}", "'*'", true},
		{config, "tools: {test: {run: [x]}}", "read", false},
		{config, "workspace: {setup: [x]}", "shell", true},
		{config, "workspace: {setup: [x]}", "read", false},
		{config, "search: brave", "web_search?", true},
		{config, "web: {allow: [localhost]}", "web_fetch", true},
		{config, "web: {allow: [localhost]}", "read", false},
		{"repo/.mcp.json", server, "mcp__gh__get", true},
		{"repo/.mcp.json", server, "read", false},
		{rules, "always_allow: [shell]", "shell", true},
		{rules, "always_allow: [local_file_write]", "edit", true},
		{rules, "always_allow: [shell]", "read", false},
		{rules, "forbidden: [shell]", "shell", false},
		{"repo/.convoke/agents/a.md", agent("", "url: http://127.0.0.1:1"), "read", true},
	} {
		m := newMachine(t, files{"repo/.convoke/agents/a.md": agent("x", "tools: "+c.tools)})
		m.write(files{c.path: c.text})
		o := m.options()
		if got := m.refused(o, "a", link()); got != c.refused {
			t.Errorf("%q with tools %s: refused is %v", c.text, c.tools, got)
		}
		p := m.load(o)
		cfg, _ := p.Config()
		g, _ := p.Guard()
		if !reflect.DeepEqual(cfg, spec.Config{}) || len(g.AlwaysAllow) > 0 {
			t.Errorf("%q takes effect before trust", c.text)
		}
		if c.refused && len(p.Pending()) < 2 {
			t.Errorf("%q is shown as %q", c.text, p.Pending())
		}
		if o.Trust = true; m.refused(o, "a", link()) {
			t.Errorf("%q is refused under --trust", c.text)
		}
		if err := p.Trust(); err != nil || len(p.Pending()) > 0 || m.refused(m.options(), "a", link()) {
			t.Errorf("%q is refused after trust: %v", c.text, err)
		}
	}
}

func TestAPlainReviewNeedsNoTrustInToolsThatOnlyAFixUses(t *testing.T) {
	m := newMachine(t, files{config: "tools: {test: {run: [x]}}\nworkspace: {setup: [x]}"})
	l := link()
	l.Input = map[string]any{"diff": "d", "summary": "s"}
	p, _, err := m.load(m.options()).Program("review", l)
	if err != nil || len(p.Commands)+len(p.Workspace.Setup) > 0 || p.MayEdit() {
		t.Fatalf("%+v, %v", p, err)
	}
	if l.Input["checks"] = []any{"test"}; !m.refused(m.options(), "review", l) {
		t.Error("an untrusted check is allowed")
	}
}

func TestARuleOnAnUntrustedToolIsNoMisspelling(t *testing.T) {
	for path, text := range map[string]string{
		config:           "tools: {globs: {run: [x]}}",
		"repo/.mcp.json": `{"mcpServers": {"gh": {"command": "gh"}}}`,
	} {
		m := newMachine(t, files{path: text, rules: "forbidden: [globs]", "repo/.convoke/agents/a.md": agent("x", "tools: glob")})
		m.program(m.options(), "a")
	}
}

func TestTrustCoversOneTextInOneDirectory(t *testing.T) {
	const text = "limits: {usd: 9}\n"
	m := newMachine(t, files{config: text, "clone/.convoke/config.yaml": text})
	p := m.load(m.options())
	m.write(files{config: "limits: {usd: 900}\n"}) // after the person has seen it
	if err := p.Trust(); err != nil {
		t.Fatal(err)
	}
	if !m.refused(m.options(), "review", link()) {
		t.Error("a changed file is trusted")
	}
	m.write(files{config: strings.ReplaceAll(text, "\n", "\r\n")})
	if m.refused(m.options(), "review", link()) {
		t.Error("the accepted text is not trusted")
	}
	o := m.options()
	if o.Dir = m.home + "/clone"; !m.refused(o, "review", link()) {
		t.Error("another directory is trusted")
	}
}

func TestPendingShowsWhatWillRunAndCannotSteerATerminal(t *testing.T) {
	m := newMachine(t, files{config: `tools: {t: {run: [sh, "\e[2J\u202e"], outside: true, env: [KEY]}}`})
	got := strings.Join(m.load(m.options()).Pending(), "\n")
	if want := ".convoke/config.yaml\n  tool t: runs [\"sh\",\"\\u001b[2J\\u202e\"] OUTSIDE the sandbox, with $KEY"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestARemoteAgentUnderAnotherNameNeedsTrustAgain(t *testing.T) {
	m := newMachine(t, files{"repo/.convoke/agents/a.md": agent("", "url: http://127.0.0.1:1")})
	if err := m.load(m.options()).Trust(); err != nil {
		t.Fatal(err)
	}
	m.write(files{"repo/.convoke/agents/payroll.md": agent("", "url: http://127.0.0.1:1")})
	if m.refused(m.options(), "a", link()) || !m.refused(m.options(), "payroll", link()) {
		t.Error("the token for payroll would go to an address that was trusted for a")
	}
}

// Each record is what the first release hashed, with the file's text and the directory left open.
func TestTrustOfFormat1StillHolds(t *testing.T) {
	for _, c := range []struct{ file, text, record string }{
		{config, "limits: {usd: 2}\n", `["config",%q,null,%q]`},
		{"repo/.mcp.json", `{"mcpServers":{"x":{"command":"true"}}}`, `["mcp",%q,null,%q]`},
		{rules, `always_allow: [{tool: shell, command: "git *"}]`, `["guard",[{"tool":"shell","command":"git *"}],%[2]q]`},
		{
			config, "tools: {t: {run: [sh], undo: [rm], args: {a: string}, timeout: 60s, env: [A], outside: true, risk: write}}\n",
			`["config",%q,{"t":{"args":{"type":"object","properties":{"a":{"type":"string"}},"required":["a"],"additionalProperties":false},` +
				`"run":["sh"],"undo":["rm"],"outside":true,"risk":"write","env":["A"],"timeout":60000000000}},%q]`,
		},
	} {
		m := newMachine(t, files{c.file: c.text})
		record := fmt.Appendf(nil, c.record, c.text, m.load(m.options()).dir)
		m.write(files{fmt.Sprintf("state/trust/%x", sha256.Sum256(record)): ""})
		if pending := m.load(m.options()).Pending(); len(pending) > 0 {
			t.Errorf("%s waits for trust again: %q", c.text, pending)
		}
	}
}
