package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/fleet"
	"github.com/convoke/convoke/internal/engine"
)

func (a *app) workerCommand() *cobra.Command {
	var runs int
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Drive the runs of a fleet",
		Long: `Drive the runs that "convoke serve" dispatches, in this clone of the project.

It needs a postgres:// URL in CONVOKE_STORE, and TEMPORAL_ADDRESS. On SIGTERM or
Ctrl-C it hands its runs to the other workers.`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			address := strings.TrimSpace(a.getenv("TEMPORAL_ADDRESS"))
			switch {
			case address == "":
				return refusef("a worker gets its runs from Temporal\n  Set TEMPORAL_ADDRESS to HOST:PORT. On one machine, convoke serve needs no worker")
			case runs < 1:
				return refusef("--runs must be at least 1")
			}
			return a.withListener(cmd.Context(), listener{log: a.logger()}, func(rt *engine.Runtime) error {
				return fleet.Work(cmd.Context(), rt, address, runs, a.logger())
			})
		},
	}
	cmd.Flags().IntVar(&runs, "runs", 32, "drive at most `N` runs at a time")
	return cmd
}
