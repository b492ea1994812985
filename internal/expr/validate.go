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
	v, _ = withoutNulls(v, c.Type())
	err = validator.Validate(v)
	if refusal, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return nil, explainer{validator.written, c.Type(), v}.problems(refusal)
	}
	return v, err
}

// withoutNulls drops each optional field that is null, unless its type gives null
// a meaning. It copies only what it changes, and reports whether that was anything.
func withoutNulls(v any, t *Type) (_ any, changed bool) {
	switch in := v.(type) {
	case []any:
		if t.Elem == nil {
			break
		}
		out := in
		for i, item := range in {
			if item, differs := withoutNulls(item, t.Elem); differs {
				if !changed {
					out = slices.Clone(in)
				}
				out[i] = item
				changed = true
			}
		}
		return out, changed
	case map[string]any:
		out := in
		for _, f := range t.Fields {
			value, present := in[f.Name]
			isDropped := present && value == nil && f.Optional && !f.Type.known().nullable
			value, differs := withoutNulls(value, f.Type.known())
			if (isDropped || differs) && !changed {
				out = maps.Clone(in)
				changed = true
			}
			if isDropped {
				delete(out, f.Name)
			} else if differs {
				out[f.Name] = value
			}
		}
		return out, changed
	}
	return v, false
}
