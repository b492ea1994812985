package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/expr"
)

// A workflowDef is a workflow with what checking has learnt of it.
type workflowDef struct {
	*Workflow
	file   File
	output *expr.Type
}

func (l *linker) readWorkflow(r reader) *workflowDef {
	root := r.document()
	if root == nil {
		return nil
	}
	w := &workflowDef{file: r.file, Workflow: &Workflow{Input: expr.FromType(expr.Object())}}
	w.Name = r.name().read(&node{Pos: root.Pos, form: scalar, text: r.file.Stem()})
	if input := root.get("input"); input != nil { // first, because steps may depend on it
		w.Input = r.contract().read(input)
	}
	stepReader{r, l, w}.workflowFile().read(root)
	l.guardAgents(&w.Guard)
	markSteps(w.Workflow)
	w.output = l.checkWorkflow(w.Workflow, root).From(w.Name + " returns")
	l.program.Workflows[w.Name] = w.Workflow
	return w
}

// A stepReader reads the steps of one workflow, and resolves the names in them.
type stepReader struct {
	reader
	l *linker
	w *workflowDef
}

func (p stepReader) workflowFile() key {
	return p.section("a workflow", keys{
		"description": to(&p.w.Description, p.text()),
		"input":       later(p.contract().shape).doc("What it takes."),
		"steps":       to(&p.w.Steps, p.steps()).required(),
		"output":      to(&p.w.Output, p.template()).doc("What it returns. By default, the value of its steps."),
		"limits":      p.limits(&p.w.Limits),
		"guard":       p.guardBlock(&p.w.Guard),
	})
}

func edits(steps []*Step) bool {
	return slices.ContainsFunc(steps, func(s *Step) bool { return s.Edits })
}

func (p stepReader) steps() syntax[[]*Step] {
	var step shape
	for _, kind := range kinds() {
		step.anyOf = append(step.anyOf, shape{keys: func() keys { return p.stepKeys(&Step{Kind: Kind(kind)}) }})
	}
	s := listOf(step)
	s.name = "steps"
	s.least = new(1)
	return syntax[[]*Step]{s, func(n *node) (steps []*Step) {
		if !p.is(n, list) {
			return nil
		}
		if len(n.items) == 0 {
			p.errorf(n.Pos, "", "this list needs at least one step")
		}
		for _, item := range n.items {
			steps = append(steps, p.step(item))
		}
		p.setKeys(steps)
		return steps
	}}
}

// setKeys gives each step of a list a [Step.Key] of its own.
func (p stepReader) setKeys(steps []*Step) {
	taken := map[string]bool{}
	for _, s := range steps {
		if s.ID != "" && taken[s.ID] {
			p.errorf(p.l.steps[s].get("id").Pos, "Give one of them another.", "two steps have the id %q", s.ID)
		}
		s.Key = ownKey(s.ID)
		taken[s.ID] = true
	}
	numbers := map[string]int{}
	for _, s := range steps {
		base := strings.ReplaceAll(cmp.Or(s.Target, string(s.Kind), "step"), "/", "_")
		for s.Key == "" {
			numbers[base]++
			name := base
			if numbers[base] > 1 {
				name = fmt.Sprintf("%s-%d", base, numbers[base])
			}
			if !taken[name] {
				s.Key = ownKey(name)
				taken[name] = true
			}
		}
	}
}

// ownKey returns a step's key in the journal. The runtime puts work of its own
// beside steps, such as a loop's request at "exhausted". A step that has such a
// name gets a suffix that no name can hold.
func ownKey(name string) string {
	if name == "exhausted" || name == "until" || name == "failed" || strings.HasPrefix(name, "budget-") {
		return name + "~step"
	}
	return name
}

// kind returns the one key that says what a step does, or "".
func (p stepReader) kind(n *node) Kind {
	all := kinds()
	var found, others []string
	for _, key := range n.keys {
		if name := strings.ToLower(key.text); slices.Contains(all, name) {
			found = append(found, name)
		} else if expr.Nearest(name, all) != "" {
			others = append(others, name)
		}
	}
	if slices.Contains(found, "each") {
		found = slices.DeleteFunc(found, func(k string) bool { return k == "steps" })
	}
	switch len(found) {
	case 1:
		return Kind(found[0])
	case 0:
		p.errorf(n.Pos, suggest(cmp.Or(others...), all), "this step does not say what it does")
	default:
		p.errorf(n.Pos, `Start each step with "- ".`, "a step does one thing, but this has %s", strings.Join(found, " and "))
	}
	return ""
}

func (p stepReader) step(n *node) *Step {
	s := &Step{Kind: p.kind(n)}
	p.l.steps[s] = n
	if s.Kind == "" {
		if id := n.get("id"); id != nil {
			s.ID = id.text // so that what refers to it causes no more problems
		}
		return s
	}
	p.readKeys(n, fmt.Sprintf("this %s step", s.Kind), p.stepKeys(s))
	if s.Kind == AskStep {
		p.checkDeadline(n, s)
	}
	s.Edits = s.Edits || edits(s.Steps)
	if s.Edits && branches(s) > 1 {
		p.l.agent(&node{Pos: n.Pos, text: Resolver})
	}
	return s
}

// branches returns how many things a step can run side by side, each on its own files.
func branches(s *Step) int {
	switch s.Kind {
	case ParallelStep:
		return len(s.Steps)
	case EachStep:
		return s.Max
	case AgentStep, WorkflowStep, ToolStep, ValueStep, StepsStep, LoopStep, VerifyStep, SagaStep, AskStep:
	}
	return 1
}

// stepKeys returns the keys of a step: those that all have, and those of its kind.
func (p stepReader) stepKeys(s *Step) keys {
	known := keys{
		"id":       to(&s.ID, p.name()),
		"if":       to(&s.If, p.condition()),
		"optional": to(&s.Optional, p.flag()),
		"limits":   p.limits(&s.Limits),
	}
	kind := string(s.Kind)
	switch s.Kind {
	case AgentStep, WorkflowStep, ToolStep:
		s.Input, _ = expr.ParseTemplate(map[string]any{}) // it is well formed
		known[kind] = use(unread(ofType("string")), func(n *node) { p.target(s, n) }).required().doc("The " + kind + " to call.")
		known["with"] = to(&s.Input, p.template("object", "string"))
	case ValueStep:
		known[kind] = to(&s.Input, p.template())
	case EachStep:
		known[kind] = to(&s.Input, p.template("array", "string")).required()
		known["max"] = to(&s.Max, p.count(1, maxCount)).required()
		known["steps"] = to(&s.Steps, p.steps()).required()
	case LoopStep:
		known[kind] = to(&s.Steps, p.steps()).required()
		known["max"] = to(&s.Max, p.count(1, maxCount)).required()
		known["until"] = to(&s.Until, p.condition())
		known["exhausted"] = p.exhausted(s)
	case VerifyStep:
		known[kind] = p.verify(s).required()
	case AskStep:
		known[kind] = to(&s.Input, p.template("string")).required()
		known["options"] = to(&s.Options, p.options())
		known["deadline"] = to(&s.Deadline, p.duration()).doc("How long it waits for an answer, such as 4h or 2d.")
		known["default"] = to(&s.Default, p.anyScalar()).doc("Its answer at the deadline: an option, or the reply. Without one, the step fails.")
	case StepsStep, ParallelStep, SagaStep:
		known[kind] = to(&s.Steps, p.steps()).required()
	}
	return known
}

func (p stepReader) exhausted(s *Step) key {
	return to(&s.Exhausted, oneOf(p.reader, ExhaustedAsk, ExhaustedAccept, ExhaustedStop))
}

func (p stepReader) options() syntax[[]string] {
	return syntax[[]string]{each(p.anyScalar()).shape, func(n *node) (options []string) {
		for _, item := range elements(n) {
			text := strings.TrimSpace(p.textOf(item))
			if text == "" || slices.ContainsFunc(options, func(o string) bool { return strings.EqualFold(o, text) }) {
				p.errorf(item.Pos, "", "an option cannot be empty, or the same as another")
			}
			if strings.HasPrefix(text, "${{") {
				p.errorf(item.Pos, "Write each option out, or put the choices in the question.", "an option cannot be an expression")
			}
			options = append(options, text)
		}
		return options
	}}
}

func (p stepReader) checkDeadline(n *node, s *Step) {
	written := n.get("default")
	if written == nil {
		return
	}
	i := slices.IndexFunc(s.Options, func(option string) bool { return strings.EqualFold(option, strings.TrimSpace(s.Default)) })
	switch {
	case !n.has("deadline"):
		p.errorf(written.Pos, `Add "deadline".`, "a default is the answer at the deadline, and this step has none")
	case written.computes():
		p.errorf(written.Pos, "", "a default must be written out")
	case i >= 0:
		s.Default = s.Options[i]
	case len(s.Options) > 0:
		p.errorf(written.Pos, suggest(s.Default, s.Options), "the default %q is not one of the options", s.Default)
	}
}

// literal reports whether n is a name that is written out.
func (p stepReader) literal(n *node) bool {
	if strings.Contains(n.text, "${{") {
		p.errorf(n.Pos, "To choose among several, give each an if.", "a name cannot be computed, or the worst case could not be known")
		return false
	}
	return p.is(n, scalar)
}

func (p stepReader) target(s *Step, n *node) {
	if !p.literal(n) {
		return
	}
	switch s.Kind {
	case AgentStep:
		if a := p.l.agent(n); a != nil {
			s.Target = a.Name
			s.Edits = a.edits
		}
	case WorkflowStep:
		if w := p.l.workflow(n); w != nil {
			s.Target = w.Name
			s.Edits = edits(w.Steps)
		}
	case ToolStep:
		name, t := p.l.toolStep(n)
		s.Target = name
		s.Edits = t.access == EditsFiles
	case ValueStep, StepsStep, ParallelStep, EachStep, LoopStep, VerifyStep, SagaStep, AskStep:
		// These have no target.
	}
}
