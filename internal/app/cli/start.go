package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// startFlags are the flags of every command that starts a run.
type startFlags struct {
	opts         []engine.RunOption
	trust, apply bool
	// judgesIndex says that the exit code lets a commit of the staged files go ahead.
	judgesIndex bool
	// succeeded reports whether a run's edits are good to apply.
	succeeded func(journal.Result) bool
}

func addStartFlags(cmd *cobra.Command) *startFlags {
	s := &startFlags{succeeded: func(res journal.Result) bool { return exitOf(res) == exitDone }}
	flags := cmd.Flags()
	flags.Func("model", "give every agent this `PROVIDER/MODEL`", func(name string) error {
		s.opts = append(s.opts, engine.WithModel(name))
		return nil
	})
	flags.Func("run-id", "name the run; the same `ID` and input again continue it", func(id string) error {
		s.opts = append(s.opts, engine.WithID(id))
		return nil
	})
	flags.Func("budget", "spend at most this many `USD`", func(value string) error {
		limit, err := model.ParseUSD(value)
		s.opts = append(s.opts, engine.WithBudget(limit))
		return err
	})
	flags.BoolVar(&s.trust, "trust", false, "trust the project's files, for this run only")
	flags.BoolVar(&s.apply, "apply", false, "apply the run's edits, if it is done and needs no revision")
	return s
}

func (a *app) runOptions(s *startFlags) []engine.RunOption {
	opts := append(s.opts, engine.WithWarnings(func(p engine.Problem) { fmt.Fprintln(a.stderr, p) }))
	if s.trust {
		opts = append(opts, engine.WithTrust())
	}
	return opts
}

// startRun records a run through start, drives it and prints its result.
func (a *app) startRun(ctx context.Context, s *startFlags, start func(context.Context, *engine.Runtime, []engine.RunOption) (string, error)) error {
	return a.withDriver(ctx, func(d *driver) error {
		run, err := start(ctx, d.rt, a.runOptions(s))
		if err != nil {
			return err
		}
		res, err := d.drive(ctx, run, d.resume)
		if err != nil {
			return err
		}
		// A fix never reaches the index, so what is staged still has the defect.
		unstaged := s.judgesIndex && res.Edited && exitOf(res) == exitDone
		applyErr := d.applyIfAsked(ctx, s, &res)
		printErr := d.finish(res)
		if err := cmp.Or(applyErr, printErr); err != nil || !unstaged {
			return err
		}
		next := "Check them, stage them with `git add`, and commit again."
		if res.Edited {
			next = "Run `" + a.style(a.stderr).Command("apply", run) + "`, stage them with `git add`, and commit again."
		}
		fmt.Fprintln(a.stderr, "The fixes are not staged, so what is staged still needs revision.\n  "+next)
		return exitNo
	})
}

// applyIfAsked carries out --apply, after which res has no edits left.
func (d *driver) applyIfAsked(ctx context.Context, s *startFlags, res *journal.Result) error {
	if !s.apply || !res.Edited {
		return nil
	}
	if !s.succeeded(*res) {
		fmt.Fprintln(d.stderr, "The edits were not applied, as the run has not passed.")
		return nil
	}
	paths, err := d.rt.Apply(ctx, res.Run)
	if err != nil {
		return err
	}
	res.Edited = false
	fmt.Fprint(d.stderr, d.style(d.stderr).Applied(res.Run, paths))
	return nil
}
