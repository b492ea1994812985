package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/model"
)

const (
	// bytesPerToken is how far a reservation, which counts a token per byte,
	// can exceed a full context.
	bytesPerToken = 3
	// maxVisits bounds the walk: workflows that call each other under
	// different limits can describe a tree that is too large to visit.
	maxVisits = 500_000
)

// A place holds all that a cost depends on, apart from the step itself.
type place struct {
	limits Limits
	// level counts the nested workflows above.
	level int
	// The guard agents in force. A name stands once for each rule.
	input, output []string
}

// enter returns the place inside a workflow or a step. Its tokens and time are
// totals, which leave an agent's own as they are.
func (p place) enter(o Overrides) place {
	o.Tokens = nil
	o.Time = nil
	p.limits = p.limits.With(o)
	return p
}

func (p place) guarded(g guard.Rules) place {
	add := func(names []string, filters []guard.Filter) []string {
		for _, f := range filters {
			if f.Agent != "" {
				names = append(slices.Clip(names), f.Agent)
			}
		}
		return names
	}
	p.input = add(p.input, g.Input)
	p.output = add(p.output, g.Output)
	return p
}

// A measurer works out worst cases by the engine's rules. On its way it reports
// nesting past the depth that is in force.
type measurer struct {
	*linker
	info     func(string) (model.Info, error)
	prices   map[string]model.Info
	unpriced map[string]bool
	known    map[string]cost
	visits   int
}

func (l *linker) measurer(info func(string) (model.Info, error)) *measurer {
	return &measurer{linker: l, info: info, prices: map[string]model.Info{}, unpriced: map[string]bool{}, known: map[string]cost{}}
}

// workflow measures a run of w.
func (m *measurer) workflow(w *workflowDef) ([]*Node, cost) {
	return m.body(w, place{limits: m.program.Limits}.guarded(m.program.Guard))
}

func (m *measurer) body(w *workflowDef, p place) ([]*Node, cost) {
	return m.sequence(w.Steps, p.enter(w.Limits).guarded(w.Guard))
}

// once remembers the cost of a workflow or an agent at a place.
func (m *measurer) once(kind Kind, name string, p place, measure func() cost) cost {
	key := fmt.Sprint(kind, "/", name, p)
	c, ok := m.known[key]
	if !ok {
		c = measure()
		m.known[key] = c
	}
	return c
}

func (m *measurer) sequence(steps []*Step, p place) (nodes []*Node, total cost) {
	for _, s := range steps {
		m.visits++
		if m.visits > maxVisits {
			m.errorf(Pos{}, "Nest fewer workflows.", "the workflows unfold into more than the limit of %d steps", maxVisits)
			break
		}
		n, c := m.step(s, p.enter(s.Limits))
		nodes = append(nodes, n)
		total = total.plus(c)
	}
	return nodes, total
}

func (m *measurer) step(s *Step, p place) (*Node, cost) {
	n := &Node{Kind: s.Kind, Key: s.Key, ID: s.ID, Target: s.Target, If: written(s.If), Until: written(s.Until), Optional: s.Optional, Max: s.Max}
	at := m.steps[s].Pos
	var c cost
	n.Steps, c = m.sequence(s.Steps, p)
	switch s.Kind {
	case AgentStep:
		c = m.call(n, at, p)
	case WorkflowStep:
		c = m.nested(s.Target, at, p)
	case EachStep, LoopStep:
		c = c.times(s.Max)
	case VerifyStep:
		c = m.verify(n, s, p)
	case ToolStep, ValueStep, StepsStep, ParallelStep, SagaStep, AskStep:
		// These cost only what the steps inside them do.
	}
	if s.Edits {
		c = c.plus(m.team(m.linkedAgent(Resolver), p).times(branches(s) - 1))
	}
	n.Bound = c.bound()
	return n, c
}

func written(t *expr.Template) string {
	if t == nil {
		return ""
	}
	text := strings.TrimSpace(expr.Text(t.Source()))
	return strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(text, "${{"), "}}"))
}

func (m *measurer) nested(name string, at Pos, p place) cost {
	w := m.linkedWorkflow(name)
	p.level++
	if w == nil || !m.shallow(at, name, p.level, p.limits) {
		return cost{}
	}
	return m.once(WorkflowStep, name, p, func() cost {
		_, c := m.body(w, p)
		return c
	})
}

func (m *measurer) shallow(at Pos, name string, levels int, l Limits) bool {
	if levels > l.Depth {
		m.errorf(at, "Raise depth in limits, or take out a level.", "%s nests %d levels deep, and the limit is %d", name, levels, l.Depth)
	}
	return levels <= l.Depth
}

// call measures the agent that n names, and fills in what n says of it.
func (m *measurer) call(n *Node, at Pos, p place) cost {
	a := m.linkedAgent(n.Target)
	if a == nil {
		return cost{}
	}
	m.shallow(at, a.Name, p.level+a.height, p.limits.With(a.Limits))
	c := m.team(a, p)
	n.Model = a.Model
	n.Delegates = a.Delegates
	n.Handoffs = a.Handoffs
	n.Bound = c.bound()
	return c
}

func (m *measurer) verify(n *Node, s *Step, p place) cost {
	v := s.Verify
	if v == nil {
		return cost{}
	}
	role := func(role string, r Role, p place) cost {
		child := &Node{Kind: AgentStep, Key: r.Name, Target: r.Name, Role: role, If: written(r.If)}
		n.Steps = append(n.Steps, child)
		return m.call(child, m.steps[s].Pos, p)
	}
	n.Parts = p.limits.Parts
	reading := p // the place of the agents that read a part
	if v.Diff != nil {
		reading.limits = p.limits.Grown(review.MaxTurns, 0, 0)
	}
	var round, reply cost
	for _, critic := range v.Critics {
		c := role("critic", critic, reading)
		round = round.plus(c)
		reply = reply.or(c)
	}
	round = round.plus(role("integrator", Role{Name: v.Integrator}, reading)).times(p.limits.Parts)
	round = round.plus(reply.times(review.MaxReplies))
	if v.Prover != nil && v.Prover.Name != "" {
		round = round.plus(role("prover", *v.Prover, reading).times(review.MaxProofs))
	}
	makes := s.Max // between rounds, and first of all if the artifact turns out to be null
	if v.Diff != nil {
		makes--
	}
	if v.Maker == nil {
		n.Max = 1
		return round
	}
	return round.times(s.Max).plus(role("maker", *v.Maker, p).times(makes))
}

// team measures an agent, plus its hops times the most expensive agent that it can reach.
func (m *measurer) team(a *agentDef, p place) cost {
	if a == nil {
		return cost{}
	}
	return m.once(AgentStep, a.Name, p, func() cost {
		var mostExpensive cost
		for _, d := range a.reach() {
			mostExpensive = mostExpensive.or(m.single(d, p.guarded(d.Guard)))
		}
		return m.single(a, p.guarded(a.Guard)).plus(mostExpensive.times(p.limits.With(a.Limits).Hops))
	})
}

// single measures one agent's own turns, and the guard agents that watch them.
func (m *measurer) single(a *agentDef, p place) cost {
	if a == nil {
		return cost{}
	}
	limits := p.limits.With(a.Limits)
	turns := min(limits.Turns, cmp.Or(m.program.MaxTurns, limits.Turns))
	var turn cost
	for _, name := range a.Models {
		turn = turn.plus(m.attempt(name, limits))
	}
	if len(a.Models) == 0 && a.URL == "" {
		turn = cost{calls: 1, unpriced: true}
		m.unpriced[a.Model] = true
	}
	total := turn.times(1 + m.program.Recovery.ModelRetries).times(turns)
	watching := place{limits: p.limits} // a guard agent calls no other, and no agent guards it
	for _, name := range p.input {
		total = total.plus(m.single(m.linkedAgent(name), watching).times(turns + 1))
	}
	for _, name := range p.output {
		total = total.plus(m.single(m.linkedAgent(name), watching))
	}
	return total
}

func (m *measurer) attempt(name string, l Limits) cost {
	info, ok := m.price(name)
	if !ok {
		return cost{calls: 1, unpriced: true}
	}
	output := min(l.MostOutput(), cmp.Or(info.MaxOutput, l.MostOutput()))
	return cost{calls: 1, usd: info.Worst(bytesPerToken*cmp.Or(info.Context, l.Tokens+l.MostOutput()), output)}
}

// price asks for each model once, since that may take a request.
func (m *measurer) price(name string) (model.Info, bool) {
	if info, ok := m.prices[name]; ok || m.unpriced[name] {
		return info, ok
	}
	if m.info != nil {
		if info, err := m.info(name); err == nil {
			m.prices[name] = info
			return info, true
		}
	}
	if entry := m.Settings.Config.Models[name]; entry.Priced {
		m.prices[name] = entry.Info
		return entry.Info, true
	}
	m.unpriced[name] = true
	return model.Info{}, false
}
