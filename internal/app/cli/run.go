package cli

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/engine"
)

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run NAME [TEXT]",
		Short: "Run a workflow, or a single agent",
		Long:  "Run a workflow, or else a single agent (agent:NAME where both exist).\nTEXT fills its first required string input.",
		Example: `  convoke run debate "Should we split the monolith?"
  convoke run ship --input version=1.4 --input 'targets=[linux, darwin]'
  convoke run ship --input-file release.yaml`,
		Args: takes("NAME", "[TEXT]"),
	}
	pairs := cmd.Flags().StringArray("input", nil, "set one input, as `KEY=VALUE`, or KEY=@PATH if its type is file (repeatable)")
	file := cmd.Flags().String("input-file", "", "read the input from a JSON or YAML `FILE`, or - for standard input; a CSV file is taken as TEXT")
	a.addFormatFlags(cmd, report.FormatText, report.FormatJSON, report.FormatMarkdown)
	start := addStartFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		typed := engine.TypedInput{Pairs: *pairs, Dir: a.dir}
		if len(args) > 1 {
			typed.Text = &args[1]
		}
		if cmd.Flags().Changed("input-file") {
			if err := a.readInputFile(cmd.Context(), *file, &typed); err != nil {
				return err
			}
		}
		return a.startRun(cmd.Context(), start, func(ctx context.Context, rt *engine.Runtime, opts []engine.RunOption) (string, error) {
			input, err := rt.Project().ReadInput(args[0], typed)
			if err != nil {
				return "", err
			}
			return rt.Start(ctx, args[0], input, opts...)
		})
	}
	return cmd
}

// readInputFile adds a file to an input: a table as its text, and any other as its document.
func (a *app) readInputFile(ctx context.Context, file string, typed *engine.TypedInput) error {
	content, err := a.readFile(ctx, file, engine.MaxInput)
	if errors.Is(err, fs.ErrNotExist) {
		return refusef("--input-file: %w", err)
	}
	if err != nil {
		return refusef("--input-file: %w\n  Give it one JSON or YAML map of the input's fields, or a CSV file. Split a longer list over several runs.", err)
	}
	if ext := strings.ToLower(filepath.Ext(file)); ext == ".csv" || ext == ".tsv" {
		if typed.Text != nil {
			return refusef("both TEXT and %s would fill the first required string\n  Give the other one as --input KEY=VALUE.", file)
		}
		typed.Text = &content
		return nil
	}
	typed.Document = content
	typed.Source = file
	if file == "-" {
		typed.Source = "standard input"
	}
	return nil
}
