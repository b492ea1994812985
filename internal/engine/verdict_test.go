package engine_test

import (
	"strings"
	"testing"

	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// strictReviewers find a P0 in any text that says "wrong". The agent sender sends what it is given.
func strictReviewers() *mind {
	return thinks(func(r *model.Request) model.Reply {
		switch {
		case r.Agent == "sender" && turn(r) == 1:
			return uses("send", `{"what": "wrong"}`)
		case r.Agent == "sender":
			return says("Sent.")
		case r.Agent == "integrator":
			return says(`{"rulings": []}`)
		case strings.Contains(r.Messages[0].Shared+r.Messages[0].Text, "wrong-"):
			return says(`{"verdict": "revision_needed", "findings": [{"severity": "P0", "issue": "It is false.", "fix": "Mend it."}]}`)
		}
		return says(cleanText)
	})
}

// afterVerify runs steps in which CHECK(TEXT) stands for a verify of that text, and SEND for an outside write.
func afterVerify(t *testing.T, steps string, more ...string) (*story, *world) {
	expand := strings.NewReplacer("CHECK(", "verify: {critics: [judge], artifact: ", ")!", "}", "SEND", "tool: send, with: {what: text}")
	w := new(world)
	definitions := agent("judge", "output: review") + agent("sender", "tools: [send]") + "-- workflows/w.yaml\nsteps: " + steps + "\n" + strings.Join(more, "\n")
	s := tell(t, expand.Replace(definitions), strictReviewers(), w.tool("send", tool.Write), w.tool("look", tool.Read))
	return s.run("w", nil), w
}

const (
	rejected = `{id: v, CHECK(wrong-1)!}`
	both     = `{id: p, parallel: [` + rejected + `, {id: ok, CHECK(right)!}]}`
	fails    = `{value: "${{ 1 / (size(run.id) * 0) }}"}`
)

func TestAWriteAfterAVerdictThatNobodyReadNeedsApproval(t *testing.T) {
	for name, c := range map[string][]string{
		"the artifact":           {`[` + rejected + `, {tool: send, with: {what: "${{ steps.v.artifact }}"}}]`},
		"without an id":          {`[{CHECK(wrong-1)!}, {SEND}]`},
		"by an agent":            {`[` + rejected + `, {agent: sender, with: {task: Go.}}]`},
		"despite always_allow":   {`[` + rejected + `, {SEND}]`, "-- guard.yaml\nalways_allow: [send]"},
		"after a branch":         {`[{parallel: [` + rejected + `, {value: 1}]}, {SEND}]`},
		"a sibling's verdict":    {`[{id: p, parallel: [` + rejected + `, {id: ok, CHECK(right)!}]}, {if: "steps.p.ok.verdict == 'pass'", SEND}]`},
		"a nested sibling's":     {`[{id: o, parallel: [{id: p, parallel: [` + rejected + `, {id: ok, CHECK(right)!}]}]}, {if: "steps.o.p.ok.verdict == 'pass'", SEND}]`},
		"after a loop":           {`[{loop: [` + rejected + `], max: 2}, {SEND}]`},
		"after a workflow":       {`[{workflow: inner}, {SEND}]`, "-- workflows/inner.yaml\nsteps: [" + rejected + "]"},
		"passed on, unread":      {`[{workflow: inner}, {SEND}]`, "-- workflows/inner.yaml\nsteps: [" + rejected + "]\noutput: {verdict: '${{ steps.v.verdict }}'}"},
		"inside a workflow":      {`[` + rejected + `, {workflow: inner}]`, "-- workflows/inner.yaml\nsteps: [{saga: [{SEND}]}]"},
		"another verdict read":   {`[` + rejected + `, {id: ok, CHECK(right)!}, {if: "steps.ok.verdict == 'pass'", SEND}]`},
		"in a failed group":      {`[{optional: true, steps: [` + rejected + `, ` + fails + `]}, {SEND}]`},
		"beside a failure":       {`[{optional: true, parallel: [` + rejected + `, ` + fails + `]}, {SEND}]`},
		"in a failed saga":       {`[{optional: true, saga: [` + rejected + `, ` + fails + `]}, {SEND}]`},
		"in a failed loop":       {`[{optional: true, loop: [` + rejected + `], until: "false", max: 1, exhausted: stop}, {SEND}]`},
		"a sibling's, copied":    {`[` + both + `, {id: c, value: "${{ steps.p }}"}, {if: "steps.c.ok.verdict == 'pass'", SEND}]`},
		"a sibling's, renamed":   {`[` + both + `, {id: c, value: {a: "${{ steps.p.v }}", b: "${{ steps.p.ok }}"}}, {if: "steps.c.b.verdict == 'pass'", SEND}]`},
		"a sibling's, as input":  {`[` + both + `, {workflow: inner, with: {r: "${{ steps.p }}"}}]`, "-- workflows/inner.yaml\ninput: {r: any}\nsteps: [{if: \"input.r.ok.verdict == 'pass'\", SEND}]"},
		"only that item's write": {`[{each: [right, wrong-1], max: 2, steps: [{CHECK("${{ item }}")!}, {if: "item != 'right'", SEND}]}]`},
	} {
		t.Run(name, func(t *testing.T) {
			s, w := afterVerify(t, c[0], c[1:]...)
			s.asks(journal.Approval).resume().asks(journal.Approval)
			if w.saw(t); s.res.Requests[0].Context.Rule != "unread_verdict" {
				t.Errorf("the request is %s", encode(s.res.Requests[0]))
			}
			if s.answer("approve").is(journal.StatusDone); len(w.log) != 1 {
				t.Errorf("the approval led to %q", w.log)
			}
		})
	}
}

func TestAWorkflowThatReadsTheVerdictIsNotAsked(t *testing.T) {
	for name, c := range map[string][]string{
		"a pass":               {`[{CHECK(right)!}, {SEND}]`},
		"in the condition":     {`[` + rejected + `, {if: "steps.v.verdict != 'pass'", SEND}]`},
		"in the arguments":     {`[` + rejected + `, {tool: send, with: {what: "It is ${{ steps['v'].verdict }}"}}]`},
		"in an earlier step":   {`[` + rejected + `, {if: "steps.v.verdict == 'pass'", value: 1}, {SEND}]`},
		"of a branch":          {`[{id: p, parallel: [` + rejected + `, {value: 1}]}, {if: "steps.p.v.verdict != 'pass'", SEND}]`},
		"in until":             {`[{loop: [` + rejected + `], until: "steps.v.verdict != 'pass'", max: 2}, {SEND}]`},
		"of each item":         {`[{id: all, each: [wrong-1, right], max: 2, steps: [{CHECK("${{ item }}")!}]}, {if: "steps.all.exists(r, r.verdict == 'pass')", SEND}]`},
		"as an item":           {`[{id: all, each: [wrong-1], max: 1, steps: [{CHECK("${{ item }}")!}]}, {each: "${{ steps.all }}", max: 1, steps: [{if: "item.verdict != 'pass'", SEND}]}]`},
		"of a workflow":        {`[{id: i, workflow: inner}, {if: "steps.i.verdict != 'pass'", SEND}]`, "-- workflows/inner.yaml\nsteps: [" + rejected + "]"},
		"in a nested output":   {`[{workflow: inner}, {SEND}]`, "-- workflows/inner.yaml\nsteps: [" + rejected + "]\noutput: {ok: \"${{ steps.v.verdict == 'pass' }}\"}"},
		"as an input":          {`[` + rejected + `, {workflow: inner, with: {r: "${{ steps.v }}"}}]`, "-- workflows/inner.yaml\ninput: {r: any}\nsteps: [{if: \"input.r.verdict != 'pass'\", SEND}]"},
		"through a copy":       {`[` + both + `, {id: c, value: {a: "${{ steps.p.v }}", b: "${{ steps.p.ok }}"}}, {if: "steps.c.a.verdict != 'pass'", SEND}]`},
		"a group's failure":    {`[{id: g, optional: true, steps: [` + rejected + `, ` + fails + `]}, {if: "meta.g.status == 'failed'", SEND}]`},
		"by a step that fails": {`[{optional: true, steps: [` + rejected + `, {if: "steps.v.verdict != 'pass'", steps: [` + fails + `]}]}, {SEND}]`},
		"a later round":        {`[{loop: [{CHECK("${{ round == 1 ? 'wrong-1' : 'right' }}")!}], max: 2}, {SEND}]`},
		"another item's P0":    {`[{each: [right, wrong-1], max: 2, steps: [{CHECK("${{ item }}")!}, {if: "item == 'right'", SEND}]}]`},
		"a read is no danger":  {`[` + rejected + `, {tool: look, with: {what: text}}]`},
	} {
		t.Run(name, func(t *testing.T) {
			s, w := afterVerify(t, c[0], c[1:]...)
			if s.is(journal.StatusDone); len(w.log) != 1 {
				t.Errorf("the effects were %q", w.log)
			}
		})
	}
}

func TestAMakerGetsItsTaskAndKeepsTheArtifactsForm(t *testing.T) {
	for verify, want := range map[string]string{
		`artifact: {body: wrong-1}`:        `{"body": "right"}`,
		`artifact: null, task: Greet Ada.`: `{"text": "Hello, Ada."}`,
	} {
		m := thinks(func(r *model.Request) model.Reply {
			switch told := r.Messages[0].Shared + r.Messages[0].Text; {
			case r.Agent == "writer" && strings.Contains(told, "Greet Ada."):
				return says("Hello, Ada.")
			case r.Agent == "writer" && turn(r) == 1:
				return says("I have mended it.")
			case r.Agent == "writer":
				return says("```json\n{\"body\": \"right\"}\n```")
			case r.Agent == "integrator" && !strings.Contains(r.Key, "round-1"):
				return says(rulingText("F1", "fixed"))
			case r.Agent == "integrator":
				return says(rulingText("F1", "confirmed"))
			case strings.Contains(r.Key, "round-1") && strings.Contains(told, "wrong-1"):
				return says(`{"verdict": "revision_needed", "findings": [{"severity": "P0", "issue": "It is false.", "fix": "Mend it."}]}`)
			}
			return says(cleanText)
		})
		steps := "\n  - {id: v, verify: {critics: [judge], maker: writer, " + verify + "}}\n  - value: ${{ steps.v.artifact }}"
		tell(t, agent("judge", "output: review")+agent("writer")+workflow(steps), m).run("w", nil).gives(want)
	}
}
