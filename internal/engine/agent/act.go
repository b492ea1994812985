package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/engine/meter"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

const (
	maxCalls  = 32       // in one turn
	maxResult = 32 << 10 // bytes
)

// An outcome is what came of one call.
type outcome struct {
	record.ToolResult
	// source is the part of Text that the journal holds already.
	source meter.Source
	// end is set if the call ended the agent.
	end *record.AgentResult
	// left is set if the result is a part of a delegate's answer.
	left remainder
}

func refuse(text string) outcome {
	return outcome{ToolResult: record.ToolResult{Text: text, Failed: true}}
}

// act carries out the calls of one turn, in order. Adjacent calls that only read
// run concurrently, and the others run one at a time.
func (a *session) act(ctx context.Context, s durable.Scope, calls []model.Call) (*record.AgentResult, error) {
	results := make([]model.Result, len(calls))
	for i, c := range calls {
		results[i] = model.Result{ID: c.ID, Text: "The call was not run.", Failed: true}
		if i >= maxCalls {
			results[i].Text = fmt.Sprintf("The call was not run, as a turn may have %d calls. Make it again in your next turn.", maxCalls)
		}
	}
	a.next.Results = results
	a.used.repairs = 0
	calls = calls[:min(len(calls), maxCalls)]
	for first := 0; first < len(calls); {
		batch, reads := a.batch(ctx, calls[first:])
		tallies, loop := a.countRepeats(s, batch)
		names := make([]string, len(tallies))
		for i := range names {
			names[i] = record.CallSeries.Name(first + i + 1)
		}
		outcomes, err := durable.Fork(ctx, s, names, func(ctx context.Context, s durable.Scope, i int) (outcome, error) {
			return a.perform(ctx, s, batch[i], a.resultRoom(len(calls)))
		})
		err = cmp.Or(err, loop)
		if errors.As(err, new(fault)) && first > 0 {
			// A resume may go on from these results.
			err = cmp.Or(a.screenResults(ctx, s, results), err)
		}
		if err != nil {
			return nil, err
		}
		for i, o := range outcomes {
			if o.end != nil {
				return o.end, nil
			}
			result := &results[first+i]
			result.Text = cmp.Or(o.Text, "(no output)")
			result.Failed = o.Failed
			if err := a.showFiles(ctx, s.Sub(names[i]), o.Files, result); err != nil {
				return nil, err
			}
			tallies[i].saw(result.Text)
			a.conversation.QuoteInResult(batch[i].ID, o.source)
			a.used.keep(o.left)
			a.used.time += o.Took
		}
		if !reads {
			a.markSafe()
		}
		first += len(batch)
	}
	return nil, a.screenResults(ctx, s, results)
}

// batch returns the calls at the front that may run together, and whether they only read.
func (a *session) batch(ctx context.Context, calls []model.Call) (batch []model.Call, reads bool) {
	n := 0
	for n < len(calls) && a.onlyReads(ctx, calls[n]) {
		n++
	}
	return calls[:max(n, 1)], n > 0
}

func (a *session) onlyReads(ctx context.Context, c model.Call) bool {
	t := a.toolset.byWire[c.Name]
	if t == nil {
		return c.Name != needClarification && c.Name != reportError
	}
	if t.Reach == tools.Agent {
		return a.delegateOnlyReads(ctx, t)
	}
	return t.Reads()
}

// resultRoom returns the bytes that each of a turn's results may take, so that
// together they leave room to compact.
func (a *session) resultRoom(calls int) int {
	if a.window == 0 {
		return maxResult
	}
	return min(maxResult, meter.Bytes(a.window)/5/calls)
}

func (a *session) perform(ctx context.Context, s durable.Scope, c model.Call, room int) (outcome, error) {
	t := a.toolset.byWire[c.Name]
	switch {
	case c.Malformed:
		return refuse(malformed), nil
	case t == nil && c.Name == reportError:
		return outcome{}, a.fault(journal.FailAgent, "%s", statement(c, "message"))
	case t == nil && c.Name == needClarification && (a.mayAsk() || s.Asked()): // a question that was already raised can still be answered
		return a.clarify(ctx, s, statement(c, "question"))
	}
	caller := a.place.Caller(a.def.Name, room)
	if a.task.Judge {
		caller.Secrets = gate.HomeSecrets
	}
	res, err := a.gate.Call(ctx, s, caller, c.Name, t, c.Args)
	if res.ChangedArgs != nil {
		c.Args = res.ChangedArgs
	}
	o := outcome{ToolResult: res, source: a.outputAt(s.Key(), res.Text)}
	if err == nil && !res.Failed && t != nil && t.Reach == tools.Agent {
		o, err = a.callAgent(ctx, s, t, c.Args, room)
	}
	if res.ChangedArgs != nil {
		o.Text = "A person changed the arguments of this call to " + string(c.Args) + "\n\n" + o.Text
	}
	return o, err
}

// statement returns the one argument of need_clarification or report_error. If the
// model did not put it under field, the raw arguments are returned, so that the
// call still counts.
func statement(c model.Call, field string) string {
	var args map[string]any
	_ = json.Unmarshal(c.Args, &args) // on an error, the raw arguments are used
	task, _ := args[field].(string)
	return text.Head(cmp.Or(task, string(c.Args)), 4<<10)
}

func (a *session) mayAsk() bool { return !a.task.Judge && !a.def.NoClarify }

// clarify puts a question to the agent's parent, or else to a person.
func (a *session) clarify(ctx context.Context, s durable.Scope, question string) (outcome, error) {
	if a.task.from.delegated {
		return outcome{end: &record.AgentResult{Agent: a.def.Name, Question: question}}, nil
	}
	answer, err := durable.Ask(ctx, s, journal.Request{
		Kind: journal.Question, Summary: question,
		Context: journal.Context{Step: a.place.Step, Agent: a.def.Name},
	})
	source := a.outputAt(s.Key().Sub(answer.Request), answer.Text)
	return outcome{ToolResult: record.ToolResult{Text: answer.Text}, source: source}, err
}

// A repeat counts the times that one call has given the same result in a row.
type repeat struct {
	reads  bool
	count  int
	result *string
}

func (r *repeat) saw(text string) {
	if r == nil {
		return
	}
	if r.result != nil && *r.result != text {
		r.count = 1
	}
	r.result = &text
}

// countRepeats counts each call, and returns the counters of those that may run.
// If a call reaches the limit on repeats, the list ends before it, and the error
// ends the agent.
func (a *session) countRepeats(s durable.Scope, calls []model.Call) ([]*repeat, error) {
	tallies := make([]*repeat, len(calls))
	for i, c := range calls {
		t := a.toolset.byWire[c.Name]
		if t != nil && t.Reach == tools.Agent {
			continue // counted under the step, whatever the answer
		}
		key := c.Name + "\n" + normalised(c.Args) + "\n" + gate.StateOf(a.place.Workspace).Tree
		if a.used.repeats[key] == nil {
			a.used.repeats[key] = &repeat{reads: t != nil && t.Risk == tool.Read}
		}
		tallies[i] = a.used.repeats[key]
		tallies[i].count++
		if tallies[i].count >= a.place.Limits.Repeats && tallies[i].count > 1 {
			return tallies[:i], a.looping(s, fmt.Sprintf("called %s with the same arguments %d times, and nothing changed", c.Name, tallies[i].count))
		}
	}
	return tallies, nil
}

func (a *session) looping(s durable.Scope, what string) error {
	s.Note(record.Note{Kind: record.NoteLoop, Agent: a.def.Name, Message: a.def.Name + " " + what})
	return a.fault(journal.FailLoop, "%s", what)
}

// normalised returns a digest of JSON that ignores spacing and the order of keys.
func normalised(args json.RawMessage) string {
	value, _ := expr.Decode(args) // a call's arguments are an object
	return digest.Of([]byte(expr.Text(value)))
}
