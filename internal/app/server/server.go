// Package server offers a project's workflows to other programs: as an HTTP
// API, as MCP tools and as A2A agents.
//
// All three start, answer and follow runs through the same few methods, and
// read where a run stands from the journal. A run that waits costs the server
// nothing.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

// A Dispatcher has runs driven.
type Dispatcher interface {
	// Dispatch sees to it that a stopped run is driven, and does not wait for
	// that. It may be called concurrently, and more than once for a run.
	Dispatch(ctx context.Context, run string)
}

// Options configure a [Server].
type Options struct {
	// Runtime must give its events to [Server.Watch], and its text to [Server.OnText].
	Runtime *engine.Runtime
	Log     *slog.Logger
	Version string
	Tokens  Tokens
	// Hosts are the names that the server answers to, beside localhost and addresses.
	Hosts []string
	// MaxQueued is how many runs may wait for their turn before new ones are refused.
	MaxQueued int
	// Dispatcher, if not nil, has the runs driven elsewhere.
	Dispatcher Dispatcher
	// MaxRunning is how many runs the server itself drives at once.
	MaxRunning int
}

// A Server serves one project, and shows no other project's runs.
type Server struct {
	opts  Options
	rt    *engine.Runtime
	log   *slog.Logger
	queue queue
	// stdio says that the server is the child of its one caller, who works in the
	// project's directory. Its runs stop with that caller, so it neither records
	// them as queued, nor picks up those of another server.
	stdio     bool
	admitting atomic.Int64 // runs on their way into the queue
	changes   changeNotifier
	text      textRelay
	metrics   metrics
	closing   chan struct{} // ends every wait for a run
}

// New returns a server, for one call of [Server.Serve] or [Server.ServeMCP].
func New(o Options) *Server {
	s := &Server{opts: o, rt: o.Runtime, log: o.Log, closing: make(chan struct{})}
	if o.Dispatcher != nil {
		s.queue = &fleetQueue{Dispatcher: o.Dispatcher, store: s.rt.Store(), limit: o.MaxQueued}
	} else {
		s.queue = newLocalQueue(o, s.metrics.released)
	}
	return s
}

// check checks one of the project's definitions as it is now, or all if name is empty.
func (s *Server) check(ctx context.Context, name string) (engine.Report, error) {
	p, err := s.rt.CurrentProject(ctx)
	if err != nil {
		return engine.Report{}, err
	}
	return p.Check(name)
}

// workflows returns those that the server offers.
func (s *Server) workflows(ctx context.Context) (map[string]engine.WorkflowReport, error) {
	report, err := s.check(ctx, "")
	return report.Workflows, err
}

// Watch is the runtime's [engine.Options.Watch].
func (s *Server) Watch(run string, e journal.Event) {
	s.metrics.observe(run, e)
	s.text.observe(run, e)
	s.changes.notify(run)
}

// OnText is the runtime's [engine.Options.OnText].
func (s *Server) OnText(run string, p engine.Piece) {
	s.text.add(run, p)
	s.changes.notify(run)
}

// Serve answers on ln until ctx ends. It then takes no more work, and lets the
// runs under way go on until they are idle or abort ends.
func (s *Server) Serve(ctx, abort context.Context, ln net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := s.queue.pickUp(ctx); err != nil {
		return errors.Join(err, ln.Close())
	}
	wait := s.queue.start(ctx, abort)
	web := &http.Server{
		Handler:           s.handler(),
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	var err error
	var serving sync.WaitGroup
	serving.Go(func() { s.keepPickingUp(ctx) })
	serving.Go(func() {
		defer stop()
		err = web.Serve(ln)
	})
	<-ctx.Done()
	s.log.Info("draining")
	close(s.closing)
	serving.Go(func() {
		// Event streams never go idle, so requests get only so long.
		grace, cancel := context.WithTimeout(abort, 2*time.Second)
		defer cancel()
		_ = web.Shutdown(grace)
		_ = web.Close()
	})
	wait()
	serving.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// pickUpEvery is how often the store is searched for queued runs that nobody drives.
const pickUpEvery = 10 * time.Second

// keepPickingUp finds the runs that an error has interrupted, and those of a dead
// server whose claims have since lapsed. It also acts on deadlines. It returns when ctx ends.
func (s *Server) keepPickingUp(ctx context.Context) {
	for tick := time.Tick(pickUpEvery); ; {
		if err := s.actOnDeadlines(ctx); err != nil && ctx.Err() == nil {
			s.log.Error("acting on deadlines", "error", err)
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		if err := s.queue.pickUp(ctx); err != nil && ctx.Err() == nil {
			s.log.Error("picking up queued runs", "error", err)
		}
	}
}
