package mcp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/tools/mcp"
	"github.com/convoke/convoke/tool"
)

// answering is the test's server over HTTP, at which answer takes each call of the tool a_b.
func answering(t *testing.T, answer func(w http.ResponseWriter, req *http.Request, id string)) spec.Server {
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return newServer() }, nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(bytes.NewReader(body))
		if gjson.GetBytes(body, "params.name").Str == "a_b" {
			answer(w, req, gjson.GetBytes(body, "id").Raw)
		} else {
			handler.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(server.Close)
	return spec.Server{URL: server.URL}
}

func TestABadPictureLeavesNoCallInDoubt(t *testing.T) {
	for _, bad := range []string{
		`{"type":"image","mimeType":"image/png","data":"bm8gcGljdHVyZQ=="}`,
		`{"type":"image","mimeType":"image/png","data":"data:image/png;base64,AAAA"}`,
		`{"type":"resource","resource":{"uri":"a.pdf","blob":"?"}}`,
		`{"type":"video"}`,
		`null`,
	} {
		for kind, form := range map[string]string{"application/json": "%s", "text/event-stream": "data: %s\n\n"} {
			for _, isError := range []bool{false, true} {
				r := connect(t, plain(t), answering(t, func(w http.ResponseWriter, _ *http.Request, id string) {
					w.Header().Set("Content-Type", kind)
					const reply = `{"jsonrpc":"2.0","id":%s,"result":{"isError":%t,"content":[{"type":"text","text":"Filed."},%s]}}`
					fmt.Fprintf(w, form, fmt.Sprintf(reply, id, isError, bad))
				}), mcp.Options{}, nil)
				got, err := r.call(t.Context(), "a_b", "{}")
				if err != nil {
					got = err.Error()
				}
				if (err != nil) != isError || errors.Is(err, tool.ErrUnknown) || !strings.HasPrefix(got, "Filed.\n[not shown: ") {
					t.Errorf("%s as %s: got %q", bad, kind, got)
				} else if r.must("search", "{}") != "search" || r.losses > 0 {
					t.Errorf("%s as %s: %d losses", bad, kind, r.losses)
				}
			}
		}
	}
}

func TestAResultThatBreaksOffIsInDoubt(t *testing.T) {
	r := connect(t, plain(t), answering(t, func(w http.ResponseWriter, _ *http.Request, id string) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":"Filed."}]`, id)
	}), mcp.Options{}, nil)
	if got, err := r.call(t.Context(), "a_b", "{}"); !errors.Is(err, tool.ErrUnknown) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAMessagePastTheLimitIsRefused(t *testing.T) {
	const refusal = "a message of more than 64 MB"
	r := connect(t, plain(t), answering(t, func(w http.ResponseWriter, _ *http.Request, id string) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":"%s"}]}}`, id, strings.Repeat("x", 64<<20))
	}), mcp.Options{}, nil)
	if _, err := r.call(t.Context(), "a_b", "{}"); !errors.Is(err, tool.ErrUnknown) || !strings.Contains(err.Error(), refusal) {
		t.Errorf("over HTTP: %v", err)
	}

	r = connect(t, plain(t), local(t), mcp.Options{}, nil)
	if _, err := r.call(t.Context(), "flood", "{}"); !errors.Is(err, tool.ErrUnknown) || !strings.Contains(err.Error(), refusal) {
		t.Errorf("from a program: %v", err)
	}
}

func TestACallEndsAtItsDeadlineAndItsServerGoesOn(t *testing.T) {
	program := local(t)
	program.Risk = map[string]tool.Risk{"hang": tool.Read}
	remote := answering(t, func(_ http.ResponseWriter, req *http.Request, _ string) { <-req.Context().Done() })
	for name, s := range map[string]spec.Server{"hang": program, "a_b": remote} {
		s.Timeout = 100 * time.Millisecond
		r := connect(t, plain(t), s, mcp.Options{}, nil)
		before := r.must("pid", "{}")
		ctx, cancel := context.WithTimeout(t.Context(), r.tools[name].Timeout)
		_, err := r.call(ctx, name, "{}")
		cancel()
		if r.tools[name].Timeout != s.Timeout || !errors.Is(err, tool.ErrUnknown) || !strings.Contains(err.Error(), "within its timeout") {
			t.Errorf("%s, with %s: %v", name, r.tools[name].Timeout, err)
		}
		if r.must("pid", "{}") != before || r.losses > 0 {
			t.Errorf("%s: the server was replaced; %d losses", name, r.losses)
		}
	}
}

func TestACancelledWriteReturnsOnlyOnceItsServerIsGone(t *testing.T) {
	r, alive := connectStubborn(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(100*time.Millisecond, cancel).Stop()
	_, err := r.call(ctx, "hang", "{}")
	if !errors.Is(err, tool.ErrUnknown) || !errors.Is(err, context.Canceled) || strings.Contains(err.Error(), "timeout") {
		t.Errorf("hang: %v", err)
	}
	if gone, err := alive.TryLock(); !gone {
		t.Errorf("the server could still make its write: %v", err)
	}
}
