package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// The limits on a project that is no repository, where nothing says that the
// user meant all of it.
const (
	maxPlainFiles = 20_000
	maxPlainBytes = 256 << 20
)

// A Source says which version of the project to take.
type Source struct {
	// Staged takes the index. Otherwise it is the working tree, with new files
	// and without ignored ones.
	Staged bool
	// Base is a revision: the change starts at its merge base with HEAD.
	Base string
	// Bulk, if not nil, says what to leave out of a diff that would be too large.
	Bulk Bulk
}

// Record copies the project into the store, and keeps it for run. Unless src
// names a base, the State's Base is a commit of its own Tree.
func (s *Store) Record(ctx context.Context, run string, src Source) (State, error) {
	var state State
	if err := s.repackIfNeeded(ctx); err != nil {
		return state, err
	}
	err := s.hold(ctx, func(r *repo) error {
		base, err := r.base(ctx, src.Base)
		if err != nil {
			return err
		}
		if state, _, err = r.record(ctx, base.id, src.Staged); err != nil {
			return err
		}
		if src.Base == "" && state.Tree != base.tree {
			if state.Base, err = r.writeCommit(state.Tree, startMessage, base.id); err != nil {
				return err
			}
		}
		return r.keep(run, state)
	})
	return state, err
}

const startMessage = "Record the files that the run started from"

// record copies the project's files and the commit base into the store, and says
// by path why it left any out. With no base, the State has an empty commit.
func (r *repo) record(ctx context.Context, base string, staged bool) (State, map[string]string, error) {
	tmp, err := r.scratch()
	if err != nil {
		return State{}, nil, err
	}
	defer os.RemoveAll(tmp)
	g, err := r.shadow(tmp)
	if err != nil {
		return State{}, nil, err
	}
	var omitted map[string]string
	if !staged {
		omitted, err = r.addAll(ctx, g)
	} else if r.project.gitDir == "" {
		err = fmt.Errorf("%s: %w, so nothing is staged", r.project.top, ErrNoRepository)
	}
	if err != nil {
		return State{}, nil, err
	}
	tree, err := g.run(ctx, "", "write-tree")
	if err != nil && staged {
		return State{}, nil, fmt.Errorf("the index cannot be read as a tree; if a merge is in conflict, resolve it first: %w", err)
	}
	if err != nil {
		return State{}, nil, err
	}
	state, err := r.ingest(ctx, g, State{base, tree})
	return state, omitted, err
}

// shadow returns git on the project, but with an index and an object directory
// in tmp, so that it writes nothing of the user's.
func (r *repo) shadow(tmp string) (git, error) {
	index := filepath.Join(tmp, "index")
	objects := filepath.Join(tmp, "objects")
	for _, dir := range []string{"info", "pack"} {
		if err := os.MkdirAll(filepath.Join(objects, dir), 0o700); err != nil {
			return git{}, err
		}
	}
	alternates := r.dir + "\n" + r.project.objects + "\n"
	err := errors.Join(
		os.WriteFile(filepath.Join(objects, "info", "alternates"), []byte(alternates), 0o600),
		copyIndex(r.project.index, index))
	return r.user.with("GIT_INDEX_FILE="+index, "GIT_OBJECT_DIRECTORY="+objects), err
}

// copyIndex keeps the file's time, by which git knows which entries to distrust.
func copyIndex(from, to string) error {
	f, err := os.Open(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	data, err := io.ReadAll(f)
	return errors.Join(err, os.WriteFile(to, data, 0o600), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// addAll brings g's index up to the working tree.
func (r *repo) addAll(ctx context.Context, g git) (map[string]string, error) {
	if r.project.gitDir != "" {
		if err := addTracked(ctx, g); err != nil {
			return nil, err
		}
	}
	names, err := r.untracked(ctx, g)
	if err != nil {
		return nil, err
	}
	names, omitted, err := r.selectUntracked(names)
	if err != nil || len(names) == 0 {
		return omitted, err
	}
	// With --remove, git passes over a file that has gone since it was listed.
	return omitted, add(ctx, g, joinZ(names), "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
}

// addTracked also takes the files that git was told to assume unchanged.
func addTracked(ctx context.Context, g git) error {
	out, err := g.run(ctx, "", "ls-files", "-v", "-z")
	if err != nil || out == "" {
		return err
	}
	var assumed []string
	for _, line := range splitZ(out) {
		if line[0] == 'h' {
			assumed = append(assumed, line[2:])
		}
	}
	if len(assumed) > 0 {
		if _, err := g.run(ctx, joinZ(assumed), "update-index", "--no-assume-unchanged", "-z", "--stdin"); err != nil {
			return err
		}
	}
	return add(ctx, g, "", "add", "--update", "--sparse")
}

// add runs a git command that reads files into the index. Git gives up if a
// file goes or shrinks just as it is read, as those of a running build do, so
// the command gets a few tries.
func add(ctx context.Context, g git, input string, args ...string) (err error) {
	for range 5 {
		_, err = g.run(ctx, input, args...)
		if err == nil || ctx.Err() != nil || errors.Is(err, syscall.ENOSPC) {
			return err
		}
	}
	return fmt.Errorf("the working tree cannot be recorded; mend what git names, or add it to .gitignore: %w", err)
}

// untracked lists the paths that are neither in g's index nor ignored. That of
// a repository inside the project ends in a slash.
func (r *repo) untracked(ctx context.Context, g git) ([]string, error) {
	if r.project.gitDir == "" {
		return r.plainFiles(ctx)
	}
	out, err := g.run(ctx, "", "ls-files", "--others", "--exclude-standard", "-z")
	return splitZ(out), err
}

func (r *repo) plainFiles(ctx context.Context) ([]string, error) {
	root, err := os.OpenRoot(r.project.top)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var count, size int64
	files := map[string]bool{}
	err = r.walk(ctx, root, walker{visit: func(name string, info fs.FileInfo) error {
		if !isFileOrLink(info) || isGitName(info.Name()) {
			return nil
		}
		files[name] = true
		count++
		size += info.Size()
		if count > maxPlainFiles || size > maxPlainBytes {
			return fmt.Errorf("%s is no git repository, and holds more than %d files or %d MiB: "+
				"run in a smaller directory, list what to leave out in .gitignore, or run git init",
				r.project.top, maxPlainFiles, maxPlainBytes>>20)
		}
		return nil
	}})
	return slices.Sorted(maps.Keys(files)), err
}

// ingest copies what the store lacks of s. The store borrows nothing, so the
// user's git gc cannot take a State away.
func (r *repo) ingest(ctx context.Context, g git, s State) (State, error) {
	last := r.last()
	if slices.Contains(last, s) {
		return s, nil
	}
	if _, err := pack(ctx, g, r.dir, revisions([]State{s}, last)); err != nil {
		return State{}, err
	}
	syncDir(r.path("objects", "pack"))
	if s.Base == "" {
		empty, err := r.writeTree(nil)
		if err != nil {
			return State{}, err
		}
		if s.Base, err = r.writeCommit(empty, "Start with no files"); err != nil {
			return State{}, err
		}
	}
	return s, WriteAtomic(r.path("last"), []byte(formatStates([]State{s})))
}
