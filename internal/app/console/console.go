// Package console serves the pages on which people watch runs and answer
// requests.
//
// Every page is rendered whole on the server, from the journal's folds. A live
// page is the same page asked for again. The package keeps no state but who
// has signed in.
package console

import (
	"context"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

//go:embed static
var static embed.FS

const (
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	// maxForm leaves room for the longest answer with every byte escaped.
	maxForm = 3*engine.MaxAnswer + 4096
)

// Options are what the console needs from the server that mounts it. The
// functions are called concurrently, and find only the runs of the server's project.
type Options struct {
	// Runtime is read, and takes dismissals. Whatever changes a run goes through the server.
	Runtime *engine.Runtime
	// List and Result count a run that is in the server's queue as running.
	List   func(context.Context, journal.Query) ([]journal.Summary, error)
	Result func(ctx context.Context, run string) (journal.Result, error)
	// Answer records an answer, and lets its run go on unless that has failed.
	// With andEarlier, the earlier requests of the same batch get it too.
	Answer         func(ctx context.Context, a journal.Answer, andEarlier bool) (run string, err error)
	Resume, Cancel func(ctx context.Context, run string) error
	// Start, Rerun and Fix queue a new run. With the same id again, they return that run.
	// A nil budget is the configured one.
	Start func(ctx context.Context, workflow string, input any, id string, budget *model.USD) (run string, err error)
	Rerun func(ctx context.Context, of, from, id string) (run string, err error)
	Fix   func(ctx context.Context, of string, keys []string, id string) (run string, err error)
	// Writing, if not nil, returns the text so far of each of a run's unfinished replies.
	Writing func(run string) []engine.Piece
	// Explain returns what a viewer may know of an error.
	Explain func(error) (status int, message string)
	// Authenticate says whose a token is, and which of the scopes read, run and
	// answer it has. It is called for every request.
	Authenticate func(token string) (name string, scopes []string, ok bool)
}

type console struct {
	Options
	sessions  sessions
	templates func() *template.Template
}

// New returns the console, to be mounted at / behind a check of the Host
// header. A browser signs in at any page's address with ?token=TOKEN.
func New(o Options) http.Handler {
	c := &console{Options: o, templates: sync.OnceValue(parseTemplates)}
	pages := http.NewServeMux()
	route := func(method, path, scope string, h handler) {
		pages.Handle(method+" /{base}"+path, c.handle(scope, h))
	}
	route("GET", "/{$}", scopeRead, c.runs)
	route("GET", "/runs/{run}", scopeRead, c.tab("timeline", c.timeline))
	route("GET", "/runs/{run}/span", scopeRead, c.tab("span", c.span))
	route("GET", "/runs/{run}/review", scopeRead, c.tab("review", c.review))
	route("GET", "/runs/{run}/edits", scopeRead, c.tab("edits", c.edits))
	route("GET", "/runs/{run}/compare", scopeRead, c.tab("compare", c.compare))
	route("GET", "/runs/{run}/rerun", scopeRun, c.tab("rerun", c.planRerun))
	route("GET", "/runs/{run}/audit", scopeRead, c.tab("audit", c.audit))
	route("GET", "/runs/{run}/files/{file}", scopeRead, c.file)
	route("GET", "/inbox", scopeRead, c.inbox)
	route("GET", "/stats", scopeRead, c.stats)
	route("GET", "/workflows", scopeRead, c.workflows)
	route("GET", "/workflows/{workflow}/start", scopeRead, c.startForm)
	route("POST", "/workflows/{workflow}/start", scopeRun, c.start)
	route("POST", "/runs/{run}/rerun", scopeRun, c.rerun)
	route("POST", "/runs/{run}/fix", scopeRun, c.fix)
	route("POST", "/runs/{run}/findings/{key}/dismiss", scopeAnswer, c.dismiss)
	route("POST", "/runs/{run}/findings/{key}/restore", scopeAnswer, c.restore)
	route("POST", "/requests/{request}", scopeAnswer, c.answer)
	route("POST", "/runs/{run}/resume", scopeRun, c.resume)
	route("POST", "/runs/{run}/cancel", scopeRun, c.cancel)
	// The sign-in form is posted to whichever page showed it.
	route("", "/", "", func(visit) (page, error) { return page{}, fmt.Errorf("this page was %w", journal.ErrNotFound) })

	assets := http.FileServerFS(static)
	return secure(func(w http.ResponseWriter, r *http.Request) {
		base, _ := splitBase(r.URL.Path)
		switch {
		case strings.HasPrefix(r.URL.Path, "/static/"):
			assets.ServeHTTP(w, r)
		case r.URL.Path == signOutPath && r.Method == http.MethodPost:
			c.signOut(w, r)
		case base == "" || r.URL.Query().Has("token"):
			c.signIn(w, r)
		default:
			pages.ServeHTTP(w, r)
		}
	})
}

// secure sets the headers of every reply, and refuses a form that another
// origin sent. Another port of the same host is another origin.
func secure(next http.HandlerFunc) http.Handler {
	guarded := http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		guarded.ServeHTTP(w, r)
	})
}

// A visit is a request from someone who has signed in.
type visit struct {
	viewer
	*http.Request
}

// A handler says what to show, or where to go next.
type handler func(visit) (page, error)

// handle serves h to those who have scope, or to all who signed in if it is empty.
func (c *console) handle(scope string, h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v, ok := c.viewerOf(r)
		if !ok {
			c.signIn(w, r)
			return
		}
		if scope != "" && !v.Can(scope) {
			c.render(w, r, v, lacks(v, scope))
			return
		}
		if err := readForm(w, r); err != nil {
			c.render(w, r, v, problem(http.StatusBadRequest, err.Error()))
			return
		}
		var p page
		err := c.checkProject(r)
		if err == nil {
			p, err = h(visit{v, r})
		}
		switch {
		case err != nil:
			c.render(w, r, v, problem(c.Explain(err)))
		case p.file != nil:
			sendFile(w, r, p.file)
		case p.redirect != "":
			redirect(w, v.Base+p.redirect)
		case !v.Can(scopeRead) && p.template != "problem": // as when a form comes back on its page
			c.render(w, r, v, lacks(v, scopeRead))
		default:
			c.render(w, r, v, p)
		}
	}
}

// readForm takes the body of someone who has signed in. Only a form with files may be as large as an input.
func readForm(w http.ResponseWriter, r *http.Request) error {
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/form-data") {
		r.Body = http.MaxBytesReader(w, r.Body, engine.MaxInput)
		return r.ParseMultipartForm(engine.MaxInput)
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	return r.ParseForm()
}

func lacks(v viewer, scope string) page {
	return problem(http.StatusForbidden, fmt.Sprintf("the token of %s lacks the scope %q", v.Name, scope))
}

// ours narrows q to the server's project. A store may hold others, and a token is for one.
func (c *console) ours(q journal.Query) journal.Query {
	q.Project = c.Runtime.Project().Dir()
	return q
}

// checkProject refuses an address that names another project's run or request.
func (c *console) checkProject(r *http.Request) error {
	q := journal.Query{Run: r.PathValue("run"), Request: r.PathValue("request"), Limit: 1}
	if q.Run+q.Request == "" {
		return nil
	}
	found, err := c.List(r.Context(), q)
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("%q: %w", q.Run+q.Request, journal.ErrNotFound)
	}
	return err
}

func problem(status int, message string) page {
	return page{template: "problem", status: status, Title: http.StatusText(status), Data: message}
}

func refuse(format string, args ...any) error {
	return &engine.RefusedError{Err: fmt.Errorf(format, args...)}
}
