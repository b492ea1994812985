package server

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"go.uber.org/goleak"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/tool"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	goleak.VerifyTestMain(m)
}

const testTokens = `
ops read,run,answer all
ci run runner
bot read,run other
eye read reader
`

func definitions() fstest.MapFS {
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		"echo":   "description: Say it back.\ninput: {text: string}\nsteps:\n  - value: {said: '${{ input.text }}'}",
		"cheap":  "limits: {usd: 1}\nsteps:\n  - value: 1",
		"ask":    "steps:\n  - ask: Which colour?",
		"choose": "steps:\n  - {id: q, ask: Send?, options: [send, keep]}\noutput: ${{ steps.q.option }}",
		"twice":  "steps:\n  - ask: First?\n  - ask: Second?",
		"launch": "steps:\n  - tool: launch",
		"salvo":  "steps:\n  - {each: [1, 2, 3], max: 3, steps: [{tool: launch}]}",
		"brief":  "steps:\n  - {ask: Send it, options: [send, keep], deadline: 1s, default: keep}",
		"hold":   "steps:\n  - tool: hold",
		"broken": "input: {n?: integer}\nsteps:\n  - value: '${{ 1 / input.n }}'",
	} {
		files["workflows/"+name+".yaml"] = &fstest.MapFile{Data: []byte(text)}
	}
	return files
}

// A site is a project and its state, which outlast a server.
type site struct {
	testing.TB
	dir, state string
	files      fstest.MapFS
	// The tool hold says on held that it runs, and then waits for release.
	held, release chan struct{}
	store         journal.Store // nil for the one in the state directory
}

func newSite(t testing.TB) *site {
	return &site{t, t.TempDir(), t.TempDir(), definitions(), make(chan struct{}, 100), make(chan struct{}), nil}
}

func (s *site) open(watch func(string, journal.Event)) *engine.Runtime {
	rt, err := engine.Open(s.Context(), engine.Options{Dir: s.dir, Definitions: s.files, Watch: watch, Store: s.store,
		Getenv: func(name string) string {
			return map[string]string{"XDG_STATE_HOME": s.state, "PATH": os.Getenv("PATH")}[name]
		},
		Tools: []tool.Tool{
			tool.Func("launch", "Launch.", tool.Destructive, func(context.Context, struct{}) (string, error) { return "launched", nil }),
			tool.Func("hold", "Hold.", tool.Read, func(ctx context.Context, _ struct{}) (string, error) {
				s.held <- struct{}{}
				select {
				case <-s.release:
					return "released", nil
				case <-ctx.Done():
					return "", ctx.Err()
				}
			}),
		}})
	s.must(err)
	s.Cleanup(func() { s.must(rt.Close()) })
	return rt
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) server(o Options) (srv *Server) {
	o.Runtime, o.Log = s.open(func(run string, e journal.Event) { srv.Watch(run, e) }), slog.New(slog.DiscardHandler)
	o.MaxRunning, o.MaxQueued = cmp.Or(o.MaxRunning, 4), cmp.Or(o.MaxQueued, 100)
	s.must(o.Tokens.Parse("tokens", testTokens))
	return New(o)
}

// A served is a server on a loopback port.
type served struct {
	*site
	*Server
	url string
	// term begins the drain, and wait waits for its end. kill does both, with no time to drain.
	term, wait, kill func()
}

func (s *site) serve(o Options) *served {
	srv := s.server(o)
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	abort, cancel := context.WithCancel(context.Background())
	ctx, term := context.WithCancel(abort)
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := srv.Serve(ctx, abort, ln); err != nil {
			s.Error(err)
		}
	})
	kill := func() { http.DefaultClient.CloseIdleConnections(); cancel(); serving.Wait() }
	s.Cleanup(kill)
	return &served{s, srv, "http://" + ln.Addr().String(), term, serving.Wait, kill}
}

type response struct {
	status int
	header http.Header
	body   string
}

// send makes the request "METHOD PATH [BODY]". headers are names and values in turn.
func (s *served) send(token, request string, headers ...string) response {
	s.Helper()
	words := append(strings.SplitN(request, " ", 3), "")
	req, err := http.NewRequestWithContext(s.Context(), words[0], s.url+words[1], strings.NewReader(words[2]))
	s.must(err)
	req.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := http.DefaultClient.Do(req)
	s.must(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	s.must(err)
	return response{resp.StatusCode, resp.Header, string(body)}
}

// expect makes a request, and checks its status and that its body holds text.
func (s *served) expect(token, request string, status int, text string, headers ...string) response {
	s.Helper()
	r := s.send(token, request, headers...)
	if r.status != status || !strings.Contains(r.body, text) {
		s.Fatalf("%.200s: got %d %s, want %d with %s", request, r.status, r.body, status, text)
	}
	return r
}

func (s *served) begin(id, workflow, input string) {
	s.Helper()
	s.expect("all", `POST /v1/runs {"run_id":"`+id+`","workflow":"`+workflow+`","input":`+input+`}`, http.StatusAccepted, id)
}

// rest waits for a run, which must come to status.
func (s *served) rest(id string, status journal.Status) (res journal.Result) {
	s.Helper()
	r := s.expect("all", "GET /v1/runs/"+id+"?wait=60", http.StatusOK, `"status":"`+string(status)+`"`)
	s.must(json.Unmarshal([]byte(r.body), &res))
	return res
}

func (s *served) count(id string, kind journal.Kind) int {
	return strings.Count(s.send("all", "GET /v1/runs/"+id+"/events").body, "event: "+string(kind)+"\n")
}
