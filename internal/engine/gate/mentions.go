package gate

import (
	"bytes"
	"slices"
	"sync"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// mentions holds the masks that agents and reviews have put in their outputs.
//
// A step gets the values that its workflow passes on. But a workflow that posts
// a review's findings, or an agent's summary, never meant to pass on a secret
// that happens to be mentioned there.
type mentions struct {
	mu sync.Mutex
	// inText is true for a mask inside longer text, and false for one that has
	// only been a whole field, as when an agent is asked to find a key.
	inText map[string]bool
}

// apply takes in the output or the failure of an agent, and a round's review.
func (m *mentions) apply(e journal.Event, payload any) {
	switch p := payload.(type) {
	case record.Outcome[record.AgentResult]:
		m.add(e.Data)
	case record.StepIntent:
		if p.Reused != nil && (p.Kind == string(spec.AgentStep) || p.Kind == string(spec.VerifyStep)) {
			m.add(p.Reused.Result.Output)
		}
	case record.Note:
		if p.Kind == record.NoteRound {
			m.add(p.Value)
		}
	}
}

func (m *mentions) add(data []byte) {
	if !bytes.Contains(data, []byte(secrets.MaskStart)) {
		return
	}
	value, _ := expr.Decode(data) // it is JSON
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.inText == nil {
		m.inText = map[string]bool{}
	}
	m.addValue(value)
}

func (m *mentions) addValue(value any) {
	switch v := value.(type) {
	case string:
		for _, mask := range secrets.MasksOf(v) {
			m.inText[mask] = m.inText[mask] || mask != v
		}
	case []any:
		for _, item := range v {
			m.addValue(item)
		}
	case map[string]any:
		for key, field := range v {
			m.addValue(key)
			m.addValue(field)
		}
	}
}

// unintended reports whether a step may hold a mask only because it was
// mentioned. A whole field is intended, unless the agent took it from the project's files.
func (g *Gate) unintended(mask string) bool {
	g.mentions.mu.Lock()
	defer g.mentions.mu.Unlock()
	if secrets.IsDerived(mask) {
		// An expression made it, perhaps of a mention.
		for other := range g.mentions.inText {
			if g.mentionedOnly(other) {
				return true
			}
		}
	}
	return g.mentionedOnly(mask)
}

func (g *Gate) mentionedOnly(mask string) bool {
	inText, mentioned := g.mentions.inText[mask]
	fromFiles := func(tool string) bool { return g.Masker.Standing(mask, tool) == secrets.Home }
	return inText || mentioned && slices.ContainsFunc([]string{"read", "grep", "diff", "shell"}, fromFiles)
}
