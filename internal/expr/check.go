package expr

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
)

// A checker infers the type of one expression. CEL's own checker cannot say
// that any value may be null, nor give a type to an object literal, so only
// its table of functions is used.
type checker struct {
	expr     *expression
	info     *ast.SourceInfo
	problems []Problem
}

type scope = map[string]*Type

func (e *expression) check(vars scope) (*Type, []Problem) {
	tree, problem := e.parse()
	if problem != nil {
		return Any(), []Problem{*problem}
	}
	c := checker{expr: e, info: tree.SourceInfo()}
	t := c.typeOf(tree.Expr(), vars)
	return t, c.problems
}

func (c *checker) fail(offset int, hint, format string, args ...any) *Type {
	c.problems = append(c.problems, Problem{Offset: offset, Message: fmt.Sprintf(format, args...), Hint: hint})
	return Any()
}

func (c *checker) at(e ast.Expr) int {
	l := c.info.GetStartLocation(e.ID())
	return c.expr.offset(l.Line(), l.Column())
}

func (c *checker) typeOf(e ast.Expr, vars scope) *Type {
	switch e.Kind() {
	case ast.LiteralKind:
		if e.AsLiteral().Type() == types.NullType {
			return Null()
		}
		return scalarType(e.AsLiteral().Value())
	case ast.IdentKind:
		name := e.AsIdent()
		if _, bound := vars[name]; !bound && slices.Contains(strings.Fields("bool bytes double int list map null_type string type uint"), name) {
			return Any()
		}
		return c.variable(name, vars, c.at(e))
	case ast.SelectKind:
		s := e.AsSelect()
		t := c.field(c.typeOf(s.Operand(), vars), nameOf(s.Operand()), s.FieldName(), min(c.at(e)+1, len(c.expr.source)))
		if s.IsTestOnly() {
			return Boolean()
		}
		return t
	case ast.ListKind:
		elem := Null()
		for _, item := range e.AsList().Elements() {
			elem = Join(elem, c.typeOf(item, vars))
		}
		return List(elem)
	case ast.MapKind:
		return c.object(e.AsMap(), vars)
	case ast.ComprehensionKind:
		return c.macro(e.AsComprehension(), vars)
	case ast.CallKind:
		return c.call(e, vars)
	default:
		return c.fail(c.at(e), `Write an object as {"name": value}.`, "there are no named types to build")
	}
}

// nameOf returns e as it was written, if it is a path.
func nameOf(e ast.Expr) string {
	if e.Kind() == ast.IdentKind {
		return e.AsIdent()
	}
	if e.Kind() == ast.SelectKind {
		if parent := nameOf(e.AsSelect().Operand()); !strings.Contains(parent, " ") {
			return parent + "." + e.AsSelect().FieldName()
		}
	}
	return "this value"
}

func (c *checker) variable(name string, vars scope, offset int) *Type {
	if t, ok := vars[name]; ok {
		return t.known()
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(vars)), func(s string) bool { return strings.IndexAny(s, "@#") == 0 })
	return c.fail(offset, choices("Here there are", name, names), "there is no variable %q", name)
}

func (c *checker) field(t *Type, owner, name string, offset int) *Type {
	if f, ok := t.Field(name); ok {
		return f.Type
	}
	switch {
	case t.Kind == KindAny, t.Kind == KindNull, t.Kind == KindObject && t.Open:
		return Any()
	case t.Kind != KindObject:
		return c.fail(offset, "", "%s is %s, and has no field %q", owner, t.Kind.phrase(), name)
	}
	hint := choices(cmp.Or(t.Origin, "It has"), name, t.names())
	for _, f := range t.Fields {
		if strings.HasPrefix(f.Name, name+"-") {
			hint = fmt.Sprintf("A hyphen means minus. Write %s[%q].", owner, f.Name)
		}
	}
	return c.fail(offset, hint, "%s has no field %q", owner, name)
}

func (c *checker) object(m ast.MapExpr, vars scope) *Type {
	t := Object()
	for _, e := range m.Entries() {
		entry := e.AsMapEntry()
		key := c.typeOf(entry.Key(), vars)
		value := c.typeOf(entry.Value(), vars)
		if len(key.Enum) == 1 {
			t.Fields = append(t.Fields, Field{key.Enum[0], value, entry.IsOptional()})
		} else {
			t.Open = true
		}
	}
	return t
}

func (c *checker) macro(m ast.ComprehensionExpr, vars scope) *Type {
	item := Any()
	switch over := c.typeOf(m.IterRange(), vars); over.Kind {
	case KindList:
		item = over.Elem.known()
	case KindObject:
		item = String()
	case KindAny, KindNull:
	default:
		c.fail(c.at(m.IterRange()), "", "%s is %s, not a list", nameOf(m.IterRange()), over.Kind.phrase())
	}
	inner := scope{}
	maps.Copy(inner, vars)
	inner[m.IterVar()] = item
	inner[m.AccuVar()] = c.typeOf(m.AccuInit(), vars)
	inner[m.AccuVar()] = Join(inner[m.AccuVar()], c.typeOf(m.LoopStep(), inner))
	return c.typeOf(m.Result(), inner)
}
