package openai

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/model/internal/wire"
)

// responsesDecoder builds a reply from whole items. It only shows their deltas.
type responsesDecoder struct {
	*wire.Draft
	items []gjson.Result
	// remark says that the item on its way is commentary, which the reply may leave out.
	remark bool
}

func (d *responsesDecoder) Event(e gjson.Result) {
	switch e.Get("type").Str {
	case "response.output_item.added":
		d.Began = true
		d.remark = e.Get("item.phase").Str == "commentary"
	case "response.output_text.delta":
		d.Began = true
		if !d.remark {
			d.Show(e.Get("delta").Str)
		}
	case "response.output_item.done":
		d.items = append(d.items, e.Get("item"))
	case "response.completed", "response.incomplete":
		d.finish(e.Get("response"))
	case "response.failed":
		d.fail(e.Get("response"))
	case "error":
		if d.Failure = e.Get("error"); !d.Failure.IsObject() {
			d.Failure = e
		}
	case "":
		d.Failure = e.Get("error") // llama.cpp
	}
}

func (d *responsesDecoder) Whole(response gjson.Result) {
	switch status := response.Get("status").Str; {
	case status == "failed" || response.Get("error").IsObject():
		d.fail(response)
	case response.Get("output").IsArray() && status != "queued" && status != "in_progress":
		d.finish(response)
	}
}

func (d *responsesDecoder) fail(response gjson.Result) {
	d.Failure = response.Get("error")
	if !d.Failure.IsObject() {
		d.Failure = gjson.Parse(`"the response failed"`)
	}
}

func (d *responsesDecoder) finish(response gjson.Result) {
	d.Done = true
	d.Usage = readUsage(response.Get("usage"), "input_tokens", "output_tokens")
	full := d.Limit > 0 && d.Usage.Output >= max(d.Limit, minOutput) // llama.cpp calls such a reply completed
	if reason := response.Get("incomplete_details.reason").Str; reason == "content_filter" {
		d.Finish(reason)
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
