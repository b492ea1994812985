package server

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"runtime"
	runtimemetrics "runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// A family is a metric, as Prometheus's text format declares it.
type family struct{ name, kind, help string }

func families() []family {
	return []family{
		{"convoke_http_requests_total", "counter", "HTTP requests, by route and status code."},
		{"convoke_http_request_seconds", "histogram", "Time to answer an HTTP request, by route."},
		{"convoke_runs_queued", "gauge", "Runs that wait for their turn."},
		{"convoke_runs_running", "gauge", "Runs of this project that some process is driving."},
		{"convoke_runs_ended_total", "counter", "Runs that this process brought to rest, by status."},
		{"convoke_requests_total", "counter", "Requests to a person, by kind."},
		{"convoke_model_calls_total", "counter", "Attempts at model calls, by model and outcome."},
		{"convoke_model_tokens_total", "counter", "Tokens, by model and kind."},
		{"convoke_model_usd_total", "counter", "Dollars spent, by model."},
		{"convoke_tool_calls_total", "counter", "Tool calls, by the gate's decision."},
		{"go_goroutines", "gauge", "Goroutines that exist."},
		{"go_memstats_heap_alloc_bytes", "gauge", "Bytes in heap objects."},
	}
}

// A series is one line of a family. No label takes its value from a caller or
// a model, so the number of series is bounded.
type series struct{ family, suffix, labels string }

// metrics holds what this process has counted. Its zero value is ready for use.
type metrics struct {
	mu     sync.Mutex
	values map[series]float64
	order  []series // of first use, which keeps a histogram's buckets rising
	// unfinished holds, for each run, the model calls that have no result yet.
	unfinished map[string]map[attempt]record.ModelIntent
}

// An attempt is one try at the model call at a key.
type attempt struct {
	key journal.Key
	n   int
}

// add adds n to a series. labels are names and values in turn.
func (m *metrics) add(family, suffix string, n float64, labels ...string) {
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		// Of Go's escapes, the format knows only those for a quote, a backslash and a line feed.
		pairs = append(pairs, pair[0]+"="+strconv.Quote(strings.Map(func(r rune) rune {
			if !strconv.IsPrint(r) {
				return '?'
			}
			return r
		}, pair[1])))
	}
	key := series{family, suffix, strings.Join(pairs, ",")}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[series]float64{}
	}
	if _, known := m.values[key]; !known {
		m.order = append(m.order, key)
	}
	m.values[key] += n
}

func (m *metrics) served(route string, status int, took time.Duration) {
	const histogram = "convoke_http_request_seconds"
	m.add("convoke_http_requests_total", "", 1, "route", route, "code", strconv.Itoa(status))
	for _, bound := range []float64{0.005, 0.025, 0.1, 0.5, 2.5, 10, math.Inf(1)} {
		var n float64
		if took.Seconds() <= bound {
			n = 1
		}
		m.add(histogram, "_bucket", n, "route", route, "le", strconv.FormatFloat(bound, 'g', -1, 64))
	}
	m.add(histogram, "_sum", took.Seconds(), "route", route)
	m.add(histogram, "_count", 1, "route", route)
}

// observe counts an event. This process has just encoded it, so it decodes.
func (m *metrics) observe(run string, e journal.Event) {
	switch {
	case e.Kind == journal.Ended:
		end, _ := journal.Decode[journal.Ending](e)
		m.add("convoke_runs_ended_total", "", 1, "status", string(end.Status))
	case e.Kind == journal.Asked:
		request, _ := journal.Decode[journal.Request](e)
		m.add("convoke_requests_total", "", 1, "kind", string(request.Kind))
	case e.Kind == journal.Started && e.Op == journal.Tool:
		call, _ := journal.Decode[record.ToolIntent](e)
		m.add("convoke_tool_calls_total", "", 1, "decision", string(call.Decision))
	case e.Kind == journal.Started && e.Op == journal.Model:
		m.callStarted(run, e)
	case e.Kind == journal.Finished && e.Op == journal.Model:
		m.callFinished(run, e)
	}
}

func (m *metrics) callStarted(run string, e journal.Event) {
	intent, _ := journal.Decode[record.ModelIntent](e)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unfinished == nil {
		m.unfinished = map[string]map[attempt]record.ModelIntent{}
	}
	if m.unfinished[run] == nil {
		m.unfinished[run] = map[attempt]record.ModelIntent{}
	}
	m.unfinished[run][attempt{e.Key, e.Attempt}] = intent
}

func (m *metrics) callFinished(run string, e journal.Event) {
	m.mu.Lock()
	delete(m.unfinished[run], attempt{e.Key, e.Attempt})
	m.mu.Unlock()

	call, _ := journal.Decode[record.Outcome[record.ModelResult]](e)
	var ledger journal.Ledger
	ledger.Apply(e, call)
	outcome := "ok"
	if call.Error != nil {
		outcome = string(call.Error.Kind)
	}
	m.countCall(call.Value.Model, outcome, ledger.Under("").Usage)
}

// released is called when this process stops driving a run. A call that was cut off has
// no event for its end. It costs its reservation, as it does in the run's result.
func (m *metrics) released(run string) {
	m.mu.Lock()
	lost := m.unfinished[run]
	delete(m.unfinished, run)
	m.mu.Unlock()

	for _, intent := range lost {
		m.countCall(intent.Model, "lost", journal.Usage{USD: intent.Reserved})
	}
}

func (m *metrics) countCall(name, outcome string, used journal.Usage) {
	m.add("convoke_model_usd_total", "", used.USD.Dollars(), "model", name)
	m.add("convoke_model_tokens_total", "", float64(used.InputTokens), "model", name, "kind", "input")
	m.add("convoke_model_tokens_total", "", float64(used.CachedTokens), "model", name, "kind", "cached")
	m.add("convoke_model_tokens_total", "", float64(used.OutputTokens), "model", name, "kind", "output")
	m.add("convoke_model_calls_total", "", 1, "model", name, "outcome", outcome)
}

func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request, _ caller) error {
	queued, err := s.queue.length(r.Context())
	if err != nil {
		return err
	}
	running, err := s.rt.Runs(r.Context(), journal.Query{Project: s.rt.Project().Dir(), Status: journal.StatusRunning})
	if err != nil {
		return err
	}
	heap := []runtimemetrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	runtimemetrics.Read(heap)

	s.metrics.mu.Lock()
	now := metrics{values: maps.Clone(s.metrics.values), order: slices.Clone(s.metrics.order)}
	s.metrics.mu.Unlock()
	now.add("convoke_runs_queued", "", float64(max(queued, 0)))
	now.add("convoke_runs_running", "", float64(len(running)))
	now.add("go_goroutines", "", float64(runtime.NumGoroutine()))
	now.add("go_memstats_heap_alloc_bytes", "", float64(heap[0].Value.Uint64()))

	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	for _, f := range families() {
		fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", f.name, f.help, f.kind)
		for _, key := range now.order {
			if key.family == f.name {
				fmt.Fprintf(w, "%s %g\n", strings.TrimSuffix(f.name+key.suffix+"{"+key.labels+"}", "{}"), now.values[key])
			}
		}
	}
	return nil
}
