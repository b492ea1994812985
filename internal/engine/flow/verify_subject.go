package flow

import (
	"cmp"
	"context"
	"encoding/json"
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
	// settings are those by which a diff was read.
	settings review.Settings
}

// A revisedDiff is the workspace's masked diff after a maker's work.
type revisedDiff struct {
	Diff      string   `json:"diff"`
	Generated []string `json:"generated,omitempty"`
	Vendored  []string `json:"vendored,omitempty"`
	// Edited are the paths that the run has changed.
	Edited []string `json:"edited,omitempty"`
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
		return parseDiff(*t.terms.Diff, t.change(), t.Program.Review)
	case decode(t.terms.Artifact) != nil:
		return parsed(review.Artifact(t.terms.Artifact))
	case t.terms.Maker == "":
		return version{}, fail(journal.FailContract, "there is no artifact to verify, and no maker to write one")
	}
	task := "Write the first version."
	if t.terms.Task != "" {
		task += " The task:\n" + t.terms.Task + "\n\n"
	}
	if criteria := decode(t.terms.Criteria); criteria != nil {
		task += " It must meet these criteria:\n" + expr.Text(criteria)
	}
	return t.nextVersion(ctx, s, task)
}

// nextVersion has the maker work, and returns what it made.
func (t *trial) nextVersion(ctx context.Context, s durable.Scope, task string) (version, error) {
	work := agent.Task{Agent: t.terms.Maker, Brief: &agent.Brief{Material: task}}
	given := decode(t.terms.Artifact)
	writesText := given != nil && t.Program.Agents[t.terms.Maker].Output == nil
	if writesText {
		work.Check = func(output json.RawMessage) error {
			_, err := inFormOf(given, output)
			return err
		}
	}
	out, err := t.agents.Run(ctx, s.Sub(t.terms.Maker), t.Place, work)
	if err != nil {
		return version{}, err
	}
	if t.step.Verify.Diff == nil {
		// An output guard may have spoilt the form since it was checked.
		if revised, err := inFormOf(given, out.Output); writesText && err == nil {
			out.Output, _ = plainjson.Marshal(revised) // it was decoded from JSON
		}
		return parsed(review.Artifact(out.Output))
	}
	next, err := durable.Decide(ctx, s.Sub("diff"), func() (revisedDiff, error) {
		taken, err := t.takeDiff(ctx)
		return taken, workspaceFailure(err)
	})
	if err != nil {
		return version{}, err
	}
	change := t.change()
	change.Generated = next.Generated
	change.Vendored = next.Vendored
	// No workspace holds a submodule's files, so their work is as unreviewed as before.
	return parseDiff(unidiff.EditedSubmodules(*t.terms.Diff)+next.Diff, change, t.Program.Review.After(next.Edited))
}

// inFormOf reads the output of a maker that has no contract as the next version of an
// artifact. Text stays text, and an object or a list stays one, so that later steps find its parts.
func inFormOf(artifact any, output json.RawMessage) (any, error) {
	fields, _ := decode(output).(map[string]any)
	reply, _ := fields["text"].(string)
	switch artifact.(type) {
	case map[string]any:
		return agent.ReadJSON(reply, expr.KindObject)
	case []any:
		return agent.ReadJSON(reply, expr.KindList)
	}
	return reply, nil
}

// takeDiff reads the workspace's diff. A review that was narrowed to some paths, or
// that excludes some, widens to whatever the maker has touched.
func (t *trial) takeDiff(ctx context.Context) (revisedDiff, error) {
	ws, paths := t.view.Workspace, t.change().Paths
	if ws == nil {
		return revisedDiff{}, errors.New("the maker has no tool with which to edit the diff's files")
	}
	edited, err := ws.Changed(ctx, workspace.State(*t.Creation.Workspace))
	if err != nil {
		return revisedDiff{}, err
	}
	if len(paths) > 0 {
		paths = slices.Concat(paths, edited)
	}
	change, err := ws.DiffWithout(ctx, t.Program.Review.After(edited).Bulk(t.change().Exclude), paths...)
	if err != nil {
		return revisedDiff{}, err
	}
	diff, err := ws.MaskDiff(ctx, change.Diff, t.Gate.Masker)
	return revisedDiff{Diff: diff, Generated: change.Generated, Vendored: change.Vendored, Edited: edited}, err
}

func (t *trial) change() record.Change { return *cmp.Or(t.Creation.Change, new(record.Change)) }

func parseDiff(diff string, change record.Change, settings review.Settings) (version, error) {
	v, err := parsed(ParseDiff(diff, change, settings))
	v.change = change
	v.settings = settings
	return v, err
}

func parsed(subject *review.Subject, err error) (version, error) {
	if err != nil {
		return version{}, fail(journal.FailContract, "%v", err)
	}
	return version{Subject: subject}, nil
}
