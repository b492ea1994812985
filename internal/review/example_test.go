package review_test

import (
	"encoding/json"
	"fmt"
	"log"

	"github.com/convoke/convoke/internal/review"
)

// A whole loop, in which the maker's first revision fixes the one P0.
func Example() {
	const head = "--- a/pay.go\n+++ b/pay.go\n@@ -7 +7 @@\n-charge(total)\n"
	diff := head + "+charge(total * 2)\n"
	critic := func(round int, _, _ string) json.RawMessage {
		if round > 1 {
			return []byte(`{"verdict": "pass", "findings": []}`)
		}
		return []byte(`{"verdict": "revision_needed", "findings": [
			{"severity": "P0", "file": "pay.go", "quote": "total * 2", "issue": "Charges double.", "fix": "Charge once."}]}`)
	}
	integrator := func(round int, _ string) json.RawMessage {
		return fmt.Appendf(nil, `{"rulings": [{"id": "F1", "ruling": %q, "reason": "Seen."}]}`, []string{"refuted", "fixed"}[round-1])
	}
	maker := func(string) string { return head + "+charge(total + tax)\n" }

	critics := []string{"business-critic"}
	r := review.New(review.Options{Criteria: []byte(`"Add tax."`), Critics: critics, PartBytes: 8000, MaxParts: 20})
	for round := 1; round <= 3; round++ {
		subject, err := review.ParseDiff(diff, nil, nil) // or review.Artifact
		if err != nil {
			log.Fatal(err)
		}
		messages, err := r.Begin(subject, nil)
		if err != nil {
			log.Fatal(err)
		}
		r.Check("test", true, "ok")

		var reports []review.Report
		for part, message := range messages {
			for _, name := range critics {
				output := critic(round, review.CriticPrompt, message+review.Lens("Is the money right?"))
				reports = append(reports, review.Report{Part: part, Critic: name, Output: output})
			}
		}
		hearings := r.Collect(reports)
		if missing := r.Result().Missing; len(missing) > 0 {
			log.Fatal(missing) // r.Result() has the findings so far
		}

		var rulings []json.RawMessage
		for _, h := range hearings {
			rulings = append(rulings, integrator(round, h.Message))
		}
		r.Rule(rulings)
		for d, ok := r.Dispute(); ok; d, ok = r.Dispute() {
			fmt.Println(d.Summary())
			r.Settle(d.Finding.ID, true)
		}

		res := r.Result()
		fmt.Printf("round %d: %s, %d standing, %d fixed\n", res.Rounds, res.Verdict, len(res.Findings), len(res.Fixed))
		if res.Verdict != review.RevisionNeeded {
			break
		}
		diff = maker(r.MakerMessage())
	}
	// Output:
	// F1 (P0), “Charges double.”, is disputed. The integrator refuted it: Seen.
	// round 1: revision_needed, 1 standing, 0 fixed
	// round 2: pass, 0 standing, 1 fixed
}
