package engine_test

import (
	"strings"
	"testing"

	"context"
	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/tool"
)

func TestAToolCallThatComesAsTextIsNeitherRunNorTheAnswer(t *testing.T) {
	const call = `{"name": "pay", "arguments": {"what": "text"}}`
	for _, reply := range []string{
		"<tool_call>\n" + call + "\n</tool_call>",
		"I will pay now. <tool_call>" + call,
		"<tool_call>\n<function=pay>\n<parameter=what>text</parameter>\n</function>\n</tool_call>",
		"<tool_call>pay\n<arg_key>what</arg_key><arg_value>text</arg_value></tool_call>",
		"[TOOL_CALLS][" + call + "]",
		"<|python_tag|>" + call,
		"<｜tool▁calls▁begin｜>pay",
		"```tool_code\npay(what='text')\n```",
		call,
		"```json\n" + call + "\n```",
	} {
		w := new(world)
		m := ct.NewModel(t, ct.Script{"a": {ct.Say(reply), ct.Call("pay", thing{"rent"}).When("as text"), ct.Say("Paid.")}})
		tell(t, agent("a", "tools: [pay]"), m, w.tool("pay", tool.Write)).run("a", "Go.").gives(`{"text": "Paid."}`)
		w.saw(t, "pay rent")
		if m.Requests("a")[1].NoTools {
			t.Errorf("after %q, the agent lost its tools", reply)
		}
	}
}

func TestAServerThatNeverReadsCallsFailsTheAgentWithTheCure(t *testing.T) {
	written := ct.Say(`<tool_call>{"name": "pay", "arguments": {"n": 1}}</tool_call>`)
	m := ct.NewModel(t, ct.Script{"a": {written, written, written}})
	tell(t, agent("a", "output: {name?: string, arguments?: any}"), m).run("a", "Go.").fails(journal.FailAgent, "--jinja")
}

func TestAnAnswerMayTalkAboutToolCalls(t *testing.T) {
	for _, reply := range []string{
		"Qwen writes its calls in a <tool_call> block.",
		"Like this:\n```\n<tool_call>{\"name\": \"pay\"}</tool_call>\n```",
		"It looks for `<function=pay>`.",
		`{"quote": "<function=pay>"}`,
		`{"name": "Ada", "arguments": 2}`,
	} {
		tell(t, agent("a"), ct.NewModel(t, ct.Script{"a": {ct.Say(reply)}})).run("a", "Go.").gives(encode(object{"text": reply}))
	}
}

func TestThoughtsInAReplysTextAreNoPartOfItsAnswer(t *testing.T) {
	for reply, want := range map[string]string{
		"<think>Hm.</think>Yes.":       "Yes.",
		"Hm.\n</think>\n\nYes.":        "Yes.",
		"Cut at the </think> tag.":     "Cut at the </think> tag.",
		"So:\n```\n</think>\n```\nOK.": "So:\n```\n</think>\n```\nOK.",
	} {
		tell(t, agent("a"), ct.NewModel(t, ct.Script{"a": {ct.Say(reply)}})).run("a", "Go.").gives(encode(object{"text": want}))
	}
}

const slipContract = "output: {verdict: pass|revision_needed, n?: integer, ok?: boolean, note?: string, tags?: [string]}"

func TestJSONWithASlipIsReadWhereThereIsNoDoubt(t *testing.T) {
	for reply, want := range map[string]string{
		"{\"verdict\": \"pass\", \"note\": \"a\tb\nc,}\"}":                                        `{"verdict": "pass", "note": "a\tb\nc,}"}`,
		`The loop {x++} and f({"a": b}) or {} are fine. {"verdict": "pass"}`:                      `{"verdict": "pass"}`,
		`Verdict: pass. A note: none. {"verdict": "pass"}`:                                        `{"verdict": "pass"}`,
		`{"verdict": "pass"} - "verdict": I chose that, as {note: string} has "verdict": "pass".`: `{"verdict": "pass"}`,
		`{"verdict": "pass"} Mind the stray } in line 3.`:                                         `{"verdict": "pass"}`,
		"<think>{\"verdict\": \"revision_needed\"}?</think>{\"verdict\": \"pass\"}":               `{"verdict": "pass"}`,
		`{"verdict": "Pass", "tags": ["a",],}`:                                                    `{"verdict": "pass", "tags": ["a"]}`,
		"Maybe {\"verdict\": \"revision_needed\"}.\n</think>\n\n{\"verdict\": \"pass\"}":          `{"verdict": "pass"}`,
		`Maybe {"verdict": "revision_needed"}.</think>{"verdict": "pass"}`:                        `{"verdict": "pass"}`,
		`Here: {"verdict": "pass", "note": "</think>"}`:                                           `{"verdict": "pass", "note": "</think>"}`,
		`{"verdict": "Revision needed"}`:                                                          `{"verdict": "revision_needed"}`,
		`{"verdict": "pass", "n": "12", "ok": "True", "note": "12"}`:                              `{"verdict": "pass", "n": 12, "ok": true, "note": "12"}`,
		`{"verdict": "pass", "tags": "[\"a\"]"}`:                                                  `{"verdict": "pass", "tags": ["a"]}`,
	} {
		tell(t, agent("a", slipContract), ct.NewModel(t, ct.Script{"a": {ct.Say(reply)}})).run("a", "Go.").gives(want)
	}
}

func TestJSONThatLeavesDoubtGetsARepairThatNamesTheFault(t *testing.T) {
	for reply, fault := range map[string]string{
		`{"verdict": "pass"} No, wait: {"verdict": "revision_needed"}`:        "2 JSON objects",
		`{"verdict": "pass"} No, wait: {"verdict": "revision_`:                "2 JSON objects",
		`Draft: {"verdict": "pass"}. Now: {verdict: "revision_needed"}`:       "verdict outside",
		`It says {"verdict": "pass"}. I do not. **Verdict:** revision needed`: "verdict outside",
		`It says {"verdict": "pass"}, but my verdict is revision_needed.`:     "verdict outside",
		`{"verdict": "pass"}, "tags": ["lost"]}`:                              "tags outside",
		`{"verdict": "revision_needed", "verdict": "pass"}`:                   "twice",
		`{"draft": {"verdict": "pass"}, "final": `:                            "ends inside",
		`Here: {"verdict": "pass", "note": "\d+"}`:                            "\"note\": \"\\d`",
		`{'verdict': 'pass'}`: "invalid character '\\''",
		"Maybe {\"verdict\": \"pass\"}.\n</think>\nNo, it is wrong.": "not JSON",
		`Maybe {"verdict": "pass"}.</think>No, it is wrong.`:         "not JSON",
		`<think>Maybe {"verdict": "pass"}, but`:                      "empty",
		`{"verdict": "passed"}`:                                      `cannot be "passed"`,
		`{"verdict": "pass", "n": "1,200"}`:                          `not "1,200"`,
		`{"verdict": "pass", "n": "007"}`:                            `not "007"`,
	} {
		m := ct.NewModel(t, ct.Script{"a": {ct.Say(reply), ct.Say(`{"verdict": "pass"}`).When(fault)}})
		tell(t, agent("a", slipContract), m).run("a", "Go.").is(journal.StatusDone)
	}
}

func TestANumberInQuotesReachesAToolAndADelegateAsANumber(t *testing.T) {
	stars := tool.Func("stars", "A tool.", tool.Read, func(_ context.Context, in struct {
		N int `json:"n"`
	}) (string, error) {
		return strings.Repeat("*", in.N), nil
	})
	m := ct.NewModel(t, ct.Script{
		"a": {ct.Call("stars", object{"n": "3"}), ct.Call("delegate_b", object{"n": "4"}).When("***"), ct.Say("Done.").When("Four.")},
		"b": {ct.Say("Four.").When("<n>\n4\n</n>")},
	})
	tell(t, agent("a", "tools: [stars]", "delegates: [b]")+agent("b", "input: {n: integer}"), m, stars).run("a", "Go.").gives(`{"text": "Done."}`)
}
