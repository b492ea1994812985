package record

import (
	"encoding/json"
	"time"

	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// An Outcome is how an attempt finished. A failed one may have a value too,
// such as its cost or the findings so far.
type Outcome[T any] struct {
	Value T        `json:"value"`
	Error *Failure `json:"error,omitempty"`
}

// A StepIntent is a step with its expressions evaluated.
type StepIntent struct {
	Kind   string          `json:"kind"`
	Target string          `json:"target,omitempty"`
	Input  json.RawMessage `json:"input,omitempty"`
	// Skip says that the step's condition did not hold.
	Skip bool `json:"skip,omitempty"`
	// Error is why the step cannot begin.
	Error *Failure `json:"error,omitempty"`
	// Files is the workspace as a step that does work of its own begins.
	Files *Snapshot `json:"files,omitempty"`
	// Reused is set if a rerun takes the step's result from an earlier run.
	Reused *Reuse `json:"reused,omitempty"`
}

// A Reuse is a step's work in an earlier run. It has all that a rerun needs of that
// work, so the earlier run may be pruned.
type Reuse struct {
	Run    string     `json:"run"`
	Step   Key        `json:"step"`
	Result StepResult `json:"result"`
	// Files is the workspace that the work began with, if it used that.
	Files *Snapshot `json:"files,omitempty"`
	// Steered says that it read text which could steer an agent, and Wrote that it
	// made an outside write.
	Steered   bool     `json:"steered,omitempty"`
	Wrote     bool     `json:"wrote,omitempty"`
	Calls     int      `json:"calls,omitempty"`
	ToolCalls int      `json:"tool_calls,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
}

// A StepResult is the value of a step.
type StepResult struct {
	Output  json.RawMessage `json:"output,omitempty"`
	Skipped bool            `json:"skipped,omitempty"`
	Partial bool            `json:"partial,omitempty"`
	// Agent wrote the output of an agent step. After a handoff, it is the target.
	Agent string `json:"agent,omitempty"`
	// Error is the failure of an optional step.
	Error   *Failure `json:"error,omitempty"`
	Reports []Report `json:"reports,omitempty"`
	// Rejected holds the keys of the verify steps, this one or those inside it, that
	// ended in revision_needed and whose verdicts nothing inside it has read.
	Rejected []Key `json:"rejected,omitempty"`
	// Workspace is set if the step changed it.
	Workspace *Snapshot `json:"workspace,omitempty"`
}

// A Report is a decision or an open question that an agent shared with the run.
type Report struct {
	List  string          `json:"list"` // decisions or open_questions
	Agent string          `json:"agent"`
	Time  time.Time       `json:"time"`
	Value json.RawMessage `json:"value"`
}

// An AgentIntent is all that an agent is given.
type AgentIntent struct {
	Agent string          `json:"agent"`
	Input json.RawMessage `json:"input"`
	// System is the whole system prompt.
	System string `json:"system,omitempty"`
	// Instructions names the project's file, such as AGENTS.md, that System quotes.
	Instructions string `json:"instructions,omitempty"`
	// Tools is a JSON list of [ToolSpec], for the agent's tools that reach beyond
	// the workspace's files. As a string, it is stored once for many agents.
	Tools string `json:"tools,omitempty"`
	// Offered is a JSON list of [model.Tool], as the model was given it. A tool that
	// is in Tools has only its name here.
	Offered string `json:"offered,omitempty"`
	// Window is the context size of the agent's smallest model, if known.
	Window int `json:"window,omitempty"`
	// Via is "delegate" or "handoff" if another agent called this one, and Hop
	// then counts such calls under the step.
	Via string `json:"via,omitempty"`
	Hop int    `json:"hop,omitempty"`
	// Subject is a hash of what the task is about, such as a critic's files, if
	// the key does not say that.
	Subject string `json:"subject,omitempty"`
}

// An AgentResult is how an agent ended. Unless it failed, exactly one of
// Output, Question and Error is set.
type AgentResult struct {
	// Agent wrote the output. After a handoff, it is the target.
	Agent  string          `json:"agent,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`
	// Partial names the limit that cut the work short, if one did.
	Partial string `json:"partial,omitempty"`
	// Question and Error are what a delegate has to tell its parent.
	Question string   `json:"question,omitempty"`
	Error    *Failure `json:"error,omitempty"`
	// Workspace is set if the agent changed it.
	Workspace *Snapshot `json:"workspace,omitempty"`
}

// A HopResult is the decision on one call between agents. It is stored because
// concurrent delegates share one count, so deciding again on a resume could give
// another answer.
type HopResult struct {
	// Step is the position under which hops are counted.
	Step Key `json:"step"`
	// Input is the target's name, and a hash of what it is given.
	Input string `json:"input,omitempty"`
	// N counts the step's hops, and Repeats those with this input.
	N       int    `json:"n"`
	Repeats int    `json:"repeats,omitempty"`
	Refusal string `json:"refusal,omitempty"`
}

// A ModelIntent is one attempt at a model call.
type ModelIntent struct {
	Agent string `json:"agent"`
	Model string `json:"model"` // PROVIDER/MODEL
	// Hash covers all that the model is told.
	Hash string `json:"hash"`
	// Told is nil in format 1.
	Told *Told `json:"told,omitempty"`
	// Reserved is what the attempt costs until its result says otherwise.
	Reserved model.USD `json:"reserved"`
}

// A ModelResult is what came of an attempt.
type ModelResult struct {
	model.Reply
	Model string        `json:"model"`
	USD   model.USD     `json:"usd"`
	Took  time.Duration `json:"took"`
	// Tokens is how much longer the call made its conversation.
	Tokens int `json:"tokens,omitempty"`
	// TooLong is the provider's complaint, if the prompt did not fit.
	TooLong string `json:"too_long,omitempty"`
}

// A ToolIntent is a call and the gate's decision on it: one line of the audit trail.
type ToolIntent struct {
	Agent    string          `json:"agent,omitempty"` // empty for a step's own call
	Tool     string          `json:"tool"`
	Args     json.RawMessage `json:"args"`
	ArgsHash string          `json:"args_hash"`
	Risk     tool.Risk       `json:"risk,omitempty"`
	Reach    string          `json:"reach,omitempty"`
	Decision Decision        `json:"decision"`
	// Asked is a hash of the tool's name and arguments as they were asked for. Args
	// has them in their normal form.
	Asked string `json:"asked,omitempty"`
	// Requested is set if a person changed the arguments. It holds those that were
	// asked for, while Args has those that count.
	Requested json.RawMessage `json:"requested,omitempty"`
	// Rule made the decision, or asked for it. By is the person who gave it.
	Rule string `json:"rule,omitempty"`
	By   string `json:"by,omitempty"`
	// Repeats are the other runs of the same job that had made this write by then.
	Repeats []string `json:"repeats,omitempty"`
	// Spec is as [AgentIntent.Tools], for a step's own call.
	Spec string `json:"spec,omitempty"`
	// Text is the result of a call that does not run.
	Text string `json:"text,omitempty"`
}

// ReachOutside is the reach of a tool that can touch anything.
const ReachOutside = "outside"

// WritesOutside reports whether the call could change something that the run does not hold.
func (i ToolIntent) WritesOutside() bool { return i.Reach == ReachOutside && i.Risk != tool.Read }

// RuleStands is the Rule of a call that is [ToolIntent.TakenOver].
const RuleStands = "stands"

// TakenOver reports whether the call was not made, and only got the result of an
// earlier write that a saga could not undo.
func (i ToolIntent) TakenOver() bool { return i.Rule == RuleStands }

// A Decision is what the gate did with a call.
type Decision string

// The decisions.
const (
	Allowed  Decision = "allowed"
	Approved Decision = "approved" // by a person
	Refused  Decision = "refused"
	Denied   Decision = "denied"  // by a person
	Assumed  Decision = "assumed" // a person said that an earlier attempt happened
)

// Runs reports whether the tool is called.
func (d Decision) Runs() bool { return d == Allowed || d == Approved }

// A ToolResult is a tool's masked result, or its error.
type ToolResult struct {
	Text   string        `json:"text"`
	Failed bool          `json:"failed,omitempty"`
	Took   time.Duration `json:"took,omitempty"`
	// Files are the pictures and PDFs that came with Text.
	Files []File `json:"files,omitempty"`
	// Whole is all of the result, if Text was cut and an undo may need it.
	Whole string `json:"whole,omitempty"`
	// ChangedArgs are those that the call really had, if a person changed them.
	ChangedArgs json.RawMessage `json:"changed_args,omitempty"`
	// Unseen says that a person confirmed that the call happened, but gave no result.
	Unseen bool `json:"unseen,omitempty"`
	// Garbled says that the result was not UTF-8, so Text has U+FFFD in place of some bytes.
	Garbled bool `json:"garbled,omitempty"`
	// Workspace is set if the call changed it.
	Workspace *Snapshot `json:"workspace,omitempty"`
}

// A ToolSpec is what a run knew of a tool: enough to stand in for it.
type ToolSpec struct {
	tool.Spec
	// Wire is the name that a model sees, if that differs.
	Wire     string `json:"wire,omitempty"`
	Reach    string `json:"reach,omitempty"`
	Undoable bool   `json:"undoable,omitempty"`
}
