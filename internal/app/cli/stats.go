package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

func (a *app) statsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Show where money, time and failures go",
		Long:  "Show cost, tokens, cache hit rate, latency, rounds and failures by step, workflow,\nagent, model, tool and day, over the runs of every project, or with --here of this one.",
		Args:  takes(),
	}
	var q journal.Query
	var period string
	cmd.Flags().Func("since", "only runs started within this `AGE`, such as 7d or 12h", func(text string) error {
		age, err := readAge(text)
		q.Since = time.Now().Add(-age)
		period = " in the last " + text
		return err
	})
	cmd.Flags().StringVar(&q.Workflow, "workflow", "", "only runs of the workflow with this `NAME`")
	here := cmd.Flags().Bool("here", false, "only this project's runs, as in the console")
	a.addJSONFlag(cmd)
	cmd.RunE = a.onRuntime(func(ctx context.Context, rt *engine.Runtime, _ []string) error {
		if *here {
			q.Project = rt.Project().Dir()
		}
		stats, err := journal.StatsOf(ctx, rt.Store(), q)
		if err != nil {
			return err
		}
		return a.printData(stats, a.traceView(a.stdout).Stats(stats, period))
	})
	return cmd
}
