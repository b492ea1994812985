package expr

import (
	"math"
	"math/big"
	"slices"
	"strconv"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// CEL keeps whole numbers and others apart. These functions make them one kind.

// arithmetic gives one answer whether or not its operands happen to be whole,
// so division is exact.
func arithmetic(op any, a, b ref.Val) ref.Val {
	x, aWhole := a.(types.Int)
	y, bWhole := b.(types.Int)
	inexact := op == operators.Divide && aWhole && bWhole && y != 0 && x%y != 0
	if inexact || aWhole && b.Type() == types.DoubleType || bWhole && a.Type() == types.DoubleType {
		a = a.ConvertToType(types.DoubleType)
		b = b.ConvertToType(types.DoubleType)
	}
	var out ref.Val
	if exact, ok := inDecimal(op, a, b); ok {
		out = exact
	} else if op == operators.Add && a.Type() == types.ListType && b.Type() == types.ListType {
		out = types.NewRefValList(types.DefaultTypeAdapter, append(items(a), items(b)...)) // CEL's own sum is a slow view
	} else if v, ok := a.(traits.Adder); ok && op == operators.Add {
		out = v.Add(b)
	} else if v, ok := a.(traits.Subtractor); ok && op == operators.Subtract {
		out = v.Subtract(b)
	} else if v, ok := a.(traits.Multiplier); ok && op == operators.Multiply {
		out = v.Multiply(b)
	} else if v, ok := a.(traits.Divider); ok && op == operators.Divide {
		out = v.Divide(b)
	} else if v, ok := a.(traits.Modder); ok && op == operators.Modulo {
		out = v.Modulo(b)
	} else if v, ok := a.(types.Double); ok && op == operators.Modulo && b.Type() == types.DoubleType {
		out = remainder(float64(v), float64(b.(types.Double)))
	} else {
		return types.NoSuchOverloadErr()
	}
	if f, ok := out.(types.Double); ok {
		return types.DefaultTypeAdapter.NativeToValue(number(float64(f)))
	}
	return out
}

// inDecimal computes with two numbers as they are written, so that 100.10 - 100 is 0.1.
// It declines what floating point does as well or better.
func inDecimal(op any, a, b ref.Val) (_ ref.Val, ok bool) {
	if !isShortDouble(a) || !isShortDouble(b) {
		return nil, false
	}
	x, _ := decimal(a)
	y, _ := decimal(b) // which is not zero
	switch op {
	case operators.Add:
		x.Add(x, y)
	case operators.Subtract:
		x.Sub(x, y)
	case operators.Multiply:
		x.Mul(x, y)
	case operators.Divide:
		x.Quo(x, y)
	default:
		return nil, false
	}
	nearest, _ := x.Float64()
	return types.Double(nearest), true
}

// isShortDouble reports whether v could be an amount that someone wrote. A number with
// more digits, such as 1 / 3, has been rounded: in decimal, three of it would not make 1.
func isShortDouble(v ref.Val) bool {
	const smallest, largest = 1e-18, 1e18 // exact arithmetic beyond these is slow
	f, ok := v.(types.Double)
	size := math.Abs(float64(f))
	return ok && size >= smallest && size <= largest && len(significant(strconv.FormatFloat(size, 'e', -1, 64))) <= alwaysKept
}

// remainder goes by decimal digits, so that 19.99 % 0.01 is 0.
func remainder(a, b float64) ref.Val {
	x, ok1 := decimal(types.Double(a))
	y, ok2 := decimal(types.Double(b))
	if !ok1 || !ok2 || b == 0 {
		return types.NewErr("%v %% %v has no value", a, b)
	}
	quotient := new(big.Rat).Quo(x, y)
	times := new(big.Rat).SetInt(new(big.Int).Quo(quotient.Num(), quotient.Denom()))
	rest, _ := x.Sub(x, times.Mul(times, y)).Float64()
	return types.Double(rest)
}

func asString(v ref.Val) ref.Val {
	if f, ok := v.(types.Double); ok && !math.IsNaN(float64(f)) && !math.IsInf(float64(f), 0) {
		return types.String(Text(float64(f)))
	}
	return v.ConvertToType(types.StringType)
}

// alike returns a list in which, if any number is not whole, all are doubles.
func alike(list ref.Val) ref.Val {
	all := items(list)
	if list.Type() != types.ListType || !slices.ContainsFunc(all, func(v ref.Val) bool { return v.Type() == types.DoubleType }) {
		return list
	}
	for i, v := range all {
		if whole, ok := v.(types.Int); ok {
			all[i] = types.Double(whole)
		}
	}
	return types.NewRefValList(types.DefaultTypeAdapter, all)
}
