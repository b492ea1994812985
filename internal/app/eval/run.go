package eval

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
)

// A Verdict is how a case came out.
type Verdict string

// The verdicts.
const (
	Passed  Verdict = "passed"
	Failed  Verdict = "failed"
	Skipped Verdict = "skipped"
)

// An Outcome is what came of running one case.
type Outcome struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	Runs    int     `json:"runs"`
	Passes  int     `json:"passes"`
	// Problems say why runs failed, or why the case was skipped, each once.
	Problems []string      `json:"problems"`
	Usage    journal.Usage `json:"usage"`
	Seconds  float64       `json:"seconds"`
	Score    *Score        `json:"score,omitempty"`
	// Findings are those of each run of a labelled case, for a person to judge.
	Findings []json.RawMessage `json:"findings,omitempty"`
	Recorded bool              `json:"recorded,omitempty"`
}

// Run runs a case. Offline, definitions that cannot start fail the case. Live,
// they are a [engine.RefusedError], as is a missing key.
func (o Options) Run(ctx context.Context, c *Case) (Outcome, error) {
	out := Outcome{Name: c.Name, Verdict: Failed, Problems: []string{}}
	if o.skips(c) {
		out.Verdict = Skipped
		out.Problems = []string{"it has no recording or script, so it needs --live"}
		return out, nil
	}
	if err := o.Prepare(ctx, c); err != nil {
		return out, err
	}
	repeat := 1
	if o.Live {
		repeat = max(o.Repeat, 1)
	}
	start := time.Now()
	var good *caseRun
	for range repeat {
		t, err := o.play(ctx, newPlayer(c, o.Live))
		var problems []string
		switch {
		case !o.Live && errors.As(err, new(*engine.RefusedError)):
			problems = []string{err.Error()}
			err = nil
		case err == nil:
			problems, err = out.judge(t)
		}
		if err != nil {
			return out, fmt.Errorf("case %s: %w", c.Name, err)
		}
		out.Runs++
		if len(problems) == 0 {
			out.Passes++
			good = &t
		}
		for _, p := range problems {
			if !slices.Contains(out.Problems, p) {
				out.Problems = append(out.Problems, p)
			}
		}
	}
	out.Seconds = time.Since(start).Seconds()
	if good == nil || float64(out.Passes)/float64(out.Runs) < o.MinPass {
		return out, nil
	}
	out.Verdict = Passed
	out.Recorded = o.Record && c.recording != nil
	if out.Recorded {
		return out, c.replaceRecording(good.renewed.recording)
	}
	return out, nil
}

func (o Options) skips(c *Case) bool { return !o.Live && c.recording == nil && c.Script == nil }

// judge counts one run, and returns why it does not pass.
func (out *Outcome) judge(t caseRun) ([]string, error) {
	out.Usage = out.Usage.Plus(t.result.Usage)
	if why := t.firstDivergence(t.events); why != "" {
		problems := []string{why}
		for _, r := range t.result.Requests {
			problems = append(problems, "the run waits: "+r.Summary)
		}
		return problems, nil
	}
	f, err := factsOf(t.result, t.events)
	if err != nil {
		return nil, err
	}
	f.Sent = t.sent.String()
	for _, m := range t.Tools {
		f.tools = append(f.tools, m.Name)
	}
	problems := f.unmet(t.Expect)
	if why := f.whyUntried(t.Expect); t.live && why != "" {
		problems = []string{why}
	}
	if t.Defects != nil {
		s, missed := score(*t.Defects, t.texts, t.result)
		var review struct{ Findings json.RawMessage }
		_ = json.Unmarshal(t.result.Output, &review) // what is no review has none
		out.Score = out.Score.plus(&s)
		out.Findings = append(out.Findings, review.Findings)
		problems = append(problems, missed...)
	}
	return problems, nil
}
