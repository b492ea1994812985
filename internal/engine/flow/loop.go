package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

func (r *Run) loop(ctx context.Context, s durable.Scope, v view, step *spec.Step) (result, error) {
	var last result
	for n := 1; ; n++ {
		at := s.Nth(record.RoundSeries, n)
		before := v.bind("round", int64(n)).bind("previous", decode(last.Output)).withRejectedInside(last.Output, last.Rejected, "previous")
		res, after, err := r.sequence(ctx, at, before, step.Steps)
		if err != nil {
			res.Rejected = append(res.Rejected, last.Rejected...) // no round has taken the last one's place
			return res, err
		}
		v.afterNewWork = after.afterNewWork
		last = res
		last.Rejected = after.afterReading(step.Until).rejectedWithin(at)
		done := step.Until == nil && n == step.Max
		if step.Until != nil {
			done, err = durable.Decide(ctx, at.Sub("until"), func() (bool, error) {
				var done bool
				var err error
				if err := r.evaluate(ctx, at.Sub("until"), after, func(vars map[string]any) { done, err = holds(step.Until, vars) }); err != nil {
					return false, err
				}
				if err != nil {
					return false, fail(journal.FailExpression, "until: %v", err)
				}
				return done, nil
			})
		}
		more := false
		if err == nil && !done {
			more, err = r.anotherRound(ctx, s, step, n, last.Output)
		}
		if err != nil {
			return result{Rejected: last.Rejected}, err
		}
		if !more {
			return last, nil
		}
	}
}

// anotherRound reports whether a round follows the nth, which left the work
// unfinished. Past the step's max, each further round takes a person's word.
func (r *Run) anotherRound(ctx context.Context, s durable.Scope, step *spec.Step, n int, last json.RawMessage) (bool, error) {
	if n < step.Max {
		return true, nil
	}
	at := s.Nth(record.RoundSeries, n).Sub("exhausted")
	summary := fmt.Sprintf("%s is not finished after %d rounds", s.Key(), n)
	switch cmp.Or(step.Exhausted, r.Program.Recovery.Exhausted) {
	case spec.ExhaustedAccept:
		return false, nil
	case spec.ExhaustedStop:
		return true, durable.FailUnlessResumed(ctx, at, fail(journal.FailRounds, "%s. A resume gives it one more.", summary))
	default:
		answer, err := durable.Ask(ctx, at, journal.Request{
			Kind: journal.Rounds, Summary: summary + ".",
			Context: journal.Context{Step: s.Key(), Rounds: n, Last: last},
		})
		return answer.Option == journal.OptionRetry, err
	}
}
