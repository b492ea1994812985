package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/internal/policy/pii"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/model"
)

// A Turn is one masked message of an agent's conversation.
type Turn struct {
	// Key is that of the span which the message comes from.
	Key Key `json:"key"`
	// Role is system, user, assistant or tool.
	Role string `json:"role"`
	// Name is the model, the tool, the delegate, or the person who replied.
	Name   string       `json:"name,omitempty"`
	Text   string       `json:"text,omitempty"`
	Calls  []model.Call `json:"calls,omitempty"`
	Failed bool         `json:"failed,omitempty"`
}

// Conversation loads what an agent's model was told and what it said, in order.
// That includes the runtime's own remarks, such as a request to repair a reply.
// After a compaction the agent's input comes again, as it did for the model.
func (t *Trace) Conversation(ctx context.Context, store Store, agent *Span) ([]Turn, error) {
	r := t.transcript(ctx, store, agent)
	if len(r.calls) == 0 {
		return nil, r.err
	}
	turns := []Turn{r.systemTurn()}
	for _, call := range r.calls {
		turns = append(turns, r.newTurns(call)...)
		if call.Status == SpanDone {
			reply := r.reply(call)
			turns = append(turns, Turn{Key: call.Key, Role: "assistant", Name: call.Name, Text: reply.Text, Calls: reply.Calls})
		}
	}
	return maskTurns(turns), r.err
}

// Requests loads the last attempt at each of an agent's model calls, as it was
// sent. Personal data is not masked. The requests lack Output and MaxOutput, and
// their Model is PROVIDER/MODEL.
//
// Format 1 stored no remarks and no list of tools, so its requests are incomplete.
// Their [record.ModelIntent.Told] is nil.
func (t *Trace) Requests(ctx context.Context, store Store, agent *Span) ([]model.Request, error) {
	r := t.transcript(ctx, store, agent)
	tools, err := r.intent.OfferedTools()
	if err != nil {
		return nil, err
	}
	var requests []model.Request
	// Each call's messages. The first call that continues them takes their spare
	// capacity, so a long conversation is not copied for every turn.
	sent := map[Key][]model.Message{}
	for _, call := range r.calls {
		told := r.told(call)
		messages := sent[told.After]
		sent[told.After] = slices.Clip(messages)
		for _, m := range told.Messages {
			messages = append(messages, r.message(m))
		}
		sent[call.Key.Below(agent.Key)] = messages
		requests = append(requests, model.Request{
			Run:      t.Run,
			Agent:    agent.Name,
			Key:      string(call.Key),
			Model:    call.Model,
			System:   r.intent.System,
			Tools:    tools,
			Messages: slices.Clip(messages),
			NoTools:  told.NoTools,
		})
	}
	return requests, r.err
}

// A transcript reads one agent's messages from a store. It keeps its first error,
// and gives empty text from then on.
type transcript struct {
	trace    *Trace
	unpack   func(Event) (Event, error)
	readFile func(id string) ([]byte, error)
	agent    *Span
	intent   record.AgentIntent
	calls    []*Span // the agent's model calls
	// last is the reply that was loaded last, which the next call usually quotes.
	last struct {
		call  *Span
		reply model.Message
	}
	err error
}

func (t *Trace) transcript(ctx context.Context, store Store, agent *Span) *transcript {
	r := &transcript{trace: t, agent: agent}
	r.unpack = func(e Event) (Event, error) { return e.Unpack(ctx, store, t.Run) }
	r.readFile = func(id string) ([]byte, error) { return ReadFile(ctx, store, t.Run, id) }
	r.intent = load[record.AgentIntent](r, agent.input)
	for _, s := range agent.Children {
		if s.Kind == ModelSpan {
			r.calls = append(r.calls, s)
		}
	}
	return r
}

// load returns the whole data of an event that a span keeps.
func load[T any](r *transcript, e Event) (data T) {
	if r.err == nil && e.Data != nil {
		e, r.err = r.unpack(e)
	}
	if r.err == nil && e.Data != nil {
		data, r.err = Decode[T](e)
	}
	return data
}

// span returns the span at a key that is relative to the agent.
func (r *transcript) span(key Key) *Span {
	s := r.trace.spans[r.agent.Key.Sub(string(key))]
	if s == nil {
		r.err = fmt.Errorf("%w: %s quotes %s, which the run does not have", ErrDamaged, r.agent.Key, key)
		return new(Span)
	}
	return s
}

func (r *transcript) told(call *Span) record.Told {
	if told := load[record.ModelIntent](r, call.input).Told; told != nil {
		return *told
	}
	return r.toldInFormat1(call)
}

func (r *transcript) reply(call *Span) model.Message {
	if r.last.call != call {
		r.last.call = call
		r.last.reply = load[record.Outcome[record.ModelResult]](r, call.output).Value.Message
		r.last.reply.Role = model.Assistant
	}
	return r.last.reply
}

func (r *transcript) message(m record.ToldMessage) model.Message {
	if m.Reply != "" {
		return r.reply(r.span(m.Reply))
	}
	whole := model.Message{Role: m.Role, Shared: r.text(m.Shared), Text: r.text(m.Text), Parts: r.parts(m.Files)}
	for _, res := range m.Results {
		whole.Results = append(whole.Results, model.Result{ID: res.ID, Text: r.text(res.Text), Parts: r.parts(res.Files), Failed: res.Failed})
	}
	return whole
}

func (r *transcript) parts(files []File) (parts []model.Part) {
	for _, f := range files {
		data, err := r.readFile(f.ID)
		r.err = cmp.Or(r.err, err)
		parts = append(parts, model.Part{Name: f.Name, Type: f.Type, Data: data})
	}
	return parts
}

func (r *transcript) text(pieces []record.Piece) string {
	var b strings.Builder
	for _, p := range pieces {
		switch {
		case p.Input != "":
			b.WriteString(r.intent.Field(p.Input))
		case p.Output != "":
			b.WriteString(r.output(r.span(p.Output)))
		default:
			b.WriteString(p.Text)
		}
	}
	return b.String()
}

// output returns the text of a span that a [Piece] quotes.
func (r *transcript) output(s *Span) string {
	data := load[json.RawMessage](r, s.output)
	switch s.Kind {
	case ModelSpan:
		return gjson.GetBytes(data, "value.message.text").Str
	case AgentSpan:
		return gjson.GetBytes(data, "value.output").Raw
	case RequestSpan:
		return gjson.GetBytes(data, "text").Str
	default:
		return gjson.GetBytes(data, "value.text").Str
	}
}

func (r *transcript) systemTurn() Turn {
	return Turn{Key: r.agent.Key, Role: "system", Text: r.intent.System}
}

// newTurns returns what a model call added to the conversation, other than replies.
func (r *transcript) newTurns(call *Span) (turns []Turn) {
	var calls []model.Call // that the next results answer
	for _, m := range r.told(call).Messages {
		if m.Reply != "" {
			calls = r.reply(r.span(m.Reply)).Calls
			continue
		}
		for i, res := range m.Results {
			turn := Turn{Key: call.Key, Role: "tool", Text: r.text(res.Text), Failed: res.Failed}
			if i < len(calls) {
				turn.Name = calls[i].Name
			}
			turns = append(turns, r.withAuthor(turn, res.Text))
		}
		if text := strings.TrimSpace(r.text(m.Shared) + "\n\n" + r.text(m.Text)); text != "" {
			turns = append(turns, Turn{Key: call.Key, Role: string(m.Role), Text: text})
		}
	}
	return turns
}

// withAuthor returns a result's turn with the key and the name of what it quotes.
func (r *transcript) withAuthor(turn Turn, text []record.Piece) Turn {
	i := slices.IndexFunc(text, func(p record.Piece) bool { return p.Output != "" })
	if i < 0 {
		return turn
	}
	from := r.span(text[i].Output)
	turn.Key = from.Key
	turn.Name = from.Name
	if from.Answer != nil {
		turn.Role = "user"
		turn.Name = from.Answer.By
	}
	return turn
}

func maskTurns(turns []Turn) []Turn {
	for i := range turns {
		turn := &turns[i]
		turn.Name = pii.Mask(turn.Name)
		turn.Text = pii.Mask(turn.Text)
		for j := range turn.Calls {
			call := &turn.Calls[j]
			call.ID = pii.Mask(call.ID)
			call.Name = pii.Mask(call.Name)
			call.Args = pii.MaskJSON(call.Args)
		}
	}
	return turns
}
