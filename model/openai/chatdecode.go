package openai

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/model/internal/wire"
)

type chatDecoder struct {
	*wire.Draft
	text, thought, detail *wire.Block
	detailIndex           int64
	calls                 map[int64]*wire.Block // the latest with each index
	refused               bool
}

func (chat) Decoder(d *wire.Draft) wire.Decoder {
	d.EndsAtEOF = true
	return &chatDecoder{Draft: d, calls: map[int64]*wire.Block{}}
}

func (d *chatDecoder) Whole(completion gjson.Result) {
	message := completion.Get("choices.0.message")
	d.delta(message)
	d.Event(completion)
	d.Done = message.IsObject()
	if d.refused && d.Stop == "" {
		d.Stop = model.Refusal
	}
}

func (d *chatDecoder) Event(e gjson.Result) {
	for key, value := range e.ForEach {
		switch {
		case value.Type == gjson.Null:
		case key.Str == "choices":
			d.choice(value.Get("0"))
		case key.Str == "usage":
			d.Usage = readUsage(value, "prompt_tokens", "completion_tokens")
		case key.Str == "error":
			d.Failure = value
		case key.Str == "object" && value.Str == "error", key.Str == "code" && value.Int() >= http.StatusBadRequest:
			d.Failure = e // the error's fields are not wrapped
		case key.Str == "x_groq" && value.Get("error").Str != "":
			d.Failure = value.Get("error")
		}
	}
}

func (d *chatDecoder) choice(choice gjson.Result) {
	for key, value := range choice.ForEach {
		switch {
		case key.Str == "delta":
			d.delta(value)
		case key.Str == "finish_reason", key.Str == "native_finish_reason": // OpenRouter adds its provider's own
			d.Finish(value.Str)
			if d.refused && d.Stop == model.Finished {
				d.Stop = model.Refusal
			}
		case key.Str == "error" && value.IsObject():
			d.Failure = value
		}
	}
}

func (d *chatDecoder) delta(delta gjson.Result) {
	for key, value := range delta.ForEach {
		switch key.Str {
		case "content":
			d.say(value.Str)
			if value.IsArray() {
				for _, part := range value.Array() {
					d.say(part.Get("text").Str)
				}
			}
		case "refusal":
			d.refused = d.refused || value.Str != ""
			d.say(value.Str)
		case "reasoning_content", "reasoning":
			d.think(key.Str, value.Str)
		case "reasoning_details":
			for _, detail := range value.Array() {
				d.addDetail(detail)
			}
		case "tool_calls":
			for _, call := range value.Array() {
				d.addCall(call)
			}
		}
	}
}

func (d *chatDecoder) say(text string) {
	if text == "" {
		return
	}
	if d.text == nil {
		d.text = d.Add(wire.Text)
	}
	d.Write(d.text, text)
	d.Show(text)
}

// think keeps plain reasoning, to go back under the name that it came by. Some
// servers send it under both names.
func (d *chatDecoder) think(field, text string) {
	if text != "" && d.thought == nil {
		d.thought = d.Add(wire.Thought)
		d.thought.Type = field
	}
	if text != "" && d.thought.Type == field {
		d.Write(d.thought, text)
	}
}

// addDetail joins the fragments of OpenRouter's reasoning details. It sends an
// encrypted one whole, and the signature of any other last.
func (d *chatDecoder) addDetail(detail gjson.Result) {
	kind, index := detail.Get("type").Str, detail.Get("index").Int()
	if !strings.HasPrefix(kind, "reasoning.") {
		return
	}
	if b := d.detail; b == nil || b.Type != kind || index != d.detailIndex || b.Seal != "" || kind == "reasoning.encrypted" {
		d.detail, d.detailIndex = d.Add(wire.Thought), index
		d.detail.Type = kind
		for _, field := range []string{"id", "format", "index"} {
			if v := detail.Get(field); v.Exists() {
				d.detail.ID += `,"` + field + `":` + v.Raw
			}
		}
	}
	d.Write(d.detail, detail.Get(gjson.Escape(detailField(kind))).Str)
	d.Seal(d.detail, detail.Get("signature").Str)
}

func (d *chatDecoder) addCall(call gjson.Result) {
	index, id, function := call.Get("index").Int(), call.Get("id").Str, call.Get("function")
	name, args := function.Get("name").Str, wire.Arguments(function.Get("arguments"))
	b := d.calls[index]
	same := b != nil && (name == "" || id != "" && id == b.CallID && name == b.Name)
	switch {
	case same && string(b.Body) == "{}" && !wire.Blank(args):
		b.Body = nil // it only held the place of the real arguments
	case same && (args == "{}" || args == string(b.Body)) && json.Valid(b.Body):
		args = "" // the arguments are whole, and this adds nothing to them
	case b == nil || another(b, id, name, args):
		b = d.Add(wire.Call)
		d.calls[index] = b
	}
	d.Label(b, id, name)
	d.Write(b, args)
	if extra := call.Get("extra_content"); extra.IsObject() {
		d.Seal(b, extra.Raw) // Gemini's thought signature
	}
}

// another reports whether a fragment with the index of b starts a call of its
// own. Gemini and Ollama have given all their calls one index, and other servers
// repeat the name, or invent an id, on every fragment.
func another(b *wire.Block, id, name, args string) bool {
	if name == "" || b.Name == "" {
		return false
	}
	newID := id != "" && id != b.CallID
	if name != b.Name || len(b.Body) == 0 && args == "" && newID {
		return true
	}
	// The arguments so far are scanned last, and only if another call may start here.
	opens := newID || strings.HasPrefix(strings.TrimSpace(args), "{")
	return opens && bytes.HasSuffix(bytes.TrimSpace(b.Body), []byte("}")) && json.Valid(b.Body)
}
