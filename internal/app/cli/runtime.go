package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/notify"
	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/model/azure"
	"github.com/convoke/convoke/model/bedrock"
	"github.com/convoke/convoke/model/vertex"
)

// options say which project a command works on.
func (a *app) options() engine.Options {
	clouds := map[string]model.Cloud{"bedrock": bedrock.Open, "vertex": vertex.Open, "azure": azure.Open}
	return engine.Options{Dir: a.dir, Getenv: a.getenv, Clouds: clouds}
}

// loadProject finds the definitions, without opening a store.
func (a *app) loadProject(ctx context.Context) (*engine.Project, error) {
	return engine.Load(ctx, a.options())
}

// A runE is what a command does once its flags are read.
type runE = func(cmd *cobra.Command, args []string) error

// onProject returns a command's work, for one that needs the definitions and no store.
func (a *app) onProject(f func(ctx context.Context, p *engine.Project, args []string) error) runE {
	return func(cmd *cobra.Command, args []string) error {
		p, err := a.loadProject(cmd.Context())
		if err != nil {
			return err
		}
		return f(cmd.Context(), p, args)
	}
}

// onRuntime returns a command's work, for one that needs the store too.
func (a *app) onRuntime(f func(ctx context.Context, rt *engine.Runtime, args []string) error) runE {
	return func(cmd *cobra.Command, args []string) error {
		return a.withRuntime(cmd.Context(), func(rt *engine.Runtime) error { return f(cmd.Context(), rt, args) })
	}
}

// onRun is onRuntime for a command whose argument is a run. It adds the next step to an error.
func (a *app) onRun(f func(ctx context.Context, rt *engine.Runtime, run string) error) runE {
	return a.onRuntime(func(ctx context.Context, rt *engine.Runtime, args []string) error {
		return a.explain(args[0], f(ctx, rt, args[0]))
	})
}

// A listener is told what the runs of a runtime do. Any field may be nil.
type listener struct {
	event func(run string, e journal.Event)
	text  func(run string, p engine.Piece)
	// log takes the warnings of a command that serves, which are otherwise plain text.
	log *slog.Logger
}

// withRuntime calls f with an open runtime, and sends the alerts and traces of
// the runs that it drives.
func (a *app) withRuntime(ctx context.Context, f func(*engine.Runtime) error) error {
	return a.withListener(ctx, listener{}, f)
}

// withListener is withRuntime for a command that also follows those runs itself.
func (a *app) withListener(ctx context.Context, l listener, f func(*engine.Runtime) error) (err error) {
	opts := a.options()
	opts.OnText = l.text
	opts.Store, err = a.openStore(ctx)
	if err != nil {
		return err
	} else if opts.Store != nil {
		defer func() { err = errors.Join(err, opts.Store.Close()) }()
	}
	var rt *engine.Runtime
	// Without alerts, the notifier is made at the first event, so a command that drives no run pays nothing.
	var notifier *notify.Notifier
	warn := a.warn
	if l.log != nil {
		warn = func(err error) { l.log.Warn("notifying", "error", err) }
	}
	startNotifier := sync.OnceFunc(func() { notifier = notify.New(ctx, rt, a.getenv, warn) })
	// Once a run is being driven, a reader that has gone must not kill a write that is under way.
	brokenPipes := make(chan os.Signal, 1)
	defer signal.Stop(brokenPipes)
	catchBrokenPipes := sync.OnceFunc(func() { signal.Notify(brokenPipes, syscall.SIGPIPE) })
	opts.Watch = func(run string, e journal.Event) {
		catchBrokenPipes()
		startNotifier()
		notifier.Watch(run, e)
		if l.event != nil {
			l.event(run, e)
		}
	}
	rt, err = engine.Open(ctx, opts)
	if err != nil {
		return err
	}
	if rt.Project().HasAlerts() {
		startNotifier()
	}
	defer func() {
		if notifier != nil {
			notifier.Close()
		}
		err = errors.Join(err, rt.Close())
	}()
	return f(rt)
}

func (a *app) warn(err error) { fmt.Fprint(a.stderr, "convoke: warning: "+plain.Hang(err.Error())) }

// logger returns the log of a command that serves.
func (a *app) logger() *slog.Logger { return slog.New(slog.NewJSONHandler(a.stderr, nil)) }
