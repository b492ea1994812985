package agent

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/meter"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// needsCompaction reports whether the conversation is near its window, and starting it
// again would free enough to be worth a turn.
func (a *session) needsCompaction() bool {
	messages := a.conversation.Messages()
	if a.window == 0 || len(messages) < 2 || a.used.repairs > 0 {
		return false
	}
	next := meter.Tokens(meter.Size(a.next))
	if a.conversation.Estimate()+next < a.window*13/20 {
		return false
	}
	for _, m := range messages[1:] {
		next += meter.Tokens(meter.Size(m))
	}
	return next > a.window/4
}

// compact starts the conversation again, from the agent's input and its own
// notes. No message is edited in place: that would break caches and signatures.
func (a *session) compact(ctx context.Context, s durable.Scope) error {
	a.tell(summarise)
	res, err := a.call(ctx, s, true, true)
	notes := withoutThinking(res.Message.Text)
	switch {
	case err != nil:
		return err
	case res.TooLong != "":
		return a.overflowed(ctx, s, res.TooLong)
	case a.used.filled == 1 && a.turnsLeft() > 1:
		return a.compact(ctx, s.Sub("compact")) // with more room
	case strings.TrimSpace(notes) == "", startsWithCall(notes):
		return a.fault(journal.FailAgent, "wrote no notes when its conversation had to be compacted")
	}
	a.conversation = a.conversation.With(nil)
	a.conversation.QuoteInText(a.outputAt(s.Key(), res.Message.Text))
	a.next = a.opening
	a.tell(resumeNotes + block("notes", text.Head(notes, max(a.resultRoom(1), 2<<10))))
	a.used.overflows = 0
	// What it had read is gone, so to read it again is no loop.
	maps.DeleteFunc(a.used.repeats, func(_ string, r *repeat) bool { return r.reads })
	a.markSafe()
	return nil
}

// overflowed recovers when a provider says that the conversation is too long.
// It compacts a copy with shortened results: first only the newest, then all.
func (a *session) overflowed(ctx context.Context, s durable.Scope, complaint string) error {
	messages := slices.Clone(a.conversation.Messages())
	a.used.overflows++
	if len(messages) < 2 || a.used.overflows > 2 || a.turnsLeft() < 2 {
		return a.fault(journal.FailureKind(model.TooLong), "%s\n  Give it less at once, or a model with a larger context.", complaint)
	}
	last := len(messages) - 1
	for i := range messages {
		if i == last || a.used.overflows == 2 {
			messages[i] = shortened(messages[i])
		}
	}
	// From here on, the agent compacts before it gets this far.
	if size := a.conversation.Estimate(); a.window == 0 || size < a.window {
		a.window = size
	}
	a.conversation = a.conversation.With(messages[:last])
	a.next = messages[last]
	a.next.Text = strings.TrimSuffix(a.next.Text, summarise)
	return a.compact(ctx, s.Sub("compact"))
}

func shortened(m model.Message) model.Message {
	m.Results = slices.Clone(m.Results)
	m.Native = nil
	for i := range m.Results {
		m.Results[i].Text = text.Head(m.Results[i].Text, 200)
		m.Results[i].Parts = nil
	}
	return m
}
