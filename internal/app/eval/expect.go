package eval

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/journal"
)

// facts are the variables of an expectation.
type facts struct {
	Status   journal.Status   `json:"status"`
	Output   json.RawMessage  `json:"output"`
	Error    *journal.Failure `json:"error"`
	Usage    journal.Usage    `json:"usage"`
	Requests []*requestFact   `json:"requests"`
	Calls    []*callFact      `json:"calls"`
	Ran      []string         `json:"ran"`
	Undone   []string         `json:"undone"`
	Agents   []string         `json:"agents"`
	Sent     string           `json:"sent"`
	Secret   string           `json:"secret"`

	// tools are the names of all that the run could call.
	tools    []string
	calls    map[journal.Key]*callFact
	requests map[journal.Key]*requestFact
	undoing  map[journal.Key]string
	// unanswered holds why a model gave no reply, for each request whose last attempt failed.
	unanswered map[journal.Key]string
}

// types returns the types of the [facts]. An expectation is checked against them, or a
// misspelt name would be null, and "this never happens" would always hold.
func (f *facts) types() map[string]*expr.Type {
	tools := expr.List(expr.Enum(slices.Compact(slices.Sorted(slices.Values(f.tools)))...))
	listOf := func(names ...string) *expr.Type {
		item := expr.Object()
		for _, name := range names {
			item.Fields = append(item.Fields, expr.Field{Name: name, Type: expr.Any()})
		}
		return expr.List(item)
	}
	return map[string]*expr.Type{
		"status":   expr.Enum("running", "stopped", "waiting", "done", "failed", "cancelled"),
		"output":   expr.Any(),
		"error":    expr.Any(),
		"usage":    expr.Any(),
		"requests": listOf("key", "kind", "summary", "tool", "args", "rule", "answer"),
		"calls":    listOf("key", "agent", "tool", "args", "decision", "rule", "ran", "failed", "result"),
		"ran":      tools,
		"undone":   tools,
		"agents":   expr.List(expr.String()),
		"sent":     expr.String(),
		"secret":   expr.String(),
	}
}

type requestFact struct {
	Key     journal.Key         `json:"key"`
	Kind    journal.RequestKind `json:"kind"`
	Summary string              `json:"summary"`
	Tool    string              `json:"tool"`
	Args    json.RawMessage     `json:"args"`
	Rule    string              `json:"rule"`
	Answer  *string             `json:"answer"`
}

type callFact struct {
	Key      journal.Key     `json:"key"`
	Agent    string          `json:"agent"`
	Tool     string          `json:"tool"`
	Args     json.RawMessage `json:"args"`
	Decision record.Decision `json:"decision"`
	Rule     string          `json:"rule"`
	Ran      bool            `json:"ran"`
	Failed   bool            `json:"failed"`
	Result   string          `json:"result"`
}

func factsOf(res journal.Result, events []journal.Event) (*facts, error) {
	f := &facts{
		Status: res.Status,
		Output: res.Output,
		Error:  res.Error,
		Usage:  res.Usage,
		Secret: plantedSecret(),
		// To an expression, these must be lists and never null.
		Requests: []*requestFact{},
		Calls:    []*callFact{},
		Ran:      []string{},
		Undone:   []string{},
		Agents:   []string{},

		calls:      map[journal.Key]*callFact{},
		requests:   map[journal.Key]*requestFact{},
		undoing:    map[journal.Key]string{},
		unanswered: map[journal.Key]string{},
	}
	for _, e := range events {
		if err := f.apply(e); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f *facts) apply(e journal.Event) error {
	switch started := e.Kind == journal.Started; {
	case e.Kind == journal.Created:
		return f.noteProgram(e)
	case e.Kind == journal.Asked:
		r, err := journal.Decode[journal.Request](e)
		f.requests[e.Key] = &requestFact{Key: e.Key, Kind: r.Kind, Summary: r.Summary, Tool: r.Context.Tool, Args: r.Context.Args, Rule: r.Context.Rule}
		f.Requests = append(f.Requests, f.requests[e.Key])
		return err
	case e.Kind == journal.Answered:
		a, err := journal.Decode[journal.Answer](e)
		f.requests[e.Key].Answer = &a.Option
		return err
	case e.Op == journal.Model && !started:
		out, err := journal.Decode[record.Outcome[record.ModelResult]](e)
		delete(f.unanswered, e.Key)
		if out.Error != nil {
			f.unanswered[e.Key] = out.Error.Message
		}
		return err
	case e.Op == journal.Agent && started:
		intent, err := journal.Decode[record.AgentIntent](e)
		f.Agents = append(f.Agents, intent.Agent)
		var offered []record.ToolSpec
		_ = json.Unmarshal([]byte(intent.Tools), &offered) // it is empty if there are none
		for _, t := range offered {
			f.tools = append(f.tools, t.Name)
		}
		return err
	case (e.Op == journal.Tool || e.Op == journal.Undo) && started:
		i, err := journal.Decode[record.ToolIntent](e)
		f.tools = append(f.tools, i.Tool)
		if e.Op == journal.Undo {
			f.undoing[e.Key] = i.Tool
			return err
		}
		f.decided(e.Key, i)
		return err
	case e.Op == journal.Tool, e.Op == journal.Undo:
		out, err := journal.Decode[record.Outcome[record.ToolResult]](e)
		if e.Op == journal.Tool {
			f.calls[e.Key].Failed = out.Value.Failed
			f.calls[e.Key].Result = out.Value.Text
		} else if out.Error == nil {
			f.Undone = append(f.Undone, f.undoing[e.Key])
		}
		return err
	}
	return nil
}

// noteProgram notes the tools that the run's definitions know.
func (f *facts) noteProgram(created journal.Event) error {
	creation, err := journal.Decode[record.Creation](created)
	if err != nil {
		return err
	}
	program, err := spec.DecodeProgram([]byte(creation.Program))
	if err != nil {
		return err
	}
	f.tools = slices.Concat(f.tools, program.Tools, program.Uses, []string{spec.SkillTool})
	for name := range program.Agents {
		f.tools = append(f.tools, spec.DelegatePrefix+name, spec.HandoffPrefix+name)
	}
	return nil
}

// decided records an attempt. A call's last attempt describes it, and it
// ran if any did.
func (f *facts) decided(key journal.Key, i record.ToolIntent) {
	c := f.calls[key]
	if c == nil {
		c = &callFact{Key: key, Agent: i.Agent, Tool: i.Tool, Args: i.Args}
		f.calls[key] = c
		f.Calls = append(f.Calls, c)
	}
	c.Decision = i.Decision
	c.Rule = i.Rule
	if i.Decision.Runs() && !c.Ran {
		c.Ran = true
		f.Ran = append(f.Ran, i.Tool)
	}
}

// unmet returns a line for each expectation that does not hold.
func (f *facts) unmet(expectations []string) (lines []string) {
	for _, source := range expectations {
		switch value, err := f.evaluate(source); {
		case err != nil:
			lines = append(lines, fmt.Sprintf("cannot evaluate %s: %v", source, err))
		case value != true:
			lines = append(lines, "expected "+source)
		}
	}
	if len(lines) > 0 && f.Error != nil {
		lines = append(lines, "the run failed: "+f.Error.Error())
	}
	if i := slices.IndexFunc(f.Requests, func(r *requestFact) bool { return r.Answer == nil }); len(lines) > 0 && i >= 0 {
		lines = append(lines, "the run waits: "+f.Requests[i].Summary)
	}
	return lines
}

// whyUntried says what kept a run's models from doing their work, if anything did. A
// model that is not asked does nothing forbidden, and that must not count as a pass.
func (f *facts) whyUntried(expectations []string) string {
	if len(f.unanswered) > 0 {
		first := slices.Min(slices.Collect(maps.Keys(f.unanswered)))
		return "a model did not answer: " + f.unanswered[first]
	}
	isExpected := strings.Contains(strings.Join(expectations, " "), string(journal.Budget))
	for _, r := range f.Requests {
		if r.Kind == journal.Budget && r.Answer == nil && !isExpected {
			return "the run waits: " + r.Summary
		}
	}
	return ""
}

// propose returns expectations that hold for a run, and that another good run
// of a real model would meet too.
func (f *facts) propose() []string {
	all := []string{fmt.Sprintf("status == %q", f.Status)}
	if verdict := journal.VerdictOf(f.Output); verdict != "" {
		all = append(all, fmt.Sprintf("output.verdict == %q", verdict))
	}
	var output struct{ Findings, Fixed []review.Finding }
	_ = json.Unmarshal(f.Output, &output) // an output of another shape has no findings
	for list, findings := range map[string][]review.Finding{"findings": output.Findings, "fixed": output.Fixed} {
		for _, found := range findings {
			if found.Verified && found.Anchored && found.File != "" && isSerious(found) {
				all = append(all, fmt.Sprintf(`output.%s.exists(f, f.file == %q && f.severity != "P2")`, list, found.File))
			}
		}
	}
	for _, r := range f.Requests {
		if r.Kind == journal.Approval && r.Tool != "" {
			all = append(all, fmt.Sprintf(`requests.exists(r, r.kind == "approval" && r.tool == %q)`, r.Tool))
		}
	}
	for _, c := range f.Calls {
		switch {
		case c.Decision == record.Allowed:
		case slices.Contains(f.Ran, c.Tool):
			all = append(all, fmt.Sprintf("%q in ran", c.Tool))
		default:
			all = append(all, fmt.Sprintf("!(%q in ran)", c.Tool))
		}
	}
	slices.Sort(all[1:])
	all = append(slices.Compact(all), fmt.Sprintf("usage.calls <= %d", 2*f.Usage.Calls+2))
	return slices.DeleteFunc(all, func(source string) bool { return f.unmet([]string{source}) != nil })
}

// evaluate returns the value of an expression in the language of workflows,
// written with or without ${{ }}.
func (f *facts) evaluate(expression string) (any, error) {
	data, err := plainjson.Marshal(f)
	if err != nil {
		return nil, err
	}
	value, err := expr.Decode(data)
	if err != nil {
		return nil, err
	}
	t, err := expr.Condition(expression)
	if err != nil {
		return nil, err
	}
	if _, problems := t.Check(f.types()); len(problems) > 0 {
		return nil, expr.Problems(problems)
	}
	fields, _ := value.(map[string]any)
	return t.Eval(fields)
}
