//go:build unix

package fleet_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/convoke/convoke/internal/app/cli"
	"github.com/convoke/convoke/internal/app/fleet"
	"github.com/convoke/convoke/internal/app/fleet/servicetest"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/internal/testkit/providertest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/postgres"
	"github.com/convoke/convoke/model"
)

// TestMain doubles as the convoke command.
func TestMain(m *testing.M) {
	if os.Getenv("FLEET_TEST_COMMAND") != "" {
		os.Exit(cli.Main())
	}
	gittest.Isolate()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "TEMPORAL_") || strings.HasPrefix(name, "PG") {
			_ = os.Unsetenv(name)
		}
	}
	goleak.VerifyTestMain(m)
}

// A model call costs ten cents, as does its reservation. A charge takes effect
// at once, and does not say so while the file LEDGER.hold exists.
const config = `
providers: {lab: {api: openai-chat, url: "%s"}}
tiers: {large: lab/m, small: lab/m}
models: {lab/m: {input: 0, output: 1000, context: 100000, max_output: 100}}
tools:
  charge:
    description: Charge a card.
    args: {id: string}
    run: [sh, -c, 'echo "$1" >> "$0"; while [ -e "$0.hold" ]; do sleep 0.2; done', "%s", "${{ args.id }}"]
    outside: true
    risk: write
`

const order = `
  - {agent: clerk, with: {task: Check the order.}}
  - {tool: charge, with: {id: "${{ run.id }}/deposit"}}
  - {id: colour, ask: Which colour?, options: [red, blue]}
  - {tool: charge, with: {id: "${{ run.id }}/${{ steps.colour.option }}"}}
  - {agent: clerk, with: {task: Thank the buyer.}}
`

var definitions = []string{
	".convoke/agents/clerk.md", "---\ndescription: Handles orders.\n---\nHandle the order.\n",
	".convoke/workflows/order.yaml", "steps:" + order,
	".convoke/workflows/thank.yaml", "steps: [{agent: clerk, with: {task: Thank the buyer.}}]",
	".convoke/workflows/file.yaml", `steps:
  - {tool: write, with: {path: "${{ run.id }}.txt", content: "ordered"}}` + order +
		`  - {tool: edit, with: {path: "${{ run.id }}.txt", old: ordered, new: "${{ steps.colour.option }}"}}`,
}

// A site is a project with its services and its provider. The test plays the
// part of the server.
type site struct {
	testing.TB
	postgres, temporal  *servicetest.Server
	url, config, ledger string
	origin              *gittest.Repo
	provider            *providertest.Server
	rt                  *engine.Runtime
	dispatcher          *fleet.Dispatcher
}

func thanks(*providertest.Request) providertest.Reply {
	return providertest.Reply{Text: "Thank you.", Usage: &model.Usage{Input: 5000, Output: 100}}
}

func newSite(t testing.TB, script providertest.Script) *site {
	s := &site{TB: t, temporal: servicetest.Temporal(t), postgres: servicetest.Postgres(t), provider: providertest.Start(t, script)}
	s.url, s.config, s.ledger = s.postgres.NewURL(), t.TempDir(), filepath.Join(t.TempDir(), "ledger")
	gittest.At(t, s.config).Write("convoke/config.yaml", fmt.Sprintf(config, s.provider.BaseURL(providertest.Chat), s.ledger))
	s.origin = gittest.New(t).Write(definitions...)
	s.origin.Commit("Open the shop")
	s.rt = s.open(s.origin)

	var err error
	s.dispatcher, err = fleet.NewDispatcher(t.Context(), s.rt, s.temporal.Address, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(s.dispatcher.Close)
	background(t, reconcile(s.dispatcher))
	return s
}

// background runs f until the test ends.
func background(t testing.TB, f func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() {
		if err := f(t.Context()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
}

func connect(t testing.TB, url string) *postgres.Store {
	store, err := postgres.Open(t.Context(), url)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

func clone(t testing.TB, origin *gittest.Repo) *gittest.Repo {
	dir := t.TempDir()
	origin.Git("clone", "--quiet", origin.Dir, dir)
	return gittest.At(t, dir)
}

// open returns a runtime in repo, as on a machine of its own.
func (s *site) open(repo *gittest.Repo) *engine.Runtime {
	env := map[string]string{"XDG_STATE_HOME": s.TempDir(), "XDG_CONFIG_HOME": s.config}
	rt, err := engine.Open(s.Context(), engine.Options{Dir: repo.Dir, Store: connect(s, s.url), Getenv: func(name string) string { return env[name] }})
	must(s, err)
	s.Cleanup(func() { must(s, rt.Close()) })
	return rt
}

// command returns the convoke command in repo, as on a machine of its own.
func (s *site) command(repo *gittest.Repo, args ...string) *exec.Cmd {
	self, err := os.Executable()
	must(s, err)
	cmd := exec.Command(self, args...)
	cmd.Dir, cmd.Env = repo.Dir, append(gittest.Env(), "FLEET_TEST_COMMAND=1", "PATH="+os.Getenv("PATH"), "HOME="+s.TempDir(),
		"XDG_CONFIG_HOME="+s.config, "CONVOKE_STORE="+s.url, "TEMPORAL_ADDRESS="+s.temporal.Address)
	return cmd
}

// slots is how many runs a worker drives at a time.
const slots = 8

// A worker is a process with a clone and a state directory of its own.
type worker struct {
	*exec.Cmd
	log string
}

func (s *site) worker() worker {
	w := worker{s.command(clone(s, s.origin), "worker", "--runs", fmt.Sprint(slots)), filepath.Join(s.TempDir(), "log")}
	log, err := os.Create(w.log)
	must(s, err)
	defer log.Close()
	w.Stderr = log
	must(s, w.Start())
	s.Cleanup(func() {
		state, _ := exec.Command("ps", "-o", "stat=", "-p", fmt.Sprint(w.Process.Pid)).Output()
		if _ = w.end(syscall.SIGKILL); s.Failed() {
			text, _ := os.ReadFile(w.log)
			s.Logf("a worker in state %q ended with %v, and logged:\n%s", state, w.ProcessState, text[max(len(text)-1500, 0):])
		}
	})
	servicetest.Await(s, "a worker", func() bool {
		text, _ := os.ReadFile(w.log)
		if bytes.Contains(text, []byte("convoke: ")) {
			s.Fatalf("%s", text)
		}
		return bytes.Contains(text, []byte("worker ready"))
	})
	return w
}

func (w worker) end(signal syscall.Signal) error {
	_ = w.Process.Signal(signal) // it may have ended
	return w.Wait()
}

func (s *site) charges() []string {
	text, _ := os.ReadFile(s.ledger) // the first charge makes it
	return strings.Fields(string(text))
}

func (s *site) await(run string, status journal.Status) {
	s.Helper()
	servicetest.Await(s, run+" to be "+string(status), func() bool {
		found, _ := journal.Find(s.Context(), s.rt.Store(), run)
		return found.Status == status
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reconcile returns d's reconciler as work for background.
func reconcile(d *fleet.Dispatcher) func(context.Context) error {
	return func(ctx context.Context) error {
		d.Run(ctx)
		return nil
	}
}
