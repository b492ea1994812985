package agent

import (
	"context"
	"fmt"
	"sync"

	"github.com/convoke/convoke/internal/engine/breaker"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// hopCounts counts the calls between agents. It is a fold of the run's events.
type hopCounts struct {
	// deciding is held from a look at the counts until the hop is recorded. Only a
	// resume changes the counts without it, and that is over before any agent runs.
	deciding sync.Mutex
	byStep   map[journal.Key]int
	byInput  map[stepInput]int
}

type stepInput struct {
	step  journal.Key
	input string
}

// Apply implements [durable.Fold].
func (r *Runner) Apply(_ journal.Event, payload any) {
	out, ok := payload.(record.Outcome[record.HopResult])
	if !ok {
		return
	}
	counts := &r.hops
	if counts.byStep == nil {
		counts.byStep = map[journal.Key]int{}
		counts.byInput = map[stepInput]int{}
	}
	h := out.Value
	same := stepInput{h.Step, h.Input}
	counts.byStep[h.Step] = max(counts.byStep[h.Step], h.N)
	counts.byInput[same] = max(counts.byInput[same], h.Repeats)
}

// takeHop spends one of the step's hops. Without a name, it is for a question.
func (a *session) takeHop(ctx context.Context, s durable.Scope, via, name, input string) (record.HopResult, error) {
	a.hops.deciding.Lock()
	defer a.hops.deciding.Unlock()
	return durable.Once(ctx, s.Sub("hop"), durable.Work[struct{}, record.HopResult]{
		Op: journal.Hop,
		Do: func(context.Context, struct{}) (record.HopResult, error) {
			return a.decideHop(via, name, input), nil
		},
	})
}

func (a *session) decideHop(via, name, input string) record.HopResult {
	limits := a.outer.Limits.With(a.task.from.first.Limits)
	step := a.task.from.step
	h := record.HopResult{Step: step, N: a.hops.byStep[step]}
	if name != "" {
		h.Input = name + " " + input
		h.Repeats = a.hops.byInput[stepInput{step, h.Input}] + 1
	}
	switch spent := a.Spent(a.outer); {
	case spent != "":
		h.Refusal = spent + " is used up"
	case h.N >= limits.Hops:
		h.Refusal = fmt.Sprintf("the step has used its %d hops", limits.Hops)
	case via == viaDelegate && a.place.Depth >= limits.Depth:
		h.Refusal = fmt.Sprintf("delegation goes at most %d levels deep", limits.Depth)
	case via == viaDelegate && a.delegates.Open(breaker.Key{Name: name}) > 0:
		h.Refusal = name + " keeps failing"
	default:
		h.N++
	}
	return h
}
