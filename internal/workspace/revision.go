package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
)

// Resolve returns the id of the commit that rev names now.
func (s *Store) Resolve(ctx context.Context, rev string) (string, error) {
	r, err := s.open(ctx)
	if err != nil {
		return "", err
	}
	c, err := r.revision(ctx, rev)
	return c.id, err
}

// Revision returns the project's top at a revision. It can be read until the
// store is closed.
func (s *Store) Revision(ctx context.Context, rev string) (fs.FS, error) {
	r, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	c, err := r.revision(ctx, rev)
	if err != nil {
		return nil, err
	}
	return Files{r.history, c.tree}, nil
}

// RevisionAt is [Store.Revision] for one of the project's directories.
func (s *Store) RevisionAt(ctx context.Context, rev, dir string) (fs.FS, error) {
	top, err := s.Revision(ctx, rev)
	if err != nil {
		return nil, err
	}
	r, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	rel, err := filepath.Rel(r.project.top, dir)
	if err != nil {
		return nil, err
	}
	return fs.Sub(top, filepath.ToSlash(rel))
}

// Lineage returns what all full clones of the project at dir have in common:
// the repository's first commit, and the project's path in it. It is empty for
// a directory with no history, which is known by its path alone.
func Lineage(ctx context.Context, dir string) string {
	first, err := userGit(dir).run(ctx, "", "rev-list", "--first-parent", "--max-parents=0", "HEAD", "--")
	if err != nil {
		return ""
	}
	prefix, err := userGit(dir).run(ctx, "", "rev-parse", "--show-prefix")
	if err != nil {
		return ""
	}
	return first + ":" + prefix
}

// HadLineage reports whether the repository at dir has the first commit of a [Lineage].
func HadLineage(ctx context.Context, dir, lineage string) bool {
	first, _, _ := strings.Cut(lineage, ":")
	_, err := userGit(dir).run(ctx, "", "cat-file", "-e", "--end-of-options", first)
	return err == nil
}

// head returns the zero commit if the project has none.
func (r *repo) head() (commit, error) {
	if r.project.gitDir == "" {
		return commit{}, nil
	}
	c, err := r.history.commit("HEAD")
	if errors.Is(err, errMissing) {
		return commit{}, nil
	}
	return c, err
}

// revision returns the commit that the user means by rev.
func (r *repo) revision(ctx context.Context, rev string) (commit, error) {
	if r.project.gitDir == "" {
		return commit{}, fmt.Errorf("%s: %w, so it has no revision %q", r.project.top, ErrNoRepository, rev)
	}
	id, err := r.borrowing().run(ctx, "", "rev-parse", "--verify", "--quiet", "--end-of-options", rev)
	if err != nil && exitCode(err) < 0 {
		return commit{}, err
	}
	c, err := r.history.commit(id)
	if errors.Is(err, errMissing) || id != "" && id[0] == '^' {
		return commit{}, fmt.Errorf("%q is not a commit in this repository: check the name with git branch --all, or get it with git fetch", rev)
	}
	return c, err
}

// base returns HEAD, or its merge base with rev if that is given. In the middle of a merge
// the files hold what is being merged too, so the base is the one that its commit will have.
func (r *repo) base(ctx context.Context, rev string) (commit, error) {
	head, err := r.head()
	if err != nil || rev == "" {
		return head, err
	}
	merging, _ := r.user.run(ctx, "", "rev-parse", "--verify", "--quiet", "MERGE_HEAD") // it fails if there is no merge
	return r.mergeBase(ctx, rev, "HEAD", head, strings.Fields(merging)...)
}

// mergeBase returns the commit at which head, which the user calls headName, left rev.
// The commits in merging count as part of head.
func (r *repo) mergeBase(ctx context.Context, rev, headName string, head commit, merging ...string) (commit, error) {
	other, err := r.revision(ctx, rev)
	if err != nil {
		return commit{}, err
	}
	if head.id == "" {
		return commit{}, fmt.Errorf("this branch has no commit to compare with %q: leave out --base", rev)
	}
	id, err := r.user.run(ctx, "", append([]string{"merge-base", other.id, head.id}, merging...)...)
	if err == nil {
		return r.history.commit(id)
	}
	if exitCode(err) != 1 {
		return commit{}, err
	}
	if shallow, _ := r.user.run(ctx, "", "rev-parse", "--is-shallow-repository"); shallow == "true" {
		return commit{}, fmt.Errorf("this shallow clone lacks the merge base of %q and %s: "+
			"run git fetch --unshallow (in GitHub Actions, check out with fetch-depth: 0)", rev, headName)
	}
	return commit{}, fmt.Errorf("%q and %s share no history: name a revision that this branch started from", rev, headName)
}
