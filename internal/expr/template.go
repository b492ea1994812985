package expr

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// maxText bounds a string that a template builds, in bytes.
const maxText = 64 << 20

// A Template is a value whose strings may hold expressions in ${{ }}. Its JSON
// form is its source. It is safe for concurrent use. A nil *Template is null.
type Template struct {
	source any
	root   any // source, with pieces in place of each string that holds an expression
}

// pieces is a string, cut into its literal and computed parts.
type pieces []piece

// A piece is literal text, or an expression that starts at offset.
type piece struct {
	literal string
	expr    *expression
	offset  int
}

// ParseTemplate reads a template from decoded YAML. It finds the expressions
// and leaves their syntax to [Template.Check]. The error is a [Problems].
func ParseTemplate(v any) (*Template, error) {
	var p templateParser
	source, root := p.parse(v, nil)
	if len(p.Problems) > 0 {
		return nil, p.Problems
	}
	return &Template{source, root}, nil
}

// Condition returns the template of one expression, written with or without ${{ }}.
func Condition(source string) (*Template, error) {
	if strings.HasPrefix(strings.TrimSpace(source), "${{") {
		return ParseTemplate(source)
	}
	return ParseTemplate("${{ " + source + "\n}}")
}

// Source returns the template as it was written, as a plain value.
func (t *Template) Source() any {
	if t == nil {
		return nil
	}
	return t.source
}

// MarshalJSON returns the source.
func (t *Template) MarshalJSON() ([]byte, error) { return []byte(encode(t.Source())), nil }

// UnmarshalJSON reads a source.
func (t *Template) UnmarshalJSON(data []byte) error {
	v, err := Decode(data)
	if err != nil {
		return err
	}
	parsed, err := ParseTemplate(v)
	if err == nil {
		*t = *parsed
	}
	return err
}

type templateParser struct{ reader }

func (p *templateParser) parse(v any, at Path) (source, root any) {
	if !p.enter(at) {
		return nil, nil
	}
	if items, ok := entries(v); ok {
		source := map[string]any{}
		root := map[string]any{}
		for _, item := range items {
			key := fmt.Sprint(item.Key)
			source[key], root[key] = p.parse(item.Value, at.to(key))
		}
		return source, root
	}
	switch x := v.(type) {
	case []any:
		source := make([]any, len(x))
		root := make([]any, len(x))
		for i, item := range x {
			source[i], root[i] = p.parse(item, at.to(i))
		}
		return source, root
	case string:
		if strings.Contains(x, "${{") {
			return x, p.split(x, at)
		}
	case Numeral:
		v, _ = p.parse(x.Value, at)
		if encode(v) != x.Text {
			return v, Numeral{v, x.Text}
		}
	case nil, bool, int64:
	case time.Time:
		v = x.Format(time.RFC3339Nano)
	default: // YAML has more kinds of number than JSON
		var err error
		v, err = Decode([]byte(encode(x)))
		if err != nil {
			p.add(at, "Put it in quotes if it is text.", "%s is not a JSON value", describe(x))
		}
	}
	return v, v
}

func (p *templateParser) split(s string, at Path) pieces {
	var t pieces
	for pos := 0; pos < len(s); {
		literal, rest, found := strings.Cut(s[pos:], "${{")
		if literal != "" {
			t = append(t, piece{literal: literal})
		}
		if !found {
			break
		}
		start := len(s) - len(rest)
		n := expressionEnd(rest)
		if n < 0 || !p.enter(at) {
			p.Problems = append(p.Problems, Problem{at, start - 3, "this ${{ is never closed",
				`Close its quotes and braces, and end it with }}. For the characters themselves, write ${{ "${{" }}.`})
			break
		}
		source := strings.TrimLeft(rest[:n], " \t\r\n")
		t = append(t, piece{expr: newExpression(strings.TrimSpace(source)), offset: start + n - len(source)})
		pos = start + n + 2
	}
	// An expression keeps its type when a YAML block leaves a newline after it.
	if len(t) == 2 && t[0].expr != nil && t[1].expr == nil && strings.Trim(t[1].literal, "\r\n") == "" {
		return t[:1]
	}
	return t
}

// expressionEnd finds the }} that is outside every string, comment and map
// literal, or returns -1.
func expressionEnd(s string) int {
	depth := 0
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '"' || c == '\'':
			i = stringEnd(s, i)
		case strings.HasPrefix(s[i:], "//"):
			n := strings.IndexByte(s[i:], '\n')
			if n < 0 {
				return -1
			}
			i += n
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case strings.HasPrefix(s[i:], "}}"):
			return i
		}
	}
	return -1
}

// stringEnd returns the index of the last byte of the CEL string that opens at s[i].
func stringEnd(s string, i int) int {
	raw := i > 0 && s[i-1]|0x20 == 'r'
	quote := s[i : i+1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(s[i:], triple) {
		quote = triple
	}
	for i += len(quote); i < len(s); i++ {
		if s[i] == '\\' && !raw {
			i++
		} else if strings.HasPrefix(s[i:], quote) {
			return i + len(quote) - 1
		}
	}
	return len(s)
}

// Eval computes the template's value. It reads only the variables, and the
// parts of them, that the expressions name. The error is a [Problem].
func (t *Template) Eval(vars map[string]any) (any, error) {
	if t == nil {
		return nil, nil
	}
	return evalNode(t.root, vars, nil)
}

func evalNode(node any, vars map[string]any, at Path) (_ any, err error) {
	switch node := node.(type) {
	case pieces:
		return node.eval(vars, at)
	case Numeral:
		return node.Value, nil
	case []any:
		out := make([]any, len(node))
		for i, item := range node {
			out[i], err = evalNode(item, vars, at.to(i))
			if err != nil {
				return nil, err
			}
		}
		return out, nil
	case map[string]any:
		out := make(map[string]any, len(node))
		for _, key := range slices.Sorted(maps.Keys(node)) { // so that the first error is always the same
			out[key], err = evalNode(node[key], vars, at.to(key))
			if err != nil {
				return nil, err
			}
		}
		return out, nil
	}
	return node, nil
}

func (t pieces) eval(vars map[string]any, at Path) (any, error) {
	var b strings.Builder
	for _, p := range t {
		b.WriteString(p.literal)
		if p.expr == nil {
			continue
		}
		v, err := p.expr.intercepted(vars, len(t) > 1)
		if err != nil {
			return nil, Problem{Path: at, Offset: p.offset, Message: fmt.Sprintf("${{ %s }}: %v", clip(p.expr.source), err)}
		}
		if len(t) == 1 {
			return v, nil
		}
		s := Text(v)
		if b.Len()+len(s) > maxText {
			return nil, Problem{Path: at, Offset: p.offset, Message: fmt.Sprintf("the text is longer than %d MiB", maxText>>20)}
		}
		b.WriteString(s)
	}
	return b.String(), nil
}

// Check returns the type of the template's value, given those of the
// variables, and every fault that it can see. A faulty part has type [Any].
func (t *Template) Check(scope map[string]*Type) (*Type, []Problem) {
	if t == nil {
		return Null(), nil
	}
	var problems []Problem
	typ := checkNode(t.root, scope, nil, &problems)
	return typ, problems
}

func checkNode(node any, scope map[string]*Type, at Path, problems *[]Problem) *Type {
	switch node := node.(type) {
	case pieces:
		t := String()
		for _, p := range node {
			if p.expr == nil {
				continue
			}
			own, faults := p.expr.check(scope)
			if len(node) > 1 {
				faults = append(faults, own.asText(0)...)
			}
			for _, f := range faults {
				*problems = append(*problems, Problem{at, p.offset + f.Offset, f.Message, f.Hint})
			}
			if len(node) == 1 {
				t = own
			}
		}
		return t
	case Numeral:
		return &Type{Kind: scalarType(node.Value).Kind, numeral: node.Text}
	case []any:
		elem := Null()
		for i, item := range node {
			elem = Join(elem, checkNode(item, scope, at.to(i), problems))
		}
		return List(elem)
	case map[string]any:
		t := Object()
		for _, key := range slices.Sorted(maps.Keys(node)) {
			t.Fields = append(t.Fields, Field{Name: key, Type: checkNode(node[key], scope, at.to(key), problems)})
		}
		return t
	}
	return scalarType(node)
}

func scalarType(v any) *Type {
	switch v := v.(type) {
	case nil:
		return Null()
	case string:
		return Enum(v)
	case bool:
		return Boolean()
	case int64, uint64, json.Number:
		return Integer()
	case float64:
		return Number()
	}
	return Any()
}
