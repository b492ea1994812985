package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/define/project"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

// A Dismiss asks that a finding no longer counts.
type Dismiss struct {
	Key, By, Reason string
	// Save also writes the dismissal to the project's review.yaml, for everyone.
	Save bool
	// Seen, if not nil, is the finding as the person has read it. If a later review
	// has it on other code or graver, nothing is dismissed.
	Seen *review.Finding
}

// Dismiss dismisses a finding that stood in the last review of some work in this
// project. It holds for every later review on this machine, while its code is unchanged.
func (rt *Runtime) Dismiss(ctx context.Context, ask Dismiss) (review.Dismissal, error) {
	work, err := rt.project.files.WorkAt(ctx, "HEAD")
	if err != nil {
		return review.Dismissal{}, err
	}
	if secrets.HasMask(secrets.New(secrets.Options{}).Text(ask.Reason)) {
		return review.Dismissal{}, refused(errors.New("the reason seems to hold a secret, and it would be stored: leave that out"))
	}
	folder, err := rt.project.memories(ctx)
	if err != nil {
		return review.Dismissal{}, err
	}
	m := folder.Holding(review.CleanKey(ask.Key), append(work.Names, "")[0])
	d, err := m.Dismiss(ask.Key, cmp.Or(text.Head(ask.By, 200), "a person"), ask.Reason)
	if errors.Is(err, review.ErrNoFinding) {
		err = fmt.Errorf("%w\n  A key has 8 characters, and ends a finding's first line. The finding must stand in the latest review of its branch", err)
	}
	if err == nil && ask.Seen != nil && (!d.Covers(*ask.Seen, d.Blob) || d.Severity != ask.Seen.Severity) {
		err = errors.New("the finding has changed since this review\n  Dismiss it in the latest one")
	}
	if err == nil && ask.Save {
		err = project.SaveDismissal(rt.project.dir, d)
	}
	if err != nil {
		return d, refused(err)
	}
	return d, folder.Dismiss(d)
}

// Restore takes back a dismissal that was made on this machine.
func (rt *Runtime) Restore(ctx context.Context, key string) error {
	folder, err := rt.project.memories(ctx)
	if err != nil {
		return err
	}
	err = folder.Restore(review.CleanKey(key))
	if errors.Is(err, fs.ErrNotExist) {
		return refused(fmt.Errorf("%q is not dismissed on this machine\n  If it is saved in .convoke/review.yaml, delete it there", key))
	}
	return err
}

// Dismissals returns the dismissals on this machine that bear on what a review has found.
// A person may have given them after it ended.
func (rt *Runtime) Dismissals(ctx context.Context, found review.Result) []review.Dismissal {
	var m review.Memory
	for _, f := range slices.Concat(found.Findings, found.Dismissed) {
		m.Findings = append(m.Findings, review.Remembered{Finding: f})
	}
	folder, _ := rt.project.memories(ctx) // what cannot be read dismisses nothing
	return folder.Dismissals(m, found.Reviewed)
}

// Fixable reports whether [Runtime.StartFix] can mend the findings of a run.
func (rt *Runtime) Fixable(ctx context.Context, run string) bool {
	_, _, err := rt.fixable(ctx, run)
	return err == nil
}

// StartFix starts a run that mends findings of a finished review, in a private copy
// of the files that were reviewed. With no keys it takes all that stand. It returns
// the new run's id, and the keys that it took.
func (rt *Runtime) StartFix(ctx context.Context, run string, keys []string, opts ...RunOption) (id string, chosen []string, err error) {
	c, found, err := rt.fixable(ctx, run)
	if err != nil {
		return "", nil, err
	}
	memory, err := rt.Memory(ctx, run)
	if err != nil {
		return "", nil, err
	}
	if c.Change.Slot != nil { // a person may have dismissed more since
		folder, err := rt.project.memories(ctx)
		if err != nil {
			return "", nil, err
		}
		memory.Dismissals = folder.Dismissals(memory, found.Reviewed)
	}
	chosen, err = choose(found, memory.Dismissals, keys)
	if err != nil {
		return "", nil, refused(fmt.Errorf("run %s: %w", run, err))
	}
	program, err := rt.storedProgram(c.Program)
	if err != nil {
		return "", nil, err
	}
	var given struct {
		Task         string
		Checks       []string
		Quick        bool
		Prove        *bool
		RequireProof *bool  `json:"require_proof"`
		FailOn       string `json:"fail_on"`
	}
	if err := json.Unmarshal(c.Input, &given); err != nil {
		return "", nil, err
	}
	r := Review{
		Fix: true, Task: given.Task, Checks: given.Checks, Quick: given.Quick,
		Prove: given.Prove, RequireProof: given.RequireProof, FailOn: given.FailOn,
		Description: c.Change.Description, Exclude: c.Change.Exclude, Untrusted: c.Change.Untrusted,
	}
	mending := func(req *request) {
		req.mend = chosen
		req.reviewed = &c
	}
	id, err = rt.startReview(ctx, r, c.Revision, slices.Concat([]RunOption{WithModel(program.Model)}, opts, []RunOption{WithMemory(memory), mending}))
	return id, chosen, err
}

// fixable returns a finished review whose files are at hand, and its result.
func (rt *Runtime) fixable(ctx context.Context, run string) (c record.Creation, found review.Result, err error) {
	res, err := rt.Result(ctx, run)
	if err != nil {
		return c, found, err
	}
	c, err = creation(ctx, rt.store, run)
	if err != nil {
		return c, found, err
	}
	var why string
	switch {
	case res.Status != journal.StatusDone:
		why = "is " + string(res.Status) + ", and only a finished review can be fixed\n  Resume it first"
	case c.Change == nil || c.Workspace == nil || res.Decode(&found) != nil || found.Verdict == "":
		why = "is no review of a change"
	case len(found.Findings) == 0:
		why = "has no finding that stands"
	case c.Change.Saved:
		why = "reviewed a saved diff, which has no files to edit\n  Apply the diff, then review the working tree"
	case res.Workspace != nil && *res.Workspace != *c.Workspace:
		why = "has edits of its own\n  Apply them, and review again"
	case c.Change.Past == nil:
		why = "kept no memory of its findings\n  Review the change again, and fix that run"
	case c.Project != rt.project.dir:
		why = "was made in " + c.Project + "\n  Run this there. If the project has moved, review the change again"
	default:
		_, err = rt.filesOf(ctx, run, c)
		return c, found, err
	}
	return c, found, refused(errors.New("run " + run + " " + why))
}

// choose returns the keys of the findings that were named, by key or id, or of all.
func choose(found review.Result, dismissals []review.Dismissal, named []string) (keys []string, err error) {
	findings := found.Undismissed(dismissals)
	var all []string
	for _, f := range findings {
		all = append(all, f.Key)
	}
	if len(all) == 0 {
		return nil, errors.New("all of its findings have been dismissed")
	}
	for _, name := range named {
		name = review.CleanKey(name)
		i := slices.IndexFunc(findings, func(f review.Finding) bool { return f.Key == name || strings.EqualFold(f.ID, name) })
		if i < 0 {
			return nil, fmt.Errorf("%q: %w\n  These stand: %s", name, review.ErrNoFinding, strings.Join(all, ", "))
		}
		keys = append(keys, findings[i].Key)
	}
	if keys == nil {
		return all, nil
	}
	return keys, nil
}

// collectAgain returns the change that an earlier run reviewed.
func (d *draft) collectAgain(ctx context.Context, c record.Creation, bulk workspace.Bulk) (workspace.Change, error) {
	state := workspace.State(*c.Workspace)
	if err := d.project.files.Keep(ctx, d.id, state); err != nil {
		return workspace.Change{}, err
	}
	change, err := d.project.files.Workspace(d.id, "", state, workspace.Options{}).DiffWithout(ctx, bulk, c.Change.Paths...)
	change.State = state
	change.Head = c.Change.Head
	change.Messages = c.Change.Messages
	change.Omitted = c.Change.Omitted
	return change, err
}
