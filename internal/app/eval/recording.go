package eval

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/app/eval/playback"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// A recording is all that the world told a run, by position.
type recording struct {
	Run        string              `json:"run"`
	Conditions playback.Conditions `json:"conditions"`
	Tools      []record.ToolSpec   `json:"tools,omitempty"`
	// Turns are in the order in which they began. Each is its last attempt.
	Turns []*turn `json:"turns"`
	// Calls and Answers hold every attempt, in order.
	Calls   []*call  `json:"calls,omitempty"`
	Answers []answer `json:"answers,omitempty"`
}

// A turn is one request to a model, and its reply.
type turn struct {
	Key journal.Key `json:"key"`
	// Told is what the request added to its conversation, masked. Hash is the
	// digest of that before masking. If Hash is empty, any request will do.
	Told text   `json:"told"`
	Hash string `json:"hash"`

	Say   text         `json:"say,omitempty"`
	Calls []model.Call `json:"calls,omitempty"`
	Stop  model.Stop   `json:"stop,omitempty"`
	Usage *model.Usage `json:"usage,omitempty"`
	Error *modelError  `json:"error,omitempty"`

	// exact says that a replay makes the very request that the journal has. Format 1
	// did not store all of a request.
	exact bool
}

type modelError struct {
	Class   model.Class `json:"class"`
	Message string      `json:"message"`
}

func (t *turn) reply() (model.Reply, error) {
	if e := t.Error; e != nil {
		class := e.Class
		if class.Transient() { // its retries have been made
			class = model.Rejected
		}
		return model.Reply{}, &model.Error{Class: class, Message: e.Message, Unbilled: true}
	}
	calls := slices.Clone(t.Calls)
	for i := range calls {
		calls[i].Args = compact(calls[i].Args)
	}
	return model.Reply{Message: model.Message{Role: model.Assistant, Text: string(t.Say), Calls: calls}, Stop: t.Stop, Usage: t.Usage}, nil
}

// A call is one attempt at a tool call or an undo.
type call struct {
	Key     journal.Key     `json:"key"`
	Tool    string          `json:"tool"`
	Args    json.RawMessage `json:"args"`
	Undo    bool            `json:"undo,omitempty"`
	Result  text            `json:"result"`
	Failed  bool            `json:"failed,omitempty"`
	Unknown bool            `json:"unknown,omitempty"`
	Wrote   fileSet         `json:"wrote,omitempty"`
}

func (c *call) played() playback.Result {
	return playback.Result{Text: string(c.Result), Failed: c.Failed, Unknown: c.Unknown, Files: c.Wrote}
}

// An answer is what a person said to a request.
type answer struct {
	Key    journal.Key         `json:"key"`
	Kind   journal.RequestKind `json:"kind"`
	Tool   string              `json:"tool,omitempty"`
	Option string              `json:"option"`
	Text   string              `json:"text,omitempty"`
	Args   json.RawMessage     `json:"args,omitempty"`
	Lapsed bool                `json:"lapsed,omitempty"`
}

// compact undoes the indentation of a saved file.
func compact(data json.RawMessage) json.RawMessage {
	var b bytes.Buffer
	if json.Compact(&b, data) != nil {
		return data
	}
	return b.Bytes()
}

// A recorder folds a run's events into a recording.
type recorder struct {
	recording
	playback.Capture
	turns   map[journal.Key]*turn
	calls   map[journal.Key]*call
	pending map[journal.Key]journal.Request
}

// newRecording returns the masked recording of a run, whose unpacked events these are.
func newRecording(ctx context.Context, store journal.Store, run string, c playback.Capture, events []journal.Event) (*recording, error) {
	r := recorder{recording: recording{Run: run, Conditions: c.Conditions, Tools: c.Tools, Turns: []*turn{}}, Capture: c,
		turns: map[journal.Key]*turn{}, calls: map[journal.Key]*call{}, pending: map[journal.Key]journal.Request{}}
	for _, e := range events {
		var err error
		switch {
		case e.Op == journal.Model:
			err = r.model(e)
		case e.Op == journal.Tool, e.Op == journal.Undo:
			err = r.tool(e)
		case e.Kind == journal.Asked:
			r.pending[e.Key], err = journal.Decode[journal.Request](e)
		case e.Kind == journal.Answered:
			var a journal.Answer
			a, err = journal.Decode[journal.Answer](e)
			r.Answers = append(r.Answers, answer{e.Key, r.pending[e.Key].Kind, r.pending[e.Key].Context.Tool, a.Option, a.Text, a.Args, a.Lapsed})
		}
		if err != nil {
			return nil, err
		}
	}
	r.mask(c.Mask)
	return &r.recording, r.addRequests(ctx, store)
}

// addRequests gives each turn what its model was told.
func (r *recorder) addRequests(ctx context.Context, store journal.Store) error {
	trace, err := journal.TraceOf(ctx, store, r.Run)
	if err != nil {
		return err
	}
	for span := range trace.Root.All() {
		if span.Kind != journal.AgentSpan {
			continue
		}
		requests, err := trace.Requests(ctx, store, span)
		if err != nil {
			return err
		}
		for _, request := range requests {
			request.Model = r.Models[request.Agent]
			now := told(&request)
			t := r.turns[journal.Key(request.Key)]
			if t == nil {
				return refusef("run %s has just been resumed\n  Add it once it has ended", r.Run)
			}
			t.Told = text(r.Mask(now))
			if t.exact {
				t.Hash = digest.Of([]byte(now))
			}
		}
	}
	return nil
}

func (r *recorder) model(e journal.Event) error {
	t := r.turns[e.Key]
	if t == nil {
		t = new(turn)
		r.turns[e.Key] = t
		r.Turns = append(r.Turns, t)
	}
	if e.Kind == journal.Started {
		intent, err := journal.Decode[record.ModelIntent](e)
		*t = turn{Key: e.Key, exact: intent.Told != nil, Error: &modelError{model.Rejected, "the call was interrupted"}}
		return err
	}
	out, err := journal.Decode[record.Outcome[record.ModelResult]](e)
	res := out.Value
	switch {
	case out.Error != nil:
		t.Error = &modelError{model.Class(out.Error.Kind), out.Error.Message}
		if t.Error.Class == model.TooLong { // as a failure, it is the server that cut the prompt
			t.Error.Class = model.Rejected
		}
	case res.TooLong != "":
		t.Error = &modelError{model.TooLong, res.TooLong}
	default:
		t.Say = text(res.Message.Text)
		t.Calls = res.Message.Calls
		t.Stop = res.Stop
		t.Usage = res.Usage
		t.Error = nil
	}
	return err
}

func (r *recorder) tool(e journal.Event) error {
	if e.Kind == journal.Started {
		intent, err := journal.Decode[record.ToolIntent](e)
		delete(r.calls, e.Key)
		// Delegates and skills are definitions, which a replay takes as they are today.
		if !intent.Decision.Runs() || intent.Reach == "agent" || intent.Reach == "skill" {
			return err
		}
		c := &call{Key: e.Key, Tool: intent.Tool, Args: intent.Args, Undo: e.Op == journal.Undo,
			Result: "Convoke was stopped while it ran.", Failed: true, Unknown: true}
		// An attempt that never finished matters only if a person had to say what came of it.
		r.calls[e.Key] = c
		if intent.Reach == "outside" && intent.Risk != tool.Read {
			r.Calls = append(r.Calls, c)
		}
		return err
	}
	c := r.calls[e.Key]
	if c == nil {
		return nil
	}
	out, err := journal.Decode[record.Outcome[record.ToolResult]](e)
	c.Result = text(out.Value.Text)
	c.Failed = out.Value.Failed
	c.Wrote = r.Wrote[e.Seq]
	c.Unknown = out.Error != nil && out.Error.Kind == journal.FailUnknown
	if !slices.Contains(r.Calls, c) {
		r.Calls = append(r.Calls, c)
	}
	return err
}

// mask hides the secrets in what the models and their tools' servers wrote,
// which the journal holds as it came. A replay passes on the mask where the run
// passed on the secret, so no request after the first secret is exact.
func (r *recording) mask(mask func(string) string) {
	var changed bool
	hide := func(s string) string {
		masked := mask(s)
		changed = changed || masked != s
		return masked
	}
	hideJSON := func(data *json.RawMessage) {
		var value any
		dec := json.NewDecoder(bytes.NewReader(*data))
		dec.UseNumber()
		if dec.Decode(&value) != nil {
			return
		}
		before := asText(value)
		if after := asText(mapStrings(value, hide)); after != before {
			*data = []byte(after)
		}
	}
	for i := range r.Tools {
		hideJSON(&r.Tools[i].Args)
	}
	for _, t := range r.Turns {
		t.exact = t.exact && !changed
		t.Say = text(hide(string(t.Say)))
		for i := range t.Calls {
			hideJSON(&t.Calls[i].Args)
		}
	}
	for _, c := range r.Calls {
		hideJSON(&c.Args)
	}
}

// told returns what a request adds to its conversation. The rest of it is
// earlier requests and their replies, which have been compared already.
func told(r *model.Request) string {
	var b strings.Builder
	if len(r.Messages) == 1 {
		fmt.Fprintf(&b, "[agent %s, on %s]\n%s\n", r.Agent, r.Model, r.System)
		for _, t := range r.Tools {
			fmt.Fprintf(&b, "[tool %s] %s %s\n", t.Name, t.Description, compact(t.Args))
		}
	}
	if r.NoTools {
		b.WriteString("[no more tools]\n")
	}
	b.WriteString(newest(r))
	return b.String()
}

// newest returns the text of a request's last message.
func newest(r *model.Request) string {
	var b strings.Builder
	m := r.Messages[len(r.Messages)-1]
	for _, res := range m.Results {
		fmt.Fprintf(&b, "[result]\n%s\n", res.Text)
	}
	if said := cmp.Or(m.Shared, m.Text); said != "" {
		b.WriteString("[user]\n" + m.Shared + m.Text)
	}
	return b.String()
}
