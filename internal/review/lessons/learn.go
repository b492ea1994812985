package lessons

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/text"
)

// Learn returns a lesson for each confirmed P0 or P1 of a review, whether it stands
// or was fixed. Their Eval is left empty.
func Learn(r review.Result, run string, date time.Time) []Lesson {
	var learnt []Lesson
	for _, f := range slices.Concat(r.Findings, r.Fixed) {
		if !teaches(f) {
			continue
		}
		l := Lesson{Text: oneLine(f.Issue), Critic: f.Critics[0], Paths: []string{neighbours(f.File)}, Run: run, Date: date.UTC().Format(time.DateOnly)}
		sum := sha256.Sum256(fmt.Append(nil, l.Critic, l.Paths, l.Text))
		l.ID = fmt.Sprintf("l-%x", sum[:4])
		if l.Text != "" && !slices.ContainsFunc(learnt, func(other Lesson) bool { return other.ID == l.ID }) {
			learnt = append(learnt, l)
		}
	}
	return learnt
}

// teaches reports whether a finding is serious, confirmed and a critic's own. What a
// program has reported, it will report again.
func teaches(f review.Finding) bool {
	byCritic := len(f.Critics) > 0 && f.Evidence != review.Reported
	return byCritic && f.Verified && !f.Disputed && f.Severity != review.P2
}

func oneLine(s string) string {
	words := strings.FieldsFunc(s, func(r rune) bool { return r == ' ' || hidden(r) })
	return strings.TrimSpace(text.ClipRunes(strings.Join(words, " "), MaxText))
}

// neighbours returns the glob of the files of one type in and under a file's folder.
func neighbours(file string) string {
	if file == "" {
		return "**"
	}
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)
	dir, name := path.Split(literal.Replace(file))
	if ext := path.Ext(name); ext != "" {
		name = "*" + ext
	}
	return dir + "**/" + name
}
