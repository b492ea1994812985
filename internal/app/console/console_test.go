package console_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

func TestSigningInLeavesTheTokenNowhere(t *testing.T) {
	s := scripted(t, nil)
	c := &client{Client: &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, t: t, home: s.url}
	r := c.send("/stats?since=30d&token="+adminToken, nil)
	cookie := must(http.ParseSetCookie(r.header.Get("Set-Cookie")))
	if r.header.Get("Location") != cookie.Path+"stats?since=30d" || len(cookie.Path) < 16 || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode {
		t.Errorf("the headers are %v", r.header)
	}
	if strings.Contains(fmt.Sprint(r.header, r.body), adminToken) {
		t.Errorf("the reply holds the token: %v", r)
	}

	held := cookie.Name + "=" + cookie.Value
	for name, try := range map[string]struct {
		path, cookie string
		want         int
	}{
		"both halves":              {cookie.Path, held, http.StatusOK},
		"behind a planted cookie":  {cookie.Path, "convoke=planted; " + held, http.StatusOK},
		"the address alone":        {cookie.Path, "", http.StatusUnauthorized},
		"the cookie alone":         {"/", held, http.StatusUnauthorized},
		"the cookie, another path": {"/~other/", held, http.StatusUnauthorized},
		"a wrong token":            {"/?token=wrong", "", http.StatusUnauthorized},
		"an empty token":           {"/?token=", "", http.StatusUnauthorized},
	} {
		r := c.send(try.path, nil, "Cookie", try.cookie)
		if r.status != try.want || try.path == "/" && strings.Contains(r.body, strings.Trim(cookie.Path, "/")) {
			t.Errorf("%s: status %d:\n%s", name, r.status, r.body)
		}
		if csp := r.header.Get("Content-Security-Policy"); !strings.HasPrefix(csp, "default-src 'none'") || strings.Contains(csp, "unsafe") {
			t.Errorf("%s: the policy is %q", name, csp)
		}
	}
}

func TestASessionHasOnlyWhatItsTokenHasNow(t *testing.T) {
	s := scripted(t, nil)
	res, c := s.run("poll", "Which region?"), s.signIn(readerToken)
	if strings.Contains(c.page("/inbox", "Which region?"), "/requests/") {
		t.Error("a reader is offered a form")
	}
	for _, path := range []string{"/requests/" + res.Requests[0].ID, "/runs/" + res.Run + "/cancel", "/runs/" + res.Run + "/resume"} {
		if r := c.send(path, url.Values{"option": {"reply"}, "text": {"Wales"}}); r.status != http.StatusForbidden {
			t.Errorf("%s: status %d", path, r.status)
		}
	}
	s.tokens[readerToken] = []string{"answer"}
	if r := c.send("/inbox", nil); r.status != http.StatusForbidden || strings.Contains(r.body, "region") {
		t.Errorf("without the scope read, status %d", r.status)
	}
	delete(s.tokens, readerToken)
	if r := c.send("/", nil); r.status != http.StatusUnauthorized {
		t.Errorf("once the token is revoked, status %d", r.status)
	}
}

func TestAFormFromAnotherOriginIsRefused(t *testing.T) {
	s := scripted(t, nil)
	res, c := s.run("poll", "Which region?"), s.signIn(adminToken)
	for _, header := range [][]string{{"Origin", "http://127.0.0.1:1"}, {"Origin", "null"}, {"Sec-Fetch-Site", "same-site"}} {
		if r := c.send("/requests/"+res.Requests[0].ID, url.Values{"option": {"reply"}, "text": {"Wales"}}, header...); r.status != http.StatusForbidden {
			t.Errorf("%v: status %d", header, r.status)
		}
	}
	c.page("/inbox", "Which region?")
}

func TestTextAfterAnOptionThatTakesNoneIsRefused(t *testing.T) {
	s := scripted(t, ct.Script{"business-critic": {ct.Say(`{"verdict": "revision_needed", "findings": [{"severity": "P0", "issue": "False.", "fix": "Mend it."}]}`)},
		"integrator": {ct.Say(`{"rulings": []}`)}})
	request := s.run("essay", "A draft.").Requests[0]
	r := s.signIn(adminToken).send("/requests/"+request.ID, url.Values{"option": {"retry"}, "text": {"But shorter."}}, "Origin", s.url)
	if r.status != http.StatusBadRequest || !strings.Contains(r.body, "retry takes no text") {
		t.Errorf("status %d:\n%s", r.status, r.body)
	}
}

func TestAnAnswerIsCheckedAndSpentOnce(t *testing.T) {
	s := scripted(t, nil)
	res, c := s.run("poll", "Which region?"), s.signIn(adminToken)
	for _, try := range []struct {
		option, text string
		status       int
		says         string
	}{
		{"approve", "", http.StatusBadRequest, "choose from reply"},
		{"reply", " ", http.StatusBadRequest, "needs the text"},
		{"reply", strings.Repeat("x", 4*engine.MaxAnswer), http.StatusBadRequest, "too large"},
		{"reply", "North\r\nWales", http.StatusOK, "Nothing is waiting"},
		{"reply", "Kent", http.StatusConflict, "ann has answered"},
	} {
		r := c.send("/requests/"+res.Requests[0].ID, url.Values{"option": {try.option}, "text": {try.text}, "by": {"eve"}}, "Origin", s.url)
		if r.status != try.status || !strings.Contains(r.body, try.says) {
			t.Errorf("%s %.20q: status %d:\n%s", try.option, try.text, r.status, r.body)
		}
	}
	s.settle()
	if res = must(s.rt.Result(t.Context(), res.Run)); res.Status != journal.StatusDone || !strings.Contains(string(res.Output), `North\nWales`) {
		t.Errorf("the run is %s, with %s", res.Status, res.Output)
	}
}

func TestADisputeAndUsedUpRoundsShowWhatIsAtStake(t *testing.T) {
	objection := found(object{"severity": "P0", "quote": "free", "issue": "Promises too much.", "fix": "Name the price."})
	s := scripted(t, ct.Script{
		"business-critic": {objection, objection},
		"integrator":      {ruled("refuted: It is a trial.")},
	})
	run, c := s.run("essay", "It is all free.").Run, s.signIn(adminToken)
	for _, step := range [][2]string{{"uphold", "It is a trial."}, {"accept", "Rounds used"}} {
		c.page("/inbox", "Promises too much.", `value="`+step[0], step[1])
		c.page("/runs/"+run+"/review", "Promises too much.", "It is all free.")
		c.send("/requests/"+must(s.rt.Result(t.Context(), run)).Requests[0].ID, url.Values{"option": {step[0]}})
		s.settle()
	}
	c.page("/runs/"+run, "status done", "revision needed")
}

func TestARunCanBeResumedAndCancelled(t *testing.T) {
	s := scripted(t, ct.Script{"front-desk": {ct.Fail(model.Rejected, "no such model"), ct.Say("Sorted.")}})
	failed, waiting, c := "/runs/"+s.run("support", "Help.").Run, "/runs/"+s.run("poll", "Which?").Run, s.signIn(adminToken)
	c.page(failed, "no such model", "Resume")
	c.send(failed+"/resume", url.Values{})
	s.settle()
	c.page(failed, "Sorted.")
	c.page(failed+"/span?key=front-desk/front-desk", `id="attempts"`, "no such model")
	c.send(waiting+"/cancel", url.Values{})
	c.page(waiting, "status cancelled")
}

func TestNoSecretIsOnAPageAndNoAddressOnATrace(t *testing.T) {
	const address, secret = "maria.jones@example.org", "ghp_" + "x7Kq2LmN9pRs4TvW8yZa1BcD5eFg3HiJ6kMo"
	planted := "Write to " + address + " with " + secret + " today."
	script := reviewScript(object{"severity": "P1", "file": "owners", "quote": address, "issue": "It names " + address, "fix": "Drop it."})
	for agent, turns := range refundScript("For "+address, ct.Call("report_error", object{"reason": "No reply from " + address})) {
		script[agent] = turns
	}
	s := scripted(t, script)
	s.order = planted
	s.repo.Write("policy.md", planted+"\n", "owners", address+"\n44 20 7946 0958\n")
	res, review, c := s.run("support", planted), s.review(engine.Review{}).Run, s.signIn(adminToken)
	if strings.Contains(c.page("/inbox", address), secret) { // whoever approves a call sees who it is for
		t.Error("the inbox shows the secret")
	}
	check := func(run string) {
		for _, path := range append(s.pagesOf(run), "/", "/stats") {
			body := c.page(path)
			isCode := path == "/runs/"+review+"/review" // which masks would make unreadable
			if strings.Contains(body, "maria") != isCode || strings.Contains(body, secret[:12]) {
				t.Errorf("%s shows what was planted:\n%s", path, body)
			}
		}
	}
	check(res.Run)
	c.send("/requests/"+res.Requests[0].ID, url.Values{"option": {"deny"}, "text": {planted}})
	s.settle()
	c.page("/runs/"+res.Run, "No reply from")
	check(res.Run)
	check(review)
	c.page("/runs/"+review+"/review", `class="said"`, "today.")
}

func TestHiddenCharactersInACallAreMadeVisible(t *testing.T) {
	s := scripted(t, refundScript("pay\u202egnp.exe\x1b[2J"))
	s.run("support", "Help.")
	if body := s.signIn(adminToken).page("/inbox", `pay\u202egnp.exe\x1b[2J`); strings.ContainsAny(body, "\u202e\x1b") {
		t.Errorf("the page holds them as they are:\n%q", body)
	}
}

func TestTheListIsFilteredAndPaged(t *testing.T) {
	s := scripted(t, ct.Script{"front-desk": {ct.Say("Sorted.")}})
	s.run("support", "Help.", engine.WithID("oldest"))
	for range 50 {
		must(s.rt.Start(t.Context(), "poll", "Which?"))
	}
	c := s.signIn(adminToken)
	older := html.UnescapeString(regexp.MustCompile(`href="([^"]*)" rel="next"`).FindStringSubmatch(c.page("/"))[1])
	for query, want := range map[string]int{"": 50, older: 1, "?status=done": 1, "?workflow=support&since=24h": 1, "?workflow=poll&status=done": 0} {
		body := c.page("/" + query)
		if got := strings.Count(body, `<tr id="run-`); got != want || strings.Contains(body, "oldest") != (want == 1) {
			t.Errorf("%q lists %d runs, not %d", query, got, want)
		}
	}
	for path, want := range map[string]int{
		"/?status=late": 400, "/stats?since=1y": 400, "/runs/none": 404, "/runs/oldest/span?key=none": 404, "/workflows?name=none": 404, "/none": 404,
	} {
		if r := c.send(path, nil); r.status != want {
			t.Errorf("%s: status %d, not %d", path, r.status, want)
		}
	}
}

func TestTheListShowsWhatARunningRunHasUsed(t *testing.T) {
	store := newStore(t)
	s := newSite(t, nil, store)
	if err := store.Post(t.Context(), "busy", event(journal.Created, "", "", record.Creation{Project: s.rt.Project().Dir(), Workflow: "support"})); err != nil {
		t.Fatal(err)
	}
	work := []journal.Event{event(journal.Resumed, "", "", nil), event(journal.Started, journal.Model, "turn-1", record.ModelIntent{Reserved: 2 * model.Dollar})}
	if err := must(store.Claim(t.Context(), "busy")).Append(t.Context(), work); err != nil {
		t.Fatal(err)
	}
	s.signIn(adminToken).page("/", "status running", "$2.00")
}

func TestAnotherProjectsRunsAreNeitherShownNorAnswered(t *testing.T) {
	store := newStore(t)
	res, c := newSite(t, nil, store).run("poll", "Which region?"), newSite(t, nil, store).signIn(adminToken)
	for _, path := range []string{"/", "/inbox", "/stats"} {
		if page := c.page(path); strings.Contains(page, res.Run) || strings.Contains(page, "poll") {
			t.Errorf("%s shows the run", path)
		}
	}
	for path, form := range map[string]url.Values{
		"/runs/" + res.Run: nil, "/runs/" + res.Run + "/cancel": {}, "/requests/" + res.Requests[0].ID: {"option": {"reply"}, "text": {"Wales"}},
	} {
		if r := c.send(path, form); r.status != http.StatusNotFound {
			t.Errorf("%s: status %d", path, r.status)
		}
	}
}

func TestAPageIsSentAgainOnlyOnceItHasChanged(t *testing.T) {
	s := scripted(t, nil)
	c := s.signIn(adminToken)
	etag := c.send("/", nil).header.Get("ETag")
	before := c.send("/", nil, "If-None-Match", etag).status
	s.run("poll", "Which?")
	if after := c.send("/", nil, "If-None-Match", etag).status; before != http.StatusNotModified || after != http.StatusOK {
		t.Errorf("status %d before the run, and %d after it", before, after)
	}
}

func TestEachRoundShowsItsOwnDiff(t *testing.T) {
	script := reviewScript(object{"severity": "P0", "file": "pay.go", "quote": "total * 2", "issue": "Charges double.", "fix": "Charge once."})
	for _, critic := range []string{"security", "performance", "overdesign", "business"} {
		script[critic+"-critic"] = append(script[critic+"-critic"], clean)
	}
	script["integrator"] = append(script["integrator"], ruled("fixed: It adds tax now."))
	script["maker"] = []ct.Turn{ct.Call("edit", object{"path": "pay.go", "old": "* 2", "new": "- rebate"}), ct.Say("Done.")}
	s := scripted(t, script)
	s.repo.Write("pay.go", "var due = total * 2\n")
	path, c := "/runs/"+s.review(engine.Review{Fix: true}).Run+"/review", s.signIn(adminToken)
	c.page(path, "✓ pass", "total - rebate", "It adds tax now.")
	if strings.Contains(c.page(path+"?round=verify/round-1", "✗ revision needed", `class="said"`), "rebate") {
		t.Error("round 1 shows the diff of round 2")
	}
}

func TestAnIncompleteReviewShowsItsFindingsAndIsNoPass(t *testing.T) {
	script := reviewScript(object{"severity": "P1", "file": "gone.go", "line": 900, "issue": "Leaks a file.", "fix": "Close it."})
	script["business-critic"] = []ct.Turn{ct.Fail(model.Rejected, "no such model")}
	delete(script, "integrator")
	s := scripted(t, script)
	s.repo.Write("pay.go", "var due = total\n")
	s.signIn(adminToken).page("/runs/"+s.review(engine.Review{}).Run+"/review", "not a pass", "Not reviewed in full", "Leaks a file.", "unanchored")
}

func TestAProvenFindingShowsItsCodeSuggestionAndProof(t *testing.T) {
	finding := object{
		"id": "F1", "severity": "P0", "file": "pay.go", "line": 2, "end_line": 3, "anchored": true, "critics": []string{"business-critic"},
		"code": "due := total * 2", "issue": "It doubles `<total>`.", "fix": "Write:\n```go\nonce()\n```",
		"suggestion": "due := total", "tested": true, "evidence": "proven",
		"proof": object{"command": "go test .", "output": "want 2", "files": []object{{"path": "pay_test.go", "content": "package pay\n"}}},
	}
	review := object{"verdict": "revision_needed", "findings": []object{finding}, "dismissed": []object{}, "reviewed": []string{"pay.go"},
		"skipped": []object{}, "notes": []string{"One proof could not run."}}
	s := scripted(t, nil)
	run := must(s.rt.Run(t.Context(), "relay", object{"review": review})).Run
	s.signIn(adminToken).page("/runs/"+run+"/review", "pay.go:2-3", `class="tag proven"`, "due := total * 2", "<code>&lt;total&gt;</code>",
		">once()</pre>", "Tested suggestion", ">due := total</pre>", "cat &gt; pay_test.go", "package pay", "want 2", "One proof could not run.")
}

func TestEveryWorkflowIsDrawn(t *testing.T) {
	s := scripted(t, nil)
	c := s.signIn(adminToken)
	for name := range must(s.rt.Project().Check("")).Workflows {
		c.page("/workflows?name="+name, `class="box`)
	}
	c.page("/workflows", "security-critic", "up to 3 rounds")
	c.page("/workflows?name=support", "front-desk", "handoff")
}

func TestStatsNameWhatWasUsed(t *testing.T) {
	s := scripted(t, refundScript("Twice."))
	s.run("support", "Help.")
	s.signIn(adminToken).page("/stats", "<td>support</td>", "<td>billing</td>", "<td>lookup</td>", "runs: 1<")
}
