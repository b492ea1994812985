package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/engine/meter"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

const instructionsRule = "This is the project's %s. Follow it, except where your prompt or your task says otherwise. " +
	"A folder may have such a file of its own, which holds for the files there.\n"

// instruct gives an intent its system prompt.
func (a *session) instruct(ctx context.Context, intent *record.AgentIntent) error {
	own, err := a.ownPrompt()
	if err != nil {
		return a.failure(journal.FailExpression, fmt.Sprintf("the prompt of %s: %v", a.def.Name, err))
	}
	name, content, err := a.projectInstructions(ctx)
	if err != nil {
		return err
	}
	if name != "" {
		room := maxResult
		if intent.Window > 0 {
			room = min(room, meter.Bytes(intent.Window)/5)
		}
		content = expr.Text(gate.Redacted(a.place.Rules.Input, a.gate.Masker.Text(content)))
		content = fmt.Sprintf(instructionsRule, name) + block("instructions", text.Head(content, room))
	}
	intent.Instructions = name
	intent.System = a.systemPrompt(own, content)
	return nil
}

// ownPrompt returns the agent's prompt, with its expressions filled in. They see
// the input as the model will: with its masks, and those of the input guards.
func (a *session) ownPrompt() (string, error) {
	if a.def.Template == nil {
		return a.def.Prompt, nil
	}
	value, err := a.def.Template.Eval(map[string]any{
		"input": gate.Redacted(a.place.Rules.Input, a.task.Input),
		"run":   map[string]any{"started": a.started},
	})
	return expr.Text(value), err
}

// projectInstructions returns the file that the project has written for agents, or
// no name if there is none for this one. It is read from the base, so that neither
// a change under review nor another agent's edit rewrites it. A judge has the
// house rules of its brief instead.
func (a *session) projectInstructions(ctx context.Context) (name, content string, err error) {
	if a.task.Judge || a.place.Workspace == nil || !slices.ContainsFunc(a.toolset.tools, worksOnFiles) {
		return "", "", nil
	}
	files, err := a.place.Workspace.BaseFiles(ctx)
	if err != nil {
		return "", "", err
	}
	for _, name := range []string{"AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "agents.md", "claude.md"} {
		data, err := files.ReadFile(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, workspace.ErrNotFile) {
			return "", "", err
		}
		content := strings.TrimSpace(strings.ReplaceAll(text.Decode(data), "\r\n", "\n"))
		if content != "" {
			return name, strings.ToValidUTF8(content, "\uFFFD"), nil
		}
	}
	return "", "", nil
}

func worksOnFiles(t *gate.Tool) bool {
	return t.Reach == tools.Tree || t.Reach == tools.Edit || t.Reach == tools.Sandbox
}
