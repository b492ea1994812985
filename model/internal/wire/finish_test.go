package wire_test

import (
	"fmt"
	"strings"
	"testing"

	pt "github.com/convoke/convoke/internal/testkit/providertest"
	"github.com/convoke/convoke/model"
)

// endingWith returns a reply of text alone, in each API that has a word for why it ended.
func endingWith(text, reason string) map[pt.API]pt.Reply {
	return map[pt.API]pt.Reply{
		pt.Chat: stream(fmt.Sprintf(`{"choices":[{"delta":{"content":%q},"finish_reason":%q}]}`, text, reason)),
		pt.Anthropic: stream(
			fmt.Sprintf(`{"type":"content_block_start","content_block":{"type":"text","text":%q}}`, text),
			fmt.Sprintf(`{"type":"message_delta","delta":{"stop_reason":%q}}`, reason),
			`{"type":"message_stop"}`),
	}
}

func TestAGatewayMayPassOnItsProvidersWordForTheEnd(t *testing.T) {
	for reason, want := range map[string]model.Stop{
		"model_context_window_exceeded": model.Length,
		"MAX_TOKENS":                    model.Length,
		"max_output_tokens":             model.Length,
		"guardrail_intervened":          model.Refusal,
		"RECITATION":                    model.Refusal,
		"refusal":                       model.Refusal,
		"eos_token":                     model.Finished,
		"stop_sequence":                 model.Finished,
	} {
		for api, reply := range endingWith("a", reason) {
			m, _ := serve(t, api, reply)
			if got := turn(t, m, request()).Stop; got != want {
				t.Errorf("%s: %s stopped as %s", api, reason, got)
			}
		}
	}
}

func TestTextBeforeALostCallIsNoAnswer(t *testing.T) {
	for _, reason := range []string{"tool_calls", "tool_use", "malformed_function_call"} {
		for api, reply := range endingWith("Let me read it.", reason) {
			m, _ := serve(t, api, reply)
			if e := failure(t, m, request()); !e.Class.Transient() || e.Unbilled {
				t.Errorf("%s, %s: %#v", api, reason, e)
			}
		}
	}
}

func TestAnAnswerThatAGatewayCallsAToolCallIsTaken(t *testing.T) {
	for text, noTools := range map[string]bool{`{"n":1}`: false, "Done.": true} {
		for api, reply := range endingWith(text, "tool_calls") {
			m, _ := serve(t, api, reply)
			r := request()
			r.NoTools = noTools
			if got := turn(t, m, r).Message.Text; got != text {
				t.Errorf("%s: %q", api, got)
			}
		}
	}
}

func TestAnErrorBeforeTheFinalEventIsNotPassedOver(t *testing.T) {
	for event, want := range map[string]string{
		`{"object":"error","message":"engine dead"}`:                                              "engine dead",
		`{"code":502,"message":"upstream lost"}`:                                                  "upstream lost",
		`{"choices":[],"x_groq":{"error":"over capacity"}}`:                                       "over capacity",
		`{"choices":[{"finish_reason":"stop","native_finish_reason":"MALFORMED_FUNCTION_CALL"}]}`: "MALFORMED",
	} {
		m, _ := serve(t, pt.Chat, stream(`{"code":0,"choices":[{"delta":{"content":"a"}}]}`, event, "[DONE]"))
		if e := failure(t, m, request()); !e.Class.Transient() || !strings.Contains(e.Message, want) {
			t.Errorf("%s: %#v", event, e)
		}
	}
}

func TestEmptyBracesInsideArgumentsAreKept(t *testing.T) {
	const call = `{"tool_calls":[{"function":{"name":%q,"arguments":%q}}]}`
	m, _ := serve(t, pt.Chat, deltas(fmt.Sprintf(call, "read", `{"n":`), fmt.Sprintf(call, "", `{"n":`), fmt.Sprintf(call, "", `{}`), fmt.Sprintf(call, "", `}}`)))
	if calls := turn(t, m, request()).Message.Calls; len(calls) != 1 || string(calls[0].Args) != `{"n":{"n":{}}}` {
		t.Errorf("the calls are %+v", calls)
	}
}
