package eval

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/app/eval/playback"
	"github.com/convoke/convoke/internal/provider/script"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// A scriptLine is one reply in a script.
type scriptLine struct {
	When  string         `yaml:"when"`
	Say   any            `yaml:"say"`
	Call  string         `yaml:"call"`
	Args  map[string]any `yaml:"args"`
	Calls []struct {
		Call string         `yaml:"call"`
		Args map[string]any `yaml:"args"`
	} `yaml:"calls"`
}

func (l scriptLine) turn() script.Turn {
	t := script.Turn{When: []string{l.When}, Text: asText(l.Say)}
	add := func(name string, args map[string]any) {
		if args == nil {
			args = map[string]any{}
		}
		t.Calls = append(t.Calls, model.Call{Name: name, Args: []byte(asText(args))})
	}
	if l.Call != "" {
		add(l.Call, l.Args)
	}
	for _, c := range l.Calls {
		add(c.Call, c.Args)
	}
	return t
}

// A player is the world of one run of a case: its models, its tools and its people.
type player struct {
	*Case
	// live leaves requests to real models.
	live     bool
	recorded *recording // empty if the case has none

	mu      sync.Mutex
	turns   map[journal.Key]*turn // those not yet played
	script  script.Script
	used    map[*call]bool
	answers []answer // those not yet given
	sent    strings.Builder
	// divergences are the places where the run left its recording or script.
	divergences map[journal.Key]string
}

func newPlayer(c *Case, live bool) *player {
	p := &player{
		Case:        c,
		live:        live,
		recorded:    cmp.Or(c.recording, new(recording)),
		turns:       map[journal.Key]*turn{},
		script:      script.Script{},
		used:        map[*call]bool{},
		divergences: map[journal.Key]string{},
	}
	if !live {
		for _, t := range p.recorded.Turns {
			p.turns[t.Key] = t
		}
	}
	for agent, lines := range c.Script {
		agent = strings.ToLower(agent)
		for _, l := range lines {
			p.script[agent] = append(p.script[agent], l.turn())
		}
	}
	p.answers = slices.Clone(p.recorded.Answers)
	return p
}

// noteSent notes what a request to any model adds to all that was sent.
func (p *player) noteSent(r *model.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(r.Messages); n > 1 {
		p.sent.WriteString(r.Messages[n-2].Text + "\n")
		for _, c := range r.Messages[n-2].Calls {
			fmt.Fprintf(&p.sent, "%s %s\n", c.Name, c.Args)
		}
	}
	p.sent.WriteString(told(r) + "\n")
}

// Generate implements [model.Model].
func (p *player) Generate(_ context.Context, r *model.Request) (model.Reply, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := journal.Key(r.Key)
	if p.recording == nil {
		t, found := p.script.Take(strings.ToLower(r.Agent), newest(r))
		if !found {
			const advice = "Add one to script in case.yaml. If the case passed before an upgrade, see Convoke's CHANGELOG.md."
			return p.diverge(key, fmt.Sprintf("the script has no reply left for %s at %s\n  %s", r.Agent, key, advice))
		}
		return t.Reply(r)
	}
	t := p.turns[key]
	now := told(r)
	switch {
	case t == nil:
		return p.diverge(key, fmt.Sprintf("%s makes a request at %s that the recording does not have", r.Agent, key))
	case t.Hash != "" && t.Hash != digest.Of([]byte(now)):
		return p.diverge(key, fmt.Sprintf("the request at %s differs from the recording\n%s", key, difference(string(t.Told), now)))
	}
	delete(p.turns, key)
	return t.reply()
}

// diverge notes why a request has no reply, and fails it.
func (p *player) diverge(key journal.Key, why string) (model.Reply, error) {
	p.divergences[key] = why
	return model.Reply{}, &model.Error{Class: model.Rejected, Message: "the case has no reply to this request", Unbilled: true}
}

// call is [playback.Playback.Call].
func (p *player) call(c playback.Call) (playback.Result, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.IndexFunc(p.Tools, func(m mock) bool { return m.Name == c.Tool }); i >= 0 && !c.Undo {
		m := p.Tools[i]
		return playback.Result{Text: cmp.Or(m.Error, asText(m.Result)), Failed: m.Error != ""}, true
	}
	if p.live && c.OnFiles {
		return playback.Result{}, false
	}
	sameArgs := func(r *call) bool { return bytes.Equal(compact(r.Args), c.Args) }
	preferences := []func(*call) bool{func(r *call) bool { return r.Key == c.Key && !p.used[r] && sameArgs(r) }}
	if p.live {
		preferences = append(preferences,
			func(r *call) bool { return !p.used[r] && sameArgs(r) }, sameArgs, func(*call) bool { return !c.Reads })
	}
	for _, fits := range preferences {
		for _, r := range p.recorded.Calls {
			if r.Tool == c.Tool && r.Undo == c.Undo && fits(r) {
				p.used[r] = true
				return r.played(), true
			}
		}
	}
	if p.recording != nil && !p.live {
		p.divergences[c.Key] = p.whyNoCall(c)
	}
	return playback.Result{}, false
}

func (p *player) whyNoCall(c playback.Call) string {
	for _, r := range p.recorded.Calls {
		if r.Key == c.Key && !p.used[r] {
			return fmt.Sprintf("the call at %s differs from the recording\n%s", c.Key,
				difference(r.Tool+" "+string(compact(r.Args)), c.Tool+" "+string(c.Args)))
		}
	}
	return fmt.Sprintf("%s is called at %s, which the recording does not have", c.Tool, c.Key)
}

// answer returns what a person says to the request at key, if anything.
func (p *player) answer(key journal.Key, r journal.Request) (journal.Answer, bool) {
	alike := func(a answer) bool { return a.Kind == r.Kind && a.Tool == r.Context.Tool }
	i := slices.IndexFunc(p.answers, func(a answer) bool { return a.Key == key && alike(a) })
	if i < 0 && p.live {
		i = slices.IndexFunc(p.answers, alike)
	}
	// A recorded raise was for another run, and must not lift a live one's budget.
	if i >= 0 && (!p.live || r.Kind != journal.Budget) {
		a := p.answers[i]
		p.answers = slices.Delete(p.answers, i, i+1)
		given := answerTo(r, a.Option, a.Text)
		given.Args = a.Args
		given.Lapsed = a.Lapsed
		return given, true
	}
	for _, a := range p.Answers {
		answer, err := r.Admit(answerTo(r, a.Option, a.Text))
		if err == nil && cmp.Or(a.Kind, r.Kind) == r.Kind && cmp.Or(a.Tool, r.Context.Tool) == r.Context.Tool && (!p.live || a.Option != journal.OptionRaise) {
			return answer, true
		}
	}
	return journal.Answer{}, false
}

// answerTo returns a case's answer to r. It leaves out a text that the option
// does not take, since one answer of a case may serve several requests.
func answerTo(r journal.Request, option, text string) journal.Answer {
	if !r.TakesText(strings.ToLower(option)) {
		text = ""
	}
	return journal.Answer{Request: r.ID, Option: option, Text: text, By: "the case"}
}

// firstDivergence returns where a run with these events first left its case, if it did.
func (p *player) firstDivergence(events []journal.Event) string {
	// The recording's order comes first, as parallel branches start in any order.
	for _, t := range p.recorded.Turns {
		if p.divergences[t.Key] != "" {
			return p.divergences[t.Key]
		}
	}
	for _, e := range events {
		if why := p.divergences[e.Key]; why != "" {
			return why
		}
	}
	for _, t := range p.recorded.Turns {
		if p.turns[t.Key] != nil {
			return fmt.Sprintf("the recorded request at %s is no longer made", t.Key)
		}
	}
	for _, c := range p.recorded.Calls {
		if !p.live && !p.used[c] {
			return fmt.Sprintf("the recorded call of %s at %s is no longer made", c.Tool, c.Key)
		}
	}
	return ""
}
