// Package tools is the shape in which the gate sees every tool, whoever
// provides it. Its subpackages hold the tools that come with Convoke.
//
// A tool does its job and reports what happened. It does not decide, record,
// retry or time itself: those are the gate's.
package tools

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/define/tooltable"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/provider/media"
	"github.com/convoke/convoke/internal/text/glob"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// Reach says what a tool can touch.
type Reach = tooltable.Reach

// The reaches, which [tooltable.Reach] explains.
const (
	Tree    = tooltable.Tree
	Edit    = tooltable.Edit
	Sandbox = tooltable.Sandbox
	Web     = tooltable.Web
	Outside = tooltable.Outside
	Skill   = tooltable.Skill
	Agent   = tooltable.Agent
)

// RemoteAgent starts the name of the tool that asks a remote agent. The agent's name follows.
const RemoteAgent = "a2a__"

// Listed reports whether a list of names and globs holds a tool. A remote agent
// is reached as an agent, never as a tool that a glob let in.
func Listed(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return glob.MatchName(pattern, name) && !strings.HasPrefix(name, RemoteAgent) || pattern == name
	})
}

// A Tool is a [tool.Spec] with the means to carry it out.
type Tool struct {
	tool.Spec
	// Wire is the name that a model sees, if providers would reject Name.
	Wire  string
	Reach Reach
	// Isolated says that its sandbox has no known gap.
	Isolated bool
	// Masks says that Run masks its own result, because it slices text that
	// must be masked whole.
	Masks bool
	// Matches names the arguments that Run looks for in masked text. They keep
	// their masks, while the gate puts values into the others.
	Matches []string
	// Fields, if not nil, are the only ones that an MCP tool's result can give a step.
	Fields []string
	// Restore, if not nil, puts the values into a string argument in which they need quoting.
	Restore func(arg string, value func(mask string) string) (string, error)
	// Preview, if not nil, says what would really run, for an approval.
	Preview func(c tool.Call) string
	// Run follows the contract of [tool.Tool.Call]. The gate puts the
	// workspace back if a call has an unknown outcome.
	Run func(ctx context.Context, c Call) (string, error)
	// Undo is nil for a tool that cannot be undone.
	Undo func(ctx context.Context, c Call, result string) error
}

// Builtin returns a tool as the table declares it, for its package to add Run.
// The name must be in the table.
func Builtin(name string) Tool {
	e, ok := tooltable.Named(name)
	if !ok {
		panic("there is no built-in tool " + name)
	}
	e.Description = strings.TrimSpace(e.Description + " " + e.Detail)
	return Tool{Spec: e.Spec, Reach: e.Reach, Matches: e.Matches}
}

// A Call is a [tool.Call] with its surroundings.
type Call struct {
	tool.Call
	// At is the call's position in the run.
	At journal.Key
	// Workspace is the calling branch's. It is nil if the run uses no files.
	Workspace *workspace.Workspace
	// MaskedArgs are the arguments as the journal has them.
	MaskedArgs json.RawMessage
	// Masker is the run's, for what this tool returns.
	Masker *secrets.Masker
	// MaxResult is where the gate cuts the result, in bytes. A tool that can
	// say how to get the rest stops before that.
	MaxResult int
	// ByStep says that a workflow gets the result, and no model reads it as it is.
	ByStep bool
	// Whole says that the result is data for a later step, so none may be left out.
	Whole bool
	// OnFile, if not nil, is given the pictures and PDFs of the result.
	OnFile func(model.Part)
}

// Attach adds a picture or a PDF to the result, or says why no model could take it.
// It may be called only by the goroutine of Run.
func (c Call) Attach(name string, data []byte) error {
	part, err := media.Inspect(name, data)
	if err == nil && c.OnFile != nil {
		c.OnFile(part)
	}
	return err
}

// AttachOnly is [Call.Attach] for a file that is the whole result. It returns the result's text.
func (c Call) AttachOnly(name string, data []byte) (string, error) {
	if err := c.Attach(name, data); err != nil {
		return "", err
	}
	return "It is a picture or a PDF.", nil
}

// Mask hides the secrets in a text, and keeps every line.
func (c Call) Mask(text string) string { return c.Masker.Text(text) }
