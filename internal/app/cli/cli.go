// Package cli is the convoke command. It turns arguments into calls of the
// public packages, and their results into text and an exit code.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/engine"
)

// An exit is an exit code. As an error, it says that all has been printed.
type exit int

const (
	exitDone        exit = 0
	exitNo          exit = 1
	exitUsage       exit = 2
	exitWaiting     exit = 3
	exitFailed      exit = 4
	exitInterrupted exit = 130
)

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// refusef returns an error in what the user gave, which ends in [exitUsage].
func refusef(format string, args ...any) error {
	return &engine.RefusedError{Err: fmt.Errorf(format, args...)}
}

// An app is what all commands share.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
	dir            string        // -C
	format         report.Format // --format, or --json
}

// Main runs the command on this process's arguments, and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)         // so that a second signal kills
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		// A terminal that closes may send two, so this one stays caught.
		hungUp, release := signal.NotifyContext(ctx, syscall.SIGHUP)
		defer release()
		ctx = hungUp
	}
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv}
	return int(a.execute(ctx, os.Args[1:]))
}

func (a *app) execute(ctx context.Context, args []string) exit {
	a.format = report.FormatText
	root := a.rootCommand()
	root.SetArgs(args)
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		parsed = err == nil
		if parsed && a.dir != "" {
			if info, err := os.Stat(a.dir); err != nil || !info.IsDir() {
				return refusef("-C: %s is not a directory that can be opened", a.dir)
			}
		}
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if code, ok := errors.AsType[exit](err); ok || err == nil {
		return code
	}
	if ctx.Err() != nil {
		fmt.Fprintln(a.stderr, "convoke: interrupted")
		return exitInterrupted
	}
	message := messageOf(err)
	if errors.Is(err, engine.ErrNoKey) {
		message += a.localModelsHint(ctx)
	}
	fmt.Fprintln(a.stderr, message)
	if !parsed {
		fmt.Fprintf(a.stderr, "  Run `%s --help` to see how it is used.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFor(err)
}

// messageOf returns an error as it is printed. One that starts with a place in a
// file is left so, for editors to find.
func messageOf(err error) string {
	message := plain.Block(strings.TrimSpace(err.Error()))
	problems, _ := errors.AsType[engine.Problems](err)
	if len(problems) > 0 && problems[0].File != "" && strings.HasPrefix(message, problems[0].File) {
		return message
	}
	return "convoke: " + message
}

// exitFor returns the exit code of a command that returned err, and was not interrupted.
func exitFor(err error) exit {
	if code, ok := errors.AsType[exit](err); ok || err == nil {
		return code
	}
	if errors.As(err, new(*engine.RefusedError)) {
		return exitUsage
	}
	return exitFailed
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "convoke",
		Short:         "Run teams of LLM agents that you can leave alone",
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("convoke {{.Version}}\n")
	root.PersistentFlags().StringVarP(&a.dir, "dir", "C", "", "work as if started in `DIR`")
	_ = root.MarkPersistentFlagDirname("dir") // the flag exists
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Start", a.reviewCommand(), a.runCommand())
	group("Act on findings", a.fixCommand(), a.dismissCommand(), a.postCommand())
	group("Define", a.initCommand(), a.checkCommand(), a.trustCommand(), a.loginCommand(), a.doctorCommand())
	group("Look after runs", a.runsCommand(), a.showCommand(), a.resumeCommand(), a.rerunCommand(), a.cancelCommand(), a.inboxCommand(),
		a.answerCommand(), a.diffCommand(), a.applyCommand(), a.rollbackCommand(), a.statsCommand(), a.pruneCommand())
	group("Learn", a.evalCommand(), a.lessonsCommand())
	group("Serve", a.serveCommand(), a.mcpCommand(), a.workerCommand())
	a.addCompletions(root)
	return root
}

// buildVersion returns the version that the Go tool stamped on this binary.
func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// takes accepts the named arguments. One in brackets may be left out.
func takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > len(names) {
			hint := ""
			if slices.Contains(names, "[TEXT]") {
				hint = "\n  Put quotes around a TEXT of several words."
			}
			return fmt.Errorf("%q is one argument too many for `%s %s`%s", args[len(names)], cmd.Parent().CommandPath(), cmd.Use, hint)
		}
		if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
			return fmt.Errorf("%s is missing from `%s %s`", names[len(args)], cmd.Parent().CommandPath(), cmd.Use)
		}
		return nil
	}
}

// argAt returns an argument that may have been left out.
func argAt(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}
