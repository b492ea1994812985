package flow

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/convoke/convoke/internal/engine/agent"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/internal/text/unidiff"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

// A version is what one round examines.
type version struct {
	*review.Subject
	// change is what is known of a diff beyond its text.
	change record.Change
}

// firstVersion returns what the first round examines. With no artifact yet,
// the maker writes one.
func (t *trial) firstVersion(ctx context.Context, s durable.Scope) (version, error) {
	switch {
	case t.step.Verify.Diff != nil && t.terms.Diff == nil:
		return version{}, fail(journal.FailContract, "there is no diff to verify: it is null")
	case t.step.Verify.Diff != nil:
		if err := gate.ReadsDiff(ctx, s); err != nil {
			return version{}, err
		}
		return t.parseDiff(*t.terms.Diff, t.change())
	case decode(t.terms.Artifact) != nil:
		return parsed(review.Artifact(t.terms.Artifact))
	case t.terms.Maker == "":
		return version{}, fail(journal.FailContract, "there is no artifact to verify, and no maker to write one")
	}
	return t.nextVersion(ctx, s, "Write the first version. It must meet these criteria:\n"+expr.Text(decode(t.terms.Criteria)))
}

// nextVersion has the maker work, and returns what it made.
func (t *trial) nextVersion(ctx context.Context, s durable.Scope, task string) (version, error) {
	out, err := t.agents.Run(ctx, s.Sub(t.terms.Maker), t.Place, agent.Task{Agent: t.terms.Maker, Brief: &agent.Brief{Material: task}})
	if err != nil {
		return version{}, err
	}
	if t.step.Verify.Diff == nil {
		// An artifact that was given as text stays text.
		if _, isText := decode(t.terms.Artifact).(string); isText && t.Program.Agents[t.terms.Maker].Output == nil {
			out.Output, _ = plainjson.Marshal(decode(out.Output).(map[string]any)["text"])
		}
		return parsed(review.Artifact(out.Output))
	}
	type taken struct {
		Diff      string   `json:"diff"`
		Generated []string `json:"generated,omitempty"`
		Vendored  []string `json:"vendored,omitempty"`
	}
	next, err := durable.Decide(ctx, s.Sub("diff"), func() (taken, error) {
		change, err := t.takeDiff(ctx)
		return taken{change.Diff, change.Generated, change.Vendored}, workspaceFailure(err)
	})
	if err != nil {
		return version{}, err
	}
	change := t.change()
	change.Generated = next.Generated
	change.Vendored = next.Vendored
	// No workspace holds a submodule's files, so their work is as unreviewed as before.
	return t.parseDiff(unidiff.EditedSubmodules(*t.terms.Diff)+next.Diff, change)
}

// takeDiff returns the workspace's masked diff. A review that was narrowed to
// some paths widens to whatever the maker has touched.
func (t *trial) takeDiff(ctx context.Context) (workspace.Change, error) {
	ws, paths := t.view.Workspace, t.change().Paths
	if ws == nil {
		return workspace.Change{}, errors.New("the maker has no tool with which to edit the diff's files")
	}
	if len(paths) > 0 {
		touched, err := ws.Changed(ctx, workspace.State(*t.Creation.Workspace))
		if err != nil {
			return workspace.Change{}, err
		}
		paths = slices.Concat(paths, touched)
	}
	change, err := ws.DiffWithout(ctx, t.Program.Review.Bulk(t.change().Exclude), paths...)
	if err == nil {
		change.Diff, err = ws.MaskDiff(ctx, change.Diff, t.Gate.Masker)
	}
	return change, err
}

func (t *trial) change() record.Change { return *cmp.Or(t.Creation.Change, new(record.Change)) }

func (t *trial) parseDiff(diff string, change record.Change) (version, error) {
	v, err := parsed(ParseDiff(diff, change, t.Program.Review))
	v.change = change
	return v, err
}

func parsed(subject *review.Subject, err error) (version, error) {
	if err != nil {
		return version{}, fail(journal.FailContract, "%v", err)
	}
	return version{Subject: subject}, nil
}
