package notify

import (
	"fmt"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text"
)

// An object is part of a payload whose shape a sink prescribes.
type object = map[string]any

// headline holds no text from a model or a tool.
func (a alert) headline() string {
	what := map[string]string{
		eventRequest:                  "needs an answer",
		eventFailed:                   "failed",
		eventDone:                     "is done",
		string(record.NoteDenied):     "had something refused",
		string(record.NoteLoop):       "has an agent that repeats itself",
		string(record.NoteBreaker):    "opened a circuit breaker",
		string(record.NoteMCPLost):    "lost an MCP server",
		string(record.NoteWarnUSD):    "passed warn_usd",
		string(record.NoteWarnTokens): "has an agent above warn_tokens",
	}
	if a.Kind == string(record.FailStalled) {
		what[eventFailed] = "cannot go on"
	}
	return fmt.Sprintf("%s %s (run %s)", a.Workflow, what[a.Event], a.Run)
}

// pagerDuty returns a trigger of the Events API v2.
func pagerDuty(a alert, routingKey string) object {
	const maxSummary = 1024
	severity := "warning"
	switch a.Event {
	case eventFailed:
		severity = "error"
	case eventDone:
		severity = "info"
	}
	a.Output = nil
	payload := object{
		"summary":        text.Clip(plain.Line(a.headline()+": "+strings.Join(strings.Fields(a.Reason), " ")), maxSummary),
		"severity":       severity,
		"source":         "convoke",
		"timestamp":      a.Time.Format(time.RFC3339),
		"group":          a.Workflow,
		"class":          a.Event,
		"custom_details": a,
	}
	if a.Step != "" {
		payload["component"] = a.Step
	}
	trigger := object{"routing_key": routingKey, "event_action": "trigger", "dedup_key": a.ID, "client": "Convoke", "payload": payload}
	if a.Link != "" {
		trigger["links"] = []object{{"href": a.Link, "text": "Open in the console"}}
	}
	return trigger
}

// slack returns the message for an incoming webhook. Its text is in rich text
// elements, in which Slack looks for no markup, mention or link.
func slack(a alert) object {
	var elements []object
	add := func(kind, s string, bold bool) {
		s = text.Clip(plain.Block(s), maxText)
		if s != "" {
			elements = append(elements, object{"type": kind, "elements": []object{{"type": "text", "text": s, "style": object{"bold": bold}}}})
		}
	}
	add("rich_text_section", a.headline()+"\n", true)
	if a.Step != "" {
		add("rich_text_section", "Step: "+string(a.Step)+"\n", false)
	}
	add("rich_text_quote", a.Reason, false)
	add("rich_text_preformatted", a.Detail, false)
	if len(a.Options) > 0 {
		add("rich_text_section", "Answer with one of these:", false)
	}
	add("rich_text_preformatted", strings.Join(a.Commands, "\n"), false)
	if a.Link != "" {
		elements = append(elements, object{"type": "rich_text_section", "elements": []object{{"type": "link", "url": a.Link, "text": "Open in the console"}}})
	}
	return object{
		// The notification's text is parsed, so these three characters are escaped.
		"text":         strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(plain.Line(a.headline())),
		"mrkdwn":       false,
		"unfurl_links": false,
		"unfurl_media": false,
		"blocks":       []object{{"type": "rich_text", "elements": elements}},
	}
}
