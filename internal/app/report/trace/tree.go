// Package trace renders a run's spans, its audit trail and statistics as text.
//
// What it is given is masked already. It only keeps that text from steering a
// terminal.
package trace

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/journal"
)

// A View says how text is laid out.
type View struct {
	report.Style
}

// Tree returns a line for each span, and how to see more of one.
func (v View) Tree(t *journal.Trace) string {
	tb := v.table("<>>>><", "SPAN", "TIME", "IN", "OUT", "COST", "")
	v.branch(tb, t.Root, "", "")
	example := t.Root
	for s := range t.Root.All() {
		if s.Kind == journal.AgentSpan && (example == t.Root || s.Error != nil || example.Error == nil && s.Usage.USD > example.Usage.USD) {
			example = s
		}
	}
	return fmt.Sprintf("%s\n%s %s\n%s %s\n", tb, v.Paint(plain.Dim, "One span in full:"), v.Command("show", t.Run, "--span", Key(example)),
		v.Paint(plain.Dim, "Gate decisions:  "), v.Command("show", t.Run, "--audit"))
}

// Key returns a span's key as a user types it, which for the run is a dot.
func Key(s *journal.Span) string {
	if s.Kind == journal.RunSpan {
		return "."
	}
	return string(s.Key)
}

func (v View) branch(tb *report.Table, s *journal.Span, prefix, margin string) {
	tb.Add(append([]report.Cell{v.title(prefix, s, label(s))}, append(figures(s.Attempt), remark(s))...)...)
	if !s.Kind.Frame() && len(s.Attempts) > 1 {
		for _, a := range s.Attempts[:len(s.Attempts)-1] {
			title := v.title(margin+"  ", &journal.Span{Attempt: a}, strings.TrimSpace(fmt.Sprint("attempt ", a.N, " ", a.Model)))
			tb.Add(append([]report.Cell{title}, append(figures(a), report.Cell{Text: failureLine(a), Ink: plain.Dim})...)...)
		}
	}
	for i, c := range s.Children {
		if i == len(s.Children)-1 {
			v.branch(tb, c, margin+"└ ", margin+"  ")
		} else {
			v.branch(tb, c, margin+"├ ", margin+"│ ")
		}
	}
}

func (v View) title(prefix string, s *journal.Span, label string) report.Cell {
	sign, ink := mark(s)
	return report.Cell{Text: prefix + sign + " " + plain.Line(label), Painted: v.Paint(plain.Dim, prefix) + v.Paint(ink, sign) + " " + plain.Line(label)}
}

// Line returns one line on a span that has just begun or ended, or "" if that
// is no news.
func (v View) Line(s *journal.Span) string {
	if s.Kind == journal.RunSpan || s.Status == journal.SpanRunning && !s.Kind.Frame() {
		return ""
	}
	name := string(s.Key)
	if !s.Kind.Frame() {
		name += " " + s.Name
	}
	at := s.Attempts[len(s.Attempts)-1].Start
	if !s.End.IsZero() {
		at = s.End
	}
	f := figures(s.Attempt)
	said := remark(s)
	tb := v.table("<<<<<")
	if s.Status == journal.SpanRunning {
		said = report.Cell{}
	}
	tb.Add(report.Cell{Text: at.Local().Format("15:04:05"), Ink: plain.Dim}, v.title("", s, name), f[0], f[3], said)
	return tb.String()
}

// label is what a span adds to its parent's key, and then what that leaves unsaid.
func label(s *journal.Span) string {
	own := string(s.Key.Below(s.Parent))
	switch s.Kind {
	case journal.RunSpan:
		return s.Name
	case journal.NoteSpan:
		return "note " + s.Name
	case journal.RequestSpan:
		return s.Request + " " + s.Name
	case journal.StepSpan:
		if s.Step != own {
			return own + " (" + s.Step + ")"
		}
	case journal.AgentSpan, journal.ModelSpan, journal.ToolSpan, journal.UndoSpan:
		if s.Key.Base() != s.Name {
			return own + " " + s.Name
		}
	case journal.RoundSpan:
	}
	return own
}

func mark(s *journal.Span) (string, plain.Ink) {
	switch s.Status {
	case journal.SpanDone:
		if s.Kind == journal.NoteSpan || s.Verdict == journal.VerdictRevisionNeeded || s.Verdict == journal.VerdictIncomplete {
			return "!", plain.Yellow
		}
		return "✓", plain.Green
	case journal.SpanFailed, journal.SpanRefused:
		return "✗", plain.Red
	case journal.SpanWaiting, journal.SpanLost:
		return "?", plain.Yellow
	case journal.SpanRunning:
		return "…", plain.Bold
	case journal.SpanStopped, journal.SpanCancelled, journal.SpanSkipped:
	}
	return "-", plain.Dim
}

// figures returns the time, the tokens in and out, and the cost.
func figures(a journal.Attempt) []report.Cell {
	cells := make([]report.Cell, 4)
	if a.Took > 0 && !a.End.IsZero() {
		cells[0].Text = duration(a.Took)
	}
	if u := a.Usage; u.Calls > 0 {
		cells[1].Text = amount(u.InputTokens + u.CachedTokens)
		cells[2].Text = amount(u.OutputTokens)
		cells[3].Text = money(u.USD)
	}
	return cells
}

// remark returns what stands out about a span, and its preview.
func remark(s *journal.Span) report.Cell {
	var words []string
	if s.Status != journal.SpanDone && s.Status != journal.SpanFailed {
		words = append(words, string(s.Status))
	}
	if s.Reused != "" {
		words = append(words, "reused from "+s.Reused)
	}
	if s.Via != "" {
		words = append(words, fmt.Sprintf("%s, hop %d", s.Via, s.Hop))
	}
	if s.N > 1 {
		words = append(words, fmt.Sprint("attempt ", s.N))
	}
	if s.Decision == record.Approved || s.Decision == record.Assumed {
		words = append(words, string(s.Decision))
	}
	if a := s.Answer; a != nil {
		words = append(words, strings.TrimSpace(cmp.Or(a.Option, "no answer")+" "+a.Text)+", by "+a.By)
	}
	preview := s.Preview
	if verdict := string(s.Verdict); verdict != "" {
		words = append(words, verdict)
		preview = strings.TrimPrefix(preview, "verdict: "+verdict+", ")
		preview = strings.TrimSuffix(preview, ", verdict: "+verdict)
	}
	// A frame's value or failure is usually that of its last child, where it is shown.
	inherited := s.Kind.Frame() && len(s.Children) > 0 && s.Kind != journal.AgentSpan
	switch {
	case s.Error != nil && !failsInside(s):
		return report.Cell{Text: plain.Line(strings.Join(append(words, failureLine(s.Attempt)), " · "))}
	case preview != "" && !inherited && s.Error == nil:
		words = append(words, preview)
	}
	return report.Cell{Text: plain.Line(strings.Join(words, " · ")), Ink: plain.Dim}
}

func failsInside(s *journal.Span) bool {
	for _, c := range s.Children {
		if c.Error != nil && c.Error.Message == s.Error.Message || c.Kind == journal.RoundSpan && c.Status == journal.SpanFailed {
			return true
		}
	}
	return false
}

func failureLine(a journal.Attempt) string {
	if a.Error == nil {
		return string(a.Status)
	}
	first, _, _ := strings.Cut(strings.TrimSpace(a.Error.Message), "\n")
	return text.ClipRunes(plain.Line(fmt.Sprintf("%s: %s", a.Error.Kind, first)), 160)
}
