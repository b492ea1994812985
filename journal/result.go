package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/model"
)

// A Result is where a run stands, and what it has to show.
type Result struct {
	Run      string `json:"run"`
	Workflow string `json:"workflow"`
	Status   Status `json:"status"`
	// Output is the run's value. A run that waits or failed inside verify has
	// the review so far.
	Output json.RawMessage `json:"output"`
	// Requests are the open ones.
	Requests []Request `json:"requests"`
	// Error is why the run failed or, if it is stopped, why a server could not drive it.
	Error *Failure `json:"error"`
	Usage Usage    `json:"usage"`
	// Warnings say what the output lacks: an optional step that failed, an
	// agent that was cut short, a write that could not be undone, a review of
	// the edits of a run that failed or was cancelled, the outcome of a write
	// that a cancellation cut off.
	Warnings []string `json:"warnings,omitempty"`
	// Edited says that the run has edits which can be applied.
	Edited bool `json:"edited,omitempty"`

	// Workspace is the run's files as a process last left them, if it uses any.
	Workspace *record.Snapshot `json:"-"`
	// Budget is the run's limit, as last raised.
	Budget model.USD `json:"-"`
	// Elapsed is how long processes have driven the run.
	Elapsed time.Duration `json:"-"`
}

// Decode stores the output of a run that is done in v, as [json.Unmarshal]
// does. For any other run it returns why there is none.
func (r Result) Decode(v any) error {
	switch {
	case r.Error != nil && r.Status == StatusStopped:
		return fmt.Errorf("run %s is stopped: %w", r.Run, r.Error)
	case r.Error != nil:
		return fmt.Errorf("run %s failed: %w", r.Run, r.Error)
	case r.Status != StatusDone:
		return fmt.Errorf("run %s is %s", r.Run, r.Status)
	case r.Output == nil:
		return nil
	}
	return json.Unmarshal(r.Output, v)
}

// Find returns the summary of one run.
func Find(ctx context.Context, s Store, run string) (Summary, error) {
	found, err := s.Runs(ctx, Query{Run: run, Limit: 1})
	if err != nil {
		return Summary{}, err
	}
	if run == "" || len(found) == 0 {
		return Summary{}, fmt.Errorf("run %q: %w", run, ErrNotFound)
	}
	return found[0], nil
}

// ResultOf folds a run's journal into its result. It loads no message, and no work
// that an ending has summed up.
func ResultOf(ctx context.Context, s Store, run string) (Result, error) {
	var outline []Event
	for e, err := range s.Outline(ctx, run) {
		if err != nil {
			return Result{}, err
		}
		outline = append(outline, e)
	}
	f := resultFold{Result: Result{Run: run, Requests: []Request{}}, open: map[string]int{}}
	settled := summedUp(outline)
	for _, e := range outline[:settled] {
		if err := f.read(ctx, s, e); err != nil {
			return Result{}, err
		}
	}
	ownerless := true
	if settled == 0 || settled < len(outline) || f.summary.Status == StatusRunning {
		var err error
		if ownerless, err = f.readOn(ctx, s); err != nil {
			return Result{}, err
		}
	}
	f.finish(ownerless)
	if f.worked {
		used, err := usageAfter(ctx, s, run, f.ended)
		if err != nil {
			return Result{}, err
		}
		f.Usage = f.Usage.Plus(used)
	}
	if f.Status == StatusCancelled {
		doubts, err := looseEndsOf(ctx, s, run)
		if err != nil {
			return Result{}, err
		}
		f.Warnings = append(f.Warnings, doubts...)
	}
	return f.Result, nil
}

// summedUp returns the length of the start of an outline in which every process that took
// the run has ended it. What follows is under way, or has work that a crash cut off.
func summedUp(outline []Event) int {
	taken := -1
	for i, e := range outline {
		switch {
		case e.Kind == Resumed && taken >= 0:
			return taken
		case e.Kind == Resumed:
			taken = i
		case e.Kind == Ended:
			taken = -1
		}
	}
	if taken >= 0 {
		return taken
	}
	return len(outline)
}

// usageAfter adds up the work that follows the event seq. It is a pass of its own
// so that no work is decoded, or kept in memory, which an ending has counted already.
func usageAfter(ctx context.Context, s Store, run string, seq int64) (Usage, error) {
	var ledger Ledger
	for e, err := range s.Events(ctx, run, seq) {
		if err != nil {
			return Usage{}, err
		}
		payload, err := e.Payload()
		if err != nil {
			return Usage{}, err
		}
		ledger.Apply(e, payload)
	}
	return ledger.Under("").Usage, nil
}

type resultFold struct {
	Result
	summary Summary
	open    map[string]int // the place in Requests of each that is open
	start   *record.Snapshot
	driven  time.Time // when the present owner last wrote, if there is one
	// reviewed is the tree that a round of verify last read.
	reviewed string
	// rollingBack says that a rollback has begun, and rollbackCut that a cancellation has followed.
	rollingBack, rollbackCut bool
	// ended is the Seq of the last ending, and worked says that work has followed it.
	ended  int64
	worked bool
	last   int64 // the Seq of the last event that was read
}

// readOn folds all events that have not been read, and reports whether the run lacks an owner.
func (f *resultFold) readOn(ctx context.Context, s Store) (ownerless bool, err error) {
	// Ownership is read first: if the run ends meanwhile, its events say so.
	index, err := Find(ctx, s, f.Run)
	if err != nil {
		return false, err
	}
	for e, err := range s.Events(ctx, f.Run, f.last) {
		if err == nil {
			err = f.read(ctx, s, e)
		}
		if err != nil {
			return false, err
		}
	}
	return index.Status != StatusRunning, nil
}

// read folds a stored event, with its long texts if the result shows them.
func (f *resultFold) read(ctx context.Context, s Store, e Event) (err error) {
	f.last = e.Seq
	if e.Kind == Asked || e.Kind == Ended || e.Kind == Noted && e.Key.Base() == string(record.NoteGap) {
		e, err = e.Unpack(ctx, s, f.Run)
	}
	if err != nil {
		return err
	}
	return f.apply(e)
}

func (f *resultFold) apply(e Event) error {
	// Parallel branches store their events slightly out of the order of their times.
	if e.Kind != Resumed && !e.Kind.Posted() && !f.driven.IsZero() && e.Time.After(f.driven) {
		f.Elapsed += e.Time.Sub(f.driven)
		f.driven = e.Time
	}
	c, end, err := f.summary.apply(e)
	if err != nil {
		return err
	}
	switch e.Kind {
	case Created:
		f.Budget = c.Budget
		f.start = c.Workspace
		f.Workspace = c.Workspace
	case Queued:
		if f.summary.Status == StatusRunning {
			f.Error = nil
		}
	case Resumed:
		f.driven = e.Time
		f.Error = nil
		if e.BeginsRollback() {
			clear(f.open)
			f.rollingBack = true
			f.rollbackCut = false
		}
	case Started, Finished:
		f.worked = true
	case Asked:
		r, err := Decode[Request](e)
		f.open[r.ID] = len(f.Requests)
		f.Requests = append(f.Requests, r)
		return err
	case Answered:
		return f.answered(e)
	case Ended:
		f.Output = end.Output
		f.Error = end.Error
		f.Usage = end.Usage
		if end.Workspace != nil && f.start != nil {
			f.Edited = end.Workspace.Tree != f.start.Tree && (f.Edited || *end.Workspace != *f.Workspace)
			f.Workspace = end.Workspace
		}
		f.ended = e.Seq
		f.worked = false
		f.driven = time.Time{}
	case Noted:
		n, err := Decode[record.Note](e)
		f.Edited = f.Edited && n.Kind != record.NoteApplied
		f.reviewed = cmp.Or(n.Tree, f.reviewed)
		if n.Kind == record.NoteGap {
			f.Warnings = append(f.Warnings, n.Message)
		}
		return err
	case Cancelled:
		f.rollbackCut = f.rollingBack
	case Stalled, Alerted:
	}
	return nil
}

func (f *resultFold) answered(e Event) error {
	a, err := Decode[Answer](e)
	i, isOpen := f.open[a.Request]
	if err != nil || !isOpen {
		return err
	}
	if r := f.Requests[i]; r.Kind == Budget && r.Context.Step == "" && a.Option == OptionRaise {
		f.Budget, err = model.ParseUSD(a.Text)
	}
	delete(f.open, a.Request)
	return err
}

func (f *resultFold) finish(ownerless bool) {
	f.Workflow = f.summary.Workflow
	f.Status = f.summary.Status
	if f.Status == StatusRunning && ownerless {
		f.Status = StatusStopped
	}
	f.Requests = slices.DeleteFunc(f.Requests, func(r Request) bool {
		_, isOpen := f.open[r.ID]
		return !isOpen || f.Status.Final()
	})
	if f.Status == StatusStopped && f.summary.Stalled != "" {
		f.Error = &Failure{Kind: FailStalled, Message: f.summary.Stalled}
	}
	if f.rollbackCut {
		f.Error = &Failure{Kind: FailStopped, Message: "the rollback was cancelled, so some writes may still stand\n  Roll the run back again to undo them."}
	}
	if f.Status == StatusRunning && !f.driven.IsZero() { // a call may be under way
		f.Elapsed += max(time.Since(f.driven), 0)
	}
	if f.Edited && (f.Status == StatusCancelled || f.Status == StatusFailed) && f.Workspace.Tree != f.reviewed {
		f.Warnings = append(f.Warnings, "Nobody has reviewed the run's last edits. Read them before you apply them.")
	}
}
