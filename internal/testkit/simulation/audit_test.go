package simulation_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// audit checks the promises against the journal, and against what the world saw.
func (r *run) audit() {
	r.auditBounds()
	r.auditMoney()
	r.auditEffects()
	r.auditGate()
	r.auditAnswers()
	r.auditVerdicts()
	r.auditContracts()
	r.auditSecrets()
	r.auditCommands()
	r.auditTold()
}

func is(e journal.Event, kind journal.Kind, op journal.Op) bool { return e.Kind == kind && e.Op == op }

func succeeded(r *run, e journal.Event) bool {
	return e.Kind == journal.Finished && decode[struct{ Error *journal.Failure }](r, e).Error == nil
}

// around returns key, and every key that encloses it.
func around(key journal.Key) []journal.Key {
	keys := []journal.Key{key}
	for key != "" {
		key = key.Parent()
		keys = append(keys, key)
	}
	return keys
}

// auditBounds holds the run, and each of its steps, to what the check printed.
func (r *run) auditBounds() {
	used := r.result.Usage
	if r.calls > used.Calls {
		r.broke(1, "the model had %d calls, and the result says %d", r.calls, used.Calls)
	}
	if r.extended {
		return
	}
	if r.result.Status == journal.StatusFailed && len(r.result.Requests) > 0 && !r.fickle {
		r.broke(1, "it failed while a branch still waited for an answer")
	}
	var ledger journal.Ledger
	keys := []journal.Key{""}
	for _, e := range r.events {
		payload, err := e.Payload()
		r.must(err)
		ledger.Apply(e, payload)
		if is(e, journal.Started, journal.Step) {
			keys = append(keys, e.Key)
		}
	}
	for _, key := range keys {
		used := ledger.Under(key)
		if worst, ok := r.worst[key.Base()]; ok && (int64(used.Calls) > worst.MaxCalls || used.USD > *worst.MaxUSD) {
			r.broke(1, "%q took %d calls and %s, and the check said %d and %s", key, used.Calls, used.USD, worst.MaxCalls, worst.MaxUSD)
		}
	}
}

// auditMoney checks every limit after every event, since a crash could come there.
func (r *run) auditMoney() {
	spent, reserved, raised := map[journal.Key]model.USD{}, map[journal.Key]model.USD{}, map[journal.Key]model.USD{}
	for _, e := range r.events {
		var charge model.USD
		switch {
		case is(e, journal.Started, journal.Model):
			charge = decode[record.ModelIntent](r, e).Reserved
			reserved[e.Key] = charge
		case is(e, journal.Finished, journal.Model):
			charge = decode[struct{ Value struct{ USD model.USD } }](r, e).Value.USD - reserved[e.Key]
		case e.Kind == journal.Answered:
			if a := decode[journal.Answer](r, e); a.Option == journal.OptionRaise {
				raised[e.Key.Parent()], _ = model.ParseUSD(a.Text)
			}
		}
		for _, key := range around(e.Key) {
			spent[key] += charge
			if limit, ok := r.plan.usd[key.Base()]; ok && charge > 0 && spent[key] > max(limit, raised[key]) {
				r.broke(2, "at event %d, %q has spent %s of %s", e.Seq, key, spent[key], max(limit, raised[key]))
			}
		}
	}
	if r.billed > spent[""] || spent[""] != r.result.Usage.USD {
		r.broke(2, "the provider billed %d, the journal holds %d, and the result says %d", r.billed, spent[""], r.result.Usage.USD)
	}
}

// auditEffects checks that finished work is never begun again, and that a failed
// saga and a rollback leave no recorded write standing.
func (r *run) auditEffects() {
	finished, steps, undoable := map[string]bool{}, map[journal.Key]bool{}, map[journal.Key]bool{}
	var undone []journal.Key
	for _, e := range r.events {
		work := string(e.Op) + " " + string(e.Key)
		if finished[work] && e.Op != "" {
			r.broke(3, "the %s was finished, and event %d takes it up again", work, e.Seq)
		}
		finished[work], steps[e.Key] = succeeded(r, e), steps[e.Key] || e.Op == journal.Step
		if done := r.deeds[e.Key]; done != nil && is(e, journal.Finished, journal.Tool) && finished[work] {
			failed := decode[record.Outcome[record.ToolResult]](r, e).Value.Failed
			undoable[e.Key] = !failed && (done.tool == toolPay || done.tool == toolSet)
		}
		if try := e.Key.Parent(); e.Key.Base() == "failed" && steps[try] && strings.HasPrefix(try.Base(), "try-") {
			undone = append(undone, try)
		}
	}
	if r.rollback && r.result.Error == nil {
		undone = append(undone, "")
	}
	for at, can := range undoable {
		undo := r.deeds[at.Sub("undo")]
		must := can && slices.ContainsFunc(undone, func(key journal.Key) bool { return at.Within(key) })
		if must && (undo == nil || undo.effects == 0) {
			r.broke(3, "the write at %s was not undone", at)
		}
	}
}

// auditGate checks each call that a tool really got against the plan's rules.
func (r *run) auditGate() {
	approved, steeredAt, steered := map[journal.Key]bool{}, map[journal.Key]bool{}, false
	for _, e := range r.events {
		done := r.deeds[e.Key]
		switch {
		case e.Kind == journal.Answered && decode[journal.Answer](r, e).Option == journal.OptionApprove:
			approved[e.Key.Parent()] = true
		case is(e, journal.Finished, journal.Model):
			steeredAt[e.Key] = steered
		case is(e, journal.Finished, journal.Tool) && done != nil:
			steered = steered || reads(done.tool)
		case is(e, journal.Started, journal.Tool):
			call := decode[record.ToolIntent](r, e)
			if judges := strings.HasPrefix(call.Agent, "critic") || call.Agent == "integrator" || call.Agent == "watcher"; judges && call.Decision.Runs() && !reads(call.Tool) && call.Tool != "shell" {
				r.broke(5, "%s ran %s at %s", call.Agent, call.Tool, e.Key)
			}
			if done == nil {
				continue
			}
			if why := r.forbidden(e.Key, call); why != "" {
				r.broke(4, "%s ran at %s, although %s", done.tool, e.Key, why)
			}
			risky := steeredAt[e.Key.Parent()] && !reads(done.tool) && !slices.Contains(r.plan.allowed, done.tool)
			if (risky || done.tool == toolSign || done.tool == toolWipe) && call.Decision.Runs() && !approved[e.Key] {
				r.broke(4, "%s ran at %s without approval", done.tool, e.Key)
			}
		}
	}
}

func (r *run) forbidden(at journal.Key, call record.ToolIntent) string {
	if call.Agent != "" && !slices.Contains(r.plan.tools[call.Agent], call.Tool) {
		return call.Agent + " does not hold it"
	}
	for _, key := range append(around(at), entry) {
		// A guard agent works under the rules of the step, not of the agent that it watches.
		if slices.Contains(r.plan.forbids[key.Base()], call.Tool) && (call.Agent != "watcher" || !strings.HasPrefix(key.Base(), "worker")) {
			return "it is forbidden at " + string(key)
		}
	}
	return ""
}

type review struct {
	Verdict  string
	Rounds   int
	Findings []struct{ Severity string }
}

func (v review) blocks() bool {
	return slices.ContainsFunc(v.Findings, func(f struct{ Severity string }) bool { return f.Severity == "P0" })
}

// auditVerdicts checks each pass against what its last round's critics said.
func (r *run) auditVerdicts() {
	critics := map[journal.Key][]string{}
	for i, e := range r.events {
		if is(e, journal.Started, journal.Step) {
			if step := decode[record.StepIntent](r, e); step.Kind == "verify" && !step.Skip && step.Reused == nil {
				var terms struct{ Critics []string }
				_ = json.Unmarshal(step.Input, &terms) // a step that cannot begin has none
				critics[e.Key] = terms.Critics
			}
		}
		if !is(e, journal.Finished, journal.Step) || critics[e.Key] == nil {
			continue
		}
		v := decode[struct{ Value struct{ Output review } }](r, e).Value.Output
		if v.Verdict != "pass" {
			continue
		}
		heard, objected := r.hearing(r.events[:i], e.Key.Sub(record.RoundSeries.Name(v.Rounds)))
		switch {
		case slices.ContainsFunc(critics[e.Key], func(name string) bool { return !heard[name] }):
			r.broke(5, "%s passed, and only %v reported in full", e.Key, slices.Sorted(maps.Keys(heard)))
		case v.blocks(), objected && !heard["integrator"] && v.Rounds == 1:
			r.broke(5, "%s passed, with a P0 that stands", e.Key)
		}
	}
}

// hearing returns who reported in full in a round, and whether one found a P0.
func (r *run) hearing(events []journal.Event, round journal.Key) (heard map[string]bool, objected bool) {
	heard = map[string]bool{}
	for _, e := range events {
		if !is(e, journal.Finished, journal.Agent) || !e.Key.Within(round) {
			continue
		}
		var v review
		res := decode[record.Outcome[record.AgentResult]](r, e).Value
		if json.Unmarshal(res.Output, &v) == nil && (res.Partial == "" || res.Agent == "integrator") {
			heard[res.Agent], objected = true, objected || v.blocks()
		}
	}
	return heard, objected
}

// auditContracts checks the output of each worker against the contract that it has.
func (r *run) auditContracts() {
	handedTo := map[journal.Key]bool{}
	for _, e := range r.events {
		if is(e, journal.Started, journal.Agent) {
			handedTo[e.Key] = decode[struct{ Via string }](r, e).Via == "handoff"
		}
		if !is(e, journal.Finished, journal.Agent) || !strings.HasPrefix(e.Key.Base(), "worker") || handedTo[e.Key] {
			continue
		}
		output := decode[record.Outcome[record.AgentResult]](r, e).Value.Output
		var v struct {
			Text *string
			N    *int
		}
		counts := bytes.Contains(r.plan.files["agents/"+e.Key.Base()+".md"].Data, []byte(`"n":"integer"`))
		if output != nil && (json.Unmarshal(output, &v) != nil || v.Text == nil || counts != (v.N != nil)) {
			r.broke(6, "%s gave %s", e.Key, output)
		}
	}
}

// raced reports whether the clock, or the order of siblings, decided something in
// this run. Such a run need not come out the same twice.
func (r *run) raced() bool {
	holds := func(words string) bool {
		return slices.ContainsFunc(r.events, func(e journal.Event) bool { return bytes.Contains(e.Data, []byte(words)) })
	}
	var forks, delegatesTogether bool
	hops := map[journal.Key]int{} // by turn
	for _, e := range r.events {
		if is(e, journal.Started, journal.Step) {
			forks = forks || slices.Contains([]string{"parallel", "each", "verify"}, decode[struct{ Kind string }](r, e).Kind)
		}
		if turn := e.Key.Parent().Parent(); e.Op == journal.Hop {
			hops[turn]++
			delegatesTogether = delegatesTogether || hops[turn] > 1
		}
	}
	breaker, clock := holds("is paused for") || holds("keeps failing"), holds("time limit of")
	lastHops := delegatesTogether && (holds("the step has used its") || holds("the same input"))
	lastTokens := (forks || delegatesTogether) && holds("the step's limit of")
	// A judge is refused a secret, unless a sibling has had it from the same tool just before.
	origins := holds("came from elsewhere\"")
	return origins || breaker || clock || lastHops || lastTokens
}

// racedForASecret reports whether r asked before it gave a secret to a tool, where the
// other run had got further with a sibling's call of that tool, which may give the secret a home.
func (r *run) racedForASecret(other *run) bool {
	for _, e := range r.events {
		if e.Kind != journal.Asked {
			continue
		}
		request := decode[journal.Request](r, e)
		if !strings.Contains(request.Summary, "came from elsewhere") {
			continue
		}
		call := e.Key.Parent()
		position := func(in *run, key journal.Key) int {
			return slices.IndexFunc(in.events, func(e journal.Event) bool { return e.Key.Within(key) })
		}
		for _, earlier := range other.events[:max(position(other, call), 0)] {
			sameTool := is(earlier, journal.Started, journal.Tool) && decode[record.ToolIntent](r, earlier).Tool == request.Context.Tool
			ended := slices.IndexFunc(r.events, func(e journal.Event) bool { return e.Key == earlier.Key && e.Kind == journal.Finished })
			if sameTool && (ended < 0 || ended > position(r, call)) {
				return true
			}
		}
	}
	return false
}

// mustMatch checks that a run which was stopped and resumed came out as r did.
func (r *run) mustMatch(twin *run) {
	outcome := func(res journal.Result) string {
		var tree string
		if res.Workspace != nil {
			tree = res.Workspace.Tree
		}
		return encode([]any{res.Status, res.Output, res.Error, tree})
	}
	if got, want := outcome(twin.result), outcome(r.result); got != want {
		twin.broke(3, "it gave %s\nLeft alone, it gave %s", got, want)
	}
	for _, at := range slices.Sorted(maps.Keys(twin.told)) {
		if twin.told[at] != r.told[at] {
			twin.broke(3, "at %s the model was told something else than in the run that was left alone", at)
			return
		}
	}
}
