package notify

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

const (
	// sealKey stalls every run while it holds something that is no key.
	sealKey = "CONVOKE_SEAL_KEY"

	twoHooks = `alerts:
  - {to: webhook, url: SINK/failures, on: [failed]}
  - {to: webhook, url: SINK/requests, on: [request]}`
)

func newStalledRig(t *testing.T) *rig {
	r := newRig(t, map[string]string{"workflows/job.yaml": "steps: [{value: 1}]", "config.yaml": twoHooks}, nil, nil, nil)
	r.env[sealKey] = "no key"
	return r
}

// stall tries the run as a server or a worker does.
func (r *rig) stall(ctx context.Context) {
	r.t.Helper()
	if _, err := r.Resume(ctx, "r1", engine.FromQueue); !errors.As(err, new(*engine.RefusedError)) {
		r.t.Fatalf("the run has not stalled: %v", err)
	}
}

func TestAStallAlertsThoseWhoListenForFailures(t *testing.T) {
	r := newStalledRig(t)
	r.process(r.stall)
	r.sent("/failures", "failed")
	r.sent("/requests")
	a := bodies[alert](r, "/failures")[0]
	if a.Kind != "stalled" || !strings.Contains(a.Reason, sealKey) || a.headline() != "job cannot go on (run r1)" {
		t.Errorf("%s: %+v", a.headline(), a)
	}
}

func TestAStallAlertsOnceHoweverOftenItsRunIsTried(t *testing.T) {
	r := newStalledRig(t)
	r.process(r.stall)
	r.process(r.stall)
	r.sent("/failures", "failed")

	// A person resumes it through the server, and it stalls again.
	if err := r.Queue(t.Context(), "r1", record.Queuing{Retry: true}); err != nil {
		t.Fatal(err)
	}
	r.process(r.stall)
	r.sent("/failures", "failed", "failed")
	if both := bodies[alert](r, "/failures"); both[0].ID == both[1].ID {
		t.Errorf("two stalls share the id %s", both[0].ID)
	}
}

func TestTheNextProcessAlertsOfAStallThatAKilledOneRecorded(t *testing.T) {
	r := newStalledRig(t)
	r.stall(t.Context())
	r.nextProcess()
	r.nextProcess()
	r.sent("/failures", "failed")
}

func TestNobodyIsToldOfAStallThatIsOver(t *testing.T) {
	r := newStalledRig(t)
	r.stall(t.Context())
	delete(r.env, sealKey)
	r.killedBeforeSending()
	r.nextProcess()
	r.sent("/failures")

	r = newStalledRig(t)
	r.stall(t.Context())
	if err := r.Queue(t.Context(), "r1", record.Queuing{Retry: true}); err != nil {
		t.Fatal(err)
	}
	r.nextProcess()
	r.sent("/failures")
	if run, err := journal.Find(t.Context(), r.Store(), "r1"); err != nil || len(run.UnsentAlerts) > 0 {
		t.Errorf("%q is still due: %v", run.UnsentAlerts, err)
	}
}

// A folderRig is a rig whose project is on disk, so that it can be edited as a server runs.
type folderRig struct {
	*rig
	dir string
}

const hookFromVariable = "alerts: [{to: webhook, url_env: HOOK_URL}]"

// newFolderRig opens the runtime before its project has alerts, as a server may have done.
func newFolderRig(t *testing.T) folderRig {
	env := map[string]string{"HOOK_URL": "SINK/hook", "XDG_STATE_HOME": t.TempDir(), "PATH": os.Getenv("PATH")}
	r := folderRig{newRig(t, map[string]string{"workflows/job.yaml": asking}, env, nil, nil), t.TempDir()}
	r.write("workflows/job.yaml", asking)
	watch := func(run string, e journal.Event) { r.notifier.Watch(run, e) }
	rt, err := engine.Open(t.Context(), engine.Options{Dir: r.dir, Getenv: r.getenv, Watch: watch})
	r.must(err)
	t.Cleanup(func() { r.must(rt.Close()) })
	r.Runtime = rt
	r.write("config.yaml", hookFromVariable)
	r.trust()
	_, err = r.Start(t.Context(), "job", nil, engine.WithID("r1"))
	r.must(err)
	return r
}

func (r folderRig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r folderRig) write(name, text string) {
	path := filepath.Join(r.dir, ".convoke", name)
	r.must(os.MkdirAll(filepath.Dir(path), 0o700))
	r.must(os.WriteFile(path, []byte(text), 0o600))
}

func (r folderRig) trust() {
	p, err := r.CurrentProject(r.t.Context())
	r.must(err)
	r.must(p.Trust())
}

func TestAStallWhoseReasonChangesIsStillOne(t *testing.T) {
	r := newFolderRig(t)
	r.env[sealKey] = "no key"
	r.process(r.stall)
	r.write("guard.yaml", "no_such_key: []")
	r.process(r.stall)
	r.nextProcess()
	r.sent("/hook", "failed")
	if run, err := journal.Find(t.Context(), r.Store(), "r1"); !strings.Contains(run.Stalled, "guard.yaml") {
		t.Errorf("the reason is %q: %v", run.Stalled, err)
	}
}

func TestAStallsAlertWaitsForSettingsThatCannotBeUsed(t *testing.T) {
	for warning, config := range map[string]string{
		"convoke check": "alerts: [",
		"convoke trust": hookFromVariable + "\ntools: {ship: {run: [./ship], outside: true}}",
	} {
		t.Run(warning, func(t *testing.T) {
			r := newFolderRig(t)
			r.env[sealKey] = "no key"
			r.write("config.yaml", config)
			r.process(r.stall)
			r.sent("/hook")
			if len(r.warnings) != 1 || !strings.Contains(r.warnings[0], warning) {
				t.Errorf("warnings: %q", r.warnings)
			}

			r.write("config.yaml", hookFromVariable)
			r.trust()
			r.nextProcess()
			r.sent("/hook", "failed")
		})
	}
}
