package expr

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// maxExact is the size up to which a float64 holds every whole number.
const maxExact = 1 << 53

// alwaysKept is how many decimal digits a float64 is sure to keep.
const alwaysKept = 15

// maxDigits bounds a number as it is written. Exact arithmetic on far more would be very slow.
const maxDigits = 1000

// settleNumber returns a JSON number as a plain value. It keeps all its digits,
// since it may be an id or an amount.
func settleNumber(n json.Number) (any, error) {
	if i, err := n.Int64(); err == nil {
		return i, nil
	}
	if len(n) > maxDigits {
		return nil, fmt.Errorf("the number %s has more than %d digits", clip(string(n)), maxDigits)
	}
	f, err := n.Float64()
	if err != nil {
		return nil, fmt.Errorf("the number %s is too large", clip(string(n)))
	}
	if !isWhole(n) {
		if f != 0 && losesDigits(n, f) { // what is too small for a float64 is zero
			return n, nil
		}
		return number(f), nil
	}
	// JSON writes a float64 below 1e21 as plain digits. It must come back as it went.
	if math.Abs(f) > math.MaxUint64 && encode(f) == string(n) {
		return f, nil
	}
	return n, nil
}

func isWhole(n json.Number) bool { return !strings.ContainsAny(string(n), ".eE") }

// losesDigits reports whether f, the float64 nearest to n, would be written with other digits.
func losesDigits(n json.Number, f float64) bool {
	return len(n) > alwaysKept && significant(string(n)) != significant(strconv.FormatFloat(f, 'e', -1, 64))
}

// significant returns a number's digits, from the first to the last that is not zero.
func significant(number string) string {
	digits, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(digits, ".", "", 1), "-0")
}

// number returns f as an int64 if it is exactly one.
func number(f float64) any {
	if f == math.Trunc(f) && math.Abs(f) <= maxExact {
		return int64(f)
	}
	return f
}

// A Numeral is a number in a template, with its text in the file. The two can
// differ: 3.10 is the number 3.1. [Template.Check] reports it if such a number
// would become text.
type Numeral struct {
	Value any
	Text  string
}

// respelled returns the text of a [Numeral] in t whose number is written otherwise, or "".
func (t *Type) respelled(depth int) string {
	if t == nil || depth == 0 {
		return ""
	}
	if t.numeral != "" {
		return t.numeral
	}
	for _, f := range t.Fields {
		if numeral := f.Type.respelled(depth - 1); numeral != "" {
			return numeral
		}
	}
	return t.Elem.respelled(depth - 1)
}

// asText reports it if a value of type t would not become text as its author wrote it.
func (t *Type) asText(offset int) []Problem {
	const depth = 3 // types share parts, so a full walk could be very long
	numeral := t.respelled(depth)
	if numeral == "" {
		return nil
	}
	return []Problem{{Offset: offset, Message: numeral + " is a number, so in text it would not be written that way",
		Hint: fmt.Sprintf("Where it stands in the file, put it in quotes: %q.", numeral)}}
}

// exactAdapter gives plain values to CEL, whose own adapter rounds a json.Number.
type exactAdapter struct{}

func (a exactAdapter) NativeToValue(v any) ref.Val {
	switch v := v.(type) {
	case json.Number:
		if !isWhole(v) {
			nearest, _ := v.Float64() // [settleNumber] has seen that there is one
			return types.Double(nearest)
		}
		if n, err := strconv.ParseUint(string(v), 10, 64); err == nil {
			return types.Uint(n)
		}
		return hugeInteger(v)
	case []any:
		return types.NewDynamicList(a, v)
	case map[string]any:
		return types.NewStringInterfaceMap(a, v)
	}
	return types.DefaultTypeAdapter.NativeToValue(v)
}

// A hugeInteger fits none of CEL's types. An expression can pass it on and test
// it for equality. Anything else is an error.
type hugeInteger json.Number

func (n hugeInteger) Type() ref.Type              { return types.NewOpaqueType("huge integer") }
func (n hugeInteger) Value() any                  { return json.Number(n) }
func (n hugeInteger) Equal(other ref.Val) ref.Val { return types.Bool(other == n) }

func (n hugeInteger) ConvertToType(ref.Type) ref.Val { return types.WrapErr(n.tooLarge()) }

func (n hugeInteger) ConvertToNative(reflect.Type) (any, error) { return nil, n.tooLarge() }

func (n hugeInteger) tooLarge() error {
	return fmt.Errorf("%s is too large to compute with", clip(string(n)))
}
