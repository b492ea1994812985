package tool

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/convoke/convoke/internal/text"
)

// Func returns the tool that calls f. The schema of its arguments comes from
// In, which is a struct or a map, by its json and jsonschema tags. Out is given
// to the agent as it is if it is a string, and otherwise as JSON.
//
// Func panics if a type has no JSON Schema, as that is a fault in the program.
func Func[In, Out any](name, description string, risk Risk, f func(context.Context, In) (Out, error), opts ...Option) Tool {
	t := &function{spec: Spec{Name: name, Description: description, Risk: risk, Args: schemaOf[In](name, fromJSON)}}
	if reflect.TypeFor[Out]().Kind() != reflect.String {
		t.spec.Output = schemaOf[Out](name, toJSON)
	}
	t.call = func(ctx context.Context, args json.RawMessage) (string, error) {
		var in In
		if err := json.Unmarshal(args, &in); err != nil {
			return "", err
		}
		if err := text.CheckExact(in); err != nil { // a value of type any holds each number as a float64
			return "", err
		}
		out, err := f(ctx, in)
		if err != nil {
			return "", err
		}
		return encode(out, t.spec.Output == nil)
	}
	for _, opt := range opts {
		opt(t)
	}
	if t.undo != nil {
		return undoable{t}
	}
	return t
}

// An Option says more about a tool made by [Func].
type Option func(*function)

// Idempotent promises that calls with one [Key] have one effect.
func Idempotent() Option { return func(t *function) { t.spec.Idempotent = true } }

// Tags gives guard rules further names for the tool.
func Tags(tags ...string) Option { return func(t *function) { t.spec.Tags = tags } }

// Timeout bounds one call, through its context.
func Timeout(d time.Duration) Option { return func(t *function) { t.spec.Timeout = d } }

// Undo lets a saga or a rollback take a call back. f gets the call's arguments
// and its result, which is the zero value if a person vouched for the call
// without giving one.
func Undo[In, Out any](f func(context.Context, In, Out) error) Option {
	return func(t *function) {
		t.undo = func(ctx context.Context, args json.RawMessage, result string) error {
			var in In
			var out Out
			if err := json.Unmarshal(args, &in); err != nil {
				return err
			}
			if v := reflect.ValueOf(&out).Elem(); v.Kind() == reflect.String {
				v.SetString(result)
			} else if result != "" {
				if err := json.Unmarshal([]byte(result), &out); err != nil {
					return err
				}
			}
			return f(ctx, in, out)
		}
	}
}

type keyInContext struct{}

// Key returns the idempotency key inside a function given to [Func] or [Undo].
// See [Call.Key].
func Key(ctx context.Context) string {
	key, _ := ctx.Value(keyInContext{}).(string)
	return key
}

type function struct {
	spec Spec
	call func(ctx context.Context, args json.RawMessage) (string, error)
	undo func(ctx context.Context, args json.RawMessage, result string) error
}

func (t *function) Spec() Spec { return t.spec }

func (t *function) Call(ctx context.Context, c Call) (Result, error) {
	result, err := t.call(context.WithValue(ctx, keyInContext{}, c.Key), c.Args)
	return Result{Text: result}, err
}

type undoable struct{ *function }

func (t undoable) Undo(ctx context.Context, c Call, result string) error {
	return t.undo(context.WithValue(ctx, keyInContext{}, c.Key), c.Args, result)
}

func encode(out any, isText bool) (string, error) {
	if isText {
		return reflect.ValueOf(out).String(), nil
	}
	data, err := json.Marshal(out)
	if err != nil {
		// The function has run, so this must not pass for a call without effect.
		return "", fmt.Errorf("%w: %w", ErrUnknown, err)
	}
	return string(data), nil
}
