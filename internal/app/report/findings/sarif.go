package findings

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/review"
)

// object is JSON in a format that others define. The tests hold it to their
// schema, which spares the binary a model of all of SARIF and its validator.
type object = map[string]any

// SARIF writes a SARIF 2.1.0 log with one result per standing finding. An
// incomplete review is an unsuccessful invocation, and also an error result for
// readers that look at nothing else.
//
// GitHub rejects a whole log if one result has no location, and tells results
// apart by a fingerprint. So every result has both.
func SARIF(w io.Writer, r Result) error {
	results := []object{}
	seen := fingerprints{}
	for _, f := range r.Findings {
		results = append(results, sarifResult(r, f, seen.of(f)))
	}
	notes := []object{}
	if r.Verdict == review.Incomplete {
		message := object{"text": incomplete(r, sarifText)}
		results = append(results, object{
			"ruleId":              "incomplete",
			"level":               "error",
			"message":             message,
			"locations":           sarifLocations(r, review.Finding{}),
			"partialFingerprints": object{"primaryLocationLineHash": "incomplete:1"},
		})
		notes = append(notes, object{"level": "error", "message": message})
	}
	texts := slices.Clone(r.Notes)
	for _, f := range r.Fixed {
		texts = append(texts, "Fixed: "+brief(f))
	}
	for _, f := range r.Dismissed {
		if f.DismissedBy != "" {
			texts = append(texts, "Dismissed: "+brief(f))
		}
	}
	for _, s := range r.Skipped {
		texts = append(texts, "Skipped "+s.File+": "+s.Reason)
	}
	for _, text := range texts {
		notes = append(notes, object{"level": "note", "message": object{"text": sarifText(text)}})
	}
	return writeJSON(w, object{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
		"version": "2.1.0",
		"runs": []object{{
			"tool":        object{"driver": object{"name": "convoke", "rules": sarifRules()}},
			"invocations": []object{{"executionSuccessful": r.Verdict != review.Incomplete, "toolExecutionNotifications": notes}},
			"results":     results,
			"properties":  object{"verdict": r.Verdict},
		}},
	})
}

func sarifRules() []object {
	rule := func(id, short, full string) object {
		return object{"id": id, "shortDescription": object{"text": short}, "fullDescription": object{"text": full}, "help": object{"text": full}}
	}
	return []object{
		rule("P0", "A defect that must not ship", "A realistic case leads to a breach, lost data or money, a crash, a wrong result or a missed requirement."),
		rule("P1", "A defect that should be fixed", "A real defect that needs unusual conditions or does limited harm."),
		rule("P2", "A small improvement", "A small, concrete improvement."),
		rule("incomplete", "The review did not finish", "Part of the change was not reviewed. Run the review again, or resume it."),
	}
}

// fingerprints tells a report's entries apart. It counts how often each key has come.
type fingerprints map[string]int

// of returns a finding's key with its count. It makes up a key for one that was stored without.
func (seen fingerprints) of(f review.Finding) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", f.File, cmp.Or(Code(f), f.Issue), f.Critics))
	key := cmp.Or(f.Key, fmt.Sprintf("%x", sum[:8]))
	seen[key]++
	return fmt.Sprintf("%s:%d", key, seen[key])
}

func sarifResult(r Result, f review.Finding, fingerprint string) object {
	levels := map[level]string{levelError: "error", levelWarning: "warning", levelNote: "note"}
	result := object{
		"ruleId":              f.Severity,
		"level":               levels[levelOf(f, r.FailOn)],
		"message":             object{"text": sarifMessage(f), "markdown": braces(markdownComment(f))},
		"locations":           sarifLocations(r, f),
		"partialFingerprints": object{"primaryLocationLineHash": fingerprint},
		"properties": object{
			"id":       f.ID,
			"evidence": f.Evidence,
			"anchored": f.Anchored,
			"verified": f.Verified,
			"disputed": f.Disputed,
			"advice":   f.Advice,
		},
	}
	if f.Earlier {
		result["baselineState"] = "unchanged"
	} else if r.Continues {
		result["baselineState"] = "new"
	}
	if text, ok := replacement(f); ok {
		result["fixes"] = []object{sarifFix(f, text)}
	}
	return result
}

// sarifMessage starts with the issue, since GitHub takes the first sentence as a title.
func sarifMessage(f review.Finding) string {
	about := title(f)
	if !inline(f) {
		about += "\nThis finding has no line of its own, so it is shown at the top of a file."
	}
	var blocks []string
	for _, d := range slices.Concat([]Detail{{Text: f.Issue}, {Text: about, Code: Code(f)}}, Details(f), ProofDetails(f)) {
		blocks = append(blocks, strings.Trim(d.labelled()+"\n"+d.Code, "\n"))
	}
	return sarifText(strings.Join(blocks, "\n\n"))
}

func sarifLocations(r Result, f review.Finding) []object {
	file, first, last := location(r, f)
	region := object{"startLine": first}
	if inline(f) {
		region["endLine"] = last
	}
	return []object{{"physicalLocation": object{"artifactLocation": sarifFile(file), "region": region}}}
}

// location puts a finding that has no line at the top of a file of the change:
// its own if it names one, and otherwise the first.
func location(r Result, f review.Finding) (file string, first, last int) {
	if inline(f) {
		return f.File, f.Line, lastLine(f)
	}
	changed := slices.Clone(r.Reviewed)
	for _, s := range r.Skipped {
		changed = append(changed, s.File)
	}
	if slices.Contains(changed, f.File) {
		return f.File, 1, 1
	}
	return append(changed, ".")[0], 1, 1
}

func sarifFile(path string) object { return object{"uri": (&url.URL{Path: path}).String()} }

func sarifFix(f review.Finding, text string) object {
	// A region of whole lines ends before the last line feed, which a deletion must take too.
	change := object{"deletedRegion": object{"startLine": f.Line, "endLine": lastLine(f)}, "insertedContent": object{"text": text}}
	if text == "" {
		change = object{"deletedRegion": object{"startLine": f.Line, "endLine": lastLine(f) + 1, "endColumn": 1}}
	}
	return object{
		"description":     object{"text": suggestion(f).Label},
		"artifactChanges": []object{{"artifactLocation": sarifFile(f.File), "replacements": []object{change}}},
	}
}

// sarifText escapes what SARIF reads in plain text: [links](…) and {0}.
func sarifText(s string) string {
	return braces(strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`).Replace(plain.Block(s)))
}

func braces(s string) string { return strings.NewReplacer("{", "{{", "}", "}}").Replace(s) }
