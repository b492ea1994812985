package console_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"go.uber.org/goleak"

	"github.com/convoke/convoke"
	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/app/console"
	"github.com/convoke/convoke/internal/app/server"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	goleak.VerifyTestMain(m)
}

type object = map[string]any

const (
	adminToken  = "token-of-ann"
	readerToken = "token-of-bob"
)

// A site is a console on a real runtime, with a support desk's definitions.
type site struct {
	t    testing.TB
	rt   *engine.Runtime
	url  string
	repo *gittest.Repo

	srv     *server.Server
	server  console.Options
	console atomic.Pointer[http.Handler]

	mu     sync.Mutex
	tokens map[string][]string
	// order is what the tool lookup returns, and refunds are the calls of refund.
	order   string
	refunds []refund
}

type refund struct {
	Order string `json:"order"`
	Cents int    `json:"cents"`
	Note  string `json:"note"`
}

func definitions() fstest.MapFS {
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		"agents/front-desk.md":    "---\nhandoffs: [billing]\n---\nPass the ticket to whoever can settle it.",
		"agents/billing.md":       "---\ntools: [lookup, refund, read]\ndelegates: [policy-reader]\n---\nSettle questions about money.",
		"agents/policy-reader.md": "---\ntools: [read]\n---\nSay what the policy allows.",
		"guard.yaml":              "require_approval: [refund]\n",
		"workflows/support.yaml":  "description: Settle a support ticket.\ninput: {ticket: string}\nsteps:\n  - agent: front-desk\n    with: {task: \"${{ input.ticket }}\"}\n",
		"agents/writer.md":        "---\ndescription: Writes.\n---\nImprove the draft.",
		"workflows/essay.yaml":    "input: {draft: string}\nsteps:\n  - verify: {artifact: \"${{ input.draft }}\", critics: [business-critic], maker: writer, max: 1}\n",
		"workflows/relay.yaml":    "input: {review: any}\nsteps:\n  - {if: \"${{ false }}\", verify: {artifact: none, critics: [business-critic]}}\noutput: ${{ input.review }}\n",
		"workflows/scans.yaml":    "input: {scans: [file]}\nsteps:\n  - value: 1\n",
		"workflows/pay.yaml":      "input: {note: string}\nsteps:\n  - {tool: refund, with: {order: A-1042, cents: 4900, note: \"${{ input.note }}\"}}\n",
		"workflows/payroll.yaml":  "steps:\n  - each: [100, 200, 300]\n    max: 3\n    steps: [{tool: refund, with: {order: A-1042, cents: \"${{ item }}\", note: Late.}}]\n",
		"workflows/letter.yaml":   "input: {brief: string}\nsteps:\n  - {id: draft, agent: writer, with: {task: \"${{ input.brief }}\"}}\n  - {id: polish, agent: writer, with: {task: \"${{ steps.draft.text }}\"}}\n",
		"workflows/claim.yaml":    "input: {cover?: file, damage: {photo: file}}\nsteps:\n  - value: 1\n",
		"workflows/order.yaml":    "description: Place an order.\ninput: {id: string, version: string, count: integer, size: small|large, rush?: boolean, tags: [string], address: {zip: string}, scan?: file}\nsteps:\n  - value: ${{ input }}\n",
		"workflows/release.yaml":  "steps:\n  - {ask: Release today?, deadline: 1ms}\n",
		"workflows/poll.yaml":     "input: {question: string}\nsteps:\n  - ask: ${{ input.question }}\n",
	} {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return files
}

func newSite(t testing.TB, m model.Model, store journal.Store) *site {
	s := &site{t: t, repo: gittest.New(t), order: "Charged twice on 2 May.",
		tokens: map[string][]string{adminToken: {"read", "run", "answer"}, readerToken: {"read"}}}
	s.repo.Write("policy.md", "A double charge is refunded in full.\n").Commit("Start")
	watch := func(run string, e journal.Event) { s.srv.Watch(run, e) }
	onText := func(run string, p convoke.Piece) { s.srv.OnText(run, p) }
	rt := ct.Open(t, m, convoke.Options{Watch: watch, OnText: onText, Dir: s.repo.Dir, Definitions: definitions(), Store: store, Tools: []tool.Tool{
		tool.Func("lookup", "Find an order.", tool.Read, func(context.Context, object) (string, error) { return s.order, nil }),
		tool.Func("refund", "Refund an order.", tool.Write, func(_ context.Context, r refund) (string, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.refunds = append(s.refunds, r)
			return "Refunded.", nil
		}),
	}})
	s.rt = (*engine.Runtime)(rt)
	s.serve()
	return s
}

func scripted(t testing.TB, script ct.Script) *site { return newSite(t, ct.NewModel(t, script), nil) }

// serve starts a server, and mounts its console with the site's own tokens.
func (s *site) serve() {
	srv := server.New(server.Options{Runtime: s.rt, Log: slog.New(slog.DiscardHandler), MaxRunning: 4, MaxQueued: 100})
	s.srv = srv
	s.server = srv.Console()
	s.server.Authenticate = s.authenticate
	s.restart()
	pages := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*s.console.Load()).ServeHTTP(w, r) }))
	s.url = pages.URL
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := srv.Serve(s.t.Context(), s.t.Context(), must(net.Listen("tcp", "127.0.0.1:0"))); err != nil && s.t.Context().Err() == nil {
			s.t.Error(err)
		}
	})
	s.t.Cleanup(func() {
		pages.Close()
		serving.Wait()
	})
}

// restart gives the site a console that nobody has signed in to.
func (s *site) restart() { s.console.Store(new(console.New(s.server))) }

// settle waits until the server drives no run, and has none queued.
func (s *site) settle() {
	busy := journal.Query{Status: journal.StatusRunning, Limit: 1}
	await(func() bool { return len(must(s.server.List(s.t.Context(), busy))) == 0 })
}

// await polls for something that a server brings about, and gives no signal of.
func await(done func() bool) {
	for tick := time.Tick(10 * time.Millisecond); !done(); {
		<-tick
	}
}

func (s *site) authenticate(token string) (string, []string, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	scopes, ok := s.tokens[token]
	return strings.TrimPrefix(token, "token-of-"), scopes, ok
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (s *site) run(workflow, input string, opts ...engine.RunOption) journal.Result {
	return must(s.rt.Run(s.t.Context(), workflow, input, opts...))
}

// review reviews the uncommitted change.
func (s *site) review(r engine.Review, opts ...engine.RunOption) journal.Result {
	r.Prove = new(false) // so that a page is the same with a sandbox and without
	return must(s.rt.Resume(s.t.Context(), must(s.rt.StartReview(s.t.Context(), r, opts...))))
}

// refundScript has billing ask for a refund with the given note, and then say more.
func refundScript(note string, more ...ct.Turn) ct.Script {
	return ct.Script{
		"front-desk": {ct.Call("handoff_billing", object{"task": note})},
		"billing": append([]ct.Turn{
			ct.Call("lookup", object{"order": "A-1042"}).And("read", object{"path": "policy.md"}),
			ct.Call("refund", refund{"A-1042", 4900, note}),
		}, more...),
	}
}

var (
	plan  = ct.Say(`{"goal": "Let customers get refunds.", "files_to_change": [], "acceptance_criteria": [], "constraints": [], "open_questions": []}`)
	clean = ct.Say(`{"findings": [], "verdict": "pass"}`)
)

func found(findings ...object) ct.Turn {
	return ct.JSON(object{"verdict": "revision_needed", "findings": findings})
}

// ruled rules on F1, F2 and so on.
func ruled(rulings ...string) ct.Turn {
	var all []object
	for i, r := range rulings {
		ruling, reason, _ := strings.Cut(r, ": ")
		all = append(all, object{"id": fmt.Sprint("F", i+1), "ruling": ruling, "reason": reason})
	}
	return ct.JSON(object{"rulings": all})
}

// reviewScript has one critic find something, and the integrator confirm it.
func reviewScript(findings ...object) ct.Script {
	var rulings []string
	for range findings {
		rulings = append(rulings, "confirmed: Seen.")
	}
	return ct.Script{"planner": {plan}, "security-critic": {found(findings...)}, "integrator": {ruled(rulings...)},
		"performance-critic": {clean}, "overdesign-critic": {clean}, "business-critic": {clean}}
}

// A client is a signed-in browser that runs no script.
type client struct {
	*http.Client
	t testing.TB
	// home is the address of the first page, without its final slash.
	home string
}

func (s *site) signIn(token string) *client {
	c := &client{Client: &http.Client{Jar: must(cookiejar.New(nil))}, t: s.t, home: s.url}
	c.home = strings.TrimSuffix(c.send("/?token="+token, nil).url.String(), "/")
	return c
}

type reply struct {
	status int
	url    *url.URL
	header http.Header
	body   string
}

// send posts form, or gets the page if that is nil. headers are names and values.
func (c *client) send(path string, form url.Values, headers ...string) reply {
	req := must(http.NewRequestWithContext(c.t.Context(), http.MethodGet, c.home+path, strings.NewReader(form.Encode())))
	if form != nil {
		req.Method = http.MethodPost
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	res, err := c.Do(req)
	if err != nil {
		c.t.Fatal(err)
	}
	defer res.Body.Close()
	return reply{res.StatusCode, res.Request.URL, res.Header, string(must(io.ReadAll(res.Body)))}
}

// page returns a page that must exist, and must hold each of some texts.
func (c *client) page(path string, texts ...string) string {
	c.t.Helper()
	r := c.send(path, nil)
	if r.status != http.StatusOK {
		c.t.Fatalf("%s: status %d:\n%s", path, r.status, r.body)
	}
	for _, text := range texts {
		if !strings.Contains(r.body, text) {
			c.t.Errorf("%s lacks %q:\n%s", path, text, r.body)
		}
	}
	return r.body
}

// pagesOf returns the path of each of a run's pages, those of its spans included.
func (s *site) pagesOf(run string) []string {
	at := "/runs/" + run
	paths := []string{at, at + "/review", at + "/audit"}
	for span := range must(journal.TraceOf(s.t.Context(), s.rt.Store(), run)).Root.All() {
		paths = append(paths, at+"/span?key="+url.QueryEscape(string(span.Key)))
	}
	return paths
}
