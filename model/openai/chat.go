package openai

import (
	"context"
	"strings"

	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/model/internal/schema"
	"github.com/convoke/convoke/model/internal/wire"
)

// unsigned is what Gemini takes in place of a signature on another model's call.
const unsigned = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

// Chat speaks Chat Completions. It is safe for concurrent use.
type Chat struct{ *client }

// NewChat returns a model for every name that the server knows.
func NewChat(o Options) *Chat { return &Chat{newClient(o)} }

// Generate implements [model.Model].
func (m *Chat) Generate(ctx context.Context, r *model.Request) (model.Reply, error) {
	d := newChatDecoder(m.server.Author("openai-chat", r.Model))
	body := m.dialect.body(m.server.Encode(chatEncoder{m.dialect}, d.Author, r), r)
	switch {
	case r.MaxOutput == 0:
	case m.dialect == official || generation(r.Model) >= 500: // they refuse the old field, even behind a gateway
		body.Raw(`,"max_completion_tokens":`).Int(r.MaxOutput)
	default:
		body.Raw(`,"max_tokens":`).Int(r.MaxOutput)
	}
	return m.stream(ctx, "chat/completions", *body.Raw("}"), r, &d.Draft, d.read)
}

type chatEncoder struct{ dialect }

func (e chatEncoder) Open(t *wire.Transcript, r *model.Request) {
	e.open(t, r)
	t.Raw(`,"stream_options":{"include_usage":true},"messages":[`)
	if !wire.Blank(r.System) {
		t.Raw(`{"role":"system"`)
		e.content(t, r.System, t.EndSystem)
	}
}

func (chatEncoder) Tool(j *wire.JSON, t model.Tool) {
	j.Next(`{"type":"function","function":{"name":`).Str(t.Name).Raw(`,"description":`).Str(t.Description).
		Raw(`,"parameters":`).Raw(schema.Arguments(t.Args)).Raw("}}")
}

func (e chatEncoder) Format(src []byte) (j wire.JSON) {
	if fields := e.format(src); fields != "" {
		j.Raw(`,"response_format":{"type":"json_schema","json_schema":{`).Raw(fields).Raw("}}")
	}
	return j
}

func (e chatEncoder) Message(t *wire.Transcript, m model.Message) {
	if m.Role == model.Assistant {
		e.assistant(t, m)
		return
	}
	for _, r := range m.Results {
		t.Next(`{"role":"tool","tool_call_id":`).Str(wire.ID(r.ID))
		e.content(t, outcome(r), t.EndInput)
	}
	if e.dialect == official || e.dialect == openRouter {
		user(t, m, "text")
		return
	}
	// Many chat templates take only a string.
	text := m.Shared + m.Text
	if m.Shared != "" && m.Text != "" {
		text = m.Shared + "\n\n" + m.Text
	}
	if !wire.Blank(text) {
		t.Next(`{"role":"user","content":`).Str(text).Raw("}")
	}
}

// content ends a message with its text. OpenRouter takes a cache mark only on a part.
func (e chatEncoder) content(t *wire.Transcript, text string, endPart func()) {
	if e.dialect != openRouter {
		t.Raw(`,"content":`).Str(text).Raw("}")
		return
	}
	t.Raw(`,"content":[{"type":"text","text":`).Str(text)
	endPart()
	t.Raw("]}")
}

func (e chatEncoder) assistant(t *wire.Transcript, m model.Message) {
	parts := wire.Parts(m, t.Author)
	if len(parts) == 0 {
		return
	}
	t.Next(`{"role":"assistant"`)
	if !wire.Blank(m.Text) {
		t.Raw(`,"content":`).Str(m.Text)
	} else if e.dialect == compatible {
		t.Raw(`,"content":""`) // templates that join strings fail on null
	}
	var calls wire.JSON
	var details []wire.Part
	for _, p := range parts {
		switch {
		case p.Kind == wire.Call:
			e.call(&calls, p)
		case p.Kind == wire.Thought && strings.HasPrefix(p.Type, "reasoning."):
			details = append(details, p)
		case p.Kind == wire.Thought:
			t.Raw(",").Str(p.Type).Raw(":").Str(p.Data)
		}
	}
	if len(details) > 0 {
		t.Raw(`,"reasoning_details":[`)
		for _, p := range details {
			encodeDetail(&t.JSON, p)
		}
		t.Raw("]")
	}
	if len(calls) > 0 {
		t.Raw(`,"tool_calls":[`).Raw(string(calls)).Raw("]")
	}
	t.Raw("}")
}

func (e chatEncoder) call(calls *wire.JSON, p wire.Part) {
	if e.dialect == gemini && len(*calls) == 0 && p.Seal == "" {
		p.Seal = unsigned
	}
	calls.Next(`{"type":"function","id":`).Str(wire.ID(p.Call.ID)).
		Raw(`,"function":{"name":`).Str(wire.Name(p.Call.Name)).Raw(`,"arguments":`).Str(wire.Args(p.Call)).Raw("}")
	if p.Seal != "" {
		calls.Raw(`,"extra_content":`).Raw(p.Seal)
	}
	calls.Raw("}")
}

// encodeDetail writes one of OpenRouter's reasoning details. Its ID holds the
// fields other than its type, content and signature.
func encodeDetail(j *wire.JSON, p wire.Part) {
	j.Next(`{"type":`).Str(p.Type).Raw(p.ID).Raw(",").Str(detailField(p.Type)).Raw(":").Str(p.Data)
	if p.Seal != "" {
		j.Raw(`,"signature":`).Str(p.Seal)
	}
	j.Raw("}")
}

// detailField names the field that holds the content of a reasoning detail.
func detailField(kind string) string {
	if kind == "reasoning.encrypted" {
		return "data"
	}
	return strings.TrimPrefix(kind, "reasoning.")
}
