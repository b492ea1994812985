package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/http/httptrace"
	"regexp"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// An exchange holds what the transport saw of one call, and the SDK does not pass
// on: whether the call can have reached its tool, and the reply as it was written.
// The SDK reads each number as a float64, which rounds an id of 19 digits.
type exchange struct {
	mu sync.Mutex
	// sent says that the call may have left this process.
	sent bool
	// status is the HTTP status of the call's own request, or zero.
	status int
	// expired says that the server has forgotten the request's session.
	expired bool
	// token is the bearer token that went with it.
	token string
	// reply is a JSON-RPC message, or a stream of events that hold some.
	reply []byte
}

type exchangeKey struct{}

// observe returns a context whose call is noted in the exchange.
func observe(ctx context.Context) (context.Context, *exchange) {
	x := new(exchange)
	return context.WithValue(ctx, exchangeKey{}, x), x
}

// exchangeOf returns nil outside the call of a tool.
func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

func (x *exchange) update(change func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	change()
}

// Write adds to the reply.
func (x *exchange) Write(p []byte) (int, error) {
	x.update(func() {
		if len(x.reply) < 2*maxMessage { // the SDK gives up before that
			x.reply = append(x.reply, p...)
		}
	})
	return len(p), nil
}

// structured returns the reply's structuredContent as it was written, or "".
func (x *exchange) structured() string {
	return gjson.Get(x.response(), "result.structuredContent").Raw
}

// response returns the message that holds the call's result, as it was written. It may be cut short or empty.
func (x *exchange) response() (message string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if bytes.HasPrefix(bytes.TrimSpace(x.reply), []byte("{")) {
		return string(x.reply)
	}
	for _, event := range regexp.MustCompile(`\r?\n\r?\n`).Split(string(x.reply), -1) {
		var data strings.Builder
		for line := range strings.Lines(event) {
			if rest, ok := strings.CutPrefix(line, "data:"); ok {
				data.WriteString(rest)
			}
		}
		if gjson.Get(data.String(), "result").Exists() {
			message = data.String()
		}
	}
	return message
}

// A fate says how far a call got that has no result.
type fate int

const (
	mayHaveRun fate = iota
	neverSent
	sessionExpired
	tooBusy
	turnedAway
)

func (x *exchange) fate() fate {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch {
	case !x.sent:
		return neverSent
	case x.expired:
		return sessionExpired
	case x.status == http.StatusTooManyRequests:
		return tooBusy
	case x.status/100 == 4:
		return turnedAway
	}
	return mayHaveRun
}

// withoutToken hides the token in a server's text. The run's masker cannot know
// one that was issued after the run began.
func (x *exchange) withoutToken(text string) string {
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.token) < 8 {
		return text
	}
	return strings.ReplaceAll(text, x.token, "[access token]")
}

// A transport adds a server's headers to each request, and notes each call in its exchange.
type transport struct{ headers map[string]string }

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	x := exchangeOf(ctx)
	// The only other request that a call posts is its cancellation, when nobody is looking any more.
	isCall := x != nil && req.Method == http.MethodPost
	if isCall {
		x.update(func() {
			x.status = 0
			x.reply = nil
			x.expired = false
			x.token = strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")
		})
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { x.update(func() { x.sent = true }) }})
	}
	req = req.Clone(ctx)
	for name, value := range t.headers {
		req.Header.Set(name, value)
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	// The SDK bounds each event of a stream, but reads any other body whole.
	if kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type")); kind != "text/event-stream" {
		resp.Body = limitedBody{http.MaxBytesReader(nil, resp.Body, maxMessage)}
	}
	if x == nil {
		return resp, nil
	}
	if isCall {
		expired := hasExpired(req, resp.StatusCode)
		x.update(func() {
			x.status = resp.StatusCode
			x.expired = expired
		})
	}
	_, _ = io.WriteString(x, "\n\n") // a stream that is resumed may have broken off inside an event
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.TeeReader(resp.Body, x), resp.Body}
	return resp, nil
}

// A limitedBody names the limit that it has passed. Go's own error blames the request.
type limitedBody struct{ io.ReadCloser }

func (b limitedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		err = errTooLarge
	}
	return n, err
}

// hasExpired reports whether a call got its status because its session is gone. The protocol
// says 404 for that, and servers that follow the TypeScript SDK's example say 400. A tool that
// has run may give either too, so only a ping that gets the same status settles it.
func hasExpired(call *http.Request, status int) bool {
	if call.Header.Get("Mcp-Session-Id") == "" || status != http.StatusNotFound && status != http.StatusBadRequest {
		return false
	}
	const body = `{"jsonrpc":"2.0","id":"session-check","method":"ping"}`
	ping, err := http.NewRequestWithContext(call.Context(), http.MethodPost, call.URL.String(), strings.NewReader(body))
	if err != nil {
		return false
	}
	ping.Header = call.Header.Clone()
	ping.Header.Del("Mcp-Method") // these repeat the call's body
	ping.Header.Del("Mcp-Name")
	resp, err := http.DefaultTransport.RoundTrip(ping)
	if err != nil {
		return false
	}
	resp.Body.Close()
	return resp.StatusCode == status
}

// sameOrigin keeps a server's headers from following a redirect elsewhere.
func sameOrigin(req *http.Request, via []*http.Request) error {
	if first := via[0].URL; req.URL.Scheme != first.Scheme || req.URL.Host != first.Host || len(via) > 5 {
		return fmt.Errorf("it redirects to %s. If that is right, make it the server's url", req.URL.Redacted())
	}
	return nil
}
