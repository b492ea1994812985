package meter

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"unicode"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

const (
	// bytesPerToken is for estimates. Reservations count a token per byte.
	bytesPerToken = 3
	// framing covers the tokens that a provider puts around a message or a tool.
	framing = 32
)

// Tokens estimates the tokens in a text of so many bytes.
func Tokens(bytes int) int { return (bytes + bytesPerToken - 1) / bytesPerToken }

// Bytes estimates the bytes of a text of so many tokens.
func Bytes(tokens int) int { return tokens * bytesPerToken }

// A Conversation is what one agent has told its model. It only grows, and each
// message is measured, hashed and encoded once.
type Conversation struct {
	agent, system string
	tools         []model.Tool
	output        json.RawMessage

	messages []model.Message
	files    []model.Part // those in the messages
	size     int          // in bytes, with framing
	digest   hash.Hash
	digests  []digest // after each message
	sources  *sources
	memo     *model.Memo
	// counted holds each model's latest count of the conversation's tokens, and last
	// is the latest count by any model.
	counted map[string]count
	last    count

	// A reply's thinking goes back with it, and is billed as input. thoughts bounds
	// the tokens of each, and thinking is their sum over the messages.
	thoughts map[*model.Native]int
	thinking int
}

// A count is a provider's measure of a conversation up to and including its reply.
type count struct {
	tokens int
	before int // the conversation's size without the reply
	size   int // its size with the reply
	files  int // how many pictures and PDFs it had
	// thinking is the conversation's thinking tokens, with the reply's.
	thinking int
}

// NewConversation returns a conversation without messages, of the agent at key.
func NewConversation(key journal.Key, agent, system string, tools []model.Tool, output json.RawMessage) *Conversation {
	c := &Conversation{agent: agent, system: system, tools: tools, output: output, thoughts: map[*model.Native]int{}}
	c.sources = &sources{
		agent:   key,
		sent:    map[digest]journal.Key{},
		replies: map[replyID]journal.Key{},
		results: map[string]Source{},
	}
	return c.With(nil)
}

// With returns a new conversation of the same agent that holds these messages.
func (c *Conversation) With(messages []model.Message) *Conversation {
	n := &Conversation{agent: c.agent, system: c.system, tools: c.tools, output: c.output, thoughts: c.thoughts, sources: c.sources,
		digest: sha256.New(), memo: new(model.Memo), counted: map[string]count{}}
	n.size = len(n.system) + len(n.output) + framing
	n.record(n.system, string(n.output))
	for _, t := range n.tools {
		n.size += len(t.Name) + len(t.Description) + len(t.Args) + framing
		n.record(t.Name, t.Description, string(t.Args))
	}
	for _, m := range messages {
		n.Add(m)
	}
	return n
}

// Add appends a message.
func (c *Conversation) Add(m model.Message) {
	c.messages = append(c.messages, m)
	c.files = append(c.files, FilesOf(m)...)
	c.size += Size(m)
	c.thinking += c.thoughts[m.Native]
	c.record(string(m.Role), m.Shared, m.Text)
	for _, r := range m.Results {
		c.record(r.Text)
	}
	for _, f := range references(FilesOf(m)) {
		c.record(f.Name, f.ID)
	}
	for _, call := range m.Calls {
		var args bytes.Buffer // as the journal gives them back
		_ = json.Compact(&args, call.Args)
		c.record(call.Name, args.String())
	}
	c.digests = append(c.digests, digest(c.digest.Sum(nil)))
}

// Messages returns the messages so far, which must not be changed.
func (c *Conversation) Messages() []model.Message { return c.messages }

// Estimate returns about how many tokens the conversation has.
func (c *Conversation) Estimate() int { return c.last.tokens + Tokens(max(c.size-c.last.size, 0)) }

// Size returns the bytes of a message, with an allowance for its framing.
func Size(m model.Message) int {
	n := len(m.Shared) + len(m.Text) + framing
	for _, f := range FilesOf(m) {
		n += fileSize(f)
	}
	for _, r := range m.Results {
		n += len(r.ID) + len(r.Text) + framing
	}
	for _, call := range m.Calls {
		n += len(call.ID) + len(call.Name) + len(call.Args) + framing
	}
	return n
}

// maxTokens bounds the tokens that the named model will count: those that it counted
// last time, and the bytes and the thinking that have been added since.
func (c *Conversation) maxTokens(name string) int {
	known := c.counted[name]
	return known.tokens + (c.size - known.before) + max(c.thinking-known.thinking, 0)
}

// recordUsage stores the provider's token count for a reply that is about to be
// added.
func (c *Conversation) recordUsage(res *record.ModelResult) {
	if res.TooLong != "" {
		return
	}
	size := c.size + Size(res.Message)
	c.last = count{tokens: c.total(res.Reply), before: c.size, size: size, files: len(c.files), thinking: c.thinking}
	if native := res.Message.Native; native != nil {
		c.thoughts[native] = thoughtTokens(res.Reply)
		c.last.thinking += c.thoughts[native]
	}
	if res.Usage != nil && res.Usage.Prompt() > 0 {
		c.counted[res.Model] = c.last
	}
}

// thoughtTokens bounds the thinking in a reply. The provider's count of the output
// includes it. Without one, each byte of it counts as a token.
func thoughtTokens(r model.Reply) int {
	if r.Usage != nil && r.Usage.Output > 0 {
		return r.Usage.Output
	}
	return len(r.Message.Native.Data)
}

// total returns the tokens of the conversation with a reply. A count far below
// the estimate is not believed, or a careless server would switch limits off.
func (c *Conversation) total(r model.Reply) int {
	size := c.size + Size(r.Message)
	if r.Usage == nil {
		return c.Estimate() + Tokens(Size(r.Message))
	}
	return max(r.Usage.Prompt()+r.Usage.Output, Tokens(size)/2)
}

// growth returns the tokens that the conversation has gained with a reply,
// since the reply before.
func (c *Conversation) growth(r model.Reply) int { return max(c.total(r)-c.last.tokens, 0) }

// wasCut reports whether the server read only a part of the prompt, which some
// servers do without an error. No tokenizer makes fewer tokens than there are
// words, so a count well below the number of words shows a cut. A count below the
// smallest context size in use is taken for a wrong count instead.
func (c *Conversation) wasCut(u *model.Usage) bool {
	const smallestContext, margin = 1024, 1000
	if u == nil || u.Prompt() < smallestContext || c.size < 5*u.Prompt() {
		return false
	}
	n := words(c.system)
	for _, m := range c.messages {
		n += words(m.Shared) + words(m.Text)
		for _, r := range m.Results {
			n += words(r.Text)
		}
	}
	return n > u.Prompt()+u.Prompt()/4+margin
}

func words(text string) (n int) {
	inWord := false
	for _, r := range text {
		is := unicode.IsLetter(r) || unicode.IsDigit(r)
		if is && !inWord {
			n++
		}
		inWord = is
	}
	return n
}

func (c *Conversation) record(fields ...string) {
	for _, f := range fields {
		fmt.Fprintf(c.digest, "%d:%s", len(f), f)
	}
}

func (c *Conversation) hash(noTools, prose bool) string {
	sum := sha256.Sum256(fmt.Append(c.digest.Sum(nil), noTools, prose))
	return hex.EncodeToString(sum[:8])
}

func (c *Conversation) request(noTools, prose bool) *model.Request {
	r := &model.Request{Agent: c.agent, System: c.system, Tools: c.tools, Messages: c.messages, NoTools: noTools, Memo: c.memo}
	if !prose {
		r.Output = c.output
	}
	return r
}
