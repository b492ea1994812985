// Package provider turns a name such as "anthropic/claude-opus-5-5" into a model
// and its price. It owns the built-in providers, their environment variables and
// the price table, and is the only package that picks an adapter.
package provider

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/model"
)

// A Catalog knows the providers and models of one configuration. It is safe for
// concurrent use.
type Catalog struct {
	// Clouds opens each cloud that the program links, by its name. Set it before use.
	Clouds map[string]model.Cloud

	cfg       spec.Config
	providers map[string]*provider
	secrets   []string
	table     func() (table, error)

	mu       sync.Mutex
	openings map[string]*opening // by model
}

// An Endpoint is a model that is ready to be called.
type Endpoint struct {
	Model    model.Model
	Provider string
	Name     string // the provider's own name for the model
	Cloud    string // that serves it, if one does
	Info     model.Info
	// RPM and Concurrency limit all calls to Provider, unless they are zero.
	RPM, Concurrency int
	// Caches says that a cached prefix is cheaper, so that a staggered start pays.
	Caches bool
	// Settings returns those to send for an agent that has these.
	Settings func(agent model.Settings) model.Settings
}

// New returns the catalog of cfg. It calls getenv only before it returns, and does
// no other I/O.
func New(cfg spec.Config, getenv func(string) string) *Catalog {
	env := func(name string) string { return strings.TrimSpace(getenv(name)) }
	c := &Catalog{cfg: cfg, providers: map[string]*provider{}, table: sync.OnceValues(loadTable), openings: map[string]*opening{}}
	settings := builtins(env)
	for name, base := range settings {
		c.providers[name] = newProvider(name, base, env)
		c.secrets = append(c.secrets, c.providers[name].key) // still a secret if replaced below
	}
	for name, p := range cfg.Providers {
		base := settings[cmp.Or(string(p.Cloud), name)]
		if base.Cloud != "" && p.Cloud == "" && p.API != "" && p.URL != "" {
			base = spec.Provider{} // a server of the user's own, which must not get the cloud's credentials
		}
		c.providers[name] = newProvider(name, overlay(base, p), env)
		c.secrets = append(c.secrets, c.providers[name].key)
	}
	for _, name := range cloudSecrets() {
		c.secrets = append(c.secrets, env(name))
	}
	slices.Sort(c.secrets)
	c.secrets = slices.DeleteFunc(slices.Compact(c.secrets), func(s string) bool { return s == "" })
	return c
}

// Secrets returns the values of all providers' keys.
func (c *Catalog) Secrets() []string { return slices.Clone(c.secrets) }

// Variables returns the values in providers' headers and in their URLs' queries, any of which may be a secret.
func (c *Catalog) Variables() (seen []secrets.Variable) {
	for _, p := range c.providers {
		seen = append(seen, p.variables.Seen...)
	}
	return seen
}

// Tiers returns the models of each tier, in order of fallback. A tier that the
// configuration leaves out has the default of the first provider with a key, and
// no fallback: a prompt goes to a second company only if the user says so. With no
// key at all the tier is missing, and [Catalog.Info] and [Catalog.Open], given its
// name, say what to do.
func (c *Catalog) Tiers() map[string][]string {
	tiers := map[string][]string{}
	for _, name := range preference() {
		if c.providers[name].key == "" {
			continue
		}
		t, _ := c.table() // Info reports the error
		for tier, m := range t.Tiers[name] {
			tiers[tier] = []string{m}
		}
		break
	}
	for tier, models := range c.cfg.Tiers {
		tiers[tier] = slices.Clone(models)
	}
	return tiers
}

// Info returns the price and sizes of PROVIDER/MODEL. It does no I/O and needs no
// key, so a loopback model's context size may be zero.
func (c *Catalog) Info(name string) (model.Info, error) {
	_, info, err := c.find(name)
	return info, err
}

// Open returns the endpoint of PROVIDER/MODEL. It asks a loopback server once for
// its context size, unless that is known. A server that is down is no error here,
// since the call that follows can retry or fall back; it is asked again next time.
func (c *Catalog) Open(ctx context.Context, name string) (Endpoint, error) {
	p, info, err := c.find(name)
	if p != nil {
		err = cmp.Or(p.checkKey(), err)
	}
	if err != nil {
		return Endpoint{}, err
	}
	adapter, served, err := c.adapter(ctx, p, name, p.local && info.Context == 0)
	info.Context = cmp.Or(info.Context, served)
	return Endpoint{
		Model:       adapter,
		Provider:    p.name,
		Name:        strings.TrimPrefix(name, p.name+"/"),
		Cloud:       string(p.Cloud),
		Info:        info,
		RPM:         p.RPM,
		Concurrency: p.Concurrency,
		Caches:      info.CacheRead < info.Input,
		Settings:    func(agent model.Settings) model.Settings { return c.settings(name, agent) },
	}, err
}

// Service identifies the provider of PROVIDER/MODEL. Two catalogs give the same
// answer if they call it in the same way: at one URL, with one key, at one pace.
func (c *Catalog) Service(name string) string {
	owner, _, _ := strings.Cut(name, "/")
	p := c.providers[owner]
	if p == nil {
		return owner
	}
	return p.service
}

// find returns the provider even when the model has no price.
func (c *Catalog) find(name string) (*provider, model.Info, error) {
	owner, own, _ := strings.Cut(name, "/")
	p := c.providers[owner]
	switch {
	case (name == "large" || name == "small") && c.Tiers()[name] == nil:
		return nil, model.Info{}, fmt.Errorf("no model for the tier %s, because %w\n"+
			"  Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY,\n"+
			"  or name a local model, as in --model ollama/MODEL\n"+
			"  For a cloud or a gateway, set tiers.%[1]s in config.yaml", name, ErrNoKey)
	case owner == "" || own == "":
		return nil, model.Info{}, fmt.Errorf("%q is not a model\n  Write PROVIDER/MODEL. The providers are %s", name, c.names())
	case p == nil:
		return nil, model.Info{}, fmt.Errorf("unknown provider %q in %s\n  Use one of %s, or add it to config.yaml:\n"+
			"    providers:\n      %s: {api: openai-chat, url: URL, key_env: VARIABLE}", owner, name, c.names(), owner)
	case p.problem != nil:
		return nil, model.Info{}, p.problem
	}
	t, err := c.table()
	if err != nil {
		return nil, model.Info{}, err
	}
	info, priced := t.info(c.listing(name), c.cfg.Models[name])
	if !priced && !p.local {
		return p, model.Info{}, fmt.Errorf("%s has no known price, so no budget could hold\n"+
			"  Check its name, or add its prices in USD per million tokens to config.yaml:\n"+
			"    models:\n      %q: {input: PRICE, output: PRICE, context: TOKENS}", name, name)
	}
	return p, info, nil
}

func (c *Catalog) names() string { return strings.Join(slices.Sorted(maps.Keys(c.providers)), ", ") }

// An opening is what it takes I/O to know of one model.
type opening struct {
	turn    chan struct{} // held by whoever reads or fills the rest
	adapter model.Model
	sized   bool
	context int // as a loopback server gave it
}

// adapter returns a model's adapter. If askSize is set, it also returns the context
// size that the server gives.
func (c *Catalog) adapter(ctx context.Context, p *provider, name string, askSize bool) (model.Model, int, error) {
	c.mu.Lock()
	if c.openings[name] == nil {
		c.openings[name] = &opening{turn: make(chan struct{}, 1)}
	}
	o := c.openings[name]
	c.mu.Unlock()
	select {
	case o.turn <- struct{}{}:
		defer func() { <-o.turn }()
	case <-ctx.Done():
		return nil, 0, context.Cause(ctx)
	}
	if o.adapter == nil {
		var err error
		o.adapter, err = p.adapter(ctx, c.Clouds, c.cfg.Models[name].Features)
		if err != nil {
			return nil, 0, fmt.Errorf("provider %s cannot be used: %w", p.name, err)
		}
	}
	if server, ok := o.adapter.(sizer); ok && askSize && !o.sized {
		tokens, err := server.ContextSize(ctx, strings.TrimPrefix(name, p.name+"/"))
		o.context = tokens
		o.sized = err == nil
		return o.adapter, o.context, ctx.Err()
	}
	return o.adapter, o.context, nil
}

// A sizer is a [model.Model] whose server can be asked how much it holds.
type sizer interface {
	// ContextSize returns the tokens that one request to the named model may
	// use, or zero if the server does not say. It may be called concurrently.
	ContextSize(ctx context.Context, name string) (int, error)
}
