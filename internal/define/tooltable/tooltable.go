// Package tooltable declares the built-in tools. The checker, a playback and
// the real tools all read this one table.
//
// It is pure. It says what each tool is, and knows nothing of how one runs.
package tooltable

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/tool"
)

// Reach says what a tool can touch, and so how a lost call is recovered.
type Reach string

// The reaches.
const (
	// Tree tools read the workspace's recorded state.
	Tree Reach = "tree"
	// Edit tools change the workspace, and nothing else.
	Edit Reach = "edit"
	// Sandbox tools run a confined program, which may change the workspace.
	Sandbox Reach = "sandbox"
	// Web tools read the web.
	Web Reach = "web"
	// Outside tools can touch anything.
	Outside Reach = record.ReachOutside
	// Skill tools read the skills that a run has stored with its definitions.
	Skill Reach = "skill"
	// Agent tools only stand for a delegation or a handoff, which the gate
	// decides like any call. The agent loop carries it out.
	Agent Reach = "agent"
)

// An Entry declares one built-in tool.
type Entry struct {
	tool.Spec
	// Detail follows the description of the real tool. A playback's stand-in has none.
	Detail string
	Reach  Reach
	// Matches names the arguments that the tool looks for in masked text.
	Matches []string
	// Files says that a result may have pictures and PDFs.
	Files bool
}

// IsFileTool reports whether the tool works on the workspace's recorded files alone.
func (e Entry) IsFileTool() bool { return e.Reach == Tree || e.Reach == Edit }

// Named returns the built-in tool that has this name, if there is one.
func Named(name string) (Entry, bool) {
	for _, e := range All() {
		if e.Name == name {
			return e, true
		}
	}
	return Entry{}, false
}

const (
	pathArg   = `"path":{"type":"string","description":"From the project's top."}`
	offsetArg = `"offset":{"type":"integer","minimum":0,"description":"The first line to show, from 1."}`
)

// All returns the table. Models are sent its descriptions and schemas, and
// recorded eval cases compare them byte for byte.
func All() []Entry {
	return []Entry{
		{
			Spec: tool.Spec{
				Name:        "read",
				Description: "Read a text file, with line numbers, or list a directory.",
				Args: schema(`"path"`, pathArg, offsetArg,
					`"limit":{"type":"integer","minimum":0,"description":"How many lines."}`,
					`"column":{"type":"integer","minimum":0,"description":"The byte at which to start each line, for very long lines."}`,
					`"base":{"type":"boolean","description":"Read it as it was before the change."}`),
				Risk: tool.Read,
			},
			Reach: Tree,
			Files: true,
		},
		{
			Spec: tool.Spec{
				Name:        "grep",
				Description: "Search the project's text files. Gives path:line:text for each matching line.",
				Args: schema(`"pattern"`,
					`"pattern":{"type":"string","description":"A regular expression in RE2 syntax. Start with (?i) to ignore case."}`,
					`"path":{"type":"string","description":"A file, directory or glob to search in."}`,
					`"context":{"type":"integer","minimum":0,"maximum":50,"description":"Lines to show around each match."}`),
				Risk: tool.Read,
			},
			Reach:   Tree,
			Matches: []string{"pattern"},
		},
		{
			Spec: tool.Spec{
				Name:        "glob",
				Description: "List the project's files whose paths match a pattern.",
				Args:        schema(`"pattern"`, `"pattern":{"type":"string","description":"Such as src/**/*.{ts,tsx}. Only ** crosses directories."}`),
				Risk:        tool.Read,
			},
			Reach: Tree,
		},
		{
			Spec: tool.Spec{
				Name:        "write",
				Description: "Create a file, or replace all of it. To change a part, use edit.",
				Args:        schema(`"path","content"`, pathArg, `"content":{"type":"string"}`),
				Risk:        tool.Write,
				Tags:        []string{"local_file_write"},
			},
			Reach: Edit,
		},
		{
			Spec: tool.Spec{
				Name:        "edit",
				Description: "Replace one piece of text in a file.",
				Args: schema(`"path","old","new"`, pathArg,
					`"old":{"type":"string","description":"The exact text, without line numbers. It must occur once."}`,
					`"new":{"type":"string"}`),
				Risk: tool.Write,
				Tags: []string{"local_file_write"},
			},
			Reach:   Edit,
			Matches: []string{"old"},
		},
		{
			Spec: tool.Spec{
				Name:        "diff",
				Description: "Show what has changed since the reviewed revision, the run's start or its last commit.",
				Args:        schema(``, `"path":{"type":"string","description":"Only this file or directory."}`, offsetArg),
				Risk:        tool.Read,
			},
			Reach: Tree,
		},
		{
			Spec: tool.Spec{
				Name:        "commit",
				Description: "Commit all changes in the run's private workspace. Later diffs start from here.",
				Args:        schema(`"message"`, `"message":{"type":"string"}`),
				Risk:        tool.Write,
			},
			Reach: Edit,
		},
		{
			Spec: tool.Spec{
				Name:        "shell",
				Description: "Run a POSIX sh command line and return its output.",
				Args:        schema(`"command"`, `"command":{"type":"string"}`),
				Risk:        tool.Write,
			},
			Detail: "Each call starts at the root of the workspace, with no input.",
			Reach:  Sandbox,
		},
		{
			Spec: tool.Spec{
				Name:        "web_fetch",
				Description: "Fetch a web page and return its readable text.",
				Args:        schema(`"url"`, `"url":{"type":"string"}`),
				Risk:        tool.Read,
			},
			Detail: "It also shows a picture or a PDF.",
			Reach:  Web,
			Files:  true,
		},
		{
			Spec: tool.Spec{
				Name:        "web_search",
				Description: "Search the web.",
				Args:        schema(`"query"`, `"query":{"type":"string"}`),
				Risk:        tool.Read,
			},
			Detail: "Returns the title, address and an excerpt of each result.",
			Reach:  Web,
		},
	}
}

// schema returns that of an object with these properties and no others.
func schema(required string, properties ...string) json.RawMessage {
	return fmt.Appendf(nil, `{"type":"object","properties":{%s},"required":[%s],"additionalProperties":false}`,
		strings.Join(properties, ","), required)
}
