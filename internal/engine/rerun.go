package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/rerun"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

// A RerunStep is what a rerun will do with one step.
type RerunStep = rerun.Step

// WithFrom makes a rerun run the named step again, and all that comes after it.
func WithFrom(step string) RunOption { return func(r *request) { r.from = step } }

// StartRerun records a new run with the input of an earlier one and today's files, and
// returns its id and what it will do. Nothing is called until [Runtime.Resume].
//
// Unless opts say otherwise, it has the earlier run's budget and choice of model.
func (rt *Runtime) StartRerun(ctx context.Context, run string, opts ...RunOption) (id string, plan []RerunStep, err error) {
	d, plan, err := rt.draftRerun(ctx, run, opts)
	if err != nil {
		return "", nil, err
	}
	if _, err := journal.Find(ctx, rt.store, d.id); err == nil {
		return d.id, plan, d.create(ctx) // which tells a repeat from another run with this id
	}
	// The link comes first. One to a run that never came to be is harmless, but a
	// rerun that its family does not know of could have its writes repeated.
	if err := rt.linkRerun(ctx, run, d.id); err != nil {
		return "", nil, errors.Join(err, d.drop(ctx))
	}
	return d.id, plan, d.create(ctx)
}

// PlanRerun says what [Runtime.StartRerun] would have a rerun do, and records nothing.
func (rt *Runtime) PlanRerun(ctx context.Context, run string, opts ...RunOption) ([]RerunStep, error) {
	d, plan, err := rt.draftRerun(ctx, run, append(slices.Clip(opts), WithID(NewRunID())))
	if err != nil {
		return nil, err
	}
	return plan, d.drop(ctx)
}

func (rt *Runtime) draftRerun(ctx context.Context, run string, opts []RunOption) (*draft, []RerunStep, error) {
	old, err := creation(ctx, rt.store, run)
	if err != nil {
		return nil, nil, refusedIfKnown(err)
	}
	d, input, err := rt.redraft(ctx, run, old, opts)
	if err == nil {
		err = d.takeOver(ctx, run, input)
	}
	if err == nil {
		err = d.copyFiles(ctx, run, old.Files)
	}
	if err != nil {
		return nil, nil, refused(err)
	}
	program, err := rt.storedProgram(d.Program)
	var family *rerun.Family
	if err == nil {
		family, err = rt.family(ctx, d.id, d.Creation, nil, program, d.project, d.masker)
	}
	if err != nil {
		return nil, nil, errors.Join(err, d.drop(ctx))
	}
	var files *workspace.Workspace
	if d.Workspace != nil {
		files = d.project.files.Workspace(d.id, "", workspace.State(*d.Workspace), workspace.Options{})
	}
	return d, family.Plan(ctx, files), nil
}

// redraft links today's definitions of an earlier run's workflow, and returns that
// run's masked input.
func (rt *Runtime) redraft(ctx context.Context, run string, old record.Creation, opts []RunOption) (*draft, any, error) {
	if old.Change != nil {
		return nil, nil, fmt.Errorf("run %s is a review, which is not rerun\n  Review the change again: that reads only what is new", run)
	}
	if src, err := rt.sourceOf(ctx, old); err != nil {
		return nil, nil, err
	} else if src.dir != rt.project.dir {
		return nil, nil, fmt.Errorf("run %s belongs to the project at %s\n  Rerun it there", run, src.dir)
	}
	program, err := rt.storedProgram(old.Program)
	if err != nil {
		return nil, nil, err
	}
	d, err := rt.draft(ctx, "", append([]RunOption{WithBudget(old.Budget), WithModel(program.Model)}, opts...))
	if err != nil {
		return nil, nil, err
	}
	input, err := expr.Decode(old.Input)
	if err != nil {
		return nil, nil, err
	}
	fields, _ := input.(map[string]any)
	return d, input, d.link(ctx, old.Workflow, fields)
}

// takeOver makes d a rerun of run, whose masked input is given.
func (d *draft) takeOver(ctx context.Context, run string, input any) (err error) {
	d.Rerun = &record.Rerun{Of: run}
	if d.id == run {
		return fmt.Errorf("a rerun of %s needs an id of its own", run)
	}
	if d.from != "" {
		d.Rerun.From, err = rerun.FindStep(d.program, d.from)
		if err != nil {
			return err
		}
	}
	if err := d.rt.unseal(ctx, run, d.masker); err != nil {
		return err
	}
	if slices.ContainsFunc(secrets.MasksOf(input), d.masker.Locked) {
		return fmt.Errorf("the input of run %s holds a secret that was sealed under another key\n  Set %s to that key", run, sealKeyVariable)
	}
	if err := d.take(d.masker.RestoreValue(input), nil); err != nil {
		return err
	}
	return d.recordFiles(ctx)
}

// drop takes back the recording of a draft that does not become a run.
func (d *draft) drop(ctx context.Context) error {
	if d.Workspace == nil {
		return nil
	}
	return d.project.files.Drop(context.WithoutCancel(ctx), d.id, workspace.State(*d.Workspace))
}

// linkRerun notes in a run's journal that it has a rerun.
func (rt *Runtime) linkRerun(ctx context.Context, run, next string) error {
	id, _ := plainjson.Marshal(next) // a string always encodes
	e, err := journal.NewEvent(journal.Noted, record.Note{Kind: record.NoteRerun, Message: "it was rerun as " + next, Value: id})
	if err != nil {
		return err
	}
	owner, err := rt.store.Claim(ctx, run)
	if err != nil {
		return refusedIfKnown(err)
	}
	return owner.Release(context.WithoutCancel(ctx), math.MaxInt64, e)
}

// family reads the other runs of a run's family, or returns nil if it is in none. The
// values of their masks go to masker, and their files to p.
func (rt *Runtime) family(ctx context.Context, run string, c record.Creation, history []journal.Event,
	program *spec.Program, p *Project, masker *secrets.Masker,
) (*rerun.Family, error) {
	next := rerun.Relatives(c, history)
	if next == nil {
		return nil, nil
	}
	var others []*rerun.Past
	for seen := map[string]bool{run: true}; len(next) > 0; next = next[1:] {
		id := next[0]
		if seen[id] {
			continue
		}
		seen[id] = true
		summary, err := journal.Find(ctx, rt.store, id)
		if errors.Is(err, journal.ErrNotFound) {
			continue // it was pruned
		}
		// Neither of two runs that are under way could know what the other is about to write.
		if summary.Status == journal.StatusRunning && len(program.Uses) > 0 {
			return nil, refused(fmt.Errorf("run %s is at work on the same job, and both could make the same outside write\n  Wait for it, or cancel it", id))
		}
		past, events, readErr := rt.past(ctx, id, p, masker)
		err = cmp.Or(err, readErr)
		if err != nil {
			return nil, err
		}
		others = append(others, past)
		next = append(next, rerun.Relatives(past.Creation, events)...)
	}
	masker.Unsent() // this run stores the values that it comes to use
	return rerun.NewFamily(run, c, program, others), nil
}

func (rt *Runtime) past(ctx context.Context, run string, p *Project, masker *secrets.Masker) (*rerun.Past, []journal.Event, error) {
	events, err := journal.Read(ctx, rt.store, run)
	if err != nil {
		return nil, nil, err
	}
	c, err := journal.Decode[record.Creation](events[0])
	if err != nil {
		return nil, nil, err
	}
	program, err := rt.storedProgram(c.Program)
	if err == nil {
		err = rt.unseal(ctx, run, masker)
	}
	if snapshots := rt.snapshotTransfer(run, p); err == nil && snapshots != nil {
		err = snapshots.Download(ctx, events)
	}
	if err != nil {
		return nil, nil, err
	}
	past, err := rerun.ReadPast(run, c, program, events)
	return past, events, err
}

// Outdated says how today's definitions differ from those that a failed run stored.
type Outdated struct {
	// Changed says that they differ, so that a resume would not use today's.
	Changed bool
	// Mended says that the step which failed by its own fault has changed. A resume
	// would most likely pay for the same failure again.
	Mended bool
}

// Outdated compares a failed run's definitions with today's. For any other run, or if
// today's cannot be read, it finds nothing.
func (rt *Runtime) Outdated(ctx context.Context, res journal.Result) Outdated {
	if res.Status != journal.StatusFailed || res.Error == nil {
		return Outdated{}
	}
	old, err := creation(ctx, rt.store, res.Run)
	if err != nil {
		return Outdated{}
	}
	var opts []RunOption
	if old.Trusted != "" {
		opts = append(opts, WithTrust()) // only to read them: nothing is started
	}
	d, _, err := rt.redraft(ctx, res.Run, old, opts)
	if err != nil {
		return Outdated{}
	}
	stored, _ := rt.storedProgram(old.Program) // redraft has read it
	// Only programs that have both been through JSON are alike in every detail.
	today, err := rt.storedProgram(d.Program)
	if err != nil {
		return Outdated{}
	}
	today.Addresses = stored.Addresses // a resume uses today's too
	changed, atStep := rerun.Changes(stored, today, res.Error.Step)
	return Outdated{Changed: changed, Mended: atStep && res.Error.Kind.OwnFault()}
}
