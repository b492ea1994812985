// Package rerun works out what a run can take from earlier runs of the same job, as
// make does, and which of their outside writes it must not repeat unasked.
//
// A run, its reruns and their reruns are one family. The package is handed their
// journals, and knows nothing of stores or of how a step is run.
package rerun

import (
	"context"
	"regexp"
	"slices"
	"sync"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

// A Family is the other runs of one run's family. A nil Family has none. Its methods
// may be called concurrently.
type Family struct {
	program *spec.Program
	prints  map[journal.Key]fingerprint
	writes  []write
	// wrote holds the runs that made a write, under each way of recognising it.
	wrote map[write][]string
	// undid holds the steps that have had a write undone.
	undid map[origin]bool

	// of is the run that is rerun. It is nil if this run is no rerun, or that one is gone.
	of *Past
	// forced holds the patterns of the steps that must run again, and rewired those
	// that come after a changed step.
	forced, rewired map[journal.Key]bool

	mu       sync.Mutex
	finished map[task][]*pastStep
	inPlace  map[placedTask][]*pastStep
	taken    map[origin]bool
	// departed holds the keys at and around each step that did not get what it had in of.
	departed map[journal.Key]bool
	// undone is what [Family.Undone] returns.
	undone origin
}

type placedTask struct {
	task
	key journal.Key
}

// An origin is where a step's work was really done.
type origin struct {
	run  string
	step journal.Key
}

// NewFamily returns the family of the run that has this id, creation and program.
// others are its other runs that still exist, nearest first.
func NewFamily(run string, c record.Creation, program *spec.Program, others []*Past) *Family {
	f := &Family{
		program:  program,
		prints:   fingerprints(program),
		wrote:    map[write][]string{},
		undid:    map[origin]bool{},
		finished: map[task][]*pastStep{},
		inPlace:  map[placedTask][]*pastStep{},
		taken:    map[origin]bool{},
		departed: map[journal.Key]bool{},
	}
	exists := map[string]bool{run: true}
	for _, p := range others {
		exists[p.Run] = true
		f.addWrites(p.writes)
	}
	if c.Rerun == nil {
		return f
	}
	for _, p := range others {
		if p.Run == c.Rerun.Of {
			f.of = p
		}
		f.addSteps(p, exists)
	}
	f.forced = f.after(func(at journal.Key) bool { return at == c.Rerun.From })
	f.rewired = f.after(func(at journal.Key) bool { return f.of == nil || f.of.prints[at] != f.prints[at] })
	return f
}

// after returns the patterns of the marked steps, and of all that can come after one.
func (f *Family) after(mark func(at journal.Key) bool) map[journal.Key]bool {
	found := map[journal.Key]bool{}
	walk(f.program, func(at journal.Key, _ *spec.Step, afterMark bool) bool {
		found[at] = afterMark || mark(at)
		return found[at]
	})
	return found
}

func (f *Family) addWrites(writes []write) {
	f.writes = append(f.writes, writes...)
	for _, w := range writes {
		f.addWriter(write{Tool: w.Tool, ArgsHash: w.ArgsHash}, w.Run)
		if _, stepIsLeft := f.prints[w.Step.Pattern()]; !stepIsLeft {
			w.Step = "" // it may have been renamed, so any step could be it
		}
		f.addWriter(write{Tool: w.Tool, Step: w.Step}, w.Run)
	}
}

func (f *Family) addWriter(like write, run string) {
	if !slices.Contains(f.wrote[like], run) {
		f.wrote[like] = append(f.wrote[like], run)
	}
}

func (f *Family) addSteps(p *Past, exists map[string]bool) {
	for _, s := range p.order {
		f.undid[origin{p.Run, s.key}] = s.undone
		// The run that did the work knows best whether it still stands.
		isCopy := s.intent.Reused != nil && exists[s.reuse.Run]
		if t := taskOf(p.prints, s.key, s.intent); s.done && !isCopy && t.definition != "" {
			f.finished[t] = append(f.finished[t], s)
			f.inPlace[placedTask{t, s.key}] = append(f.inPlace[placedTask{t, s.key}], s)
		}
	}
}

// Repeats returns the runs that have already made an outside write like this one: with
// the same arguments, or of the same tool in the same step.
func (f *Family) Repeats(step journal.Key, call record.ToolIntent) (runs []string) {
	if f == nil {
		return nil
	}
	runs = slices.Concat(
		f.wrote[write{Tool: call.Tool, ArgsHash: call.ArgsHash}],
		f.wrote[write{Tool: call.Tool, Step: step}],
		f.wrote[write{Tool: call.Tool}],
	)
	slices.Sort(runs)
	return slices.Compact(runs)
}

// Undone returns the first step of this run that was reused with a write which its
// own run has since undone, and that run. It returns "" if there is none.
func (f *Family) Undone() (step journal.Key, run string) {
	if f == nil {
		return "", ""
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.undone.step, f.undone.run
}

// A Need is a step that is about to begin.
type Need struct {
	Key       journal.Key
	Intent    record.StepIntent
	Workspace *workspace.Workspace
	// AfterNewWork says that a step before it has [Family.Departed].
	AfterNewWork bool
}

// Reuse returns the earlier work that can stand for a step, or nil. Each piece of work
// is given out once. So a row that has moved in its list keeps its result, and a row
// that is there twice needs two.
func (f *Family) Reuse(ctx context.Context, n Need) *record.Reuse {
	if f == nil || f.forced[n.Key.Pattern()] {
		return nil
	}
	t := taskOf(f.prints, n.Key, n.Intent)
	// A question need not quote what it is about, so an answer stands only if all before it does.
	isQuestion := spec.Kind(n.Intent.Kind) == spec.AskStep
	if isQuestion && (n.AfterNewWork || f.rewired[t.pattern]) {
		return nil
	}
	for _, s := range f.candidates(t, n.Key) {
		if isQuestion && !f.hadAt(n.Key, s.reuse) || s.usesFiles && !sameFiles(ctx, n.Workspace, s.reuse) {
			continue
		}
		if f.take(origin{s.reuse.Run, s.reuse.Step}) {
			reuse := s.reuse
			if !s.usesFiles {
				reuse.Files = nil
			}
			return &reuse
		}
	}
	return nil
}

// hadAt reports whether work is what the rerun run had at key.
func (f *Family) hadAt(key journal.Key, work record.Reuse) bool {
	own := f.of.steps[key]
	return own != nil && own.reuse.Run == work.Run && own.reuse.Step == work.Step
}

// candidates returns the earlier work on a task that was done at key, and then the first
// few that nobody has taken. Several branches may be after the same ones.
func (f *Family) candidates(t task, key journal.Key) []*pastStep {
	f.mu.Lock()
	defer f.mu.Unlock()
	free := f.finished[t]
	for len(free) > 0 && f.taken[origin{free[0].reuse.Run, free[0].reuse.Step}] {
		free = free[1:]
	}
	f.finished[t] = free
	return slices.Concat(f.inPlace[placedTask{t, key}], free[:min(len(free), 64)])
}

func (f *Family) take(o origin) (wasFree bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	wasFree = !f.taken[o]
	f.taken[o] = true
	return wasFree
}

// Apply implements [durable.Fold], so that a resume knows what has been given out.
func (f *Family) Apply(e journal.Event, payload any) {
	step, ok := payload.(record.StepIntent)
	if !ok || f == nil || !Reusable(spec.Kind(step.Kind)) {
		return
	}
	if step.Reused != nil {
		f.take(origin{step.Reused.Run, step.Reused.Step})
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := step.Reused; r != nil && f.undid[origin{r.Run, r.Step}] && f.undone.run == "" {
		f.undone = origin{r.Run, e.Key}
	}
	if f.asBefore(e.Key, step) {
		return
	}
	for key := e.Key; key != ""; key = key.Parent() {
		f.departed[key] = true
	}
}

// asBefore reports whether a step gets just what it had in the rerun run.
func (f *Family) asBefore(key journal.Key, step record.StepIntent) bool {
	switch {
	case f.of == nil || f.of.steps[key] == nil:
		return false
	case step.Reused != nil:
		return f.hadAt(key, *step.Reused)
	}
	return step.Skip && f.of.steps[key].intent.Skip
}

// Departed reports whether a step at or inside key has run again, or has taken other
// work than the rerun run had there. Whoever answered that run has not seen it.
func (f *Family) Departed(key journal.Key) bool {
	if f == nil {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.departed[key]
}

// definitionFile matches the files that definitions are read from. A step's fingerprint
// covers those, so mending one prompt does not count as a change to every step's files.
var definitionFile = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|/)(\.(convoke|claude)/((agents|workflows|lessons|evals)/.+|[^/]+\.(ya?ml|json))|\.mcp\.json)$`)
})

// sameFiles reports whether ws has the files that earlier work began with.
func sameFiles(ctx context.Context, ws *workspace.Workspace, earlier record.Reuse) bool {
	before, after := earlier.Files, earlier.Result.Workspace
	if ws == nil || before == nil {
		return false
	}
	// Commits cannot be moved onto another base.
	if after != nil && after.Base != before.Base && ws.State().Base != before.Base {
		return false
	}
	changed, err := ws.Changed(ctx, workspace.State(*before))
	return err == nil && !slices.ContainsFunc(changed, func(name string) bool { return !definitionFile().MatchString(name) })
}
