// Package anthropic is the [model.Model] for Anthropic's Messages API and for
// servers that imitate it. It reads no key or URL from the environment.
package anthropic

import (
	"cmp"
	"context"
	"net/http"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"

	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/model/internal/wire"
)

// DefaultURL is Anthropic's own endpoint.
const DefaultURL = "https://api.anthropic.com"

// Options say how to reach a server. Most callers set only Key.
type Options struct {
	URL string // without /v1; [DefaultURL] if empty
	Key string
	// Silence is how long a stream may send nothing: 5 minutes if zero.
	Silence time.Duration
	// FirstToken replaces Silence until the model starts to write. If zero, it is
	// 30 minutes for a loopback server, and Silence for any other.
	FirstToken time.Duration
	// Transport, if not nil, carries the requests.
	Transport http.RoundTripper
}

// A Model speaks the Messages API. It is safe for concurrent use.
type Model struct {
	server *wire.Server
	// post is the SDK client's method. Holding the client itself would link all
	// of the SDK's services into every program, at some 30 MB.
	post func(ctx context.Context, path string, body, res any, opts ...option.RequestOption) error
}

// New returns a model for every name that the server knows.
func New(o Options) *Model {
	base := cmp.Or(o.URL, DefaultURL)
	server := wire.NewServer(base, o.Key, o.Transport, o.FirstToken, o.Silence)
	options := []option.RequestOption{
		option.WithoutEnvironmentDefaults(), option.WithoutOpenTelemetry(), option.WithMaxRetries(0),
		option.WithBaseURL(base), option.WithHTTPClient(server),
	}
	if o.Key != "" {
		options = append(options, option.WithAPIKey(o.Key))
	}
	client := sdk.NewClient(options...)
	return &Model{server: server, post: client.Post}
}

// Generate implements [model.Model].
func (m *Model) Generate(ctx context.Context, r *model.Request) (model.Reply, error) {
	d := &decoder{Draft: wire.Draft{Author: m.server.Author("anthropic", r.Model)}, open: map[int64]*wire.Block{}}
	return m.server.Stream(ctx, r, &d.Draft, wire.Protocol{
		Post: func(ctx context.Context) (res *http.Response, err error) {
			err = m.post(ctx, "v1/messages", m.encode(d.Author, r), &res)
			return res, err
		},
		Events: func(res *http.Response) func() ([]byte, bool) {
			events := ssestream.NewDecoder(res)
			return func() ([]byte, bool) {
				ok := events.Next()
				return events.Event().Data, ok
			}
		},
		Read: d.read,
	})
}

// ContextSize implements [model.Sizer] for a loopback server.
func (m *Model) ContextSize(ctx context.Context, name string) (int, error) {
	return m.server.ContextSize(ctx, name)
}
