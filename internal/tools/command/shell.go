package command

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/tools/sandbox"
	"github.com/convoke/convoke/tool"
)

// maxShellOutput ends a command that would otherwise print until its time is up.
const maxShellOutput = 64 << 20

// Shell returns the shell tool. It makes sb probe for a backend.
func Shell(sb *sandbox.Sandbox) tools.Tool {
	t := tools.Builtin("shell")
	t.Description += " " + surroundings(sb.Backend())
	t.Risk = sb.Risk(t.Risk)
	t.Timeout = sandboxedTimeout
	t.Isolated = sb.Backend() == sandbox.Bubblewrap
	t.Preview = commandLine
	t.Restore = restoreInLine
	t.Run = func(ctx context.Context, c tools.Call) (string, error) {
		j := job{argv: []string{"sh", "-c", "--", commandLine(c.Call)}, maxOutput: maxShellOutput}
		return j.run(ctx, sb, c)
	}
	return t
}

func surroundings(b sandbox.Backend) string {
	const confined = "Only the workspace and $TMPDIR are writable. "
	switch b {
	case sandbox.Bubblewrap:
		return confined + "There is no network but localhost. A server started with & keeps running for later calls, " +
			"and must write its log to $TMPDIR."
	case sandbox.Landlock, sandbox.Seatbelt:
		return confined + "There is no network, not even localhost."
	default:
		return "Background processes end with the call."
	}
}

// commandLine reads the key exactly as guard rules do, which a struct field,
// matched in any letter case, would not.
func commandLine(c tool.Call) string {
	var args map[string]string
	_ = json.Unmarshal(c.Args, &args) // they satisfy the schema
	return args["command"]
}

// Setup returns the function that runs workspace.setup in a new checkout,
// confined but with the network. It returns nil if argv is empty. The error
// holds the program's output, whole and not masked.
func Setup(sb *sandbox.Sandbox, argv []string) func(ctx context.Context, dir, standsFor string) error {
	if len(argv) == 0 {
		return nil
	}
	return func(ctx context.Context, dir, standsFor string) error {
		ctx, cancel := context.WithTimeout(ctx, sandboxedTimeout)
		defer cancel()
		var out sandbox.Output
		p, err := sb.StartOnline(ctx, dir, standsFor, sandbox.Command{Argv: argv, Stdout: &out, Stderr: &out})
		if err == nil {
			err = finish(ctx, p, "")
		}
		if err != nil {
			return failure(fmt.Errorf("workspace.setup (%s): %w", sandbox.Quote(argv...), err), out.String())
		}
		return nil
	}
}
