package journal

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/convoke/convoke/internal/policy/pii"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/model"
)

func (t *Trace) preview(value json.RawMessage) string {
	if t.bare {
		return ""
	}
	return pii.ExcerptJSON(value)
}

func (t *Trace) previewText(text string) string {
	if t.bare {
		return ""
	}
	return pii.Excerpt(text)
}

func (t *Trace) started(e Event) error {
	s := t.span(SpanKind(e.Op), e.Key, e.Time)
	t.begin(s, e.Time)
	s.input = e
	switch e.Op {
	case Step:
		i, err := Decode[record.StepIntent](e)
		s.Name = string(s.Key.Below(s.Parent))
		s.Step = i.Kind
		if i.Reused != nil {
			s.Reused = i.Reused.Run
		}
		s.Preview = t.preview(i.Input)
		return err
	case Agent:
		i, err := Decode[record.AgentIntent](e)
		s.Name = i.Agent
		s.Agent = i.Agent
		s.Via = i.Via
		s.Hop = i.Hop
		s.Preview = t.preview(i.Input)
		if s.N == 1 {
			s.charge(agentStarted())
		}
		return err
	case Model:
		i, err := Decode[record.ModelIntent](e)
		s.Name = i.Model
		s.Model = i.Model
		s.last().Model = i.Model
		s.Hop = s.parent.Hop
		s.charge(callStarted(i))
		return err
	case Tool, Undo:
		return t.decided(s, e)
	case Hop, Diff, Value:
	}
	return nil
}

func (t *Trace) decided(s *Span, e Event) error {
	i, err := Decode[record.ToolIntent](e)
	// The name of a tool that does not exist is a model's text like any other.
	s.Name = pii.Excerpt(i.Tool)
	s.Decision = i.Decision
	s.Preview = t.preview(i.Args)
	s.Hop = s.parent.Hop
	if !t.bare {
		t.auditIntent(e, i)
	}
	return err
}

func (t *Trace) finished(e Event) error {
	s := t.spans[e.Key]
	if s == nil || s.Kind != SpanKind(e.Op) { // a value may share its key with a span
		return nil
	}
	s.output = e
	status, failure, err := t.outcome(s, e)
	if failure != nil && status != SpanRefused {
		status = SpanFailed
	}
	t.end(s, e.Time, status, failure)
	return err
}

// outcome takes in a result, and returns how its attempt ended.
func (t *Trace) outcome(s *Span, e Event) (SpanStatus, *Failure, error) {
	switch e.Op {
	case Step:
		o, err := Decode[record.Outcome[record.StepResult]](e)
		if o.Value.Skipped {
			return SpanSkipped, nil, err
		}
		t.produced(s, o.Value.Output)
		return SpanDone, cmp.Or(o.Error, o.Value.Error), err
	case Agent:
		o, err := Decode[record.Outcome[record.AgentResult]](e)
		t.produced(s, o.Value.Output)
		s.Preview = cmp.Or(t.previewText(o.Value.Question), s.Preview)
		return SpanDone, cmp.Or(o.Error, o.Value.Error), err
	case Model:
		o, err := Decode[record.Outcome[record.ModelResult]](e)
		s.charge(callFinished(o.Value, s.last().Usage.USD))
		s.Preview = t.previewReply(o.Value.Message)
		if o.Value.TooLong != "" && o.Error == nil {
			o.Error = &Failure{Kind: FailureKind(model.TooLong), Agent: s.Agent, Message: o.Value.TooLong}
		}
		return SpanDone, o.Error, err
	case Tool, Undo:
		o, err := Decode[record.Outcome[record.ToolResult]](e)
		s.Files = withMaskedNames(o.Value.Files)
		if s.Decision == record.Refused || s.Decision == record.Denied {
			return SpanRefused, &Failure{Kind: FailGuard, Agent: s.Agent, Message: o.Value.Text}, err
		}
		if o.Value.Failed && o.Error == nil {
			o.Error = &Failure{Kind: FailTool, Agent: s.Agent, Message: o.Value.Text}
		}
		return SpanDone, o.Error, err
	case Hop, Diff, Value:
	}
	return SpanDone, nil, nil
}

func (t *Trace) produced(s *Span, output json.RawMessage) {
	s.Verdict = VerdictOf(output)
	s.Preview = cmp.Or(t.preview(output), s.Preview)
}

func (t *Trace) previewReply(m model.Message) string {
	if m.Text != "" || len(m.Calls) == 0 {
		return t.previewText(m.Text)
	}
	names := make([]string, len(m.Calls))
	for i, c := range m.Calls {
		names[i] = pii.MaskStored(c.Name)
	}
	return t.previewText("calls " + strings.Join(names, ", "))
}

func (t *Trace) asked(e Event) error {
	r, err := Decode[Request](e)
	// A request shares its position with the step or the call that raised it, so
	// its id completes its key.
	s := t.span(RequestSpan, e.Key.Sub(r.ID), e.Time)
	t.begin(s, e.Time)
	s.setStatus(SpanWaiting)
	s.Name = string(r.Kind)
	s.Request = r.ID
	s.Preview = t.previewText(r.Summary)
	s.input = e
	return err
}

func (t *Trace) answered(e Event) error {
	a, err := Decode[Answer](e)
	if s := t.spans[e.Key.Sub(a.Request)]; s != nil {
		s.Answer = &Answer{Request: a.Request, Option: pii.Excerpt(a.Option), Text: pii.Excerpt(a.Text), By: a.By, Lapsed: a.Lapsed}
		s.output = e
		t.end(s, e.Time, SpanDone, nil)
		if err == nil && !t.bare {
			err = t.auditAnswer(e, s, a)
		}
	}
	return err
}

func (t *Trace) noted(e Event) error {
	n, err := Decode[record.Note](e)
	if n.Kind == record.NoteMemory || n.Kind == record.NoteProgress { // neither is an event in the work
		return err
	}
	if n.Kind == record.NoteRound {
		if round := t.frameAround(e.Key, e.Time); round.Kind == RoundSpan {
			round.Verdict = Verdict(n.Message).known()
			round.output = e
		}
		return err
	}
	s := t.span(NoteSpan, cmp.Or(e.Key, Key(n.Kind)).Beside(strconv.FormatInt(e.Seq, 10)), e.Time)
	s.Name = string(n.Kind)
	s.Agent = cmp.Or(n.Agent, s.Agent)
	s.Preview = t.previewText(n.Message)
	t.begin(s, e.Time)
	s.output = e
	t.end(s, e.Time, SpanDone, nil)
	return err
}
