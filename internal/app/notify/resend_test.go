package notify

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/convoke/convoke/journal"
)

// nextProcess is a command that drives no run.
func (r *rig) nextProcess() { r.process(func(context.Context) {}) }

// killedBeforeSending drives the run in a process that never gets to send anything.
func (r *rig) killedBeforeSending() journal.Result {
	r.t.Helper()
	r.notifier = nil
	res, err := r.Resume(r.t.Context(), "r1")
	if err != nil {
		r.t.Fatal(err)
	}
	return res
}

func (r *rig) sent(path string, want ...string) {
	r.t.Helper()
	var events []string
	for _, a := range bodies[alert](r, path) {
		events = append(events, a.Event)
	}
	if !slices.Equal(events, want) {
		r.t.Fatalf("%s got %q, want %q", path, events, want)
	}
}

const oneHook = "alerts: [{to: webhook, url: SINK/hook}]"

func TestTheNextProcessSendsWhatAKilledOneLeftUnsent(t *testing.T) {
	for event, workflow := range map[string]string{"request": asking, "failed": `steps: [{value: "${{ 1 / 0 }}"}]`} {
		r := newRig(t, map[string]string{"workflows/job.yaml": workflow, "config.yaml": oneHook}, nil, nil, nil)
		before := r.killedBeforeSending()
		r.nextProcess()
		r.nextProcess()
		r.sent("/hook", event)
		if after, err := r.Result(t.Context(), "r1"); err != nil || after.Status != before.Status || after.Elapsed != before.Elapsed {
			t.Errorf("the delivery changed the run from %+v to %+v: %v", before, after, err)
		}
	}
}

func TestAResumeSendsAnUnsentAlertOnce(t *testing.T) {
	r := newRig(t, map[string]string{"workflows/job.yaml": asking, "config.yaml": oneHook}, nil, nil, nil)
	r.killedBeforeSending()
	r.resume(journal.StatusWaiting)
	r.sent("/hook", "request")
}

func TestNobodyIsToldOfARequestThatIsAnsweredAlready(t *testing.T) {
	r := newRig(t, map[string]string{"workflows/job.yaml": asking, "config.yaml": oneHook}, nil, nil, nil)
	if _, err := r.Answer(t.Context(), journal.Answer{Request: r.killedBeforeSending().Requests[0].ID, Option: "yes"}); err != nil {
		t.Fatal(err)
	}
	r.resume(journal.StatusDone)
	r.sent("/hook")
}

func TestOnlyTheSinksThatMissedAnAlertGetItLater(t *testing.T) {
	var up atomic.Bool
	r := newRig(t, map[string]string{"workflows/job.yaml": asking, "config.yaml": `alerts:
  - {to: webhook, url: SINK/well}
  - {to: webhook, url: SINK/down}
  - {to: webhook, url: SINK/refusing}
  - {to: webhook, url_env: LATE_URL}
  - {to: webhook, url_env: TYPO_URL}`}, map[string]string{"SET_LATER": "SINK/late", "TYPO_URL": "'http://typo'", "MENDED": "SINK/typo"}, nil, func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/refusing" {
			w.WriteHeader(http.StatusBadRequest)
		} else if req.URL.Path == "/down" && !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	r.resume(journal.StatusWaiting)
	failed := len(bodies[alert](r, "/down"))
	up.Store(true)
	r.env["LATE_URL"] = r.env["SET_LATER"]
	r.env["TYPO_URL"] = r.env["MENDED"]
	r.nextProcess()
	r.nextProcess()
	for _, path := range []string{"/well", "/refusing", "/late", "/typo"} {
		r.sent(path, "request")
	}
	attempts := bodies[alert](r, "/down")
	if len(attempts) != failed+1 || attempts[failed].ID != attempts[0].ID {
		t.Errorf("after %d attempts that failed, the sink got %+v", failed, attempts)
	}
}

func TestAProcessThatLastsWarnsAgainWhileAlertsFail(t *testing.T) {
	r := newRig(t, map[string]string{"workflows/job.yaml": asking, "config.yaml": "alerts: [{to: webhook, url_env: UNSET_URL}]"}, nil, nil, nil)
	r.killedBeforeSending()
	raised := time.Now()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(raised)) // the bubble's clock starts in 2000
		var warnings atomic.Int64
		n := New(t.Context(), r.Runtime, r.getenv, func(error) { warnings.Add(1) })
		defer n.Close()
		for want := int64(1); want <= 3; want++ {
			synctest.Wait()
			if got := warnings.Load(); got != want {
				t.Fatalf("%d warnings after %d tries", got, want)
			}
			time.Sleep(catchUpEvery)
		}
	})
}
