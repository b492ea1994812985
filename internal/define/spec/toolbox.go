package spec

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/define/openapi"
	"github.com/convoke/convoke/internal/define/tooltable"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/tool"
)

const mcpPrefix = "mcp__"

// A toolInfo is what checking needs to know of a tool or of an MCP server.
type toolInfo struct {
	args, output *expr.Type
	access       Access
	tags         []string
	// server says that the entry stands for all tools named NAME__*, which are
	// known only once the MCP server runs, or the OpenAPI document is read.
	server bool
	// operation is set for a tool of the OpenAPI service api, until the run is known to use it.
	api       string
	operation *openapi.Operation
	// reply, if not nil, gives the schema that replaces output once a step calls the tool.
	reply func() json.RawMessage
}

// A toolbox holds every configured tool by name, and each server as mcp__SERVER.
type toolbox map[string]toolInfo

func field(name string, t *expr.Type) expr.Field {
	name, optional := strings.CutSuffix(name, "?")
	return expr.Field{Name: name, Type: t, Optional: optional}
}

// plainText is the value of a tool or an agent that has no output contract.
func plainText() *expr.Type { return expr.Object(field("text", expr.String())) }

// textAndFiles is the value of a tool that may also return pictures and PDFs.
func textAndFiles() *expr.Type {
	return expr.Object(field("text", expr.String()), field("files?", expr.List(expr.File())))
}

// builtinTools returns the table's tools, whose schemas are compiled only once.
// Callers share the result, and must not change it.
var builtinTools = sync.OnceValue(func() toolbox {
	box := toolbox{}
	for _, e := range tooltable.All() {
		output := plainText()
		if e.Files {
			output = textAndFiles()
		}
		box[e.Name] = toolInfo{args: schemaType(e.Args, expr.Any()), output: output, access: accessOf(e.Reach), tags: e.Tags}
	}
	return box
})

func accessOf(reach tooltable.Reach) Access {
	switch reach {
	case tooltable.Tree:
		return ReadsFiles
	case tooltable.Edit, tooltable.Sandbox:
		return EditsFiles
	case tooltable.Web, tooltable.Outside, tooltable.Skill, tooltable.Agent:
	}
	return NoFiles
}

// programAccess is that of a command or a server. Only one in the sandbox sees the workspace.
func programAccess(sandboxed bool) Access {
	if sandboxed {
		return EditsFiles
	}
	return NoFiles
}

// reserved reports whether the name of a user's tool would be taken for one of Convoke's.
func reserved(name string) bool {
	name = strings.ToLower(name)
	_, builtIn := builtinTools()[name]
	return builtIn || name == "need_clarification" || name == "report_error" || strings.HasPrefix(name, mcpPrefix) || callsAgent(name)
}

// An agent calls another through a tool that has one of these before the other's name.
const (
	DelegatePrefix = "delegate_"
	HandoffPrefix  = "handoff_"
)

func callsAgent(name string) bool {
	return strings.HasPrefix(name, DelegatePrefix) || strings.HasPrefix(name, HandoffPrefix)
}

func (l *linker) fillToolbox() {
	l.tools = maps.Clone(builtinTools())
	if l.Settings.Config.Search.Engine == "" {
		delete(l.tools, "web_search")
	}
	for name, c := range l.Settings.Commands {
		t := toolInfo{args: expr.Object(), output: plainText(), access: programAccess(!c.Outside), tags: c.Tags}
		if c.Args != nil {
			t.args = c.Args.Type()
		}
		if c.Output != nil {
			t.output = c.Output.Type()
		}
		l.tools[name] = t
	}
	for name, s := range l.Settings.Config.MCP {
		l.tools[mcpPrefix+name] = toolInfo{args: expr.Any(), output: expr.Any(), access: programAccess(s.Sandbox), server: true}
	}
	for name, api := range l.Settings.APIs {
		if _, taken := l.tools[name]; taken {
			l.errorf(api.at, "Give one of them another name.", "the OpenAPI service %q has the name of a tool", name)
		}
		l.tools[name] = toolInfo{args: expr.Any(), output: expr.Any(), server: true}
	}
	for _, s := range l.Tools {
		if _, taken := l.tools[s.Name]; taken || reserved(s.Name) {
			l.errorf(Pos{}, "Give one of them another name.", "the Go tool %q has the name of another tool", s.Name)
		}
		l.tools[s.Name] = toolInfo{args: schemaType(s.Args, expr.Any()), output: schemaType(s.Output, textAndFiles()), tags: s.Tags}
	}
}

func schemaType(schema []byte, absent *expr.Type) *expr.Type {
	if len(schema) == 0 {
		return absent
	}
	c, _ := expr.FromSchema(schema) // a bad one is the gate's to report; here it is of any type
	return c.Type()
}

func (b toolbox) names() []string { return slices.Sorted(maps.Keys(b)) }

// ruleWords returns the names and tags that a guard rule can give, with a glob for each server.
func (b toolbox) ruleWords() (words []string) {
	for _, name := range b.names() {
		words = append(words, b[name].tags...)
		if b[name].server {
			name += "__*"
		}
		words = append(words, name)
	}
	return words
}

// matching returns the tools and servers that a name or a glob may mean.
func (b toolbox) matching(pattern string) []string {
	return slices.DeleteFunc(b.names(), func(name string) bool {
		if b[name].server {
			return !mayStartWith(pattern, name+"__")
		}
		return !match(pattern, name)
	})
}

// ruled returns the tools and servers to which a guard rule may apply.
func (b toolbox) ruled(rule guard.Rule) []string {
	// A server's tools are not known, so only the start of a glob can rule them out.
	start := strings.ToLower(rule.Tool)
	if i := strings.IndexAny(start, `*?[{\`); i >= 0 || start == "" {
		start = start[:max(i, 0)] + "*"
	}
	return slices.DeleteFunc(b.names(), func(name string) bool {
		if b[name].server {
			return !mayStartWith(start, strings.ToLower(name)+"__")
		}
		return !guard.Rule{Tool: rule.Tool}.Touches(tool.Spec{Name: name, Tags: b[name].tags})
	})
}

// expand returns the names that a pattern means. For a server's tools it
// returns a glob, which may mean a few more.
func (b toolbox) expand(pattern string) []string {
	names := b.matching(pattern)
	for i, name := range names {
		if b[name].server && strings.HasPrefix(pattern, name+"__") {
			names[i] = pattern
		} else if b[name].server {
			names[i] = name + "__*"
		}
	}
	return names
}

// covers reports whether a holder of these patterns holds all that pattern means.
func (b toolbox) covers(held []string, pattern string) bool {
	// A * in a name is matched only by a * in what is held, so this also compares globs.
	missing := func(name string) bool {
		return !slices.ContainsFunc(held, func(h string) bool { return match(h, name) })
	}
	return !missing(pattern) || !slices.ContainsFunc(b.expand(pattern), missing)
}

// mayStartWith reports whether a pattern matches some name with this prefix.
func mayStartWith(pattern, prefix string) bool {
	head, _, glob := strings.Cut(pattern, "*")
	return strings.HasPrefix(head, prefix) || glob && strings.HasPrefix(prefix, head)
}

// match reports whether name fits a pattern, in which * stands for any text.
func match(pattern, name string) bool {
	parts := strings.Split(pattern, "*")
	rest, ok := strings.CutPrefix(name, parts[0])
	if len(parts) == 1 || !ok {
		return ok && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		_, rest, ok = strings.Cut(rest, part)
		if !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, parts[len(parts)-1])
}

// tool resolves a name or a glob, in any letter case. It returns "" for one
// that matches nothing that is configured.
func (l *linker) tool(pattern string) string {
	if strings.ContainsAny(pattern, `?[\`) {
		return "" // only * is special, so that one list can be compared with another
	}
	if mayStartWith(pattern, mcpPrefix) {
		l.Problems = append(l.Problems, l.Settings.MCPProblems.at(Error)...)
	}
	if l.tools[pattern].server || l.Settings.APIs[pattern] != nil {
		pattern += "__*"
	}
	l.openAPIs(pattern)
	if len(l.tools.matching(pattern)) > 0 {
		return pattern
	}
	for _, name := range l.tools.names() {
		if strings.EqualFold(name, pattern) {
			return l.tool(name) // which matches, or is refused above
		}
	}
	return ""
}

func (l *linker) noTool(n *node) {
	hint := suggest(n.text, l.tools.names())
	server, _ := guard.SplitMCP(n.text)
	switch {
	case strings.EqualFold(n.text, "web_search"):
		hint = "Set search in config.yaml. In an agent's tools, web_search? means only if it is set."
	case l.Settings.leftOutServers[server] != nil:
		l.Problems = append(l.Problems, l.Settings.leftOutServers[server]...)
		hint = "Its server is left out until its entry in .mcp.json is mended."
	case strings.HasPrefix(n.text, mcpPrefix):
		hint = "Add its server to mcp in config.yaml. In an agent's tools, a ? after the name means only if it is there."
	}
	l.errorf(n.Pos, hint, "there is no tool %q", n.text)
}

// use notes that the run can call what these patterns mean, and returns how
// far that reaches.
func (l *linker) use(patterns ...string) (most Access) {
	for _, pattern := range patterns {
		l.declareOperations(pattern)
		for _, name := range l.tools.matching(pattern) {
			l.used[name] = true
			most = max(most, l.tools[name].access)
		}
	}
	if most > NoFiles {
		l.program.Access = ReadsFiles // whether edits last is known only to the step
	}
	return most
}

// toolStep resolves the one tool that a step or a check names.
func (l *linker) toolStep(n *node) (string, toolInfo) {
	name := l.tool(n.text)
	if name == "" || strings.Contains(name, "*") {
		l.noTool(n)
		return n.text, toolInfo{args: expr.Any(), output: expr.Any()}
	}
	l.use(name)
	if len(l.tools.matching(name)) == 0 {
		l.errorf(n.Pos, "", "Convoke cannot call the operation %s", name) // a warning says why
		return name, toolInfo{args: expr.Any(), output: expr.Any()}
	}
	if t := l.tools[name]; t.reply != nil {
		t.output = schemaType(t.reply(), nil)
		t.reply = nil
		l.tools[name] = t
	}
	return name, l.tools[l.tools.matching(name)[0]]
}
