package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/engine"
)

func (a *app) reviewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "review [PATH...]",
		Short: "Review a change through independent critics",
		Long:  "Review a change through independent critics. By default, the change is everything\nuncommitted, new files included. The exit code is 1 if it needs revision.",
		Example: `  convoke review
  convoke review --base main --task "Add refunds"
  convoke review --base v1 --head v2 --format sarif
  convoke review --pr 12 --post
  convoke review --staged --quick --require-proof --check lint
  convoke review --fix --apply`,
	}
	var r engine.Review
	flags := cmd.Flags()
	flags.StringVar(&r.Base, "base", "", "review all since the merge base with `REV`, by that revision's reviewers")
	flags.StringVar(&r.Head, "head", "", "with --base, review up to `REV` in place of the working tree")
	flags.StringVar(&r.Commit, "commit", "", "review the one commit `REV`, by its parent's reviewers")
	flags.BoolVar(&r.Fresh, "fresh", false, "read everything again, also what the last review read")
	flags.BoolVar(&r.Staged, "staged", false, "review what is staged")
	diff := flags.String("diff", "", "review the diff in `FILE`, or - for standard input")
	allowEmpty := flags.Bool("allow-empty", false, "let an empty --diff pass")
	flags.StringVar(&r.Task, "task", "", "say in `TEXT` what the change is for")
	flags.BoolVar(&r.Fix, "fix", false, "revise a private copy until no blocking finding is left")
	flags.StringArrayVar(&r.Checks, "check", nil, "require this `TOOL` to succeed (repeatable)")
	flags.StringArrayVar(&r.Exclude, "exclude", nil, "leave out the paths that match `GLOB` (repeatable)")
	flags.BoolVar(&r.Quick, "quick", false, "give each critic one short turn, with no planner, tools or prover")
	prove := flags.Bool("prove", false, "run proofs, also on someone else's code or in a weaker sandbox")
	noProve := flags.Bool("no-prove", false, "run no proof")
	requireProof := flags.Bool("require-proof", false, "let only proven and reported findings block")
	flags.StringVar(&r.FailOn, "fail-on", "", "block on this `SEVERITY` or worse: P0, P1, P2 or none (default P0)")
	flags.BoolVar(&r.Untrusted, "untrusted", false, "treat the change as someone else's code")
	pull := a.addPullFlags(cmd)
	a.addFormatFlags(cmd, report.Formats()...)
	start := addStartFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		r.Paths = paths
		// An unset shell variable must not turn into a pass on a clean working tree.
		for _, name := range []string{"base", "head", "commit"} {
			if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
				return refusef("--%s is empty\n  Give it a branch, a tag or a commit.", name)
			}
		}
		switch {
		case *prove && *noProve:
			return refusef("choose one of --prove and --no-prove")
		case *noProve:
			r.Prove = new(false)
		case flags.Changed("prove"):
			r.Prove = prove
		}
		if flags.Changed("require-proof") {
			r.RequireProof = requireProof
		}
		if flags.Changed("diff") {
			content, err := a.readDiff(cmd.Context(), *diff, *allowEmpty)
			if err != nil {
				return err
			}
			r.Diff = &content
		}
		if flags.Changed("pr") || pull.post {
			return pull.run(cmd.Context(), r, start)
		}
		start.judgesIndex = r.Staged || a.getenv("GIT_INDEX_FILE") != "" // Git sets that for a commit's hooks.
		return a.startRun(cmd.Context(), start, func(ctx context.Context, rt *engine.Runtime, opts []engine.RunOption) (string, error) {
			return rt.StartReview(ctx, r, opts...)
		})
	}
	return cmd
}

func (a *app) readDiff(ctx context.Context, file string, allowEmpty bool) (string, error) {
	diff, err := a.readFile(ctx, file, engine.MaxDiff)
	if err != nil {
		return "", refusef("--diff: %w\n  Give it a file that holds a diff, or - for standard input. Review a large change in parts.", err)
	}
	// In a pipe, this is all that shows of a git diff that failed.
	if strings.TrimSpace(diff) == "" && !allowEmpty {
		return "", refusef("--diff: the diff is empty\n  Check the command that made it. If no change is fine, add --allow-empty.")
	}
	return diff, nil
}
