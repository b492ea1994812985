package journal

import (
	"sync"
	"time"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/model"
)

// Usage is what a run, or a part of one, has used.
type Usage struct {
	Agents int `json:"agents"`
	// Calls counts attempts at model calls.
	Calls int `json:"calls"`
	// InputTokens leaves out CachedTokens, which were read from a cache.
	InputTokens  int       `json:"input_tokens"`
	CachedTokens int       `json:"cached_tokens"`
	OutputTokens int       `json:"output_tokens"`
	USD          model.USD `json:"usd"`
}

// Plus returns the sum of two usages.
func (u Usage) Plus(d Usage) Usage {
	u.Agents += d.Agents
	u.Calls += d.Calls
	u.InputTokens += d.InputTokens
	u.CachedTokens += d.CachedTokens
	u.OutputTokens += d.OutputTokens
	u.USD += d.USD
	return u
}

// Totals are [Usage] and the other sums that limits are set on.
type Totals struct {
	Usage
	ToolCalls int
	// ReusedCalls and ReusedToolCalls were made by an earlier run, and cost this one nothing.
	ReusedCalls, ReusedToolCalls int
	// Tokens counts each token of a conversation once.
	Tokens int
	// Time is the time spent inside model and tool calls.
	Time time.Duration
}

func (t *Totals) add(d Totals) {
	t.Usage = t.Plus(d.Usage)
	t.ToolCalls += d.ToolCalls
	t.ReusedCalls += d.ReusedCalls
	t.ReusedToolCalls += d.ReusedToolCalls
	t.Tokens += d.Tokens
	t.Time += d.Time
}

// agentStarted returns what starting an agent adds to the totals.
func agentStarted() Totals { return Totals{Usage: Usage{Agents: 1}} }

// callStarted returns what starting a model call adds to the totals. So an attempt
// that never finishes costs its reservation.
func callStarted(i record.ModelIntent) Totals { return Totals{Usage: Usage{Calls: 1, USD: i.Reserved}} }

// callFinished returns what finishing a model call adds to the totals.
func callFinished(r record.ModelResult, reserved model.USD) Totals {
	t := Totals{Usage: Usage{USD: r.USD - reserved}, Tokens: r.Tokens, Time: r.Took}
	if u := r.Usage; u != nil {
		t.InputTokens = u.Input + u.CacheWrite
		t.CachedTokens = u.CacheRead
		t.OutputTokens = u.Output
	}
	return t
}

// A Ledger holds the totals under each key of a run. Its zero value is empty,
// and its methods may be called concurrently.
type Ledger struct {
	mu    sync.Mutex
	under map[Key]*Totals
	// reserved holds the reservation of each model call that has no result yet.
	reserved map[Key]model.USD
}

// Under returns the totals of the work at and inside key.
func (l *Ledger) Under(key Key) Totals {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t := l.under[key]; t != nil {
		return *t
	}
	return Totals{}
}

// Apply charges what an event records, given its [Event.Payload].
func (l *Ledger) Apply(e Event, payload any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.under == nil {
		l.under = map[Key]*Totals{}
		l.reserved = map[Key]model.USD{}
	}
	switch p := payload.(type) {
	case record.StepIntent:
		if p.Reused != nil && e.Attempt == 1 {
			l.charge(e.Key, Totals{ReusedCalls: p.Reused.Calls, ReusedToolCalls: p.Reused.ToolCalls})
		}
	case record.AgentIntent:
		if e.Attempt == 1 {
			l.charge(e.Key, agentStarted())
		}
	case record.ModelIntent:
		l.reserved[e.Key] = p.Reserved
		l.charge(e.Key, callStarted(p))
	case record.Outcome[record.ModelResult]:
		l.charge(e.Key, callFinished(p.Value, l.reserved[e.Key]))
		delete(l.reserved, e.Key)
	case record.Outcome[record.ToolResult]:
		if e.Op == Tool {
			l.charge(e.Key, Totals{ToolCalls: 1, Time: p.Value.Took})
		}
	}
}

// charge adds t to key and to all that encloses it.
func (l *Ledger) charge(key Key, t Totals) {
	for ; ; key = key.Parent() {
		if l.under[key] == nil {
			l.under[key] = new(Totals)
		}
		l.under[key].add(t)
		if key == "" {
			return
		}
	}
}
