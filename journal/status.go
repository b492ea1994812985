package journal

import (
	"encoding/json"

	"github.com/convoke/convoke/internal/record"
)

// An Ending says why a process gave a run up.
type Ending struct {
	Status Status `json:"status"`
	// Output is the run's value, or what there is of it.
	Output    json.RawMessage  `json:"output,omitempty"`
	Error     *Failure         `json:"error,omitempty"`
	Usage     Usage            `json:"usage"`
	Workspace *record.Snapshot `json:"workspace,omitempty"`
}

// Status is where a run stands.
type Status string

// The statuses.
const (
	StatusRunning   Status = "running"
	StatusStopped   Status = "stopped" // no process is driving it
	StatusWaiting   Status = "waiting" // for a person
	StatusDone      Status = "done"
	StatusFailed    Status = "failed" // and can be resumed
	StatusCancelled Status = "cancelled"
)

// Final reports whether a run with this status can never go on.
func (s Status) Final() bool { return s == StatusDone || s == StatusCancelled }

// A Failure is why some work failed. Unlike other errors, it is recorded. It has a
// Kind and a Message, and names the Step and the Agent at which it arose.
type Failure = record.Failure

// A FailureKind is one of the constants below, or the [model.Class] of a
// failed model call.
type FailureKind = record.FailureKind

// The kinds of failure.
const (
	FailAgent      = record.FailAgent      // an agent reported an error, or declined
	FailContract   = record.FailContract   // a value does not meet its contract
	FailLoop       = record.FailLoop       // an agent repeats itself
	FailLimit      = record.FailLimit      // turns, tokens, time, items or parts
	FailBudget     = record.FailBudget     // a person would not raise the budget
	FailRounds     = record.FailRounds     // the rounds are used up
	FailStopped    = record.FailStopped    // a person chose to stop
	FailExpression = record.FailExpression // an expression has no value
	FailTool       = record.FailTool
	FailUnknown    = record.FailUnknown // of one attempt at a tool call
	FailGuard      = record.FailGuard   // a rule or a person refused
	FailSystem     = record.FailSystem  // the disk or the store failed; never stored, as the run has only stopped
	FailStalled    = record.FailStalled // a server could not drive the run, which has only stopped
	FailWorkspace  = record.FailWorkspace
	FailIncomplete = record.FailIncomplete // a critic did not report in full
)
