package expr

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/text"
)

// A Contract says which values may cross a boundary. Its JSON form is its
// schema. It is safe for concurrent use. A nil *Contract accepts anything.
type Contract struct {
	schema json.RawMessage
	// These are worked out on first need.
	typ       func() *Type
	validator func() (*validator, error)
}

// FromType returns the contract of the values of t.
func FromType(t *Type) *Contract {
	c := newContract(appendSchema(nil, t.known()))
	c.typ = t.known // which says more than its schema
	return c
}

func newContract(schema []byte) *Contract {
	root := sync.OnceValues(func() (*node, error) { return readSchema(schema) })
	typ := sync.OnceValues(func() (*Type, error) {
		n, err := root()
		if err != nil {
			return nil, err
		}
		return typeOfSchema(n, n)
	})
	return &Contract{
		schema: schema,
		typ: func() *Type {
			t, _ := typ() // Validate reports a broken schema.
			return t.known()
		},
		validator: sync.OnceValues(func() (*validator, error) {
			if _, err := typ(); err != nil {
				return nil, err
			}
			n, _ := root() // typ has read it
			return newValidator(n)
		}),
	}
}

// FromSchema returns the contract of a JSON Schema, which may refer only to
// its own parts.
func FromSchema(schema json.RawMessage) (*Contract, error) {
	c := new(Contract)
	if err := c.UnmarshalJSON(text.TrimBOM(schema)); err != nil {
		return nil, err
	}
	if _, err := c.validator(); err != nil {
		return nil, err
	}
	return c, nil
}

// MarshalJSON returns the schema.
func (c *Contract) MarshalJSON() ([]byte, error) { return c.Schema(), nil }

// UnmarshalJSON keeps a schema, and compiles it on first need.
func (c *Contract) UnmarshalJSON(data []byte) error {
	var b bytes.Buffer
	if err := json.Compact(&b, data); err != nil {
		return fmt.Errorf("the schema is not JSON: %w", err)
	}
	*c = *newContract(b.Bytes())
	return nil
}

// Schema returns the contract as JSON Schema, with fields in declared order.
func (c *Contract) Schema() json.RawMessage {
	if c == nil {
		return json.RawMessage("{}")
	}
	return c.schema
}

// Type returns as much of the contract as a [Type] can say.
func (c *Contract) Type() *Type {
	if c == nil {
		return Any()
	}
	return c.typ()
}

// FirstString names the first required field of free text, or returns "".
func (c *Contract) FirstString() string {
	for _, f := range c.Type().Fields {
		if t := f.Type.known(); !f.Optional && t.Kind == KindString && len(t.Enum) == 0 {
			return f.Name
		}
	}
	return ""
}

// Coerce reads text that a person typed as the value of a field. A string is
// taken as it is and the rest is JSON, except that a list may be one bare item.
func (c *Contract) Coerce(field, text string) (any, error) {
	t := c.Type()
	f, ok := t.Field(field)
	if !ok && t.Kind == KindObject && !t.Open {
		return nil, Problems{unknownField(field, t.names())}
	}
	alone := FromType(Object(Field{Name: field, Type: f.Type}))
	checked, err := alone.Validate(map[string]any{field: coerce(f.Type.known(), text)})
	fields, _ := checked.(map[string]any)
	return fields[field], err
}

func coerce(t *Type, text string) any {
	source := text
	switch {
	case t.Kind == KindString:
		return text
	case t.Kind == KindBoolean:
		source = strings.ToLower(text)
	case t.Kind == KindList && !strings.HasPrefix(strings.TrimSpace(text), "["):
		return []any{coerce(t.Elem.known(), text)}
	}
	if v, err := Decode([]byte(source)); err == nil {
		return v
	}
	return text
}

// Encode returns a plain value as JSON. Its fields stand in the contract's
// order, and any others after them, sorted.
func (c *Contract) Encode(v any) json.RawMessage { return appendValue(nil, v, c.Type()) }

func appendValue(b []byte, v any, t *Type) []byte {
	if items, ok := v.([]any); ok && len(items) > 0 && t.Kind == KindList {
		lead := byte('[')
		for _, item := range items {
			b = appendValue(append(b, lead), item, t.Elem.known())
			lead = ','
		}
		return append(b, ']')
	}
	fields, _ := v.(map[string]any)
	if len(fields) == 0 || len(t.Fields) == 0 {
		return append(b, encode(v)...)
	}
	lead := "{"
	rest := maps.Clone(fields)
	add := func(name string, t *Type) {
		if v, ok := rest[name]; ok {
			b = appendValue(append(b, lead+encode(name)+":"...), v, t.known())
			lead = ","
			delete(rest, name)
		}
	}
	for _, f := range t.Fields {
		add(f.Name, f.Type)
	}
	for _, name := range slices.Sorted(maps.Keys(rest)) {
		add(name, nil)
	}
	return append(b, '}')
}
