package provider

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/provider/dialect"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/model/anthropic"
	"github.com/convoke/convoke/model/openai"
)

// preference orders the providers that have default tiers.
func preference() []string { return []string{"anthropic", "openai", "gemini", "openrouter"} }

func builtins(env func(string) string) map[string]spec.Provider {
	claude := spec.Provider{API: model.Anthropic, URL: cmp.Or(env("ANTHROPIC_BASE_URL"), anthropic.DefaultURL), KeyEnv: "ANTHROPIC_API_KEY"}
	if env("ANTHROPIC_WORKSPACE_ID") != "" {
		claude.Headers = map[string]string{"anthropic-workspace-id": "${ANTHROPIC_WORKSPACE_ID}"}
	}
	gpt := cmp.Or(env("OPENAI_BASE_URL"), openai.DefaultURL)
	return map[string]spec.Provider{
		"anthropic":  claude,
		"openai":     {API: openAIAPI(gpt), URL: gpt, KeyEnv: "OPENAI_API_KEY"},
		"gemini":     {API: model.OpenAIChat, Dialect: dialect.Gemini, URL: openai.GeminiURL, KeyEnv: "GEMINI_API_KEY"},
		"openrouter": {API: model.OpenAIChat, Dialect: dialect.OpenRouter, URL: openai.OpenRouterURL, KeyEnv: "OPENROUTER_API_KEY"},
		"ollama":     {API: model.OpenAIChat, Dialect: dialect.Ollama, URL: ollamaURL(env("OLLAMA_HOST"))},
		"bedrock":    cloudDefaults(spec.Bedrock, env),
		"vertex":     cloudDefaults(spec.Vertex, env),
		"azure":      cloudDefaults(spec.Azure, env),
	}
}

// openAIAPI returns the API that a URL names, or else the best that its host is known to speak.
func openAIAPI(address string) model.API {
	u, err := url.Parse(address)
	if err != nil {
		return model.OpenAIChat // newProvider reports it
	}
	path := strings.TrimRight(u.Path, "/")
	chatOnly := strings.HasSuffix(path, "/chat/completions") || strings.Contains(path, "/deployments/")
	if strings.HasSuffix(path, "/responses") || dialect.OfHost(u.Hostname()) == dialect.OpenAI && !chatOnly {
		return model.OpenAIResponses
	}
	return model.OpenAIChat
}

// ollamaURL reads OLLAMA_HOST as Ollama does: the scheme, host and port are each
// optional. It is also the address that the server binds, so it may be 0.0.0.0.
func ollamaURL(setting string) string {
	setting = strings.Trim(setting, `"'`)
	port := ""
	if !strings.Contains(setting, "://") {
		if addr, err := netip.ParseAddr(setting); err == nil && addr.Is6() {
			setting = "[" + setting + "]"
		}
		setting = "http://" + setting
		port = "11434"
	}
	u, err := url.Parse(setting)
	if err != nil {
		return setting // newProvider reports it
	}
	host := u.Hostname()
	if addr, err := netip.ParseAddr(host); host == "" || err == nil && addr.IsUnspecified() {
		host = "127.0.0.1"
	}
	u.Host = strings.TrimSuffix(net.JoinHostPort(host, cmp.Or(u.Port(), port)), ":")
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/v1") + "/v1"
	return u.String()
}

// overlay fills what p leaves out from base, which is the built-in of the same name or
// cloud, if any. The key and headers of base never go to another URL unless p names them.
func overlay(base, p spec.Provider) spec.Provider {
	p.URL = cmp.Or(p.URL, base.URL)
	if base.URL == "" || strings.TrimRight(p.URL, "/") == strings.TrimRight(base.URL, "/") {
		p.KeyEnv = cmp.Or(p.KeyEnv, base.KeyEnv)
		p.Headers = joined(base.Headers, p.Headers)
	}
	if p.API == "" || p.API == base.API {
		p.Dialect = cmp.Or(p.Dialect, base.Dialect)
	}
	p.API = cmp.Or(p.API, base.API)
	p.Cloud = cmp.Or(p.Cloud, base.Cloud)
	p.Region = cmp.Or(p.Region, base.Region)
	p.Project = cmp.Or(p.Project, base.Project)
	return p
}

// joined returns the entries of two maps, with those of top winning.
func joined[V any](base, top map[string]V) map[string]V {
	all := map[string]V{}
	maps.Copy(all, base)
	maps.Copy(all, top)
	return all
}

// A provider is one with its variables filled in.
type provider struct {
	spec.Provider
	name, key, host string
	local           bool
	variables       tools.Variables // of its headers and its URL
	problem         error           // why it cannot be used
	service         string          // what [Catalog.Service] returns
}

func newProvider(name string, settings spec.Provider, env func(string) string) *provider {
	p := &provider{Provider: settings, name: name, variables: tools.Variables{Getenv: env}}
	p.service = fmt.Sprintln(name, p.URL, p.Region, p.Project, p.KeyEnv, p.RPM, p.Concurrency)
	if p.KeyEnv != "" {
		p.key = env(p.KeyEnv)
	}
	p.Headers = p.variables.ExpandAll(p.Headers)
	if p.Cloud != "" && p.URL == "" {
		return p // the cloud has a default, or says what is missing
	}
	u, err := url.Parse(p.URL)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		// The URL is not shown, since it may hold a password.
		variable := map[string]string{
			"anthropic": " or ANTHROPIC_BASE_URL", "openai": " or OPENAI_BASE_URL", "ollama": " or OLLAMA_HOST", "azure": " or AZURE_OPENAI_ENDPOINT",
		}[name]
		p.problem = fmt.Errorf("provider %s has no valid url\n  In config.yaml%s, give one such as http://127.0.0.1:8080/v1", name, variable)
		return p
	}
	for name, values := range u.Query() {
		p.variables.Seen = append(p.variables.Seen, secrets.Variable{Name: name, Value: values[0]})
	}
	p.host = strings.ToLower(u.Hostname())
	addr, err := netip.ParseAddr(p.host)
	// A cloud bills its calls, also through a tunnel.
	p.local = p.Cloud == "" && (p.host == "localhost" || err == nil && addr.IsLoopback())
	return p
}

// checkKey reports a key or a header that is missing or cannot be sent. A cloud has
// other credentials, so it needs no key.
func (p *provider) checkKey() error {
	unsendable := func(value string) bool {
		return strings.ContainsFunc(value, func(c rune) bool { return c < ' ' || c > '~' })
	}
	switch {
	case p.key == "" && p.KeyEnv != "" && !p.local && p.Cloud == "":
		return fmt.Errorf("provider %s has no key\n  Set %s, or choose another model with --model", p.name, p.KeyEnv)
	case unsendable(p.key):
		return fmt.Errorf("%s holds a character that no key has\n  Copy the key again, on one line", p.KeyEnv)
	case p.variables.Err != nil:
		return fmt.Errorf("provider %s cannot send its headers: %w", p.name, p.variables.Err)
	}
	for name, value := range p.Headers {
		if unsendable(value) {
			return fmt.Errorf("the header %s of provider %s holds a character that no header has\n  Write it in ASCII, on one line", name, p.name)
		}
	}
	return nil
}

// adapter returns the adapter for models that have these features of their own.
func (p *provider) adapter(ctx context.Context, clouds map[string]model.Cloud, features map[string]bool) (model.Model, error) {
	o := model.Options{
		URL:        p.URL,
		Key:        p.key,
		Headers:    p.Headers,
		Dialect:    string(p.Dialect),
		Features:   joined(p.Features, features),
		Region:     p.Region,
		Project:    p.Project,
		API:        p.API,
		Silence:    p.Timeout,
		FirstToken: p.Timeout,
	}
	switch open := clouds[string(p.Cloud)]; {
	case open != nil:
		return open(ctx, o)
	case p.Cloud != "":
		return nil, fmt.Errorf("this program was built without %s\n  Import model/%[1]s, and give Options.Clouds the entry %[1]q: %[1]s.Open", p.Cloud)
	case p.API == model.Anthropic:
		return anthropic.New(o), nil
	case p.API == model.OpenAIResponses:
		return openai.NewResponses(o), nil
	default:
		return openai.NewChat(o), nil
	}
}
