package guard

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// A mask is maskOpen, the kind of thing that it hides, and "]".
const maskOpen = "[masked:"

// The kinds of mask that no pattern names.
const (
	kindConfigured = "configured-secret"
	kindPrivateKey = "private-key"
	kindMatch      = "match"
)

// A span is a part of a text to mask.
type span struct {
	start, end int
	kind       string
}

// A Masker replaces secrets with masks such as [masked:github-pat]. Its
// methods keep the number of lines, change nothing when applied again, and are
// safe for concurrent use. A nil *Masker knows no values.
type Masker struct {
	values []string
}

// NewMasker returns a Masker for the built-in patterns and for values, as they
// are and in their JSON, URL and base64 encodings. A value under 8 bytes (6,
// with a digit) is ignored: masking "true" or "1" would ruin every text.
func NewMasker(values []string) *Masker {
	var forms []string
	for _, v := range values {
		v = strings.TrimSpace(v)
		if len(v) < 6 || len(v) < 8 && !strings.ContainsAny(v, "0123456789") {
			continue
		}
		quoted, _ := json.Marshal(v) // a string always encodes
		forms = append(forms, v, string(quoted[1:len(quoted)-1]), url.QueryEscape(v),
			base64.RawStdEncoding.EncodeToString([]byte(v))[:len(v)*4/3])
		for line := range strings.Lines(v) { // a tool may number or indent them
			if line = strings.TrimSpace(line); len(line) >= 16 {
				forms = append(forms, line)
			}
		}
	}
	slices.Sort(forms)
	return &Masker{slices.Compact(forms)}
}

// Text masks the secrets in a text.
func (m *Masker) Text(text string) string { return redact(text, m.find) }

func (m *Masker) find(text string) []span { return despiteZeros(text, m.findPlain) }

// despiteZeros returns what find finds in text, and in text without its zero
// bytes. UTF-16 has one between the letters of a secret, and a model reads past them.
func despiteZeros(text string, find func(string) []span) []span {
	spans := find(text)
	var zeros []int // where each stood, in the text without them
	for at := range occurrences(text, "\x00") {
		zeros = append(zeros, at-len(zeros))
	}
	if zeros == nil {
		return spans
	}
	for _, s := range find(strings.ReplaceAll(text, "\x00", "")) {
		before, _ := slices.BinarySearch(zeros, s.start+1)
		upToEnd, _ := slices.BinarySearch(zeros, s.end)
		spans = append(spans, span{s.start + before, s.end + upToEnd, s.kind})
	}
	return spans
}

func (m *Masker) findPlain(text string) []span {
	spans := findSecrets(text)
	if m == nil {
		return spans
	}
	for _, v := range m.values {
		for at := range occurrences(text, v) {
			spans = append(spans, span{at, at + len(v), kindConfigured})
		}
	}
	return spans
}

// Value masks the strings and keys of a plain JSON value, reading each string
// together with its key. It does not change v, and the result may share parts with it.
func (m *Masker) Value(v any) any {
	out, _ := m.value("", v)
	return out
}

func (m *Masker) value(key string, v any) (_ any, changed bool) {
	switch x := v.(type) {
	case string:
		if masked := m.field(key, x); masked != x {
			return masked, true
		}
	case []any:
		for i, item := range x {
			if item, ok := m.value(key, item); ok {
				if !changed {
					x, changed = slices.Clone(x), true
				}
				x[i] = item
			}
		}
		return x, changed
	case map[string]any:
		return m.object(x)
	}
	return v, false
}

func (m *Masker) field(key, text string) string {
	const longestValue = 1024 // anything longer is a document, not its key's value
	if key == "" || len(text) > longestValue || len(key) > longestValue {
		return m.Text(text)
	}
	lead := key + `: "`
	return redact(text, func(text string) []span {
		spans := m.find(text)
		for _, s := range findSecrets(lead + text + `"`) {
			spans = append(spans, span{max(s.start-len(lead), 0), min(s.end-len(lead), len(text)), s.kind})
		}
		return spans
	})
}

func (m *Masker) object(in map[string]any) (_ any, changed bool) {
	out := in
	var secretKeys []string
	for key, v := range in {
		v, ok := m.value(key, v)
		if m.Text(key) != key {
			secretKeys, ok = append(secretKeys, key), true
		}
		if ok {
			if !changed {
				out, changed = maps.Clone(in), true
			}
			out[key] = v
		}
	}
	slices.Sort(secretKeys)
	count := map[string]int{}
	for _, key := range secretKeys { // two keys may get one mask, and both values must stay
		masked := m.Text(key)
		name := masked
		for _, taken := out[name]; taken; _, taken = out[name] {
			count[masked]++
			name = fmt.Sprintf("%s (%d)", masked, count[masked]+1)
		}
		out[name] = out[key]
		delete(out, key)
	}
	return out, changed
}

// HasMask reports whether text holds a mask.
func HasMask(text string) bool { return len(masksIn(text)) > 0 }

// masksIn finds the masks in text. Only known kinds count, or a secret could
// pass by dressing as one.
func masksIn(text string) (masks []span) {
	const longestKind = 64
	for at := range occurrences(text, maskOpen) {
		rest := text[at+len(maskOpen):]
		if kind, _, ok := strings.Cut(rest[:min(len(rest), longestKind)], "]"); ok && secretIndex().kinds[kind] {
			masks = append(masks, span{at, at + len(maskOpen) + len(kind) + 1, kind})
		}
	}
	return masks
}

// occurrences yields where part starts in text, without overlaps.
func occurrences(text, part string) func(func(int) bool) {
	return func(yield func(int) bool) {
		for at := 0; ; at += len(part) {
			n := strings.Index(text[at:], part)
			if at += n; n < 0 || !yield(at) {
				return
			}
		}
	}
}

// redact masks what find finds until it finds no more, since a mask can give
// its neighbour the boundary that a pattern needs.
func redact(text string, find func(string) []span) string {
	const passes = 16
	for range passes {
		masked := replace(text, find(text))
		if masked == text {
			break
		}
		text = masked
	}
	return text
}

// replace masks each line of each span, leaving earlier masks as they are.
func replace(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortStableFunc(spans, func(a, b span) int {
		return cmp.Or(a.start-b.start, b.end-a.end, vagueness(a.kind)-vagueness(b.kind))
	})
	var b strings.Builder
	masks, done := masksIn(text), 0
	for _, s := range spans {
		for at := max(s.start, done); at < s.end; {
			for len(masks) > 0 && masks[0].end <= at {
				masks = masks[1:]
			}
			end := s.end
			if len(masks) > 0 && masks[0].start <= at {
				at = masks[0].end
				continue
			} else if len(masks) > 0 {
				end = min(end, masks[0].start)
			}
			if n := strings.IndexAny(text[at:end], "\r\n"); n >= 0 {
				end = at + n
			}
			if strings.TrimSpace(text[at:end]) != "" {
				b.WriteString(text[done:at])
				b.WriteString(maskOpen + s.kind + "]")
				done = end
			}
			at = max(end, at+1)
		}
	}
	b.WriteString(text[done:])
	return b.String()
}

// vagueness orders the kinds that name one secret, so that its mask says most.
func vagueness(kind string) int {
	return 1 + slices.Index([]string{kindConfigured, "bearer-token", "generic-api-key"}, kind)
}
