package workspace

import (
	"context"
	"errors"
	"os"
)

// OpenMoved is [Open] for the runs that were recorded while projectDir was at
// former, if that is not empty. Their files stay in the store that was made then.
func OpenMoved(stateDir, projectDir, former string) (*Store, error) {
	s, err := Open(stateDir, projectDir)
	if err == nil {
		s.former = former
	}
	return s, err
}

// HasMoved reports whether dir is the project from which start was recorded at
// former. A repository is known by the commit that it was on. A project that had
// none is known by its files, of which at least half must be as they were.
func HasMoved(ctx context.Context, stateDir, dir, former string, start State) (bool, error) {
	p, err := locateProject(ctx, dir, former)
	if err != nil {
		return false, err
	}
	r := newRepo(stateDir, p)
	defer r.close()
	if _, err := os.Stat(r.home); err != nil {
		return false, nil // Nothing was recorded from such a project.
	}
	base, err := r.commit(start.Base)
	if errors.Is(err, errMissing) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	commits := base.parents
	if !base.ours {
		commits = []string{base.id}
	}
	for _, id := range commits {
		if _, err := r.user.run(ctx, "", "cat-file", "-e", id); err == nil && p.gitDir != "" {
			return true, nil
		} else if c, err := r.commit(id); err != nil || !c.ours {
			return false, ctx.Err() // It had a commit, which this project lacks.
		}
	}
	return r.hasMostOf(start.Tree)
}

func (r *repo) hasMostOf(tree string) (bool, error) {
	files, err := r.compare("", tree)
	if err != nil {
		return false, err
	}
	root, err := os.OpenRoot(r.project.top)
	if err != nil {
		return false, err
	}
	defer root.Close()
	same := 0
	for _, f := range files {
		if v, err := readVersion(root, f.path); err == nil && v.mode != absent && r.id("blob", v.data) == f.to.id {
			same++
		}
	}
	return 2*same >= len(files), nil
}
