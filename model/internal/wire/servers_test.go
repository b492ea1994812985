package wire_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	pt "github.com/convoke/convoke/internal/testkit/providertest"
	"github.com/convoke/convoke/model"
)

// echo returns the request that follows a raw reply, from a server that checks nothing.
func echo(t *testing.T, api pt.API, reply pt.Reply) gjson.Result {
	var body []byte
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ = io.ReadAll(r.Body)
		fmt.Fprint(w, reply.Raw)
	}))
	defer s.Close()
	m, r := adapter(api, s.URL, "", nil), request()
	turn(t, m, r)
	turn(t, m, r)
	if !gjson.ValidBytes(body) {
		t.Fatalf("sent %s", body)
	}
	return gjson.ParseBytes(body)
}

func deltas(all ...string) pt.Reply {
	for i, d := range all {
		all[i] = `{"error":null,"usage":null,"choices":[{"delta":` + d + `}]}`
	}
	return stream(append(all, `{"choices":[{"finish_reason":"stop"}]}`)...)
}

func TestACallThatGeminiFilteredIsTriedAgain(t *testing.T) {
	m, _ := serve(t, pt.Chat, stream(`{"choices":[{"delta":{"content":"Let me read it."},"finish_reason":"function_call_filter: MALFORMED_FUNCTION_CALL"}]}`))
	if e := failure(t, m, request()); !e.Class.Transient() {
		t.Errorf("%#v", e)
	}
}

func TestChatCallsSurviveEachServersWayOfStreamingThem(t *testing.T) {
	call := func(fields, name, args string) string {
		return fmt.Sprintf(`{"tool_calls":[{%s"function":{"name":%q,"arguments":%q}}]}`, fields, name, args)
	}
	for name, reply := range map[string]pt.Reply{
		"one index for all": deltas(call(`"index":0,"id":"a",`, "read", `{"n":1}`), call(`"index":0,"id":"b",`, "read", `{"n":2}`)),
		"no index or id":    deltas(call("", "read", `{"n":1}`), call("", "read", `{"n":2}`)),
		"not in a list":     deltas(strings.NewReplacer("[", "", "]", "").Replace(call("", "read", `{"n":1}`)), call("", "read", `{"n":2}`)),
		"repeated names":    deltas(call(`"id":"a",`, "read", `{"n"`), call(`"id":"b",`, "read", `:1}`), call(`"index":1,`, "read", `{"n":2}`)),
		"sent twice":        deltas(call(`"id":"a",`, "read", `{"n":1}`), call(`"id":"a",`, "read", `{"n":1}`), call(`"id":"a",`, "read", `{"n":2}`)),
		"at two indexes":    deltas(call(`"id":"a",`, "read", `{"n":1}`), call(`"index":1,"id":"a",`, "read", `{"n":1}`), call(`"index":2,`, "read", `{"n":2}`)),
		"a placeholder":     deltas(call(`"id":"a",`, "read", `{}`), call("", "", `{"n":1}`), call(`"id":"b",`, "read", `{}`), call(`"id":"b",`, "read", `{"n":2}`)),
		"more at the end":   deltas(call("", "read", `{"n":1}`), call("", "", `{"n":1}`), call("", "read", `{"n":2}`), call("", "", `{}`)),
		"interleaved":       deltas(call(`"index":0,`, "read", `{"n"`), call(`"index":1,`, "read", `{"n":2}`), call(`"index":0,`, "", `:1}`)),
	} {
		if got := echo(t, pt.Chat, reply).Get("messages.2.tool_calls.#.function.arguments").Raw; got != `["{\"n\":1}","{\"n\":2}"]` {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestChatReasoningGoesBackAsItCame(t *testing.T) {
	got := echo(t, pt.Chat, deltas(
		`{"reasoning":"a","reasoning_details":[{"type":"reasoning.text","index":0,"text":"a"}]}`,
		`{"reasoning":"b","reasoning_details":[{"type":"reasoning.text","index":0,"text":"b","signature":"s"}]}`,
		`{"reasoning_details":[{"type":"reasoning.encrypted","id":"r","data":"x"}]}`, `{"content":"hi"}`,
	)).Get("messages.2").Raw
	const want = `{"role":"assistant","content":"hi","reasoning":"ab","reasoning_details":[` +
		`{"type":"reasoning.text","index":0,"text":"ab","signature":"s"},{"type":"reasoning.encrypted","id":"r","data":"x"}]}`
	if !sameJSON(got, want) {
		t.Errorf("got %s", got)
	}
}

func TestGeminiTakesOverAnotherModelsCalls(t *testing.T) {
	other, _ := serve(t, pt.Anthropic, pt.Use("read", "{}"))
	r := request()
	turn(t, other, r)
	var body string
	reply := turn(t, inMemory(t, pt.Chat, "generativelanguage.googleapis.com", func(r *pt.Request) pt.Reply {
		body = string(r.Body)
		return stream(`{"choices":[{"delta":{"content":"a"}}],"usage":{"prompt_tokens":10,"completion_tokens":1,"total_tokens":90}}`, "[DONE]")
	}), r)
	if !strings.Contains(body, "skip_thought_signature_validator") || reply.Usage.Output != 80 {
		t.Errorf("sent %s, and counted %+v", body, reply.Usage)
	}
}

func TestALocalServerTellsItsContextSize(t *testing.T) {
	eachAPI(t, func(t *testing.T, api pt.API) {
		for name, pages := range map[string]map[string]string{
			"llama.cpp": {"/props": `{"default_generation_settings":{"n_ctx":4096}}`},
			"vLLM":      {"/v1/models": `{"data":[{"id":"x","max_model_len":1},{"id":"m","max_model_len":4096}]}`},
			"LM Studio": {"/props": `{"error":"unexpected"}`, "/api/v0/models": `{"data":[{"id":"m","max_context_length":9999,"loaded_context_length":4096}]}`},
			"Ollama":    {"/v1/models": `{"data":[{"id":"m:latest"}]}`, "/api/ps": `{"models":[]}`},
			"other":     {"/props": "<html>"},
		} {
			s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/api/generate" {
					pages["/api/ps"] = `{"models":[{"name":"m:latest","context_length":4096}]}`
				} else if pages[r.URL.Path] == "" {
					w.WriteHeader(http.StatusNotFound)
				}
				fmt.Fprint(w, pages[r.URL.Path])
			}))
			n, err := adapter(api, s.URL, "", nil).(sizer).ContextSize(t.Context(), "m")
			if s.Close(); err != nil || (n == 4096) == (name == "other") {
				t.Errorf("%s: %d, %v", name, n, err)
			}
		}
	})
}

func TestAThousandCallsAreInFlightAtOnce(t *testing.T) {
	const calls = 1000
	eachAPI(t, func(t *testing.T, api pt.API) {
		var arrived, done sync.WaitGroup
		arrived.Add(calls)
		s := pt.Start(t, func(r *pt.Request) pt.Reply {
			arrived.Done()
			arrived.Wait()
			return pt.Say(r.Run)
		})
		m := adapter(api, s.URL, "", nil)
		for i := range calls {
			done.Go(func() {
				r := request()
				r.Run = fmt.Sprint(i)
				if reply, err := m.Generate(t.Context(), r); err != nil {
					t.Error(err)
					arrived.Done()
				} else if reply.Message.Text != r.Run {
					t.Errorf("call %d got the reply of %s", i, reply.Message.Text)
				}
			})
		}
		done.Wait()
	})
}

// BenchmarkGenerate times one call with a short reply, at the given turn of a
// conversation with 1 KB of results a turn. The server's share is included.
func BenchmarkGenerate(b *testing.B) {
	for _, api := range apis() {
		for _, turns := range []int{1, 500} {
			b.Run(fmt.Sprint(api, "/turn=", turns), func(b *testing.B) {
				var canned *httptest.ResponseRecorder
				s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if canned == nil {
						canned = httptest.NewRecorder()
						pt.Handler{Script: func(*pt.Request) pt.Reply { return pt.Say("A short reply.") }}.ServeHTTP(canned, r)
					}
					_, _ = io.Copy(io.Discard, r.Body)
					_, _ = w.Write(canned.Body.Bytes())
				}))
				defer s.Close()
				m, r := adapter(api, s.URL, "key", nil), request()
				for i := range turns - 1 {
					r.Messages = append(r.Messages,
						model.Message{Role: model.Assistant, Calls: []model.Call{{ID: fmt.Sprint(i), Name: "read"}}},
						model.Message{Role: model.User, Results: []model.Result{{ID: fmt.Sprint(i), Text: strings.Repeat("text ", 200)}}})
				}
				turn(b, m, r)
				b.ReportAllocs()
				for b.Loop() {
					if _, err := m.Generate(b.Context(), r); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

type sizer interface {
	ContextSize(ctx context.Context, name string) (int, error)
}
