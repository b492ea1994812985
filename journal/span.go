package journal

import (
	"iter"
	"time"

	"github.com/convoke/convoke/internal/record"
)

// A Span is one thing that happened in a run. All its text is masked, except
// for the name of whoever answered a request.
//
// Only the run, steps, rounds and agents have children. So an agent's model
// calls, tool calls and delegates are siblings, in the order in which they began.
type Span struct {
	// Key is unique in the run, and Parent is the key of the span around it. The
	// run's own key is "".
	Key    Key      `json:"key"`
	Parent Key      `json:"parent"`
	Kind   SpanKind `json:"kind"`
	// Name is the workflow, the step's key within its parent, "round N", the
	// agent, the model, the tool, or the kind of request or note.
	Name string `json:"name"`
	// Step is the kind of a step, such as agent or verify.
	Step string `json:"step,omitempty"`
	// Reused is the earlier run whose work a step took, if it did none itself.
	Reused string `json:"reused,omitempty"`
	// Agent is the nearest agent, at or around the span.
	Agent string `json:"agent,omitempty"`

	// Attempt covers all attempts. It has the number, status and error of the
	// last, and the time and usage of all.
	Attempt
	// Attempts has at least one entry.
	Attempts []Attempt `json:"attempts"`

	// Via and Hop are as in [record.AgentIntent].
	Via string `json:"via,omitempty"`
	Hop int    `json:"hop,omitempty"`
	// Round is that of the nearest loop or verify, from 1.
	Round   int     `json:"round,omitempty"`
	Verdict Verdict `json:"verdict,omitempty"`
	// Preview is one short line: a call's arguments, a request's summary, a
	// note's message, or else the start of the output, or until then the input.
	Preview string `json:"preview,omitempty"`
	// Decision is the gate's, on the last attempt at a tool call or an undo.
	Decision record.Decision `json:"decision,omitempty"`
	// Request is the id of a request, and Answer its answer, cut to a preview.
	Request string  `json:"request,omitempty"`
	Answer  *Answer `json:"answer,omitempty"`
	// Files are the pictures and PDFs of the run's input, or of a tool's result.
	Files []File `json:"files,omitempty"`

	Children []*Span `json:"children,omitempty"`

	parent        *Span
	round         *Span         // the open round of a loop or verify
	input, output Event         // as stored
	idle          time.Duration // the trace's, when the last attempt began
}

// An Attempt is one try at a span's work.
type Attempt struct {
	N      int        `json:"n"`
	Status SpanStatus `json:"status"`
	Start  time.Time  `json:"start"`
	// End is zero while the attempt is open.
	End time.Time `json:"end,omitzero"`
	// Took is set with End. Except for a request, it leaves out the time in
	// which no process drove the run.
	Took time.Duration `json:"took_ns"`
	// Usage includes that of the spans inside.
	Usage Usage `json:"usage"`
	// Model is set for a model call, whose attempts may go to different models.
	Model string `json:"model,omitempty"`
	// Error has the start of a long message. [Trace.Failure] has all of it.
	Error *Failure `json:"error,omitempty"`

	stored *Failure // Error as the journal has it
}

// A SpanKind says what a [Span] stands for.
type SpanKind string

// The kinds of span.
const (
	RunSpan     SpanKind = "run"
	StepSpan    SpanKind = "step"
	RoundSpan   SpanKind = "round"
	AgentSpan   SpanKind = "agent"
	ModelSpan   SpanKind = "model"
	ToolSpan    SpanKind = "tool"
	UndoSpan    SpanKind = "undo"
	RequestSpan SpanKind = "request"
	NoteSpan    SpanKind = "note"
)

// Frame reports whether spans of this kind hold others.
func (k SpanKind) Frame() bool {
	return k == RunSpan || k == StepSpan || k == RoundSpan || k == AgentSpan
}

// A SpanStatus is where a span stands: as a run's [Status], and three more.
type SpanStatus string

// The statuses of a span.
const (
	SpanRunning   SpanStatus = "running"
	SpanWaiting   SpanStatus = "waiting"
	SpanStopped   SpanStatus = "stopped" // no process is driving the run
	SpanDone      SpanStatus = "done"
	SpanFailed    SpanStatus = "failed"
	SpanCancelled SpanStatus = "cancelled"
	SpanSkipped   SpanStatus = "skipped" // a step whose condition did not hold
	SpanRefused   SpanStatus = "refused" // a call that the gate or a person did not let run
	SpanLost      SpanStatus = "lost"    // an attempt whose outcome was never recorded
)

// All yields s and every span inside it, parents first.
func (s *Span) All() iter.Seq[*Span] {
	return func(yield func(*Span) bool) { s.walk(yield) }
}

func (s *Span) walk(yield func(*Span) bool) bool {
	if !yield(s) {
		return false
	}
	for _, c := range s.Children {
		if !c.walk(yield) {
			return false
		}
	}
	return true
}

func (s *Span) last() *Attempt { return &s.Attempts[len(s.Attempts)-1] }

func (s *Span) setStatus(status SpanStatus) {
	s.Status = status
	s.last().Status = status
}

// charge adds to the usage of s and of all around it.
func (s *Span) charge(t Totals) {
	for ; s != nil; s = s.parent {
		s.Usage = s.Usage.Plus(t.Usage)
		s.last().Usage = s.last().Usage.Plus(t.Usage)
	}
}
