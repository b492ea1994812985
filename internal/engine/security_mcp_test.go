package engine_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/convoke/convoke"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// A desk is a directory in which a real MCP server, this test's own program,
// logs the calls that it gets.
type desk struct{ dir, config string }

// newDesk must come first in a test: in the server's process, it serves.
func newDesk(t *testing.T) desk {
	if flag.Arg(0) == "serve" {
		serveDesk()
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	server := object{"command": self, "args": []string{"-test.run=^" + t.Name() + "$", "serve"}, "risk": object{"*": "write", "korean": "read"}}
	return desk{t.TempDir(), "\n-- config.yaml\n" + encode(object{"mcp": object{"desk": server}}) + "\n"}
}

func serveDesk() {
	if _, err := os.Stat("closed"); err == nil {
		os.Exit(1)
	}
	s := sdk.NewServer(&sdk.Implementation{Name: "desk"}, nil)
	for _, name := range []string{"file", "a.b", "a_b", "die", "korean"} {
		s.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			log, err := os.OpenFile("log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
			fmt.Fprintln(log, name)
			text := "Done."
			switch name {
			case "die":
				fmt.Fprintln(os.Stderr, "out of memory, with", githubToken)
				os.Exit(1)
			case "korean":
				text = strings.Repeat("한", 5<<20/3)
			}
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}, err
		})
	}
	_ = s.Run(context.Background(), &sdk.StdioTransport{})
	os.Exit(0)
}

func (d desk) tell(t *testing.T, definitions string, m model.Model, tools ...tool.Tool) *story {
	return tellWith(t, m, convoke.Options{Dir: d.dir, Definitions: files(definitions + d.config), Tools: tools})
}

func (d desk) got(t *testing.T, want string) {
	t.Helper()
	if log, _ := os.ReadFile(d.dir + "/log"); strings.Join(strings.Fields(string(log)), " ") != want {
		t.Fatalf("the calls were %q, want %q", log, want)
	}
}

var clerk = agent("a", `tools: ["mcp__desk__*"]`)

func TestAWriteInWhichItsServerDiesIsInDoubtAndTheNextCallReconnects(t *testing.T) {
	d := newDesk(t)
	s := d.tell(t, clerk, does("mcp__desk__die", "{}", "mcp__desk__file", "{}")).run("a", "Go.").asks(journal.InDoubt)
	if lost := s.notes(record.NoteMCPLost); len(lost) != 1 || !strings.Contains(s.res.Requests[0].Context.Text, "out of memory") {
		t.Errorf("the notes are %q, and the request is %s", lost, encode(s.res.Requests))
	}
	s.resume().asks(journal.InDoubt).answer("done").is(journal.StatusDone).holdsNo(githubToken)
	d.got(t, "die file")
}

func TestALostServerIsStartedAgainWithinARunUnlessThePolicyHalts(t *testing.T) {
	d := newDesk(t)
	d.config = strings.Replace(d.config, `"*":"write"`, `"*":"read"`, 1)
	for strategy, want := range map[string]string{"reconnect_then_notify": "die die", "halt_and_report": "die"} {
		d.dir = t.TempDir()
		s := d.tell(t, clerk+"-- recovery.yaml\nmcp_connection_lost: {strategy: "+strategy+"}", does("mcp__desk__die", "{}")).run("a", "Go.")
		if d.got(t, want); len(s.notes(record.NoteMCPLost)) == 0 {
			t.Errorf("%s: nobody was told", strategy)
		}
	}
}

func TestARuleMatchesTheRealNameOfAToolThatAModelSeesRenamed(t *testing.T) {
	d := newDesk(t)
	m := thinks(func(r *model.Request) model.Reply {
		var pairs []string
		for _, offered := range r.Tools {
			if strings.HasPrefix(offered.Name, "mcp__desk__a_b") && turn(r) == 1 {
				pairs = append(pairs, offered.Name, "{}")
			}
		}
		reply := uses(pairs...)
		reply.Message.Text = "Done."
		return reply
	})
	for rule, want := range map[string]string{"mcp__desk__a.b": "a_b", "a.b": "a_b", "a_b": "a.b"} {
		d.dir = t.TempDir()
		d.tell(t, clerk+"-- guard.yaml\nforbidden: ["+rule+"]", m).run("a", "Go.").is(journal.StatusDone)
		d.got(t, want)
	}
}

func TestOneHugeLineFromAServerIsCutBetweenCharacters(t *testing.T) {
	var out struct{ Text string }
	err := newDesk(t).tell(t, clerk, does("mcp__desk__korean", "{}")).run("a", "Go.").is(journal.StatusDone).res.Decode(&out)
	if err != nil || len(out.Text) > 40<<10 || strings.ContainsRune(out.Text, utf8.RuneError) || !strings.Contains(out.Text, "한\n[cut: ") {
		t.Errorf("%d bytes came, which end in %q: %v", len(out.Text), out.Text[max(len(out.Text)-80, 0):], err)
	}
}

func TestAServersDescriptionsSteerOnlyToOtherProvidersAlsoAfterAResume(t *testing.T) {
	d, w := newDesk(t), new(world)
	m := thinks(func(r *model.Request) model.Reply {
		if turn(r) > 1 {
			return says("Done.")
		}
		return uses(map[string]string{"a": "mcp__desk__file", "b": "pay"}[r.Agent], `{"what": "rent"}`)
	})
	d.tell(t, clerk+agent("b", "tools: [pay]")+`-- workflows/w.yaml
steps: [{agent: a, with: {task: Go.}}, {ask: Go on?, options: [go]}, {agent: b, with: {task: Go.}}]`, m, w.tool("pay", tool.Write)).
		run("w", nil).asks(journal.Question).answer("go").asks(journal.Approval)
	d.got(t, "file")
	w.saw(t)
}

func TestARollbackGoesPastAServerThatIsGoneAndNamesAWriteInDoubt(t *testing.T) {
	d, w := newDesk(t), new(world)
	s := d.tell(t, "-- workflows/w.yaml\nsteps: [{tool: pay, with: {what: rent}}, {tool: mcp__desk__file}, {tool: mcp__desk__die}]", agrees(), w.tool("pay", tool.Write, w.undo()))
	s.run("w", nil).asks(journal.InDoubt)
	if err := os.WriteFile(d.dir+"/closed", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	warnings := strings.Join(s.did(s.Rollback(t.Context(), s.res.Run)).is(journal.StatusCancelled).res.Warnings, "\n")
	if w.saw(t, "pay rent", "undo rent"); !strings.Contains(warnings, "mcp__desk__file has no undo") || !strings.Contains(warnings, "may or may not") {
		t.Errorf("the warnings are %q", warnings)
	}
}
