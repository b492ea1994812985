package spec

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/internal/text/glob"
)

// ClaudeSettings are the restrictions that Claude Code's settings files put on
// what Convoke imports: the servers of .mcp.json, and the agents of .claude/agents.
// Nothing that those files allow is taken over, so they need no trust.
type ClaudeSettings struct {
	disabledServers []string
	rules           guard.Rules
	// hidesFiles is the place of a rule against reading some files, if there is one.
	hidesFiles *Pos
	// problems matter only to a run that uses something imported.
	problems Problems
}

// Dirs are where a rule's paths may start: the project, and the user's home directory.
type Dirs struct{ Project, Home string }

// ReadClaude adds a settings.json of Claude Code's. It must come before [Settings.ReadMCP].
func (s *Settings) ReadClaude(f File, dirs Dirs) {
	c := &s.Claude
	r := reader{&c.problems, f}
	root := r.document()
	if root == nil {
		return
	}
	if n := root.get("disabledMcpjsonServers"); n != nil {
		c.disabledServers = append(c.disabledServers, each(r.text()).read(n)...)
	}
	if permissions := root.get("permissions"); permissions != nil {
		c.rules.Forbidden = append(c.rules.Forbidden, c.permissions(permissions.get("deny"), dirs)...)
		c.rules.RequireApproval = append(c.rules.RequireApproval, c.permissions(permissions.get("ask"), dirs)...)
	}
}

// permissions reads a list of rules such as Bash(git push:*). Where a guard rule
// cannot say the same, it covers more.
func (c *ClaudeSettings) permissions(list *node, dirs Dirs) (rules []guard.Rule) {
	if list == nil {
		return nil
	}
	for _, n := range elements(list) {
		name, detail, _ := strings.Cut(strings.TrimSuffix(n.text, ")"), "(")
		rule := guard.Rule{Tool: claudeTool(name), Source: source(n.Pos)}
		switch rule.Tool {
		case "shell":
			rule.Command = strings.Replace(detail, ":*", "*", 1)
		case "web_fetch":
			if host, ok := strings.CutPrefix(detail, "domain:"); ok {
				rule.When = fmt.Sprintf("args.url.matches(%q)", "(?i)"+globExpression(host))
			}
		case "read", "edit", "write":
			pattern, inProject := dirs.fromProject(detail)
			if !inProject { // so an agent cannot reach those files
				continue
			}
			rule.When = pathCondition(pattern)
			if rule.Tool == "read" {
				c.hidesFiles = &n.Pos
			} else {
				rule.Tool = "local_file_write" // the tag of both
			}
		default:
			if server, own := guard.SplitMCP(name); server != "" && own == "" { // all of its tools
				rule.Tool += "__*"
			}
		}
		if rule.Validate() != nil {
			rule.Command = ""
		}
		if rule.Validate() == nil { // or else it names no tool
			rules = append(rules, rule)
		}
	}
	return rules
}

// fromProject returns the part of a pattern that lies in the project. One that
// starts with ~/ is in the home directory, and one with // at the root of the file system.
func (d Dirs) fromProject(pattern string) (_ string, inProject bool) {
	if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
		if strings.HasPrefix(rest, "**") { // it is meant for any project, wherever that lies
			return rest, true
		}
		pattern = "//" + filepath.ToSlash(d.Home) + "/" + rest
	}
	if !strings.HasPrefix(pattern, "//") {
		return pattern, true
	}
	split := func(path string) []string { return strings.FieldsFunc(path, func(r rune) bool { return r == '/' }) }
	parts := split(pattern)
	for _, folder := range split(filepath.ToSlash(d.Project)) {
		if len(parts) == 0 || parts[0] == "**" {
			break
		}
		if !glob.Match(strings.ToLower(parts[0]), strings.ToLower(folder)) {
			return "", false
		}
		parts = parts[1:]
	}
	return strings.Join(parts, "/"), true
}

// pathCondition returns the condition for a pattern of paths, which matches at any depth.
func pathCondition(pattern string) string {
	pattern = strings.Trim(strings.TrimPrefix(pattern, "./"), "/")
	if pattern == "" {
		return ""
	}
	return fmt.Sprintf("args.path.matches(%q)", "(?i)(^|/)"+globExpression(pattern)+"(/|$)")
}

// globExpression returns a regular expression for at least what a glob matches.
func globExpression(glob string) string {
	anyOneCharacter := regexp.MustCompile(`\[[^\]]*\]`)
	glob = regexp.QuoteMeta(anyOneCharacter.ReplaceAllString(glob, "?"))
	return strings.NewReplacer(`\*\*/`, `.*`, `\*`, `.*`, `\?`, `.`, `/`, `/(.*/)?`).Replace(glob)
}
