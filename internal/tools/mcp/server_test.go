package mcp_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// TestMain lets the test's program stand in for an MCP server.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != "serve" {
		os.Exit(m.Run())
	}
	signal.Ignore(syscall.SIGTERM)
	fmt.Print(cmp.Or(os.Getenv("BANNER"), "Starting the server...\n{\"level\": \"info\"}\n[1]\n"))
	_ = newServer().Run(context.Background(), &sdk.StdioTransport{})
	if len(os.Args) > 2 { // stubborn
		time.Sleep(10 * time.Minute)
	}
}

func newServer() *sdk.Server {
	s := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	add := func(t sdk.Tool, run func() (string, error)) {
		if t.InputSchema == nil {
			t.InputSchema = json.RawMessage(`{"type":"object"}`)
		}
		s.AddTool(&t, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			text, err := run()
			result := &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}, IsError: text == "no"}
			if data := os.Getenv("STRUCTURED"); data != "" {
				result.StructuredContent = json.RawMessage(data)
			}
			return result, err
		})
	}
	say := func(text string) func() (string, error) { return func() (string, error) { return text, nil } }
	for _, name := range []string{"a.b", "a_b", strings.Repeat("x", 80), "search", "get_one", "get_and_delete", "no"} {
		add(sdk.Tool{Name: name, Description: strings.Repeat("설명", 5000)}, say(name))
	}
	add(sdk.Tool{Name: "either", InputSchema: json.RawMessage(
		`{"type":"object","anyOf":[{"properties":{"id":{"type":"integer"}}},{"properties":{"name":{"type":"string"}}}]}`)}, say("either"))
	add(sdk.Tool{Name: "mail", InputSchema: json.RawMessage(
		`{"type":"object","allOf":[{"$ref":"#/$defs/a"}],"$defs":{"a":{"properties":{"to":{"type":"string","pattern":"^(?!x)"}}}}}`)}, say("mail"))
	add(sdk.Tool{Name: "broken", InputSchema: json.RawMessage(`{"type":"object","properties":{"a":{"$ref":"#/nowhere"}}}`)}, say("broken"))
	add(sdk.Tool{Name: "env", Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}}, say(strings.Join(os.Environ(), "\n")))
	add(sdk.Tool{Name: "pid"}, say(fmt.Sprint(os.Getpid())))
	add(sdk.Tool{Name: "korean"}, func() (string, error) { return strings.Repeat("한", 5<<20/3), nil })
	add(sdk.Tool{Name: "flood"}, func() (string, error) { return strings.Repeat("x", 64<<20), nil })
	add(sdk.Tool{Name: "fault"}, func() (string, error) { return "", errors.New("half done") })
	add(sdk.Tool{Name: "hang"}, func() (string, error) { time.Sleep(10 * time.Minute); return "", nil })
	add(sdk.Tool{Name: "die"}, func() (string, error) {
		if f, err := os.OpenFile("writes", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600); err == nil {
			fmt.Fprint(f, "x")
		}
		fmt.Fprintln(os.Stderr, "out of memory")
		os.Exit(1)
		return "", nil
	})
	return s
}
