package memories

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/internal/workspace"
)

// OpenFrom is [Open] for the clone in dir. A project is known by its first commit, which
// changes when that is made or amended, or a shallow clone is filled in. So on its first
// use of a folder, a clone brings along what it had under a former name, if wasCalled
// confirms that. It is copied, since other clones may still need it.
func OpenFrom(stateDir, project, dir string, wasCalled func(project string) bool) (Folder, error) {
	f := Open(stateDir, project)
	mark := path.Join("clones", digest.FileName(dir))
	if _, err := os.Stat(filepath.Join(f.dir, mark)); err == nil {
		return f, nil
	}
	all := os.DirFS(filepath.Dir(f.dir))
	marks, _ := fs.Glob(all, "*/"+mark) // the pattern is valid
	for _, other := range marks {
		former, err := fs.ReadFile(all, other)
		if err != nil || !wasCalled(string(former)) {
			continue
		}
		if err := f.takeOver(Open(stateDir, string(former))); err != nil {
			return f, err
		}
		_ = os.Remove(filepath.Join(filepath.Dir(f.dir), other)) // or a third name would bring back what the second has cleared
	}
	return f, workspace.WriteAtomic(filepath.Join(f.dir, mark), []byte(project))
}

// takeOver copies the memories and dismissals that f lacks.
func (f Folder) takeOver(former Folder) error {
	for _, name := range former.glob("*") {
		if _, err := os.Stat(filepath.Join(f.dir, name)); err == nil {
			continue
		}
		data, err := os.ReadFile(filepath.Join(former.dir, name))
		if err == nil {
			err = workspace.WriteAtomic(filepath.Join(f.dir, name), data)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // a review may just have replaced it
			return err
		}
	}
	return nil
}
