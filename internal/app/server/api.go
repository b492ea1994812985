package server

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

const (
	defaultPage = 50
	maxPage     = 500
	maxWait     = 60  // seconds
	maxBy       = 100 // bytes, which leaves room for the token's name
)

func (s *Server) listWorkflows(w http.ResponseWriter, r *http.Request, _ caller) error {
	type workflow struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Input       json.RawMessage `json:"input"`
		Budget      model.USD       `json:"budget"`
	}
	reports, err := s.workflows(r.Context())
	if err != nil {
		return err
	}
	list := []workflow{}
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		list = append(list, workflow{name, reports[name].Description, reports[name].Input, reports[name].Budget})
	}
	return reply(w, http.StatusOK, list)
}

func (s *Server) startRun(w http.ResponseWriter, r *http.Request, c caller) error {
	var body struct {
		Workflow string          `json:"workflow"`
		Input    json.RawMessage `json:"input"`
		RunID    string          `json:"run_id"`
		Budget   *float64        `json:"budget"`
	}
	if err := decode(r.Body, &body); err != nil {
		return err
	}
	if body.Workflow == "" {
		return refuse(http.StatusBadRequest, "workflow is missing: GET /v1/workflows lists them")
	}
	budget, err := budgetOf(body.Budget)
	if err != nil {
		return err
	}
	traced := engine.WithTraceparent(r.Header.Get("Traceparent"))
	run, err := s.startWorkflow(r.Context(), body.Workflow, inputOf(body.Input), body.RunID, budget, traced)
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/v1/runs/"+run)
	return s.replyWithRun(w, r, c, http.StatusAccepted, run)
}

// budgetOf reads the dollars in a request's body, if it has any.
func budgetOf(dollars *float64) (*model.USD, error) {
	if dollars == nil {
		return nil, nil
	}
	budget, err := model.ParseUSD(strconv.FormatFloat(*dollars, 'g', -1, 64))
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "budget: %v", err)
	}
	return &budget, nil
}

// inputOf returns a run's input as [engine.Runtime.Start] takes it.
func inputOf(data json.RawMessage) any {
	if len(data) == 0 || string(data) == "null" {
		return nil
	}
	return data
}

// replyWithRun sends a run's result, without its contents if c may not read them.
func (s *Server) replyWithRun(w http.ResponseWriter, r *http.Request, c caller, status int, run string) error {
	res, err := s.result(r.Context(), run)
	if err != nil {
		return err
	}
	if !c.may(scopeRead) {
		res = journal.Result{Run: run, Workflow: res.Workflow, Status: res.Status, Requests: []journal.Request{}, Usage: res.Usage, Budget: res.Budget}
	}
	return reply(w, status, withBudget(res))
}

// A result is how the server sends a [journal.Result], whose own JSON has no budget.
type result struct {
	journal.Result
	Budget model.USD `json:"budget"`
}

func withBudget(res journal.Result) result { return result{res, res.Budget} }

func (s *Server) getRun(w http.ResponseWriter, r *http.Request, c caller) error {
	p := paramsOf(r)
	run := r.PathValue("run")
	wait := p.number("wait", 0, 0, maxWait)
	until := p.until()
	if err := p.done(); err != nil {
		return err
	}
	if wait > 0 {
		ctx, cancel := context.WithTimeout(r.Context(), time.Duration(wait)*time.Second)
		defer cancel()
		if _, err := s.follow(ctx, run, until, nil); err != nil && !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return err
		}
	}
	return s.replyWithRun(w, r, c, http.StatusOK, run)
}

func (s *Server) getFile(w http.ResponseWriter, r *http.Request, _ caller) error {
	found, err := s.find(r.Context(), r.PathValue("run"))
	if err != nil {
		return err
	}
	file, err := s.rt.File(r.Context(), found.Run, r.PathValue("file"))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", string(file.Type))
	w.Header().Set("Content-Disposition", "attachment")
	_, _ = w.Write(file.Data) // a caller that has left cannot be told
	return nil
}

func (s *Server) resumeRun(w http.ResponseWriter, r *http.Request, c caller) error {
	if err := s.resume(r.Context(), r.PathValue("run")); err != nil {
		return err
	}
	return s.replyWithRun(w, r, c, http.StatusAccepted, r.PathValue("run"))
}

func (s *Server) cancelRun(w http.ResponseWriter, r *http.Request, c caller) error {
	if err := s.cancel(r.Context(), r.PathValue("run")); err != nil {
		return err
	}
	return s.replyWithRun(w, r, c, http.StatusOK, r.PathValue("run"))
}

func (s *Server) answerRequest(w http.ResponseWriter, r *http.Request, c caller) error {
	var body struct {
		Option string `json:"option"`
		Text   string `json:"text"`
		By     string `json:"by"`
		// Args is a pointer, so that null means none.
		Args       *json.RawMessage `json:"args"`
		AndEarlier bool             `json:"and_earlier"`
	}
	if err := decode(r.Body, &body); err != nil {
		return err
	}
	by := "token " + c.name
	if len(body.By) > maxBy {
		return refuse(http.StatusBadRequest, "by has %d bytes, and the limit is %d", len(body.By), maxBy)
	} else if body.By != "" {
		by = body.By + " (" + by + ")"
	}
	a := journal.Answer{Request: r.PathValue("request"), Option: body.Option, Text: body.Text, By: by}
	if body.Args != nil {
		a.Args = *body.Args
	}
	run, err := s.answer(r.Context(), a, body.AndEarlier)
	if err != nil {
		return err
	}
	return s.replyWithRun(w, r, c, http.StatusOK, run)
}

func (s *Server) listRuns(w http.ResponseWriter, r *http.Request, _ caller) error {
	p := paramsOf(r)
	runs, err := s.page(w, r, p, journal.Query{Status: journal.Status(p.choice("status", "running", "stopped", "waiting", "done", "failed", "cancelled"))})
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, runs)
}

func (s *Server) listRequests(w http.ResponseWriter, r *http.Request, _ caller) error {
	p := paramsOf(r)
	tool := p.text("tool")
	runs, err := s.page(w, r, p, journal.Query{Asking: true, Run: p.text("run")})
	if err != nil {
		return err
	}
	requests := []journal.Request{}
	for _, run := range runs {
		res, err := s.rt.Result(r.Context(), run.Run)
		if err != nil && !errors.Is(err, journal.ErrNotFound) {
			return err
		}
		for _, request := range res.Requests {
			if tool == "" || request.Context.Tool == tool {
				requests = append(requests, request)
			}
		}
	}
	return reply(w, http.StatusOK, requests)
}

// page returns one page of the runs that q and p select, and links to the next.
func (s *Server) page(w http.ResponseWriter, r *http.Request, p *params, q journal.Query) ([]journal.Summary, error) {
	size := int(p.number("limit", defaultPage, 1, maxPage))
	q.Workflow = p.text("workflow")
	q.After = p.text("after")
	q.Limit = size + 1
	if err := p.done(); err != nil {
		return nil, err
	}
	if q.After != "" { // a run that has been pruned would end the list early
		if _, err := s.find(r.Context(), q.After); err != nil {
			return nil, err
		}
	}
	runs, err := s.list(r.Context(), q)
	if len(runs) > size {
		runs = runs[:size]
		next := r.URL.Query()
		next.Set("after", runs[size-1].Run)
		w.Header().Set("Link", "<"+r.URL.Path+"?"+next.Encode()+`>; rel="next"`)
	}
	return runs, err
}
