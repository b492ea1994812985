package mcp_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/gofrs/flock"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/tools/mcp"
	"github.com/convoke/convoke/internal/tools/sandbox"
	"github.com/convoke/convoke/internal/tools/sandbox/sandboxtest"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// A rig is a client of one server, named s.
type rig struct {
	*mcp.Client
	t      *testing.T
	ws     *workspace.Workspace
	tools  map[string]tools.Tool // by the server's own names
	losses int
	files  []model.Part // that calls have returned
}

func connect(t *testing.T, m *sandboxtest.Machine, s spec.Server, opts mcp.Options, ws *workspace.Workspace) *rig {
	t.Helper()
	r := &rig{t: t, ws: ws, tools: map[string]tools.Tool{}}
	opts.Run, opts.OnLost = "run", func(string, error) { r.losses++ }
	r.Client = mcp.NewClient(map[string]spec.Server{"s": s}, m.Sandbox, opts)
	t.Cleanup(func() { r.Close() })
	list, err := r.Tools(t.Context(), "s", ws)
	if err != nil {
		t.Fatal(err)
	}
	for _, each := range list {
		r.tools[strings.TrimPrefix(each.Name, "mcp__s__")] = each
	}
	return r
}

func (r *rig) call(ctx context.Context, name, args string) (string, error) {
	return r.tools[name].Run(ctx, tools.Call{Call: tool.Call{Args: []byte(args)}, Workspace: r.ws, OnFile: r.onFile})
}

func (r *rig) onFile(p model.Part) { r.files = append(r.files, p) }

func (r *rig) must(name, args string) string {
	r.t.Helper()
	got, err := r.call(r.t.Context(), name, args)
	if err != nil {
		r.t.Fatalf("%s: %v", name, err)
	}
	return got
}

// local is the test's own server, which starts by printing a banner.
func local(t *testing.T) spec.Server {
	return spec.Server{Command: sandboxtest.Self(t), Args: []string{"serve"}}
}

func plain(t *testing.T) *sandboxtest.Machine { return sandboxtest.New(t, sandbox.None) }

func TestNamesAreLegalUniqueAndStable(t *testing.T) {
	wires := map[string]string{}
	for range 2 {
		c := mcp.NewClient(map[string]spec.Server{"one": local(t), "t.wo": local(t)}, plain(t).Sandbox, mcp.Options{})
		defer c.Close()
		for _, server := range []string{"one", "t.wo"} {
			list, err := c.Tools(t.Context(), server, nil)
			if err != nil {
				t.Fatal(err)
			}
			for _, each := range list {
				wire := cmp.Or(each.Wire, each.Name)
				if !regexp.MustCompile(`^[\w-]{1,64}$`).MatchString(wire) || cmp.Or(wires[wire], each.Name) != each.Name {
					t.Errorf("%s is sent as %s", each.Name, wire)
				}
				wires[wire] = each.Name
			}
		}
	}
	if len(wires) != 2*17 || wires["mcp__one__a_b"] != "mcp__one__a_b" {
		t.Errorf("names: %v", wires)
	}
}

func TestToolsAreDescribedAndCalled(t *testing.T) {
	s := local(t)
	s.Risk = map[string]tool.Risk{"get_*": tool.Read, "*delete*": tool.Destructive, "a.b": tool.Write}
	r := connect(t, plain(t), s, mcp.Options{}, nil)
	for name, want := range map[string]tool.Risk{"get_one": tool.Read, "get_and_delete": tool.Destructive, "a.b": tool.Write, "a_b": "", "env": tool.Read} {
		if got := r.tools[name]; got.Risk != want || got.Reach != tools.Outside || len(got.Description) > 2200 || !utf8.ValidString(got.Description) {
			t.Errorf("%s: risk %q, reach %s, %d bytes of description", name, got.Risk, got.Reach, len(got.Description))
		}
	}
	for name, want := range map[string]string{
		"either": `{"properties":{"id":{"type":"integer"},"name":{"type":"string"}},"type":"object"}`,
		"mail":   `{"$defs":{"a":{"properties":{"to":{"type":"string"}}}},"properties":{"to":{"type":"string"}},"type":"object"}`,
		"broken": `{"type":"object","properties":{}}`,
	} {
		if got := string(r.tools[name].Args); got != want {
			t.Errorf("%s takes %s", name, got)
		}
	}
	for _, name := range []string{"a.b", "a_b", strings.Repeat("x", 80), "either", "broken"} {
		if got := r.must(name, "{}"); got != name {
			t.Errorf("%s called %s", name, got)
		}
	}
	if got := r.must("korean", "{}"); got != strings.Repeat("한", 5<<20/3) {
		t.Errorf("a long line came back as %d bytes", len(got))
	}
	for name, unknown := range map[string]bool{"no": false, "fault": true} {
		if _, err := r.call(t.Context(), name, "{}"); err == nil || errors.Is(err, tool.ErrUnknown) != unknown || r.losses > 0 {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestABannerNeedNotEndItsLine(t *testing.T) {
	for _, banner := range []string{"Starting {1/2}... ", "\uFEFF", "\x1b[?1034h"} {
		s := spec.Server{Command: sandboxtest.Self(t), Args: []string{"serve"}, Env: map[string]string{"BANNER": banner}}
		if got := connect(t, plain(t), s, mcp.Options{}, nil).must("search", "{}"); got != "search" {
			t.Errorf("after %q: %s", banner, got)
		}
	}
}

func TestAServerGetsOnlyWhatWasDeclared(t *testing.T) {
	m, s := plain(t), local(t)
	m.Env["MY_TOKEN"], m.Env["OTHER_KEY"] = "declared-value", "undeclared"
	t.Setenv("PROCESS_KEY", "undeclared")
	s.Env = map[string]string{"A": "${MY_TOKEN}", "B": "${UNSET:-fallback-value}", "C": "${HOME}", "API_KEY": "written-in-place"}
	r := connect(t, m, s, mcp.Options{}, nil)
	if env := r.must("env", "{}"); strings.Contains(env, "undeclared") || !strings.Contains(env, "A=declared-value") || !strings.Contains(env, "B=fallback-value") {
		t.Errorf("its environment:\n%s", env)
	}
	masker := secrets.New(secrets.Options{Configured: secrets.Configured(r.Secrets())})
	if got := masker.Text("declared-value written-in-place fallback-value"); len(secrets.MasksOf(got)) != 2 || !strings.HasSuffix(got, "] fallback-value") {
		t.Errorf("its secrets are masked as %q", got)
	}
}

func TestAServerThatCannotStartSaysWhy(t *testing.T) {
	for want, s := range map[string]spec.Server{
		"no answer within": {Command: "sleep", Args: []string{"600"}},
		"bad token":        {Command: "sh", Args: []string{"-c", "echo bad token >&2; exit 1"}},
		"not found":        {Command: "no-such-server"},
		"variable UNSET":   {Command: "true", Env: map[string]string{"A": "${UNSET}"}},
		"sandbox: true":    {Command: "true", Sandbox: true},
	} {
		var opts mcp.Options
		if s.Command == "sleep" {
			opts.StartTimeout = 50 * time.Millisecond
		}
		c := mcp.NewClient(map[string]spec.Server{"s": s}, plain(t).Sandbox, opts)
		if _, err := c.Tools(t.Context(), "s", nil); err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, tool.ErrUnknown) {
			t.Errorf("want %q, got %v", want, err)
		}
		c.Close()
	}
}

func TestALostCallIsReportedAndNeverRepeated(t *testing.T) {
	for _, reconnect := range []bool{false, true} {
		m := plain(t)
		r := connect(t, m, local(t), mcp.Options{Reconnect: reconnect}, nil)
		if _, err := r.call(t.Context(), "die", "{}"); !errors.Is(err, tool.ErrUnknown) || !strings.Contains(err.Error(), "out of memory") {
			t.Errorf("die: %v", err)
		}
		if _, err := r.call(t.Context(), "search", "{}"); (err == nil) != reconnect || errors.Is(err, tool.ErrUnknown) {
			t.Errorf("reconnect %v: the next call gave %v", reconnect, err)
		}
		if writes, _ := os.ReadFile(filepath.Join(m.Project, "writes")); string(writes) != "x" || r.losses != 1 {
			t.Errorf("%d writes, %d losses", len(writes), r.losses)
		}
	}
}

func TestAWriteThatTimesOutEndsItsServer(t *testing.T) {
	r := connect(t, plain(t), local(t), mcp.Options{}, nil)
	before := r.must("pid", "{}")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := r.call(ctx, "hang", "{}"); !errors.Is(err, tool.ErrUnknown) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("hang: %v", err)
	}
	if r.must("pid", "{}") == before || r.losses > 0 {
		t.Errorf("the server was not replaced; %d losses", r.losses)
	}
}

// connectStubborn starts a stubborn server behind a wrapper, which holds the lock alive until it is gone.
func connectStubborn(t *testing.T) (*rig, *flock.Flock) {
	t.Helper()
	m := plain(t)
	sandboxtest.Need(t, "flock")
	r := connect(t, m, spec.Server{Command: "flock", Args: []string{"alive", sandboxtest.Self(t), "serve", "stubborn"}}, mcp.Options{}, nil)
	alive := flock.New(filepath.Join(m.Project, "alive"))
	t.Cleanup(func() { _ = alive.Close() })
	if gone, _ := alive.TryLock(); gone {
		t.Fatal("the server holds no lock")
	}
	return r, alive
}

func TestAStubbornServerBehindAWrapperEndsOnClose(t *testing.T) {
	r, alive := connectStubborn(t)
	r.Close()
	if gone, err := alive.TryLock(); !gone {
		t.Errorf("the server is still running: %v", err)
	}
}

func TestASandboxedServerFollowsItsSession(t *testing.T) {
	for _, b := range []sandbox.Backend{sandbox.Bubblewrap, sandbox.Landlock} {
		t.Run(string(b), func(t *testing.T) {
			m, s := sandboxtest.New(t, b), local(t)
			s.Sandbox = true
			r := connect(t, m, s, mcp.Options{}, m.Workspace(t, map[string]string{"a": ""}))
			if got := r.tools["search"]; got.Reach != tools.Sandbox || got.Risk != tool.Write {
				t.Errorf("reach %s, risk %q", got.Reach, got.Risk)
			}
			first := r.must("env", "{}")
			m.Release(r.ws)
			if r.must("env", "{}") == first || r.losses > 0 {
				t.Errorf("the server did not move to the new session; %d losses", r.losses)
			}
			if _, err := r.call(t.Context(), "die", "{}"); !errors.Is(err, tool.ErrUnknown) || r.losses != 1 {
				t.Errorf("die: %v; %d losses", err, r.losses)
			}
			if _, err := os.Stat(filepath.Join(m.Project, "writes")); err == nil {
				t.Error("it wrote to the user's project")
			}
		})
	}
}

func TestOverHTTPHeadersAreSentAndALostCallIsNotRepeated(t *testing.T) {
	for name, fail := range map[string]func(http.ResponseWriter){
		"reset": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"502":   func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) },
		"500":   func(w http.ResponseWriter) { w.WriteHeader(http.StatusInternalServerError) },
		"cut":   func(w http.ResponseWriter) { w.Header().Set("Content-Type", "text/event-stream") },
	} {
		t.Run(name, func(t *testing.T) {
			var writes atomic.Int32
			handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return newServer() }, nil)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				body, _ := io.ReadAll(req.Body)
				req.Body = io.NopCloser(bytes.NewReader(body))
				switch {
				case req.Header.Get("Authorization") != "Bearer made-up":
					w.WriteHeader(http.StatusUnauthorized)
				case bytes.Contains(body, []byte(`"die"`)):
					writes.Add(1)
					fail(w)
				default:
					handler.ServeHTTP(w, req)
				}
			}))
			t.Cleanup(server.Close)
			m := plain(t)
			m.Env["TOKEN"] = "made-up"
			r := connect(t, m, spec.Server{URL: server.URL, Headers: map[string]string{"Authorization": "Bearer ${TOKEN}"}}, mcp.Options{Reconnect: true}, nil)
			if _, err := r.call(t.Context(), "die", "{}"); !errors.Is(err, tool.ErrUnknown) {
				t.Errorf("die: %v", err)
			}
			if got := r.must("search", "{}"); got != "search" || writes.Load() != 1 || r.losses != 1 {
				t.Errorf("got %q after %d writes and %d losses", got, writes.Load(), r.losses)
			}
		})
	}
}

func TestAProgramsStructuredResultIsExact(t *testing.T) {
	s := local(t)
	s.Env = map[string]string{"STRUCTURED": `{"id":1234567890123456789}`}
	if got := connect(t, plain(t), s, mcp.Options{}, nil).must("search", "{}"); got != "search\n"+s.Env["STRUCTURED"] {
		t.Errorf("the result is %q", got)
	}
}

func TestAGlobHoldsAToolWithASlashInItsName(t *testing.T) {
	if !tools.Listed("mcp__s__files/delete", []string{"mcp__s__*"}) {
		t.Error("it is not listed")
	}
}
