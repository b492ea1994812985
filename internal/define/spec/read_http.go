package spec

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/convoke/convoke/internal/define/openapi"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/tool"
)

// requestKeys are those of an HTTP request. Most become templates afterwards,
// when the tool's contracts are known.
func (r reader) requestKeys(method *string) keys {
	return keys{
		"method":  to(method, oneOf(r, "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")).doc("GET by default."),
		"url":     later(ofType("string")).required().doc("An expression may fill a segment of its path, or a value of its query."),
		"headers": later(r.headers(new(map[string]string)).shape),
		"body":    later(shape{}).doc("Sent as JSON, unless a Content-Type header says otherwise."),
	}
}

func (r reader) requestShape() shape {
	return shape{name: "request", keys: func() keys { return r.requestKeys(new(string)) }}
}

// headers returns a key whose value is a map of headers.
func (r reader) headers(dst *map[string]string) key {
	return named(r, dst, r.text().then(r.checkHeader), r.anyScalar())
}

func (r reader) checkHeader(n *node, name *string) {
	if !httpguts.ValidHeaderFieldName(*name) || strings.EqualFold(*name, "Host") {
		r.errorf(n.Pos, "", "%q cannot be set as a header", *name)
	}
}

// finishHTTP reads the requests of the tool at n.
func (r reader) finishHTTP(n *node, c *toolEntry, args, result *expr.Type) {
	for _, name := range []string{"run", "env", "format", "outside"} {
		if other := n.get(name); other != nil {
			r.errorf(other.Pos, "", `a tool with "http" cannot have %q`, name)
		}
	}
	c.Outside = true
	c.HTTP, c.service = r.request(n.get("http"), scope{"args": args, "idempotency_key": expr.String()})
	if c.HTTP.Reads() {
		c.Risk = cmp.Or(c.Risk, tool.Read)
	}
	if len(args.Fields) > 0 && !n.get("http").computes() {
		r.errorf(n.get("http").Pos, `Use them in its url, or write body: "${{ args }}".`, "this request would send none of the tool's args")
	}
	if undo := n.get("undo"); undo != nil {
		c.HTTPUndo, c.undoService = r.request(undo, scope{"args": args, "result": result, "idempotency_key": expr.String()})
	}
}

// computes reports whether there is an expression anywhere in n.
func (n *node) computes() bool {
	return strings.Contains(n.text, "${{") || slices.ContainsFunc(n.items, (*node).computes)
}

// request reads {method, url, headers, body}. What no call can change, and may be
// a credential, goes to the service.
func (r reader) request(n *node, vars scope) (*Request, Service) {
	req := &Request{Method: "GET", BodyType: "application/json"}
	service := Service{Headers: map[string]string{}}
	r.readKeys(n, "a request", r.requestKeys(&req.Method))
	if address := n.get("url"); address != nil && r.is(address, scalar) {
		r.typeOf(address, r.template().read(address), vars)
		service.URL = r.address(address, req)
	}
	if headers := n.get("headers"); headers != nil {
		r.headers(new(map[string]string)).read(headers)
		for i, name := range headers.keys {
			switch value := headers.items[i]; {
			case strings.EqualFold(name.text, "Content-Type"):
				req.BodyType = value.text
			case value.computes():
				t := r.template().read(value)
				r.typeOf(value, t, vars)
				req.Headers = append(req.Headers, Param{Name: name.text, Value: t})
			default:
				service.Headers[name.text] = value.text
			}
		}
	}
	if body := n.get("body"); body != nil {
		req.Body = r.template().read(body)
		r.checkBody(body, req, r.typeOf(body, req.Body, vars))
	}
	return req, service
}

// checkBody refuses a body in which an argument could become more than one value.
func (r reader) checkBody(n *node, req *Request, got *expr.Type) {
	parts := expr.Split(strings.TrimSpace(n.text))
	isText := n.form == scalar && (len(parts) != 1 || !n.computes())
	switch essence := openapi.Essence(req.BodyType); {
	case req.Reads():
		r.errorf(n.Pos, `Set "method".`, "a %s request cannot have a body", req.Method)
	case openapi.IsJSON(essence), essence == openapi.Form, essence == openapi.Multipart:
		if isText {
			r.errorf(n.Pos, `Write it as a map, as in {id: "${{ args.id }}"}. To send text, set a Content-Type header.`, "this body is text, and would be sent as one string")
		}
	case isText && n.computes() && essence != "text/plain":
		r.errorf(n.Pos, "Make the whole body one argument, or send JSON.", "an argument could change the meaning of the %s around it", essence)
	default:
		r.expect(n, "a body of "+essence, got, expr.String())
	}
}

// address reads a request's URL. It adds the path and the query to req, and
// returns what comes before them.
func (r reader) address(n *node, req *Request) (origin string) {
	text := strings.TrimSpace(n.text)
	start := 0
	if scheme, _, found := cutWritten(text, "/"); found && strings.HasSuffix(scheme, ":") {
		start = min(len(scheme)+len("//"), len(text))
	}
	host, _, _ := cutWritten(text[start:], "/?")
	origin = text[:start+len(host)]
	if strings.Contains(origin, "${{") {
		r.errorf(n.Pos, "An expression can stand only after the first / of the path.", "a request's host must be written out, or come from a ${VAR}")
		return origin
	}
	r.serviceURL().read(&node{Pos: n.Pos, form: scalar, text: origin})
	if _, _, found := cutWritten(text, "#"); found {
		r.errorf(n.Pos, "For the character itself, write %23.", "a request's URL cannot have a #")
	}
	path, query, _ := cutWritten(text[len(origin):], "?")
	for _, part := range expr.Split(path) {
		req.Path = append(req.Path, mustTemplate(part))
	}
	for query != "" {
		var pair string
		pair, query, _ = cutWritten(query, "&")
		name, value, _ := cutWritten(pair, "=")
		if strings.Contains(name, "${") {
			r.errorf(n.Pos, "Write it as in ?q=${{ args.q }}.", "the name of a query's parameter must be written out")
		}
		if name != "" {
			req.Query = append(req.Query, Param{Name: unescape(name), Value: mustTemplate(value)})
		}
	}
	return origin
}

// serviceURL is a URL in which there may be variables.
func (r reader) serviceURL() syntax[string] {
	return fromText(func(n *node) string {
		if strings.Contains(n.text, "${") {
			return n.text // it can be checked only once its variables are filled in
		}
		return r.url().read(n)
	})
}

// cutWritten cuts text at the first of these characters that is in no ${{ }} and no ${VAR}.
func cutWritten(text, chars string) (before, after string, found bool) {
	offset := 0
	for _, part := range expr.Split(text) {
		for i := 0; i < len(part) && !strings.HasPrefix(part, "${{"); i++ {
			if strings.HasPrefix(part[i:], "${") {
				i += max(strings.IndexByte(part[i:], '}'), 0)
			} else if strings.IndexByte(chars, part[i]) >= 0 {
				return text[:offset+i], text[offset+i+1:], true
			}
		}
		offset += len(part)
	}
	return text, "", false
}

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

// mustTemplate is for a text whose faults have been reported, or that has none.
func mustTemplate(text string) *expr.Template {
	t, _ := expr.ParseTemplate(text)
	return t
}
