package engine

import (
	"context"
	"errors"
	"strings"

	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/journal"
)

// maxStallReason is the size in bytes of the longest reason that is recorded.
const maxStallReason = 4000

// recordStall stores why a run from a queue could not be driven. Nobody reads that
// error otherwise, and it may have arisen on another machine than the one that is
// asked about the run. A queue tries again and again, so a repeat is left out.
//
// [Options.Watch] is given the event that begins a stall, and none that only changes its reason.
func (rt *Runtime) recordStall(ctx context.Context, run string, cause error) error {
	reason := secrets.New(secrets.Options{}).Text(cause.Error())
	reason = text.Head(strings.ReplaceAll(reason, "\x00", ""), maxStallReason) // a NUL would start a reference
	found, err := journal.Find(ctx, rt.store, run)
	if err != nil || found.Stalled == reason {
		return err
	}
	e, err := journal.NewEvent(journal.Stalled, record.Stall{Reason: reason})
	if err != nil {
		return err
	}
	err = rt.store.Post(ctx, run, e)
	if errors.Is(err, journal.ErrFinal) {
		return nil
	}
	if err == nil && found.Stalled == "" && rt.opts.Watch != nil {
		rt.opts.Watch(run, e)
	}
	return err
}
