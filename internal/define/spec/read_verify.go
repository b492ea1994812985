package spec

import (
	"cmp"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/expr"
)

const (
	defaultRounds     = 3
	defaultIntegrator = "integrator"
)

// A panel holds the agents that a verify step names. They are resolved after
// its other keys, since the maker limits who may judge.
type panel struct {
	critics    []*node
	integrator *node
	prover     *node
}

// verify returns the key that makes s a verify step.
func (p stepReader) verify(s *Step) key {
	v := &Verify{}
	var named panel
	s.Max = defaultRounds
	return p.section("verify", keys{
		"diff":          to(&v.Diff, p.template("string")),
		"artifact":      to(&v.Artifact, p.template()),
		"criteria":      to(&v.Criteria, p.template()),
		"checks":        to(&v.Checks, syntax[*expr.Template]{p.words().shape, p.checks}),
		"critics":       to(&named.critics, p.roles()).required(),
		"integrator":    to(&named.integrator, unread(ofType("string"))),
		"maker":         to(&v.Maker, syntax[*Role]{p.role().shape, p.maker}),
		"max":           to(&s.Max, p.count(1, maxCount)),
		"exhausted":     p.exhausted(s),
		"disputes":      to(&v.Disputes, oneOf(p.reader, DisputesAsk, DisputesUphold, DisputesDismiss)),
		"task":          to(&v.Task, p.template("string")),
		"quick":         to(&v.Quick, p.condition()),
		"prover":        to(&named.prover, unread(p.role().shape)),
		"prove":         to(&v.Prove, p.condition()),
		"fail_on":       to(&v.FailOn, p.template("string")),
		"require_proof": to(&v.RequireProof, p.condition()),
	}).then(func(n *node) {
		s.Verify = v
		named.integrator = cmp.Or(named.integrator, &node{Pos: n.Pos, form: scalar, text: defaultIntegrator})
		p.checkSubject(n, v)
		p.linkPanel(s, named)
	})
}

// checkSubject checks that the verify step at n says what it reviews.
func (p stepReader) checkSubject(n *node, v *Verify) {
	// These two keys count even when they are empty.
	ofDiff := n.find("diff") != nil
	ofArtifact := n.find("artifact") != nil
	switch {
	case ofDiff == ofArtifact || ofDiff && !n.has("diff"):
		p.errorf(n.Pos, "", `verify needs either "diff" or "artifact"`)
	case ofDiff:
		p.l.program.Access = ReadsFiles
		p.l.program.Review = p.l.Settings.Review
		p.l.Problems = append(p.l.Problems, p.l.Settings.ReviewProblems...)
	case n.has("prover"):
		p.errorf(n.get("prover").Pos, "", "a prover runs a change's code, so it needs a diff")
	case !n.has("artifact") && !n.has("maker"):
		p.errorf(n.Pos, "", "an artifact that is null needs a maker to make it")
	case !n.has("artifact"):
		v.Artifact, _ = expr.Condition("null") // a bare null would be stored as no artifact
	}
}

func (p stepReader) linkPanel(s *Step, named panel) {
	v := s.Verify
	var maker *agentDef
	if v.Maker != nil {
		maker = p.l.linkedAgent(v.Maker.Name)
		s.Edits = maker != nil && maker.edits
	}
	for _, c := range named.critics {
		role := p.role().read(c)
		role.Name = p.judge(role.ref, "critic", "review", maker)
		if role.Name != "" && slices.ContainsFunc(v.Critics, func(r Role) bool { return r.Name == role.Name }) {
			p.errorf(c.Pos, "", "%s is a critic twice", role.Name)
		}
		v.Critics = append(v.Critics, role.Role)
	}
	v.Integrator = p.judge(named.integrator, "integrator", "rulings", maker)
	if named.prover != nil {
		v.Prover = p.prover(named.prover, v, maker)
	}
}

// prover resolves the agent that writes proofs. One that this run's input has
// turned off is left out of the program, with the shell that it would need.
func (p stepReader) prover(n *node, v *Verify, maker *agentDef) *Role {
	role := p.role().read(n)
	if p.settlesTo(role.If, false) || p.settlesTo(v.Prove, false) || p.settlesTo(v.Quick, true) {
		return &Role{}
	}
	role.Name = p.judge(role.ref, "prover", "proof", maker)
	p.l.program.provers = append(p.l.program.provers, role.Name)
	p.l.use("shell", "write", "edit") // with which Convoke runs a proof
	return &role.Role
}

// settlesTo reports whether a condition is known to have this value before the run.
func (p stepReader) settlesTo(condition *expr.Template, want bool) bool {
	value, ok := p.settle(condition)
	return ok && value == want
}

// roles are the critics as they are written.
func (p stepReader) roles() syntax[[]*node] {
	return syntax[[]*node]{each(p.role()).shape, func(n *node) []*node {
		if n.form == scalar && !strings.Contains(n.text, "${{") {
			return p.split(n)
		}
		if len(elements(n)) == 0 {
			p.errorf(n.Pos, "", "verify needs at least one critic")
		}
		return elements(n)
	}}
}

// A writtenRole is a role whose name is yet to be resolved.
type writtenRole struct {
	Role
	ref *node // nil if the name is missing
}

// role is NAME or {name, if}.
func (p stepReader) role() syntax[writtenRole] {
	full := object(p.reader, "a role", func(role *writtenRole) keys {
		return keys{
			"name": to(&role.ref, unread(ofType("string"))).required(),
			"if":   to(&role.If, p.condition()),
		}
	})
	return syntax[writtenRole]{either(ofType("string"), full.shape), func(n *node) writtenRole {
		if n.form != mapping {
			return writtenRole{ref: n}
		}
		return full.read(n)
	}}
}

func (p stepReader) maker(n *node) *Role {
	role := p.role().read(n)
	if p.settlesTo(role.If, false) || role.ref == nil || !p.literal(role.ref) {
		return nil
	}
	if a := p.l.agent(role.ref); a != nil {
		role.Name = a.Name
		p.refuseInputInPrompt(role.ref, a)
	}
	return &role.Role
}

// judge resolves a critic, an integrator or a prover, which must return a built-in contract.
func (p stepReader) judge(ref *node, role, contract string, maker *agentDef) string {
	if ref == nil || !p.literal(ref) {
		return ""
	}
	a := p.l.agent(ref)
	if a == nil {
		return ""
	}
	p.refuseInputInPrompt(ref, a)
	want := *expr.Builtin(contract).Type()
	want.Open = true
	if faults := a.output.AssignableTo(&want); len(faults) > 0 {
		p.errorf(ref.Pos, "Give it output: "+contract+".", "the %s %s does not return the contract %s: %v", role, a.Name, contract, faults[0])
	}
	switch {
	case maker == nil:
	case a == maker:
		p.errorf(ref.Pos, "Nobody grades their own work. Use another agent for one of the two.", "%s is both the %s and the maker", a.Name, role)
	case slices.Contains(maker.reach(), a):
		p.errorf(ref.Pos, "Nobody grades their own work. Take it off the maker's delegates and handoffs.", "the maker %s can pass its work to the %s %s", maker.Name, role, a.Name)
	case role == "critic" && a.Model == small && maker.Model == large:
		p.warnf(ref.Pos, "It is likely to miss what the maker got wrong. Give it model: large.",
			"the critic %s is on a smaller tier than its maker, %s", a.Name, maker.Name)
	}
	return a.Name
}

// checks reads a list of tools. If it is computed, any tool that could be a
// check goes into the program.
func (p stepReader) checks(n *node) *expr.Template {
	if n.form == scalar && !strings.Contains(n.text, "${{") {
		n = &node{Pos: n.Pos, form: list, items: p.split(n)}
	}
	t := p.template().read(n)
	if value, ok := p.settle(t); ok {
		names, _ := value.([]any)
		for _, name := range names {
			p.l.checkTool(&node{Pos: n.Pos, text: expr.Text(name)})
		}
		return t
	}
	for name := range p.l.Settings.Commands {
		p.l.use(name)
	}
	return t
}

// checkTool resolves the tool of one check. Its name often comes from --check and
// not from the workflow, so the error says where such a tool is declared.
func (l *linker) checkTool(n *node) {
	if l.tool(n.text) == "" && !strings.HasPrefix(n.text, mcpPrefix) {
		hint := suggest(n.text, l.tools.names()) +
			" Declare a check under tools in config.yaml, which --base, --commit and --pr read from the base."
		l.errorf(n.Pos, hint, "there is no tool %q", n.text)
		return
	}
	if known, _ := l.toolStep(n); known != n.text {
		l.noTool(n) // the engine sees the name as it is written
	}
}

// settle returns the value of a template that is constant, or that depends only
// on the run's input, if that is known.
func (p stepReader) settle(t *expr.Template) (any, bool) {
	types := scope{}
	values := map[string]any{}
	p.l.program.FitsInput = true
	if isEntry := len(p.l.reading) == 1; isEntry && p.l.link.Input != nil {
		types["input"] = p.w.Input.Type()
		values["input"] = p.l.link.Input
	}
	if _, faults := t.Check(types); t == nil || len(faults) > 0 {
		return nil, false
	}
	value, err := t.Eval(values)
	return value, err == nil
}
