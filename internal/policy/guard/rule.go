package guard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/text/glob"
	"github.com/convoke/convoke/tool"
)

// Add returns the rules of both levels. It changes neither.
func (r Rules) Add(more Rules) Rules {
	return Rules{
		Forbidden:       slices.Concat(r.Forbidden, more.Forbidden),
		RequireApproval: slices.Concat(r.RequireApproval, more.RequireApproval),
		AlwaysAllow:     slices.Concat(r.AlwaysAllow, more.AlwaysAllow),
		Input:           slices.Concat(r.Input, more.Input),
		Output:          slices.Concat(r.Output, more.Output),
	}
}

// Describe returns the lines of an agent's prompt about the rules that
// restrict its tools, or "" if none does.
func (r Rules) Describe(tools []tool.Spec) string {
	var lines []string
	add := func(lead string, rules []Rule) {
		for _, rule := range rules {
			var names []string
			for _, t := range tools {
				if rule.Touches(t) {
					names = append(names, t.Name)
				}
			}
			rule.Tool = strings.Join(names, ", ")
			line := lead + rule.String()
			if len(names) > 0 && !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	add("- Forbidden: ", r.Forbidden)
	add("- Waits for a person's approval: ", r.RequireApproval)
	if len(lines) == 0 {
		return ""
	}
	return "These rules are enforced on your tool calls. Do not retry a refused call or look for a way around it.\n" +
		strings.Join(lines, "\n")
}

// Validate reports what is wrong with a rule as it was written.
func (r Rule) Validate() error {
	switch {
	case r.Tool == "" && r.Command == "" && r.When == "" && r.BulkOver == nil:
		return errors.New("a rule needs one of tool, command, when and bulk_update_over")
	case !doublestar.ValidatePattern(r.Tool):
		return fmt.Errorf("tool: %q is not a valid glob", r.Tool)
	case r.Command != "" && len(strings.Fields(r.Command)) == 0:
		return errors.New("command: the pattern is blank")
	case slices.ContainsFunc(strings.Fields(r.Command), func(w string) bool { return strings.Trim(w, "|&") == "" || strings.HasSuffix(w, ";") }):
		return fmt.Errorf("command: %q is matched against one command at a time, so write a rule for each", r.Command)
	case r.BulkOver != nil && *r.BulkOver < 0:
		return errors.New("bulk_update_over cannot be negative")
	case r.When == "":
		return nil
	}
	when, err := expr.Condition(r.When)
	if err != nil {
		return fmt.Errorf("when: %w", err)
	}
	t, problems := when.Check(map[string]*expr.Type{"args": expr.Any()})
	problems = append(problems, t.AssignableTo(expr.Boolean())...)
	if len(problems) > 0 {
		return fmt.Errorf("when: %w", problems[0])
	}
	return nil
}

// Touches reports whether the rule could match some call of the tool.
func (r Rule) Touches(t tool.Spec) bool {
	return r.restricts(t.Name, t.Tags) && (r.BulkOver == nil || t.Risk != tool.Read) &&
		(r.Command == "" || r.Tool != "" || t.Name == "shell" || strings.Contains(string(t.Args), `"command"`))
}

// String says which calls the rule matches.
func (r Rule) String() string {
	s := cmp.Or(r.Tool, "any tool")
	if r.Command != "" {
		s += " running `" + r.Command + "`"
	}
	if r.BulkOver != nil {
		s += fmt.Sprintf(" writing more than %d items", *r.BulkOver)
	}
	if r.When != "" {
		s += " when " + r.When
	}
	return s
}

// label names the rule in the audit trail.
func (r Rule) label(list string) string {
	if r.Source == "" {
		return list + ": " + r.String()
	}
	return list + ": " + r.String() + " (" + r.Source + ")"
}

// names reports whether the rule's glob matches a tool's name or one of its
// tags, in any letter case.
func (r Rule) names(name string, tags []string) bool {
	matches := func(s string) bool { return glob.MatchName(strings.ToLower(r.Tool), strings.ToLower(s)) }
	return r.Tool == "" || matches(name) || slices.ContainsFunc(tags, matches)
}

// restricts is names for a rule that tightens, which also takes an MCP tool by
// the name that its server gives it. A rule that allows must not: any server
// could call a tool web_search.
func (r Rule) restricts(name string, tags []string) bool {
	server, own := SplitMCP(name)
	return r.names(name, tags) || server != "" && r.names(own, nil)
}

// SplitMCP takes mcp__SERVER__TOOL apart. For any other name, server is empty.
func SplitMCP(name string) (server, own string) {
	if rest, ok := strings.CutPrefix(name, "mcp__"); ok {
		server, own, _ = strings.Cut(rest, "__")
	}
	return server, own
}

func (r Rule) bulky(c Call) bool {
	if r.BulkOver == nil {
		return true
	}
	count, _ := strconv.ParseFloat(strings.TrimSpace(expr.Text(c.Args["count"])), 64)
	return c.Risk != tool.Read && (count > float64(*r.BulkOver) || longestList(c.Args) > *r.BulkOver)
}

func longestList(v any) (n int) {
	switch v := v.(type) {
	case []any:
		n = len(v)
		for _, item := range v {
			n = max(n, longestList(item))
		}
	case map[string]any:
		for _, item := range v {
			n = max(n, longestList(item))
		}
	}
	return n
}

func (r Rule) holds(args map[string]any) (bool, error) {
	if r.When == "" {
		return true, nil
	}
	when, err := expr.Condition(r.When)
	if err != nil {
		return false, err
	}
	v, err := when.Eval(map[string]any{"args": args})
	holds, ok := v.(bool)
	if err == nil && !ok {
		err = errors.New("it is neither true nor false")
	}
	return holds, err
}
