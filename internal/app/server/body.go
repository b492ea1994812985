package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/text"
)

// maxBody is the size in bytes of the largest request body.
const maxBody = engine.MaxInput

// readBody takes a request's whole body, so that no endpoint waits for a slow caller.
func readBody(w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength == 0 {
		return nil
	}
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "the body is larger than the limit of %d bytes", maxBody)
	if r.ContentLength > maxBody {
		return tooLarge
	}
	// Every connection of an http.Server supports deadlines.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(time.Minute))
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if err != nil {
		return refuse(http.StatusBadRequest, "reading the body: %v", err)
	} else if len(body) > maxBody {
		return tooLarge
	}
	_ = control.SetReadDeadline(time.Time{})
	if !utf8.Valid(body) { // JSON would silently put U+FFFD in place of those bytes
		return refuse(http.StatusBadRequest, "the body is not UTF-8")
	}
	r.ContentLength = int64(len(body)) // which a chunked body does not state
	r.Body = io.NopCloser(bytes.NewReader(text.TrimBOM(body)))
	return nil
}

// decode reads one JSON object into v, and refuses fields that v lacks.
func decode(r io.Reader, v any) error {
	d := json.NewDecoder(r)
	d.DisallowUnknownFields()
	err := d.Decode(v)
	if _, rest := d.Token(); err == nil && !errors.Is(rest, io.EOF) {
		err = errors.New("more follows the first value")
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return refuse(http.StatusBadRequest, "%s cannot be a JSON %s", cmp.Or(wrong.Field, "the body"), wrong.Value)
	} else if err != nil {
		return refuse(http.StatusBadRequest, "the body must be a JSON object with the documented fields: %v", err)
	}
	return nil
}

func reply(w http.ResponseWriter, status int, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(data, '\n')) // a caller that has left cannot be told
	return nil
}

func (s *Server) fail(w http.ResponseWriter, err error) {
	r := s.explain(err)
	if r.status == http.StatusTooManyRequests || r.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	_ = reply(w, r.status, map[string]*refusal{"error": r}) // two strings always encode
}
