package durable

import (
	"context"
	"time"
)

// Slots bound how many effects are under way at once. A nil Slots has no bound.
// A branch must not hold one while it may [Ask].
type Slots chan struct{}

// NewSlots returns n slots, or no bound if n is zero.
func NewSlots(n int) Slots {
	if n <= 0 {
		return nil
	}
	return make(Slots, n)
}

// Take waits for a slot.
func (s Slots) Take(ctx context.Context) error {
	if s == nil {
		return nil
	}
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Give returns a slot.
func (s Slots) Give() {
	if s != nil {
		<-s
	}
}

// Sleep waits for d, and reports whether ctx lasted that long.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return ctx.Err() == nil
	}
	t := time.NewTimer(d)
	defer t.Stop()
	select {
	case <-t.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
