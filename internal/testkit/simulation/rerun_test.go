package simulation_test

import (
	"slices"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// rerun does a run again in some weather, from one of its steps or from none.
func (s *simulation) rerun(earlier *run, d dice, w weather) *run {
	from := []journal.Key{""}
	for _, e := range earlier.events {
		if is(e, journal.Started, journal.Step) && d.oneIn(4) {
			from = append(from, e.Key)
		}
	}
	step := pick(d, from...)
	ctx := s.t.Context()
	r := s.newRun("again")
	_, plan, err := (*engine.Runtime)(s.rt).StartRerun(ctx, earlier.id, engine.WithID(r.id), engine.WithFrom(string(step)))
	s.must(err)
	created, err := journal.Find(ctx, s.store, r.id)
	s.must(err)

	r.earlier = earlier
	r.playFrom(created.Created, w)
	r.auditPlan(plan)
	r.auditRepeats()
	if r.result.Usage.Calls == 0 && len(r.deeds) == 0 && earlier.result.Status == journal.StatusDone && r.result.Status == journal.StatusDone && !r.asked() && !r.mendedByReuse() {
		if got, want := string(r.result.Output), string(earlier.result.Output); got != want {
			r.broke(3, "a rerun that did nothing anew gave %s, and the first run %s", got, want)
		}
		r.counts["runs reused whole"]++
	}
	return r
}

func (r *run) asked() bool { return len(r.requests) > 0 }

// mendedByReuse reports whether a step that failed in the earlier run has taken work that
// succeeded elsewhere in it, such as in the next round of a loop. The two runs then differ.
func (r *run) mendedByReuse() bool {
	failed := map[journal.Key]bool{}
	for _, e := range r.earlier.events {
		if is(e, journal.Finished, journal.Step) {
			outcome := decode[record.Outcome[record.StepResult]](r, e)
			failed[e.Key] = outcome.Error != nil || outcome.Value.Error != nil
		}
	}
	return slices.ContainsFunc(r.events, func(e journal.Event) bool {
		return is(e, journal.Started, journal.Step) && failed[e.Key] && decode[record.StepIntent](r, e).Reused != nil
	})
}

// auditPlan checks that no step ran again which the plan said would be reused.
func (r *run) auditPlan(plan []engine.RerunStep) {
	promised := map[journal.Key]bool{}
	for _, step := range plan {
		promised[step.Step] = step.Action == "reuse"
	}
	for _, e := range r.events {
		if !is(e, journal.Started, journal.Step) {
			continue
		}
		step := decode[record.StepIntent](r, e)
		if step.Reused != nil {
			r.counts["steps reused"]++
		} else if promised[e.Key.Pattern()] && !step.Skip && step.Error == nil && r.earlier.result.Status == journal.StatusDone && !r.earlier.raced() {
			r.broke(2, "%s ran again, although the plan said that it would be reused", e.Key)
		}
	}
}

// auditRepeats checks that a person approved each write which the earlier run had made, and not undone.
func (r *run) auditRepeats() {
	standing := map[[2]string]bool{}
	for at, done := range r.earlier.deeds {
		if undo := r.earlier.deeds[at.Sub("undo")]; done.effects > 0 && !reads(done.tool) && at.Base() != "undo" && undo == nil {
			standing[[2]string{done.tool, done.what}] = true
		}
	}
	approved := map[journal.Key]bool{}
	for _, e := range r.events {
		if e.Kind == journal.Answered && decode[journal.Answer](r, e).Option == journal.OptionApprove {
			approved[e.Key.Parent()] = true
		}
	}
	for at, done := range r.deeds {
		if at.Base() == "undo" || !standing[[2]string{done.tool, done.what}] {
			continue
		}
		if r.counts["writes repeated"]++; !approved[at] {
			r.broke(3, "the rerun repeated %s at %s unasked", done.tool, at)
		}
	}
}
