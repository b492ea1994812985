package engine

import (
	"context"
	"errors"
	"time"

	"github.com/convoke/convoke/internal/engine/rerun"
	"github.com/convoke/convoke/internal/review/memories"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

// Pruned says what [Runtime.Prune] did.
type Pruned struct {
	Deleted []string `json:"deleted"`
	// Kept are the runs that are old enough, but whose edits were never applied.
	Kept []string `json:"kept"`
	// Related are old enough too, but go only with the last of their reruns, or the run that they rerun.
	Related []string `json:"related,omitempty"`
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
	old, err := rt.readOld(ctx, runs, before)
	if err != nil {
		return pruned, err
	}
	needed, err := rt.neededByRelatives(ctx, old)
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
		switch found := old[run.Run]; {
		case found == nil:
		case found.edited:
			pruned.Kept = append(pruned.Kept, run.Run)
		case needed[run.Run]:
			pruned.Related = append(pruned.Related, run.Run)
		default:
			err := rt.store.Delete(ctx, run.Run)
			if isGoneOrBusy(err) {
				continue
			} else if err != nil {
				return pruned, err
			}
			pruned.Deleted = append(pruned.Deleted, run.Run)
			if found.filesIn != "" {
				recorded[found.filesIn] = append(recorded[found.filesIn], run.Run)
			}
		}
	}
	return pruned, nil
}

func isGoneOrBusy(err error) bool {
	return errors.Is(err, journal.ErrOwned) || errors.Is(err, journal.ErrNotFound)
}

// An oldRun is what pruning needs to know of a run that has ended.
type oldRun struct {
	edited bool
	// filesIn is the project that holds its recorded files, if it has any.
	filesIn   string
	relatives []string
}

// readOld reads those of some runs that ended before a time.
func (rt *Runtime) readOld(ctx context.Context, runs []journal.Summary, before time.Time) (map[string]*oldRun, error) {
	old := map[string]*oldRun{}
	for _, run := range runs {
		if !run.Updated.Before(before) || !run.Status.Final() && run.Status != journal.StatusFailed {
			continue
		}
		found, err := rt.readOldRun(ctx, run.Run)
		if err == nil {
			old[run.Run] = found
		} else if !isGoneOrBusy(err) {
			return nil, err
		}
	}
	return old, nil
}

func (rt *Runtime) readOldRun(ctx context.Context, run string) (*oldRun, error) {
	res, err := rt.Result(ctx, run)
	if err != nil {
		return nil, err
	}
	c, err := creation(ctx, rt.store, run)
	if err != nil {
		return nil, err
	}
	var notes []journal.Event
	for e, err := range rt.store.Outline(ctx, run) {
		if err != nil {
			return nil, err
		}
		if e.Kind == journal.Noted {
			notes = append(notes, e)
		}
	}
	found := &oldRun{edited: res.Edited, relatives: rerun.Relatives(c, notes)}
	if res.Workspace != nil {
		found.filesIn = rt.home(c)
	}
	return found, nil
}

// neededByRelatives returns the old runs whose family has a run that stays. That one
// must know of their writes, and finds the rest of its family through them.
func (rt *Runtime) neededByRelatives(ctx context.Context, old map[string]*oldRun) (map[string]bool, error) {
	var next []string
	for id, run := range old {
		if run.edited {
			next = append(next, id)
		}
		for _, relative := range run.relatives {
			if old[relative] != nil {
				continue
			}
			if _, err := journal.Find(ctx, rt.store, relative); err == nil {
				next = append(next, id)
			} else if !errors.Is(err, journal.ErrNotFound) {
				return nil, err
			}
		}
	}
	needed := map[string]bool{}
	for ; len(next) > 0; next = next[1:] {
		if run := old[next[0]]; run != nil && !needed[next[0]] {
			needed[next[0]] = true
			next = append(next, run.relatives...)
		}
	}
	return needed, nil
}
