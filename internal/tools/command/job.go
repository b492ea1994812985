package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/tools/sandbox"
)

// Long output keeps its start and, since that is where a failure is explained,
// more of its end.
const (
	maxShown = 30 << 10
	// forRemarks is left free for what stands around the output, such as the exit status.
	forRemarks = 256
)

// A job is one run of a program on behalf of a call.
type job struct {
	argv, env []string
	stdin     string
	outside   bool
	// wantJSON makes the result standard output alone, and whole.
	wantJSON bool
	// whole keeps the result from being shortened, since an undo needs it.
	whole bool
	// maxOutput, if not zero, is how many bytes it may print before it is stopped.
	maxOutput int64
}

func (j job) run(ctx context.Context, sb *sandbox.Sandbox, call tools.Call) (string, error) {
	var out, diagnostics sandbox.Output
	stderr := &out
	if j.wantJSON {
		stderr = &diagnostics
	} else if call.Whole {
		out.Kept = call.MaxResult // so that whatever is dropped, the caller sees too much to take
	}
	if err := j.execute(ctx, sb, call, &out, stderr); err != nil {
		return "", failure(err, shown(call, out.Raw()+diagnostics.Raw()))
	}
	if j.wantJSON && out.Cut() { // no error, which would say that it had no effect
		return "The command printed more than its limit of 2 MiB.", nil
	}
	if j.wantJSON {
		return text.TrimBOM(out.Raw()), nil
	}
	if j.whole || call.Whole {
		return out.Raw(), nil
	}
	return shown(call, out.Raw()), nil
}

// execute runs the program to its end.
func (j job) execute(ctx context.Context, sb *sandbox.Sandbox, call tools.Call, stdout, stderr io.Writer) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c := sandbox.Command{
		Argv:   j.argv,
		Env:    append(j.env, "CONVOKE_IDEMPOTENCY_KEY="+call.Key),
		Stdout: stdout,
		Stderr: stderr,
		Key:    call.Key,
	}
	if j.maxOutput > 0 {
		c.Stdout = &limitedWriter{to: stdout, limit: j.maxOutput, stop: stop}
		c.Stderr = &limitedWriter{to: stderr, limit: j.maxOutput, stop: stop}
		if stderr == stdout {
			c.Stderr = c.Stdout // one pipe keeps the two in order
		}
	}
	p, err := j.start(ctx, sb, call, c)
	if err != nil {
		return err
	}
	return finish(ctx, p, j.stdin)
}

// A limitedWriter stops a program that prints too much. It passes on the write that
// crosses the limit, since the program may end by itself before it is stopped.
type limitedWriter struct {
	to      io.Writer
	limit   int64
	written atomic.Int64
	stop    context.CancelCauseFunc
}

func (w *limitedWriter) Write(p []byte) (int, error) {
	if w.written.Load() > w.limit {
		return len(p), nil
	}
	if w.written.Add(int64(len(p))) > w.limit {
		w.stop(fmt.Errorf("it printed more than %d MiB", w.limit>>20))
	}
	return w.to.Write(p)
}

func (j job) start(ctx context.Context, sb *sandbox.Sandbox, call tools.Call, c sandbox.Command) (*sandbox.Process, error) {
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case j.outside:
		return sb.StartOutside(ctx, c)
	case call.Workspace == nil:
		return nil, errors.New("a sandboxed command needs a workspace, and this run has none")
	}
	return sb.Start(ctx, call.Workspace, c)
}

// finish gives p its input and waits for it.
func finish(ctx context.Context, p *sandbox.Process, stdin string) error {
	var feeder sync.WaitGroup
	defer feeder.Wait()
	feeder.Go(func() {
		defer p.Stdin.Close()
		_, _ = io.WriteString(p.Stdin, stdin) // a program need not read it
	})
	return p.Wait(ctx)
}

// shown masks output before it shortens it, so that no secret is cut in two.
func shown(call tools.Call, output string) string {
	if call.Masker != nil {
		output = call.Mask(output)
	}
	room := maxShown
	if call.MaxResult > 2*forRemarks { // or else the gate would cut off the end
		room = min(room, call.MaxResult-forRemarks)
	}
	return text.Ends(output, room/5, room-room/5)
}

func failure(err error, output string) error {
	output = strings.TrimRight(output, "\r\n")
	if output == "" {
		return err
	}
	return fmt.Errorf("%w\n%s", err, output)
}
