package tool

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

// A direction says whether values of a type are read from JSON or written as it.
type direction bool

const (
	fromJSON direction = false
	toJSON   direction = true
)

// schemaOf returns the schema of the JSON that encoding/json reads or writes for T.
func schemaOf[T any](name string, d direction) json.RawMessage {
	special := map[reflect.Type]*jsonschema.Schema{}
	d.collect(reflect.TypeFor[T](), special, map[reflect.Type]bool{})
	schema, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: special})
	var data []byte
	if err == nil {
		data, err = json.Marshal(schema)
	}
	if err != nil {
		panic(fmt.Sprintf("tool.Func(%q): %v", name, err))
	}
	if string(data) == "true" { // any value
		return json.RawMessage("{}")
	}
	return data
}

// collect adds the types within t whose JSON is not what their kind and their fields suggest.
func (d direction) collect(t reflect.Type, special map[reflect.Type]*jsonschema.Schema, seen map[reflect.Type]bool) {
	if seen[t] || t == reflect.TypeFor[time.Time]() {
		return
	}
	seen[t] = true
	if schema := d.ownSchema(t); schema != nil {
		special[t] = schema
		return
	}
	switch kind := t.Kind(); {
	case kind == reflect.Struct:
		for field := range t.Fields() {
			d.collect(field.Type, special, seen)
			if d.isOdd(field) || field.Anonymous && special[field.Type] != nil {
				special[t] = &jsonschema.Schema{Type: "object"}
			}
		}
	case slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map}, kind):
		d.collect(t.Elem(), special, seen)
	}
	if t.Kind() == reflect.Map && d == toJSON { // a nil map is written as null
		if schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: special}); err == nil {
			schema.Type = ""
			schema.Types = []string{"null", "object"}
			special[t] = schema
		}
	}
}

// ownSchema returns the schema of a type that has its own encoding, or else nil.
func (d direction) ownSchema(t reflect.Type) *jsonschema.Schema {
	asJSON, asText := reflect.TypeFor[json.Unmarshaler](), reflect.TypeFor[encoding.TextUnmarshaler]()
	if d == toJSON {
		asJSON, asText = reflect.TypeFor[json.Marshaler](), reflect.TypeFor[encoding.TextMarshaler]()
	}
	methods := reflect.PointerTo(t)
	switch {
	case methods.Implements(asJSON) && d == fromJSON && hasExportedFields(t):
		return nil // such a method mostly checks them or fills in defaults, and a model needs their names
	case methods.Implements(asJSON):
		return &jsonschema.Schema{Types: []string{"null", "boolean", "number", "string", "array", "object"}}
	case methods.Implements(asText):
		return &jsonschema.Schema{Type: "string"}
	case t == reflect.TypeFor[json.Number]():
		return &jsonschema.Schema{Type: "number"}
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return &jsonschema.Schema{Types: []string{"null", "string"}, Description: "Base64."}
	}
	return nil
}

func hasExportedFields(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported)
}

// isOdd reports whether the library would describe a field wrongly. Its struct is then any object.
func (d direction) isOdd(field reflect.StructField) bool {
	name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
	mayBeAbsent := d == toJSON && field.Type.Kind() == reflect.Pointer
	return field.Anonymous && (name != "" || mayBeAbsent) || slices.Contains(strings.Split(options, ","), "string")
}
