package server

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/convoke/convoke/journal"
)

// find returns the summary of a run of this project.
func (s *Server) find(ctx context.Context, run string) (journal.Summary, error) {
	held := s.queue.holds(run)
	found, err := s.findOne(ctx, journal.Query{Run: run}, "run", run)
	found.Status = s.statusOf(found, held)
	return found, err
}

// statusOf counts a run in the queue as running, so that stopped means what it
// does everywhere: nobody will go on. wasHeld is from before the run was read,
// since the queue may have finished with it meanwhile.
func (s *Server) statusOf(run journal.Summary, wasHeld bool) journal.Status {
	if run.Stalled != "" && s.opts.Dispatcher != nil { // a fleet never lets go of it
		return run.Status
	}
	if run.Status == journal.StatusStopped && (wasHeld || s.queue.holds(run.Run)) {
		return journal.StatusRunning
	}
	return run.Status
}

func (s *Server) findOne(ctx context.Context, q journal.Query, what, id string) (journal.Summary, error) {
	if id != "" && storable(id) {
		if found, err := s.rt.Runs(ctx, q); err != nil {
			return journal.Summary{}, err
		} else if len(found) > 0 && found[0].Project == s.rt.Project().Dir() {
			return found[0], nil
		}
	}
	return journal.Summary{}, fmt.Errorf("%s %q: %w", what, id, journal.ErrNotFound)
}

// result returns where a run of this project stands.
func (s *Server) result(ctx context.Context, run string) (journal.Result, error) {
	found, err := s.find(ctx, run)
	if err != nil {
		return journal.Result{}, err
	}
	held := s.queue.holds(run)
	res, err := s.rt.Result(ctx, run)
	found.Status = res.Status
	res.Status = s.statusOf(found, held)
	if res.Status == journal.StatusRunning {
		res.Error = nil // the queue is about to try again
	}
	return res, err
}

// list returns the runs of this project that q selects.
func (s *Server) list(ctx context.Context, q journal.Query) ([]journal.Summary, error) {
	if !storable(q.Run + q.Request + q.Workflow + q.After) {
		return []journal.Summary{}, nil
	}
	q.Project = s.rt.Project().Dir()
	want := q.Status
	limit := q.Limit
	stored := []journal.Status{want}
	if want == journal.StatusRunning || want == journal.StatusStopped {
		// The store cannot tell which are queued. There are few enough to sort here.
		stored = []journal.Status{journal.StatusStopped, journal.StatusRunning}
		q.Limit = 0
	}
	runs := []journal.Summary{}
	seen := map[string]bool{}
	for _, q.Status = range stored {
		found, err := s.rt.Runs(ctx, q)
		if err != nil {
			return nil, err
		}
		for _, run := range found {
			run.Status = s.statusOf(run, false)
			if !seen[run.Run] && (want == "" || want == run.Status) {
				runs = append(runs, run)
				seen[run.Run] = true
			}
		}
	}
	if len(stored) > 1 {
		slices.SortStableFunc(runs, func(a, b journal.Summary) int { return b.Created.Compare(a.Created) })
	}
	runs = runs[:min(len(runs), limit)]
	s.rt.UpdateUsage(ctx, runs)
	return runs, nil
}

// cancel ends a run of this project for good.
func (s *Server) cancel(ctx context.Context, run string) error {
	if _, err := s.find(ctx, run); err != nil {
		return err
	}
	defer s.changes.notify(run)
	if err := s.rt.Cancel(ctx, run); err != nil {
		return err
	}
	s.queue.drop(run)
	return nil
}

// storable reports whether every store can search for text.
func storable(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }
