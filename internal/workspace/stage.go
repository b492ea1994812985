package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
)

func staged(name string) string { return path.Join(stageDir, "new", name) }
func saved(name string) string  { return path.Join(stageDir, "old", name) }

// stage writes every new file, and a copy of every old one, under stageDir.
func (a *application) stage(ctx context.Context, plan []replacement) error {
	if len(plan) == 0 {
		return nil
	}
	if err := errors.Join(a.root.Mkdir(stageDir, 0o700), a.root.WriteFile(stageDir+"/.gitignore", []byte("*\n"), 0o600)); err != nil {
		return err
	}
	deleted := deletedFiles(plan)
	for _, r := range plan {
		var err error
		old := r
		if r.from.mode == absent {
			old = deleted.movedTo(r)
		} else {
			err = copyFile(a.root, r.path, a.root, saved(r.path))
		}
		if err == nil && r.to.mode != absent {
			err = a.writeStaged(r, old)
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// A deletionIndex finds the files that a plan deletes, by their contents and by their last names.
type deletionIndex struct {
	byContents map[[sha256.Size]byte]replacement
	byName     map[string]replacement
}

func deletedFiles(plan []replacement) deletionIndex {
	d := deletionIndex{map[[sha256.Size]byte]replacement{}, map[string]replacement{}}
	for _, r := range plan {
		if r.to.mode == absent && r.from.mode.isFile() {
			d.byContents[sha256.Sum256(r.from.data)] = r
			d.byName[path.Base(r.path)] = r
		}
	}
	return d
}

// movedTo returns the deletion of the file that a new one was before, if there is one.
func (d deletionIndex) movedTo(r replacement) replacement {
	if old, ok := d.byContents[sha256.Sum256(r.to.data)]; ok {
		return old
	}
	return d.byName[path.Base(r.path)]
}

// writeStaged writes r's new file durably, with the permissions of the one that old takes away.
func (a *application) writeStaged(r, old replacement) error {
	name := staged(r.path)
	if err := a.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	perm := fs.FileMode(0o666)
	switch r.to.mode {
	case symlink:
		return a.root.Symlink(string(r.to.data), name)
	case executable:
		perm = 0o777
	default:
	}
	f, err := a.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = f.Write(r.to.data)
	if info, statErr := a.root.Lstat(old.path); statErr == nil && old.from.mode.isFile() {
		kept := info.Mode().Perm()
		if old.from.mode != r.to.mode { // Whoever can read it can run it, or nobody can.
			kept = kept&^0o111 | perm&0o111&(kept>>2)
		}
		err = errors.Join(err, f.Chmod(kept))
	}
	return errors.Join(err, f.Sync(), f.Close())
}

// move carries out one replacement, unless the user has just saved that file.
func (a *application) move(r replacement) error {
	now, err := readVersion(a.root, r.path)
	switch {
	case err != nil:
		return err
	case !sameContents(now, r.from):
		return &ConflictError{[]string{r.path}}
	case r.to.mode == absent:
		return a.root.Remove(r.path)
	}
	return a.replace(staged(r.path), r.path)
}

func (a *application) replace(from, name string) error {
	if err := a.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	if info, err := a.root.Lstat(name); err == nil && info.IsDir() {
		if err := removeEmptyTree(a.root, name); err != nil {
			return err
		}
	}
	return a.root.Rename(from, name)
}

// removeEmptyTree removes a directory that holds only directories.
func removeEmptyTree(root *os.Root, name string) error {
	infos, err := readDir(root, name)
	for _, info := range infos {
		if info.IsDir() {
			err = errors.Join(err, removeEmptyTree(root, path.Join(name, info.Name())))
		}
	}
	return errors.Join(err, root.Remove(name))
}

// undo takes back the replacements that were made. It leaves a file that the
// user has saved since.
func (a *application) undo(done []replacement) error {
	var errs []error
	for _, r := range slices.Backward(done) {
		now, err := readVersion(a.root, r.path)
		switch {
		case err != nil:
		case !sameContents(now, r.to):
			err = fmt.Errorf("%s has changed again", r.path)
		case r.from.mode == absent:
			err = removeFile(a.root, r.path)
		default:
			err = a.replace(saved(r.path), r.path)
		}
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("some edits could not be taken back; apply again to get them all: %w", err)
	}
	return nil
}
