package wire_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	pt "github.com/convoke/convoke/internal/testkit/providertest"
	"github.com/convoke/convoke/model"
)

func TestARequestAndItsReplyArriveWhole(t *testing.T) {
	const text = "a \"quote\", <b>, \\ and 한국어\n\ndata: [DONE]\n\n\x00"
	eachAPI(t, func(t *testing.T, api pt.API) {
		m, s := serve(t, api, pt.Reply{Text: text, Calls: []pt.Call{{Name: "read", Args: `{"path":"a/long/path/in/pieces"}`}, {Name: "read", Args: `{}`}}})
		r, began := request(), 0
		r.Began, r.Agent, r.Messages[0].Text = func() { began++ }, "a\nb", text+"\xff"
		reply := turn(t, m, r)
		if calls := reply.Message.Calls; reply.Message.Text != text || reply.Stop != model.Finished || began != 1 ||
			len(calls) != 2 || string(calls[0].Args) != `{"path":"a/long/path/in/pieces"}` {
			t.Errorf("reply %+v, began %d times", reply, began)
		}
		got := s.Requests()[0]
		if got.Run != "r-1" || got.Agent != "a%0Ab" || got.Key != "key" || got.System != "Review." || got.MaxOutput != 500 ||
			got.Last().Text != "the diff\n\n"+text+"\uFFFD" || !slices.Equal(got.Tools, []string{"read"}) {
			t.Errorf("request %+v", got)
		}
		if os := got.Header.Get("X-Stainless-OS"); os != "" {
			t.Errorf("the server was told that this is %s", os)
		}
	})
}

func TestLongTextsArriveWhole(t *testing.T) {
	text := strings.Repeat("a \"quote\". 0. <b>, \\ and 한국어\n\x00", 50)
	eachAPI(t, func(t *testing.T, api pt.API) {
		m, s := serve(t, api, pt.Say("Fine."))
		r := request()
		r.Messages[0].Shared, r.Messages[0].Text = "shared "+text, text+"\xff"
		turn(t, m, r)
		if got := s.Requests()[0].Last().Text; got != "shared "+text+"\n\n"+text+"\uFFFD" {
			t.Errorf("the server got %q", got)
		}
	})
}

func TestEmptyAndRepeatedCallIDsAreReplaced(t *testing.T) {
	eachAPI(t, func(t *testing.T, api pt.API) {
		empty := map[pt.API]pt.Reply{
			pt.Anthropic: stream(`{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"","name":"read","input":{"path":"a"}}}`, `{"type":"message_stop"}`),
			pt.Responses: stream(`{"type":"response.completed","response":{"output":[{"type":"function_call","name":"read","arguments":{"path":"a"}}]}}`),
			pt.Chat:      stream(`{"choices":[{"delta":{"tool_calls":[{"function":{"name":"read","arguments":{"path":"a"}}}]}}]}`, "[DONE]"),
		}[api]
		same := pt.Reply{Calls: []pt.Call{{ID: "call_0", Name: "read", Args: `{"path":"a"}`}, {ID: "call_0", Name: "grep", Args: `{"path":"a"}`}}}
		m, _ := serve(t, api, empty, empty, same)
		r, seen := request(), map[string]bool{}
		for range 5 {
			for _, c := range turn(t, m, r).Message.Calls {
				if seen[c.ID] = true; c.ID == "" || string(c.Args) != `{"path":"a"}` {
					t.Errorf("call %+v", c)
				}
			}
		}
		if len(seen) != 8 {
			t.Errorf("ids %v, want 8", seen)
		}
	})
}

func TestArgumentsAreAnObjectOrMarkedMalformed(t *testing.T) {
	eachAPI(t, func(t *testing.T, api pt.API) {
		for _, tt := range []struct {
			args      string
			stop      model.Stop
			malformed bool
		}{
			{"", model.Finished, false}, {"null", model.Finished, false}, {"[1]", model.Finished, true},
			{"", model.Length, true}, {`{"path":"a","text":"hel`, model.Length, true},
		} {
			m, _ := serve(t, api, pt.Reply{Stop: tt.stop, Calls: []pt.Call{{Name: "made.up tool", Args: tt.args}}})
			r := request()
			reply := turn(t, m, r)
			if c := reply.Message.Calls[0]; c.Malformed != tt.malformed || string(c.Args) != "{}" || reply.Stop != tt.stop {
				t.Errorf("%q: %+v", tt.args, reply)
			}
			turn(t, m, r) // the history is still accepted
		}
	})
}

func TestARawTabInArgumentsIsRead(t *testing.T) {
	eachAPI(t, func(t *testing.T, api pt.API) {
		m, _ := serve(t, api, pt.Use("read", "{\"path\":\"a\tb\"}"))
		if c := turn(t, m, request()).Message.Calls[0]; c.Malformed || string(c.Args) != `{"path":"a\u0009b"}` {
			t.Errorf("%+v", c)
		}
	})
}

func TestNothingEmptyIsSentBack(t *testing.T) {
	eachAPI(t, func(t *testing.T, api pt.API) {
		for _, empty := range []pt.Reply{{}, {Text: " \n"}, {Thinking: true}, {Stop: model.Refusal}} {
			m, _ := serve(t, api, empty)
			r := request()
			if reply := turn(t, m, r); reply.Message.Text != "" || reply.Message.Native != nil || (reply.Stop == model.Refusal) != (empty.Stop != "") {
				t.Errorf("reply %+v", reply)
			}
			r.System = ""
			r.Messages = append(r.Messages,
				model.Message{Role: model.Assistant, Text: "\n", Calls: []model.Call{{ID: "a", Name: "read"}}},
				model.Message{Role: model.User, Results: []model.Result{{ID: "a", Failed: true}}, Text: "last turn"})
			turn(t, m, r)
		}
	})
}

func TestUsageIsCountedAlikeAndIsNeverFree(t *testing.T) {
	eachAPI(t, func(t *testing.T, api pt.API) {
		for _, want := range []model.Usage{{Input: 200, CacheRead: 800, Output: 7}, {Input: 1, CacheRead: 2, CacheWrite: 3, Output: 4}} {
			m, _ := serve(t, api, pt.Reply{Text: "a", Usage: &want})
			if got := turn(t, m, request()).Usage; got == nil || *got != want {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
		for _, none := range []pt.Reply{{Text: "a", NoUsage: true}, {Text: "a", Usage: &model.Usage{}}, {Text: "a", Usage: &model.Usage{Input: -5, Output: 1}}} {
			m, _ := serve(t, api, none)
			if got := turn(t, m, request()).Usage; got != nil {
				t.Errorf("got %+v, want none", got)
			}
		}
	})
}

func TestThinkingGoesBackOnlyToItsAuthor(t *testing.T) {
	eachAPI(t, func(t *testing.T, author pt.API) {
		m, s := serve(t, author, pt.Reply{Thinking: true, Text: "look", Calls: []pt.Call{{ID: "functions.read:0", Name: "read", Args: "{}"}}}, pt.Say("done"))
		r := request()
		turn(t, m, r)
		for _, api := range apis() {
			for _, r.Model = range []string{"other", "m"} {
				turn(t, adapter(api, s.URL, "", nil), r)
				sent := s.Requests()[len(s.Requests())-1]
				if bytes.Contains(sent.Body, []byte(`"sig`)) != (api == author && r.Model == "m") || sent.Messages[1].Text != "look" {
					t.Errorf("%s %s was sent %s", api, r.Model, sent.Body)
				}
			}
		}
	})
}

func TestInterleavedThinkingKeepsItsOrder(t *testing.T) {
	blocks := []string{
		`{"type":"thinking","thinking":"","signature":"one"}`, `{"type":"text","text":"a"}`, `{"type":"redacted_thinking","data":"two"}`,
		`{"type":"text","text":"b"}`, `{"type":"tool_use","id":"c","name":"read","input":{}}`,
	}
	var events []string
	for i, b := range blocks {
		events = append(events, fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, i, b))
	}
	if got := echo(t, pt.Anthropic, stream(append(events, `{"type":"message_stop"}`)...)).Get("messages.1.content").Raw; !sameJSON(got, "["+strings.Join(blocks, ",")+"]") {
		t.Errorf("sent back %s", got)
	}
}

func TestTheSchemaIsEnforcedWhereToolsStillWork(t *testing.T) {
	for _, tt := range []struct {
		api              pt.API
		host             string
		early, keepTools bool
	}{
		{pt.Anthropic, "localhost", true, true}, {pt.Responses, "api.openai.com", true, true}, {pt.Chat, "api.openai.com", true, true},
		{pt.Responses, "localhost", false, false}, {pt.Chat, "localhost", false, false}, {pt.Chat, "openrouter.ai", false, true},
	} {
		var got *pt.Request
		m := inMemory(t, tt.api, tt.host, func(r *pt.Request) pt.Reply { got = r; return pt.Say("{}") })
		r := request()
		r.Output = []byte(contract)
		if turn(t, m, r); (got.Output != nil) != tt.early || got.NoTools {
			t.Errorf("%+v: first turn %s", tt, got.Body)
		}
		r.NoTools = true
		turn(t, m, r)
		if order := gjson.GetBytes(got.Output, "properties.@keys").Raw; order != `["why","verdict","at"]` || !got.NoTools || (got.Tools != nil) != tt.keepTools {
			t.Errorf("%+v: final turn %s", tt, got.Body)
		}
	}
}

func TestCacheMarksFollowTheConversation(t *testing.T) {
	for _, tt := range []struct {
		api               pt.API
		host, model, mark string
		want              []int
		key               bool
	}{
		{pt.Anthropic, "localhost", "m", "cache_control", []int{3, 4, 4}, false},
		{pt.Chat, "openrouter.ai", "anthropic/m", "cache_control", []int{3, 4, 4}, true},
		{pt.Responses, "api.openai.com", "gpt-6-luna", "prompt_cache_breakpoint", []int{1, 1, 1}, true},
		{pt.Chat, "api.openai.com", "gpt-5.6-sol", "prompt_cache_breakpoint", []int{1, 1, 1}, true},
		{pt.Responses, "api.openai.com", "gpt-5.5", "prompt_cache_breakpoint", []int{0, 0, 0}, true},
		{pt.Chat, "localhost", "m", "cache", []int{0, 0, 0}, false},
	} {
		var body string
		m := inMemory(t, tt.api, tt.host, func(r *pt.Request) pt.Reply { body = string(r.Body); return pt.Use("read", "{}") })
		r := request()
		r.Model = tt.model
		for i, want := range tt.want {
			turn(t, m, r)
			blocks := gjson.Get(body, "[messages,input]|0.#.content|@flatten")
			shared := blocks.Get(`#(text=="the diff").` + tt.mark)
			newest := blocks.Get("@reverse|0." + tt.mark)
			if strings.Count(body, tt.mark) != want || shared.Exists() != (want > 0) ||
				gjson.Get(body, "prompt_cache_key").Exists() != tt.key || want > 1 && !newest.Exists() {
				t.Errorf("%+v, turn %d: %s", tt, i+1, body)
			}
		}
	}
}

func TestAFinalTurnDoesNotPayToCacheItsMessagesAgain(t *testing.T) {
	var body string
	m := inMemory(t, pt.Anthropic, "localhost", func(r *pt.Request) pt.Reply { body = string(r.Body); return pt.Say("Done.") })
	r := request()
	r.NoTools = true
	for i, want := range []int{2, 1} { // on a first turn, siblings can still read the shared text
		turn(t, m, r)
		if got := strings.Count(body, "cache_control"); got != want {
			t.Errorf("turn %d has %d marks: %s", i+1, got, body)
		}
	}
}

func TestAMemoNeverChangesWhatIsSent(t *testing.T) {
	var next pt.Reply
	s := pt.Start(t, func(*pt.Request) pt.Reply { return next })
	var models []model.Model
	for _, api := range apis() {
		models = append(models, adapter(api, s.URL, "", nil))
	}
	conversation := rapid.Custom(func(rt *rapid.T) int {
		r := request()
		for range 6 {
			next = pt.Reply{Text: rapid.String().Draw(rt, "text"), Thinking: rapid.Bool().Draw(rt, "thinking")}
			for range rapid.IntRange(0, 2).Draw(rt, "calls") {
				next.Calls = append(next.Calls, pt.Call{ID: rapid.String().Draw(rt, "id"), Name: "read", Args: rapid.String().Draw(rt, "args")})
			}
			m := models[rapid.IntRange(0, 2).Draw(rt, "model")]
			r.NoTools, r.Output = rapid.Bool().Draw(rt, "final"), rapid.SampledFrom([][]byte{nil, []byte(contract)}).Draw(rt, "output")
			fresh := *r
			fresh.Memo, fresh.Messages = nil, slices.Clone(r.Messages)
			turn(t, m, &fresh)
			turn(t, m, r)
			if all := s.Requests(); !bytes.Equal(all[len(all)-1].Body, all[len(all)-2].Body) {
				t.Fatalf("with a memo %s\nwithout %s", all[len(all)-1].Body, all[len(all)-2].Body)
			}
		}
		return 0
	})
	for seed := range 30 {
		conversation.Example(seed)
	}
}
