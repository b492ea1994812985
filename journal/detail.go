package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/convoke/convoke/internal/policy/pii"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/model"
)

// Export returns a stored event as it may leave the machine: unpacked and masked.
func (e Event) Export(ctx context.Context, s Store, run string) (Event, error) {
	e, err := e.Unpack(ctx, s, run)
	e.Data = pii.MaskJSON(e.Data)
	return e, err
}

// A Detail is the whole, masked text of a span's last attempt.
type Detail struct {
	// System is an agent's system prompt.
	System string `json:"system,omitempty"`
	// Tools are those that an agent's model was offered.
	Tools []model.Tool `json:"tools,omitempty"`
	// Input is a value for the run, a step or an agent, the arguments of a call,
	// or a [Request]. For a model call it is the [Turn] values that are new to it.
	Input json.RawMessage `json:"input,omitempty"`
	// Output is a value, a tool's text, a [model.Message], an [Answer], a note's
	// message, or for a round of verify the review so far.
	Output json.RawMessage `json:"output,omitempty"`
	Error  *Failure        `json:"error,omitempty"`
}

// Detail loads the input and output of one of the trace's spans.
func (t *Trace) Detail(ctx context.Context, store Store, s *Span) (Detail, error) {
	d, err := t.detail(ctx, store, s)
	switch {
	case err != nil:
		return d, err
	case s.Kind == AgentSpan:
		r := t.transcript(ctx, store, s)
		d.Tools, err = r.intent.OfferedTools()
		return d, cmp.Or(r.err, err)
	case s.Kind == ModelSpan:
		r := t.transcript(ctx, store, s.parent)
		var turns []Turn
		if s == r.calls[0] {
			turns = append(turns, r.systemTurn())
		}
		if turns = append(turns, r.newTurns(s)...); turns != nil {
			d.Input, err = plainjson.Marshal(maskTurns(turns))
		}
		return d, cmp.Or(r.err, err)
	}
	return d, nil
}

// Failure loads the whole, masked failure of one of a span's [Span.Attempts], or returns nil.
func (t *Trace) Failure(ctx context.Context, store Store, a Attempt) (*Failure, error) {
	e, err := NewEvent(Finished, record.Outcome[struct{}]{Error: a.stored})
	if err != nil {
		return nil, err
	}
	fields, _, err := t.load(ctx, store, e)
	return fields.Error, err
}

// stored has the fields of all intents, results and notes that a [Detail] shows.
type stored struct {
	System              string
	Input, Args, Output json.RawMessage
	Message, Value      json.RawMessage
	Text, Question      json.RawMessage
	Error               *Failure
}

func (t *Trace) detail(ctx context.Context, store Store, s *Span) (Detail, error) {
	in, request, err1 := t.load(ctx, store, s.input)
	out, answer, err2 := t.load(ctx, store, s.output)
	d := Detail{System: in.System, Error: out.Error}
	err := cmp.Or(err1, err2)
	if err == nil && s.output.Kind == Finished {
		err = json.Unmarshal(slices.Clone(out.Value), &out)
		d.Error = cmp.Or(d.Error, out.Error)
	}
	switch s.Kind {
	case RunSpan, StepSpan, AgentSpan:
		d.Input = in.Input
		d.Output = out.Output
		if out.Question != nil {
			d.Output = out.Question
		}
	case ToolSpan, UndoSpan:
		d.Input = in.Args
		d.Output = out.Text
	case ModelSpan:
		if err == nil && out.Message != nil && d.Error == nil {
			var m model.Message
			err = json.Unmarshal(out.Message, &m)
			m.Native = nil
			d.Output, _ = plainjson.Marshal(m) // it was JSON a moment ago
		}
	case RequestSpan:
		d.Input = request
		d.Output = answer
	case RoundSpan:
		d.Output = out.Value
	case NoteSpan:
		d.Output = out.Message
	}
	return d, err
}

func (t *Trace) load(ctx context.Context, store Store, e Event) (fields stored, data json.RawMessage, err error) {
	if e.Data == nil {
		return fields, nil, nil
	}
	if e, err = e.Export(ctx, store, t.Run); err == nil {
		fields, err = Decode[stored](e)
	}
	return fields, e.Data, err
}
