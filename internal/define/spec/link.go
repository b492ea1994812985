package spec

import (
	"maps"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// A Catalog finds definitions. Its kinds are [AgentStep] and [WorkflowStep],
// and names match in any letter case.
type Catalog interface {
	// Find returns the files that have the best claim to a name: none, one,
	// or several if they clash.
	Find(kind Kind, name string) ([]File, error)
	// Names returns every name, sorted. It may be slow.
	Names(kind Kind) ([]string, error)
}

// A Library is all that a [Program] can be made from.
type Library struct {
	Catalog  Catalog
	Settings *Settings
	// Tools are those that a Go program supplies.
	Tools []tool.Spec
	// Skills, if not nil, finds the skills, by their names in lower case.
	Skills func() (map[string]FoundSkill, error)
}

// Link holds what one run decides for itself.
type Link struct {
	// Tiers gives the models of each tier. For a tier that it lacks, the
	// settings do.
	Tiers map[string][]string
	// Model, if set, is the PROVIDER/MODEL or the tier of every agent.
	Model string
	// Refuses, if not nil, says why a PROVIDER/MODEL does not take an agent's settings
	// together with its own, and what to do. It returns nothing if it takes them.
	Refuses func(name string, agent model.Settings) (problem, hint string)
	// MaxTurns, if not zero, is a ceiling on every agent's turns.
	MaxTurns int
	// Budget, if not nil, replaces the run's limit.
	Budget *model.USD
	// Input is the run's input, or nil if that is not known yet. It settles a
	// verify step's maker and checks where they depend on nothing else, so that
	// the program holds, and needs trust for, no more than this run can use.
	Input map[string]any
}

// A linker reads definitions as they are named, each once, and checks them.
type linker struct {
	Library
	Problems
	link    Link
	program *Program
	tools   toolbox
	used    map[string]bool

	// These are keyed by a name in lower case. A nil entry could not be read.
	agents    map[string]*agentDef
	workflows map[string]*workflowDef
	skills    map[string]*Skill
	// reading holds the definitions that are being read, outermost first.
	reading []reference
	steps   map[*Step]*node
}

type reference struct {
	kind Kind
	name string
}

func (lib Library) linker(link Link) *linker {
	s := lib.Settings
	l := &linker{
		Library:   lib,
		Problems:  slices.Concat(s.ConfigProblems, s.GuardProblems, s.RecoveryProblems),
		link:      link,
		used:      map[string]bool{},
		agents:    map[string]*agentDef{},
		workflows: map[string]*workflowDef{},
		skills:    map[string]*Skill{},
		steps:     map[*Step]*node{},
	}
	limits := DefaultLimits()
	override(&limits.USD, s.Limits.USD) // a setting, unlike a step, may raise it
	limits = limits.With(s.Limits)
	override(&limits.USD, link.Budget)
	l.fillToolbox()
	l.program = &Program{
		Marked:        true,
		Workflows:     map[string]*Workflow{},
		Agents:        map[string]*Agent{},
		Commands:      map[string]*Command{},
		Skills:        map[string]*Skill{},
		Guard:         s.Guard,
		Recovery:      s.Recovery,
		Limits:        limits,
		ParallelIsSet: s.Limits.Parallel != nil,
		MaxTurns:      link.MaxTurns,
		Workspace:     s.Workspace,
		Tools:         l.tools.names(),
	}
	l.checkConfiguredSettings()
	l.guardAgents(&l.program.Guard)
	return l
}

// Program returns the workflow of this name, else the agent, with all that it
// can reach. "agent:NAME" always means the agent. It reads no other definition.
// The program may be run only if none of the problems is an error.
func (lib Library) Program(name string, link Link) (*Program, Problems) {
	l := lib.linker(link)
	p := l.program
	if w := l.entry(name); w != nil {
		p.Entry = w.Name
		l.measurer(nil).workflow(w)
		if edits(w.Steps) {
			p.Access = EditsFiles
		}
		if own := p.Limits.With(w.Limits).USD; link.Budget != nil && own < *link.Budget {
			l.warnf(Pos{File: w.file.String()}, "Raise limits.usd there to spend more.", "%s may spend only %s of the budget of %s", w.Name, own, *link.Budget)
		}
	}
	l.checkRules(func(tools []string) bool {
		return slices.ContainsFunc(tools, func(name string) bool { return l.used[name] || callsAgent(name) })
	})
	p.Uses = slices.Sorted(maps.Keys(l.used))
	for name, c := range lib.Settings.Commands {
		if l.used[name] {
			p.Commands[name] = c
		}
	}
	for _, t := range lib.Tools {
		if l.used[t.Name] && t.Risk != tool.Read {
			p.GoWriters = append(p.GoWriters, t.Name)
		}
	}
	p.Addresses = addresses(p.Commands, lib.Settings.Config.Services)
	for _, a := range l.agents {
		if a != nil {
			l.ready(a)
		}
	}
	return p, l.sorted()
}

// ready reports what matters of an agent only once it is to run.
func (l *linker) ready(a *agentDef) {
	if a.URL == "" && len(a.Models) == 0 && l.knownTier(a.Model) {
		l.errorf(Pos{}, "Set ANTHROPIC_API_KEY or OPENAI_API_KEY, name a model with --model PROVIDER/MODEL, or set tiers in config.yaml.",
			"there is no model to run on")
	}
	if a.file.Imported {
		tools := "no tools"
		if len(a.Tools) > 0 {
			tools = "the tools " + strings.Join(a.Tools, ", ")
		}
		l.warnf(Pos{File: a.file.String()}, "", "%s was written for Claude Code, and here has %s", a.Name, tools)
	}
}

// entryKind says what a run of this name starts with. The kind is empty if there is nothing.
func (l *linker) entryKind(name string) (Kind, *node) {
	name, isAgent := strings.CutPrefix(name, "agent:")
	ref := &node{text: name}
	if isAgent {
		return AgentStep, ref
	}
	for _, kind := range []Kind{WorkflowStep, AgentStep} {
		if files, err := l.Catalog.Find(kind, name); len(files) > 0 || err != nil {
			return kind, ref
		}
	}
	l.errorf(Pos{}, suggest(name, append(l.names(WorkflowStep), l.names(AgentStep)...)), "there is no workflow or agent %q", name)
	return "", nil
}

// entry returns the workflow that a run of this name starts with, or nil.
func (l *linker) entry(name string) *workflowDef {
	kind, ref := l.entryKind(name)
	if kind == "" {
		return nil
	}
	if kind == WorkflowStep {
		return l.workflow(ref)
	}
	a := l.agent(ref)
	if a == nil {
		return nil
	}
	w := l.alone(a)
	l.program.Workflows[w.Name] = w.Workflow
	return w
}

// alone returns the workflow of one step that runs a single agent.
func (l *linker) alone(a *agentDef) *workflowDef {
	input, _ := expr.Condition("input") // it is well formed
	s := &Step{Kind: AgentStep, Key: a.Name, Target: a.Name, Input: input, Edits: a.edits}
	l.steps[s] = a.head
	return &workflowDef{Workflow: &Workflow{Name: a.Name, Description: a.Description, Input: a.Input, Steps: []*Step{s}}}
}

func (l *linker) names(kind Kind) []string {
	names, err := l.Catalog.Names(kind)
	if err != nil {
		l.errorf(Pos{}, "", "%v", err)
	}
	return names
}

// resolve returns the definition that ref names, reading it on first use. It
// returns nil for a reference that closes a cycle, so what is linked has none.
func resolve[T any](l *linker, kind Kind, done map[string]*T, ref *node, read func(reader) *T) *T {
	key := strings.ToLower(ref.text)
	if def, ok := done[key]; ok {
		return def
	}
	if i := slices.Index(l.reading, reference{kind, key}); i >= 0 {
		var cycle []string
		for _, r := range l.reading[i:] {
			cycle = append(cycle, r.name)
		}
		l.errorf(ref.Pos, "A run must end. To go back and forth, use a loop step, which has a max.",
			"these %ss form a cycle: %s", kind, strings.Join(append(cycle, key), " → "))
		return nil
	}
	files, err := l.Catalog.Find(kind, ref.text)
	switch {
	case err != nil:
		l.errorf(Pos{}, "", "%v", err)
		return nil
	case len(files) == 0:
		l.errorf(ref.Pos, l.suggestDefinition(kind, ref.text), "there is no %s %q", kind, ref.text)
		return nil
	case len(files) > 1:
		l.errorf(Pos{File: files[1].String()}, "Rename one of them.", "the %s %q is also defined in %s", kind, ref.text, files[0])
	}
	l.reading = append(l.reading, reference{kind, key})
	done[key] = read(reader{&l.Problems, files[0]})
	l.reading = l.reading[:len(l.reading)-1]
	return done[key]
}

// suggestDefinition does not list choices that are too many to show: the
// built-ins would fill the list, and the file is most likely yet to be written.
func (l *linker) suggestDefinition(kind Kind, name string) string {
	names := l.names(kind)
	if len(names) > maxChoices && expr.Nearest(name, names) == "" {
		return "Define it in .convoke/" + string(kind) + "s, or correct the name."
	}
	return suggest(name, names)
}

func (l *linker) agent(ref *node) *agentDef {
	if ban := l.claudeBanOn(ref.text); ban != nil {
		l.errorf(ref.Pos, "Take the rule out, or move the agent to .convoke/agents.",
			"the agent %s cannot be used, because of the rule %s at %s", ref.text, ban.text, source(ban.Pos))
		return nil
	}
	return resolve(l, AgentStep, l.agents, ref, l.readAgent)
}

func (l *linker) workflow(ref *node) *workflowDef {
	return resolve(l, WorkflowStep, l.workflows, ref, l.readWorkflow)
}

// linkedAgent and linkedWorkflow return a definition that has been read, or nil.
func (l *linker) linkedAgent(name string) *agentDef       { return l.agents[strings.ToLower(name)] }
func (l *linker) linkedWorkflow(name string) *workflowDef { return l.workflows[strings.ToLower(name)] }
