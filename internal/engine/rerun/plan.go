package rerun

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

// A Step is what a rerun will do with one step of its workflow.
type Step struct {
	// Step is the step's key, with * for the number of each item, round or try.
	Step   journal.Key `json:"step"`
	Action Action      `json:"action"`
	// Why is empty for a step that is reused.
	Why string `json:"why,omitempty"`
	// Wrote says that the step has made outside writes, which it will not repeat unasked.
	Wrote bool `json:"wrote,omitempty"`
}

// An Action says whether a step runs again.
type Action string

// The actions.
const (
	Reuse    Action = "reuse"
	RunAgain Action = "run"
	// Maybe is for a step that runs again for the inputs that it has not had, and is reused for the rest.
	Maybe Action = "maybe"
)

// Words returns the action as it is said to a person.
func (s Step) Words() string {
	//exhaustive:enforce
	return map[Action]string{Reuse: "reuses", RunAgain: "runs", Maybe: "may run"}[s.Action]
}

// Reason returns Why as it is said to a person.
func (s Step) Reason() string {
	if s.Why != "" && s.Wrote {
		return s.Why + "; it asks before it repeats a write"
	}
	return s.Why
}

// Plan says what the run will do with each step that does work of its own. It knows
// only the definitions and the files, and not what the steps will give.
func (f *Family) Plan(ctx context.Context, ws *workspace.Workspace) []Step {
	seen := f.history(ctx, ws)
	plan := []Step{}
	walk(f.program, func(at journal.Key, step *spec.Step, afterChange bool) bool {
		rewired := f.of.prints[at].wiring != f.prints[at].wiring
		if !Reusable(step.Kind) {
			return rewired || seen[at].asked
		}
		s := Step{Step: at, Wrote: seen[at].wrote}
		s.Action, s.Why = f.action(at, step, seen[at], afterChange, rewired)
		// A loop's steps are visited again if one of them has changed.
		if i := slices.IndexFunc(plan, func(s Step) bool { return s.Step == at }); i >= 0 {
			plan[i] = s
		} else {
			plan = append(plan, s)
		}
		return s.Action != Reuse
	})
	return plan
}

// A stepHistory is how the family has fared with one step.
type stepHistory struct {
	// finished says that some run finished it as it is defined today.
	finished bool
	// skipped and unfinished say what became of it, somewhere in the run that is rerun.
	skipped, unfinished bool
	otherFiles, wrote   bool
	// asked is as in [pastStep].
	asked bool
}

func (f *Family) history(ctx context.Context, ws *workspace.Workspace) map[journal.Key]stepHistory {
	records := map[journal.Key]stepHistory{}
	update := func(at journal.Key, change func(*stepHistory)) {
		r := records[at.Pattern()]
		change(&r)
		records[at.Pattern()] = r
	}
	filesChanged := !sameFiles(ctx, ws, record.Reuse{Files: f.of.Creation.Workspace})
	for t, steps := range f.finished {
		if t.definition == f.prints[t.pattern].definition {
			update(t.pattern, func(r *stepHistory) {
				r.finished = true
				// Format 1 did not store the files that a step began with.
				mayDiffer := filesChanged || steps[0].reuse.Files == nil
				r.otherFiles = r.otherFiles || mayDiffer && steps[0].usesFiles
			})
		}
	}
	for key, s := range f.of.steps {
		update(key, func(r *stepHistory) {
			r.skipped = r.skipped || s.intent.Skip
			r.unfinished = r.unfinished || !s.done
			r.asked = r.asked || s.asked
		})
	}
	for _, w := range f.writes {
		update(w.Step, func(r *stepHistory) { r.wrote = true })
	}
	return records
}

func (f *Family) action(at journal.Key, step *spec.Step, r stepHistory, afterChange, rewired bool) (Action, string) {
	old, existed := f.of.prints[at]
	switch {
	case f.forced[at]:
		return RunAgain, "you asked for it"
	case !r.finished && !existed:
		return RunAgain, "it is new"
	case !r.finished && old.definition != f.prints[at].definition:
		return RunAgain, "its definition changed"
	case !r.finished && !r.skipped:
		return RunAgain, "it has not finished"
	case r.otherFiles:
		return RunAgain, "it uses the project's files, which may have changed"
	case r.unfinished:
		return Maybe, "where it has not finished"
	case step.Kind == spec.AskStep && (afterChange || rewired):
		return Maybe, "if anything before it changes"
	case afterChange || rewired:
		return Maybe, "if its input changes"
	}
	return Reuse, ""
}

// FindStep returns the pattern of the step that a person means by name: a key from a
// run's trace, or the end of one, such as a step's id.
func FindStep(p *spec.Program, name string) (journal.Key, error) {
	wanted := journal.Key(name).Pattern()
	var all, ending []string
	var around journal.Key
	walk(p, func(at journal.Key, _ *spec.Step, _ bool) bool {
		all = append(all, string(at))
		if at.EndsWith(wanted) {
			ending = append(ending, string(at))
		}
		if wanted.Within(at) {
			around = at
		}
		return false
	})
	switch {
	case around == wanted || len(ending) == 0 && around != "":
		return around, nil
	case len(ending) == 1:
		return journal.Key(ending[0]), nil
	case len(ending) > 1:
		return "", fmt.Errorf("%s has %d steps called %q\n  Choose from %s", p.Entry, len(ending), name, strings.Join(ending, ", "))
	}
	return "", fmt.Errorf("%s has no step %q\n  Its steps are %s", p.Entry, name, strings.Join(all[:min(len(all), 30)], ", "))
}

// Changes compares a run's stored program with today's. It reports whether they differ
// at all, and whether the step at key has changed. The empty key is the workflow's output.
func Changes(stored, today *spec.Program, key journal.Key) (anywhere, atKey bool) {
	anywhere = hash([]any{stored.Workflows, stored.Agents, stored.Commands}) != hash([]any{today.Workflows, today.Agents, today.Commands})
	if key == "" {
		return anywhere, hash(stored.Workflows[stored.Entry].Output) != hash(today.Workflows[today.Entry].Output)
	}
	return anywhere, fingerprints(stored)[key.Pattern()] != fingerprints(today)[key.Pattern()]
}
