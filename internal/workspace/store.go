package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/text/digest"
)

// Errors that callers can tell apart.
var (
	// ErrNoRepository means that a directory is in no git working tree.
	ErrNoRepository = errors.New("not a git repository")
	// ErrTooLarge means that a file is past the limit on one file.
	ErrTooLarge = errors.New("the file is larger than 256 MiB")
)

// A Store is a project's private git store. It holds a copy of every object
// that a State names. Many goroutines and processes may use it at once.
type Store struct {
	stateDir, cwd string
	former        string // where cwd was when the store was made, if it has moved

	mu   sync.Mutex
	repo *repo // nil until first needed
}

// Open returns the store, under stateDir, of the project that holds projectDir:
// its repository, or else that plain directory. It starts no process.
func Open(stateDir, projectDir string) (*Store, error) {
	stateDir, err := filepath.Abs(stateDir)
	if err != nil {
		return nil, err
	}
	cwd, err := filepath.Abs(projectDir)
	if err == nil {
		cwd, err = filepath.EvalSymlinks(cwd)
	}
	if err != nil {
		return nil, fmt.Errorf("project directory: %w", err)
	}
	return &Store{stateDir: stateDir, cwd: cwd}, nil
}

// Close ends the store's git processes. It leaves checkouts to their workspaces.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.repo != nil {
		s.repo.close()
		s.repo.history.close()
	}
	return nil
}

// A repo is an opened Store: a bare repository with these further files.
//
//	runs/RUN             the States that a run has had, one a line
//	last                 the State that was last copied from the project
//	checkouts/RUN/KEY/   a checkout
//	applied/             what each Apply wrote
//	scratch/             files that last for one call
type repo struct {
	*objects // the store's own; its git has no settings of the user's
	home     string
	project  project
	user     git      // git on the project
	history  *objects // reads the project's objects and the store's
}

func (s *Store) open(ctx context.Context) (*repo, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.repo != nil {
		return s.repo, ctx.Err()
	}
	p, err := locateProject(ctx, s.cwd, s.former)
	if err != nil {
		return nil, err
	}
	r := newRepo(s.stateDir, p)
	if err := r.create(); err != nil {
		return nil, fmt.Errorf("creating the workspace store: %w", err)
	}
	s.repo = r
	return r, nil
}

// newRepo does no I/O.
func newRepo(stateDir string, p project) *repo {
	return repoAt(filepath.Join(stateDir, "workspaces", digest.FileName(p.format+cmp.Or(p.formerTop, p.top))), p)
}

func repoAt(home string, p project) *repo {
	r := &repo{home: home, project: p}
	r.objects = newObjects(privateGit(r.home), r.path("objects"), p.format)
	r.user = r.git.in(p.top)
	if p.gitDir != "" {
		r.user = userGit(p.top).in(p.top).with("GIT_DIR="+p.gitDir, "GIT_INDEX_FILE="+p.index)
	}
	r.history = newObjects(r.borrowing(), "", p.format)
	return r
}

// borrowing is git on the project, able to read the store's objects too.
func (r *repo) borrowing() git {
	quoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(r.dir) + `"`
	return r.user.with("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + quoted)
}

// create lays the repository out by hand, which saves a process and is safe to
// do twice at once. HEAD comes last, and says that the rest is there.
func (r *repo) create() error {
	if _, err := os.Stat(r.path("HEAD")); err == nil {
		return nil
	}
	for _, dir := range []string{"objects/pack", "refs", "runs", "scratch"} {
		if err := os.MkdirAll(r.path(dir), 0o700); err != nil {
			return err
		}
	}
	config := "[core]\nrepositoryFormatVersion = 1\nquotePath = false\n" +
		"attributesFile = " + strconv.Quote(os.DevNull) + "\nexcludesFile = " + strconv.Quote(os.DevNull) + "\n" +
		"[extensions]\nobjectFormat = " + r.project.format + "\n"
	for _, f := range [][2]string{
		{"../.gitignore", "*\n"}, // The state directory may lie inside a project.
		{"config", config},
		{"info/attributes", "* -text -ident !eol !filter !diff !merge !working-tree-encoding\n"},
		{"HEAD", "ref: refs/heads/none\n"},
	} {
		if err := WriteAtomic(r.path(f[0]), []byte(f[1])); err != nil {
			return err
		}
	}
	return nil
}

func (r *repo) path(parts ...string) string {
	return filepath.Join(r.home, filepath.Join(parts...))
}

// scratch returns a new directory, which the caller removes. The caller holds
// the store, since a sweep clears what a crash left here.
func (r *repo) scratch() (string, error) { return os.MkdirTemp(r.path("scratch"), "") }

// withIndex calls f with git on the store, and a temporary index that holds tree.
func (r *repo) withIndex(ctx context.Context, tree string, f func(git) (string, error)) (string, error) {
	tmp, err := r.scratch()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(tmp)
	g := r.git.with("GIT_INDEX_FILE=" + filepath.Join(tmp, "index"))
	if _, err := g.run(ctx, "", "read-tree", tree); err != nil {
		return "", err
	}
	return f(g)
}
