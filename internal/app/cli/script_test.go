package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/internal/testkit/providertest"
	"github.com/convoke/convoke/model"
)

// isolated hides the user's git from the tests. A story's commands must keep
// their environment, in which git may have set the variables of a hook.
type isolated struct{ *testing.M }

func (m isolated) Run() int {
	gittest.Isolate()
	return m.M.Run()
}

func TestMain(m *testing.M) {
	testscript.Main(isolated{m}, map[string]func(){
		"convoke": func() { os.Exit(Main()) },
		"exits": func() {
			want := os.Args[1]
			os.Args = os.Args[2:]
			if got := strconv.Itoa(Main()); got != want {
				fmt.Fprintf(os.Stderr, "the exit code is %s, want %s\n", got, want)
				os.Exit(1)
			}
		},
	})
}

// TestStories runs testdata/*.txtar. A story has a home of its own, none of this
// process's environment, and a scripted provider at $PROVIDER that stands in for
// Anthropic. By default the planner plans, critics find nothing, and every other
// agent says "Done.". Besides testscript's commands, there are:
//
//	exits CODE convoke ARG...  run convoke, which must end with that code
//	reply AGENT REPLY...       script an agent; the last reply repeats
//	calls AGENT N              the agent has made N model calls
//	[!] sent AGENT REGEXP      some prompt of the agent matches
//	stalled                    wait until a request has met the reply "stall"
//	sink                       send alerts to a webhook, at which the first one stalls
//	alerts N                   N alerts have reached the webhook
//	ollama FILE                have the story's Ollama list the models in this file
//	capture VAR REGEXP         set VAR to the first match in standard output
//	commit                     commit everything, in a new repository if need be
//
// AGENT may be a glob. A REPLY is "call:TOOL ARGS", "status:CODE", "file:NAME",
// "stall", "doctor", "doctor:cached" or "doctor:uncounted" for all that convoke doctor asks, or else the reply's text.
func TestStories(t *testing.T) {
	cmds := map[string]func(*testscript.TestScript, bool, []string){"capture": capture, "commit": commit}
	for name, f := range map[string]func(*stage, *testscript.TestScript, bool, []string){
		"reply": (*stage).reply, "calls": (*stage).calls, "sent": (*stage).sent, "stalled": (*stage).stalled,
		"sink": (*stage).sink, "alerts": (*stage).alerts, "ollama": (*stage).ollama,
	} {
		cmds[name] = func(ts *testscript.TestScript, neg bool, args []string) {
			f(ts.Value(stageKey{}).(*stage), ts, neg, args)
		}
	}
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: cmds, Setup: func(env *testscript.Env) error {
		t := env.T().(testing.TB)
		s := newStage(t)
		env.Values[stageKey{}] = s
		env.Vars = slices.Concat(env.Vars, gittest.Env(), []string{"HOME=" + t.TempDir(), "USER=tester",
			"PROVIDER=" + s.server.URL, "OLLAMA_HOST=" + s.server.URL, "ANTHROPIC_BASE_URL=" + s.server.URL, "ANTHROPIC_API_KEY=key-of-the-story"})
		root, err := filepath.Abs("../../..")
		env.Setenv("REPOSITORY", root)
		return err
	}})
}

type stageKey struct{}

// A stage is a provider whose replies a story sets as it goes.
type stage struct {
	server *providertest.Server
	stalls chan struct{}
	hooked atomic.Int64

	mu    sync.Mutex
	parts []*part // the last that matches an agent answers it
}

type part struct {
	agent   string
	replies []providertest.Reply
}

func newStage(t testing.TB) *stage {
	say := func(agent, text string) *part { return &part{agent, []providertest.Reply{providertest.Say(text)}} }
	s := &stage{stalls: make(chan struct{}, 100), parts: []*part{
		say("*", "Done."),
		say("planner", `{"goal": "Do it.", "files_to_change": [], "acceptance_criteria": [], "constraints": [], "open_questions": []}`),
		say("*-critic", `{"verdict": "pass", "findings": []}`),
	}}
	s.server = providertest.Start(t, s.answer)
	return s
}

func (s *stage) answer(r *providertest.Request) (reply providertest.Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range slices.Backward(s.parts) {
		if ok, _ := path.Match(p.agent, r.Agent); ok {
			if reply = p.replies[0]; len(p.replies) > 1 {
				p.replies = p.replies[1:]
			}
			break
		}
	}
	if variant, ok := strings.CutPrefix(reply.Text, "doctor"); ok && r.Agent == "doctor" {
		return healthy(r, variant)
	}
	if reply.Fault == providertest.Stall {
		s.stalls <- struct{}{}
	}
	return reply
}

// healthy answers convoke doctor as a model should.
func healthy(r *providertest.Request, variant string) providertest.Reply {
	if r.Turn == 1 {
		return providertest.Use("lookup", "{}")
	}
	reply := providertest.Say(`{"number": ` + strings.TrimPrefix(r.Last().Results[0].Text, "The number is ") + "}")
	reply.NoUsage = variant == ":uncounted"
	if variant == ":cached" {
		reply.Usage = &model.Usage{Input: 50, CacheRead: 1200, Output: 10}
	}
	return reply
}

func (s *stage) ollama(ts *testscript.TestScript, _ bool, args []string) {
	tags := ts.ReadFile(args[0])
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/tags", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, tags) })
	server := httptest.NewServer(mux)
	ts.Defer(server.Close)
	ts.Setenv("OLLAMA_HOST", server.URL)
}

func (s *stage) reply(ts *testscript.TestScript, _ bool, args []string) {
	p := &part{agent: args[0]}
	for _, text := range args[1:] {
		reply := providertest.Say(text)
		switch kind, rest, _ := strings.Cut(text, ":"); kind {
		case "call":
			tool, args, _ := strings.Cut(rest, " ")
			reply = providertest.Use(tool, args)
		case "status":
			status, err := strconv.Atoi(rest)
			ts.Check(err)
			reply = providertest.Reply{Status: status, Text: "scripted refusal"}
		case "file":
			reply.Text = ts.ReadFile(rest)
		case "stall":
			reply = providertest.Reply{Fault: providertest.Stall}
		}
		p.replies = append(p.replies, reply)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parts = append(s.parts, p)
}

func (s *stage) requests(agent string) []*providertest.Request {
	return slices.DeleteFunc(slices.Clone(s.server.Requests()), func(r *providertest.Request) bool {
		ok, _ := path.Match(agent, r.Agent)
		return !ok
	})
}

func (s *stage) calls(ts *testscript.TestScript, _ bool, args []string) {
	if got := strconv.Itoa(len(s.requests(args[0]))); got != args[1] {
		ts.Fatalf("%s made %s calls, want %s", args[0], got, args[1])
	}
}

func (s *stage) sent(ts *testscript.TestScript, neg bool, args []string) {
	re := regexp.MustCompile(args[1])
	if slices.ContainsFunc(s.requests(args[0]), func(r *providertest.Request) bool { return re.MatchString(r.Prompt()) }) == neg {
		ts.Fatalf("that a prompt of %s matches %#q is %v", args[0], re, neg)
	}
}

func (s *stage) stalled(ts *testscript.TestScript, _ bool, _ []string) {
	select {
	case <-s.stalls:
	case <-time.After(time.Minute):
		ts.Fatalf("no request has stalled")
	}
}

func (s *stage) sink(ts *testscript.TestScript, _ bool, _ []string) {
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice that its client is gone
		if s.hooked.Add(1) == 1 {
			s.stalls <- struct{}{}
			<-r.Context().Done()
		}
	}))
	ts.Defer(hook.Close)
	ts.Check(os.WriteFile(ts.MkAbs(".convoke/config.yaml"), []byte("alerts: [{to: webhook, url: "+strconv.Quote(hook.URL)+"}]"), 0o600))
}

func (s *stage) alerts(ts *testscript.TestScript, _ bool, args []string) {
	if got := strconv.FormatInt(s.hooked.Load(), 10); got != args[0] {
		ts.Fatalf("%s alerts have arrived, want %s", got, args[0])
	}
}

func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindString(ts.ReadFile("stdout"))
	if match == "" {
		ts.Fatalf("nothing in standard output matches %#q", args[1])
	}
	ts.Setenv(args[0], match)
}

func commit(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.Exec("git", "init", "-q", "-b", "main"))
	ts.Check(ts.Exec("git", "add", "-A"))
	ts.Check(ts.Exec("git", "commit", "-q", "--allow-empty", "-m", "Change"))
}
