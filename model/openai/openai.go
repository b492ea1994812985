// Package openai holds the [model.Model] for OpenAI's Responses API and the one
// for Chat Completions, which most other servers speak. It reads no key or URL
// from the environment.
package openai

import (
	"cmp"
	"context"
	"net/http"
	"time"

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

// Options say how to reach a server. Most callers set only URL and Key.
type Options struct {
	URL string // usually ends in /v1; [DefaultURL] if empty
	Key string
	// Silence is how long a stream may send nothing: 5 minutes if zero.
	Silence time.Duration
	// FirstToken replaces Silence until the model starts to write. If zero, it is
	// 30 minutes for a loopback server, and Silence for any other.
	FirstToken time.Duration
	// Transport, if not nil, carries the requests.
	Transport http.RoundTripper
}

type client struct {
	server  *wire.Server
	dialect dialect
	// post is the SDK client's method. Holding the client itself would link all
	// of the SDK's services into every program, at some 40 MB.
	post func(ctx context.Context, path string, body, res any, opts ...option.RequestOption) error
}

func newClient(o Options) *client {
	base := cmp.Or(o.URL, DefaultURL)
	server := wire.NewServer(base, o.Key, o.Transport, o.FirstToken, o.Silence)
	options := []option.RequestOption{option.WithMaxRetries(0), option.WithBaseURL(base), option.WithHTTPClient(server)}
	if o.Key != "" {
		options = append(options, option.WithAPIKey(o.Key))
	}
	// The SDK's constructor always reads the environment, and would send OpenAI's
	// key and headers to every other server.
	return &client{server: server, post: (&sdk.Client{Options: options}).Post, dialect: dialectOf(server.Host())}
}

func (c *client) stream(ctx context.Context, path string, body []byte, r *model.Request, d *wire.Draft, read func(gjson.Result)) (model.Reply, error) {
	return c.server.Stream(ctx, r, d, wire.Protocol{
		Post: func(ctx context.Context) (res *http.Response, err error) {
			err = c.post(ctx, path, body, &res)
			return res, err
		},
		Events: func(res *http.Response) func() ([]byte, bool) {
			events := ssestream.NewDecoder(res)
			return func() ([]byte, bool) {
				ok := events.Next()
				return events.Event().Data, ok
			}
		},
		Read: read,
	})
}

// ContextSize implements [model.Sizer] for a loopback server.
func (c *client) ContextSize(ctx context.Context, name string) (int, error) {
	return c.server.ContextSize(ctx, name)
}

// readUsage reads counts in which the input includes the cached tokens.
func readUsage(u gjson.Result, input, output string) model.Usage {
	prompt, details := wire.Tokens(u.Get(input)), u.Get(input+"_details")
	read := min(wire.Tokens(details.Get("cached_tokens")), prompt)
	written := min(wire.Tokens(details.Get("cache_write_tokens")), prompt-read)
	return model.Usage{
		Input: prompt - read - written, CacheRead: read, CacheWrite: written,
		// Gemini counts thinking only in the total.
		Output: max(wire.Tokens(u.Get(output)), wire.Tokens(u.Get("total_tokens"))-prompt),
	}
}

// outcome returns the text of a result. These APIs have no flag for a failure.
func outcome(r model.Result) string {
	if r.Failed {
		return "Error: " + wire.Outcome(r)
	}
	return wire.Outcome(r)
}
