package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/journal"
)

// addJSONFlag adds --json to a command that prints data.
func (a *app) addJSONFlag(cmd *cobra.Command) { cmd.Flags().BoolFunc("json", "print JSON", a.setJSON) }

func (a *app) setJSON(value string) error {
	on, err := strconv.ParseBool(value)
	a.format = report.FormatText
	if on {
		a.format = report.FormatJSON
	}
	return err
}

// addFormatFlags adds --json, and --format with these choices.
func (a *app) addFormatFlags(cmd *cobra.Command, formats ...report.Format) {
	var names []string
	for _, f := range formats {
		names = append(names, string(f))
	}
	cmd.Flags().Func("format", "print in this `FORMAT`: "+strings.Join(names, ", "), func(name string) error {
		a.format = report.Format(strings.ToLower(name))
		if !slices.Contains(formats, a.format) {
			return errors.New("choose from " + strings.Join(names, ", "))
		}
		return nil
	})
	cmd.Flags().BoolFunc("json", "the same as --format json", a.setJSON)
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

// printData prints what a command has to show, as JSON or else as its text.
func (a *app) printData(data any, text string) error {
	if a.format == report.FormatJSON {
		return plainjson.Write(a.stdout, data)
	}
	_, err := fmt.Fprint(a.stdout, text)
	return err
}

// printResult prints a result of any status, and returns its [exit] code, or
// nil for zero. Warnings and what comes next go to standard error if the format
// is for programs.
func (a *app) printResult(s report.Style, res journal.Result) error {
	if !a.format.Fits(res) {
		return refusef("run %s is no review, so it has no findings to print as %s\n  Use --format text, json or markdown.", res.Run, a.format)
	}
	if err := s.Result(a.stdout, res, a.format); err != nil {
		return err
	}
	if !a.format.ForPeople() {
		aside := a.style(a.stderr)
		fmt.Fprint(a.stderr, aside.Warnings(res))
		if res.Status != journal.StatusDone || res.Edited {
			fmt.Fprint(a.stderr, aside.Next(res))
		}
	}
	if code := exitOf(res); code != exitDone {
		return code
	}
	return nil
}

// printFault gives a program the result that goes with exit code 4, when an error
// such as a full disk has kept the command from printing one. res is what is
// known of the run, which may be nothing.
func (a *app) printFault(ctx context.Context, res journal.Result, err error) {
	if a.format.ForPeople() || ctx.Err() != nil || exitFor(err) != exitFailed || errors.As(err, new(exit)) {
		return
	}
	res.Status = journal.StatusStopped
	res.Error = &journal.Failure{Kind: journal.FailSystem, Message: err.Error()}
	res.Requests = append([]journal.Request{}, res.Requests...)
	_ = a.style(a.stdout).Result(a.stdout, res, a.format) // err matters more
}

// exitOf is zero only for a run that is done, so that a merge can be gated on it.
func exitOf(res journal.Result) exit {
	switch res.Status {
	case journal.StatusDone:
		if journal.VerdictOf(res.Output) == journal.VerdictRevisionNeeded {
			return exitNo
		}
		return exitDone
	case journal.StatusWaiting, journal.StatusRunning:
		return exitWaiting
	default:
		return exitFailed
	}
}

// style returns how to write to one of the app's streams.
func (a *app) style(stream any) report.Style {
	colour := a.drawable(stream) && a.getenv("NO_COLOR") == ""
	s := report.Style{Colour: plain.Colour(colour), Dir: a.dir}
	if f, ok := stream.(*os.File); ok {
		s.Width, _, _ = term.GetSize(int(f.Fd())) // what is no terminal has no width
	}
	return s
}

// drawable reports whether a stream is a terminal that takes escape codes.
func (a *app) drawable(stream any) bool { return isTerminal(stream) && a.getenv("TERM") != "dumb" }

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
