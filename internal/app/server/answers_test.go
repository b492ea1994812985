package server

import (
	"encoding/json"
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

func TestAnAnswerSentAgainContinuesARunThatACrashLeftUnqueued(t *testing.T) {
	site := newSite(t)
	crashed := site.open(nil)
	res, err := crashed.Run(t.Context(), "launch", nil, engine.WithID("r"))
	site.must(err)
	request := res.Requests[0].ID
	_, err = crashed.Answer(t.Context(), journal.Answer{Request: request, Option: "approve"})
	site.must(err)

	s := site.serve(Options{})
	s.expect("all", "GET /v1/runs?status=stopped", http.StatusOK, `"run":"r"`)
	s.expect("all", "POST /v1/requests/"+request+` {"option":"approve"}`, http.StatusOK, "")
	s.rest("r", journal.StatusDone)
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
