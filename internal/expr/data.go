package expr

import (
	"fmt"
	"math/big"
	"strconv"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/convoke/convoke/internal/text"
)

// The functions that read data.
const (
	fnJSON = "json.decode"
	fnCSV  = "csv.decode"
)

// dataFunctions declares json.decode, csv.decode and sum.
func dataFunctions() []cel.EnvOption {
	anyList := cel.ListType(cel.DynType)
	anyMap := cel.MapType(cel.StringType, cel.DynType)
	rows := cel.ListType(anyMap)
	return []cel.EnvOption{
		cel.Function(fnJSON, cel.Overload("json_decode", []*cel.Type{cel.StringType}, cel.DynType, cel.UnaryBinding(callJSON))),
		cel.Function(fnCSV,
			cel.Overload("csv_decode", []*cel.Type{cel.StringType}, rows, cel.FunctionBinding(callCSV)),
			cel.Overload("csv_decode_columns", []*cel.Type{cel.StringType, anyMap}, rows, cel.FunctionBinding(callCSV))),
		cel.Function("sum",
			cel.Overload("sum_list", []*cel.Type{anyList}, cel.DoubleType, cel.UnaryBinding(sum)),
			cel.MemberOverload("list_sum", []*cel.Type{anyList}, cel.DoubleType, cel.UnaryBinding(sum))),
	}
}

func callJSON(source ref.Val) ref.Val {
	data := text.TrimBOM(Text(source.Value()))
	v, err := Decode([]byte(data))
	if err != nil {
		return types.NewErr("this is not JSON (%v), and begins %q", err, clip(data))
	}
	return exactAdapter{}.NativeToValue(v)
}

func callCSV(args ...ref.Val) ref.Val {
	var columns []Field
	if len(args) > 1 {
		written, err := plain(args[1])
		if err == nil {
			columns, err = parseColumns(written)
		}
		if err != nil {
			return types.WrapErr(err)
		}
	}
	rows, err := decodeCSV(Text(args[0].Value()), columns)
	if err != nil {
		return types.WrapErr(err)
	}
	return exactAdapter{}.NativeToValue(rows)
}

// sum adds numbers as they are written in decimal, so that 0.1 and 0.2 make 0.3.
func sum(list ref.Val) ref.Val {
	total := new(big.Rat)
	for i, item := range items(list) {
		term, ok := decimal(item)
		if !ok {
			value, _ := plain(item) // what is no JSON is described as null
			return types.NewErr("sum takes numbers, and item %d is %s", i, describe(value))
		}
		total.Add(total, term)
	}
	if total.IsInt() && total.Num().IsInt64() {
		return types.Int(total.Num().Int64())
	}
	if total.IsInt() {
		return types.NewErr("the sum is too large")
	}
	nearest, _ := total.Float64()
	return types.Double(nearest)
}

func decimal(v ref.Val) (*big.Rat, bool) {
	switch v := v.(type) {
	case types.Int, types.Uint:
		return new(big.Rat).SetString(fmt.Sprint(v.Value()))
	case types.Double:
		return new(big.Rat).SetString(strconv.FormatFloat(float64(v), 'g', -1, 64))
	}
	return nil, false
}

// rowsType returns the type of what csv.decode gives, from that of its columns as
// they are written, such as {"amount": "number"}.
func (c *checker) rowsType(written *Type, offset int) *Type {
	unknown := List(&Type{Kind: KindObject, Open: true})
	if written.Kind != KindObject || written.Open {
		return unknown
	}
	words := map[string]any{}
	for _, f := range written.Fields {
		if len(f.Type.known().Enum) != 1 {
			return unknown
		}
		words[f.Name] = f.Type.Enum[0]
	}
	columns, err := parseColumns(words)
	if err != nil {
		return c.fail(offset, "", "%v", err)
	}
	return List(Object(columns...).From("The columns are"))
}
