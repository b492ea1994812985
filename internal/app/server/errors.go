package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

// A refusal is an error as a caller sees it.
type refusal struct {
	status  int
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

func (r *refusal) Error() string { return r.Message }

func refuse(status int, format string, args ...any) *refusal {
	kinds := map[int]string{
		http.StatusBadRequest:            "invalid",
		http.StatusUnauthorized:          "unauthorized",
		http.StatusForbidden:             "forbidden",
		http.StatusNotFound:              "not_found",
		http.StatusMethodNotAllowed:      "method",
		http.StatusConflict:              "conflict",
		http.StatusRequestEntityTooLarge: "too_large",
		http.StatusTooManyRequests:       "queue_full",
		http.StatusInternalServerError:   "internal",
		http.StatusServiceUnavailable:    "unavailable",
	}
	return &refusal{status, kinds[status], fmt.Sprintf(format, args...)}
}

// explain returns what a caller may know of err. A fault of the server's own
// goes to the log alone.
func (s *Server) explain(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	switch {
	case errors.Is(err, journal.ErrNotFound):
		return refuse(http.StatusNotFound, "%v", err)
	case errors.Is(err, journal.ErrDuplicate), errors.Is(err, journal.ErrFinal), errors.Is(err, journal.ErrOwned):
		return refuse(http.StatusConflict, "%v", err)
	case errors.As(err, new(*engine.RefusedError)):
		return refuse(http.StatusBadRequest, "%v", err)
	case errors.Is(err, context.Canceled):
		return refuse(http.StatusServiceUnavailable, "the call was cancelled")
	}
	s.log.Error("serving a call", "error", err)
	return refuse(http.StatusInternalServerError, "the server failed: its log says why")
}
