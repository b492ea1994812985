package expr

import (
	"cmp"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// multiples checks a schema's multipleOf keywords by decimal digits. The library
// divides in binary, so to it 19.99 is no multiple of 0.01.
type multiples struct {
	root  *jsonschema.Schema
	steps map[*jsonschema.Schema]float64
}

// takeMultiples takes the keywords with a fraction out of a schema, which the library then
// validates without them. It leaves them all in a schema that [multiples.check] cannot follow.
func takeMultiples(root *jsonschema.Schema) multiples {
	m := multiples{root, map[*jsonschema.Schema]float64{}}
	for next := []*jsonschema.Schema{root}; len(next) > 0; next = next[1:] {
		s := next[0]
		if s == nil {
			continue
		}
		if !m.canFollow(s) {
			return multiples{}
		}
		if s.MultipleOf != nil && *s.MultipleOf > 0 && *s.MultipleOf != math.Trunc(*s.MultipleOf) {
			m.steps[s] = *s.MultipleOf
		}
		next = append(next, s.Items, s.AdditionalProperties)
		next = append(next, slices.Concat(s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems)...)
		for _, named := range []map[string]*jsonschema.Schema{s.Properties, s.Defs, s.Definitions} {
			next = slices.AppendSeq(next, maps.Values(named))
		}
	}
	for s := range m.steps {
		s.MultipleOf = nil
	}
	return m
}

// canFollow reports whether it is plain which parts of s apply to a value.
func (m multiples) canFollow(s *jsonschema.Schema) bool {
	isConditional := cmp.Or(s.Not, s.If, s.Contains, s.AdditionalItems, s.UnevaluatedItems, s.UnevaluatedProperties) != nil ||
		len(s.PatternProperties)+len(s.DependentSchemas)+len(s.DependencySchemas)+len(s.ItemsArray) > 0
	return !isConditional && len(choicesOf(s)) <= 1 && s.DynamicRef == "" && (s.Ref == "" || m.target(s) != nil)
}

// choicesOf returns those of a schema's choices that could hold a number.
func choicesOf(s *jsonschema.Schema) []*jsonschema.Schema {
	return slices.DeleteFunc(slices.Concat(s.AnyOf, s.OneOf), func(choice *jsonschema.Schema) bool {
		return choice == nil || slices.Contains([]string{"null", "string", "boolean"}, choice.Type)
	})
}

// check returns the faults of a value that the library has found valid under s.
func (m multiples) check(s *jsonschema.Schema, v any, at Path) (faults Problems) {
	if s == nil || len(m.steps) == 0 {
		return nil
	}
	if step := m.steps[s]; step != 0 && !isMultiple(v, step) {
		faults.add(at, "", "must be a multiple of %s, not %s", Text(step), describe(v))
	}
	for _, also := range slices.Concat(s.AllOf, choicesOf(s), []*jsonschema.Schema{m.target(s)}) {
		faults = append(faults, m.check(also, v, at)...)
	}
	switch v := v.(type) {
	case []any:
		for i, item := range v {
			of := s.Items
			if i < len(s.PrefixItems) {
				of = s.PrefixItems[i]
			}
			faults = append(faults, m.check(of, item, append(at, i))...)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			of, declared := s.Properties[name]
			if !declared {
				of = s.AdditionalProperties
			}
			faults = append(faults, m.check(of, v[name], append(at, name))...)
		}
	}
	return faults
}

// target returns the definition that s refers to, or nil.
func (m multiples) target(s *jsonschema.Schema) *jsonschema.Schema {
	if name, ok := strings.CutPrefix(s.Ref, "#/$defs/"); ok {
		return m.root.Defs[name]
	}
	if name, ok := strings.CutPrefix(s.Ref, "#/definitions/"); ok {
		return m.root.Definitions[name]
	}
	return nil
}

// isMultiple also holds for what is no number.
func isMultiple(v any, step float64) bool {
	n, isNumber := decimalOf(v)
	unit, _ := decimalOf(step)
	return !isNumber || n.Quo(n, unit).IsInt()
}

// decimalOf returns a number as it is written, and not as a float64 holds it.
func decimalOf(v any) (*big.Rat, bool) {
	switch v.(type) {
	case string, []any, map[string]any:
		return nil, false
	}
	return new(big.Rat).SetString(Text(v))
}
