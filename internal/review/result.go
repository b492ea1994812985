package review

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/convoke/convoke/internal/text"
)

// A Verdict is the answer of a review.
type Verdict string

// The verdicts.
const (
	Pass           Verdict = "pass"
	RevisionNeeded Verdict = "revision_needed"
	Incomplete     Verdict = "incomplete"
)

// A Skip is a file of a diff that no critic reads.
type Skip struct {
	File   string `json:"file"`
	Reason string `json:"reason"`
}

// A Result is the value of a verify step.
type Result struct {
	Verdict   Verdict   `json:"verdict"`
	Findings  []Finding `json:"findings"`
	Dismissed []Finding `json:"dismissed"`
	Fixed     []Finding `json:"fixed"`
	Rounds    int       `json:"rounds"`
	// Continues says that the review started from an earlier one of the same work.
	Continues bool `json:"continues,omitempty"`
	// Reviewed lists the files whose change every critic has read in full.
	Reviewed []string `json:"reviewed"`
	// Unchanged lists those of them that the last round did not have to read again.
	Unchanged []string `json:"unchanged,omitempty"`
	Skipped   []Skip   `json:"skipped"`
	// Moved lists the skipped files that critics hear of all the same: those that are
	// renamed, copied, deleted, given a new mode, or new and empty.
	Moved []string `json:"moved,omitempty"`
	// FailOn is the least severity that blocks. Empty means P0.
	FailOn Severity `json:"fail_on,omitempty"`
	// Notes say what a reader should know of how the review went, such as why
	// proofs were off.
	Notes []string `json:"notes,omitempty"`
	// Missing says which reports an incomplete review lacks.
	Missing  []string        `json:"missing,omitempty"`
	Diff     *string         `json:"diff,omitempty"`
	Artifact json.RawMessage `json:"artifact,omitempty"`
}

// Result returns the review as it stands, at any point. Half-way through a
// round its verdict is Incomplete.
func (r *Review) Result() Result {
	res := Result{
		Verdict:   r.verdict(),
		Findings:  r.list(standing),
		Dismissed: r.list(dismissed),
		Fixed:     r.list(fixed),
		Rounds:    r.rounds,
		Reviewed:  append([]string{}, r.reviewed...),
		Skipped:   []Skip{},
		Notes:     slices.Clone(r.notes),
		Missing:   slices.Clone(r.missing),
	}
	if r.opts.FailOn != P0 {
		res.FailOn = r.opts.FailOn
	}
	if past := r.opts.Past; past != nil {
		res.Continues = past.Memory.Change != "" && !past.Borrowed || len(r.unchanged()) > 0 || r.partial ||
			slices.ContainsFunc(r.entries, func(e *entry) bool { return e.Earlier })
	}
	if s := r.subject; s != nil {
		res.Unchanged = r.unchanged()
		for _, f := range s.skipped {
			res.Skipped = append(res.Skipped, Skip{f.path, f.skip})
			if facts := s.facts(f.path); (f.textless || facts.Notable) && facts.Bulk == "" {
				res.Moved = append(res.Moved, f.path)
			}
		}
		for _, f := range s.files {
			if f.notUTF8 {
				res.Notes = append(res.Notes, f.path+" is not UTF-8, so the critics could read only what is ASCII in it. "+text.HowToDeclare+".")
			}
		}
		res.Artifact = s.artifact
		if s.artifact == nil {
			res.Diff = new(s.diff)
		}
	}
	return res
}

// unchanged returns the paths that critics have read before, and that no part shows.
func (r *Review) unchanged() (paths []string) {
	if !r.partial {
		return nil
	}
	for _, f := range r.subject.files {
		if !slices.ContainsFunc(r.parts, func(p part) bool { _, shown := p.first[f.path]; return shown }) {
			paths = append(paths, f.path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (r *Review) verdict() Verdict {
	_, open := r.Dispute()
	switch {
	case r.phase != ruled || len(r.missing) > 0:
		return Incomplete
	case slices.ContainsFunc(r.entries, r.blocks):
		return RevisionNeeded
	case open:
		return Incomplete
	}
	return Pass
}

// isSevere reports whether a finding is bad enough to block.
func (r *Review) isSevere(e *entry) bool {
	return r.opts.FailOn != Never && e.Severity <= cmp.Or(r.opts.FailOn, P0)
}

func (r *Review) blocks(e *entry) bool {
	byProgram := e.Evidence == Proven || e.Evidence == Reported
	return e.state == standing && r.isSevere(e) && (byProgram || !r.opts.RequireProof)
}

// shown returns a finding as a result holds it.
func (r *Review) shown(e *entry) Finding {
	f := e.finding()
	f.Advice = e.state == standing && r.isSevere(e) && !r.blocks(e)
	if was := e.lastSeen; e.state == fixed && !e.Anchored && was.Anchored {
		f.File = was.File
		f.Line = was.Line
		f.EndLine = was.EndLine
		f.Code = was.Code
		f.Anchored = true
	}
	if d := e.dismissal; d != nil {
		f.DismissedBy = cmp.Or(d.By, settingsRules)
		f.Reason = d.Reason
		f.Disputed = false
	}
	return f
}

// list returns the findings in a state, worst first, then by id.
func (r *Review) list(s state) []Finding {
	list := []Finding{}
	for _, e := range r.entries {
		if e.state == s {
			list = append(list, r.shown(e))
		}
	}
	slices.SortStableFunc(list, func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return list
}
