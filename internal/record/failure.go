package record

import "slices"

// A Failure is why some work failed. Unlike other errors, it is recorded.
type Failure struct {
	Kind    FailureKind `json:"kind"`
	Step    Key         `json:"step"`
	Agent   string      `json:"agent"`
	Message string      `json:"message"`
}

func (f *Failure) Error() string {
	if f.Agent != "" {
		return f.Agent + ": " + f.Message
	}
	return f.Message
}

// A FailureKind is one of the constants below, or the [model.Class] of a
// failed model call.
type FailureKind string

// The kinds of failure.
const (
	FailAgent      FailureKind = "agent"      // an agent reported an error, or declined
	FailContract   FailureKind = "contract"   // a value does not meet its contract
	FailLoop       FailureKind = "loop"       // an agent repeats itself
	FailLimit      FailureKind = "limit"      // turns, tokens, time, items or parts
	FailBudget     FailureKind = "budget"     // a person would not raise the budget
	FailRounds     FailureKind = "rounds"     // the rounds are used up
	FailStopped    FailureKind = "stopped"    // a person chose to stop
	FailExpression FailureKind = "expression" // an expression has no value
	FailTool       FailureKind = "tool"
	FailUnknown    FailureKind = "unknown_outcome" // of one attempt at a tool call
	FailGuard      FailureKind = "guard"           // a rule or a person refused
	FailSystem     FailureKind = "system"          // the disk or the store failed; never stored, as the run has only stopped
	FailStalled    FailureKind = "stalled"         // the reason of a [Stall]; the run has only stopped
	FailWorkspace  FailureKind = "workspace"
	FailIncomplete FailureKind = "incomplete" // a critic did not report in full
)

// OwnFault reports whether the run's definitions most likely caused a failure of this
// kind, and not a provider, a person or the machine.
func (k FailureKind) OwnFault() bool {
	return slices.Contains([]FailureKind{FailAgent, FailContract, FailLoop, FailLimit, FailExpression, FailTool}, k)
}
