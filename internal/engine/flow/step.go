package flow

import (
	"context"
	"errors"
	"fmt"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

// A result is a step's value. Beside an error, it has the rejections so far, and as
// its output the review so far if the error came from inside verify.
type result = record.StepResult

// step runs one step at s. Its condition and its input are evaluated once, and
// read back from then on.
func (r *Run) step(ctx context.Context, s durable.Scope, v view, step *spec.Step) (result, error) {
	v = v.afterReading(step.If, step.Input)
	v.Place = v.Inside(s, step.Limits)
	v.Step = s.Key()
	res, err := r.frame(ctx, s, v, step,
		func(ctx context.Context) (intent record.StepIntent, err error) {
			err = r.evaluate(ctx, s, v, func(vars map[string]any) { intent = intend(step, vars) })
			if err != nil {
				return intent, err
			}
			return r.withReuse(ctx, s, v, intent), nil
		},
		func(ctx context.Context, intent record.StepIntent) (result, error) {
			return r.perform(ctx, s, v, step, intent)
		})
	if err == nil && res.Error != nil {
		s.Note(record.Note{Kind: record.NoteGap, Message: fmt.Sprintf("the optional step %s failed: %s", s.Key(), res.Error)})
	}
	return res, err
}

// frame records a step around body. If the step is optional, a failure is the
// result's Error, and the workspace is as it was before.
func (r *Run) frame(ctx context.Context, s durable.Scope, v view, step *spec.Step,
	intend func(context.Context) (record.StepIntent, error), body func(context.Context, record.StepIntent) (result, error),
) (result, error) {
	before := gate.StateOf(v.Workspace)
	res, err := durable.Once(ctx, s, durable.Work[record.StepIntent, result]{
		Op: journal.Step,
		Owns: func(stored record.StepIntent) bool {
			return stored.Kind == string(step.Kind) && stored.Target == step.Target
		},
		Begin: func(ctx context.Context, _ durable.Attempt[record.StepIntent]) (record.StepIntent, error) {
			return intend(ctx)
		},
		Do: func(ctx context.Context, intent record.StepIntent) (result, error) {
			res, err := body(ctx, intent)
			if f, ok := errors.AsType[*journal.Failure](err); ok && ctx.Err() == nil {
				if f.Step == "" {
					f.Step = s.Key()
				}
				if step.Optional {
					if gate.Changed(v.Workspace, before) != nil {
						v.Workspace.Restore(before)
					}
					return result{Error: f, Rejected: res.Rejected}, nil
				}
			}
			res.Workspace = gate.Changed(v.Workspace, before)
			return res, err
		},
	})
	if res.Workspace != nil {
		v.Workspace.Restore(workspace.State(*res.Workspace))
	}
	return res, err
}

func intend(step *spec.Step, vars map[string]any) record.StepIntent {
	intent := record.StepIntent{Kind: string(step.Kind), Target: step.Target}
	runs, err := holds(step.If, vars)
	var input any
	switch {
	case err != nil:
	case !runs:
		intent.Skip = true
		return intent
	case step.Kind == spec.VerifyStep:
		input, err = terms(step.Verify, vars)
	default:
		input, err = step.Input.Eval(vars)
	}
	if err == nil && input != nil {
		intent.Input, err = plainjson.Marshal(input)
	}
	if err != nil {
		intent.Error = fail(journal.FailExpression, "%v", err)
	}
	return intent
}

func (r *Run) perform(ctx context.Context, s durable.Scope, v view, step *spec.Step, intent record.StepIntent) (result, error) {
	switch {
	case intent.Error != nil:
		failure := *intent.Error
		return result{}, &failure
	case intent.Skip:
		return result{Skipped: true}, nil
	case intent.Reused != nil:
		return reuse(ctx, s, v, intent.Reused)
	}
	switch step.Kind {
	case spec.AgentStep:
		return r.callAgent(ctx, s, v, step.Target, intent.Input)
	case spec.WorkflowStep:
		return r.callWorkflow(ctx, s, v.forWorkflow(step.Input, intent.Input), step.Target, intent.Input)
	case spec.ToolStep:
		return r.callTool(ctx, s, v, step, intent.Input)
	case spec.ValueStep:
		return result{Output: intent.Input}, nil
	case spec.StepsStep:
		res, _, err := r.sequence(ctx, s, v, step.Steps)
		return res, err
	case spec.ParallelStep:
		return r.parallel(ctx, s, v, step)
	case spec.EachStep:
		return r.each(ctx, s, v.withRejected(v.rejectedIn(step.Input), "item"), step, intent.Input)
	case spec.LoopStep:
		return r.loop(ctx, s, v, step)
	case spec.VerifyStep:
		res, err := r.verify(ctx, s, v, step, intent.Input)
		if isRejected(res) {
			res.Rejected = []journal.Key{s.Key()}
		}
		return res, err
	case spec.SagaStep:
		return r.saga(ctx, s, v, step)
	case spec.AskStep:
		return ask(ctx, s, expr.Text(decode(intent.Input)), step)
	}
	return result{}, fmt.Errorf("%w: no such step as %q", journal.ErrDamaged, step.Kind)
}

// sequence runs steps in order. It has the value of the last that ran, and
// returns the view after them all.
func (r *Run) sequence(ctx context.Context, s durable.Scope, v view, steps []*spec.Step) (result, view, error) {
	var last result
	for _, step := range steps {
		at := s.Sub(step.Key)
		v = v.afterReading(step.If, step.Input)
		res, err := r.step(ctx, at, v, step)
		if err != nil {
			return result{Output: res.Output, Rejected: append(v.rejectedWithin(s), res.Rejected...)}, v, err
		}
		if !res.Skipped {
			last = result{Output: res.Output, Partial: last.Partial || res.Partial}
		}
		used := r.ledger.Under(at.Key())
		v.afterNewWork = v.afterNewWork || r.Family.Departed(at.Key())
		if step.ID != "" {
			v = v.after(step.ID, res, used)
		}
		v = v.withRejectedBy(at, step, res)
	}
	last.Rejected = v.rejectedWithin(s)
	return last, v, nil
}
