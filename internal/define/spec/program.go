// Package spec turns the text of agents, workflows and settings into checked
// definitions: contracts, expressions and worst-case bounds.
//
// It is pure. It is handed text, and knows neither where that came from nor
// how a definition is run.
package spec

import (
	"encoding/json"
	"time"

	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/review/lessons"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// A Program is one workflow with every definition that it can reach. A run
// stores it as JSON and resumes from that, so it holds no credential or endpoint.
type Program struct {
	// Marked says that the steps have [Step.DropsText] and [Step.ReadFields] set. A
	// program that the first version stored has not.
	Marked bool `json:"marked,omitempty"`
	// Entry names the workflow to run. A single agent runs as a workflow of
	// one step.
	Entry     string               `json:"entry"`
	Workflows map[string]*Workflow `json:"workflows"`
	Agents    map[string]*Agent    `json:"agents,omitempty"`
	Commands  map[string]*Command  `json:"commands,omitempty"`
	Skills    map[string]*Skill    `json:"skills,omitempty"`
	Guard     guard.Rules          `json:"guard,omitzero"`
	Recovery  Recovery             `json:"recovery"`
	Limits    Limits               `json:"limits"`
	// Review is set if the program verifies a diff.
	Review review.Settings `json:"review,omitzero"`
	// ParallelIsSet says that Limits.Parallel comes from config.yaml, and is no default.
	ParallelIsSet bool `json:"parallel_is_set,omitempty"`
	// Model, if not empty, was chosen for every agent.
	Model string `json:"model,omitempty"`
	// MaxTurns, if not zero, is a ceiling on every agent's turns.
	MaxTurns  int       `json:"max_turns,omitempty"`
	Workspace Workspace `json:"workspace,omitzero"`
	// Tools names the configured tools, and each MCP server as mcp__SERVER.
	// Expressions see it as run.tools.
	Tools []string `json:"tools,omitempty"`
	// Uses is the part of Tools that some agent, step or check can call.
	Uses []string `json:"uses,omitempty"`
	// GoWriters is the part of Uses that a Go program supplied, and that may write.
	GoWriters []string `json:"go_writers,omitempty"`
	// Addresses holds a hash of the URL of each http tool's [Service], by the tool's name.
	// By it a rerun knows that a tool now leads elsewhere.
	Addresses map[string]string `json:"addresses,omitempty"`
	// FitsInput says that another [Link.Input] might give another program.
	FitsInput bool `json:"-"`
	// provers names the agents that write proofs. Only a program that is being linked has it.
	provers []string
	// Access is the most that the run can do to the project's files.
	Access Access `json:"access,omitempty"`
	// Started, if not zero, stands for the time at which the run was created. A replay sets it.
	Started time.Time `json:"started,omitzero"`
	// Lessons are the accepted ones for these agents, newest first.
	Lessons []lessons.Lesson `json:"lessons,omitempty"`
}

// DecodeProgram reads a program as a run stored it. Whichever version did so, an
// unchanged workflow equals today's, so a resume or a rerun does not take it for mended.
func DecodeProgram(data []byte) (*Program, error) {
	p := new(Program)
	if err := json.Unmarshal(data, p); err != nil {
		return nil, err
	}
	if !p.Marked {
		for _, w := range p.Workflows {
			markSteps(w)
		}
		p.Marked = true
	}
	return p, nil
}

// markSteps notes in each step what the rest of its workflow reads of it.
func markSteps(w *Workflow) {
	markDroppedText(w)
	markReadFields(w.Steps, w.Output)
}

// Access says how far something reaches into the workspace. More is greater.
type Access int

// The degrees of access.
const (
	NoFiles Access = iota
	ReadsFiles
	EditsFiles
)

// UsesFiles reports whether a run needs a workspace.
func (p *Program) UsesFiles() bool { return p.Access >= ReadsFiles }

// MayEdit reports whether a run can end with edits to apply.
func (p *Program) MayEdit() bool { return p.Access == EditsFiles }

// An Agent is a prompt, a model, a list of tools and two contracts.
type Agent struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Prompt      string `json:"prompt,omitempty"`
	// Template is Prompt with its expressions, or nil if it has none.
	Template *expr.Template `json:"template,omitempty"`
	// Skills are names in [Program.Skills].
	Skills []string `json:"skills,omitempty"`
	// URL stands in place of Prompt for a remote A2A agent.
	URL string `json:"url,omitempty"`
	// Model is a tier or PROVIDER/MODEL, as written. Models is what that means
	// for this run, as PROVIDER/MODEL in order of fallback.
	Model  string   `json:"model"`
	Models []string `json:"models,omitempty"`
	// Settings tune each of those models.
	Settings model.Settings `json:"settings,omitzero"`
	// Tools and Grants are names or globs.
	Tools  []string       `json:"tools,omitempty"`
	Grants []string       `json:"grants,omitempty"`
	Input  *expr.Contract `json:"input"`
	// Output is nil for an agent whose reply is taken as it is, as {text}.
	Output *expr.Contract `json:"output,omitempty"`
	// Delegates and Handoffs are names; globs have been expanded.
	Delegates []string `json:"delegates,omitempty"`
	Handoffs  []string `json:"handoffs,omitempty"`
	// NoClarify is clarify: false. The agent is not invited to ask for clarification.
	NoClarify bool        `json:"assumes,omitempty"`
	Limits    Overrides   `json:"limits,omitzero"`
	Guard     guard.Rules `json:"guard,omitzero"`
}

// A Command is a tool from config.yaml. It runs a program, or sends an HTTP request.
type Command struct {
	Description string           `json:"description,omitempty"`
	Args        *expr.Contract   `json:"args,omitempty"`
	Output      *expr.Contract   `json:"output,omitempty"`
	Run         []*expr.Template `json:"run"`            // over args
	Undo        []*expr.Template `json:"undo,omitempty"` // over args and result
	Outside     bool             `json:"outside,omitempty"`
	Risk        tool.Risk        `json:"risk,omitempty"`
	Idempotent  bool             `json:"idempotent,omitempty"`
	Tags        []string         `json:"tags,omitempty"`
	Env         []string         `json:"env,omitempty"` // names of variables to pass on
	Timeout     time.Duration    `json:"timeout,omitempty"`
	// Format, if set, is what the program prints. Output is then the contract
	// of an [review.Analysis].
	Format review.Format `json:"format,omitempty"`
	// HTTP and HTTPUndo stand in place of Run and Undo.
	HTTP     *Request `json:"http,omitempty"`
	HTTPUndo *Request `json:"http_undo,omitempty"`
}

// Workspace says how a private checkout is made ready.
type Workspace struct {
	Share []string `json:"share,omitempty"`
	Setup []string `json:"setup,omitempty"`
}
