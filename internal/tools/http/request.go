package http

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/convoke/convoke/internal/define/openapi"
	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/tools"
)

// An endpoint is one request of a tool, ready for its arguments.
type endpoint struct {
	// real has the values of its variables. shown has their names instead, and is
	// what previews and errors quote.
	real, shown template
	name        string // of the tool
	writes      bool
	wantsJSON   bool
}

// A template is a request together with its service.
type template struct {
	spec.Request
	// base comes before the path, and baseQuery before the query.
	base, baseQuery string
	headers         map[string]string
}

// prepare fills in the variables of a request and of its service.
func prepare(r *spec.Request, services map[string]spec.Service, v *tools.Variables) (*endpoint, error) {
	service, ok := services[r.Service]
	e := &endpoint{shown: template{Request: *r}, real: template{Request: *r, headers: v.ExpandAll(service.Headers)}}
	e.real.Path = nil
	for _, part := range r.Path {
		e.real.Path = append(e.real.Path, part.Rewrite(v.Expand))
	}
	e.real.Headers = rewrite(r.Headers, v.Expand)
	e.real.Body = r.Body.Rewrite(v.Expand)
	// A query is written with its escapes, and each value is escaped again when it is sent.
	e.shown.Query = rewrite(r.Query, unescape)
	e.real.Query = rewrite(e.shown.Query, v.Expand)

	base, err := url.Parse(strings.TrimSpace(v.Expand(service.URL)))
	switch {
	case !ok:
		return e, errors.New("config.yaml no longer says where it sends its request, or has changed since `convoke trust`")
	case v.Err != nil:
		return e, v.Err
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return e, fmt.Errorf("%s does not give a URL that starts with http:// or https://", service.URL)
	}
	e.real.baseQuery = base.RawQuery
	base.RawQuery = ""
	base.ForceQuery = false
	base.Fragment = ""
	if len(r.Path) > 0 {
		base.Path = strings.TrimSuffix(base.Path, "/")
		base.RawPath = strings.TrimSuffix(base.RawPath, "/")
	}
	e.real.base = base.String()
	e.shown.base = base.Redacted()
	return e, nil
}

func rewrite(params []spec.Param, change func(string) string) []spec.Param {
	params = slices.Clone(params)
	for i, p := range params {
		params[i].Value = p.Value.Rewrite(change)
	}
	return params
}

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

// A message is a request with its arguments in place.
type message struct {
	method, url string
	header      http.Header
	body        []byte
}

func (m message) setDefault(header, value string) {
	if m.header.Get(header) == "" {
		m.header.Set(header, value)
	}
}

// String returns the method, the URL and the body.
func (m message) String() string {
	return strings.TrimSpace(m.method + " " + m.url + " " + string(m.body))
}

func (t template) fill(vars map[string]any) (message, error) {
	m := message{method: t.Method}
	path, err := t.fillPath(vars)
	if err != nil {
		return m, err
	}
	query, err := t.fillQuery(vars)
	if err != nil {
		return m, err
	}
	m.url = strings.TrimSuffix(t.base+path+"?"+query, "?")
	if m.header, err = t.fillHeaders(vars); err != nil {
		return m, err
	}
	body, err := t.Body.Eval(vars)
	if err != nil || body == nil {
		return m, err
	}
	var mediaType string
	m.body, mediaType, err = t.encodeBody(withoutAbsent(body, t.Body.Source()))
	m.header.Set("Content-Type", mediaType)
	return m, err
}

func (t template) fillPath(vars map[string]any) (string, error) {
	var path strings.Builder
	for i, part := range t.Path {
		value, err := part.Eval(vars)
		if err != nil {
			return "", err
		}
		source := expr.Text(part.Source())
		if !strings.HasPrefix(source, "${{") {
			path.WriteString(escapeWritten(expr.Text(value)))
			continue
		}
		text, err := joined(listed(value, t.PathStyles[i]), ",")
		if err != nil {
			return "", err
		}
		// Some servers read an escaped slash as a slash, so no piece between slashes may climb.
		climbs := slices.ContainsFunc(strings.FieldsFunc(text, func(r rune) bool { return r == '/' || r == '\\' }), isDots)
		if text == "" || climbs {
			return "", fmt.Errorf("%s is %q, which would lead to another path. Nothing was sent", source, text)
		}
		path.WriteString(escape(text))
	}
	return path.String(), nil
}

func isDots(segment string) bool { return segment == "." || segment == ".." }

// escape leaves only letters, digits and -._~ as they are. So a value cannot
// become a delimiter, such as the colon in /orders/7:cancel.
func escape(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

// escapeWritten escapes what a path cannot hold, and keeps its slashes and its own escapes.
func escapeWritten(path string) string {
	var b strings.Builder
	for i := range len(path) {
		_, err := url.PathUnescape(path[i:min(i+3, len(path))])
		if path[i] == '%' && err == nil || strings.IndexByte("/:@!$&'()*+,;=", path[i]) >= 0 {
			b.WriteByte(path[i])
		} else {
			b.WriteString(escape(path[i : i+1]))
		}
	}
	return b.String()
}

func (t template) fillQuery(vars map[string]any) (string, error) {
	var all fields
	for _, p := range t.Query {
		value, err := p.Value.Eval(vars)
		if err != nil {
			return "", err
		}
		if err := all.add(p.Name, value, p.Style); err != nil {
			return "", err
		}
	}
	return strings.Trim(t.baseQuery+"&"+all.encode(), "&"), nil
}

func (t template) fillHeaders(vars map[string]any) (http.Header, error) {
	header := http.Header{"User-Agent": {"convoke"}}
	for _, p := range t.Headers {
		value, err := p.Value.Eval(vars)
		if err != nil {
			return nil, err
		}
		if value == nil {
			continue
		}
		text, err := joined(listed(value, p.Style), ",")
		if err != nil {
			return nil, err
		}
		header.Set(p.Name, text)
	}
	for name, value := range t.headers {
		header.Set(name, strings.TrimSpace(value)) // a key that was read from a file may end its line
	}
	for name, values := range header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(values[0]) {
			return nil, fmt.Errorf("the header %s cannot hold a line break or a control character. Nothing was sent", name)
		}
	}
	return header, nil
}

// joined returns a value as text. The items of a list are joined by sep, so none may hold it.
func joined(value any, sep string) (string, error) {
	switch value := value.(type) {
	case nil:
		return "", nil
	case []any:
		texts := make([]string, len(value))
		for i, item := range value {
			texts[i] = expr.Text(item)
			if strings.Contains(texts[i], sep) {
				return "", fmt.Errorf("the item %q holds %q, so the service would read it as several. Nothing was sent", texts[i], sep)
			}
		}
		return strings.Join(texts, sep), nil
	}
	return expr.Text(value), nil
}

// listed returns an object as a list, if its style writes it in one parameter, as in R,100,G,200.
// Any other value stays as it is.
func listed(value any, style openapi.Style) any {
	object, isObject := value.(map[string]any)
	if !isObject || separator(style) == "" {
		return value
	}
	var items []any
	for _, key := range slices.Sorted(maps.Keys(object)) {
		switch {
		case object[key] == nil:
		case style == openapi.Pairs:
			items = append(items, key+"="+expr.Text(object[key]))
		default:
			items = append(items, key, object[key])
		}
	}
	return items
}

func separator(style openapi.Style) string {
	switch style {
	case openapi.Commas, openapi.Pairs:
		return ","
	case openapi.Spaces:
		return " "
	case openapi.Pipes:
		return "|"
	case openapi.Repeated, openapi.Indexed:
	}
	return ""
}
