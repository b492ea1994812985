// Package secrets finds credentials in text, values and diffs, and replaces
// each with a mask that stands for it.
//
// A mask such as [masked:github-pat:3fa91c07] is a reference. The [Masker] of a
// run can put the value back, and can seal it for a store that must not read it.
//
// The package is pure. It knows nothing of files, tools or the journal, and
// does not decide who may have a value: the gate does.
package secrets

import (
	"cmp"
	"slices"
	"strings"
)

// A mask is MaskStart, the kind of thing that it hides, a colon, an ID and "]".
// A redaction, which stands for no value, has no colon and no ID.
const (
	// MaskStart begins every mask, and every redaction.
	MaskStart = "[masked:"
	idLength  = 8 // hexadecimal digits
)

// The kinds of secret that no vendor's pattern names.
const (
	kindConfigured = "configured-secret"
	kindPrivateKey = "private-key"
	kindPassword   = "password"
	kindGeneric    = "generic-api-key"
	kindDerived    = "derived"
)

// The kinds of redaction: what a guard's pattern matched, and personal data.
const (
	KindMatch = "match"
	KindEmail = "email"
	KindPhone = "phone"
	KindCard  = "card-number"
	KindSSN   = "ssn"
	KindIBAN  = "iban"
)

func isRedaction(kind string) bool {
	return slices.Contains([]string{KindMatch, KindEmail, KindPhone, KindCard, KindSSN, KindIBAN}, kind)
}

// Certain reports whether a kind is known by the secret's own form: a vendor's
// format, such as github-pat, or a private key. Other kinds are guessed from a
// name or a place, and may be harmless.
func Certain(kind string) bool { return secretIndex().kinds[kind] }

// A Span is a part of a text, and the kind of thing that stands there.
type Span struct {
	Start, End int
	Kind       string
}

// Masks returns the masks and redactions in text, in order. Only known kinds
// count, or a secret could pass by dressing as one. A mask whose ID was cut or
// escaped counts too, so that it is never taken for a value.
func Masks(text string) (masks []Span) {
	for start := range occurrences(text, MaskStart) {
		kindEnd := forward(text, start+len(MaskStart), 64, isName)
		kind := text[start+len(MaskStart) : kindEnd]
		if _, known := secretIndex().kinds[kind]; !known && !isRedaction(kind) {
			continue
		}
		end := kindEnd
		if byteAt(text, end) == ':' {
			end = forward(text, end+1, idLength, isHex)
		}
		if byteAt(text, end) == ']' {
			end++
		}
		if end > kindEnd {
			masks = append(masks, Span{start, end, kind})
		}
	}
	return masks
}

// HasMask reports whether text holds a mask or a redaction.
func HasMask(text string) bool { return len(Masks(text)) > 0 }

// CanOverlapMask reports whether text could be found in a masked text at a place
// that is partly or wholly inside a mask. If not, masking never brings it about.
func CanOverlapMask(text string) bool {
	if strings.ContainsAny(text, "[]") {
		return true
	}
	for field := range strings.SplitSeq(text, ":") {
		if !fitsMaskField(field) {
			return false
		}
	}
	return true
}

// fitsMaskField reports whether text can be a part of a mask's opening, kind or ID.
func fitsMaskField(text string) bool {
	for kind := range secretIndex().kinds {
		if strings.Contains(kind, text) {
			return true
		}
	}
	return strings.Contains(MaskStart, text) || forward(text, 0, idLength, isHex) == len(text)
}

// IsRedaction reports whether a mask is one that a guard puts in place of
// personal data or of a match. Those are meant to stay.
func IsRedaction(mask string) bool {
	return isRedaction(strings.TrimSuffix(strings.TrimPrefix(mask, MaskStart), "]"))
}

// ReplaceMasks returns text with each mask replaced by what with returns for it.
func ReplaceMasks(text string, with func(mask, kind string) string) string {
	masks := Masks(text)
	if masks == nil {
		return text
	}
	var b strings.Builder
	done := 0
	for _, m := range masks {
		b.WriteString(text[done:m.Start])
		b.WriteString(with(text[m.Start:m.End], m.Kind))
		done = m.End
	}
	b.WriteString(text[done:])
	return b.String()
}

// Redact replaces what find finds with redactions, such as [masked:email].
func Redact(text string, find func(string) []Span) string {
	return replaceAll(text, find, func(_, kind string) string { return MaskStart + kind + "]" })
}

// replaceAll replaces what find finds until it finds no more, since a mask can
// give its neighbour the boundary that a pattern needs.
func replaceAll(text string, find func(string) []Span, mask func(value, kind string) string) string {
	const passes = 16
	for range passes {
		masked := replace(text, find(text), mask)
		if masked == text {
			break
		}
		text = masked
	}
	return text
}

// replace masks each line of each span, and leaves earlier masks as they are.
func replace(text string, spans []Span, mask func(value, kind string) string) string {
	if len(spans) == 0 {
		return text
	}
	var b strings.Builder
	masks := Masks(text)
	done := 0
	for _, s := range join(spans) {
		for at := s.Start; at < s.End; {
			for len(masks) > 0 && masks[0].End <= at {
				masks = masks[1:]
			}
			if len(masks) > 0 && masks[0].Start <= at {
				at = masks[0].End
				continue
			}
			end := s.End
			if len(masks) > 0 {
				end = min(end, masks[0].Start)
			}
			if n := strings.IndexAny(text[at:end], "\r\n"); n >= 0 {
				end = at + n
			}
			if strings.TrimSpace(text[at:end]) != "" {
				b.WriteString(text[done:at])
				b.WriteString(mask(text[at:end], s.Kind))
				done = end
			}
			at = max(end, at+1)
		}
	}
	b.WriteString(text[done:])
	return b.String()
}

// join sorts spans, and makes one of those that overlap. It takes the kind that says most.
func join(spans []Span) (joined []Span) {
	slices.SortStableFunc(spans, func(a, b Span) int { return cmp.Or(a.Start-b.Start, b.End-a.End) })
	for _, s := range spans {
		if len(joined) == 0 || joined[len(joined)-1].End <= s.Start {
			joined = append(joined, s)
			continue
		}
		last := &joined[len(joined)-1]
		last.End = max(last.End, s.End)
		if vagueness(s.Kind) < vagueness(last.Kind) {
			last.Kind = s.Kind
		}
	}
	return joined
}

func vagueness(kind string) int {
	if Certain(kind) {
		return 0
	}
	return 2 + slices.Index([]string{kindConfigured, "bearer-token", kindPassword, "hashicorp-tf-password", kindGeneric}, kind)
}

// IsDerived reports whether a mask stands for what an expression made of a secret.
func IsDerived(mask string) bool { return strings.HasPrefix(mask, MaskStart+kindDerived+":") }
