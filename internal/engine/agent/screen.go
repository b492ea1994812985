package agent

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// open returns the agent's first message, once its input has passed the guards.
func (a *session) open(ctx context.Context) (model.Message, error) {
	input := a.task.Input
	brief := a.task.Brief
	if brief != nil {
		input = brief.Material
	}
	input, blocked, err := a.screen(ctx, a.scope.Sub("input"), "the input", a.place.Rules.Input, input)
	a.input = input
	if brief != nil && a.def.URL != "" {
		a.input = map[string]any{"task": strings.TrimSpace(brief.System + "\n\n" + expr.Text(input) + "\n\n" + brief.Lens)}
	}
	switch {
	case err != nil:
		return model.Message{}, err
	case blocked != "":
		return model.Message{}, a.failure(journal.FailGuard, blocked)
	case brief == nil:
		files, err := a.inputFiles(ctx, input)
		return model.Message{Role: model.User, Text: render(input, a.def.Input), Parts: files}, err
	case brief.Lens == "":
		return model.Message{Role: model.User, Text: expr.Text(input)}, nil
	}
	return model.Message{Role: model.User, Shared: expr.Text(input), Text: brief.Lens}, nil
}

// screenResults passes a turn's results through the input guards, in place.
func (a *session) screenResults(ctx context.Context, s durable.Scope, results []model.Result) error {
	if len(a.place.Rules.Input) == 0 {
		return nil
	}
	texts := make([]any, len(results))
	for i, r := range results {
		texts[i] = r.Text
	}
	screened, blocked, err := a.screen(ctx, s, "a tool result", a.place.Rules.Input, texts)
	for i := range results {
		if texts, ok := screened.([]any); ok {
			results[i].Text = expr.Text(texts[i])
		} else {
			results[i].Text = "The call was made, but its result is withheld: " + blocked
		}
	}
	return err
}

// close returns the agent's end, once its output has passed the guards.
func (a *session) close(ctx context.Context, end record.AgentResult) (record.AgentResult, error) {
	if end.Partial != "" && end.Agent == a.def.Name && !a.task.Judge {
		a.scope.Note(record.Note{Kind: record.NoteGap, Agent: a.def.Name, Message: "the answer of " + a.def.Name + " is partial, as it reached " + end.Partial})
	}
	if len(a.place.Rules.Output) == 0 || end.Output == nil {
		return end, nil
	}
	value, err := expr.Decode(end.Output)
	if err != nil {
		return end, err
	}
	value, blocked, err := a.screen(ctx, a.scope.Sub("output"), "the output", a.place.Rules.Output, value)
	if err == nil && blocked == "" {
		// A mask must not turn a valid value into one that breaks the contract.
		if _, err := a.task.from.answers.Output.Validate(value); err != nil {
			blocked = "the output no longer meets its contract once it is masked: " + err.Error()
		}
	}
	switch {
	case err != nil:
		return record.AgentResult{}, err
	case blocked != "":
		return record.AgentResult{}, a.failure(journal.FailGuard, blocked)
	}
	end.Output = a.task.from.answers.Output.Encode(value)
	return end, nil
}

func (a *session) screen(ctx context.Context, s durable.Scope, what string, filters []guard.Filter, value any) (any, string, error) {
	if a.task.from.guarding {
		// A guard agent must see the text that it judges, so only redactions apply to it.
		// No other guard agent checks it.
		filters = slices.DeleteFunc(slices.Clone(filters), func(f guard.Filter) bool { return f.Agent != "" || f.Then != guard.Redact })
	}
	return a.gate.Screen(ctx, s, gate.Screening{Agent: a.def.Name, What: what, Filters: filters, Value: value, Consult: a.consult})
}

// consult asks a guard agent whether it flags a text. A partial answer counts as
// flagged.
func (a *session) consult(ctx context.Context, s durable.Scope, name, text string) (bool, error) {
	def := a.program.Agents[name]
	if def == nil {
		return false, a.failure(journal.FailGuard, "the guard agent "+name+" is newer than this run, which cannot call it. Start a new run.")
	}
	place := a.outer
	place.Account = a.place.Account
	res, err := a.Run(ctx, s, place, Task{Agent: name, Input: map[string]any{def.Input.FirstString(): text}, Judge: true,
		from: &origin{step: s.Key(), first: def, answers: def, guarding: true}})
	if err != nil {
		return false, err
	}
	var out struct {
		Flagged *bool `json:"flagged"`
		// Verdict flags the text unless it is "pass". The agent chooses its other words.
		Verdict any `json:"verdict"`
	}
	err = json.Unmarshal(res.Output, &out)
	flagged := out.Verdict != "pass"
	if out.Flagged != nil {
		verdict, _ := out.Verdict.(string)
		flagged = *out.Flagged || verdict != "" && verdict != "pass"
	}
	return flagged || res.Partial != "", err
}
