// Package workspace is Convoke's use of git: it collects changes, records
// trees in a private store, and gives runs private checkouts to edit.
//
// It never touches the user's files, index or refs, except in Apply and
// Branch. It knows nothing of agents or the journal.
package workspace

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
)

// A State names the contents of a workspace. It is a small value that the
// journal stores; a checkout on disk is only a cache of it.
type State struct {
	// Base is the commit that a diff starts from: the reviewed revision, else
	// the run's start or its last commit.
	Base string `json:"base"`
	// Tree is the git tree of the present files.
	Tree string `json:"tree"`
}

// Options say how a checkout is made ready.
type Options struct {
	// Share holds globs of ignored paths, of which a checkout gets copies.
	Share []string
	// Prepare, if not nil, is called once for a new checkout. Only what it
	// leaves in ignored and shared paths lasts. It must not use the workspace's
	// checkout methods.
	Prepare func(ctx context.Context, dir, standsFor string) error
	// standIn is set by [Workspace.ForkInstalled].
	standIn bool
}

// A Workspace is one branch of a run's view of the project. Its methods may be
// called concurrently, but a command must have the checkout to itself from
// Checkout to Snapshot.
type Workspace struct {
	store    *Store
	run, key string
	options  Options

	mu    sync.Mutex
	state State

	busy     sync.Mutex // held while the state is being changed, or the checkout used
	checkout *checkout  // nil until first needed
}

// Workspace returns a view of state. The key tells the checkouts of one run
// apart. It does no I/O.
func (s *Store) Workspace(run, key string, state State, o Options) *Workspace {
	return &Workspace{store: s, run: run, key: key, options: o, state: state}
}

// Fork returns a workspace with the present contents and a checkout of its
// own. The key tells it from w's other forks. It does no I/O.
func (w *Workspace) Fork(key string) *Workspace {
	return w.store.Workspace(w.run, w.key+"\x00"+key, w.State(), w.options)
}

// ForkInstalled is [Workspace.Fork] for running the project's code with no
// setup. Its checkout gets copies of the packages that the user has installed
// for Node and Python, and may stand in for the user's files.
func (w *Workspace) ForkInstalled(key string) *Workspace {
	fork := w.Fork(key)
	fork.options.standIn = true
	if w.options.Prepare == nil {
		fork.options.Share = slices.Concat(w.options.Share, []string{"**/node_modules", "**/.venv", "venv"})
	}
	return fork
}

// StandsFor returns the top of the user's files, if the checkout may stand in for
// them, as it must if it has copies of what they installed. It must follow [Workspace.Checkout].
func (w *Workspace) StandsFor() string {
	w.busy.Lock()
	defer w.busy.Unlock()
	if w.checkout == nil {
		return ""
	}
	return w.checkout.standsFor(w.options)
}

// State returns the present contents.
func (w *Workspace) State() State {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.state
}

// Restore makes s the present contents. It does no I/O.
func (w *Workspace) Restore(s State) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.state = s
}

// update moves to the State that next returns, once that is durable. Every
// change goes through it.
func (w *Workspace) update(ctx context.Context, next func(*repo, State) (State, error)) error {
	w.busy.Lock()
	defer w.busy.Unlock()
	return w.store.hold(ctx, func(r *repo) error {
		old := w.State()
		if err := r.check(old); err != nil {
			return err
		}
		s, err := next(r, old)
		if err != nil || s == old {
			return err
		}
		if err := r.keep(w.run, s); err != nil {
			return err
		}
		w.Restore(s)
		return nil
	})
}

// Files returns the present files. Later changes do not show in it.
func (w *Workspace) Files(ctx context.Context) (Files, error) {
	r, err := w.store.open(ctx)
	if err != nil {
		return Files{}, err
	}
	s := w.State()
	return Files{r.objects, s.Tree}, r.check(s)
}

// WriteFile creates or replaces a file, and keeps its mode. It follows links as
// [Files] does, and needs no checkout.
func (w *Workspace) WriteFile(ctx context.Context, name string, data []byte) error {
	return w.update(ctx, func(r *repo, s State) (State, error) {
		target, e, err := Files{r.objects, s.Tree}.resolve(name)
		switch {
		case err != nil:
		case e.mode == absent && !isPortable(name):
			err = errName
		case e.mode == absent:
			e.mode = regular
		case !e.mode.isFile():
			err = errIsDir
		}
		if len(data) > maxFile {
			err = ErrTooLarge
		}
		if err != nil {
			return s, pathError(name, err)
		}
		if e.id, err = r.write("blob", data); err != nil {
			return s, err
		}
		s.Tree, err = r.edit(s.Tree, map[string]entry{target: e})
		return s, err
	})
}

// isPortable refuses a new name that a checkout could not hold, or that would
// mean another path on Windows.
func isPortable(name string) bool {
	return len(name) <= 1024 &&
		!strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == 0x7f || r == '\\' }) &&
		!slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return len(part) > 255 })
}

// Diff returns the change since Base, narrowed to paths from the project's top.
func (w *Workspace) Diff(ctx context.Context, paths ...string) (Change, error) {
	return w.DiffWithout(ctx, nil, paths...)
}

// DiffWithout is [Workspace.Diff], with bulk left out if the diff would be too large.
func (w *Workspace) DiffWithout(ctx context.Context, bulk Bulk, paths ...string) (Change, error) {
	var c Change
	err := w.store.hold(ctx, func(r *repo) (err error) {
		c, err = r.change(ctx, w.State(), paths, bulk)
		return err
	})
	return c, err
}

// Changed returns, in order, the paths whose files differ from those of since.
func (w *Workspace) Changed(ctx context.Context, since State) ([]string, error) {
	f, err := w.Files(ctx)
	if err != nil {
		return nil, err
	}
	found, err := f.objects.compare(since.Tree, f.tree)
	return pathsOf(found), err
}

// Commit makes the present files the Base. With no change it does nothing.
func (w *Workspace) Commit(ctx context.Context, message string) error {
	message = strings.TrimSpace(message)
	if message == "" || strings.Contains(message, "\x00") {
		return errors.New("a commit needs a message, in plain text")
	}
	return w.update(ctx, func(r *repo, s State) (State, error) {
		base, err := r.commit(s.Base)
		if err == nil && base.tree != s.Tree {
			s.Base, err = r.writeCommit(s.Tree, message, s.Base)
		}
		return s, err
	})
}

// BaseState returns the state in which the present files are those of the Base.
func (w *Workspace) BaseState(ctx context.Context) (State, error) {
	files, err := w.BaseFiles(ctx)
	return State{Base: w.State().Base, Tree: files.tree}, err
}

// BaseFiles returns the files of the Base.
func (w *Workspace) BaseFiles(ctx context.Context) (Files, error) {
	r, err := w.store.open(ctx)
	if err != nil {
		return Files{}, err
	}
	base, err := r.commit(w.State().Base)
	return Files{r.objects, base.tree}, err
}
