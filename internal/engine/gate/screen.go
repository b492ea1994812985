package gate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/journal"
)

// A Screening is one value on its way into or out of an agent.
type Screening struct {
	Agent string
	// What names the value for a person, as in "the input".
	What    string
	Filters []guard.Filter
	Value   any
	// Consult runs a guard agent at s, and returns whether it flags text.
	Consult func(ctx context.Context, s durable.Scope, agent, text string) (bool, error)
}

// Screen passes a value through input or output guards. It returns the value
// as it may go on, or else why it may not.
func (g *Gate) Screen(ctx context.Context, s durable.Scope, sc Screening) (value any, blocked string, err error) {
	value = sc.Value
	seen := map[string]bool{}
	for _, f := range sc.Filters {
		// A filter is keyed by what it does, since a resume may add others before it.
		name := "guard-" + digest.Of(fmt.Appendf(nil, "%q", []string{string(f.Detect), f.Match, f.Agent, string(f.Then)}))[:8]
		if seen[name] {
			continue
		}
		seen[name] = true
		// Where a contract says any, a model chooses the keys too. Only a detector
		// reads them, as it cannot mistake a contract's own names for what it seeks.
		keys := f.Detect != ""
		at := s.Sub(name)
		content := allText(value, keys)
		flagged, err := flags(ctx, at, sc, f, content)
		switch {
		case err != nil:
			return nil, "", err
		case !flagged:
			continue
		case f.Then == guard.Redact:
			value = mapStrings(value, keys, f.Mask)
			continue
		}
		why := fmt.Sprintf("%s of %s was flagged by the guard %s (%s)", sc.What, sc.Agent, cmp.Or(string(f.Detect), f.Agent, f.Match), f.Source)
		if f.Then == guard.Confirm {
			answer, err := durable.Ask(ctx, at, journal.Request{
				Kind: journal.Approval, Summary: strings.ToUpper(why[:1]) + why[1:] + ". May it pass?",
				Context: journal.Context{Step: s.Key(), Agent: sc.Agent, Rule: f.Source, Text: text.Head(content, 64<<10)},
			})
			if err != nil {
				return nil, "", err
			}
			if answer.Option == journal.OptionApprove {
				continue
			}
		}
		at.Note(record.Note{Kind: record.NoteDenied, Agent: sc.Agent, Message: why})
		return nil, why, nil
	}
	return value, "", nil
}

// Redacted returns a value with only the filters that mask applied to it.
func Redacted(filters []guard.Filter, value any) any {
	for _, f := range filters {
		if f.Then == guard.Redact {
			value = mapStrings(value, f.Detect != "", f.Mask)
		}
	}
	return value
}

func flags(ctx context.Context, s durable.Scope, sc Screening, f guard.Filter, text string) (bool, error) {
	if f.Agent == "" {
		return f.Flags(text), nil
	}
	return sc.Consult(ctx, s, f.Agent, text)
}

func allText(value any, keys bool) string {
	var texts []string
	mapStrings(value, keys, func(s string) string {
		texts = append(texts, s)
		return s
	})
	return strings.Join(texts, "\n")
}

// mapStrings returns a JSON value with f applied to its strings, and to its keys
// if asked, in a fixed order.
func mapStrings(value any, keys bool, f func(string) string) any {
	switch v := value.(type) {
	case string:
		return f(v)
	case []any:
		out := make([]any, len(v))
		for i := range v {
			out[i] = mapStrings(v[i], keys, f)
		}
		return out
	case map[string]any:
		out := make(map[string]any, len(v))
		for _, k := range slices.Sorted(maps.Keys(v)) {
			name := k
			if keys {
				name = f(k)
			}
			if _, taken := out[name]; taken { // two keys got one mask, and both values must stay
				name = fmt.Sprintf("%s (%d)", name, len(out)+1)
			}
			out[name] = mapStrings(v[k], keys, f)
		}
		return out
	default:
		return value
	}
}
