package notify

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/convoke/convoke/journal"
)

// pollEvery is how often a follower reads its run's journal.
const pollEvery = time.Second

var errReleased = errors.New("the process has released the run")

// A follower exports a span for each attempt that ends while this process has
// the run. Ids follow from the journal alone, so every process agrees on them,
// and a parent can be sent by a later process than its child.
type follower struct {
	*telemetry
	store journal.Store
	trace *journal.Trace
	// resumed is the time of the event with which this process took the run.
	resumed time.Time
	ours    bool
	due     []attempt
	ended   map[*journal.Span]int // attempts that are due, sent, or another's to send
	// outside is the context of whoever started the run, and root that of the run.
	outside, root trace.SpanContext
}

type attempt struct {
	span *journal.Span
	journal.Attempt
}

// follow returns once the run is released, or has been read after closing.
func (t *telemetry) follow(ctx context.Context, store journal.Store, run string, resumed time.Time, closing <-chan struct{}) error {
	f := &follower{telemetry: t, store: store, trace: journal.NewTrace(run), resumed: resumed, ended: map[*journal.Span]int{}}
	tick := time.NewTicker(pollEvery)
	defer tick.Stop()
	for last := false; !last; {
		// A run that was found without a process is read once more, for its last events.
		last = f.trace.Root != nil && f.trace.Root.Status == journal.SpanStopped
		select {
		case <-tick.C:
		case <-closing:
			last = true
		}
		err := f.trace.Update(ctx, store, func(e journal.Event, changed []*journal.Span) error { return f.see(ctx, e, changed) })
		if errors.Is(err, errReleased) {
			break
		} else if err != nil {
			return fmt.Errorf("spans of run %s were not exported: %w", run, err)
		}
	}
	return nil
}

func (f *follower) see(ctx context.Context, e journal.Event, changed []*journal.Span) error {
	if e.Kind == journal.Resumed && f.ours {
		return errReleased
	}
	f.ours = f.ours || e.Kind == journal.Resumed && e.Time.Equal(f.resumed)
	for _, s := range changed {
		for ; f.ended[s] < len(s.Attempts) && !s.Attempts[f.ended[s]].End.IsZero(); f.ended[s]++ {
			f.due = append(f.due, attempt{s, s.Attempts[f.ended[s]]})
		}
	}
	// An answer to a run that had no process is left for the next one to send.
	if !f.ours && e.Kind == journal.Answered {
		return nil
	}
	for i := 0; f.ours && i < len(f.due); i++ {
		if err := f.export(ctx, f.due[i]); err != nil {
			return err
		}
	}
	f.due = f.due[:0]
	if f.ours && e.Kind == journal.Ended {
		return errReleased
	}
	return nil
}

func (f *follower) export(ctx context.Context, a attempt) error {
	if !f.root.IsValid() {
		f.findRoot(ctx)
	}
	parent := f.outside
	if a.span != f.trace.Root {
		around := f.trace.Span(a.span.Parent)
		later := slices.IndexFunc(around.Attempts, func(p journal.Attempt) bool { return p.Start.After(a.Start) })
		if later < 0 {
			later = len(around.Attempts)
		}
		parent = f.contextOf(around.Key, max(later, 1))
	}
	name, kind, attributes := describe(f.trace.Run, a)
	_, span := f.tracer.Start(f.withIDs(ctx, parent, a.span.Key, a.N), name,
		trace.WithTimestamp(a.Start), trace.WithSpanKind(kind), trace.WithAttributes(attributes...))
	defer span.End(trace.WithTimestamp(a.End))
	if a.Error != nil && f.content {
		span.SetStatus(codes.Error, a.Error.Message)
	} else if failure := errorType(a); failure != "" {
		span.SetStatus(codes.Error, failure)
	}
	if !f.content || !span.IsRecording() {
		return nil
	}
	d, err := f.trace.Detail(ctx, f.store, a.span)
	span.SetAttributes(contentOf(a.span, d)...)
	return err
}

// findRoot settles the trace's id, and asks the sampler once for the whole run
// by starting a span that is never ended, and so never sent.
func (f *follower) findRoot(ctx context.Context) {
	header := propagation.MapCarrier{"traceparent": f.trace.Traceparent}
	f.outside = trace.SpanContextFromContext(propagation.TraceContext{}.Extract(ctx, header))
	f.root = f.root.WithTraceID(trace.TraceID(f.digest("", 0)))
	_, probe := f.tracer.Start(f.withIDs(ctx, f.outside, "", 1), "")
	f.root = probe.SpanContext()
}

func (f *follower) withIDs(ctx context.Context, parent trace.SpanContext, key journal.Key, n int) context.Context {
	return context.WithValue(trace.ContextWithSpanContext(ctx, parent), derivedIDs{}, f.contextOf(key, n))
}

func (f *follower) contextOf(key journal.Key, n int) trace.SpanContext {
	return f.root.WithSpanID(trace.SpanID(f.digest(key, n)))
}

// digest includes the time of creation, since two stores can use one run id.
func (f *follower) digest(key journal.Key, n int) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%d\n%s\n%d", f.trace.Run, f.trace.Root.Start.UnixMicro(), key, n))
	return sum[:]
}
