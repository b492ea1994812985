package engine

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/provider/media"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// File returns the contents of the run's picture or PDF that has this id.
func (rt *Runtime) File(ctx context.Context, run, id string) (model.Part, error) {
	data, err := journal.ReadFile(ctx, rt.store, run, id)
	kind, _ := media.TypeOf(data)
	return model.Part{Type: kind, Data: data}, refusedIfKnown(err)
}

// takeFiles keeps the files that a caller has sent, and returns the input with a
// reference in place of each.
func (d *draft) takeFiles(ctx context.Context, input any) (any, error) {
	inputType := d.entry().Input.Type()
	if !inputType.HasFiles() {
		return input, nil
	}
	input, err := expr.MapFiles(input, inputType, func(upload any) (any, error) {
		part, err := readUpload(upload)
		if err == nil {
			err = d.checkSomeAgentTakes(ctx, part)
		}
		if err != nil {
			return nil, err
		}
		part.Name = d.masker.Text(part.Name)
		f := record.FileOf(part)
		d.Files = append(d.Files, f)
		d.contents = append(d.contents, journal.Blob{Hash: f.ID, Data: part.Data})
		return f.Value(), nil
	})
	if err != nil {
		return nil, fmt.Errorf("the input of %s: %w", d.Workflow, err)
	}
	return input, nil
}

// copyFiles gives a rerun the files of an earlier run's input.
func (d *draft) copyFiles(ctx context.Context, run string, files []journal.File) error {
	d.Files = files
	for _, f := range files {
		data, err := journal.ReadFile(ctx, d.rt.store, run, f.ID)
		if err != nil {
			return err
		}
		d.contents = append(d.contents, journal.Blob{Hash: f.ID, Data: data})
	}
	return nil
}

// readUpload reads a file as a caller sends it, which is how a [model.Part] encodes.
func readUpload(upload any) (model.Part, error) {
	fields, _ := upload.(map[string]any)
	name, _ := fields["name"].(string)
	encoded, ok := fields["data"].(string)
	if !ok {
		return model.Part{}, errors.New(`a file is sent with its contents, as {"name": NAME, "data": BASE64}`)
	}
	name = text.Clip(path.Base(strings.ReplaceAll(cmp.Or(name, "file"), `\`, "/")), 200)
	if header, rest, ok := strings.Cut(encoded, ","); ok && strings.HasPrefix(header, "data:") {
		encoded = rest // as a browser gives it
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return model.Part{}, fmt.Errorf("the data of %s: %w", name, err)
	}
	return media.Inspect(name, data)
}

// checkSomeAgentTakes refuses a file that none of the agents with a file in their
// input could be shown. Which of them gets it is known only as the run goes.
func (d *draft) checkSomeAgentTakes(ctx context.Context, part model.Part) error {
	var first error
	for _, name := range slices.Sorted(maps.Keys(d.program.Agents)) {
		agent := d.program.Agents[name]
		if !agent.Input.Type().HasFiles() {
			continue
		}
		err := d.project.pool.CheckFiles(ctx, agent.Models, []model.Part{part})
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return first
}

// vision returns how the named model takes files. One that the program supplies
// is sent them, unless config.yaml says otherwise.
func (p *Project) vision(ctx context.Context, name string) media.Vision {
	switch configured := p.config.Models[name].Vision; {
	case configured != "":
		return configured
	case p.supplied(name).Model != nil:
		return cmp.Or(media.VisionOf(name), media.Any)
	}
	// A local server knows better than a name such as claude-distill.
	return cmp.Or(p.catalog.LocalVision(ctx, name), media.VisionOf(name))
}
