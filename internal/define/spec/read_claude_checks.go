package spec

import (
	"regexp"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/policy/guard"
)

// A claudeCheck is something that could stop a call in Claude Code, and that Convoke
// cannot carry out, such as a hook. Here a person decides in its place.
type claudeCheck struct {
	at Pos
	// what ends the sentence "It needs approval because".
	what string
	// It covers the tools that match one of patterns, apart from those that are spared.
	patterns, spared []string
}

func (c claudeCheck) covers(tool string) bool {
	return !slices.Contains(c.spared, tool) && slices.ContainsFunc(c.patterns, func(pattern string) bool { return match(pattern, tool) })
}

// askInPlaceOf makes those of an agent's tools need approval that the checks cover.
func (l *linker) askInPlaceOf(checks []claudeCheck, a *agentDef) {
	for _, check := range checks {
		var covered []string
		for _, name := range a.Tools {
			if check.covers(name) {
				covered = append(covered, name)
				a.Guard.RequireApproval = append(a.Guard.RequireApproval, guard.Rule{Tool: name, Source: source(check.at)})
			}
		}
		if len(covered) > 0 {
			l.warnf(check.at, "To free the agent of this, move it to .convoke/agents.",
				"%s needs approval for %s, because %s", a.Name, strings.Join(covered, ", "), check.what)
		}
	}
}

// hookChecks returns a check for each hook that could block a call. One that is
// for every tool leaves out those that are spared.
func hookChecks(hooks *node, spared []string) (checks []claudeCheck) {
	for _, hook := range slices.Concat(hooks.listAt("PreToolUse"), hooks.listAt("PermissionRequest")) {
		if runsInBackground(hook) {
			continue
		}
		check := claudeCheck{at: hook.Pos, what: "this hook could block a call, and Convoke runs no hooks"}
		var matcher string
		if n := hook.get("matcher"); n != nil {
			matcher = n.text
		}
		pattern, err := regexp.Compile("(?i)" + matcher)
		if err != nil || pattern.MatchString("") { // "*" is no expression, and means every tool
			check.patterns = []string{"*"}
			check.spared = spared
		} else {
			check.patterns = hookedTools(pattern)
		}
		checks = append(checks, check)
	}
	return checks
}

// runsInBackground reports whether Claude Code waits for none of a hook's commands.
func runsInBackground(hook *node) bool {
	commands := hook.listAt("hooks")
	return len(commands) > 0 && !slices.ContainsFunc(commands, func(command *node) bool {
		async := command.get("async")
		return async == nil || async.text != "true"
	})
}

// hookedTools returns the tools that a hook's matcher may mean.
func hookedTools(matcher *regexp.Regexp) (tools []string) {
	for name, own := range claudeTools() {
		if matcher.MatchString(name) {
			tools = append(tools, own)
		}
	}
	if strings.Contains(matcher.String(), "mcp") {
		tools = append(tools, mcpPrefix+"*")
	}
	return tools
}

// sandboxChecks returns a check if the sandbox's settings deny a path in the project.
// Convoke's own sandbox already keeps a command from the network and from the user's other files.
func sandboxChecks(sandbox *node, dirs Dirs) []claudeCheck {
	files := sandbox.get("filesystem")
	if files == nil {
		return nil
	}
	for _, n := range slices.Concat(files.listAt("denyRead"), files.listAt("denyWrite")) {
		if _, inProject := dirs.fromProject(n.text); inProject {
			return []claudeCheck{{at: n.Pos, what: "Convoke's sandbox does not deny this path", patterns: []string{"shell"}}}
		}
	}
	return nil
}
