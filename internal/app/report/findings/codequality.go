package findings

import (
	"cmp"
	"io"

	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/review"
)

// CodeQuality writes GitLab's Code Quality report. Each entry needs a location,
// and GitLab shows only the first with any one fingerprint. An incomplete review
// adds a blocker.
func CodeQuality(w io.Writer, r Result) error {
	severities := map[level]string{levelError: "blocker", levelWarning: "major", levelNote: "minor"}
	entries := []object{}
	seen := fingerprints{}
	add := func(f review.Finding, name, severity, description string) {
		file, first, _ := location(r, f)
		entries = append(entries, object{
			"check_name":  name,
			"severity":    severity,
			"description": description,
			"fingerprint": seen.of(f),
			"location":    object{"path": file, "lines": object{"begin": first}},
		})
	}
	for _, f := range r.Findings {
		add(f, "convoke/"+plain.Line(string(f.Severity)), severities[levelOf(f, r.FailOn)], plain.Block(cmp.Or(f.Issue, title(f))))
	}
	if r.Verdict == review.Incomplete {
		add(review.Finding{Key: "incomplete"}, "convoke/incomplete", "blocker", incomplete(r, plain.Line))
	}
	return writeJSON(w, entries)
}
