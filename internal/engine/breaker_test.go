package engine_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/tool"
)

func TestAToolsOwnAnswerOpensNoBreaker(t *testing.T) {
	for _, risk := range []tool.Risk{tool.Read, tool.Write} {
		inBubble(t, func(t *testing.T) {
			w := &world{trouble: func(string) error { return errors.New("no such order") }}
			s := tell(t, agent("a", "tools: [order]"), does("order", `{"what": "7"}`), w.tool("order", risk))
			for range 5 {
				if s.run("a", "Go.").is(journal.StatusDone); !strings.Contains(string(s.res.Output), "no such order") || len(s.notes(record.NoteBreaker)) > 0 {
					t.Fatalf("the agent was told %s, and the breaker said %q", s.res.Output, s.notes(record.NoteBreaker))
				}
			}
		})
	}
}

func TestAnAnswerBetweenFaultsShowsThatTheServiceIsUp(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := &world{trouble: func(effect string) error {
			if effect == "order slow" {
				return tool.ErrUnknown
			}
			return errors.New("no such order")
		}}
		s := tell(t, `-- workflows/w.yaml
input: {what: string}
steps: [{tool: order, with: "${{ input }}"}]`, agrees(), w.tool("order", tool.Read))
		for _, what := range []string{"slow", "7", "slow", "7"} {
			if s.run("w", what).is(journal.StatusFailed); len(s.notes(record.NoteBreaker)) > 0 {
				t.Fatalf("after %q, the breaker said %q", w.log, s.notes(record.NoteBreaker))
			}
		}
	})
}

func TestASiteThatIsDownStopsNoFetchFromAnother(t *testing.T) {
	site := func(status int) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, "A page.")
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	down := site(http.StatusServiceUnavailable)
	up := site(http.StatusOK)
	s := tell(t, `-- workflows/w.yaml
input: {url: string}
steps: [{tool: web_fetch, with: "${{ input }}"}]
-- recovery.yaml
tool_error: {max_attempts: 0}
-- config.yaml
web: {allow: [127.0.0.1]}`, agrees())
	for range 3 {
		s.run("w", down).fails(journal.FailTool, "503")
	}
	s.run("w", down+"/other").fails(journal.FailGuard, "keeps failing")
	s.run("w", up).is(journal.StatusDone)
}
