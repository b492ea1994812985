package journal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/convoke/convoke/internal/policy/pii"
	"github.com/convoke/convoke/internal/record"
)

// A Trace is a run as a tree of spans. Building it loads no blob, and takes
// time in proportion to the events. It is for one goroutine at a time.
type Trace struct {
	Run string `json:"run"`
	// Seq is that of the last event applied.
	Seq int64 `json:"seq"`
	// Root is nil until the first event.
	Root *Span `json:"root"`
	// Audit is the decisions about tool calls, in order.
	Audit []AuditEntry `json:"audit"`
	// Traceparent is that of the run's [record.Creation].
	Traceparent string `json:"traceparent,omitempty"`

	spans   map[Key]*Span
	open    map[*Span]bool
	answers map[Key]int // by call, the place in Audit of an answer that has not been acted on
	summary Summary
	written time.Time     // when an owner last wrote
	idle    time.Duration // for which no process has driven the run
	bare    bool          // leave out previews and the audit trail
	changed []*Span
}

// NewTrace returns the trace of no events, for [Trace.Apply] or [Trace.Update] to fill.
func NewTrace(run string) *Trace {
	return &Trace{Run: run, Audit: []AuditEntry{}, spans: map[Key]*Span{}, open: map[*Span]bool{}, answers: map[Key]int{}}
}

// TraceOf folds a run's journal into its trace.
func TraceOf(ctx context.Context, s Store, run string) (*Trace, error) {
	t := NewTrace(run)
	return t, t.Update(ctx, s, nil)
}

// Span returns the span with the given key, or nil.
func (t *Trace) Span(key Key) *Span { return t.spans[key] }

// Elapsed is the [Attempt.Took] of s, with the attempt that is running counted up to now.
func (t *Trace) Elapsed(s *Span, now time.Time) time.Duration {
	if s.Status != SpanRunning {
		return s.Took
	}
	return s.Took + max(now.Sub(s.last().Start)-(t.idle-s.idle), 0)
}

// Update applies the events that are new in the store, and notices if the run's
// process is gone. If seen is not nil, it is called after each event with what
// [Trace.Apply] returned, and its error ends the update.
func (t *Trace) Update(ctx context.Context, s Store, seen func(Event, []*Span) error) error {
	for e, err := range s.Events(ctx, t.Run, t.Seq) {
		if err != nil {
			return err
		}
		changed, err := t.Apply(e)
		if err == nil && seen != nil {
			err = seen(e, changed)
		}
		if err != nil {
			return err
		}
	}
	if t.Root != nil && t.summary.Status != StatusRunning {
		return nil
	}
	index, err := Find(ctx, s, t.Run)
	switch {
	case err == nil && t.Root == nil:
		return fmt.Errorf("%w: run %s has no events", ErrDamaged, t.Run)
	case index.Status == StatusStopped:
		t.mark(SpanStopped)
	case index.Status == StatusRunning:
		t.mark(SpanRunning)
	}
	return err
}

// Apply folds in the run's next event, as stored or unpacked. It returns the
// spans that the event began or ended, in a slice that the next call reuses.
func (t *Trace) Apply(e Event) (changed []*Span, err error) {
	if (t.Root == nil) != (e.Kind == Created) {
		return nil, fmt.Errorf("%w: event %d: a run begins with its one creation", ErrDamaged, e.Seq)
	}
	t.Seq = e.Seq
	t.changed = t.changed[:0]
	if err := t.summary.Apply(e); err != nil {
		return nil, err
	}
	switch e.Kind {
	case Created:
		err = t.created(e)
	case Resumed:
		t.resumed(e)
	case Started:
		err = t.started(e)
	case Finished:
		err = t.finished(e)
	case Asked:
		err = t.asked(e)
	case Answered:
		err = t.answered(e)
	case Noted:
		err = t.noted(e)
	case Cancelled:
		t.cancelled(e)
	case Ended:
		err = t.ended(e)
	case Queued, Stalled, Alerted:
	}
	if e.Kind == Created || !e.Kind.Posted() {
		t.written = e.Time
	}
	return t.changed, err
}

func (t *Trace) created(e Event) error {
	c, err := Decode[record.Creation](e)
	t.Root = &Span{Kind: RunSpan, Name: c.Workflow, Preview: t.preview(c.Input), Files: withMaskedNames(c.Files), input: e}
	t.Traceparent = c.Traceparent
	t.spans[""] = t.Root
	t.begin(t.Root, e.Time)
	return err
}

func (t *Trace) resumed(e Event) {
	t.endAll(t.written, SpanLost, func(s *Span) bool { return !s.Kind.Frame() && s.Kind != RequestSpan })
	if e.BeginsRollback() {
		t.endAll(t.written, SpanCancelled, func(s *Span) bool { return s != t.Root })
	}
	t.idle += max(e.Time.Sub(t.written), 0)
	if t.summary.Status == StatusRunning && !t.open[t.Root] {
		t.begin(t.Root, e.Time)
	}
	t.mark(SpanRunning)
}

func (t *Trace) cancelled(e Event) {
	t.idle += max(e.Time.Sub(t.written), 0)
	t.endAll(e.Time, SpanCancelled, func(s *Span) bool { return s.Kind != ToolSpan })
	// A call that is under way may still finish, and must then show as what it was.
	for call := range t.open {
		call.setStatus(SpanCancelled)
		call.End = e.Time
		call.last().End = e.Time
	}
	t.Root.Status = SpanCancelled
}

func (t *Trace) ended(e Event) error {
	end, err := Decode[Ending](e)
	t.Root.output = e
	t.Root.Verdict = t.summary.Verdict
	if t.summary.Status == StatusWaiting {
		t.mark(SpanWaiting)
		return err
	}
	left := SpanLost
	if t.summary.Status == StatusCancelled {
		left = SpanCancelled
	}
	// A run that failed keeps its open requests.
	t.endAll(e.Time, left, func(s *Span) bool { return s != t.Root && (s.Kind != RequestSpan || t.summary.Status.Final()) })
	t.Root.Preview = cmp.Or(t.preview(end.Output), t.Root.Preview)
	t.end(t.Root, e.Time, SpanStatus(t.summary.Status), end.Error)
	return err
}

// mark gives a status to all open work. A request waits regardless.
func (t *Trace) mark(status SpanStatus) {
	for s := range t.open {
		if s.Kind != RequestSpan {
			s.setStatus(status)
		}
	}
}

// span returns the span at key, which it adds if need be.
func (t *Trace) span(kind SpanKind, key Key, at time.Time) *Span {
	parent := t.frameAround(key, at)
	if s := t.spans[key]; s != nil {
		return s
	}
	return t.add(parent, kind, key)
}

func (t *Trace) add(parent *Span, kind SpanKind, key Key) *Span {
	s := &Span{Key: key, Parent: parent.Key, Kind: kind, Agent: parent.Agent, Round: parent.Round, parent: parent}
	t.spans[key] = s
	parent.Children = append(parent.Children, s)
	return s
}

// frameAround returns the nearest open frame around key. An undo thus belongs
// to its saga, and not to the finished step that made the call.
//
// The journal has no event for the start of a round, so a round opens here.
func (t *Trace) frameAround(key Key, at time.Time) *Span {
	for ; key != ""; key = key.Parent() {
		s := t.spans[key.Parent()]
		if s == nil || !s.Kind.Frame() || !t.open[s] {
			continue
		}
		n, isRound := key.Number(record.RoundSeries)
		if !isRound || s.Step != "verify" && s.Step != "loop" {
			return s
		}
		t.end(s.round, at, SpanDone, nil)
		s.round = t.spans[key]
		if s.round == nil {
			s.round = t.add(s, RoundSpan, key)
			s.round.Name = "round " + strconv.Itoa(n)
			s.round.Round = n
		}
		t.begin(s.round, at)
		return s.round
	}
	return t.Root
}

// begin opens another attempt at s.
func (t *Trace) begin(s *Span, at time.Time) {
	t.end(s, at, SpanLost, nil)
	s.N++
	if s.N == 1 {
		s.Start = at
	}
	s.Attempts = append(s.Attempts, Attempt{N: s.N, Start: at})
	s.End = time.Time{}
	s.Error = nil
	s.output = Event{}
	s.idle = t.idle
	s.setStatus(SpanRunning)
	t.open[s] = true
	t.changed = append(t.changed, s)
}

// end closes the attempt at s, if one is open.
func (t *Trace) end(s *Span, at time.Time, status SpanStatus, f *Failure) {
	if !t.open[s] {
		return
	}
	t.end(s.round, at, status, nil)
	a := s.last()
	a.End = at
	a.Took = max(at.Sub(a.Start), 0)
	if s.Kind != RequestSpan {
		a.Took = max(a.Took-(t.idle-s.idle), 0)
	}
	if f != nil {
		a.Error = &Failure{Kind: f.Kind, Step: f.Step, Agent: f.Agent, Message: pii.MaskStored(f.Message)}
		a.stored = f
	}
	s.End = at
	s.Took += a.Took
	s.Error = a.Error
	s.setStatus(status)
	delete(t.open, s)
	if len(t.changed) == 0 || t.changed[len(t.changed)-1] != s {
		t.changed = append(t.changed, s)
	}
}

// endAll ends the open spans that are chosen, inner ones first.
func (t *Trace) endAll(at time.Time, status SpanStatus, chosen func(*Span) bool) {
	var spans []*Span
	for s := range t.open {
		if chosen(s) {
			spans = append(spans, s)
		}
	}
	slices.SortFunc(spans, func(a, b *Span) int { return cmp.Compare(b.Key, a.Key) })
	for _, s := range spans {
		t.end(s, at, status, nil)
	}
}
