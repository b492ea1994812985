package server

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/tools/a2a"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/tool"
)

func (s *served) callTool(token, name, args, want string) string {
	s.Helper()
	return s.expect(token, `POST /mcp {"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+name+`","arguments":`+args+`}}`, 200, want,
		"Content-Type", "application/json", "Accept", "application/json, text/event-stream").body
}

func (s *served) message(token, workflow, fields, want string) string {
	s.Helper()
	return s.expect(token, "POST /a2a/"+workflow+` {"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"role":"ROLE_USER",`+fields+`}}}`, 200, want).body
}

func idsIn(text string) (run, request string) {
	return regexp.MustCompile(`m-\w+-\w+`).FindString(text), regexp.MustCompile(`\bq-\w+`).FindString(text)
}

func TestOverMCPAModelAnswersOnlyItsOwnRunsQuestions(t *testing.T) {
	s := newSite(t).serve(Options{})
	_, approval := idsIn(s.callTool("all", "launch", "{}", `"kind":"approval"`))
	s.callTool("all", "convoke_answer", `{"request":"`+approval+`","option":"approve"}`, "is no question")

	run, question := idsIn(s.callTool("other", "ask", "{}", `"kind":"question"`))
	answer := `{"request":"` + question + `","option":"reply","text":"red"}`
	s.callTool("all", "convoke_answer", answer, "did not start")
	s.callTool("all", "convoke_cancel", `{"run":"`+run+`"}`, "did not start")
	s.callTool("runner", "convoke_wait", `{"run":"`+run+`"}`, "not found")
	s.callTool("other", "convoke_answer", answer, `"status":"done"`)
	s.expect("all", "GET /v1/runs/"+run+"/events", 200, "a model over MCP (token bot)")
}

func TestOverA2AAModelAnswersOnlyItsOwnRunsQuestions(t *testing.T) {
	s := newSite(t).serve(Options{})
	run, approval := idsIn(s.message("all", "launch", `"messageId":"1","parts":[{"data":{}}]`, "AUTH_REQUIRED"))
	s.message("all", "launch", `"messageId":"2","taskId":"`+run+`","parts":[{"text":"approve"}]`, "only a person")

	run, _ = idsIn(s.message("all", "twice", `"messageId":"3","contextId":"talk","parts":[{"data":{}}]`, `"contextId":"talk"`))
	s.message("all", "twice", `"messageId":"4","taskId":"`+run+`","parts":[{"data":{"request":"`+approval+`","option":"approve"}}]`, "is no question")
	red := `"messageId":"5","taskId":"` + run + `","parts":[{"text":"red"}]`
	s.message("other", "twice", red, "did not start")
	s.message("all", "twice", red, "Second?")
	s.message("all", "twice", red, "Second?") // sent twice, it does not answer the next question
	s.message("all", "twice", `"messageId":"6","taskId":"`+run+`","parts":[{"text":"blue"}]`, "COMPLETED")
	s.message("all", "twice", `"messageId":"7","parts":[null]`, "-32602")
}

func TestAModelsTextAfterAnOptionThatTakesNoneIsRefused(t *testing.T) {
	s := newSite(t).serve(Options{})
	_, question := idsIn(s.callTool("all", "choose", "{}", `"kind":"question"`))
	s.callTool("all", "convoke_answer", `{"request":"`+question+`","option":"send","text":"To Bo."}`, "send takes no text")
	s.callTool("all", "convoke_answer", `{"request":"`+question+`","option":"send"}`, `"status":"done"`)

	run, _ := idsIn(s.message("all", "choose", `"messageId":"1","parts":[{"data":{}}]`, "INPUT_REQUIRED"))
	s.message("all", "choose", `"messageId":"2","taskId":"`+run+`","parts":[{"data":{"option":"send","text":"To Bo."}}]`, "send takes no text")
	s.message("all", "choose", `"messageId":"2","taskId":"`+run+`","parts":[{"data":{"option":"send","lapsed":true}}]`, "lapsed")
	s.message("all", "choose", `"messageId":"3","taskId":"`+run+`","parts":[{"text":"send to Bo"}]`, "no option")
	s.message("all", "choose", `"messageId":"4","taskId":"`+run+`","parts":[{"text":"send"}]`, "COMPLETED")
}

func TestOverA2AANumberThatMayHaveBeenRoundedIsRefused(t *testing.T) {
	newSite(t).serve(Options{}).message("all", "broken", `"messageId":"1","parts":[{"data":{"n":9007199254740993}}]`, "as a string")
}

func TestOneConvokeIsARemoteAgentOfAnother(t *testing.T) {
	s := newSite(t).serve(Options{})
	call := func(workflow, args string) (string, error) {
		remote := a2a.Tool("far", s.url+"/a2a/"+workflow, func(string) string { return "runner" })
		return remote.Run(t.Context(), tools.Call{Call: tool.Call{Args: json.RawMessage(args), Key: workflow}})
	}
	for range 2 {
		if got, err := call("echo", `{"task":"hi"}`); got != `{"said":"hi"}` {
			t.Errorf("got %s, %v", got, err)
		}
	}
	if runs := s.send("all", "GET /v1/runs").body; strings.Count(runs, `"run"`) != 1 {
		t.Errorf("one key made these runs: %s", runs)
	}
	if _, err := call("ask", "{}"); !errors.As(err, new(*a2a.Question)) {
		t.Errorf("got %v", err)
	}
}

func TestOverStdioARunStopsWithItsCallOrItsClient(t *testing.T) {
	site := newSite(t)
	srv := site.server(Options{})
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	ended := make(chan error)
	go func() { ended <- cmp.Or(srv.ServeMCP(t.Context(), serverIn, serverOut), serverOut.Close()) }()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.IOTransport{Reader: clientIn, Writer: clientOut}, nil)
	site.must(err)
	defer session.Close()
	hold := func(ctx context.Context, stop func()) string {
		go func() { <-site.held; stop() }()
		_, _ = session.CallTool(ctx, &mcp.CallToolParams{Name: "hold"}) // it is cut short
		runs, err := srv.rt.Runs(t.Context(), journal.Query{})
		site.must(err)
		return runs[0].Run
	}

	ctx, cancel := context.WithCancel(t.Context())
	if status, err := srv.follow(t.Context(), hold(ctx, cancel), isIdle, nil); status != journal.StatusStopped {
		t.Errorf("after its call the run is %s, %v", status, err)
	}
	run := hold(t.Context(), func() { clientOut.Close() })
	site.must(<-ended)
	if res, err := srv.rt.Result(t.Context(), run); res.Status != journal.StatusStopped {
		t.Errorf("after its client the run is %s, %v", res.Status, err)
	}
}

func TestOverStdioALineThatIsNoMessageGetsAnErrorAndEndsNothing(t *testing.T) {
	site := newSite(t)
	srv := site.server(Options{})
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	ended := make(chan error)
	go func() { ended <- srv.ServeMCP(t.Context(), serverIn, serverOut) }()
	replies := bufio.NewReader(clientIn)
	for _, c := range []struct{ line, want string }{
		{"not json", "-32700"},
		{`{"id":1}`, "-32600"},
		{"[]", "-32600"},
		{"\r\n" + `{"jsonrpc":"2.0","id":2,"method":"ping"} `, `"id":2`},
	} {
		_, err := io.WriteString(clientOut, c.line+"\r\n")
		site.must(err)
		if got, _ := replies.ReadString('\n'); !strings.Contains(got, c.want) {
			t.Errorf("%q got %s", c.line, got)
		}
	}
	clientOut.Close()
	site.must(<-ended)
}
