package anthropic

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/model/internal/wire"
)

const redacted = "redacted_thinking"

type decoder struct {
	*wire.Draft
	open map[int64]*wire.Block // by index
}

// Event skips events and blocks that it does not know, as the API asks.
func (d *decoder) Event(e gjson.Result) {
	switch e.Get("type").Str {
	case "content_block_delta":
		if b := d.open[e.Get("index").Int()]; b != nil {
			d.extend(b, e.Get("delta"))
		}
	case "content_block_start":
		d.open[e.Get("index").Int()] = d.start(e.Get("content_block"))
	case "message_start":
		d.count(e.Get("message.usage"))
		d.Usage.Output = 0 // only the last count is true
	case "message_delta":
		d.count(e.Get("usage"))
		d.stop(e.Get("delta"))
	case "message_stop":
		d.Done = true
	case "error", "":
		d.Failure = e.Get("error")
	}
}

func (d *decoder) Whole(message gjson.Result) {
	if !message.Get("content").IsArray() {
		d.Failure = message.Get("error")
		return
	}
	for _, block := range message.Get("content").Array() {
		d.start(block)
	}
	d.count(message.Get("usage"))
	d.stop(message)
	d.Done = true
}

func (d *decoder) stop(message gjson.Result) {
	d.Finish(message.Get("stop_reason").Str)
	d.Reason = cmp.Or(message.Get("stop_details.explanation").Str, message.Get("stop_details.category").Str, d.Reason)
}

func (d *decoder) start(block gjson.Result) (b *wire.Block) {
	switch block.Get("type").Str {
	case "text":
		b = d.Add(wire.Text)
		d.say(b, block.Get("text").Str)
	case "tool_use":
		b = d.Add(wire.Call)
		d.Label(b, block.Get("id").Str, block.Get("name").Str)
		// Anthropic starts with an empty object and streams the real one.
		if input := block.Get("input"); len(input.Map()) > 0 || input.Str != "" {
			d.Write(b, wire.Arguments(input))
		}
	case "thinking":
		b = d.Add(wire.Thought)
		d.Seal(b, block.Get("signature").Str)
		d.Write(b, block.Get("thinking").Str)
	case redacted:
		b = d.Add(wire.Thought)
		b.Type = redacted
		d.Write(b, block.Get("data").Str)
	}
	return b
}

func (d *decoder) extend(b *wire.Block, delta gjson.Result) {
	switch delta.Get("type").Str {
	case "text_delta":
		d.say(b, delta.Get("text").Str)
	case "input_json_delta":
		d.Write(b, wire.Arguments(delta.Get("partial_json")))
	case "thinking_delta":
		d.Write(b, delta.Get("thinking").Str)
	case "signature_delta":
		d.Seal(b, b.Seal+delta.Get("signature").Str)
	}
}

func (d *decoder) say(b *wire.Block, text string) {
	d.Write(b, text)
	d.Show(text)
}

// count takes in a usage object. Its figures are totals so far.
func (d *decoder) count(usage gjson.Result) {
	for field, n := range map[string]*int{
		"input_tokens": &d.Usage.Input, "cache_read_input_tokens": &d.Usage.CacheRead,
		"cache_creation_input_tokens": &d.Usage.CacheWrite, "output_tokens": &d.Usage.Output,
	} {
		if v := wire.Tokens(usage.Get(field)); v > 0 {
			*n = v
		}
	}
}
