package engine_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/convoke/convoke"
	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the output of the commands in testdata/transcripts")

// TestTranscripts plays each archive in testdata/transcripts. An archive holds a
// run's definitions, and two more files.
//
// The file "replies" is the model's script, which must be used up exactly:
//
//	AGENT says TEXT
//	AGENT calls TOOL ARGS
//	AGENT fails CLASS
//
// The file "transcript" holds commands, and comments that start with "#":
//
//	> run NAME INPUT
//	> answer OPTION [TEXT]   answers the first open request
//	> resume
//	> crash before KIND KEY  the next run or resume dies before it stores that event
//
// Below each command stand the events that it stored, and then the calls that
// really reached a tool. The tools are look, which reads, and charge, which writes
// outside the workspace and is not idempotent. The flag -rewrite writes this output.
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/transcripts/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("there are no transcripts: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			inBubble(t, func(t *testing.T) { checkTranscript(t, path) })
		})
	}
}

func checkTranscript(t *testing.T, path string) {
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var script ct.Script
	var transcript *txtar.File
	definitions := fstest.MapFS{}
	for i, file := range archive.Files {
		switch file.Name {
		case "replies":
			script = parseReplies(t, string(file.Data))
		case "transcript":
			transcript = &archive.Files[i]
		default:
			definitions[file.Name] = &fstest.MapFile{Data: file.Data}
		}
	}
	if transcript == nil {
		t.Fatalf("%s has no file named transcript", path)
	}

	got := newPlayer(t, definitions, script).play(string(transcript.Data))
	if *rewrite {
		transcript.Data = got
		if err := os.WriteFile(path, txtar.Format(archive), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if changes := diff.Diff(path, transcript.Data, "this run", got); changes != nil {
		t.Errorf("%s\nIf the change is meant: go test ./internal/engine -run Transcripts -rewrite", changes)
	}
}

func parseReplies(t *testing.T, text string) ct.Script {
	script := ct.Script{}
	for line := range strings.Lines(text) {
		name, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		verb, rest, _ := strings.Cut(rest, " ")
		var reply ct.Turn
		switch verb {
		case "says":
			reply = ct.Say(rest)
		case "calls":
			called, args, _ := strings.Cut(rest, " ")
			reply = ct.Call(called, json.RawMessage(args))
		case "fails":
			reply = ct.Fail(model.Class(rest), "the provider failed")
		default:
			t.Fatalf("the reply %q is none of says, calls and fails", line)
		}
		script[name] = append(script[name], reply)
	}
	return script
}

// A player carries out the commands of one transcript, and writes down what follows.
type player struct {
	*story
	store *frailStore
	world *world
	out   strings.Builder
	// lastSeq is that of the last event in out.
	lastSeq int64
}

const transcriptRun = "r-transcript"

func newPlayer(t *testing.T, definitions fstest.MapFS, script ct.Script) *player {
	p := &player{store: newFrailStore(t), world: new(world)}
	tools := []tool.Tool{p.world.tool("look", tool.Read), p.world.tool("charge", tool.Write)}
	p.story = tellWith(t, ct.NewModel(t, script), convoke.Options{Definitions: definitions, Tools: tools, Store: p.store})
	return p
}

// play returns the transcript with its commands' output made anew.
func (p *player) play(transcript string) []byte {
	for line := range strings.Lines(transcript) {
		if command, ok := strings.CutPrefix(line, "> "); ok {
			p.out.WriteString(line)
			p.execute(strings.TrimSpace(command))
			p.writeEvents()
			p.writeEffects()
		} else if line == "\n" || strings.HasPrefix(line, "#") {
			p.out.WriteString(line)
		}
	}
	return []byte(p.out.String())
}

func (p *player) execute(command string) {
	verb, rest, _ := strings.Cut(command, " ")
	first, rest, _ := strings.Cut(rest, " ")
	switch {
	case verb == "run":
		p.drove(p.Runtime.Run(p.Context(), first, rest, convoke.WithID(transcriptRun)))
	case verb == "resume":
		p.drove(p.Resume(p.Context(), transcriptRun))
	case verb == "answer" && len(p.res.Requests) > 0:
		_, err := p.Answer(p.Context(), journal.Answer{Request: p.res.Requests[0].ID, Option: first, Text: rest, By: "Ada"})
		p.did(p.res, err)
	case verb == "crash" && first == "before":
		kind, key, _ := strings.Cut(rest, " ")
		p.store.breaks = at(journal.Kind(kind), key)
	default:
		p.Fatalf("%q is no command, or has no request to answer", command)
	}
}

// drove takes the outcome of a run or a resume, which must crash if that was ordered.
func (p *player) drove(res journal.Result, err error) {
	if p.store.breaks == nil {
		p.did(res, err).asStored()
		return
	}
	if !errors.Is(err, errPowerCut) {
		p.Fatalf("the run did not crash: %v, %s", err, encode(res))
	}
	p.store.mend()
	p.did(res, nil).is(journal.StatusStopped)
}

// writeEvents writes a line for each new event. An attempt after the first follows its key.
func (p *player) writeEvents() {
	if p.res.Run == "" {
		return
	}
	for e, err := range p.Events(p.Context(), transcriptRun, p.lastSeq) {
		if err != nil {
			p.Fatal(err)
		}
		key := string(e.Key)
		if e.Attempt > 1 {
			key += fmt.Sprintf(" #%d", e.Attempt)
		}
		line := fmt.Sprintf("%2d %-8s %-5s %-37s %s", e.Seq, e.Kind, e.Op, key, p.describe(e))
		fmt.Fprintln(&p.out, strings.TrimRight(line, " "))
		p.lastSeq = e.Seq
	}
}

func (p *player) writeEffects() {
	for _, effect := range p.world.log {
		fmt.Fprintln(&p.out, "effect:", effect)
	}
	p.world.log = nil
}

// describe returns the gist of an event's data, without times, hashes or prompts.
func (p *player) describe(e journal.Event) string {
	switch {
	case e.Kind == journal.Created:
		return payload[record.Creation](p.T, e).Workflow
	case e.Kind == journal.Started && e.Op == journal.Tool:
		intent := payload[record.ToolIntent](p.T, e)
		return fmt.Sprintf("%s %s: %s", intent.Tool, intent.Args, intent.Decision)
	case e.Kind == journal.Finished:
		return p.describeOutcome(e)
	case e.Kind == journal.Asked:
		request := payload[journal.Request](p.T, e)
		return fmt.Sprintf("%s: %s", request.Kind, strings.Join(request.Options, ", "))
	case e.Kind == journal.Answered:
		return payload[journal.Answer](p.T, e).Option
	case e.Kind == journal.Noted:
		return string(payload[record.Note](p.T, e).Kind)
	case e.Kind == journal.Ended:
		ending := payload[journal.Ending](p.T, e)
		return fmt.Sprintf("%s %s", ending.Status, ending.Output)
	}
	return ""
}

func (p *player) describeOutcome(e journal.Event) string {
	outcome := payload[record.Outcome[json.RawMessage]](p.T, e)
	if outcome.Error != nil {
		return "failed: " + string(outcome.Error.Kind)
	}
	switch e.Op {
	case journal.Step:
		return string(payload[record.Outcome[record.StepResult]](p.T, e).Value.Output)
	case journal.Agent:
		return string(payload[record.Outcome[record.AgentResult]](p.T, e).Value.Output)
	case journal.Model:
		message := payload[record.Outcome[record.ModelResult]](p.T, e).Value.Message
		if len(message.Calls) > 0 {
			return "calls " + message.Calls[0].Name
		}
		return "says " + message.Text
	case journal.Tool, journal.Undo:
		return payload[record.Outcome[record.ToolResult]](p.T, e).Value.Text
	case journal.Hop, journal.Diff, journal.Value:
	}
	return string(outcome.Value)
}

func payload[T any](t *testing.T, e journal.Event) T {
	t.Helper()
	data, err := journal.Decode[T](e)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
