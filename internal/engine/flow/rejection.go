package flow

import (
	"cmp"
	"slices"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/journal"
)

// A rejection is a verify step that ended in revision_needed, and whose verdict
// the workflow has not read. A workflow that goes straight on has most likely
// forgotten to look, so the gate asks before any outside write that follows.
//
// Rejections are part of a view. So they reach later steps as values do, and
// never a branch that runs beside them.
type rejection struct {
	step journal.Key
	// name is a way for an expression to get at its value, such as "steps.check"
	// or "item". A step has one rejection for each such name.
	name string
	// branches are the fields of that value which lead to it, through parallel steps.
	branches []string
}

// isRejected reports whether a value has the verdict revision_needed.
func isRejected(res result) bool {
	return journal.VerdictOf(res.Output) == journal.VerdictRevisionNeeded
}

// withRejected returns v with these steps as rejections, which name leads to.
func (v view) withRejected(name string, steps []journal.Key) view {
	v.rejections = slices.Clip(v.rejections)
	for _, step := range steps {
		v.rejections = append(v.rejections, rejection{step: step, name: name})
	}
	return v
}

// withRejectedBy returns v with the rejections of a step that has run at s.
func (v view) withRejectedBy(s durable.Scope, step *spec.Step, rejected []journal.Key) view {
	first := len(v.rejections)
	v = v.withRejected("steps."+step.ID, rejected)
	for i, key := range rejected {
		v.rejections[first+i].branches = branchesTo(key, s, step)
	}
	return v
}

func branchesTo(key journal.Key, s durable.Scope, step *spec.Step) []string {
	for _, branch := range step.Steps {
		if at := s.Sub(branch.Key); step.Kind == spec.ParallelStep && key.Within(at.Key()) {
			return append([]string{cmp.Or(branch.ID, branch.Key)}, branchesTo(key, at, branch)...)
		}
	}
	return nil
}

// rejectedWithin returns the rejections at or inside s, for a step's result.
func (v view) rejectedWithin(s durable.Scope) (steps []journal.Key) {
	for _, r := range v.rejections {
		if r.step.Within(s.Key()) && !slices.Contains(steps, r.step) {
			steps = append(steps, r.step)
		}
	}
	return steps
}

// rejectedIn returns the rejections whose values a template uses.
func (v view) rejectedIn(t *expr.Template) []journal.Key {
	if len(v.rejections) == 0 {
		return nil
	}
	return v.rejectedAmong(slices.Concat(t.Reads()...))
}

func (v view) rejectedAmong(reads []expr.Read) (steps []journal.Key) {
	for _, read := range reads {
		name := read[0]
		if name == "steps" && len(read) > 1 {
			name += "." + read[1]
		}
		for _, r := range v.rejections {
			fields := read[min(2, len(read)):]
			shared := min(len(fields), len(r.branches))
			if r.name == name && slices.Equal(fields[:shared], r.branches[:shared]) {
				steps = append(steps, r.step)
			}
		}
	}
	return steps
}

// afterReading returns v without the rejections whose verdict the templates read.
// An expression does that if it uses the value, and selects a verdict anywhere,
// as in steps.reviews.all(r, r.verdict == "pass").
func (v view) afterReading(templates ...*expr.Template) view {
	for _, t := range templates {
		if len(v.rejections) == 0 {
			break
		}
		for _, reads := range t.Reads() {
			if !slices.ContainsFunc(reads, func(read expr.Read) bool { return read[len(read)-1] == "verdict" }) {
				continue
			}
			seen := v.rejectedAmong(reads)
			v.rejections = slices.DeleteFunc(slices.Clone(v.rejections), func(r rejection) bool { return slices.Contains(seen, r.step) })
		}
	}
	v.Rejected = ""
	if len(v.rejections) > 0 {
		v.Rejected = v.rejections[0].step
	}
	return v
}

// forWorkflow returns the view in which a nested workflow starts, but for its
// names. Every rejection holds there too, and only its input can lead to one.
func (v view) forWorkflow(with *expr.Template) view {
	inner := view{Place: v.Place, afterNewWork: v.afterNewWork}
	for _, r := range v.rejections {
		inner.rejections = append(inner.rejections, rejection{step: r.step})
	}
	return inner.withRejected("input", v.rejectedIn(with))
}
