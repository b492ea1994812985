package engine

import (
	"context"
	"fmt"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/workspace"
)

// WithPull says that a review is of the whole of a pull request, and so can be posted to it.
func WithPull(p record.Pull) RunOption { return func(r *request) { r.pull = &p } }

// Pull returns the pull request that a run has reviewed, and the commit that it was at.
func (rt *Runtime) Pull(ctx context.Context, run string) (p record.Pull, head string, err error) {
	c, err := creation(ctx, rt.store, run)
	if err != nil {
		return p, "", refusedIfKnown(err)
	}
	if c.Change == nil || c.Change.Pull == nil {
		return p, "", refused(fmt.Errorf("run %s is no review of a pull request as it stands\n"+
			"  Start one with convoke review --pr, and no paths, --fix or later --base", run))
	}
	return *c.Change.Pull, c.Change.Head, nil
}

// A Fetch gets a pull request's commits into the user's repository.
type Fetch = workspace.Fetch

// Remotes returns the URLs that the repository at dir fetches from, by the remotes' names.
func Remotes(ctx context.Context, dir string) (map[string]string, error) {
	return workspace.Remotes(ctx, dir)
}

// LeavesOutCommits reports whether a review of head from base misses commits that one from whole has.
func LeavesOutCommits(ctx context.Context, dir, base, whole, head string) (bool, error) {
	return workspace.LeavesOutCommits(ctx, dir, base, whole, head)
}

// Merges reports whether rev is a merge of commit.
func Merges(ctx context.Context, dir, rev, commit string) bool {
	return workspace.Merges(ctx, dir, rev, commit)
}
