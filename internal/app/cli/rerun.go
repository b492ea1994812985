package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/engine"
)

func (a *app) rerunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rerun RUN",
		Short: "Run a job again from today's files, reusing what is unchanged",
		Long: "Start a new run with the input of RUN and today's files. It reuses each step whose\n" +
			"definition and input are unchanged, and asks before it repeats an outside write.",
		Args: takes("RUN"),
	}
	a.addFormatFlags(cmd, report.Formats()...)
	start := addStartFlags(cmd)
	from := cmd.Flags().String("from", "", "run this `STEP` again, and all that come after it")
	dryRun := cmd.Flags().Bool("dry-run", false, "only say what would run again")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		old := args[0]
		start.opts = append(start.opts, engine.WithFrom(*from))
		if *dryRun {
			return a.withRuntime(cmd.Context(), func(rt *engine.Runtime) error {
				plan, err := rt.PlanRerun(cmd.Context(), old, a.runOptions(start)...)
				if err != nil {
					return a.explain(old, err)
				}
				return a.printData(plan, a.style(a.stdout).RerunPlan(old, plan))
			})
		}
		return a.startRun(cmd.Context(), start, func(ctx context.Context, rt *engine.Runtime, opts []engine.RunOption) (string, error) {
			run, plan, err := rt.StartRerun(ctx, old, opts...)
			if err == nil {
				fmt.Fprintln(a.stderr, a.style(a.stderr).RerunPlan(old, plan))
			}
			return run, a.explain(old, err)
		})
	}
	return cmd
}

// checkOutdated tells a person who resumes a failed run that its files have changed.
// If they have mended the very step that failed, it refuses to pay for that failure again.
func (d *driver) checkOutdated(ctx context.Context, run string) error {
	res, err := d.rt.Result(ctx, run)
	if err != nil {
		return d.explain(run, err)
	}
	s := d.style(nil)
	switch outdated := d.rt.Outdated(ctx, res); {
	case outdated.Mended:
		return refusef("the files have changed since run %s failed, and a resume would use the old ones\n"+
			"  Use today's, and reuse what is unchanged: %s\n  Or try the old ones again: %s",
			run, s.Command("rerun", run), s.Command("resume", run, "--stored"))
	case outdated.Changed:
		fmt.Fprintf(d.stderr, "The files have changed, and a resume keeps those that the run began with. For today's: %s\n", s.Command("rerun", run))
	}
	return nil
}
