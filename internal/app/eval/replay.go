package eval

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/convoke/convoke/internal/app/eval/playback"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/sqlite"
)

// maxAnswers bounds a run whose case would answer "retry" for ever.
const maxAnswers = 100

// Options say how cases are run.
type Options struct {
	// Project says where today's definitions and models are. Its Store, Watch
	// and World are not used.
	Project engine.Options
	// Live asks real models, Repeat times, with RunOptions. A case passes if at
	// least MinPass of its runs do.
	Live       bool
	Repeat     int
	MinPass    float64
	RunOptions []engine.RunOption
	// Record replaces the recording of a live case that passes.
	Record bool
	// Workflow replaces each case's own, and Agent stands in for its subject.
	Workflow, Agent string
	// Input holds fields to set in the input of each case, such as a review's quick.
	Input map[string]any
}

// A caseRun is one run of a case.
type caseRun struct {
	*player
	result  journal.Result
	events  []journal.Event
	renewed *Case // the run as a case, if it is to be recorded
}

// play runs a case once, in a directory that is gone when it returns.
func (o Options) play(ctx context.Context, p *player) (t caseRun, err error) {
	t.player = p
	scratch, err := os.MkdirTemp("", "convoke-eval-")
	if err != nil {
		return t, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	store, err := sqlite.Open(ctx, filepath.Join(scratch, "journal.db"))
	if err != nil {
		return t, err
	}
	defer func() { err = errors.Join(err, store.Close()) }()

	opts := o.Project
	opts.Store = store
	opts.Watch = nil
	pb := o.playback(p, scratch)
	opts.World = pb
	// Offline, no setting of the project can start or reach anything.
	opts.Trust = opts.Trust || !p.live
	if suite, err := os.OpenRoot(filepath.Dir(p.dir)); err == nil {
		defer suite.Close()
		shared, _ := fs.Sub(suite.FS(), sharedDir) // the path is valid
		pb.Definitions = slices.Insert(pb.Definitions, 0, shared)
	}
	rt, err := engine.Open(ctx, opts)
	if err != nil {
		return t, err
	}
	defer func() { err = errors.Join(err, rt.Close()) }()
	run, err := o.start(ctx, rt, pb, p)
	if err != nil {
		return t, err
	}
	err = t.drive(ctx, rt, run)
	if err == nil && o.Record && p.live {
		t.renewed, err = caseOf(ctx, rt, run, t.events)
	}
	return t, err
}

// start records a run of p's case. It has the recorded run's id, since a workflow can put that in a prompt.
func (o Options) start(ctx context.Context, rt *engine.Runtime, pb *playback.Playback, p *player) (run string, err error) {
	scene := p.scene
	scene.Input, err = o.input(scene.Input)
	if err != nil {
		return "", err
	}
	var opts []engine.RunOption
	if p.live {
		opts = slices.Clone(o.RunOptions)
	}
	if p.live && !o.Record {
		scene.Review, err = withoutMemory(scene.Review)
		if err != nil {
			return "", err
		}
	}
	opts = append(opts, engine.WithID(cmp.Or(p.recorded.Run, "eval")))
	return pb.Start(ctx, rt, cmp.Or(o.Workflow, p.Run), scene, opts...)
}

// withoutMemory returns a change whose review must find everything anew, so that a live run
// measures the critics. A run that mends chosen findings needs them, and keeps its memory.
func withoutMemory(change *record.Change) (*record.Change, error) {
	if change == nil || change.Past == nil {
		return change, nil
	}
	var past review.Past
	if err := json.Unmarshal(change.Past, &past); err != nil || past.Mend != nil {
		return change, err
	}
	past.Memory = review.Memory{Dismissals: past.Memory.Dismissals}
	anew := *change
	var err error
	anew.Past, err = plainjson.Marshal(past)
	return &anew, err
}

// input returns a case's own input, with the fields of o.Input set in it.
func (o Options) input(own json.RawMessage) (json.RawMessage, error) {
	if len(o.Input) == 0 {
		return own, nil
	}
	fields := map[string]any{}
	dec := json.NewDecoder(bytes.NewReader(own))
	dec.UseNumber()
	if string(own) != "null" && dec.Decode(&fields) != nil {
		return nil, refusef("its input is a text, so it is no review\n  Choose the review cases with --only.")
	}
	maps.Copy(fields, o.Input)
	return plainjson.Marshal(fields)
}

func (o Options) playback(p *player, scratch string) *playback.Playback {
	own := fstest.MapFS{}
	for name, text := range p.Definitions {
		own[name] = &fstest.MapFile{Data: []byte(text)}
	}
	pb := &playback.Playback{Scratch: scratch, Definitions: []fs.FS{own}, Call: p.call, OnRequest: p.noteSent, Conditions: p.recorded.Conditions}
	pb.Commits = p.repositoryChange()
	if !p.live {
		pb.Offline = p
		pb.Masked = p.recordedScene && p.recording != nil && len(p.Tools) == 0
	}
	if o.Agent != "" {
		pb.Personas = map[string]string{cmp.Or(p.Subject, strings.TrimPrefix(p.Run, "agent:")): o.Agent}
	}
	for _, s := range p.recorded.Tools {
		s.Args = compact(s.Args)
		s.Output = compact(s.Output)
		pb.Tools = append(pb.Tools, s)
	}
	for _, m := range p.Tools {
		if !slices.ContainsFunc(pb.Tools, func(s record.ToolSpec) bool { return s.Name == m.Name }) {
			s, _ := m.spec() // it was checked on loading
			pb.Tools = append(pb.Tools, s)
		}
	}
	return pb
}

// drive takes a run as far as its case can: it answers requests, and resumes
// after a failure that the recording goes on from.
func (t *caseRun) drive(ctx context.Context, rt *engine.Runtime, run string) (err error) {
	for range maxAnswers + len(t.recorded.Answers) {
		left := len(t.turns) - len(t.used)
		t.result, err = rt.Resume(ctx, run)
		if err != nil {
			return err
		}
		t.events, err = journal.Read(ctx, rt.Store(), run)
		if err != nil {
			return err
		}
		answered, err := t.answerAll(ctx, rt)
		if err != nil {
			return err
		}
		unplayed := !t.live && (len(t.turns) > 0 || len(t.used) < len(t.recorded.Calls))
		resumed := t.result.Status == journal.StatusFailed && len(t.divergences) == 0 && unplayed && len(t.turns)-len(t.used) < left
		if !answered && !resumed {
			break
		}
	}
	return nil
}

func (t *caseRun) answerAll(ctx context.Context, rt *engine.Runtime) (answered bool, err error) {
	if t.result.Status != journal.StatusWaiting {
		return false, nil
	}
	for _, e := range t.events {
		if e.Kind != journal.Asked {
			continue
		}
		r, err := journal.Decode[journal.Request](e)
		if err != nil {
			return false, err
		}
		if !slices.ContainsFunc(t.result.Requests, func(open journal.Request) bool { return open.ID == r.ID }) {
			continue
		}
		if a, ok := t.answer(e.Key, r); ok {
			if _, err := rt.Answer(ctx, a); err != nil {
				return false, fmt.Errorf("answering at %s: %w", e.Key, err)
			}
			answered = true
		}
	}
	return answered, nil
}
