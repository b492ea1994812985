package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/text"
)

// maxReported is how many results of one analyser become findings.
const maxReported = 100

// These start the name of a program that is a check, or an analyser.
const (
	checkPrefix    = "check:"
	analyserPrefix = "analyser:"
)

// checkOf returns the check that a program belongs to, if it belongs to one.
func checkOf(program string) (name string, ok bool) {
	_, name, ok = strings.Cut(program, ":")
	return name, ok
}

// Check records this round's outcome of a check. A failure is a P0 that no
// integrator sees, and only a later pass of the same check fixes.
func (r *Review) Check(name string, passed bool, output string) {
	var found []Finding
	if !passed {
		found = append(found, Finding{
			Severity: P0,
			Quote:    excerpt(output),
			Issue:    fmt.Sprintf("The check %q failed.", name),
			Fix:      "Mend the cause, without weakening the check.",
		})
	}
	r.report(checkPrefix+name, checkPrefix+name, "The check passes.", found)
}

func excerpt(output string) string { return text.Ends(strings.TrimSpace(output), 2000, 2000) }

// Analyse records this round's results of a check that is an analyser. Those on
// lines that the change adds become findings.
func (r *Review) Analyse(name string, a Analysis) {
	r.Check(name, true, "")
	var found []Finding
	var unplaced []string
	likely, others := r.index.analysedPaths(a)
	for _, d := range a.Results {
		places := r.index.placesOf(d, likely[d.File])
		if !slices.ContainsFunc(places, r.index.isAdded) {
			elsewhere := r.index.placesOf(d, others[d.File])
			places = append(places, slices.DeleteFunc(elsewhere, func(p place) bool { return !r.index.isAdded(p) })...)
		}
		switch {
		case slices.ContainsFunc(places, r.index.isAdded):
			found = append(found, r.index.findingOf(d, places))
		case d.Severity != P0:
		case d.File == "":
			unplaced = append(unplaced, d.Message)
		case d.Line == 0 && slices.ContainsFunc(slices.Concat(likely[d.File], others[d.File]), r.index.shows):
			unplaced = append(unplaced, d.File+": "+d.Message)
		}
	}
	if len(unplaced) > 0 {
		r.Note(fmt.Sprintf("%s gives no line for %d of its errors, so those do not count. The first is: %s", name, len(unplaced), oneLine(unplaced[0])))
	}
	if len(found) > maxReported {
		r.Note(fmt.Sprintf("%s has %d results on changed lines. The worst %d are shown.", name, len(found), maxReported))
		slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) })
		found = found[:maxReported]
	}
	r.report(analyserPrefix+name, checkPrefix+name, name+" no longer reports it.", found)
}

// findingOf returns the finding for a result that is in one of some places. If there are
// several, it is blamed on none of them. It still counts, or an error could pass unseen.
func (x *index) findingOf(d Diagnostic, places []place) Finding {
	f := Finding{Severity: d.Severity, Issue: d.Message, Fix: cmp.Or(d.Fix, "Mend the cause, without turning the rule off.")}
	if d.Rule != "" {
		f.Issue = fmt.Sprintf("%s (%s)", d.Message, d.Rule)
	}
	first := places[0]
	if len(places) == 1 {
		f.placeAt(first.file, x.linesAt(first))
		return f
	}
	var names []string
	for _, p := range places {
		names = append(names, fmt.Sprintf("%s:%d", p.file, p.First))
	}
	doubt := "It is at " + text.Clip(strings.Join(names, " or "), 300) + "."
	if first.file == places[len(places)-1].file {
		f.File = first.file
	} else {
		// With no file and no code, only the issue keeps its dismissal from covering every result of the rule.
		f.Issue = fmt.Sprintf("%s:%d: %s", d.File, d.Line, f.Issue)
		doubt += " Have the analyser print absolute paths."
	}
	f.Fix = doubt + " " + f.Fix
	return f
}

// report takes all that a program finds in this round. No agent rules on such a
// finding: it stands until the program no longer finds it.
func (r *Review) report(program, source, whyFixed string, found []Finding) {
	var earlier []*entry
	for _, e := range r.entries {
		if (e.state == standing || e.dismissal != nil) && e.program == program {
			earlier = append(earlier, e)
		}
	}
	for _, e := range earlier {
		r.followResult(e, found)
	}
	r.separateTwins(earlier)
	repeated := r.match(earlier, found)
	for i, f := range found {
		f.Critics = []string{source}
		f.restOn(Reported)
		e := repeated[i]
		if e == nil {
			r.add(f).program = program
			continue
		}
		f.ID = e.ID
		f.Key = e.Key
		f.Earlier = e.Earlier
		e.Finding = f
		e.state = standing
		e.dismissal = nil
	}
	for _, e := range earlier {
		// Without its own finding, a dismissal would cover every line that reads the same.
		staysDismissed := e.dismissal != nil && !e.Anchored && slices.ContainsFunc(found, e.isAlike)
		if !staysDismissed && !slices.Contains(repeated, e) {
			e.state = fixed
			e.dismissal = nil
			e.Reason = whyFixed
		}
	}
	r.applyDismissals()
}

// followResult moves a program's earlier finding to where its line is now, as for a critic's.
// If it is dismissed and the program no longer reports that line, it loses its place.
func (r *Review) followResult(e *entry, found []Finding) {
	if !e.Anchored || e.Code == "" {
		return
	}
	now := e.Finding
	now.Quote = now.Code
	r.index.follow(&now)
	r.index.moveBelow(&now, e.formerAbove)
	if now.Code != e.Code {
		return
	}
	e.Line = now.Line
	e.EndLine = now.EndLine
	isSameLine := e.formerAbove != "" && r.index.above(e.File, e.Line) == e.formerAbove
	isReported := slices.ContainsFunc(found, func(f Finding) bool { return f.File == e.File && f.Line == e.Line })
	if r.hasDismissal(e) && isSameLine && !isReported {
		e.losePlace()
	}
}

// match returns, for each result, the earlier finding that it repeats, or nil.
func (r *Review) match(earlier []*entry, found []Finding) []*entry {
	inFile := func(e *entry, f Finding) bool { return e.File == f.File }
	isRenamed := func(e *entry, f Finding) bool { return f.Anchored && r.index.isGone(e.File) }
	surestFirst := []func(*entry, Finding) bool{
		func(e *entry, f Finding) bool { return e.Line == f.Line && inFile(e, f) },
		inFile,
		func(e *entry, f Finding) bool { return e.Line == f.Line && isRenamed(e, f) },
		isRenamed,
	}
	repeated := make([]*entry, len(found))
	left := slices.Clone(earlier)
	for _, fits := range surestFirst {
		for i, f := range found {
			if repeated[i] != nil {
				continue
			}
			at := slices.IndexFunc(left, func(e *entry) bool {
				hasLostLine := r.hasDismissal(e) && !e.Anchored && f.Anchored
				return fits(e, f) && e.isAlike(f) && !hasLostLine
			})
			if at >= 0 {
				repeated[i] = left[at]
				left = slices.Delete(left, at, at+1)
			}
		}
	}
	return repeated
}

// isAlike reports whether f makes e's complaint about the same code.
func (e *entry) isAlike(f Finding) bool {
	return squeeze(e.Code) == squeeze(f.Code) && sameIssue(e.Issue, f.Issue)
}
