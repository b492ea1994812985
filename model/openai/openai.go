// Package openai holds the [model.Model] for OpenAI's Responses API and the one
// for Chat Completions, which most other servers speak. It reads no key or URL
// from the environment.
package openai

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"slices"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/model/internal/wire"
)

// The endpoints that have a dialect of their own.
const (
	DefaultURL    = "https://api.openai.com/v1"
	GeminiURL     = "https://generativelanguage.googleapis.com/v1beta/openai"
	OpenRouterURL = "https://openrouter.ai/api/v1"
)

// Options say how to reach a server. Its URL usually ends in /v1, and is
// [DefaultURL] if empty. Most callers set only URL and Key.
type Options = model.Options

// adapter is the [model.Model] of either API.
type adapter struct{ server *wire.Server }

// Generate implements [model.Model].
func (a adapter) Generate(ctx context.Context, r *model.Request) (model.Reply, error) {
	return a.server.Generate(ctx, r)
}

// ContextSize returns the tokens that one request to the named model may use.
// It is zero unless a loopback server says.
func (a adapter) ContextSize(ctx context.Context, name string) (int, error) {
	return a.server.ContextSize(ctx, name)
}

// A client is the part of a [wire.API] that both APIs share.
type client struct {
	path string
	// post is the SDK client's method. Holding the client itself would link all
	// of the SDK's services into every program, at some 40 MB.
	post func(ctx context.Context, path string, body, res any, opts ...option.RequestOption) error
}

// connect makes c the client of the server that o describes. api must embed c.
func (c *client) connect(name model.API, api wire.API, o Options, more []option.RequestOption) adapter {
	o.URL = cmp.Or(o.URL, DefaultURL)
	server := wire.NewServer(name, api, o)
	options := []option.RequestOption{
		option.WithMaxRetries(0),
		option.WithBaseURL(server.URL()),
		option.WithMiddleware(server.Prepare),
		option.WithHTTPClient(server.Client()),
	}
	if o.Key != "" {
		options = append(options, option.WithAPIKey(o.Key))
	}
	// The SDK's constructor always reads the environment, and would send OpenAI's
	// key and headers to every other server.
	c.post = (&sdk.Client{Options: slices.Concat(options, more)}).Post
	return adapter{server}
}

func (c *client) Post(ctx context.Context, _ *model.Request, body []byte) (res *http.Response, err error) {
	err = c.post(ctx, c.path, body, &res)
	return res, err
}

func (*client) Events(res *http.Response) func() ([]byte, bool) {
	events := ssestream.NewDecoder(res)
	return func() ([]byte, bool) {
		ok := events.Next()
		return events.Event().Data, ok
	}
}

func dataURL(p model.Part) string {
	return "data:" + string(p.Type) + ";base64," + base64.StdEncoding.EncodeToString(p.Data)
}

// readUsage reads counts in which the input includes the cached tokens.
func readUsage(u gjson.Result, input, output string) model.Usage {
	prompt, details := wire.Tokens(u.Get(input)), u.Get(input+"_details")
	read := min(wire.Tokens(details.Get("cached_tokens")), prompt)
	written := max(
		wire.Tokens(details.Get("cache_write_tokens")),
		wire.Tokens(details.Get("cache_creation_tokens")), // LiteLLM
		wire.Tokens(u.Get("cache_creation_input_tokens")), // gateways that pass Anthropic's count on
	)
	written = min(written, prompt-read)
	return model.Usage{
		Input: prompt - read - written, CacheRead: read, CacheWrite: written,
		// Gemini counts thinking only in the total.
		Output: max(wire.Tokens(u.Get(output)), wire.Tokens(u.Get("total_tokens"))-prompt),
	}
}
