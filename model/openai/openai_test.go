package openai_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/model/openai"
)

// What every adapter must do is tested in model/internal/wire. These tests are
// for the ways of single servers.

// canned answers any request with one event, and opens no socket.
type canned struct {
	event string
	sent  gjson.Result
}

func (c *canned) RoundTrip(r *http.Request) (*http.Response, error) {
	defer r.Body.Close()
	body, err := io.ReadAll(r.Body)
	c.sent = gjson.ParseBytes(body)
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: %s\n\n", c.event)
	return w.Result(), err
}

func request(name string) *model.Request {
	return &model.Request{
		Model: name, System: "Review.",
		Tools:    []model.Tool{{Name: "read", Args: json.RawMessage(`{"type":"object"}`)}},
		Output:   json.RawMessage(`{"type":"object","properties":{"verdict":{"type":"string"}}}`),
		Messages: []model.Message{{Role: model.User, Shared: "the diff", Text: "the lens"}},
	}
}

// chatBody returns what the server at url would be sent for r.
func chatBody(t *testing.T, url string, r *model.Request) gjson.Result {
	t.Helper()
	server := &canned{event: `{"choices":[{"delta":{"content":"a"},"finish_reason":"stop"}]}`}
	if _, err := openai.NewChat(openai.Options{URL: url, Transport: server}).Generate(t.Context(), r); err != nil {
		t.Fatal(err)
	}
	return server.sent
}

func TestSharedTextEndsWithTheCacheMarkThatItsModelTakes(t *testing.T) {
	for _, c := range []struct{ url, name, mark string }{
		{openai.DefaultURL, "gpt-6-luna", "prompt_cache_breakpoint"},
		{openai.DefaultURL, "gpt-5.5", ""},
		{openai.OpenRouterURL, "openai/gpt-6-luna", "prompt_cache_breakpoint"},
		{openai.OpenRouterURL, "openai/gpt-5.6-sol:nitro", "prompt_cache_breakpoint"},
		{openai.OpenRouterURL, "openai/gpt-5.5", ""},
		{openai.OpenRouterURL, "openai/gpt-oss-120b", ""},
		{openai.OpenRouterURL, "anthropic/claude-sonnet-5.5", "cache_control"},
		{openai.OpenRouterURL, "~anthropic/claude-sonnet-latest", "cache_control"},
	} {
		shared := chatBody(t, c.url, request(c.name)).Get("messages.1.content.0")
		for _, mark := range []string{"prompt_cache_breakpoint", "cache_control"} {
			if shared.Get(mark).Exists() != (mark == c.mark) {
				t.Errorf("%s: got %s, want the mark %q", c.name, shared.Raw, c.mark)
			}
		}
	}
}

func TestALastTurnKeepsItsToolsOnlyWhereASchemaMayStandBesideThem(t *testing.T) {
	for _, c := range []struct {
		url, name string
		tools     bool
	}{
		{openai.GeminiURL, "gemini-3.8-flash", true},
		{openai.GeminiURL, "gemini-2.5-flash", false},
		{openai.OpenRouterURL, "google/gemini-2.5-pro", false},
		{openai.OpenRouterURL, "anthropic/claude-sonnet-5.5", true},
		{"http://127.0.0.1:8080/v1", "qwen", false},
	} {
		r := request(c.name)
		if body := chatBody(t, c.url, r); !body.Get("tools").Exists() || body.Get("response_format").Exists() {
			t.Errorf("%s, on an ordinary turn: %s", c.name, body.Raw)
		}
		r.NoTools = true
		body := chatBody(t, c.url, r)
		if !body.Get("response_format").Exists() || body.Get("tools").Exists() != c.tools || body.Get("tool_choice").Exists() != c.tools {
			t.Errorf("%s, on the last turn: %s", c.name, body.Raw)
		}
	}
}

func TestACompletedResponseThatReachesItsLimitIsCut(t *testing.T) {
	for _, c := range []struct {
		limit, tokens int
		part          string
		want          model.Stop
	}{
		{100, 99, "output_text", model.Finished},
		{100, 100, "output_text", model.Length},
		{100, 101, "output_text", model.Length},
		{100, 100, "refusal", model.Refusal},
		{0, 100, "output_text", model.Finished},
		{8, 15, "output_text", model.Finished}, // the API's lowest limit is 16
		{8, 16, "output_text", model.Length},
	} {
		server := &canned{event: fmt.Sprintf(`{"type":"response.completed","response":{"status":"completed",`+
			`"output":[{"type":"message","content":[{"type":%q,"text":"a"}]}],"usage":{"input_tokens":9,"output_tokens":%d}}}`, c.part, c.tokens)}
		r := request("m")
		r.MaxOutput = c.limit
		reply, err := openai.NewResponses(openai.Options{URL: "http://127.0.0.1:8080/v1", Transport: server}).Generate(t.Context(), r)
		if err != nil || reply.Stop != c.want {
			t.Errorf("%+v: got %q, %v", c, reply.Stop, err)
		}
	}
}
