// Package engine starts, resumes and answers runs. It wires a project's
// definitions, models, tools and store to the packages below it, which do the work.
//
// The root package is a facade over it. The front ends use it directly, since
// they need more than a program that embeds Convoke does.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/live"
	"github.com/convoke/convoke/internal/engine/toolbox"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/sqlite"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// Options say where definitions, models and journals are. The zero value is
// what the convoke command uses in the working directory.
type Options struct {
	// Dir is the project's directory, or one inside it.
	Dir string
	// Definitions, if not nil, stands in for the project's .convoke folder. It
	// is trusted and must not change, and the user's own folders are not read beside it.
	Definitions fs.FS
	// Tools can be named by agents and steps, like the built-in ones.
	Tools []tool.Tool
	// Models stand in for the configured ones, by tier or by PROVIDER/MODEL. The
	// key "*" stands in for all others. Such a model is free, unless config.yaml
	// prices it or it has a method Info() model.Info.
	Models map[string]model.Model
	// Clouds holds the clouds that the program links, by their names in config.yaml,
	// as in {"bedrock": bedrock.Open}.
	Clouds map[string]model.Cloud
	// Store keeps the journals. The default is SQLite, at CONVOKE_STORE or in the
	// user's state directory. A store that is given is not closed by the runtime.
	Store journal.Store
	// Trust trusts the project's files without a record of consent. Their settings are
	// then read once, and only an edit that restricts the guard counts afterwards.
	Trust bool
	// Getenv reads keys, endpoints and the user's directories. The default is
	// [os.Getenv].
	Getenv func(string) string
	// Watch, if not nil, is given each event of the runs that this runtime
	// drives, once it is stored, and the first stall of one that it cannot. The run
	// waits for it, so it must be quick. Different runs call it concurrently.
	Watch func(run string, e journal.Event)
	// OnText, if not nil, is given the text of each reply as it is written. Like
	// Watch it must be quick, and agents that work side by side call it concurrently.
	OnText func(run string, p Piece)
	// World, if not nil, stands in for the real one.
	World World
}

func (o Options) world() World { return cmp.Or[World](o.World, realWorld{}) }

// A Piece continues the text of a reply that is being written, or withdraws it.
type Piece = live.Piece

func (o Options) getenv(name string) string {
	if o.Getenv == nil {
		return os.Getenv(name)
	}
	return o.Getenv(name)
}

// stateDir returns where Convoke keeps what is private to the user.
func (o Options) stateDir() (string, error) {
	if dir := o.getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "convoke"), nil
	}
	home := cmp.Or(o.getenv("HOME"), o.getenv("USERPROFILE"))
	if home == "" {
		return "", errors.New("there is no place for Convoke's state: set XDG_STATE_HOME or HOME")
	}
	return filepath.Join(home, ".local", "state", "convoke"), nil
}

// A Runtime starts and drives runs. Its methods may be called concurrently.
type Runtime struct {
	opts  Options
	store journal.Store
	// project is the one that new runs belong to.
	project   *Project
	registry  *toolbox.Registry
	projects  sync.Map // source to *Project, for files as they are on disk
	revisions cache[source, *Project]
	programs  cache[string, *spec.Program] // by their JSON
}

// Open returns a runtime. The caller must close it.
func Open(ctx context.Context, o Options) (*Runtime, error) {
	p, err := Load(ctx, o)
	if err != nil {
		return nil, err
	}
	rt := &Runtime{opts: o, store: o.Store, project: p, registry: toolbox.NewRegistry(o.Tools)}
	rt.projects.Store(p.source, p)
	if rt.store == nil {
		rt.store, err = openStore(ctx, o.getenv("CONVOKE_STORE"), p.stateDir)
		if err != nil {
			return nil, err
		}
	}
	return rt, nil
}

func openStore(ctx context.Context, location, stateDir string) (journal.Store, error) {
	if scheme, _, ok := strings.Cut(location, "://"); ok {
		return nil, fmt.Errorf("CONVOKE_STORE is a %s URL: open that store, and give it as Options.Store", scheme)
	}
	return sqlite.Open(ctx, cmp.Or(location, filepath.Join(stateDir, "journal.db")))
}

// Project returns the runtime's project, with its settings as [Open] found them.
// Runs use those of [Runtime.CurrentProject].
func (rt *Runtime) Project() *Project { return rt.project }

// Store returns the journals, for folds that the runtime does not offer.
func (rt *Runtime) Store() journal.Store { return rt.store }

// Close frees what the runtime holds. No other call may be under way.
func (rt *Runtime) Close() error {
	errs := []error{rt.project.shared.close()}
	if rt.opts.Store == nil {
		errs = append(errs, rt.store.Close())
	}
	return errors.Join(errs...)
}

// A RefusedError says that a call was turned down before any work was done or
// money spent: its input, a definition or a setting has to change first.
type RefusedError struct{ Err error }

func (e *RefusedError) Error() string { return e.Err.Error() }

func (e *RefusedError) Unwrap() error { return e.Err }

func refused(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return &RefusedError{err}
}
