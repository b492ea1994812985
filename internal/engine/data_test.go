package engine_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// A payment says more in its reply than it declares.
type payment struct{}

func (payment) Spec() tool.Spec {
	return tool.Spec{Name: "pay", Risk: tool.Write, Args: json.RawMessage(`{"type":"object"}`),
		Output: json.RawMessage(`{"type":"object","properties":{"id":{"type":"string"}},"required":["id"],"additionalProperties":false}`)}
}

func (payment) Call(context.Context, tool.Call) (tool.Result, error) {
	return tool.Result{Text: `{"id": "ch_1", "Id": "x", "fee": 30}`}, nil
}

func TestUndeclaredFieldsOfInputsAndResultsAreDropped(t *testing.T) {
	s := tell(t, `-- workflows/w.yaml
input: {order: any, "dry_run?": boolean}
steps:
  - {id: paid, tool: pay}
  - {id: inner, workflow: inner, with: "${{ input.order }}"}
output: {paid: "${{ steps.paid }}", inner: "${{ steps.inner }}", fields: "${{ input.map(k, k) }}"}
-- workflows/inner.yaml
input: {sku: string}
steps: [{value: "${{ input }}"}]`, repeatsItsPrompt(), payment{})
	order := object{"sku": "lamp", "colour": "red"}
	s.run("w", object{"order": order, "sender": "shop"}).gives(`{"paid": {"id": "ch_1"}, "inner": {"sku": "lamp"}, "fields": ["order"]}`)
	if _, err := s.Start(t.Context(), "w", object{"order": order, "dryRun": true}); !strings.Contains(fmt.Sprint(err), `Did you mean "dry_run"?`) {
		t.Errorf("a misspelt field gives %v", err)
	}
}

func TestRunStartedIsTheSameAfterAResume(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := tell(t, `-- workflows/w.yaml
steps:
  - ask: Go on?
  - value: ${{ [run.started, run.started.getFullYear()] }}`, repeatsItsPrompt()).run("w", nil).asks(journal.Question)
		<-time.After(time.Hour)
		s.answer("reply", "Yes.").gives(`["2000-01-01T00:00:00Z", 2000]`)
	})
}

func TestAParentReadsTheRestOfALongAnswerByCallingAgain(t *testing.T) {
	answer := strings.Repeat("A finding. ", 5000) + "The last one."
	team := agent("lead", "delegates: [worker]", "limits: {hops: 1}") + agent("worker")
	var got strings.Builder
	m := thinks(func(r *model.Request) model.Reply {
		if r.Agent == "worker" {
			return says(answer)
		}
		if turn(r) > 1 {
			part, _, cut := strings.Cut(r.Messages[len(r.Messages)-1].Results[0].Text, "\n[cut:")
			_, continued, _ := strings.Cut(part, "another input.]\n")
			got.WriteString(cmp.Or(continued, part))
			if !cut {
				return says("Read.")
			}
		}
		return uses("delegate_worker", `{"task": "Look."}`)
	})
	s := tell(t, team, m).run("lead", "Go.").is(journal.StatusDone)
	if got.String() != encode(object{"text": answer}) || s.res.Usage.Calls != 5 || len(s.res.Warnings) > 0 {
		t.Errorf("the parent got %d bytes: %s", got.Len(), encode(s.res))
	}

	hasty := ct.NewModel(t, ct.Script{"lead": {ct.Call("delegate_worker", task("Look.")), ct.Say("Enough.")}, "worker": {ct.Say(answer)}})
	s = tell(t, team, hasty).run("lead", "Go.").is(journal.StatusDone)
	if !slices.ContainsFunc(s.res.Warnings, func(w string) bool { return strings.Contains(w, "lead did not read the last") }) {
		t.Errorf("the warnings are %q", s.res.Warnings)
	}
}
