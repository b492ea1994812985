package rerun

import (
	"maps"
	"slices"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review/lessons"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/internal/text/glob"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/journal"
)

// Reusable reports whether steps of a kind do work of their own, which a rerun can
// reuse. The others only compute, or hold other steps, and are always entered again.
func Reusable(kind spec.Kind) bool {
	switch kind {
	case spec.AgentStep, spec.ToolStep, spec.VerifyStep, spec.AskStep:
		return true
	case spec.WorkflowStep, spec.ValueStep, spec.StepsStep, spec.ParallelStep, spec.EachStep, spec.LoopStep, spec.SagaStep:
	}
	return false
}

// A visitor is shown a step at its [journal.Key.Pattern], and whether a step that can
// come before it was marked. It returns whether to mark this one.
type visitor func(at journal.Key, step *spec.Step, afterMark bool) (mark bool)

// walk visits all of a program's steps in order, the outer ones first.
func walk(p *spec.Program, visit visitor) {
	walker{p, visit}.sequence("", p.Workflows[p.Entry].Steps, false)
}

type walker struct {
	program *spec.Program
	visit   visitor
}

func (w walker) sequence(at journal.Key, steps []*spec.Step, marked bool) bool {
	for _, step := range steps {
		marked = w.step(at.Sub(step.Key), step, marked)
	}
	return marked
}

func (w walker) step(at journal.Key, step *spec.Step, afterMark bool) (marked bool) {
	marked = w.visit(at.Pattern(), step, afterMark) || afterMark
	switch step.Kind {
	case spec.WorkflowStep:
		return w.sequence(at.Sub(step.Target), w.program.Workflows[step.Target].Steps, marked)
	case spec.StepsStep:
		return w.sequence(at, step.Steps, marked)
	case spec.EachStep:
		return w.sequence(at.Sub(record.ItemSeries.Name(0)), step.Steps, marked)
	case spec.SagaStep:
		return w.sequence(at.Sub(record.TrySeries.Name(1)), step.Steps, marked)
	case spec.LoopStep:
		round := at.Sub(record.RoundSeries.Name(1))
		if !marked && !w.sequence(round, step.Steps, false) {
			return false
		}
		return w.sequence(round, step.Steps, true) // a round's last step comes before the next round's first
	case spec.ParallelStep:
		before := marked
		for _, branch := range step.Steps {
			marked = w.step(at.Sub(branch.Key), branch, before) || marked
		}
	case spec.AgentStep, spec.ToolStep, spec.VerifyStep, spec.AskStep, spec.ValueStep:
	}
	return marked
}

// A fingerprint tells whether a step has changed.
type fingerprint struct {
	// definition covers what a reusable step does with its input. It is empty for
	// any other step.
	definition string
	// wiring covers the expressions that decide whether it runs, and on what.
	wiring string
}

// fingerprints returns those of a program's steps, by their patterns.
func fingerprints(p *spec.Program) map[journal.Key]fingerprint {
	all := map[journal.Key]fingerprint{}
	steps := map[journal.Key]*spec.Step{}
	walk(p, func(at journal.Key, step *spec.Step, _ bool) bool {
		wiring := []any{step.Kind, step.If, step.Input, step.Until, step.Max}
		if step.Kind == spec.WorkflowStep {
			wiring = append(wiring, step.Target, p.Workflows[step.Target].Output)
		}
		f := fingerprint{wiring: hash(wiring)}
		// Steps that are named like try-1 and try-2 share a pattern, and are never reused.
		if other := steps[at]; Reusable(step.Kind) && (other == nil || other == step) {
			f.definition = definition(p, *step)
		}
		steps[at] = step
		all[at] = f
		return false
	})
	return all
}

// definition returns a hash of a step with all that it can call. It leaves limits out,
// since work that finished within the old ones has no need of higher ones.
func definition(p *spec.Program, step spec.Step) string {
	r := reach{program: p, Agents: map[string]spec.Agent{}, Commands: map[string]*spec.Command{}, Addresses: map[string]string{}}
	r.Step = spec.Step{Kind: step.Kind, Target: step.Target, Options: step.Options, Verify: step.Verify, DropsText: step.DropsText}
	switch {
	case step.Kind == spec.AgentStep:
		r.addAgent(step.Target)
	case step.Kind == spec.ToolStep:
		r.addTools(step.Target)
	case step.Verify != nil:
		r.addVerify(step)
	}
	if len(r.Agents) > 0 {
		r.addFilters(p.Guard)
		for _, name := range slices.Sorted(maps.Keys(p.Workflows)) {
			r.addFilters(p.Workflows[name].Guard)
		}
	}
	return hash(r)
}

// A reach collects the definitions that one step depends on.
type reach struct {
	program   *spec.Program
	Step      spec.Step
	Agents    map[string]spec.Agent
	Commands  map[string]*spec.Command
	Addresses map[string]string
	Skills    []*spec.Skill
	Filters   []guard.Filter
	Lessons   []lessons.Lesson
	Review    any
}

func (r *reach) addAgent(name string) {
	def := r.program.Agents[name]
	if _, added := r.Agents[name]; added || def == nil {
		return
	}
	agent := *def
	agent.Limits = spec.Overrides{}
	r.Agents[name] = agent
	for _, skill := range def.Skills {
		r.Skills = append(r.Skills, r.program.Skills[skill])
	}
	r.addTools(def.Tools...)
	r.addFilters(def.Guard)
	for _, other := range slices.Concat(def.Delegates, def.Handoffs) {
		r.addAgent(other)
	}
}

func (r *reach) addTools(patterns ...string) {
	for name, command := range r.program.Commands {
		for _, pattern := range patterns {
			if glob.MatchName(pattern, name) {
				r.Commands[name] = command
				r.Addresses[name] = r.program.Addresses[name]
			}
		}
	}
}

func (r *reach) addFilters(rules guard.Rules) {
	for _, f := range slices.Concat(rules.Input, rules.Output) {
		f.Source = "" // a rule that moved to another line is the same rule
		r.Filters = append(r.Filters, f)
		r.addAgent(f.Agent)
	}
}

func (r *reach) addVerify(step spec.Step) {
	v := step.Verify
	r.Step.Max = step.Max
	r.Step.Exhausted = step.Exhausted
	r.Lessons = r.program.Lessons
	r.Review = r.program.Review
	r.addAgent(v.Integrator)
	for _, role := range v.Critics {
		r.addAgent(role.Name)
	}
	for _, role := range []*spec.Role{v.Maker, v.Prover} {
		if role != nil {
			r.addAgent(role.Name)
		}
	}
	if v.Checks != nil {
		r.addTools("*") // an expression chooses among them
	}
}

func hash(v any) string {
	data, _ := plainjson.Marshal(v) // a program is stored as JSON
	return digest.Of(data)
}
