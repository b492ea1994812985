package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/decls"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// call types a call or an operator. An optional has the type of its value.
func (c *checker) call(e ast.Expr, vars scope) *Type {
	functions := language().functions
	name, operands, member := callee(e.AsCall())
	args := make([]*Type, len(operands))
	for i, operand := range operands {
		args[i] = c.typeOf(operand, vars)
	}
	switch name {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		return c.index(args[0], args[1], nameOf(operands[0]), c.at(operands[1]))
	case operators.Equals, operators.NotEquals:
		c.compare(args[0], args[1], c.at(e))
		return Boolean()
	case "string", "format":
		for _, arg := range args {
			c.problems = append(c.problems, arg.asText(c.at(e))...)
		}
	case operators.In:
		if args[1].Kind == KindList {
			c.compare(args[0], args[1].Elem.known(), c.at(e))
		}
	case operators.Modulo:
		if args[0].Kind.numeric() && args[1].Kind.numeric() {
			return &Type{Kind: Join(args[0], args[1]).Kind}
		}
	case operators.Conditional:
		if !fits(args[0], types.BoolType) {
			c.fail(c.at(operands[0]), "", "the condition is %s, not true or false", args[0].Kind.phrase())
		}
		return Join(args[1], args[2])
	}
	if functions[name] == nil {
		hint := ""
		if near := Nearest(name, slices.Collect(maps.Keys(functions))); near != "" {
			hint = fmt.Sprintf("Did you mean %q?", near)
		}
		return c.fail(c.at(e), hint, "there is no function %q", name)
	}
	if t := resolve(functions[name], member, args); t != nil {
		if name == fnCSV && len(args) == 2 {
			return c.rowsType(args[1], c.at(operands[1]))
		}
		return refine(name, args, t)
	}
	kinds := make([]string, len(args))
	for i, arg := range args {
		kinds[i] = arg.Kind.String()
	}
	if symbol, ok := operators.FindReverse(name); ok {
		name = symbol
	}
	return c.fail(c.at(e), "", "%s does not take (%s)", name, strings.Join(kinds, ", "))
}

// callee returns a call's function and operands. In a.f(b), a is either the start of the
// function's name, as in math.ceil(b), or the first operand. member says that it is the latter.
func callee(call ast.CallExpr) (name string, operands []ast.Expr, member bool) {
	name = call.FunctionName()
	if !call.IsMemberFunction() {
		return name, call.Args(), false
	}
	if full := nameOf(call.Target()) + "." + name; language().functions[full] != nil {
		return full, call.Args(), false
	}
	return name, append([]ast.Expr{call.Target()}, call.Args()...), true
}

func (c *checker) index(of, key *Type, owner string, offset int) *Type {
	switch {
	case of.Kind == KindList && fits(key, types.IntType):
		return of.Elem.known()
	case len(key.Enum) == 1:
		return c.field(of, owner, key.Enum[0], offset)
	case of.Kind == KindAny, of.Kind == KindNull, of.Kind == KindObject:
		return Any()
	}
	return c.fail(offset, "", "%s is %s, and cannot be indexed by %s", owner, of.Kind.phrase(), key.Kind.phrase())
}

// compare reports an equality that can never hold.
func (c *checker) compare(a, b *Type, offset int) {
	if len(a.Enum) < len(b.Enum) {
		a, b = b, a
	}
	switch {
	case a.Kind != KindAny && b.Kind != KindAny && Join(a, b).Kind == KindAny:
		c.fail(offset, "", "%s is compared with %s", a.Kind.phrase(), b.Kind.phrase())
	case len(a.Enum) > 1 && len(b.Enum) == 1 && !overlap(a.Enum, b.Enum):
		c.fail(offset, choices("It can be", b.Enum[0], a.Enum), "this is never %q", clip(b.Enum[0]))
	}
}

// resolve joins the results of the overloads that could take args, or returns nil.
func resolve(f *decls.FunctionDecl, member bool, args []*Type) (result *Type) {
	for _, o := range f.OverloadDecls() {
		if o.IsMemberFunction() != member || !slices.EqualFunc(args, o.ArgTypes(), fits) {
			continue
		}
		if t := fromCEL(o.ResultType()); result == nil {
			result = t
		} else {
			result = Join(result, t)
		}
	}
	return result
}

// refine adds what a generic function's signature leaves out.
func refine(name string, args []*Type, declared *Type) *Type {
	switch name {
	case operators.Add, operators.Subtract, operators.Multiply:
		if both := Join(args[0], args[1]); both.Kind == KindList {
			return both
		} else if both.Kind.numeric() {
			return &Type{Kind: both.Kind} // a new number, which nobody wrote
		}
	case "or", "orValue":
		return Join(args[0], args[1])
	case "value", "optional.of", "optional.ofNonZeroValue", "slice", "distinct", "sort", "@sortByAssociatedKeys":
		return args[0]
	case "first", "last":
		return args[0].Elem.known()
	}
	return declared
}

func fits(t *Type, param *types.Type) bool {
	want := fromCEL(param)
	switch {
	case t.Kind == KindAny, t.Kind == KindNull:
		return true
	case slices.Contains([]types.Kind{types.BytesKind, types.TimestampKind, types.DurationKind}, param.Kind()):
		return false
	}
	return want.Kind == KindAny || want.Kind == t.Kind || want.Kind.numeric() && t.Kind.numeric()
}

func fromCEL(t *types.Type) *Type {
	switch t.Kind() {
	case types.BoolKind:
		return Boolean()
	case types.IntKind, types.UintKind:
		return Integer()
	case types.DoubleKind:
		return Number()
	case types.StringKind:
		return String()
	case types.ListKind:
		return List(fromCEL(t.Parameters()[0]))
	case types.MapKind:
		return &Type{Kind: KindObject, Open: true}
	default:
		return Any()
	}
}
