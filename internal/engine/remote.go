package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/convoke/convoke/internal/engine/transfer"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

// remote reports whether runs may move between machines.
func (rt *Runtime) remote() bool {
	_, ok := rt.store.(journal.Remote)
	return ok
}

// snapshotTransfer returns what moves a run's files between machines, or nil if runs stay on this one.
func (rt *Runtime) snapshotTransfer(run string, p *Project) *transfer.Snapshots {
	if remote, ok := rt.store.(journal.Remote); ok {
		return transfer.New(run, p.files, remote)
	}
	return nil
}

// home returns the directory on this machine that a run belongs to.
func (rt *Runtime) home(c record.Creation) string {
	if c.Lineage != "" && c.Project != rt.project.dir && c.Lineage == rt.project.lineage() {
		return rt.project.dir
	}
	return c.Project
}

// sourceOf returns where a run's project is now. If its folder has gone, or holds
// another project, that may be this runtime's project under a new name.
func (rt *Runtime) sourceOf(ctx context.Context, c record.Creation) (source, error) {
	src := source{dir: rt.home(c)}
	if src.dir != rt.project.dir && src.dir != "" && c.Lineage == "" {
		moved, err := rt.hasMovedHere(ctx, c)
		if err != nil {
			return src, err
		} else if moved {
			src = source{dir: rt.project.dir, former: src.dir}
		}
	}
	src.trust = rt.opts.Trust && src.dir == rt.project.dir
	return src, nil
}

// hasMovedHere reports whether a run's project is no longer where it was, and is this runtime's.
func (rt *Runtime) hasMovedHere(ctx context.Context, c record.Creation) (bool, error) {
	_, err := os.Stat(c.Project)
	isGone := errors.Is(err, fs.ErrNotExist)
	lost := func(advice string) error {
		return refused(fmt.Errorf("the run's project is no longer at %s\n  If it has moved, %s", c.Project, advice))
	}
	if c.Workspace == nil { // so nothing shows which project is the same
		if isGone {
			return false, lost("put it back or link to it from there")
		}
		return false, nil
	}
	isAt := func(dir string) (bool, error) {
		return workspace.HasMoved(ctx, rt.project.stateDir, dir, c.Project, workspace.State(*c.Workspace))
	}
	if !isGone {
		// Without commits, a copy cannot be told from a move.
		if stayed, err := isAt(c.Project); stayed || err != nil || rt.project.lineage() == "" {
			return false, err
		}
	}
	moved, err := isAt(rt.project.dir)
	if err == nil && isGone && !moved {
		return false, lost("run the command inside it")
	}
	return moved, err
}
