package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/policy/secrets"
)

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "diff RUN", Short: "Show a run's edits, as a diff", Args: takes("RUN")}
	a.addJSONFlag(cmd)
	cmd.RunE = a.onRun(func(ctx context.Context, rt *engine.Runtime, run string) error {
		diff, err := rt.Diff(ctx, run)
		if err != nil {
			return err
		}
		if secrets.HasMask(diff) {
			fmt.Fprintf(a.stderr, "Secrets are masked here, so this is no patch to apply. Use `%s`.\n", a.style(a.stderr).Command("apply", run))
		}
		shown := diff
		if isTerminal(a.stdout) { // a pipe gets the bytes, as from git
			shown = plain.Block(diff)
		}
		return a.printData(map[string]string{"run": run, "diff": diff}, shown)
	})
	return cmd
}

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "apply RUN", Short: "Bring a run's edits into the working tree, or onto a new branch", Args: takes("RUN")}
	branch := cmd.Flags().String("branch", "", "create the branch `NAME`, and leave the working tree alone")
	a.addJSONFlag(cmd)
	cmd.RunE = a.onRun(func(ctx context.Context, rt *engine.Runtime, run string) error {
		s := a.style(a.stdout)
		if cmd.Flags().Changed("branch") {
			if err := rt.Branch(ctx, run, *branch); err != nil {
				return err
			}
			return a.printData(map[string]any{"run": run, "branch": *branch}, s.Files("Created the branch "+*branch+" from "+run, nil))
		}
		paths, err := rt.Apply(ctx, run)
		if err != nil {
			return err
		}
		return a.printData(map[string]any{"run": run, "paths": append([]string{}, paths...)}, s.Applied(run, paths))
	})
	return cmd
}
