package notify

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/convoke/convoke"
	"github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// A rig is a runtime whose notifier is made anew for each drive, as by a new process.
type rig struct {
	*engine.Runtime
	t        *testing.T
	env      map[string]string
	notifier *Notifier

	mu       sync.Mutex
	posts    []received
	warnings []string
}

type received struct {
	path   string
	header http.Header
	body   []byte
}

// newRig puts the address of a sink, which answers through reply if that is not
// nil, in place of SINK in the files and the variables.
func newRig(t *testing.T, files, env map[string]string, script convoketest.Script, reply http.HandlerFunc) *rig {
	r := &rig{t: t, env: map[string]string{}}
	sink := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		r.mu.Lock()
		r.posts = append(r.posts, received{req.URL.Path, req.Header, body})
		r.mu.Unlock()
		if reply != nil {
			reply(w, req)
		}
	}))
	t.Cleanup(sink.Close)
	defs := fstest.MapFS{}
	for name, text := range files {
		defs[name] = &fstest.MapFile{Data: []byte(strings.ReplaceAll(text, "SINK", sink.URL))}
	}
	for name, value := range env {
		r.env[name] = strings.ReplaceAll(value, "SINK", sink.URL)
		t.Setenv(name, r.env[name])
	}
	rt := convoketest.Open(t, convoketest.NewModel(t, script), convoke.Options{Definitions: defs, Getenv: r.getenv,
		Watch: func(run string, e journal.Event) {
			if r.notifier != nil {
				r.notifier.Watch(run, e)
			}
		}})
	r.Runtime = (*engine.Runtime)(rt)
	if _, err := r.Start(t.Context(), "job", nil, engine.WithID("r1")); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) getenv(name string) string { return r.env[name] }

func (r *rig) process(f func(context.Context)) {
	r.notifier = New(r.t.Context(), r.Runtime, r.getenv, func(err error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.warnings = append(r.warnings, err.Error())
	})
	defer r.notifier.Close()
	f(r.t.Context())
}

func (r *rig) resume(want journal.Status) (res journal.Result) {
	r.t.Helper()
	r.process(func(ctx context.Context) {
		var err error
		if res, err = r.Resume(ctx, "r1"); err != nil || res.Status != want {
			r.t.Fatalf("the run is %s, want %s: %v, %v", res.Status, want, err, res.Error)
		}
	})
	return res
}

func bodies[T any](r *rig, path string) (all []T) {
	for _, p := range r.posts {
		var v T
		if err := json.Unmarshal(p.body, &v); err != nil {
			r.t.Fatal(err)
		} else if p.path == path {
			all = append(all, v)
		}
	}
	return all
}

const asking = `steps: [{id: confirm, ask: "Ship <!channel> & *all* for ana@example.org?", options: ["yes", "not now"]}]`

func TestARequestReachesEachSinkOnceInItsFormat(t *testing.T) {
	const key = "whsec_c2lnbmluZyBrZXkgZm9yIHRlc3Rz"
	r := newRig(t, map[string]string{"workflows/job.yaml": asking, "config.yaml": `alerts:
  - {to: webhook, url: SINK/hook, key_env: HOOK_KEY}
  - {to: slack, url_env: SLACK_URL}
  - {to: pagerduty, url: SINK/pd, key_env: PD_KEY, on: [request]}
  - {to: webhook, url: SINK/failures, on: [failed]}`},
		map[string]string{"HOOK_KEY": key, "SLACK_URL": "SINK/slack", "PD_KEY": "routing-key\n"}, nil, nil)
	id := r.resume(journal.StatusWaiting).Requests[0].ID
	r.resume(journal.StatusWaiting)
	if len(r.posts) != 3 || r.warnings != nil {
		t.Fatalf("got %d posts, want 3; warnings: %v", len(r.posts), r.warnings)
	}

	a := bodies[alert](r, "/hook")[0]
	commands := []string{"convoke answer " + id + " yes", "convoke answer " + id + " 'not now'"}
	if a.Event != "request" || a.Workflow != "job" || a.Step != "confirm" || len(a.Options) != 2 || !slices.Equal(a.Commands, commands) ||
		!strings.HasPrefix(a.Reason, "Ship <!channel>") || strings.Contains(a.Reason, "ana@") {
		t.Errorf("webhook: %+v", a)
	}
	hook := r.posts[slices.IndexFunc(r.posts, func(p received) bool { return p.path == "/hook" })]
	if verifier, _ := webhooks.NewWebhook(key); verifier.Verify(hook.body, hook.header) != nil {
		t.Errorf("the reference library rejects the signature: %v", hook.header)
	}

	pd := bodies[map[string]any](r, "/pd")[0]
	payload, _ := pd["payload"].(object)
	if pd["routing_key"] != "routing-key" || pd["event_action"] != "trigger" || pd["dedup_key"] != a.ID ||
		payload["severity"] != "warning" || payload["source"] != "convoke" || payload["summary"] != a.headline()+": "+a.Reason {
		t.Errorf("pagerduty: %v", pd)
	}

	type element struct {
		Type, Text string
		Elements   []element
	}
	message := bodies[struct {
		Text   string
		Blocks []element
	}](r, "/slack")[0]
	var text string
	for _, part := range message.Blocks[0].Elements {
		if text += part.Elements[0].Text; part.Elements[0].Type != "text" || part.Elements[0].Text == "" {
			t.Errorf("slack element: %+v", part)
		}
	}
	if message.Text != a.headline() || message.Blocks[0].Type != "rich_text" || !strings.Contains(text, a.Reason) || !strings.Contains(text, commands[1]) {
		t.Errorf("slack: %+v", message)
	}
}

func TestEveryKindOfTroubleIsAnAlert(t *testing.T) {
	again := convoketest.Call("report", object{})
	r := newRig(t, map[string]string{
		"workflows/job.yaml": "steps: [{id: work, agent: stuck, with: {task: go}}]",
		"agents/stuck.md":    "---\nlimits: {warn_tokens: 1}\n---\nWork.",
		"config.yaml":        "alerts: [{to: webhook, url: SINK/hook}]",
	}, nil, convoketest.Script{"stuck": {again, again, again}}, nil)
	r.resume(journal.StatusFailed)
	r.process(func(context.Context) {
		for _, kind := range []record.NoteKind{record.NoteBreaker, record.NoteMCPLost, record.NoteWarnUSD, record.NoteGap, record.NoteRound} {
			e, _ := journal.NewEvent(journal.Noted, record.Note{Kind: kind, Message: strings.Repeat("é", 5000)})
			e.Key = journal.Key("work/stuck").Sub(string(kind))
			r.notifier.Watch("r1", e)
		}
	})
	var events []string
	for _, a := range bodies[alert](r, "/hook") {
		events = append(events, a.Event)
		if summary := pagerDuty(a, "")["payload"].(object)["summary"].(string); a.Step != "work" || a.Reason == "" || len(a.Reason) > maxText || len(summary) > 1024 {
			t.Errorf("%+v", a)
		}
	}
	slices.Sort(events)
	if got, want := strings.Join(slices.Compact(events), " "), "breaker denied failed loop mcp_lost warn_tokens warn_usd"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestASinkInTroubleCostsTheRunOnlyAWarning(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", code) }
	}
	for name, c := range map[string]struct {
		reply    http.HandlerFunc
		url      string
		attempts int
		warning  string
	}{
		"down":        {status(503), "SINK/secret-path", 2, "503"},
		"refusing":    {status(400), "SINK/secret-path", 1, "400"},
		"redirecting": {status(307), "SINK/secret-path", 1, "307"},
		"silent":      {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "SINK/secret-path", 1, "in time"},
		"no URL":      {nil, "secret-path", 0, "https://"},
		"unset":       {nil, "", 0, "HOOK_URL is not set"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, map[string]string{"workflows/job.yaml": asking, "config.yaml": "alerts: [{to: webhook, url_env: HOOK_URL}]"},
				map[string]string{"HOOK_URL": c.url}, nil, c.reply)
			r.resume(journal.StatusWaiting)
			r.mu.Lock()
			defer r.mu.Unlock()
			if got := len(r.posts); got < c.attempts || c.attempts < 2 && got > c.attempts {
				t.Errorf("%d attempts, want %d", got, c.attempts)
			}
			if len(r.warnings) != 1 || !strings.Contains(r.warnings[0], c.warning) || strings.Contains(r.warnings[0], "secret-path") {
				t.Errorf("warnings: %q", r.warnings)
			}
		})
	}
}

func TestAnAlertOffersNoAnswerThatMaskingHasSpoilt(t *testing.T) {
	const choosing = `steps: [{ask: "Who?", options: [ada@example.com, bob@example.com]}]`
	r := newRig(t, map[string]string{"workflows/job.yaml": choosing, "config.yaml": oneHook}, nil, nil, nil)
	r.resume(journal.StatusWaiting)
	if got := bodies[alert](r, "/hook")[0].Commands; !slices.Equal(got, []string{"convoke inbox --run r1"}) {
		t.Errorf("the commands are %q", got)
	}
}
