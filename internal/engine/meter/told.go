package meter

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// A Source is a text that the journal holds already, and the piece that quotes it.
type Source struct {
	Text  string
	Quote record.Piece
}

// A digest identifies a conversation up to one of its messages.
type digest [sha256.Size]byte

// sources is what the journal holds of one agent's conversations, so that a call's
// [record.Told] need not store it again. Its keys are relative to the agent.
type sources struct {
	agent journal.Key
	// sent holds the call that was told exactly the messages with a digest.
	sent    map[digest]journal.Key
	replies map[replyID]journal.Key
	// results holds the source of each call's result, by the call's id.
	results map[string]Source
	// texts may stand anywhere in a message's own text.
	texts []Source
}

// A replyID tells the replies of a conversation apart, as far as they differ.
type replyID struct{ text, firstCall string }

func idOf(reply model.Message) replyID {
	if len(reply.Calls) == 0 {
		return replyID{text: reply.Text}
	}
	return replyID{reply.Text, reply.Calls[0].ID}
}

// QuoteInText says where the journal has a text that messages may contain.
func (c *Conversation) QuoteInText(s Source) {
	// A text that is shorter than a quotation is written out.
	if len(s.Text) > len(`{"input":""}`)+len(s.Quote.Input) {
		c.sources.texts = append(c.sources.texts, s)
	}
}

// QuoteInResult says where the journal has the result of the call with an id.
func (c *Conversation) QuoteInResult(id string, s Source) { c.sources.results[id] = s }

// recordCall notes that the journal holds the call at key, with its reply. asTold says
// that it was told this very conversation. On a resume it may have been told another,
// as when a new guard redacts the input.
func (c *Conversation) recordCall(key journal.Key, reply model.Message, asTold bool) {
	key = key.Below(c.sources.agent)
	c.sources.replies[idOf(reply)] = key
	if asTold {
		c.sources.sent[c.digests[len(c.digests)-1]] = key
	}
}

// told returns the messages that no earlier call was told, as the journal stores them.
func (c *Conversation) told(noTools, prose bool) *record.Told {
	told := &record.Told{NoTools: noTools, Prose: prose}
	known := len(c.messages)
	for known > 0 && c.sources.sent[c.digests[known-1]] == "" {
		known--
	}
	if known > 0 {
		told.After = c.sources.sent[c.digests[known-1]]
	}
	for _, m := range c.messages[known:] {
		told.Messages = append(told.Messages, c.sources.quote(m))
	}
	return told
}

func (s *sources) quote(m model.Message) record.ToldMessage {
	if key := s.replies[idOf(m)]; key != "" && m.Role == model.Assistant {
		return record.ToldMessage{Reply: key}
	}
	quoted := record.ToldMessage{Role: m.Role, Shared: pieces(m.Shared, s.texts), Text: pieces(m.Text, s.texts), Files: references(m.Parts)}
	for _, r := range m.Results {
		text := pieces(r.Text, []Source{s.results[r.ID]})
		quoted.Results = append(quoted.Results, record.ToldResult{ID: r.ID, Text: text, Files: references(r.Parts), Failed: r.Failed})
	}
	return quoted
}

// pieces splits a text at the sources that it contains. A text that a guard has
// redacted no longer contains its source, and so is stored as it is.
func pieces(text string, sources []Source) []record.Piece {
	if text == "" {
		return nil
	}
	for i, s := range sources {
		if before, after, found := strings.Cut(text, s.Text); found && s.Text != "" {
			rest := sources[i+1:]
			return slices.Concat(pieces(before, rest), []record.Piece{s.Quote}, pieces(after, rest))
		}
	}
	return []record.Piece{{Text: text}}
}
