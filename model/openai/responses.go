package openai

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/model/internal/schema"
	"github.com/convoke/convoke/model/internal/wire"
)

// Responses speaks the Responses API, and asks the server to store nothing. It is
// safe for concurrent use.
type Responses struct{ *client }

// NewResponses returns a model for every name that the server knows.
func NewResponses(o Options) *Responses { return &Responses{newClient(o)} }

// Generate implements [model.Model].
func (m *Responses) Generate(ctx context.Context, r *model.Request) (model.Reply, error) {
	const minOutput = 16
	d := &responsesDecoder{Draft: wire.Draft{Author: m.server.Author("openai-responses", r.Model)}}
	body := m.dialect.body(m.server.Encode(responsesEncoder{m.dialect}, d.Author, r), r)
	if r.MaxOutput > 0 {
		d.limit = max(r.MaxOutput, minOutput)
		body.Raw(`,"max_output_tokens":`).Int(d.limit)
	}
	return m.stream(ctx, "responses", *body.Raw("}"), r, &d.Draft, d.read)
}

type responsesEncoder struct{ dialect }

func (e responsesEncoder) Open(t *wire.Transcript, r *model.Request) {
	e.open(t, r)
	t.Raw(`,"store":false`)
	if g := generation(r.Model); g == 0 || g >= 500 { // GPT-4 does not reason, and refuses this
		t.Raw(`,"include":["reasoning.encrypted_content"]`)
	}
	if !wire.Blank(r.System) {
		t.Raw(`,"instructions":`).Str(r.System)
	}
	t.Raw(`,"input":[`)
}

func (responsesEncoder) Tool(j *wire.JSON, t model.Tool) {
	// Unless told otherwise, the API makes every optional argument required.
	j.Next(`{"type":"function","strict":false,"name":`).Str(t.Name).Raw(`,"description":`).Str(t.Description).
		Raw(`,"parameters":`).Raw(schema.Arguments(t.Args)).Raw("}")
}

func (e responsesEncoder) Format(src []byte) (j wire.JSON) {
	if fields := e.format(src); fields != "" {
		j.Raw(`,"text":{"format":{"type":"json_schema",`).Raw(fields).Raw("}}")
	}
	return j
}

func (responsesEncoder) Message(t *wire.Transcript, m model.Message) {
	if m.Role == model.User {
		for _, r := range m.Results {
			t.Next(`{"type":"function_call_output","call_id":`).Str(wire.ID(r.ID)).Raw(`,"output":`).Str(outcome(r)).Raw("}")
		}
		user(t, m, "input_text")
		return
	}
	for _, p := range wire.Parts(m, t.Author) {
		switch p.Kind {
		case wire.Thought:
			t.Next(p.Data)
			continue
		case wire.Text:
			t.Next(`{"type":"message","role":"assistant","status":"completed","content":[{"type":"output_text","annotations":[],"text":`).
				Str(p.Text).Raw("}]")
			if p.Type != "" {
				t.Raw(`,"phase":`).Str(p.Type)
			}
		case wire.Call:
			t.Next(`{"type":"function_call","call_id":`).Str(wire.ID(p.Call.ID)).
				Raw(`,"name":`).Str(wire.Name(p.Call.Name)).Raw(`,"arguments":`).Str(wire.Args(p.Call))
		}
		if p.ID != "" {
			t.Raw(`,"id":`).Str(p.ID)
		}
		t.Raw("}")
	}
}

// responsesDecoder reads whole items and skips their deltas.
type responsesDecoder struct {
	wire.Draft
	limit int // on output tokens, or zero
	items []gjson.Result
}

func (d *responsesDecoder) read(e gjson.Result) {
	switch e.Get("type").Str {
	case "response.output_item.added", "response.output_text.delta":
		d.Began = true
	case "response.output_item.done":
		d.items = append(d.items, e.Get("item"))
	case "response.completed", "response.incomplete":
		d.finish(e.Get("response"))
	case "response.failed":
		if d.Failure = e.Get("response.error"); !d.Failure.IsObject() {
			d.Failure = gjson.Parse(`"the response failed"`)
		}
	case "error":
		if d.Failure = e.Get("error"); !d.Failure.IsObject() {
			d.Failure = e
		}
	case "":
		d.Failure = e.Get("error") // llama.cpp
	}
}

func (d *responsesDecoder) finish(response gjson.Result) {
	d.Done = true
	d.Usage = readUsage(response.Get("usage"), "input_tokens", "output_tokens")
	full := d.limit > 0 && d.Usage.Output >= d.limit // llama.cpp calls such a reply completed
	if reason := response.Get("incomplete_details.reason").Str; reason == "content_filter" {
		d.Stop = model.Refusal
	} else if full || reason != "" || response.Get("status").Str == "incomplete" {
		d.Stop = model.Length
	}
	if output := response.Get("output").Array(); len(output) > 0 {
		d.items = output
	}
	// Remarks on the way to a final answer would spoil its JSON.
	answered := slices.ContainsFunc(d.items, func(item gjson.Result) bool { return item.Get("phase").Str == "final_answer" })
	for _, item := range d.items {
		if !answered || item.Get("phase").Str != "commentary" {
			d.add(item)
		}
	}
}

func (d *responsesDecoder) add(item gjson.Result) {
	switch item.Get("type").Str {
	case "reasoning":
		// With neither, the item is a bare reference to what was not stored.
		if item.Get("encrypted_content").Str != "" || item.Get("content.0.text").Exists() {
			d.Write(d.Add(wire.Thought), item.Raw)
		}
	case "function_call":
		b := d.Add(wire.Call)
		b.ID = item.Get("id").Str
		d.Label(b, item.Get("call_id").Str, item.Get("name").Str)
		d.Write(b, wire.Arguments(item.Get("arguments")))
	case "message":
		b := d.Add(wire.Text)
		b.ID, b.Type = item.Get("id").Str, item.Get("phase").Str
		for _, part := range item.Get("content").Array() {
			if part.Get("type").Str == "refusal" {
				d.Stop = model.Refusal
			}
			d.Write(b, part.Get("text").Str+part.Get("refusal").Str)
		}
	}
}
