package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/convoke/convoke/internal/text"
)

// maxExpression bounds the source of one expression, in bytes.
const maxExpression = 8 << 10

// An expression is the CEL inside one ${{ }}.
type expression struct {
	source  string
	program func() (cel.Program, error)
	outline func() outline
}

func newExpression(source string) *expression {
	e := &expression{source: source}
	e.program = sync.OnceValues(e.compile)
	e.outline = sync.OnceValue(e.readOutline)
	return e
}

// parse returns a fresh syntax tree, or the first fault.
func (e *expression) parse() (*ast.AST, *Problem) {
	switch {
	case e.source == "":
		return nil, &Problem{Message: "the expression is empty"}
	case len(e.source) > maxExpression:
		return nil, &Problem{Message: fmt.Sprintf("the expression is longer than %d bytes", maxExpression)}
	}
	tree, faults := language().parser.Parse(common.NewTextSource(e.source))
	if len(faults.GetErrors()) == 0 {
		return tree, nil
	}
	first := faults.GetErrors()[0]
	message, _, _ := strings.Cut(strings.TrimPrefix(first.Message, "Syntax error: "), " expecting ")
	message = strings.ReplaceAll(message, "mismatched input '<EOF>'", "it ends too soon")
	return nil, &Problem{Offset: e.offset(first.Location.Line(), first.Location.Column()),
		Message: "the expression cannot be read: " + text.Clip(message, 200)}
}

// offset turns CEL's line (from 1) and column (in runes, from 0) into bytes.
func (e *expression) offset(line, column int) int {
	for i, r := range e.source {
		switch {
		case line <= 1 && column <= 0:
			return i
		case line <= 1:
			column--
		case r == '\n':
			line--
		}
	}
	return len(e.source)
}

func (e *expression) compile() (cel.Program, error) {
	tree, problem := e.parse()
	if problem != nil {
		return nil, problem
	}
	rewrite(tree)
	return language().env.PlanProgram(tree, cel.CostTracking(costs{}), cel.CostLimit(maxCost))
}

func (e *expression) eval(vars map[string]any) (any, error) {
	program, err := e.program()
	if err != nil {
		return nil, err
	}
	out, _, err := program.Eval(vars)
	if _, isDouble := out.(types.Double); isDouble && e.outline().isPath {
		if long, ok := valueAt(vars, e.outline().reads[0]).(json.Number); ok {
			return long, nil // it is only passed on, so it keeps the digits that CEL has rounded
		}
	}
	switch {
	case err == nil:
		return plain(out)
	case strings.Contains(err.Error(), "cost limit"):
		return nil, errTooCostly
	case strings.Contains(err.Error(), "no such overload"):
		return nil, fmt.Errorf("an operand is null or has the wrong type (%w)", err)
	}
	return nil, errors.New(text.Clip(err.Error(), 300))
}

// plain turns a CEL value into a plain one.
func plain(v ref.Val) (_ any, err error) {
	switch v := v.(type) {
	case types.Null:
		return nil, nil
	case types.Bool, types.Int, types.String, hugeInteger:
		return v.Value(), nil
	case types.Uint:
		return Decode(fmt.Append(nil, uint64(v)))
	case types.Double:
		if f := float64(v); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return number(f), nil
		}
		return nil, errors.New("the result is not a finite number")
	case types.Timestamp, types.Duration:
		return v.ConvertToType(types.StringType).Value(), nil
	case *types.Optional:
		if !v.HasValue() {
			return nil, nil
		}
		return plain(v.GetValue())
	case traits.Lister:
		if given, ok := v.Value().([]any); ok { // it came from a variable, and is not copied
			return given, nil
		}
		out := make([]any, length(v))
		for i := range out {
			out[i], err = plain(v.Get(types.Int(i)))
			if err != nil {
				return nil, err
			}
		}
		return out, nil
	case traits.Mapper:
		if given, ok := v.Value().(map[string]any); ok {
			return given, nil
		}
		out := make(map[string]any, length(v))
		for _, key := range sortedKeys(v) {
			name, ok := key.(types.String)
			if !ok {
				return nil, errors.New("the keys of an object must be strings")
			}
			out[string(name)], err = plain(v.Get(key))
			if err != nil {
				return nil, err
			}
		}
		return out, nil
	}
	return nil, fmt.Errorf("a value of type %s is not JSON", v.Type().TypeName())
}
