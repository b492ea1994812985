// Package a2a calls a remote agent as a tool, over JSON-RPC in version 1 of
// the Agent2Agent protocol.
package a2a

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/tool"
)

const (
	timeout = 30 * time.Minute
	// The pause between two polls of a task doubles from firstPause to lastPause.
	firstPause = 20 * time.Millisecond
	lastPause  = 2 * time.Second
	// maxFailedPolls is how many polls in a row may fail.
	maxFailedPolls = 8
)

// A Question is the error of a call whose agent wants to know more.
type Question struct{ Agent, Text string }

func (q *Question) Error() string { return q.Agent + " asks: " + q.Text }

// TokenEnv names the variable that holds the bearer token for an agent, if it
// needs one: A2A_TOKEN_LOG_READER for log-reader.
func TokenEnv(name string) string {
	return "A2A_TOKEN_" + strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper(name))
}

// Tool returns the agent at url, which is its base or its card. The tool sends
// its arguments, waits for the task, and returns its data as JSON or else its
// text. It counts as an outside write, since nobody knows what the agent does.
func Tool(name, url string, getenv func(string) string) tools.Tool {
	return tools.Tool{
		Spec: tool.Spec{Name: tools.RemoteAgent + name, Description: "Ask the remote agent " + name + ".",
			Args: json.RawMessage(`{"type":"object"}`), Risk: tool.Write, Timeout: timeout},
		Reach:   tools.Outside,
		Preview: func(tool.Call) string { return "send to the agent at " + url },
		Run: func(ctx context.Context, c tools.Call) (string, error) {
			r, err := connect(ctx, name, url, getenv(TokenEnv(name)))
			if err != nil {
				return "", fmt.Errorf("%w: the card of %s: %w", tool.ErrUnavailable, name, err)
			}
			return r.call(ctx, c.Call)
		},
	}
}

func (r *remote) call(ctx context.Context, c tool.Call) (string, error) {
	sent, err := r.rpc.SendMessage(ctx, nil, &a2a.SendMessageRequest{
		Tenant:  r.tenant,
		Config:  &a2a.SendMessageConfig{ReturnImmediately: true},
		Message: &a2a.Message{ID: digest.Of([]byte(c.Key)), Role: a2a.MessageRoleUser, Parts: a2a.ContentParts{inputPart(c.Args, r.takesData)}},
	})
	switch sent := sent.(type) {
	case *a2a.Message:
		return result(sent.Parts)
	case *a2a.Task:
		return r.await(ctx, sent)
	}
	if turnedDown(err) {
		return "", fmt.Errorf("%s: %w", r.name, err)
	}
	return "", fmt.Errorf("%w: %s: %w", tool.ErrUnknown, r.name, err)
}

// inputPart puts an agent's input in the form that the remote agent reads. A
// bare task is always text, since only Convoke knows that field.
func inputPart(args json.RawMessage, takesData bool) *a2a.Part {
	var fields map[string]string
	if json.Unmarshal(args, &fields) == nil && len(fields) == 1 {
		for name, text := range fields {
			if name == "task" || !takesData {
				return a2a.NewTextPart(text)
			}
		}
	}
	if takesData {
		return a2a.NewDataPart(args)
	}
	return a2a.NewTextPart(string(args))
}

// await polls a task until it has an outcome. One that waits for an
// authorisation may get it on its own side, and so is still under way.
func (r *remote) await(ctx context.Context, task *a2a.Task) (string, error) {
	id := task.ID
	failures := 0
	for pause := firstPause; !task.Status.State.Terminal() && task.Status.State != a2a.TaskStateInputRequired; pause = min(2*pause, lastPause) {
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		next, err := r.rpc.GetTask(ctx, nil, &a2a.GetTaskRequest{Tenant: r.tenant, ID: id, HistoryLength: new(0)})
		if err == nil {
			task = next
			failures = 0
			continue
		}
		failures++
		if failures == maxFailedPolls || ctx.Err() != nil {
			return "", fmt.Errorf("%w: %s was last seen with task %s in %s: %w", tool.ErrUnknown, r.name, id, task.Status.State, err)
		}
	}
	return r.outcome(task)
}

func (r *remote) outcome(task *a2a.Task) (string, error) {
	var said, made a2a.ContentParts
	if m := task.Status.Message; m != nil {
		said = m.Parts
	}
	for _, a := range task.Artifacts {
		if a != nil && r.streams {
			made = append(made, joinChunks(a.Parts)...)
		} else if a != nil {
			made = append(made, a.Parts...)
		}
	}
	switch state := task.Status.State; {
	case state == a2a.TaskStateInputRequired:
		return "", &Question{r.name, textOf(said)}
	case state != a2a.TaskStateCompleted:
		return "", fmt.Errorf("%s ended task %s in %s: %s", r.name, task.ID, state, textOf(said))
	case len(made) > 0:
		return result(made)
	}
	return result(said)
}

// joinChunks makes one part of each run of texts. An agent that streams an artifact
// stores each chunk as a part, and a chunk can end inside a word or a number.
func joinChunks(parts a2a.ContentParts) (joined a2a.ContentParts) {
	var run strings.Builder
	endRun := func() {
		if run.Len() > 0 {
			joined = append(joined, a2a.NewTextPart(run.String()))
			run.Reset()
		}
	}
	for _, p := range parts {
		if p == nil {
			continue
		}
		if chunk, isText := p.Content.(a2a.Text); isText {
			run.WriteString(string(chunk))
			continue
		}
		endRun()
		joined = append(joined, p)
	}
	endRun()
	return joined
}

// result returns the data among parts, as a list if there are several, or else their text.
func result(parts a2a.ContentParts) (string, error) {
	var values []any
	for _, p := range parts {
		if p != nil && p.Data() != nil {
			values = append(values, p.Data())
		}
	}
	if len(values) == 0 {
		return textOf(parts), nil
	}
	if err := text.CheckExact(values); err != nil {
		// The agent has done its work, so a person must look up its result.
		return "", fmt.Errorf("%w: in the answer, %w", tool.ErrUnknown, err)
	}
	var value any = values
	if len(values) == 1 {
		value = values[0]
	}
	data, err := plainjson.Marshal(value)
	return string(data), err
}

// textOf joins the text of parts. A file is named, and never fetched.
func textOf(parts a2a.ContentParts) string {
	var lines []string
	for _, p := range parts {
		if p == nil {
			continue
		}
		switch content := p.Content.(type) {
		case a2a.Text:
			lines = append(lines, string(content))
		case a2a.URL:
			lines = append(lines, fmt.Sprintf("[file %q at %s]", p.Filename, content))
		case a2a.Raw:
			lines = append(lines, fmt.Sprintf("[file %q of %d bytes is not shown]", p.Filename, len(content)))
		}
	}
	return strings.Join(lines, "\n")
}

// turnedDown reports whether err proves that the agent did not take a message.
func turnedDown(err error) bool {
	return errors.As(err, new(refusal)) || slices.ContainsFunc([]error{
		a2a.ErrParseError, a2a.ErrInvalidRequest, a2a.ErrMethodNotFound, a2a.ErrInvalidParams,
		a2a.ErrUnsupportedOperation, a2a.ErrUnsupportedContentType, a2a.ErrExtensionSupportRequired,
		a2a.ErrVersionNotSupported, a2a.ErrUnauthenticated, a2a.ErrUnauthorized,
	}, func(target error) bool { return errors.Is(err, target) })
}
