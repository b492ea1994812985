package engine_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/convoke/convoke"
	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/engine/meter"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/internal/testkit/mediatest"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

func scan() model.Part { return model.Part{Name: "scan.png", Data: mediatest.PNG(1000, 1000)} }

// shown checks the names of the files in an agent's last request.
func shown(t *testing.T, m *ct.Model, agent string, want ...string) {
	t.Helper()
	var got []string
	requests := m.Requests(agent)
	for _, message := range requests[len(requests)-1].Messages {
		for _, p := range meter.FilesOf(message) {
			got = append(got, p.Name)
			if p.Type == model.PNG && !bytes.Equal(p.Data, scan().Data) {
				t.Errorf("%s has changed", p.Name)
			}
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s was shown %q, want %q", agent, got, want)
	}
}

// A camera is a tool that returns a picture.
type camera struct{ risk tool.Risk }

func (c camera) Spec() tool.Spec {
	return tool.Spec{Name: "camera", Risk: c.risk, Args: []byte(`{"type":"object"}`)}
}

func (camera) Call(context.Context, tool.Call) (tool.Result, error) {
	return tool.Result{Text: "Click.", Parts: []model.Part{scan(), {Name: "junk", Data: []byte("x")}}}, nil
}

func TestAFileIsStoredOnceAndShownOnlyWhereAContractDeclaresIt(t *testing.T) {
	m := ct.NewModel(t, ct.Script{"reader": {ct.Say("Read.")}, "clerk": {ct.Say("Filed.").When("scan.png")}})
	s := tell(t, agent("reader", "input: {pages: [file]}")+agent("clerk", "input: {about: any}")+`-- workflows/w.yaml
description: W.
input: {scan: file, terms: file}
steps:
  - {agent: clerk, with: {about: "${{ input.scan }}"}}
  - {id: go, ask: "Go on?", options: [go]}
  - {agent: reader, with: {pages: "${{ [input.terms, input.scan] }}"}}
output: ${{ input.scan }}`, m)
	s.run("w", object{"scan": scan(), "terms": model.Part{Name: `C:\docs\terms.pdf`, Data: mediatest.PDF(2)}}).answer("go").is(journal.StatusDone)
	shown(t, m, "reader", "terms.pdf", "scan.png")
	shown(t, m, "clerk")

	var f journal.File
	if err := s.res.Decode(&f); err != nil || f.Type != model.PNG {
		t.Fatal(f, err)
	}
	if stored, err := s.File(t.Context(), s.res.Run, f.ID); err != nil || !bytes.Equal(stored.Data, scan().Data) {
		t.Errorf("the file came back as %d bytes, %v", len(stored.Data), err)
	}
	for e := range s.Events(t.Context(), s.res.Run, 0) {
		if strings.Contains(string(e.Data), base64.StdEncoding.EncodeToString(scan().Data[:30])) {
			t.Errorf("event %d holds the picture", e.Seq)
		}
	}
}

func TestTheTextOfARunCannotBeFetchedAsAFile(t *testing.T) {
	long := strings.Repeat("ada@example.com ", 100)
	s := tell(t, agent("a"), ct.NewModel(t, ct.Script{"a": {ct.Say("Done.")}})).run("a", long)
	id := digest.Of([]byte(encode(long)))
	if _, err := s.Store().Blob(t.Context(), s.res.Run, id); err != nil {
		t.Fatal(err)
	}
	if _, err := s.File(t.Context(), s.res.Run, id); !errors.Is(err, journal.ErrNotFound) {
		t.Error(err)
	}
}

func TestABadFileIsRefusedByItsNameBeforeAnyCall(t *testing.T) {
	s := tell(t, agent("a", "input: {scan: file}")+"-- config.yaml\nmodels: {lab/blind: {vision: none}}", ct.NewModel(t, nil))
	for _, c := range []struct {
		file        any
		model, want string
	}{
		{model.Part{Name: "a.docx", Data: []byte("PK\x03\x04")}, "lab/m", "a.docx is not a PNG"},
		{"/etc/hostname", "lab/m", "sent with its contents"},
		{object{"name": "a.png", "data": "no base64!"}, "lab/m", "the data of a.png"},
		{model.Part{Name: "wide.png", Data: mediatest.PNG(9000, 1)}, "lab/claude", "wide.png: it has 9000 by 1 pixels"},
		{scan(), "lab/blind", "lab/blind cannot be shown scan.png: it reads only text"},
	} {
		_, err := s.Start(t.Context(), "a", object{"scan": c.file}, convoke.WithModel(c.model))
		if !errors.As(err, new(*convoke.RefusedError)) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestAFileGoesToTheFirstModelThatCanSee(t *testing.T) {
	m := ct.NewModel(t, ct.Script{"a": {ct.Say("Read.")}})
	tell(t, agent("a", "input: {scan: file}")+"-- config.yaml\ntiers: {large: [lab/blind, lab/eyes], small: lab/eyes}\nmodels: {lab/blind: {vision: none}}", m).
		run("a", object{"scan": scan()}).is(journal.StatusDone)
	if got := m.Requests("a")[0].Model; got != "eyes" {
		t.Errorf("it went to %s", got)
	}
}

func TestAFileIsReservedByItsProvidersFormula(t *testing.T) {
	reserved := func(name string, input object) (tokens int) {
		m := thinks(func(*model.Request) model.Reply { return says("Read.") })
		m.info.Input = model.Dollar / 1000 // a token costs one unit
		s := tell(t, agent("a", "input: {scan?: file}"), m).run("a", input, convoke.WithModel(name))
		for e := range s.Events(t.Context(), s.res.Run, 0) {
			if intent, _ := journal.Decode[record.ModelIntent](e); e.Kind == journal.Started && e.Op == journal.Model {
				tokens = int(intent.Reserved)
			}
		}
		return tokens
	}
	without := reserved("lab/claude", object{})
	for name, want := range map[string]int{"lab/claude": 1333, "lab/gpt-6": 1229, "lab/gemini-3": 1120, "lab/other": 6404} {
		if got := reserved(name, object{"scan": scan()}) - without; got < want || got > want+200 {
			t.Errorf("%s: %d tokens were reserved for a picture of %d", name, got, want)
		}
	}
}

func TestAnAgentSeesThePicturesThatItAsksFor(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = w.Write(mediatest.PDF(1))
	}))
	defer web.Close()
	m := ct.NewModel(t, ct.Script{"a": {
		ct.Call("read", object{"path": "shot.png"}).And("read", object{"path": "sly.js"}).
			And("web_fetch", object{"url": web.URL + "/terms.pdf"}).And("camera", object{}),
		ct.Say("Seen.").When("GIF89a=1").When("junk is not a PNG"),
	}})
	dir := gittest.New(t).Write("shot.png", string(scan().Data), "sly.js", "GIF89a=1;steal()").Dir
	definitions := agent("a", "tools: [read, web_fetch, camera]") + "-- config.yaml\nweb: {allow: [\"" + web.Listener.Addr().String() + "\"]}"
	tellWith(t, m, convoke.Options{Dir: dir, Definitions: files(definitions), Tools: []tool.Tool{camera{tool.Read}}}).
		run("a", "Look at "+web.URL+"/terms.pdf").gives(`{"text": "Seen."}`)
	shown(t, m, "a", "shot.png", "terms.pdf", "scan.png")
}

func TestAToolsPictureSurvivesACrash(t *testing.T) {
	store := newFrailStore(t)
	m := ct.NewModel(t, ct.Script{"a": {ct.Call("camera", object{}), ct.Say("Seen.")}})
	s := tellWith(t, m, convoke.Options{Definitions: files(agent("a", "tools: [camera]")), Tools: []tool.Tool{camera{tool.Write}}, Store: store}).
		crash(store, "a", at(journal.Started, "turn-2")).resume().gives(`{"text": "Seen."}`)
	shown(t, m, "a", "scan.png")

	trace, err := journal.TraceOf(t.Context(), store, s.res.Run)
	if err != nil {
		t.Fatal(err)
	}
	told, err := trace.Requests(t.Context(), store, trace.Span("a/a"))
	if err != nil || encode(told[1].Messages) != encode(m.Requests("a")[1].Messages) {
		t.Errorf("the journal has another request than the model got: %v", err)
	}
}

func TestAnAgentThatCannotBeShownAToolsPictureIsToldWhyAndGoesOn(t *testing.T) {
	for settings, why := range map[string]string{
		"-- config.yaml\nmodels: {lab/m: {vision: none}}":   "it reads only text",
		"-- guard.yaml\ninput: [{detect: pii, then: mask}]": "input guard",
	} {
		m := ct.NewModel(t, ct.Script{"a": {ct.Call("camera", object{}), ct.Say("Blind.").When(why)}})
		s := tell(t, agent("a", "tools: [camera]")+settings, m, camera{tool.Read}).run("a", "Go.", convoke.WithModel("lab/m")).is(journal.StatusDone)
		if shown(t, m, "a"); len(s.notes(record.NoteDenied)) != 1 {
			t.Error("the user was not told")
		}
	}
}

func TestAPersonStandsInForAGuardThatCannotReadAFile(t *testing.T) {
	m := ct.NewModel(t, ct.Script{"a": {ct.Say("Read.")}})
	s := tell(t, agent("a", "input: {scan: file}")+"-- guard.yaml\ninput: [{detect: pii, then: mask}]", m)
	s.run("a", object{"scan": scan()}).asks(journal.Approval).answer("deny").fails(journal.FailGuard, "cannot read")
	s.run("a", object{"scan": scan()}).asks(journal.Approval).answer("approve").is(journal.StatusDone)
}

func TestAFileIsUntrustedSoALaterWriteAsks(t *testing.T) {
	w := new(world)
	pay := ct.Call("pay", thing{"rent"})
	m := ct.NewModel(t, ct.Script{"a": {pay, ct.Say("Paid."), pay}})
	s := tell(t, agent("a", "input: {scan?: file}", "tools: [pay]"), m, w.tool("pay", tool.Write))
	s.run("a", object{}).is(journal.StatusDone)
	s.run("a", object{"scan": scan()}).asks(journal.Approval)
	w.saw(t, "pay rent")
}

func TestAnAgentPassesOnAFileButCannotInventOne(t *testing.T) {
	const invented = `{"scan": {"name": "x.png", "media_type": "image/png", "file_id": "0"}}`
	var given string
	saw := 0
	m := thinks(func(r *model.Request) model.Reply {
		switch {
		case r.Agent == "b":
			saw += len(r.Messages[0].Parts)
			return says("Read.")
		case turn(r) == 1:
			return uses("camera", "{}")
		case turn(r) == 2:
			given = `{"scan": ` + regexp.MustCompile(`File: (.*)`).FindStringSubmatch(newest(r))[1] + "}"
			return uses("delegate_b", given, "delegate_b", invented)
		case turn(r) == 3 && strings.Contains(newest(r), "is no file of this run"):
			return says(invented)
		case strings.Contains(newest(r), "is no file of this run"):
			return says(given)
		}
		return says("Lost.")
	})
	s := tell(t, agent("a", "tools: [camera]", "delegates: [b]", "output: {scan: file}")+agent("b", "input: {scan: file}"), m, camera{tool.Read}).run("a", "Go.")
	if s.gives(given); saw != 1 {
		t.Errorf("the delegate saw %d files", saw)
	}
}

func TestAStepReadsAFileForAnAgentAndACommand(t *testing.T) {
	m := ct.NewModel(t, ct.Script{"a": {ct.Say("Read.")}})
	definitions := agent("a", "input: {scan: file}") + `-- config.yaml
tools:
  keep: {description: Keep., args: {scan: file}, output: {scan: any}, run: [cat], outside: true, risk: read}
-- workflows/w.yaml
description: W.
steps:
  - {id: load, tool: read, with: {path: shot.png}}
  - {agent: a, with: {scan: "${{ steps.load.files[0] }}"}}
  - {id: keep, tool: keep, with: {scan: "${{ steps.load.files[0] }}"}}
output: ${{ steps.keep.scan.data }}`
	tellWith(t, m, convoke.Options{Dir: gittest.New(t).Write("shot.png", string(scan().Data)).Dir, Definitions: files(definitions)}).
		run("w", nil).gives(encode(scan().Data))
	shown(t, m, "a", "shot.png")
}

func TestARerunHasItsInputsFilesAndGetsAToolsFileAgain(t *testing.T) {
	seen := 0
	j := newJob(t, agent("a", "input: {scan: file}")+agent("b", "input: {scans: [file]}")+`-- workflows/job.yaml
input: {scan: file}
steps:
  - {agent: a, with: {scan: "${{ input.scan }}"}}
  - {id: load, tool: read, with: {path: terms.pdf}}
  - {agent: b, with: {scans: "${{ [input.scan] + steps.load.files }}"}}`, func(r *model.Request) model.Reply {
		seen = len(r.Messages[0].Parts)
		return promptOf(r)
	})
	j.write("terms.pdf", string(mediatest.PDF(1)))
	first := j.run("job", object{"scan": scan()}).is(journal.StatusDone).res.Run
	j.edit(".convoke/agents/b.md", "You are the b.", "Mended.")
	j.rerun(first).gives(`{"text": "Mended."}`)
	if j.called("b"); seen != 2 {
		t.Errorf("the rerun showed %d files", seen)
	}
}
