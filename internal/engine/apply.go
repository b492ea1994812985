package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

// ErrNoEdits says that a run has changed no file.
var ErrNoEdits = errors.New("it has no edits")

// Apply merges a run's edits into the working tree as that now is, and returns
// the paths that it wrote. It is all or nothing, and may be repeated.
func (rt *Runtime) Apply(ctx context.Context, run string) (paths []string, err error) {
	err = rt.deliver(ctx, run, func() (applied *record.Snapshot, err error) {
		e, err := rt.editsOf(ctx, run)
		if err != nil {
			return nil, err
		}
		paths, err = e.files.Apply(ctx, e.start, e.applied, e.end)
		return (*record.Snapshot)(&e.end), err
	})
	return paths, err
}

// Branch creates a branch that holds a run's commits and edits. It leaves the
// working tree alone.
func (rt *Runtime) Branch(ctx context.Context, run, name string) error {
	return rt.deliver(ctx, run, func() (*record.Snapshot, error) {
		e, err := rt.editsOf(ctx, run)
		if err != nil {
			return nil, err
		}
		return nil, e.files.Branch(ctx, e.start, e.end, name)
	})
}

// Diff returns a run's edits as a diff from the files that it started with. Its
// secrets are masked.
func (rt *Runtime) Diff(ctx context.Context, run string) (string, error) {
	e, err := rt.editsOf(ctx, run)
	if err != nil {
		return "", err
	}
	return rt.maskedDiff(ctx, run, e.files, e.start, e.end)
}

func (rt *Runtime) maskedDiff(ctx context.Context, run string, files *workspace.Store, start, end workspace.State) (string, error) {
	r, err := rt.Recall(ctx, run)
	if err != nil {
		return "", err
	}
	change, err := files.Between(ctx, start, end)
	if err != nil {
		return "", err
	}
	return files.Workspace(run, "", end, workspace.Options{}).MaskDiff(ctx, change.Diff, r.Masker)
}

// deliver hands a run's edits to the user while owning the run, and records that.
// hand returns the state that it has put in the working tree, if it has put one there.
func (rt *Runtime) deliver(ctx context.Context, run string, hand func() (*record.Snapshot, error)) error {
	owner, err := rt.store.Claim(ctx, run)
	if err != nil {
		return refusedIfKnown(err)
	}
	var last []journal.Event
	applied, err := hand()
	if err == nil {
		note := record.Note{Kind: record.NoteApplied, Message: "the edits were applied"}
		if applied != nil {
			note.Value, _ = json.Marshal(applied) // it has only strings
		}
		var e journal.Event
		e, err = journal.NewEvent(journal.Noted, note)
		last = append(last, e)
	}
	return cmp.Or(err, owner.Release(context.WithoutCancel(ctx), math.MaxInt64, last...))
}

// The edits of a run lead from start to end.
type edits struct {
	files      *workspace.Store
	start, end workspace.State
	// applied is the state that was last put in the working tree while the run was unfinished, or else start.
	applied workspace.State
}

func (rt *Runtime) editsOf(ctx context.Context, run string) (e edits, err error) {
	c, err := creation(ctx, rt.store, run)
	if err != nil {
		return e, refusedIfKnown(err)
	}
	res, err := rt.Result(ctx, run)
	if err != nil {
		return e, err
	}
	if c.Workspace != nil && res.Workspace != nil {
		e.start = workspace.State(*c.Workspace)
		e.end = workspace.State(*res.Workspace)
	}
	last, err := rt.lastApplied(ctx, run)
	if err != nil {
		return e, err
	}
	e.applied = e.start
	if last.Tree != "" && last.Tree != e.end.Tree { // otherwise the same edits are applied once more
		e.applied = workspace.State(last)
	}
	if e.start == e.end && e.applied == e.start {
		return e, refused(fmt.Errorf("run %s: %w", run, ErrNoEdits))
	}
	e.files, err = rt.filesOf(ctx, run, c)
	return e, err
}

func (rt *Runtime) lastApplied(ctx context.Context, run string) (state record.Snapshot, _ error) {
	for e, err := range rt.store.Outline(ctx, run) {
		if err == nil && e.Kind == journal.Noted {
			// A note that is packed is of another kind.
			if note, _ := journal.Decode[record.Note](e); note.Kind == record.NoteApplied && note.Value != nil {
				err = json.Unmarshal(note.Value, &state)
			}
		}
		if err != nil {
			return state, err
		}
	}
	return state, nil
}

// filesOf returns the store that has a run's files, once it has them on this machine.
func (rt *Runtime) filesOf(ctx context.Context, run string, c record.Creation) (*workspace.Store, error) {
	src, err := rt.sourceOf(ctx, c)
	if err != nil {
		return nil, err
	}
	p, err := rt.projectAt(ctx, src)
	if err != nil {
		return nil, refused(err)
	}
	transfer := rt.snapshotTransfer(run, p)
	if transfer == nil {
		return p.files, nil
	}
	history, err := journal.Read(ctx, rt.store, run)
	if err != nil {
		return nil, err
	}
	return p.files, transfer.Download(ctx, history)
}
