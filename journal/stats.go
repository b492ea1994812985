package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/record"
)

// Stats say where the money, the time and the failures of some runs went. Each
// list has its costliest row first, except that Days is in order of time.
type Stats struct {
	// Total counts runs, as do Workflows and Days. A run belongs to the UTC day
	// on which it was created.
	Total     Row   `json:"total"`
	Workflows []Row `json:"workflows"`
	Days      []Row `json:"days"`
	// Steps are those that called a model, as WORKFLOW/KEY with * for the number
	// of a round, an item or a try. A step's usage leaves out the steps inside it,
	// and an agent's leaves out its delegates, so each list adds up to the total.
	Steps  []Row `json:"steps"`
	Agents []Row `json:"agents"`
	// Models counts attempts. Tools counts calls, and a refusal as a failure.
	Models []Row  `json:"models"`
	Tools  []Row  `json:"tools"`
	Flags  []Flag `json:"flags"`
}

// A Row sums up the spans that have one name.
type Row struct {
	Name     string `json:"name"`
	Count    int    `json:"count"`
	Failures int    `json:"failures"`
	// Rounds counts those of loop and verify.
	Rounds int   `json:"rounds"`
	Usage  Usage `json:"usage"`
	// CacheHitRate is the share of input tokens that were read from a cache.
	CacheHitRate float64 `json:"cache_hit_rate"`
	// P50 and P95 are percentiles of [Attempt.Took], over what has ended.
	P50 time.Duration `json:"p50_ns"`
	P95 time.Duration `json:"p95_ns"`

	took []time.Duration
}

// A Flag points at something that is worth a look.
type Flag struct {
	Kind    FlagKind `json:"kind"`
	Name    string   `json:"name"`
	Message string   `json:"message"`
}

// A FlagKind is the reason for a [Flag].
type FlagKind string

// The reasons.
const (
	FlagTokens    FlagKind = "warn_tokens" // an agent passed its warn_tokens
	FlagToolShare FlagKind = "tool_share"  // a tool makes more than 40% of all tool calls
)

const toolSharePercent = 40

// StatsOf folds the runs that q selects. It holds one run's trace at a time.
func StatsOf(ctx context.Context, s Store, q Query) (Stats, error) {
	runs, err := s.Runs(ctx, q)
	if err != nil {
		return Stats{}, err
	}
	f := statsFold{workflows: table{}, days: table{}, steps: table{}, agents: table{}, models: table{}, tools: table{}, wordy: table{}}
	for _, run := range runs {
		t := NewTrace(run.Run)
		t.bare = true
		switch err := t.Update(ctx, s, nil); {
		case errors.Is(err, ErrNotFound): // pruned meanwhile
		case err != nil:
			return Stats{}, fmt.Errorf("run %s: %w", run.Run, err)
		default:
			f.addRun(t.Root)
		}
	}
	return f.finish(), nil
}

type statsFold struct {
	total                                         Row
	workflows, days, steps, agents, models, tools table
	wordy                                         table // agents above warn_tokens
}

func (f *statsFold) addRun(root *Span) {
	rounds := 0
	for s := range root.All() {
		switch s.Kind {
		case StepSpan, AgentSpan:
			f.addFrame(root.Name, s)
		case RoundSpan:
			rounds++
		case ModelSpan:
			for _, a := range s.Attempts {
				f.models.row(a.Model).add(a, 0)
			}
		case ToolSpan:
			f.tools.row(s.Name).add(s.Attempt, 0)
		case NoteSpan:
			if s.Name == string(record.NoteWarnTokens) {
				f.wordy.row(s.Agent).Count++
			}
		case RunSpan, UndoSpan, RequestSpan:
		}
	}
	for _, r := range []*Row{&f.total, f.workflows.row(root.Name), f.days.row(root.Start.UTC().Format(time.DateOnly))} {
		r.add(root.Attempt, rounds)
	}
}

func (f *statsFold) addFrame(workflow string, s *Span) {
	own := s.Attempt
	rounds := 0
	own.Usage = ownUsage(s, s.Kind)
	for _, c := range s.Children {
		if c.Kind == RoundSpan {
			rounds++
		}
	}
	if s.Kind == AgentSpan {
		f.agents.row(s.Name).add(own, rounds)
	} else if s.Status != SpanSkipped {
		f.steps.row(workflow+"/"+string(s.Key.Pattern())).add(own, rounds)
	}
}

// ownUsage returns the usage of s, less that of the spans of a kind inside it.
func ownUsage(s *Span, kind SpanKind) (u Usage) {
	if s.Kind == ModelSpan {
		return s.Usage
	}
	if s.Kind == AgentSpan {
		u.Agents = 1
	}
	for _, c := range s.Children {
		if c.Kind != kind {
			u = u.Plus(ownUsage(c, kind))
		}
	}
	return u
}

func (f *statsFold) finish() Stats {
	s := Stats{Total: f.total.finish(), Workflows: f.workflows.rows(), Days: f.days.rows(), Steps: f.steps.rows(),
		Agents: f.agents.rows(), Models: f.models.rows(), Tools: f.tools.rows(), Flags: []Flag{}}
	s.Steps = slices.DeleteFunc(s.Steps, func(r Row) bool { return r.Usage.Calls == 0 })
	slices.SortFunc(s.Days, func(a, b Row) int { return strings.Compare(a.Name, b.Name) })
	for _, r := range f.wordy.rows() {
		s.Flags = append(s.Flags, Flag{FlagTokens, r.Name,
			fmt.Sprintf("%s passed its warn_tokens in %d of %d conversations", r.Name, r.Count, f.agents.row(r.Name).Count)})
	}
	calls := 0
	for _, r := range s.Tools {
		calls += r.Count
	}
	for _, r := range s.Tools {
		if r.Count*100 > calls*toolSharePercent {
			s.Flags = append(s.Flags, Flag{FlagToolShare, r.Name,
				fmt.Sprintf("%s makes %.0f%% of all tool calls (%d of %d)", r.Name, 100*float64(r.Count)/float64(calls), r.Count, calls)})
		}
	}
	return s
}

type table map[string]*Row

func (t table) row(name string) *Row {
	if t[name] == nil {
		t[name] = &Row{Name: name}
	}
	return t[name]
}

func (t table) rows() []Row {
	rows := make([]Row, 0, len(t))
	for _, r := range t {
		rows = append(rows, r.finish())
	}
	tokens := func(r Row) int { return r.Usage.InputTokens + r.Usage.CachedTokens + r.Usage.OutputTokens }
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.Usage.USD, a.Usage.USD), tokens(b)-tokens(a), b.Count-a.Count, strings.Compare(a.Name, b.Name))
	})
	return rows
}

func (r *Row) add(a Attempt, rounds int) {
	r.Count++
	r.Rounds += rounds
	r.Usage = r.Usage.Plus(a.Usage)
	if a.Status == SpanFailed || a.Status == SpanRefused || a.Status == SpanLost {
		r.Failures++
	}
	if !a.End.IsZero() && a.Status != SpanLost {
		r.took = append(r.took, a.Took)
	}
}

func (r *Row) finish() Row {
	if input := r.Usage.InputTokens + r.Usage.CachedTokens; input > 0 {
		r.CacheHitRate = float64(r.Usage.CachedTokens) / float64(input)
	}
	if n := len(r.took); n > 0 {
		slices.Sort(r.took)
		// The percentiles are by nearest rank.
		r.P50 = r.took[(n*50-1)/100]
		r.P95 = r.took[(n*95-1)/100]
		r.took = nil
	}
	return *r
}
