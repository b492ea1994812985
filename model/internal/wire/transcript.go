package wire

import (
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/model"
)

// JSON is a document under construction.
type JSON []byte

// Raw appends s as it is.
func (j *JSON) Raw(s string) *JSON {
	*j = append(*j, s...)
	return j
}

// Str appends s as a string.
func (j *JSON) Str(s string) *JSON {
	*j = gjson.AppendJSONString(*j, s)
	return j
}

// Int appends n.
func (j *JSON) Int(n int) *JSON {
	*j = strconv.AppendInt(*j, int64(n), 10)
	return j
}

// Next appends s as the start of the next element of an open array or object.
func (j *JSON) Next(s string) *JSON {
	if n := len(*j); n > 0 && (*j)[n-1] != '[' && (*j)[n-1] != '{' {
		j.Raw(",")
	}
	return j.Raw(s)
}

// An Encoder writes the parts of a request that stay the same from turn to turn.
type Encoder interface {
	// Open writes the start of the body, up to where the first message goes.
	Open(t *Transcript, r *model.Request)
	// Message appends one message.
	Message(t *Transcript, m model.Message)
	// Tool appends one tool to an open array.
	Tool(j *JSON, t model.Tool)
	// Format returns the field that enforces a schema, with its leading comma,
	// or nothing if the server cannot enforce it.
	Format(schema []byte) JSON
}

// A Transcript is the encoded form of a conversation, kept in its [model.Memo].
type Transcript struct {
	JSON          // the body so far, which ends inside the array of messages
	Author string // whom it is for
	*Schemas

	// The offsets at which a cache mark may be added to an object, or zero.
	system, shared, previous, latest int

	prompt string // the system prompt
	count  int    // of the messages in it
}

// Encode returns r as e writes it, and encodes only what its memo lacks.
func (s *Server) Encode(e Encoder, author string, r *model.Request) *Transcript {
	var t *Transcript
	if r.Memo != nil {
		t, _ = r.Memo.Value.(*Transcript)
	}
	if t == nil || t.Author != author || t.count > len(r.Messages) || t.prompt != r.System || !t.serve(e, r) {
		t = &Transcript{Author: author, Schemas: s.schemas.get(e, r), prompt: r.System}
		t.makeRoom(len(r.System), r.Messages)
		e.Open(t, r)
	} else {
		if t.count == len(r.Messages) || r.Messages[t.count].Role != model.Assistant {
			// The last request got no reply, so its body may still be on its way out.
			t.JSON = slices.Clip(t.JSON)
		}
		t.makeRoom(0, r.Messages[t.count:])
	}
	for _, m := range r.Messages[t.count:] {
		if m.Role == model.User {
			t.previous = t.latest
		}
		e.Message(t, m)
	}
	t.count = len(r.Messages)
	if r.Memo != nil {
		r.Memo.Value = t
	}
	return t
}

// makeRoom allocates at most once for size bytes, these messages and the end of a body.
func (t *Transcript) makeRoom(size int, messages []model.Message) {
	const framing = 128
	for _, m := range messages {
		size += len(m.Shared) + len(m.Text) + framing*(1+len(m.Calls))
		for _, r := range m.Results {
			size += len(r.Text) + framing
		}
	}
	t.JSON = slices.Grow(t.JSON, size+size/8+t.tail())
}

// tail returns about how many bytes follow the messages in a body.
func (t *Transcript) tail() int { return len(t.Tools) + len(t.Format) + 256 }

// EndSystem closes the object that holds the system prompt.
func (t *Transcript) EndSystem() { t.end(&t.system) }

// EndShared closes the object that holds a message's shared text.
func (t *Transcript) EndShared() {
	t.shared = len(t.JSON)
	t.EndInput()
}

// EndInput closes any other object that holds the user's text or a result.
func (t *Transcript) EndInput() { t.end(&t.latest) }

func (t *Transcript) end(offset *int) {
	*offset = len(t.JSON)
	t.Raw("}")
}

// Shared returns where the prefix ends that agents side by side have in common.
func (t *Transcript) Shared() []int { return []int{t.shared} }

// Prefixes returns the ends of the four prefixes that are worth caching: the
// system prompt, the shared text, the previous request and this one. The previous
// one is there because a provider looks only a few blocks back from a mark.
//
// A final turn, in which no tool can be called, is not worth the price of writing
// it. It cannot read the earlier turns either, since its new tool choice
// invalidates them, and their marks would only pay to write them again.
func (t *Transcript) Prefixes(r *model.Request) []int {
	final := r.NoTools || len(r.Tools) == 0
	ends := []int{t.system, t.shared, t.previous, t.latest}
	switch {
	case final && t.previous > 0:
		return ends[:1]
	case final:
		ends = ends[:2]
	}
	slices.Sort(ends)
	return slices.Compact(ends)
}

// Body returns the transcript with mark added at each of the sorted offsets, and
// with its array closed. The caller adds fields and the last brace. Without
// offsets nothing is copied, and the body lasts until the next [Server.Encode].
func (t *Transcript) Body(mark string, offsets []int) JSON {
	if len(offsets) == 0 {
		return append(t.JSON, ']')
	}
	body := make(JSON, 0, len(t.JSON)+len(mark)*len(offsets)+t.tail())
	from := 0
	for _, at := range offsets {
		if at > 0 {
			body = append(append(body, t.JSON[from:at]...), mark...)
			from = at
		}
	}
	return append(append(body, t.JSON[from:]...), ']')
}
