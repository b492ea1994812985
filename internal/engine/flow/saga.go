package flow

import (
	"context"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/record"
)

// saga runs a sequence, and undoes its outside writes if it fails. The failure
// is stored before the first undo, so a saga that began undoing finishes that.
// A resume then starts it afresh, under new keys.
func (r *Run) saga(ctx context.Context, s durable.Scope, v view, step *spec.Step) (result, error) {
	for try := 1; ; try++ {
		at := s.Nth(record.TrySeries, try)
		res, err := r.frame(ctx, at, v, &spec.Step{Kind: spec.StepsStep, Optional: true},
			func(context.Context) (record.StepIntent, error) {
				return record.StepIntent{Kind: string(spec.StepsStep)}, nil
			},
			func(ctx context.Context, _ record.StepIntent) (result, error) {
				res, _, err := r.sequence(ctx, at, v, step.Steps)
				return res, err
			})
		if err != nil || res.Error == nil {
			return res, err
		}
		if err := r.Gate.Undo(ctx, at, v.Caller("", maxStepResult)); err != nil {
			return result{Rejected: res.Rejected}, err
		}
		if err := durable.FailUnlessResumed(ctx, at, res.Error); err != nil {
			return result{Rejected: res.Rejected}, err
		}
	}
}
