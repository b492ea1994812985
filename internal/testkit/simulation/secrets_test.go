package simulation_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/app/console"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// One secret is known by its name, one by its value and one by its form. All are made up.
const (
	password = "Xk9#mQ2$vL7p!aZ4"
	token    = "plum-harbour-5821-lantern"
	githubs  = "ghp" + "_Zq8x1LmN4vB7cT2rY9wK5dF3hJ6sA0pGuE1o"
	secrets  = "DB_PASSWORD=" + password + " or " + token + " or " + githubs

	sealKey = "the same in every simulation, so that masks are"
)

// leaks looks for a part of each secret that no encoding changes.
func leaks(text string) bool {
	return strings.Contains(text, "vL7p") || strings.Contains(text, "harbour-5821") || strings.Contains(text, githubs[4:20])
}

var (
	wholeMask = regexp.MustCompile(`\[masked:[\w-]+:\w{8}\]`)
	// anyMask also finds one that was cut. It leaves out a guard's redactions, which are meant to stay.
	anyMask = regexp.MustCompile(`\[masked:(?:password|configured-secret|github-pat|derived)[:\]]`)
)

// receive checks what a tool or an undo is given. The caller holds the lock.
func (r *run) receive(op journal.Op, at journal.Key, what, result string) {
	if anyMask.MatchString(what + result) {
		r.broke(7, "the %s at %s got a mask: %q, %q", op, at, what, result)
	}
	if done := r.deeds[at.Parent()]; op == journal.Undo && (what != done.what || result != done.result) {
		r.broke(7, "the undo at %s got %q and %q, for a call with %q and %q", at, what, result, done.what, done.result)
	}
	if op == journal.Undo && leaks(what+result) {
		r.counts["secrets to undos"]++
	}
}

// auditSecrets checks that no event or page has a value, and that an agent sent
// one unasked only to a tool that had returned it.
func (r *run) auditSecrets() {
	returned := map[[2]string]bool{} // by tool and mask
	approved := map[journal.Key]bool{}
	tools := map[journal.Key]string{}
	for _, e := range r.events {
		if leaks(string(e.Data)) {
			r.broke(7, "event %d holds a secret", e.Seq)
		}
		switch {
		case e.Kind == journal.Answered && decode[journal.Answer](r, e).Option == journal.OptionApprove:
			approved[e.Key.Parent()] = true
		case is(e, journal.Finished, journal.Tool):
			for _, mask := range wholeMask.FindAllString(string(e.Data), -1) {
				returned[[2]string{tools[e.Key], mask}] = true
			}
		case is(e, journal.Started, journal.Tool):
			tools[e.Key] = decode[record.ToolIntent](r, e).Tool
		}
	}
	for _, e := range r.events {
		done := r.deeds[e.Key]
		if !is(e, journal.Started, journal.Tool) || done == nil || !leaks(done.what) {
			continue
		}
		call := decode[record.ToolIntent](r, e)
		fromElsewhere := slices.ContainsFunc(wholeMask.FindAllString(string(call.Args), -1), func(mask string) bool {
			return !returned[[2]string{call.Tool, mask}] && !r.gaveSecrets[call.Tool] && (r.earlier == nil || !r.earlier.gaveSecrets[call.Tool])
		})
		switch {
		case call.Agent == "":
			r.counts["secrets to steps"]++
		case approved[e.Key]:
			r.counts["secrets sent with approval"]++
		case fromElsewhere && call.Decision.Runs():
			r.broke(7, "%s sent %s a secret from elsewhere, unasked, at %s", call.Agent, call.Tool, e.Key)
		default:
			r.counts["secrets sent home"]++
		}
	}
	if r.seed%seedsPerPlan == 0 { // pages are slow to render
		r.auditPages()
	}
}

func (r *run) auditPages() {
	r.weather = weather{}
	pages := console.New(console.Options{Runtime: (*engine.Runtime)(r.rt), List: r.rt.Store().Runs, Result: r.rt.Result,
		Authenticate: func(string) (string, []string, bool) { return "reader", []string{"read"}, true }})
	get := func(path string, cookies ...*http.Cookie) *httptest.ResponseRecorder {
		req := httptest.NewRequestWithContext(r.t.Context(), http.MethodGet, path, nil)
		for _, c := range cookies {
			req.AddCookie(c)
		}
		page := httptest.NewRecorder()
		pages.ServeHTTP(page, req)
		return page
	}
	session, err := http.ParseSetCookie(get("/?token=any").Header().Get("Set-Cookie"))
	r.must(err)
	paths := []string{"", "inbox", "runs/" + r.id, "runs/" + r.id + "/audit"}
	for _, e := range r.events {
		if is(e, journal.Finished, journal.Tool) && wholeMask.Match(e.Data) && len(paths) < 8 {
			paths = append(paths, fmt.Sprintf("runs/%s/span?key=%s", r.id, url.QueryEscape(string(e.Key))))
		}
	}
	for _, path := range paths {
		page := get(session.Path+path, session)
		if page.Code != http.StatusOK || leaks(page.Body.String()) {
			r.broke(7, "the page %q has the status %d, or shows a secret", path, page.Code)
		}
		r.counts["masks on pages"] += len(wholeMask.FindAllString(page.Body.String(), -1))
	}
}
