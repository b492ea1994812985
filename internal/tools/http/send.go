package http

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/html/charset"

	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/tool"
)

const (
	maxReply     = 8 << 20
	maxRedirects = 5
	// maxWaits bounds how often one call waits because its service says that it is too busy.
	maxWaits = 5
)

// send returns the service's last reply. A service that answers 429 has
// done nothing, so the call waits as it is told to, while its time lasts.
func (e *endpoint) send(ctx context.Context, m message) (reply, error) {
	for waits := 0; ; waits++ {
		r, err := e.exchange(ctx, m)
		if err != nil || r.StatusCode != http.StatusTooManyRequests || r.accepted || waits == maxWaits || !wait(ctx, retryAfter(r.Header, waits)) {
			return r, err
		}
	}
}

func retryAfter(h http.Header, waits int) time.Duration {
	if seconds, err := strconv.ParseUint(h.Get("Retry-After"), 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return time.Until(at)
	}
	return time.Second << waits
}

// wait reports whether it has waited for d. It does not begin if that would
// take more than half of the call's remaining time.
func wait(ctx context.Context, d time.Duration) bool {
	if deadline, ok := ctx.Deadline(); ok && d > time.Until(deadline)/2 {
		return false
	}
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// A reply is a response that has been read.
type reply struct {
	*http.Response
	body []byte
	// accepted says that the service took a write, and named this as the place to see its result.
	accepted bool
}

func (e *endpoint) exchange(ctx context.Context, m message) (reply, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	req, err := http.NewRequestWithContext(ctx, m.method, m.url, bytes.NewReader(m.body))
	if err != nil {
		return reply{}, withoutURL(err)
	}
	req.Header = m.header

	var r reply
	client := http.Client{Transport: e.transport(), CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if !follows(next, via) {
			return http.ErrUseLastResponse
		}
		r.accepted = r.accepted || e.writes && next.Response.StatusCode == http.StatusSeeOther
		return nil
	}}
	res, err := client.Do(req)
	if err == nil {
		defer res.Body.Close()
		r.Response = res
		r.body, err = io.ReadAll(io.LimitReader(r.Body, maxReply+1))
	}
	switch {
	case err == nil:
		return r, nil
	case connected.Load():
		return r, fmt.Errorf("%w: %w", tool.ErrUnknown, withoutURL(err))
	}
	return r, fmt.Errorf("%w: %w", tool.ErrUnavailable, withoutURL(err))
}

// transport gives each write a new HTTP/1 connection. When a connection that it has used before
// fails, Go sends a request again by itself if that has an Idempotency-Key, even to a service
// that ignores the header.
func (e *endpoint) transport() http.RoundTripper {
	if !e.writes {
		return http.DefaultTransport
	}
	t := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, Protocols: new(http.Protocols)}
	t.Protocols.SetHTTP1(true)
	return t
}

// follows reports whether a redirect is followed. None may take the headers to another
// origin, or turn a write into a read that would pass for its success.
func follows(next *http.Request, via []*http.Request) bool {
	first := via[0]
	sameOrigin := next.URL.Scheme == first.URL.Scheme && next.URL.Host == first.URL.Host
	sameMeaning := next.Method == via[len(via)-1].Method || next.Response.StatusCode == http.StatusSeeOther
	return sameOrigin && sameMeaning && len(via) <= maxRedirects
}

// withoutURL returns the cause of an error, since the URL in it may hold a credential.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

// outcome says what a reply means. Only a status that shows that nothing
// happened gives a plain error.
func (e *endpoint) outcome(r reply) (string, error) {
	code := r.StatusCode
	if code/100 == 2 {
		return e.result(r)
	}
	answer := fmt.Sprintf("HTTP %d %s", code, http.StatusText(code))
	if to, err := r.Location(); err == nil && code/100 == 3 {
		answer += fmt.Sprintf(", to %s://%s%s. If that is right, put it in the tool's url", to.Scheme, to.Host, to.EscapedPath())
	} else if len(r.body) > 0 {
		answer += "\n" + strings.TrimSpace(r.text())
	}
	// So a service says that it is still at work on an earlier attempt with this key.
	underWay := code == http.StatusConflict && strings.Contains(strings.ToLower(answer), "idempoten")
	switch {
	case e.writes && (code >= 500 || underWay || r.accepted || code == http.StatusFound || code == http.StatusSeeOther):
		return "", fmt.Errorf("%w: %s", tool.ErrUnknown, answer)
	case code >= 500, code == http.StatusTooManyRequests, code == http.StatusRequestTimeout:
		return "", fmt.Errorf("%w: %s", tool.ErrUnavailable, answer)
	}
	return "", errors.New(answer)
}

func (e *endpoint) result(r reply) (string, error) {
	switch {
	case len(r.body) > maxReply && e.writes:
		return "", fmt.Errorf("%w: the service answered %d, with more than the limit of %d MiB", tool.ErrUnknown, r.StatusCode, maxReply>>20)
	case len(r.body) > maxReply:
		return "", fmt.Errorf("the reply is larger than the limit of %d MiB. Ask for less at a time", maxReply>>20)
	case len(bytes.TrimSpace(r.body)) == 0 && e.wantsJSON:
		return "null", nil
	case len(r.body) == 0:
		return fmt.Sprintf("HTTP %d %s", r.StatusCode, http.StatusText(r.StatusCode)), nil
	}
	return r.text(), nil
}

// text returns the body as UTF-8, or names it if it is not text.
func (r reply) text() string {
	mediaType, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // without one, the bytes decide
	if _, name := charset.Lookup(params["charset"]); name != "utf-8" {
		if decoded, err := text.DecodeAs(r.body, name); err == nil {
			return decoded
		}
	}
	decoded := text.Decode(r.body)
	if text.IsBinary([]byte(decoded)) {
		return fmt.Sprintf("[%d bytes of %s, not shown]", len(r.body), cmp.Or(mediaType, "binary data"))
	}
	return decoded
}
