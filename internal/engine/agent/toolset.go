package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/internal/text/glob"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// The tools by which an agent ends without an output.
const (
	needClarification = "need_clarification"
	reportError       = "report_error"

	questionSchema = `{"type":"object","properties":{"question":{"type":"string"}},"required":["question"],"additionalProperties":false}`
	errorSchema    = `{"type":"object","properties":{"message":{"type":"string"}},"required":["message"],"additionalProperties":false}`
)

// A toolset holds the tools that one agent may call.
type toolset struct {
	tools   []*gate.Tool
	byWire  map[string]*gate.Tool
	offered []model.Tool // never nil, so that it is stored as a list
}

// hasTools reports whether the agent has tools, other than those that end it.
func (ts *toolset) hasTools() bool { return len(ts.tools) > 0 }

func (ts *toolset) add(t *gate.Tool) {
	name := cmp.Or(t.Wire, t.Name)
	ts.tools = append(ts.tools, t)
	ts.byWire[name] = t
	ts.offered = append(ts.offered, model.Tool{Name: name, Description: t.Description, Args: t.Args})
}

// describe returns the offered tools as [record.AgentIntent.Offered] holds them.
func (ts *toolset) describe() string {
	offered := slices.Clone(ts.offered)
	for i, t := range ts.tools {
		if gate.Described(t) {
			offered[i] = model.Tool{Name: offered[i].Name}
		}
	}
	data, _ := plainjson.Marshal(offered) // the runtime's own schemas always encode
	return string(data)
}

// loadTools finds the agent's tools, and works out its limits and rules. A second
// call does nothing.
func (a *session) loadTools(ctx context.Context) error {
	if a.toolset != nil {
		return nil
	}
	a.place = a.outer.with(a.scope, a.def.Limits)
	a.place.Rules = new(a.place.Rules.Add(a.def.Guard))
	patterns := a.def.Tools
	if a.task.NoTools {
		patterns = nil
	}
	found, err := a.gate.Toolbox.Find(ctx, patterns, a.place.Workspace)
	if err != nil {
		return a.failure(journal.FailTool, a.gate.Masker.Text(err.Error()))
	}
	ts := &toolset{byWire: map[string]*gate.Tool{}, offered: []model.Tool{}}
	for _, t := range found {
		if a.mayHold(t) {
			ts.add(t)
		}
	}
	if a.hasSkills() {
		ts.add(a.skillTool())
	}
	if !a.task.Judge {
		for _, name := range a.def.Delegates {
			ts.add(a.agentTool(viaDelegate, name, "Give a task to %s and get its answer. It sees only these arguments. "))
		}
		for _, name := range a.def.Handoffs {
			ts.add(a.agentTool(viaHandoff, name, "Hand the work over to %s, and end. It sees only these arguments. "))
		}
	}
	if a.mayAsk() {
		ts.offered = append(ts.offered, model.Tool{Name: needClarification, Args: json.RawMessage(questionSchema),
			Description: "Ask whoever gave you the task. Only for what you can neither find out nor sensibly assume."})
	}
	// An agent with no other tools is not offered report_error, because every server
	// can enforce a reply's schema when a request has no tools.
	if len(ts.offered) > 0 {
		ts.offered = append(ts.offered, model.Tool{Name: reportError, Args: json.RawMessage(errorSchema),
			Description: "Give up, because the task cannot be done. Not for reporting results."})
	}
	a.toolset = ts
	return nil
}

// mayHold reports whether a tool lies within every parent's permissions, and
// within a judge's if the agent is one.
func (a *session) mayHold(t *gate.Tool) bool {
	for _, ceiling := range a.task.from.ceilings {
		if !slices.ContainsFunc(ceiling, func(pattern string) bool { return glob.MatchName(pattern, t.Name) }) {
			return false
		}
	}
	return !a.task.Judge || t.Reads() || t.Reach == tools.Sandbox || a.task.Scratch && t.Reach == tools.Edit
}

// agentTool returns the tool that stands for calling another agent. Running it
// does nothing: it is there for the gate to decide and record.
func (a *session) agentTool(via, name, description string) *gate.Tool {
	target := a.program.Agents[name]
	return gate.Prepare(tools.Tool{
		Spec:  tool.Spec{Name: via + "_" + name, Description: fmt.Sprintf(description, name) + target.Description, Args: target.Input.Schema(), Risk: tool.Read},
		Wire:  wireName(via + "_" + name),
		Reach: tools.Agent,
		Run:   func(context.Context, tools.Call) (string, error) { return "", nil },
	})
}

// wireName returns a name that every provider accepts, and that differs for
// different names.
func wireName(name string) string {
	legal := strings.Map(func(r rune) rune {
		if r == '-' || r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return r
		}
		return '_'
	}, name)
	if legal == name && len(name) <= 64 {
		return name
	}
	return legal[:min(len(legal), 55)] + "_" + digest.Of([]byte(name))[:8]
}
