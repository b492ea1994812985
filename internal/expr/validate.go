package expr

import (
	"errors"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Validate checks v, and returns it without the optional fields that are null.
// A value that breaks the contract gives a [Problems].
func (c *Contract) Validate(v any) (any, error) {
	if c == nil {
		return v, nil
	}
	validator, err := c.validator()
	if err != nil {
		return nil, err
	}
	v = withoutNulls(v, c.Type())
	err = validator.steps.validate(validator.schema, v)
	if refusal, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return nil, explainer{validator.written, c.Type(), v}.problems(refusal)
	}
	return v, err
}

// withoutNulls drops each optional field that is null, unless its type gives null a meaning.
func withoutNulls(v any, t *Type) any {
	if t.Kind == KindAny {
		return v
	}
	switch v := v.(type) {
	case []any:
		items := slices.Clone(v)
		for i, item := range v {
			items[i] = withoutNulls(item, t.Elem.known())
		}
		return items
	case map[string]any:
		fields := maps.Clone(v)
		for _, f := range t.Fields {
			if value := v[f.Name]; value != nil {
				fields[f.Name] = withoutNulls(value, f.Type.known())
			} else if f.Optional && !f.Type.known().nullable {
				delete(fields, f.Name)
			}
		}
		return fields
	}
	return v
}
