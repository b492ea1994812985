package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/app/report/findings"
	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

func (a *app) dismissCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "dismiss KEY",
		Short:   "Dismiss a finding, for as long as its code is unchanged",
		Example: `  convoke dismiss 3fa9c2d1 --reason "The gateway checks this already."`,
		Args:    takes("KEY"),
	}
	var ask engine.Dismiss
	flags := cmd.Flags()
	flags.StringVar(&ask.Reason, "reason", "", "say in `TEXT` why it needs no fix")
	flags.BoolVar(&ask.Save, "save", false, "also write it to .convoke/review.yaml, for everyone")
	flags.StringVar(&ask.By, "by", "", "record `WHO` dismissed it (default: your user name)")
	undo := flags.Bool("undo", false, "take a dismissal back")
	cmd.MarkFlagsOneRequired("reason", "undo")
	cmd.MarkFlagsMutuallyExclusive("reason", "undo")
	cmd.MarkFlagsMutuallyExclusive("save", "undo")
	a.addJSONFlag(cmd)
	cmd.RunE = a.onRuntime(func(ctx context.Context, rt *engine.Runtime, args []string) error {
		ask.Key = args[0]
		ask.By = cmp.Or(ask.By, a.person())
		if *undo {
			if err := rt.Restore(ctx, ask.Key); err != nil {
				return err
			}
			said := "Took back the dismissal of " + plain.Line(ask.Key) + ". If you saved it, delete it from .convoke/review.yaml too.\n"
			return a.printData(map[string]string{"key": ask.Key}, said)
		}
		d, err := rt.Dismiss(ctx, ask)
		if err != nil {
			return err
		}
		said := plain.Line(strings.TrimSpace(fmt.Sprintf("Dismissed %s: %s %s", d.Key, d.Severity, d.File))) + "\n" + plain.Indent("    ", d.Issue)
		if ask.Save {
			said += "Saved in .convoke/review.yaml. A review with --base reads that from the base, once it is merged.\n"
		}
		return a.printData(d, said)
	})
	return cmd
}

func (a *app) fixCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fix RUN [KEY...]",
		Short: "Fix findings of a finished review, in a private copy",
		Long:  "Fix findings of a finished review, in a private copy of the files that it read.\nWith no KEY, fix all that stand.",
		Example: `  convoke fix r-7f3a 3fa9c2d1
  convoke fix r-7f3a --apply`,
		Args: func(cmd *cobra.Command, args []string) error { return takes("RUN")(cmd, args[:min(len(args), 1)]) },
	}
	a.addFormatFlags(cmd, report.Formats()...)
	start := addStartFlags(cmd)
	cmd.Flags().Lookup("apply").Usage = "apply the run's edits, if they fix the findings and bring no new one that blocks"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.startRun(cmd.Context(), start, func(ctx context.Context, rt *engine.Runtime, opts []engine.RunOption) (string, error) {
			run, chosen, err := rt.StartFix(ctx, args[0], args[1:], opts...)
			start.succeeded = func(res journal.Result) bool { return hasFixed(res, chosen) }
			return run, a.explain(args[0], err)
		})
	}
	return cmd
}

// hasFixed reports whether a run has done what fix asked of it. Findings that were
// not chosen may still block.
func hasFixed(res journal.Result, chosen []string) bool {
	r, ok := findings.Parse(res.Output)
	for _, f := range r.Findings {
		if slices.Contains(chosen, f.Key) || !f.Earlier && findings.Blocks(r, f) {
			return false
		}
	}
	return ok && res.Status == journal.StatusDone
}
