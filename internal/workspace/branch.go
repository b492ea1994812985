package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Branch creates the branch name in the project, with the commits made between
// start and end, and any edits after them as one more. Work that was
// uncommitted at the start comes first, in a commit of its own. The working
// tree, the index and HEAD stay as they are.
func (s *Store) Branch(ctx context.Context, start, end State, name string) error {
	return s.hold(ctx, func(r *repo) error {
		if r.project.gitDir == "" {
			return fmt.Errorf("%s: %w, so it can have no branch: apply without --branch", r.project.top, ErrNoRepository)
		}
		if err := r.check(start, end); err != nil {
			return err
		}
		if plain, _ := r.user.run(ctx, "", "check-ref-format", "--branch", name); plain != name || name == "" {
			return errors.Join(ctx.Err(), fmt.Errorf("%q is not a valid branch name", name))
		}
		ref := "refs/heads/" + name
		if _, err := r.user.run(ctx, "", "show-ref", "--verify", "--quiet", ref); err == nil {
			return fmt.Errorf("the branch %q exists: choose another name", name)
		}
		p := commitCopier{repo: r, author: r.borrowing(), copied: map[string]commit{}}
		if _, err := r.user.run(ctx, "", "var", "GIT_AUTHOR_IDENT"); err != nil {
			p.author = p.author.with("GIT_AUTHOR_NAME=Convoke", "GIT_AUTHOR_EMAIL=convoke@localhost",
				"GIT_COMMITTER_NAME=Convoke", "GIT_COMMITTER_EMAIL=convoke@localhost")
		}
		tip, err := p.branch(ctx, start, end)
		if err != nil {
			return err
		}
		_, err = r.user.run(ctx, "", "update-ref", "-m", "convoke apply", ref, tip.id, "")
		return err
	})
}

// A commitCopier copies the store's commits into the project's repository, with
// the user as their author.
type commitCopier struct {
	*repo
	author git
	copied map[string]commit
	made   []State
	// withheld deletes the files of credentials that no commit may gain.
	withheld map[string]entry
}

func (p *commitCopier) branch(ctx context.Context, start, end State) (commit, error) {
	head, err := p.head()
	if err != nil {
		return commit{}, err
	}
	if p.withheld, err = p.uncommittedCredentials(head.tree, start.Tree); err != nil {
		return commit{}, err
	}
	origin := head
	if head.tree != start.Tree {
		if origin, err = p.top(ctx, start, startMessage); err != nil {
			return commit{}, err
		}
	}
	p.copied[start.Base] = origin
	tip, err := p.top(ctx, end, "Apply the run's edits")
	if err != nil {
		return commit{}, err
	}
	var have []State
	if head.id != "" {
		have = []State{{Tree: head.tree}}
	}
	_, err = pack(ctx, p.borrowing(), p.project.objects, revisions(p.made, have))
	return tip, err
}

// uncommittedCredentials returns an edit that deletes the files of credentials
// that start has and head lacks. A run records one that has been staged.
func (p *commitCopier) uncommittedCredentials(head, start string) (map[string]entry, error) {
	changes, err := p.history.compare(head, start)
	if err != nil {
		return nil, err
	}
	found := map[string]entry{}
	for _, d := range changes {
		if d.from.mode != absent || !d.to.mode.isFile() {
			continue
		}
		data, err := p.blob(d.to)
		if err != nil && !errors.Is(err, ErrTooLarge) {
			return nil, err
		}
		if len(data) <= maxCredentials && holdsCredentials(d.path, data) {
			found[d.path] = entry{}
		}
	}
	return found, nil
}

// top returns a commit of the project that has s's history and files.
func (p *commitCopier) top(ctx context.Context, s State, message string) (commit, error) {
	base, err := p.copyCommit(ctx, s.Base)
	if err != nil {
		return base, err
	}
	tree, err := p.edit(s.Tree, p.withheld)
	if err != nil || base.tree == tree {
		return base, err
	}
	return p.make(ctx, tree, message, []string{base.id})
}

// copyCommit returns the project's version of a commit, or the zero commit if it has
// been lost to a rebase.
func (p *commitCopier) copyCommit(ctx context.Context, id string) (commit, error) {
	if c, ok := p.copied[id]; ok {
		return c, nil
	}
	c, err := p.history.commit(id)
	if errors.Is(err, errMissing) {
		return commit{}, nil
	}
	if err != nil {
		return commit{}, err
	}
	if !c.ours {
		if _, err := p.user.run(ctx, "", "cat-file", "-e", id); err == nil {
			return c, nil
		}
	}
	if c.ours && c.tree == p.id("tree", nil) && len(c.parents) == 0 {
		return commit{}, nil // It stood for a project with no commit.
	}
	tree, err := p.edit(c.tree, p.withheld)
	if err != nil {
		return commit{}, err
	}
	var parents []string
	for _, id := range c.parents {
		parent, err := p.copyCommit(ctx, id)
		if err != nil {
			return commit{}, err
		}
		if len(c.parents) == 1 && parent.tree == tree && tree != c.tree {
			return parent, nil // It held nothing but credentials.
		}
		parents = append(parents, parent.id)
	}
	c, err = p.make(ctx, tree, c.message, parents)
	p.copied[id] = c
	return c, err
}

func (p *commitCopier) make(ctx context.Context, tree, message string, parents []string) (commit, error) {
	args := []string{"commit-tree", tree}
	for _, parent := range slices.DeleteFunc(parents, func(id string) bool { return id == "" }) {
		args = append(args, "-p", parent)
	}
	id, err := p.author.run(ctx, message, args...)
	p.made = append(p.made, State{id, tree})
	return commit{id: id, tree: tree}, err
}
