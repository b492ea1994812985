package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/journal"
)

const mcpInstructions = `Each tool but the convoke_ ones starts a run of a workflow, and returns when that run is done, has failed or is waiting.
A waiting run lists requests. You may settle one of kind "question" with convoke_answer. Every other kind is for a person:
tell the user what it asks, and call convoke_wait once they have answered.`

// mcpEndpoint keeps no sessions, so any server of a fleet can take any call, and
// each call finds the workflows as they are now.
func (s *Server) mcpEndpoint(w http.ResponseWriter, r *http.Request, c caller) error {
	tools, err := mcpTools{s, c}.server(r.Context())
	if err != nil {
		return err
	}
	mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, &mcp.StreamableHTTPOptions{
		Stateless: true, PropagateRequestCancellation: true, MaxRequestBodyBytes: maxBody,
		DisableLocalhostProtection: true, // answersTo has checked the host
	}).ServeHTTP(w, r)
	return nil
}

// mcpTools are the tools of one calling model.
type mcpTools struct {
	s      *Server
	caller caller
}

// An action does what a tool call asks, and returns the run to wait for.
type action func(ctx context.Context, args json.RawMessage) (run string, err error)

func (t mcpTools) server(ctx context.Context) (*mcp.Server, error) {
	workflows, err := t.s.workflows(ctx)
	if err != nil {
		return nil, err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "convoke", Version: t.s.opts.Version},
		&mcp.ServerOptions{Instructions: mcpInstructions, Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}})
	add := func(name, description, schema string, act action) {
		server.AddTool(&mcp.Tool{Name: name, Description: description, InputSchema: objectSchema(schema)}, t.handler(act))
	}
	for name, w := range workflows {
		add(name, w.Description, string(w.Input), func(ctx context.Context, args json.RawMessage) (string, error) {
			return t.s.start(ctx, "", func(ctx context.Context) (string, error) { return t.s.rt.Start(ctx, name, inputOf(args), t.newID()) })
		})
	}
	const oneRun = `{"properties": {"run": {"type": "string"}}, "required": ["run"]}`
	add("convoke_wait", "Wait until a run is done, has failed or is waiting, and return its result. It continues a stopped run that you started.", oneRun, t.wait)
	add("convoke_cancel", "End a run that you started, for good.", oneRun, t.cancel)
	add("convoke_answer", `Answer a request of kind "question" from a run that you started, and wait for that run.`, `{"properties": {
		"request": {"type": "string", "description": "The request's id."},
		"option": {"type": "string", "description": "One of the request's options."},
		"text": {"type": "string", "description": "The reply, if the option is reply."}}, "required": ["request", "option"]}`, t.answer)
	if t.s.stdio {
		add("convoke_review", "Review the uncommitted change in this repository, or all since a revision. It collects the diff itself, and edits nothing.", `{"properties": {
			"base": {"type": "string", "description": "Review all since the merge base with this revision."},
			"paths": {"type": "array", "items": {"type": "string"}},
			"task": {"type": "string", "description": "What the change is for."}}}`, t.review)
	}
	return server, nil
}

// objectSchema says that a schema is of an object, as MCP requires. A contract
// from a file may leave that out.
func objectSchema(schema string) map[string]json.RawMessage {
	fields := map[string]json.RawMessage{}
	_ = json.Unmarshal([]byte(schema), &fields) // a schema that is no object has no keywords
	fields["type"] = json.RawMessage(`"object"`)
	return fields
}

func (t mcpTools) newID() engine.RunOption {
	return engine.WithID(t.caller.prefix() + strings.ToLower(rand.Text()[:12]))
}

func (t mcpTools) handler(act action) mcp.ToolHandler {
	return func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		out, err := t.call(ctx, call, act)
		if err != nil {
			return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: t.s.explain(err).Message}}}, nil
		}
		return out, nil
	}
}

// call does an action, and returns the result of its run once that is idle.
func (t mcpTools) call(ctx context.Context, call *mcp.CallToolRequest, act action) (*mcp.CallToolResult, error) {
	var res journal.Result
	run, err := act(ctx, call.Params.Arguments)
	if err == nil {
		res, err = t.s.await(ctx, run, progressOf(ctx, call))
	}
	// A call that was cancelled just before this one may have stopped the run under it.
	if err == nil && t.s.stdio && res.Status == journal.StatusStopped && res.Error == nil && t.caller.started(run) {
		t.s.queue.Dispatch(ctx, run)
		res, err = t.s.await(ctx, run, progressOf(ctx, call))
	}
	if ctx.Err() != nil && t.s.stdio {
		t.s.queue.interrupt(run)
	}
	if err != nil {
		return nil, err
	}
	data, err := plainjson.Marshal(withBudget(res))
	return &mcp.CallToolResult{
		IsError:           res.Status == journal.StatusFailed || res.Status == journal.StatusStopped,
		Content:           []mcp.Content{&mcp.TextContent{Text: string(data)}},
		StructuredContent: data,
	}, err
}

// progressOf returns what tells a caller how its run goes, or nil if it has not asked.
func progressOf(ctx context.Context, call *mcp.CallToolRequest) func(text string) error {
	token := call.Params.GetProgressToken()
	if token == nil {
		return nil
	}
	var count float64 // which must rise
	return func(text string) error {
		count++
		return call.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: count, Message: text})
	}
}

func (t mcpTools) wait(ctx context.Context, args json.RawMessage) (string, error) {
	var a struct{ Run string }
	if err := decode(bytes.NewReader(args), &a); err != nil {
		return "", err
	}
	if _, err := t.s.find(ctx, a.Run); err != nil || !t.caller.started(a.Run) {
		return a.Run, cmp.Or(t.caller.sees(a.Run), err)
	}
	// Over standard input and output, nothing else acts on a deadline.
	if _, err := t.s.rt.Lapse(ctx, a.Run, !t.s.stdio); err != nil {
		return "", err
	}
	return a.Run, t.s.dispatchIfStopped(ctx, a.Run)
}

func (t mcpTools) cancel(ctx context.Context, args json.RawMessage) (string, error) {
	var a struct{ Run string }
	if err := decode(bytes.NewReader(args), &a); err != nil {
		return "", err
	}
	if !t.caller.started(a.Run) {
		return "", refuse(http.StatusForbidden, "you did not start run %q", a.Run)
	}
	return a.Run, t.s.cancel(ctx, a.Run)
}

func (t mcpTools) answer(ctx context.Context, args json.RawMessage) (string, error) {
	var a struct{ Request, Option, Text string }
	if err := decode(bytes.NewReader(args), &a); err != nil {
		return "", err
	}
	by := "a model over MCP"
	if !t.s.stdio {
		by += " (token " + t.caller.name + ")"
	}
	return t.s.answerAsModel(ctx, t.caller, journal.Answer{Request: a.Request, Option: a.Option, Text: a.Text, By: by})
}

func (t mcpTools) review(ctx context.Context, args json.RawMessage) (string, error) {
	var a struct {
		Base, Task string
		Paths      []string
	}
	if len(args) > 0 {
		if err := decode(bytes.NewReader(args), &a); err != nil {
			return "", err
		}
	}
	return t.s.start(ctx, "", func(ctx context.Context) (string, error) {
		return t.s.rt.StartReview(ctx, engine.Review{Base: a.Base, Paths: a.Paths, Task: a.Task}, t.newID())
	})
}
