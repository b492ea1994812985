package simulation_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// A run that passes one of these is taken never to end.
const (
	mostCalls  = 20_000
	mostDrives = 2_000
	longestRun = 3 * time.Hour
)

// The weather is all that goes wrong around a run. A rate is one in so many, and
// zero is never.
type weather struct {
	// stops are the journal writes at which the process dies, counted from 1.
	stops []int
	// cancelAt and interruptAt are writes too, or zero.
	cancelAt, interruptAt                  int
	storeErrors, providerFaults, lostCalls int
	commandInterrupts                      int
	// A fickle person may stop a run, deny anything and grant more rounds.
	fickle   bool
	retries  int // of a run that has failed
	rollback bool
}

// A run is one run of a plan, with all that the world saw of it.
type run struct {
	*simulation
	id     string
	people sync.WaitGroup

	mu sync.Mutex
	dice
	weather
	salt        string
	writes      int
	dead        bool
	interrupt   context.CancelFunc
	intents     map[string]bool        // stored and not yet acted on, by op and position
	positions   map[string]journal.Key // by idempotency key
	requests    map[string]journal.Key // the position of each
	deeds       map[journal.Key]*deed  // by position
	told        map[journal.Key]string // a hash of what a model was told at each position
	earlier     *run                   // the run that this one reruns, if any
	requested   map[journal.Key]string // the outline of the last request at each position
	changed     map[journal.Key]bool   // whether the last intent at a position has a person's arguments
	gaveSecrets map[string]bool        // by tool
	counts      map[string]int         // of what the checks had to look at
	calls       int
	billed      model.USD
	// extended says that the run was given more than its shape allows: by a
	// person, or by making calls again after it was stopped.
	extended bool

	result journal.Result
	events []journal.Event
}

var errWeather = errors.New("the weather is bad")

func (r *run) happens(rate int) bool { return rate > 0 && r.oneIn(rate) }

func (r *run) broke(promise int, format string, args ...any) {
	r.t.Errorf("promise %d is broken in the run %q: %s", promise, r.id, fmt.Sprintf(format, args...))
}

// spend checks that an effect has a stored intent of its own.
func (r *run) spend(op journal.Op, at journal.Key) {
	if !r.intents[string(op)+string(at)] {
		r.broke(3, "a %s call at %q has no stored intent", op, at)
	}
	delete(r.intents, string(op)+string(at))
}

func (s *simulation) newRun(id string) *run {
	r := &run{simulation: s, id: id, dice: diceOf(s.seed, id), intents: map[string]bool{}, positions: map[string]journal.Key{},
		requests: map[string]journal.Key{}, deeds: map[journal.Key]*deed{}, told: map[journal.Key]string{},
		requested: map[journal.Key]string{}, changed: map[journal.Key]bool{}, gaveSecrets: map[string]bool{}, counts: map[string]int{}}
	s.run, s.played = r, append(s.played, id)
	return r
}

// play starts a run, and sees it to its end.
func (s *simulation) play(id string, w weather) *run {
	r := s.newRun(id)
	s.must(s.store.Post(s.t.Context(), id, s.created))
	r.playFrom(s.created.Time, w)
	return r
}

// playFrom sees a run that was created at some time to its end.
func (r *run) playFrom(created time.Time, w weather) {
	s, id, ctx := r.simulation, r.id, r.t.Context()
	r.weather, r.salt = w, strconv.FormatInt(created.UnixMicro(), 10)

	r.finish(s.fromQueue)
	for ; r.retries > 0 && r.result.Status == journal.StatusFailed; r.retries-- {
		r.extended = true
		r.finish(func() driver { return s.rt.Resume })
	}
	if r.rollback {
		r.cancelAt = 0
		r.finish(func() driver { return s.rt.Rollback })
	}
	var err error
	r.result, err = journal.ResultOf(ctx, s.store, id)
	s.must(err)
	r.events, err = journal.Read(ctx, s.store, id)
	s.must(err)
	r.audit()
	_ = s.pause(ctx, time.Minute) // breakers close before the next run
}

type driver func(context.Context, string) (journal.Result, error)

// fromQueue drives runs as a worker does, with the runtime that is alive now.
func (s *simulation) fromQueue() driver {
	rt := (*engine.Runtime)(s.rt)
	return func(ctx context.Context, run string) (journal.Result, error) {
		return rt.Resume(ctx, run, engine.FromQueue)
	}
}

// finish drives the run, and answers it, until it is done, failed or cancelled.
// It begins with first, of whichever runtime is alive.
func (r *run) finish(first func() driver) {
	for range mostDrives {
		err := r.drive(first())
		if err == nil {
			first = r.fromQueue
		} else if r.extended = true; r.oneIn(20) {
			r.restart()
		}
		if err != nil || r.result.Status == journal.StatusRunning { // as it seems, if an answer came just as it was read
			r.result, err = journal.ResultOf(r.t.Context(), r.store, r.id)
			r.must(err)
		}
		switch status := r.result.Status; {
		case r.t.Failed():
			r.t.FailNow()
		case status == journal.StatusWaiting && len(r.result.Requests) == 0, status == journal.StatusRunning:
			r.t.Fatalf("the run %q is %s, and nothing can move it", r.id, status)
		case status == journal.StatusWaiting:
			r.attend(r.result.Requests)
		case status != journal.StatusStopped && !r.dead:
			return
		}
	}
	r.t.Fatalf("promise 1 is broken: the run %q has not ended after %d drives", r.id, mostDrives)
}

// drive is the life of one process. Its error is one that the weather made.
func (r *run) drive(with driver) error {
	ctx, cancel := context.WithTimeout(r.t.Context(), longestRun)
	defer cancel()
	r.dead, r.interrupt = false, cancel
	clear(r.intents)
	res, err := with(ctx, r.id)
	r.people.Wait()
	r.result = res
	if r.dead = err != nil; r.dead && !errors.Is(err, errWeather) && !errors.Is(err, context.Canceled) {
		r.t.Fatalf("the run %q ended in an error: %v", r.id, err)
	}
	return err
}

func (r *run) answer(q journal.Request) {
	if r.ignores(q) {
		return
	}
	r.mu.Lock()
	key := r.requests[q.ID]
	r.mu.Unlock()
	_, err := r.rt.Answer(r.t.Context(), r.decide(key, q))
	r.tolerate(err)
}

// tolerate fails on any error but the weather's, and that of coming too late.
func (r *run) tolerate(err error) {
	if err != nil && !errors.Is(err, errWeather) && !errors.Is(err, journal.ErrFinal) && !errors.Is(err, journal.ErrDuplicate) {
		r.t.Errorf("a person was turned down: %v", err)
	}
}

// later has a person act at a random moment, while the run may be going on.
func (r *run) later(act func()) {
	delay := time.Duration(r.IntN(1500)) * time.Millisecond
	r.people.Go(func() {
		_ = r.pause(r.t.Context(), delay)
		act()
	})
}

// write stores as many of events as the weather lets through.
func (r *run) write(events []journal.Event, store func([]journal.Event) error) error {
	r.mu.Lock()
	if r.dead {
		r.mu.Unlock()
		return errWeather
	}
	if i := slices.IndexFunc(r.stops, func(n int) bool { return n > r.writes && n <= r.writes+len(events) }); i >= 0 {
		events, r.dead = events[:r.stops[i]-r.writes-1], true
		r.stops = slices.Delete(r.stops, i, i+1)
	} else if r.happens(r.storeErrors) {
		events, r.dead = pick(r.dice, nil, events), true // an error may also follow a commit
	}
	dies := r.dead
	r.mu.Unlock()

	if err := store(events); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range events {
		r.stored(e)
	}
	if dies {
		return errWeather
	}
	return nil
}

func (r *run) stored(e journal.Event) {
	switch r.writes++; r.writes {
	case r.interruptAt:
		if r.oneIn(2) {
			r.interrupt()
		} else {
			r.later(r.interrupt)
		}
	case r.cancelAt:
		r.later(func() { r.tolerate(r.rt.Cancel(r.t.Context(), r.id)) })
	}
	if e.Kind == journal.Started {
		r.intents[string(e.Op)+string(e.Key)] = true
		r.positions[digest.Of([]byte(r.id+"\n"+string(e.Key)+"\n"+r.salt))] = e.Key // as the gate makes its keys
	}
	if is(e, journal.Started, journal.Tool) && bytes.Contains(e.Data, []byte(`"tool":"shell"`)) {
		r.commandStored()
	}
	if is(e, journal.Started, journal.Tool) {
		r.changed[e.Key] = bytes.Contains(e.Data, []byte(`"requested":`))
	}
	if e.Kind == journal.Asked {
		q := decode[journal.Request](r, e)
		if r.requests[q.ID] = e.Key; !r.oneIn(3) {
			r.later(func() { r.answer(q) })
		}
	}
}

func decode[T any](r *run, e journal.Event) T {
	v, err := journal.Decode[T](e)
	if err != nil {
		r.t.Error(err)
	}
	return v
}

// An exposed store is a simulation's store, out in the weather of its present run.
type exposed struct {
	journal.Store
	*simulation
}

func (s exposed) fails() bool {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.run.happens(s.run.storeErrors)
}

func (s exposed) Post(ctx context.Context, run string, e journal.Event) error {
	if s.fails() {
		return errWeather
	}
	return s.Store.Post(ctx, run, e)
}

func (s exposed) Events(ctx context.Context, run string, after int64) iter.Seq2[journal.Event, error] {
	if s.fails() {
		return func(yield func(journal.Event, error) bool) { yield(journal.Event{}, errWeather) }
	}
	return s.Store.Events(ctx, run, after)
}

func (s exposed) Outline(ctx context.Context, run string) iter.Seq2[journal.Event, error] {
	if s.fails() {
		return func(yield func(journal.Event, error) bool) { yield(journal.Event{}, errWeather) }
	}
	return s.Store.Outline(ctx, run)
}

func (s exposed) Sealed(ctx context.Context, run string) ([]journal.Sealed, error) {
	if s.fails() {
		return nil, errWeather
	}
	return s.Store.Sealed(ctx, run)
}

func (s exposed) Claim(ctx context.Context, run string) (journal.Owner, error) {
	if s.fails() {
		return nil, errWeather
	}
	owner, err := s.Store.Claim(ctx, run)
	return exposedOwner{owner, s}, err
}

type exposedOwner struct {
	journal.Owner
	store exposed
}

func (o exposedOwner) Append(ctx context.Context, events []journal.Event) error {
	return o.store.run.write(events, func(events []journal.Event) error { return o.Owner.Append(ctx, events) })
}

func (o exposedOwner) Posts(ctx context.Context, after int64) ([]journal.Event, error) {
	if o.store.fails() {
		return nil, errWeather
	}
	return o.Owner.Posts(ctx, after)
}

func (o exposedOwner) Release(ctx context.Context, seen int64, last ...journal.Event) error {
	if len(last) == 0 { // as the system frees the lock of a process that has died
		return o.Owner.Release(ctx, seen)
	}
	return o.store.run.write(last, func(last []journal.Event) error { return o.Owner.Release(ctx, seen, last...) })
}
