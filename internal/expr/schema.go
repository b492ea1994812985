package expr

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/convoke/convoke/internal/text"
)

const maxSchema = 1 << 20

// A shape is a compiled schema. Every value is checked against its Type, whose
// errors name the path and the likely fix. Keywords that a Type cannot express,
// such as pattern and oneOf, are left to a library.
type shape struct {
	typ       *Type
	rest      *jsonschema.Resolved // nil if typ says it all
	multiples multiples
}

func appendSchema(b []byte, t *Type) []byte {
	switch t.Kind {
	case KindAny:
		return append(b, "{}"...)
	case KindList:
		b = appendSchema(append(b, `{"type":"array","items":`...), t.Elem.known())
		if t.Max > 0 {
			b = fmt.Appendf(b, `,"maxItems":%d`, t.Max)
		}
	case KindObject:
		b = append(b, `{"type":"object","properties":{`...)
		required := []string{}
		for i, f := range t.Fields {
			if i > 0 {
				b = append(b, ',')
			}
			b = appendSchema(append(b, encode(f.Name)+":"...), f.Type.known())
			if !f.Optional {
				required = append(required, f.Name)
			}
		}
		b = fmt.Appendf(b, `},"required":%s,"additionalProperties":%t`, encode(required), t.Open)
	default:
		b = fmt.Appendf(b, `{"type":%q`, t.Kind)
		if len(t.Enum) > 0 {
			b = append(b, `,"enum":`+encode(t.Enum)...)
		}
	}
	return append(b, '}')
}

// A node is a part of a schema: its keys in order, or else a leaf.
type node struct {
	keys  []string
	parts map[string]*node
	leaf  any // a list's items are *node
}

func readNode(d *json.Decoder, depth int) (*node, error) {
	if depth > 2*maxDepth+2 {
		return nil, fmt.Errorf("the schema is nested more than %d deep", maxDepth)
	}
	token, err := d.Token()
	if _, nested := token.(json.Delim); err != nil || !nested {
		return &node{leaf: token}, err
	}
	n := &node{parts: map[string]*node{}}
	items := []*node{}
	for d.More() {
		var key json.Token
		if token == json.Delim('{') {
			if key, err = d.Token(); err != nil {
				return nil, err
			}
		}
		part, err := readNode(d, depth+1)
		if err != nil {
			return nil, err
		}
		if name, ok := key.(string); !ok {
			items = append(items, part)
		} else if n.parts[name] == nil {
			n.keys = append(n.keys, name)
			n.parts[name] = part
		} else {
			return nil, fmt.Errorf("the schema has the key %q twice", clip(name))
		}
	}
	if token == json.Delim('[') {
		n = &node{leaf: items}
	}
	_, err = d.Token()
	return n, err
}

// at returns the part under key, or an empty node.
func (n *node) at(key string) *node {
	if part := n.parts[key]; part != nil {
		return part
	}
	return &node{}
}

// words returns a string or a list of strings, and whether n is just that.
func (n *node) words() (words []string, ok bool) {
	items, ok := n.leaf.([]*node)
	if !ok {
		items = []*node{n}
	}
	for _, item := range items {
		s, ok := item.leaf.(string)
		if !ok {
			return nil, false
		}
		words = append(words, s)
	}
	return words, true
}

func compileSchema(schema []byte) (shape, error) {
	if len(schema) > maxSchema {
		return shape{}, fmt.Errorf("the schema is larger than %d bytes", maxSchema)
	}
	root, err := readNode(json.NewDecoder(bytes.NewReader(schema)), 0)
	if err != nil {
		return shape{}, err
	}
	if root.parts == nil {
		return shape{}, errors.New("a schema is a JSON object")
	}
	r := schemaReader{root: root, types: map[*node]*Type{}}
	s := shape{typ: r.typeOf(root)}
	if r.err != nil || !r.partial {
		return s, r.err
	}
	var full jsonschema.Schema
	if err := json.Unmarshal(schema, &full); err != nil {
		return shape{}, fmt.Errorf("the schema is not valid: %w", err)
	}
	s.multiples = takeMultiples(&full)
	full.Schema = nearestDraft(full.Schema)
	s.rest, err = full.Resolve(&jsonschema.ResolveOptions{Loader: func(*url.URL) (*jsonschema.Schema, error) {
		return nil, errors.New("a $ref may point only inside its own schema")
	}})
	if err != nil {
		return shape{}, fmt.Errorf("the schema is not valid: %w", err)
	}
	return s, nil
}

// nearestDraft returns the draft by which to validate a schema that names one.
// The library knows two, by their exact addresses, and under any other it would
// refuse every value.
func nearestDraft(named string) string {
	if strings.Contains(named, "/draft-0") {
		return "http://json-schema.org/draft-07/schema#"
	}
	return "" // 2020-12
}

// A schemaReader finds a Type that admits all that a schema does.
type schemaReader struct {
	root    *node
	types   map[*node]*Type
	partial bool // the schema refuses more than the Type does
	err     error
}

func (r *schemaReader) typeOf(n *node) *Type {
	if t := r.types[n]; t != nil {
		return t
	}
	r.types[n] = Any() // what a schema is to itself, if it recurs
	t := r.read(n)
	r.types[n] = t
	return t
}

func (r *schemaReader) read(n *node) *Type {
	if ref, ok := n.at("$ref").leaf.(string); ok && strings.HasPrefix(ref, "#/") {
		r.partial = true
		target := r.root
		for key := range strings.SplitSeq(ref[2:], "/") {
			target = target.at(key)
		}
		return r.typeOf(target)
	}
	t := r.kind(n)
	r.partial = r.partial || n.leaf != nil && n.leaf != true
	for _, key := range n.keys {
		if !r.keyword(t, n, key) {
			r.partial = true
		}
	}
	return t
}

func (r *schemaReader) kind(n *node) *Type {
	kinds := map[string]Kind{"null": KindNull, "boolean": KindBoolean, "integer": KindInteger,
		"number": KindNumber, "string": KindString, "array": KindList, "object": KindObject}
	t := &Type{Open: true}
	names, _ := n.at("type").words()
	for _, name := range names {
		if _, ok := kinds[name]; !ok {
			r.err = Problem{Message: fmt.Sprintf("the schema has the unknown type %q", clip(name)),
				Hint: choices("The types are", name, slices.Sorted(maps.Keys(kinds)))}
		}
	}
	anyOf, _ := n.at("anyOf").leaf.([]*node)
	oneOf, _ := n.at("oneOf").leaf.([]*node)
	options := slices.Concat(anyOf, oneOf)
	values, _ := n.at("enum").leaf.([]*node)
	t.nullable = slices.Contains(names, "null") ||
		slices.ContainsFunc(options, func(o *node) bool { return o.at("type").leaf == "null" }) ||
		names == nil && slices.ContainsFunc(values, func(v *node) bool { return v.leaf == nil && v.parts == nil })
	if names == nil && t.nullable && len(options) == 2 { // an optional value, as Pydantic writes it
		for _, option := range options {
			words, _ := option.at("type").words()
			names = append(names, words...)
			if of := r.typeOf(option); of.Kind != KindAny {
				t.Enum = append(t.Enum, of.Enum...)
			}
		}
	}
	names = slices.DeleteFunc(names, func(s string) bool { return s == "null" })
	if len(names) == 1 {
		t.Kind = kinds[names[0]]
	}
	return t
}

// keyword adds one keyword of n to t, and reports whether t now says all of it.
func (r *schemaReader) keyword(t *Type, n *node, key string) bool {
	part := n.parts[key]
	switch {
	case slices.Contains([]string{"title", "description", "default", "examples", "format", "$schema", "$comment"}, key):
		return true
	case key == "type":
		return t.Kind != KindAny
	case key == "enum" && t.Kind == KindString:
		t.Enum, _ = part.words()
		return len(t.Enum) > 0 && !t.nullable
	case key == "items" && t.Kind == KindList && n.parts["prefixItems"] == nil:
		t.Elem = r.typeOf(part)
		return true
	case key == "maxItems" && t.Kind == KindList:
		limit, _ := part.leaf.(float64)
		t.Max = int(max(0, min(limit, 1<<30)))
		return t.Max > 0
	case key == "additionalProperties" && t.Kind == KindObject && n.parts["patternProperties"] == nil:
		t.Open = part.leaf != false
		return part.leaf == false || part.leaf == true
	case key == "required" && t.Kind == KindObject:
		names, ok := part.words()
		return ok && !slices.ContainsFunc(names, func(s string) bool { return n.at("properties").parts[s] == nil })
	case key == "properties" && t.Kind == KindObject:
		required, _ := n.at("required").words()
		slices.Sort(required)
		for _, name := range part.keys {
			_, needed := slices.BinarySearch(required, name)
			t.Fields = append(t.Fields, Field{name, r.typeOf(part.parts[name]), !needed})
		}
		return part.parts != nil
	}
	return false
}

// schemaProblem shortens the library's error, which names each schema on the
// way down and may quote a value of any size.
func schemaProblem(err error) Problem {
	var p Problem
	p.Message = err.Error()
	for strings.HasPrefix(p.Message, "validating ") {
		var where string
		where, p.Message, _ = strings.Cut(p.Message, ": ")
		if i := strings.LastIndex(where, "/properties/"); i >= 0 && !strings.Contains(where[i+12:], "/") {
			p.Path = append(p.Path, where[i+12:])
		}
	}
	if len(p.Message) > 300 {
		p.Message = text.Clip(p.Message, 150) + text.Suffix(p.Message, 150)
	}
	return p
}
