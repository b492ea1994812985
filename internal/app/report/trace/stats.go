package trace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/journal"
)

// maxRows is how many rows of each kind the text shows.
const maxRows = 14

// columns says which figures a table has.
type columns struct{ timing, spending bool }

// Stats returns the totals, the flags, and a table for each way to group.
// period completes a sentence about runs, such as " in the last 7d".
// If the tables are too wide, spending comes first and timing below it.
func (v View) Stats(s journal.Stats, period string) string {
	total := s.Total
	if total.Count == 0 {
		return "No runs" + period + ".\n"
	}
	headline := fmt.Sprintf("%s · %d failed · %s · %s · %s of input from a cache", v.Paint(plain.Bold, report.Count(total.Count, "run")+period),
		total.Failures, total.Usage.USD, report.Count(total.Usage.Calls, "model call"), percent(total.CacheHitRate))
	lines := plain.Wrap(headline, v.Width)
	for _, f := range s.Flags {
		lines = append(lines, plain.Wrap(v.Paint(plain.Yellow, "!")+" "+plain.Line(f.Message), v.Width)...)
	}
	tables := v.groups(s, columns{timing: true, spending: true})
	tooWide := func(line string) bool { return v.Width > 0 && plain.Columns(line) > v.Width }
	if slices.ContainsFunc(strings.Split(tables, "\n"), tooWide) {
		tables = v.groups(s, columns{spending: true}) + v.groups(s, columns{timing: true})
	}
	return strings.Join(lines, "\n") + "\n" + tables
}

// groups returns a table for each way to group.
func (v View) groups(s journal.Stats, show columns) string {
	tb := v.table("<>>>>>>>>>>")
	for _, g := range []struct {
		head, unit string
		rows       []journal.Row
	}{
		{"COSTLIEST STEPS", "TIMES", s.Steps}, {"WORKFLOW", "RUNS", s.Workflows}, {"AGENT", "TIMES", s.Agents},
		{"MODEL", "CALLS", s.Models}, {"TOOL", "CALLS", s.Tools}, {"DAY (UTC)", "RUNS", s.Days[max(len(s.Days)-maxRows, 0):]},
	} {
		addGroup(tb, g.head, g.unit, g.rows, s.Total, show)
	}
	return tb.String()
}

func addGroup(tb *report.Table, head, unit string, rows []journal.Row, total journal.Row, show columns) {
	var spends, loops bool
	for _, r := range rows {
		spends = spends || r.Usage.Calls > 0
		loops = loops || r.Rounds > 0
	}
	spends = spends && show.spending
	if len(rows) == 0 || !spends && !show.timing {
		return
	}
	line := func(ink plain.Ink, name string, timing, spending []string, rounds string) {
		texts := []string{name}
		if show.timing {
			texts = append(texts, timing...)
		}
		if spends {
			texts = append(texts, spending...)
		}
		if loops && spends {
			texts = append(texts, rounds)
		}
		cells := make([]report.Cell, len(texts))
		for i, text := range texts {
			cells[i] = report.Cell{Text: text, Ink: ink}
		}
		tb.Add(cells...)
	}
	tb.Add()
	line(plain.Dim, head, []string{unit, "FAILED", "P50", "P95"}, []string{"COST", "SHARE", "IN", "CACHED", "OUT"}, "ROUNDS")
	for _, r := range rows[:min(len(rows), maxRows)] {
		u := r.Usage
		line("", plain.Line(r.Name), []string{amount(r.Count), amount(r.Failures), duration(r.P50), duration(r.P95)},
			[]string{money(u.USD), percent(float64(u.USD) / float64(max(total.Usage.USD, 1))),
				amount(u.InputTokens + u.CachedTokens), percent(r.CacheHitRate), amount(u.OutputTokens)}, strconv.Itoa(r.Rounds))
	}
	if more := len(rows) - maxRows; more > 0 {
		tb.Add(report.Cell{Text: fmt.Sprintf("%d more with --json", more), Ink: plain.Dim})
	}
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }
