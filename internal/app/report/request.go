package report

import (
	"fmt"
	"strings"

	"github.com/convoke/convoke/internal/app/report/findings"
	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// Request returns all that a person needs in order to decide r. What would run
// is never shortened, and each part of it is one line that hides no character.
func (s Style) Request(r journal.Request) string {
	c := r.Context
	var b strings.Builder
	about := "run " + r.Run
	if c.Step != "" {
		about += " · " + string(c.Step)
	}
	fmt.Fprintf(&b, "%s  %s   %s\n%s", s.Paint(plain.Yellow, plain.Line(r.ID)), s.Paint(plain.Bold, plain.Line(strings.ReplaceAll(string(r.Kind), "_", " "))),
		s.Paint(plain.Dim, plain.Line(about)), plain.Indent("    ", r.Summary))
	facts := Table{Style: s, Margin: "    "}
	fact := func(label, text string) {
		if text != "" {
			facts.Add(Cell{Text: label, Ink: plain.Dim}, Cell{Text: plain.Line(text)})
		}
	}
	fact("Tool:", c.Tool)
	fact("Arguments:", string(c.Args))
	fact("Runs:", c.Command)
	fact("Rule:", c.Rule)
	fact("Deadline:", Deadline(r))
	b.WriteString(facts.String())

	const margin = "    | "
	subject := readable(c.Last)
	if len(c.Finding) > 0 {
		subject = readable(c.Finding)
	} else if last, ok := findings.Parse(c.Last); ok {
		subject = findings.Headline(last, false) + "\n" + findings.Terminal{Width: s.Width - len(margin)}.Text(last)
	}
	return b.String() + plain.Indent(margin, c.Text) + plain.Indent(margin, subject)
}

// Deadline says when r lapses and what happens then, or "" if it never does.
func Deadline(r journal.Request) string {
	if r.Deadline.IsZero() {
		return ""
	}
	then := "the step fails"
	if lapse := r.Lapse(); lapse.Option != "" {
		then = "the answer is " + strings.TrimSpace(lapse.Option+" "+lapse.Text)
	}
	return r.Deadline.Local().Format("2006-01-02 15:04 MST") + ", when " + then
}

// Choices returns each way to answer r, as an option and what must follow it.
func Choices(r journal.Request) [][]string {
	var choices [][]string
	for _, option := range r.Options {
		choice := []string{option}
		switch {
		case r.Kind == journal.Question && option == journal.OptionReply:
			choice = append(choice, "TEXT")
		case r.Kind == journal.Budget && option == journal.OptionRaise && r.Context.Needed != nil:
			choice = append(choice, fmt.Sprintf("%.2f", Needed(r).Dollars()))
		}
		choices = append(choices, choice)
	}
	return choices
}

// Needed returns the lowest total, in whole cents, that settles a request for more budget.
func Needed(r journal.Request) model.USD {
	const cent = model.Dollar / 100
	return (*r.Context.Needed + cent - 1) / cent * cent
}

// AnswerCommands returns a command for each way to answer r.
func (s Style) AnswerCommands(r journal.Request) (commands []string) {
	for _, choice := range Choices(r) {
		args := []string{"answer", r.ID}
		if strings.HasPrefix(choice[0], "-") {
			args = append(args, "--")
		}
		commands = append(commands, s.Command(append(args, choice...)...))
	}
	return commands
}

// pending returns a request with the commands that answer it.
func (s Style) pending(r journal.Request) string {
	return s.Request(r) + "\n" + plain.Indent("    ", strings.Join(s.AnswerCommands(r), "\n"))
}
