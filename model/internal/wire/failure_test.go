package wire_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	pt "github.com/convoke/convoke/internal/testkit/providertest"
	"github.com/convoke/convoke/model"
)

func TestRefusalsAreSortedAndSentOnce(t *testing.T) {
	eachAPI(t, func(t *testing.T, api pt.API) {
		for _, tt := range []struct {
			reply pt.Reply
			class model.Class
			after time.Duration
		}{
			{pt.Reply{Status: 429, RetryAfter: "3"}, model.RateLimited, 3 * time.Second},
			{pt.Reply{Status: 429, RetryAfter: "3600"}, model.RateLimited, time.Hour},
			{pt.Reply{Status: 429, RetryAfter: "-1"}, model.RateLimited, 0},
			{pt.Reply{Status: 429, Code: "insufficient_quota"}, model.Quota, 0},
			{pt.Reply{Status: 429, Raw: `{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}`}, model.Quota, 0},
			{pt.Reply{Status: 429, Code: "budget_exceeded"}, model.Quota, 0},
			{pt.Reply{Status: 402}, model.Quota, 0},
			{pt.Reply{Status: 402, Raw: `{"error":{"metadata":{"reason":"in_flight_budget_exhausted"}}}`}, model.RateLimited, 0},
			{pt.Reply{Status: 403, Raw: `{"error":{"metadata":{"limit_source":"openrouter_key_limit"}}}`}, model.Quota, 0},
			{pt.Reply{Status: 403, Raw: `{"error":{"message":"This model requires moderation, and the input was flagged"}}`}, model.Rejected, 0},
			{pt.Reply{Status: 429, Raw: `[{"error":{"details":[{"links":[]},{"retryDelay":"35s"}]}}]`}, model.RateLimited, 35 * time.Second},
			{pt.Reply{Status: 429, Raw: `[{"error":{"details":[{"violations":[{"quotaId":"GenerateRequestsPerDayPerProject"}]}]}}]`}, model.Quota, 0},
			{pt.Reply{Status: 529}, model.Unavailable, 0},
			{pt.Reply{Status: 502, Raw: "<html>bad gateway"}, model.Unavailable, 0},
			{pt.Reply{Status: 401}, model.Auth, 0},
			{pt.Reply{Status: 400, Raw: `[{"error":{"message":"Please pass a valid API key"}}]`}, model.Auth, 0},
			{pt.Reply{Status: 404}, model.NotFound, 0},
			{pt.Reply{Status: 400, Text: "prompt is too long: 9 tokens > 8 maximum"}, model.TooLong, 0},
			{pt.Reply{Status: 400, Text: "Input length 9 exceeds the maximum allowed input length of 8 tokens"}, model.TooLong, 0},
			{pt.Reply{Status: 400, Raw: `{"message":"Input is too long for requested model."}`}, model.TooLong, 0},
			{pt.Reply{Status: 400, Code: "exceed_context_size_error"}, model.TooLong, 0},
			{pt.Reply{Status: 400, Text: "litellm.ContextWindowExceededError: Input tokens exceed the configured limit"}, model.TooLong, 0},
			{pt.Reply{Status: 400, Text: "prompt tokens (9) exceed model maximum (8)"}, model.TooLong, 0},
			{pt.Reply{Status: 429, Text: "No deployments available - crossed budget"}, model.Quota, 0},
			{pt.Reply{Status: 400, Text: "Budget has been exceeded!"}, model.Quota, 0},
			{pt.Reply{Status: 400, Code: "tool_use_failed"}, model.Unavailable, 0},
			{pt.Reply{Status: 400}, model.Rejected, 0},
		} {
			m, s := serve(t, api, tt.reply)
			if e := failure(t, m, request()); e.Class != tt.class || e.RetryAfter != tt.after || !e.Unbilled || len(s.Requests()) != 1 {
				t.Errorf("%+v: %#v after %d requests", tt.reply, e, len(s.Requests()))
			}
		}
	})
}

func TestABrokenStreamYieldsNothingAndMayBeBilled(t *testing.T) {
	eachAPI(t, func(t *testing.T, api pt.API) {
		for _, fault := range []pt.Fault{pt.Reset, pt.Cut, pt.ErrorEvent, pt.InvalidJSON} {
			m, s := serve(t, api, pt.Reply{Text: "partial", Calls: []pt.Call{{Name: "read", Args: "{}"}}, Fault: fault})
			if e := failure(t, m, request()); e.Class != model.Unavailable || e.Unbilled || len(s.Requests()) != 1 {
				t.Errorf("%s: %#v", fault, e)
			}
		}
	})
}

func TestAServerThatIsDownCostsNothing(t *testing.T) {
	eachAPI(t, func(t *testing.T, api pt.API) {
		s := httptest.NewServer(nil)
		s.Close()
		if e := failure(t, adapter(api, s.URL, "", nil), request()); e.Class != model.Unavailable || !e.Unbilled {
			t.Errorf("%#v", e)
		}
	})
}

func TestSilenceTimesOutAndSlownessDoesNot(t *testing.T) {
	eachAPI(t, func(t *testing.T, api pt.API) {
		for _, tt := range []struct {
			host    string
			wait    time.Duration
			reply   pt.Reply
			timeout time.Duration
		}{
			{"localhost", 0, pt.Reply{Text: "a", Fault: pt.Stall}, 5 * time.Minute},
			{"hosted.test", 0, pt.Reply{Text: strings.Repeat("slow ", 50), Pause: 4 * time.Minute}, 0},
			{"localhost", 20 * time.Minute, pt.Say("a"), 0},
			{"hosted.test", 20 * time.Minute, pt.Say("a"), 5 * time.Minute},
			{"localhost", 0, pt.Reply{Fault: pt.Stall}, 30 * time.Minute},
		} {
			synctest.Test(t, func(t *testing.T) {
				over := make(chan struct{})
				defer close(over)
				m := inMemory(t, api, tt.host, func(*pt.Request) pt.Reply {
					select {
					case <-time.After(tt.wait):
					case <-over:
					}
					return tt.reply
				})
				start := time.Now()
				if tt.timeout == 0 {
					turn(t, m, request())
				} else if e := failure(t, m, request()); e.Class != model.Timeout || e.Unbilled || time.Since(start) != tt.timeout {
					t.Errorf("%+v: %#v after %v", tt, e, time.Since(start))
				}
			})
		}
	})
}

func TestCancellingIsNoModelError(t *testing.T) {
	eachAPI(t, func(t *testing.T, api pt.API) {
		m, _ := serve(t, api, pt.Reply{Text: "a", Fault: pt.Stall})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		r := request()
		r.Began = cancel
		if _, err := m.Generate(ctx, r); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAnOversizedReplyIsRefused(t *testing.T) {
	big := strings.Repeat("a", 5<<20)
	eachAPI(t, func(t *testing.T, api pt.API) {
		m, _ := serve(t, api, stream(map[pt.API]string{
			pt.Anthropic: `{"type":"content_block_start","content_block":{"type":"text","text":"` + big + `"}}`,
			pt.Responses: `{"type":"response.completed","response":{"output":[{"type":"message","content":[{"text":"` + big + `"}]}]}}`,
			pt.Chat:      `{"choices":[{"delta":{"content":"` + big + `"}}]}`,
		}[api]))
		if e := failure(t, m, request()); e.Class != model.Rejected || !strings.Contains(e.Message, "4 MB") {
			t.Errorf("%#v", e)
		}
	})
}

func TestARedirectIsNotFollowed(t *testing.T) {
	eachAPI(t, func(t *testing.T, api pt.API) {
		_, other := serve(t, api, pt.Say("a"))
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, other.URL+r.URL.Path, http.StatusTemporaryRedirect)
		}))
		defer s.Close()
		if e := failure(t, adapter(api, s.URL, "key", nil), request()); e.Class != model.Rejected || len(other.Requests()) > 0 {
			t.Errorf("%#v", e)
		}
	})
}

func TestTheEnvironmentAddsNothingToARequest(t *testing.T) {
	for _, name := range strings.Fields("ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_CUSTOM_HEADERS OPENAI_API_KEY OPENAI_ADMIN_KEY OPENAI_ORG_ID OPENAI_CUSTOM_HEADERS") {
		t.Setenv(name, "X-Planted: planted")
	}
	eachAPI(t, func(t *testing.T, api pt.API) {
		_, s := serve(t, api, pt.Say("a"))
		turn(t, adapter(api, s.URL, "", nil), request())
		for name, values := range s.Requests()[0].Header {
			if strings.Contains(values[0], "planted") || name == "Authorization" {
				t.Errorf("%s: %s", name, values)
			}
		}
	})
}
