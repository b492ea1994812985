package cli

import (
	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/server"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

func (a *app) mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "mcp",
		Short:   "Offer the workflows as MCP tools, on standard input and output",
		Example: "  claude mcp add convoke -- convoke mcp",
		Args:    takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var srv *server.Server // set before any run is driven
			toServer := listener{event: func(run string, e journal.Event) { srv.Watch(run, e) }, log: a.logger()}
			return a.withListener(cmd.Context(), toServer, func(rt *engine.Runtime) error {
				srv = server.New(server.Options{Runtime: rt, Log: a.logger(), Version: buildVersion(), MaxRunning: serveRunning, MaxQueued: serveQueued})
				return srv.ServeMCP(cmd.Context(), a.stdin, a.stdout)
			})
		},
	}
}
