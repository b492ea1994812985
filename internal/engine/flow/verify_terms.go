package flow

import (
	"cmp"
	"encoding/json"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/workspace"
)

// verifyTerms are a verify step with its expressions evaluated.
type verifyTerms struct {
	Diff     *string         `json:"diff"`
	Artifact json.RawMessage `json:"artifact"`
	Criteria json.RawMessage `json:"criteria"`
	Checks   []string        `json:"checks"`
	Critics  []string        `json:"critics"`
	Maker    string          `json:"maker"`
	Task     string          `json:"task"`
	Quick    bool            `json:"quick"`
	Prover   string          `json:"prover"`
	// These are null or empty where the step leaves the choice to a default.
	Prove        *bool           `json:"prove"`
	RequireProof *bool           `json:"require_proof"`
	FailOn       review.Severity `json:"fail_on"`
	// Evidence is false in a step that began in format 1. That goes on with no
	// survey and no appeals, so that its parts and findings keep their keys.
	Evidence bool `json:"evidence"`
}

// terms returns what reads back as [verifyTerms].
func terms(v *spec.Verify, vars map[string]any) (any, error) {
	var err error
	eval := func(t *expr.Template) any {
		value, evalErr := t.Eval(vars)
		err = cmp.Or(err, evalErr)
		return value
	}
	takesPart := func(r spec.Role) bool {
		yes, evalErr := holds(r.If, vars)
		err = cmp.Or(err, evalErr)
		return yes
	}
	var critics []string
	for _, critic := range v.Critics {
		if takesPart(critic) {
			critics = append(critics, critic.Name)
		}
	}
	out := map[string]any{
		"diff":          eval(v.Diff),
		"artifact":      eval(v.Artifact),
		"criteria":      eval(v.Criteria),
		"checks":        eval(v.Checks),
		"critics":       critics,
		"task":          eval(v.Task),
		"quick":         eval(v.Quick),
		"prove":         eval(v.Prove),
		"require_proof": eval(v.RequireProof),
		"fail_on":       eval(v.FailOn),
		"evidence":      true,
	}
	if v.Prover != nil && takesPart(*v.Prover) {
		out["prover"] = v.Prover.Name
	}
	if v.Maker != nil && takesPart(*v.Maker) {
		out["maker"] = v.Maker.Name
	}
	return out, err
}

// options returns the terms of the review, with review.yaml's where the step has none.
func (t *trial) options(room int) review.Options {
	o := review.Options{
		Criteria:  t.terms.Criteria,
		Task:      t.terms.Task,
		Critics:   t.terms.Critics,
		Checks:    t.terms.Checks,
		Quick:     t.terms.Quick,
		FailOn:    t.terms.FailOn,
		PartBytes: room,
		MaxParts:  t.Limits.Parts,
	}
	if t.step.Verify.Diff != nil {
		o = WithChange(o, t.change(), t.Program.Review)
		o.FailOn = cmp.Or(o.FailOn, t.Program.Review.FailOn)
		o.RequireProof = t.Program.Review.RequireProof
	}
	if t.terms.RequireProof != nil {
		o.RequireProof = *t.terms.RequireProof
	}
	return o
}

// WithChange completes the options for the review of a diff.
func WithChange(o review.Options, change record.Change, settings review.Settings) review.Options {
	o.Description = change.Description
	o.Messages = change.Messages
	o.Dismissals = settings.Dismissed
	o.LeavesOut = func(name string) bool {
		return settings.LeavesOut(change.Exclude, name) || !workspace.IsWithin(name, change.Paths)
	}
	return o
}
