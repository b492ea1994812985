package flow

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/rerun"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

// withReuse completes a step's intent with the files that it begins with, and with the
// work of an earlier run that can stand for it, if there is any.
func (r *Run) withReuse(ctx context.Context, s durable.Scope, v view, intent record.StepIntent) record.StepIntent {
	if !rerun.Reusable(spec.Kind(intent.Kind)) || intent.Skip || intent.Error != nil {
		return intent
	}
	if v.Workspace != nil {
		intent.Files = new(record.Snapshot(v.Workspace.State()))
	}
	reuse := r.Family.Reuse(ctx, rerun.Need{Key: s.Key(), Intent: intent, Workspace: v.Workspace, AfterNewWork: v.afterNewWork})
	// This run could not store a secret that it cannot open.
	if reuse != nil && !slices.ContainsFunc(secrets.MasksOf(string(reuse.Result.Output)), r.Gate.Masker.Locked) {
		intent.Reused = reuse
	}
	return intent
}

// reuse gives a step the result of earlier work, with its edits and its warnings.
func reuse(ctx context.Context, s durable.Scope, v view, earlier *record.Reuse) (result, error) {
	res := earlier.Result
	if len(res.Rejected) > 0 {
		res.Rejected = []journal.Key{s.Key()}
	}
	for i, warning := range earlier.Warnings {
		s.Sub("warning-" + strconv.Itoa(i+1)).Note(record.Note{Kind: record.NoteGap, Message: warning})
	}
	if res.Workspace == nil {
		return res, nil
	}
	conflicts, err := v.Workspace.Merge(ctx, workspace.State(*earlier.Files), workspace.State(*res.Workspace))
	if err == nil && len(conflicts) > 0 {
		return result{}, fail(journal.FailWorkspace, "its edits in run %s conflict with today's %s\n  Rerun it from this step",
			earlier.Run, strings.Join(conflicts, ", "))
	}
	return res, workspaceFailure(err)
}
