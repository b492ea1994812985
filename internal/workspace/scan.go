package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// scan returns how the directory differs from tree, and the junk that no tree
// can hold: pipes, sockets and anything called .git.
func (c *checkout) scan(ctx context.Context, root *os.Root, tree string) (found []difference, junk []string, err error) {
	now, err := c.clock()
	if err != nil {
		return nil, nil, err
	}
	want, err := c.compare("", tree)
	if err != nil {
		return nil, nil, err
	}
	have := make(map[string]entry, len(want))
	hashes := make(map[string]cachedHash, len(want))
	c.infos = make(map[string]fs.FileInfo, len(want))
	err = c.walk(ctx, root, walker{
		tree: tree, skip: c.isShared,
		enter: func(name string, info fs.FileInfo) error { return allow(root, name, info, 0o700) },
		visit: func(name string, info fs.FileInfo) error {
			if !isFileOrLink(info) || isGitName(info.Name()) {
				junk = append(junk, name)
				return nil
			}
			s, err := c.hashFile(root, name, info)
			// A file that changed within the clock's present tick could do so again unseen.
			if s.stamp.changed < now {
				hashes[name] = s
			}
			c.infos[name] = info
			have[name] = entry{modeOf(info), s.id}
			return err
		},
	})
	if err != nil {
		return nil, nil, err
	}
	c.hashes = hashes
	return differences(root, want, have), junk, nil
}

// differences sets what is wanted against what the disk has, which it uses up.
func differences(root *os.Root, want []difference, have map[string]entry) []difference {
	var found []difference
	for _, w := range want {
		got := have[w.path]
		delete(have, w.path)
		if got.mode == absent && w.to.mode == submodule {
			if info, err := root.Lstat(w.path); err == nil && info.IsDir() {
				continue
			}
		} else if got.mode != absent && runtime.GOOS == "windows" {
			got.mode = w.to.mode // The disk knows of no modes.
		}
		if got != w.to {
			found = append(found, difference{w.path, w.to, got})
		}
	}
	for name, e := range have {
		found = append(found, difference{path: name, to: e})
	}
	return found
}

// findMoved returns the new places of the files that a scan found missing. It looks in
// ignored paths too, or else a move to one would count as a deletion. It takes
// only the very same file, which before describes, and never a copy in a cache.
// A file that already had another name, as pnpm gives it in node_modules, has not moved there.
func (c *checkout) findMoved(ctx context.Context, root *os.Root, found []difference, before map[string]fs.FileInfo) (moved []difference, _ error) {
	missing := map[int64][]fs.FileInfo{} // by the time of the last write, which a move keeps
	for _, d := range found {
		if info := before[d.path]; info != nil && d.to.mode == absent && !isHardLinked(info) {
			written := info.ModTime().UnixNano()
			missing[written] = append(missing[written], info)
		}
	}
	if len(missing) == 0 {
		return nil, nil
	}
	err := fs.WalkDir(root.FS(), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() && (isGitName(e.Name()) || c.isShared(name)) {
			return fs.SkipDir
		}
		info, _ := e.Info() // nil if the file has just gone
		isSame := func(old fs.FileInfo) bool { return os.SameFile(old, info) && old.Size() == info.Size() }
		if info == nil || isGitName(e.Name()) || !slices.ContainsFunc(missing[info.ModTime().UnixNano()], isSame) {
			return ctx.Err()
		}
		if _, _, err := (Files{c.objects, c.synced}).resolve(name); errors.Is(err, errSubmodule) {
			return nil
		}
		s, err := c.hashFile(root, name, info)
		moved = append(moved, difference{path: name, to: entry{modeOf(info), s.id}})
		return err
	})
	return moved, err
}

// clock returns the present time as the disk tells it.
func (c *checkout) clock() (int64, error) {
	name := filepath.Join(c.home, "clock")
	if err := os.WriteFile(name, []byte{0}, 0o600); err != nil {
		return 0, err
	}
	info, err := os.Stat(name)
	if err != nil {
		return 0, err
	}
	return changeTime(info), nil
}

// hashFile returns a file's cached hash, or hashes it if it has changed. A file
// that is too large gets no id.
func (c *checkout) hashFile(root *os.Root, name string, info fs.FileInfo) (cachedHash, error) {
	s := cachedHash{stamp: stampOf(info)}
	if old, ok := c.hashes[name]; ok && old.stamp == s.stamp {
		return old, nil
	} else if info.Size() > maxFile {
		return s, nil
	}
	if err := allow(root, name, info, 0o400); err != nil {
		return s, err
	}
	data, err := contents(root, name)
	s.id = c.id("blob", data)
	return s, err
}

// take stores the disk's side of a difference.
func (c *checkout) take(ctx context.Context, root *os.Root, d difference) (entry, error) {
	if d.to.mode == absent || ctx.Err() != nil {
		return entry{}, ctx.Err()
	}
	if d.to.id == "" {
		return entry{}, fmt.Errorf("%s: %w: add it to .gitignore", d.path, ErrTooLarge)
	}
	data, err := contents(root, d.path)
	if err != nil {
		return entry{}, err
	}
	id, err := c.write("blob", data)
	return entry{d.to.mode, id}, err
}

// contents returns a file's bytes, or a link's target.
func contents(root *os.Root, name string) ([]byte, error) {
	if target, err := root.Readlink(name); err == nil {
		return []byte(filepath.ToSlash(target)), nil
	}
	return root.ReadFile(name)
}

// allow gives back the permissions that a command took away.
func allow(root *os.Root, name string, info fs.FileInfo, need fs.FileMode) error {
	if perm := info.Mode().Perm(); perm&need != need {
		return root.Chmod(name, perm|need)
	}
	return nil
}

func modeOf(info fs.FileInfo) mode {
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		return symlink
	case info.Mode()&0o100 != 0:
		return executable
	default:
		return regular
	}
}
