package engine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convoke/convoke"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// claudeProject returns a story in a project that has the Claude Code agent a, with
// these keys, and some more files.
func claudeProject(t *testing.T, m model.Model, keys string, more ...string) *story {
	repo := gittest.New(t).Write(".claude/agents/a.md", "---\nname: a\n"+keys+"\n---\nWork.\n", "notes", "A note.\n").Write(more...)
	return tellWith(t, m, convoke.Options{Dir: repo.Dir, Trust: true})
}

// listsTools replies with the names of the tools that it is offered.
func listsTools() *mind {
	return thinks(func(r *model.Request) model.Reply {
		names := []string{"tools:"}
		for _, t := range r.Tools {
			if t.Name != "need_clarification" && t.Name != "report_error" {
				names = append(names, strings.TrimPrefix(t.Name, "mcp__desk__"))
			}
		}
		return says(strings.Join(names, " "))
	})
}

func TestAnImportedAgentsPermissionModeTakesToolsAway(t *testing.T) {
	for mode, want := range map[string]string{
		"plan": "read web_fetch", "Plan": "read web_fetch", "dontAsk": "read", "somethingNew": "read",
		"default": "edit read web_fetch write", "bypassPermissions": "edit read web_fetch write",
	} {
		claudeProject(t, listsTools(), "permissionMode: "+mode+"\ntools: Read, Write, Edit, WebFetch").run("a", "Go.").gives(`{"text": "tools: ` + want + `"}`)
	}
	s := claudeProject(t, does("write", `{"path": "notes", "content": "Gone."}`), "tools: Read, Write, Bash\npermissionMode: plan").run("a", "Go.").is(journal.StatusDone)
	if s.res.Edited {
		t.Error("an agent in plan mode made an edit")
	}
}

func TestAnImportedAgentKeepsToItsMaxTurns(t *testing.T) {
	m := thinks(func(r *model.Request) model.Reply {
		if r.NoTools {
			return says("Done.")
		}
		return uses("glob", encode(object{"pattern": strings.Repeat("*", turn(r))}))
	})
	if claudeProject(t, m, "maxTurns: 3").run("a", "Go.").is(journal.StatusDone); m.calls.Load() != 3 {
		t.Errorf("it took %d turns", m.calls.Load())
	}
}

func TestACallThatAnImportedAgentsHookCouldBlockNeedsApproval(t *testing.T) {
	for matcher, status := range map[string]journal.Status{
		"Edit|Write": journal.StatusWaiting, `"*"`: journal.StatusWaiting, `""`: journal.StatusWaiting, "Bash": journal.StatusDone,
	} {
		hooks := "hooks: {PreToolUse: [{matcher: " + matcher + ", hooks: [{type: command, command: ./check}]}]}"
		claudeProject(t, does("write", `{"path": "notes", "content": "Gone."}`), "tools: Write\n"+hooks).run("a", "Go.").is(status)
	}
}

func TestWhatClaudeCodesSettingsDenyIsRefusedToAnImportedAgent(t *testing.T) {
	for _, c := range []struct {
		rule, tool, args string
		refused          bool
	}{
		{"Write", "write", `{"path": "notes", "content": ""}`, true},
		{"Edit(/docs/**)", "write", `{"path": "./docs/a/b.md", "content": ""}`, true},
		{"Edit(/docs/**)", "write", `{"path": "notes", "content": ""}`, false},
		{"Read(./private/*.txt)", "read", `{"path": "private/./plan.txt"}`, true},
		{"Read(**/plan.tx[st])", "read", `{"path": "private/plan.txt"}`, true},
		{"Read(./private)", "read", `{"path": "notes"}`, false},
		{"Read(~/notes)", "read", `{"path": "notes"}`, false},
		{"Bash(git push:*)", "shell", `{"command": "true && git push origin"}`, true},
		{"WebFetch(domain:localhost)", "web_fetch", `{"url": "http://localhost/"}`, true},
	} {
		s := claudeProject(t, does(c.tool, c.args), "tools: Read, Write, Bash, WebFetch", "private/plan.txt", "A plan.\n",
			".claude/settings.json", encode(object{"permissions": object{"deny": []string{c.rule, "TodoWrite"}}}))
		if s.run("a", "Go.").is(journal.StatusDone); strings.Contains(string(s.res.Output), "forbidden") != c.refused {
			t.Errorf("under %s, %s gave %s", c.rule, c.args, s.res.Output)
		}
	}
	repo := gittest.New(t).Write(".claude/agents/a.md", "---\nname: a\n---\nWork.\n", "private/plan.txt", "A plan.\n")
	repo.Write(".claude/settings.json", encode(object{"permissions": object{"deny": []string{"Read(/" + filepath.ToSlash(repo.Dir) + "/private/**)"}}}))
	s := tellWith(t, does("read", `{"path": "private/plan.txt"}`), convoke.Options{Dir: repo.Dir}).run("a", "Go.")
	if !strings.Contains(string(s.res.Output), "forbidden") {
		t.Errorf("under a rule with the project's whole path, the read gave %s", s.res.Output)
	}
	claudeProject(t, does("read", `{"path": "notes"}`), "", ".claude/settings.local.json", `{"permissions": {"ask": ["Read"]}}`).run("a", "Go.").asks(journal.Approval)
	claudeProject(t, listsTools(), "", ".claude/settings.json", `{"permissions": {"deny": ["Read(private/**)"]}}`).run("a", "Go.").gives(`{"text": "tools: glob read"}`)
	if _, err := claudeProject(t, agrees(), "", ".claude/settings.json", `{"permissions": `).Start(t.Context(), "a", "Go."); err == nil || !strings.Contains(err.Error(), "settings.json") {
		t.Errorf("with settings that cannot be read, the error is %v", err)
	}
}

func TestWhatMCPJSONSwitchesOffIsNeverOffered(t *testing.T) {
	newDesk(t)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	server := `"command": ` + encode(self) + `, "args": ["-test.run=^` + t.Name() + `$", "serve"]`
	offers := func(keys, settings, want string) {
		t.Helper()
		claudeProject(t, listsTools(), "tools: mcp__desk__file, mcp__desk__die, mcp__desk__korean", ".claude/settings.json", settings,
			".mcp.json", `{"mcpServers": {"desk": {`+server+`, `+keys+`}}}`).run("a", "Go.").gives(`{"text": "tools:` + want + `"}`)
	}
	offers(`"disabled": false`, `{}`, " die file korean")
	offers(`"disabled": true`, `{}`, "")
	offers(`"enabled": false`, `{}`, "")
	offers(`"enabled": true`, `{"disabledMcpjsonServers": ["desk"]}`, "")
	offers(`"disabledTools": ["die"]`, `{}`, " file korean")
	offers(`"includeTools": ["k*", "die"], "excludeTools": ["die"]`, `{}`, " korean")
	offers(`"tools": []`, `{}`, "")
	claudeProject(t, does("mcp__desk__file", `{}`), "tools: mcp__desk", ".claude/settings.json", `{"permissions": {"deny": ["mcp__desk"]}}`,
		".mcp.json", `{"mcpServers": {"desk": {`+server+`}}}`).run("a", "Go.").is(journal.StatusDone)
}
