package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

// interactive reports whether a person can be asked.
func (a *app) interactive() bool { return isTerminal(a.stdin) && isTerminal(a.stderr) }

// person names whoever is at this terminal, for the audit trail.
func (a *app) person() string { return cmp.Or(a.getenv("USER"), a.getenv("USERNAME")) }

// prompt returns one typed line, which is empty at the end of input. A terminal
// hands over a line at a time, so the reader takes no more than that.
func (a *app) prompt(ctx context.Context, question string) (string, error) {
	fmt.Fprint(a.stderr, a.style(a.stderr).Paint(plain.Bold, question), " ")
	line, err := interruptible(ctx, func() (string, error) { return bufio.NewReader(a.stdin).ReadString('\n') })
	if errors.Is(err, io.EOF) {
		fmt.Fprintln(a.stderr)
		return "", nil
	}
	return strings.TrimSpace(line), err
}

// ask puts requests to the person until they leave one for later, and returns how
// many they have answered.
func (d *driver) ask(ctx context.Context, requests []journal.Request) (int, error) {
	const mostInTurn = 10
	if len(requests) > mostInTurn {
		return 0, nil // the result lists them, and says how to answer many at once
	}
	for i, r := range requests {
		fmt.Fprint(d.stderr, "\n", d.style(d.stderr).Request(r), "\n")
		if answered, err := d.askOne(ctx, r); !answered {
			return i, err
		}
	}
	return len(requests), nil
}

func (d *driver) askOne(ctx context.Context, r journal.Request) (bool, error) {
	var choices []string
	for _, choice := range report.Choices(r) {
		choices = append(choices, plain.Line(strings.Join(choice, " ")))
	}
	for {
		line, err := d.prompt(ctx, strings.Join(choices, " | ")+" (or Enter to decide later):")
		if line == "" {
			return false, err
		}
		answer := typedAnswer(r, line)
		answer.By = d.person()
		_, err = d.rt.Answer(ctx, answer)
		if !errors.As(err, new(*engine.RefusedError)) {
			return err == nil, err
		}
		fmt.Fprintln(d.stderr, plain.Line(err.Error()))
		if errors.Is(err, journal.ErrDuplicate) || errors.Is(err, journal.ErrFinal) {
			return true, nil // someone else has decided
		}
	}
}

// typedAnswer reads a line as the longest option that starts it, and a text.
// Where reply is the only option, that word may be left out.
func typedAnswer(r journal.Request, line string) journal.Answer {
	a := journal.Answer{Request: r.ID}
	for _, option := range r.Options {
		if n := len(option); n > len(a.Option) && n <= len(line) && strings.EqualFold(line[:n], option) && (line + " ")[n] == ' ' {
			a.Option = line[:n]
			a.Text = strings.TrimSpace(line[n:])
		}
	}
	if a.Option == "" && len(r.Options) == 1 && r.Options[0] == journal.OptionReply {
		a.Option = journal.OptionReply
		a.Text = line
	}
	a.Option = cmp.Or(a.Option, line)
	return a
}

// confirm reports whether the person says yes.
func (a *app) confirm(ctx context.Context, question string) bool {
	line, _ := a.prompt(ctx, question+" [y/N]") // an error is no yes
	return strings.EqualFold(line, "y") || strings.EqualFold(line, "yes")
}
