package spec

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/internal/text/glob"
)

// claudeSettings are the restrictions that Claude Code's settings files put on
// what Convoke imports: the servers of .mcp.json, and the agents of .claude/agents.
// Nothing that those files allow is taken over, so they need no trust.
type claudeSettings struct {
	disabledServers []string
	// allowedServers has a list from each file that names the only servers to use.
	allowedServers [][]string
	rules          guard.Rules
	// agents and skills are the rules that keep some from being used.
	agents, skills []claudeBan
	checks         []claudeCheck
	// hidesFiles is the place of a rule against reading some files, if there is one.
	hidesFiles *Pos
	// problems matter only to a run that uses something imported.
	problems Problems
	// serverProblems matter only to one that uses the servers of .mcp.json.
	serverProblems Problems
}

// A claudeBan is a rule such as Agent(NAME). Its pattern is in lower case.
type claudeBan struct {
	pattern string
	written *node
}

// Dirs are where a rule's paths may start: the project, and the user's home directory.
type Dirs struct{ Project, Home string }

// ReadClaude adds a settings.json of Claude Code's. No file lifts what another
// restricts. It must come before [Settings.ReadMCP].
func (s *Settings) ReadClaude(f File, dirs Dirs) {
	c := &s.claude
	r := reader{&c.problems, f}
	root := r.document()
	if root == nil {
		return
	}
	c.readServers(reader{&c.serverProblems, f}, root)
	if permissions := root.get("permissions"); permissions != nil && r.is(permissions, mapping) {
		c.rules.Forbidden = append(c.rules.Forbidden, c.permissions(permissions.listAt("deny"), dirs)...)
		c.rules.RequireApproval = append(c.rules.RequireApproval, c.permissions(permissions.listAt("ask"), dirs)...)
		// A session only starts in this mode, and a person lets it go on from there.
		if n := permissions.get("defaultMode"); n != nil {
			if free := r.permissionMode(n); free != nil {
				c.checks = append(c.checks, claudeCheck{at: n.Pos, what: "the default mode is " + n.text, patterns: []string{"*"}, spared: free})
			}
		}
	}
	for _, n := range root.listAt("ignorePatterns") { // the older form of a rule against reading
		rule := &node{Pos: n.Pos, form: scalar, text: "Read(" + n.text + ")"}
		c.rules.Forbidden = append(c.rules.Forbidden, c.permissions([]*node{rule}, dirs)...)
	}
	if hooks := root.get("hooks"); hooks != nil {
		// A hook on every tool mostly logs or notifies. To ask before each read would make agents useless.
		c.checks = append(c.checks, hookChecks(hooks, fileReaders())...)
	}
	if sandbox := root.get("sandbox"); sandbox != nil {
		c.checks = append(c.checks, sandboxChecks(sandbox, dirs)...)
	}
}

// readServers reads the lists that switch off servers of .mcp.json.
func (c *claudeSettings) readServers(r reader, root *node) {
	if n := root.get("disabledMcpjsonServers"); n != nil {
		c.disabledServers = append(c.disabledServers, each(r.text()).read(n)...)
	}
	c.disabledServers = append(c.disabledServers, r.serverNames(root.listAt("deniedMcpServers"))...)
	if n := root.get("allowedMcpServers"); n != nil {
		c.allowedServers = append(c.allowedServers, r.serverNames(elements(n)))
	}
}

// serverNames reads a list such as [{"serverName": "github"}].
func (r reader) serverNames(list []*node) (names []string) {
	for _, entry := range list {
		if name := entry.get("serverName"); name != nil {
			names = append(names, name.text)
		} else {
			r.errorf(entry.Pos, `Name the server, as in {"serverName": "github"}.`, "Convoke can allow or deny an MCP server only by its name")
		}
	}
	return names
}

func (c *claudeSettings) allowsServer(name string) bool {
	isMissing := func(allowed []string) bool { return !slices.Contains(allowed, name) }
	return !slices.Contains(c.disabledServers, name) && !slices.ContainsFunc(c.allowedServers, isMissing)
}

// banOn returns the rule that covers a name, or nil.
func banOn(name string, bans []claudeBan) *node {
	for _, ban := range bans {
		if match(ban.pattern, strings.ToLower(name)) {
			return ban.written
		}
	}
	return nil
}

// bansOf reads a rule such as Agent, Agent(A, B) or Skill(NAME *). What follows a name is its arguments.
func bansOf(written *node, detail string) (bans []claudeBan) {
	for item := range strings.SplitSeq(detail, ",") {
		name, _, _ := strings.Cut(strings.TrimSuffix(strings.TrimSpace(item), ":*"), " ")
		bans = append(bans, claudeBan{strings.ToLower(cmp.Or(name, "*")), written})
	}
	return bans
}

// permissions reads a list of rules such as Bash(git push:*). Where a guard rule
// cannot say the same, it covers more.
func (c *claudeSettings) permissions(list []*node, dirs Dirs) (rules []guard.Rule) {
	for _, n := range list {
		name, detail, _ := strings.Cut(strings.TrimSuffix(n.text, ")"), "(")
		rule := guard.Rule{Tool: claudeTool(name), Source: source(n.Pos)}
		switch strings.ToLower(rule.Tool) {
		case "agent", "task": // its older name
			c.agents = append(c.agents, bansOf(n, detail)...)
			continue
		case "skill":
			c.skills = append(c.skills, bansOf(n, detail)...)
			continue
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
