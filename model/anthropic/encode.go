package anthropic

import (
	"cmp"

	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/model/internal/schema"
	"github.com/convoke/convoke/model/internal/wire"
)

const (
	cacheMark        = `,"cache_control":{"type":"ephemeral"}`
	defaultMaxOutput = 4096 // the API has no default
	maxUnions        = 16
)

func (m *Model) encode(author string, r *model.Request) []byte {
	t := m.server.Encode(encoder{}, author, r)
	body := t.Body(cacheMark, t.Prefixes(r))
	body = append(append(body, t.Tools...), t.Format...)
	if r.NoTools && len(r.Tools) > 0 {
		body.Raw(`,"tool_choice":{"type":"none"}`)
	}
	return *body.Raw(`,"max_tokens":`).Int(cmp.Or(r.MaxOutput, defaultMaxOutput)).Raw("}")
}

type encoder struct{}

func (encoder) Open(t *wire.Transcript, r *model.Request) {
	t.Raw(`{"model":`).Str(r.Model).Raw(`,"stream":true`)
	if !wire.Blank(r.System) {
		t.Raw(`,"system":[{"type":"text","text":`).Str(r.System)
		t.EndSystem()
		t.Raw("]")
	}
	t.Raw(`,"messages":[`)
}

func (encoder) Tool(j *wire.JSON, t model.Tool) {
	j.Next(`{"name":`).Str(t.Name).Raw(`,"description":`).Str(t.Description).
		Raw(`,"input_schema":`).Raw(schema.Arguments(t.Args)).Raw("}")
}

func (encoder) Format(src []byte) (j wire.JSON) {
	if s, ok := schema.Strict(src, schema.Limits{Unions: maxUnions}); ok {
		j.Raw(`,"output_config":{"format":{"type":"json_schema","schema":`).Raw(s).Raw("}}")
	}
	return j
}

func (encoder) Message(t *wire.Transcript, m model.Message) {
	if m.Role == model.Assistant {
		assistant(t, wire.Parts(m, t.Author))
		return
	}
	// Results and text are two messages. Anthropic joins them, and llama.cpp would
	// otherwise put the text between the calls and their results.
	if len(m.Results) > 0 {
		t.Next(`{"role":"user","content":[`)
		for _, r := range m.Results {
			t.Next(`{"type":"tool_result","tool_use_id":`).Str(wire.ID(r.ID)).
				Raw(`,"content":[{"type":"text","text":`).Str(wire.Outcome(r)).Raw("}]")
			if r.Failed {
				t.Raw(`,"is_error":true`)
			}
			t.EndInput()
		}
		t.Raw("]}")
	}
	if wire.Blank(m.Shared) && wire.Blank(m.Text) {
		return
	}
	t.Next(`{"role":"user","content":[`)
	if !wire.Blank(m.Shared) {
		t.Next(`{"type":"text","text":`).Str(m.Shared)
		t.EndShared()
	}
	if !wire.Blank(m.Text) {
		t.Next(`{"type":"text","text":`).Str(m.Text)
		t.EndInput()
	}
	t.Raw("]}")
}

func assistant(t *wire.Transcript, parts []wire.Part) {
	if len(parts) == 0 {
		return
	}
	t.Next(`{"role":"assistant","content":[`)
	for _, p := range parts {
		switch {
		case p.Kind == wire.Text:
			t.Next(`{"type":"text","text":`).Str(p.Text)
		case p.Kind == wire.Call:
			t.Next(`{"type":"tool_use","id":`).Str(wire.ID(p.Call.ID)).
				Raw(`,"name":`).Str(wire.Name(p.Call.Name)).Raw(`,"input":`).Raw(wire.Args(p.Call))
		case p.Type == redacted:
			t.Next(`{"type":"redacted_thinking","data":`).Str(p.Data)
		default:
			t.Next(`{"type":"thinking","thinking":`).Str(p.Data).Raw(`,"signature":`).Str(p.Seal)
		}
		t.Raw("}")
	}
	t.Raw("]}")
}
