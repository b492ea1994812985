package spec

import (
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/text/yamlfile"
)

// A File is a definition or a settings file that has not been read yet.
type File struct {
	FS   fs.FS
	Path string // within FS
	// Dir is how messages show the root of FS.
	Dir string
	// Imported marks an agent that was written for Claude Code.
	Imported bool
	// BuiltIn marks a file that comes with Convoke.
	BuiltIn bool

	pinned func() (string, error)
}

// Pin returns a File that is read once, so that the text to which a person
// consents is the text that is parsed.
func (f File) Pin() File {
	f.pinned = sync.OnceValues(f.Text)
	return f
}

// String returns the file's name as messages show it.
func (f File) String() string { return path.Join(f.Dir, f.Path) }

// isProjects reports whether the file is the project's own, and not the user's or Convoke's.
// Only those are shown without a folder.
func (f File) isProjects() bool { return f.Dir == "" }

// Stem returns the file's name without its folder and extension.
func (f File) Stem() string { return strings.TrimSuffix(path.Base(f.Path), path.Ext(f.Path)) }

// Text returns the file's content as UTF-8, with lines that end in \n.
func (f File) Text() (string, error) {
	if f.pinned != nil {
		return f.pinned()
	}
	return f.textUpTo(yamlfile.MaxSize)
}

func (f File) textUpTo(limit int) (string, error) {
	// Opening a pipe would block, and a device may never end.
	if info, err := fs.Stat(f.FS, f.Path); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", f.Path)
	}
	data, err := f.head(int64(limit) + 1)
	if err != nil {
		return "", err
	}
	if len(data) > limit {
		return "", fmt.Errorf("it is larger than the limit of %d KiB", limit>>10)
	}
	return yamlfile.Text(data)
}

// head returns a file's first bytes.
func (f File) head(size int64) ([]byte, error) {
	file, err := f.FS.Open(f.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, size))
}
