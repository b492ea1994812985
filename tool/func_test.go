package tool_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/convoke/convoke/tool"
)

type args struct {
	N    int    `json:"n"`
	Note string `json:"note,omitempty"`
}

func returning[Out any](out Out, err error, opts ...tool.Option) tool.Tool {
	return tool.Func("t", "A tool.", tool.Write, func(context.Context, args) (Out, error) { return out, err }, opts...)
}

var call = tool.Call{Args: []byte(`{"n": 1}`), Key: "k"}

func TestTheSpecComesFromTypesAndOptions(t *testing.T) {
	spec := returning(args{}, nil, tool.Tags("billing"), tool.Idempotent(), tool.Timeout(time.Second)).Spec()
	var schema struct{ Required []string }
	if err := json.Unmarshal(spec.Args, &schema); err != nil || !slices.Equal(schema.Required, []string{"n"}) {
		t.Errorf("the arguments are %s", spec.Args)
	}
	if spec.Output == nil || spec.Risk != tool.Write || !spec.Idempotent || spec.Timeout != time.Second || !slices.Equal(spec.Tags, []string{"billing"}) {
		t.Errorf("%+v", spec)
	}
}

func TestAStringOfAnyTypeIsTextAndNotJSON(t *testing.T) {
	type label string
	f := returning(label(`say "hi"`), nil)
	if got, err := f.Call(t.Context(), call); got.Text != `say "hi"` || err != nil || f.Spec().Output != nil {
		t.Errorf("got %s, %v, with the schema %s", got.Text, err, f.Spec().Output)
	}
}

func TestAnErrorSaysWhetherTheFunctionMayHaveHadItsEffect(t *testing.T) {
	declined := errors.New("declined")
	if _, err := returning("", declined).Call(t.Context(), call); !errors.Is(err, declined) || errors.Is(err, tool.ErrUnknown) {
		t.Errorf("the function's own error became %v", err)
	}
	if _, err := returning("", declined).Call(t.Context(), tool.Call{Args: []byte(`{"n": "one"}`)}); err == nil || errors.Is(err, declined) {
		t.Errorf("arguments of the wrong type gave %v", err)
	}
	if _, err := returning(math.NaN(), nil).Call(t.Context(), call); !errors.Is(err, tool.ErrUnknown) {
		t.Errorf("a result that cannot be encoded gave %v", err)
	}
}

func TestUndoGetsTheArgumentsTheResultAndItsOwnKey(t *testing.T) {
	if _, ok := returning("", nil).(tool.Undoer); ok {
		t.Error("a tool without Undo can be undone")
	}
	var got string
	f := returning(args{}, nil, tool.Undo(func(ctx context.Context, in, out args) error {
		got = fmt.Sprintf("%d %d %s", in.N, out.N, tool.Key(ctx))
		return nil
	}))
	for result, want := range map[string]string{`{"n": 2}`: "1 2 k", "": "1 0 k"} {
		if err := f.(tool.Undoer).Undo(t.Context(), call, result); err != nil || got != want {
			t.Errorf("after the result %q, undo saw %q, %v", result, got, err)
		}
	}
}

func TestATypeWithoutASchemaPanicsWithTheToolsName(t *testing.T) {
	defer func() {
		if p := fmt.Sprint(recover()); !strings.Contains(p, `tool.Func("t")`) {
			t.Errorf("the panic is %s", p)
		}
	}()
	returning(make(chan int), nil)
}

func TestANumberIsNeverRoundedOnItsWayToAFunction(t *testing.T) {
	type order struct {
		ID     int64   `json:"id,omitempty"`
		Weight float64 `json:"weight,omitempty"`
		Extra  []any   `json:"extra,omitempty"`
	}
	f := tool.Func("f", "", tool.Read, func(context.Context, struct{ Order *order }) (string, error) { return "", nil })
	for fields, exact := range map[string]bool{`"id": 9007199254740993, "weight": 1e30`: true, `"extra": [{"id": 9007199254740993}]`: false} {
		if _, err := f.Call(t.Context(), tool.Call{Args: []byte(`{"Order": {` + fields + `}}`)}); (err == nil) != exact {
			t.Errorf("%s gave %v", fields, err)
		}
	}
}
