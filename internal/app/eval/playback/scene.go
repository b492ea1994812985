package playback

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/workspace"
)

// A Scene is where a run starts, given in full so that it needs no project's files.
type Scene struct {
	// Input is a JSON object, or a string for the first required string field.
	Input json.RawMessage
	// Files are the texts that a diff starts from, by path. Change is what
	// differs from them when the run starts. Nil there deletes a file.
	Files  map[string]string
	Change map[string]*string
	// Review is set if the input holds the change already, as that of a recorded
	// review does. Otherwise a change is added to it, as for a review.
	Review *record.Change
}

// Start records a run of the named workflow or agent on a scene. pb must be rt's world.
func (pb *Playback) Start(ctx context.Context, rt *engine.Runtime, name string, s Scene, opts ...engine.RunOption) (string, error) {
	makeScene := func(ctx context.Context, store *workspace.Store, run string, program *spec.Program) (engine.Scene, error) {
		if c := pb.Commits; c != nil {
			change, err := store.CollectPast(ctx, run, c.Base, c.Head, program.Review.Bulk(nil))
			return engine.Scene{State: &change.State, Change: &change}, err
		}
		if !program.UsesFiles() && s.Review == nil && len(s.Change) == 0 {
			return engine.Scene{}, nil
		}
		state, err := pb.record(ctx, store, run, s)
		if err != nil || s.Review != nil || len(s.Change) == 0 {
			return engine.Scene{State: &state, Described: s.Review}, err
		}
		change, err := store.Workspace(run, "", state, workspace.Options{}).Diff(ctx)
		return engine.Scene{State: &state, Change: &change}, err
	}
	return rt.StartScene(ctx, name, s.Input, makeScene, opts...)
}

// record records a scene's files for run. They pass through no directory, so
// the workspace's own rules on paths are all that is needed.
func (pb *Playback) record(ctx context.Context, store *workspace.Store, run string, s Scene) (workspace.State, error) {
	if top, err := workspace.Root(ctx, pb.Scratch); err == nil {
		return workspace.State{}, fmt.Errorf("the temporary directory %s is inside the repository %s\n  Set TMPDIR to one outside it", pb.Scratch, top)
	}
	empty, err := store.Record(ctx, run, workspace.Source{})
	if err != nil {
		return empty, err
	}
	write := func(files map[string]string) (*workspace.Workspace, error) {
		ws := store.Workspace(run, "", empty, workspace.Options{})
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if err := ws.WriteFile(ctx, name, []byte(files[name])); err != nil {
				return nil, err
			}
		}
		return ws, nil
	}
	base, err := write(s.Files)
	if err == nil {
		err = base.Commit(ctx, "Set the scene")
	}
	if err != nil {
		return empty, err
	}
	if len(s.Change) == 0 {
		return base.State(), nil
	}
	files := map[string]string{}
	maps.Copy(files, s.Files)
	for name, text := range s.Change {
		delete(files, name)
		if text != nil {
			files[name] = *text
		}
	}
	now, err := write(files)
	if err != nil {
		return empty, err
	}
	return workspace.State{Base: base.State().Base, Tree: now.State().Tree}, nil
}
