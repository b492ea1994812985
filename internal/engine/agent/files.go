package agent

import (
	"context"
	"fmt"
	"slices"

	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/meter"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// Nothing can mask or screen a picture or a PDF. So an agent is shown only those
// that its input contract declares, and those that its own calls return.

// inputFiles returns the files that the agent is given.
func (a *session) inputFiles(ctx context.Context, input any) ([]model.Part, error) {
	files, err := a.gate.FilesIn(input, a.def.Input.Type())
	switch {
	case err != nil:
		return nil, a.failure(journal.FailContract, "in its input, "+err.Error())
	case len(files) == 0:
		return nil, nil
	case a.def.URL != "":
		return nil, a.failure(journal.FailContract, "is a remote agent, and cannot be given the file "+files[0].Name)
	}
	if err := a.askAboutUnscreened(ctx, files); err != nil {
		return nil, err
	}
	return a.gate.Load(ctx, files)
}

// askAboutUnscreened has a person stand in for the input guards, if there are any.
func (a *session) askAboutUnscreened(ctx context.Context, files []journal.File) error {
	if len(a.place.Rules.Input) == 0 {
		return nil
	}
	var names []any
	for _, f := range files {
		names = append(names, f.Name)
	}
	rule := a.place.Rules.Input[0].Source
	why := fmt.Sprintf("The input of %s has a picture or a PDF, which its guard (%s) cannot read", a.def.Name, rule)
	answer, err := durable.Ask(ctx, a.scope.Sub("input").Sub("files"), journal.Request{
		Kind:    journal.Approval,
		Summary: why + ". May it pass?",
		Context: journal.Context{Step: a.scope.Key(), Agent: a.def.Name, Rule: rule, Text: expr.Text(names)},
	})
	if err == nil && answer.Option != journal.OptionApprove {
		return a.failure(journal.FailGuard, why+", and a person denied it")
	}
	return err
}

// showFiles puts the files of the call at s into its result, or says there why
// the model does not get them. Either way the result names them, so that the
// agent can pass them on.
func (a *session) showFiles(ctx context.Context, s durable.Scope, files []journal.File, result *model.Result) error {
	if len(files) == 0 {
		return nil
	}
	parts, err := a.gate.Load(ctx, files)
	if err != nil {
		return err
	}
	// The answer depends on today's settings, so it is stored.
	refusal, err := durable.Decide(ctx, s.Sub("files"), func() (string, error) { return a.refusesFiles(ctx, parts), ctx.Err() })
	if err != nil {
		return err
	}
	for _, f := range files {
		reference, _ := plainjson.Marshal(f) // it has only strings
		result.Text += "\nFile: " + string(reference)
	}
	if refusal == "" {
		result.Parts = parts
		return nil
	}
	result.Text += "\nYou are not shown it: " + refusal
	s.Note(record.Note{Kind: record.NoteDenied, Agent: a.def.Name, Message: refusal})
	return nil
}

// refusesFiles returns why these files cannot join the conversation, or "".
func (a *session) refusesFiles(ctx context.Context, parts []model.Part) string {
	if guards := a.place.Rules.Input; len(guards) > 0 {
		return fmt.Sprintf("%s cannot be shown %s: its input guard (%s) cannot read a picture or a PDF", a.def.Name, parts[0].Name, guards[0].Source)
	}
	all := slices.Concat(a.conversation.Files(), meter.FilesOf(a.next), parts)
	if err := a.meter.Pool.CheckFiles(ctx, a.def.Models, all); err != nil {
		return err.Error()
	}
	return ""
}
