// Package meter makes every model call: it reserves the call's worst case,
// records the intent, sends it, retries or falls back, and settles the bill.
//
// It knows models only as [model.Model], and nothing of what a reply means.
package meter

import (
	"context"
	"sync"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/live"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// A Meter makes the model calls of one run. Its methods may be called concurrently.
type Meter struct {
	Pool   *Pool
	policy spec.Recovery
	ledger *journal.Ledger
	mask   func(string) string

	mu      sync.Mutex    // guards what follows, and every Account
	settled chan struct{} // closed when a call settles, if anyone waits for that
	leaders map[prefix]chan struct{}
}

// New returns the meter of a run whose spend so far is in ledger. mask hides
// the secrets in a provider's errors.
func New(pool *Pool, policy spec.Recovery, ledger *journal.Ledger, mask func(string) string) *Meter {
	return &Meter{Pool: pool, policy: policy, ledger: ledger, mask: mask, leaders: map[prefix]chan struct{}{}}
}

// A Call is the next turn of a conversation.
type Call struct {
	Conversation *Conversation
	// Models are PROVIDER/MODEL, in order of fallback.
	Models []string
	// NoTools asks for a final reply. Prose asks for it without the output schema.
	NoTools, Prose bool
	// MoreRoom lets the reply have [spec.Limits.MostOutput] tokens.
	MoreRoom bool
	// Settings are the agent's own.
	Settings model.Settings
	Limits   *spec.Limits
	Account  *Account
	Slots    *durable.Slots
	// Live, if not nil, shows the reply as it arrives.
	Live *live.Reply
}

// Call returns the model's reply, and leaves it to the caller to add that to
// the conversation. A prompt that is too long is a result, not a failure.
func (m *Meter) Call(ctx context.Context, s durable.Scope, c Call) (*record.ModelResult, error) {
	t := &turn{Meter: m, Call: c, scope: s}
	res, err := durable.Once(ctx, s, durable.Work[record.ModelIntent, record.ModelResult]{
		Op:      journal.Model,
		Effect:  true,
		Owns:    t.owns,
		Begin:   t.begin,
		Admit:   t.reserve,
		Do:      t.attempt,
		AfterDo: t.settle,
		Again:   t.again,
		Apply:   t.apply,
	})
	if err == nil {
		c.Conversation.recordUsage(&res)
		c.Conversation.recordCall(s.Key(), res.Message, t.asTold)
	}
	return &res, err
}
