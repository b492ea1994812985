package record

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/model"
)

// Told is what one model call added to its agent's conversation. Text that an
// earlier event holds is quoted and not stored again, so most of a Told is
// references. The journal's Trace.Requests puts the text back.
//
// Its keys are relative to the agent, such as turn-2/call-1.
type Told struct {
	// After is the earlier call whose messages come first. It is empty if the
	// conversation starts here, as it does again after a compaction.
	After    Key           `json:"after,omitempty"`
	Messages []ToldMessage `json:"messages"`
	// NoTools asks for a final reply, and Prose for one without the output's schema.
	NoTools bool `json:"no_tools,omitempty"`
	Prose   bool `json:"prose,omitempty"`
}

// A ToldMessage is a [model.Message] whose texts are in pieces.
type ToldMessage struct {
	// Reply is the model call whose reply this is. Then nothing else is set.
	Reply   Key          `json:"reply,omitempty"`
	Role    model.Role   `json:"role,omitempty"`
	Results []ToldResult `json:"results,omitempty"`
	Shared  []Piece      `json:"shared,omitempty"`
	Text    []Piece      `json:"text,omitempty"`
	Files   []File       `json:"files,omitempty"`
}

// A ToldResult is a [model.Result] whose text is in pieces.
type ToldResult struct {
	ID     string  `json:"id"`
	Text   []Piece `json:"text"`
	Files  []File  `json:"files,omitempty"`
	Failed bool    `json:"failed,omitempty"`
}

// A Piece is a part of a text. One of its fields is set.
type Piece struct {
	// Text is new to the journal, such as a request to repair a reply.
	Text string `json:"text,omitempty"`
	// Input quotes a field of the agent's input.
	Input string `json:"input,omitempty"`
	// Output quotes a tool's result, a model's reply, a delegate's output or a
	// person's answer.
	Output Key `json:"output,omitempty"`
}

// Field returns one field of the agent's input: a string as it is, and anything
// else as JSON.
func (i AgentIntent) Field(name string) string {
	return textOf(gjson.GetBytes(i.Input, gjson.Escape(name)))
}

func textOf(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Raw
}

// OfferedTools returns the list of tools that the agent's model was given. Format 1
// did not store it, and then it is empty.
func (i AgentIntent) OfferedTools() ([]model.Tool, error) {
	var offered []model.Tool
	var specs []ToolSpec
	err := cmp.Or(
		json.Unmarshal([]byte(cmp.Or(i.Offered, "null")), &offered),
		json.Unmarshal([]byte(cmp.Or(i.Tools, "null")), &specs),
	)
	for _, s := range specs {
		name := cmp.Or(s.Wire, s.Name)
		at := slices.IndexFunc(offered, func(t model.Tool) bool { return t.Name == name })
		if at >= 0 {
			offered[at] = model.Tool{Name: name, Description: s.Description, Args: s.Args}
		}
	}
	return offered, err
}
