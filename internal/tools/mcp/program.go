package mcp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/tools/sandbox"
)

// A program is a server's process, as an MCP transport. Unlike the SDK's own,
// it skips whatever the server prints that is not a message.
type program struct {
	*sandbox.Process
	stdout  *io.PipeReader
	lines   *bufio.Reader
	stderr  sandbox.Output
	replied bool
	// calls holds the exchange of each call that is under way, by its id.
	calls sync.Map

	running context.Context // ends once the process is gone
	kill    context.CancelFunc
}

func (c *Client) start(ctx context.Context, at place, config spec.Server) (*program, error) {
	r, w := io.Pipe()
	p := &program{stdout: r, lines: bufio.NewReader(r)}
	cmd := sandbox.Command{Argv: append([]string{config.Command}, config.Args...), Stdout: w, Stderr: &p.stderr}
	for name, value := range config.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	var err error
	if config.Sandbox {
		p.Process, err = c.sb.Start(ctx, at.ws, cmd)
	} else {
		if c.opts.Run != "" {
			cmd.Key = "mcp/" + c.opts.Run + "/" + at.server
		}
		p.Process, err = c.sb.StartOutside(ctx, cmd)
	}
	if err != nil {
		return nil, err
	}
	wanted, kill := context.WithCancel(context.Background())
	running, gone := context.WithCancel(context.Background())
	p.running = running
	p.kill = kill
	go func() {
		defer gone()
		w.CloseWithError(fmt.Errorf("it ended: %v", cmp.Or(p.Wait(wanted), errors.New("exit status 0")))) //nolint:errorlint // only a call can have an unknown outcome
	}()
	return p, nil
}

func (p *program) stop(grace time.Duration) {
	p.Close()
	defer time.AfterFunc(grace, p.kill).Stop()
	<-p.running.Done()
}

func (p *program) Connect(context.Context) (sdk.Connection, error) { return p, nil }
func (p *program) SessionID() string                               { return "" }

func (p *program) Close() error {
	p.Stdin.Close()
	return p.stdout.Close()
}

func (p *program) Read(context.Context) (jsonrpc.Message, error) {
	for {
		line, err := p.readLine()
		if err != nil {
			return nil, err
		}
		msg, err := jsonrpc.DecodeMessage([]byte(line))
		found := err == nil
		// A banner that does not end its line runs into the first reply. Any other
		// message after some text is only a log's quotation.
		if start := strings.Index(line, `{"`); !found && !p.replied && start > 0 {
			msg, _ = jsonrpc.DecodeMessage([]byte(line[start:]))
		}
		response, reply := msg.(*jsonrpc.Response)
		if reply {
			if x, ok := p.calls.LoadAndDelete(response.ID); ok {
				_, _ = io.WriteString(x.(*exchange), line[strings.Index(line, "{"):])
			}
		}
		p.replied = p.replied || reply
		if found || reply {
			return msg, nil
		}
	}
}

// readLine reads each byte once. A bufio.Scanner would search a long line again after every read.
func (p *program) readLine() (string, error) {
	var line strings.Builder
	for {
		part, hasMore, err := p.lines.ReadLine()
		line.Write(part)
		if line.Len() > maxMessage {
			return "", errTooLarge
		}
		if !hasMore {
			return line.String(), err
		}
	}
}

// Write needs no lock, since a file finishes one write before it starts another.
func (p *program) Write(ctx context.Context, msg jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	x := exchangeOf(ctx)
	if request, ok := msg.(*jsonrpc.Request); ok && request.IsCall() && x != nil {
		x.update(func() { x.sent = true })
		p.calls.Store(request.ID, x)
	}
	defer context.AfterFunc(ctx, func() { p.Close() })() // for a server that has stopped reading
	_, err = p.Stdin.Write(append(data, '\n'))
	return err
}
