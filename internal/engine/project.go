package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/define/project"
	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/meter"
	"github.com/convoke/convoke/internal/provider"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review/lessons"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/internal/workspace"
)

// What [Project.Check] reports.
type (
	// A Report says what is wrong with definitions, and what they can cost.
	Report = spec.Report
	// A WorkflowReport is one workflow's input, shape and worst case.
	WorkflowReport = spec.WorkflowReport
	// A Node is one step in a workflow's shape.
	Node = spec.Node
	// A Problem is one error or warning, with its place in a file.
	Problem = spec.Problem
	// Problems is the error of a run whose definitions do not pass the check.
	Problems = spec.Problems
)

// A Project is the definitions and settings that hold in one directory. Its
// methods may be called concurrently.
type Project struct {
	source
	opts     Options
	shared   *shared
	cwd      string // where relative paths start
	stateDir string
	defs     *project.Project
	files    *workspace.Store
	lineage  func() string

	// config is as far as it could be read. No run starts while configErr is set.
	config    spec.Config
	configErr error
	catalog   *provider.Catalog
	pool      *meter.Pool
	links     cache[linkKey, linked]
}

// A source says which definitions are meant.
type source struct {
	dir      string // the project's top
	former   string // where that was when a run began, if it has moved since
	revision string // a commit, or empty for the files as they are
	trust    bool
}

// Load finds a project's definitions. It opens no store and starts nothing.
func Load(ctx context.Context, o Options) (*Project, error) {
	dir, err := filepath.Abs(o.Dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, refused(err)
	}
	p, err := load(ctx, o, new(shared), source{dir: projectTop(dir), trust: o.Trust}, dir)
	return p, refused(err)
}

// projectTop returns the nearest folder around dir that has definitions, within
// dir's repository. Without one it is the repository's top, or else dir.
func projectTop(dir string) string {
	var nearest string
	for at := dir; ; at = filepath.Dir(at) {
		if _, err := os.Stat(filepath.Join(at, ".convoke")); err == nil {
			nearest = cmp.Or(nearest, at)
		}
		if _, err := os.Stat(filepath.Join(at, ".git")); err == nil {
			return cmp.Or(nearest, at)
		}
		if at == filepath.Dir(at) {
			return dir
		}
	}
}

// load loads src. Relative paths start at cwd.
func load(ctx context.Context, o Options, sh *shared, src source, cwd string) (*Project, error) {
	p := &Project{source: src, cwd: cwd, opts: o, shared: sh}
	p.lineage = sync.OnceValue(func() string { return workspace.Lineage(context.WithoutCancel(ctx), src.dir) })
	var err error
	p.stateDir, err = o.stateDir()
	if err != nil {
		return nil, err
	}
	folders, err := o.world().Folders(Folders{Project: cwd, State: p.stateDir})
	if err != nil {
		return nil, err
	}
	p.files, err = sh.store(folders.State, folders.Project, src.former)
	if err != nil {
		return nil, err
	}
	where := project.Options{Dir: src.dir, FS: o.Definitions, Trust: src.trust, StateDir: p.stateDir, Stage: o.world().Stage()}
	if o.Definitions == nil {
		where.Getenv = o.getenv
	}
	for _, t := range o.Tools {
		where.Tools = append(where.Tools, t.Spec())
	}
	if src.revision != "" {
		where.Root, err = p.files.RevisionAt(ctx, src.revision, src.dir)
		if err != nil {
			return nil, err
		}
	}
	p.defs, err = project.Load(ctx, where)
	if err != nil {
		return nil, err
	}
	p.config, p.configErr = p.defs.Config()
	p.catalog = provider.New(p.config, o.getenv)
	p.catalog.Clouds = o.Clouds
	p.pool = &meter.Pool{Traffic: &sh.traffic, Open: p.endpoint, Service: p.catalog.Service, Vision: p.vision}
	return p, nil
}

// CurrentProject returns the runtime's project with its settings as they are now.
func (rt *Runtime) CurrentProject(ctx context.Context) (*Project, error) {
	p, err := rt.projectAt(ctx, rt.project.source)
	return p, refused(err)
}

// projectAt returns the project of src, which it loads again if its settings have
// changed. There is no end to commits, so only the projects of a few are kept.
func (rt *Runtime) projectAt(ctx context.Context, src source) (*Project, error) {
	cwd := src.dir
	read := func() (*Project, error) {
		// Other callers may be waiting for the same project.
		return load(context.WithoutCancel(ctx), rt.opts, rt.project.shared, src, cwd)
	}
	if src.revision != "" {
		p, err := rt.revisions.get(src, read)
		if err != nil || !p.outdated() {
			return p, err
		}
		rt.revisions.forget(src)
		return rt.revisions.get(src, read)
	}
	if known, ok := rt.projects.Load(src); ok {
		p := known.(*Project)
		if !p.outdated() {
			return p, nil
		}
		cwd = p.cwd
	}
	p, err := read()
	if err == nil {
		rt.projects.Store(src, p)
	}
	return p, err
}

// outdated reports whether p must be loaded again. [Options.Trust] is for the files
// as they were found, so it does not pass on to whatever is written there later.
func (p *Project) outdated() bool { return !p.opts.Trust && p.defs.Outdated() }

// projectOf returns today's settings for a run. What was trusted for that run
// alone is trusted still, if it has not changed.
func (rt *Runtime) projectOf(ctx context.Context, c record.Creation) (*Project, error) {
	src, err := rt.sourceOf(ctx, c)
	if err != nil {
		return nil, err
	}
	src.revision = c.Revision
	p, err := rt.projectAt(ctx, src)
	if err != nil && c.Lineage != "" {
		err = fmt.Errorf("%w\n  The run belongs to the project at %s. Use a full, up-to-date clone of it", err, c.Project)
	}
	if err != nil || c.Trusted == "" || c.Trusted != p.pendingHash() {
		return p, err
	}
	src.trust = true
	return rt.projectAt(ctx, src)
}

func (p *Project) pendingHash() string {
	if pending := p.Pending(); len(pending) > 0 {
		return digest.Of([]byte(strings.Join(pending, "\n")))
	}
	return ""
}

// Dir returns the project's top directory.
func (p *Project) Dir() string { return p.dir }

// StateDir returns the directory in which Convoke keeps what is private to the user.
func (p *Project) StateDir() string { return p.stateDir }

// Pending returns what [Project.Trust] would enable, as lines to show a person.
// It is empty if nothing waits for trust.
func (p *Project) Pending() []string { return p.defs.Pending() }

// Trust records consent to what [Project.Pending] shows, outside the project.
// It holds for projects that are loaded from now on, until those files change.
func (p *Project) Trust() error { return refused(p.defs.Trust()) }

// Check validates the named definition, or all if name is empty, and works out
// each workflow's worst case. It calls no model, and needs no key.
func (p *Project) Check(name string, opts ...RunOption) (Report, error) {
	link, err := p.link(newRequest(opts))
	if err != nil {
		return Report{}, refused(err)
	}
	return p.defs.Check(name, link, p.price), nil
}

// link returns what a run decides for itself, by its options and the environment.
func (p *Project) link(req request) (spec.Link, error) {
	l := spec.Link{Tiers: p.tiers(), Refuses: p.refuses, Model: cmp.Or(req.model, p.opts.getenv("CONVOKE_MODEL")), Budget: req.budget}
	if text := strings.TrimSpace(p.opts.getenv("CONVOKE_MAX_TURNS")); text != "" {
		var err error
		l.MaxTurns, err = strconv.Atoi(text)
		if err != nil || l.MaxTurns < 1 {
			return l, fmt.Errorf("CONVOKE_MAX_TURNS is %q, and must be a whole number from 1", text)
		}
	}
	return l, nil
}

// defined returns a program as the project defines it, with the lessons for its agents.
func (p *Project) defined(name string, l spec.Link) (*spec.Program, []Problem, error) {
	program, warnings, err := p.defs.Program(name, l)
	if err != nil {
		return nil, nil, err
	}
	program.Model = l.Model
	if !lessons.Off(p.opts.getenv) {
		accepted, problems := p.defs.Lessons()
		program.Lessons = lessonsFor(program, accepted)
		warnings = append(warnings, problems...)
	}
	return program, warnings, nil
}

func lessonsFor(program *spec.Program, all []lessons.Lesson) []lessons.Lesson {
	agents := slices.Collect(maps.Keys(program.Agents))
	return slices.DeleteFunc(all, func(l lessons.Lesson) bool {
		return !slices.ContainsFunc(agents, func(name string) bool { return strings.EqualFold(name, l.Critic) })
	})
}
