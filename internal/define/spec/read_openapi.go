package spec

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/define/openapi"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/text/glob"
	"github.com/convoke/convoke/tool"
)

const (
	// maxDocument bounds each file of an OpenAPI document. GitHub's has about 12 MB.
	maxDocument = 32 << 20
	// manyTools is the most that OpenAI takes in one request.
	manyTools = 128
)

// APIService returns the key in [Config.Services] of the OpenAPI entry of this name.
func APIService(name string) string { return "openapi/" + name }

// apis returns the key openapi of config.yaml.
func (r reader) apis(s *Settings) key {
	type entry struct {
		OpenAPI
		Service
	}
	name := r.toolName().then(func(n *node, name *string) {
		if strings.Contains(*name+"_", "__") || reserved(*name+"__") || *name == "a2a" {
			r.errorf(n.Pos, "Give it another name.", "the tools of %q could pass for others", *name)
		}
	})
	var entries map[string]entry
	return named(r, &entries, name, object(r, "an OpenAPI service", func(e *entry) keys {
		return keys{
			"spec":       use(unread(ofType("string")), func(n *node) { r.findDocument(n, &e.OpenAPI) }).required().doc("The path of its OpenAPI or Swagger document."),
			"url":        to(&e.URL, r.serviceURL()).required().doc("What comes before each path of the document."),
			"headers":    r.headers(&e.Headers),
			"risk":       named(r, &e.Risk, r.text(), r.risk()).doc("A risk for each glob over the operations' names."),
			"idempotent": to(&e.Idempotent, eachWord(r, r.text())).doc("The operations whose calls with one idempotency key have one effect."),
			"timeout":    to(&e.Timeout, r.duration()),
		}
	})).then(func(*node) {
		for name, e := range entries {
			s.APIs[name] = &e.OpenAPI
			s.Config.setService(APIService(name), e.Service)
		}
	})
}

// findDocument finds the file that n names, and leaves it unread.
func (r reader) findDocument(n *node, api *OpenAPI) {
	if strings.Contains(r.textOf(n), "://") {
		r.errorf(n.Pos, "Save the document in the project, and give its path. Then your tools change only when you say so.", "spec must be a file, not a URL")
		return
	}
	file, found := r.nearby(n.text)
	if !found {
		r.errorf(n.Pos, "Give its path from this file's folder, or from the project's root. It must be inside the project.", "there is no file %q", n.text)
		return
	}
	api.File = file
	api.at = n.Pos
	api.Document = sync.OnceValues(func() (*openapi.Document, error) {
		return openapi.Load(file.Path, func(path string) (string, error) {
			if !fs.ValidPath(path) {
				return "", fmt.Errorf("it refers to %s, which is outside the project", path)
			}
			return File{FS: file.FS, Path: path}.textUpTo(maxDocument)
		})
	})
}

// openAPIs puts the operations of each service that a pattern may mean in the
// toolbox, in place of the entry that stood for them.
func (l *linker) openAPIs(pattern string) {
	for _, name := range slices.Sorted(maps.Keys(l.Settings.APIs)) {
		api := l.Settings.APIs[name]
		if !l.tools[name].server || api.Document == nil || !mayStartWith(strings.ToLower(pattern), strings.ToLower(name)+"__") {
			continue
		}
		doc, err := api.Document()
		if err != nil {
			problem, hint, _ := strings.Cut(err.Error(), "\n  ")
			l.errorf(api.at, hint, "cannot use %s: %s", api.File, problem)
			continue
		}
		delete(l.tools, name)
		for _, op := range doc.Operations {
			if _, taken := l.tools[name+"__"+op.Name]; !taken { // a tool that the user wrote out wins
				l.tools[name+"__"+op.Name] = toolInfo{api: name, operation: op}
			}
		}
		l.checkAPI(name, doc)
	}
}

// checkAPI reports settings that do not fit the document.
func (l *linker) checkAPI(name string, doc *openapi.Document) {
	api := l.Settings.APIs[name]
	var names []string
	for _, op := range doc.Operations {
		names = append(names, op.Name)
	}
	for _, pattern := range slices.Concat(slices.Sorted(maps.Keys(api.Risk)), api.Idempotent) {
		if !slices.ContainsFunc(names, func(op string) bool { return glob.MatchName(pattern, op) }) {
			l.errorf(api.at, suggest(pattern, names), "%s has no operation %q", api.File, pattern)
		}
	}
	given, _ := url.Parse(l.Settings.Config.Services[APIService(name)].URL)
	own, _ := url.Parse(doc.Server)
	if given != nil && own != nil && given.Host != "" && given.Path == "" && strings.Trim(own.Path, "/") != "" {
		l.warnf(api.at, "Add that to url. If the service has no such prefix, end url with a /.", "the paths of %s come after %s, and url has no path", api.File, own.Path)
	}
}

// declareOperations makes a tool of each operation that a pattern means. That is
// done only for those that the run can call, as a document may have a thousand.
func (l *linker) declareOperations(pattern string) {
	names := slices.DeleteFunc(l.tools.matching(pattern), func(name string) bool { return l.tools[name].operation == nil })
	if len(names) > manyTools {
		l.warnf(l.Settings.APIs[l.tools[names[0]].api].at, "Each is described in every request, and OpenAI takes 128 at most. List those that the agent needs.",
			"%s gives an agent %d tools", pattern, len(names))
	}
	for _, name := range names {
		l.declareOperation(name)
	}
}

func (l *linker) declareOperation(name string) {
	info := l.tools[name]
	api := l.Settings.APIs[info.api]
	op := info.operation
	t, err := op.Tool(l.Settings.Config.Services[APIService(info.api)].gives)
	var args *expr.Contract
	if err == nil {
		args, err = expr.FromSchema(t.Args)
	}
	if err != nil {
		l.warnf(api.at, "", "%s is left out: %v", name, err)
		delete(l.tools, name)
		return
	}
	c := &Command{
		Description: t.Description, Args: args, Outside: true, Timeout: api.Timeout,
		HTTP:       operationRequest(APIService(info.api), op.Method, t),
		Risk:       RiskOf(api.Risk, op.Name),
		Idempotent: slices.ContainsFunc(api.Idempotent, func(pattern string) bool { return glob.MatchName(pattern, op.Name) }),
	}
	if c.HTTP.Reads() {
		c.Risk = cmp.Or(c.Risk, tool.Read)
	}
	if t.Output != nil {
		// The document's word serves to check expressions. A reply that differs from it is
		// still taken, since to refuse one would fail a run whose write has been made.
		c.Output = expr.FromType(expr.Any())
	}
	l.tools[name] = toolInfo{args: args.Type(), output: plainText(), reply: t.Output}
	l.program.Commands[name] = c
}

// gives reports whether the service's settings fill a header or a parameter of the query.
func (s Service) gives(in, name string) bool {
	if in == "header" {
		return slices.ContainsFunc(slices.Collect(maps.Keys(s.Headers)), func(header string) bool { return strings.EqualFold(header, name) })
	}
	_, query, _ := cutWritten(s.URL, "?")
	return in == "query" && strings.Contains("&"+query, "&"+name+"=")
}

func operationRequest(service, method string, t openapi.Tool) *Request {
	arg := func(name string) *expr.Template { return mustTemplate(`${{ args["` + name + `"] }}`) } // the name is plain
	params := func(all []openapi.Param) (out []Param) {
		for _, p := range all {
			if p.Arg != "" {
				out = append(out, Param{Name: p.Name, Value: arg(p.Arg), Style: p.Style})
			} else {
				name, value, _ := strings.Cut(p.Name, "=")
				out = append(out, Param{Name: unescape(name), Value: mustTemplate(value)})
			}
		}
		return out
	}
	req := &Request{Service: service, Method: method, Query: params(t.Query), Headers: params(t.Headers), BodyType: t.BodyType, FormStyles: t.FormStyles}
	req.PathStyles = map[int]openapi.Style{}
	for i, part := range t.Path {
		if part.Style != "" {
			req.PathStyles[i] = part.Style
		}
		if part.Arg != "" {
			req.Path = append(req.Path, arg(part.Arg))
		} else {
			req.Path = append(req.Path, mustTemplate(part.Name)) // it has no braces, and so no expression or variable
		}
	}
	if t.BodyType != "" {
		req.Body = arg(openapi.BodyArg)
	}
	return req
}
