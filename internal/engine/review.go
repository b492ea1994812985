package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/convoke/convoke/internal/engine/agent"
	"github.com/convoke/convoke/internal/engine/flow"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/workspace"
)

// MaxDiff is the size in bytes of the largest diff that can be reviewed.
const MaxDiff = review.MaxBytes

// A Review says which change to review. The zero value is everything that is
// uncommitted, new files included.
type Review struct {
	// At most one of Base, Commit, Staged and Diff is set. Base takes all since the
	// merge base with that revision, and takes the reviewers from the revision.
	// Commit takes one commit, and the reviewers from its parent.
	Base, Commit string
	Staged       bool
	Diff         *string
	// Head, with Base, takes the change up to that revision in place of the working tree.
	Head string
	// Fresh has the critics read everything, also what the last review of the same
	// work read. The findings of that review still stand.
	Fresh bool
	// Paths narrow the change. They start at [Options.Dir].
	Paths []string
	// Task says what the change is for, and Description is its pull request's.
	Task, Description string
	// Fix has the maker revise the change until no finding blocks.
	Fix bool
	// Checks are tools that must succeed. With Fix, the default is a configured
	// tool named test.
	Checks []string
	// Exclude holds globs of paths that are listed as skipped, and not read.
	Exclude []string
	// Quick gives each critic one short turn, with no planner, tools or prover.
	Quick bool
	// Prove says whether proofs are run. If it is nil they are, unless the change
	// is Untrusted or the machine has no tight sandbox.
	Prove *bool
	// Untrusted says that the change may be someone else's code, as a Diff always may.
	Untrusted bool
	// RequireProof lets only proven and reported findings block, and FailOn is
	// the least severity that does: P0, P1, P2 or none. Unless they are set,
	// review.yaml decides.
	RequireProof *bool
	FailOn       string
}

func (r Review) check() error {
	switch {
	case r.Base != "" && r.Staged, r.Diff != nil && (r.Base != "" || r.Staged):
		return errors.New("choose one of --base, --staged and --diff")
	case r.Commit != "" && (r.Base != "" || r.Head != "" || r.Staged || r.Diff != nil):
		return errors.New("--commit cannot go with --base, --head, --staged or --diff")
	case r.Head != "" && r.Base == "":
		return errors.New("--head needs --base, to say where the change starts\n  For one commit, use --commit")
	case r.Diff != nil && r.Fix:
		return errors.New("--fix cannot go with --diff, which has no files to edit\n  Apply the diff, then review the working tree")
	case r.Diff != nil && len(r.Paths) > 0:
		return errors.New("paths cannot narrow --diff\n  Make a diff of those paths alone")
	case r.Quick && r.Prove != nil && *r.Prove:
		return errors.New("--prove cannot go with --quick, which has no prover")
	}
	for _, glob := range r.Exclude {
		if err := review.CheckGlob(glob); err != nil {
			return fmt.Errorf("--exclude: %w", err)
		}
	}
	return nil
}

// StartReview collects a change, and is [Runtime.Start] for the workflow named
// review with that change as its input.
func (rt *Runtime) StartReview(ctx context.Context, r Review, opts ...RunOption) (string, error) {
	if err := r.check(); err != nil {
		return "", refused(err)
	}
	revision, err := rt.reviewersRevision(ctx, r)
	if err != nil {
		return "", refused(err)
	}
	return rt.startReview(ctx, r, revision, opts)
}

func (rt *Runtime) startReview(ctx context.Context, r Review, revision string, opts []RunOption) (string, error) {
	d, err := rt.draft(ctx, revision, opts)
	if err != nil {
		return "", refused(err)
	}
	if err := d.prepareReview(ctx, r); err != nil {
		// No prune would find the files of a run that was never created.
		for _, state := range d.recorded {
			_ = rt.project.files.Drop(context.WithoutCancel(ctx), d.id, state) // the refusal matters more
		}
		return "", refused(err)
	}
	return d.id, d.create(ctx)
}

func (d *draft) prepareReview(ctx context.Context, r Review) error {
	if r.Fix && len(r.Checks) == 0 && d.project.defs.HasTool("test") {
		r.Checks = []string{"test"}
	}
	d.remembers = true
	input := r.input()
	if err := d.link(ctx, "review", input); err != nil {
		return err
	}
	if err := d.takesAll(input); err != nil {
		return err
	}
	d.Change = &record.Change{Exclude: r.Exclude, Untrusted: r.Untrusted || r.Diff != nil, Description: d.masker.Text(r.Description)}
	d.Change.Pull = d.pull
	change, masked, err := d.collect(ctx, r)
	if err != nil {
		return err
	}
	if err := d.checksSee(ctx, r, change.Diff); err != nil {
		return err
	}
	if strings.TrimSpace(masked) == "" {
		masked = ""
	}
	identity := []any{change.Diff, r.input()}
	if len(r.Exclude) > 0 {
		identity = append(identity, r.Exclude)
	}
	if len(d.mend) > 0 {
		identity = append(identity, d.mend)
	}
	input["diff"] = masked
	input["summary"], err = d.describe(ctx, masked, change, r)
	if err != nil {
		return err
	}
	return d.take(input, identity)
}

// takesAll refuses a choice that the project's own copy of the workflow would not see.
func (d *draft) takesAll(input map[string]any) error {
	for _, name := range []string{"quick", "prove", "require_proof", "fail_on"} {
		_, declared := d.entry().Input.Type().Field(name)
		if input[name] == false && !declared {
			delete(input, name) // which it does not do anyway
		}
		if input[name] != nil && !declared {
			return fmt.Errorf("this project's workflow review has no input %q\n"+
				"  Add it there, and pass it to verify as the built-in one does. To see that, run convoke init review in an empty folder", name)
		}
	}
	return nil
}

// input returns the workflow's input, short of the change itself.
func (r Review) input() map[string]any {
	input := map[string]any{"diff": "", "summary": ""}
	if r.Task != "" {
		input["task"] = r.Task
	}
	if r.Fix {
		input["fix"] = true
	}
	if r.Quick {
		input["quick"] = true
	}
	if r.Prove != nil {
		input["prove"] = *r.Prove
	}
	if r.RequireProof != nil {
		input["require_proof"] = *r.RequireProof
	}
	if r.FailOn != "" {
		input["fail_on"] = strings.Replace(strings.ToUpper(r.FailOn), "NONE", "none", 1)
	}
	if len(r.Checks) > 0 {
		var checks []any
		for _, name := range r.Checks {
			checks = append(checks, name)
		}
		input["checks"] = checks
	}
	return input
}

// describe completes d.Change, and returns what is unread of the change, as a planner
// sees it. It refuses one that the critics could not take in the parts that they are allowed.
func (d *draft) describe(ctx context.Context, diff string, change workspace.Change, r Review) (string, error) {
	d.Change.Generated = change.Generated
	d.Change.Vendored = change.Vendored
	d.Change.Paths = change.Paths
	d.Change.Omitted = change.Omitted
	d.Change.Quoted = review.MasksIn(change.Diff)
	for _, message := range change.Messages {
		d.Change.Messages = append(d.Change.Messages, d.masker.Text(message))
	}
	if !utf8.ValidString(diff) {
		raw, err := flow.ParseDiff(diff, *d.Change, d.program.Review)
		if err != nil {
			return "", err
		}
		d.Change.NotUTF8 = raw.NotUTF8()
		diff = string([]rune(diff)) // as the run stores it, and so as its memory knows it
	}
	subject, tree, err := d.survey(ctx, diff)
	if err != nil {
		return "", err
	}
	terms := flow.WithChange(review.Options{Task: r.Task, Quick: r.Quick, Checks: r.Checks}, *d.Change, d.program.Review)
	past, err := d.recall(ctx, r, subject)
	if err != nil {
		return "", err
	}
	size := 24 << 10
	for _, step := range d.entry().Steps {
		limits := d.program.Limits.With(d.entry().Limits).With(step.Limits)
		if def := d.program.Agents[step.Target]; def != nil {
			room, err := agent.Room(ctx, d.project.pool, def, limits)
			if err != nil {
				return "", err
			}
			size = min(size, room)
		}
		if step.Verify != nil && step.Verify.Diff != nil {
			terms := terms
			if step == flow.Remembering(d.program) {
				terms.Past = past
			}
			if err := flow.Fits(ctx, d.project.pool, d.program, step, limits, subject, tree, terms); err != nil {
				return "", err
			}
		}
	}
	terms.Past = past
	told := d.Change.Messages
	if d.Change.Description != "" {
		told = append([]string{d.Change.Description}, told...)
	}
	return review.Summary(review.Unread(subject, tree, terms), told, size), nil
}

// survey finds the house rules for a diff, and returns it without its bulk, and its files.
func (d *draft) survey(ctx context.Context, diff string) (*review.Subject, *review.Tree, error) {
	subject, err := flow.ParseDiff(diff, *d.Change, d.program.Review)
	if err != nil || subject.Empty() {
		return subject, nil, err
	}
	tree, err := d.treeOf(ctx, workspace.State(*d.Workspace))
	if err != nil {
		return nil, nil, err
	}
	// The rules come from where the reviewers do, so that a change cannot rewrite either.
	reviewers := &review.Tree{Files: tree.Files, Mask: tree.Mask}
	if d.Revision != "" {
		reviewers.Files, err = d.project.files.Revision(ctx, d.Revision)
	} else if len(d.recorded) > 0 {
		reviewers, err = d.treeOf(ctx, d.recorded[0])
	}
	if err != nil {
		return nil, nil, err
	}
	d.Change.Rules = review.RuleFiles(reviewers, subject.Paths())
	survey, err := flow.Survey(subject, tree, *d.Change, d.program.Review, 0)
	if err != nil {
		return nil, nil, err
	}
	return subject.Surveyed(survey), tree, nil
}
