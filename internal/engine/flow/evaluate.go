package flow

import (
	"context"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/secrets"
)

// evaluate calls f with the variables of the expressions at s. Those compute
// with the values of masks, and their results are masked again. If one needs a
// value that this machine cannot open, the branch waits and f's work is void.
func (r *Run) evaluate(ctx context.Context, s durable.Scope, v view, f func(vars map[string]any)) error {
	masker := r.Gate.Masker
	vars := r.vars(s, v)
	locked := false
	if !masker.Empty() {
		vars[expr.InterceptorName] = expr.Interceptor(func(source string, inputs []any, eval func([]any) (any, error)) (any, error) {
			// An expression that spells a mask is about masks, as one that strips them is.
			if strings.Contains(source, secrets.MaskStart) {
				return eval(inputs)
			}
			locked = locked || slices.ContainsFunc(secrets.MasksOf(inputs), masker.Locked)
			return masker.Compute(inputs, source, func(inputs any) (any, error) { return eval(inputs.([]any)) })
		})
	}
	f(vars)
	return gate.AwaitKey(ctx, s, locked)
}
