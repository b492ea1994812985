package rerun

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/journal"
)

// A Past is what a rerun needs to know of one earlier run.
type Past struct {
	Run      string
	Creation record.Creation
	program  *spec.Program
	prints   map[journal.Key]fingerprint
	// steps holds each step that began, and order those of them that can be reused.
	steps  map[journal.Key]*pastStep
	order  []*pastStep
	writes []write
}

// A pastStep is one step of an earlier run.
type pastStep struct {
	key    journal.Key
	intent record.StepIntent
	reuse  record.Reuse
	// done says that it succeeded in full, and that none of its writes was undone.
	done      bool
	usesFiles bool
	// undone says that an undo of one of its writes has begun.
	undone bool
	// dated says that a prompt held the time of its run, so that the work holds for no other.
	dated bool
	// lapsed says that it is a question which nobody answered before its deadline.
	lapsed bool
	// asked says that it is a loop which asked a person whether to go on. A rerun asks again.
	asked bool
}

// A write is an outside write that has happened, or may have, and was not undone.
type write struct {
	Run      string
	Step     journal.Key
	Tool     string
	ArgsHash string
}

// Relatives returns the runs that a journal names: the one that it reruns, and those
// that rerun it.
func Relatives(c record.Creation, events []journal.Event) (runs []string) {
	if c.Rerun != nil {
		runs = append(runs, c.Rerun.Of)
	}
	for _, e := range events {
		if e.Kind != journal.Noted || e.Key != "" {
			continue
		}
		var run string
		note, _ := journal.Decode[record.Note](e) // the run itself reports damage
		if note.Kind == record.NoteRerun && json.Unmarshal(note.Value, &run) == nil {
			runs = append(runs, run)
		}
	}
	return runs
}

// ReadPast folds the unpacked events of an earlier run, which has this creation and program.
func ReadPast(run string, c record.Creation, program *spec.Program, events []journal.Event) (*Past, error) {
	p := &Past{Run: run, Creation: c, program: program, prints: fingerprints(program), steps: map[journal.Key]*pastStep{}}
	var ledger journal.Ledger
	calls := gate.New(gate.Options{}, c, events[0].Time)
	for _, e := range events {
		payload, err := e.Payload()
		if err != nil {
			return nil, err
		}
		ledger.Apply(e, payload)
		calls.Apply(e, payload)
		p.apply(e, payload)
	}
	for _, s := range p.order {
		used := ledger.Under(s.key)
		s.reuse.Calls += used.Calls
		s.reuse.ToolCalls += used.ToolCalls
	}
	for key, call := range calls.Writes() {
		s := p.stepAround(key)
		s.reuse.Wrote = true
		p.writes = append(p.writes, write{Run: run, Step: s.key, Tool: call.Tool, ArgsHash: call.ArgsHash})
		if call.Requested != nil { // a rerun will ask for it as it was before a person changed it
			p.writes = append(p.writes, write{Run: run, Step: s.key, Tool: call.Tool, ArgsHash: digest.Of(call.Requested)})
		}
	}
	return p, nil
}

// stepAround returns the innermost step at or around key.
func (p *Past) stepAround(key journal.Key) *pastStep {
	for ; key != ""; key = key.Parent() {
		if s := p.steps[key]; s != nil {
			return s
		}
	}
	return new(pastStep)
}

func (p *Past) apply(e journal.Event, payload any) {
	s := p.stepAround(e.Key)
	if e.Kind == journal.Answered && spec.Kind(s.intent.Kind) == spec.AskStep {
		answer, err := journal.Decode[journal.Answer](e)
		s.lapsed = err != nil || answer.Lapsed
	}
	if e.Kind == journal.Asked && spec.Kind(s.intent.Kind) == spec.LoopStep {
		s.asked = true
	}
	switch data := payload.(type) {
	case record.StepIntent:
		p.began(e.Key, data)
	case record.Outcome[record.StepResult]:
		s.done = data.Error == nil && data.Value.Error == nil && !data.Value.Partial &&
			!s.dated && !s.lapsed && !p.givesToolsFile(data.Value.Output)
		if s.intent.Reused == nil {
			s.reuse.Result = data.Value
		}
		s.usesFiles = s.usesFiles || data.Value.Workspace != nil
	case record.AgentIntent:
		s.reuse.Steered = s.reuse.Steered || strings.Contains(data.Tools, "mcp__") || data.Instructions != ""
		s.usesFiles = s.usesFiles || data.Instructions != ""
		if def := p.program.Agents[data.Agent]; def != nil && def.Template.Uses("run") {
			s.dated = true
		}
	case record.ToolIntent:
		if e.Op == journal.Undo {
			s.done = false
			s.undone = true
		}
		s.reuse.Steered = s.reuse.Steered || gate.Steers(data)
		switch tools.Reach(data.Reach) {
		case tools.Tree, tools.Edit, tools.Sandbox:
			s.usesFiles = true
		default:
		}
	case record.Outcome[record.ToolResult]:
		s.reuse.Steered = s.reuse.Steered || len(data.Value.Files) > 0
	case record.Outcome[bool]: // its agents were shown a diff, with the files around it
		s.reuse.Steered = true
		s.usesFiles = true
	case record.Note:
		if data.Kind == record.NoteGap && s.intent.Reused == nil {
			s.reuse.Warnings = append(s.reuse.Warnings, data.Message)
		}
	}
}

var fileID = regexp.MustCompile(`"file_id":"([0-9a-f]+)"`)

// givesToolsFile reports whether an output refers to a picture or a PDF that is not
// of the run's input. A rerun has only the input's, so it must get that one again.
func (p *Past) givesToolsFile(output json.RawMessage) bool {
	return slices.ContainsFunc(fileID.FindAllSubmatch(output, -1), func(match [][]byte) bool {
		return !slices.ContainsFunc(p.Creation.Files, func(f journal.File) bool { return f.ID == string(match[1]) })
	})
}

func (p *Past) began(key journal.Key, intent record.StepIntent) {
	if p.steps[key] != nil {
		return // another attempt keeps the intent of the first
	}
	s := &pastStep{key: key, intent: intent, reuse: record.Reuse{Run: p.Run, Step: key}}
	if intent.Reused != nil {
		s.reuse = *intent.Reused
		s.usesFiles = intent.Reused.Files != nil
	} else {
		s.reuse.Files = intent.Files
	}
	p.steps[key] = s
	if Reusable(spec.Kind(intent.Kind)) && !intent.Skip {
		p.order = append(p.order, s)
	}
}

// A task is equal for steps that would do the same work, as far as their intents show.
type task struct {
	pattern           journal.Key
	definition, input string
}

func taskOf(prints map[journal.Key]fingerprint, key journal.Key, intent record.StepIntent) task {
	pattern := key.Pattern()
	return task{pattern, prints[pattern].definition, digest.Of(intent.Input)}
}
