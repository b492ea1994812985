package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/convoke/convoke"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/testkit/providertest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

const cent = model.Dollar / 100

// costs makes each of m's calls reserve ten cents, and cost so many of them.
func (m *mind) costs(cents int) *mind {
	think := m.think
	m.info = model.Info{Price: model.Price{Output: 100 * model.Dollar}, MaxOutput: 1000}
	m.think = func(r *model.Request) (model.Reply, error) {
		reply, err := think(r)
		reply.Usage = &model.Usage{Input: 10, Output: 100 * cents}
		return reply, err
	}
	return m
}

func agrees() *mind { return thinks(func(*model.Request) model.Reply { return says("Yes.") }) }

func (s *story) spent(cents model.USD) *story {
	s.Helper()
	if s.res.Usage.USD != cents*cent {
		s.Fatalf("the run has spent %s, want %d cents", s.res.Usage.USD, cents)
	}
	return s
}

var four = agent("a") + `-- workflows/four.yaml
steps: [{each: [1, 2, 3, 4], max: 4, steps: [{agent: a, with: {task: Go.}}]}]
`

func TestCallsThatStartTogetherStayWithinABudgetForOne(t *testing.T) {
	m := agrees().costs(10)
	s := tell(t, four, m).run("four", nil, convoke.WithBudget(15*cent)).asks(journal.Budget).spent(10)
	if about := s.res.Requests[0].Context; m.calls.Load() != 1 || *about.Needed != 20*cent || *about.Limit != 15*cent {
		t.Errorf("%d calls, and the request is %s", m.calls.Load(), encode(about))
	}
	s.answer("raise", "0.20").asks(journal.Budget).spent(20).answer("stop").fails(journal.FailBudget, "").spent(20)
	if s.resume().asks(journal.Budget).answer("raise", "$1").is(journal.StatusDone).spent(40); s.res.Budget != model.Dollar {
		t.Errorf("the budget is %s", s.res.Budget)
	}
}

// On a provider that caches, critics wait for the first of them as well as for money.
func TestFourCriticsStayWithinABudgetForOneCall(t *testing.T) {
	server := providertest.Start(t, func(*providertest.Request) providertest.Reply {
		return providertest.Reply{Text: cleanText, Usage: &model.Usage{Input: 5000, Output: 1000}}
	})
	s := open(t, convoke.Options{Definitions: files(`-- config.yaml
providers: {lab: {api: anthropic, url: "` + server.BaseURL(providertest.Anthropic) + `"}}
tiers: {large: lab/m, small: lab/m}
models: {lab/m: {input: 0.000001, cache_read: 0, output: 100, context: 100000, max_output: 1000}}
-- workflows/w.yaml
input: {text: string}
steps: [{verify: {artifact: "${{ input.text }}", critics: [security-critic, performance-critic, overdesign-critic, business-critic]}}]`)}, t.TempDir())
	s.run("w", strings.Repeat("A line.\n", 1000), convoke.WithBudget(15*cent)).asks(journal.Budget).verdict(review.Incomplete)
	if calls := len(server.Requests()); calls != 1 || s.res.Usage.USD > 15*cent {
		t.Errorf("%d calls cost %s", calls, s.res.Usage.USD)
	}
	if s.answer("raise", "1").is(journal.StatusDone).verdict(review.Pass); len(server.Requests()) != 4 {
		t.Errorf("four critics made %d calls", len(server.Requests()))
	}
}

func TestACallWaitsForOthersToSettleBeforeItAsks(t *testing.T) {
	tell(t, four, agrees().costs(1)).run("four", nil, convoke.WithBudget(13*cent)).is(journal.StatusDone).spent(4)
}

func TestAReplyWithoutUsageCostsItsReservation(t *testing.T) {
	m := agrees()
	m.info = agrees().costs(0).info
	tell(t, agent("a"), m).run("a", "Go.").spent(10)
}

func TestAStepsBudgetIsAskedForByItself(t *testing.T) {
	s := tell(t, four+`-- workflows/w.yaml
steps: [{id: cheap, workflow: four, limits: {usd: 0.25, warn_usd: 0.05}}, {agent: a, with: {task: Go.}}]`, agrees().costs(10)).run("w", nil).asks(journal.Budget).spent(20)
	if step := s.res.Requests[0].Context.Step; step != "cheap" {
		t.Errorf("the request is about %q", step)
	}
	if s.answer("raise", "0.40").is(journal.StatusDone).spent(50); len(s.notes(record.NoteWarnUSD)) != 1 {
		t.Errorf("the warnings were %q", s.notes(record.NoteWarnUSD))
	}
}

func TestSpendSurvivesACrashAndALostCallCostsItsReservation(t *testing.T) {
	store := newFrailStore(t)
	m := thinks(func(r *model.Request) model.Reply { return uses("look", fmt.Sprintf(`{"what": "%d"}`, turn(r))) }).costs(10)
	s := tellWith(t, m, convoke.Options{Store: store, Definitions: files(agent("a", "tools: [look]")), Tools: []tool.Tool{new(world).tool("look", tool.Read)}})
	s.crash(store, "a", at(journal.Finished, "turn-9"), convoke.WithBudget(model.Dollar)).spent(90).resume().asks(journal.Budget).spent(100)
	if m.calls.Load() != 10 {
		t.Errorf("%d calls were made for a dollar", m.calls.Load())
	}
}

func TestAReservationCoversAPromptOfOneTokenPerByte(t *testing.T) {
	m := thinks(func(r *model.Request) model.Reply {
		reply := says("Yes.")
		reply.Usage = &model.Usage{CacheWrite: len(r.System) + len(r.Messages[0].Text), Output: r.MaxOutput}
		return reply
	})
	m.info.Price = model.Price{Input: model.Dollar, CacheWrite: 10 * model.Dollar, Output: model.Dollar}
	tell(t, agent("a"), m).run("a", strings.Repeat("x", 50_000), convoke.WithBudget(50*cent)).asks(journal.Budget).spent(0)
}

func TestACrashAtAnyEventLeavesTheSpendWithinTheBudget(t *testing.T) {
	// A long reply takes a while to record, and a call that waits for its money could overtake it.
	m := thinks(func(*model.Request) model.Reply {
		reply := says("Yes.")
		reply.Message.Native = &model.Native{Data: []byte(`"` + strings.Repeat("hm ", 1<<20) + `"`)}
		return reply
	}).costs(1)
	s := tell(t, four, m).run("four", nil, convoke.WithBudget(15*cent)).is(journal.StatusDone)
	var ledger journal.Ledger
	for e := range s.Store().Events(t.Context(), s.res.Run, 0) {
		payload, err := e.Payload()
		ledger.Apply(e, payload)
		if err != nil || ledger.Under("").USD > 15*cent {
			t.Fatalf("after event %d the journal holds a spend of %s (%v)", e.Seq, ledger.Under("").USD, err)
		}
	}
}

func TestTheWorstCaseCoversAnArtifactThatIsSplit(t *testing.T) {
	m := thinks(func(*model.Request) model.Reply { return says(`{"verdict": "pass", "findings": []}`) })
	m.info.Context = 4000
	s := tell(t, agent("judge", "output: review")+`-- recovery.yaml
rate_limit: {max_attempts: 0}
-- workflows/w.yaml
input: {text: string}
limits: {turns: 1}
steps: [{verify: {artifact: "${{ input.text }}", critics: [judge]}}]`, m).run("w", strings.Repeat("A line.\n", 2000)).is(journal.StatusDone)
	report, err := s.Project().Check("w")
	if calls, most := m.calls.Load(), report.Workflows["w"].MaxCalls; err != nil || calls < 3 || calls > most {
		t.Errorf("the run made %d calls, and the check said %d (%v)", calls, most, err)
	}
}

func TestABudgetThatTheWorkflowNarrowsGetsAWarning(t *testing.T) {
	var warnings []string
	s := tell(t, "-- workflows/w.yaml\nlimits: {usd: 1}\nsteps: [{value: 1}]", agrees())
	s.run("w", nil, convoke.WithBudget(300*cent), convoke.WithWarnings(func(p convoke.Problem) { warnings = append(warnings, p.Message) }))
	if len(warnings) != 1 || !strings.Contains(warnings[0], "may spend only $1.00") {
		t.Errorf("the warnings are %q", warnings)
	}
}
