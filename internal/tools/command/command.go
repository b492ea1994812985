// Package command provides the tools that run programs: shell, and those that
// config.yaml declares. Confining and ending a program is the sandbox's job.
package command

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/tools/sandbox"
	"github.com/convoke/convoke/tool"
)

// sandboxedTimeout leaves room for a test suite on a cold build cache.
const sandboxedTimeout = 10 * time.Minute

// New returns the tool that c declares. Unless c is an outside tool, this
// makes sb probe for a backend.
func New(name string, c *spec.Command, sb *sandbox.Sandbox) tools.Tool {
	d := declared{name, c, sb}
	t := tools.Declared(name, c)
	t.Preview = d.preview
	t.Run = d.run
	if len(c.Undo) > 0 {
		t.Undo = d.undo
	}
	if !c.Outside {
		t.Reach = tools.Sandbox
		t.Risk = sb.Risk(c.Risk)
		t.Timeout = cmp.Or(c.Timeout, sandboxedTimeout)
	}
	return t
}

type declared struct {
	name string
	*spec.Command
	sb *sandbox.Sandbox
}

func (d declared) run(ctx context.Context, c tools.Call) (string, error) {
	argv, err := render(d.Run, c.Args, nil)
	if err != nil {
		return "", err
	}
	j := d.job(c, argv)
	if d.Format != "" {
		return j.analyse(ctx, d.sb, c, d.Format)
	}
	j.wantJSON = d.Output != nil
	j.whole = len(d.Undo) > 0
	return j.run(ctx, d.sb, c)
}

func (d declared) undo(ctx context.Context, c tools.Call, result string) error {
	value, err := tools.ResultToUndo(d.name, d.Command, result)
	if err != nil {
		return err
	}
	argv, err := render(d.Undo, c.Args, value)
	if err != nil {
		return err
	}
	_, err = d.job(c, argv).run(ctx, d.sb, c)
	return err
}

func (d declared) job(c tools.Call, argv []string) job {
	j := job{argv: argv, stdin: string(c.Args) + "\n", outside: d.Outside}
	for _, name := range d.Env {
		if value := d.sb.Getenv(name); value != "" {
			j.env = append(j.env, name+"="+value)
		}
	}
	return j
}

func (d declared) preview(c tool.Call) string {
	argv, err := render(d.Run, c.Args, nil)
	if err != nil {
		return "nothing: " + err.Error()
	}
	return sandbox.Quote(argv...)
}

// render returns exactly one argument for each template.
func render(templates []*expr.Template, rawArgs json.RawMessage, result any) ([]string, error) {
	args, err := expr.Decode(rawArgs)
	if err != nil {
		return nil, fmt.Errorf("reading the arguments: %w", err)
	}
	vars := map[string]any{"args": args, "result": result}
	argv := make([]string, len(templates))
	optionsEnded := false
	for i, t := range templates {
		value, err := t.Eval(vars)
		if err != nil {
			return nil, err
		}
		if value != nil {
			argv[i] = expr.Text(value)
		}
		source := expr.Text(t.Source())
		if !optionsEnded && becomesOption(source, argv[i]) {
			return nil, fmt.Errorf(`%s begins with "-", so the program would take it for an option. `+
				`Pass another value (./NAME for a file), or put "--" before it in the tool's definition`, source)
		}
		optionsEnded = optionsEnded || source == "--"
	}
	return argv, nil
}

// becomesOption reports whether arg looks like an option that the author of
// its template did not write, either in front or as a whole string literal.
func becomesOption(source, arg string) bool {
	written := strings.HasPrefix(source, "-") || strings.Contains(source, `"`+arg+`"`) || strings.Contains(source, `'`+arg+`'`)
	return strings.HasPrefix(arg, "-") && !written
}
