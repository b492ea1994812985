package wire

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/model"
)

// Finish takes the server's word for why the reply ended, if it gave one. A gateway may
// pass on the word of the provider behind it, so every API knows those of the others.
func (d *Draft) Finish(reason string) {
	word := strings.ToLower(reason)
	switch {
	case word == "":
	case mentions(word, "error", "abort", "insufficient_system_resource",
		"function_call_filter", "malformed_function_call", "unexpected_tool_call"): // Gemini could not use its own call
		if !d.Failure.Exists() {
			d.Failure = gjson.Result{Type: gjson.String, Str: reason}
		}
	case mentions(word, "length", "max_tokens", "max_output_tokens", "context_window_exceeded", "repetition"):
		d.Stop = model.Length
	case word == "refusal":
		d.Stop = model.Refusal
	case mentions(word, "content_filter", "guardrail_intervened", "sensitive", "safety", "recitation", "prohibited_content"):
		d.Stop = model.Refusal
		d.Reason = "the provider's content filter stopped the reply (" + reason + ")"
	default:
		d.Stop = cmp.Or(d.Stop, model.Finished)
		d.called = d.called || word == "tool_calls" || word == "tool_use"
	}
}

// lostCall reports whether the model stopped to call a tool, and the call never came. The
// text then only leads up to the call. JSON is an answer all the same, since gateways
// enforce a schema with a tool of their own, and hand over its arguments as text.
func (d *Draft) lostCall(reply model.Reply, e *Envelope) bool {
	mayCall := len(e.Tools) > 0 && !e.ForbidTools
	m := reply.Message
	return d.called && mayCall && reply.Stop == model.Finished && len(m.Calls) == 0 && !json.Valid([]byte(m.Text))
}
