package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

// addCompletions completes each command's arguments by what its usage line calls them.
func (a *app) addCompletions(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		a.addCompletions(sub)
	}
	names := strings.Fields(cmd.Use)[1:]
	if cmd.ValidArgsFunction != nil || slices.Contains(names, "[PATH...]") {
		return
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
		_ = a.candidates(cmd.Context(), strings.Trim(argAt(names, len(args)), "[]"), args, func(word, about string) { // a failure offers nothing
			if strings.HasPrefix(word, typed) {
				words = append(words, cobra.CompletionWithDesc(plain.Line(word), plain.Line(about)))
			}
		})
		return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// candidates offers each word that an argument of this name could be.
func (a *app) candidates(ctx context.Context, name string, args []string, offer func(word, about string)) error {
	switch name {
	case "RUN":
		return a.withRuntime(ctx, func(rt *engine.Runtime) error {
			runs, err := rt.Runs(ctx, journal.Query{Limit: 200})
			for _, r := range runs {
				offer(r.Run, r.Workflow+", "+string(r.Status))
			}
			return err
		})
	case "REQUEST", "OPTION":
		return a.withRuntime(ctx, func(rt *engine.Runtime) error {
			requests, err := rt.Inbox(ctx, journal.Query{})
			for _, r := range requests {
				if name == "REQUEST" {
					offer(r.ID, r.Summary)
				} else if r.ID == args[0] {
					for _, option := range r.Options {
						offer(option, "")
					}
				}
			}
			return err
		})
	case "NAME", "BUILTIN":
		p, err := a.loadProject(ctx)
		if err != nil {
			return err
		}
		r, err := p.Check("")
		for _, w := range slices.Sorted(maps.Keys(r.Workflows)) {
			offer(w, r.Workflows[w].Description)
		}
		for _, agent := range slices.Sorted(maps.Keys(r.Agents)) {
			offer(agent, r.Agents[agent].Description)
		}
		return err
	}
	return nil
}
