package flow

import (
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

const (
	decisions     = "decisions"
	openQuestions = "open_questions"
)

// The sharedStore is the fold of what finished agent steps reported. Only the
// runtime writes to it.
type sharedStore struct {
	mu                       sync.Mutex
	decisions, openQuestions []any
}

// Apply implements [durable.Fold]. It stores each report as an object with its
// agent and time. One that is only a text has that as what.
func (st *sharedStore) Apply(_ journal.Event, payload any) {
	step, _ := payload.(record.Outcome[result])
	st.mu.Lock()
	defer st.mu.Unlock()
	for _, report := range step.Value.Reports {
		value := decode(report.Value)
		entry, ok := value.(map[string]any)
		if !ok {
			entry = map[string]any{"what": value}
		}
		entry["agent"] = report.Agent
		entry["time"] = report.Time.Format(time.RFC3339)
		if report.List == decisions {
			st.decisions = append(st.decisions, entry)
		} else {
			st.openQuestions = append(st.openQuestions, entry)
		}
	}
}

func (st *sharedStore) lists() map[string]any {
	st.mu.Lock()
	defer st.mu.Unlock()
	return map[string]any{decisions: asList(st.decisions), openQuestions: asList(st.openQuestions)}
}

// asList returns the entries so far as a list that later ones do not change, and that is never null.
func asList(entries []any) []any {
	if entries == nil {
		return []any{}
	}
	return slices.Clip(entries)
}

// reports returns the decisions and open questions in an agent's output.
func reports(res record.AgentResult) []record.Report {
	var found []record.Report
	for _, list := range []string{decisions, openQuestions} {
		values := gjson.GetBytes(res.Output, list)
		if !values.IsArray() { // an output of another shape reports nothing
			continue
		}
		for _, value := range values.Array() {
			found = append(found, record.Report{List: list, Agent: res.Agent, Time: time.Now().UTC(), Value: json.RawMessage(value.Raw)})
		}
	}
	return found
}
