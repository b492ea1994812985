package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/internal/text"
)

const (
	maxAttempts = 4
	// maxWait is the longest that a rate limit is waited out.
	maxWait = 5 * time.Minute
	// answerTime is how long a server may take to start its answer.
	answerTime = time.Minute
)

// An apiError is a forge's answer that a request has failed.
type apiError struct {
	status  int
	message string
}

func (e *apiError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %s", e.status, http.StatusText(e.status), e.message), ": ")
}

// hasStatus reports whether err is a forge's answer with one of these statuses.
func hasStatus(err error, statuses ...int) bool {
	e, ok := errors.AsType[*apiError](err)
	return ok && slices.Contains(statuses, e.status)
}

// IsTemporary reports whether err is a fault of the forge or the network, and
// not of what was asked. A write that failed so may still have been made.
func IsTemporary(err error) bool {
	if e, ok := errors.AsType[*apiError](err); ok {
		// GitLab answers with a conflict while another job sets a status of the same commit.
		return e.status >= 500 || e.status == http.StatusTooManyRequests || e.status == http.StatusConflict
	}
	return errors.As(err, new(net.Error)) || errors.Is(err, io.ErrUnexpectedEOF)
}

// A transport lies below each forge's library, so that they all fail in one way.
// It turns a failure into an [apiError], and waits out a rate limit. It repeats no
// other request, since only that answer says for certain that nothing was written.
type transport struct {
	next  http.RoundTripper
	token string
	wait  func(context.Context, time.Duration) error
}

func newTransport(token string) *transport {
	next := http.DefaultTransport.(*http.Transport).Clone()
	next.ResponseHeaderTimeout = answerTime
	return &transport{next: next, token: token, wait: sleep}
}

func (t *transport) client() *http.Client {
	return &http.Client{Transport: t, Timeout: maxAttempts * (maxWait + answerTime), CheckRedirect: checkRedirect}
}

// checkRedirect follows a repository that was renamed. It keeps the token from
// another server, and a write from turning into a read that seems to succeed.
func checkRedirect(req *http.Request, via []*http.Request) error {
	first := via[0]
	if req.URL.Scheme != first.URL.Scheme || req.URL.Host != first.URL.Host || req.Method != first.Method || len(via) > 5 {
		return &apiError{req.Response.StatusCode, "the repository has moved, so bring its remote's URL up to date"}
	}
	return nil
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	for attempt := 1; ; attempt++ {
		resp, err := t.next.RoundTrip(req)
		if err != nil || resp.StatusCode < 400 {
			return resp, err
		}
		refusal := t.readError(resp)
		delay, limited := rateLimit(resp.Header, refusal, attempt)
		if !limited {
			return nil, refusal
		}
		if attempt == maxAttempts || delay > maxWait || req.GetBody == nil && req.ContentLength != 0 {
			return nil, &apiError{http.StatusTooManyRequests, fmt.Sprintf("the rate limit lasts for another %v", delay.Round(time.Second))}
		}
		if err := t.wait(req.Context(), delay); err != nil {
			return nil, err
		}
		req = req.Clone(req.Context())
		if req.GetBody != nil {
			req.Body, err = req.GetBody()
			if err != nil {
				return nil, err
			}
		}
	}
}

func (t *transport) readError(resp *http.Response) *apiError {
	defer resp.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // the status is enough
	var parts []string
	for _, field := range gjson.GetManyBytes(data, "message", "errors", "error", "error_description") {
		if field.String() != "" && field.Raw != "[]" {
			parts = append(parts, field.String())
		}
	}
	message := strings.Join(parts, ": ")
	if t.token != "" {
		message = strings.ReplaceAll(message, t.token, "[token]")
	}
	return &apiError{resp.StatusCode, text.Clip(message, 400)}
}

// rateLimit returns how long to wait, if a request was refused for its rate. All
// the forges may say so with 429, and GitHub also does with 403. If comments come
// too fast, GitHub may call them invalid, and only its message tells why.
func rateLimit(h http.Header, e *apiError, attempt int) (time.Duration, bool) {
	spent := cmp.Or(h.Get("X-RateLimit-Remaining"), h.Get("RateLimit-Remaining")) == "0"
	saysSo := spent || h.Get("Retry-After") != "" || strings.Contains(e.message, "rate limit")
	tooFast := e.status < 500 && strings.Contains(e.message, "was submitted too quickly")
	limited := e.status == http.StatusTooManyRequests || e.status == http.StatusForbidden && saysSo || tooFast
	if !limited {
		return 0, false
	}
	if seconds, err := strconv.ParseUint(h.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	if reset, err := strconv.ParseInt(cmp.Or(h.Get("X-RateLimit-Reset"), h.Get("RateLimit-Reset")), 10, 64); err == nil && spent {
		return max(time.Until(time.Unix(reset, 0)), 0) + time.Second, true
	}
	return time.Minute << (attempt - 1), true
}

// retry calls f again after a temporary fault. So f must read before it writes.
func (t *transport) retry(ctx context.Context, f func() error) error {
	for attempt := 1; ; attempt++ {
		err := f()
		if ctx.Err() != nil || !IsTemporary(err) || hasStatus(err, http.StatusTooManyRequests) || attempt == maxAttempts {
			return err
		}
		// The pause also lets a write whose answer was lost take effect.
		if err := t.wait(ctx, time.Second<<attempt); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
