package spec

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/convoke/convoke/internal/policy/guard"
)

// ReadGuard adds the rules of a guard.yaml, and returns its always_allow rules
// without adding them, since those need trust.
func (s *Settings) ReadGuard(f File) (allow []guard.Rule) {
	if f.isProjects() {
		s.projectsGuard = f.String()
	}
	r := reader{&s.GuardProblems, f}
	r.readFile(r.guardFile(&s.Guard, &allow))
	return allow
}

func (r reader) guardFile(g *guard.Rules, allow *[]guard.Rule) key {
	known := r.guardKeys(g)
	known["always_allow"] = to(allow, r.rules().then(r.noDeadline)).doc("Calls that need no approval by default. It lifts no rule.")
	return r.section("guard.yaml", known)
}

// guardBlock returns the guard key of a workflow or an agent.
func (r reader) guardBlock(g *guard.Rules) key {
	known := r.guardKeys(g)
	known["always_allow"] = hidden(func(n *node) {
		r.errorf(n.Pos, "Move the rule to guard.yaml.", "a workflow or an agent can only tighten the guard, so it cannot have always_allow")
	})
	return r.section("guard", known)
}

func (r reader) guardKeys(g *guard.Rules) keys {
	rules := r.rules()
	filters := each(r.filter())
	return keys{
		"forbidden":        addTo(&g.Forbidden, rules.then(r.noDeadline)).doc("Calls that are refused."),
		"require_approval": addTo(&g.RequireApproval, rules).doc("Calls that wait for a person."),
		"input":            addTo(&g.Input, filters).doc("Guards on what enters an agent."),
		"output":           addTo(&g.Output, filters).doc("Guards on what leaves an agent."),
	}
}

func (r reader) rules() syntax[[]guard.Rule] {
	rule := r.rule()
	return syntax[[]guard.Rule]{each(rule).shape, func(n *node) (rules []guard.Rule) {
		for _, item := range elements(n) {
			if item.form == scalar && !strings.Contains(item.text, "{") { // a glob's {a,b} is not a list
				rules = append(rules, eachWord(r, rule).read(item)...)
			} else {
				rules = append(rules, rule.read(item))
			}
		}
		return rules
	}}
}

// noDeadline is for rules under which nobody is asked.
func (r reader) noDeadline(n *node, _ *[]guard.Rule) {
	for _, item := range elements(n) {
		if deadline := item.get("deadline"); deadline != nil {
			r.errorf(deadline.Pos, "", "only a require_approval rule can have a deadline")
		}
	}
}

func (r reader) rule() syntax[guard.Rule] {
	toolAlone := func(n *node) guard.Rule { return guard.Rule{Tool: n.text} }
	rule := textOr(toolAlone, object(r, "a rule", func(rule *guard.Rule) keys {
		return keys{
			"tool":             to(&rule.Tool, r.text()).doc("A tool's name, a glob or a tag."),
			"command":          to(&rule.Command, r.text()).doc("A glob for each command that a shell line would run."),
			"when":             to(&rule.When, r.text()).doc("A condition over args, in CEL."),
			"deadline":         to(&rule.Deadline, r.duration()).doc("For require_approval: a call that is not approved within this time is denied."),
			"bulk_update_over": maybe(&rule.BulkOver, r.count(0, maxCount)).doc("Matches a write of more items than this."),
		}
	})).then(func(n *node, rule *guard.Rule) {
		rule.Source = source(n.Pos)
		// Elsewhere an empty value is the same as none. Here that would widen the rule.
		for i, key := range n.keys {
			if v := n.items[i]; v.form == nothing || v.form == scalar && v.text == "" {
				r.errorf(key.Pos, "Fill it in, or take the key out.", "%q is empty, so the rule would match more than it says", key.text)
			}
		}
	})
	rule.shape.name = "rule"
	return validated(r, rule)
}

func (r reader) filter() syntax[guard.Filter] {
	filter := object(r, "an input or output guard", func(f *guard.Filter) keys {
		return keys{
			"detect": to(&f.Detect, oneOf(r, guard.PII, guard.Injection)),
			"match":  to(&f.Match, r.text()).doc("A regular expression."),
			"agent":  to(&f.Agent, r.name()).doc("An agent that judges the text."),
			"then":   to(&f.Then, oneOf(r, guard.Block, guard.Confirm, guard.Redact)).required(),
		}
	}).then(func(n *node, f *guard.Filter) { f.Source = source(n.Pos) })
	filter.shape.name = "filter"
	return validated(r, filter)
}

// validated returns a syntax that validates the whole value, if its parts had no problem.
func validated[T interface{ Validate() error }](r reader, s syntax[T]) syntax[T] {
	return syntax[T]{s.shape, func(n *node) T {
		before := len(*r.Problems)
		value := s.read(n)
		if len(*r.Problems) == before {
			r.failed(n, value.Validate())
		}
		return value
	}}
}

// source returns a position as a rule records it, and sourcePos reads that back.
func source(p Pos) string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

func sourcePos(source string) Pos {
	i := strings.LastIndexByte(source, ':')
	line, _ := strconv.Atoi(source[i+1:])
	return Pos{source[:max(i, 0)], line, 0}
}
