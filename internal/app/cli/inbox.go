package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

func (a *app) inboxCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "inbox", Short: "List the requests that wait for a person", Args: takes()}
	run := cmd.Flags().String("run", "", "list only the requests of `RUN`")
	tool := cmd.Flags().String("tool", "", "list every request about `TOOL`, and the command that answers them all")
	a.addJSONFlag(cmd)
	cmd.RunE = a.onRuntime(func(ctx context.Context, rt *engine.Runtime, _ []string) error {
		if *run != "" {
			if _, err := rt.Result(ctx, *run); err != nil {
				return a.explain(*run, err)
			}
		}
		requests, err := rt.Inbox(ctx, journal.Query{Run: *run})
		if err != nil {
			return err
		}
		if *tool == "" {
			return a.printData(requests, a.style(a.stdout).Inbox(requests))
		}
		requests = slices.DeleteFunc(requests, func(r journal.Request) bool { return r.Context.Tool != *tool })
		return a.printData(requests, a.style(a.stdout).Listing(requests))
	})
	return cmd
}

func (a *app) answerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "answer REQUEST OPTION [TEXT]",
		Short: "Answer a request, and continue its run",
		Example: `  convoke answer q-91c2 approve
  convoke answer q-91c2 approve --args '{"cents": 500}'
  convoke answer q-5e07 raise 10
  convoke answer q-33ab reply "Use the staging database."`,
		Args: takes("REQUEST", "OPTION", "[TEXT]"),
	}
	by := cmd.Flags().String("by", "", "record `WHO` gave the answer (default: your user name)")
	noResume := cmd.Flags().Bool("no-resume", false, "only record the answer")
	changed := cmd.Flags().String("args", "", "approve the call with this `JSON` in place of all its arguments")
	andEarlier := cmd.Flags().Bool("and-earlier", false, "also answer the earlier approvals of the same run, tool and rule")
	a.addFormatFlags(cmd, report.Formats()...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		answer := journal.Answer{Request: args[0], Option: args[1], Text: argAt(args, 2), By: cmp.Or(*by, a.person())}
		if cmd.Flags().Changed("args") {
			answer.Args = append([]byte{}, *changed...) // never nil, so that an empty one is refused
		}
		return a.withDriver(cmd.Context(), func(d *driver) error {
			return d.answer(cmd.Context(), answer, *andEarlier, !*noResume)
		})
	}
	return cmd
}

// record stores an answer, and returns its run.
func (d *driver) record(ctx context.Context, answer journal.Answer, andEarlier bool) (string, error) {
	if !andEarlier {
		return d.rt.Answer(ctx, answer)
	}
	run, count, err := d.rt.AnswerThrough(ctx, answer)
	if err == nil || count > 0 {
		fmt.Fprintf(d.stderr, "Answered %s.\n", report.Count(count, "request"))
	}
	return run, err
}

func (d *driver) answer(ctx context.Context, answer journal.Answer, andEarlier, resume bool) error {
	open, err := d.rt.Inbox(ctx, journal.Query{Request: answer.Request})
	if err != nil {
		return err
	}
	s := d.style(d.stderr)
	run, err := d.record(ctx, answer, andEarlier)
	if errors.Is(err, journal.ErrNotFound) {
		return fmt.Errorf("%w\n  List the open requests with `%s`", err, s.Command("inbox"))
	} else if err != nil {
		return err
	}
	res, err := d.rt.Result(ctx, run)
	if err != nil {
		return err
	}
	if !resume {
		return d.recorded(res, "Continue the run with `"+s.Command("resume", run)+"`.")
	}
	// An answer that is only repeated must not retry what has failed since.
	if res.Status != journal.StatusFailed || slices.ContainsFunc(open, func(r journal.Request) bool { return r.ID == answer.Request }) {
		driven, err := d.drive(ctx, run, d.resume)
		if errors.Is(err, journal.ErrOwned) {
			return d.recorded(res, "Another process is driving the run, and will take it up. Follow it with `"+s.Command("show", run)+"`.")
		} else if err != nil {
			return err
		}
		res = driven
	}
	return d.finish(res)
}

// recorded ends an answer whose run this process does not drive.
func (d *driver) recorded(res journal.Result, next string) error {
	fmt.Fprintln(d.stderr, "The answer is recorded.", next)
	return d.printData(res, "")
}
