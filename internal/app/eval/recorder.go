package eval

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/convoke/convoke/internal/app/eval/playback"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// A recorder folds a run's events into a recording.
type recorder struct {
	recording
	playback.Capture
	turns   map[journal.Key]*turn
	calls   map[journal.Key]*call
	pending map[journal.Key]journal.Request
	// unlisted holds the agents that began in format 1, which stored no list of their tools.
	unlisted map[journal.Key]bool
}

// newRecording returns the masked recording of a run, whose unpacked events these are.
func newRecording(ctx context.Context, store journal.Store, run string, c playback.Capture, events []journal.Event) (*recording, error) {
	r := recorder{
		recording: recording{Run: run, Conditions: c.Conditions, Tools: c.Tools, Turns: []*turn{}},
		Capture:   c,
		turns:     map[journal.Key]*turn{},
		calls:     map[journal.Key]*call{},
		pending:   map[journal.Key]journal.Request{},
		unlisted:  map[journal.Key]bool{},
	}
	for _, e := range events {
		var err error
		switch {
		case e.Op == journal.Agent && e.Kind == journal.Started:
			var intent record.AgentIntent
			intent, err = journal.Decode[record.AgentIntent](e)
			r.unlisted[e.Key] = intent.Offered == ""
		case e.Op == journal.Model:
			err = r.model(e)
		case e.Op == journal.Tool, e.Op == journal.Undo:
			err = r.tool(e)
		case e.Kind == journal.Asked:
			r.pending[e.Key], err = journal.Decode[journal.Request](e)
		case e.Kind == journal.Answered:
			var a journal.Answer
			a, err = journal.Decode[journal.Answer](e)
			r.Answers = append(r.Answers, answer{e.Key, r.pending[e.Key].Kind, r.pending[e.Key].Context.Tool, a.Option, a.Text, a.Args, a.Lapsed})
		}
		if err != nil {
			return nil, err
		}
	}
	r.mask(c.Mask)
	return &r.recording, r.addRequests(ctx, store)
}

// addRequests gives each turn what its model was told.
func (r *recorder) addRequests(ctx context.Context, store journal.Store) error {
	trace, err := journal.TraceOf(ctx, store, r.Run)
	if err != nil {
		return err
	}
	for span := range trace.Root.All() {
		if span.Kind != journal.AgentSpan {
			continue
		}
		requests, err := trace.Requests(ctx, store, span)
		if err != nil {
			return err
		}
		for _, request := range requests {
			request.Model = r.Models[request.Agent]
			now := told(&request)
			t := r.turns[journal.Key(request.Key)]
			if t == nil {
				return refusef("run %s has just been resumed\n  Add it once it has ended", r.Run)
			}
			t.Told = text(r.Mask(now))
			if t.exact && !r.unlisted[span.Key] {
				t.Hash = digest.Of([]byte(now))
			}
		}
	}
	return nil
}

func (r *recorder) model(e journal.Event) error {
	t := r.turns[e.Key]
	if t == nil {
		t = new(turn)
		r.turns[e.Key] = t
		r.Turns = append(r.Turns, t)
	}
	if e.Kind == journal.Started {
		intent, err := journal.Decode[record.ModelIntent](e)
		*t = turn{Key: e.Key, exact: intent.Told != nil, Error: &modelError{model.Rejected, "the call was interrupted"}}
		return err
	}
	out, err := journal.Decode[record.Outcome[record.ModelResult]](e)
	res := out.Value
	switch {
	case out.Error != nil:
		t.Error = &modelError{model.Class(out.Error.Kind), out.Error.Message}
		if t.Error.Class == model.TooLong { // as a failure, it led to no compaction
			t.Error.Class = model.Rejected
		}
	case res.TooLong != "":
		t.Error = &modelError{model.TooLong, res.TooLong}
	default:
		t.Say = text(res.Message.Text)
		t.Calls = res.Message.Calls
		t.Stop = res.Stop
		t.Usage = res.Usage
		t.Error = nil
	}
	return err
}

func (r *recorder) tool(e journal.Event) error {
	if e.Kind == journal.Started {
		intent, err := journal.Decode[record.ToolIntent](e)
		delete(r.calls, e.Key)
		// Delegates and skills are definitions, which a replay takes as they are today.
		if !intent.Decision.Runs() || intent.Reach == "agent" || intent.Reach == "skill" {
			return err
		}
		c := &call{Key: e.Key, Tool: intent.Tool, Args: intent.Args, Undo: e.Op == journal.Undo,
			Result: "Convoke was stopped while it ran.", Failed: true, Unknown: true}
		// An attempt that never finished matters only if a person had to say what came of it.
		r.calls[e.Key] = c
		if intent.Reach == "outside" && intent.Risk != tool.Read {
			r.Calls = append(r.Calls, c)
		}
		return err
	}
	c := r.calls[e.Key]
	if c == nil {
		return nil
	}
	out, err := journal.Decode[record.Outcome[record.ToolResult]](e)
	c.Result = text(out.Value.Text)
	c.Failed = out.Value.Failed
	c.Wrote = r.Wrote[e.Seq]
	c.Unknown = out.Error != nil && out.Error.Kind == journal.FailUnknown
	if !slices.Contains(r.Calls, c) {
		r.Calls = append(r.Calls, c)
	}
	return err
}

// mask hides the secrets in what the models and their tools' servers wrote,
// which the journal holds as it came. A replay passes on the mask where the run
// passed on the secret, so no request after the first secret is exact.
func (r *recording) mask(mask func(string) string) {
	var changed bool
	hide := func(s string) string {
		masked := mask(s)
		changed = changed || masked != s
		return masked
	}
	hideJSON := func(data *json.RawMessage) {
		var value any
		dec := json.NewDecoder(bytes.NewReader(*data))
		dec.UseNumber()
		if dec.Decode(&value) != nil {
			return
		}
		before := asText(value)
		if after := asText(mapStrings(value, hide)); after != before {
			*data = []byte(after)
		}
	}
	for i := range r.Tools {
		hideJSON(&r.Tools[i].Args)
	}
	for _, t := range r.Turns {
		t.exact = t.exact && !changed
		t.Say = text(hide(string(t.Say)))
		for i := range t.Calls {
			hideJSON(&t.Calls[i].Args)
		}
	}
	for _, c := range r.Calls {
		hideJSON(&c.Args)
	}
}
