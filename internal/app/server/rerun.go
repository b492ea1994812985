package server

import (
	"net/http"

	"github.com/convoke/convoke/internal/engine"
)

func (s *Server) planRerun(w http.ResponseWriter, r *http.Request, _ caller) error {
	p := paramsOf(r)
	from := p.text("from")
	if err := p.done(); err != nil {
		return err
	}
	found, err := s.find(r.Context(), r.PathValue("run"))
	if err != nil {
		return err
	}
	plan, err := s.rt.PlanRerun(r.Context(), found.Run, engine.WithFrom(from))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, plan)
}

func (s *Server) startRerun(w http.ResponseWriter, r *http.Request, c caller) error {
	var body struct {
		From   string   `json:"from"`
		RunID  string   `json:"run_id"`
		Budget *float64 `json:"budget"`
	}
	if err := decode(r.Body, &body); err != nil && r.ContentLength != 0 { // the body is optional
		return err
	}
	budget, err := budgetOf(body.Budget)
	if err != nil {
		return err
	}
	run, err := s.rerun(r.Context(), r.PathValue("run"), body.From, body.RunID, budget)
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/v1/runs/"+run)
	return s.replyWithRun(w, r, c, http.StatusAccepted, run)
}
