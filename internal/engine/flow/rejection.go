package flow

import (
	"cmp"
	"encoding/json"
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
	// path is a way for an expression to get at its value, such as steps.checks.style
	// or item. A step has one rejection for each such way, and one with none if it is out of sight.
	path []string
}

// isRejected reports whether a value has the verdict revision_needed.
func isRejected(res result) bool {
	return journal.VerdictOf(res.Output) == journal.VerdictRevisionNeeded
}

// withRejected returns v with these steps as rejections, which path leads to.
func (v view) withRejected(steps []journal.Key, path ...string) view {
	v.rejections = slices.Clip(v.rejections)
	for _, step := range steps {
		v.rejections = append(v.rejections, rejection{step, path})
	}
	return v
}

// withRejectedBy returns v with the rejections of a step that has run at s.
func (v view) withRejectedBy(s durable.Scope, step *spec.Step, res result) view {
	for _, key := range res.Rejected {
		v = v.withRejected([]journal.Key{key}, append([]string{"steps", step.ID}, branchesTo(key, s, step)...)...)
	}
	if res.Error != nil { // it has no verdict left to read, but only its failure
		v = v.withRejected(res.Rejected, "meta", step.ID)
	}
	if step.Kind == spec.ValueStep {
		v = v.withRejectedInside(res.Output, v.rejectedIn(step.Input), "steps", step.ID)
	}
	return v
}

// withRejectedInside is [view.withRejected] for a value that was made from those steps' values.
// If it holds several verdicts, only those that reject lead to the steps.
func (v view) withRejectedInside(value json.RawMessage, steps []journal.Key, path ...string) view {
	if steps == nil {
		return v
	}
	paths := pathsToRejected(decode(value), path)
	if paths == nil {
		paths = [][]string{path}
	}
	for _, path := range paths {
		v = v.withRejected(steps, path...)
	}
	return v
}

// pathsToRejected returns the ways to each verdict revision_needed in the value at path.
// A way ends at a list, since expressions go through its items together.
func pathsToRejected(value any, path []string) (paths [][]string) {
	switch value := value.(type) {
	case []any:
		if slices.ContainsFunc(value, func(item any) bool { return pathsToRejected(item, nil) != nil }) {
			return [][]string{path}
		}
	case map[string]any:
		if value["verdict"] == string(journal.VerdictRevisionNeeded) {
			return [][]string{path}
		}
		for name, field := range value {
			paths = append(paths, pathsToRejected(field, append(slices.Clip(path), name))...)
		}
	}
	return paths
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
func (v view) rejectedWithin(s durable.Scope) []journal.Key {
	return v.rejectedWhere(func(r rejection) bool { return r.step.Within(s.Key()) })
}

// rejectedIn returns the rejections whose values a template uses.
func (v view) rejectedIn(t *expr.Template) []journal.Key {
	if len(v.rejections) == 0 {
		return nil
	}
	return v.rejectedAmong(slices.Concat(t.Reads()...))
}

// rejectedAmong returns the rejections that some read leads to, or into.
func (v view) rejectedAmong(reads []expr.Read) []journal.Key {
	return v.rejectedWhere(func(r rejection) bool { return slices.ContainsFunc(reads, r.isReachedBy) })
}

// rejectedWhere returns the steps of the rejections that match, each once.
func (v view) rejectedWhere(matches func(rejection) bool) (steps []journal.Key) {
	for _, r := range v.rejections {
		if matches(r) && !slices.Contains(steps, r.step) {
			steps = append(steps, r.step)
		}
	}
	return steps
}

func (r rejection) isReachedBy(read expr.Read) bool {
	if len(read) == 1 && (read[0] == "steps" || read[0] == "meta") {
		return false // it may pick any step
	}
	shared := min(len(read), len(r.path))
	return shared > 0 && slices.Equal(read[:shared], r.path[:shared])
}

// afterReading returns v without the rejections whose verdict the templates read.
// An expression does that if it uses the value, and selects a verdict anywhere,
// as in steps.reviews.all(r, r.verdict == "pass"). For a step that failed, it asks how that ended.
func (v view) afterReading(templates ...*expr.Template) view {
	for _, t := range templates {
		if len(v.rejections) == 0 {
			break
		}
		for _, reads := range t.Reads() {
			if !slices.ContainsFunc(reads, func(read expr.Read) bool { return read[len(read)-1] == "verdict" }) {
				reads = slices.DeleteFunc(slices.Clone(reads), func(read expr.Read) bool { return !asksHowItEnded(read) })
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

// asksHowItEnded reports whether read is meta.ID.status or meta.ID.error.
func asksHowItEnded(read expr.Read) bool {
	return len(read) == 3 && read[0] == "meta" && (read[2] == "status" || read[2] == "error")
}

// forWorkflow returns the view in which a nested workflow starts, but for its
// names. Every rejection holds there too, and only its input can lead to one.
func (v view) forWorkflow(with *expr.Template, input json.RawMessage) view {
	inner := view{Place: v.Place, afterNewWork: v.afterNewWork}
	for _, r := range v.rejections {
		inner.rejections = append(inner.rejections, rejection{step: r.step})
	}
	return inner.withRejectedInside(input, v.rejectedIn(with), "input")
}
