package journal_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/convoke/convoke"
	"github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/policy/pii"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/sqlite"
	"github.com/convoke/convoke/model"
)

// A blobless store fails whoever loads a blob.
type blobless struct{ journal.Store }

func (blobless) Blob(context.Context, string, string) ([]byte, error) {
	return nil, errors.New("a blob was loaded")
}

func outline(root *journal.Span) string {
	var b strings.Builder
	depth := map[journal.Key]int{}
	for s := range root.All() {
		if s != root {
			depth[s.Key] = depth[s.Parent] + 1
		}
		line := fmt.Sprint(s.Kind, " ", s.Name, " ", s.Status, " ", s.Verdict)
		if s.Kind == journal.ModelSpan {
			line = fmt.Sprint("model ", s.Status)
		}
		b.WriteString("\n" + strings.Repeat("  ", depth[s.Key]) + strings.TrimSpace(line))
	}
	return b.String()
}

func TestATraceShowsRoundsDelegatesAndTheRunsOwnUsage(t *testing.T) {
	type object = map[string]any
	long := strings.Repeat("many words ", 200)
	ruling := func(r string) convoketest.Turn {
		return convoketest.JSON(object{"rulings": []object{{"id": "F1", "ruling": r, "reason": "so"}}})
	}
	rt := convoketest.Open(t, convoketest.NewModel(t, convoketest.Script{
		"picky": {convoketest.JSON(object{"verdict": "revision_needed", "findings": []object{{"severity": "P0", "issue": "dull", "fix": "shine"}}}),
			convoketest.JSON(object{"verdict": "pass", "findings": []object{}})},
		"integrator": {ruling("confirmed"), ruling("fixed")},
		"writer":     {convoketest.Call("delegate_muse", object{"task": "inspire"}), convoketest.Say("better")},
		"muse":       {convoketest.Say(long)},
	}), convoke.Options{Definitions: fstest.MapFS{
		"agents/picky.md":    {Data: []byte("---\noutput: review\n---\nJudge.")},
		"agents/writer.md":   {Data: []byte("---\ndelegates: [muse]\n---\nWrite.")},
		"agents/muse.md":     {Data: []byte("Inspire.")},
		"workflows/job.yaml": {Data: []byte("steps:\n  - {id: never, if: '${{ false }}', value: 1}\n  - verify: {artifact: draft, critics: [picky], maker: writer}")},
	}})
	res, err := rt.Run(t.Context(), "job", nil)
	if err != nil {
		t.Fatal(err)
	}
	trace, err := journal.TraceOf(t.Context(), blobless{rt.Store()}, res.Run)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := outline(trace.Root), `
run job done pass
  step never skipped
  step verify done pass
    round round 1 done revision_needed
      agent picky done revision_needed
        model done
      agent integrator done
        model done
      agent writer done
        model done
        tool delegate_muse done
        agent muse done
          model done
        model done
    round round 2 done pass
      agent picky done pass
        model done
      agent integrator done
        model done`; got != want {
		t.Fatalf("got%s\nwant%s", got, want)
	}
	muse := trace.Span("verify/round-1/writer/turn-1/call-1/muse")
	if trace.Root.Usage != res.Usage || muse.Hop != 1 || muse.Round != 1 || !strings.HasPrefix(muse.Preview, "many words") {
		t.Errorf("usage %+v, want %+v; delegate %+v", trace.Root.Usage, res.Usage, muse)
	}
	turns, err := trace.Conversation(t.Context(), rt.Store(), trace.Span(muse.Parent))
	if err != nil || len(turns) != 5 || turns[2].Calls[0].Name != "delegate_muse" || !strings.Contains(turns[3].Text, strings.TrimSpace(long)) || turns[4].Text != "better" {
		t.Errorf("conversation: %+v, %v", turns, err)
	}
	for s := range trace.Root.All() {
		if d, err := trace.Detail(t.Context(), rt.Store(), s); err != nil || d.Output == nil && s.Status != journal.SpanSkipped {
			t.Errorf("detail of %s: %+v, %v", s.Key, d, err)
		}
	}
	stats, err := journal.StatsOf(t.Context(), blobless{rt.Store()}, journal.Query{})
	if err != nil || stats.Total.Usage != res.Usage || stats.Total.Rounds != 2 {
		t.Fatalf("stats: %+v, %v", stats.Total, err)
	}
	for _, rows := range [][]journal.Row{stats.Workflows, stats.Days, stats.Steps, stats.Agents, stats.Models} {
		calls := 0
		for _, r := range rows {
			calls += r.Usage.Calls
		}
		if calls != res.Usage.Calls {
			t.Errorf("%+v add up to %d calls, want %d", rows, calls, res.Usage.Calls)
		}
	}
}

// A story is a journal whose events are a second apart.
type story struct {
	events []journal.Event
	packer journal.Packer
}

func newStory() *story {
	return new(story).add(journal.Created, "", "", record.Creation{Workflow: "job"}).add(journal.Resumed, "", "", nil)
}

func (s *story) add(kind journal.Kind, op journal.Op, key string, data any) *story {
	e, _ := journal.NewEvent(kind, data)
	e.Op, e.Key, e.Attempt, e.Time = op, journal.Key(key), 1, time.Unix(int64(len(s.events)), 0)
	s.events = append(s.events, s.packer.Pack(e))
	return s
}

func (s *story) call(key, tool, text string) *story {
	args, _ := json.Marshal(map[string]string{"q": text})
	return s.add(journal.Started, journal.Tool, key, record.ToolIntent{Tool: tool, Args: args, Decision: record.Allowed}).
		add(journal.Finished, journal.Tool, key, record.Outcome[record.ToolResult]{Value: record.ToolResult{Text: text}})
}

func (s *story) turn(key string, usd model.USD) *story {
	return s.add(journal.Started, journal.Model, key, record.ModelIntent{Model: "lab/m", Reserved: 100}).
		add(journal.Finished, journal.Model, key, record.Outcome[record.ModelResult]{Value: record.ModelResult{USD: usd,
			Reply: model.Reply{Usage: &model.Usage{Input: 25, CacheRead: 75}}}})
}

// store leaves the story as a crash would, as the run r1.
func (s *story) store(t testing.TB) journal.Store {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "journal.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	if err := store.Post(t.Context(), "r1", s.events[0]); err != nil {
		t.Fatal(err)
	}
	owner, err := store.Claim(t.Context(), "r1")
	if err == nil {
		err = errors.Join(owner.Append(t.Context(), s.events[1:]), owner.Release(t.Context(), 1<<62))
	}
	if err != nil {
		t.Fatal(err)
	}
	return blobless{store}
}

func TestACrashLeavesALostAttemptThatCostsItsReservation(t *testing.T) {
	store := newStory().add(journal.Started, journal.Step, "saga", record.StepIntent{Kind: "saga"}).
		add(journal.Started, journal.Step, "saga/try-1", record.StepIntent{Kind: "steps"}).
		add(journal.Started, journal.Model, "saga/try-1/turn-1", record.ModelIntent{Model: "lab/m", Reserved: 100}).
		add(journal.Resumed, "", "", nil).turn("saga/try-1/turn-1", 7).call("saga/try-1/call", "pay", "").
		add(journal.Finished, journal.Step, "saga/try-1", record.Outcome[any]{Error: &journal.Failure{}}).
		add(journal.Started, journal.Undo, "saga/try-1/call/undo", record.ToolIntent{Tool: "pay"}).store(t)
	trace, err := journal.TraceOf(t.Context(), store, "r1")
	if err != nil {
		t.Fatal(err)
	}
	if got, want := outline(trace.Root), `
run job stopped
  step saga stopped
    step try-1 failed
      model done
      tool pay done
    undo pay stopped`; got != want {
		t.Errorf("got%s\nwant%s", got, want)
	}
	if turn := trace.Span("saga/try-1/turn-1"); turn.Attempts[0].Status != journal.SpanLost || turn.Usage.USD != 107 {
		t.Errorf("%+v", turn)
	}
	if took := trace.Span("saga/try-1").Took; took != 6*time.Second {
		t.Errorf("the step took %s, want 7s less the one without a process", took)
	}
	if _, err := journal.TraceOf(t.Context(), store, "r2"); !errors.Is(err, journal.ErrNotFound) {
		t.Errorf("an unknown run: %v", err)
	}
}

func TestAResultLoadsALongWarningButNoRoundOfAReview(t *testing.T) {
	long := strings.Repeat("x", 2000)
	round := newStory().add(journal.Noted, "", "verify/round-1/round", record.Note{Kind: record.NoteRound, Value: json.RawMessage(`"` + long + `"`)})
	if _, err := journal.ResultOf(t.Context(), round.store(t), "r1"); err != nil {
		t.Error(err)
	}
	gap := newStory().add(journal.Noted, "", "a/gap", record.Note{Kind: record.NoteGap, Message: long})
	if res, err := journal.ResultOf(t.Context(), gap.store(t).(blobless).Store, "r1"); err != nil || len(res.Warnings) != 1 || res.Warnings[0] != long {
		t.Errorf("the warnings are %.40q: %v", res.Warnings, err)
	}
}

func TestACancelledRunNamesOnlyTheWritesOfASagaThatDidNotFinish(t *testing.T) {
	s := newStory()
	begin := func(key, kind string) { s.add(journal.Started, journal.Step, key, record.StepIntent{Kind: kind}) }
	end := func(key string) { s.add(journal.Finished, journal.Step, key, record.Outcome[record.StepResult]{}) }
	write := func(key string) {
		s.add(journal.Started, journal.Tool, key, record.ToolIntent{Tool: "pay", Decision: record.Allowed, Reach: record.ReachOutside, Risk: "write"})
		s.add(journal.Finished, journal.Tool, key, record.Outcome[record.ToolResult]{})
	}
	for _, saga := range []string{"done", "open", "open/try-1/inner"} {
		begin(saga, "saga")
		begin(saga+"/try-1", "steps")
	}
	for _, saga := range []string{"done", "open/try-1/inner"} {
		write(saga + "/try-1/call")
		end(saga + "/try-1")
		end(saga)
	}
	begin("try-1", "steps") // a step with that id
	write("try-1/call")
	store := s.store(t)
	if err := store.Post(t.Context(), "r1", journal.Event{Kind: journal.Cancelled}); err != nil {
		t.Fatal(err)
	}
	res, err := journal.ResultOf(t.Context(), store, "r1")
	if err != nil || len(res.Warnings) != 1 || !strings.Contains(res.Warnings[0], "at open/try-1/inner/try-1/call may") {
		t.Errorf("the warnings are %q: %v", res.Warnings, err)
	}
}

func TestNoCutShowsPartOfPersonalData(t *testing.T) {
	for private, sign := range map[string]string{"zq.doe@example.org": "zq", "zqé@B.COM 12": "zq", "(415) 867-5309": "41", "4111 1111 1111 1111": "41", "+44 20 7946 0958": "44", "GB82 WEST 1234 5698 7654 32": "GB"} {
		s := newStory()
		// Text is cut at 96 bytes for a reference, at 480 before it is masked, and at 120 characters after.
		for _, c := range []struct {
			cut, tail int
			fill      string
		}{{96, 300, " "}, {480, 40, " "}, {120, 0, "a"}} {
			for lead := c.cut - 35; lead < c.cut; lead++ {
				s.call(fmt.Sprint(c.cut, "-", lead), "t", strings.Repeat(c.fill, lead)+"\n"+private+strings.Repeat(" more", c.tail))
			}
		}
		trace := journal.NewTrace("r1")
		for _, e := range s.events {
			if _, err := trace.Apply(e); err != nil {
				t.Fatal(err)
			}
		}
		for i, span := range trace.Root.Children {
			if shown := span.Preview + string(trace.Audit[i].Args); strings.Contains(shown, sign) {
				t.Fatalf("%s shows %s", span.Key, shown)
			}
		}
	}
}

func TestMaskJSONReadsEscapesKeysAndNumbers(t *testing.T) {
	got := pii.MaskJSON([]byte(`{"a@b.org":["x\u0040y.org","\n555-867-5309",4111111111111111,-1.5e3,true,null,"\"ok\\"]}`))
	if text := string(got); !json.Valid(got) || strings.Contains(text, ".org") || strings.Contains(text, "555") || strings.Contains(text, "4111") ||
		!strings.HasSuffix(text, `,-1.5e3,true,null,"\"ok\\"]}`) {
		t.Error(text)
	}
}

func TestStatsPutTheCostliestFirstAndRaiseFlags(t *testing.T) {
	s := newStory()
	for i, key := range []string{"each/item-0/cheap", "each/item-1/cheap", "dear"} {
		s.add(journal.Started, journal.Step, key, record.StepIntent{Kind: "agent"}).
			add(journal.Started, journal.Agent, key+"/a", record.AgentIntent{Agent: "a"}).turn(key+"/a/turn-1", model.USD(1+i*i))
	}
	for i, tool := range []string{"read", "read", "read", "read", "read", "grep", "grep", "grep", "grep", "glob"} {
		s.call(fmt.Sprint("dear/a/turn-1/call-", i), tool, "")
	}
	s.add(journal.Noted, "", "dear/a/warn_tokens", record.Note{Kind: record.NoteWarnTokens, Agent: "a"})
	stats, err := journal.StatsOf(t.Context(), s.store(t), journal.Query{})
	if err != nil {
		t.Fatal(err)
	}
	if got := stats.Steps; len(got) != 2 || got[0].Name != "job/dear" || got[1].Name != "job/each/item-*/cheap" || got[1].Usage.USD != 3 {
		t.Errorf("steps: %+v", got)
	}
	if m := stats.Models[0]; m.Count != 3 || m.CacheHitRate != 0.75 || m.P95 != time.Second {
		t.Errorf("model: %+v", m)
	}
	if got, want := fmt.Sprint(stats.Flags), "[{warn_tokens a a passed its warn_tokens in 1 of 3 conversations} {tool_share read read makes 50% of all tool calls (5 of 10)}]"; got != want {
		t.Errorf("flags: %s", got)
	}
}

func BenchmarkTraceOf(b *testing.B) {
	for _, events := range []int{1_000, 10_000} {
		s := newStory().add(journal.Started, journal.Agent, "a", record.AgentIntent{Agent: "a"})
		for i := range events / 4 {
			s.turn(fmt.Sprint("a/turn-", i), 1).call(fmt.Sprint("a/turn-", i, "/call-1"), "read", strings.Repeat("some text ", 200))
		}
		store := s.store(b)
		b.Run(fmt.Sprint(events, " events"), func(b *testing.B) {
			for b.Loop() {
				if _, err := journal.TraceOf(b.Context(), store, "r1"); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
