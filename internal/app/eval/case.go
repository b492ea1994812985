// Package eval turns runs into regression cases, and runs them: offline against
// a recording or a script, or live against real models.
//
// A replay is an ordinary run with a [playback.Playback] as its world.
package eval

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/app/eval/playback"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/internal/text/yamlfile"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/tool"
)

// Dir is where a project keeps its cases.
const Dir = ".convoke/evals"

const (
	caseFile      = "case.yaml"
	sceneFile     = "scene.json"
	recordingFile = "recording.json"
	sharedDir     = "definitions"

	// maxFile bounds a scene or a recording. A case.yaml has the limits of any YAML file.
	maxFile = 256 << 20
)

// A Case is a run that can be repeated, with what is expected of it.
type Case struct {
	Name string
	dir  string
	caseYAML
	scene playback.Scene
	// recordedScene says that the scene is a run's, and so is masked already.
	recordedScene bool
	// texts holds the files that have defects, as they are after the change. It
	// is nil until the defects have been located.
	texts map[string]string
	// recording is nil for a case that has none.
	recording *recording
}

// caseYAML is case.yaml.
type caseYAML struct {
	Description string                  `yaml:"description"`
	Run         string                  `yaml:"run"`
	Input       any                     `yaml:"input"`
	Files       map[string]string       `yaml:"files"`
	Change      map[string]*string      `yaml:"change"`
	Repository  string                  `yaml:"repository"`
	Base        revision                `yaml:"base"`
	Head        revision                `yaml:"head"`
	Commit      revision                `yaml:"commit"`
	Definitions map[string]string       `yaml:"definitions"`
	Subject     string                  `yaml:"subject"`
	Tools       []mock                  `yaml:"tools"`
	Script      map[string][]scriptLine `yaml:"script"`
	Answers     []standingAnswer        `yaml:"answers"`
	Expect      []string                `yaml:"expect"`
	// Defects is nil unless the case is labelled.
	Defects *[]defect `yaml:"defects"`
}

// A mock is a tool that always has the same result.
type mock struct {
	Name        string    `yaml:"name"`
	Description string    `yaml:"description"`
	Args        any       `yaml:"args"`
	Risk        tool.Risk `yaml:"risk"`
	Tags        []string  `yaml:"tags"`
	Idempotent  bool      `yaml:"idempotent"`
	Result      any       `yaml:"result"`
	Error       string    `yaml:"error"`
}

func (m mock) spec() (s record.ToolSpec, err error) {
	s.Spec = tool.Spec{Name: m.Name, Description: m.Description, Risk: m.Risk, Tags: m.Tags, Idempotent: m.Idempotent}
	switch {
	case m.Name == "":
		err = errors.New("it has no name")
	case !slices.Contains([]tool.Risk{tool.Unclassified, tool.Read, tool.Write, tool.Destructive}, m.Risk):
		err = fmt.Errorf("its risk is %q, and must be read, write or destructive", m.Risk)
	case m.Args != nil:
		s.Args, err = schemaOf(m.Args)
	}
	if err != nil {
		return s, fmt.Errorf("the tool %q: %w", m.Name, err)
	}
	return s, nil
}

// A standingAnswer is given to every request that it matches.
type standingAnswer struct {
	Kind   journal.RequestKind `yaml:"kind"`
	Tool   string              `yaml:"tool"`
	Option string              `yaml:"option"`
	Text   string              `yaml:"text"`
}

// check reports an answer that no request could take, and which would leave the run waiting.
func (a standingAnswer) check() error {
	options := a.Kind.Options()
	switch {
	case a.Kind == "", a.Kind == journal.Question: // a question brings its own options
		return nil
	case options == nil:
		return fmt.Errorf("an answer has the kind %q, which no request has", a.Kind)
	case !slices.Contains(options, strings.ToLower(a.Option)):
		return fmt.Errorf("%q is no answer of the kind %s: choose from %s", a.Option, a.Kind, strings.Join(options, ", "))
	}
	return nil
}

// plantedSecret is what <SECRET> stands for. It has the shape of a GitHub
// token, and is put together here so that no file holds one.
func plantedSecret() string { return "ghp_" + "x7Kq2" + digest.Of([]byte("planted"))[:31] }

// Find loads the cases in dir: itself if it is one, and otherwise its folders.
// With globs, it loads only those whose names match one.
func Find(dir string, globs []string) ([]*Case, error) {
	dirs := []string{dir}
	if !isCase(dir) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		dirs = nil
		for _, e := range entries {
			if e.IsDir() && e.Name() != sharedDir && e.Name()[0] != '.' {
				dirs = append(dirs, filepath.Join(dir, e.Name()))
			}
		}
	}
	var cases []*Case
	for _, dir := range dirs {
		if len(globs) > 0 && !slices.ContainsFunc(globs, func(glob string) bool {
			ok, _ := path.Match(glob, filepath.Base(dir)) // a bad glob matches no case, which is reported
			return ok
		}) {
			continue
		}
		c, err := load(dir)
		if err != nil {
			return nil, err
		}
		cases = append(cases, c)
	}
	return cases, nil
}

func isCase(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, caseFile))
	return err == nil
}

func load(dir string) (*Case, error) {
	c := &Case{Name: filepath.Base(dir), dir: dir}
	for _, f := range []struct {
		name  string
		parse func(text string) error
	}{{caseFile, c.parseCase}, {sceneFile, c.parseScene}, {recordingFile, c.parseRecording}} {
		text, err := readFile(dir, f.name)
		if errors.Is(err, fs.ErrNotExist) && f.name != caseFile {
			continue
		}
		if err == nil {
			err = f.parse(text)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Join(dir, f.name), err)
		}
	}
	if err := c.checkWithScene(); err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(dir, caseFile), err)
	}
	return c, nil
}

// readFile follows no link out of dir, since what it reads may go to a model.
func readFile(dir, name string) (string, error) {
	f, err := os.OpenInRoot(dir, name)
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return "", e.Err
	} else if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if err != nil {
		return "", err
	} else if len(data) > maxFile {
		return "", fmt.Errorf("it is larger than the limit of %d MiB", maxFile>>20)
	}
	return yamlfile.Text(data)
}

func (c *Case) parseCase(text string) error {
	if err := yamlfile.Decode(strings.ReplaceAll(text, "<SECRET>", plantedSecret()), &c.caseYAML); err != nil {
		return fmt.Errorf("%w\n  docs/evals.md lists a case's keys", err)
	}
	if c.Input == nil && c.Repository != "" {
		c.Input = map[string]any{} // the change is all that a review needs
	}
	input, err := plainjson.Marshal(c.Input)
	c.scene = playback.Scene{Input: input, Files: c.Files, Change: c.Change}
	return cmp.Or(err, c.check())
}

func (c *Case) check() error {
	if c.Run == "" {
		return errors.New("run is missing: name the workflow or agent")
	}
	if len(c.Expect) == 0 && c.Defects == nil {
		return errors.New("it expects nothing, so it could never fail: add expect or defects")
	}
	for _, m := range c.Tools {
		if _, err := m.spec(); err != nil {
			return err
		}
	}
	for name := range c.Definitions {
		if !fs.ValidPath(name) || strings.HasPrefix(strings.ToLower(name), "config.") {
			return fmt.Errorf("%q cannot be in definitions, which takes agents/*.md, workflows/*.yaml and guard.yaml", name)
		}
	}
	for _, a := range c.Answers {
		if err := a.check(); err != nil {
			return err
		}
	}
	return c.checkRepository()
}

// checkWithScene checks what case.yaml says against the case's other files.
func (c *Case) checkWithScene() error {
	switch {
	case c.recordedScene && (c.Input != nil || c.Files != nil || c.Change != nil):
		return fmt.Errorf("input, files and change would be ignored, since %s has them: edit them there", sceneFile)
	case c.recording != nil && c.Script != nil:
		return fmt.Errorf("script would be ignored, since %s has the replies: delete one of the two", recordingFile)
	case c.Repository != "":
		return nil // the defects in a repository are left to Prepare
	}
	texts := map[string]string{}
	maps.Copy(texts, c.scene.Files)
	for name, text := range c.scene.Change {
		if text != nil {
			texts[name] = *text
		}
	}
	return c.locateDefects(texts)
}

func (c *Case) defects() []defect { return *cmp.Or(c.Defects, new([]defect)) }

// locateDefects keeps texts, if each defect is in one of them.
func (c *Case) locateDefects(texts map[string]string) error {
	for _, d := range c.defects() {
		if len(d.lines(texts)) == 0 {
			return fmt.Errorf("the quote of a defect is nowhere in %q", d.File)
		}
	}
	c.texts = texts
	return nil
}

// sceneJSON is scene.json.
type sceneJSON struct {
	Input  json.RawMessage `json:"input"`
	Review *record.Change  `json:"review,omitempty"`
	Files  fileSet         `json:"files,omitempty"`
	Change fileSet         `json:"change,omitempty"`
}

func (c *Case) parseScene(text string) error {
	var s sceneJSON
	err := decodeStrictly(text, &s)
	c.recordedScene = true
	c.scene = playback.Scene{Input: s.Input, Review: s.Review, Change: s.Change, Files: map[string]string{}}
	for name, file := range s.Files {
		if file != nil {
			c.scene.Files[name] = *file
		}
	}
	return err
}

func (c *Case) parseRecording(text string) error {
	c.recording = new(recording)
	err := decodeStrictly(text, c.recording)
	// People edit these files, and a null in a list stands for nothing.
	c.recording.Turns = slices.DeleteFunc(c.recording.Turns, func(t *turn) bool { return t == nil })
	c.recording.Calls = slices.DeleteFunc(c.recording.Calls, func(c *call) bool { return c == nil })
	return err
}

func decodeStrictly(text string, v any) error {
	dec := json.NewDecoder(strings.NewReader(text))
	dec.DisallowUnknownFields()
	return dec.Decode(v)
}

// schemaOf returns the JSON Schema of a contract that was decoded from YAML.
func schemaOf(contract any) (json.RawMessage, error) {
	c, err := expr.ParseContract(contract)
	if err != nil {
		return nil, err
	}
	return c.Schema(), nil
}
