package spec

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/convoke/convoke/tool"
)

func TestClaudeCodesListsOfServersAreObeyed(t *testing.T) {
	for settings, want := range map[string]string{
		`{}`: "a b",
		`{"deniedMcpServers": [{"serverName": "a"}]}`:  "b",
		`{"allowedMcpServers": [{"serverName": "a"}]}`: "a",
		`{"allowedMcpServers": []}`:                    "",
	} {
		s := files{"settings.json": settings, ".mcp.json": `{"mcpServers": {"a": {"command": "a"}, "b": {"command": "b"}}}`}.library().Settings
		if got := strings.Join(slices.Sorted(maps.Keys(s.Config.MCP)), " "); got != want || len(s.MCPProblems) > 0 {
			t.Errorf("%s leaves %q: %v", settings, got, s.MCPProblems)
		}
	}
	project := files{"settings.json": `{"deniedMcpServers": [{"serverCommand": ["a"]}]}`,
		".mcp.json": `{"mcpServers": {"a": {"command": "a"}}}`, "x.md": agent("tools: mcp__a")}
	_, problems := project.library().Program("x", tiers())
	wantProblems(t, problems, "only by its name")
}

func TestWhatCouldStopACallInClaudeCodeRestrictsItHere(t *testing.T) {
	for settings, want := range map[string]string{
		`{"hooks": {"PreToolUse": [{"matcher": "Bash"}]}}`:        "Waits for a person's approval: shell",
		`{"hooks": {"PermissionRequest": [{"matcher": "Bash"}]}}`: "Waits for a person's approval: shell",
		`{"sandbox": {"filesystem": {"denyRead": ["a"]}}}`:        "Waits for a person's approval: shell",
		`{"ignorePatterns": ["private/**"]}`:                      "Forbidden: read when",
		`{"hooks": {"PostToolUse": [{"matcher": "Bash"}]}}`:       "",
		`{"sandbox": {"enabled": true}}`:                          "",
	} {
		p := files{"settings.json": settings, "claude/a.md": agent("tools: Read, Bash")}.program(t, "a", tiers())
		got := p.Agents["a"].Guard.Describe([]tool.Spec{{Name: "read"}, {Name: "shell"}})
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s gives %q", settings, got)
		}
	}
}

func TestEverydaySettingsAskOnlyWhereTheyCouldStopACall(t *testing.T) {
	for settings, want := range map[string]string{
		`{"hooks": {"Stop": [{"hooks": [{"command": "say done"}]}]}}`:                 "",
		`{"hooks": {"PreToolUse": [{"hooks": [{"command": "log", "async": true}]}]}}`: "",
		`{"hooks": {"PreToolUse": [{"hooks": [{"async": true}, {}]}]}}`:               "write shell",
		`{"hooks": {"PreToolUse": [{"matcher": "*"}]}}`:                               "write shell",
		`{"hooks": {"PreToolUse": [{"matcher": "Read|Write"}]}}`:                      "read write",
		`{"hooks": {"PreToolUse": [{"matcher": "WebFetch"}]}}`:                        "",
		`{"hooks": {"PermissionRequest": [{"hooks": [{"command": "notify"}]}]}}`:      "write shell",
		`{"permissions": {"defaultMode": "plan"}}`:                                    "write shell",
		`{"permissions": {"defaultMode": "dontAsk"}}`:                                 "write shell",
		`{"sandbox": {"network": {"allowLocalBinding": true}}}`:                       "",
		`{"sandbox": {"filesystem": {"allowWrite": ["a"], "denyRead": ["~/.ssh"]}}}`:  "",
		`{"sandbox": {"filesystem": {"denyWrite": ["~/project/a"]}}}`:                 "shell",
		`{"allowedMcpServers": [{"serverUrl": "https://example.com/*"}]}`:             "",
	} {
		p, problems := files{"settings.json": settings, "claude/a.md": agent("tools: Read, Write, Bash")}.library().Program("a", tiers())
		if err := problems.Err(); err != nil {
			t.Fatalf("%s: %v", settings, err)
		}
		var asks []string
		for _, rule := range p.Agents["a"].Guard.RequireApproval {
			asks = append(asks, rule.Tool)
		}
		if got := strings.Join(asks, " "); got != want || strings.Contains(problems.Error(), "needs approval") != (want != "") {
			t.Errorf("%s asks for %q, want %q: %v", settings, got, want, problems)
		}
	}
}

func TestAnAgentsOwnHookOnEveryToolCoversReadingToo(t *testing.T) {
	_, problems := files{"claude/a.md": agent("tools: Read, Bash", "hooks: {PreToolUse: [{matcher: '*'}]}")}.library().Program("a", tiers())
	if !strings.Contains(problems.Error(), "a needs approval for read, shell") {
		t.Error(problems)
	}
}
