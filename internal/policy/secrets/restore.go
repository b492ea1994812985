package secrets

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/text/plainjson"
)

// A Standing says what a run has for a mask that is on its way to some place.
type Standing int

// The standings, from the least to the most troublesome.
const (
	// Home: the mask came from that place.
	Home Standing = iota
	// Away: the run has its value, which came from another place.
	Away
	// Unknown: the run has no value for it. It was mistyped or cut, or another
	// run made it, or a Convoke that kept no values.
	Unknown
)

// Standing says what the run has for a mask that is to go to place, which is
// named as for [Masker.From].
func (m *Masker) Standing(mask, place string) Standing {
	m.mu.RLock()
	defer m.mu.RUnlock()
	e := m.byMask[mask]
	switch {
	case m.Replay && strings.Count(mask, ":") == 1: // it was recorded when such masks were delivered unasked
		return Home
	case e == nil:
		return Unknown
	}
	if _, ok := e.origins[place]; ok {
		return Home
	} else if e.value == mask && !m.Replay {
		return Unknown
	}
	return Away
}

// Restore returns text with values in place of its masks. A mask stays if the
// run has no value for it, so look at its [Masker.Standing] first.
func (m *Masker) Restore(text string) string {
	return ReplaceMasks(text, func(mask, _ string) string {
		if e := m.entry(mask); e != nil {
			return e.value
		}
		return mask
	})
}

// RestoreJSON is [Masker.Restore] for the text of a JSON value.
func (m *Masker) RestoreJSON(text string) string {
	return ReplaceMasks(text, func(mask, _ string) string {
		quoted, _ := plainjson.Marshal(m.Restore(mask)) // a string always encodes
		return string(quoted[1 : len(quoted)-1])
	})
}

// RestoreValue is [Masker.Restore] for the strings and keys of a plain JSON
// value. It does not change v.
func (m *Masker) RestoreValue(v any) any {
	restored, _ := rewrite(position{}, v, func(_ position, text string) string { return m.Restore(text) })
	return restored
}

// MasksOf returns the masks and redactions in the strings and keys of a plain
// JSON value, each once.
func MasksOf(v any) (masks []string) {
	rewrite(position{}, v, func(_ position, text string) string {
		for _, s := range Masks(text) {
			masks = append(masks, text[s.Start:s.End])
		}
		return text
	})
	slices.Sort(masks)
	return slices.Compact(masks)
}

// Compute returns what f makes of a plain JSON value whose masks are restored,
// masked again. source is the text of f's own constants.
func (m *Masker) Compute(v any, source string, f func(any) (any, error)) (any, error) {
	onMasks, maskedErr := f(v)
	restored, changed := rewrite(position{}, v, func(_ position, text string) string { return m.Restore(text) })
	if !changed {
		return onMasks, maskedErr
	}
	result, err := f(restored)
	switch {
	case err != nil && maskedErr != nil: // err may quote a secret, or a piece of one
		return nil, maskedErr
	case err != nil:
		return nil, errors.New("it fails on the value of " + strings.Join(MasksOf(v), " or ") + ", which cannot be shown")
	case maskedErr == nil && reflect.DeepEqual(m.RestoreValue(onMasks), result): // f only moved the values about
		return onMasks, nil
	}
	var harmless strings.Builder
	rewrite(position{}, []any{source, v, onMasks}, func(_ position, text string) string {
		harmless.WriteString(text + "\n")
		return text
	})
	return m.conceal(result, MasksOf(v), harmless.String()), nil
}

// conceal masks a value that was computed from the values of masks. harmless is
// the text that the computation saw apart from those values.
//
// A secret may have been cut, joined or put in capitals, and then no pattern
// knows it. So each word of the result that is not in harmless is masked too.
func (m *Masker) conceal(result any, masks []string, harmless string) any {
	m = m.Expecting(masks)
	words := map[string]bool{}
	for word := range strings.FieldsFuncSeq(harmless, partsWords) {
		words[word] = true
	}
	concealed, _ := rewrite(position{}, result, func(_ position, text string) string {
		text = m.mask(text, m.expected.find)
		return m.mask(text, func(text string) (spans []Span) {
			for _, s := range wordsBetweenMasks(text) {
				word := text[s.Start:s.End]
				count := len(word) < 6 && strings.Trim(word, "0123456789") == ""
				if !words[word] && !count && !strings.Contains(harmless, word) {
					spans = append(spans, s)
				}
			}
			return spans
		})
	})
	return concealed
}

func partsWords(r rune) bool { return r <= ' ' || strings.ContainsRune(`"',:;=/[]{}`, r) }

func wordsBetweenMasks(text string) (words []Span) {
	masks := Masks(text)
	for at := 0; at < len(text); {
		if len(masks) > 0 && at == masks[0].Start {
			at = masks[0].End
			masks = masks[1:]
			continue
		}
		end := forward(text, at, len(text), func(c byte) bool { return !partsWords(rune(c)) })
		if end > at {
			words = append(words, Span{at, end, kindDerived})
			at = end
		} else {
			at++
		}
	}
	return words
}
