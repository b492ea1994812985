// Package journal is the record of a run: its events, the [Store] that keeps
// them, and the folds that turn them into a result, a trace or a bill.
//
// The journal is the only state that a run has. This package says what is
// recorded, and knows nothing of how a run is driven.
package journal

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text/plainjson"
)

// An Event is one entry in a run's journal.
type Event struct {
	// Seq orders a run's events, from 1 and without gaps. The store sets it.
	Seq     int64     `json:"seq"`
	Time    time.Time `json:"time"`
	Kind    Kind      `json:"kind"`
	Op      Op        `json:"op,omitempty"`
	Key     Key       `json:"key,omitempty"`
	Attempt int       `json:"attempt,omitempty"`
	// Data is JSON whose type follows from Kind and Op. In a store, its long
	// strings are references: see [Packer].
	Data json.RawMessage `json:"data,omitempty"`
	// Blobs are the strings that Data refers to and that the run lacks so far.
	// They are set only on the way into a store.
	Blobs []Blob `json:"-"`
	// Sealed holds the values of masks that are new to the run. It too is set
	// only on the way into a store, which keeps it apart from the events.
	Sealed []Sealed `json:"-"`
}

// A Key is a position in a run, such as verify/round-2/critic/turn-3: a string of
// names, each of which lies inside the one before it. It is the same on every resume.
type Key = record.Key

// A Sealed is the encrypted value that a mask stands for. A store never has
// the key. It keeps the first value that a run gives it for each ID.
type Sealed struct {
	ID   string
	Data []byte
}

// A Kind says what happened.
type Kind string

// The kinds, each with the type of its data.
const (
	Created   Kind = "created"   // Creation
	Queued    Kind = "queued"    // Queuing: a server has promised to have the run driven
	Stalled   Kind = "stalled"   // Stall: a server or a worker took the run, and could not drive it
	Resumed   Kind = "resumed"   // Resumption or none: a process took the run
	Started   Kind = "started"   // the Op's intent
	Finished  Kind = "finished"  // an Outcome of the Op's result
	Asked     Kind = "asked"     // Request
	Answered  Kind = "answered"  // Answer
	Cancelled Kind = "cancelled" // none
	Ended     Kind = "ended"     // Ending: the process gave the run up
	Noted     Kind = "noted"     // Note
	Alerted   Kind = "alerted"   // Delivery: an alert about a request or a failure has gone out
)

// Posted reports whether events of kind k come through [Store.Post], from any
// process. The others come from the run's owner.
func (k Kind) Posted() bool {
	return k == Created || k == Queued || k == Stalled || k == Answered || k == Cancelled || k == Alerted
}

// Work reports whether events of kind k have an [Op].
func (k Kind) Work() bool { return k == Started || k == Finished }

// An Op is a kind of work that starts and finishes.
type Op string

// The kinds of work, each with its intent and result.
const (
	Step  Op = "step"  // StepIntent, StepResult
	Agent Op = "agent" // AgentIntent, AgentResult
	Model Op = "model" // ModelIntent, ModelResult
	Tool  Op = "tool"  // ToolIntent, ToolResult
	Undo  Op = "undo"  // ToolIntent, ToolResult
	Hop   Op = "hop"   // no intent, HopResult: one agent's call of another
	Diff  Op = "diff"  // no intent, and whether a step's agent is shown the run's diff
	Value Op = "value" // no intent, and any result: a choice that must come out the same again
)

// NewEvent returns an event of the present moment that holds data, if any.
func NewEvent(kind Kind, data any) (Event, error) {
	e := Event{Time: time.Now().UTC().Truncate(time.Microsecond), Kind: kind}
	if data == nil {
		return e, nil
	}
	var err error
	e.Data, err = plainjson.Marshal(data)
	return e, err
}

// Decode returns an event's data.
func Decode[T any](e Event) (T, error) {
	var v T
	if err := json.Unmarshal(e.Data, &v); err != nil {
		return v, fmt.Errorf("%w: event %d: %w", ErrDamaged, e.Seq, err)
	}
	return v, nil
}

// Payload returns the data of a note, an intent or an outcome, as the type that
// [Kind] and [Op] give it. For any other event it returns nil.
func (e Event) Payload() (any, error) {
	if e.Kind == Noted {
		return Decode[record.Note](e)
	}
	switch e.Op {
	case Step:
		return decodeWork[record.StepIntent, record.StepResult](e)
	case Agent:
		return decodeWork[record.AgentIntent, record.AgentResult](e)
	case Model:
		return decodeWork[record.ModelIntent, record.ModelResult](e)
	case Tool, Undo:
		return decodeWork[record.ToolIntent, record.ToolResult](e)
	case Hop:
		return Decode[record.Outcome[record.HopResult]](e)
	case Diff:
		return Decode[record.Outcome[bool]](e)
	case Value:
	}
	return nil, nil
}

func decodeWork[Intent, Result any](e Event) (any, error) {
	if e.Kind == Started {
		return Decode[Intent](e)
	}
	return Decode[record.Outcome[Result]](e)
}

// resumptionOf returns the data of a resumed event, and the zero value for any other.
func resumptionOf(e Event) record.Resumption {
	if e.Kind != Resumed || e.Data == nil {
		return record.Resumption{}
	}
	r, _ := Decode[record.Resumption](e) // a damaged one gives no reason
	return r
}

// BeginsRollback reports whether e turns its run into a rollback.
func (e Event) BeginsRollback() bool { return resumptionOf(e).Rollback }
