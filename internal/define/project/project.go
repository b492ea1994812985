// Package project knows where definitions come from: the built-ins, the user's
// folders and the project's, which of them wins, and which a person has trusted.
//
// It finds files and leaves their meaning to package spec. It starts nothing,
// and writes nothing but the record of trust.
package project

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// Options say where a project's files are.
type Options struct {
	// Dir is the project's root; no folder above it is searched. Empty means
	// the working directory or, if FS is given, none.
	Dir string
	// FS, if not nil, stands in for the project's .convoke folder, and is trusted.
	FS fs.FS
	// Root, if not nil, is the project's root at a base revision. All of the
	// project's files come from it. It must not follow links out of itself.
	Root fs.FS
	// Getenv is the only way to the user's folders. If it is nil, there are none.
	Getenv func(string) string
	// Trust trusts the project's files without a record.
	Trust bool
	// StateDir holds the record of trust.
	StateDir string
	// Tools are those that a Go program supplies.
	Tools []tool.Spec
	// Stage is zero, except in a replay.
	Stage Stage
}

// A Project is the definitions and settings that hold in one directory. Its
// settings are as [Load] found them, and its agents and workflows are read when
// they are asked for. Its methods may be called concurrently.
type Project struct {
	options Options
	dir     string // absolute, without links
	layers  layers
	// The settings files that exist, in the order in which they apply.
	files []settingsFile
	// untrustedAtLoad counts those that waited for trust then.
	untrustedAtLoad int
	// misnamed reports files that were most likely meant to be among those.
	misnamed spec.Problems
	// all is what they say if every one is trusted.
	all *spec.Settings
	// shown is what waited for trust when that was first asked.
	shown func() []request
}

// Load finds a project's files. A fault in one is reported by whatever needs that file.
func Load(ctx context.Context, o Options) (*Project, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	p := &Project{options: o}
	root := o.Root
	var err error
	if o.Dir != "" || o.FS == nil {
		p.dir, err = directory(cmp.Or(o.Dir, "."))
		if err != nil {
			return nil, fmt.Errorf("cannot open the project: %w", err)
		}
		if root == nil {
			root = confined(p.dir)
		}
	}
	p.layers = findLayers(o, root)
	p.files, p.misnamed, err = p.layers.settingsFiles()
	if err != nil {
		return nil, err
	}
	for i := range p.files {
		p.files[i].readOwn()
	}
	p.untrustedAtLoad = len(p.untrusted())
	p.all = p.settings(nil)
	p.shown = sync.OnceValue(p.requests)
	return p, nil
}

func directory(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err != nil {
		return "", err
	} else if !info.IsDir() {
		return "", fmt.Errorf("%s is not a directory", dir)
	}
	return filepath.EvalSymlinks(dir)
}

// Config returns how to reach things, leaving out what is not trusted. The
// caller must not change it.
func (p *Project) Config() (spec.Config, error) {
	s := p.trusted(p.untrusted())
	return s.Config, s.ConfigProblems.Err()
}

// Guard returns today's rules, leaving out any always_allow that is not trusted.
// An edit since [Load] counts as far as it restricts, for a caller that does not load again.
func (p *Project) Guard() (guard.Rules, error) {
	loaded := p.trusted(p.untrusted())
	if p.options.FS != nil { // it never changes
		return loaded.Guard, loaded.GuardProblems.Err()
	}
	now, err := p.layers.guardNow()
	if err != nil {
		return guard.Rules{}, err
	}
	// Trust was given to the always_allow rules that were loaded, and to no others.
	now.Guard.AlwaysAllow = slices.DeleteFunc(now.Guard.AlwaysAllow, func(rule guard.Rule) bool {
		return !slices.ContainsFunc(loaded.Guard.AlwaysAllow, func(trusted guard.Rule) bool { return trusted.String() == rule.String() })
	})
	return now.Guard, now.GuardProblems.Err()
}

// HasTool reports whether config.yaml declares this command tool, trusted or not.
func (p *Project) HasTool(name string) bool { return p.all.Commands[name] != nil }

// Program returns the workflow of this name, else the agent, or with
// "agent:NAME" the agent, checked and with all that it can reach. The problems
// are warnings. The error is a [spec.Problems], and is also how a run that would
// use something untrusted is refused.
func (p *Project) Program(name string, l spec.Link) (*spec.Program, []spec.Problem, error) {
	c := newCatalog(p.layers)
	lib := p.library(c, p.all)
	program, problems := lib.Program(name, l)
	untrusted := p.untrusted()
	if refusals := p.refusals(c, lib, program, untrusted); len(refusals) > 0 {
		return nil, nil, refusals
	}
	if len(untrusted) > 0 { // it uses none of them, so it must not hold them either
		lib = p.library(c, p.trusted(untrusted))
		program, problems = lib.Program(name, l)
	}
	problems = append(problems, p.misnamed...)
	if err := problems.Err(); err != nil {
		return nil, problems.Warnings(), err
	}
	return program, problems.Warnings(), nil
}

// Input returns the contract of what [Project.Program] starts with. Its error is a [spec.Problems].
func (p *Project) Input(name string) (*expr.Contract, error) {
	return p.library(newCatalog(p.layers), p.all).Input(name)
}

// Check checks one definition, or all if name is empty, as they would be once
// trusted. info gives a model's price and size; it may be nil, or fail.
func (p *Project) Check(name string, l spec.Link, info func(string) (model.Info, error)) spec.Report {
	r := p.library(newCatalog(p.layers), p.all).Check(name, l, info)
	r.Problems = append(r.Problems, p.misnamed...)
	r.OK = r.Problems.Err() == nil
	for _, f := range p.untrusted() {
		r.Problems = append(r.Problems, spec.Problem{
			Pos: spec.Pos{File: f.String()}, Level: spec.Warning, Message: f.subject() + " not trusted yet", Hint: trustHint,
		})
	}
	return r
}
