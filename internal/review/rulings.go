package review

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/text"
)

type decision string

const (
	isConfirmed decision = "confirmed"
	isRefuted   decision = "refuted"
	isFixed     decision = "fixed"
	isDuplicate decision = "duplicate"
	isOpposed   decision = "opposed"
)

type ruling struct {
	decision decision
	other    *entry // nil unless it is another finding of the same hearing
	reason   string
}

// Rule applies the integrator's outputs, one per hearing and in their order, and
// ends the round. A ruling that is absent or makes no sense leaves its finding
// standing.
func (r *Review) Rule(outputs []json.RawMessage) {
	if r.phase != collected {
		return
	}
	for i, pending := range r.pending {
		var output json.RawMessage
		if i < len(outputs) {
			output = outputs[i]
		}
		rulings := readRulings(slices.Concat(pending, r.dismissedBeside(pending)), output)
		r.matchDismissed(pending, rulings)
		r.apply(slices.DeleteFunc(slices.Clone(pending), func(e *entry) bool { return e.state != standing }), rulings)
	}
	r.phase = ruled
}

// readRulings drops rulings on unknown ids, and those that contradict each other.
func readRulings(pending []*entry, output json.RawMessage) map[*entry]ruling {
	var reply struct {
		Rulings []struct {
			ID, Other, Reason string
			Ruling            decision
		}
	}
	if json.Unmarshal(output, &reply) != nil {
		return nil
	}
	byID := map[string]*entry{}
	for _, e := range pending {
		byID[e.ID] = e
	}
	find := func(id string) *entry { return byID[strings.ToUpper(strings.TrimSpace(id))] }
	rulings := map[*entry]ruling{}
	for _, given := range reply.Rulings {
		e := find(given.ID)
		next := ruling{given.Ruling, find(given.Other), given.Reason}
		if next.other == e {
			next.other = nil
		}
		if earlier, ok := rulings[e]; ok && earlier.decision != next.decision {
			next = ruling{}
		}
		rulings[e] = next
	}
	return rulings
}

func (r *Review) apply(pending []*entry, rulings map[*entry]ruling) {
	for _, e := range pending {
		rl := rulings[e]
		// The copy of a refuted P0 would otherwise block, with no one asked about it.
		if rl.decision == isDuplicate && e.Severity == P0 && rulings[rl.other].decision == isRefuted {
			rl = rulings[rl.other]
		}
		r.judge(e, rl)
	}
	into := r.originals(pending, rulings)
	for _, e := range pending {
		if original := into[e]; original != nil {
			original.absorb(e)
		}
	}
	for _, e := range pending {
		if e.state == standing && e.late {
			e.dispute("It was raised late, on something that the maker did not change.")
		}
	}
	for _, e := range pending {
		rl := rulings[e]
		if into[rl.other] != nil {
			rl.other = into[rl.other]
		}
		if rl.decision == isOpposed && rl.other != nil && rl.other != e && e.state == standing && rl.other.state == standing {
			e.oppose(rl.other, rl.reason)
			rl.other.oppose(e, rl.reason)
		}
	}
}

// judge applies the rulings that concern one finding alone.
func (r *Review) judge(e *entry, rl ruling) {
	revised := e.revised
	if rl.decision != "" {
		e.revised = false
	}
	switch {
	case e.proofFails:
		// An agent's ruling cannot overrule what a program has shown.
	case rl.decision == isFixed && revised:
		e.state = fixed
		e.Reason = rl.reason
	case rl.decision == isRefuted && e.firm:
		// Asking again about the same code must not wear a finding down.
	case rl.decision == isConfirmed && e.Evidence == Proven && !e.proofSucceeds:
		// Its proof was not run again, and still counts.
	case rl.decision == isConfirmed:
		e.restOn(Confirmed)
		e.Proof = nil // if it had one, that succeeds now
	case rl.decision == isRefuted && e.Severity == P0:
		e.restOn(Unverified)
		e.Proof = nil
		e.refutation = cmp.Or(rl.reason, "It gave no reason.")
		e.dispute("The integrator refuted it: " + rl.reason)
	case rl.decision == isRefuted && !e.upheld:
		e.restOn(Unverified)
		e.Proof = nil
		e.state = dismissed
		e.Reason = rl.reason
	}
}

// originals maps each duplicate to the finding at the end of its chain, if that
// one stands unrefuted. A chain that runs in a circle maps to nothing. A finding
// from an earlier round keeps its id, so it is always the original.
func (r *Review) originals(pending []*entry, rulings map[*entry]ruling) map[*entry]*entry {
	next := map[*entry]*entry{}
	for _, e := range pending {
		from := e
		to := rulings[e].other
		if rulings[e].decision != isDuplicate || to == nil {
			continue
		}
		if !r.isUnheard(from) || r.isUnheard(to) && from.round < to.round {
			from, to = to, from
		}
		if r.isUnheard(from) && from.state == standing && rulings[from].decision != isRefuted {
			next[from] = to
		}
	}
	into := map[*entry]*entry{}
	seen := map[*entry]bool{}
	for _, e := range pending {
		var chain []*entry
		for ; next[e] != nil && !seen[e]; e = next[e] {
			seen[e] = true
			chain = append(chain, e)
		}
		if next[e] != nil {
			e = into[e] // the end of a chain seen before, or nil in a circle
		}
		if e != nil && e.state == standing && rulings[e].decision != isRefuted {
			for _, duplicate := range chain {
				into[duplicate] = e
			}
		}
	}
	return into
}

// isUnheard reports whether a finding may still be merged into another: it is new,
// or it comes from an earlier review that gave no ruling on it.
func (r *Review) isUnheard(e *entry) bool {
	return e.round == r.rounds || e.round == 0 && !e.Verified && !e.Disputed
}

func (e *entry) absorb(duplicate *entry) {
	duplicate.state = merged
	e.chosen = e.chosen || duplicate.chosen
	switch {
	case duplicate.Severity < e.Severity:
		e.Severity = duplicate.Severity
		e.late = duplicate.late
	case duplicate.Severity == e.Severity:
		e.late = e.late && duplicate.late
	}
	if !e.Anchored && duplicate.Anchored {
		e.File = duplicate.File
		e.Line = duplicate.Line
		e.EndLine = duplicate.EndLine
		e.Quote = duplicate.Quote
		e.Code = duplicate.Code
		e.Suggestion = duplicate.Suggestion
		e.Anchored = true
	}
	for _, critic := range duplicate.Critics {
		if !slices.Contains(e.Critics, critic) {
			e.Critics = append(e.Critics, critic)
		}
	}
}

// dispute opens a dispute, unless one is open or was settled before.
func (e *entry) dispute(reason string) {
	if !e.open && !e.upheld {
		e.open = true
		e.Disputed = true
		e.Reason = reason
	}
}

func (e *entry) oppose(rival *entry, reason string) {
	if !e.open && !e.upheld {
		e.rival = rival
		e.dispute(fmt.Sprintf("It demands the opposite of %s: %s", rival.ID, reason))
	}
}

// A Dispute is a finding that the agents disagree on. It is the context of a
// conflict request.
type Dispute struct {
	Finding Finding `json:"finding"`
	// Opposed is the finding that demands the opposite, if that is the dispute.
	Opposed *Finding `json:"opposed,omitempty"`
}

// Summary is the question to put to a person.
func (d Dispute) Summary() string {
	f := d.Finding
	return fmt.Sprintf("%s (%s), “%s”, is disputed. %s", f.ID, f.Severity, text.Clip(f.Issue, 300), text.Clip(f.Reason, 300))
}

// Dispute returns the next open dispute. Until it is settled, its finding stands.
// The mildest comes first, so that dismissing one of two opposed findings leaves
// the graver. A finding is settled at most once, so its id can key a request.
func (r *Review) Dispute() (Dispute, bool) {
	var next *entry
	for _, e := range r.entries {
		if e.open && (next == nil || e.Severity > next.Severity) {
			next = e
		}
	}
	if next == nil {
		return Dispute{}, false
	}
	d := Dispute{Finding: r.shown(next)}
	if next.rival != nil {
		d.Opposed = new(next.rival.finding())
	}
	return d, true
}

// Settle ends the dispute over a finding. Upheld, it stands, marked disputed.
// Dismissed, it is listed apart, and a finding that only it opposed is no longer
// in dispute.
func (r *Review) Settle(id string, uphold bool) {
	i := slices.IndexFunc(r.entries, func(e *entry) bool { return e.open && e.ID == id })
	if i < 0 {
		return
	}
	e := r.entries[i]
	e.open = false
	e.upheld = uphold
	if uphold {
		return
	}
	e.state = dismissed
	for _, other := range r.entries {
		if other.open && other.rival == e {
			other.open = false
			other.Disputed = false
			other.Reason = ""
			other.rival = nil
		}
	}
}
