package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

// formatMermaid is for convoke check alone.
const formatMermaid report.Format = "mermaid"

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [NAME]",
		Short: "Validate definitions, and show what each workflow can cost",
		Long:  "Validate definitions, and show each workflow's budget, past cost and shape.\nIt calls no model, starts nothing and needs no key.",
		Args:  takes("[NAME]"),
	}
	a.addFormatFlags(cmd, report.FormatText, report.FormatJSON, formatMermaid)
	model := cmd.Flags().String("model", "", "price every agent as this `PROVIDER/MODEL`")
	cmd.RunE = a.onProject(func(ctx context.Context, p *engine.Project, args []string) error {
		r, err := p.Check(argAt(args, 0), engine.WithModel(*model))
		if err != nil {
			return err
		}
		var text string
		switch a.format {
		case report.FormatText:
			text = a.style(a.stdout).Check(r, argAt(args, 0) != "", a.latestRuns(ctx, p, r))
		case formatMermaid:
			fmt.Fprint(a.stderr, report.Problems(r.Problems))
			text = report.Mermaid(r)
		default: // JSON
		}
		if err := a.printData(r, text); err != nil || r.OK {
			return err
		}
		return exitUsage
	})
	return cmd
}

func (a *app) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init [BUILTIN]",
		Short: "Write a commented .convoke/, or a copy of a built-in to edit",
		Args:  takes("[BUILTIN]"),
	}
	a.addJSONFlag(cmd)
	cmd.RunE = a.onProject(func(_ context.Context, p *engine.Project, args []string) error {
		done, err := p.Init(argAt(args, 0))
		if err != nil {
			return err
		}
		s := a.style(a.stdout)
		text := s.Files("Wrote "+report.Count(len(done.Written), "file")+" in "+p.Dir(), done.Written)
		if len(done.Kept) > 0 {
			text += s.Files("Kept what was there already", done.Kept)
		}
		return a.printData(done, text+"\nNext: "+s.Command("check", cmp.Or(argAt(args, 0), "explain"))+"\n")
	})
	return cmd
}

func (a *app) trustCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Show what the project's files would enable, and record consent",
		Long:  "Show what the project's files would enable, and record consent. On a terminal, it\nasks first. Consent holds until those files change.",
		Args:  takes(),
	}
	a.addJSONFlag(cmd)
	cmd.RunE = a.onProject(func(ctx context.Context, p *engine.Project, _ []string) error {
		pending := append([]string{}, p.Pending()...)
		data := map[string]any{"project": p.Dir(), "trusted": pending}
		if len(pending) == 0 {
			return a.printData(data, "Nothing in "+plain.Line(p.Dir())+" waits for trust.\n")
		}
		shown := strings.Join(pending, "\n") + "\n\n"
		if a.interactive() {
			fmt.Fprint(a.stderr, shown)
			shown = ""
			if !a.confirm(ctx, "Trust these files?") {
				return refusef("nothing was trusted")
			}
		}
		if err := p.Trust(); err != nil {
			return err
		}
		return a.printData(data, shown+a.style(a.stdout).Files("Trusted "+p.Dir()+", until these files change", nil))
	})
	return cmd
}

// latestRuns returns this project's latest finished runs of each workflow in r. A
// check is still of use without them, so a store that cannot be read is only a warning.
func (a *app) latestRuns(ctx context.Context, p *engine.Project, r engine.Report) map[string][]journal.Summary {
	const latest = 20
	store, err := a.existingStore(ctx, p)
	if err != nil {
		a.warn(err)
		return nil
	}
	if store == nil {
		return nil
	}
	defer store.Close()
	past := map[string][]journal.Summary{}
	for name := range r.Workflows {
		past[name], err = store.Runs(ctx, journal.Query{Workflow: name, Project: p.Dir(), Status: journal.StatusDone, Limit: latest})
		if err != nil {
			a.warn(err)
			return nil
		}
	}
	return past
}
