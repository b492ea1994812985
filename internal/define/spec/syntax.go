package spec

import (
	"maps"
	"slices"
	"strings"
)

// A syntax is one kind of value that a file may hold, such as a URL or a
// provider. It reads such a value, and it describes it for the files in schemas/.
//
// So a key is declared once, in the [keys] of its object:
//
//	"rpm": to(&p.RPM, r.count(0, maxCount)).doc("Requests per minute."),
//
// After a change, write schemas/ again:
//
//	go test ./internal/define/spec -run Schemas -update
type syntax[T any] struct {
	shape shape
	read  func(*node) T
}

// A shape is what a JSON Schema says of a value. The zero shape allows anything.
type shape struct {
	description string
	// name is set for a shape that a schema defines once and refers to elsewhere.
	name string
	// types are JSON's names, such as "string".
	types []string
	// words are the only texts allowed, if there are any.
	words []string
	// least and most bound a number, or the length of a list or a map.
	least, most *int
	// elem describes the items of a list, or the values of a map with free keys.
	elem *shape
	// keys is set for a map with fixed keys. It is a function because steps hold steps.
	keys  func() keys
	anyOf []shape
}

func ofType(types ...string) shape { return shape{types: types} }

func listOf(item shape) shape { return shape{types: []string{"array"}, elem: &item} }

func either(shapes ...shape) shape { return shape{anyOf: shapes} }

// like returns s with another shape.
func (s syntax[T]) like(shape shape) syntax[T] { return syntax[T]{shape, s.read} }

// then returns a syntax that goes on to check or complete what s has read.
func (s syntax[T]) then(finish func(*node, *T)) syntax[T] {
	return syntax[T]{s.shape, func(n *node) T {
		value := s.read(n)
		finish(n, &value)
		return value
	}}
}

// A key is one entry of a map whose keys are fixed. Reading it stores its value.
type key struct {
	shape      shape
	read       func(*node)
	isRequired bool
	// isHidden leaves the key out of the schemas.
	isHidden bool
}

// keys are all that one map may have, by their names in lower case.
type keys map[string]key

// doc returns k with the text that an editor shows for it, before what its shape says.
func (k key) doc(text string) key {
	k.shape.description = strings.TrimSpace(text + " " + k.shape.description)
	return k
}

func (k key) required() key {
	k.isRequired = true
	return k
}

// use returns a key that hands its value to a function.
func use[T any](s syntax[T], f func(T)) key {
	return key{shape: s.shape, read: func(n *node) { f(s.read(n)) }}
}

// to returns a key that stores its value in dst.
func to[T any](dst *T, s syntax[T]) key {
	return use(s, func(value T) { *dst = value })
}

// maybe is like to, for a key whose absence matters.
func maybe[T any](dst **T, s syntax[T]) key {
	return use(s, func(value T) { *dst = &value })
}

// addTo returns a key that appends to what earlier files have put in dst.
func addTo[T any](dst *[]T, s syntax[[]T]) key {
	return use(s, func(items []T) { *dst = append(*dst, items...) })
}

// hidden returns a key that no schema shows.
func hidden(read func(*node)) key { return key{read: read, isHidden: true} }

// unread is the syntax of a value that its object reads later, from the node.
func unread(s shape) syntax[*node] { return syntax[*node]{s, func(n *node) *node { return n }} }

// later returns a key that stores nothing, since its object reads the node at another time.
func later(s shape) key { return key{shape: s, read: func(*node) {}} }

// each is a list of items. A single item stands for a list of itself.
func each[T any](item syntax[T]) syntax[[]T] {
	return syntax[[]T]{either(listOf(item.shape), item.shape), func(n *node) (all []T) {
		for _, n := range elements(n) {
			all = append(all, item.read(n))
		}
		return all
	}}
}

// eachWord is like each, and also takes a text with commas for a list.
func eachWord[T any](r reader, item syntax[T]) syntax[[]T] {
	return syntax[[]T]{either(listOf(item.shape), ofType("string")), func(n *node) []T {
		return each(item).read(&node{form: list, items: r.split(n)})
	}}
}

// named returns a key whose value is a map from the user's own names. It adds
// the entries to dst.
func named[T any](r reader, dst *map[string]T, name syntax[string], value syntax[T]) key {
	return key{shape: shape{types: []string{"object"}, elem: &value.shape}, read: func(n *node) {
		if !r.is(n, mapping) {
			return
		}
		if *dst == nil {
			*dst = map[string]T{}
		}
		for i, k := range n.keys {
			(*dst)[name.read(k)] = value.read(n.items[i])
		}
	}}
}

// oneOf is one of these words, in any letter case.
func oneOf[T ~string](r reader, words ...T) syntax[T] {
	names := make([]string, len(words))
	for i, word := range words {
		names[i] = string(word)
	}
	return syntax[T]{shape{words: names}, func(n *node) T {
		text := strings.TrimSpace(r.textOf(n))
		for _, word := range words {
			if strings.EqualFold(text, string(word)) {
				return word
			}
		}
		if n.form == scalar {
			r.errorf(n.Pos, suggest(text, names), "%q is not allowed here", text)
		}
		return ""
	}}
}

// object is a map with fixed keys, which keysOf binds to a new value. what names
// the map in messages.
func object[T any](r reader, what string, keysOf func(*T) keys) syntax[T] {
	s := shape{keys: func() keys { return keysOf(new(T)) }}
	return syntax[T]{s, func(n *node) (value T) {
		r.readKeys(n, what, keysOf(&value))
		return value
	}}
}

// textOr is like full, and also takes a single text, which short reads.
func textOr[T any](short func(*node) T, full syntax[T]) syntax[T] {
	return syntax[T]{either(ofType("string"), full.shape), func(n *node) T {
		if n.form == scalar {
			return short(n)
		}
		return full.read(n)
	}}
}

// section returns a key whose value is a map with fixed keys.
func (r reader) section(what string, known keys) key {
	return key{
		shape: shape{keys: func() keys { return known }},
		read:  func(n *node) { r.readKeys(n, what, known) },
	}
}

// then returns a key that goes on to check or complete what k has read.
func (k key) then(finish func(*node)) key {
	read := k.read
	k.read = func(n *node) {
		read(n)
		finish(n)
	}
	return k
}

// readKeys reads a map with fixed keys. Their letter case does not matter, and
// an empty value is the same as none.
func (r reader) readKeys(n *node, what string, known keys) {
	names := func() []string { return slices.Sorted(maps.Keys(known)) }
	if n.form != nothing && n.form != mapping {
		r.errorf(n.Pos, suggest("", names()), "%s must be a map of keys, but is %s", what, n.form)
		return
	}
	seen := map[string]bool{}
	for i, written := range n.keys {
		name := strings.ToLower(written.text)
		k, ok := known[name]
		switch {
		case !ok && r.file.Imported:
			r.warnf(written.Pos, "", "Convoke ignores the key %q", written.text)
		case !ok:
			r.errorf(written.Pos, suggest(name, names()), "%s has no key %q", what, written.text)
		case seen[name]:
			r.errorf(written.Pos, "Letter case does not matter in keys.", "%s has the key %q twice", what, name)
		case n.items[i].form != nothing:
			k.read(n.items[i])
		}
		seen[name] = true
	}
	for name, k := range known {
		if k.isRequired {
			r.require(n, what, name)
		}
	}
}

// require reports it if the map n lacks a key.
func (r reader) require(n *node, what, name string) {
	if !n.has(name) {
		r.errorf(n.Pos, "", "%s needs %q", what, name)
	}
}
