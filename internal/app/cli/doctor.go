package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/engine"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Try each model, tool server and the sandbox, and say what is wrong",
		Long: "Try each configured model, tool server and the sandbox, and say what is wrong.\n" +
			"A model is asked for a tool call and a typed reply. With the default models, that costs less than a cent.",
		Args: takes(),
	}
	a.addJSONFlag(cmd)
	only := cmd.Flags().String("model", "", "try this `PROVIDER/MODEL`, and no other")
	cmd.RunE = a.onProject(func(ctx context.Context, p *engine.Project, _ []string) error {
		checkup, err := p.Doctor(ctx, *only)
		if err != nil {
			return err
		}
		for i, t := range checkup.Trials {
			if strings.Contains(t.Detail, engine.ErrNoKey.Error()) {
				checkup.Trials[i].Detail += a.localModelsHint(ctx)
			}
		}
		if err := a.printData(checkup, a.style(a.stdout).Checkup(checkup)); err != nil || checkup.OK {
			return err
		}
		return exitNo
	})
	return cmd
}

// localModelsHint continues the error that there is no key, if Ollama has models here.
func (a *app) localModelsHint(ctx context.Context) string {
	const most = 5
	p, err := a.loadProject(ctx)
	if err != nil {
		return ""
	}
	names := p.LocalModels(ctx)
	if len(names) == 0 {
		return ""
	}
	hint := "\n  Ollama is running here. Add one of:"
	for _, name := range names[:min(len(names), most)] {
		hint += "\n    --model " + plain.ShellQuote(plain.Line(name))
	}
	if len(names) > most {
		hint += fmt.Sprintf("\n  `ollama list` shows %d more.", len(names)-most)
	}
	return hint
}
