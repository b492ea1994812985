package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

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
		return s.dispatchIfStopped(ctx, run)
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

// startNamed is start for an id that the caller chose freely. It must not look like one of a
// model's runs, since whoever started those may read them.
func (s *Server) startNamed(ctx context.Context, id string, create func(context.Context) (string, error)) (string, error) {
	if anyPrefix.MatchString(id) {
		return "", refuse(http.StatusBadRequest, "ids such as %q are kept for runs that start over MCP or A2A: choose another", id)
	}
	return s.start(ctx, id, create)
}

// optionalID names a run as its caller did, or else afresh.
func optionalID(id string) engine.RunOption { return engine.WithID(cmp.Or(id, engine.NewRunID())) }

// startWorkflow records a run, and dispatches it. id and budget may be absent.
func (s *Server) startWorkflow(ctx context.Context, workflow string, input any, id string, budget *model.USD, opts ...engine.RunOption) (string, error) {
	opts = append(opts, optionalID(id))
	if budget != nil {
		limit, err := s.capBudget(ctx, workflow, *budget)
		if err != nil {
			return "", err
		}
		opts = append(opts, limit)
	}
	return s.startNamed(ctx, id, func(ctx context.Context) (string, error) {
		return s.rt.Start(ctx, workflow, input, opts...)
	})
}

// rerun records a rerun of one of this project's runs, and dispatches it. from, id and
// budget may be absent. No budget is above the configured one.
func (s *Server) rerun(ctx context.Context, of, from, id string, budget *model.USD) (string, error) {
	if _, err := s.find(ctx, of); err != nil {
		return "", err
	}
	old, err := s.rt.Recall(ctx, of)
	if err != nil {
		return "", err
	}
	if budget == nil {
		budget = &old.Creation.Budget
	}
	limit, err := s.capBudget(ctx, old.Creation.Workflow, *budget)
	if err != nil {
		return "", err
	}
	return s.startNamed(ctx, id, func(ctx context.Context) (string, error) {
		run, _, err := s.rt.StartRerun(ctx, of, engine.WithFrom(from), optionalID(id), limit)
		return run, err
	})
}

// fix records a run that mends findings of one of this project's reviews, and dispatches it.
func (s *Server) fix(ctx context.Context, of string, keys []string, id string) (string, error) {
	return s.startNamed(ctx, id, func(ctx context.Context) (string, error) {
		run, _, err := s.rt.StartFix(ctx, of, keys, optionalID(id))
		return run, err
	})
}

// capBudget returns the option that gives a run a caller's budget, or the
// configured one if that is lower.
func (s *Server) capBudget(ctx context.Context, workflow string, budget model.USD) (engine.RunOption, error) {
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

// dispatchIfStopped dispatches a run if it is stopped. So a call that is sent twice
// never tries a failed run again.
func (s *Server) dispatchIfStopped(ctx context.Context, run string) error {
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
