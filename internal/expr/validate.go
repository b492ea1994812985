package expr

import (
	"encoding/json"
	"maps"
	"slices"
)

// Validate checks v, and returns it without the optional fields that are null.
// A value that breaks the contract gives a [Problems].
func (c *Contract) Validate(v any) (any, error) {
	if c == nil {
		return v, nil
	}
	s, err := c.shape()
	if err != nil {
		return nil, err
	}
	var check validation
	v, _ = check.value(v, s.typ, make(Path, 0, 8))
	if len(check.Problems) == 0 && s.rest != nil {
		if err := s.rest.Validate(v); err != nil {
			check.Problems = Problems{schemaProblem(err)}
		} else {
			check.Problems = s.multiples.check(s.multiples.root, v, nil)
		}
	}
	if len(check.Problems) > 0 {
		return nil, check.Problems[:min(len(check.Problems), maxProblems)]
	}
	return v, nil
}

// maxProblems is as many faults of one value as a repair turn is shown.
const maxProblems = 5

type validation struct{ Problems }

// value returns v as the contract passes it on, and whether that is a copy.
func (c *validation) value(v any, t *Type, at Path) (_ any, copied bool) {
	if t.Kind == KindAny || len(c.Problems) >= maxProblems {
		return v, false
	}
	var ok bool
	switch x := v.(type) {
	case nil:
		ok = t.nullable || t.Kind == KindNull
	case bool:
		ok = t.Kind == KindBoolean
	case int64, int:
		ok = t.Kind.numeric()
	case json.Number:
		ok = t.Kind == KindNumber || t.Kind == KindInteger && isWhole(x)
	case float64:
		_, whole := number(x).(int64)
		ok = t.Kind == KindNumber || t.Kind == KindInteger && whole
	case string:
		ok = t.Kind == KindString
		if ok && len(t.Enum) > 0 && !slices.Contains(t.Enum, x) {
			c.add(at, choices("It can be", x, t.Enum), "cannot be %s", describe(x))
		}
	case []any:
		if t.Kind == KindList {
			return c.list(x, t, at)
		}
	case map[string]any:
		if t.Kind == KindObject {
			return c.object(x, t, at)
		}
	}
	if !ok {
		c.add(at, "", "must be %s, not %s", t.Kind.phrase(), describe(v))
	}
	return v, false
}

func (c *validation) list(items []any, t *Type, at Path) (_ any, copied bool) {
	if t.Max > 0 && len(items) > t.Max {
		c.add(at, "", "has %d items, and may have at most %d", len(items), t.Max)
	}
	elem := t.Elem.known()
	for i, item := range items {
		if item, changed := c.value(item, elem, append(at, i)); changed {
			if !copied {
				items = slices.Clone(items)
				copied = true
			}
			items[i] = item
		}
	}
	return items, copied
}

func (c *validation) object(in map[string]any, t *Type, at Path) (_ any, copied bool) {
	out := in
	declared := 0
	own := func() map[string]any {
		if !copied {
			out = maps.Clone(in)
			copied = true
		}
		return out
	}
	for _, f := range t.Fields {
		v, present := in[f.Name]
		if !present {
			if !f.Optional {
				c.add(at, "", "the field %q (%s) is missing", f.Name, f.Type)
			}
			continue
		}
		declared++
		if v == nil && f.Optional && !f.Type.known().nullable {
			delete(own(), f.Name)
		} else if v, changed := c.value(v, f.Type.known(), append(at, f.Name)); changed {
			own()[f.Name] = v
		}
	}
	if !t.Open && declared < len(in) {
		for _, name := range slices.Sorted(maps.Keys(in)) {
			if _, ok := t.Field(name); !ok && len(c.Problems) < maxProblems {
				c.add(at, choices("The fields are", name, t.names()), "unknown field %q", clip(name))
			}
		}
	}
	return out, copied
}
