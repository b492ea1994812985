package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// appendSchema writes a Type as JSON Schema.
func appendSchema(b []byte, t *Type) []byte {
	if t.Kind == KindAny {
		return append(b, "{}"...)
	}
	name := t.Kind.String()
	if t.Kind == KindList {
		name = "array"
	}
	if t.nullable {
		b = fmt.Appendf(b, `{"type":[%q,"null"]`, name)
	} else {
		b = fmt.Appendf(b, `{"type":%q`, name)
	}
	switch t.Kind {
	case KindList:
		b = appendSchema(append(b, `,"items":`...), t.Elem.known())
		if t.Max > 0 {
			b = fmt.Appendf(b, `,"maxItems":%d`, t.Max)
		}
	case KindObject:
		b = append(b, `,"properties":{`...)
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
		if len(t.Enum) > 0 {
			words := strings.TrimSuffix(encode(t.Enum), "]")
			if t.nullable {
				words += ",null"
			}
			b = append(b, `,"enum":`+words+"]"...)
		}
	}
	return append(b, '}')
}

// typeOfSchema returns a Type that admits all that a part of a schema does.
func typeOfSchema(root, part *node) (*Type, error) {
	r := schemaReader{root: root, types: map[*node]*Type{}}
	t := r.typeOf(part)
	return t, r.err
}

type schemaReader struct {
	root  *node
	types map[*node]*Type
	err   error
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
		return r.typeOf(r.root.follow(ref))
	}
	t := r.kind(n)
	switch t.Kind {
	case KindString:
		if n.parts["enum"] != nil {
			t.Enum, _ = n.at("enum").words()
		}
	case KindList:
		if n.parts["items"] != nil && n.parts["prefixItems"] == nil {
			t.Elem = r.typeOf(n.at("items"))
		}
		limit, _ := n.at("maxItems").number()
		t.Max = int(max(0, min(limit, 1<<30)))
	case KindObject:
		t.Open = n.at("additionalProperties").leaf != false || n.parts["patternProperties"] != nil
		required, _ := n.at("required").words()
		slices.Sort(required)
		properties := n.at("properties")
		for _, name := range properties.keys {
			_, needed := slices.BinarySearch(required, name)
			t.Fields = append(t.Fields, Field{name, r.typeOf(properties.at(name)), !needed})
		}
	default:
	}
	return t
}

func (r *schemaReader) kind(n *node) *Type {
	t := &Type{Open: true}
	names, _ := n.at("type").words()
	for _, name := range names {
		if !isTypeName(name) {
			r.err = Problem{Message: fmt.Sprintf("the schema has the unknown type %q", clip(name)),
				Hint: choices("The types are", name, slices.Sorted(maps.Keys(kindsByName)))}
		}
	}
	anyOf, _ := n.at("anyOf").leaf.([]*node)
	oneOf, _ := n.at("oneOf").leaf.([]*node)
	options := slices.Concat(anyOf, oneOf)
	values, _ := n.at("enum").leaf.([]*node)
	t.nullable = slices.Contains(names, "null") ||
		slices.ContainsFunc(options, func(o *node) bool { return o.at("type").leaf == "null" }) ||
		names == nil && slices.ContainsFunc(values, (*node).isNull)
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
		t.Kind = kindsByName[names[0]]
	}
	return t
}

// kindsByName has the kinds under the names that JSON Schema gives them.
var kindsByName = map[string]Kind{"null": KindNull, "boolean": KindBoolean, "integer": KindInteger,
	"number": KindNumber, "string": KindString, "array": KindList, "object": KindObject}

func isTypeName(name string) bool { return kindsByName[name] != KindAny }
