package server

import (
	"cmp"
	_ "embed"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/app/console"
)

//go:embed openapi.json
var openAPI string

// An endpoint answers a caller, or returns an error before it has written anything.
type endpoint func(w http.ResponseWriter, r *http.Request, c caller) error

// A route is an endpoint with the scope that it needs. With no scope, any token serves.
type route struct {
	method, path, scope string
	endpoint            endpoint
}

func (s *Server) routes() []route {
	return []route{
		{"GET", "/v1/workflows", scopeRead, s.listWorkflows},
		{"POST", "/v1/runs", scopeRun, s.startRun},
		{"GET", "/v1/runs", scopeRead, s.listRuns},
		{"GET", "/v1/runs/{run}", scopeRead, s.getRun},
		{"GET", "/v1/runs/{run}/events", scopeRead, s.streamEvents},
		{"GET", "/v1/runs/{run}/files/{file}", scopeRead, s.getFile},
		{"POST", "/v1/runs/{run}/resume", scopeRun, s.resumeRun},
		{"GET", "/v1/runs/{run}/rerun", scopeRun, s.planRerun},
		{"POST", "/v1/runs/{run}/rerun", scopeRun, s.startRerun},
		{"POST", "/v1/runs/{run}/cancel", scopeRun, s.cancelRun},
		{"GET", "/v1/requests", scopeRead, s.listRequests},
		{"POST", "/v1/requests/{request}", scopeAnswer, s.answerRequest},
		{"GET", "/metrics", scopeRead, s.serveMetrics},
		{"POST", "/mcp", scopeRun, s.mcpEndpoint},
		{"POST", "/a2a", scopeRun, s.serveA2A},
		{"POST", "/a2a/{workflow}", scopeRun, s.serveA2A},
		{"GET", "/.well-known/agent-card.json", "", s.serveCard},
		{"GET", "/a2a/{workflow}/.well-known/agent-card.json", "", s.serveCard},
	}
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for _, route := range s.routes() {
		mux.Handle(route.method+" "+route.path, s.guard(route))
		methods[route.path] = append(methods[route.path], route.method)
	}
	for path, text := range map[string]string{"/healthz": `{"ok":true}` + "\n", "/openapi.json": openAPI} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, text)
		})
		methods[path] = []string{"GET"}
	}
	for path, allowed := range methods {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			s.fail(w, refuse(http.StatusMethodNotAllowed, "this path takes %s", strings.Join(allowed, " or ")))
		})
	}
	mux.HandleFunc("/v1/", func(w http.ResponseWriter, _ *http.Request) {
		s.fail(w, refuse(http.StatusNotFound, "there is no such path: /openapi.json lists them"))
	})
	mux.Handle("/", console.New(s.Console()))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &loggedResponse{ResponseWriter: w}
		began := time.Now()
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if s.answersTo(r.Host) || r.URL.Path == "/healthz" {
			mux.ServeHTTP(x, r)
		} else {
			s.fail(x, refuse(http.StatusForbidden, "this server does not answer to %q: start it with --allow-host NAME", r.Host))
		}
		s.record(r, x, time.Since(began))
	})
}

// answersTo reports whether a Host header names this server. An address always
// does, since DNS rebinding needs a name.
func (s *Server) answersTo(host string) bool {
	name := strings.TrimSuffix((&url.URL{Host: host}).Hostname(), ".")
	_, err := netip.ParseAddr(name)
	named := func(other string) bool { return strings.EqualFold(name, other) }
	return err == nil || named("localhost") || slices.ContainsFunc(s.opts.Hosts, named)
}

// guard checks a request's token and reads its body, before its endpoint sees it.
func (s *Server) guard(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		c, ok := s.opts.Tokens.find(strings.TrimSpace(token))
		if !ok || !strings.EqualFold(scheme, "Bearer") {
			w.Header().Set("WWW-Authenticate", `Bearer realm="convoke"`)
			s.fail(w, refuse(http.StatusUnauthorized, "send one of the server's tokens, as Authorization: Bearer TOKEN"))
			return
		}
		w.(*loggedResponse).token = c.name
		if route.scope != "" && !c.may(route.scope) {
			s.fail(w, refuse(http.StatusForbidden, "the token %s lacks the scope %s", c.name, route.scope))
			return
		}
		err := readBody(w, r)
		if err == nil {
			err = route.endpoint(w, r, c)
		}
		if err != nil {
			s.fail(w, err)
		}
	}
}

// A loggedResponse remembers what the log needs.
type loggedResponse struct {
	http.ResponseWriter
	status int
	token  string // its name
}

func (x *loggedResponse) WriteHeader(status int) {
	x.status = status
	x.ResponseWriter.WriteHeader(status)
}

func (x *loggedResponse) Flush()                      { _ = http.NewResponseController(x.ResponseWriter).Flush() }
func (x *loggedResponse) Unwrap() http.ResponseWriter { return x.ResponseWriter }

// record logs and counts a request. The query is left out, since the console's link holds a token.
func (s *Server) record(r *http.Request, x *loggedResponse, took time.Duration) {
	status := cmp.Or(x.status, http.StatusOK)
	level := slog.LevelInfo
	path := r.URL.Path
	polled := r.URL.Path == "/healthz" || r.URL.Path == "/metrics"
	if session, ok := strings.CutPrefix(path, "/~"); ok { // the console's secret prefix
		_, page, _ := strings.Cut(session, "/")
		path = "/" + page
		polled = r.Method == http.MethodGet
	}
	if polled && status < http.StatusBadRequest {
		level = slog.LevelDebug
	}
	s.metrics.served(r.Pattern, status, took)
	s.log.Log(r.Context(), level, "request", "method", r.Method, "path", path, "status", status, "ms", took.Milliseconds(), "token", x.token)
}
