package wire_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	pt "github.com/convoke/convoke/internal/testkit/providertest"
	"github.com/convoke/convoke/model"
)

func TestAURLMayHaveAQueryAndEndInItsEndpoint(t *testing.T) {
	eachAPI(t, func(t *testing.T, api pt.API) {
		var got *http.Request
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			got = r
			pt.Handler{Script: worker}.ServeHTTP(w, r)
		}))
		defer s.Close()
		endpoint := map[pt.API]string{pt.Anthropic: "/v1/messages", pt.Responses: "/responses", pt.Chat: "/chat/completions"}[api]
		for _, ending := range []string{"", "/", endpoint, endpoint + "/"} {
			o := model.Options{URL: s.URL + "/team" + ending + "?api-version=2025-04-01&a=b%20c", Headers: map[string]string{"x-team": "red"}}
			turn(t, adapterWith(api, o), request())
			if got.RequestURI != "/team"+endpoint+"?api-version=2025-04-01&a=b%20c" || got.Header.Get("X-Team") != "red" {
				t.Errorf("%s led to %s with %v", o.URL, got.RequestURI, got.Header)
			}
		}
	})
}

// wholeReply returns text and two calls as one JSON document.
func wholeReply(api pt.API) string {
	return map[pt.API]string{
		pt.Anthropic: `{"type":"message","content":[{"type":"text","text":"hi"},{"type":"tool_use","id":"a","name":"read","input":{"n":1}},
			{"type":"tool_use","id":"b","name":"read","input":{}}],"stop_reason":"tool_use","usage":{"input_tokens":9,"output_tokens":4}}`,
		pt.Responses: `{"status":"completed","error":null,"output":[{"type":"message","content":[{"type":"output_text","text":"hi"}]},
			{"type":"function_call","call_id":"a","name":"read","arguments":"{\"n\":1}"},{"type":"function_call","call_id":"b","name":"read","arguments":"{}"}],
			"usage":{"input_tokens":9,"output_tokens":4}}`,
		pt.Chat: `{"choices":[{"finish_reason":"tool_calls","message":{"content":"hi","tool_calls":[{"id":"a","function":{"name":"read","arguments":"{\"n\":1}"}},
			{"id":"b","function":{"name":"read","arguments":"{}"}}]}}],"usage":{"prompt_tokens":9,"completion_tokens":4}}`,
	}[api]
}

func answering(api pt.API, body string) model.Model {
	return adapter(api, "http://127.0.0.1", "", transportFunc(func(r *http.Request) *http.Response {
		header := http.Header{"Content-Type": {"application/json"}}
		return &http.Response{StatusCode: http.StatusOK, Header: header, Request: r, Body: io.NopCloser(strings.NewReader(body))}
	}))
}

func TestOneJSONBodyInPlaceOfAStreamIsRead(t *testing.T) {
	eachAPI(t, func(t *testing.T, api pt.API) {
		r := request()
		var shown string
		r.OnText = func(piece string) { shown += piece }
		reply := turn(t, answering(api, "\n \n"+wholeReply(api)), r)
		m := reply.Message
		if m.Text != "hi" || shown != "hi" || len(m.Calls) != 2 || string(m.Calls[0].Args) != `{"n":1}` || *reply.Usage != (model.Usage{Input: 9, Output: 4}) {
			t.Errorf("got %+v, and was shown %q", reply, shown)
		}
		for body, want := range map[string]model.Class{
			`{"error":{"type":"rate_limit_error","message":"slow down"}}`: model.RateLimited,
			`{"status":"ok"}`:    model.Unavailable,
			wholeReply(api)[:90]: model.Unavailable,
		} {
			if e := failure(t, answering(api, body), request()); e.Class != want {
				t.Errorf("%s: %#v", body, e)
			}
		}
	})
}

func TestTextIsHandedOverAsItArrives(t *testing.T) {
	eachAPI(t, func(t *testing.T, api pt.API) {
		text := strings.Repeat("한국어 and more. ", 5)
		m, _ := serve(t, api, pt.Reply{Thinking: true, Text: text, Calls: []pt.Call{{Name: "read", Args: `{"path":"a"}`}}, Fault: pt.Cut})
		r := request()
		var pieces []string
		r.OnText = func(piece string) { pieces = append(pieces, piece) }
		// The reply never ends, so the pieces came before its end.
		if e := failure(t, m, r); e.Class != model.Unavailable || len(pieces) < 2 || strings.Join(pieces, "") != text {
			t.Errorf("the pieces are %q", pieces)
		}
	})
}

func TestSettingsGoInEachAPIsOwnFields(t *testing.T) {
	eachAPI(t, func(t *testing.T, api pt.API) {
		m, s := serve(t, api, pt.Say("a"))
		r := request()
		turn(t, m, r)
		r.Settings = model.Settings{Effort: "high", Temperature: new(0.0), Extra: []byte(`{"top_p":0.5,"model":"other","stream":false}`)}
		turn(t, m, r)
		effort := map[pt.API]string{pt.Anthropic: "output_config.effort", pt.Responses: "reasoning.effort", pt.Chat: "reasoning_effort"}[api]
		for i, want := range []string{`["m"]`, `["m","high",0,0.5]`} {
			if got := gjson.GetBytes(s.Requests()[i].Body, "[model,"+effort+",temperature,top_p]").Raw; got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	})
}

func TestExtraFieldsJoinAnObjectThatTheAdapterWrites(t *testing.T) {
	m, s := serve(t, pt.Responses, pt.Say("a"))
	r := request()
	r.Settings = model.Settings{Effort: "low", Extra: []byte(`{"reasoning":{"summary":"auto","effort":"max"}}`)}
	turn(t, m, r)
	if got := gjson.GetBytes(s.Requests()[0].Body, "reasoning").Raw; got != `{"effort":"low","summary":"auto"}` {
		t.Errorf("sent %s", got)
	}
}

func TestARefusalComesWithItsReason(t *testing.T) {
	for api, reply := range map[pt.API]pt.Reply{
		pt.Anthropic: stream(`{"type":"message_delta","delta":{"stop_reason":"refusal","stop_details":{"category":"cyber","explanation":"A filter matched."}}}`, `{"type":"message_stop"}`),
		pt.Responses: {Stop: model.Refusal},
		pt.Chat:      {Stop: model.Refusal},
	} {
		m, _ := serve(t, api, reply)
		if got := turn(t, m, request()); got.Stop != model.Refusal || !strings.Contains(got.Reason, "filter") {
			t.Errorf("%s: %+v", api, got)
		}
	}
}

func TestAKeyWithoutAWorkspaceIsToldHowToNameOne(t *testing.T) {
	m, _ := serve(t, pt.Anthropic, pt.Reply{Status: 400, Text: "anthropic-workspace-id is required when authenticating with an identity-linked API key"})
	if e := failure(t, m, request()); !strings.Contains(e.Message, "ANTHROPIC_WORKSPACE_ID") {
		t.Error(e)
	}
}

func TestAnUnknownDialectOrFeatureIsNamed(t *testing.T) {
	for _, o := range []model.Options{{Dialect: "acme"}, {Features: map[string]bool{"acme": true}}} {
		o.URL = "http://127.0.0.1:1"
		if e := failure(t, adapterWith(pt.Chat, o), request()); e.Class != model.Rejected || !strings.Contains(e.Message, `"acme"`) {
			t.Error(e)
		}
	}
}

func TestOpenRouterPassesOnItsProvidersError(t *testing.T) {
	m, _ := serve(t, pt.Chat, pt.Reply{Status: 400, Raw: `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"no such region\"}}"}}}`})
	if e := failure(t, m, request()); !strings.Contains(e.Message, "Provider returned error: no such region") {
		t.Error(e)
	}
}

func TestAGatewaysCacheWritesAreCounted(t *testing.T) {
	for _, count := range []string{`"cache_creation_input_tokens":90`, `"prompt_tokens_details":{"cache_creation_tokens":90}`} {
		m, _ := serve(t, pt.Chat, stream(`{"choices":[{"delta":{"content":"a"},"finish_reason":"stop"}],"usage":{"prompt_tokens":100,"completion_tokens":1,`+count+`}}`))
		if got := *turn(t, m, request()).Usage; got != (model.Usage{Input: 10, CacheWrite: 90, Output: 1}) {
			t.Errorf("%s: %+v", count, got)
		}
	}
}

func TestAGatewaysOwnWordsForAnUnfinishedReplyAreKnown(t *testing.T) {
	m, _ := serve(t, pt.Chat, stream(`{"choices":[{"delta":{"content":"a"},"finish_reason":"max_tokens"}]}`))
	if got := turn(t, m, request()).Stop; got != model.Length {
		t.Errorf("it stopped as %s", got)
	}
	for ending, want := range map[string]string{`"finish_reason":"network_error"`: "network_error", `"error":{"message":"lost"},"finish_reason":"error"`: "lost"} {
		m, _ := serve(t, pt.Chat, stream(`{"choices":[{"delta":{"content":"a"},`+ending+`}]}`))
		if e := failure(t, m, request()); !e.Class.Transient() || !strings.Contains(e.Message, want) {
			t.Errorf("%s: %#v", ending, e)
		}
	}
}
