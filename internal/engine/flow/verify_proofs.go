package flow

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/convoke/convoke/internal/engine/agent"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/internal/workspace"
)

// proofTimeout bounds one run of a proof. The prover has warmed the build cache by then.
const proofTimeout = 3 * time.Minute

// prove has the prover write a proof for each finding that is worth one, and
// runs those itself. The prover's word counts for nothing.
func (t *trial) prove(ctx context.Context, s durable.Scope, subject *review.Subject, tree *review.Tree) error {
	if t.step.Verify.Prover == nil || tree == nil || !subject.NeedsCritics() {
		return nil
	}
	why, err := t.whyNoProofs(ctx, s, subject)
	if err != nil {
		return err
	}
	if why != "" {
		t.review.Note("Proofs are off: " + why)
		return nil
	}
	// A finding that cannot block is not worth making the run wait for more money.
	thrifty, err := durable.Decide(ctx, s.Sub("thrifty"), func() (bool, error) {
		return t.ledger.Under("").USD > t.Creation.Budget/2, nil
	})
	if err != nil {
		return err
	}
	claims := t.review.Claims(thrifty)
	names := make([]string, len(claims))
	for i, c := range claims {
		names[i] = "proof-" + c.ID
	}
	proofs, err := durable.Fork(ctx, s, names, func(ctx context.Context, s durable.Scope, i int) (*review.Proof, error) {
		attempt := func() (*review.Proof, error) { return t.attemptProof(ctx, s, claims[i], tree) }
		if t.opts.RequireProof {
			return attempt() // an outage must not turn into a pass
		}
		return dispensable(ctx, s, claims[i].ID+" has no proof", attempt)
	})
	for i, proof := range proofs {
		if proof != nil {
			t.review.Prove(claims[i].ID, *proof)
		}
	}
	if err != nil {
		t.review.Lack("the prover has not finished")
	}
	return err
}

// whyNoProofs returns "" if proofs are run. They run the change's code, so
// unless they are asked for, the change must be local and the sandbox tight.
func (t *trial) whyNoProofs(ctx context.Context, s durable.Scope, subject *review.Subject) (string, error) {
	asked := t.terms.Prove != nil && *t.terms.Prove
	switch {
	case t.terms.Quick:
		return "this is a quick review.", nil
	case t.terms.Prover == "", t.terms.Prove != nil && !asked:
		return "they were turned off for this review.", nil
	case t.change().Untrusted && !asked:
		return "they would run what may be someone else's code. Allow that with --prove.", nil
	case subject.Unapplied() != "", t.change().NoFiles:
		return "the files here are not those that the diff gives. Apply it first.", nil
	case asked:
		return "", nil
	}
	isolated, err := durable.Decide(ctx, s.Sub("isolated"), func() (bool, error) {
		shell, err := t.tool(ctx, t.view, "shell")
		return err == nil && shell.Isolated, err
	})
	if err != nil || isolated {
		return "", err
	}
	return "there is no bubblewrap sandbox to run them in. Install bubblewrap, or allow a weaker one with --prove.", nil
}

// attemptProof returns a proof of a claim that Convoke has run, or nil.
func (t *trial) attemptProof(ctx context.Context, s durable.Scope, claim review.Claim, tree *review.Tree) (*review.Proof, error) {
	proof, err := t.askProver(ctx, s.Sub(t.terms.Prover), claim, tree)
	if err != nil || proof == nil {
		return nil, err
	}
	change := t.view.Workspace.State()
	onChange, err := t.runProof(ctx, s.Sub("change"), change, proof, nil)
	if err != nil || !onChange.failed {
		return nil, err
	}
	proof.Output = onChange.output
	if len(proof.Fix) > 0 {
		if withFix, err := t.runProof(ctx, s.Sub("fix"), change, proof, proof.Fix); err != nil || withFix.succeeded {
			return proof, err
		}
		proof.Fix = nil
	}
	base, err := t.view.Workspace.BaseState(ctx)
	if err != nil || base == change {
		return nil, workspaceFailure(err)
	}
	onBase, err := t.runProof(ctx, s.Sub("base"), base, proof, nil)
	if err != nil || !onBase.succeeded {
		return nil, err
	}
	return proof, nil
}

func (t *trial) askProver(ctx context.Context, s durable.Scope, claim review.Claim, tree *review.Tree) (*review.Proof, error) {
	place := t.placeToRead(t.terms.Prover, claim.Part)
	place.Workspace = place.Workspace.ForkInstalled(string(s.Key()))
	defer t.Discard(place.Workspace)
	out, err := t.agents.Run(ctx, s, place, agent.Task{
		Agent:    t.terms.Prover,
		Brief:    &agent.Brief{Material: claim.Material, Lens: claim.Question + t.allowance(t.terms.Prover, place)},
		Judge:    true,
		Scratch:  true,
		Tolerant: true,
		Check: func(output json.RawMessage) error {
			_, err := claim.ReadProof(output, tree)
			return err
		},
	})
	if err != nil || out.Error != nil {
		return nil, err
	}
	proof, _ := claim.ReadProof(out.Output, tree) // an output guard may have spoilt it since
	return proof, nil
}

// recheckProofs runs the proofs of earlier rounds and reviews on the revised work.
func (t *trial) recheckProofs(ctx context.Context, s durable.Scope, subject *review.Subject) error {
	proven := t.review.Proven()
	if len(proven) == 0 {
		return nil
	}
	// An earlier review may have run proofs where this one may not.
	if why, err := t.whyNoProofs(ctx, s.Sub("recheck"), subject); why != "" || err != nil {
		return err
	}
	for _, f := range proven {
		run, err := t.runProof(ctx, s.Sub("recheck-"+f.ID), t.view.Workspace.State(), f.Proof, nil)
		if err != nil {
			return err
		}
		t.review.Recheck(f.ID, run.succeeded, run.output)
	}
	return nil
}

// A proofRun is how one run of a proof ended. One that was refused, stopped or
// could not start has neither succeeded nor failed.
type proofRun struct {
	succeeded, failed bool
	output            string
}

// runProof runs a proof in a fresh copy of state, after making the edits. Every
// step of that is a call through the gate, in the prover's name.
func (t *trial) runProof(ctx context.Context, s durable.Scope, state workspace.State, proof *review.Proof, edits []review.Edit) (proofRun, error) {
	place := t.Place
	place.Rules = new(place.Rules.Add(t.Program.Agents[t.terms.Prover].Guard))
	place.Workspace = place.Workspace.ForkInstalled(string(s.Key()))
	place.Workspace.Restore(state)
	defer t.Discard(place.Workspace)

	type call struct {
		tool string
		args any
	}
	var calls []call
	for _, edit := range edits {
		calls = append(calls, call{"edit", edit})
	}
	for _, file := range proof.Files {
		calls = append(calls, call{"write", file})
	}
	calls = append(calls, call{"shell", map[string]string{"command": proof.Command}})

	caller := place.Caller(t.terms.Prover, maxCheckOutput)
	caller.Secrets = gate.NoSecrets
	var out record.ToolResult
	for i, c := range calls {
		found, err := t.tool(ctx, view{Place: place}, c.tool)
		if err != nil {
			return proofRun{}, err
		}
		limited := *found
		limited.Timeout = min(proofTimeout, place.Limits.Time)
		args, _ := plainjson.Marshal(c.args) // they are plain values
		out, err = t.Gate.Call(ctx, s.Nth(record.CallSeries, i+1), caller, c.tool, &limited, args)
		if err != nil || out.Failed {
			return proofRun{failed: c.tool == "shell" && ranAndFailed(out.Text), output: out.Text}, err
		}
	}
	return proofRun{succeeded: true, output: out.Text}, nil
}

// ranAndFailed reads the error of a shell call. It is false for a command that
// was killed, and for one that the shell could not find or execute.
func ranAndFailed(message string) bool {
	var status int
	_, err := fmt.Sscanf(message, "exit status %d", &status)
	return err == nil && status != 126 && status != 127
}
