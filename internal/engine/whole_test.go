package engine_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/convoke/convoke"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/tool"
)

func TestAStepGetsAToolsWholeResultOrFails(t *testing.T) {
	large := tool.Func("large", "Read much.", tool.Read, func(context.Context, struct{}) (string, error) {
		return strings.Repeat("a row\n", 2<<20), nil
	})
	s := tell(t, `-- config.yaml
tools: {rows: {args: {n: integer}, run: [seq, "${{ args.n }}"], outside: true, risk: read}}
-- workflows/count.yaml
input: {n: integer}
steps: [{id: r, tool: rows, with: "${{ input }}"}, {value: "${{ size(steps.r.text) }}"}]
-- workflows/log.yaml
input: {n: integer}
steps: [{tool: rows, with: "${{ input }}"}, {value: passed}]
-- workflows/large.yaml
steps: [{tool: large}]`, agrees(), large)
	s.run("count", object{"n": 20_000}).gives("108894")
	s.run("count", object{"n": 600_000}).gives("4088895")
	s.run("large", nil).fails(journal.FailLimit, "9 MiB")
	s.run("log", object{"n": 2_000_000}).gives(`"passed"`)
}

func TestAResumedSagaDoesNotRepeatAWriteThatItCouldNotUndo(t *testing.T) {
	declines := 2
	w := &world{trouble: func(effect string) error {
		if effect != "pay card" || declines == 0 {
			return nil
		}
		declines--
		return errors.New("declined")
	}}
	s := tell(t, `-- workflows/w.yaml
steps:
  - saga:
      - {id: mail, tool: mail, with: {what: welcome}}
      - {tool: mail, with: {what: welcome}}
      - {tool: book, with: {what: flight}}
      - {tool: pay, with: {what: card}}
      - value: ${{ steps.mail.text }}`, agrees(), w.tool("mail", tool.Write), w.tool("book", tool.Write, w.undo()), w.tool("pay", tool.Write))
	s.run("w", nil).fails(journal.FailTool, "declined").resume().answer("approve").fails(journal.FailTool, "declined")
	s.resume().answer("approve").gives(`"did welcome"`)
	w.saw(t, "mail welcome", "mail welcome", "book flight", "pay card", "undo flight", "book flight", "pay card", "undo flight", "book flight", "pay card")
}

func TestAResumedSagaKnowsAWriteThatHasMovedInItsList(t *testing.T) {
	rows := []string{"ada", "bob"}
	list := tool.Func("list", "A tool.", tool.Read, func(context.Context, struct{}) (struct{ Rows []string }, error) {
		return struct{ Rows []string }{rows}, nil
	})
	w := new(world).once("pay card", errors.New("declined"))
	s := tell(t, `-- workflows/w.yaml
limits: {parallel: 1}
steps:
  - saga:
      - {id: list, tool: list}
      - {each: "${{ steps.list.Rows }}", max: 9, steps: [{tool: mail, with: {what: "${{ item }}"}}]}
      - {tool: pay, with: {what: card}}`, agrees(), list, w.tool("mail", tool.Write), w.tool("pay", tool.Write))
	s.run("w", nil).fails(journal.FailTool, "declined")
	rows = []string{"cy", "ada", "bob", "ada"}
	s.resume().answer("approve").is(journal.StatusDone)
	slices.Sort(w.log)
	w.saw(t, "mail ada", "mail ada", "mail bob", "mail cy", "pay card", "pay card")
}

func TestAResumedSagaAsksBeforeAWriteThatWasLeftInDoubt(t *testing.T) {
	w := &world{trouble: func(string) error { return tool.ErrUnknown }}
	s := tell(t, "-- workflows/w.yaml\nsteps: [{saga: [{tool: pay, with: {what: card}}]}]\n-- recovery.yaml\ntool_error: {max_attempts: 1}",
		agrees(), w.tool("pay", tool.Write, tool.Idempotent()))
	s.run("w", nil).asks(journal.InDoubt).answer(journal.OptionStop).is(journal.StatusFailed)
	w.trouble = nil
	if request := s.resume().asks(journal.Approval).res.Requests[0]; request.Context.Rule != "in_doubt" {
		t.Errorf("the request is %+v", request)
	}
	if len(slices.Compact(slices.Clone(w.keys))) != 1 {
		t.Errorf("it was sent with the keys %q", w.keys)
	}
	s.answer(journal.OptionApprove).is(journal.StatusDone)
}

func TestAnUndoThatIsStoppedNamesTheWritesThatStand(t *testing.T) {
	w := &world{trouble: func(effect string) error {
		if effect == "pay card" || effect == "undo hotel" {
			return errors.New("declined")
		}
		return nil
	}}
	s := tell(t, `-- workflows/w.yaml
steps:
  - optional: true
    saga: [{id: a, tool: book, with: {what: flight}}, {id: b, tool: book, with: {what: hotel}}, {tool: pay, with: {what: card}}]`,
		agrees(), w.tool("book", tool.Write, w.undo()), w.tool("pay", tool.Write))
	warnings := strings.Join(s.run("w", nil).answer(journal.OptionStop).is(journal.StatusDone).res.Warnings, "\n")
	if !strings.Contains(warnings, "Not undone: book at saga/try-1/a/") || !strings.Contains(warnings, "Not undone: book at saga/try-1/b/") {
		t.Errorf("the warnings are %s", warnings)
	}
}

func TestARuleOnAFileHoldsHoweverItsPathIsSpelt(t *testing.T) {
	repo := gittest.New(t).Write("docs/a", "Private.\n")
	for _, path := range []string{"docs/a", "./docs/a", "docs//a", "docs/../docs/a", "docs/a/", "/docs/a", repo.Path("docs/a"), `docs\a`} {
		s := tellWith(t, does("read", encode(object{"path": path})), convoke.Options{Dir: repo.Dir,
			Definitions: files(agent("a", "tools: [read]") + "-- guard.yaml\nforbidden: [{tool: read, when: args.path == 'docs/a'}]")})
		if s.run("a", "Go.").is(journal.StatusDone); strings.Contains(string(s.res.Output), "Private.") {
			t.Errorf("%s was read", path)
		}
	}
}

func TestOutputThatIsNotUTF8CanBeReadButNotWritten(t *testing.T) {
	repo := gittest.New(t).Write("latin.txt", "caf\xe9\n").Write("marked.txt", "caf\uFFFD\n")
	const cat = `input: {file: string}
steps:
  - {id: c, tool: cat, with: "${{ input }}"}
`
	w := new(world)
	s := tellWith(t, agrees(), convoke.Options{Dir: repo.Dir, Tools: []tool.Tool{w.tool("mail", tool.Write)}, Definitions: files(`-- config.yaml
tools: {cat: {args: {file: string}, run: [cat, "${{ args.file }}"], outside: true, risk: read}}
-- workflows/show.yaml
` + cat + `  - value: ${{ steps.c.text }}
-- workflows/copy.yaml
` + cat + `  - {tool: write, with: {path: "${{ input.file }}", content: "# ${{ steps.c.text }}"}}
-- workflows/later.yaml
` + cat + `  - ask: Go on?
  - {tool: mail, with: {what: "${{ steps.c.text }}"}}
-- workflows/cleaned.yaml
` + cat + `  - tool: write
    with: {path: log.txt, content: "${{ steps.c.text.replace('\\uFFFD', '?') }}"}`)})
	latin := object{"file": "latin.txt"}
	s.run("show", latin).gives("\"caf\uFFFD\\n\"")
	s.run("copy", latin).fails(journal.FailGuard, "not UTF-8")
	s.run("later", latin).answer(journal.OptionReply, "yes").fails(journal.FailGuard, "not UTF-8")
	w.saw(t)
	s.run("cleaned", latin).is(journal.StatusDone)
	s.run("copy", object{"file": "marked.txt"}).is(journal.StatusDone)
}
