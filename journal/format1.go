package journal

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/model"
)

// Format 1 is what the first release stored. Its events stay as they are in a
// store, and this file brings them up to date as they are read.

// upgrade returns an event as format 2 has it. Format 1 stored hops, and the
// showing of a diff, as plain values that only their keys told apart.
func upgrade(e Event) Event {
	if e.Op != Value {
		return e
	}
	_, inCall := e.Key.Parent().Number(record.CallSeries)
	switch {
	case e.Key.Base() == "reads-diff":
		e.Op = Diff
	case e.Key.Base() == "hop" && (inCall || e.Key.Parent().Base() == "question"):
		e.Op = Hop
	}
	return e
}

// toldInFormat1 works out what a model call was told, as far as format 1 shows it:
// the agent's input, or else the reply before and the results of its calls.
func (r *transcript) toldInFormat1(call *Span) record.Told {
	next := record.ToldMessage{Role: model.User}
	n := slices.Index(r.calls, call)
	if n == 0 {
		for name := range gjson.ParseBytes(r.intent.Input).ForEach {
			next.Text = append(next.Text, record.Piece{Text: name.Str + ":\n"}, record.Piece{Input: name.Str}, record.Piece{Text: "\n\n"})
		}
		return record.Told{Messages: []record.ToldMessage{next}}
	}
	before := r.calls[n-1]
	siblings := r.agent.Children
	for _, s := range siblings[slices.Index(siblings, before):slices.Index(siblings, call)] {
		quote := record.Piece{Output: s.Key.Below(r.agent.Key)}
		isResult := s.Kind == ToolSpan || s.Kind == AgentSpan && s.Via != "" || s.Kind == RequestSpan && s.Name == string(Question)
		if isResult && s.Kind == AgentSpan && s.Error != nil {
			quote = record.Piece{Text: s.Error.Message}
		}
		if isResult && r.text([]record.Piece{quote}) != "" {
			next.Results = append(next.Results, record.ToldResult{Text: []record.Piece{quote}, Failed: s.Error != nil})
		}
	}
	after := before.Key.Below(r.agent.Key)
	return record.Told{After: after, Messages: []record.ToldMessage{{Reply: after}, next}}
}
