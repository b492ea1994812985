package openapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/convoke/convoke/internal/text"
)

// BodyArg is the argument that holds a request's body.
const BodyArg = "body"

const (
	maxDescription = 1 << 10
	maxArgName     = 60
)

// An Operation is one method of one path.
type Operation struct {
	// Name is its operationId, or else its method and path, in plain characters.
	// No other operation of the document has it.
	Name   string
	Method string

	route  string
	item   *openapi3.PathItem
	source *openapi3.Operation
}

// A Tool says how an operation is called.
type Tool struct {
	Description string
	// Args is the JSON Schema of the arguments: each parameter, and [BodyArg].
	Args json.RawMessage
	// Output works out the JSON Schema of a successful reply, which only a step
	// needs. It is nil if the reply is not JSON.
	Output func() json.RawMessage
	// Path is the route, such as /orders/{id}, cut into its text and its parameters.
	Path    []Param
	Query   []Param
	Headers []Param
	// BodyType is the media type of the body, or empty if there is none.
	BodyType string
	// FormStyles has the style of each field of a form, unless that is [Repeated].
	FormStyles map[string]Style
}

// A Param is a place in a request, and the argument that fills it. In a path,
// one without an Arg is the text in Name.
type Param struct {
	Name  string
	Arg   string
	Style Style
}

// A Style says how a list or an object is written in a request.
type Style string

// The styles, with what each makes of a list named a. One with a separator
// writes an object as a list of its keys and values.
const (
	Repeated Style = ""         // a=1&a=2
	Commas   Style = "commas"   // a=1,2
	Spaces   Style = "spaces"   // a=1%202
	Pipes    Style = "pipes"    // a=1|2
	Indexed  Style = "brackets" // a[0]=1&a[1]=2
	Pairs    Style = "pairs"    // 1,2 in a path or a header, where an object is x=1,y=2
)

// Tool works out how the operation is called. given reports whether the user's
// settings fill a header or a query parameter, which is then no argument.
func (o *Operation) Tool(given func(in, name string) bool) (Tool, error) {
	b := builder{taken: names{}, args: openapi3.NewObjectSchema().WithoutAdditionalProperties()}
	b.Description = o.description()
	if err := b.addBody(o.source.RequestBody); err != nil {
		return Tool{}, err
	}
	params := o.parameters()
	b.addPath(o.route, params)
	for _, p := range params {
		switch {
		case given(p.In, p.Name):
		case p.In == openapi3.ParameterInQuery:
			b.addQuery(p)
		case p.In == openapi3.ParameterInHeader && !isOwnHeader(p.Name):
			b.Headers = append(b.Headers, Param{Name: p.Name, Arg: b.addArg(p.Name, p.Required, schemaOf(p)), Style: simpleStyle(p)})
		}
	}
	b.Args = convert(b.args, request)
	if reply := o.reply(); reply != nil {
		b.Output = func() json.RawMessage { return convert(reply, response) }
	}
	return b.Tool, nil
}

func (o *Operation) description() string {
	s := o.source
	about := strings.TrimSpace(s.Summary + "\n" + strings.TrimPrefix(s.Description, s.Summary))
	route := o.Method + " " + o.route
	if s.Deprecated {
		route += " (deprecated)"
	}
	return strings.TrimSpace(text.Clip(about, maxDescription) + "\n" + route)
}

// parameters returns the operation's own, and those of its path that they do not replace.
func (o *Operation) parameters() (all []*openapi3.Parameter) {
	for _, ref := range slices.Concat(o.source.Parameters, o.item.Parameters) {
		if ref == nil || ref.Value == nil {
			continue
		}
		same := func(p *openapi3.Parameter) bool { return p.In == ref.Value.In && p.Name == ref.Value.Name }
		if !slices.ContainsFunc(all, same) {
			all = append(all, ref.Value)
		}
	}
	return all
}

// isOwnHeader reports whether a header is for Convoke or its user to set, and never for a model.
func isOwnHeader(name string) bool {
	return slices.Contains([]string{"accept", "authorization", "content-length", "content-type", "cookie", "host", "idempotency-key"}, strings.ToLower(name))
}

// reply returns the schema of a successful reply, or nil if none is JSON.
func (o *Operation) reply() *openapi3.Schema {
	var replies openapi3.SchemaRefs
	responses := o.source.Responses.Map()
	for _, status := range slices.Sorted(maps.Keys(responses)) {
		r := responses[status]
		succeeds := strings.HasPrefix(status, "2") || status == "default" && len(responses) == 1
		if !succeeds || r == nil || r.Value == nil {
			continue
		}
		if mediaType := preferred(r.Value.Content); IsJSON(mediaType) || mediaType == "*/*" && !isText(r.Value.Content[mediaType]) {
			replies = append(replies, contentSchema(r.Value.Content[mediaType]).NewRef())
		}
	}
	if replies == nil {
		return nil
	}
	return &openapi3.Schema{AnyOf: replies}
}

// The media types of forms.
const (
	Form      = "application/x-www-form-urlencoded"
	Multipart = "multipart/form-data"
)

// Essence returns a media type in lower case, without its parameters.
func Essence(mediaType string) string {
	mediaType, _, _ = strings.Cut(mediaType, ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

// IsJSON reports whether a media type is a kind of JSON.
func IsJSON(mediaType string) bool {
	return strings.HasSuffix(Essence(mediaType), "/json") || strings.HasSuffix(Essence(mediaType), "+json")
}

// preferred returns the media type that is easiest to get right, or "" if there is none.
func preferred(content openapi3.Content) string {
	const otherJSON = "*/*+json"
	order := []string{"application/json", "application/merge-patch+json", otherJSON, "*/*", Form, Multipart}
	rank := func(mediaType string) int {
		e := Essence(mediaType)
		if IsJSON(e) && !slices.Contains(order, e) {
			e = otherJSON
		}
		if i := slices.Index(order, e); i >= 0 {
			return i
		}
		return len(order)
	}
	if len(content) == 0 {
		return ""
	}
	return slices.MinFunc(slices.Sorted(maps.Keys(content)), func(a, b string) int { return rank(a) - rank(b) })
}

func contentSchema(m *openapi3.MediaType) *openapi3.Schema {
	if m == nil {
		return &openapi3.Schema{}
	}
	return value(m.Schema)
}

func isText(m *openapi3.MediaType) bool { return contentSchema(m).Type.Is("string") }

// schemaOf returns the schema of a parameter, with the parameter's description.
func schemaOf(p *openapi3.Parameter) *openapi3.Schema {
	s := *value(p.Schema)
	if len(p.Content) > 0 { // its value is a document, such as JSON, in one text
		s = *openapi3.NewStringSchema()
		s.Format = preferred(p.Content)
	}
	s.Description = cmp.Or(p.Description, s.Description)
	return &s
}

// A builder gathers a tool's arguments.
type builder struct {
	Tool
	args  *openapi3.Schema
	taken names
}

// addArg adds an argument for the parameter of this name, and returns what it is called.
func (b *builder) addArg(name string, required bool, s *openapi3.Schema) string {
	name = cmp.Or(plainName(name), "value")
	name = b.taken.add(name[:min(len(name), maxArgName)])
	own := *s
	own.ReadOnly = false // a parameter often shares its schema with a field of the reply
	b.args.Properties[name] = own.NewRef()
	if required {
		b.args.Required = append(b.args.Required, name)
	}
	return name
}

func (b *builder) addPath(route string, params []*openapi3.Parameter) {
	route, _, _ = strings.Cut(route, "#") // some documents tell operations on one path apart like this
	route, fixed, _ := strings.Cut(route, "?")
	for pair := range strings.SplitSeq(fixed, "&") {
		if pair != "" && !strings.Contains(pair, "{") {
			b.Query = append(b.Query, Param{Name: pair})
		}
	}
	for route = "/" + strings.TrimPrefix(route, "/"); route != ""; {
		written, rest, found := strings.Cut(route, "{")
		b.Path = append(b.Path, Param{Name: written})
		if !found {
			return
		}
		var name string
		name, route, _ = strings.Cut(rest, "}")
		declared := openapi3.NewPathParameter(name).WithSchema(openapi3.NewStringSchema()) // in case the document forgot it
		for _, p := range params {
			if p.In == openapi3.ParameterInPath && p.Name == name {
				declared = p
			}
		}
		b.Path = append(b.Path, Param{Name: name, Arg: b.addArg(name, true, schemaOf(declared)), Style: simpleStyle(declared)})
	}
}

// simpleStyle returns how an object is written in a path or a header. Other values need no style there.
func simpleStyle(p *openapi3.Parameter) Style {
	switch {
	case !flatten(schemaOf(p)).Type.Includes("object"):
		return ""
	case p.Explode != nil && *p.Explode:
		return Pairs
	}
	return Commas
}

// styleOf returns how a list is written. extensions may hold its format in Swagger 2.
func styleOf(method *openapi3.SerializationMethod, extensions map[string]any) Style {
	format := extensions[listFormat]
	switch {
	case method.Style == openapi3.SerializationDeepObject:
		return Indexed
	case format == "multi", format == nil && method.Explode:
		return Repeated
	case format == "ssv", method.Style == openapi3.SerializationSpaceDelimited:
		return Spaces
	case format == "pipes", method.Style == openapi3.SerializationPipeDelimited:
		return Pipes
	}
	return Commas
}

func (b *builder) addQuery(p *openapi3.Parameter) {
	s := schemaOf(p)
	method, _ := p.SerializationMethod() // it fails only for an unknown place
	style := styleOf(method, p.Extensions)
	if fields := flatten(s); style == Repeated && fields.Type.Is("object") {
		// Each field is a parameter of its own. One that is not declared could be any other parameter.
		for _, name := range slices.Sorted(maps.Keys(fields.Properties)) {
			required := p.Required && slices.Contains(fields.Required, name)
			b.Query = append(b.Query, Param{Name: name, Arg: b.addArg(name, required, value(fields.Properties[name]))})
		}
		return
	}
	b.Query = append(b.Query, Param{Name: p.Name, Arg: b.addArg(p.Name, p.Required, s), Style: style})
}

func (b *builder) addBody(ref *openapi3.RequestBodyRef) error {
	if ref == nil || ref.Value == nil || len(ref.Value.Content) == 0 {
		return nil
	}
	b.BodyType = preferred(ref.Value.Content)
	content := ref.Value.Content[b.BodyType]
	s := *flatten(contentSchema(content))
	switch essence := Essence(b.BodyType); {
	case essence == "*/*", essence == "application/*+json":
		b.BodyType = "application/json"
	case IsJSON(essence):
	case essence == Form, essence == Multipart:
		if err := b.asForm(&s, content); err != nil {
			return err
		}
	default:
		s = *openapi3.NewStringSchema()
		s.Format = essence
	}
	s.Description = cmp.Or(s.Description, ref.Value.Description)
	b.addArg(BodyArg, ref.Value.Required, &s)
	return nil
}

// asForm takes the files out of a form's schema, and notes how its fields are sent.
func (b *builder) asForm(s *openapi3.Schema, content *openapi3.MediaType) error {
	s.Properties = maps.Clone(s.Properties)
	b.FormStyles = map[string]Style{}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		field := value(s.Properties[name])
		extensions := field.Extensions
		if field.Items != nil {
			field = value(field.Items)
		}
		if field.Format == "binary" || field.ContentMediaType == "application/octet-stream" {
			if slices.Contains(s.Required, name) {
				return fmt.Errorf("it uploads the file %q, which an http tool cannot do", name)
			}
			delete(s.Properties, name)
		}
		if style := styleOf(content.Encoding[name].SerializationMethod(), extensions); style != Repeated {
			b.FormStyles[name] = style
		}
	}
	return nil
}
