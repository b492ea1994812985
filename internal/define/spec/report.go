package spec

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/model"
)

// A Report is what a check found. Its JSON is that of convoke check --json.
type Report struct {
	// OK says that no problem is an error. Otherwise the bounds leave out
	// whatever could not be read.
	OK        bool                      `json:"ok"`
	Problems  Problems                  `json:"problems"`
	Agents    map[string]AgentReport    `json:"agents"`
	Workflows map[string]WorkflowReport `json:"workflows"`
	// Names has the name of each workflow's file in lower case, even if it could not be read.
	// It is set only if everything was checked.
	Names []string `json:"-"`
	// Unpriced lists the models, and the tiers without one, that leave some
	// bound without its dollars.
	Unpriced []string `json:"unpriced,omitempty"`
}

// An AgentReport says what an agent really has.
type AgentReport struct {
	Description string   `json:"description,omitempty"`
	File        string   `json:"file"`
	Model       string   `json:"model"`
	Models      []string `json:"models,omitempty"`
	Tools       []string `json:"tools"`
	// Imported marks an agent from .claude/agents, whose file may ask for more than it has.
	Imported bool `json:"imported,omitempty"`
}

// A WorkflowReport is a workflow's interface, worst case and shape.
type WorkflowReport struct {
	Description string          `json:"description,omitempty"`
	Input       json.RawMessage `json:"input"` // a JSON Schema
	Bound
	// Budget is the limit that cuts the worst case.
	Budget model.USD `json:"budget"`
	Steps  []*Node   `json:"steps"`
	// BuiltIn says that it comes with Convoke.
	BuiltIn bool `json:"built_in,omitempty"`
}

// A Node is one step of a workflow's shape, with the worst case of one pass
// through it. A nested workflow is a leaf, and has a report of its own.
type Node struct {
	Kind   Kind   `json:"kind"`
	Key    string `json:"key"`
	ID     string `json:"id,omitempty"`
	Target string `json:"target,omitempty"`
	// Role is critic, integrator or maker for the agents under a verify step.
	Role     string `json:"role,omitempty"`
	If       string `json:"if,omitempty"`
	Until    string `json:"until,omitempty"`
	Optional bool   `json:"optional,omitempty"`
	// Max bounds the items of each, and the rounds of loop and verify.
	Max int `json:"max,omitempty"`
	// Parts bounds the pieces that a round of verify reviews one by one.
	Parts     int      `json:"parts,omitempty"`
	Model     string   `json:"model,omitempty"`
	Delegates []string `json:"delegates,omitempty"`
	Handoffs  []string `json:"handoffs,omitempty"`
	Bound
	Steps []*Node `json:"steps,omitempty"`
}

// Check checks the definition of this name and all that it can reach, or every
// definition if name is empty. info gives a model's price and size. It may be
// nil or fail, which leaves only the dollars unknown.
func (lib Library) Check(name string, link Link, info func(string) (model.Info, error)) Report {
	link.Input = nil
	l := lib.linker(link)
	var names []string
	if name == "" {
		names = l.readAll()
	} else if w := l.entry(name); w != nil {
		l.workflows[strings.ToLower(w.Name)] = w
	}
	r := Report{Names: names, Agents: map[string]AgentReport{}, Workflows: map[string]WorkflowReport{}}
	m := l.measurer(info)
	l.checkRules(func([]string) bool { return true })
	for _, a := range l.agents {
		if a != nil {
			r.Agents[a.Name] = AgentReport{
				Description: a.Description,
				File:        a.file.String(),
				Model:       a.Model,
				Models:      a.Models,
				Tools:       append([]string{}, a.Tools...),
				Imported:    a.file.Imported,
			}
		}
	}
	for _, w := range l.workflows {
		if w != nil {
			steps, worst := m.workflow(w)
			r.Workflows[w.Name] = WorkflowReport{
				Description: w.Description, Input: w.Input.UploadSchema(), Steps: steps, BuiltIn: w.file.BuiltIn,
				Bound: worst.bound(), Budget: l.program.Limits.With(w.Limits).USD,
			}
		}
	}
	r.Unpriced = slices.Sorted(maps.Keys(m.unpriced))
	r.Problems = l.sorted()
	r.OK = r.Problems.Err() == nil
	return r
}

// readAll reads every definition, and returns the names of the workflows.
func (l *linker) readAll() (workflows []string) {
	l.Problems = slices.Concat(l.Problems, l.Settings.MCPProblems, l.Settings.ReviewProblems)
	l.openAPIs("*")
	workflows = l.names(WorkflowStep)
	for _, name := range workflows {
		l.workflow(&node{text: name})
	}
	for _, name := range l.usableAgents() {
		if a := l.agent(&node{text: name}); a != nil {
			l.measurer(nil).workflow(l.alone(a)) // for its depth
		}
	}
	return workflows
}

// Allows reports whether any of these rules could apply to a tool that p can call.
func (lib Library) Allows(rules []guard.Rule, p *Program) bool {
	l := &linker{Library: lib}
	l.fillToolbox()
	return slices.ContainsFunc(rules, func(rule guard.Rule) bool {
		return slices.ContainsFunc(l.tools.ruled(rule), func(name string) bool { return slices.Contains(p.Uses, name) })
	})
}
