package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/flow"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/review/memories"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

// WithMemory starts a review from m. This machine's memory is neither read nor written.
func WithMemory(m review.Memory) RunOption { return func(r *request) { r.memory = &m } }

// Memory returns what the next review should start from, after this run. If the run
// has not come far enough to add anything, that is what it started from itself.
func (rt *Runtime) Memory(ctx context.Context, run string) (m review.Memory, err error) {
	c, err := creation(ctx, rt.store, run)
	if err != nil || c.Change == nil {
		return m, refusedIfKnown(err)
	}
	past, err := flow.PastOf(*c.Change)
	if err != nil || past == nil {
		return m, err
	}
	var last json.RawMessage
	for e, err := range rt.store.Outline(ctx, run) {
		if err == nil && e.Kind == journal.Noted {
			e, err = e.Unpack(ctx, rt.store, run)
			if note, _ := journal.Decode[record.Note](e); note.Kind == record.NoteMemory {
				last = note.Value
			}
		}
		if err != nil {
			return m, err
		}
	}
	if last == nil {
		return past.Memory, nil
	}
	err = json.Unmarshal(last, &m)
	return m, err
}

// recall sets what a review starts from, and where its own memory goes.
func (d *draft) recall(ctx context.Context, r Review, subject *review.Subject) (*review.Past, error) {
	step := flow.Remembering(d.program)
	// An empty change says nothing of the work: it may only be stashed.
	if step == nil || !d.remembers || subject.Empty() && d.memory == nil {
		return nil, nil
	}
	past := &review.Past{Reviewers: d.reviewers(step, r), Base: d.Workspace.Base, Fresh: r.Fresh, Mend: d.mend}
	if r.Diff == nil && d.reviewed == nil { // a fix starts with its maker
		past.Tree = d.Workspace.Tree
	}
	var err error
	if d.memory != nil {
		past.Memory = *d.memory
	} else if err := d.recallLocal(ctx, r, subject, past); err != nil {
		return nil, err
	}
	dismissals := past.Memory.Dismissals
	past.Memory.Dismissals = nil
	for _, dismissal := range dismissals {
		dismissal.Reason = d.masker.Text(dismissal.Reason)
		past.Memory.Dismissals = append(past.Memory.Dismissals, dismissal)
	}
	d.Change.Past, err = plainjson.Marshal(past)
	return past, err
}

// recallLocal takes the memory of the review's series, with what it can borrow from others.
func (d *draft) recallLocal(ctx context.Context, r Review, subject *review.Subject, past *review.Past) error {
	work, err := d.project.files.WorkAt(ctx, cmp.Or(r.Head, "HEAD"))
	if err != nil {
		return err
	}
	if d.pull != nil {
		work.Names = []string{"pull " + d.pull.URL}
	}
	if r.Diff != nil || r.Commit != "" || len(work.Names) == 0 {
		work.Names = []string{"run " + d.id} // the change belongs to no branch
	}
	series := memories.Series{Repository: work.Repository, Branch: work.Names[0], Kind: r.kind(d.Revision)}
	slot := memories.Slot{Project: d.project.identity(), Series: series}
	folder, err := d.project.memories(ctx)
	if err != nil {
		return err
	}
	for _, name := range work.Names {
		series.Branch = name
		past.Memory, slot.Replaces = folder.Last(series)
		if slot.Replaces != nil {
			break
		}
	}
	folder.Borrow(past, slot, subject)
	past.Memory.Dismissals = folder.Dismissals(past.Memory, subject.Paths())
	d.Change.Slot, err = plainjson.Marshal(slot)
	return err
}

// kind names what a review takes of a branch. base is the commit that r.Base names.
func (r Review) kind(base string) string {
	switch {
	case r.Staged:
		return "staged"
	case r.Base == "":
		return "uncommitted"
	case strings.HasPrefix(base, r.Base): // an id, which the next rebase will change
		return "since a commit"
	}
	return "since " + r.Base
}

// identity is the same for every checkout of the project, wherever it is moved to.
func (p *Project) identity() string { return cmp.Or(p.lineage(), p.dir) }

// memories opens what this machine remembers of the project's reviews.
func (p *Project) memories(ctx context.Context) (memories.Folder, error) {
	folder, err := memories.OpenFrom(p.stateDir, p.identity(), p.dir, func(former string) bool {
		return former == p.dir || workspace.HadLineage(ctx, p.dir, former)
	})
	if err != nil {
		err = fmt.Errorf("opening the memory of earlier reviews: %w", err)
	}
	return folder, err
}

// reviewers returns a digest of what decides a step's findings, apart from the change.
func (d *draft) reviewers(step *spec.Step, r Review) string {
	agents := []*spec.Agent{d.program.Agents[step.Verify.Integrator]}
	for _, critic := range step.Verify.Critics {
		agents = append(agents, d.program.Agents[critic.Name])
	}
	terms, _ := plainjson.Marshal([]any{agents, d.program.Lessons, step.Verify.Criteria, step.Verify.Task, d.Change.NoFiles}) // they are stored as JSON
	return review.Digest(review.CriticPrompt, d.masker.Text(r.Task), string(terms))
}

// rememberer returns the function that stores a run's memory on this machine.
func (rt *Runtime) rememberer(run string, change *record.Change) func(review.Memory) error {
	return func(m review.Memory) error {
		if change.Slot == nil {
			return nil
		}
		var slot memories.Slot
		if err := json.Unmarshal(change.Slot, &slot); err != nil {
			return err
		}
		return memories.Open(rt.project.stateDir, slot.Project).Keep(slot, run, m)
	}
}
