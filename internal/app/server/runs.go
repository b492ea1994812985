package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// A result is a [journal.Result] with the limit that holds for the run.
type result struct {
	journal.Result
	Budget model.USD `json:"budget"`
}

// admit calls f, which adds a run to the queue, unless that is full.
func (s *Server) admit(ctx context.Context, f func() error) error {
	ahead := int(s.admitting.Add(1)) - 1
	defer s.admitting.Add(-1)
	queued, err := s.queue.length(ctx)
	if err != nil {
		return err
	}
	if queued+ahead >= s.opts.MaxQueued {
		return refuse(http.StatusTooManyRequests, "the queue is full, with its limit of %d runs: try again later", s.opts.MaxQueued)
	}
	return f()
}

// start has create record a run, and dispatches that. id is the caller's name
// for the run, if it has one. A caller that hangs up cannot leave it halfway.
func (s *Server) start(ctx context.Context, id string, create func(context.Context) (string, error)) (run string, err error) {
	ctx = context.WithoutCancel(ctx)
	begin := func() error {
		run, err = create(ctx)
		if err != nil {
			return err
		}
		return s.carryOn(ctx, run)
	}
	// A repeat adds nothing to the queue, and its caller must not hear that nothing was started.
	_, err = s.find(ctx, id)
	if err == nil {
		err = begin()
	} else if errors.Is(err, journal.ErrNotFound) {
		err = s.admit(ctx, begin)
	}
	return run, err
}

// startWorkflow records a run, and dispatches it. id and budget may be absent.
func (s *Server) startWorkflow(ctx context.Context, workflow string, input any, id string, budget *model.USD, opts ...engine.RunOption) (string, error) {
	opts = append(opts, engine.WithID(id))
	if budget != nil {
		limit, err := s.lower(ctx, workflow, *budget)
		if err != nil {
			return "", err
		}
		opts = append(opts, limit)
	}
	return s.start(ctx, id, func(ctx context.Context) (string, error) {
		return s.rt.Start(ctx, workflow, input, opts...)
	})
}

// fix records a run that mends findings of one of this project's reviews, and dispatches it.
func (s *Server) fix(ctx context.Context, of string, keys []string, id string) (string, error) {
	return s.start(ctx, id, func(ctx context.Context) (string, error) {
		run, _, err := s.rt.StartFix(ctx, of, keys, engine.WithID(id))
		return run, err
	})
}

// carryOn dispatches a run if it is stopped. So a call that is sent twice
// never tries a failed run again.
func (s *Server) carryOn(ctx context.Context, run string) error {
	found, err := journal.Find(ctx, s.rt.Store(), run)
	if err != nil || found.Status != journal.StatusStopped {
		return err
	}
	return s.dispatch(ctx, run, record.Queuing{})
}

// resume dispatches a run of this project that has stopped or failed, and leaves any other as it is.
func (s *Server) resume(ctx context.Context, run string) error {
	ctx = context.WithoutCancel(ctx)
	found, err := s.find(ctx, run)
	if err != nil || found.Status != journal.StatusStopped && found.Status != journal.StatusFailed {
		return err
	}
	return s.admit(ctx, func() error { return s.dispatch(ctx, run, record.Queuing{Retry: true}) })
}

// dispatch records that a run is queued, and then has it driven.
func (s *Server) dispatch(ctx context.Context, run string, q record.Queuing) error {
	if !s.stdio {
		if err := s.rt.Queue(ctx, run, q); err != nil {
			s.log.Error("dispatching", "run", run, "error", err)
			return refuse(http.StatusServiceUnavailable, "run %s is recorded, but could not be queued: resume it later", run)
		}
	}
	s.queue.Dispatch(ctx, run)
	return nil
}

// lower returns the option that gives a run a caller's budget, or the
// configured one if that is lower.
func (s *Server) lower(ctx context.Context, workflow string, budget model.USD) (engine.RunOption, error) {
	report, err := s.check(ctx, workflow)
	if err != nil {
		return nil, err
	}
	if len(report.Workflows) == 0 {
		return nil, &engine.RefusedError{Err: report.Problems}
	}
	// None of these is above the project's limit, and the workflow's own narrows any.
	var ceiling model.USD
	for _, w := range report.Workflows {
		ceiling = max(ceiling, w.Budget)
	}
	return engine.WithBudget(min(budget, ceiling)), nil
}

// answer records an answer to a request of this project, and lets its run go on.
func (s *Server) answer(ctx context.Context, a journal.Answer) (string, error) {
	ctx = context.WithoutCancel(ctx)
	if _, err := s.runOf(ctx, a.Request); err != nil {
		return "", err
	}
	run, err := s.rt.Answer(ctx, a)
	if err != nil {
		return "", err
	}
	defer s.changes.notify(run)
	return run, s.carryOn(ctx, run)
}

// answerThrough is answer for a request and the earlier ones of its batch.
func (s *Server) answerThrough(ctx context.Context, a journal.Answer) (string, error) {
	ctx = context.WithoutCancel(ctx)
	if _, err := s.runOf(ctx, a.Request); err != nil {
		return "", err
	}
	run, count, err := s.rt.AnswerThrough(ctx, a)
	if err != nil && count == 0 {
		return "", err
	}
	defer s.changes.notify(run)
	return run, cmp.Or(err, s.carryOn(ctx, run))
}

// answerAsModel is answer for a calling model, which may settle nothing but a
// question of a run that it started.
func (s *Server) answerAsModel(ctx context.Context, c caller, a journal.Answer) (string, error) {
	run, err := s.runOf(ctx, a.Request)
	if err != nil {
		return "", err
	}
	if !c.started(run) {
		return "", refuse(http.StatusForbidden, "%s belongs to a run that you did not start, so a person has to answer it", a.Request)
	}
	for e, err := range s.rt.Store().Events(ctx, run, 0) {
		if err != nil {
			return "", err
		}
		if e.Kind != journal.Asked {
			continue
		}
		if q, err := journal.Decode[journal.Request](e); err == nil && q.ID == a.Request && q.Kind == journal.Question {
			return s.answer(ctx, a)
		}
	}
	return "", refuse(http.StatusForbidden, "%s is no question, so a person has to answer it", a.Request)
}

// runOf returns the run that raised a request.
func (s *Server) runOf(ctx context.Context, request string) (string, error) {
	found, err := s.one(ctx, journal.Query{Request: request}, "request", request)
	return found.Run, err
}

// find returns the summary of a run of this project.
func (s *Server) find(ctx context.Context, run string) (journal.Summary, error) {
	held := s.queue.holds(run)
	found, err := s.one(ctx, journal.Query{Run: run}, "run", run)
	found.Status = s.shown(found, held)
	return found, err
}

// shown counts a run in the queue as running, so that stopped means what it
// does everywhere: nobody will go on. wasHeld is from before the run was read,
// since the queue may have finished with it meanwhile.
func (s *Server) shown(run journal.Summary, wasHeld bool) journal.Status {
	if run.Stalled != "" && s.opts.Dispatcher != nil { // a fleet never lets go of it
		return run.Status
	}
	if run.Status == journal.StatusStopped && (wasHeld || s.queue.holds(run.Run)) {
		return journal.StatusRunning
	}
	return run.Status
}

func (s *Server) one(ctx context.Context, q journal.Query, what, id string) (journal.Summary, error) {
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
func (s *Server) result(ctx context.Context, run string) (result, error) {
	found, err := s.find(ctx, run)
	if err != nil {
		return result{}, err
	}
	held := s.queue.holds(run)
	res, err := s.rt.Result(ctx, run)
	found.Status = res.Status
	res.Status = s.shown(found, held)
	if res.Status == journal.StatusRunning {
		res.Error = nil // the queue is about to try again
	}
	return result{res, res.Budget}, err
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
			run.Status = s.shown(run, false)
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
	return s.rt.Cancel(ctx, run)
}

// storable reports whether every store can search for text.
func storable(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }
