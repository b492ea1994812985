package spec

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/text/yamlfile"
)

// A form is what kind of value a node holds, as messages name it.
type form string

const (
	nothing form = "empty"
	scalar  form = "a single value"
	list    form = "a list"
	mapping form = "a map"
)

// A node is a YAML value with its position. An alias has that of its anchor.
type node struct {
	Pos
	form  form
	text  string  // a scalar as written
	typed any     // a scalar as YAML reads it
	start int     // the column of the text's first character, or zero for a block
	keys  []*node // of a map
	items []*node // of a list, or the values of a map
}

// value returns n as decoded YAML, with each map in its written order.
func (n *node) value() any { return n.decode(func(n *node) any { return n.typed }) }

// templateValue is [node.value], but a number keeps its text beside it.
func (n *node) templateValue() any {
	return n.decode(func(n *node) any {
		switch n.typed.(type) {
		case int64, uint64, float64:
			return expr.Numeral{Value: n.typed, Text: n.text}
		}
		return n.typed
	})
}

func (n *node) decode(leaf func(*node) any) any {
	switch n.form {
	case list:
		out := make([]any, len(n.items))
		for i, item := range n.items {
			out[i] = item.decode(leaf)
		}
		return out
	case mapping:
		out := make(yaml.MapSlice, len(n.items))
		for i, key := range n.keys {
			out[i] = yaml.MapItem{Key: key.text, Value: n.items[i].decode(leaf)}
		}
		return out
	default:
		return leaf(n)
	}
}

// find returns the value of a key, in any letter case, or nil.
func (n *node) find(key string) *node {
	for i, k := range n.keys {
		if strings.EqualFold(k.text, key) {
			return n.items[i]
		}
	}
	return nil
}

// get is like find, but takes an empty value for none.
func (n *node) get(key string) *node {
	if v := n.find(key); v != nil && v.form != nothing {
		return v
	}
	return nil
}

// has reports whether the map n has a value under a key.
func (n *node) has(key string) bool { return n.get(key) != nil }

// listAt returns the [elements] of what the map n has under a key, if anything.
func (n *node) listAt(key string) []*node {
	if v := n.get(key); v != nil {
		return elements(v)
	}
	return nil
}

// parseYAML reads one document. It reports the first fault only.
func parseYAML(file, text string) (*node, Problems) {
	tree, err := yamlfile.Parse(text)
	if err != nil {
		return nil, Problems{fileProblem(file, err)}
	}
	b := builder{file: file}
	root := b.build(tree)
	if len(b.Problems) > 0 {
		return nil, b.Problems[:1]
	}
	return root, nil
}

// fileProblem says why a file could not be read or parsed.
func fileProblem(file string, err error) Problem {
	if e, ok := errors.AsType[*yamlfile.Error](err); ok {
		return Problem{Pos{file, e.Line, e.Column}, Error, e.Message, e.Hint}
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return Problem{Pos: Pos{File: file}, Level: Error, Message: "cannot read the file: " + err.Error()}
}

// A builder turns the library's syntax tree into nodes.
type builder struct {
	Problems
	file string
}

func (b *builder) pos(t *token.Token) Pos {
	if t == nil || t.Position == nil {
		return Pos{b.file, 1, 1}
	}
	return Pos{b.file, t.Position.Line, t.Position.Column}
}

func (b *builder) build(in ast.Node) *node {
	n := &node{Pos: b.pos(nil), form: nothing}
	if in == nil {
		return n
	}
	n.Pos = b.pos(in.GetToken())
	switch in := in.(type) {
	case *ast.SequenceNode:
		n.form = list
		for _, item := range in.Values {
			n.items = append(n.items, b.build(item))
		}
	case *ast.MappingNode:
		b.mapping(n, in.Values)
	case *ast.LiteralNode:
		n.set(in.Value.Value, in.Value.Value)
	case *ast.StringNode:
		n.set(in.Value, in.Value)
		n.start = n.Column
		if in.Token.Type != token.StringType {
			n.start++ // past the quote
		}
	case *ast.BoolNode, *ast.IntegerNode, *ast.FloatNode:
		n.set(in.GetToken().Value, in.(ast.ScalarNode).GetValue())
		if len(n.text) > 1 && n.text[0] == '0' && strings.Trim(n.text, digits) == "" {
			n.typed = n.text // such as a postcode, which the library takes for octal
		}
	case *ast.InfinityNode, *ast.NanNode, *ast.MergeKeyNode: // JSON has no such values
		n.set(in.GetToken().Value, in.GetToken().Value)
	}
	return n
}

func (b *builder) mapping(n *node, pairs []*ast.MappingValueNode) {
	n.form = mapping
	seen := map[string]bool{}
	add := func(key, value *node) {
		if !seen[key.text] {
			seen[key.text] = true
			n.keys = append(n.keys, key)
			n.items = append(n.items, value)
		}
	}
	var merged []*node
	for i, pair := range pairs {
		if i == 0 {
			n.Pos = b.pos(pair.Key.GetToken())
		}
		if pair.Key.IsMergeKey() {
			merged = append(merged, elements(b.build(pair.Value))...)
			continue
		}
		key := b.build(pair.Key)
		if key.form != scalar || seen[key.text] {
			b.errorf(key.Pos, "Put quotes around it.", "a key must be text, and stand once in its map")
		}
		add(key, b.build(pair.Value))
	}
	for _, m := range merged {
		if m.form != mapping {
			b.errorf(m.Pos, "", "<< takes a map, not %s", m.form)
		}
		for i, key := range m.keys {
			add(key, m.items[i])
		}
	}
}

func (n *node) set(text string, typed any) {
	n.form = scalar
	n.text = text
	n.typed = typed
}

// elements returns the items of a list. Any other value stands for a list of itself.
func elements(n *node) []*node {
	if n.form == list {
		return n.items
	}
	return []*node{n}
}
