// Package playback takes the place of the world in a run that must have no
// effects, and captures what it takes to repeat a real one.
//
// A [Playback] is an [engine.World]. It fits a program, its models and its tools, and
// leaves the run itself to the ordinary engine.
// It knows nothing of eval cases or their files.
package playback

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/define/project"
	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/engine/meter"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review/lessons"
	"github.com/convoke/convoke/model"
)

// A Playback takes the place of the world, so that a runtime's runs have no
// effects: it holds no tool that starts a program or reaches a network.
type Playback struct {
	// Scratch is an empty directory, outside any repository, for the runs' files.
	Scratch string
	// Commits, if not nil, is the change that runs start from, in place of a scene's files.
	Commits *Commits
	// Definitions come after the project's .convoke folder. Only their agents,
	// workflows and guard rules count.
	Definitions []fs.FS
	// Personas give each agent the prompt, model and guard rules of another.
	Personas map[string]string

	// Masked says that the scene and all that is played were masked when they were
	// recorded. The run then masks nothing more.
	Masked bool

	// Tools exist beside the built-in and configured ones. For one of those, a
	// spec without Reach replaces only the description, risk and tags that it sets.
	Tools []record.ToolSpec
	// Call returns what comes of a call that the gate has let through. If it
	// has nothing, a file tool does its work and any other fails. It may be
	// called concurrently.
	Call func(Call) (Result, bool)

	// OnRequest is given each request to any model. It may be called concurrently.
	OnRequest func(*model.Request)
	// Offline, if not nil, answers every agent under these Conditions. A request's
	// Model is then the tier or model that the agent's definition names.
	Offline    model.Model
	Conditions Conditions
}

// Conditions are what a run's requests depend on, apart from its definitions
// and its input.
type Conditions struct {
	// Model and MaxTurns were set for every agent, unless they are zero.
	Model    string     `json:"model,omitempty"`
	MaxTurns int        `json:"max_turns,omitempty"`
	Budget   *model.USD `json:"budget,omitempty"`
	// Agents holds the price and size of each agent's model.
	Agents  map[string]model.Info `json:"agents,omitempty"`
	Lessons []lessons.Lesson      `json:"lessons,omitempty"`
	// Started is what the run saw as run.started.
	Started time.Time `json:"started,omitzero"`
	// Proofs says that the run's machine could run proofs.
	Proofs bool `json:"proofs,omitempty"`
}

// Stage implements [engine.World].
func (pb *Playback) Stage() project.Stage {
	s := project.Stage{Definitions: pb.Definitions}
	for _, t := range pb.Tools {
		s.Tools = append(s.Tools, t.Spec)
	}
	return s
}

// Folders implements [engine.World]. Nothing is written outside Scratch.
func (pb *Playback) Folders(engine.Folders) (engine.Folders, error) {
	f := engine.Folders{Project: filepath.Join(pb.Scratch, "project"), State: filepath.Join(pb.Scratch, "state")}
	if pb.Commits != nil {
		f.Project = pb.Commits.Repository // a store only reads its project
		return f, nil
	}
	return f, os.MkdirAll(f.Project, 0o700)
}

// Masking implements [engine.World]. A case must give the same masks on every
// machine, and its store is thrown away, so the key is no secret.
func (pb *Playback) Masking(o secrets.Options) secrets.Options {
	o.Keys = func() ([]secrets.Key, error) { return []secrets.Key{{}}, nil }
	o.Replay = true
	o.Masked = pb.Masked
	return o
}

// Program implements [engine.World]. It fits the named program to pb.
func (pb *Playback) Program(today engine.Linker, name string, l spec.Link) (*spec.Program, []spec.Problem, error) {
	if pb.Offline != nil {
		l.Model = pb.Conditions.Model
		l.MaxTurns = pb.Conditions.MaxTurns
		l.Budget = pb.Conditions.Budget
	}
	program, warnings, err := today(name, l)
	if err != nil {
		return nil, nil, err
	}
	// Nothing is set up in a checkout, and no server or search engine is needed.
	program.Workspace = spec.Workspace{}
	program.Uses = nil
	if err := pb.applyPersonas(program, today, l); err != nil {
		return nil, nil, err
	}
	if pb.Offline != nil {
		pb.takeOffline(program)
	}
	return program, warnings, nil
}

// applyPersonas gives the agents their personas.
func (pb *Playback) applyPersonas(program *spec.Program, today engine.Linker, l spec.Link) error {
	for name, persona := range pb.Personas {
		other, _, err := today("agent:"+persona, l)
		if err != nil {
			return err
		}
		role := program.Agents[name]
		actor := other.Agents[other.Entry]
		if role == nil {
			return fmt.Errorf("%s has no agent %s for %s to stand in for", program.Entry, name, persona)
		}
		if actor.URL != "" {
			return fmt.Errorf("%s is a remote agent, which a replay never calls", persona)
		}
		role.Prompt = actor.Prompt
		role.Template = actor.Template
		role.Model = actor.Model
		role.Models = actor.Models
		role.Guard = role.Guard.Add(actor.Guard)
	}
	return nil
}

// playedBy joins a model's name to its agent's, so that each agent has a price
// and a size of its own.
const playedBy = " for "

// takeOffline puts a program under the conditions of the run that is repeated.
func (pb *Playback) takeOffline(program *spec.Program) {
	program.Lessons = pb.Conditions.Lessons
	program.Started = pb.Conditions.Started
	for _, a := range program.Agents {
		if a.URL == "" {
			a.Models = []string{a.Model + playedBy + a.Name}
		}
	}
}

// Model implements [engine.World].
func (pb *Playback) Model(usual func() (meter.Endpoint, error), name string) (meter.Endpoint, error) {
	if pb.Offline == nil {
		e, err := usual()
		e.Model = watchedModel{e.Model, pb.OnRequest}
		return e, err
	}
	name, agent, _ := strings.Cut(name, playedBy)
	info := pb.Conditions.Agents[agent]
	return meter.Endpoint{Model: watchedModel{pb.Offline, pb.OnRequest}, Name: name, Info: info, Caches: info.CacheRead < info.Input}, nil
}

// A watchedModel shows each request to onRequest first.
type watchedModel struct {
	model.Model
	onRequest func(*model.Request)
}

func (m watchedModel) Generate(ctx context.Context, r *model.Request) (model.Reply, error) {
	m.onRequest(r)
	return m.Model.Generate(ctx, r)
}
