package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/engine/live"
	"github.com/convoke/convoke/internal/engine/meter"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// A session is one agent at one task. All of its state follows from the
// journal, so replaying its turns rebuilds it.
type session struct {
	*Runner
	scope durable.Scope
	def   *spec.Agent
	task  Task
	// outer is the place where the agent was called, and place adds its own
	// limits and rules to that.
	outer, place Place
	toolset      *toolset

	window       int
	input        any           // as the guards let it pass
	opening      model.Message // the input, word for word
	conversation *meter.Conversation
	next         model.Message // what the model will be told next
	turn         int
	used         usage
	// pending is the last reply as it was shown, until the agent acts on it or ends with it.
	pending *live.Reply
	// safe is the conversation up to the last call that changed something.
	safe struct {
		messages []model.Message
		next     model.Message
	}
}

// usage is what counts against an agent's limits.
type usage struct {
	turns, tokens, repairs, overflows int
	time                              time.Duration
	repeats                           map[string]*repeat
	// writtenCalls counts the calls that came as text, since the last real one.
	writtenCalls int
	// saidNothing is set if the first repair is for an empty reply. The agent then
	// keeps its tools, or it could end as done without having done its work.
	saidNothing bool
	// filled counts the latest replies in a row that thinking filled. After the first,
	// moreRoom stays set.
	filled   int
	moreRoom bool
	// unread holds what is left of long answers, by [answerKey].
	unread map[string]string
	// partial names the limit that cut the work short.
	partial string
}

// A fault is a failure that the agent itself caused. Replaying its turns would
// only repeat the failure, so a resume rewinds the conversation to the last call
// that changed something.
type fault struct{ *journal.Failure }

// Unwrap lets a fault count as a failure among siblings, so it waits for them.
func (f fault) Unwrap() error { return f.Failure }

func (a *session) fault(kind journal.FailureKind, format string, args ...any) error {
	return fault{a.failure(kind, fmt.Sprintf(format, args...))}
}

func (a *session) failure(kind journal.FailureKind, message string) *journal.Failure {
	return &journal.Failure{Kind: kind, Agent: a.def.Name, Message: message}
}

// owns reports whether a stored agent had this one's task. Format 1 stored no subject.
func (a *session) owns(stored record.AgentIntent) bool {
	return stored.Agent == a.def.Name && (stored.Subject == a.subject() || stored.Subject == "")
}

func (a *session) subject() string {
	if a.task.Subject == nil {
		return ""
	}
	return digest.Of(fmt.Appendf(nil, "%q", a.task.Subject))[:12]
}

func (a *session) begin(ctx context.Context, _ durable.Attempt[record.AgentIntent]) (record.AgentIntent, error) {
	intent := record.AgentIntent{Agent: a.def.Name, Via: a.task.from.via, Hop: a.task.from.hop, Subject: a.subject()}
	if limit := a.Spent(a.outer); limit != "" {
		return intent, a.failure(journal.FailLimit, "cannot start, as "+limit+" is used up")
	}
	err := a.loadTools(ctx)
	if err != nil {
		return intent, err
	}
	if intent.Window, err = a.meter.Pool.Window(ctx, a.def.Models); err != nil {
		return intent, a.failure(journal.FailureKind(model.NotFound), err.Error())
	}
	if err := a.instruct(ctx, &intent); err != nil {
		return intent, err
	}
	intent.Tools = gate.Describe(a.toolset.tools...)
	intent.Offered = a.toolset.describe()
	input := a.task.Input
	if a.task.Brief != nil {
		input = a.task.Brief
	}
	intent.Input, err = plainjson.Marshal(input)
	return intent, err
}

func (a *session) run(ctx context.Context, intent record.AgentIntent) (record.AgentResult, error) {
	if err := a.prepare(ctx, intent); err != nil {
		return record.AgentResult{}, err
	}
	takeTurn := a.takeTurn
	if a.def.URL != "" {
		takeTurn = a.askRemote
	}
	for {
		a.turn++
		s := a.scope.Nth(record.TurnSeries, a.turn)
		end, err := takeTurn(ctx, s)
		if end == nil {
			a.pending.Withdraw()
		}
		if f, ok := errors.AsType[fault](err); ok {
			if err = durable.FailUnlessResumed(ctx, s, f.Failure); err == nil {
				a.rewind()
			}
		}
		if err != nil {
			return record.AgentResult{}, err
		}
		if end != nil {
			a.noteUnread()
			return a.close(ctx, *end)
		}
	}
}

// prepare readies the first turn.
func (a *session) prepare(ctx context.Context, intent record.AgentIntent) error {
	resumed := a.toolset == nil
	if err := a.loadTools(ctx); err != nil {
		return err
	}
	var err error
	// A server may have reworded its tools since. The model keeps the list that it had,
	// because providers bind caches and thinking to it.
	if resumed && intent.Offered != "" {
		a.toolset.offered, err = intent.OfferedTools()
	}
	if err == nil {
		a.opening, err = a.open(ctx)
	}
	if err != nil {
		return err
	}
	a.window = intent.Window
	a.safe.next = a.opening
	a.conversation = meter.NewConversation(a.scope.Key(), a.def.Name, intent.System, a.toolset.offered, a.outputSchema())
	for _, name := range a.inputFields() {
		a.conversation.QuoteInText(meter.Source{Text: intent.Field(name), Quote: record.Piece{Input: name}})
	}
	a.renew()
	return nil
}

// inputFields names the fields of the stored input that the first message shows.
func (a *session) inputFields() (names []string) {
	if a.task.Brief != nil {
		return []string{"material", "lens"}
	}
	for _, f := range a.def.Input.Type().Fields {
		names = append(names, f.Name)
	}
	return names
}

// outputAt returns the source of a text that the work at key gave.
func (a *session) outputAt(key journal.Key, text string) meter.Source {
	return meter.Source{Text: text, Quote: record.Piece{Output: key.Below(a.scope.Key())}}
}

// rewind takes the conversation back to the last call that changed something, and
// resets what counts against the agent's limits. The changes that it made stay in
// the conversation, so it does not make them again.
func (a *session) rewind() {
	a.conversation = a.conversation.With(a.safe.messages)
	a.renew()
}

func (a *session) renew() {
	a.next = a.safe.next
	a.used = usage{repeats: map[string]*repeat{}, unread: map[string]string{}}
}

// markSafe makes the present conversation the one to go back to.
func (a *session) markSafe() {
	a.safe.messages = a.conversation.Messages()
	a.safe.next = a.next
}

// takeTurn makes one model call and acts on the reply. It returns how the agent
// ended, if it did.
func (a *session) takeTurn(ctx context.Context, s durable.Scope) (*record.AgentResult, error) {
	limit, err := a.reached(ctx, s)
	if err != nil {
		return nil, err
	}
	if a.needsCompaction() && a.turnsLeft() > 1 {
		return nil, a.compact(ctx, s)
	}
	repairing := a.used.repairs > 0 && !a.used.saidNothing
	cutShort := limit != "" && !repairing && a.toolset.hasTools()
	if cutShort {
		a.tell(fmt.Sprintf(lastTurn, limit))
	}
	res, err := a.call(ctx, s, limit != "" || repairing, false)
	switch {
	case err != nil:
		return nil, err
	case res.TooLong != "":
		return nil, a.overflowed(ctx, s, res.TooLong)
	case res.Stop == model.Refusal:
		return nil, a.fault(journal.FailAgent, "%s declined to answer. %s", res.Model, cmp.Or(res.Reason, res.Message.Text))
	case limit == "" && a.used.filled > 0 && len(res.Message.Calls) == 0:
		return nil, a.askAgainWithRoom()
	case len(res.Message.Calls) > 0 && limit != "":
		return nil, a.fault(journal.FailLimit, "reached %s, and still called %s instead of finishing", limit, res.Message.Calls[0].Name)
	case len(res.Message.Calls) > 0:
		a.used.writtenCalls = 0
		a.pending = nil
		return a.act(ctx, s, res.Message.Calls)
	case a.writesCall(res.Message.Text):
		return nil, a.askForRealCall(limit)
	}
	if cutShort {
		a.used.partial = limit
	}
	return a.conclude(res.Reply, limit)
}

// call sends the next message, and adds the reply to the conversation.
func (a *session) call(ctx context.Context, s durable.Scope, noTools, prose bool) (*record.ModelResult, error) {
	a.conversation.Add(a.next)
	a.next = model.Message{Role: model.User}
	a.pending = nil
	if !prose { // notes for a compaction are the agent's own
		a.pending = a.liveReply(s)
	}
	res, err := a.meter.Call(ctx, s, meter.Call{
		Conversation: a.conversation,
		Models:       a.def.Models,
		Settings:     a.def.Settings,
		NoTools:      noTools,
		Prose:        prose,
		MoreRoom:     a.used.moreRoom,
		Limits:       a.place.Limits,
		Account:      a.place.Account,
		Slots:        a.place.Slots,
		Live:         a.pending,
	})
	if err != nil {
		return res, err
	}
	a.used.turns++
	a.used.tokens += res.Tokens
	a.countThinking(res.Reply)
	a.used.time += res.Took
	if warn := a.place.Limits.WarnTokens; a.used.tokens > warn {
		a.scope.Note(record.Note{Kind: record.NoteWarnTokens, Agent: a.def.Name,
			Message: fmt.Sprintf("%s has used %d tokens, which is above its warn_tokens of %d", a.def.Name, a.used.tokens, warn)})
	}
	if res.TooLong == "" {
		a.conversation.Add(sendable(res.Message))
	}
	return res, nil
}

// sendable returns a reply as it can go back: providers reject an empty message.
func sendable(m model.Message) model.Message {
	if len(m.Calls) == 0 && strings.TrimSpace(m.Text) == "" {
		m = model.Message{Text: "(no reply)"}
	}
	m.Role = model.Assistant
	return m
}

// tell appends text from the runtime to the next message.
func (a *session) tell(text string) {
	if a.next.Text != "" {
		text = "\n\n" + text
	}
	a.next.Text += text
}

func (a *session) turns() int {
	if ceiling := a.program.MaxTurns; ceiling > 0 {
		return min(a.place.Limits.Turns, ceiling)
	}
	return a.place.Limits.Turns
}

func (a *session) turnsLeft() int { return a.turns() - a.used.turns }

// reached names the limit that makes this turn the last, if one does.
func (a *session) reached(ctx context.Context, s durable.Scope) (string, error) {
	switch l := a.place.Limits; {
	case a.turnsLeft() <= 1:
		return fmt.Sprintf("its limit of %d turns", a.turns()), nil
	case a.used.tokens+meter.Tokens(meter.Size(a.next)) >= l.Tokens:
		return fmt.Sprintf("its limit of %d tokens", l.Tokens), nil
	case a.used.time >= l.Time:
		return fmt.Sprintf("its time limit of %s", l.Time), nil
	case !a.place.HasTotals():
		return "", nil
	}
	return durable.Decide(ctx, s.Sub("limit"), func() (string, error) { return a.Spent(a.place), nil })
}
