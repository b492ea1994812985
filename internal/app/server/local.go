package server

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

// maxFaults is how often in a row a run is picked up, only to be interrupted by an error.
const maxFaults = 3

// A localQueue drives runs in this process, in order of arrival.
type localQueue struct {
	rt      *engine.Runtime
	log     *slog.Logger
	workers int
	// released is told of each run that the queue has stopped driving, for whatever reason.
	released func(run string)

	mu      sync.Mutex
	wake    sync.Cond
	waiting []*job
	jobs    map[string]*job // waiting or being driven
	faults  map[string]int  // by run, how often in a row an error has interrupted it
}

type job struct {
	run    string
	again  bool               // it was dispatched while being driven
	cancel context.CancelFunc // nil while it waits
}

func newLocalQueue(o Options, released func(run string)) *localQueue {
	q := &localQueue{rt: o.Runtime, log: o.Log, workers: o.MaxRunning, released: released, jobs: map[string]*job{}, faults: map[string]int{}}
	q.wake.L = &q.mu
	return q
}

// Dispatch takes every run: the queue is bounded where new work is admitted, so
// that an answer is never turned away.
func (q *localQueue) Dispatch(_ context.Context, run string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.faults, run)
	q.add(run)
}

func (q *localQueue) add(run string) {
	if j := q.jobs[run]; j != nil {
		j.again = j.cancel != nil
		return
	}
	q.jobs[run] = &job{run: run}
	q.waiting = append(q.waiting, q.jobs[run])
	q.wake.Signal()
}

func (q *localQueue) start(ctx, abort context.Context) func() {
	var all sync.WaitGroup
	for range q.workers {
		all.Go(func() {
			for q.next(ctx, abort) {
				continue
			}
		})
	}
	all.Go(func() {
		<-ctx.Done()
		q.mu.Lock()
		defer q.mu.Unlock()
		q.wake.Broadcast()
	})
	return all.Wait
}

// next waits for a job and does it. It reports false once ctx has ended.
func (q *localQueue) next(ctx, abort context.Context) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) == 0 && ctx.Err() == nil {
		q.wake.Wait()
	}
	if ctx.Err() != nil {
		return false
	}
	j := q.waiting[0]
	q.waiting = q.waiting[1:]
	driving, cancel := context.WithCancel(abort)
	defer cancel()
	j.cancel = cancel

	q.mu.Unlock()
	res, err := q.rt.Resume(driving, j.run, engine.FromQueue)
	q.released(j.run)
	if err == nil {
		q.log.Info("run", "run", j.run, "workflow", res.Workflow, "status", res.Status, "usd", res.Usage.USD.Dollars())
	} else {
		q.log.Warn("run interrupted", "run", j.run, "error", err)
	}
	q.mu.Lock()

	delete(q.jobs, j.run)
	switch {
	case j.again:
		q.add(j.run)
	case err == nil:
		delete(q.faults, j.run)
	default:
		q.faults[j.run]++
	}
	return true
}

// pickUp also forgets the faults of runs that are no longer queued.
func (q *localQueue) pickUp(ctx context.Context) error {
	runs, err := q.rt.Runs(ctx, journal.Query{Project: q.rt.Project().Dir(), Status: journal.StatusStopped})
	if err != nil {
		return err
	}
	slices.SortFunc(runs, func(a, b journal.Summary) int { return a.Updated.Compare(b.Updated) })
	q.mu.Lock()
	defer q.mu.Unlock()
	queued := map[string]bool{}
	for _, r := range runs {
		queued[r.Run] = r.Queued
		if r.Queued && q.jobs[r.Run] == nil && q.faults[r.Run] < maxFaults {
			q.add(r.Run)
		}
	}
	maps.DeleteFunc(q.faults, func(run string, _ int) bool { return !queued[run] && q.jobs[run] == nil })
	return nil
}

func (q *localQueue) interrupt(run string) {
	q.drop(run)
	q.mu.Lock()
	defer q.mu.Unlock()
	if j := q.jobs[run]; j != nil && j.cancel != nil {
		j.again = false
		j.cancel()
	}
}

func (q *localQueue) drop(run string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if j := q.jobs[run]; j != nil && j.cancel == nil {
		q.waiting = slices.DeleteFunc(q.waiting, func(other *job) bool { return other == j })
		delete(q.jobs, run)
	}
}

func (q *localQueue) holds(run string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.jobs[run] != nil
}

func (q *localQueue) length(context.Context) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.jobs) - q.workers, nil
}
