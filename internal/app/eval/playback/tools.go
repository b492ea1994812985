package playback

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/define/tooltable"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/tools/a2a"
	"github.com/convoke/convoke/internal/tools/files"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/tool"
)

// A Call is a tool call that a [Playback] is asked about.
type Call struct {
	// Key is its position in the run.
	Key  journal.Key
	Tool string
	Args json.RawMessage
	// Reads says that the tool changes nothing, and OnFiles that it is a file tool.
	Reads, OnFiles bool
	Undo           bool
}

// Result is what comes of a [Call].
type Result struct {
	Text string
	// Failed makes Text an error. Unknown adds that it may have had its effect.
	Failed, Unknown bool
	// Files are what a sandboxed command wrote. Nil deletes one.
	Files map[string]*string
}

// Toolbox implements [engine.World], with stand-ins for all the tools of a program.
func (pb *Playback) Toolbox(_ gate.Toolbox, program *spec.Program) gate.Toolbox {
	known := knownTools(program)
	var served []tools.Tool // a real box lists a server's tools last, in the server's order
	for _, s := range pb.Tools {
		if i := slices.IndexFunc(known, func(t tools.Tool) bool { return t.Name == s.Name }); i >= 0 {
			known[i] = described(known[i], s)
		} else if strings.HasPrefix(s.Name, "mcp__") {
			served = append(served, described(tools.Tool{}, s))
		} else {
			known = append(known, described(tools.Tool{}, s))
		}
	}
	slices.SortFunc(known, func(a, b tools.Tool) int { return cmp.Compare(a.Name, b.Name) })
	var all standIns
	for _, t := range append(known, served...) {
		all = append(all, gate.Prepare(pb.standIn(t)))
	}
	return all
}

// knownTools returns the built-in and configured tools as a machine with a
// sandbox has them. Of their functions, only the file tools' are ever called.
func knownTools(program *spec.Program) []tools.Tool {
	known := files.Tools()
	for _, e := range tooltable.All() {
		unconfigured := e.Name == "web_search" && !slices.Contains(program.Tools, e.Name)
		if e.IsFileTool() || unconfigured {
			continue
		}
		t := tools.Builtin(e.Name)
		t.Description = e.Description // without the real tool's detail
		known = append(known, t)
	}
	for name, c := range program.Commands {
		t := tools.Declared(name, c)
		if len(c.Undo) > 0 || c.HTTPUndo != nil {
			t.Undo = undoNothing
		}
		if !c.Outside {
			t.Reach = tools.Sandbox
			t.Risk = cmp.Or(c.Risk, tool.Write)
		}
		known = append(known, t)
	}
	for name, a := range program.Agents {
		if a.URL != "" {
			known = append(known, a2a.Tool(name, a.URL, func(string) string { return "" }))
		}
	}
	return known
}

// undoNothing marks a tool as one that can be undone. [Playback.standIn] replaces it.
func undoNothing(context.Context, tools.Call, string) error { return nil }

// described returns t as s describes it. t is zero for a tool that only s knows.
func described(t tools.Tool, s record.ToolSpec) tools.Tool {
	if t.Name != "" && s.Reach == "" {
		t.Description = cmp.Or(s.Description, t.Description)
		t.Risk = cmp.Or(s.Risk, t.Risk)
		t.Tags = slices.Concat(t.Tags, s.Tags)
		if s.Args != nil {
			t.Args = s.Args
		}
		return t
	}
	t = tools.Tool{Spec: s.Spec, Wire: s.Wire, Reach: cmp.Or(tools.Reach(s.Reach), tools.Outside)}
	if t.Args == nil {
		t.Args = json.RawMessage(`{"type":"object"}`)
	}
	if s.Undoable {
		t.Undo = undoNothing
	}
	return t
}

// standIn returns t with the playback in place of all that it could do outside
// the workspace.
func (pb *Playback) standIn(t tools.Tool) tools.Tool {
	work := t.Run
	onFiles := t.Run != nil && (t.Reach == tools.Tree || t.Reach == tools.Edit)
	t.Isolated = pb.Offline != nil && pb.Conditions.Proofs
	ask := func(c tools.Call, undo bool) (Result, bool) {
		return pb.Call(Call{Key: c.At, Tool: t.Name, Args: c.MaskedArgs, Reads: t.Risk == tool.Read, OnFiles: onFiles, Undo: undo})
	}
	t.Run = func(ctx context.Context, c tools.Call) (string, error) {
		p, ok := ask(c, false)
		var err error
		switch {
		case !ok && onFiles:
			return work(ctx, c)
		case !ok:
			p = Result{Text: "There is no result for this call.", Failed: true}
		case onFiles && t.Reach == tools.Edit && !p.Failed:
			_, err = work(ctx, c)
		}
		if t.Reach == tools.Sandbox {
			err = leaveFiles(ctx, c.Workspace, p.Files)
		}
		p.Text = unclip(p.Text, c.MaxResult)
		return p.Text, cmp.Or(err, p.err())
	}
	if t.Undo != nil {
		t.Undo = func(_ context.Context, c tools.Call, _ string) error {
			p, _ := ask(c, true)
			return p.err()
		}
	}
	return t
}

func (p Result) err() error {
	switch {
	case p.Unknown:
		return unknownError(p.Text)
	case p.Failed:
		return errors.New(p.Text)
	}
	return nil
}

// An unknownError is [tool.ErrUnknown] in the words that were recorded.
type unknownError string

func (e unknownError) Error() string { return string(e) }
func (unknownError) Unwrap() error   { return tool.ErrUnknown }

// leaveFiles leaves a checkout as a command left it, for the gate's snapshot.
func leaveFiles(ctx context.Context, ws *workspace.Workspace, changes map[string]*string) error {
	if ws == nil {
		return errors.New("a sandboxed command needs a workspace, and this run has none")
	}
	for name, text := range changes {
		if text != nil {
			if err := ws.WriteFile(ctx, name, []byte(*text)); err != nil {
				return err
			}
		}
	}
	dir, err := ws.Checkout(ctx)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, text := range changes {
		if text == nil {
			_ = root.Remove(name) // the case may never have held it
		}
	}
	return nil
}

// unclip returns a text that the gate cuts to a recorded one, which it has cut before.
func unclip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	mark := regexp.MustCompile(`\n\[cut: (\d{1,8}) more bytes are not shown\]$`).FindStringSubmatch(text)
	if mark == nil {
		return text
	}
	kept := strings.TrimSuffix(text, mark[0])
	lost, _ := strconv.Atoi(mark[1])
	// The cut fell inside a character if less than the limit was kept.
	straddler := []string{"", "é", "€", "𝄞"}[min(max(limit-len(kept), 0), 3)]
	return kept + straddler + strings.Repeat(" ", max(lost-len(straddler), 0))
}

// standIns are the [gate.Toolbox] of a playback.
type standIns []*gate.Tool

func (all standIns) Find(_ context.Context, patterns []string, _ *workspace.Workspace) ([]*gate.Tool, error) {
	return slices.DeleteFunc(slices.Clone(all), func(t *gate.Tool) bool { return !tools.Listed(t.Name, patterns) }), nil
}

func (standIns) AwaitGone(context.Context, string) error { return nil }
