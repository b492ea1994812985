package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

func (a *app) runsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "runs", Short: "List runs, newest first", Args: takes()}
	var q journal.Query
	cmd.Flags().StringVar(&q.Workflow, "workflow", "", "list only the runs of this `NAME`")
	cmd.Flags().Func("status", "list only the runs with this `STATUS`", func(text string) error {
		all := []journal.Status{journal.StatusRunning, journal.StatusStopped, journal.StatusWaiting, journal.StatusDone, journal.StatusFailed, journal.StatusCancelled}
		q.Status = journal.Status(strings.ToLower(text))
		if !slices.Contains(all, q.Status) {
			return errors.New("choose from running, stopped, waiting, done, failed, cancelled")
		}
		return nil
	})
	limit := cmd.Flags().Uint16("limit", 0, "list at most `N`")
	here := cmd.Flags().Bool("here", false, "list only this project's runs")
	a.addJSONFlag(cmd)
	cmd.RunE = a.onRuntime(func(ctx context.Context, rt *engine.Runtime, _ []string) error {
		q.Limit = int(*limit)
		if *here {
			q.Project = rt.Project().Dir()
		}
		runs, err := rt.Runs(ctx, q)
		if err != nil {
			return err
		}
		rt.UpdateUsage(ctx, runs)
		shown := a.style(a.stdout).Runs(runs, time.Now())
		if len(runs) == 0 && (q.Workflow != "" || q.Status != "") {
			shown = "No run matches.\n"
		}
		return a.printData(append([]journal.Summary{}, runs...), shown)
	})
	return cmd
}

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "resume RUN", Short: "Continue a stopped, waiting or failed run", Args: takes("RUN")}
	a.addFormatFlags(cmd, report.Formats()...)
	stored := cmd.Flags().Bool("stored", false, "go on from the run's stored definitions, although you have edited the step that failed")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withDriver(cmd.Context(), func(d *driver) error {
			if !*stored {
				if err := d.checkOutdated(cmd.Context(), args[0]); err != nil {
					return err
				}
			}
			res, err := d.drive(cmd.Context(), args[0], d.resume)
			if err != nil {
				return err
			}
			return d.finish(res)
		})
	}
	return cmd
}

func (a *app) cancelCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cancel RUN", Short: "End a run for good", Args: takes("RUN")}
	a.addJSONFlag(cmd)
	cmd.RunE = a.onRun(func(ctx context.Context, rt *engine.Runtime, run string) error {
		if err := rt.Cancel(ctx, run); err != nil {
			return err
		}
		res, err := rt.Result(ctx, run)
		if err != nil {
			return err
		}
		return a.printEnded("Cancelled", res)
	})
	return cmd
}

// printEnded says how a run was ended, and which of its writes may stand.
func (a *app) printEnded(how string, res journal.Result) error {
	s := a.style(a.stdout)
	return a.printData(res, s.Files(how+" "+res.Run, nil)+s.Warnings(res)+s.Failure(res))
}

func (a *app) rollbackCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rollback RUN", Short: "Undo a run's outside writes, newest first, and end it", Args: takes("RUN")}
	a.addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withDriver(cmd.Context(), func(d *driver) error {
			res, err := d.drive(cmd.Context(), args[0], d.rt.Rollback)
			switch {
			case err != nil:
				return err
			case res.Status == journal.StatusCancelled && res.Error == nil:
				return a.printEnded("Rolled back", res)
			}
			return d.finish(res)
		})
	}
	return cmd
}

func (a *app) pruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune --older-than AGE",
		Short: "Delete finished runs",
		Long:  "Delete the runs that were done, failed or cancelled longer ago than AGE, in every\nproject. A run whose edits were never applied is kept.",
		Args:  takes(),
	}
	var age time.Duration
	cmd.Flags().Func("older-than", "an `AGE` such as 30d or 12h", func(text string) (err error) {
		age, err = readAge(text)
		return err
	})
	_ = cmd.MarkFlagRequired("older-than") // the flag exists
	a.addJSONFlag(cmd)
	cmd.RunE = a.onRuntime(func(ctx context.Context, rt *engine.Runtime, _ []string) error {
		pruned, err := rt.Prune(ctx, time.Now().Add(-age))
		return errors.Join(err, a.printData(pruned, a.style(a.stdout).Pruned(pruned)))
	})
	return cmd
}

// readAge reads a length of time such as 30d, 12h or 90m.
func readAge(text string) (time.Duration, error) {
	text = strings.ToLower(text)
	scale := time.Duration(1)
	if days, ok := strings.CutSuffix(text, "d"); ok && strings.Trim(days, "0123456789.") == "" {
		text = days + "h"
		scale = 24
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d*scale/scale != d {
		return 0, errors.New("write it as 30d, 12h or 90m")
	}
	return d * scale, nil
}
