package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/breaker"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/engine/meter"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text"
)

// The ways in which one agent calls another.
const (
	viaDelegate = "delegate"
	viaHandoff  = "handoff"
)

// answerTokens caps what a delegate's output adds to its parent's conversation unasked.
const answerTokens = 2000

// callAgent runs the agent behind the delegate or handoff tool t. The gate has
// already allowed the call.
func (a *session) callAgent(ctx context.Context, s durable.Scope, t *gate.Tool, args json.RawMessage, room int) (outcome, error) {
	via, name, _ := strings.Cut(t.Name, "_")
	key := answerKey(name, args)
	if rest, ok := a.used.unread[key]; ok && via == viaDelegate {
		o := firstPart(key, rest, room)
		o.Text = fmt.Sprintf("[This continues the earlier answer, and %s has not worked again. For that, give it another input.]\n%s", name, o.Text)
		return o, nil
	}
	input, err := expr.Decode(args)
	if err == nil {
		contract := a.program.Agents[name].Input
		input, err = a.gate.Validate(contract, contract.Mend(input))
	}
	if err != nil {
		return outcome{}, err
	}
	// The same input is other work if the files have changed.
	h, err := a.takeHop(ctx, s, via, name, normalised(args)+gate.StateOf(a.place.Workspace).Tree)
	switch {
	case err != nil:
		return outcome{}, err
	case h.Repeats >= a.place.Limits.Repeats && h.Repeats > 1:
		return outcome{}, a.looping(s, fmt.Sprintf("gave %s the same input %d times", name, h.Repeats))
	case h.Refusal != "":
		s.Note(record.Note{Kind: record.NoteGap, Agent: a.def.Name, Message: fmt.Sprintf("%s could not call %s: %s", a.def.Name, name, h.Refusal)})
		return refuse("The call was not made: " + h.Refusal + ". Finish with what you have."), nil
	}

	// The other agent has limits of its own, but spends from this one's account,
	// takes its slots, and is bound by its rules on tools.
	place := a.outer
	from := *a.task.from
	place.Account = a.place.Account
	place.Rules = new(*place.Rules)
	place.Rules.Forbidden = a.place.Rules.Forbidden
	place.Rules.RequireApproval = a.place.Rules.RequireApproval
	place.Slots = a.place.Slots
	place.DefaultSlots = a.place.DefaultSlots
	from.via = via
	from.caller = a.def.Name
	from.hop = h.N
	from.guarded = a.guarded()
	if via == viaDelegate {
		place.Depth++
		from.answers = a.program.Agents[name]
		from.delegated = true
		from.ceilings = append(slices.Clip(from.ceilings), slices.Concat(a.def.Tools, a.def.Grants))
	}
	res, err := a.Run(ctx, calledAt(s, name), place, Task{Agent: name, Input: input, Tolerant: via == viaDelegate, from: &from})
	if err != nil || via == viaHandoff {
		return outcome{end: &res}, err
	}
	return a.delegateResult(ctx, s, name, key, res)
}

// calledAt returns the position of the agent that the call at s runs.
func calledAt(s durable.Scope, name string) durable.Scope {
	return s.Sub(strings.ReplaceAll(name, "/", "_"))
}

// reportHealth tells a delegate's breaker how it ended. It is not called for a
// result that is read back from the journal, so an old failure opens no breaker.
func (a *session) reportHealth(res record.AgentResult) {
	key := breaker.Key{Name: a.def.Name}
	switch {
	case a.task.from.via != viaDelegate:
	case res.Error != nil:
		a.delegates.Failed(a.scope, key, a.program.Recovery)
	default:
		a.delegates.Succeeded(key)
	}
}

// delegateResult turns a delegate's output, question or failure into a tool result
// for its parent.
func (a *session) delegateResult(ctx context.Context, s durable.Scope, name, key string, res record.AgentResult) (outcome, error) {
	if res.Error != nil {
		return refuse(fmt.Sprintf("%s failed: %s%s", name, res.Error.Message, a.workLeftBy(s, res))), nil //nolint:nilerr // the parent is told, and goes on
	}
	o := firstPart(key, string(res.Output), meter.Bytes(answerTokens))
	var err error
	switch {
	case res.Question != "":
		o.Text = fmt.Sprintf("%s needs clarification: %s\nIt remembers nothing. Call it again with the whole task and the answer.", name, res.Question)
		o.Text += a.workLeftBy(s, res)
		_, err = a.takeHop(ctx, s.Sub("question"), "", "", "")
	case res.Partial != "":
		o.Text = fmt.Sprintf("This answer is partial, as %s reached %s.\n%s", name, res.Partial, o.Text)
	}
	o.source = a.outputAt(calledAt(s, name).Key(), string(res.Output))
	return o, err
}

// workLeftBy says what a delegate that did not finish has done. Its parent would otherwise have that done again.
func (a *session) workLeftBy(s durable.Scope, res record.AgentResult) string {
	const most = 20
	var b strings.Builder
	writes := a.gate.WritesWithin(s.Key())
	for _, w := range writes[:min(len(writes), most)] {
		fmt.Fprintf(&b, "\nIt has already called %s with %s. That must not be repeated.", w.Tool, text.Clip(string(w.Args), 300))
	}
	if len(writes) > most {
		fmt.Fprintf(&b, "\nIt has made %d more such calls.", len(writes)-most)
	}
	if res.Workspace != nil {
		b.WriteString("\nIts edits to the files stay, and may be unfinished.")
	}
	return b.String()
}

// delegateOnlyReads reports whether nothing that t leads to can change anything.
func (a *session) delegateOnlyReads(ctx context.Context, t *gate.Tool) bool {
	via, name, _ := strings.Cut(t.Name, "_")
	def := a.program.Agents[name]
	if via != viaDelegate || a.hasUnknownReach(def) {
		return false
	}
	held, err := a.gate.Toolbox.Find(ctx, slices.Concat(def.Tools, def.Grants), a.place.Workspace)
	return err == nil && !slices.ContainsFunc(held, func(t *gate.Tool) bool { return !t.Reads() })
}

// hasUnknownReach reports whether def, or any delegate below it, is remote or hands
// work on, so that tools and grants do not tell all that it can do.
func (r *Runner) hasUnknownReach(def *spec.Agent) bool {
	return def.URL != "" || len(def.Handoffs) > 0 ||
		slices.ContainsFunc(def.Delegates, func(name string) bool { return r.hasUnknownReach(r.program.Agents[name]) })
}
