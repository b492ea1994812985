package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Root returns the top of the working tree that holds dir, or [ErrNoRepository].
func Root(ctx context.Context, dir string) (string, error) {
	p, err := discover(ctx, dir)
	return p.top, err
}

// A project is where the user's files are. Only a repository has a gitDir.
type project struct {
	top, format            string
	gitDir, index, objects string
	formerTop              string // empty unless it has moved
}

// locateProject returns the repository that holds dir, or else that plain
// directory. former is where dir used to be, or is empty.
func locateProject(ctx context.Context, dir, former string) (project, error) {
	p, err := discover(ctx, dir)
	if errors.Is(err, ErrNoRepository) {
		p = project{top: dir, format: "sha1"}
	} else if err != nil {
		return p, err
	}
	if former != "" {
		up, _ := filepath.Rel(dir, p.top) // Both are absolute, and on one disk.
		p.formerTop = filepath.Join(former, up)
	}
	return p, nil
}

// discover finds the repository that holds dir.
//
// A hook inherits variables that name its repository and its index. They are
// right only in the directory where the hook began: with GIT_DIR alone, git
// takes any directory for the top. So dir decides, and the variables count only
// where they agree with it.
func discover(ctx context.Context, dir string) (project, error) {
	g := userGit(dir)
	gitDir := absoluteEnv("GIT_DIR")
	if top := absoluteEnv("GIT_WORK_TREE"); gitDir != "" && isInside(dir, top) {
		g = g.with("GIT_DIR="+gitDir, "GIT_WORK_TREE="+top)
	}
	p, err := askGit(ctx, g)
	if errors.Is(err, ErrNoRepository) && gitDir != "" && isInside(dir, ".") {
		// Only the variables know of this repository, as with a bare one and core.worktree.
		top, _ := os.Getwd()
		p, err = askGit(ctx, userGit(top).with("GIT_DIR="+gitDir))
	}
	if index := os.Getenv("GIT_INDEX_FILE"); err == nil && index != "" {
		if !filepath.IsAbs(index) {
			index = filepath.Join(p.top, index)
		}
		if p.ownsIndex(index) {
			p.index = index
		}
	}
	return p, err
}

func askGit(ctx context.Context, g git) (project, error) {
	out, err := g.run(ctx, "", "rev-parse", "--path-format=absolute", "--show-toplevel",
		"--show-object-format", "--git-dir", "--git-path", "index", "--git-path", "objects")
	if err != nil && strings.Contains(err.Error(), "not a git repository") {
		return project{}, fmt.Errorf("%s: %w", g.dir, ErrNoRepository)
	}
	if err != nil {
		return project{}, fmt.Errorf("%s: %w", g.dir, err)
	}
	f := strings.Split(out, "\n")
	if len(f) != 5 {
		return project{}, fmt.Errorf("%q: git's answer was not understood: use git 2.34 or later, in a path without line breaks", g.dir)
	}
	return project{top: filepath.Clean(f[0]), format: f[1], gitDir: f[2], index: f[3], objects: f[4]}, nil
}

// ownsIndex is false of an index that lies in the git directory of another
// repository or worktree, or in no directory at all.
func (p project) ownsIndex(index string) bool {
	holder, err := os.Stat(filepath.Dir(index))
	if err != nil || !holder.IsDir() {
		return false
	}
	if own, err := os.Stat(p.gitDir); err == nil && os.SameFile(own, holder) {
		return true
	}
	_, err = os.Stat(filepath.Join(filepath.Dir(index), "HEAD"))
	return err != nil
}

// absoluteEnv returns the path in a variable, or nothing if it is not set.
func absoluteEnv(name string) string {
	if os.Getenv(name) == "" {
		return ""
	}
	abs, _ := filepath.Abs(os.Getenv(name)) // It is empty if this process has no directory.
	return abs
}

// isInside reports whether dir is top, or lies under it.
func isInside(dir, top string) bool {
	want, err := os.Stat(top)
	for ; err == nil; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, want) {
			return true
		} else if dir == filepath.Dir(dir) {
			break
		}
	}
	return false
}
