package eval

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/app/eval/playback"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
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
	if said := m.Shared + m.Text; said != "" {
		b.WriteString("[user]\n" + said)
	}
	return b.String()
}
