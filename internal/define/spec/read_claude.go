package spec

import (
	"cmp"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/model"
)

// importAgent reads the keys of a file that was written for Claude Code.
// Whatever restricts the agent there restricts it here, at least as much.
func (l *linker) importAgent(r reader, a *agentDef) {
	a.Tools = []string{"read", "grep", "glob"}
	var denied []string
	var allowed []string // if not nil, the agent keeps no other tool
	var checks []claudeCheck
	r.readKeys(a.head, "an agent", keys{
		"name":        to(&a.Name, r.name()),
		"description": to(&a.Description, r.text()),
		"model": hidden(func(n *node) {
			if strings.Contains(strings.ToLower(n.text), "haiku") {
				a.Model = small
			}
		}),
		// Its author chose the level for Claude, and it may run on any model here.
		"effort": hidden(func(n *node) {
			a.Settings = model.Settings{Effort: model.Effort(strings.ToLower(n.text)), EffortOptional: true}
		}),
		"tools": use(r.words(), func(words []*node) { a.Tools = l.importTools(words) }),
		// To ignore this key would give the agent what its author took away.
		"disallowedtools": to(&denied, eachWord(r, fromText(func(n *node) string {
			name, _, _ := strings.Cut(n.text, "(")
			return l.tool(claudeTool(name))
		}))),
		"skills":         l.skillsKey(r, a),
		"permissionmode": to(&allowed, fromText(r.permissionMode)),
		"maxturns":       maybe(&a.Limits.Turns, r.count(1, maxCount)),
		"hooks": hidden(func(n *node) {
			r.warnf(n.Pos, "", "Convoke runs no hooks")
			checks = hookChecks(n, nil)
		}),
	})
	a.Tools = slices.DeleteFunc(a.Tools, func(name string) bool {
		return allowed != nil && !slices.Contains(allowed, name) ||
			slices.ContainsFunc(denied, func(d string) bool { return match(d, name) || match(name, d) })
	})
	l.obeyClaudeSettings(a)
	l.askInPlaceOf(slices.Concat(checks, l.Settings.claude.checks), a)
}

// importTools returns Convoke's names for those of Claude Code's tools that it has.
func (l *linker) importTools(words []*node) (names []string) {
	for _, word := range words {
		pattern := l.tool(claudeTool(word.text))
		if pattern == "" {
			l.warnf(word.Pos, "", "the tool %q is not known or not configured here, and is left out", word.text)
		}
		for _, name := range l.tools.expand(pattern) {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// obeyClaudeSettings adds the rules of Claude Code's settings to an imported agent.
func (l *linker) obeyClaudeSettings(a *agentDef) {
	claude := l.Settings.claude
	l.Problems = append(l.Problems, claude.problems...)
	a.Skills = slices.DeleteFunc(a.Skills, func(name string) bool {
		ban := banOn(name, claude.skills)
		if ban != nil {
			l.warnf(ban.Pos, "", "%s does without the skill %s, which this rule restricts", a.Name, name)
		}
		return ban != nil
	})
	if at := claude.hidesFiles; at != nil && slices.Contains(a.Tools, "grep") {
		l.warnf(*at, "", "%s does without grep, which could show the files that this rule hides", a.Name)
		a.Tools = slices.DeleteFunc(a.Tools, func(name string) bool { return name == "grep" })
	}
	a.Guard = a.Guard.Add(claude.rules)
	// A rule that matches none of the agent's tools would only be a warning from check.
	idle := func(rule guard.Rule) bool {
		return !slices.ContainsFunc(l.tools.ruled(rule), func(name string) bool {
			return slices.ContainsFunc(a.Tools, func(held string) bool { return slices.Contains(l.tools.matching(held), name) })
		})
	}
	a.Guard.Forbidden = slices.DeleteFunc(a.Guard.Forbidden, idle)
	a.Guard.RequireApproval = slices.DeleteFunc(a.Guard.RequireApproval, idle)
}

// claudeBanOn returns the rule of Claude Code's settings that restricts an imported agent
// as a whole, or nil. One that only asks counts too, as nobody is asked before an agent starts.
func (l *linker) claudeBanOn(agent string) *node {
	ban := banOn(agent, l.Settings.claude.agents)
	if ban == nil {
		return nil
	}
	if files, _ := l.Catalog.Find(AgentStep, agent); len(files) == 0 || !files[0].Imported { // reading it reports an error
		return nil
	}
	return ban
}

// usableAgents returns the names of the agents that Claude Code's settings leave.
func (l *linker) usableAgents() []string {
	return slices.DeleteFunc(slices.Clone(l.names(AgentStep)), func(name string) bool {
		ban := l.claudeBanOn(name)
		if ban != nil {
			l.warnf(ban.Pos, "", "the agent %s is left out, as this rule restricts it", name)
		}
		return ban != nil
	})
}

// permissionMode returns the only tools that a mode leaves, or nil if it takes
// none away. The modes that skip Claude Code's questions lift none of the gate's.
func (r reader) permissionMode(n *node) []string {
	switch strings.ToLower(r.textOf(n)) {
	case "default", "manual", "acceptedits", "auto", "bypasspermissions":
		return nil
	case "plan":
		return append(fileReaders(), "web_fetch", "web_search")
	case "dontask": // it denies all that would need a question
		return fileReaders()
	}
	r.warnf(n.Pos, "", "the mode %q is not known here, so it counts as dontAsk", n.text)
	return fileReaders()
}

func fileReaders() []string { return []string{"read", "grep", "glob", "diff"} }

// claudeTool returns Convoke's name for one of Claude Code's tools. A narrowed
// one, such as Bash(git:*), stays unknown: shell would be more than was granted.
func claudeTool(name string) string {
	return cmp.Or(claudeTools()[strings.ToLower(name)], name)
}

func claudeTools() map[string]string {
	return map[string]string{
		"read": "read", "grep": "grep", "glob": "glob", "write": "write", "edit": "edit",
		"bash": "shell", "multiedit": "edit", "notebookedit": "edit", "notebookread": "read", "ls": "glob",
		"webfetch": "web_fetch", "websearch": "web_search",
	}
}
