package flow

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/agent"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// maxStepResult caps a tool's result when a step gets it. No model has to read
// it whole, and the largest diff that can be reviewed fits.
const maxStepResult = 9 << 20

func (r *Run) callAgent(ctx context.Context, s durable.Scope, v view, name string, with json.RawMessage) (result, error) {
	input, err := r.arguments(name, r.Program.Agents[name].Input, with)
	if err != nil {
		return result{}, err
	}
	out, err := r.agents.Run(ctx, s.Sub(name), v.Place, agent.Task{Agent: name, Input: input})
	if err != nil {
		return result{}, err
	}
	return result{Output: out.Output, Agent: out.Agent, Partial: out.Partial != "", Reports: reports(out)}, nil
}

func (r *Run) callWorkflow(ctx context.Context, s durable.Scope, v view, name string, with json.RawMessage) (result, error) {
	w := r.Program.Workflows[name]
	input, err := r.arguments(name, w.Input, with)
	if err != nil {
		return result{}, err
	}
	v.Depth++
	return r.workflow(ctx, s.Sub(name), v, w, input)
}

// workflow runs w, which sees nothing but its input.
func (r *Run) workflow(ctx context.Context, s durable.Scope, v view, w *spec.Workflow, input any) (result, error) {
	v.Place = v.Inside(s, w.Limits)
	v.Rules = new(v.Rules.Add(w.Guard))
	v.names = map[string]any{"input": input, "steps": map[string]any{}, "meta": map[string]any{}}
	res, v, err := r.sequence(ctx, s, v, w.Steps)
	if err != nil || w.Output == nil {
		return res, err
	}
	var output any
	if err := r.evaluate(ctx, s, v, func(vars map[string]any) { output, err = w.Output.Eval(vars) }); err != nil {
		return result{}, err
	}
	if err != nil {
		return result{Rejected: res.Rejected}, fail(journal.FailExpression, "the output of %s: %v", w.Name, err)
	}
	res, err = resultOf(output, res.Partial)
	if !isRejected(res) { // an output that only passes the verdict on leaves it to the caller
		v = v.afterReading(w.Output)
	}
	res.Rejected = v.rejectedWithin(s)
	return res, err
}

// arguments returns a step's with, if it meets the contract of its target.
func (r *Run) arguments(target string, contract *expr.Contract, with json.RawMessage) (any, error) {
	input, err := r.Gate.Validate(contract, contract.TrimInput(decode(orEmpty(with))))
	if err != nil {
		return nil, fail(journal.FailContract, "the input of %s: %v", target, err)
	}
	return input, nil
}

func orEmpty(with json.RawMessage) json.RawMessage {
	if len(with) == 0 {
		return json.RawMessage("{}")
	}
	return with
}

func (r *Run) callTool(ctx context.Context, s durable.Scope, v view, step *spec.Step, with json.RawMessage) (result, error) {
	name := step.Target
	_, err := durable.Decide(ctx, s.Sub("limit"), func() (bool, error) {
		if limit := r.agents.Spent(v.Place); limit != "" {
			return false, fail(journal.FailLimit, "%s cannot start, as %s is used up", name, limit)
		}
		return true, nil
	})
	if err != nil {
		return result{}, err
	}
	t, err := r.tool(ctx, v, name)
	if err != nil {
		return result{}, err
	}
	if err := t.Declares(step.ReadFields); err != nil {
		return result{}, fail(journal.FailContract, "%s was not called: %v", name, err)
	}
	caller := v.Caller("", maxStepResult)
	caller.Strict = true
	caller.Whole = !step.DropsText
	out, err := r.Gate.Call(ctx, s.Sub("call"), caller, name, t, orEmpty(with))
	if err != nil {
		return result{}, err
	}
	if caller.Whole && len(out.Text) > maxStepResult {
		return result{}, fail(journal.FailLimit, "%s ran, but its result is past the limit of %d MiB, and a part would pass for the whole", name, maxStepResult>>20)
	}
	value, err := r.Gate.Value(t, out)
	err = cmp.Or(err, t.Gave(step.ReadFields, out))
	if err != nil && out.Unseen {
		s.Note(record.Note{Kind: record.NoteGap, Message: name + " was vouched for without its result, so its step is null"})
		return result{}, nil
	} else if err != nil {
		return result{}, fail(journal.FailContract, "%s ran, but its output does not meet its contract: %v", name, err)
	}
	return resultOf(value, false)
}

func (r *Run) tool(ctx context.Context, v view, name string) (*gate.Tool, error) {
	found, err := r.Gate.Toolbox.Find(ctx, []string{name}, v.Workspace)
	switch {
	case err != nil:
		return nil, fail(journal.FailTool, "%s", r.Gate.Masker.Text(err.Error()))
	case len(found) == 0 || found[0].Name != name:
		return nil, fail(journal.FailTool, "there is no tool %q", name)
	}
	return found[0], nil
}
