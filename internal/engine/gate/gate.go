// Package gate makes every tool call: it decides, asks a person if it must,
// records the intent, runs the tool, masks the result and takes the snapshot.
//
// The decision itself is [guard.Decide]. The gate knows tools only as
// [tools.Tool], and nothing of conversations or steps.
package gate

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/breaker"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/tool"
)

// A Toolbox finds tools. It may be called concurrently.
type Toolbox interface {
	// Find returns the tools that the names or globs match, each once and
	// always in the same order. It starts whatever serves them.
	Find(ctx context.Context, patterns []string, ws *workspace.Workspace) ([]*Tool, error)
	// AwaitGone returns once no process is left of the call with this
	// idempotency key, even if a Convoke that has since died started it.
	AwaitGone(ctx context.Context, key string) error
}

// A Tool is a [tools.Tool] with its schemas ready for use.
type Tool struct {
	tools.Tool
	args, output *expr.Contract
}

// Prepare returns t for the gate. Its schemas are compiled on first need.
func Prepare(t tools.Tool) *Tool {
	return &Tool{Tool: t, args: contract(t.Args), output: contract(t.Output)}
}

func contract(schema json.RawMessage) *expr.Contract {
	if len(schema) == 0 {
		return nil
	}
	c := new(expr.Contract)
	_ = c.UnmarshalJSON(schema) // a broken schema fails every validation
	return c
}

// Reads reports whether t changes nothing, so that its calls may run together.
func (t *Tool) Reads() bool { return t.Risk == tool.Read && !t.edits() }

func (t *Tool) edits() bool { return t.Reach == tools.Edit || t.Reach == tools.Sandbox }

// accept returns a value as t's arguments, if it meets their schema.
func (g *Gate) accept(t *Tool, value any) (map[string]any, error) {
	value, err := g.Validate(t.args, value)
	args, _ := value.(map[string]any)
	if err == nil && args == nil {
		err = errors.New("the arguments must be an object")
	}
	return args, err
}

// Options are what the gate of a run works with.
type Options struct {
	Toolbox Toolbox
	Masker  *secrets.Masker
	Files   *FileStore
	Policy  spec.Recovery
	// Breakers are those of outside tools, and may be shared among runs.
	Breakers *breaker.Set
	// Project tells this run's tools from those of the same name in other projects.
	Project string
	// Repeats, if not nil, names the other runs of the same job that have made a write like this one.
	Repeats func(step journal.Key, call record.ToolIntent) (runs []string)
}

// A Gate makes the tool calls of one run. Its methods may be called concurrently.
type Gate struct {
	Options
	memory   memory
	mentions mentions
}

// New returns the gate of the run that c created at the given time.
func New(o Options, c record.Creation, created time.Time) *Gate {
	g := &Gate{Options: o}
	g.memory.start(c, created)
	if c.Change != nil {
		g.mentions.add(c.Input) // it holds the diff
	}
	return g
}

// Apply implements [durable.Fold]. It is the only way in which the gate learns of
// the run's earlier work.
func (g *Gate) Apply(e journal.Event, payload any) {
	g.memory.apply(e, payload)
	g.mentions.apply(e, payload)
}

// A Caller is who wants a call made, and where.
type Caller struct {
	Step journal.Key
	// Agent is empty for a step's own call.
	Agent     string
	Rules     *guard.Rules
	Workspace *workspace.Workspace
	Slots     *durable.Slots
	// Strict makes a refusal or a tool's error a failure. Otherwise it is a
	// result that has Failed set.
	Strict bool
	// Secrets says which masks in the arguments may become values.
	Secrets SecretAccess
	// MaxResult caps the result, in bytes. A result that was cut is longer than
	// that, by its mark. Whole asks the tool itself to leave nothing out.
	MaxResult int
	Whole     bool
	// Rejected is the key of a verify step before the call that ended in
	// revision_needed, if the workflow has not read that verdict.
	Rejected journal.Key
}

// Call makes one call of the named tool. t is nil if the caller has no such tool.
func (g *Gate) Call(ctx context.Context, s durable.Scope, by Caller, name string, t *Tool, args json.RawMessage) (record.ToolResult, error) {
	c := newCall(g, s, by, name, t, args)
	res, err := c.once(ctx, journal.Tool)
	if err == nil && res.Workspace != nil {
		by.Workspace.Restore(workspace.State(*res.Workspace))
	}
	return res, err
}

// Changed returns the state of ws, if it is no longer before.
func Changed(ws *workspace.Workspace, before workspace.State) *record.Snapshot {
	if now := StateOf(ws); now != before {
		return (*record.Snapshot)(&now)
	}
	return nil
}

// StateOf returns the state of ws, which is nil in a run that uses no files.
func StateOf(ws *workspace.Workspace) workspace.State {
	if ws == nil {
		return workspace.State{}
	}
	return ws.State()
}

// Described reports whether [Describe] lists t. It leaves out the tools that a replay
// needs no stand-in for.
func Described(t *Tool) bool {
	return t.Reach == tools.Sandbox || t.Reach == tools.Web || t.Reach == tools.Outside
}

// Describe returns tools as the journal holds them.
func Describe(all ...*Tool) string {
	var specs []record.ToolSpec
	for _, t := range all {
		if Described(t) {
			specs = append(specs, record.ToolSpec{Spec: t.Spec, Wire: t.Wire, Reach: string(t.Reach), Undoable: t.Undo != nil})
		}
	}
	if specs == nil {
		return ""
	}
	data, _ := plainjson.Marshal(specs) // a broken schema fails every call of its tool
	return string(data)
}
