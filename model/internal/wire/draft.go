package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/model"
)

// A Draft is a reply while it arrives.
type Draft struct {
	// Limit is the most output tokens that the request asked for, or zero.
	Limit int
	// EndsAtEOF says that the protocol ends with [DONE], or else with the
	// stream once Stop is set.
	EndsAtEOF bool

	Began   bool // the model has started to write
	Done    bool // the final event has arrived
	Failure gjson.Result
	Stop    model.Stop
	Reason  string // for a refusal
	Usage   model.Usage

	blocks []*Block
	size   int
	onText func(string)
	shown  bool
	called bool // the server says that the model stopped to call a tool
}

// Show hands a piece of the reply's text to the caller. Of a reply that shows no
// piece, the caller is handed the whole text at the end.
func (d *Draft) Show(piece string) {
	if d.onText != nil && piece != "" {
		d.shown = true
		d.onText(valid(piece))
	}
}

// A Block is one part of a [Draft].
type Block struct {
	Part
	CallID, Name string
	// Body is the text, or a call's arguments.
	Body []byte
}

// Add appends an empty block.
func (d *Draft) Add(kind Kind) *Block {
	const overhead = 256
	b := &Block{Part: Part{Kind: kind}}
	d.blocks, d.size, d.Began = append(d.blocks, b), d.size+overhead, true
	return b
}

// Write adds s to the body of b.
func (d *Draft) Write(b *Block, s string) {
	b.Body = append(b.Body, s...)
	d.size += len(s)
}

// Seal sets the signature of b.
func (d *Draft) Seal(b *Block, s string) {
	b.Seal = s
	d.size += len(s)
}

// Label gives b the id and name of its call, unless it has them.
func (d *Draft) Label(b *Block, id, name string) {
	d.size -= len(b.CallID) + len(b.Name)
	b.CallID, b.Name = cmp.Or(b.CallID, id), cmp.Or(b.Name, name)
	d.size += len(b.CallID) + len(b.Name)
}

// Arguments returns a call's arguments, which some servers send as an object
// instead of a string.
func Arguments(v gjson.Result) string {
	if v.Type == gjson.JSON {
		return v.Raw
	}
	return v.String()
}

// Tokens reads a count that is safe to compute with.
func Tokens(v gjson.Result) int { return int(min(max(v.Float(), 0), 1e8)) }

func (d *Draft) reply(r *model.Request, t *Transcript) model.Reply {
	reply := model.Reply{Message: model.Message{Role: model.Assistant}, Stop: cmp.Or(d.Stop, model.Finished)}
	if reply.Stop == model.Refusal {
		reply.Reason = excerpt(d.Reason)
	}
	// Servers that do not count report zeros.
	if d.Usage.Prompt() > 0 && (d.Usage.Output > 0 || d.size == 0) {
		reply.Usage = &d.Usage
	}
	m := &reply.Message
	var text strings.Builder
	var parts []Part
	for i, b := range d.blocks {
		body := valid(string(b.Body))
		switch b.Kind {
		case Text:
			b.Size = len(body)
			text.WriteString(body)
		case Call:
			cut := reply.Stop != model.Finished && i == len(d.blocks)-1
			call := newCall(b, body, cut)
			call.Args = t.aliases[call.Name].Restore(call.Args)
			if isCopy(call, m.Calls) {
				continue
			}
			m.Calls = append(m.Calls, call)
		case Thought:
			b.Data = body
		}
		parts = append(parts, b.Part)
	}
	if strings.TrimSpace(text.String()) != "" {
		m.Text = text.String()
	}
	if !d.shown {
		d.Show(m.Text)
	}
	nameCalls(m.Calls, r.Messages)
	if (m.Text != "" || len(m.Calls) > 0) && slices.ContainsFunc(parts, Part.native) {
		data, _ := json.Marshal(parts) // only strings and numbers
		m.Native = &model.Native{Author: t.author, Data: data}
	}
	return reply
}

// valid returns s as it will be once it is stored.
func valid(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

func newCall(b *Block, args string, cut bool) model.Call {
	call := model.Call{ID: valid(b.CallID), Name: valid(b.Name), Args: json.RawMessage("{}")}
	switch args = strings.TrimSpace(args); {
	case args == "" || args == "null":
		call.Malformed = cut
	case args[0] == '{' && json.Valid([]byte(args)):
		call.Args = json.RawMessage(args)
	case args[0] == '{' && json.Valid([]byte(text.MendJSON(args))):
		call.Args = json.RawMessage(text.MendJSON(args))
	default:
		call.Malformed = true
	}
	return call
}

// isCopy reports whether a call repeats an earlier one, id and all, as some gateways'
// streams do. The model asked for it once, so it must not run twice.
func isCopy(call model.Call, earlier []model.Call) bool {
	return call.ID != "" && slices.ContainsFunc(earlier, func(e model.Call) bool {
		return e.ID == call.ID && e.Name == call.Name && bytes.Equal(e.Args, call.Args)
	})
}

// nameCalls gives each call an id that no other in the conversation has.
func nameCalls(calls []model.Call, history []model.Message) {
	if len(calls) == 0 {
		return
	}
	taken := map[string]bool{"": true}
	for _, m := range history {
		for _, c := range m.Calls {
			taken[c.ID] = true
		}
	}
	for i := range calls {
		for taken[calls[i].ID] {
			calls[i].ID = ID(fmt.Sprint(len(history), " ", i, " ", calls[i].ID))
		}
		taken[calls[i].ID] = true
	}
}
