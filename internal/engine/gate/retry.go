package gate

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/engine/breaker"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/tool"
)

const (
	retryPause = 500 * time.Millisecond
	// keyLife is how long a service is trusted to remember an idempotency key. Many forget
	// it after a day, which is just when a daily job comes back to a run that was cut off.
	keyLife = 12 * time.Hour
	// doubtName begins the last part of the key of each in_doubt request.
	doubtName = "doubt"
)

// apply counts the attempts whose outcome is unknown. The count starts again once
// a person has looked at the call.
func (c *call) apply(p durable.Progress[record.ToolIntent]) {
	if p.N > 1 && c.doubtAbout(p.N-1).Asked() {
		c.retries = 0
	}
	if p.Failure != nil && p.Failure.Kind == journal.FailUnknown {
		c.retries++
		c.failedAt = p.Failed
	}
}

func (c *call) again(ctx context.Context, f *journal.Failure) bool {
	if f.Kind != journal.FailUnknown {
		return false
	}
	return c.doubtful(c.intent) || durable.SleepAfter(ctx, c.failedAt, retryPause<<min(max(c.retries-1, 0), 6))
}

// idempotent reports whether attempts with one key have one effect. A tool does not
// promise that of its undo, which is another request or program.
func (c *call) idempotent() bool { return c.tool.Idempotent && c.undoes == nil }

// doubtAbout returns the position at which a person is asked whether the nth attempt happened.
func (c *call) doubtAbout(n int) durable.Scope { return doubtAt(c.scope, n) }

// doubtAt is [call.doubtAbout] for the call at s.
func doubtAt(s durable.Scope, n int) durable.Scope { return s.Sub(numbered(doubtName, n)) }

// breaker names the service behind the call. A web tool has one for each host.
func (c *call) breaker() breaker.Key {
	key := breaker.Key{Name: c.tool.Name, Owner: c.Project}
	if address, ok := c.args["url"].(string); ok && c.tool.Reach == tools.Web {
		if u, err := url.Parse(address); err == nil {
			key.Name += " from " + strings.ToLower(u.Host)
		}
	}
	return key
}

// reportHealth tells the breaker what a call has shown of its service. An error
// such as "no such order" is an answer, and shows that the service is up.
func (c *call) reportHealth(err error) {
	switch {
	case c.tool.Reach != tools.Outside && c.tool.Reach != tools.Web:
	case errors.Is(err, tool.ErrUnknown), errors.Is(err, tool.ErrUnavailable):
		c.Breakers.Failed(c.scope, c.breaker(), c.Policy)
	default:
		c.Breakers.Succeeded(c.breaker())
	}
}
