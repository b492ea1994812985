package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/journal"
)

const (
	// maxUnsent bounds the alerts that wait for sinks which are down.
	maxUnsent = 1024
	// recentRuns is how many runs that are done are searched for unsent results.
	recentRuns = 1000
	// catchUpEvery is how often a process that lasts looks for unsent alerts.
	catchUpEvery = 2 * time.Minute
)

// raise sends the alert about e in the background, unless this process is at it already.
func (n *Notifier) raise(run, event string, e journal.Event) {
	id := alertID(run, event, e)
	if _, busy := n.sending.LoadOrStore(id, true); busy {
		return
	}
	n.work.Go(func() {
		defer n.sending.Delete(id)
		if !n.mayBeWanted(run, event) {
			return
		}
		select {
		case n.unsent <- struct{}{}:
			defer func() { <-n.unsent }()
			n.report(n.send(run, event, e))
		default:
			n.report(fmt.Errorf("%d alerts are under way, so new ones are dropped, or wait if they are about a request or a failure", maxUnsent))
		}
	})
}

// mayBeWanted reports whether there could be anything to send or to record. A batch
// raises thousands of requests at once, and those share one look at the store.
func (n *Notifier) mayBeWanted(run, event string) bool {
	wanted, _, _ := n.lookups.Do(run+"\n"+event, func() (any, error) {
		summary, err := journal.Find(n.ctx, n.runs.Store(), run)
		switch {
		case err != nil:
			return true, nil //nolint:nilerr // send reports it
		case event == eventDone:
			return summary.DoneAlert, nil
		case summary.Alerts:
			return true, nil
		}
		sinks, err := n.runs.Sinks(n.ctx, run, event)
		return err != nil || len(sinks) > 0, nil //nolint:nilerr // send reports it
	})
	return wanted.(bool)
}

// send delivers an alert to the sinks that lack it, and records how far that got.
func (n *Notifier) send(run, event string, e journal.Event) error {
	summary, err := journal.Find(n.ctx, n.runs.Store(), run)
	if err != nil {
		return err
	}
	sinks, sinksErr := n.sinks(run, event)
	n.report(sinksErr)
	delivery := record.Delivery{Subject: e.AlertSubject()}
	tracked := summary.Alerts && delivery.Subject != ""
	if len(sinks) == 0 && !tracked {
		return nil
	}
	a, err := alertOf(run, event, e)
	if err != nil {
		return err
	}
	a.Workflow = summary.Workflow
	a.Link = a.link(n.console)
	step, earlier, err := n.indexOf(summary).about(n.ctx, n.runs.Store(), e)
	n.report(err) // better an alert that lacks its step, or comes twice, than none
	a.Step = cmp.Or(a.Step, step)
	if earlier.Done {
		return nil
	}
	sinks = slices.DeleteFunc(sinks, func(s engine.Sink) bool { return slices.Contains(earlier.Sinks, sinkName(s)) })
	delivery.Sinks = n.deliverToAll(sinks, a)
	delivery.Done = sinksErr == nil && len(delivery.Sinks) == len(sinks)
	if !tracked || len(delivery.Sinks) == 0 && !delivery.Done {
		return nil
	}
	return n.record(run, delivery)
}

// sinks returns where an alert goes. Finding that out reads the run's input, so
// alerts that are raised together share one look.
func (n *Notifier) sinks(run, event string) ([]engine.Sink, error) {
	sinks, err, _ := n.lookups.Do("sinks\n"+run+"\n"+event, func() (any, error) { return n.runs.Sinks(n.ctx, run, event) })
	return slices.Clone(sinks.([]engine.Sink)), err
}

// deliverToAll sends to each sink at its own pace. It names those that took the
// alert, or that refused it in a way that no further attempt would cure.
func (n *Notifier) deliverToAll(sinks []engine.Sink, a alert) []string {
	names := make([]string, len(sinks))
	var sending sync.WaitGroup
	for i, sink := range sinks {
		sending.Go(func() {
			settled, err := n.deliver(sink, a)
			n.report(err)
			if settled {
				names[i] = sinkName(sink)
			}
		})
	}
	sending.Wait()
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// sinkName tells sinks apart in the journal, which must not hold their URLs or keys.
func sinkName(s engine.Sink) string {
	return s.To + "-" + digest.Of([]byte(s.URL + "\n" + s.Key))[:6]
}

func (n *Notifier) record(run string, d record.Delivery) error {
	e, err := journal.NewEvent(journal.Alerted, d)
	if err == nil {
		// What was delivered is recorded even after the grace is over.
		err = n.runs.Store().Post(context.WithoutCancel(n.ctx), run, e)
	}
	if err == nil || errors.Is(err, journal.ErrNotFound) {
		return nil // a run that is deleted has no alert left to send
	}
	return fmt.Errorf("an alert of run %s may be sent again, as its delivery was not recorded: %w", run, err)
}

// catchUp sends the project's unsent alerts at once, and then every so often
// until the notifier closes.
func (n *Notifier) catchUp() {
	tick := time.NewTicker(catchUpEvery)
	defer tick.Stop()
	before := time.Now()
	for {
		n.report(n.resendAll(before))
		select {
		case <-n.closing:
			return
		case <-tick.C:
			// A server runs for weeks, and its log must show each outage, not only the first.
			n.warned.Clear()
			before = time.Now().Add(-catchUpEvery) // a newer one is left to the process that raised it
		}
	}
}

// resendAll raises the unsent alerts that the project's runs had before some time.
func (n *Notifier) resendAll(before time.Time) error {
	p, err := n.runs.CurrentProject(n.ctx) // a server's project may gain alerts at any time
	if err != nil {
		return fmt.Errorf("looking for unsent alerts: %w", err)
	}
	dir := p.Dir()
	if _, shared := n.runs.Store().(journal.Remote); shared {
		dir = "" // it has another path on each machine
	}
	if p.HasAlerts() {
		n.report(n.resend(journal.Query{Project: dir, Asking: true}, before))
		n.report(n.resend(journal.Query{Project: dir, Status: journal.StatusFailed}, before))
		n.report(n.resend(journal.Query{Project: dir, Status: journal.StatusStopped}, before))
	}
	if p.HasDoneAlert() {
		n.report(n.resend(journal.Query{Project: dir, Status: journal.StatusDone, Limit: recentRuns}, before))
	}
	return nil
}

// resend raises the unsent alerts that the runs of q had before some time.
func (n *Notifier) resend(q journal.Query, before time.Time) error {
	store := n.runs.Store()
	runs, err := store.Runs(n.ctx, q)
	if err != nil {
		return fmt.Errorf("looking for unsent alerts: %w", err)
	}
	for _, run := range runs {
		if len(run.UnsentAlerts) == 0 {
			continue
		}
		for e, err := range store.Outline(n.ctx, run.Run) {
			if err == nil && e.Time.Before(before) && slices.Contains(run.UnsentAlerts, e.AlertSubject()) {
				e, err = e.Unpack(n.ctx, store, run.Run)
				if err == nil {
					n.raise(run.Run, eventOf(e), e)
				}
			}
			if err != nil {
				n.report(fmt.Errorf("looking for the unsent alerts of run %s: %w", run.Run, err))
				break
			}
		}
	}
	return nil
}
