package engine_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// exactly is [story.gives] for numbers that a float64 cannot hold.
func (s *story) exactly(want string) {
	s.Helper()
	if got := string(s.is(journal.StatusDone).res.Output); got != want {
		s.Errorf("the output is %s, want %s", got, want)
	}
}

func TestANumberThatWouldChangeInTextIsRefused(t *testing.T) {
	for numeral, steps := range map[string]string{
		"3.10":  `[{each: [3.9, 3.10], max: 2, steps: [{value: "python${{ item }}"}]}]`,
		"1.0":   `[{each: [1.0, latest], max: 2, steps: [{value: "${{ 'v' + string(item) }}"}]}]`,
		"1.0e3": `[{each: [{tag: 1.0e3}], max: 1, steps: [{value: "tag ${{ item.tag }}"}]}]`,
		"0x1F":  `[{id: v, value: 0x1F}, {ask: "Is ${{ steps.v }} right?"}]`,
		"1_000": `[{id: v, value: [1_000]}, {value: "${{ 'n=%d'.format(steps.v) }}"}]`,
		"2.50":  `[{id: v, value: {price: 2.50}}, {value: "the order ${{ steps.v }}"}]`,
	} {
		_, err := tell(t, "-- workflows/w.yaml\nsteps: "+steps, agrees()).Start(t.Context(), "w", nil)
		if err == nil || !strings.Contains(err.Error(), `put it in quotes: "`+numeral+`"`) {
			t.Errorf("%s: the error is %v", numeral, err)
		}
	}
}

func TestANumberThatKeepsItsMeaningIsTaken(t *testing.T) {
	for steps, want := range map[string]string{
		`[{each: ["3.10", 3.9, 4], max: 3, steps: [{value: "v${{ item }}"}]}]`:         `["v3.10","v3.9","v4"]`,
		`[{each: [0.50, 1.0], max: 2, steps: [{value: "${{ item * 100 }} percent"}]}]`: `["50 percent","100 percent"]`,
		`[{each: [01234, 007, 089], max: 3, steps: [{value: "code ${{ item }}"}]}]`:    `["code 01234","code 007","code 089"]`,
		`[{value: {price: 2.50}}]`: `{"price":2.5}`,
		`[{each: [18446744073709551615, 18446744073709551617], max: 2, steps: [{value: "id ${{ item }}"}]}]`: `["id 18446744073709551615","id 18446744073709551617"]`,
		`[{id: a, value: "${{ 1e20 }}"}, {value: "${{ steps.a / 1e19 }}"}]`:                                  `10`,
	} {
		tell(t, "-- workflows/w.yaml\nsteps: "+steps, agrees()).run("w", nil).exactly(want)
	}
}

func TestALargeIDKeepsEveryDigitFromInputToOutput(t *testing.T) {
	type order struct {
		ID json.RawMessage `json:"id"`
	}
	echo := rawTool{func(args json.RawMessage) string { return string(args) }}
	m := thinks(func(r *model.Request) model.Reply {
		_, id, _ := strings.Cut(newest(r), "order ")
		return says(`{"id": ` + id[:strings.Index(id, ".")] + `}`)
	})
	s := tell(t, agent("a", "output: {id: integer}")+`-- workflows/w.yaml
input: {id: integer}
steps:
  - {id: a, agent: a, with: {task: "Find order ${{ input.id }}."}}
  - {id: b, tool: echo, with: {id: "${{ [steps.a].filter(o, o.id == input.id)[0].id }}"}}
output: ["${{ steps.b.id }}", "#${{ steps.b.id }}", "${{ steps.b == input }}"]`, m, echo)
	for _, id := range []string{"9007199254740993", "9223372036854775808", "18446744073709551615", "18446744073709551617", "-9223372036854775809", "340282366920938463463374607431768211455"} {
		s.run("w", order{json.RawMessage(id)}).exactly(`[` + id + `,"#` + id + `",true]`)
	}
}

func TestALongDecimalKeepsEveryDigitWhileItIsPassedOn(t *testing.T) {
	echo := rawTool{func(args json.RawMessage) string { return string(args) }}
	s := tell(t, `-- workflows/w.yaml
input: {amount: number}
steps: [{id: b, tool: echo, with: {amount: "${{ input.amount }}"}}]
output: ["${{ steps.b }}", "${{ steps.b.amount }} ETH", "${{ input.amount > 1 && 2 * input.amount > 2.5 }}"]`, agrees(), echo)
	for _, amount := range []string{"1.523456789012345678", "12345678901234567.89"} {
		s.run("w", json.RawMessage(`{"amount": `+amount+`}`)).exactly(`[{"amount":` + amount + `},"` + amount + ` ETH",true]`)
	}
	s.run("w", json.RawMessage(`{"amount": 1.500000000000000000}`)).exactly(`[{"amount":1.5},"1.5 ETH",true]`)
}

func TestALargeIDIsNeverRoundedByAnExpression(t *testing.T) {
	s := tell(t, `-- workflows/next.yaml
input: {a: integer, b: integer}
steps: [{value: "${{ input.a + 1 }}"}]
-- workflows/same.yaml
input: {a: integer, b: integer}
steps: [{value: "${{ input.a == input.b }}"}]`, agrees())
	for _, input := range []string{`{"a": 18446744073709551614, "b": 18446744073709551615}`, `{"a": 28446744073709551614, "b": 28446744073709551615}`} {
		s.run("same", json.RawMessage(input)).exactly("false")
		s.run("next", json.RawMessage(input)).fails(journal.FailExpression, "")
	}
}

// A rawTool is a read tool named echo, which takes and returns any object.
type rawTool struct {
	answer func(args json.RawMessage) string
}

func (rawTool) Spec() tool.Spec {
	anyObject := json.RawMessage(`{"type": "object"}`)
	return tool.Spec{Name: "echo", Risk: tool.Read, Args: anyObject, Output: anyObject}
}

func (t rawTool) Call(_ context.Context, c tool.Call) (tool.Result, error) {
	return tool.Result{Text: t.answer(c.Args)}, nil
}
