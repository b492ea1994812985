package agent

import (
	"strings"

	"github.com/convoke/convoke/internal/engine/meter"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// The tags around the thoughts that some servers leave in a reply's text.
const (
	thoughtsStart = "<think>"
	thoughtsEnd   = "</think>"
)

// withoutThinking drops the thoughts at the start of a reply. If they never end, nothing is left.
func withoutThinking(reply string) string {
	reply = text.TrimBOM(reply)
	before, answer, _ := strings.Cut(reply, thoughtsEnd)
	opened := strings.HasPrefix(strings.TrimSpace(before), thoughtsStart)
	// Many chat templates write the first tag into the prompt. The second must then have a
	// line to itself, outside a block of code, or else the reply may only be speaking of it.
	onOwnLine := strings.HasSuffix("\n"+before, "\n") && strings.HasPrefix(answer, "\n")
	quoted := strings.Count(before, "```")%2 == 1 || strings.Contains(before, thoughtsStart)
	if opened || onOwnLine && !quoted {
		return strings.TrimLeft(answer, "\r\n")
	}
	return reply
}

// countThinking notes whether thinking filled a reply: it was cut off, and most of
// its tokens do not show in it. The agent's later replies then get more room.
func (a *session) countThinking(r model.Reply) {
	said := withoutThinking(r.Message.Text)
	empty := strings.TrimSpace(said) == "" && len(r.Message.Calls) == 0
	// A malformed call has lost its arguments, so its size says nothing.
	hidden := len(r.Message.Calls) == 0 && r.Usage != nil && meter.Tokens(len(said)) < r.Usage.Output/2
	if r.Stop != model.Length || !empty && !hidden {
		a.used.filled = 0
		return
	}
	a.used.filled++
	a.used.moreRoom = true
}

// askAgainWithRoom repeats a turn that thinking filled. A repair would not do: it takes
// the tools away, so the agent could end as done without having done its work.
func (a *session) askAgainWithRoom() error {
	if a.used.filled > 1 {
		return a.fault(journal.FailLimit, "thought until the limit on a reply cut it off, twice in a row\n"+
			"  Lower its effort, or raise limits.output or the model's max_output.")
	}
	a.tell(cutTurn)
	return nil
}
