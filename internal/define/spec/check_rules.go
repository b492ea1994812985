package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/tool"
)

// checkRules reports the guard rules that can never apply, and so let through what they
// were written to stop. matters says whether to look at a rule that is about these tools.
func (l *linker) checkRules(matters func(tools []string) bool) {
	all := []guard.Rules{l.program.Guard}
	inProject := map[string]bool{l.Settings.projectsGuard: true} // by a file's name
	for _, a := range l.agents {
		if a != nil {
			all = append(all, a.Guard)
			inProject[a.file.String()] = a.file.isProjects()
			l.addAgentTools(DelegatePrefix, a.Delegates)
			l.addAgentTools(HandoffPrefix, a.Handoffs)
		}
	}
	for _, w := range l.workflows {
		if w != nil {
			all = append(all, w.Guard)
			inProject[w.file.String()] = w.file.isProjects()
		}
	}
	for _, g := range all {
		for _, rule := range g.AlwaysAllow {
			l.checkRule(rule, false, matters)
		}
		for _, rule := range slices.Concat(g.Forbidden, g.RequireApproval) {
			l.checkRule(rule, inProject[sourcePos(rule.Source).File], matters)
			if rule.Command != "" && matters(l.tools.ruled(rule)) {
				l.checkCommand(rule)
			}
		}
	}
}

// addAgentTools makes the tools known that call these agents. Only a rule can name one,
// so they are added once every definition has been read.
func (l *linker) addAgentTools(prefix string, agents []string) {
	for _, name := range agents {
		l.tools[prefix+name] = toolInfo{args: l.linkedAgent(name).Input.Type()}
	}
}

// mayBeForOtherAgents reports whether a rule may be about a delegate or a handoff of another program.
func (l *linker) mayBeForOtherAgents(rule guard.Rule) bool {
	if !callsAgent(strings.ToLower(rule.Tool)) {
		return false
	}
	names := l.names(AgentStep)
	hasReadAll := !slices.ContainsFunc(names, func(name string) bool { return l.linkedAgent(name) == nil })
	return !hasReadAll && slices.ContainsFunc(names, func(name string) bool {
		byName := guard.Rule{Tool: rule.Tool}
		return byName.Touches(tool.Spec{Name: DelegatePrefix + name}) || byName.Touches(tool.Spec{Name: HandoffPrefix + name})
	})
}

// checkRule reports a rule that matches no tool, or whose condition fits none. guardsProject says
// that it forbids or asks, and was written for this project alone. Then a misspelling is an error.
func (l *linker) checkRule(rule guard.Rule, guardsProject bool, matters func(tools []string) bool) {
	names := l.tools.ruled(rule)
	if len(names) > 0 {
		if matters(names) {
			l.checkWhen(rule, names)
		}
		return
	}
	if l.mayBeForOtherAgents(rule) {
		return
	}
	words := l.tools.ruleWords()
	report := l.warnf
	hint := "It has no effect until a tool has that name or tag."
	if near := expr.Nearest(rule.Tool, words); near != "" {
		hint = fmt.Sprintf("Did you mean %q?", near)
		names = l.tools.ruled(guard.Rule{Tool: near})
	}
	if meant := l.misspelt(rule.Tool, words); guardsProject && meant != "" {
		report = l.errorf
		hint = fmt.Sprintf("Did you mean %q? For a tool that is yet to come, write %q.", meant, rule.Tool+"*")
		names = l.tools.ruled(guard.Rule{Tool: meant})
	}
	if matters(names) {
		report(sourcePos(rule.Source), hint, "the rule %q matches no tool", rule.Tool)
	}
}

// misspelt returns the word of which a rule's name is clearly a misspelling, or "". A glob never
// is. Nor is any name in a project with an MCP server, as a rule may take its tools by their short names,
// or with tools that are left out.
func (l *linker) misspelt(name string, words []string) string {
	name = strings.ToLower(name)
	_, builtIn := builtinTools()[name] // but not configured
	hasServer := len(l.Settings.Config.MCP)+len(l.Settings.leftOutServers) > 0
	if builtIn || hasServer || l.Settings.LacksTools || strings.ContainsAny(name, `*?[{\`) {
		return ""
	}
	for _, word := range words {
		if oneSlipApart(name, strings.ToLower(word)) {
			return word
		}
	}
	return ""
}

// oneSlipApart reports whether a and b differ at most by one letter that is added, dropped
// or changed, or by two neighbours that are swapped.
func oneSlipApart(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	swapped := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	return swapped || len(a) <= 1 && len(b) <= 1
}

// checkWhen reports a condition that fits the arguments of none of its tools. Unless the rule
// names its tool it only warns, as a tag or a glob may be meant for other projects' tools too.
func (l *linker) checkWhen(rule guard.Rule, names []string) {
	when, err := expr.Condition(rule.When)
	if rule.When == "" || cmp.Or(err, rule.Validate()) != nil { // which has been reported
		return
	}
	var faults []expr.Problem
	for _, name := range names {
		_, faults = when.Check(scope{"args": l.tools[name].args.From(name + " takes")})
		if len(faults) == 0 {
			return
		}
	}
	if !strings.EqualFold(rule.Tool, names[0]) {
		l.warnf(sourcePos(rule.Source), "", "when fits the arguments of none of the rule's tools: %s", faults[0].Message)
		return
	}
	for _, f := range faults {
		l.errorf(sourcePos(rule.Source), f.Hint, "%s", f.Message)
	}
}

// checkCommand reports a pattern that is written in another program's language.
func (l *linker) checkCommand(rule guard.Rule) {
	const hint = "A command's pattern knows only * and ?, and is matched against the words without their quotes, as in: git push*"
	at := sourcePos(rule.Source)
	// No program is named like a regular expression, "rm:*" or "{rm,mv}".
	noProgram := regexp.MustCompile(`^(\^|[\w.-]+:\*$|\{\S*,)`)
	// Braces, a class, a quoted word and a redirection may be meant as text, but seldom are.
	doubtful := regexp.MustCompile(`\{[^{}]*,[^{}]*\}|\[\w-\w\]|\s["']|\S\s+>>?\s`)
	endsInColon := strings.HasSuffix(rule.Command, ":*") && !strings.Contains(rule.Command, " run ") // unlike npm run test:*
	switch {
	case noProgram.MatchString(rule.Command):
		l.errorf(at, hint, "the command %q matches no program", rule.Command)
	case strings.HasPrefix(rule.Command, "*"): // it looks for text anywhere in a line
	case endsInColon, doubtful.MatchString(rule.Command):
		l.warnf(at, hint, "the command %q may not match what it seems to", rule.Command)
	}
}
