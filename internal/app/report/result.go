package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/app/report/findings"
	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/review/lessons"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/journal"
)

// A Format is a way to write a result.
type Format string

// The formats.
const (
	FormatText     Format = "text"
	FormatJSON     Format = "json"
	FormatMarkdown Format = "markdown"
	FormatSARIF    Format = "sarif"
	FormatRDJSON   Format = "rdjson"
	// FormatCodeQuality is GitLab's report of that name.
	FormatCodeQuality Format = "codequality"
)

// Formats returns every format.
func Formats() []Format {
	return []Format{FormatText, FormatJSON, FormatMarkdown, FormatSARIF, FormatRDJSON, FormatCodeQuality}
}

// ForPeople reports whether f is read by people, and so says what comes next.
func (f Format) ForPeople() bool { return f == FormatText || f == FormatMarkdown }

// Fits reports whether a result can be written in f. The other formats hold
// only findings, so they cannot show a finished run that is no review.
func (f Format) Fits(res journal.Result) bool {
	_, ok := ReviewOf(res)
	return ok || f == FormatJSON || f.ForPeople()
}

// Result writes where a run stands, whatever its status. Only text and Markdown
// say what comes next: see [Style.Next].
func (s Style) Result(w io.Writer, res journal.Result, f Format) error {
	r, _ := ReviewOf(res)
	switch f {
	case FormatJSON:
		return plainjson.Write(w, res)
	case FormatSARIF:
		return findings.SARIF(w, r)
	case FormatRDJSON:
		return findings.RDJSON(w, r)
	case FormatCodeQuality:
		return findings.CodeQuality(w, r)
	case FormatMarkdown:
		return s.markdown(w, res)
	default:
		return s.text(w, res)
	}
}

// ReviewOf returns a run as a review. A run that is not done is never a pass.
func ReviewOf(res journal.Result) (findings.Result, bool) {
	r, ok := findings.Parse(res.Output)
	if res.Status == journal.StatusDone {
		return r, ok
	}
	why := "run " + res.Run + " is " + string(res.Status)
	if res.Error != nil {
		why = "run " + res.Run + " failed: " + res.Error.Message
	}
	if !ok {
		return findings.Unfinished(why), true
	}
	if r.Verdict == review.Pass || len(r.Missing) == 0 {
		r.Verdict = review.Incomplete
		r.Missing = append(r.Missing, why)
	}
	return r, true
}

func (s Style) text(w io.Writer, res journal.Result) error {
	var b strings.Builder
	b.WriteString(strings.Join(plain.Wrap(s.headline(res), s.Width), "\n") + "\n")
	if r, ok := findings.Parse(res.Output); ok {
		showProof := func(id string) string { return s.Command("show", res.Run, "--proof", id) }
		b.WriteString(findings.Terminal{Colour: s.Colour, Width: s.Width, ShowProof: showProof}.Text(r))
		b.WriteString(paragraph(plain.Indent("", readable(r.Artifact))))
	} else {
		b.WriteString(paragraph(plain.Indent("", readable(res.Output))))
	}
	b.WriteString(s.Warnings(res))
	b.WriteString(s.Failure(res))
	b.WriteString(s.Next(res))
	_, err := io.WriteString(w, b.String())
	return err
}

// Warnings returns what a run's output lacks, each after a blank line.
func (s Style) Warnings(res journal.Result) string {
	var b strings.Builder
	for _, warning := range res.Warnings {
		fmt.Fprintf(&b, "\n%s %s", s.Paint(plain.Yellow, "!"), plain.Hang(warning))
	}
	return b.String()
}

// Failure returns a run's error after a blank line, or "" if it has none.
func (s Style) Failure(res journal.Result) string {
	f := res.Error
	if f == nil {
		return ""
	}
	return fmt.Sprintf("\n%s\n%s", s.Paint(plain.Bold, plain.Line(culprit(f))), plain.Indent("    ", f.Message))
}

func paragraph(text string) string {
	if text == "" {
		return ""
	}
	return "\n" + text
}

func culprit(f *journal.Failure) string {
	if f.Kind == journal.FailStalled {
		return "A server could not drive the run"
	}
	text := "The run failed"
	if f.Agent != "" {
		text = f.Agent + " failed"
	}
	if f.Step != "" && string(f.Step) != f.Agent {
		text += " at " + string(f.Step)
	}
	return text + " (" + string(f.Kind) + ")"
}

// headline is a result in one line.
func (s Style) headline(res journal.Result) string {
	sign, ink := mark(res.Status, journal.VerdictOf(res.Output))
	words := []string{s.Paint(ink, sign)}
	r, isReview := findings.Parse(res.Output)
	switch {
	case isReview && res.Status == journal.StatusDone:
		words[0] = findings.Headline(r, s.Colour)
	case isReview && r.Verdict != review.Pass:
		words = append(words, strings.TrimLeft(findings.Headline(r, false), "!✗ "))
	default:
		words = append(words, plain.Line(res.Workflow), Count(res.Usage.Calls, "call"))
	}
	return strings.Join(append(words, fmt.Sprintf("%s of %s", res.Usage.USD, res.Budget), Duration(res.Elapsed)), " · ")
}

// mark names a status, or the verdict of a run that is done.
func mark(status journal.Status, verdict journal.Verdict) (string, plain.Ink) {
	switch status {
	case journal.StatusDone:
		switch verdict {
		case journal.VerdictRevisionNeeded:
			return "✗ revision needed", plain.Red
		case journal.VerdictPass:
			return "✓ pass", plain.Green
		default:
			return "✓ done", plain.Green
		}
	case journal.StatusWaiting:
		return "? waiting", plain.Yellow
	case journal.StatusRunning:
		return "… running", plain.Bold
	case journal.StatusStopped:
		return "! stopped", plain.Yellow
	default:
		return "✗ " + string(status), plain.Red
	}
}

// Next returns a run's open requests and the commands that come next, each
// after a blank line.
func (s Style) Next(res journal.Result) string {
	steps := Table{Style: s}
	step := func(label string, args ...string) {
		steps.Add(Cell{Text: label, Ink: plain.Dim}, Cell{Text: s.Command(args...)})
	}
	r, isReview := findings.Parse(res.Output)
	done := res.Status == journal.StatusDone
	failed := res.Status == journal.StatusFailed
	answered := res.Status == journal.StatusWaiting && len(res.Requests) == 0
	if failed || answered || res.Status == journal.StatusStopped {
		step("Resume:", "resume", res.Run)
	}
	if failed && !isReview && res.Error != nil && res.Error.Kind.OwnFault() {
		step("Or edit its files, and:", "rerun", res.Run)
	}
	switch {
	case res.Edited && done:
		step("Apply its edits:", "apply", res.Run)
		step("See its edits:", "diff", res.Run)
	case res.Edited && res.Status != journal.StatusRunning:
		step("Apply its unfinished edits:", "apply", res.Run)
		step("See its edits:", "diff", res.Run)
	case done && r.Diff != nil && len(r.Findings) > 0 && r.Findings[0].Key != "":
		step("Fix:", "fix", res.Run)
		step("Or dismiss one:", "dismiss", "KEY", "--reason", "TEXT")
	}
	if !s.Traced {
		step("Trace:", "show", res.Run)
	}
	if done && len(lessons.Learn(r, res.Run, time.Time{})) > 0 {
		step("Learn from it:", "lessons", "learn", res.Run)
	}
	if len(res.Requests) == 0 {
		return paragraph(steps.String())
	}
	return paragraph(s.Inbox(res.Requests)) + paragraph(steps.String())
}

func (s Style) markdown(w io.Writer, res journal.Result) error {
	s.Colour = false
	var b strings.Builder
	if _, ok := findings.Parse(res.Output); ok {
		r, _ := ReviewOf(res)
		if err := findings.Markdown(&b, r); err != nil {
			return err
		}
	} else {
		sign, _ := mark(res.Status, journal.VerdictOf(res.Output))
		fmt.Fprintf(&b, "## %s · %s\n%s", sign, plain.Markdown(res.Workflow), paragraph(plain.Indent("    ", readable(res.Output))))
	}
	for _, warning := range res.Warnings {
		fmt.Fprintf(&b, "\nWarning: %s\n", plain.Markdown(warning))
	}
	if f := res.Error; f != nil {
		fmt.Fprintf(&b, "\n### %s\n\n%s", plain.Markdown(culprit(f)), plain.Indent("    ", f.Message))
	}
	fmt.Fprintf(&b, "\n%s · %s of %s · %s\n\n%s", Count(res.Usage.Calls, "call"), res.Usage.USD, res.Budget, Duration(res.Elapsed), plain.Indent("    ", s.Next(res)))
	_, err := io.WriteString(w, b.String())
	return err
}
