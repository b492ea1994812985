package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/eval"
	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/model"
)

type evalFlags struct {
	eval.Options
	model, budget, junit string
	only                 []string
	quick, requireProof  bool
	trust                bool
}

func (a *app) evalCommand() *cobra.Command {
	var f evalFlags
	cmd := &cobra.Command{
		Use:   "eval [CASE|DIR]...",
		Short: "Run the regression cases",
		Long:  "Replays each case through today's definitions, with no model and no effects.\nThe cases are those in " + eval.Dir + ", unless you name others.",
		Args:  cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.resolve(cmd); err != nil {
				return err
			}
			f.Project = a.options()
			f.Project.Trust = f.trust
			return a.runEvals(cmd.Context(), f, args)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.Live, "live", false, "ask real models; tools are still played back")
	flags.BoolVar(&f.Record, "record", false, "as --live, then keep the replies of each recorded case that passes")
	flags.IntVar(&f.Repeat, "repeat", 1, "run each live case `N` times")
	flags.Float64Var(&f.MinPass, "min-pass", 1, "the `RATE` of a live case's runs that must pass")
	flags.StringVar(&f.model, "model", "", "give every live agent this `PROVIDER/MODEL`")
	flags.StringVar(&f.budget, "budget", "", "the most `USD` that each live run may spend")
	flags.BoolVar(&f.trust, "trust", false, "trust the project's files for these runs only")
	flags.StringSliceVar(&f.only, "only", nil, "run the cases whose names match a `GLOB`")
	flags.StringVar(&f.Workflow, "workflow", "", "run the cases with the workflow of this `NAME`")
	flags.StringVar(&f.Agent, "agent", "", "put the agent of this `NAME` in the place of each case's subject")
	flags.BoolVar(&f.quick, "quick", false, "run live review cases as convoke review --quick does")
	flags.BoolVar(&f.requireProof, "require-proof", false, "run live review cases as convoke review --require-proof does")
	flags.StringVar(&f.junit, "junit", "", "write JUnit XML to `FILE`")
	a.addJSONFlag(cmd)
	for _, other := range []string{"workflow", "agent", "quick", "require-proof"} {
		cmd.MarkFlagsMutuallyExclusive("record", other)
	}
	cmd.AddCommand(a.evalAddCommand())
	return cmd
}

// resolve checks the flags, and turns them into options.
func (f *evalFlags) resolve(cmd *cobra.Command) error {
	f.Live = f.Live || f.Record
	for _, name := range []string{"repeat", "min-pass", "model", "budget", "quick", "require-proof"} {
		if !f.Live && cmd.Flags().Changed(name) {
			return refusef("--%s needs --live: a replay asks no model", name)
		}
	}
	if f.Repeat < 1 || f.Repeat > 1000 {
		return refusef("--repeat must be from 1 to 1000")
	}
	if !(f.MinPass > 0 && f.MinPass <= 1) {
		return refusef("--min-pass must be above 0 and at most 1, such as 0.8")
	}
	f.Input = map[string]any{}
	if f.quick {
		f.Input["quick"] = true
	}
	if cmd.Flags().Changed("require-proof") {
		f.Input["require_proof"] = f.requireProof
	}
	f.RunOptions = []engine.RunOption{engine.WithModel(f.model)}
	if f.budget != "" {
		limit, err := model.ParseUSD(f.budget)
		if err != nil {
			return refusef("--budget: %w", err)
		}
		f.RunOptions = append(f.RunOptions, engine.WithBudget(limit))
	}
	return nil
}

func (a *app) runEvals(ctx context.Context, f evalFlags, args []string) error {
	cases, err := a.findCases(ctx, args, f.only)
	if err != nil {
		return err
	}
	for _, c := range cases {
		if err := f.Prepare(ctx, c); err != nil {
			return err
		}
	}
	progress := a.stdout
	if a.format == report.FormatJSON {
		progress = a.stderr
	}
	r := eval.Report{Live: f.Live}
	for _, c := range cases {
		outcome, err := f.Run(ctx, c)
		if err != nil {
			return err
		}
		r.Add(outcome)
		fmt.Fprint(progress, outcome.Text())
	}
	if err := a.printData(r, r.Summary()); err != nil {
		return err
	}
	if f.junit != "" {
		data, err := r.JUnit()
		path := a.path(f.junit)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644))
		if err != nil {
			return err
		}
	}
	switch {
	case r.Failed > 0:
		return exitNo
	case r.Passed == 0:
		return refusef("no case ran\n  Add --live to run cases that have no recording or script.")
	}
	return nil
}

func (a *app) findCases(ctx context.Context, args, only []string) ([]*eval.Case, error) {
	p, err := a.loadProject(ctx)
	if err != nil {
		return nil, err
	}
	if len(args) == 0 {
		args = []string{""}
	}
	var all []*eval.Case
	for _, arg := range args {
		dir := filepath.Join(p.Dir(), eval.Dir, arg)
		if _, err := os.Stat(dir); arg != "" && (err != nil || filepath.Base(dir) != arg) {
			dir, err = filepath.Abs(a.path(arg))
			if err != nil {
				return nil, err
			}
		}
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) && arg != "" {
			return nil, refusef("%s is neither a case in %s nor a directory", arg, eval.Dir)
		} else if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		cases, err := eval.Find(dir, only)
		if err != nil {
			return nil, refusef("%w", err)
		}
		all = append(all, cases...)
	}
	switch {
	case len(all) > 0:
		return all, nil
	case len(only) > 0:
		return nil, refusef("no case matches --only %s", strings.Join(only, ","))
	}
	return nil, refusef("there are no cases\n  Save a run as one with `convoke eval add RUN`.")
}

func (a *app) evalAddCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "add RUN", Short: "Save a run as a regression case", Args: takes("RUN")}
	chosen := cmd.Flags().String("name", "", "the case's `NAME` (default: the run's id)")
	a.addJSONFlag(cmd)
	cmd.RunE = a.onRun(func(ctx context.Context, rt *engine.Runtime, run string) error {
		name := cmp.Or(*chosen, run)
		dir, expect, err := eval.Add(ctx, rt, run, name)
		if err != nil {
			return err
		}
		text := fmt.Sprintf("Saved %s, which expects:\n  %s\n\nEdit its case.yaml, then run: %s\n",
			dir, plain.Block(strings.Join(expect, "\n  ")), a.style(nil).Command("eval", name))
		return a.printData(map[string]any{"name": name, "dir": dir, "expect": expect}, text)
	})
	return cmd
}
