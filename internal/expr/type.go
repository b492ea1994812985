package expr

import (
	"cmp"
	"slices"
	"strings"
)

// A Kind is the outermost shape of a [Type].
type Kind uint8

// The kinds.
const (
	KindAny Kind = iota
	KindNull
	KindBoolean
	KindInteger
	KindNumber
	KindString
	KindList
	KindObject
)

func (k Kind) String() string {
	return [...]string{"any", "null", "boolean", "integer", "number", "string", "list", "object"}[k]
}

// phrase is the kind with its article.
func (k Kind) phrase() string {
	return [...]string{"a value", "null", "true or false", "an integer", "a number", "a string", "a list", "an object"}[k]
}

func (k Kind) numeric() bool { return k == KindInteger || k == KindNumber }

// A Type is what is known of a value before a run. Any value may turn out to
// be null, as a skipped step is. A nil *Type is [Any]. A Type does not change
// once it is in use.
type Type struct {
	Kind Kind
	// Enum lists the values that a string may take, if it is limited.
	Enum []string
	// Elem is the type of a list's items.
	Elem *Type
	// Max is the most items that a list may hold, or zero for no limit.
	Max int
	// Fields are an object's, in the order in which they were declared.
	Fields []Field
	// Open says that an object may have other fields too.
	Open bool
	// Origin opens the hint that lists an object's fields, as in "planner returns".
	Origin string

	nullable bool // a schema gives null a meaning of its own
	// numeral is set if the value may be a [Numeral] that JSON writes otherwise.
	numeral string
}

// A Field is one named part of an object.
type Field struct {
	Name     string
	Type     *Type
	Optional bool
}

// Any is the type of which nothing is known.
func Any() *Type { return &Type{} }

// Null is the type of null alone.
func Null() *Type { return &Type{Kind: KindNull} }

// Boolean is the type of true and false.
func Boolean() *Type { return &Type{Kind: KindBoolean} }

// Integer is the type of whole numbers.
func Integer() *Type { return &Type{Kind: KindInteger} }

// Number is the type of all numbers.
func Number() *Type { return &Type{Kind: KindNumber} }

// String is the type of text.
func String() *Type { return &Type{Kind: KindString} }

// Enum is the type of the given strings.
func Enum(values ...string) *Type { return &Type{Kind: KindString, Enum: values} }

// List is the type of lists of elem.
func List(elem *Type) *Type { return &Type{Kind: KindList, Elem: elem.known()} }

// Object is the type of objects with these fields and no others.
func Object(fields ...Field) *Type { return &Type{Kind: KindObject, Fields: fields} }

func (t *Type) known() *Type {
	if t == nil {
		return Any()
	}
	return t
}

// From returns a copy of t with the given [Type.Origin].
func (t *Type) From(origin string) *Type {
	c := *t.known()
	c.Origin = origin
	return &c
}

// Field returns the declared field with the given name.
func (t *Type) Field(name string) (Field, bool) {
	for _, f := range t.known().Fields {
		if f.Name == name {
			f.Type = f.Type.known()
			return f, true
		}
	}
	return Field{}, false
}

func (t *Type) names() []string {
	names := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		names[i] = f.Name
	}
	return names
}

// String writes t as a contract would, down to a few levels.
func (t *Type) String() string { return t.known().format(3) }

func (t *Type) format(depth int) string {
	switch {
	case t.IsFile():
		return "file"
	case len(t.Enum) > 0:
		return strings.Join(t.Enum, "|")
	case t.Kind == KindList && depth > 0:
		return "[" + t.Elem.known().format(depth-1) + "]"
	case len(t.Fields) > 0 && depth > 0:
		parts := t.names()
		for i, f := range t.Fields {
			if f.Optional {
				parts[i] += "?"
			}
			parts[i] += ": " + f.Type.known().format(depth-1)
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return t.Kind.String()
}

// typeBudget bounds a walk over types. They share parts, so a short workflow
// can describe one that is far too large to visit.
const typeBudget = 20_000

// Join returns the type of a value that is either an a or a b.
func Join(a, b *Type) *Type {
	budget := typeBudget
	return join(a.known(), b.known(), &budget)
}

func join(a, b *Type, budget *int) *Type {
	*budget--
	switch {
	case a == b || b.Kind == KindNull:
		return a
	case a.Kind == KindNull:
		return b
	case a.Kind != b.Kind && a.Kind.numeric() && b.Kind.numeric():
		return &Type{Kind: KindNumber, numeral: cmp.Or(a.numeral, b.numeral)}
	case a.Kind != b.Kind || *budget < 0:
		return &Type{numeral: cmp.Or(a.numeral, b.numeral)}
	case a.Kind == KindList:
		return List(join(a.Elem.known(), b.Elem.known(), budget))
	case len(a.Enum) > 0 && len(b.Enum) > 0:
		return Enum(slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Enum, b.Enum))))...)
	}
	t := &Type{Kind: a.Kind, Open: a.Open || b.Open, numeral: cmp.Or(a.numeral, b.numeral)}
	for _, f := range a.Fields {
		g, shared := b.Field(f.Name)
		if shared {
			f.Type = join(f.Type.known(), g.Type, budget)
		}
		f.Optional = f.Optional || g.Optional || !shared
		t.Fields = append(t.Fields, f)
	}
	for _, g := range b.Fields {
		if _, shared := a.Field(g.Name); !shared {
			t.Fields = append(t.Fields, Field{g.Name, g.Type, true})
		}
	}
	return t
}

// AssignableTo returns the reasons why a value of type t cannot meet want, or
// nil if it can. What only the value can settle, such as whether a string is
// one of an enum's, is left to [Contract.Validate].
func (t *Type) AssignableTo(want *Type) []Problem {
	a := assignment{budget: typeBudget}
	a.check(t.known(), want.known(), nil)
	return a.problems
}

type assignment struct {
	problems Problems
	budget   int
}

func (a *assignment) check(got, want *Type, at Path) {
	a.budget--
	switch {
	case a.budget < 0, got == want, got.Kind == KindAny, want.Kind == KindAny, got.Kind.numeric() && want.Kind.numeric():
	case got.Kind == KindNull && want.nullable:
	case got.Kind != want.Kind:
		a.problems.add(at, "", "must be %s, not %s", want.Kind.phrase(), got.Kind.phrase())
	case len(got.Enum) > 0 && len(want.Enum) > 0 && !overlap(got.Enum, want.Enum):
		a.problems.add(at, choices("It can be", got.Enum[0], want.Enum), "cannot be %q", clip(got.Enum[0]))
	case got.Kind == KindList && got.Elem.known().Kind != KindNull: // the items of [] are null
		a.check(got.Elem.known(), want.Elem.known(), at.to(0))
	case got.Kind == KindObject:
		a.fields(got, want, at)
	}
}

func (a *assignment) fields(got, want *Type, at Path) {
	for _, g := range got.Fields {
		w, ok := want.Field(g.Name)
		switch {
		case !ok && !want.Open && !g.Optional:
			a.problems.add(at.to(g.Name), choices("The fields are", g.Name, want.names()), "unknown field %q", clip(g.Name))
		case ok && (!w.Optional || g.Type.known().Kind != KindNull):
			a.check(g.Type.known(), w.Type, at.to(g.Name))
		}
	}
	for _, w := range want.Fields {
		if _, ok := got.Field(w.Name); !ok && !w.Optional && !got.Open {
			a.problems.add(at, "", "the field %q (%s) is missing", w.Name, w.Type)
		}
	}
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(s string) bool { return slices.Contains(b, s) })
}
