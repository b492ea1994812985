package spec

import (
	"cmp"
	"maps"
	"slices"

	"github.com/convoke/convoke/internal/expr"
)

// A view is what the expressions at one place in a workflow can see.
type view struct {
	vars        scope
	steps, meta []expr.Field
	// draft marks the first pass over a loop, which learns the type of previous.
	draft bool
}

func (v view) with(name string, t *expr.Type) view {
	v.vars = maps.Clone(v.vars)
	v.vars[name] = t
	return v
}

func (v view) scope() scope {
	const origin = "The steps that can be seen from here are"
	return v.with("steps", expr.Object(v.steps...).From(origin)).with("meta", expr.Object(v.meta...).From(origin)).vars
}

func metaType() *expr.Type {
	return expr.Object(field("status", expr.Enum("done", "skipped", "failed")), field("error?", expr.String()), field("partial", expr.Boolean()),
		field("agent", expr.String()), field("calls", expr.Integer()), field("tool_calls", expr.Integer()))
}

func runType() *expr.Type {
	return expr.Object(field("id", expr.String()), field("started", expr.Any()), field("usd", expr.Number()), field("tools", expr.List(expr.String())),
		field("decisions", expr.List(expr.Any())), field("open_questions", expr.List(expr.Any())))
}

// checkWorkflow checks every expression of w, and returns the type of its output.
func (l *linker) checkWorkflow(w *Workflow, root *node) *expr.Type {
	v := view{vars: scope{"input": w.Input.Type().From(w.Name + " takes"), "run": runType()}}
	value, v := l.checkSequence(w.Steps, v)
	if n := root.get("output"); n != nil {
		return l.typeOf(n, w.Output, v.scope())
	}
	return value
}

// checkSequence returns the type of a list of steps, and the view after them.
func (l *linker) checkSequence(steps []*Step, v view) (*expr.Type, view) {
	value := expr.Any()
	meta := metaType()
	v.steps = slices.Clip(v.steps)
	v.meta = slices.Clip(v.meta)
	for i, s := range steps {
		t := l.checkStep(s, v)
		if s.If != nil && i > 0 { // if it is skipped, the list has an earlier step's value
			value = expr.Join(t, value)
		} else {
			value = t
		}
		if s.ID != "" {
			// The newest stands first, so that it hides an outer step of the same id.
			v.steps = slices.Insert(slices.Clip(v.steps), 0, expr.Field{Name: s.ID, Type: t})
			v.meta = slices.Insert(slices.Clip(v.meta), 0, expr.Field{Name: s.ID, Type: meta})
		}
	}
	return value, v
}

// checkKey checks the template under one key of n, if that is there.
func (l *linker) checkKey(n *node, key string, t *expr.Template, v view, want *expr.Type) *expr.Type {
	n = n.get(key)
	if n == nil {
		return expr.Null()
	}
	got := l.typeOf(n, t, v.scope())
	l.expect(n, key, got, want)
	return got
}

func (l *linker) checkStep(s *Step, v view) *expr.Type {
	n := l.steps[s]
	l.checkKey(n, "if", s.If, v, expr.Boolean())
	switch s.Kind {
	case AgentStep, WorkflowStep, ToolStep:
		return l.checkCall(s, v)
	case ValueStep:
		return l.checkKey(n, "value", s.Input, v, expr.Any())
	case StepsStep, SagaStep:
		value, _ := l.checkSequence(s.Steps, v)
		return value
	case ParallelStep:
		value := expr.Object()
		for _, branch := range s.Steps {
			value.Fields = append(value.Fields, expr.Field{Name: cmp.Or(branch.ID, branch.Key), Type: l.checkStep(branch, v)})
		}
		return value.From("The branches are")
	case EachStep:
		items := l.checkKey(n, "each", s.Input, v, expr.List(expr.Any()))
		if written := n.get("each"); written != nil && written.form == list && len(written.items) > s.Max && s.Max > 0 {
			l.errorf(written.Pos, "Raise max.", "this list has %d items, and max is %d", len(written.items), s.Max)
		}
		value, _ := l.checkSequence(s.Steps, v.with("item", items.Elem).with("index", expr.Integer()))
		return expr.List(value)
	case LoopStep:
		return l.checkLoop(s, v)
	case VerifyStep:
		return l.checkVerify(s, v)
	case AskStep:
		l.checkKey(n, "ask", s.Input, v, expr.Any())
		if s.Limits.Time != nil {
			l.errorf(n.get("limits").Pos, "It bounds the work of agents and tools, and never a wait for a person. For that, use deadline.", "limits.time does nothing on an ask")
		}
		return expr.Object(field("option", expr.Enum(s.Options...)), field("text", expr.String()))
	}
	return expr.Any()
}

func (l *linker) checkCall(s *Step, v view) *expr.Type {
	input := expr.Any()
	output := expr.Any()
	if a := l.linkedAgent(s.Target); s.Kind == AgentStep && a != nil {
		input = a.Input.Type()
		output = a.output
	} else if w := l.linkedWorkflow(s.Target); s.Kind == WorkflowStep && w != nil {
		input = w.Input.Type()
		output = w.output
	} else if t, ok := l.tools[s.Target]; s.Kind == ToolStep && ok {
		input = t.args
		output = t.output.From(s.Target + " returns")
	}
	n := l.steps[s]
	got := expr.Object()
	if with := n.get("with"); with != nil {
		n = with
		got = l.typeOf(with, s.Input, v.scope())
	}
	l.expect(n, "the input of "+s.Target, got, input)
	return output
}

// checkLoop passes over the body twice, since previous has the body's own type.
// Within a first pass it does so once, or nested loops would take exponential time.
func (l *linker) checkLoop(s *Step, v view) *expr.Type {
	v = v.with("round", expr.Integer())
	draft := v.with("previous", expr.Any())
	draft.draft = true
	value, after := l.checkSequence(s.Steps, draft)
	if !v.draft {
		value, after = l.checkSequence(s.Steps, v.with("previous", value))
	}
	l.checkKey(l.steps[s], "until", s.Until, after, expr.Boolean())
	return value
}

func (l *linker) checkVerify(s *Step, v view) *expr.Type {
	n := l.steps[s].get("verify")
	spec := s.Verify
	if spec == nil {
		return expr.Any()
	}
	l.checkKey(n, "criteria", spec.Criteria, v, expr.Any())
	l.checkKey(n, "task", spec.Task, v, expr.String())
	l.checkKey(n, "quick", spec.Quick, v, expr.Boolean())
	l.checkKey(n, "prove", spec.Prove, v, expr.Boolean())
	l.checkKey(n, "fail_on", spec.FailOn, v, expr.Enum("P0", "P1", "P2", "none"))
	l.checkKey(n, "require_proof", spec.RequireProof, v, expr.Boolean())
	if spec.Prover != nil && spec.Prover.If != nil {
		l.checkKey(n.get("prover"), "if", spec.Prover.If, v, expr.Boolean())
	}
	if checks := n.get("checks"); checks != nil {
		if got := l.typeOf(checks, spec.Checks, v.scope()); got.Kind != expr.KindNull {
			l.expect(checks, "checks", got, expr.List(expr.String()))
		}
	}
	if critics := n.get("critics"); critics != nil && critics.form != scalar {
		for i, c := range elements(critics) {
			l.checkKey(c, "if", spec.Critics[i].If, v, expr.Boolean())
		}
	}
	l.checkKey(n, "diff", spec.Diff, v, expr.String())
	subject := field("artifact", l.checkKey(n, "artifact", spec.Artifact, v, expr.Any()))
	if spec.Maker != nil {
		l.checkKey(n.get("maker"), "if", spec.Maker.If, v, expr.Boolean())
		made := expr.Any()
		if a := l.linkedAgent(spec.Maker.Name); a != nil && a.Output != nil {
			made = a.output
		}
		l.checkRevision(n.get("maker").Pos, spec.Maker.Name, made, subject.Type)
		subject.Type = expr.Join(made, subject.Type)
	}
	if spec.Diff != nil {
		subject = field("diff", expr.String())
	}
	return verifyType(subject)
}

// checkRevision reports a maker whose output does not fit the artifact that it replaces. An output
// that shares a field is still a version of the work, such as a text without its author's notes.
// Any other, such as a summary, would be reviewed in place of the work.
func (l *linker) checkRevision(at Pos, maker string, made, artifact *expr.Type) {
	form := formOf(artifact, formDepth)
	faults := made.AssignableTo(form)
	if len(faults) == 0 {
		return
	}
	report := l.errorf
	for _, f := range form.Fields {
		if _, shared := made.Field(f.Name); shared {
			report = l.warnf
		}
	}
	report(at, "Give it no output, or one in the artifact's form: "+form.String()+".",
		"what %s returns replaces the artifact, and does not fit it: %v", maker, faults[0])
}

// formDepth is how far down a revision is compared with its artifact. Types share parts, so a full walk could be very long.
const formDepth = 4

// formOf returns what every version of an artifact of type t must have: its kinds and its
// fields. A revision may have other words and more fields, and may fill in what was null.
func formOf(t *expr.Type, depth int) *expr.Type {
	if t == nil || t.Kind == expr.KindNull || depth == 0 {
		return expr.Any()
	}
	form := &expr.Type{Kind: t.Kind, Elem: formOf(t.Elem, depth-1), Open: true}
	for _, f := range t.Fields {
		f.Type = formOf(f.Type, depth-1)
		form.Fields = append(form.Fields, f)
	}
	return form
}

func verifyType(subject expr.Field) *expr.Type {
	text := expr.String()
	flag := expr.Boolean()
	reported, _ := expr.Builtin("review").Type().Field("findings")
	proof := expr.Object(append(expr.Builtin("proof").Type().Fields, field("output?", text))...)
	findings := expr.List(expr.Object(slices.Concat(reported.Type.Elem.Fields, []expr.Field{
		field("id", text), field("critics", expr.List(text)), field("anchored", flag), field("verified", flag),
		field("disputed", flag), field("reason?", text),
		field("key", text), field("end_line?", expr.Integer()), field("code?", text),
		field("evidence", expr.Enum("proven", "reported", "confirmed", "unverified")),
		field("proof?", proof), field("tested?", flag), field("advice?", flag),
	})...))
	return expr.Object(
		field("verdict", expr.Enum("pass", "revision_needed", "incomplete")),
		field("findings", findings), field("dismissed", findings), field("fixed", findings),
		field("rounds", expr.Integer()), field("reviewed", expr.List(text)), field("missing?", expr.List(text)),
		field("skipped", expr.List(expr.Object(field("file", text), field("reason", text)))), subject,
		field("moved?", expr.List(text)), field("fail_on?", text), field("notes?", expr.List(text)),
	).From("verify returns")
}
