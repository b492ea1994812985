package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/text/unidiff"
	"github.com/convoke/convoke/internal/workspace"
)

const noFilesNote = "The diff does not fit the files here, so the critics saw the diff alone. " +
	"To let them read around it, review it in the checkout that it was made from, or use --base and --head."

// reviewersRevision returns the commit that the reviewers come from, so that a change
// cannot rewrite them. It is empty for the files as they are.
func (rt *Runtime) reviewersRevision(ctx context.Context, r Review) (string, error) {
	switch {
	case r.Base != "":
		return rt.project.files.Resolve(ctx, r.Base)
	case r.Commit != "":
		return rt.project.files.Parent(ctx, r.Commit)
	}
	return "", nil
}

// collect records the files under review, and returns the change with its masked diff.
func (d *draft) collect(ctx context.Context, r Review) (change workspace.Change, masked string, err error) {
	files := d.rt.project.files
	bulk := d.program.Review.Bulk(r.Exclude)
	switch {
	case d.reviewed != nil:
		change, err = d.collectAgain(ctx, *d.reviewed, bulk)
	case r.Diff != nil:
		if err := d.recordSaved(ctx, *r.Diff, bulk); err != nil {
			return change, "", err
		}
		masked, err = files.MaskSavedDiff(ctx, unidiff.Clean(*r.Diff), d.masker)
		return workspace.Change{Diff: *r.Diff}, masked, err
	case r.Commit != "":
		change, err = files.CollectPast(ctx, d.id, "", r.Commit, bulk, r.Paths...)
	case r.Head != "":
		change, err = files.CollectPast(ctx, d.id, r.Base, r.Head, bulk, r.Paths...)
	default:
		change, err = files.Collect(ctx, d.id, workspace.Source{Staged: r.Staged, Base: r.Base, Bulk: bulk}, r.Paths)
	}
	d.use(change.State)
	if err != nil {
		return change, "", err
	}
	d.Change.Head = change.Head
	if change.Diff == "" && r.isBare() {
		d.hintAtBranch(ctx)
	}
	masked, err = files.Workspace(d.id, "", change.State, workspace.Options{}).MaskDiff(ctx, change.Diff, d.masker)
	return change, masked, err
}

// use makes a state the run's workspace.
func (d *draft) use(state workspace.State) {
	d.Workspace = (*record.Snapshot)(&state)
	d.recorded = append(d.recorded, state)
}

// isBare reports whether r takes everything that is uncommitted.
func (r Review) isBare() bool {
	return r.Base == "" && r.Commit == "" && !r.Staged && r.Diff == nil && len(r.Paths) == 0
}

func (d *draft) hintAtBranch(ctx context.Context) {
	if trunk, commits := d.project.files.Ahead(ctx); commits > 0 {
		d.Change.Notes = append(d.Change.Notes, "Nothing is uncommitted. To review this branch's commits, run: convoke review --base "+trunk)
	}
}

// recordSaved gives a saved diff the files that it leaves: the project's if they hold
// it, or else a copy with the diff applied. If neither fits, it gets no files at all,
// since a critic that reads another version would judge code that is not under review.
func (d *draft) recordSaved(ctx context.Context, diff string, bulk workspace.Bulk) error {
	files := d.rt.project.files
	// What is no diff is refused before the directory is recorded.
	subject, err := review.ParseDiff(diff, nil, bulk)
	if err != nil {
		return err
	}
	here, err := files.Record(ctx, d.id, workspace.Source{})
	d.use(here)
	d.Change.Saved = true
	if err != nil || subject.Empty() {
		return err
	}
	if fits, err := d.fit(ctx, here, subject, diff); fits || err != nil {
		return err
	}
	d.Change.NoFiles = true
	d.Change.Notes = append(d.Change.Notes, noFilesNote)
	state, err := files.Empty(ctx, d.id)
	d.use(state)
	return err
}

// fit works out the files before and after a saved diff from those that are here, which
// may be either. It reports false if they are neither.
func (d *draft) fit(ctx context.Context, here workspace.State, subject *review.Subject, diff string) (bool, error) {
	patches, err := unidiff.Patches(unidiff.Clean(diff))
	if err != nil {
		return false, err
	}
	holds, err := d.holds(ctx, here, subject)
	if err != nil {
		return false, err
	}
	tree, err := d.treeOf(ctx, here)
	if err != nil {
		return false, err
	}
	// The files may only seem to hold the diff, as when it deletes their last lines or
	// changes a mode or a line end. Then git cannot take it back, unless it adds no line.
	type way func(context.Context, string, workspace.State, []string) (workspace.State, error)
	ways := []way{d.rt.project.files.WithDiff}
	if holds && !subject.Awaits(tree) {
		ways = slices.Insert(ways, 0, d.rt.project.files.BeforeDiff)
	}
	for _, derive := range ways {
		state, err := derive(ctx, d.id, here, patches)
		if errors.Is(err, workspace.ErrNoFit) {
			continue
		} else if err != nil {
			return false, err
		}
		d.use(state)
		if state.Tree == here.Tree {
			return holds, nil
		}
		after, err := d.treeOf(ctx, state)
		if err != nil || !subject.MatchesIDs(after) {
			return false, err
		}
		return d.holds(ctx, state, subject) // git applies a hunk at other lines too
	}
	return holds, nil
}

// checksSee refuses a check that would run on files without the change. One that is
// outside the sandbox runs in the user's checkout, which may hold another revision.
func (d *draft) checksSee(ctx context.Context, r Review, diff string) error {
	next := "Check that revision out first, and stash other edits."
	if r.Staged {
		next = "Stage that edit, or set it aside with `git stash --keep-index`."
	} else if r.Diff != nil {
		next = "Apply the diff first. Its paths must start at the project's top."
	}
	if d.Change.NoFiles && len(r.Checks) > 0 {
		return errors.New("--check would run without the change, since the diff does not fit the files here\n  " + next)
	}
	i := slices.IndexFunc(r.Checks, func(name string) bool { return d.program.Commands[name] != nil && d.program.Commands[name].Outside })
	if i < 0 || r.Diff == nil && r.Commit == "" && r.Head == "" && !r.Staged {
		return nil
	}
	here, err := d.project.files.Record(ctx, d.id, workspace.Source{})
	d.recorded = append(d.recorded, here)
	if err != nil {
		return err
	}
	subject, err := review.ParseDiff(diff, nil, d.program.Review.Bulk(r.Exclude))
	if err != nil {
		return err
	}
	name, err := d.firstDifference(ctx, here, subject.Paths())
	if err != nil || name == "" {
		return err
	}
	return fmt.Errorf("the check %q runs outside the sandbox, on your files, and there %s is not as it is under review\n  %s", r.Checks[i], name, next)
}

// firstDifference returns a file under review that is otherwise in a state, or "". Files
// that the review lacks, such as untracked ones, and definitions count only if they are inChange.
func (d *draft) firstDifference(ctx context.Context, state workspace.State, inChange []string) (string, error) {
	reviewed := d.project.files.Workspace(d.id, "", workspace.State(*d.Workspace), workspace.Options{})
	changed, err := reviewed.Changed(ctx, state)
	if err != nil {
		return "", err
	}
	files, err := reviewed.Files(ctx)
	if err != nil {
		return "", err
	}
	for _, name := range changed {
		_, err := fs.Lstat(files, name)
		if err == nil && !strings.Contains("/"+name, "/.convoke/") || slices.Contains(inChange, name) {
			return name, nil
		}
	}
	return "", nil
}

// holds reports whether a state's files are as an unmasked diff leaves them.
func (d *draft) holds(ctx context.Context, state workspace.State, subject *review.Subject) (bool, error) {
	tree, err := d.treeOf(ctx, state)
	if err != nil {
		return false, err
	}
	tree.Mask = func(content string) string { return content }
	survey, err := review.NewSurvey(subject, tree, review.SurveyOptions{Settings: d.program.Review, Exclude: d.Change.Exclude})
	if err != nil {
		return false, fmt.Errorf("comparing the diff with the files: %w", err)
	}
	return survey.Unapplied == "", nil
}

func (d *draft) treeOf(ctx context.Context, state workspace.State) (*review.Tree, error) {
	files, err := d.project.files.Workspace(d.id, "", state, workspace.Options{}).Files(ctx)
	return &review.Tree{Files: files, Mask: d.masker.Text}, err
}
