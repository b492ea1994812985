package engine_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke"
	"github.com/convoke/convoke/internal/record"
	pt "github.com/convoke/convoke/internal/testkit/providertest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// gateway returns a story whose tier large is the models, which one server of Chat
// Completions serves as the provider lab. more continues its config.yaml.
func gateway(t *testing.T, server *pt.Server, definitions, models, more string, tools ...tool.Tool) *story {
	return open(t, convoke.Options{Tools: tools, Definitions: files(definitions + `-- config.yaml
providers: {lab: {api: openai-chat, url: "` + server.BaseURL(pt.Chat) + `"}}
tiers: {large: [` + models + "]}\n" + more)}, t.TempDir())
}

func TestAnAgentsSettingsJoinThoseOfItsModel(t *testing.T) {
	server := pt.Start(t, func(*pt.Request) pt.Reply { return pt.Say("Yes.") })
	gateway(t, server, agent("a", "temperature: 0", "extra: {seed: 7}", "effort: low?"), "lab/m",
		"models: {lab/m: {effort: high, extra: {seed: 1, top_p: 0.5}, features: {max_completion_tokens: true}}}").run("a", "Go.").is(journal.StatusDone)
	if got := gjson.GetBytes(server.Requests()[0].Body, "[reasoning_effort,temperature,seed,top_p,max_completion_tokens]").Raw; got != `["high",0,7,0.5,25000]` {
		t.Errorf("sent %s", got)
	}
}

func TestAnAdaptationIsNotedOnceAndKeptForLaterRuns(t *testing.T) {
	server := pt.Start(t, pt.Vendor(pt.OpenAI).Serve(func(*pt.Request) pt.Reply { return pt.Say("Yes.") }))
	s := gateway(t, server, agent("a"), "lab/o4-mini", "")
	notes := s.run("a", "Go.").is(journal.StatusDone).notes(record.NoteAdapted)
	if len(notes) != 1 || !strings.Contains(notes[0], "lab/o4-mini") || !strings.Contains(notes[0], "features: {max_completion_tokens: true}") {
		t.Errorf("the notes are %q", notes)
	}
	if notes := s.run("a", "Go.").is(journal.StatusDone).notes(record.NoteAdapted); len(notes) > 0 || len(server.Requests()) != 3 {
		t.Errorf("a second run noted %q, after %d requests in all", notes, len(server.Requests()))
	}
}

func TestARefusalGoesToTheNextModelAndIsPaidFor(t *testing.T) {
	server := pt.Start(t, func(r *pt.Request) pt.Reply {
		usage := &model.Usage{Input: 100, Output: 1}
		if r.Model == "shy" {
			return pt.Reply{Stop: model.Refusal, Usage: usage}
		}
		return pt.Reply{Text: "Yes.", Usage: usage}
	})
	const prices = "models: {lab/shy: {input: 100, output: 0}}"
	s := gateway(t, server, agent("a"), "lab/shy, lab/bold", prices).run("a", "Go.").gives(`{"text": "Yes."}`)
	if s.res.Usage.USD != model.Dollar/100 || len(server.Requests()) != 2 {
		t.Errorf("%d requests cost %s", len(server.Requests()), s.res.Usage.USD)
	}
	gateway(t, server, agent("a"), "lab/shy", prices).run("a", "Go.").fails(journal.FailAgent, "content filter")
}

func TestATurnThatThinkingFillsIsRepeatedWithItsToolsAndMoreRoom(t *testing.T) {
	for _, text := range []string{"", `{"done": tr`} {
		w := new(world)
		server := pt.Start(t, func(r *pt.Request) pt.Reply {
			switch {
			case r.MaxOutput <= 1000:
				return pt.Reply{Text: text, Stop: model.Length, Usage: &model.Usage{Input: 10, Output: r.MaxOutput}}
			case !r.NoTools && len(r.Last().Results) == 0:
				return pt.Use("save", `{"what": "it"}`)
			}
			return pt.Say(`{"done": true}`)
		})
		writer := agent("a", "tools: [save]", "output: {done: boolean}", "limits: {output: 1000}")
		gateway(t, server, writer, "lab/m", "", w.tool("save", tool.Write)).run("a", "Go.").gives(`{"done": true}`)
		w.saw(t, "save it")
		var limits []int
		for _, r := range server.Requests() {
			limits = append(limits, r.MaxOutput)
		}
		if !slices.Equal(limits, []int{1000, 2000, 2000}) {
			t.Errorf("the limits were %v", limits)
		}
	}
}

func TestAnEmptyReplyDoesNotCostAnAgentItsTools(t *testing.T) {
	w := new(world)
	server := pt.Start(t, func(r *pt.Request) pt.Reply {
		switch {
		case r.Turn == 1:
			return pt.Say("")
		case r.Turn == 2 && !r.NoTools:
			return pt.Use("save", `{"what": "it"}`)
		}
		return pt.Say("Saved.")
	})
	gateway(t, server, agent("a", "tools: [save]"), "lab/m", "", w.tool("save", tool.Write)).run("a", "Go.").gives(`{"text": "Saved."}`)
	w.saw(t, "save it")
}

func TestAnAgentThatOnlyThinksFailsInsteadOfEndingWithNothingDone(t *testing.T) {
	server := pt.Start(t, func(r *pt.Request) pt.Reply {
		if r.NoTools {
			return pt.Say("All done.")
		}
		return pt.Reply{Stop: model.Length}
	})
	gateway(t, server, agent("a", "tools: [save]"), "lab/m", "", new(world).tool("save", tool.Write)).run("a", "Go.").fails(journal.FailLimit, "effort")
}

func TestNotesThatThinkingCutsOffAreAskedForAgain(t *testing.T) {
	replies := []pt.Reply{pt.Use("look", `{"what": "it"}`), {Status: 400, Text: "prompt is too long"}, {Stop: model.Length}, pt.Say("My notes."), pt.Say("Done.")}
	server := pt.Start(t, func(*pt.Request) (reply pt.Reply) {
		reply, replies = replies[0], replies[1:]
		return reply
	})
	gateway(t, server, agent("a", "tools: [look]"), "lab/m", "", new(world).tool("look", tool.Read)).run("a", "Go.").gives(`{"text": "Done."}`)
	if last := server.Requests()[4]; last.MaxOutput != 50000 || !strings.Contains(last.Prompt(), "My notes.") {
		t.Errorf("the last request is %s", last.Body)
	}
}

func TestLastTurnsRepairsAndCompactionsPassAStrictServer(t *testing.T) {
	for name, vendor := range map[string]pt.Vendor{"Mistral": pt.Mistral, "Converse": pt.Converse, "DeepSeek": pt.DeepSeek} {
		overflowed, repaired := false, false
		server := pt.Start(t, vendor.Serve(func(r *pt.Request) pt.Reply {
			switch {
			case r.Turn == 2 && !overflowed:
				overflowed = true
				return pt.Reply{Status: 400, Text: "Input length 9000 exceeds the maximum allowed input length of 8192 tokens"}
			case r.Turn == 1:
				return pt.Use("look", `{"what": "it"}`)
			case r.Turn == 2:
				return pt.Say("Some notes, and no JSON.")
			}
			repaired = true
			return pt.Say(`{"done": true}`)
		}))
		reader := agent("a", "tools: [look]", "output: {done: boolean}")
		gateway(t, server, reader, "lab/m", "", new(world).tool("look", tool.Read)).run("a", "Go.").gives(`{"done": true}`)
		if !overflowed || !repaired {
			t.Errorf("%s: overflowed %t, repaired %t", name, overflowed, repaired)
		}
	}
}

func TestADraftInThoughtsThatWereCutOffIsNoAnswer(t *testing.T) {
	for _, cut := range []string{`<think>Maybe {"safe": true}. But`, `Maybe {"safe": true}. But`} {
		server := pt.Start(t, func(r *pt.Request) pt.Reply {
			if len(r.Messages) == 1 {
				return pt.Reply{Text: cut, Stop: model.Length}
			}
			return pt.Say(`{"safe": false}`)
		})
		gateway(t, server, agent("a", "output: {safe: boolean}"), "lab/m", "").run("a", "Go.").gives(`{"safe": false}`)
	}
}

func TestAPromptThatIsTooLongGoesToTheNextModel(t *testing.T) {
	server := pt.Start(t, func(r *pt.Request) pt.Reply {
		if r.Model == "small" {
			return pt.Reply{Status: 400, Text: "prompt is too long"}
		}
		return pt.Say("Yes.")
	})
	gateway(t, server, agent("a"), "lab/small, lab/big", "").run("a", "Go.").gives(`{"text": "Yes."}`)
}

func TestAPromptThatIsTooLongIsCompactedIfTheNextModelIsOfNoUse(t *testing.T) {
	replies := []pt.Reply{pt.Use("look", `{"what": "it"}`), {Status: 400, Text: "prompt is too long"}, {Status: 402}, pt.Say("My notes."), pt.Say("Done.")}
	server := pt.Start(t, func(*pt.Request) (reply pt.Reply) {
		reply, replies = replies[0], replies[1:]
		return reply
	})
	gateway(t, server, agent("a", "tools: [look]"), "lab/m, lab/unpaid", "", new(world).tool("look", tool.Read)).run("a", "Go.").gives(`{"text": "Done."}`)
}

func TestAfterACompactionAnAgentHasItsNotesAndMayReadAgain(t *testing.T) {
	look, tooLong := pt.Use("look", `{"what": "it"}`), pt.Reply{Status: 400, Text: "prompt is too long"}
	notes := pt.Say("<think>Hmm.</think>I have paid.")
	replies := []pt.Reply{look, look, tooLong, notes, look, notes, pt.Say("Done.")}
	var last string
	server := pt.Start(t, func(r *pt.Request) (reply pt.Reply) {
		last = r.Prompt()
		reply, replies = replies[0], replies[1:]
		return reply
	})
	gateway(t, server, agent("a", "tools: [look]"), "lab/m", "", new(world).tool("look", tool.Read)).run("a", "Go.").gives(`{"text": "Done."}`)
	if !strings.Contains(last, "I have paid.") || strings.Contains(last, "Hmm.") {
		t.Errorf("it was told %.300s", last)
	}
}

func TestAReplysLimitIsLoweredToShareASmallContext(t *testing.T) {
	server := pt.Start(t, func(r *pt.Request) pt.Reply {
		if r.MaxOutput > 16000 {
			return pt.Reply{Status: 400, Text: "'max_tokens' is too large: 25000. This model's maximum context length is 16384 tokens"}
		}
		return pt.Say("Yes.")
	})
	notes := gateway(t, server, agent("a"), "lab/m", "").run("a", "Go.").gives(`{"text": "Yes."}`).notes(record.NoteAdapted)
	if len(notes) != 1 || !strings.Contains(notes[0], "max_output: 4096") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestAKeyInAProvidersURLIsMaskedInItsErrors(t *testing.T) {
	const code = "Fn8xQ2mZp0LrT7vB/n4Ks9Wd"
	for _, echoed := range []string{code, strings.ReplaceAll(code, "/", `\/`), strings.ReplaceAll(code, "/", "%2F")} {
		server := pt.Start(t, func(*pt.Request) pt.Reply { return pt.Reply{Status: 404, Raw: "Nothing at " + echoed} })
		config := "-- config.yaml\ntiers: {large: lab/m}\nproviders: {lab: {api: openai-chat, url: '" + server.BaseURL(pt.Chat) + "?code=" + code + "'}}"
		s := open(t, convoke.Options{Definitions: files(agent("a") + config)}, t.TempDir()).run("a", "Go.").is(journal.StatusFailed)
		if message := s.res.Error.Message; !strings.Contains(message, "Nothing at [masked") {
			t.Error(message)
		}
	}
}
