package journal

import (
	"slices"
	"time"

	"github.com/convoke/convoke/internal/policy/pii"
	"github.com/convoke/convoke/internal/record"
)

// An AuditEntry is one decision about a tool call, at the time when it was made:
// the gate's, or a person's answer. Its text is masked, except for the person's
// name, and long strings in its arguments are cut.
//
// Until the run has acted on an answer, Key is that of the request's span, and
// Attempt and ArgsHash are not set.
type AuditEntry struct {
	Time    time.Time `json:"time"`
	Key     Key       `json:"key"`
	Attempt int       `json:"attempt"`
	Undo    bool      `json:"undo,omitempty"`
	record.ToolIntent
}

// auditIntent adds the decision in a call's intent to the trail. If that only
// carries out a person's answer, it completes the answer's entry.
func (t *Trace) auditIntent(e Event, i record.ToolIntent) {
	entry := AuditEntry{Time: e.Time, Key: e.Key, Attempt: e.Attempt, Undo: e.Op == Undo, ToolIntent: maskIntent(i)}
	at, answered := t.answers[e.Key]
	delete(t.answers, e.Key)
	if answered && t.Audit[at].Decision == i.Decision {
		entry.Time = t.Audit[at].Time
		t.Audit[at] = entry
		return
	}
	t.Audit = append(t.Audit, entry)
}

// auditAnswer adds an answer to the trail, if its request was about a call.
func (t *Trace) auditAnswer(e Event, request *Span, a Answer) error {
	r, err := Decode[Request](request.input)
	if err != nil || r.Context.Tool == "" || !slices.Contains([]RequestKind{Approval, InDoubt}, r.Kind) {
		return err
	}
	i := record.ToolIntent{Agent: r.Context.Agent, Tool: r.Context.Tool, Args: r.Context.Args, Rule: r.Context.Rule, By: a.By, Text: a.Text}
	if a.Args != nil {
		i.Requested = i.Args
		i.Args = a.Args
	}
	if r.Kind == InDoubt {
		i.Rule = string(InDoubt)
	}
	switch a.Option {
	case OptionApprove, OptionRetry:
		i.Decision = record.Approved
	case OptionDeny:
		i.Decision = record.Denied
	case OptionDone:
		i.Decision = record.Assumed
	default: // to stop decides nothing about the call
		return nil
	}
	t.answers[e.Key.Parent()] = len(t.Audit)
	t.Audit = append(t.Audit, AuditEntry{Time: e.Time, Key: request.Key, ToolIntent: maskIntent(i)})
	return nil
}

func maskIntent(i record.ToolIntent) record.ToolIntent {
	i.Tool = pii.Excerpt(i.Tool)
	i.Args = pii.MaskJSON(i.Args)
	i.Requested = pii.MaskJSON(i.Requested)
	i.Rule = pii.MaskStored(i.Rule)
	i.Text = pii.Excerpt(i.Text)
	return i
}
