package command_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/tools/command"
	"github.com/convoke/convoke/internal/tools/sandbox"
	"github.com/convoke/convoke/internal/tools/sandbox/sandboxtest"
	"github.com/convoke/convoke/tool"
)

func argv(t *testing.T, words ...string) (templates []*expr.Template) {
	for _, w := range words {
		template, err := expr.ParseTemplate(w)
		if err != nil {
			t.Fatal(err)
		}
		templates = append(templates, template)
	}
	return templates
}

func with(name string, value any) tools.Call {
	args, _ := json.Marshal(map[string]any{name: value})
	return tools.Call{Call: tool.Call{Args: args, Key: "key-1"}}
}

func outside(t *testing.T, m *sandboxtest.Machine, words ...string) tools.Tool {
	return command.New("t", &spec.Command{Run: argv(t, words...), Outside: true}, m.Sandbox)
}

func confined(t *testing.T) *sandboxtest.Machine {
	m := sandboxtest.New(t, "")
	if !m.Available() {
		sandboxtest.Missing(t, "a sandbox")
	}
	return m
}

func TestAnArgumentStaysOneLiteralArgument(t *testing.T) {
	m := sandboxtest.New(t, "")
	ws := m.Workspace(t, map[string]string{"a": ""})
	for _, out := range []bool{true, false} {
		show := command.New("t", &spec.Command{Run: argv(t, "printf", "[%s]", "${{ args.v }}", "${{ args.absent }}"), Outside: out}, m.Sandbox)
		for _, v := range []string{"a b", `it's "so"`, "${{ 1 }}", "$(echo x) `echo y`; *", "two\nlines\\", "", "한글", "~"} {
			c := with("v", v)
			c.Workspace = ws
			if got, err := show.Run(t.Context(), c); err != nil || got != "["+v+"][]" {
				t.Errorf("outside %v, %q: got %q, %v", out, v, got, err)
			}
		}
	}
}

func TestAnArgumentCannotBecomeAnOption(t *testing.T) {
	m := sandboxtest.New(t, sandbox.None)
	for _, c := range []struct {
		words []string
		value any
		want  string // empty if refused
	}{
		{[]string{"${{ args.v }}"}, "--output=/x", ""},
		{[]string{"${{ args.v }}.txt"}, "-o", ""},
		{[]string{"${{ args.absent == null ? '' : 'x' }}${{ args.v }}"}, "-o", ""},
		{[]string{"${{ args.v }}"}, -1, ""},
		{[]string{"${{ args.v }}"}, "a\x00b", ""},
		{[]string{"--", "${{ args.v }}"}, "--output=/x", "[--][--output=/x]"},
		{[]string{"--name=${{ args.v }}"}, "-x", "[--name=-x]"},
		{[]string{"${{ args.v ? '-v' : '-q' }}"}, true, "[-v]"},
	} {
		got, err := outside(t, m, append([]string{"printf", "[%s]"}, c.words...)...).Run(t.Context(), with("v", c.value))
		if got != c.want || (err != nil) != (c.want == "") || errors.Is(err, tool.ErrUnknown) {
			t.Errorf("%q with %v: got %q, %v", c.words, c.value, got, err)
		}
	}
}

func TestAnOutsideToolGetsItsInputAndOnlyItsVariables(t *testing.T) {
	m := sandboxtest.New(t, sandbox.None)
	m.Env["PAY_KEY"], m.Env["OTHER_KEY"] = "declared", "undeclared"
	t.Setenv("PROCESS_KEY", "undeclared")
	sandboxtest.Write(t, filepath.Join(m.Project, "pay"), "#!/bin/sh\ncat; pwd; env")
	pay := command.New("pay", &spec.Command{Run: argv(t, "./pay"), Outside: true, Env: []string{"PAY_KEY"}}, m.Sandbox)
	got, err := pay.Run(t.Context(), with("cents", 5))
	if err != nil || !strings.HasPrefix(got, `{"cents":5}`+"\n"+m.Project+"\n") || strings.Contains(got, "undeclared") ||
		!strings.Contains(got, "PAY_KEY=declared") || !strings.Contains(got, "CONVOKE_IDEMPOTENCY_KEY=key-1") {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := outside(t, m, "true").Run(t.Context(), with("unread", strings.Repeat("x", 1<<20))); err != nil {
		t.Errorf("with input that is never read: %v", err)
	}
}

func TestUndoSeesTheArgumentsAndTheResult(t *testing.T) {
	m := sandboxtest.New(t, sandbox.None)
	charge := command.New("charge", &spec.Command{
		Outside: true,
		Output:  expr.FromType(expr.Object(expr.Field{Name: "id", Type: expr.String()})),
		Run:     argv(t, "sh", "-c", `echo warning >&2; printf '\357\273\277{"id": "ch_1"}'`, "${{ args.who }}"),
		Undo:    argv(t, "touch", "${{ args.who }} ${{ result.id }}"),
	}, m.Sandbox)
	c := with("who", "a b")
	result, err := charge.Run(t.Context(), c)
	if err == nil {
		err = charge.Undo(t.Context(), c, result)
	}
	if err == nil {
		_, err = os.Stat(filepath.Join(m.Project, "a b ch_1"))
	}
	if err != nil {
		t.Error(err)
	}
	if got := charge.Preview(c.Call); !strings.HasPrefix(got, "sh -c 'echo") || !strings.HasSuffix(got, " 'a b'") {
		t.Errorf("Preview = %s", got)
	}
}

func TestJSONPastTheLimitNamesTheLimit(t *testing.T) {
	big := command.New("big", &spec.Command{Outside: true, Output: expr.FromType(expr.Any()),
		Run: argv(t, "sh", "-c", `printf '"%06000000d"' 1`)}, sandboxtest.New(t, sandbox.None).Sandbox)
	if got, err := big.Run(t.Context(), with("a", "b")); err != nil || !strings.Contains(got, "limit of 2 MiB") {
		t.Errorf("got %.60q, %v", got, err)
	}
}

func TestAFailureShowsTheEndOfItsOutputMasked(t *testing.T) {
	m := sandboxtest.New(t, sandbox.None)
	c := with("v", 1)
	c.Masker = secrets.New(secrets.Options{Configured: secrets.Configured([]secrets.Variable{{Name: "PASS", Value: "sesame한글"}})})
	_, err := outside(t, m, "sh", "-c", "yes sesame한글 한글 | head -20000; echo the cause >&2; exit 2").Run(t.Context(), c)
	if err == nil || errors.Is(err, tool.ErrUnknown) {
		t.Fatal(err)
	}
	got := err.Error()
	if len(got) > 32<<10 || !utf8.ValidString(got) || strings.Contains(got, "sesame") ||
		!strings.HasPrefix(got, "exit status 2") || !strings.HasSuffix(got, "the cause") {
		t.Errorf("got %d bytes: %.100s", len(got), got)
	}
}

func TestTheEndOfAnOutputFitsASmallContext(t *testing.T) {
	c := with("v", 1)
	c.MaxResult = 4000
	_, err := outside(t, sandboxtest.New(t, sandbox.None), "sh", "-c", "seq 20000; echo FAILED; exit 1").Run(t.Context(), c)
	if err == nil || len(err.Error()) > c.MaxResult || !strings.HasSuffix(err.Error(), "FAILED") {
		t.Error(err)
	}
}

func TestATimeoutHasAnUnknownOutcome(t *testing.T) {
	m := sandboxtest.New(t, sandbox.None)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := outside(t, m, "sleep", "600").Run(ctx, with("v", 1)); !errors.Is(err, tool.ErrUnknown) {
		t.Error(err)
	}
}

func TestRiskFollowsTheSandbox(t *testing.T) {
	sb, none := confined(t).Sandbox, sandboxtest.New(t, sandbox.None).Sandbox
	for i, c := range []struct {
		got   tools.Tool
		reach tools.Reach
		risk  tool.Risk
	}{
		{command.Shell(sb), tools.Sandbox, tool.Write},
		{command.Shell(none), tools.Sandbox, tool.Destructive},
		{command.New("t", &spec.Command{}, sb), tools.Sandbox, tool.Write},
		{command.New("t", &spec.Command{Risk: tool.Read}, sb), tools.Sandbox, tool.Read},
		{command.New("t", &spec.Command{Risk: tool.Read}, none), tools.Sandbox, tool.Destructive},
		{command.New("t", &spec.Command{Outside: true}, none), tools.Outside, tool.Unclassified},
	} {
		if c.got.Reach != c.reach || c.got.Risk != c.risk {
			t.Errorf("%d: %s, %q", i, c.got.Reach, c.got.Risk)
		}
	}
}

func TestShellEditsTheCheckoutAndNotTheProject(t *testing.T) {
	m := confined(t)
	c := with("command", "echo new > a.txt; ls -A")
	c.Workspace = m.Workspace(t, map[string]string{"a.txt": "old", ".env": "KEY=1", ".gitignore": ".env"})
	before := c.Workspace.State()
	if got, err := command.Shell(m.Sandbox).Run(t.Context(), c); err != nil || got != ".gitignore\na.txt\n" {
		t.Fatalf("got %q, %v", got, err)
	}
	if err := c.Workspace.Snapshot(t.Context()); err != nil || c.Workspace.State() == before {
		t.Errorf("the edit was not taken: %v", err)
	}
	if got, _ := os.ReadFile(filepath.Join(m.Project, "a.txt")); string(got) != "old" {
		t.Errorf("the project holds %q", got)
	}
}

func TestSetupRunsOnlyInASandboxAndExplainsAFailure(t *testing.T) {
	dir, line := t.TempDir(), []string{"sh", "-c", "touch made; echo no such module; exit 1"}
	for _, c := range []struct {
		m    *sandboxtest.Machine
		want string
		ran  bool
	}{{sandboxtest.New(t, sandbox.None), "no sandbox", false}, {confined(t), "exit status 1\nno such module", true}} {
		err := command.Setup(c.m.Sandbox, line)(t.Context(), dir, "")
		if _, missing := os.Stat(filepath.Join(dir, "made")); err == nil || !strings.Contains(err.Error(), c.want) || (missing == nil) != c.ran {
			t.Errorf("got %v; %v", err, missing)
		}
	}
}

func TestAReportPastTheLimitSaysSo(t *testing.T) {
	run := argv(t, "head", "-c", "67108865", "/dev/zero")
	lint := command.New("lint", &spec.Command{Run: run, Outside: true, Format: "sarif"}, sandboxtest.New(t, sandbox.None).Sandbox)
	if _, err := lint.Run(t.Context(), with("v", nil)); err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("got %.200v", err)
	}
}
