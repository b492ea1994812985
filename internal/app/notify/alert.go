package notify

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/policy/pii"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/journal"
)

// The events that are no notes. The others have the names of their notes.
const (
	eventRequest = "request"
	eventFailed  = "failed"
	eventDone    = "done"
)

// An alert is one thing that a person should hear of. It is a webhook's body.
type alert struct {
	// ID is the same on every attempt and at every sink.
	ID       string      `json:"id"`
	Event    string      `json:"event"`
	Time     time.Time   `json:"time"`
	Run      string      `json:"run"`
	Workflow string      `json:"workflow"`
	Step     journal.Key `json:"step,omitempty"`
	Agent    string      `json:"agent,omitempty"`
	Reason   string      `json:"reason"`
	// Request and Kind are a request's, and Kind also a failure's.
	Request string   `json:"request,omitempty"`
	Kind    string   `json:"kind,omitempty"`
	Options []string `json:"options,omitempty"`
	// Detail is what a request is about, such as the call that would run.
	Detail   string    `json:"detail,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Output is the result of a run that is done. Only a webhook gets it.
	Output json.RawMessage `json:"output,omitempty"`
	// Link is the console's page about it, if the console's address is known.
	Link string `json:"link,omitempty"`
	// Commands answer a request, one for each option, or else show what happened.
	Commands []string `json:"commands"`
}

// eventOf returns the name under which e is an alert, or "" if it is none.
func eventOf(e journal.Event) string {
	if e.Kind == journal.Asked {
		return eventRequest
	}
	if e.Kind == journal.Stalled { // like a failure, it stops the run until a person acts
		return eventFailed
	}
	data, _ := journal.Decode[struct { // what does not decode is no alert
		Kind   record.NoteKind
		Status journal.Status
	}](e)
	switch data.Kind {
	case record.NoteDenied, record.NoteLoop, record.NoteBreaker, record.NoteMCPLost, record.NoteWarnUSD, record.NoteWarnTokens:
		return string(data.Kind)
	case record.NoteAdapted, record.NoteGap, record.NoteApplied, record.NoteRound, record.NoteMemory, record.NoteRerun, record.NoteProgress:
	}
	if data.Status == journal.StatusFailed {
		return eventFailed
	}
	if data.Status == journal.StatusDone {
		return eventDone
	}
	return ""
}

func alertID(run, event string, e journal.Event) string {
	return "a-" + digest.Of(fmt.Appendf(nil, "%s\n%s\n%s\n%d", run, event, e.Key, e.Time.UnixMicro()))
}

func alertOf(run, event string, e journal.Event) (alert, error) {
	a := alert{Event: event, Time: e.Time, Run: run, Commands: []string{command("show", run)}}
	a.ID = alertID(run, event, e)
	if event == eventDone { // a run's own result keeps its personal data
		end, err := journal.Decode[journal.Ending](e)
		a.Reason = "The run is done."
		a.Output = end.Output
		return a, err
	}
	e.Data = pii.MaskJSON(e.Data)
	var err error
	switch event {
	case eventRequest:
		var r journal.Request
		r, err = journal.Decode[journal.Request](e)
		a.describe(r)
	case eventFailed:
		var failure *journal.Failure
		failure, err = failureOf(e)
		if failure != nil {
			a.Kind = string(failure.Kind)
			a.Step = failure.Step
			a.Agent = failure.Agent
			a.Reason = failure.Message
		}
		a.Commands = append(a.Commands, command("resume", run))
	default:
		var note record.Note
		note, err = journal.Decode[record.Note](e)
		a.Agent = note.Agent
		a.Reason = note.Message
	}
	a.Reason = text.Clip(a.Reason, maxText)
	a.Detail = text.Clip(a.Detail, maxText)
	return a, err
}

// failureOf returns the error that a run's result has after a stalled or an ended event.
func failureOf(e journal.Event) (*journal.Failure, error) {
	if e.Kind == journal.Stalled {
		stall, err := journal.Decode[record.Stall](e)
		return &journal.Failure{Kind: journal.FailStalled, Message: stall.Reason}, err
	}
	end, err := journal.Decode[journal.Ending](e)
	return end.Error, err
}

func (a *alert) describe(r journal.Request) {
	c := r.Context
	a.Request = r.ID
	a.Kind = string(r.Kind)
	a.Options = r.Options
	a.Deadline = r.Deadline
	a.Step = c.Step
	a.Agent = c.Agent
	a.Reason = r.Summary
	fact := func(label, text string) {
		if text != "" {
			a.Detail += label + ": " + text + "\n"
		}
	}
	fact("Tool", c.Tool)
	fact("Arguments", string(c.Args))
	fact("Runs", c.Command)
	fact("Rule", c.Rule)
	fact("Text", c.Text)
	fact("Finding", string(c.Finding))
	a.Detail = strings.TrimSpace(a.Detail)
	a.Commands = report.Style{}.AnswerCommands(r)
	if strings.Contains(strings.Join(r.Options, " "), secrets.MaskStart) { // which would be no answer
		a.Commands = []string{command("inbox", "--run", a.Run)}
	}
}

// link returns the page about a in the console at base, or "" if there is no base.
func (a *alert) link(base string) string {
	base = strings.TrimRight(base, "/")
	switch {
	case base == "":
		return ""
	case a.Request != "":
		return base + "/inbox?run=" + url.QueryEscape(a.Run) + "#" + a.Request
	}
	return base + "/runs/" + url.PathEscape(a.Run)
}

func command(args ...string) string { return report.Style{}.Command(args...) }

// maxText is the most bytes of a reason or a detail. Slack allows 3,000 characters.
const maxText = 2800
