package mcp

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/tools"
)

const (
	maxMessage = 64 << 20
	maxTools   = 1000
	// exitGrace is how long a server has to exit by itself once its input ends.
	exitGrace = 500 * time.Millisecond
)

var errTooLarge = fmt.Errorf("it sent a message of more than %d MB. Ask for less at a time", maxMessage>>20)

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
	timeout := max(c.opts.StartTimeout, config.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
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
	if err := conn.openSession(ctx, transport); err != nil {
		conn.close(exitGrace)
		return nil, conn.explain(cmp.Or(context.Cause(ctx), err))
	}
	return conn, nil
}

// openSession opens the session and lists the tools. It offers the server nothing:
// no roots, no sampling and no way to ask a person.
func (c *conn) openSession(ctx context.Context, transport sdk.Transport) (err error) {
	client := sdk.NewClient(&sdk.Implementation{Name: "convoke", Version: "1"}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	c.session, err = client.Connect(ctx, transport, nil)
	if err != nil {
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

// close ends the connection and the server's process, which has the grace period to
// exit by itself. It may be called twice.
func (c *conn) close(grace time.Duration) {
	c.closed.Store(true)
	if c.program != nil {
		c.program.stop(grace)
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
