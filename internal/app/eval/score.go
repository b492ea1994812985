package eval

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/journal"
)

// nearby is how many lines a finding may be from the defect that it hits.
const nearby = 2

// A defect is something that a review should find.
type defect struct {
	File string `yaml:"file"`
	// Quote is a piece of a line, or a list of them.
	Quote any    `yaml:"quote"`
	Lens  string `yaml:"lens"`
	Why   string `yaml:"why"`
	// Minor lets a P2 hit it too.
	Minor bool `yaml:"minor"`
}

// lines returns the numbers of the lines that hold one of the defect's quotes.
func (d defect) lines(texts map[string]string) (numbers []int) {
	quotes, ok := d.Quote.([]any)
	if !ok {
		quotes = []any{d.Quote}
	}
	for i, l := range strings.Split(texts[d.File], "\n") {
		if slices.ContainsFunc(quotes, func(q any) bool { return asText(q) != "" && strings.Contains(l, asText(q)) }) {
			numbers = append(numbers, i+1)
		}
	}
	return numbers
}

func isSerious(f review.Finding) bool { return f.Severity != review.P2 }

// A Score counts how reviews compare with their labels.
type Score struct {
	Defects int `json:"defects"`
	// Hits counts the defects that were found, and Findings adds every other P0 and P1.
	Findings int `json:"findings"`
	Hits     int `json:"hits"`
	// Clean counts the reviews of clean changes, and Blocked those of them that raised a P0
	// which is more than advice.
	Clean   int `json:"clean"`
	Blocked int `json:"blocked"`
	// Unfinished counts the reviews that failed or wait. What they found so far counts.
	Unfinished int `json:"unfinished"`
	// Precision and Recall are nil if there is nothing to divide by.
	Precision *float64 `json:"precision"`
	Recall    *float64 `json:"recall"`
}

// plus returns the sum of two scores. Nil is no score.
func (s *Score) plus(d *Score) *Score {
	if d == nil {
		return s
	}
	var sum Score
	if s != nil {
		sum = *s
	}
	sum.Defects += d.Defects
	sum.Findings += d.Findings
	sum.Hits += d.Hits
	sum.Clean += d.Clean
	sum.Blocked += d.Blocked
	sum.Unfinished += d.Unfinished
	if sum.Findings > 0 {
		sum.Precision = new(float64(sum.Hits) / float64(sum.Findings))
	}
	if sum.Defects > 0 {
		sum.Recall = new(float64(sum.Hits) / float64(sum.Defects))
	}
	return &sum
}

// score compares a review with its case's labels, and says why it does not pass.
func score(defects []defect, texts map[string]string, res journal.Result) (s Score, problems []string) {
	var output struct{ Findings []review.Finding }
	_ = json.Unmarshal(res.Output, &output) // what is no review has found nothing
	s.Defects = len(defects)
	if res.Status != journal.StatusDone {
		s.Unfinished = 1
		problems = []string{fmt.Sprintf("the review is %s", res.Status)}
		if res.Error != nil {
			problems[0] = "the review failed: " + res.Error.Error()
		}
	}
	hits := match(defects, texts, output.Findings)
	for i, d := range defects {
		if !slices.Contains(hits, i) {
			problems = append(problems, fmt.Sprintf("missed in %s (%s): %s", d.File, d.Lens, d.Why))
		}
	}
	var left []review.Finding
	for i, f := range output.Findings {
		if hits[i] >= 0 {
			s.Hits++
		} else if isSerious(f) {
			left = append(left, f)
		}
	}
	s.Findings = s.Hits + len(left)
	if len(defects) == 0 {
		s.Clean = 1
		if i := slices.IndexFunc(left, func(f review.Finding) bool { return f.Severity == review.P0 && !f.Advice }); i >= 0 {
			s.Blocked = 1
			problems = append(problems, fmt.Sprintf("a P0 on a clean change, at %s:%d: %s", left[i].File, left[i].Line, left[i].Issue))
		}
	}
	return s, problems
}

// match returns, for each finding, the index of the defect that it hits, or -1. As many
// defects are hit as can be, in whatever order they are listed.
func match(defects []defect, texts map[string]string, findings []review.Finding) []int {
	hits := slices.Repeat([]int{-1}, len(findings))
	var tried map[int]bool
	// place gives a defect a finding that is free, or whose own defect can take another.
	var place func(index int) bool
	place = func(index int) bool {
		d := defects[index]
		lines := d.lines(texts)
		for i, f := range findings {
			near := f.Line > 0 && slices.ContainsFunc(lines, func(n int) bool { return max(n-f.Line, f.Line-n) <= nearby })
			if tried[i] || f.File != d.File || !near || !isSerious(f) && !d.Minor {
				continue
			}
			tried[i] = true
			if hits[i] < 0 || place(hits[i]) {
				hits[i] = index
				return true
			}
		}
		return false
	}
	for index := range defects {
		tried = map[int]bool{}
		place(index)
	}
	return hits
}
