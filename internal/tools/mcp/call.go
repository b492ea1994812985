package mcp

import (
	"context"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/tool"
)

// codeUndelivered is how the SDK marks a failure of HTTP itself.
const codeUndelivered = -32005

var errExpired = errors.New("it has forgotten the session")

// call calls a tool. A server that has forgotten the session has not run the call,
// so that is sent once more, in a new session.
func (c *Client) call(ctx context.Context, server, name string, risk tool.Risk, call tools.Call) (string, error) {
	text, err := c.callOnce(ctx, server, name, risk, call)
	if errors.Is(err, errExpired) {
		return c.callOnce(ctx, server, name, risk, call)
	}
	return text, err
}

func (c *Client) callOnce(ctx context.Context, server, name string, risk tool.Risk, call tools.Call) (string, error) {
	conn, err := c.connection(ctx, server, call.Workspace)
	if err != nil {
		return "", fmt.Errorf("%w: %w", tool.ErrUnavailable, err)
	}
	if call.Workspace != nil && c.servers[server].Sandbox {
		// The files may have been restored or edited since the server last saw them.
		if _, err := call.Workspace.Checkout(ctx); err != nil {
			return "", err
		}
	}
	observed, x := observe(ctx)
	result, err := conn.session.CallTool(observed, &sdk.CallToolParams{Name: name, Arguments: call.Args})
	if err != nil {
		result = readableParts(x.response())
	}
	if result != nil {
		return readResult(call, result, x)
	}
	if ctx.Err() != nil {
		if risk != tool.Read && conn.program != nil { // it must not take effect after the gate has moved on
			conn.dismiss()
		}
		advice := ""
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			advice = " within its timeout, which its settings can raise"
		}
		return "", fmt.Errorf("%w: MCP server %q did not answer%s: %w", tool.ErrUnknown, server, advice, conn.explain(context.Cause(ctx)))
	}
	err = c.failure(server, conn, x.fate(), err)
	return "", reworded{err, x.withoutToken(err.Error())}
}

// A reworded error has another text, and the same causes.
type reworded struct {
	error
	text string
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.error }

// failure says what became of a call that has no result, and gives up a connection
// that is of no more use.
func (c *Client) failure(server string, conn *conn, f fate, err error) error {
	reply, answered := errors.AsType[*jsonrpc.Error](err)
	undelivered := errors.Is(err, &jsonrpc.Error{Code: codeUndelivered})
	switch f {
	case neverSent:
		if conn.dismissed() { // by a call beside this one
			return fmt.Errorf("%w: MCP server %q: %w", tool.ErrUnavailable, server, errExpired)
		}
		if undelivered { // as when there is no token: the session is as good as it was
			return fmt.Errorf("%w: MCP server %q: %w", tool.ErrUnavailable, server, err)
		}
		return fmt.Errorf("%w: %w", tool.ErrUnavailable, c.lose(server, conn, err))
	case sessionExpired:
		conn.dismiss()
		return fmt.Errorf("%w: MCP server %q: %w", tool.ErrUnavailable, server, errExpired)
	case tooBusy:
		return fmt.Errorf("%w: MCP server %q is too busy: %w", tool.ErrUnavailable, server, err)
	case turnedAway:
		if !undelivered { // the SDK has given the session up
			conn.dismiss()
		}
		return fmt.Errorf("MCP server %q refused the call: %w", server, err)
	case mayHaveRun:
	}
	switch {
	case !answered || undelivered:
		return fmt.Errorf("%w: %w", tool.ErrUnknown, c.lose(server, conn, err))
	case reply.Code == jsonrpc.CodeInvalidParams, reply.Code == jsonrpc.CodeMethodNotFound, reply.Code == jsonrpc.CodeInvalidRequest:
		return fmt.Errorf("MCP server %q refused the call: %w", server, reply)
	}
	return fmt.Errorf("%w: MCP server %q failed in the call: %w", tool.ErrUnknown, server, reply)
}
