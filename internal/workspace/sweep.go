package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/convoke/convoke/internal/text/digest"
)

// maxPacks is how many packs may gather, one for each recording, before they
// are made one.
const maxPacks = 64

// Forget is [Store.Forget] for the project at dir, which may have been deleted.
// The store of such a project goes with its last run.
func Forget(ctx context.Context, stateDir, dir string, runs ...string) error {
	s, err := Open(stateDir, dir)
	if err == nil {
		return errors.Join(s.Forget(ctx, runs...), s.Close())
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Git cannot be asked any more, so each name that the store could have is tried.
	for top := dir; ; top = filepath.Dir(top) {
		for _, format := range []string{"sha1", "sha256"} {
			if r := newRepo(stateDir, project{top: top, format: format}); slices.ContainsFunc(runs, r.keeps) {
				return r.abandon(ctx, runs)
			}
		}
		if top == filepath.Dir(top) {
			return nil
		}
	}
}

func (r *repo) keeps(run string) bool {
	_, err := os.Stat(r.path("runs", digest.FileName(run)))
	return err == nil
}

// abandon forgets runs, and removes the store if nothing can use it again.
func (r *repo) abandon(ctx context.Context, runs []string) error {
	if err := r.forget(ctx, runs); err != nil {
		return err
	}
	left, err := os.ReadDir(r.path("runs"))
	if _, gone := os.Stat(r.project.top); err != nil || len(left) > 0 || !errors.Is(gone, fs.ErrNotExist) {
		return err
	}
	return removeAll(r.home)
}

// Forget deletes the runs' checkouts, and every object that no other run
// needs. It repacks the store, so give it all the runs at once.
func (s *Store) Forget(ctx context.Context, runs ...string) error {
	r, err := s.open(ctx)
	if err != nil {
		return err
	}
	return r.forget(ctx, runs)
}

func (r *repo) forget(ctx context.Context, runs []string) error {
	var files []string
	for _, run := range runs {
		files = append(files, digest.FileName(run))
	}
	return r.forgetFiles(ctx, files)
}

// forgetFiles takes runs by the names of their files.
func (r *repo) forgetFiles(ctx context.Context, files []string) error {
	var errs []error
	for _, file := range files {
		errs = append(errs, removeAll(r.path("checkouts", file)), os.RemoveAll(r.path("runs", file)))
	}
	return r.sweepAfter(ctx, func() error { return errors.Join(errs...) })
}

// sweepAfter waits to have the store alone, calls release, and sweeps.
func (r *repo) sweepAfter(ctx context.Context, release func() error) error {
	lock := flock.New(r.path("sweep.lock"))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return err
	}
	defer lock.Close()
	if err := release(); err != nil {
		return err
	}
	return r.sweep(ctx)
}

// ForgetCached deletes, in every project, this machine's copies for runs that
// another machine has pruned from a shared journal. live are the runs that the
// journal still has. A copy that was used since before stays.
func ForgetCached(ctx context.Context, stateDir string, live []string, before time.Time) error {
	kept := map[string]bool{}
	for _, run := range live {
		kept[digest.FileName(run)] = true
	}
	stale := map[string][]string{} // by store
	files, _ := fs.Glob(os.DirFS(stateDir), "workspaces/*/runs/*")
	for _, file := range files {
		file = filepath.Join(stateDir, file)
		if info, err := os.Stat(file); err != nil || kept[info.Name()] || !info.ModTime().Before(before) {
			continue
		}
		if data, _ := os.ReadFile(file); strings.Contains(string(data), cachedLine) {
			home := filepath.Dir(filepath.Dir(file))
			stale[home] = append(stale[home], filepath.Base(file))
		}
	}
	var errs []error
	for home, runs := range stale {
		format, err := privateGit(home).run(ctx, "", "rev-parse", "--show-object-format")
		if err == nil {
			err = repoAt(home, project{top: home, format: format}).forgetFiles(ctx, runs)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// repackIfNeeded sweeps a store that has too many packs, unless it is in use.
func (s *Store) repackIfNeeded(ctx context.Context) error {
	r, err := s.open(ctx)
	if err != nil {
		return err
	}
	if packs, _ := fs.Glob(os.DirFS(r.dir), "pack/*.pack"); len(packs) <= maxPacks {
		return nil
	}
	lock := flock.New(r.path("sweep.lock"))
	if ok, err := lock.TryLock(); !ok {
		return err
	}
	defer lock.Close()
	return r.sweep(ctx)
}

// sweep leaves one pack, of what is kept. Readers need no lock: git looks for
// new packs when it misses an object.
func (r *repo) sweep(ctx context.Context) error {
	runs, err := os.ReadDir(r.path("runs"))
	if err != nil {
		return err
	}
	var kept []State
	for _, run := range runs {
		data, err := os.ReadFile(r.path("runs", run.Name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		kept = append(kept, r.parseStates(string(data))...)
	}
	name, err := pack(ctx, r.git, r.dir, revisions(kept, nil))
	if err != nil {
		return err
	}
	syncDir(r.path("objects", "pack"))
	var garbage []string
	if last := r.last(); len(last) == 0 || !slices.Contains(kept, last[0]) {
		garbage = append(garbage, "last")
	}
	if len(runs) == 0 {
		garbage = append(garbage, "applied")
	}
	for _, pattern := range []string{"objects/??", "objects/pack/*", "scratch/*"} {
		found, _ := fs.Glob(os.DirFS(r.home), pattern)
		garbage = append(garbage, found...)
	}
	r.close() // Some systems cannot remove a pack that is open.
	r.history.close()
	for _, g := range garbage {
		if name == "" || !strings.Contains(g, name) {
			if err := os.RemoveAll(r.path(g)); err != nil {
				return err
			}
		}
	}
	return nil
}
