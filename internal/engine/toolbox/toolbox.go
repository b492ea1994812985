// Package toolbox puts together the tools of one run, whoever provides them,
// and owns the processes behind them.
//
// Nothing is built or started until an agent or a step asks for it.
package toolbox

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/tools/a2a"
	"github.com/convoke/convoke/internal/tools/command"
	"github.com/convoke/convoke/internal/tools/http"
	"github.com/convoke/convoke/internal/tools/mcp"
	"github.com/convoke/convoke/internal/tools/sandbox"
	"github.com/convoke/convoke/internal/tools/web"
	"github.com/convoke/convoke/internal/workspace"
)

// Options say where a run's tools come from.
type Options struct {
	Run      string
	Registry *Registry
	Program  *spec.Program
	Config   spec.Config
	Sandbox  sandbox.Options
	// OnLost is told when an MCP server goes away.
	OnLost func(server string, err error)
}

// A Box is the [gate.Toolbox] of one run.
type Box struct {
	makers  map[string]func() (*gate.Tool, error)
	names   []string
	servers []string // as mcp__SERVER
	sandbox *sandbox.Sandbox
	mcp     *mcp.Client
	setup   []string
	// checked names the tools that need a setting, such as a key.
	checked []string
	// secrets are the values that http tools send, which may be secrets.
	secrets []secrets.Variable
}

// New returns a run's toolbox.
func New(o Options) *Box {
	b := &Box{makers: maps.Clone(o.Registry.makers), sandbox: sandbox.New(o.Sandbox), setup: o.Program.Workspace.Setup}
	b.mcp = mcp.NewClient(o.Config.MCP, b.sandbox, mcp.Options{Run: o.Run, StateDir: o.Sandbox.StateDir, Reconnect: o.Program.Recovery.Reconnect, OnLost: o.OnLost})
	add := func(name string, build func() (tools.Tool, error)) {
		if b.makers[name] == nil {
			b.makers[name] = lazily(build)
		}
	}
	for name, c := range o.Program.Commands {
		if c.HTTP == nil {
			add(name, func() (tools.Tool, error) { return command.New(name, c, b.sandbox), nil })
			continue
		}
		add(name, func() (tools.Tool, error) { return http.New(name, c, o.Config.Services, b.sandbox.Getenv) })
		b.checked = append(b.checked, name)
		b.secrets = append(b.secrets, http.Secrets(c, o.Config.Services, b.sandbox.Getenv)...)
	}
	for name, agent := range o.Program.Agents {
		if agent.URL != "" {
			add(tools.RemoteAgent+name, func() (tools.Tool, error) { return a2a.Tool(name, agent.URL, o.Sandbox.Getenv), nil })
		}
	}
	add("shell", func() (tools.Tool, error) { return command.Shell(b.sandbox), nil })
	add("web_fetch", func() (tools.Tool, error) { return web.Fetch(web.Options{AllowHosts: o.Config.AllowHosts}), nil })
	if slices.Contains(o.Program.Uses, "web_search") {
		add("web_search", func() (tools.Tool, error) { return web.Search(o.Config.Search, o.Sandbox.Getenv) })
		b.checked = append(b.checked, "web_search")
	}
	b.names = slices.Sorted(maps.Keys(b.makers))
	b.servers = slices.DeleteFunc(slices.Clone(o.Program.Uses), func(name string) bool { return !strings.HasPrefix(name, "mcp__") })
	return b
}

func lazily(build func() (tools.Tool, error)) func() (*gate.Tool, error) {
	return sync.OnceValues(func() (*gate.Tool, error) {
		t, err := build()
		return gate.Prepare(t), err
	})
}

// Check reports a setting that one of the run's tools lacks. It starts nothing.
func (b *Box) Check() error {
	for _, name := range slices.Sorted(slices.Values(b.checked)) {
		if _, err := b.makers[name](); err != nil {
			return err
		}
	}
	return nil
}

// Find implements [gate.Toolbox].
func (b *Box) Find(ctx context.Context, patterns []string, ws *workspace.Workspace) ([]*gate.Tool, error) {
	var found []*gate.Tool
	for _, name := range b.names {
		if tools.Listed(name, patterns) {
			t, err := b.makers[name]()
			if err != nil {
				return nil, err
			}
			found = append(found, t)
		}
	}
	for _, server := range b.servers {
		if !slices.ContainsFunc(patterns, func(pattern string) bool { return mayMatch(pattern, server+"__") }) {
			continue
		}
		served, err := b.mcp.Tools(ctx, strings.TrimPrefix(server, "mcp__"), ws)
		if err != nil {
			return nil, err
		}
		for _, t := range served {
			if tools.Listed(t.Name, patterns) {
				found = append(found, gate.Prepare(t))
			}
		}
	}
	return found, nil
}

// mayMatch reports whether a pattern can match some name with this prefix.
func mayMatch(pattern, prefix string) bool {
	if i := strings.IndexAny(pattern, "*?["); i >= 0 && i < len(prefix) {
		return strings.HasPrefix(prefix, pattern[:i])
	}
	return strings.HasPrefix(pattern, prefix)
}

// AwaitGone implements [gate.Toolbox].
func (b *Box) AwaitGone(ctx context.Context, key string) error { return b.sandbox.AwaitGone(ctx, key) }

// Secrets returns the variables that http tools, MCP servers and remote agents are given, which may be secrets.
func (b *Box) Secrets() []secrets.Variable {
	variables := slices.Concat(b.secrets, b.mcp.Secrets())
	for _, name := range b.names {
		if agent, ok := strings.CutPrefix(name, tools.RemoteAgent); ok {
			variables = append(variables, secrets.Variable{Name: "TOKEN", Value: b.sandbox.Getenv(a2a.TokenEnv(agent))})
		}
	}
	return variables
}

// Setup returns what makes a new checkout ready, or nil.
func (b *Box) Setup() func(ctx context.Context, dir, standsFor string) error {
	return command.Setup(b.sandbox, b.setup)
}

// Discard ends all that runs in a workspace, and removes its checkout.
func (b *Box) Discard(ws *workspace.Workspace) {
	b.sandbox.Release(ws)
	_ = ws.Close() // a checkout that is left behind is only a cache, which prune removes
}

// Close ends every process that the run's tools started.
func (b *Box) Close() error { return errors.Join(b.mcp.Close(), b.sandbox.Close()) }
