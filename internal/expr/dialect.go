package expr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/decls"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/parser"
)

// CEL was made for protocol buffers. JSON has absent fields, one kind of
// number and objects without order, so a parsed expression is rewritten to
// call these functions, whose names no source can spell.
const (
	fnField  = "@field"  // a.b and a[b]: null if absent
	fnMaybe  = "@maybe"  // a.?b and a[?b]: none if absent or null
	fnHas    = "@has"    // has(a.b): false if absent or null
	fnRange  = "@range"  // what a macro walks: a map's keys are sorted
	fnBuilt  = "@built"  // a list or map literal, so that its size is paid for
	fnMath   = "@math"   // arithmetic on either kind of number
	fnText   = "@text"   // string(a), which writes a number as JSON does
	fnAlike  = "@alike"  // a list to sort, whose numbers must be of one kind for CEL
	fnCostly = "@costly" // a call that must be priced before it runs
)

// A dialect is CEL with Convoke's functions.
type dialect struct {
	env       *cel.Env
	parser    *parser.Parser
	functions map[string]*decls.FunctionDecl
}

// language returns the one dialect, which never changes.
var language = sync.OnceValue(func() dialect {
	env := newEnv()
	// The environment's own parser would take milliseconds to start.
	p, err := parser.NewParser(parser.EnablePrattParser(true), parser.Macros(env.Macros()...),
		parser.EnableOptionalSyntax(true), parser.MaxRecursionDepth(maxDepth))
	if err != nil {
		panic(err) // the options are constant
	}
	return dialect{env, p, env.Functions()}
})

func newEnv() *cel.Env {
	var env *cel.Env
	define := func(name string, arity int, f func(...ref.Val) ref.Val) cel.EnvOption {
		args := slices.Repeat([]*cel.Type{cel.DynType}, arity)
		return cel.Function(name, cel.Overload(name+"_any", args, cel.DynType, cel.FunctionBinding(f)))
	}
	libraries := []cel.EnvOption{
		cel.OptionalTypes(), ext.Strings(), ext.Lists(ext.ListsMaxRangeSize(maxCost)), ext.Math(), ext.Bindings(),
		cel.CustomTypeAdapter(exactAdapter{}),
	}
	own := []cel.EnvOption{
		define(fnField, 2, func(a ...ref.Val) ref.Val { return field(a[0], a[1]) }),
		define(fnMaybe, 2, func(a ...ref.Val) ref.Val { return maybe(a[0], a[1]) }),
		define(fnHas, 2, func(a ...ref.Val) ref.Val { return types.Bool(maybe(a[0], a[1]) != types.OptionalNone) }),
		define(fnRange, 1, func(a ...ref.Val) ref.Val { return walkable(a[0]) }),
		define(fnBuilt, 1, func(a ...ref.Val) ref.Val { return a[0] }),
		define(fnMath, 3, func(a ...ref.Val) ref.Val { return arithmetic(a[0].Value(), a[1], a[2]) }),
		define(fnText, 1, func(a ...ref.Val) ref.Val { return asString(a[0]) }),
		define(fnAlike, 1, func(a ...ref.Val) ref.Val { return alike(a[0]) }),
		define(fnCostly, 2, func(a ...ref.Val) ref.Val { return callCostly(env, a[0], a[1]) }),
	}
	env, err := cel.NewEnv(slices.Concat(libraries, dataFunctions(), own)...)
	if err != nil {
		panic(err) // the options are constant
	}
	return env
}

func rewrite(tree *ast.AST) {
	r := rewriter{ast.NewExprFactory(), ast.MaxID(tree)}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if replacement := r.replace(e); replacement != nil {
			e.SetKindCase(replacement)
		}
	}))
}

type rewriter struct {
	ast.ExprFactory
	last int64
}

func (r *rewriter) id() int64 {
	r.last++
	return r.last
}

func (r *rewriter) text(s string) ast.Expr { return r.NewLiteral(r.id(), types.String(s)) }

func (r *rewriter) call(name string, args ...ast.Expr) ast.Expr {
	return r.NewCall(r.id(), name, args...)
}

// replace returns what stands for e, or nil if e stays.
func (r *rewriter) replace(e ast.Expr) ast.Expr {
	switch e.Kind() {
	case ast.SelectKind:
		s := e.AsSelect()
		name := fnField
		if s.IsTestOnly() {
			name = fnHas
		}
		return r.call(name, s.Operand(), r.text(s.FieldName()))
	case ast.ListKind:
		if l := e.AsList(); l.Size() > 0 { // CEL appends in place to a macro's empty literal
			return r.call(fnBuilt, r.NewList(r.id(), l.Elements(), l.OptionalIndices()))
		}
	case ast.MapKind:
		return r.call(fnBuilt, r.NewMap(r.id(), e.AsMap().Entries()))
	case ast.ComprehensionKind:
		if c := e.AsComprehension(); c.IterRange().Kind() != ast.ListKind {
			return r.NewComprehension(r.id(), r.call(fnRange, c.IterRange()), c.IterVar(),
				c.AccuVar(), c.AccuInit(), c.LoopCondition(), c.LoopStep(), c.Result())
		}
	case ast.CallKind:
		return r.replaceCall(e.AsCall())
	default:
	}
	return nil
}

func (r *rewriter) replaceCall(c ast.CallExpr) ast.Expr {
	name := c.FunctionName()
	args := c.Args()
	switch name {
	case operators.Index:
		return r.call(fnField, args...)
	case operators.OptIndex, operators.OptSelect:
		return r.call(fnMaybe, args...)
	case operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo:
		if !strings.HasPrefix(args[0].AsIdent(), "@") {
			return r.call(fnMath, r.text(name), args[0], args[1])
		}
		// CEL grows a macro's result in place only if it sees @result + [item].
		if built := args[1].AsCall(); built.FunctionName() == fnBuilt {
			return r.call(name, args[0], built.Args()[0])
		}
	case "string":
		if !c.IsMemberFunction() && len(args) == 1 {
			return r.call(fnText, args[0])
		}
	case "sort":
		if c.IsMemberFunction() {
			return r.NewMemberCall(r.id(), name, r.call(fnAlike, c.Target()), args...)
		}
	case "@sortByAssociatedKeys":
		return r.NewMemberCall(r.id(), name, c.Target(), r.call(fnAlike, args[0]))
	case "ceil", "floor", "round", "trunc":
		if c.IsMemberFunction() && len(args) == 1 { // adding zero makes the result whole
			rounded := r.NewMemberCall(r.id(), name, c.Target(), r.call("double", args[0]))
			return r.call(fnMath, r.text(operators.Add), rounded, r.NewLiteral(r.id(), types.IntZero))
		}
	case "isNaN", "isInf", "isFinite":
		if c.IsMemberFunction() && len(args) == 1 {
			return r.NewMemberCall(r.id(), name, c.Target(), r.call("double", args[0]))
		}
	case "replace", "join", "distinct", "indexOf", "lastIndexOf":
		if c.IsMemberFunction() {
			return r.call(fnCostly, r.text(name), r.NewList(r.id(), append([]ast.Expr{c.Target()}, args...), nil))
		}
	}
	return nil
}

func field(of, key ref.Val) ref.Val {
	switch of := of.(type) {
	case types.Null:
		return of
	case *types.Optional:
		return maybe(of, key)
	case traits.Mapper:
		if v, ok := of.Find(key); ok {
			return v
		}
		return types.NullValue
	case traits.Lister:
		if key.Type() != types.StringType {
			return of.Get(key)
		}
	}
	return types.NewErr("only an object has a field %s", describe(key.Value()))
}

func maybe(of, key ref.Val) ref.Val {
	if o, ok := of.(*types.Optional); ok {
		if !o.HasValue() {
			return o
		}
		of = o.GetValue()
	}
	if v := field(of, key); !types.IsError(v) && v.Type() != types.NullType {
		return types.OptionalOf(v)
	}
	return types.OptionalNone
}

func walkable(v ref.Val) ref.Val {
	switch v := v.(type) {
	case traits.Mapper:
		return types.NewRefValList(types.DefaultTypeAdapter, sortedKeys(v))
	case types.Null:
		return types.NewErr("the list is null; for an empty one instead, write a.?b.orValue([])")
	}
	return v
}

func sortedKeys(m traits.Mapper) []ref.Val {
	keys := items(m)
	slices.SortFunc(keys, func(a, b ref.Val) int {
		return cmp.Or(cmp.Compare(a.Type().TypeName(), b.Type().TypeName()),
			cmp.Compare(fmt.Sprint(a.Value()), fmt.Sprint(b.Value())))
	})
	return keys
}

// items returns a list's items or a map's keys.
func items(v ref.Val) (all []ref.Val) {
	if v, ok := v.(traits.Iterable); ok {
		for it := v.Iterator(); it.HasNext() == types.True; {
			all = append(all, it.Next())
		}
	}
	return all
}

func length(v traits.Sizer) int {
	n, _ := v.Size().(types.Int)
	return int(n)
}
