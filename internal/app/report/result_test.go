package report

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/convoke/convoke/journal"
)

func render(t *testing.T, res journal.Result, f Format) string {
	t.Helper()
	var b strings.Builder
	if err := (Style{}).Result(&b, res, f); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestARunThatIsNotDoneIsNeverShownAsAPass(t *testing.T) {
	passed := json.RawMessage(`{"verdict": "pass", "findings": [], "dismissed": [], "reviewed": ["a.go"], "skipped": []}`)
	for _, status := range []journal.Status{journal.StatusRunning, journal.StatusStopped, journal.StatusWaiting, journal.StatusFailed, journal.StatusCancelled} {
		for _, output := range []json.RawMessage{nil, passed} {
			for _, f := range []Format{FormatText, FormatMarkdown, FormatSARIF, FormatRDJSON} {
				got := render(t, journal.Result{Run: "r", Workflow: "review", Status: status, Output: output}, f)
				if strings.Contains(got, "✓") || !strings.Contains(got, string(status)) {
					t.Errorf("a %s run in %s is\n%s", status, f, got)
				}
			}
		}
	}
}

func TestForeignTextCannotSteerATerminal(t *testing.T) {
	const evil = "a\x1b[2J\r\u202eb"
	value, _ := json.Marshal(map[string]any{evil: []string{evil}})
	res := journal.Result{Run: "r", Workflow: evil, Status: journal.StatusFailed, Output: value, Warnings: []string{evil},
		Error: &journal.Failure{Step: evil, Agent: evil, Message: evil},
		Requests: []journal.Request{{ID: "q", Summary: evil, Options: []string{evil},
			Context: journal.Context{Step: evil, Tool: evil, Args: value, Command: evil, Rule: evil, Text: evil, Last: value}}}}
	for _, f := range []Format{FormatText, FormatMarkdown} {
		if got := render(t, res, f); strings.ContainsAny(got, "\x1b\r\u202e") {
			t.Errorf("%s is %q", f, got)
		}
	}
}

func TestASuggestedCommandKeepsEachArgumentLiteral(t *testing.T) {
	got := Style{Dir: "my project"}.Command("answer", "q-1", "it's $(late)")
	if want := `convoke -C 'my project' answer q-1 'it'\''s $(late)'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAValueIsOutlinedInItsOwnOrder(t *testing.T) {
	got := readable(json.RawMessage(`{"z": "one\ntwo", "list": [{"a": 10000000000000001, "b": null}, "x"], "empty": []}`))
	if want := "z:\n  one\n  two\nlist:\n  - a: 10000000000000001\n    b: null\n  - x\nempty: none"; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestNextStepsFitTheRun(t *testing.T) {
	failed := journal.Result{Run: "r", Status: journal.StatusFailed, Edited: true, Error: &journal.Failure{Kind: "auth", Step: "echo", Agent: "echo"}}
	if got := render(t, failed, FormatText); !strings.Contains(got, "echo failed (auth)") || !strings.Contains(got, "unfinished edits") {
		t.Errorf("a failed run is\n%s", got)
	}
	if got := (Style{Traced: true}).Next(journal.Result{Run: "r", Status: journal.StatusDone}); got != "" {
		t.Errorf("above its trace, a run that is done is followed by %q", got)
	}
}

func TestADeepValueIsNotIndentedWithoutEnd(t *testing.T) {
	deep := strings.Repeat(`{"a":`, 2000) + `"core"` + strings.Repeat("}", 2000)
	if got := Outline(json.RawMessage(deep)); len(got) > 2*len(deep) || !strings.Contains(got, "core") {
		t.Errorf("%d bytes became %d", len(deep), len(got))
	}
}

func TestLearningIsSuggestedOnlyWhereThereIsALesson(t *testing.T) {
	for finding, want := range map[string]bool{
		`"severity": "P1", "critics": ["a"]`:          true,
		`"severity": "P2", "critics": ["a"]`:          false,
		`"severity": "P0", "critics": ["check:test"]`: false,
	} {
		output := `{"verdict": "pass", "findings": [{"issue": "Wrong.", "verified": true, ` + finding + `}], "dismissed": [], "reviewed": [], "skipped": []}`
		if got := (Style{}).Next(journal.Result{Run: "r", Status: journal.StatusDone, Output: []byte(output)}); strings.Contains(got, "lessons learn") != want {
			t.Errorf("after %s comes %q", finding, got)
		}
	}
}

func TestALineForACallHidesNoArgument(t *testing.T) {
	for args, want := range map[string]string{
		`{"who":"ada"}`:           "./refund ada",
		`{"who":"ada","cents":5}`: `./refund ada  {"who":"ada","cents":5}`,
	} {
		var r journal.Request
		r.Context.Command = "./refund ada"
		r.Context.Args = []byte(args)
		if got := CallLine(r); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
