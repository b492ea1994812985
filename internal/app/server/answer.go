package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/convoke/convoke/journal"
)

// answer records an answer to a request of this project, and lets its run go on.
// With andEarlier, the earlier requests of the same batch get that answer too.
func (s *Server) answer(ctx context.Context, a journal.Answer, andEarlier bool) (string, error) {
	ctx = context.WithoutCancel(ctx)
	run, err := s.runOf(ctx, a.Request)
	if err != nil {
		return "", err
	}
	a.Queued = !s.stdio
	recorded := 0 // of a batch, which can fail halfway
	if andEarlier {
		_, recorded, err = s.rt.AnswerThrough(ctx, a)
	} else {
		_, err = s.rt.Answer(ctx, a)
	}
	if err != nil && recorded == 0 {
		return "", err
	}
	defer s.changes.notify(run)
	return run, cmp.Or(err, s.dispatchIfStopped(ctx, run))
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
	for e, err := range s.rt.Store().Outline(ctx, run) {
		if err != nil {
			return "", err
		}
		if e.Kind != journal.Asked {
			continue
		}
		if q, err := journal.Decode[journal.Request](e); err == nil && q.ID == a.Request && q.Kind == journal.Question {
			return s.answer(ctx, a, false)
		}
	}
	return "", refuse(http.StatusForbidden, "%s is no question, so a person has to answer it", a.Request)
}

// runOf returns the run that raised a request.
func (s *Server) runOf(ctx context.Context, request string) (string, error) {
	found, err := s.findOne(ctx, journal.Query{Request: request}, "request", request)
	return found.Run, err
}

// actOnDeadlines settles the project's requests whose deadlines have passed, and
// lets their runs go on. Any number of servers may do so at once.
func (s *Server) actOnDeadlines(ctx context.Context) error {
	runs, err := s.rt.Runs(ctx, journal.Query{Project: s.rt.Project().Dir(), Asking: true})
	errs := []error{err}
	for _, r := range runs {
		if r.Deadline.IsZero() || r.Deadline.After(time.Now()) {
			continue
		}
		// Once a request is settled, nothing else would bring its run to mind.
		ctx := context.WithoutCancel(ctx)
		lapsed, err := s.rt.Lapse(ctx, r.Run, !s.stdio)
		if lapsed > 0 {
			s.log.Info("deadline passed", "run", r.Run, "requests", lapsed)
			err = errors.Join(err, s.dispatchIfStopped(ctx, r.Run))
			s.changes.notify(r.Run)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
