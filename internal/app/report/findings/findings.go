// Package findings renders the value of a verify step as text, Markdown, a forge's
// comments, SARIF, rdjson and a Code Quality report.
//
// In every format a model's words stay text, only an anchored finding gets a
// line of its own, and an incomplete review says that it is no pass.
package findings

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/review"
)

// A Result is the value of a verify step.
type Result = review.Result

// Parse reports whether a run's output is the value of a verify step.
func Parse(output json.RawMessage) (Result, bool) {
	var r Result
	if json.Unmarshal(output, &r) != nil ||
		!slices.Contains([]review.Verdict{review.Pass, review.RevisionNeeded, review.Incomplete}, r.Verdict) ||
		r.Findings == nil || r.Dismissed == nil || r.Reviewed == nil || r.Skipped == nil {
		return Result{}, false
	}
	for _, list := range [][]review.Finding{r.Findings, r.Fixed, r.Dismissed} {
		for i := range list {
			list[i].Evidence = evidence(list[i])
		}
	}
	return r, true
}

// evidence also reads a finding of journal format 1, which says only whether it
// was verified.
func evidence(f review.Finding) review.Evidence {
	switch {
	case f.Evidence != "":
		return f.Evidence
	case slices.ContainsFunc(f.Critics, func(source string) bool { return strings.HasPrefix(source, "check:") }):
		return review.Reported
	case f.Verified:
		return review.Confirmed
	}
	return review.Unverified
}

// Unfinished is the result to render for a review that stopped before its
// verify step had a value.
func Unfinished(why string) Result {
	return Result{Verdict: review.Incomplete, Missing: []string{why}}
}

// Headline is the result in one line, such as
// "✗ revision needed · 1 P0, 2 P1 · 7 files". With colour, it holds ANSI codes.
func Headline(r Result, colour plain.Colour) string {
	// Critics hear of a rename too, though the file counts as skipped.
	wasReviewed := len(r.Reviewed) > 0 || len(r.Moved) > 0 || r.Artifact != nil
	var words []string
	switch r.Verdict {
	case review.Pass:
		words = append(words, colour.Paint(plain.Green, "✓ pass"))
	case review.RevisionNeeded:
		words = append(words, colour.Paint(plain.Red, "✗ revision needed"))
	default:
		words = append(words, colour.Paint(plain.Yellow, "! incomplete, not a pass"))
	}
	if tally := tally(r.Findings); tally != "" {
		words = append(words, tally)
	} else if r.Verdict == review.Pass && wasReviewed {
		words = append(words, "no findings")
	}
	if r.Continues && len(r.Findings) > 0 {
		words = append(words, ages(r.Findings))
	}
	if r.FailOn != "" && r.FailOn != review.P0 {
		words = append(words, "fail on "+plain.Line(string(r.FailOn)))
	}
	if len(r.Fixed) > 0 {
		words = append(words, fmt.Sprintf("%d fixed", len(r.Fixed)))
	}
	if len(r.Reviewed) > 0 {
		words = append(words, count(len(r.Reviewed), "file")+unchanged(r))
	} else if r.Verdict == review.Pass && !wasReviewed {
		words = append(words, "nothing to review")
	}
	if len(r.Skipped) > 0 {
		words = append(words, fmt.Sprintf("%d skipped", len(r.Skipped)))
	}
	if r.Rounds > 1 {
		words = append(words, count(r.Rounds, "round"))
	}
	return strings.Join(words, " · ")
}

// ages says how many findings are new, and how many an earlier review raised.
func ages(findings []review.Finding) string {
	earlier := 0
	for _, f := range findings {
		if f.Earlier {
			earlier++
		}
	}
	return fmt.Sprintf("%d new, %d still standing", len(findings)-earlier, earlier)
}

func unchanged(r Result) string {
	if len(r.Unchanged) == 0 {
		return ""
	}
	return fmt.Sprintf(" (%d unchanged)", len(r.Unchanged))
}

// tally counts advice apart, so that a pass never reads as having a P0.
func tally(findings []review.Finding) string {
	n := map[review.Severity]int{}
	advice := 0
	for _, f := range findings {
		if f.Advice {
			advice++
		} else {
			n[f.Severity]++
		}
	}
	var counts []string
	for _, s := range []review.Severity{review.P0, review.P1, review.P2} {
		if n[s] > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n[s], s))
		}
	}
	if advice > 0 {
		counts = append(counts, fmt.Sprintf("%d as advice", advice))
	}
	return strings.Join(counts, ", ")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// brief is a fixed or dismissed finding in one line.
func brief(f review.Finding) string {
	text := strings.Join([]string{string(f.Severity), Place(f), f.Issue}, " ")
	if f.DismissedBy != "" {
		text += " (" + f.DismissedBy + ": " + f.Reason + ")" + keySuffix(f)
	} else if f.Reason != "" {
		text += " (" + f.Reason + ")"
	}
	return strings.Join(strings.Fields(text), " ")
}

// A section is a titled list that follows the findings.
type section struct {
	title string
	items []string
}

func sections(r Result) []section {
	briefs := func(list []review.Finding) (items []string) {
		for _, f := range list {
			items = append(items, brief(f))
		}
		return items
	}
	all := []section{
		{"Not reviewed in full", r.Missing},
		{"Fixed", briefs(r.Fixed)},
		{"Dismissed", briefs(r.Dismissed)},
		{"Skipped", skipped(r.Skipped)},
		{"Notes", Notes(r)},
	}
	return slices.DeleteFunc(all, func(s section) bool { return len(s.items) == 0 })
}

// Notes returns what a reader should know of how the review went.
func Notes(r Result) []string {
	if !slices.ContainsFunc(r.Findings, func(f review.Finding) bool { return f.Advice }) {
		return r.Notes
	}
	return append(slices.Clip(r.Notes), "Advice does not block: this review requires a proof or a program's report.")
}

// skipped lists files by reason, in a few lines however many there are.
func skipped(skips []review.Skip) (items []string) {
	const maxReasons, maxNames = 8, 3
	var reasons []string
	files := map[string][]string{}
	for _, s := range skips {
		if files[s.Reason] == nil {
			reasons = append(reasons, s.Reason)
		}
		files[s.Reason] = append(files[s.Reason], s.File)
	}
	left := len(skips)
	for _, reason := range reasons[:min(len(reasons), maxReasons)] {
		names := files[reason]
		left -= len(names)
		list := strings.Join(names[:min(len(names), maxNames)], ", ")
		if len(names) > maxNames {
			list += fmt.Sprintf(" and %d more", len(names)-maxNames)
		}
		items = append(items, list+": "+reason)
	}
	if left > 0 {
		items = append(items, count(left, "more file")+", which the JSON format lists")
	}
	return items
}

func writeJSON(w io.Writer, v any) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}
