package expr

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

const maxSchema = 1 << 20

// A node is a part of a schema: its keys in order, or else a leaf.
type node struct {
	keys  []string
	parts map[string]*node
	leaf  any // a list's items are *node
}

// readSchema reads a JSON Schema, and keeps the order of its keys.
func readSchema(schema []byte) (*node, error) {
	if len(schema) > maxSchema {
		return nil, fmt.Errorf("the schema is larger than %d bytes", maxSchema)
	}
	d := json.NewDecoder(bytes.NewReader(schema))
	d.UseNumber()
	root, err := readNode(d, 0)
	if err == nil && root.parts == nil {
		return nil, errors.New("a schema is a JSON object")
	}
	return root, err
}

func readNode(d *json.Decoder, depth int) (*node, error) {
	if depth > 2*maxDepth+2 {
		return nil, fmt.Errorf("the schema is nested more than %d deep", maxDepth)
	}
	token, err := d.Token()
	if err != nil {
		return nil, err
	}
	if _, nested := token.(json.Delim); !nested {
		leaf, err := settleNumbers(token)
		return &node{leaf: leaf}, err
	}
	n := &node{parts: map[string]*node{}}
	items := []*node{}
	for d.More() {
		var key json.Token
		if token == json.Delim('{') {
			key, err = d.Token()
			if err != nil {
				return nil, err
			}
		}
		part, err := readNode(d, depth+1)
		if err != nil {
			return nil, err
		}
		if name, ok := key.(string); !ok {
			items = append(items, part)
		} else if n.parts[name] == nil {
			n.keys = append(n.keys, name)
			n.parts[name] = part
		} else {
			return nil, fmt.Errorf("the schema has the key %q twice", clip(name))
		}
	}
	if token == json.Delim('[') {
		n = &node{leaf: items}
	}
	_, err = d.Token()
	return n, err
}

// at returns the part under key, or an empty node.
func (n *node) at(key string) *node {
	if part := n.parts[key]; part != nil {
		return part
	}
	return &node{}
}

// words returns a string or a list of strings, and whether n is just that.
func (n *node) words() (words []string, ok bool) {
	items, ok := n.leaf.([]*node)
	if !ok {
		items = []*node{n}
	}
	for _, item := range items {
		s, ok := item.leaf.(string)
		if !ok {
			return nil, false
		}
		words = append(words, s)
	}
	return words, true
}

// number returns the float64 nearest to n, and whether n is a number.
func (n *node) number() (float64, bool) {
	switch n.leaf.(type) {
	case int64, float64, json.Number:
		f, err := strconv.ParseFloat(fmt.Sprint(n.leaf), 64)
		return f, err == nil
	}
	return 0, false
}

// follow returns the part at a reference such as #/$defs/price, or an empty node.
func (n *node) follow(ref string) *node {
	pointer, _ := url.PathUnescape(ref)
	keys := strings.Split(pointer, "/")
	if keys[0] != "#" {
		return &node{}
	}
	for _, key := range keys[1:] {
		items, _ := n.leaf.([]*node)
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(items) {
			n = items[i]
		} else {
			n = n.at(strings.ReplaceAll(strings.ReplaceAll(key, "~1", "/"), "~0", "~"))
		}
	}
	return n
}

func (n *node) isNull() bool { return n.leaf == nil && n.parts == nil }

// plain returns the JSON value that n was read from.
func (n *node) plain() any {
	if _, isList := n.leaf.([]*node); isList {
		return n.plainList()
	}
	if n.parts == nil {
		return n.leaf
	}
	fields := make(map[string]any, len(n.parts))
	for key, part := range n.parts {
		fields[key] = part.plain()
	}
	return fields
}

// plainList returns the values of a list. Anything else counts as a list of one.
func (n *node) plainList() []any {
	items, isList := n.leaf.([]*node)
	if !isList {
		return []any{n.plain()}
	}
	values := make([]any, len(items))
	for i, item := range items {
		values[i] = item.plain()
	}
	return values
}
