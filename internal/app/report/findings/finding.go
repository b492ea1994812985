package findings

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/review"
)

// inline reports whether f may be posted at its line.
func inline(f review.Finding) bool { return f.Anchored && f.File != "" && f.Line > 0 }

func lastLine(f review.Finding) int { return max(f.Line, f.EndLine) }

// Place says where a finding is, as in "pay.go:88-90". It leaves out the line of
// an unanchored finding, which is only a claim.
func Place(f review.Finding) string {
	if !f.Anchored || f.Line == 0 {
		return f.File
	}
	lines := strconv.Itoa(f.Line)
	if f.EndLine > f.Line {
		lines += "-" + strconv.Itoa(f.EndLine)
	}
	if f.File == "" {
		return "line " + lines
	}
	return f.File + ":" + lines
}

// Marks say how far a finding can be trusted. Its evidence comes first.
func Marks(f review.Finding) []string {
	marks := []string{string(f.Evidence)}
	if f.Disputed {
		marks = append(marks, "disputed")
	}
	if !f.Anchored && f.File != "" {
		marks = append(marks, "unanchored")
	}
	if f.Advice {
		marks = append(marks, "advice")
	}
	if f.Earlier {
		marks = append(marks, "still stands")
	}
	return marks
}

// sources names the critics and checks that raised a finding.
func sources(f review.Finding) string {
	var names []string
	for _, c := range f.Critics {
		names = append(names, strings.TrimSuffix(c, "-critic"))
	}
	return strings.Join(names, ", ")
}

// title is what stands above a finding, such as "P0 pay.go:88 · security · proven".
func title(f review.Finding) string {
	return strings.TrimSpace(string(f.Severity)+" "+Place(f)) + " · " + sources(f) + " · " + strings.Join(Marks(f), ", ") + keySuffix(f)
}

// keySuffix ends a finding's first line with the key by which commands name it.
func keySuffix(f review.Finding) string {
	if f.Key == "" {
		return ""
	}
	return " · " + f.Key
}

// Code returns the lines that a finding is about. Where those are not known, it
// returns what the critic quoted or the check printed.
func Code(f review.Finding) string {
	return strings.Trim(cmp.Or(f.Code, f.Quote), "\r\n")
}

// A Detail is a labelled part of a finding: prose, code that follows it, or both.
type Detail struct {
	Label string
	// Text may hold code in backticks.
	Text string
	Code string
	// language is that of Code, for highlighting.
	language string
}

// labelled returns the prose with the label before it.
func (d Detail) labelled() string {
	if d.Label == "" {
		return d.Text
	}
	return strings.TrimSpace(d.Label + ": " + d.Text)
}

// Details returns what follows a finding's issue and code, short of its proof.
func Details(f review.Finding) []Detail {
	all := []Detail{{Label: "Trigger", Text: f.Exploit}, {Label: "Fix", Text: f.Fix}, suggestion(f)}
	if f.Disputed {
		all = append(all, Detail{Label: "Disputed", Text: f.Reason})
	}
	return slices.DeleteFunc(all, func(d Detail) bool { return d.Text == "" && d.Code == "" })
}

func suggestion(f review.Finding) Detail {
	if f.Suggestion == nil {
		return Detail{}
	}
	d := Detail{Label: "Suggestion", Code: strings.TrimSuffix(*f.Suggestion, "\n")}
	if f.Tested {
		d.Label = "Tested suggestion"
	}
	if strings.TrimSpace(d.Code) == "" {
		return Detail{Label: d.Label, Text: "Delete this code."}
	}
	return d
}

// replacement returns a suggestion that a tool may apply with one click. One
// that holds a mask or a hidden character is only shown, since it would write
// something other than what its reader meant.
func replacement(f review.Finding) (text string, ok bool) {
	if f.Suggestion == nil || !inline(f) {
		return "", false
	}
	text = strings.TrimSuffix(strings.TrimSuffix(*f.Suggestion, "\n"), "\r")
	return text, isVisible(strings.ReplaceAll(text, "\r\n", "\n")) && !strings.Contains(text, secrets.MaskStart)
}

// A level is how loudly a tool shows a finding.
type level int

const (
	levelError level = iota
	levelWarning
	levelNote
)

// Blocks reports whether a finding keeps its review from passing.
func Blocks(r Result, f review.Finding) bool { return levelOf(f, r.FailOn) == levelError }

// levelOf makes an error of exactly what blocks, so that a tool which fails on
// errors agrees with the verdict.
func levelOf(f review.Finding, failOn review.Severity) level {
	blocking := []review.Severity{review.P0, review.P1, review.P2}
	blocking = blocking[:slices.Index(blocking, cmp.Or(failOn, review.P0))+1]
	switch {
	case slices.Contains(blocking, f.Severity) && !f.Advice:
		return levelError
	case f.Severity == review.P2:
		return levelNote
	}
	return levelWarning
}
