// Package http provides the tools that send one HTTP request: those that
// config.yaml writes out, and the operations of an OpenAPI document.
//
// An argument fills one segment of the path, one value of the query, one header or
// one value of the body. It never decides where a request goes. A write that
// may have arrived is never sent again: that is for the gate to decide.
package http

import (
	"context"
	"errors"
	"fmt"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/tool"
)

// New returns the tool that c declares. The error says what it lacks, such as a
// variable.
func New(name string, c *spec.Command, services map[string]spec.Service, getenv func(string) string) (tools.Tool, error) {
	variables := &tools.Variables{Getenv: getenv}
	do, err := prepare(c.HTTP, services, variables)
	do.writes = c.Risk != tool.Read
	do.wantsJSON = c.Output != nil
	do.name = name

	t := tools.Declared(name, c)
	t.Preview = do.preview
	t.Run = func(ctx context.Context, call tools.Call) (string, error) { return do.call(ctx, call, nil) }
	if c.HTTPUndo != nil {
		undo, undoErr := prepare(c.HTTPUndo, services, variables)
		undo.writes = true
		err = errors.Join(err, undoErr)
		t.Undo = func(ctx context.Context, call tools.Call, text string) error {
			result, err := tools.ResultToUndo(name, c, text)
			if err == nil {
				_, err = undo.call(ctx, call, result)
			}
			return err
		}
	}
	if err != nil {
		return t, fmt.Errorf("the tool %s cannot be used: %w", name, err)
	}
	return t, nil
}

// Secrets returns the values in the requests of c that may be secrets.
func Secrets(c *spec.Command, services map[string]spec.Service, getenv func(string) string) []secrets.Variable {
	variables := &tools.Variables{Getenv: getenv}
	for _, r := range []*spec.Request{c.HTTP, c.HTTPUndo} {
		if r != nil {
			_, _ = prepare(r, services, variables) // New reports what is missing
		}
	}
	return variables.Seen
}

// call sends the request for one call. result is nil, except in an undo.
func (e *endpoint) call(ctx context.Context, c tools.Call, result any) (string, error) {
	vars, err := variablesOf(c.Call, result)
	if err != nil {
		return "", err
	}
	m, err := e.real.fill(vars)
	if err != nil {
		return "", err
	}
	if !e.real.Reads() {
		m.setDefault("Idempotency-Key", c.Key)
	}
	if e.wantsJSON {
		m.setDefault("Accept", "application/json, */*;q=0.5")
	}
	r, err := e.send(ctx, m)
	var text string
	if err == nil {
		text, err = e.outcome(r)
	}
	if err != nil {
		shown, _ := e.shown.fill(vars) // the same arguments have just filled the real one
		return "", fmt.Errorf("%s %s: %w", shown.method, shown.url, err)
	}
	if !e.wantsJSON {
		// A reply that is no picture or PDF that a model could take stays text: an error would
		// say that a write did not happen.
		if attached, err := c.AttachOnly(e.name, r.body); err == nil {
			return attached, nil
		}
	}
	return text, nil
}

// preview returns the request as a person should see it, without credentials.
func (e *endpoint) preview(c tool.Call) string {
	vars, err := variablesOf(c, nil)
	if err != nil {
		return "nothing: " + err.Error()
	}
	m, err := e.shown.fill(vars)
	if err != nil {
		return "nothing: " + err.Error()
	}
	return m.String()
}

func variablesOf(c tool.Call, result any) (map[string]any, error) {
	args, err := expr.Decode(c.Args)
	if err != nil {
		return nil, fmt.Errorf("reading the arguments: %w", err)
	}
	return map[string]any{"args": args, "result": result, "idempotency_key": c.Key}, nil
}
