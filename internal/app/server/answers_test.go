package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

func TestApprovalsAreListedChangedAndAnsweredTogether(t *testing.T) {
	s := newSite(t).serve(Options{})
	s.begin("other", "launch", "{}")
	s.rest("other", journal.StatusWaiting)
	s.begin("r", "salvo", "{}")
	s.rest("r", journal.StatusWaiting)
	s.expect("all", "GET /v1/requests?run=r&tool=hold", http.StatusOK, "[]")
	var listed []journal.Request
	s.must(json.Unmarshal([]byte(s.send("all", "GET /v1/requests?run=r&tool=launch").body), &listed))
	if len(listed) != 3 {
		t.Fatalf("the list has %d requests", len(listed))
	}
	last := "POST /v1/requests/" + listed[2].ID
	s.expect("all", last+` {"option":"approve","args":{},"and_earlier":true}`, http.StatusBadRequest, "only with the arguments that they have")
	s.expect("all", last+` {"option":"approve","args":[]}`, http.StatusBadRequest, "must be a JSON object")
	s.expect("all", "POST /v1/requests/"+listed[0].ID+` {"option":"approve","args":{}}`, http.StatusOK, "")
	s.expect("all", last+` {"option":"approve","args":null,"and_earlier":true}`, http.StatusOK, "")
	s.rest("r", journal.StatusDone)
	s.rest("other", journal.StatusWaiting)
}

func TestAnAnswerSentAgainContinuesARunThatWasAnsweredAndNotResumed(t *testing.T) {
	site := newSite(t)
	terminal := site.open(nil)
	res, err := terminal.Run(t.Context(), "launch", nil, engine.WithID("r"))
	site.must(err)
	request := res.Requests[0].ID
	_, err = terminal.Answer(t.Context(), journal.Answer{Request: request, Option: "approve"})
	site.must(err)

	s := site.serve(Options{})
	s.expect("all", "GET /v1/runs?status=stopped", http.StatusOK, `"run":"r"`)
	s.expect("all", "POST /v1/requests/"+request+` {"option":"approve"}`, http.StatusOK, "")
	s.rest("r", journal.StatusDone)
}

func TestACrashRightAfterAnAnswerOrADeadlineLeavesTheRunQueued(t *testing.T) {
	site := newSite(t)
	crashed := site.open(nil)
	answered, err := crashed.Run(t.Context(), "launch", nil, engine.WithID("answered"))
	site.must(err)
	lapsed, err := crashed.Run(t.Context(), "brief", nil, engine.WithID("lapsed"))
	site.must(err)
	for _, r := range lapsed.Requests { // none, if this machine took a second to get here
		<-time.After(time.Until(r.Deadline))
	}

	site.store = noQueue{crashed.Store()}
	dying := site.server(Options{})
	site.store = nil
	if _, err := dying.answer(t.Context(), journal.Answer{Request: answered.Requests[0].ID, Option: "approve"}, false); err == nil {
		t.Fatal("the server outlived its answer")
	}
	if err := dying.actOnDeadlines(t.Context()); err == nil && len(lapsed.Requests) > 0 {
		t.Fatal("the server outlived the deadline")
	}

	s := site.serve(Options{})
	s.rest("answered", journal.StatusDone)
	s.rest("lapsed", journal.StatusDone)
}

// noQueue is the store of a server that dies before it can post a queued event.
type noQueue struct{ journal.Store }

func (s noQueue) Post(ctx context.Context, run string, e journal.Event) error {
	if e.Kind == journal.Queued {
		return errors.New("killed")
	}
	return s.Store.Post(ctx, run, e)
}

func TestAServerActsOnADeadlineByItself(t *testing.T) {
	site := newSite(t)
	res, err := site.open(nil).Run(t.Context(), "brief", nil, engine.WithID("r"))
	site.must(err)
	for _, r := range res.Requests { // none, if this machine took a second to get here
		<-time.After(time.Until(r.Deadline))
	}
	site.serve(Options{}).expect("all", "GET /v1/runs/r?wait=60&until=outcome", http.StatusOK, `"option":"keep"`)
}
