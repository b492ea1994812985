// Package simulation_test builds random workflows from a seed, runs them through
// the public API against hostile models and bad weather, and checks promises 1
// to 7 of docs/guarantees.md after each run.
//
// A seed fixes the workflow, the models, the tools and the person. It does not
// fix the order of goroutines, so a fault may need -count to show again.
package simulation_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/convoke/convoke"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/sqlite"
	"github.com/convoke/convoke/model"
)

var (
	firstSeed = flag.Int("seed", 6, "the first seed")
	seeds     = flag.Int("seeds", 200, "how many seeds to run")
	journals  = flag.Bool("journals", false, "print the journals of a seed that fails")
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	os.Exit(m.Run())
}

// seedsPerPlan seeds in a row share a project, as reading one costs more than running it.
const seedsPerPlan = 10

// Most plans leave out SQLite and git, which are slow.
func onDisk(plan int) bool { return plan < 4 || plan%200 == 0 }

func editsFiles(plan int) bool { return plan%1000 == 0 }

func TestRandomWorkflowsKeepThePromises(t *testing.T) {
	const progressEvery, mostFailures = 2000, 20
	empty, seen, end := t.TempDir(), map[string]int{}, *firstSeed+*seeds
	for first := *firstSeed; first < end && seen["broken"] < mostFailures; {
		plan := first / seedsPerPlan
		next := min((plan+1)*seedsPerPlan, end)
		simulate := func(t *testing.T) {
			s := newSimulation(t, plan, empty)
			for seed := first; seed < next; seed++ {
				s.simulate(seed, seen)
			}
		}
		ok := t.Run(fmt.Sprint("plan=", plan), func(t *testing.T) {
			if editsFiles(plan) {
				simulate(t) // git's processes would hold a bubble's clock still
			} else {
				synctest.Test(t, simulate)
			}
		})
		if first = next; !ok {
			seen["broken"]++
		}
		if next%progressEvery == 0 || next == end {
			t.Logf("before seed %d: %v", next, seen)
		}
	}
	for _, what := range []string{"secrets to steps", "secrets to undos", "secrets sent home", "secrets sent with approval", "masks on pages",
		"steps reused", "runs reused whole", "writes repeated", "calls changed", "requests lapsed"} {
		if *seeds >= 200 && seen[what] == 0 {
			t.Errorf("there were no %s, so nothing was checked of them", what)
		}
	}
}

// A simulation is the runs of one plan, one after another.
type simulation struct {
	t       *testing.T
	plan    *plan
	store   journal.Store
	options convoke.Options
	rt      *convoke.Runtime
	// worst is what the check said: of the run at "", and of each step by its id.
	worst map[string]*engine.Node
	// created is how the plan was started. Each run begins with a copy.
	created journal.Event

	seed   int
	played []string // the seed's runs so far
	run    *run
}

func newSimulation(t *testing.T, number int, dir string) *simulation {
	s := &simulation{t: t, plan: newPlan(number, editsFiles(number)), store: &memoryStore{newDatabase()}, seed: number * seedsPerPlan}
	env := map[string]string{"CONVOKE_TOKEN": token, "CONVOKE_SEAL_KEY": sealKey, "XDG_STATE_HOME": dir, "PATH": os.Getenv("PATH")}
	if s.plan.edits {
		repo := gittest.New(t).Write("a.txt", "one\n", "b.txt", "two\n", "app.ini", secrets+"\n")
		dir, env["XDG_STATE_HOME"] = repo.Dir, t.TempDir()
	}
	if onDisk(number) {
		var err error
		s.store, err = sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "journal.db"))
		s.must(err)
	}
	s.options = convoke.Options{Dir: dir, Definitions: s.plan.files, Store: exposed{s.store, s}, Tools: s.tools(),
		Models: map[string]model.Model{"*": mind{s}}, Getenv: func(name string) string { return env[name] }}
	t.Cleanup(s.close)
	s.run = new(run) // in no weather
	s.restart()
	s.check()
	id, err := s.rt.Start(t.Context(), entry, "Use "+secrets+".")
	s.must(err)
	events, err := journal.Read(t.Context(), s.store, id)
	s.must(err)
	s.created = new(journal.Packer).Pack(events[0])
	s.created.Sealed, err = s.store.Sealed(t.Context(), id)
	s.must(err)
	return s
}

func (s *simulation) check() {
	report, err := s.rt.Project().Check(entry)
	s.must(err)
	s.must(report.Problems.Err())
	s.worst = map[string]*engine.Node{"": {Bound: report.Workflows[entry].Bound}}
	// A nested workflow's steps are left out, as their report lacks the limits of the caller.
	for nodes := report.Workflows[entry].Steps; len(nodes) > 0; nodes = slices.Concat(nodes[1:], nodes[0].Steps) {
		if id := nodes[0].ID; id != "" {
			s.worst[id] = nodes[0]
		}
	}
}

// simulate runs one seed, and counts in seen how its runs came out. An even seed
// is run twice: left alone, and killed or interrupted at a random journal write.
// An odd one is run in a storm.
func (s *simulation) simulate(seed int, seen map[string]int) {
	s.seed = seed
	d := diceOf(seed, "weather")
	var runs []*run
	if seed%2 == 0 {
		calm := s.play("calm", weather{})
		at := 1 + d.IntN(calm.writes)
		w := pick(d, weather{stops: []int{at}}, weather{stops: []int{at}}, weather{interruptAt: at})
		w.commandInterrupts = 1
		twin := s.play("stopped", w)
		runs = append(runs, calm, twin)
		if !calm.raced() && !twin.raced() && !calm.racedForASecret(twin) && !twin.racedForASecret(calm) {
			calm.mustMatch(twin)
			seen["compared"]++
		}
	} else {
		runs = append(runs, s.play("storm", s.storm(d)))
	}
	if seed%3 == 0 && !s.t.Failed() {
		runs = append(runs, s.rerun(runs[0], d, weather{stops: []int{1 + d.IntN(10)}}))
	}
	if s.t.Failed() {
		s.t.FailNow()
	}
	for _, r := range runs {
		seen[string(r.result.Status)]++
		seen["calls"] += r.calls
		for what, n := range r.counts {
			seen[what] += n
		}
		s.must(s.store.Delete(s.t.Context(), r.id))
	}
	s.played = nil
}

func (s *simulation) storm(d dice) weather {
	w := weather{fickle: true, providerFaults: pick(d, 0, 2, 6), lostCalls: pick(d, 0, 4), retries: pick(d, 0, 0, 2), rollback: d.oneIn(4)}
	if write := func() int { return 1 + d.IntN(pick(d, 10, 30, 100)) }; !d.oneIn(3) {
		w.stops, w.storeErrors = []int{write(), write(), write()}, pick(d, 0, 25)
		w.cancelAt, w.interruptAt = pick(d, 0, 0, write()), pick(d, 0, write())
	}
	if s.plan.edits { // its waits would be real
		w.providerFaults, w.lostCalls = 0, 0
		w.commandInterrupts = 1
	}
	return w
}

// restart replaces the runtime, as a new process would.
func (s *simulation) restart() {
	if s.rt != nil {
		s.must(s.rt.Close())
	}
	var err error
	s.rt, err = convoke.Open(s.t.Context(), s.options)
	s.must(err)
}

func (s *simulation) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// pause lets time pass, where that costs nothing.
func (s *simulation) pause(ctx context.Context, d time.Duration) error {
	if !s.plan.edits {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (s *simulation) close() {
	if s.t.Failed() {
		s.t.Logf("Again: go test ./internal/testkit/simulation -run Random -seeds 1 -journals -seed %d\n%s%s", s.seed, s.plan, s.transcript())
	}
	if s.rt != nil {
		s.must(s.rt.Close())
	}
	s.must(s.store.Close())
}

func (s *simulation) transcript() string {
	var b strings.Builder
	for _, id := range s.played {
		for e, err := range s.store.Events(context.Background(), id, 1) {
			if err == nil && *journals {
				fmt.Fprintf(&b, "%s %d %s %s %s #%d %.400s\n", id, e.Seq, e.Kind, e.Op, e.Key, e.Attempt, e.Data)
			}
		}
	}
	return b.String()
}
