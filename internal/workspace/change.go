package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

const maxMessages = 200

// A Change is the difference between a State's Base and its Tree.
type Change struct {
	State
	// Diff is in git's format, whatever the user's settings. It is not masked.
	Diff string
	// Head is the commit that has the Tree. Only CollectPast sets it.
	Head string
	// Paths are those that the change was narrowed to, from the project's top.
	Paths []string
	// Messages are those of the latest commits since the merge base, oldest
	// first. Only Collect sets them.
	Messages []string
	// Omitted says, by path, why a file that is neither tracked nor ignored was
	// not recorded. Only Collect sets it.
	Omitted map[string]string
	// Generated and Vendored are the changed paths that the base's attributes mark so.
	Generated, Vendored []string
}

// Collect records the project for run, and returns the change to review. Its
// Base is HEAD, the merge base, or an empty commit. Paths narrow the diff. They
// are absolute, or relative to the directory that the store was opened on.
func (s *Store) Collect(ctx context.Context, run string, src Source, paths []string) (Change, error) {
	var c Change
	if err := s.repackIfNeeded(ctx); err != nil {
		return c, err
	}
	err := s.hold(ctx, func(r *repo) error {
		if r.project.gitDir == "" {
			return fmt.Errorf("%s: %w\n  Run it inside a repository, or give it a change with --diff FILE", s.cwd, ErrNoRepository)
		}
		base, err := r.base(ctx, src.Base)
		if err != nil {
			return err
		}
		state, omitted, err := r.record(ctx, base.id, src.Staged)
		if err != nil {
			return err
		}
		if paths, err = r.locate(state, omitted, s.cwd, paths); err != nil {
			return err
		}
		if c, err = r.change(ctx, state, paths, src.Bulk); err != nil {
			return err
		}
		maps.DeleteFunc(omitted, func(name, _ string) bool { return !IsWithin(name, paths) })
		maps.Copy(c.Omitted, omitted)
		if !src.Staged {
			edited, err := r.editedSubmodules(ctx, base.tree, state.Tree, paths)
			if err != nil {
				return err
			}
			c.Diff = edited + c.Diff
		}
		if src.Base != "" {
			if c.Messages, err = r.messages(ctx, base.id, "HEAD"); err != nil {
				return err
			}
		}
		return r.keep(run, state)
	})
	return c, err
}

// locate turns the user's paths into the project's, and refuses one that is on
// neither side of the change.
func (r *repo) locate(s State, omitted map[string]string, cwd string, paths []string) ([]string, error) {
	base, err := r.commit(s.Base)
	if err != nil {
		return nil, err
	}
	var found []string
	for _, given := range paths {
		abs := given
		if !filepath.IsAbs(abs) {
			abs = filepath.Join(cwd, abs)
		}
		if dir, err := filepath.EvalSymlinks(filepath.Dir(abs)); err == nil {
			abs = filepath.Join(dir, filepath.Base(abs))
		}
		name, err := filepath.Rel(r.project.top, abs)
		if err != nil || !filepath.IsLocal(name) {
			return nil, fmt.Errorf("%q is outside the repository %s: name a path inside it", given, r.project.top)
		}
		name = filepath.ToSlash(name)
		before, err1 := r.lookup(base.tree, name)
		after, err2 := r.lookup(s.Tree, name)
		if err := errors.Join(err1, err2); err != nil {
			return nil, err
		}
		if before.mode == absent && after.mode == absent && omitted[name] == "" {
			return nil, fmt.Errorf("%q matches no file: check its spelling, and that git does not ignore it; a revision goes after --base", given)
		}
		found = append(found, name)
	}
	return found, nil
}

// editedSubmodules returns git's line for each submodule whose only change is
// uncommitted work inside it. No tree shows that, so a review would not name it.
func (r *repo) editedSubmodules(ctx context.Context, base, tree string, paths []string) (string, error) {
	if e, err := r.lookup(tree, ".gitmodules"); err != nil || e.mode == absent {
		return "", err
	}
	out, err := r.user.with("GIT_OPTIONAL_LOCKS=0").run(ctx, "", "status", "--porcelain=v2", "-z", "--no-renames",
		"--untracked-files=normal", "--ignore-submodules=none")
	var lines strings.Builder
	for _, entry := range splitZ(out) {
		f := strings.SplitN(entry, " ", 9) // the third is S for a submodule, and the last is the path
		if len(f) < 9 || f[0] != "1" || f[2][0] != 'S' || !strings.ContainsAny(f[2], "MU") || !IsWithin(f[8], paths) {
			continue
		}
		before, err1 := r.lookup(base, f[8])
		after, err2 := r.lookup(tree, f[8])
		err = errors.Join(err, err1, err2)
		if before == after {
			fmt.Fprintf(&lines, "Submodule %s contains modified content\n", strings.ReplaceAll(f[8], "\n", `\n`))
		}
	}
	return lines.String(), err
}

func (r *repo) messages(ctx context.Context, base, head string) ([]string, error) {
	out, err := r.user.run(ctx, "", "log", "-z", "--reverse", "--no-merges", "--no-show-signature", "--no-notes",
		"--encoding=UTF-8", "--format=%B", fmt.Sprint("--max-count=", maxMessages), base+".."+head, "--")
	messages := splitZ(out)
	for i, m := range messages {
		messages[i] = strings.TrimSpace(m)
	}
	return messages, err
}

// change runs in the store, where no setting or attribute can shape the diff.
// A diff that is too large is taken again without its bulk, unless bulk is nil.
func (r *repo) change(ctx context.Context, s State, paths []string, bulk Bulk) (Change, error) {
	if err := r.check(s); err != nil {
		return Change{}, err
	}
	base, err := r.commit(s.Base)
	if err != nil {
		return Change{}, err
	}
	c := Change{State: s, Paths: paths, Omitted: map[string]string{}}
	if base.tree == s.Tree {
		return c, nil
	}
	changed, err := r.compare(base.tree, s.Tree)
	if err != nil {
		return Change{}, err
	}
	changed = slices.DeleteFunc(changed, func(d difference) bool { return !IsWithin(d.path, paths) })
	if err := r.markBulk(ctx, &c, base.tree, pathsOf(changed)); err != nil {
		return Change{}, err
	}
	c.Diff, err = r.diff(ctx, base.tree, s.Tree, paths, changed)
	if !errors.Is(err, errDiffSize) || bulk == nil {
		return c, err
	}
	tree, changed, err := r.withoutBulk(ctx, &c, base.tree, changed, bulk)
	if err == nil {
		c.Diff, err = r.diff(ctx, base.tree, tree, paths, changed)
	}
	if errors.Is(err, errDiffSize) {
		err = fmt.Errorf("%w\n  Its largest file is %q. Leave that out with --exclude", err, r.largest(changed))
	}
	return c, err
}

// largest returns the path of the largest file among those that changed.
func (r *repo) largest(changed []difference) (name string) {
	most := -1
	for _, d := range changed {
		for _, e := range []entry{d.from, d.to} {
			if !e.mode.isFile() {
				continue
			}
			data, err := r.blob(e)
			if errors.Is(err, ErrTooLarge) {
				return d.path
			}
			if len(data) > most {
				name = d.path
				most = len(data)
			}
		}
	}
	return name
}

// IsWithin reports whether name is at or under one of dirs, or dirs is empty.
func IsWithin(name string, dirs []string) bool {
	for _, dir := range dirs {
		if dir == "." || name == dir || strings.HasPrefix(name, dir+"/") {
			return true
		}
	}
	return len(dirs) == 0
}
