package expr

import (
	"errors"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// One evaluation may cost maxCost. An operation costs one, as does each item
// and each bytesPerCost of text that it is given.
const (
	maxCost      = 1_000_000
	bytesPerCost = 64
)

var errTooCostly = errors.New("the expression passes the cost limit of a million operations")

// costs prices a call by the size of its arguments. Every value is paid for
// when it is built, so no value can be much larger than the limit, even if it
// holds one part many times over.
type costs struct{}

func (costs) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	total := 1
	switch function {
	case fnField, fnMaybe, fnHas, "orValue", "or", "hasValue", "value", "first", "last", "slice", "type":
	case fnRange, "lists.range", "split":
		if list, ok := result.(traits.Sizer); ok {
			total += length(list)
		}
	case "size":
		if s, ok := args[0].(types.String); ok {
			weigh(s, &total)
		}
	default:
		if len(args) == 2 && (args[0].Type() == types.NullType || args[1].Type() == types.NullType) {
			break
		}
		for _, arg := range args {
			if _, growing := arg.(traits.MutableLister); !growing {
				weigh(arg, &total)
			}
		}
		if function == fnCostly || function == fnJSON || function == fnCSV {
			weigh(result, &total)
		}
	}
	return new(uint64(total))
}

// weigh adds the size of v to total, and stops once that is past the limit.
func weigh(v ref.Val, total *int) {
	switch v := v.(type) {
	case types.String:
		*total += len(v) / bytesPerCost
	case types.Bytes:
		*total += len(v) / bytesPerCost
	case *types.Optional:
		if v.HasValue() {
			weigh(v.GetValue(), total)
		}
	case traits.Iterable:
		object, _ := v.(traits.Mapper)
		for it := v.Iterator(); *total <= maxCost && it.HasNext() == types.True; *total++ {
			item := it.Next()
			weigh(item, total)
			if object != nil {
				weigh(object.Get(item), total)
			}
		}
	}
}

// callCostly calls a function whose work is the product of its arguments'
// sizes, unless that alone would pass the limit.
func callCostly(env *cel.Env, name, list ref.Val) ref.Val {
	function, _ := name.Value().(string)
	args, _ := list.Value().([]ref.Val)
	if worstCase(function, args) > maxCost*bytesPerCost {
		return types.WrapErr(errTooCostly)
	}
	bindings, err := env.Functions()[function].Bindings()
	if err != nil {
		return types.WrapErr(err)
	}
	for _, b := range bindings {
		switch {
		case b.Operator != function:
		case b.Function != nil:
			return b.Function(args...)
		case b.Unary != nil && len(args) == 1:
			return b.Unary(args[0])
		}
	}
	return types.NoSuchOverloadErr()
}

// worstCase bounds the bytes that a call builds or compares.
func worstCase(function string, args []ref.Val) int64 {
	var texts [3]string
	for i, arg := range args[:min(len(args), len(texts))] {
		s, _ := arg.(types.String)
		texts[i] = string(s)
	}
	var n int64
	if list, ok := args[0].(traits.Lister); ok {
		n = int64(length(list))
	}
	switch function {
	case "replace":
		return int64(strings.Count(texts[0], texts[1])) * int64(len(texts[2]))
	case "join":
		return n * int64(len(texts[1]))
	case "distinct":
		return n * n
	}
	return int64(len(texts[0])) * int64(len(texts[1])) / bytesPerCost
}
