package expr

import (
	"errors"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// A tag is the field that tells the choices of a union apart, as "op" does in
// {"op": "and", "args": [...]}. As an error, it says that a value is not meant for its choice.
type tag struct {
	field      string
	schema     *jsonschema.Schema // the field's, in one choice
	isRequired bool
}

func (t tag) Error() string { return "the value has another " + t.field }

func (t tag) values() []any {
	if t.schema.Const != nil {
		return []any{*t.schema.Const}
	}
	return t.schema.Enum.Values
}

func (t tag) check(v any) error {
	fields, isObject := v.(map[string]any)
	value, isGiven := fields[t.field]
	if isGiven && t.schema.Validate(value) != nil || isObject && !isGiven && t.isRequired {
		return t
	}
	return nil
}

// wrongTag returns the tag for which a choice refused a value, if that was why.
func wrongTag(choice *jsonschema.ValidationError) (tag, bool) {
	if format, ok := choice.ErrorKind.(*kind.Format); ok {
		return errors.AsType[tag](format.Err)
	}
	return tag{}, false
}

// checkTagFirst makes each choice of a union look at its tag before all else.
//
// The library reads a value to its end under every choice, so in a tree of unions each
// level would multiply the work. A wrong format is one of the few things that stop it.
func checkTagFirst(choices []*jsonschema.Schema) {
	tags := make([]map[string]tag, len(choices))
	variants := map[string]map[string]bool{} // for each field, the different lists of values
	for i, choice := range choices {
		tags[i] = possibleTags(choice)
		for field, t := range tags[i] {
			if variants[field] == nil {
				variants[field] = map[string]bool{}
			}
			variants[field][encode(t.values())] = true
		}
	}
	best := ""
	for _, field := range slices.Sorted(maps.Keys(variants)) {
		if len(variants[field]) > max(1, len(variants[best])) {
			best = field
		}
	}
	for i, choice := range choices {
		if t, ok := tags[i][best]; ok {
			choice.Format = &jsonschema.Format{Validate: t.check}
		}
	}
}

// possibleTags returns the fields of a choice that may have only some values.
func possibleTags(choice *jsonschema.Schema) map[string]tag {
	tags := map[string]tag{}
	for _, object := range withParts(choice) {
		for field, property := range object.Properties {
			for _, s := range withParts(property) {
				if s.Const != nil || s.Enum != nil {
					tags[field] = tag{field, s, slices.Contains(object.Required, field)}
				}
			}
		}
	}
	return tags
}

// withParts returns s, and the schemas that it takes in with $ref and allOf.
func withParts(s *jsonschema.Schema) []*jsonschema.Schema {
	const enough = 16 // they may form a ring
	all := []*jsonschema.Schema{s}
	for i := 0; i < min(len(all), enough); i++ {
		if all[i].Ref != nil {
			all = append(all, all[i].Ref)
		}
		all = append(all, all[i].AllOf...)
	}
	return all
}
