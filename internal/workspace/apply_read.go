package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

// A version is what a path holds at one time: a file, a link's target, or nothing.
type version struct {
	mode mode
	data []byte
}

func (v version) equal(other version) bool {
	return v.mode == other.mode && bytes.Equal(v.data, other.data)
}

// An edit is one path before and after a run.
type edit struct{ before, after version }

// An editedFile is all that Apply knows of a path that the run changed.
type editedFile struct {
	path string
	disk version
	// recorded is the edit as the store has it. rendered is the same as git
	// would write it here, with the user's line endings and filters.
	recorded, rendered edit
	// sparse says that the file is missing only because a sparse checkout leaves it out.
	sparse bool
}

// readVersion returns what is at name. It follows no link, and takes a
// directory for nothing.
func readVersion(root *os.Root, name string) (version, error) {
	if !isPlainPath(root, name) {
		return version{}, nil
	}
	info, err := root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && !isFileOrLink(info):
		return version{}, nil
	case err != nil:
		return version{}, err
	case info.Size() > maxFile:
		return version{}, fmt.Errorf("%s: %w", name, ErrTooLarge)
	}
	data, err := contents(root, name)
	return version{modeOf(info), data}, err
}

// gather reads each changed path from the disk and from the store.
func (a *application) gather(ctx context.Context, changes []difference) ([]editedFile, error) {
	files := make([]editedFile, len(changes))
	afters := map[string]entry{}
	for i, d := range changes {
		f := &files[i]
		f.path = d.path
		var err1, err2, err3 error
		f.disk, err1 = readVersion(a.root, d.path)
		f.recorded.before, err2 = a.version(d.from)
		f.recorded.after, err3 = a.version(d.to)
		if err := errors.Join(err1, err2, err3, ctx.Err()); err != nil {
			return nil, err
		}
		f.rendered = f.recorded
		afters[d.path] = d.to
	}
	a.separateCases(files)
	rendered, err := a.render(ctx, afters)
	if err != nil {
		return nil, err
	}
	befores := map[string]entry{}
	for i, d := range changes {
		f := &files[i]
		if v, ok := rendered[f.path]; ok {
			f.rendered.after = v
		}
		// In most projects git writes files as it stores them, which saves a process.
		if !f.disk.equal(f.recorded.before) || !f.rendered.after.equal(f.recorded.after) {
			befores[f.path] = d.from
		}
	}
	if rendered, err = a.render(ctx, befores); err != nil {
		return nil, err
	}
	for i, f := range files {
		if v, ok := rendered[f.path]; ok {
			files[i].rendered.before = v
		}
	}
	return files, a.markSparse(ctx, files, changes)
}

func (r *repo) version(e entry) (version, error) {
	if e.mode == submodule {
		return version{submodule, []byte(e.id)}, nil
	}
	data, err := r.blob(e)
	return version{e.mode, data}, err
}

// separateCases is for a disk that ignores case, where a file that the run
// renamed from a.go to A.go is found under both names. It is only the first.
func (a *application) separateCases(files []editedFile) {
	deleted := map[string]string{}
	for _, f := range files {
		if f.recorded.after.mode == absent {
			deleted[strings.ToLower(f.path)] = f.path
		}
	}
	for i, f := range files {
		oldName, renamed := deleted[strings.ToLower(f.path)]
		if !renamed || oldName == f.path {
			continue
		}
		old, err1 := a.root.Lstat(oldName)
		now, err2 := a.root.Lstat(f.path)
		if err1 == nil && err2 == nil && os.SameFile(old, now) {
			files[i].disk = version{}
		}
	}
}

// markSparse asks the index about missing files. One that it has as the run
// found it, and marks skip-worktree, was not deleted by the user.
func (a *application) markSparse(ctx context.Context, files []editedFile, changes []difference) error {
	missing := map[string]*editedFile{}
	for i, d := range changes {
		if files[i].disk.mode == absent && d.from.mode != absent {
			missing[fmt.Sprintf("S %s %s 0\t%s", d.from.mode, d.from.id, d.path)] = &files[i]
		}
	}
	if len(missing) == 0 || a.project.gitDir == "" {
		return nil
	}
	out, err := a.user.run(ctx, "", "ls-files", "-t", "--stage", "-z")
	for _, line := range splitZ(out) {
		if f := missing[line]; f != nil {
			f.sparse = true
		}
	}
	return err
}

func indexLine(name string, e entry) string { return fmt.Sprintf("%s %s\t%s", e.mode, e.id, name) }

// render has git write files, so that they get the user's line endings and
// filters. It writes them in the store, never in the working tree, because git
// goes on writing if this process is killed. Attribute files are left out: git
// would obey the run's own if it saw them.
func (a *application) render(ctx context.Context, entries map[string]entry) (map[string]version, error) {
	var names, lines []string
	for name, e := range entries {
		if e.mode != absent && e.mode != submodule && !strings.EqualFold(path.Base(name), ".gitattributes") {
			names = append(names, name)
			lines = append(lines, indexLine(name, e))
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	tmp, err := a.scratch()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(tmp)
	g := a.borrowing().with("GIT_INDEX_FILE=" + filepath.Join(tmp, "index"))
	if _, err := g.run(ctx, joinZ(lines), "update-index", "-z", "--index-info"); err != nil {
		return nil, err
	}
	warnings, err := g.execute(ctx, nil, nil, "checkout-index", "--all", "--prefix="+filepath.ToSlash(tmp)+"/files/")
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(tmp)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	rendered := map[string]version{}
	for _, name := range names {
		if rendered[name], err = readVersion(root, "files/"+name); err != nil {
			return nil, err
		} else if rendered[name].mode == absent {
			return nil, fmt.Errorf("git cannot write a file named %q on this system: use apply --branch NAME", name)
		}
		// Git only warns of this, and writes the whole file as UTF-8.
		if strings.Contains(warnings, "failed to encode '"+name+"'") && utf8.Valid(rendered[name].data) {
			return nil, fmt.Errorf("nothing was applied, because %s has a character that its working-tree-encoding lacks: "+
				"use apply --branch NAME, and mend it there", name)
		}
	}
	return rendered, nil
}
