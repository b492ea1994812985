package server

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"testing"
	"testing/fstest"

	"github.com/convoke/convoke/internal/testkit/providertest"
	"github.com/convoke/convoke/journal"
)

const labConfig = `
providers: {lab: {api: openai-chat, url: %q}}
tiers: {large: lab/m, small: lab/m}
models: {lab/m: {input: 1, output: 5}}`

// serveStuckRun starts the run r. It returns once one model call has been answered, and
// a second waits for a reply that never comes.
func serveStuckRun(t *testing.T) *served {
	stuck := make(chan struct{})
	provider := providertest.Start(t, func(r *providertest.Request) providertest.Reply {
		if r.Agent == "quick" {
			return providertest.Say("Done.")
		}
		close(stuck)
		return providertest.Reply{Fault: providertest.Stall}
	})
	site := newSite(t)
	for name, text := range map[string]string{
		"config.yaml":         fmt.Sprintf(labConfig, provider.URL+"/v1"),
		"agents/quick.md":     "---\ndescription: Answers.\n---\nWork.",
		"agents/slow.md":      "---\ndescription: Never answers.\n---\nWork.",
		"workflows/pair.yaml": "steps: [{agent: quick, with: {task: go}}, {agent: slow, with: {task: go}}]",
	} {
		site.files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	s := site.serve(Options{MaxRunning: 1})
	s.begin("r", "pair", "{}")
	<-stuck
	return s
}

// letGo returns once the server has stopped driving r, since only then has it room for another run.
func (s *served) letGo() {
	s.begin("next", "cheap", "{}")
	s.rest("next", journal.StatusDone)
}

// metric adds up the series of a family.
func (s *served) metric(family string) (sum float64) {
	series := regexp.MustCompile(`(?m)^` + family + `\{.*\} (\S+)$`)
	for _, match := range series.FindAllStringSubmatch(s.send("all", "GET /metrics").body, -1) {
		n, err := strconv.ParseFloat(match[1], 64)
		s.must(err)
		sum += n
	}
	return sum
}

func TestMetricsCountACallThatWasCutOffAsTheResultDoes(t *testing.T) {
	for status, cut := range map[journal.Status]func(*served){
		journal.StatusCancelled: func(s *served) { s.must(s.cancel(context.Background(), "r")) },
		journal.StatusStopped:   func(s *served) { s.queue.interrupt("r") }, // which leaves no ending
	} {
		t.Run(string(status), func(t *testing.T) {
			s := serveStuckRun(t)
			cut(s)
			s.letGo()
			used := s.rest("r", status).Usage
			calls := s.metric("convoke_model_calls_total")
			usd := s.metric("convoke_model_usd_total")
			if used.Calls != 2 || calls != 2 || usd == 0 || math.Abs(usd-used.USD.Dollars()) > 1e-9 {
				t.Errorf("the metrics have %g calls for $%g, and the result has %+v", calls, usd, used)
			}
			s.expect("all", "GET /metrics", http.StatusOK, `convoke_model_calls_total{model="lab/m",outcome="lost"} 1`)
		})
	}
}

func TestARunThatIsCancelledWhileStoppedKeepsItsSpend(t *testing.T) {
	s := serveStuckRun(t)
	s.queue.interrupt("r")
	s.letGo()
	spent := s.rest("r", journal.StatusStopped).Usage
	s.must(s.cancel(t.Context(), "r"))

	if got := s.rest("r", journal.StatusCancelled).Usage; got != spent || got.USD == 0 {
		t.Errorf("the result has %+v, want %+v", got, spent)
	}
	var list []journal.Summary
	s.must(json.Unmarshal([]byte(s.send("all", "GET /v1/runs?status=cancelled").body), &list))
	if len(list) != 1 || list[0].Usage != spent {
		t.Errorf("the list has %+v, want a run with %+v", list, spent)
	}
}
