package server

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

func TestAFullQueueRefusesRunsButNoAnswerOrRepeat(t *testing.T) {
	s := newSite(t).serve(Options{MaxRunning: 1, MaxQueued: 1})
	s.begin("asks", "ask", "{}")
	request := s.rest("asks", journal.StatusWaiting).Requests[0].ID
	s.begin("first", "hold", "{}")
	<-s.held
	s.begin("second", "echo", `"hi"`)
	s.expect("all", "GET /v1/runs?status=running", 200, `"second"`)
	s.expect("all", "GET /v1/runs?status=stopped", 200, "[]")
	s.expect("all", `POST /v1/runs {"workflow":"ask","run_id":"third"}`, 429, "queue_full")
	s.begin("second", "echo", `"hi"`)
	s.expect("all", "GET /v1/runs/third", 404, "")
	s.expect("all", "POST /v1/requests/"+request+` {"option":"reply","text":"red"}`, 200, `"running"`)
	close(s.release)
	s.rest("second", journal.StatusDone)
	s.rest("asks", journal.StatusDone)
}

func TestACancelledRunGivesUpItsPlaceInTheQueue(t *testing.T) {
	s := newSite(t).serve(Options{MaxRunning: 1, MaxQueued: 1})
	s.begin("first", "hold", "{}")
	<-s.held
	s.begin("second", "echo", `"hi"`)
	s.expect("all", "POST /v1/runs/second/cancel", 200, `"cancelled"`)
	s.begin("third", "echo", `"hi"`)
	close(s.release)
	s.rest("third", journal.StatusDone)
}

func TestADrainFinishesWhatRunsAndKeepsWhatIsQueued(t *testing.T) {
	site := newSite(t)
	s := site.serve(Options{MaxRunning: 1})
	s.begin("runs", "hold", "{}")
	<-s.held
	s.begin("queued", "echo", `"hi"`)
	s.term()
	close(s.release)
	s.wait()
	for run, want := range map[string]journal.Status{"runs": journal.StatusDone, "queued": journal.StatusStopped} {
		if res, err := s.rt.Result(t.Context(), run); res.Status != want {
			t.Errorf("%s is %s, %v", run, res.Status, err)
		}
	}
	site.serve(Options{}).rest("queued", journal.StatusDone)
}

func TestARestartPicksUpOnlyTheServersOwnInterruptedRuns(t *testing.T) {
	site := newSite(t)
	s := site.serve(Options{})
	s.begin("failed", "broken", `{"n":0}`)
	s.rest("failed", journal.StatusFailed)
	for _, run := range []string{"own", "taken-over"} {
		s.begin(run, "hold", "{}")
		<-s.held
	}
	s.kill()
	s.must(s.rt.Queue(t.Context(), "failed", record.Queuing{})) // as a repeated call that came late would

	terminal := site.open(nil)
	_, err := terminal.Start(t.Context(), "hold", nil, engine.WithID("theirs"))
	site.must(err)
	for _, run := range []string{"theirs", "taken-over"} {
		ctx, ctrlC := context.WithCancel(t.Context())
		go func() { <-site.held; ctrlC() }()
		if _, err := terminal.Resume(ctx, run); err == nil {
			t.Fatalf("%s was not interrupted", run)
		}
	}

	close(site.release)
	s = site.serve(Options{})
	s.rest("own", journal.StatusDone)
	s.rest("theirs", journal.StatusStopped)
	s.rest("taken-over", journal.StatusStopped)
	if n := s.count("failed", journal.Resumed); n != 1 {
		t.Errorf("the failed run was driven %d times", n)
	}
}

type dispatched chan string

func (d dispatched) Dispatch(_ context.Context, run string) { d <- run }

func TestWithAFleetTheServerOnlyDispatches(t *testing.T) {
	d := make(dispatched, 1)
	s := newSite(t).serve(Options{Dispatcher: d, MaxQueued: 1})
	s.expect("all", `POST /v1/runs {"workflow":"cheap","run_id":"r"}`, 202, `"running"`)
	s.expect("all", `POST /v1/runs {"workflow":"cheap"}`, 429, "queue_full")
	res, err := s.open(nil).Resume(t.Context(), <-d, engine.FromQueue)
	if s.rest("r", journal.StatusDone); err != nil || res.Run != "r" || s.count("r", journal.Resumed) != 1 {
		t.Errorf("got %v, %v", res, err)
	}
}

// BenchmarkWaitingRuns brings 10,000 runs to wait for a person, over HTTP, and
// reports what they add to a server that has already served 1,000 runs.
func BenchmarkWaitingRuns(b *testing.B) {
	s := newSite(b).serve(Options{MaxRunning: 32, MaxQueued: 1000})
	batch := func(name, workflow string, n int, status journal.Status) footprint {
		for from := 0; from < n; from += 20 {
			for i := from; i < from+20; i++ {
				s.begin(fmt.Sprint(name, i), workflow, "{}")
			}
			for i := from; i < from+20; i++ {
				s.rest(fmt.Sprint(name, i), status)
			}
		}
		s.expect("all", "GET /metrics", 200, "convoke_runs_queued 0\n")
		s.expect("all", "GET /metrics", 200, "convoke_runs_running 0\n")
		return measure()
	}
	before := batch("warm", "cheap", 1000, journal.StatusDone)
	var after footprint
	for i := 0; b.Loop(); i++ {
		after = batch(fmt.Sprint(i, "-"), "ask", 10_000, journal.StatusWaiting)
	}
	b.Logf("before: %+v, after: %+v", before, after)
	b.ReportMetric(100*(after.heapMB/before.heapMB-1), "%-more-heap")
	b.ReportMetric(100*(after.residentMB/before.residentMB-1), "%-more-resident")
	b.ReportMetric(float64(after.goroutines-before.goroutines), "more-goroutines")
	b.ReportMetric(float64(10_000*b.N)/b.Elapsed().Seconds(), "runs/s")
}

// A footprint is what this process holds once its garbage is gone. Only Linux gives residentMB.
type footprint struct {
	heapMB, residentMB float64
	goroutines         int
}

func measure() footprint {
	runtime.GC() // a pool is emptied by the second collection
	debug.FreeOSMemory()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	var size, pages int
	statm, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statm), &size, &pages)
	return footprint{float64(m.HeapAlloc) / 1e6, float64(pages*os.Getpagesize()) / 1e6, runtime.NumGoroutine()}
}
