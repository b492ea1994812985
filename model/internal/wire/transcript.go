package wire

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/internal/provider/dialect"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/model/internal/schema"
)

// A Transcript is the encoded messages of a conversation, kept in its [model.Memo].
// An SDK encodes each message once, and every later request reuses those bytes.
type Transcript struct {
	dialect.Features
	author   string // whom it is for
	retold   bool   // calls and results are written as text
	aliases  map[string]schema.Aliases
	envelope *Envelope // of the latest request

	buffer []byte    // the body so far, which ends inside the array of messages
	newest int       // the offset of the last item in it
	count  int       // of the messages in it
	long   longTexts // of the message that is being added
	err    error

	// The offsets at which a cache mark may be added to a block, or zero.
	system, shared, previous, latest int
}

// encode returns the body of r, and encodes only the messages that its memo lacks.
// The body lasts until the memo is used again.
func (s *Server) encode(r *model.Request, a ability) (*Transcript, []byte, error) {
	t, err := s.transcript(r, a)
	if err != nil {
		return nil, nil, err
	}
	t.makeRoom(r.Messages[t.count:])
	for _, m := range r.Messages[t.count:] {
		if m.Role == model.User {
			t.previous = t.latest
		}
		s.api.Message(t, t.long.setAside(t.fit(m)))
	}
	t.count = len(r.Messages)
	if r.Memo != nil {
		r.Memo.Value = t
	}
	return t, t.body(r), t.err
}

// transcript returns the one in the memo of r if that still serves, or else a new one.
func (s *Server) transcript(r *model.Request, a ability) (*Transcript, error) {
	var t *Transcript
	if r.Memo != nil {
		t, _ = r.Memo.Value.(*Transcript)
	}
	author := s.author(r.Model)
	usable := t != nil && t.author == author && t.Features == a.Features && t.count <= len(r.Messages)
	e, err := s.envelopes.get(s.api, keyOf(r, a, cacheKeyOf(r, a.Features)), r.Tools)
	if err != nil {
		return nil, err
	}
	retold := len(e.Tools) == 0 && !a.Has(dialect.ToolHistory)
	if !usable || t.retold != retold || t.envelope.System != e.System {
		t = new(e.opening)
		t.author = author
		t.retold = retold
		return t, nil
	}
	if t.count == len(r.Messages) || r.Messages[t.count].Role != model.Assistant {
		// The last request got no reply, so its body may still be on its way out.
		t.buffer = slices.Clip(t.buffer)
	}
	t.envelope = e
	return t, nil
}

// openingOf returns the transcript with which every conversation under e begins.
func openingOf(api API, e *Envelope, messages string) Transcript {
	t := Transcript{Features: e.Features, aliases: e.aliases, envelope: e}
	t.buffer = fmt.Appendf(nil, `{%q:[`, messages)
	if e.System != "" {
		api.System(&t, e.System)
	}
	t.buffer = slices.Clip(t.buffer) // so that each conversation appends to a copy
	return t
}

// makeRoom allocates at most once for these messages and the end of a body.
func (t *Transcript) makeRoom(messages []model.Message) {
	const framing = 128
	size := 0
	for _, m := range messages {
		size += len(m.Shared) + len(m.Text) + framing*(1+len(m.Calls))
		for _, r := range m.Results {
			size += len(r.Text) + framing
		}
	}
	t.buffer = slices.Grow(t.buffer, size+size/8+len(t.envelope.encoded)+framing)
}

// fit returns m as the server takes it.
func (t *Transcript) fit(m model.Message) model.Message {
	if !t.Has(dialect.PDF) {
		t.refuseDocuments(m.Parts)
		for _, r := range m.Results {
			t.refuseDocuments(r.Parts)
		}
	}
	if t.retold {
		return retell(m)
	}
	if len(t.aliases) > 0 {
		m.Calls = slices.Clone(m.Calls)
		for i, c := range m.Calls {
			m.Calls[i].Args = t.aliases[c.Name].Apply(c.Args)
		}
	}
	return m
}

func (t *Transcript) refuseDocuments(parts []model.Part) {
	for _, p := range parts {
		if p.Type == model.PDF && t.err == nil {
			t.err = fmt.Errorf("this server reads no PDF, such as %s. Give it the text or pictures of the pages, or use another model", FileName(p))
		}
	}
}

// retell returns m with its calls and results as text.
func retell(m model.Message) model.Message {
	var paragraphs []string
	var parts []model.Part
	for _, r := range m.Results {
		paragraphs = append(paragraphs, "The tool answered:\n"+Outcome(r))
		parts = append(parts, r.Parts...)
	}
	if !Blank(m.Text) {
		paragraphs = append(paragraphs, m.Text)
	}
	for _, c := range m.Calls {
		paragraphs = append(paragraphs, "I called "+Name(c.Name)+" with "+Args(c))
	}
	return model.Message{Role: m.Role, Shared: m.Shared, Text: strings.Join(paragraphs, "\n\n"), Parts: append(parts, m.Parts...)}
}

// Add appends one item to the array of messages.
func (t *Transcript) Add(item json.Marshaler) {
	data, err := item.MarshalJSON()
	t.err = cmp.Or(t.err, err)
	if t.newest > 0 {
		t.buffer = append(t.buffer, ',')
	}
	t.newest = len(t.buffer)
	t.buffer = t.long.appendWhole(t.buffer, data)
}

// AddSystem is [Transcript.Add] for the item that holds the system prompt.
func (t *Transcript) AddSystem(item json.Marshaler) {
	t.Add(item)
	_, t.system = t.blockEnds()
}

// AddInput is [Transcript.Add] for an item that holds the user's text or results.
// shared says that its first block is a message's shared text.
func (t *Transcript) AddInput(item json.Marshaler, shared bool) {
	t.Add(item)
	first, last := t.blockEnds()
	t.latest = cmp.Or(last, t.latest)
	if shared {
		t.shared = first
	}
}

// blockEnds returns the offsets of the braces that close the first and the last
// block in the newest item's content, if the server takes cache marks.
func (t *Transcript) blockEnds() (first, last int) {
	if !t.Has(dialect.CacheControl | dialect.CacheBreakpoint) {
		return 0, 0
	}
	for _, block := range gjson.GetBytes(t.buffer[t.newest:], "content").ForEach {
		if block.IsObject() {
			last = t.newest + block.Index + len(block.Raw) - 1
			first = cmp.Or(first, last)
		}
	}
	return first, last
}

// marks returns the server's cache mark, and the sorted offsets at which it belongs.
// Marks move from turn to turn, so they are added to bytes that are already encoded.
//
// Anthropic's go at the ends of the four prefixes that are worth caching: the system
// prompt, the shared text, the previous request and this one. The previous one is
// there because a provider looks only a few blocks back from a mark.
//
// A final turn, in which no tool can be called, is not worth the price of writing
// it. It cannot read the earlier turns either, since its new tool choice
// invalidates them, and their marks would only pay to write them again.
func (t *Transcript) marks(r *model.Request) (mark string, offsets []int) {
	mark = `,"cache_control":{"type":"ephemeral"}`
	offsets = []int{t.system, t.shared, t.previous, t.latest}
	switch final := r.NoTools || len(r.Tools) == 0; {
	case t.Has(dialect.CacheBreakpoint):
		mark = `,"prompt_cache_breakpoint":{"mode":"explicit"}`
		offsets = []int{t.shared}
	case final && t.previous > 0:
		offsets = offsets[:1]
	case final:
		offsets = offsets[:2]
	}
	slices.Sort(offsets)
	return mark, slices.DeleteFunc(slices.Compact(offsets), func(at int) bool { return at == 0 })
}

// body returns the messages with their cache marks, and then the envelope's fields.
// Without marks the messages are not copied.
func (t *Transcript) body(r *model.Request) []byte {
	body := t.buffer
	if mark, offsets := t.marks(r); len(offsets) > 0 {
		body = make([]byte, 0, len(t.buffer)+len(mark)*len(offsets)+len(t.envelope.encoded)+1)
		from := 0
		for _, at := range offsets {
			body = append(body, t.buffer[from:at]...)
			body = append(body, mark...)
			from = at
		}
		body = append(body, t.buffer[from:]...)
	}
	body = append(body, "],"...)
	return append(body, t.envelope.encoded[len("{"):]...)
}
