package toolbox

import (
	"cmp"
	"context"
	"fmt"

	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/tools/files"
	"github.com/convoke/convoke/tool"
)

// A Registry holds the tools that are the same in every run: the file tools, and
// those of a Go program.
type Registry struct {
	makers map[string]func() (*gate.Tool, error)
}

// NewRegistry returns the file tools and a program's own. One of those replaces a
// built-in tool of the same name.
func NewRegistry(own []tool.Tool) *Registry {
	r := &Registry{makers: map[string]func() (*gate.Tool, error){}}
	all := files.Tools()
	for _, t := range own {
		all = append(all, adapt(t))
	}
	for _, t := range all {
		r.makers[t.Name] = lazily(func() (tools.Tool, error) { return t, nil })
	}
	return r
}

func adapt(t tool.Tool) tools.Tool {
	adapted := tools.Tool{Spec: t.Spec(), Reach: tools.Outside}
	adapted.Run = func(ctx context.Context, c tools.Call) (string, error) {
		var result tool.Result
		err := survive(func() (err error) {
			result, err = t.Call(ctx, c.Call)
			return err
		})
		for _, p := range result.Parts {
			// The call has had its effect, so a bad file must not make it a failure.
			if refusal := c.Attach(cmp.Or(p.Name, "file"), p.Data); refusal != nil && adapted.Output == nil {
				result.Text += "\n[not shown: " + refusal.Error() + "]"
			}
		}
		return result.Text, err
	}
	if u, ok := t.(tool.Undoer); ok {
		adapted.Undo = func(ctx context.Context, c tools.Call, result string) error {
			return survive(func() error { return u.Undo(ctx, c.Call, result) })
		}
	}
	return adapted
}

// survive turns a tool's panic into an unknown outcome: a model chose the
// arguments, and must not be able to take the program down with them. The call
// has a goroutine of its own, since it could also end that, as t.Fatal does.
func survive(call func() error) error {
	outcome := make(chan error)
	go func() {
		err := fmt.Errorf("%w: the tool ended its goroutine", tool.ErrUnknown)
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("%w: the tool panicked: %v", tool.ErrUnknown, p)
			}
			outcome <- err
		}()
		err = call()
	}()
	return <-outcome
}
