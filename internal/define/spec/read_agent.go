package spec

import (
	"maps"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/guard"
)

// The tiers that always exist.
const (
	large = "large"
	small = "small"
)

// An agentDef is an agent with what checking has learnt of it.
type agentDef struct {
	*Agent
	file   File
	head   *node
	output *expr.Type
	// next holds its delegates and the targets of its handoffs.
	next []*agentDef
	// edits says that it, or an agent that it can reach, may edit files.
	edits bool
	// height counts the levels of delegation that can lie below it.
	height int
}

func (l *linker) readAgent(r reader) *agentDef {
	text, ok := r.content()
	if !ok {
		return nil
	}
	head, prompt := r.frontMatter(text)
	if head == nil {
		return nil
	}
	a := &agentDef{file: r.file, head: head, output: plainText(), Agent: &Agent{
		Name: r.file.Stem(), Prompt: prompt, Model: large, Input: expr.Builtin("task"),
	}}
	if r.file.Imported {
		l.importAgent(r, a)
	} else {
		l.agentHead(r, a).read(head)
	}
	if !head.has("name") {
		r.name().read(&node{Pos: head.Pos, form: scalar, text: a.Name})
	}
	if known := l.reading[len(l.reading)-1].name; isName(a.Name) && !strings.EqualFold(a.Name, known) {
		r.errorf(head.Pos, "Write name: NAME on a line of its own, or name the file so.", "this agent cannot be found by its name, %q", a.Name)
	}
	if a.URL == "" && a.Prompt == "" {
		r.errorf(head.Pos, "Write it below the front matter, or give a remote agent's url.", "%s has no prompt", a.Name)
	}
	if !r.file.Imported {
		r.promptTemplate(a, text)
	}
	if len(a.Skills) > 0 && slices.Contains(a.Tools, SkillTool) {
		r.errorf(head.Pos, "Give that tool another name.", "an agent with skills cannot also have a tool named %s", SkillTool)
	}
	a.output = a.output.From(a.Name + " returns")
	l.chooseModels(a.Agent)
	l.checkAgentSettings(a)
	a.edits = l.use(a.Tools...) == EditsFiles || slices.ContainsFunc(a.next, func(d *agentDef) bool { return d.edits })
	l.program.Agents[a.Name] = a.Agent
	return a
}

// agentHead returns the front matter of an agent.
func (l *linker) agentHead(r reader, a *agentDef) key {
	var delegates, handoffs []*node
	tools := syntax[[]string]{r.words().shape, func(n *node) []string { return l.toolList(r.split(n)) }}
	known := keys{
		"name":        to(&a.Name, r.name()),
		"description": to(&a.Description, r.text()),
		"url":         to(&a.URL, r.url()).doc("A remote A2A agent, in place of a prompt."),
		"model":       to(&a.Model, l.modelOrTier(r)).doc("A tier or PROVIDER/MODEL."),
		"tools":       to(&a.Tools, tools).doc("Names or globs. A ? after one means only if it is configured."),
		"grants":      to(&a.Grants, tools).doc("What its delegates may hold beyond its own tools."),
		"skills":      l.skillsKey(r, a),
		"input":       to(&a.Input, r.contract()).doc("What it takes."),
		"output":      to(&a.Output, r.contract()).doc("What it returns."),
		"delegates":   to(&delegates, r.words()),
		"handoffs":    to(&handoffs, r.words()),
		"clarify":     use(r.flag(), func(on bool) { a.NoClarify = !on }).doc("Whether the agent is invited to ask for clarification."),
		"limits":      r.limits(&a.Limits),
		"guard":       r.guardBlock(&a.Guard),
	}
	maps.Copy(known, r.settingKeys(&a.Settings))
	return r.section("an agent", known).then(func(n *node) {
		r.ownPrices(n)
		l.linkAgent(r, a, delegates, handoffs)
	})
}

// linkAgent resolves the other agents that a names.
func (l *linker) linkAgent(r reader, a *agentDef, delegates, handoffs []*node) {
	a.output = declared(a.head.get("output"), a.Output, a.output)
	if a.URL != "" && (a.Prompt != "" || len(a.Tools)+len(a.Grants)+len(a.Skills)+len(delegates)+len(handoffs) > 0) {
		r.errorf(a.head.Pos, "Those belong to the server that runs it.", "a remote agent has no prompt, tools, skills, grants, delegates or handoffs")
	}
	a.Delegates = l.peers(a, delegates, func(ref *node, d *agentDef) {
		a.height = max(a.height, d.height+1)
		l.permitted(a, ref, d, map[*agentDef]bool{})
	})
	a.Handoffs = l.peers(a, handoffs, func(_ *node, d *agentDef) { a.height = max(a.height, d.height) })
	l.guardAgents(&a.Guard)
}

// toolList resolves tools or grants. A name that ends in ? is left out unless
// it is configured.
func (l *linker) toolList(words []*node) (names []string) {
	for _, word := range words {
		pattern, optional := strings.CutSuffix(word.text, "?")
		switch name := l.tool(pattern); {
		case name == "" && !optional:
			l.noTool(word)
		case name != "" && !slices.Contains(names, name):
			names = append(names, name)
		}
	}
	return names
}

// peers resolves a's delegates or handoffs, and calls found with each.
func (l *linker) peers(a *agentDef, words []*node, found func(ref *node, d *agentDef)) (names []string) {
	for _, word := range words {
		refs := []*node{word}
		if strings.Contains(word.text, "*") {
			refs = nil
			for _, name := range l.usableAgents() {
				if match(strings.ToLower(word.text), strings.ToLower(name)) && !strings.EqualFold(name, a.Name) {
					refs = append(refs, &node{Pos: word.Pos, text: name})
				}
			}
		}
		if len(refs) == 0 {
			l.warnf(word.Pos, "", "%q matches no agent", word.text)
		}
		for _, ref := range refs {
			if d := l.agent(ref); d != nil && !slices.Contains(names, d.Name) {
				names = append(names, d.Name)
				a.next = append(a.next, d)
				found(ref, d)
			}
		}
	}
	return names
}

// permitted checks that a delegate holds no more than its parent. So must any
// agent that it hands off to, which would otherwise be a way around the rule.
func (l *linker) permitted(parent *agentDef, ref *node, d *agentDef, seen map[*agentDef]bool) {
	if seen[d] {
		return
	}
	seen[d] = true
	held := slices.Concat(parent.Tools, parent.Grants)
	extra := slices.DeleteFunc(slices.Concat(d.Tools, d.Grants), func(p string) bool { return l.tools.covers(held, p) })
	if list := strings.Join(extra, ", "); list != "" {
		l.errorf(ref.Pos, "If that is meant, add to "+parent.Name+": grants: ["+list+"]",
			"delegating to %s gives %s more than %s holds: %s", ref.text, d.Name, parent.Name, list)
	}
	for _, name := range d.Handoffs {
		l.permitted(parent, ref, l.linkedAgent(name), seen)
	}
}

// guardAgents resolves the agents that g's filters name.
func (l *linker) guardAgents(g *guard.Rules) {
	// The settings are shared between programs, so the names are set in copies.
	g.Input = slices.Clone(g.Input)
	g.Output = slices.Clone(g.Output)
	for _, filters := range [][]guard.Filter{g.Input, g.Output} {
		for i, f := range filters {
			if f.Agent == "" {
				continue
			}
			at := sourcePos(f.Source)
			a := l.agent(&node{Pos: at, text: f.Agent})
			if a != nil {
				filters[i].Agent = a.Name
				l.checkGuardAgent(at, a)
			}
		}
	}
}

// checkGuardAgent checks that an agent takes one text, and says whether that may pass.
func (l *linker) checkGuardAgent(at Pos, a *agentDef) {
	flagged, hasFlag := a.output.Field("flagged")
	verdict, hasVerdict := a.output.Field("verdict")
	flags := hasFlag && !flagged.Optional && flagged.Type.Kind == expr.KindBoolean
	canPass := hasVerdict && !verdict.Optional && (verdict.Type.Kind == expr.KindString || verdict.Type.Kind == expr.KindAny)
	if !flags && !canPass {
		l.errorf(at, "Give it output: {flagged: boolean}.", `the guard agent %s returns neither "flagged: boolean" nor a "verdict" that can be pass`, a.Name)
	}
	if a.Input != nil && len(expr.Object(field(a.Input.FirstString(), expr.String())).AssignableTo(a.Input.Type())) > 0 {
		l.errorf(at, "It gets the text there, and nothing else.", "the guard agent %s must have exactly one required input, a string", a.Name)
	}
}

func (l *linker) tiers() []string {
	names := slices.AppendSeq([]string{large, small}, maps.Keys(l.link.Tiers))
	names = slices.AppendSeq(names, maps.Keys(l.Settings.Config.Tiers))
	slices.Sort(names)
	return slices.Compact(names)
}

func (l *linker) knownTier(name string) bool { return slices.Contains(l.tiers(), name) }

func (l *linker) modelOrTier(r reader) syntax[string] {
	return fromText(func(n *node) string {
		if strings.Contains(r.textOf(n), "/") {
			return r.modelName().read(n)
		}
		tier := strings.ToLower(n.text)
		if !l.knownTier(tier) && l.link.Model == "" {
			r.errorf(n.Pos, suggest(tier, l.tiers())+" A model is written PROVIDER/MODEL.", "there is no tier %q", n.text)
		}
		return tier
	})
}

func (l *linker) chooseModels(a *Agent) {
	if a.URL != "" {
		return
	}
	if l.link.Model != "" {
		a.Model = l.link.Model
		if !strings.Contains(a.Model, "/") && !l.knownTier(a.Model) {
			l.errorf(Pos{}, "Write it as PROVIDER/MODEL, as in ollama/qwen3.", "%q does not name a model", a.Model)
		}
	}
	a.Models = l.link.Tiers[a.Model]
	if len(a.Models) == 0 {
		a.Models = l.Settings.Config.Tiers[a.Model]
	}
	if strings.Contains(a.Model, "/") {
		a.Models = []string{a.Model}
	}
}

// reach returns the other agents that a's work can be passed to.
func (a *agentDef) reach() []*agentDef {
	all := []*agentDef{a}
	seen := map[*agentDef]bool{a: true}
	for i := 0; i < len(all); i++ {
		for _, d := range all[i].next {
			if !seen[d] {
				all = append(all, d)
				seen[d] = true
			}
		}
	}
	return all[1:]
}
