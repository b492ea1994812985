package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/engine"
)

func (a *app) loginCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "login SERVER", Short: "Let Convoke use a remote MCP server in your name", Args: takes("SERVER")}
	forget := cmd.Flags().Bool("forget", false, "delete the saved login instead")
	cmd.RunE = a.onProject(func(ctx context.Context, p *engine.Project, args []string) error {
		server := plain.Line(args[0])
		if *forget {
			if err := p.Logout(args[0]); err != nil {
				return err
			}
			fmt.Fprintf(a.stdout, "Convoke has no login for %s now.\n", server)
			return nil
		}
		count, err := p.Login(ctx, args[0], func(page string) {
			fmt.Fprintf(a.stderr, "Open this page, and allow access:\n\n  %s\n\nWaiting for your browser…\n", plain.Line(page))
		})
		if err != nil {
			return err
		}
		fmt.Fprintf(a.stdout, "Logged in to %s, which has %s.\n", server, report.Count(count, "tool"))
		return nil
	})
	return cmd
}
