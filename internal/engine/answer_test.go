package engine_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/convoke/convoke"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/tool"
)

// refusesText checks that the first open request takes no text after option, and stays open.
func (s *story) refusesText(option string) *story {
	s.Helper()
	request := s.res.Requests[0]
	_, err := s.Answer(s.Context(), journal.Answer{Request: request.ID, Option: option, Text: `{"what": "less"}`})
	if !errors.As(err, new(*convoke.RefusedError)) || !strings.Contains(err.Error(), option+" takes no text") {
		s.Fatalf("%s with a text gave %v", option, err)
	}
	return s.resume().asks(request.Kind)
}

func TestTextThatAnOptionDoesNotTakeIsRefused(t *testing.T) {
	w := new(world)
	s := tell(t, agent("a", "tools: [pay]"), does("pay", `{"what": "all"}`), w.tool("pay", tool.Destructive))
	s.run("a", "Go.").refusesText("approve")
	w.saw(t)
	if s.answer("deny", "Pay less.").is(journal.StatusDone); !strings.Contains(string(s.res.Output), "Pay less.") {
		t.Errorf("the agent was told %s", s.res.Output)
	}
	s.run("a", "Go.").answer("approve", " \n").is(journal.StatusDone)

	w.once("pay all", tool.ErrUnknown)
	s.run("a", "Go.").answer("approve").asks(journal.InDoubt).refusesText("retry").refusesText("stop")
	tell(t, agent("a"), agrees().costs(10)).run("a", "Go.", convoke.WithBudget(cent)).refusesText("stop")
	tell(t, "-- workflows/w.yaml\nsteps: [{loop: [{value: 1}], until: 'false', max: 1}]", agrees()).run("w", nil).refusesText("retry").refusesText("accept")
}

func TestAnAnswerThatIsNotUTF8IsRefused(t *testing.T) {
	s := tell(t, "-- workflows/w.yaml\nsteps: [{ask: Who?}]", agrees()).run("w", nil)
	_, err := s.Answer(t.Context(), journal.Answer{Request: s.res.Requests[0].ID, Option: "reply", Text: "M\xfcller"})
	if !errors.As(err, new(*convoke.RefusedError)) || !strings.Contains(err.Error(), "not UTF-8") {
		t.Errorf("the error is %v", err)
	}
	s.resume().asks(journal.Question)
}

func TestAnAsksOptionTakesTextOnlyIfTheWorkflowCanReadIt(t *testing.T) {
	const ask = "{id: q, ask: Send?, options: [send, keep]}"
	for steps, takesText := range map[string]bool{
		`[` + ask + `, {value: "${{ steps.q.option == 'send' }}"}]`:                      false,
		`[` + ask + `]` + "\noutput: ${{ steps.q.option }}":                              false,
		`[{loop: [` + ask + `], until: "steps.q.option == 'send'", max: 2}, {value: 1}]`: false,
		`[{parallel: [` + ask + `]}, {value: 1}]`:                                        false,
		`[` + ask + `, {value: "${{ steps.q.text }}"}]`:                                  true,
		`[` + ask + `, {value: "${{ [steps.q] }}"}]`:                                     true,
		`[` + ask + `]`: true,
		`[` + ask + `, {value: 1, if: "steps.q.option == 'keep'"}]`:            true,
		`[{id: p, parallel: [` + ask + `]}, {value: "${{ steps.p.q.text }}"}]`: true,
	} {
		s := tell(t, "-- workflows/w.yaml\nsteps: "+steps, agrees()).run("w", nil)
		if !takesText {
			s.refusesText("send").answer("send").is(journal.StatusDone)
		} else if s.answer("send", "To Bo.").is(journal.StatusDone); !strings.Contains(string(s.res.Output), "To Bo.") {
			t.Errorf("%s gives %s", steps, s.res.Output)
		}
	}
}
