package text

import (
	"fmt"
	"math"
	"reflect"
)

// CheckExact is for JSON that another library has decoded, with a float64 for every
// number that has no type of its own. It reports one so large that it may no longer be what the text said.
func CheckExact(v any) error { return checkExact(reflect.ValueOf(&v).Elem()) }

func checkExact(v reflect.Value) error {
	switch kind := v.Kind(); {
	case kind == reflect.Interface && v.Elem().CanFloat():
		if n := v.Elem().Float(); math.Abs(n) >= 1<<53 {
			return fmt.Errorf("a number near %g is too large to arrive exactly, and must be sent as a string", n)
		}
	case kind == reflect.Interface, kind == reflect.Pointer:
		return checkExact(v.Elem())
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if !field.IsExported() && !field.Anonymous {
				continue
			}
			if err := checkExact(value); err != nil {
				return err
			}
		}
	case kind == reflect.Map, kind == reflect.Slice:
		for _, item := range v.Seq2() {
			if err := checkExact(item); err != nil {
				return err
			}
		}
	}
	return nil
}
