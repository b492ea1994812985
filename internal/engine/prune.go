package engine

import (
	"context"
	"errors"
	"time"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review/memories"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

// Pruned says what [Runtime.Prune] did.
type Pruned struct {
	Deleted []string `json:"deleted"`
	// Kept are the runs that are old enough, but whose edits were never applied.
	Kept []string `json:"kept"`
}

// Prune deletes the runs that were done, failed or cancelled before a time,
// with their recorded files. It erases them from the store, and frees their space.
func (rt *Runtime) Prune(ctx context.Context, before time.Time) (Pruned, error) {
	pruned, err := rt.deleteRuns(ctx, before)
	if err == nil {
		err = memories.Prune(rt.project.stateDir, before, func(s memories.Series) bool {
			return s.Repository != "" && workspace.HasRef(ctx, s.Repository, s.Branch)
		})
	}
	if rt.remote() && err == nil {
		err = rt.forgetCached(ctx, before)
	}
	// Also if no run was deleted, since an earlier call may have been cut short.
	if store, ok := rt.store.(journal.Compactor); ok && err == nil {
		err = store.Compact(ctx)
	}
	return pruned, err
}

// forgetCached deletes this machine's files of runs that another has pruned.
func (rt *Runtime) forgetCached(ctx context.Context, before time.Time) error {
	runs, err := rt.store.Runs(ctx, journal.Query{})
	if err != nil {
		return err
	}
	var live []string
	for _, run := range runs {
		live = append(live, run.Run)
	}
	return workspace.ForgetCached(ctx, rt.project.stateDir, live, before)
}

func (rt *Runtime) deleteRuns(ctx context.Context, before time.Time) (pruned Pruned, err error) {
	pruned = Pruned{Deleted: []string{}, Kept: []string{}}
	runs, err := rt.store.Runs(ctx, journal.Query{Before: before})
	if err != nil {
		return pruned, err
	}
	recorded := map[string][]string{} // by project
	// Once a run is deleted nothing leads to its files, so they go whatever happens next.
	defer func() {
		for dir, runs := range recorded {
			err = errors.Join(err, workspace.Forget(context.WithoutCancel(ctx), rt.project.stateDir, dir, runs...))
		}
	}()
	for _, run := range runs {
		if !run.Updated.Before(before) || !run.Status.Final() && run.Status != journal.StatusFailed {
			continue
		}
		res, err := rt.Result(ctx, run.Run)
		if err == nil && res.Edited {
			pruned.Kept = append(pruned.Kept, run.Run)
			continue
		}
		var c record.Creation
		if err == nil && res.Workspace != nil {
			c, err = creation(ctx, rt.store, run.Run)
		}
		if err == nil {
			err = rt.store.Delete(ctx, run.Run)
		}
		if errors.Is(err, journal.ErrOwned) || errors.Is(err, journal.ErrNotFound) {
			continue
		} else if err != nil {
			return pruned, err
		}
		pruned.Deleted = append(pruned.Deleted, run.Run)
		if res.Workspace != nil {
			dir := rt.home(c)
			recorded[dir] = append(recorded[dir], run.Run)
		}
	}
	return pruned, nil
}
