package a2a_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/tools/a2a"
	"github.com/convoke/convoke/tool"
)

// agent serves a card that points to endpoint, or else to itself, and rpc.
func agent(t *testing.T, endpoint string, rpc http.HandlerFunc) string {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/agent-card.json", func(w http.ResponseWriter, r *http.Request) {
		to := endpoint
		if to == "" {
			to = "http://" + r.Host + "/rpc"
		}
		fmt.Fprintf(w, `{"capabilities":{"streaming":true},"defaultInputModes":["application/json"],"supportedInterfaces":[{"url":%q,"protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}`, to)
	})
	mux.Handle("POST /rpc", rpc)
	s := httptest.NewServer(mux)
	t.Cleanup(s.Close)
	return s.URL
}

func call(t *testing.T, url, args, key string) (string, error) {
	getenv := func(name string) string { return map[string]string{"A2A_TOKEN_FAR_AWAY": "sesame"}[name] }
	return a2a.Tool("far-away", url, getenv).Run(t.Context(), tools.Call{Call: tool.Call{Args: json.RawMessage(args), Key: key}})
}

// replies gives each body in turn, and then drops the connection.
func replies(bodies ...string) http.HandlerFunc {
	var next atomic.Int32
	return func(w http.ResponseWriter, _ *http.Request) {
		i := int(next.Add(1)) - 1
		if i >= len(bodies) {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":"1",%s}`, bodies[i])
	}
}

func TestEachReplyHasItsOutcome(t *testing.T) {
	const working = `"result":{"task":{"id":"t","status":{"state":"TASK_STATE_WORKING"}}}`
	ended := func(state string) string {
		return `"result":{"id":"t","status":{"state":"TASK_STATE_` + state + `","message":{"parts":[null,{"text":"said"}]}}}`
	}
	for name, c := range map[string]struct {
		rpc       http.HandlerFunc
		want, err string
		unknown   bool
	}{
		"message":           {rpc: replies(`"result":{"message":{"parts":[{"text":"a"},{"text":"b"}]}}`), want: "a\nb"},
		"data":              {rpc: replies(working, `"result":{"id":"t","status":{"state":"TASK_STATE_COMPLETED"},"artifacts":[null,{"parts":[{"text":"see"},{"data":{"n":1}}]}]}`), want: `{"n":1}`},
		"chunks":            {rpc: replies(working, `"result":{"id":"t","status":{"state":"TASK_STATE_COMPLETED"},"artifacts":[{"parts":[{"text":"12"},{"text":"50"}]},{"parts":[{"text":"b"}]}]}`), want: "1250\nb"},
		"a rounded id":      {rpc: replies(`"result":{"message":{"parts":[{"data":{"ids":[18446744073709551615]}}]}}`), err: "as a string", unknown: true},
		"authorised afar":   {rpc: replies(working, ended("AUTH_REQUIRED"), ended("COMPLETED")), want: "said"},
		"question":          {rpc: replies(working, ended("INPUT_REQUIRED")), err: "far-away asks: said"},
		"failed":            {rpc: replies(working, ended("FAILED")), err: "FAILED: said"},
		"bad input":         {rpc: replies(`"error":{"code":-32602,"message":"no such field"}`), err: "no such field"},
		"no token":          {rpc: func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }, err: "A2A_TOKEN_FAR_AWAY"},
		"internal error":    {rpc: replies(`"error":{"code":-32603,"message":"oops"}`), err: "oops", unknown: true},
		"lost in sending":   {rpc: replies(), err: "EOF", unknown: true},
		"lost in waiting":   {rpc: replies(working), err: "task t", unknown: true},
		"too large":         {rpc: replies(`"result":"` + strings.Repeat("x", 9<<20) + `"`), err: "too large", unknown: true},
		"endless redirects": {rpc: http.RedirectHandler("/rpc", http.StatusTemporaryRedirect).ServeHTTP, err: "redirects", unknown: true},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := call(t, agent(t, "", c.rpc), `{"task":"go"}`, "k")
			if got != c.want || (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) || errors.Is(err, tool.ErrUnknown) != c.unknown {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}

func TestAMessageCarriesTheInputTheTokenAndAnIDFromTheKey(t *testing.T) {
	url := agent(t, "", func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			Params struct{ Message json.RawMessage }
		}
		_ = json.NewDecoder(r.Body).Decode(&req)
		fmt.Fprintf(w, `{"result":{"message":{"parts":[{"text":%q}]}}}`, r.Header.Get("Authorization")+string(req.Params.Message))
	})
	first, err := call(t, url, `{"n":1}`, "k1")
	again, _ := call(t, url, `{"n":1}`, "k1")
	other, _ := call(t, url, `{"n":1}`, "k2")
	if err != nil || first != again || first == other || !strings.HasPrefix(first, "Bearer sesame") || !strings.Contains(first, `{"data":{"n":1}}`) {
		t.Errorf("%v\n%s\n%s\n%s", err, first, again, other)
	}
	if got, _ := call(t, url, `{"task":"go"}`, "k"); !strings.Contains(got, `{"text":"go"}`) {
		t.Errorf("a bare task is not text: %s", got)
	}
}

func TestNoCardOrRedirectSendsTheCallElsewhere(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		t.Errorf("the other server got %s", body)
	}))
	defer other.Close()
	for _, url := range []string{agent(t, other.URL, replies()), agent(t, "", http.RedirectHandler(other.URL, http.StatusTemporaryRedirect).ServeHTTP)} {
		if _, err := call(t, url, `{}`, "k"); err == nil || !strings.Contains(err.Error(), "points to "+other.URL) {
			t.Errorf("got %v", err)
		}
	}
}
