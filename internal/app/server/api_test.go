package server

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/convoke/convoke/journal"
)

func TestEveryRouteNeedsATokenWithItsScopeAndIsDocumented(t *testing.T) {
	s := newSite(t).serve(Options{})
	var doc struct {
		Paths map[string]map[string]struct{ Security []map[string][]string }
	}
	s.must(json.Unmarshal([]byte(s.expect("", "GET /openapi.json", 200, "").body), &doc))
	s.expect("", "GET /healthz", 200, "ok")
	for _, r := range s.routes() {
		request := r.method + " " + strings.NewReplacer("{", "", "}", "").Replace(r.path)
		s.expect("", request, 401, "unauthorized")
		s.expect("wrong", request, 401, "unauthorized")
		if lacking := map[string]string{scopeRead: "runner", scopeRun: "reader", scopeAnswer: "other"}[r.scope]; lacking != "" {
			s.expect(lacking, request, 403, "lacks the scope "+r.scope)
		}
		if got := fmt.Sprint(doc.Paths[r.path][strings.ToLower(r.method)].Security); strings.HasPrefix(r.path, "/v1") && got != "[map[token:["+r.scope+"]]]" {
			t.Errorf("the document gives %s the security %s", request, got)
		}
	}
}

func TestOnlyKnownHostsAreAnswered(t *testing.T) {
	s := newSite(t).serve(Options{Hosts: []string{"convoke.test"}})
	for host, status := range map[string]int{"localhost:1": 200, "[::1]:1": 200, "Convoke.test.": 200, "rebound.test": 403, "localhost.rebound.test": 403} {
		s.expect("all", "GET /v1/runs", status, "", "Host", host)
	}
	s.expect("", "GET /?token=all", 403, "--allow-host", "Host", "rebound.test")
}

func TestAnAnswerNamesItsTokenAndIsSpentOnce(t *testing.T) {
	s := newSite(t).serve(Options{})
	s.begin("r", "launch", "{}")
	answer := "POST /v1/requests/" + s.rest("r", journal.StatusWaiting).Requests[0].ID
	s.expect("reader", "GET /v1/requests", 200, `"kind":"approval"`)
	s.expect("all", answer+` {"option":"maybe"}`, 400, "approve, deny")
	s.expect("all", answer+` {"option":"approve","text":"But later."}`, 400, "approve takes no text")
	s.expect("all", answer+` {"option":"approve","arguments":{"when":"later"}}`, 400, "arguments")
	s.expect("all", answer+` {"option":"approve","by":"alice"}`, 200, "")
	s.rest("r", journal.StatusDone)
	s.expect("all", answer+` {"option":"approve"}`, 200, "launched")
	s.expect("all", answer+` {"option":"deny"}`, 409, "alice (token ops) has answered")
	s.expect("all", "POST /v1/runs/r/cancel", 409, "conflict")
	if r := s.expect("runner", "POST /v1/runs/r/resume", 202, `"done"`); strings.Contains(r.body, "launched") {
		t.Errorf("a token that may not read got %s", r.body)
	}
	metrics := s.send("reader", "GET /metrics").body
	for _, line := range []string{`convoke_requests_total{kind="approval"} 1`, `convoke_tool_calls_total{decision="approved"} 1`,
		`convoke_http_request_seconds_bucket{route="POST /v1/runs",le="+Inf"} 1`, "convoke_runs_queued 0"} {
		if !strings.Contains(metrics, "\n"+line+"\n") {
			t.Errorf("no %s in\n%s", line, metrics)
		}
	}
}

func TestABudgetCanOnlyBeLowered(t *testing.T) {
	s := newSite(t).serve(Options{})
	for request, want := range map[string]string{`"ask","budget":2`: "2", `"ask","budget":0`: "0", `"ask","budget":900`: "5", `"cheap","budget":3`: "1", `"ask"`: "5"} {
		s.expect("all", `POST /v1/runs {"workflow":`+request+`}`, 202, `"budget":`+want+"}")
	}
}

func TestBadRequestsSayWhatIsWrongAndStartNothing(t *testing.T) {
	s := newSite(t).serve(Options{})
	for request, want := range map[string]string{
		`POST /v1/runs`:                                    "JSON object",
		`POST /v1/runs {}`:                                 "workflow is missing",
		`POST /v1/runs []`:                                 "the body cannot be a JSON array",
		`POST /v1/runs {"workflow":"ask"} 1`:               "more follows",
		`POST /v1/runs {"workflow":"ask","budgets":1}`:     "budgets",
		`POST /v1/runs {"workflow":"ask","budget":-1}`:     "budget",
		`POST /v1/runs {"workflow":"ask","run_id":"../x"}`: "run id",
		`POST /v1/runs {"workflow":"eccho"}`:               "echo",
		`POST /v1/runs {"workflow":"eccho","budget":1}`:    "echo",
		`POST /v1/runs {"workflow":"echo","input":{}}`:     "text",
		`GET /v1/runs?limit=0`:                             "limit",
		`GET /v1/runs?state=done`:                          "state",
		`GET /v1/runs?workflow=%00`:                        "workflow",
	} {
		s.expect("all", request, 400, want)
	}
	s.expect("all", "POST /v1/runs "+strings.Repeat(" ", maxBody+1), 413, "limit", "Expect", "100-continue")
	s.expect("all", "POST /v1/runs {\"workflow\":\"echo\",\"input\":\"M\xfcller\"}", 400, "not UTF-8")
	s.expect("all", "DELETE /v1/runs", 405, "POST or GET")
	s.expect("all", "GET /v1/runs/none/events", 404, "not_found")
	s.expect("all", "GET /v1/runs", 200, "[]")
}

func TestARepeatedStartIsOneRunAndOnlyResumeRetriesAFailure(t *testing.T) {
	s := newSite(t).serve(Options{})
	for range 2 {
		s.begin("r", "broken", `{"n":0}`)
		s.rest("r", journal.StatusFailed)
	}
	s.expect("all", `POST /v1/runs {"run_id":"r","workflow":"broken","input":{"n":1}}`, 409, "another")
	before := s.count("r", journal.Ended)
	s.expect("all", "POST /v1/runs/r/resume", 202, "")
	if after := s.count("r", journal.Ended); before != 1 || after != 2 {
		t.Errorf("the run ended %d times, and then %d", before, after)
	}
}

func TestPagesHoldEachItemOnce(t *testing.T) {
	s := newSite(t).serve(Options{})
	for _, id := range []string{"a", "b", "c", "d"} {
		s.begin(id, "ask", "null")
		s.rest(id, journal.StatusWaiting)
	}
	for _, next := range []string{"/v1/runs?limit=2&status=waiting", "/v1/requests?limit=3"} {
		var got []struct{ Run string }
		for next != "" {
			var page []struct{ Run string }
			r := s.expect("reader", "GET "+next, 200, "run")
			s.must(json.Unmarshal([]byte(r.body), &page))
			got = slices.Concat(got, page)
			next, _, _ = strings.Cut(strings.TrimPrefix(r.header.Get("Link"), "<"), ">")
		}
		if fmt.Sprint(got) != "[{d} {c} {b} {a}]" {
			t.Errorf("got %v", got)
		}
	}
}

func TestTheStreamResumesAndMasksPersonalData(t *testing.T) {
	s := newSite(t).serve(Options{})
	s.begin("r", "echo", `"write to jane.doe@example.com\n\nevent: end`+strings.Repeat(" and so on", 200)+`"`)
	whole := s.expect("reader", "GET /v1/runs/r/events", 200, "event: end\ndata: {\"status\":\"done\"}\n\n").body
	if strings.Contains(whole, "jane.doe") || !strings.Contains(whole, "write to") || strings.Count(whole, "\nevent: end\n") != 1 {
		t.Errorf("got %s", whole)
	}
	rest := s.send("reader", "GET /v1/runs/r/events", "Last-Event-ID", "2").body
	if !strings.HasPrefix(rest, "id: 3\n") || !strings.HasSuffix(whole, rest) {
		t.Errorf("got %s", rest)
	}
	s.expect("reader", "GET /v1/runs/r", 200, "jane.doe")
}

func TestAnotherProjectsRunsAreOutOfReach(t *testing.T) {
	first := newSite(t).serve(Options{})
	first.begin("r", "launch", "{}")
	request := first.rest("r", journal.StatusWaiting).Requests[0].ID
	other := newSite(t)
	other.state = first.state
	s := other.serve(Options{})
	for _, r := range []string{"GET /v1/runs/r", "GET /v1/runs/r/events", "POST /v1/runs/r/cancel", "POST /v1/runs/r/resume", "POST /v1/requests/" + request + ` {"option":"approve"}`} {
		s.expect("all", r, 404, "not_found")
	}
	s.expect("all", "GET /v1/requests", 200, "[]")
}

func TestATokenFileIsReadAsPeopleTypeIt(t *testing.T) {
	var tokens Tokens
	const digest = "sha256:2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b"
	if err := tokens.Parse("f", "\uFEFF# ours\r\n\r\nci\tRead, run  s3#x # note\r\nops answer "+digest); err != nil {
		t.Fatal(err)
	}
	ci, _ := tokens.find("s3#x")
	ops, _ := tokens.find("secret")
	if _, ok := tokens.find(digest); ok || !slices.Equal(ci.scopes, []string{scopeRead, scopeRun}) || ops.name != "ops" {
		t.Errorf("got %v and %v", ci, ops)
	}
	for _, text := range []string{"", "hush", "ci hush", "ci read run", "ci hush read", "ci write hush", "ci read sha256:hush", "a read hush\nb run hush"} {
		if err := new(Tokens).Parse("f", text); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestARerunIsPlannedAndStartedOnce(t *testing.T) {
	s := newSite(t).serve(Options{})
	s.begin("r", "ask", "null")
	request := s.rest("r", journal.StatusWaiting).Requests[0]
	s.expect("all", "POST /v1/requests/"+request.ID+` {"option":"`+request.Options[0]+`","text":"`+textFor(request)+`"}`, 200, "")
	s.rest("r", journal.StatusDone)

	s.expect("all", "GET /v1/runs/r/rerun", 200, `"action":"reuse"`)
	s.expect("all", "GET /v1/runs/r/rerun?from=nosuch", 400, "has no step")
	s.expect("reader", "POST /v1/runs/r/rerun {}", 403, "scope")
	for range 2 {
		s.expect("all", `POST /v1/runs/r/rerun {"run_id":"again"}`, 202, `"run":"again"`)
		s.rest("again", journal.StatusDone)
	}
	s.expect("runner", `POST /v1/runs/r/rerun {"run_id":"`+caller{name: "any"}.prefix()+`mine"}`, 400, "choose another")
	s.expect("all", "POST /v1/runs/nosuch/rerun", 404, "not_found")
	s.expect("all", `POST /v1/runs/again/rerun {"run_id":"r"}`, 409, "another")
	if runs := s.expect("reader", "GET /v1/runs", 200, `"rerun_of":"r"`).body; strings.Count(runs, `"run":`) != 2 {
		t.Errorf("the runs are %s", runs)
	}
}

func textFor(r journal.Request) string {
	if r.Options[0] == journal.OptionReply {
		return "Yes."
	}
	return ""
}
