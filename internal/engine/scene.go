package engine

import (
	"context"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/workspace"
)

// A Scene is the files that a run starts on, in place of the project's. The zero
// value is for a run that has none.
type Scene struct {
	State *workspace.State
	// Described is the change in those files, if the run's input holds it already.
	Described *record.Change
	// Change, if not nil, is added to the input, as it is for a review.
	Change *workspace.Change
}

// A SceneMaker records the files of a new run of program.
type SceneMaker func(ctx context.Context, files *workspace.Store, run string, program *spec.Program) (Scene, error)

// StartScene is [Runtime.Start] for a run whose files come from makeScene.
func (rt *Runtime) StartScene(ctx context.Context, name string, input any, makeScene SceneMaker, opts ...RunOption) (string, error) {
	d, err := rt.draft(ctx, "", opts)
	if err == nil {
		err = d.setScene(ctx, name, input, makeScene)
	}
	if err != nil {
		return "", refused(err)
	}
	return d.id, d.create(ctx)
}

func (d *draft) setScene(ctx context.Context, name string, input any, makeScene SceneMaker) error {
	input, err := d.linkInput(ctx, name, input)
	if err != nil {
		return err
	}
	scene, err := makeScene(ctx, d.project.files, d.id, d.program)
	if err != nil {
		return err
	}
	d.Workspace = (*record.Snapshot)(scene.State)
	d.Change = scene.Described.Portable()
	if scene.Change != nil {
		return d.takeWithChange(ctx, input, *scene.Change)
	}
	return d.take(input, nil)
}

// takeWithChange takes an input, with the diff and the summary that its workflow wants.
func (d *draft) takeWithChange(ctx context.Context, given any, change workspace.Change) error {
	input, ok := given.(map[string]any)
	if !ok {
		return d.take(given, nil)
	}
	ws := d.project.files.Workspace(d.id, "", change.State, workspace.Options{})
	diff, err := ws.MaskDiff(ctx, change.Diff, d.masker)
	if err != nil {
		return err
	}
	d.Change = new(record.Change)
	task, _ := input["task"].(string)
	summary, err := d.describe(ctx, diff, change, Review{Task: task})
	if err != nil {
		return err
	}
	for name, value := range map[string]string{"diff": diff, "summary": summary} {
		if field, ok := d.entry().Input.Type().Field(name); ok && field.Type.Kind == expr.KindString {
			input[name] = value
		}
	}
	return d.take(input, nil)
}
