package simulation_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/convoke/convoke/model"
)

type object = map[string]any

// dice are a source of chance that follows from what they were made of.
type dice struct{ *rand.Rand }

func diceOf(parts ...any) dice {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	var a, b uint64
	for i := range 8 {
		a, b = a<<8|uint64(sum[i]), b<<8|uint64(sum[8+i])
	}
	return dice{rand.New(rand.NewPCG(a, b))}
}

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

func some(d dice, from ...string) []string {
	return slices.DeleteFunc(slices.Clone(from), func(string) bool { return d.oneIn(2) })
}

// A plan is a random project, with what the checks must know about it.
type plan struct {
	dice
	edits bool // whether its agents hold file tools
	files fstest.MapFS

	info          model.Info
	bytesPerToken int
	// usd holds the limits on money: the run's at "", and the others by the name
	// of their step or agent.
	usd map[string]model.USD
	// tools and forbids are by the name of an agent, and the second also of a workflow.
	tools, forbids map[string][]string
	allowed        []string
	// withOutput are the workers that have an output contract.
	withOutput []string

	steps, left int // made so far, and still to make
}

const (
	workers = 4
	entry   = "main"
)

func newPlan(number int, edits bool) *plan {
	p := &plan{dice: diceOf(number), edits: edits, files: fstest.MapFS{},
		usd: map[string]model.USD{}, tools: map[string][]string{}, forbids: map[string][]string{}}
	p.bytesPerToken, p.left = 1+p.IntN(4), 2+p.IntN(8)
	p.info = model.Info{Context: pick(p.dice, 0, 4000, 8000, 200_000),
		Price: model.Price{Input: model.Dollar, Output: 5 * model.Dollar, CacheRead: model.Dollar / 10, CacheWrite: model.Dollar * 5 / 4}}
	p.settings()
	p.agents()
	p.workflow(entry, 0)
	return p
}

func (p *plan) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "context %d, %d bytes a token\n", p.info.Context, p.bytesPerToken)
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		fmt.Fprintf(&b, "-- %s\n%s", name, p.files[name].Data)
	}
	return b.String()
}

// write adds a file in YAML's flow style, with a line for each key.
func (p *plan) write(name, format string, fields object) {
	var b strings.Builder
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		fmt.Fprintf(&b, "%s: %s\n", key, encode(fields[key]))
	}
	p.files[name] = &fstest.MapFile{Data: fmt.Appendf(nil, format, &b)}
}

func encode(v any) string {
	var b strings.Builder
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil {
		panic(err)
	}
	return strings.TrimSpace(b.String())
}

func (p *plan) settings() {
	p.usd[""] = pick(p.dice, 5*model.Dollar, 5*model.Dollar, model.Dollar/50, model.Dollar/200)
	p.write("config.yaml", "%s", object{
		"tiers": object{"large": []string{"openai/one", "openai/two"}, "small": "openai/two"},
		"limits": object{"usd": p.usd[""], "turns": 2 + p.IntN(4), "hops": 1 + p.IntN(4), "depth": 8, "output": 300,
			"parallel": pick(p.dice, 1, 2, 6), "parts": pick(p.dice, 2, 20)},
	})
	p.write("recovery.yaml", "%s", object{
		"rate_limit":      object{"max_attempts": p.IntN(3)},
		"circuit_breaker": object{"cooldown_seconds": 5},
		"tool_error":      object{"max_attempts": p.IntN(2), "fallback": pick(p.dice, "report_to_user", "report_to_user", "halt_and_report")},
	})
	// Whatever is always allowed, a rule against it still holds.
	p.allowed = some(p.dice, outsideTools...)
	rules := p.guard("")
	rules["always_allow"], rules["require_approval"] = p.allowed, []string{toolSign}
	if !p.edits && len(p.allowed)%2 == 0 { // a project that edits runs in real time
		rules["require_approval"] = []object{{"tool": toolSign, "deadline": "1h"}}
	}
	p.write("guard.yaml", "%s", rules)
}

// guard returns the rules of an agent, a workflow or the project.
func (p *plan) guard(name string) object {
	rules := object{}
	if p.oneIn(4) {
		p.forbids[name] = []string{pick(p.dice, outsideTools...)}
		rules["forbidden"] = p.forbids[name]
	}
	for _, side := range []string{"input", "output"} {
		if p.oneIn(12) {
			rules[side] = []object{pick(p.dice,
				object{"agent": "watcher", "then": pick(p.dice, "block", "ask")},
				object{"match": "7[0-3]", "then": pick(p.dice, "block", "ask", "mask")})}
		}
	}
	return rules
}

func (p *plan) limits(name string) object {
	key := pick(p.dice, "usd", "usd", "turns", "hops", "tokens", "time", "repeats", "parallel")
	switch key {
	case "usd":
		p.usd[name] = pick(p.dice, model.Dollar/100, model.Dollar/300)
		return object{key: p.usd[name]}
	case "tokens":
		return object{key: 500 + p.IntN(4000)}
	case "repeats":
		return object{key: 2}
	case "time":
		return object{key: "2s"}
	default:
		return object{key: 1 + p.IntN(4)}
	}
}

func worker(i int) string { return fmt.Sprint("worker", i) }

func (p *plan) agents() {
	all := outsideTools
	if p.edits {
		all = slices.Concat(all, []string{"read", "write", "shell"})
	}
	add := func(name string, fields object) {
		if p.tools[name] = some(p.dice, all...); p.edits && !slices.Contains(p.tools[name], "write") {
			p.tools[name] = append(p.tools[name], "write")
		}
		fields["tools"], fields["model"] = p.tools[name], pick(p.dice, "large", "small")
		p.write("agents/"+name+".md", "---\n%s---\nYou are "+name+".\n", fields)
	}
	for i := range workers {
		fields := object{"guard": p.guard(worker(i))}
		if p.oneIn(2) {
			fields["output"] = object{"text": "string", "n": "integer", "decisions?": []string{"string"}}
			p.withOutput = append(p.withOutput, worker(i))
		}
		if p.oneIn(4) {
			fields["limits"] = p.limits(worker(i))
		}
		var later []string
		for j := i + 1; j < workers; j++ {
			later = append(later, worker(j))
		}
		if later != nil && p.oneIn(2) {
			fields["delegates"], fields["grants"] = some(p.dice, later...), all
		}
		if later != nil && p.oneIn(4) {
			fields["handoffs"] = []string{pick(p.dice, later...)}
		}
		add(worker(i), fields)
	}
	add("critic0", object{"output": "review"})
	add("critic1", object{"output": "review"})
	add("integrator", object{"output": "rulings"})
	add("watcher", object{"output": object{"flagged": "boolean"}})
	add("maker", object{})
}

func (p *plan) workflow(name string, depth int) {
	steps, _ := p.sequence(sight{depth: depth, names: []string{"input.task"}})
	if p.edits && name == entry {
		first := object{"tool": "shell", "with": object{"command": command("first")}, "optional": true}
		steps = append([]object{first}, steps...)
	}
	p.write("workflows/"+name+".yaml", "%s", object{"input": object{"task": "string"}, "guard": p.guard(name), "steps": steps})
}

// A sight is what the expressions of a step may use.
type sight struct {
	depth      int
	names      []string
	conditions []string
}

func (s sight) with(condition string, names ...string) sight {
	s.names, s.conditions = slices.Concat(s.names, names), append(slices.Clip(s.conditions), condition)
	return s
}

func (p *plan) text(s sight) string {
	text := fmt.Sprint("part ", p.IntN(100))
	if p.oneIn(8) {
		text += " of ${{ input.task.trim() }}" // which computes with the secrets
	} else if p.oneIn(2) {
		text += " of ${{ " + pick(p.dice, s.names...) + " }}"
	}
	return text
}

func (p *plan) sequence(s sight) (steps []object, after sight) {
	for n := pick(p.dice, 1, 2, 2, 3, 4); n > 0 && (steps == nil || p.left > 0); n-- {
		step := p.step(s)
		id := step["id"].(string)
		steps, s = append(steps, step), s.with("meta."+id+".status == 'done'", "steps."+id, "meta."+id+".error")
	}
	return steps, s
}

func (p *plan) step(s sight) object {
	p.steps, p.left = p.steps+1, p.left-1
	id := fmt.Sprint("s", p.steps)
	var step object
	if s.depth < 3 && p.left > 0 && !p.oneIn(3) {
		s.depth++
		step = p.block(id, s)
	} else {
		step = p.leaf(s)
	}
	step["id"] = id
	if s.conditions != nil && p.oneIn(5) {
		step["if"] = "${{ " + pick(p.dice, s.conditions...) + " }}"
	}
	if p.oneIn(2) {
		step["optional"] = true
	}
	if p.oneIn(6) {
		limits := p.limits(id)
		if step["ask"] != nil {
			delete(limits, "time") // the check refuses it, since an ask does no work
		}
		step["limits"] = limits
	}
	return step
}

func (p *plan) leaf(s sight) object {
	switch p.IntN(12) {
	case 0:
		return object{"value": p.text(s)}
	case 1:
		ask := object{"ask": p.text(s), "options": pick(p.dice, nil, []string{"left", "right"})}
		if d := diceOf(ask, p.steps); !p.edits && !d.oneIn(3) {
			ask["deadline"] = "1h"
			ask["default"] = pick[any](d, nil, "left")
		}
		return ask
	case 2, 3, 4:
		what := p.text(s) + pick(p.dice, "", " for ${{ input.task }}")
		return object{"tool": pick(p.dice, toolPay, toolPay, toolPay, toolSet, toolLook, toolSign, toolWipe), "with": object{"what": what}}
	case 5, 6:
		return object{"verify": p.verify(s)}
	default:
		return object{"agent": worker(p.IntN(workers)), "with": object{"task": p.text(s)}}
	}
}

func (p *plan) exhausted() string { return pick(p.dice, "ask", "accept", "stop") }

func (p *plan) verify(s sight) object {
	v := object{"artifact": p.text(s), "criteria": "It is right.", "critics": []string{"critic0", "critic1"}[:1+p.IntN(2)]}
	if p.oneIn(12) {
		v["artifact"] = strings.Repeat("a line of the work\n", 800)
	}
	if p.oneIn(4) {
		v["checks"] = []string{toolProbe}
	}
	if !p.oneIn(3) {
		v["maker"], v["max"], v["exhausted"] = pick(p.dice, "maker", worker(p.IntN(workers))), 1+p.IntN(3), p.exhausted()
		v["disputes"] = pick(p.dice, "ask", "uphold", "dismiss")
		if slices.Contains(p.withOutput, v["maker"].(string)) {
			v["artifact"] = object{"text": v["artifact"]} // what the maker returns must fit it
		}
		if p.oneIn(4) {
			v["artifact"] = "${{ null }}"
		}
	}
	return v
}

func (p *plan) block(id string, s sight) object {
	switch kind := pick(p.dice, "steps", "saga", "saga", "parallel", "parallel", "each", "loop", "workflow"); kind {
	case "parallel":
		return object{kind: []object{p.step(s), p.step(s)}}
	case "each":
		steps, _ := p.sequence(s.with("index != 1", "item"))
		return object{kind: []string{"a", "b", "c"}[:p.IntN(4)], "max": 3, "steps": steps}
	case "loop":
		steps, after := p.sequence(s.with("round == 2", "previous"))
		loop := object{kind: steps, "max": 1 + p.IntN(2)}
		if p.oneIn(2) {
			loop["until"], loop["exhausted"] = "${{ "+pick(p.dice, append(after.conditions, "round < 0")...)+" }}", p.exhausted()
		}
		return loop
	case "workflow":
		p.workflow("flow-"+id, s.depth)
		return object{kind: "flow-" + id, "with": object{"task": p.text(s)}}
	default:
		steps, _ := p.sequence(s)
		return object{kind: steps}
	}
}
