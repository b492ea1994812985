package mcp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/tools/sandbox"
)

const (
	maxMessage = 64 << 20
	maxTools   = 1000
	// farewell is how long a server has to exit by itself once its input ends.
	farewell = 500 * time.Millisecond
)

// A conn is one connection to a server.
type conn struct {
	session *sdk.ClientSession
	tools   []*sdk.Tool
	program *program // nil over HTTP

	closed    atomic.Bool
	abandoned atomic.Bool // closed because a call timed out, or the session expired
	lost      sync.Once
	loss      error
}

func (c *Client) dial(ctx context.Context, at place, config spec.Server) (*conn, error) {
	variables := tools.Variables{Getenv: c.sb.Getenv}
	config = expand(config, &variables)
	if variables.Err != nil {
		return nil, variables.Err
	}
	patience := max(c.opts.StartTimeout, config.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("no answer within %s", patience))
	defer cancel()
	conn := &conn{}
	var transport sdk.Transport
	var err error
	if config.Command != "" {
		conn.program, err = c.start(ctx, at, config)
		transport = conn.program
	} else {
		var oauth auth.OAuthHandler
		oauth, err = authorizer(c.opts.StateDir, at.server, config)
		transport = overHTTP(config, oauth)
	}
	if err != nil {
		return nil, err
	}
	if err := conn.greet(ctx, transport); err != nil {
		conn.close(farewell)
		return nil, conn.explain(cmp.Or(context.Cause(ctx), err))
	}
	return conn, nil
}

// greet opens the session and lists the tools. It offers the server nothing:
// no roots, no sampling and no way to ask a person.
func (c *conn) greet(ctx context.Context, transport sdk.Transport) (err error) {
	client := sdk.NewClient(&sdk.Implementation{Name: "convoke", Version: "1"}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	if c.session, err = client.Connect(ctx, transport, nil); err != nil {
		return err
	}
	return c.listTools(ctx)
}

// listTools reads every page. Some servers end their last page with a cursor that
// they have given before.
func (c *conn) listTools(ctx context.Context) error {
	asked := map[string]bool{}
	listed := map[string]bool{}
	for cursor := ""; !asked[cursor]; {
		asked[cursor] = true
		page, err := c.session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			return err
		}
		for _, t := range page.Tools {
			if !listed[t.Name] {
				listed[t.Name] = true
				c.tools = append(c.tools, t)
			}
		}
		if len(c.tools) > maxTools {
			return fmt.Errorf("it lists more than %d tools", maxTools)
		}
		cursor = page.NextCursor
	}
	return nil
}

func (c *conn) alive() bool {
	return !c.closed.Load() && (c.program == nil || c.program.running.Err() == nil && !c.program.Evicted())
}

// dismiss ends a connection at once, so that the next call makes a new one.
func (c *conn) dismiss() {
	c.abandoned.Store(true)
	c.close(0)
}

// dismissed reports whether Convoke ended the server, which is no loss.
func (c *conn) dismissed() bool {
	return c.abandoned.Load() || c.program != nil && c.program.Evicted()
}

// close ends the connection and the server's process, which has patience to
// exit by itself. It may be called twice.
func (c *conn) close(patience time.Duration) {
	c.closed.Store(true)
	if c.program != nil {
		c.program.stop(patience)
	}
	if c.session != nil {
		_ = c.session.Close() // nothing depends on the server's agreement
	}
}

// explain adds the last lines of the server's standard error to err. The cut
// falls between lines, so that what is left can still be masked.
func (c *conn) explain(err error) error {
	if c.program == nil {
		return err
	}
	log := strings.TrimSpace(c.program.stderr.String())
	if log == "" {
		return err
	}
	const shown = 8 << 10
	log = log[strings.LastIndexByte(log[:max(0, len(log)-shown)], '\n')+1:]
	return fmt.Errorf("%w\nits standard error:\n%s", err, log)
}

// A program is a server's process, as an MCP transport. Unlike the SDK's own,
// it skips whatever the server prints that is not a message.
type program struct {
	*sandbox.Process
	stdout  *io.PipeReader
	lines   *bufio.Scanner
	stderr  sandbox.Output
	replied bool
	// calls holds the exchange of each call that is under way, by its id.
	calls sync.Map

	running context.Context // ends once the process is gone
	kill    context.CancelFunc
}

func (c *Client) start(ctx context.Context, at place, config spec.Server) (*program, error) {
	r, w := io.Pipe()
	p := &program{stdout: r, lines: bufio.NewScanner(r)}
	p.lines.Buffer(nil, maxMessage)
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

func (p *program) stop(patience time.Duration) {
	p.Close()
	defer time.AfterFunc(patience, p.kill).Stop()
	<-p.running.Done()
}

func (p *program) Connect(context.Context) (sdk.Connection, error) { return p, nil }
func (p *program) SessionID() string                               { return "" }

func (p *program) Close() error {
	p.Stdin.Close()
	return p.stdout.Close()
}

func (p *program) Read(context.Context) (jsonrpc.Message, error) {
	for p.lines.Scan() {
		// The text is copied because the message may point into it.
		line := p.lines.Text()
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
	return nil, cmp.Or(p.lines.Err(), io.EOF)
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
	if request, ok := msg.(*jsonrpc.Request); ok && request.IsCall() && exchangeOf(ctx) != nil {
		x := exchangeOf(ctx)
		x.update(func() { x.sent = true })
		p.calls.Store(request.ID, x)
	}
	defer context.AfterFunc(ctx, func() { p.Close() })() // for a server that has stopped reading
	_, err = p.Stdin.Write(append(data, '\n'))
	return err
}

func overHTTP(config spec.Server, oauth auth.OAuthHandler) sdk.Transport {
	return &sdk.StreamableClientTransport{
		Endpoint:             config.URL,
		HTTPClient:           &http.Client{Transport: transport{config.Headers}, CheckRedirect: sameOrigin},
		OAuthHandler:         oauth,
		DisableStandaloneSSE: true,
		MaxRetries:           2, // of resuming a reply's stream, never of a request
		MaxEventSize:         maxMessage,
	}
}
