package notify

import (
	"context"
	"sync"
	"time"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// keepIndex is how long an index serves before its memory is given back.
const keepIndex = time.Minute

// An index holds what alerts need from one run's journal. A batch raises thousands
// of them, and each reads only the events that came after the last one looked.
type index struct {
	run string

	mu    sync.Mutex
	seen  int64 // the Seq of the last event read
	steps map[journal.Key]bool
	// deliveries holds the sum of those that are recorded for each subject.
	deliveries map[string]record.Delivery
}

func (n *Notifier) indexOf(s journal.Summary) *index {
	key := [2]any{s.Run, s.Created.UnixMicro()} // an id can be used again after a prune
	x, found := n.indexes.LoadOrStore(key, &index{run: s.Run, steps: map[journal.Key]bool{}, deliveries: map[string]record.Delivery{}})
	if !found {
		time.AfterFunc(keepIndex, func() { n.indexes.Delete(key) })
	}
	return x.(*index)
}

// about returns the step around e, and how far its alert has got. With an error,
// it says what it knows from the events that it could read.
func (x *index) about(ctx context.Context, store journal.Store, e journal.Event) (step journal.Key, earlier record.Delivery, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	err = x.update(ctx, store)
	step = e.Key.Parent()
	for step != "" && !x.steps[step] {
		step = step.Parent()
	}
	return step, x.deliveries[e.AlertSubject()], err
}

func (x *index) update(ctx context.Context, store journal.Store) error {
	for e, err := range store.Events(ctx, x.run, x.seen) {
		if err != nil {
			return err
		}
		x.seen = e.Seq
		if e.Op == journal.Step {
			x.steps[e.Key] = true
		}
		if e.Kind == journal.Alerted {
			d, _ := journal.Decode[record.Delivery](e) // one that cannot be read has delivered nothing
			sum := x.deliveries[d.Subject]
			sum.Sinks = append(sum.Sinks, d.Sinks...)
			sum.Done = sum.Done || d.Done
			x.deliveries[d.Subject] = sum
		}
	}
	return nil
}
