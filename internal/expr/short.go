package expr

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
)

// Limits on a contract or a template as it is written.
const (
	maxDepth  = 64
	maxNodes  = 50_000
	maxFields = 1000
)

// ParseContract reads a contract from decoded YAML: the name of a built-in, or
// a map of fields in the short form. A [yaml.MapSlice] keeps its order. The
// error is a [Problems].
func ParseContract(v any) (*Contract, error) {
	var p shortParser
	if name, ok := v.(string); ok {
		if c := Builtin(name); c != nil {
			return c, nil
		}
		p.add(nil, choices("A contract is a map of fields, the path of a JSON Schema file, or one of", name, builtinNames()),
			"there is no contract %q", clip(name))
	} else if _, ok := entries(v); !ok {
		p.add(nil, "For example: {ticket: string}.", "a contract is a map of fields")
	} else if t := p.parse(v, nil); len(p.Problems) == 0 {
		return FromType(t), nil
	}
	return nil, p.Problems
}

// entries returns the items of a decoded map, sorted if it has no order.
func entries(v any) (yaml.MapSlice, bool) {
	m, ok := v.(map[string]any)
	if !ok {
		items, ok := v.(yaml.MapSlice)
		return items, ok
	}
	var items yaml.MapSlice
	for _, k := range slices.Sorted(maps.Keys(m)) {
		items = append(items, yaml.MapItem{Key: k, Value: m[k]})
	}
	return items, true
}

// A reader counts the parts of a YAML value, which aliases can multiply.
type reader struct {
	Problems
	nodes int
}

// enter reports whether the part at the path is within the limits.
func (r *reader) enter(at Path) bool {
	r.nodes++
	if r.nodes <= maxNodes && len(at) > maxDepth {
		r.add(nil, "", "the value is nested more than %d deep", maxDepth)
		r.nodes = maxNodes + 2
	} else if r.nodes == maxNodes+1 {
		r.add(nil, "", "the value has more than %d parts", maxNodes)
	}
	return r.nodes <= maxNodes
}

type shortParser struct{ reader }

const typeHint = "A type is string, integer, number, boolean, file, any, a|b|c, [TYPE], [TYPE, MAX] or a map of fields."

func (p *shortParser) parse(v any, at Path) *Type {
	if !p.enter(at) {
		return Any()
	}
	if items, ok := entries(v); ok {
		return p.object(items, at)
	}
	switch v := v.(type) {
	case string:
		return p.word(strings.TrimSpace(v), at)
	case []any:
		return p.list(v, at)
	case nil:
		p.add(at, typeHint, "the field has no type")
	default:
		p.add(at, typeHint, "%s is not a type", describe(v))
	}
	return Any()
}

func (p *shortParser) word(word string, at Path) *Type {
	if strings.EqualFold(word, "file") {
		return File()
	}
	names := []string{"file"}
	for _, k := range []Kind{KindString, KindInteger, KindNumber, KindBoolean, KindAny} {
		if strings.EqualFold(word, k.String()) {
			return &Type{Kind: k}
		}
		names = append(names, k.String())
	}
	hint := typeHint
	if strings.HasSuffix(word, "?") {
		hint = `To make a field optional, put the "?" after its name.`
	} else if strings.Contains(word, "|") {
		return p.enum(word, at)
	} else if near := Nearest(word, names); near != "" {
		hint += fmt.Sprintf(" Did you mean %q?", near)
	}
	p.add(at, hint, "%q is not a type", clip(word))
	return Any()
}

func (p *shortParser) enum(word string, at Path) *Type {
	values := strings.Split(word, "|")
	seen := map[string]bool{"": true}
	for i := range values {
		values[i] = strings.TrimSpace(values[i])
		if seen[values[i]] {
			p.add(at, "", "%q has an empty or a repeated choice", clip(word))
			break
		}
		seen[values[i]] = true
	}
	if nullableType.MatchString(word) {
		p.add(at, `To make a field optional, put a "?" after its name.`, "%q would be a choice of two words", clip(word))
	}
	return Enum(values...)
}

// nullableType matches what TypeScript and Python write for an optional value.
var nullableType = regexp.MustCompile(`(?i)^(string|integer|number|boolean)\s*\|\s*(null|none)$`)

func (p *shortParser) list(v []any, at Path) *Type {
	if len(v) != 1 && len(v) != 2 {
		p.add(at, "For a choice of words, write a|b|c.", "a list is [TYPE] or [TYPE, MAX]")
		return Any()
	}
	t := List(p.parse(v[0], at.to(0)))
	if len(v) == 2 {
		var err error
		t.Max, err = strconv.Atoi(Text(v[1]))
		if err != nil || t.Max < 1 {
			p.add(at.to(1), "", "the MAX of [TYPE, MAX] must be a whole number above 0, not %s", describe(v[1]))
		}
	}
	return t
}

func (p *shortParser) object(items yaml.MapSlice, at Path) *Type {
	t := Object()
	if len(items) > maxFields {
		p.add(at, "", "an object has at most %d fields", maxFields)
		return t
	}
	for _, item := range items {
		key := fmt.Sprint(item.Key)
		name, optional := strings.CutSuffix(key, "?")
		name = strings.TrimSpace(name)
		if _, twice := t.Field(name); twice {
			p.add(at.to(key), "", "the field %q is declared twice", clip(name))
		} else if name == "" {
			p.add(at.to(key), "", "a field needs a name")
		}
		t.Fields = append(t.Fields, Field{name, p.parse(item.Value, at.to(key)), optional})
	}
	return t
}
