// Package mcp offers the tools of MCP servers, over stdio and streamable HTTP.
//
// It starts a server when it is first needed and never sends a call again that may
// have run: whether a lost call is tried again is the gate's decision.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/tools/sandbox"
	"github.com/convoke/convoke/internal/workspace"
)

// Options configure a [Client].
type Options struct {
	// Run is the run's id. With it, a server does not start until the one that
	// served this run before a crash is surely gone.
	Run string
	// StateDir holds the logins to remote servers.
	StateDir string
	// Reconnect lets the call after a lost connection make a new one.
	Reconnect bool
	// OnLost, if not nil, is called once for each lost connection, by the call
	// that finds it so. err is not masked. It must not use the Client.
	OnLost func(server string, err error)
	// StartTimeout bounds starting a server and listing its tools, unless its own
	// timeout is longer. Zero means a minute.
	StartTimeout time.Duration
}

// A Client holds one run's connections. Its methods may be called concurrently.
type Client struct {
	servers map[string]spec.Server
	sb      *sandbox.Sandbox
	opts    Options

	mu    sync.Mutex
	slots map[place]*slot // nil once closed
}

// A place is where one instance of a server runs. A sandboxed server has one
// for each workspace.
type place struct {
	server string
	ws     *workspace.Workspace
}

// A slot holds a place's present connection.
type slot struct {
	mu     sync.Mutex
	conn   *conn
	closed bool
}

// NewClient returns a Client that has started nothing. sb starts its servers'
// processes and supplies their variables.
func NewClient(servers map[string]spec.Server, sb *sandbox.Sandbox, opts Options) *Client {
	opts.StartTimeout = cmp.Or(opts.StartTimeout, time.Minute)
	return &Client{servers: servers, sb: sb, opts: opts, slots: map[place]*slot{}}
}

// Tools returns a server's tools, starting it if need be. ws matters only to a
// sandboxed server, whose tools then run in the workspace of each call.
func (c *Client) Tools(ctx context.Context, server string, ws *workspace.Workspace) ([]tools.Tool, error) {
	conn, err := c.connection(ctx, server, ws)
	if err != nil {
		return nil, err
	}
	var list []tools.Tool
	seen := map[string]bool{}
	for _, remote := range conn.tools {
		if !c.servers[server].Offers(remote.Name) {
			continue
		}
		t := describe(server, c.servers[server], remote)
		if c.servers[server].Sandbox {
			t.Reach = tools.Sandbox
			t.Risk = c.sb.Risk(t.Risk)
		}
		t.Run = func(ctx context.Context, call tools.Call) (string, error) {
			return c.call(ctx, server, remote.Name, t.Risk, call)
		}
		if wire := cmp.Or(t.Wire, t.Name); !seen[wire] {
			seen[wire] = true
			list = append(list, t)
		}
	}
	return list, nil
}

// Close ends every connection and every server, and waits for that.
func (c *Client) Close() error {
	c.mu.Lock()
	slots := c.slots
	c.slots = nil
	c.mu.Unlock()
	var wg sync.WaitGroup
	for _, s := range slots {
		wg.Go(func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.closed = true
			if s.conn != nil {
				s.conn.close(exitGrace)
			}
		})
	}
	wg.Wait()
	return nil
}

var errClosed = errors.New("the MCP client is closed")

func (c *Client) slot(at place) (*slot, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.slots == nil {
		return nil, errClosed
	}
	if c.slots[at] == nil {
		c.slots[at] = &slot{}
	}
	return c.slots[at], nil
}

// connection returns a connection that is not known to be lost.
func (c *Client) connection(ctx context.Context, server string, ws *workspace.Workspace) (*conn, error) {
	config, ok := c.servers[server]
	switch {
	case !ok:
		return nil, fmt.Errorf("there is no MCP server %q. Declare it under mcp in config.yaml", server)
	case strings.Contains(server, "__"):
		return nil, fmt.Errorf(`MCP server %q: "__" in its name would let another server's tools pass for its own. Rename it`, server)
	case !config.Sandbox:
		ws = nil
	case ws == nil || config.Command == "":
		return nil, fmt.Errorf("MCP server %q has sandbox: true, which needs a command and a run with a workspace", server)
	case !c.sb.Available():
		return nil, fmt.Errorf("MCP server %q has sandbox: true, and this machine has no sandbox. Install bubblewrap", server)
	}
	s, err := c.slot(place{server, ws})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	if old := s.conn; old != nil {
		if old.alive() {
			return old, nil
		}
		if err := c.lose(server, old, sdk.ErrConnectionClosed); !old.dismissed() && !c.opts.Reconnect {
			return nil, err
		}
	}
	conn, err := c.dial(ctx, place{server, ws}, config)
	if err != nil {
		return nil, fmt.Errorf("MCP server %q did not start: %w", server, err)
	}
	s.conn = conn
	return conn, nil
}

// lose closes a broken connection and returns what is known of the cause. It
// reports the loss once, unless Convoke itself ended the server.
func (c *Client) lose(server string, conn *conn, cause error) error {
	conn.lost.Do(func() {
		conn.close(exitGrace)
		conn.loss = fmt.Errorf("lost the connection to MCP server %q: %w", server, conn.explain(cause))
		if c.opts.OnLost != nil && !conn.dismissed() {
			c.opts.OnLost(server, conn.loss)
		}
	})
	return conn.loss
}
