package review

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/text"
)

const (
	// MaxReason is the size in bytes of the longest reason for a dismissal.
	MaxReason = 1000
	// issuePrefix is how much of two issues is compared. A memory may have clipped the rest.
	issuePrefix = 100
	// dismissalReach is how many lines from a dismissed finding its repeat may be.
	dismissalReach = 10
)

// ErrNoFinding says that no finding has the key that was asked for.
var ErrNoFinding = errors.New("no finding has that key")

// A Dismissal is a person's ruling that a finding needs no fix. It holds while the
// finding's code is unchanged. It has enough of the finding for a review that has
// no memory to know the same complaint again.
type Dismissal struct {
	Key      string   `json:"key"`
	Severity Severity `json:"severity,omitempty"`
	File     string   `json:"file,omitempty"`
	Code     string   `json:"code,omitempty"`
	// Blob is git's id of the file. It is set where Code cannot tell whether the
	// thing itself has changed: for a masked secret, and for a binary.
	Blob   string `json:"blob,omitempty"`
	Issue  string `json:"issue"`
	By     string `json:"by,omitempty"`
	Reason string `json:"reason"`
}

// CleanKey returns a key as a person may have typed or pasted it.
func CleanKey(typed string) string { return strings.ToLower(strings.Trim(typed, " \t\r\n`")) }

// Dismiss records that a person has dismissed the finding with a key. It replaces
// an earlier dismissal of that finding.
func (m *Memory) Dismiss(key, by, reason string) (Dismissal, error) {
	key = CleanKey(key)
	reason = strings.TrimSpace(reason)
	i := m.indexOf(key)
	switch {
	case i < 0:
		return Dismissal{}, fmt.Errorf("%q: %w", text.Clip(key, 40), ErrNoFinding)
	case strings.HasPrefix(m.Findings[i].Program, checkPrefix):
		return Dismissal{}, fmt.Errorf("%s is a failed check, which cannot be dismissed: mend it, or review without that check", key)
	case reason == "":
		return Dismissal{}, errors.New("a dismissal needs a reason")
	case len(reason) > MaxReason:
		return Dismissal{}, fmt.Errorf("the reason has %d bytes, and the limit is %d", len(reason), MaxReason)
	}
	f := m.Findings[i]
	d := Dismissal{Key: key, Severity: f.Severity, File: f.File, Code: f.Code, Blob: f.Blob, Issue: f.Issue, By: by, Reason: reason}
	others := slices.DeleteFunc(slices.Clone(m.Dismissals), func(other Dismissal) bool { return other.Key == key })
	m.Dismissals = append(others, d)
	return d, nil
}

func (m Memory) indexOf(key string) int {
	return slices.IndexFunc(m.Findings, func(f Remembered) bool { return f.Key == key })
}

// Has reports whether m has a finding with a key.
func (m Memory) Has(key string) bool { return m.indexOf(key) >= 0 }

// HasSame reports whether m has a finding with a key, and other has it too: the
// same complaint about the same code, at the same severity.
func (m Memory) HasSame(key string, other Memory) bool {
	i := m.indexOf(key)
	j := other.indexOf(key)
	if i < 0 || j < 0 {
		return false
	}
	a, b := m.Findings[i], other.Findings[j]
	return a.Severity == b.Severity && sameIssue(a.Issue, b.Issue) && squeeze(a.Code) == squeeze(b.Code)
}

// Covers reports whether d is about f, and still holds. blob is that of f's file.
func (d Dismissal) Covers(f Finding, blob string) bool {
	sameFinding := (d.Key == f.Key || d.File == f.File) && sameIssue(d.Issue, f.Issue) && d.Severity <= f.Severity
	// A mask's ID differs between machines, so there only the blob can vouch for a secret.
	sameThing := d.Blob == "" || d.Blob == blob || d.Code != "" && d.Code == f.Code
	return sameFinding && sameThing && squeeze(d.Code) == squeeze(f.Code)
}

// Undismissed returns the findings of r that none of these dismissals is about.
func (r Result) Undismissed(dismissals []Dismissal) []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool {
		return slices.ContainsFunc(dismissals, func(d Dismissal) bool { return r.IsCovered(f, d) })
	})
}

// IsCovered reports whether a dismissal, which may be later than r, is about its finding f.
func (r Result) IsCovered(f Finding, d Dismissal) bool {
	return d.Covers(f, d.Blob) && !d.isForTwin(f, slices.Concat(r.Findings, r.Dismissed))
}

// isForTwin reports whether d was given for another of a review's findings, which
// reads like f but is on another line. The same code may be harmless in only one place.
func (d Dismissal) isForTwin(f Finding, all []Finding) bool {
	return d.Key != f.Key && slices.ContainsFunc(all, func(own Finding) bool {
		return own.Key == d.Key && own.File == f.File && own.Line != f.Line && squeeze(own.Code) == squeeze(d.Code)
	})
}

// separateTwins is for a dismissed finding and another that were on two lines that read the same.
// Once one line is mended or deleted, both are found on the other. The finding whose line
// is gone then loses its place, so that neither is taken for the other.
func (r *Review) separateTwins(entries []*entry) {
	for _, own := range entries {
		if !r.hasDismissal(own) {
			continue
		}
		for _, twin := range entries {
			if !own.hasMet(twin) || r.hasDismissal(twin) {
				continue
			}
			lost := own // in doubt, the dismissal does not cover the line
			if above := r.index.above(own.File, own.Line); above == own.formerAbove && above != twin.formerAbove {
				lost = twin
				twin.Code = "" // as for any finding whose code is gone
			}
			lost.losePlace()
		}
	}
}

func (r *Review) hasDismissal(e *entry) bool {
	return slices.ContainsFunc(r.dismissals, func(d Dismissal) bool { return d.Key == e.Key })
}

// hasMet reports whether two findings have come to the same code from different lines.
func (e *entry) hasMet(other *entry) bool {
	areAlike := e.program == "" || sameIssue(e.Issue, other.Issue) // critics use other words each time
	areTogether := e.Anchored && e.File == other.File && e.Line == other.Line && e.Code == other.Code
	return areAlike && areTogether && e.formerLine != other.formerLine
}

func sameIssue(a, b string) bool {
	return text.Prefix(squeeze(a), issuePrefix) == text.Prefix(squeeze(b), issuePrefix)
}

// blobFor returns the [Dismissal.Blob] of a finding.
func (r *Review) blobFor(e *entry) string {
	if secrets.HasMask(e.Code) || e.program != "" && e.Code == "" {
		return r.subject.blobOf(e.File)
	}
	return ""
}

// applyDismissals dismisses each standing finding that a dismissal covers.
func (r *Review) applyDismissals() {
	all := slices.Concat(r.list(standing), r.list(dismissed))
	for _, e := range r.entries {
		if e.state != standing || strings.HasPrefix(e.program, checkPrefix) {
			continue
		}
		i := slices.IndexFunc(r.dismissals, func(d Dismissal) bool {
			return d.Covers(e.Finding, r.subject.blobOf(e.File)) && !d.isForTwin(e.Finding, all)
		})
		if i >= 0 {
			e.state = dismissed
			e.dismissal = &r.dismissals[i]
			e.open = false
		}
	}
}

// expectDismissed sets a finding aside for each dismissal whose own finding this
// review lacks, as when it comes from review.yaml. It only shows in the result if
// a critic makes that complaint again.
func (r *Review) expectDismissed() {
	for i, d := range r.dismissals {
		if d.File != "" && !r.subject.has(d.File) || r.isFromEarlier(d.Key) {
			continue
		}
		f := Finding{Key: d.Key, Severity: max(d.Severity, P0), File: d.File, Quote: d.Code, Issue: d.Issue, Evidence: Unverified}
		r.index.anchor(&f)
		if f.canBeRemembered() && d.Covers(f, r.subject.blobOf(f.File)) {
			r.entries = append(r.entries, &entry{Finding: f, state: expected, dismissal: &r.dismissals[i]})
			r.entries[len(r.entries)-1].ID = findingID(len(r.entries))
		}
	}
}

// dismissedBeside returns the findings that a person has dismissed in the files of
// the new findings of a hearing.
func (r *Review) dismissedBeside(pending []*entry) (beside []*entry) {
	for _, known := range r.entries {
		isNear := func(e *entry) bool { return e.round == r.rounds && e.File == known.File }
		if known.dismissal != nil && known.program == "" && slices.ContainsFunc(pending, isNear) {
			beside = append(beside, known)
		}
	}
	return beside
}

// matchDismissed merges each new finding that repeats a dismissed one into that. A
// finding that is graver than the one that was dismissed stands, and so does one on
// other code, which the person has not judged.
func (r *Review) matchDismissed(pending []*entry, rulings map[*entry]ruling) {
	for _, e := range pending {
		original := e
		for range pending { // a chain of duplicates is no longer than this
			if rl := rulings[original]; rl.decision == isDuplicate && rl.other != nil {
				original = rl.other
			}
		}
		if e.round == r.rounds && original.dismissal != nil && original.isNear(e.Finding) && original.Severity <= e.Severity {
			original.raisedAgain(e.Finding)
			e.state = merged
		}
	}
}

// isNear reports whether f may be about e's code.
func (e *entry) isNear(f Finding) bool {
	if !e.Anchored && e.Code != "" && f.Anchored {
		return false // e's line is gone
	}
	apart := max(f.Line-e.EndLine, e.Line-f.EndLine)
	return e.File == f.File && (!e.Anchored || !f.Anchored || apart <= dismissalReach)
}

// raisedAgain notes that a critic has repeated a finding of an earlier review.
func (e *entry) raisedAgain(f Finding) {
	if e.state == expected {
		e.state = dismissed
		e.Fix = f.Fix
		e.Critics = f.Critics
	}
}
