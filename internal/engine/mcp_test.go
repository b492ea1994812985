package engine_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// A books is a remote MCP server with sessions.
type books struct {
	url    string
	writes atomic.Int32
	// intercept, if it is set, may answer a request in the server's place.
	intercept func(w http.ResponseWriter, body []byte) bool
}

func openBooks(t *testing.T, asJSON bool) *books {
	b := &books{}
	server := sdk.NewServer(&sdk.Implementation{Name: "books"}, nil)
	add := func(name, outputSchema, text, structured string) {
		tool := &sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}
		result := sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
		if outputSchema != "" {
			tool.OutputSchema = json.RawMessage(outputSchema)
		}
		if structured != "" {
			result.StructuredContent = json.RawMessage(structured)
		}
		server.AddTool(tool, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			b.writes.Add(1)
			return new(result), nil
		})
	}
	add("invoice", `{"type":"object","properties":{"id":{},"overdue":{}}}`, "One invoice.", `{"id":1234567890123456789,"overdue":true}`)
	add("file", "", "{\"text\": \"hi\",\n \"overdue\": true}", "")
	add("prose", "", "It is overdue.", "")
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{JSONResponse: asJSON})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if b.intercept == nil || !b.intercept(w, body) {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(web.Close)
	b.url = web.URL
	return b
}

// reading returns definitions whose workflow w calls a tool, and returns an expression over its result r.
func (b *books) reading(tool, expression string) string {
	return fmt.Sprintf(`-- config.yaml
mcp: {books: {url: %q, risk: {"*": write}, timeout: 1m}}
-- agents/clerk.md
---
tools: mcp__books
---
Look.
-- workflows/w.yaml
steps:
  - {id: r, tool: mcp__books__%s}
  - value: ${{ %s }}`, b.url, tool, strings.ReplaceAll(expression, "r.", "steps.r."))
}

func TestAnMCPResultIsAValue(t *testing.T) {
	for _, asJSON := range []bool{false, true} {
		b := openBooks(t, asJSON)
		s := tell(t, b.reading("invoice", "[r.overdue == true, r.id, r.text]"), nil).run("w", nil).is(journal.StatusDone)
		if got := string(s.res.Output); got != `[true,1234567890123456789,"One invoice."]` {
			t.Errorf("the output is %s", got)
		}
		tell(t, b.reading("file", "[r.overdue, r.text]"), nil).run("w", nil).gives(`[true, "{\"text\": \"hi\",\n \"overdue\": true}"]`)
		tell(t, b.reading("prose", "r.text"), nil).run("w", nil).gives(`"It is overdue."`)
	}
}

func TestAnAgentGetsTheDataBesideASummary(t *testing.T) {
	m := thinks(func(r *model.Request) model.Reply {
		if turn(r) == 1 {
			return uses("mcp__books__invoice", "{}")
		}
		return says(newest(r))
	})
	s := tell(t, openBooks(t, false).reading("invoice", "1"), m).run("clerk", "Which?").is(journal.StatusDone)
	if want := `One invoice.\n{\"id\":1234567890123456789,\"overdue\":true}`; !strings.Contains(string(s.res.Output), want) {
		t.Errorf("the agent read %s", s.res.Output)
	}
}

func TestAFieldThatAnMCPResultCannotHaveIsAnError(t *testing.T) {
	b := openBooks(t, false)
	tell(t, b.reading("invoice", "r.overdew == true"), nil).run("w", nil).fails(journal.FailContract, `"overdew", and mcp__books__invoice returns only id, overdue, text`)
	if b.writes.Load() != 0 {
		t.Error("the tool was called, though its schema rules the field out")
	}
	tell(t, b.reading("prose", "r.overdue == true"), nil).run("w", nil).fails(journal.FailContract, `has only text, which begins "It is overdue."`)
}

func TestAWriteThatAServerTurnsAwayIsNotInDoubt(t *testing.T) {
	for _, c := range []struct {
		status, times int
		body, failure string
	}{
		{http.StatusNotFound, 1, "", ""},
		{http.StatusBadRequest, 1, `{"jsonrpc":"2.0","id":1,"error":{"code":-32000,"message":"No valid session ID provided"}}`, ""},
		{http.StatusNotFound, 2, "", "forgotten the session"},
		{http.StatusTooManyRequests, 1, "", "too busy"},
		{http.StatusUnauthorized, 1, "", "convoke login books"},
		{http.StatusRequestEntityTooLarge, 1, "", "refused the call"},
	} {
		b := openBooks(t, false)
		var calls atomic.Int32
		b.intercept = func(w http.ResponseWriter, body []byte) bool {
			refuses := bytes.Contains(body, []byte(`"ping"`)) || bytes.Contains(body, []byte("tools/call")) && int(calls.Add(1)) <= c.times
			if refuses {
				http.Error(w, c.body, c.status)
			}
			return refuses
		}
		s := tell(t, b.reading("prose", "1"), nil).run("w", nil)
		if c.failure != "" {
			s.fails(journal.FailTool, c.failure).resume().answer("approve") // which any write needs that has failed
		}
		if s.gives("1"); b.writes.Load() != 1 {
			t.Errorf("after a %d, there were %d writes", c.status, b.writes.Load())
		}
	}
}

func TestAToolsOwn400Or404IsNoExpiredSession(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusNotFound} {
		b := openBooks(t, false)
		b.intercept = func(w http.ResponseWriter, body []byte) bool {
			isCall := bytes.Contains(body, []byte("tools/call"))
			if isCall {
				b.writes.Add(1)
				http.Error(w, "Saved, but no checkout session was found.", status)
			}
			return isCall
		}
		tell(t, b.reading("prose", "1"), nil).run("w", nil).fails(journal.FailTool, "refused the call")
		if b.writes.Load() != 1 {
			t.Errorf("after a %d, there were %d writes", status, b.writes.Load())
		}
	}
}

func TestAServersTimeoutIsItsOwn(t *testing.T) {
	b := openBooks(t, false)
	over := make(chan struct{})
	defer close(over)
	b.intercept = func(_ http.ResponseWriter, body []byte) bool {
		stalls := bytes.Contains(body, []byte("tools/call"))
		if stalls {
			<-over
		}
		return stalls
	}
	s := tell(t, strings.Replace(b.reading("prose", "1"), "1m", "300ms", 1), nil).run("w", nil).asks(journal.InDoubt)
	if why := s.res.Requests[0].Context.Text; !strings.Contains(why, "no result after 300ms") {
		t.Errorf("the request says %s", why)
	}
}

func TestASecondPageThatRepeatsItsCursorEndsTheList(t *testing.T) {
	b := openBooks(t, false)
	b.intercept = func(w http.ResponseWriter, body []byte) bool {
		var request struct {
			ID     int
			Method string
			Params struct{ Cursor string }
		}
		if err := json.Unmarshal(body, &request); err == nil && request.Method == "tools/list" {
			name := map[string]string{"": "file", "2": "prose"}[request.Params.Cursor]
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%d,"result":{"nextCursor":"2","tools":[{"name":%q,"inputSchema":{"type":"object"}}]}}`, request.ID, name)
			return true
		}
		return false
	}
	for _, tool := range []string{"file", "prose"} {
		tell(t, b.reading(tool, "1"), nil).run("w", nil).gives("1")
	}
}
