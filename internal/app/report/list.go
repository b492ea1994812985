package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

// Runs returns a table of runs. It names their projects if there are several.
func (s Style) Runs(runs []journal.Summary, now time.Time) string {
	if len(runs) == 0 {
		return "No runs yet. Start one with `" + s.Command("review") + "`.\n"
	}
	t := Table{Style: s}
	t.Head("RUN", "WORKFLOW", "STATUS", "CALLS", "COST", "STARTED", "PROJECT")
	several := false
	for _, r := range runs {
		sign, ink := mark(r.Status, r.Verdict)
		age := "just now"
		if d := now.Sub(r.Created); d >= time.Minute {
			age = Duration(d) + " ago"
		}
		t.Add(Cell{Text: plain.Line(r.Run)}, Cell{Text: plain.Line(r.Workflow)}, Cell{Text: sign, Ink: ink},
			Cell{Text: fmt.Sprint(r.Usage.Calls)}, Cell{Text: r.Usage.USD.String()}, Cell{Text: age}, Cell{Text: plain.Line(r.Project), Ink: plain.Dim})
		several = several || r.Project != runs[0].Project
	}
	if !several {
		for i, row := range t.Rows {
			t.Rows[i] = row[:len(row)-1]
		}
	}
	return t.String()
}

// Applied says which paths a run's edits changed.
func (s Style) Applied(run string, paths []string) string {
	if len(paths) == 0 {
		return s.Paint(plain.Green, "✓") + " The working tree already has the edits of " + run + ".\n"
	}
	return s.Files("Applied "+run+" to "+Count(len(paths), "file"), paths)
}

// Files returns a line of success over a list of paths.
func (s Style) Files(title string, paths []string) string {
	var b strings.Builder
	b.WriteString(s.Paint(plain.Green, "✓") + " " + plain.Line(title) + "\n")
	for _, path := range paths {
		b.WriteString("    " + plain.Line(path) + "\n")
	}
	return b.String()
}

// Pruned says what was deleted, and what was kept.
func (s Style) Pruned(p engine.Pruned) string {
	var b strings.Builder
	b.WriteString("Deleted " + Count(len(p.Deleted), "run") + ".\n")
	if len(p.Related) > 0 {
		b.WriteString("Kept " + Count(len(p.Related), "run") + ", since a run and its reruns go together, and one of them stays.\n")
	}
	if len(p.Kept) > 0 {
		b.WriteString("\nKept " + Count(len(p.Kept), "run") + " whose edits were never applied:\n")
	}
	for _, run := range p.Kept {
		b.WriteString("    " + s.Command("apply", run) + "\n")
	}
	return b.String()
}
