package review

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Report is what came of asking one critic about one part.
type Report struct {
	Part   int // an index into the messages of Begin
	Critic string
	// Output is a value of the review contract. It may be nil if Err is set.
	Output json.RawMessage
	// Partial says that the critic was cut short. Its findings count, and the
	// review is incomplete.
	Partial bool
	Err     error
}

// A Hearing is one call of the integrator.
type Hearing struct {
	Part    int
	Message string
}

// Collect takes all of the round's reports, in any order, and returns the
// hearings to hold. If a report is absent, cut short or failed, there are none,
// and [Result.Missing] says why: the report that a resume brings would renumber the findings
// under rulings already given.
func (r *Review) Collect(reports []Report) []Hearing {
	type assignment struct {
		part   int
		critic string
	}
	got := map[assignment]Report{}
	for _, rep := range reports {
		got[assignment{rep.Part, rep.Critic}] = rep
	}
	if len(r.opts.Critics) == 0 && len(r.parts) > 0 {
		r.missing = append(r.missing, "no critic took part")
	}
	unread := map[string]bool{}
	for _, path := range r.unchanged() {
		unread[path] = false
	}
	for i, p := range r.parts {
		before := len(r.missing)
		for _, critic := range r.opts.Critics {
			if err := r.admit(i, critic, got[assignment{i, critic}]); err != nil {
				r.missing = append(r.missing, fmt.Sprintf("%s%s %v", critic, r.partName(i), err))
			}
		}
		for path := range p.first {
			unread[path] = unread[path] || len(r.missing) > before || len(r.opts.Critics) == 0
		}
	}
	r.reviewed = slices.DeleteFunc(slices.Sorted(maps.Keys(unread)), func(p string) bool { return p == "" || unread[p] })
	r.phase = collected
	if len(r.missing) > 0 {
		return nil
	}
	if r.opts.Quick {
		r.mergeRepeats()
	}
	return r.hearings()
}

func (r *Review) partName(i int) string {
	if len(r.parts) < 2 {
		return ""
	}
	return fmt.Sprintf(" (part %d of %d)", i+1, len(r.parts))
}

// A report is a value of the review contract.
type report struct {
	Verdict  Verdict
	Findings []struct {
		Severity                                     Severity
		File, Quote, Issue, Exploit, Fix, Suggestion string
		Line                                         float64 // an integer to JSON Schema may be written 12.0
	}
}

func readReport(output json.RawMessage) (rep report, valid bool) {
	err := json.Unmarshal(output, &rep)
	return rep, err == nil && rep.Findings != nil
}

// CheckReport refuses a report that objects, and does not say to what. It must not count as a pass.
func CheckReport(output json.RawMessage) error {
	if rep, _ := readReport(output); rep.Verdict == RevisionNeeded && len(rep.Findings) == 0 {
		return errors.New("the verdict is revision_needed, but there is no finding: list what is wrong, or give the verdict pass")
	}
	return nil
}

// admit takes what findings a report has, and says what it lacks.
func (r *Review) admit(part int, critic string, rep Report) error {
	given, valid := readReport(rep.Output)
	for _, f := range given.Findings {
		if !f.Severity.isValid() {
			valid = false
			continue
		}
		r.raise(part, f.Suggestion, Finding{
			Severity: f.Severity,
			File:     f.File,
			Line:     int(min(max(f.Line, 0), 1<<30)),
			Quote:    f.Quote,
			Issue:    f.Issue,
			Exploit:  f.Exploit,
			Fix:      f.Fix,
			Evidence: Unverified,
			Critics:  []string{critic},
		})
	}
	switch {
	case rep.Err != nil:
		return errors.New("failed: " + strings.TrimPrefix(rep.Err.Error(), critic+": "))
	case rep.Partial:
		return errors.New("was cut short")
	case rep.Output == nil:
		return errors.New("has not reported")
	case !valid:
		return errors.New("did not return a review")
	}
	return nil
}

// raise places a fresh finding, unless it repeats a known one. After the first round, one
// on code that the maker did not change is late: a P1 becomes a P2, and a P0 is disputed.
func (r *Review) raise(part int, suggestion string, f Finding) {
	lines := r.index.anchor(&f)
	f.Suggestion = suggest(suggestion, f.Quote, lines)
	late := r.rounds > 1 && !r.edits.touch(f.File, lines)
	if late && slices.ContainsFunc(r.entries, func(e *entry) bool {
		return e.state == dismissed && e.Issue == f.Issue && e.File == f.File && e.Quote == f.Quote && e.Severity <= f.Severity
	}) {
		return // already dismissed, and nothing has changed there
	}
	if i := slices.IndexFunc(r.entries, func(e *entry) bool { return e.isRepeatedBy(f) }); i >= 0 {
		r.entries[i].raisedAgain(f)
		return
	}
	if late && f.Severity == P1 {
		f.Severity = P2
	}
	e := r.add(f)
	e.part = part
	e.late = late && f.Severity == P0
}

// isRepeatedBy reports whether f is, word for word, a finding of an earlier review
// that stands or that a person has dismissed.
func (e *entry) isRepeatedBy(f Finding) bool {
	return e.round == 0 && e.program == "" && (e.state == standing || e.dismissal != nil) &&
		e.File == f.File && e.Code == f.Code && e.Issue == f.Issue && e.Severity <= f.Severity &&
		(e.Line == f.Line || e.state == expected)
}

// needsRuling reports whether the integrator hears a finding in this round.
func (r *Review) needsRuling(e *entry) bool {
	switch {
	case e.state != standing || e.program != "":
		return false
	case e.round < r.rounds:
		// If critics have read anything, they may have repeated it.
		return r.opts.Past == nil || e.revised || len(r.parts) > 0
	case r.opts.Quick:
		// A quick review needs the integrator only to tell what is known already.
		return slices.ContainsFunc(r.entries, func(known *entry) bool {
			return known.round == 0 && known.program == "" && known.File == e.File && known.Line <= e.EndLine && e.Line <= known.EndLine
		})
	}
	return true
}

func (r *Review) hearings() (hearings []Hearing) {
	// A maker may undo the whole change, and its findings still need a ruling.
	byPart := make([][]*entry, max(len(r.parts), 1))
	for _, e := range r.entries {
		if r.needsRuling(e) {
			byPart[e.part] = append(byPart[e.part], e)
		}
	}
	for i, pending := range byPart {
		if len(pending) > 0 {
			r.pending = append(r.pending, pending)
			hearings = append(hearings, Hearing{i, r.integratorMessage(i, pending)})
		}
	}
	return hearings
}

// Lack makes the round incomplete, for want of something other than a report.
func (r *Review) Lack(what string) { r.missing = append(r.missing, what) }
