package review

import (
	"cmp"
	"fmt"
	"path"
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
	var unplaced, ambiguous []string
	for _, d := range a.Results {
		if d.File == "" && d.Severity == P0 {
			unplaced = append(unplaced, d.Message)
		}
		files := r.index.changedPaths(d.File)
		for _, file := range files {
			f, isInChange := r.index.findingOf(d, file)
			switch {
			case isInChange && len(files) > 1:
				ambiguous = append(ambiguous, d.File)
			case !isInChange && d.Line == 0 && d.Severity == P0:
				unplaced = append(unplaced, file+": "+d.Message)
			}
			if isInChange {
				found = append(found, f)
			}
		}
	}
	if len(ambiguous) > 0 {
		r.Note(fmt.Sprintf("%s names %s, which fits several changed files, so its results count for each. Have it print paths from the project's top.",
			name, oneLine(ambiguous[0])))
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

// findingOf places a result in a changed file, if it is on a line that the change adds.
func (x *index) findingOf(d Diagnostic, file string) (Finding, bool) {
	shown := x.shown[file]
	if d.Line == 0 && len(shown.before.lines) == 0 { // it is about a whole file, which is new
		d.Line = 1
	}
	lines := shown.after.between(d.Line, max(d.EndLine, d.Line))
	if !slices.ContainsFunc(lines, func(l line) bool { return l.op == '+' }) {
		return Finding{}, false
	}
	f := Finding{Severity: d.Severity, Issue: d.Message, Fix: cmp.Or(d.Fix, "Mend the cause, without turning the rule off.")}
	if d.Rule != "" {
		f.Issue = fmt.Sprintf("%s (%s)", d.Message, d.Rule)
	}
	f.placeAt(file, lines)
	return f, true
}

// changedPaths returns the changed files that an analyser may mean. One that ran
// in a subfolder leaves out the start of each path, and one in a container adds its own.
func (x *index) changedPaths(name string) []string {
	if path.IsAbs(name) {
		for name != "" && x.shown[name] == nil && x.tree.raw(name) == nil {
			var folder string
			folder, name, _ = strings.Cut(name, "/")
			if isDependency(folder) {
				return nil
			}
		}
	}
	if x.shown[name] != nil {
		return []string{name}
	}
	if x.tree.raw(name) != nil {
		return nil
	}
	return x.endingIn(name)
}

// isDependency reports whether a folder of this name holds other people's code.
func isDependency(folder string) bool {
	return slices.Contains([]string{"site-packages", "dist-packages", "node_modules", "mod", "include"}, folder)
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
	for _, f := range found {
		f.Critics = []string{source}
		f.restOn(Reported)
		i := slices.IndexFunc(earlier, func(e *entry) bool {
			return e.File == f.File && squeeze(e.Code) == squeeze(f.Code) && sameIssue(e.Issue, f.Issue)
		})
		if i < 0 {
			r.add(f).program = program
			continue
		}
		f.ID = earlier[i].ID
		f.Key = earlier[i].Key
		f.Earlier = earlier[i].Earlier
		earlier[i].Finding = f
		earlier[i].state = standing
		earlier[i].dismissal = nil
		earlier = slices.Delete(earlier, i, i+1)
	}
	for _, e := range earlier {
		e.state = fixed
		e.dismissal = nil
		e.Reason = whyFixed
	}
	r.applyDismissals()
}
