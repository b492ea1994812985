package eval

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/app/eval/playback"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/journal"
)

// ErrExists says that a project has a case of that name.
var ErrExists = errors.New("a case of that name exists")

// Add saves one of rt's runs as a case in its project, and returns the case's
// directory and the expectations that it proposes.
func Add(ctx context.Context, rt *engine.Runtime, run, name string) (dir string, expect []string, err error) {
	dir = path.Join(Dir, name)
	if !regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,99}$`).MatchString(name) || strings.EqualFold(name, sharedDir) {
		return dir, nil, refusef("%q cannot name a case: use letters, digits, dots, dashes and underscores", name)
	}
	root, err := os.OpenRoot(rt.Project().Dir())
	if err != nil {
		return dir, nil, err
	}
	defer root.Close()
	if _, err := root.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return dir, nil, refusef("%s: %w\n  Choose another with --name, or renew it with `convoke eval --record %s`", dir, ErrExists, name)
	}
	res, err := rt.Result(ctx, run)
	if err != nil {
		return dir, nil, err
	}
	if !slices.Contains([]journal.Status{journal.StatusDone, journal.StatusFailed, journal.StatusWaiting}, res.Status) {
		return dir, nil, refusef("run %s is %s: only a run that is done, failed or waiting can become a case", run, res.Status)
	}
	events, err := journal.Read(ctx, rt.Store(), run)
	if err != nil {
		return dir, nil, err
	}
	c, err := caseOf(ctx, rt, run, events)
	if err != nil {
		return dir, nil, err
	}
	f, err := factsOf(res, events)
	if err != nil {
		return dir, nil, err
	}
	c.Expect = f.propose()
	if err := c.save(root, dir, run); err != nil {
		return dir, nil, errors.Join(err, root.RemoveAll(dir))
	}
	return dir, c.Expect, nil
}

func refusef(format string, args ...any) error {
	return &engine.RefusedError{Err: fmt.Errorf(format, args...)}
}

// caseOf returns the case that repeats a run, whose unpacked events these are. It
// has no name and no expectations yet.
func caseOf(ctx context.Context, rt *engine.Runtime, run string, events []journal.Event) (*Case, error) {
	capture, err := playback.Take(ctx, rt, run, events)
	if err != nil {
		return nil, err
	}
	c := &Case{caseYAML: caseYAML{Run: capture.Name}, scene: capture.Scene}
	c.recording, err = newRecording(ctx, rt.Store(), run, capture, events)
	return c, err
}

// replaceRecording saves a live run's recording in place of the case's.
func (c *Case) replaceRecording(renewed *recording) error {
	root, err := os.OpenRoot(c.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := writeJSON(root, recordingFile+".new", renewed); err != nil {
		return err
	}
	return root.Rename(recordingFile+".new", recordingFile)
}

func (c *Case) save(root *os.Root, dir, run string) error {
	scene := sceneJSON{Input: c.scene.Input, Review: c.scene.Review, Files: fileSet{}, Change: c.scene.Change}
	for name, text := range c.scene.Files {
		scene.Files[name] = &text
	}
	written := fmt.Appendf(nil, "description: Recorded from run %s.\nrun: %q\n# Proposed from how the run ended. Change them to what should happen.\nexpect:\n", run, c.Run)
	for _, source := range c.Expect {
		written = fmt.Appendf(written, "  - '%s'\n", strings.ReplaceAll(source, "'", "''"))
	}
	if err := root.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return errors.Join(writeJSON(root, path.Join(dir, sceneFile), scene), writeJSON(root, path.Join(dir, recordingFile), c.recording),
		root.WriteFile(path.Join(dir, caseFile), written, 0o644))
}

func writeJSON(root *os.Root, name string, v any) error {
	var b bytes.Buffer
	if err := plainjson.Write(&b, v); err != nil {
		return err
	}
	return root.WriteFile(name, b.Bytes(), 0o644)
}
