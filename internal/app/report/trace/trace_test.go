package trace

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

func TestATreeLinesUpAndFitsWithOrWithoutColour(t *testing.T) {
	done := journal.Attempt{N: 1, Status: journal.SpanDone, End: time.Unix(1, 0), Took: 2 * time.Second,
		Usage: journal.Usage{Calls: 1, InputTokens: 2000, CachedTokens: 22_000, OutputTokens: 90, USD: model.Dollar / 50}}
	failed := journal.Attempt{N: 1, Status: journal.SpanFailed, Model: "lab/big", Error: &journal.Failure{Kind: "timeout", Message: "silence\nand more"}}
	turn := &journal.Span{Key: "critic/turn-1", Parent: "critic", Kind: journal.ModelSpan, Name: "lab/m", Attempt: done,
		Attempts: []journal.Attempt{failed, done}, Preview: strings.Repeat("word ", 20)}
	turn.N = 2
	run := &journal.Trace{Run: "r1", Root: &journal.Span{Kind: journal.RunSpan, Name: "job", Attempt: done, Children: []*journal.Span{
		{Key: "critic", Kind: journal.AgentSpan, Name: "critic", Attempt: done, Verdict: "revision_needed", Children: []*journal.Span{turn}},
		{Key: "ship", Kind: journal.StepSpan, Step: "tool", Attempt: journal.Attempt{Status: journal.SpanSkipped}},
	}}}
	const want = `SPAN                        TIME   IN  OUT     COST
✓ job                      2.0 s  24k   90  $0.0200
├ ! critic                 2.0 s  24k   90  $0.0200  revision_needed
│ └ ✓ turn-1 lab/m         2.0 s  24k   90  $0.0200  attempt 2 · word word word…
│     ✗ attempt 1 lab/big                            timeout: silence
└ - ship (tool)                                      skipped

One span in full: convoke show r1 --span critic
Gate decisions:   convoke show r1 --audit
`
	if got := (View{Style: report.Style{Width: 80}}).Tree(run); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	painted := View{Style: report.Style{Colour: true, Width: 80}}.Tree(run)
	if got := regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(painted, ""); got != want || got == painted {
		t.Errorf("in colour:\n%s", painted)
	}
	// This leaves previews the 14 columns that a review's trace has on a terminal of 80.
	const narrow = 67
	for line := range strings.Lines(View{Style: report.Style{Width: narrow}}.Tree(run)) {
		if utf8.RuneCountInString(strings.TrimSuffix(line, "\n")) > narrow {
			t.Errorf("wider than %d columns: %s", narrow, line)
		}
	}
}

func TestStatsFitATerminalAndLoseNoFigure(t *testing.T) {
	usage := journal.Usage{Calls: 900, InputTokens: 2_000_000, OutputTokens: 91_000, USD: 120 * model.Dollar}
	row := journal.Row{Name: "anthropic/claude-opus-5-5", Count: 1200, Failures: 17, Rounds: 33,
		P50: 450 * time.Millisecond, P95: 14 * time.Minute, CacheHitRate: 0.75, Usage: usage}
	stats := journal.Stats{Total: row, Models: []journal.Row{row}, Tools: []journal.Row{{Name: "grep", Count: 41}},
		Flags: []journal.Flag{{Message: strings.Repeat("word ", 30)}}}
	whole := View{}.Stats(stats, " in the last 30d")
	narrow := View{Style: report.Style{Width: 80}}.Stats(stats, " in the last 30d")
	for line := range strings.SplitSeq(narrow, "\n") {
		if utf8.RuneCountInString(line) > 80 {
			t.Errorf("wider than 80 columns: %s", line)
		}
	}
	for word := range strings.FieldsSeq(whole) {
		if !strings.Contains(narrow, word) {
			t.Errorf("%s is missing from\n%s", word, narrow)
		}
	}
	if wide := (View{Style: report.Style{Width: 200}}).Stats(stats, " in the last 30d"); strings.Count(wide, row.Name) != 1 {
		t.Errorf("a wide terminal gets\n%s", wide)
	}
}

func TestForeignTextCannotSteerTheTerminalOrPoseAsALine(t *testing.T) {
	const text = "a\x1b[2J\nFORGED\u202e"
	value, _ := json.Marshal(map[string]string{text: text})
	failure := &journal.Failure{Kind: journal.FailTool, Message: text}
	s := &journal.Span{Key: text, Kind: journal.ToolSpan, Name: text, Verdict: journal.Verdict(text), Preview: text, Answer: &journal.Answer{Option: text, Text: text, By: text},
		Attempt: journal.Attempt{Error: failure}, Attempts: []journal.Attempt{{Model: text, Error: failure}, {}}}
	var v View
	for _, out := range []string{
		v.Tree(&journal.Trace{Root: s}), v.Line(s),
		v.Span(s, journal.Detail{Input: value, Output: value, Error: failure}, []journal.Turn{{Name: text, Text: text, Calls: []model.Call{{Name: text}}}}),
		v.Audit([]journal.AuditEntry{{Key: text, ToolIntent: record.ToolIntent{Agent: text, Tool: text, Rule: text, By: text}}}),
		v.Stats(journal.Stats{Total: journal.Row{Count: 1}, Tools: []journal.Row{{Name: text}}, Flags: []journal.Flag{{Message: text}}}, ""),
	} {
		if !strings.Contains(out, "FORGED") || strings.ContainsAny(out, "\x1b\u202e") || strings.Contains(out, "\nFORGED") {
			t.Errorf("%q", out)
		}
	}
}
