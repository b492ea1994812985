// Package agent is the agent loop: it calls the model through the meter, sends
// what the model asks for through the gate, and ends with a value that meets
// the agent's contract, a question or an error.
//
// A conversation never leaves this package. It knows nothing of workflows.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/breaker"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/engine/live"
	"github.com/convoke/convoke/internal/engine/meter"
	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

// A Runner runs the agents of one run. Its methods may be called concurrently.
type Runner struct {
	// OnText, if not nil, is given the replies as they are written.
	OnText func(live.Piece)

	program *spec.Program
	meter   *meter.Meter
	gate    *gate.Gate
	ledger  *journal.Ledger
	started time.Time
	hops    hopCounts
	// delegates holds the circuit breakers that pause a delegate that keeps failing.
	delegates breaker.Set
}

// New returns the runner of a run whose spend is in ledger.
func New(p *spec.Program, m *meter.Meter, g *gate.Gate, ledger *journal.Ledger, started time.Time) *Runner {
	return &Runner{program: p, meter: m, gate: g, ledger: ledger, started: started}
}

// A Place holds the limits, rules and workspace that apply at one position in a
// run. It is copied at every level of a branch's stack, so it is kept small:
// Limits and Rules are shared, and must be replaced instead of changed.
type Place struct {
	// Step is the key of the nearest step.
	Step    journal.Key
	Limits  *spec.Limits
	Account *meter.Account
	Slots   *durable.Slots
	// DefaultSlots says that no file has set parallel here or further out.
	DefaultSlots bool
	Rules        *guard.Rules
	Workspace    *workspace.Workspace
	// Rejected is as in [gate.Caller].
	Rejected journal.Key
	// Depth counts the levels of delegation and nested workflows above.
	Depth  int
	totals []total
}

// A total is a step's limit on all the work inside it.
type total struct {
	key    journal.Key
	tokens *int
	time   *time.Duration
}

// Inside returns the place within a step or a workflow at s that has limits o.
// Its tokens and time are totals, and leave each agent's own as they are.
func (p Place) Inside(s durable.Scope, o spec.Overrides) Place {
	if o.Tokens != nil || o.Time != nil {
		p.totals = append(slices.Clip(p.totals), total{s.Key(), o.Tokens, o.Time})
		o.Tokens = nil
		o.Time = nil
	}
	return p.with(s, o)
}

func (p Place) with(s durable.Scope, o spec.Overrides) Place {
	p.Limits = new(p.Limits.With(o))
	p.Account = p.Account.Open(s, o.USD, o.WarnUSD)
	if o.Parallel != nil {
		if p.DefaultSlots && s.Alone() {
			p.Slots = nil // the default gives way, unless other branches share it
		}
		p.Slots = p.Slots.Narrow(*o.Parallel)
		p.DefaultSlots = false
	}
	return p
}

// HasTotals reports whether a step around p limits its tokens or its time.
func (p Place) HasTotals() bool { return len(p.totals) > 0 }

// Caller returns who the gate is told is calling from p.
func (p Place) Caller(agent string, maxResult int) gate.Caller {
	return gate.Caller{Step: p.Step, Agent: agent, Rules: p.Rules, Workspace: p.Workspace, Slots: p.Slots,
		Rejected: p.Rejected, MaxResult: maxResult}
}

// Spent describes the first limit of an enclosing step that is used up, or returns
// "". The answer changes as siblings work, so a choice that depends on it must be
// stored.
func (r *Runner) Spent(p Place) string {
	for _, t := range p.totals {
		switch used := r.ledger.Under(t.key); {
		case t.tokens != nil && used.Tokens >= *t.tokens:
			return fmt.Sprintf("the step's limit of %d tokens", *t.tokens)
		case t.time != nil && used.Time >= *t.time:
			return fmt.Sprintf("the step's time limit of %s", *t.time)
		}
	}
	return ""
}

// A Task is one piece of work for an agent.
type Task struct {
	Agent string
	// Input meets the agent's input contract. It is not used with a Brief.
	Input any
	Brief *Brief
	// Subject is what the task is about, such as a critic's files, if its position
	// does not say that. A result that was stored for another subject is not used.
	Subject []string
	// Judge keeps the agent from changing anything, from asking questions, and from
	// delegating or handing off.
	Judge bool
	// Scratch lets a judge write and edit files, as its workspace is thrown away.
	Scratch bool
	// NoTools takes all of the agent's tools away.
	NoTools bool
	// Short, if not nil, is the form in which the model is asked to reply.
	Short *ShortForm
	// Check, if not nil, says what is wrong with an output that meets its
	// contract. The agent is then asked for a repair.
	Check func(output json.RawMessage) error
	// Tolerant returns a failure of the agent's own making as the result's
	// Error, for a caller that goes on without it.
	Tolerant bool

	from *origin
}

// A Brief takes the place of an agent's input, when the runtime supplies that.
type Brief struct {
	// System, if not empty, replaces the agent's prompt.
	System string `json:"-"`
	// Material is what the agent works on. With a Lens after it, it is shared
	// with the agent's siblings.
	Material string `json:"material"`
	Lens     string `json:"lens,omitempty"`
}

// An origin is what an agent inherits from the one that called it.
type origin struct {
	via string
	// caller is empty if a step called the agent.
	caller string
	hop    int
	// step is the key under which hops are counted. first is the agent that the step
	// called, whose limits the hops count against.
	step  journal.Key
	first *spec.Agent
	// answers is the agent whose output contract must be met.
	answers *spec.Agent
	// delegated says that a parent takes the agent's questions.
	delegated bool
	// ceilings are the tools and grants of each parent.
	ceilings [][]string
	// guarding says that the agent is an input or output guard.
	guarding bool
	// guarded says that an output guard of a caller has yet to pass what comes of its work.
	guarded bool
}

// Run runs an agent at s, and returns its output or its failure.
func (r *Runner) Run(ctx context.Context, s durable.Scope, p Place, t Task) (record.AgentResult, error) {
	def := r.program.Agents[t.Agent]
	if t.from == nil {
		t.from = &origin{step: s.Key(), first: def, answers: def}
	}
	a := &session{Runner: r, scope: s, def: def, task: t, outer: p}
	res, err := durable.Once(ctx, s, durable.Work[record.AgentIntent, record.AgentResult]{
		Op:    journal.Agent,
		Owns:  a.owns,
		Begin: a.begin,
		Do: func(ctx context.Context, intent record.AgentIntent) (record.AgentResult, error) {
			before := gate.StateOf(p.Workspace)
			res, err := a.run(ctx, intent)
			if f, ok := errors.AsType[*journal.Failure](err); ok && t.Tolerant && ownFault(f) {
				res = record.AgentResult{Error: f}
				err = nil
			}
			if err == nil {
				a.reportHealth(res)
			}
			res.Workspace = gate.Changed(p.Workspace, before)
			return res, err
		},
	})
	if res.Workspace != nil {
		p.Workspace.Restore(workspace.State(*res.Workspace))
	}
	return res, err
}

// ownFault reports whether the agent itself caused a failure. It did not cause an
// outage or a person's stop: those fail the run, and a resume tries again.
func ownFault(f *journal.Failure) bool {
	switch f.Kind {
	case journal.FailAgent, journal.FailContract, journal.FailLoop, journal.FailLimit, journal.FailGuard:
		return true
	default:
		return false
	}
}

// Room returns how many bytes of material an agent can be given under these
// limits: half of what its model and its tokens allow, after its prompt.
func Room(ctx context.Context, pool *meter.Pool, def *spec.Agent, limits spec.Limits) (int, error) {
	const promptTokens = 1500
	tokens := limits.With(def.Limits).Tokens
	window, err := pool.Window(ctx, def.Models)
	if window > 0 {
		tokens = min(tokens, window)
	}
	return meter.Bytes(max(tokens-promptTokens, tokens/2) / 2), err
}
