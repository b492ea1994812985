package playback

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// A Capture is what a [Playback] needs, beside a run's events, to repeat it.
// All of it is masked.
type Capture struct {
	// Name starts the same workflow or agent.
	Name string
	// Scene holds the files that the run reviewed, changed, read or found a match in.
	Scene      Scene
	Conditions Conditions
	// Models holds the tier or the model that each agent's definition names.
	Models map[string]string
	// Tools are those that the run's definitions do not describe.
	Tools []record.ToolSpec
	// Wrote holds, by the Seq of the event that finished it, what each sandboxed
	// command did to the files.
	Wrote map[int64]map[string]*string
	// Mask hides the secrets that the run knew of.
	Mask func(string) string
}

// Take returns what repeats one of rt's runs, whose unpacked events these are.
func Take(ctx context.Context, rt *engine.Runtime, run string, events []journal.Event) (Capture, error) {
	src, err := rt.Recall(ctx, run)
	if err != nil {
		return Capture{}, err
	}
	created := src.Creation
	if len(created.Files) > 0 {
		return Capture{}, errFile(created.Files[0])
	}
	c := capturer{run: run, src: src, touched: map[string]bool{".gitattributes": true}, intents: map[journal.Key]record.ToolIntent{}}
	c.Capture = Capture{
		Name:  created.Workflow,
		Scene: Scene{Input: created.Input, Review: created.Change.Portable()},
		Conditions: Conditions{
			Model:    src.Program.Model,
			MaxTurns: src.Program.MaxTurns,
			Budget:   &src.Program.Limits.USD,
			Agents:   map[string]model.Info{},
			Lessons:  src.Program.Lessons,
			Started:  events[0].Time.UTC(),
		},
		Models: map[string]string{},
		Wrote:  map[int64]map[string]*string{},
		Mask:   src.Masker.Text,
	}
	for _, a := range src.Program.Agents {
		c.Models[a.Name] = a.Model
	}
	if steps := src.Program.Workflows[c.Name].Steps; len(steps) == 1 && steps[0].Kind == spec.AgentStep && steps[0].Target == c.Name && steps[0].ID == "" {
		c.Name = "agent:" + c.Name
	}
	start := workspace.State(*cmp.Or(created.Workspace, new(record.Snapshot)))
	c.last = start
	for _, e := range events {
		if err := c.apply(ctx, e); err != nil {
			return Capture{}, err
		}
	}
	if created.Workspace == nil {
		return c.Capture, nil
	}
	err = c.takeScene(ctx, c.workspace(start))
	return c.Capture, err
}

func errFile(f journal.File) error {
	return &engine.RefusedError{Err: fmt.Errorf("the run has the file %s, and a case cannot hold a picture or a PDF, in which no secret can be masked", f.Name)}
}

// A capturer folds a run's events into its capture.
type capturer struct {
	Capture
	run     string
	src     engine.StoredRun
	touched map[string]bool
	intents map[journal.Key]record.ToolIntent
	last    workspace.State
}

func (c *capturer) apply(ctx context.Context, e journal.Event) error {
	switch {
	case e.Kind == journal.Started && e.Op == journal.Agent:
		intent, err := journal.Decode[record.AgentIntent](e)
		var info model.Info
		if def := c.src.Program.Agents[intent.Agent]; def != nil && len(def.Models) > 0 {
			info, _ = c.src.Price(def.Models[0]) // a model without a price was free
		}
		info.Context = intent.Window
		c.Conditions.Agents[intent.Agent] = info
		c.touched[intent.Instructions] = true
		return errors.Join(err, c.addTools(intent.Tools))
	case e.Kind == journal.Noted:
		note, err := journal.Decode[record.Note](e)
		c.followRound(note)
		return err
	case e.Kind == journal.Finished && e.Op == journal.Value:
		c.followReview(e)
	case e.Kind == journal.Started && e.Op == journal.Tool:
		intent, err := journal.Decode[record.ToolIntent](e)
		c.intents[e.Key] = intent
		return errors.Join(err, c.addTools(intent.Spec))
	case e.Kind == journal.Finished && e.Op == journal.Tool:
		out, err := journal.Decode[record.Outcome[record.ToolResult]](e)
		if err != nil {
			return err
		}
		if len(out.Value.Files) > 0 {
			return errFile(out.Value.Files[0])
		}
		c.followRead(c.intents[e.Key], out.Value)
		if out.Value.Workspace != nil {
			return c.followEdit(ctx, e.Seq, tools.Reach(c.intents[e.Key].Reach), workspace.State(*out.Value.Workspace))
		}
	}
	return nil
}

// followReview takes note of what a round of verify found out without a tool.
func (c *capturer) followReview(e journal.Event) {
	// Any other value is of another type, and so changes nothing here.
	switch e.Key.Base() {
	case "survey":
		out, _ := journal.Decode[record.Outcome[review.Survey]](e)
		for _, name := range out.Value.Sources() {
			c.touched[name] = true
		}
	case "isolated":
		out, _ := journal.Decode[record.Outcome[bool]](e)
		c.Conditions.Proofs = c.Conditions.Proofs || out.Value
	}
}

// followRound takes note of the files in which a round placed its findings.
func (c *capturer) followRound(note record.Note) {
	var soFar review.Result
	_ = json.Unmarshal(note.Value, &soFar) // other notes have no value
	for _, f := range slices.Concat(soFar.Findings, soFar.Dismissed) {
		c.touched[f.File] = true
	}
}

func (c *capturer) addTools(list string) error {
	if list == "" {
		return nil
	}
	var specs []record.ToolSpec
	err := json.Unmarshal([]byte(list), &specs)
	at := len(c.Tools)
	// Each agent saw some of one list, whose order is kept.
	for _, s := range slices.Backward(specs) {
		if i := slices.IndexFunc(c.Tools, func(t record.ToolSpec) bool { return t.Name == s.Name }); i >= 0 {
			at = i
			continue
		}
		switch command := c.src.Program.Commands[s.Name]; {
		case command != nil && !command.Outside && s.Risk == tool.Destructive && command.Risk != s.Risk:
			s = record.ToolSpec{Spec: tool.Spec{Name: s.Name, Risk: s.Risk}} // the run's machine had no sandbox
		case command != nil, s.Name == "web_fetch", strings.HasPrefix(s.Name, tools.RemoteAgent):
			continue
		}
		s.Description = c.Mask(s.Description)
		c.Tools = slices.Insert(c.Tools, at, s)
	}
	return err
}

func (c *capturer) followRead(intent record.ToolIntent, res record.ToolResult) {
	reach := tools.Reach(intent.Reach)
	if reach != tools.Tree && reach != tools.Edit || !intent.Decision.Runs() {
		return
	}
	var args struct{ Path string }
	_ = json.Unmarshal(intent.Args, &args) // they met the tool's schema
	c.touched[path.Clean(args.Path)] = true
	if intent.Tool == "grep" {
		for line := range strings.Lines(res.Text) {
			name, _, _ := strings.Cut(line, ":")
			c.touched[name] = true
		}
	}
}

// followEdit takes note of what a call did to the files. The snapshot before it
// may be another branch's, which only adds files that the call left alone.
func (c *capturer) followEdit(ctx context.Context, seq int64, reach tools.Reach, state workspace.State) error {
	paths, err := c.workspace(state).Changed(ctx, c.last)
	if err != nil {
		return err
	}
	files, err := c.workspace(state).Files(ctx)
	if err != nil {
		return err
	}
	c.last = state
	c.Wrote[seq] = map[string]*string{}
	for _, name := range paths {
		c.touched[name] = true
		if reach == tools.Sandbox {
			c.Wrote[seq][name] = c.text(files, name)
		}
	}
	return nil
}

func (c *capturer) workspace(s workspace.State) *workspace.Workspace {
	return c.src.Files.Workspace(c.run, "", s, workspace.Options{})
}

// takeScene reads the reviewed and the touched files as the run found them.
func (c *capturer) takeScene(ctx context.Context, ws *workspace.Workspace) error {
	base, baseErr := ws.BaseFiles(ctx)
	now, err := ws.Files(ctx)
	err = errors.Join(baseErr, err)
	if err != nil {
		return err
	}
	if c.Scene.Review != nil {
		change, err := ws.Diff(ctx, c.Scene.Review.Paths...)
		if err != nil {
			return err
		}
		reviewed, err := review.Files(change.Diff)
		if err != nil {
			return err
		}
		for _, f := range reviewed {
			c.touched[f.OldName] = true
			c.touched[f.NewName] = true
		}
	}
	c.Scene.Files = map[string]string{}
	c.Scene.Change = map[string]*string{}
	for name := range c.touched {
		before := c.text(base, name)
		after := c.text(now, name)
		if before != nil {
			c.Scene.Files[c.Mask(name)] = *before
		}
		if !reflect.DeepEqual(before, after) {
			c.Scene.Change[c.Mask(name)] = after
		}
	}
	return nil
}

// text returns a file as a case holds it, or nil if it is none. A binary file
// is only a mark that is binary too, and that differs when its contents do.
func (c *capturer) text(files fs.FS, name string) *string {
	data, err := fs.ReadFile(files, name)
	switch {
	case err != nil:
		return nil
	case text.IsBinary(data):
		return new("\x00\x00\x00\x00binary " + digest.Of(data))
	}
	return new(c.Mask(strings.ToValidUTF8(string(data), "\uFFFD")))
}
