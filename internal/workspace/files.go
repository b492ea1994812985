package workspace

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

const maxLinks = 40

// ErrNotFile matches the error for a path that cannot name a file of the tree.
var ErrNotFile = errors.New("not a file")

type notFile string

func (e notFile) Error() string      { return string(e) }
func (notFile) Is(target error) bool { return target == ErrNotFile }

const (
	errOutside   = notFile("it leads outside the workspace: use a path from the project's top")
	errGitDir    = notFile("a .git directory is not part of the workspace")
	errSubmodule = notFile("a submodule's files are not part of the workspace")
	errIsDir     = notFile("it is a directory")
	errNotDir    = notFile("it treats a file as a directory")
	errLinkLoop  = notFile("its links form a loop")
	errDangling  = notFile("it passes a link that leads nowhere")
	errName      = notFile("it is not a valid file name: separate directories with /")
)

// Files is a tree as a read-only file system. It follows the links that stay
// inside the tree, and no others. It is safe for concurrent use.
type Files struct {
	objects *objects
	tree    string
}

// resolve follows links, and returns the path that name stands for and what is
// there, which may be nothing.
func (f Files) resolve(name string) (string, entry, error) {
	if !fs.ValidPath(strings.ToValidUTF8(name, "?")) { // git takes a name in any encoding
		return "", entry{}, errOutside
	}
	at := "."
	trail := []entry{{subtree, f.tree}}
	todo := strings.Split(name, "/")
	given := len(todo) // The last so many of todo come from name, the rest from links.
	for links := 0; len(todo) > 0; {
		part := todo[0]
		here := trail[len(trail)-1]
		linked := len(todo) > given
		todo = todo[1:]
		given = min(given, len(todo))
		d, err := f.objects.children(here)
		e := d[part]
		switch {
		case err != nil:
			return "", entry{}, err
		case here.mode == submodule:
			return "", entry{}, errSubmodule
		case here.mode.isFile():
			return "", entry{}, errNotDir
		case part == "" || part == ".":
		case part == ".." && at == ".":
			return "", entry{}, errOutside
		case part == "..":
			at = path.Dir(at)
			trail = trail[:len(trail)-1]
		case isGitName(part):
			return "", entry{}, errGitDir
		case e.mode == absent && linked:
			return "", entry{}, errDangling
		case e.mode != symlink:
			at = path.Join(at, part)
			trail = append(trail, e)
		default:
			target, err := f.objects.blob(e)
			links++
			if err != nil {
				return "", entry{}, err
			}
			if links > maxLinks {
				return "", entry{}, errLinkLoop
			}
			if bytes.HasPrefix(target, []byte("/")) {
				return "", entry{}, errOutside
			}
			todo = append(strings.Split(string(target), "/"), todo...)
		}
	}
	return at, trail[len(trail)-1], nil
}

// find is resolve for a path that must exist.
func (f Files) find(name string) (entry, error) {
	_, e, err := f.resolve(name)
	if err == nil && e.mode == absent || errors.Is(err, errNotDir) {
		err = fs.ErrNotExist
	}
	return e, pathError(name, err)
}

func pathError(name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: "open", Path: name, Err: err}
}

// ReadFile implements [fs.ReadFileFS].
func (f Files) ReadFile(name string) ([]byte, error) {
	e, err := f.find(name)
	switch {
	case err != nil:
		return nil, err
	case e.mode == submodule:
		return nil, pathError(name, errSubmodule)
	case e.mode == subtree:
		return nil, pathError(name, errIsDir)
	}
	data, err := f.objects.blob(e)
	return data, pathError(name, err)
}

// ReadFiles is [Files.ReadFile] for many names, and is much faster. It passes over
// a name that is no file. A file that is too large comes with [ErrTooLarge].
func (f Files) ReadFiles(ctx context.Context, names []string) iter.Seq2[File, error] {
	entries := make([]namedEntry, 0, len(names))
	for _, name := range names {
		e, err := f.find(name)
		switch {
		case errors.Is(err, ErrNotFile), errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return func(yield func(File, error) bool) { yield(File{Name: name}, err) }
		case e.mode.isFile():
			entries = append(entries, namedEntry{name, e})
		}
	}
	return f.objects.blobs(ctx, entries)
}

// Open implements [fs.FS]. A submodule is an empty directory.
func (f Files) Open(name string) (fs.File, error) {
	e, err := f.find(name)
	if err != nil {
		return nil, err
	}
	n := node{f.objects, path.Base(name), e}
	if !n.IsDir() {
		data, err := f.objects.blob(e)
		if err != nil {
			return nil, pathError(name, err)
		}
		return &openFile{info: fileInfo{n, int64(len(data))}, Reader: bytes.NewReader(data)}, nil
	}
	d, err := f.objects.children(e)
	if err != nil {
		return nil, pathError(name, err)
	}
	dir := &openFile{info: fileInfo{node: n}, Reader: bytes.NewReader(nil)}
	for _, child := range slices.Sorted(maps.Keys(d)) {
		dir.entries = append(dir.entries, node{f.objects, child, d[child]})
	}
	return dir, nil
}

// IsSubmodule reports whether an entry of [Files] is a submodule.
func IsSubmodule(d fs.DirEntry) bool {
	if !d.IsDir() {
		return false
	}
	info, _ := d.Info() // a directory's is at hand
	described, _ := info.(fileInfo)
	return described.entry.mode == submodule
}

// A node is a tree entry as an [fs.DirEntry].
type node struct {
	objects *objects
	name    string
	entry   entry
}

func (n node) Name() string      { return n.name }
func (n node) IsDir() bool       { return n.Mode().IsDir() }
func (n node) Type() fs.FileMode { return n.Mode().Type() }

func (n node) Mode() fs.FileMode {
	switch n.entry.mode {
	case subtree, submodule:
		return fs.ModeDir | 0o755
	case symlink:
		return fs.ModeSymlink | 0o777
	case executable:
		return 0o755
	default:
		return 0o644
	}
}

func (n node) Info() (fs.FileInfo, error) {
	if n.IsDir() {
		return fileInfo{node: n}, nil
	}
	data, err := n.objects.blob(n.entry)
	return fileInfo{n, int64(len(data))}, err
}

type fileInfo struct {
	node
	size int64
}

func (i fileInfo) Size() int64      { return i.size }
func (fileInfo) ModTime() time.Time { return time.Time{} }
func (fileInfo) Sys() any           { return nil }

type openFile struct {
	*bytes.Reader
	info    fileInfo
	entries []fs.DirEntry
}

func (f *openFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *openFile) Close() error               { return nil }

func (f *openFile) ReadDir(n int) ([]fs.DirEntry, error) {
	switch {
	case !f.info.IsDir():
		return nil, pathError(f.info.name, errNotDir)
	case n > 0 && len(f.entries) == 0:
		return nil, io.EOF
	case n <= 0 || n > len(f.entries):
		n = len(f.entries)
	}
	next := f.entries[:n:n]
	f.entries = f.entries[n:]
	return next, nil
}
