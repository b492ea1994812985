package simulation_test

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// changedWhat is what a person puts in a call, in place of what was asked for.
const changedWhat = "as a person wants it"

// changeArgs has a person change some of the calls that they approve, at times to
// arguments that the gate must refuse.
func (r *run) changeArgs(key journal.Key, q journal.Request, a *journal.Answer) {
	// The gate's defaults ask or not as siblings race, and a steady person decides the same in every run.
	always := q.Context.Tool == toolSign || q.Context.Tool == toolWipe
	changeable := always || r.fickle && slices.Contains([]string{toolPay, toolSet}, q.Context.Tool)
	d := diceOf(r.seed, key.Parent(), "args")
	if a.Option != journal.OptionApprove || !changeable || d.oneIn(2) {
		return
	}
	again := strings.Contains(key.Base(), "again")
	switch {
	case again && key.Parent().Base() == "undo": // which cannot be changed
	case !again && d.oneIn(3):
		a.Args = json.RawMessage(`{"whom": 1}`)
	default:
		a.Args = json.RawMessage(encode(thing{changedWhat}))
	}
}

// ignores reports whether a person lets a request lapse.
func (r *run) ignores(q journal.Request) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	at := r.requests[q.ID]
	if q.Kind == journal.Approval {
		at = at.Parent()
	}
	return !q.Deadline.IsZero() && diceOf(r.seed, at, "ignored").oneIn(2)
}

// attend answers one of a waiting run's requests. If a person ignores them all,
// it lets the first one's time run out, and tries an answer that comes too late.
func (r *run) attend(requests []journal.Request) {
	if heeded := slices.DeleteFunc(slices.Clone(requests), r.ignores); len(heeded) > 0 {
		r.answer(pick(r.dice, heeded...))
		return
	}
	q := requests[0]
	_ = r.pause(r.t.Context(), time.Until(q.Deadline))
	if _, err := r.rt.Answer(r.t.Context(), r.decide("", q)); err == nil {
		r.broke(4, "%s was answered after its deadline", q.ID)
	}
}

// auditAnswers checks that a request lapses only at its deadline, and that a call
// has other arguments only if a person gave them, and then says so.
func (r *run) auditAnswers() {
	asked := map[string]journal.Request{}
	given := map[journal.Key]bool{}
	changed := map[journal.Key]bool{}
	for _, e := range r.events {
		switch {
		case e.Kind == journal.Asked:
			q := decode[journal.Request](r, e)
			asked[q.ID] = q
		case e.Kind == journal.Answered:
			a := decode[journal.Answer](r, e)
			if a.Lapsed != asked[a.Request].Overdue(e.Time) || a.Lapsed && a.Option == journal.OptionApprove {
				r.broke(4, "at %s, the request %+v got the answer %+v", e.Time, asked[a.Request], a)
			}
			if a.Lapsed {
				r.counts["requests lapsed"]++
			}
			given[e.Key.Parent()] = given[e.Key.Parent()] || strings.Contains(string(a.Args), changedWhat)
		case is(e, journal.Started, journal.Tool):
			call := decode[record.ToolIntent](r, e)
			changed[e.Key] = call.Requested != nil
			if call.Decision.Runs() && changed[e.Key] && (!given[e.Key] || !strings.Contains(string(call.Args), changedWhat)) {
				r.broke(4, "%s ran with %s, which nobody gave", e.Key, call.Args)
			}
		case is(e, journal.Finished, journal.Tool):
			if told := decode[record.Outcome[record.ToolResult]](r, e).Value.ChangedArgs != nil; told != changed[e.Key] {
				r.broke(4, "the result at %s does not say what was really called", e.Key)
			}
		}
	}
}

// receiveChanged checks that a tool gets a person's arguments exactly when its
// stored intent has them. The caller holds the lock.
func (r *run) receiveChanged(at journal.Key, what string) {
	if r.changed[at] != (what == changedWhat) {
		r.broke(4, "the tool at %s got %q, unlike its intent", at, what)
	}
	if r.changed[at] {
		r.counts["calls changed"]++
	}
}
