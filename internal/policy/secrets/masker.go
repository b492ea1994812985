package secrets

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Masker replaces the secrets of one run with masks, and remembers what each
// stands for. The same value always gets the same mask.
//
// Its methods keep the number of lines, change nothing when applied again, and
// are safe for concurrent use.
type Masker struct {
	*vault
	// origin is where the text comes from, if a mask may go back there.
	origin string
	// expected holds values that the text may repeat without their names.
	expected *Values
}

// Options say what a [Masker] knows before it has seen any text.
type Options struct {
	// Configured holds the values to mask wherever they stand. It may be nil.
	Configured *Values
	// Keys returns the key that seals new values, and then any others that may
	// open stored ones. It is called only once a secret has been found.
	Keys func() ([]Key, error)
	// Replay says that the run repeats another, whose values it does not have.
	// Each mask that it meets then stands for itself.
	Replay bool
	// Masked says that all of its text was masked when it was recorded. Nothing
	// more is masked then, so that better patterns cannot make it differ.
	Masked bool
}

// New returns the masker of a run.
func New(o Options) *Masker { return &Masker{vault: newVault(o)} }

// From returns m for text that comes from origin, such as a tool or a file.
// See [Masker.Standing].
func (m *Masker) From(origin string) *Masker {
	return &Masker{vault: m.vault, origin: origin, expected: m.expected}
}

// Expecting returns m for the reply of someone who was given the values of
// these masks. They are masked there even if they are common words.
func (m *Masker) Expecting(masks []string) *Masker {
	if len(masks) == 0 {
		return m
	}
	expected := new(Values)
	for _, mask := range masks {
		if e := m.entry(mask); e != nil && e.value != mask {
			expected.add(e.value, e.kind)
		}
	}
	return &Masker{vault: m.vault, origin: m.origin, expected: expected}
}

// Text masks the secrets in a text.
func (m *Masker) Text(text string) string { return m.mask(text, m.find) }

// Redact hides the secrets in a text that is only shown. Unlike [Masker.Text] it
// remembers nothing, so looking at a text cannot change how the run goes on.
func (m *Masker) Redact(text string) string { return Redact(text, withRepeats(m.find)) }

func (m *Masker) mask(text string, find func(string) []Span) string {
	return m.maskAs(text, find, func(value string) string { return value })
}

// maskAs masks what find finds. as gives the value that each mask stands for.
func (m *Masker) maskAs(text string, find func(string) []Span, as func(string) string) string {
	if m.origin != "" || m.Replay {
		for _, quoted := range Masks(text) {
			m.noteQuoted(text[quoted.Start:quoted.End], m.origin)
		}
	}
	if m.Masked {
		return text
	}
	return replaceAll(text, withRepeats(find), func(value, kind string) string { return m.maskFor(as(value), kind, m.origin) })
}

func withRepeats(find func(string) []Span) func(string) []Span {
	return func(text string) []Span {
		spans := find(text)
		return append(spans, repeats(text, spans)...)
	}
}

// repeats finds the other places in text where the secrets at spans stand, for
// a password that is named once and then used without its name.
func repeats(text string, spans []Span) []Span {
	if len(spans) == 0 {
		return nil
	}
	var found Values
	for _, s := range spans {
		if value := text[s.Start:s.End]; distinctive(value) {
			found.addForm(value, s.Kind)
		}
	}
	return found.find(text)
}

func (m *Masker) find(text string) []Span {
	return despiteNoise(text, func(text string) []Span {
		return slices.Concat(findSecrets(text), m.findKnown(text), m.expected.find(text))
	})
}

// despiteNoise returns what find finds in text, and in text without its zero bytes and
// colour codes. UTF-16 has a zero between the letters of a secret, grep and jq put colours
// inside one or after its name, and a model reads past both.
func despiteNoise(text string, find func(string) []Span) []Span {
	spans := find(text)
	if strings.IndexByte(text, 0) < 0 && strings.IndexByte(text, '\x1b') < 0 {
		return spans
	}
	var plain strings.Builder
	var places []int // where each piece of noise stood, in the plain text
	lost := []int{0} // the bytes of the first n pieces
	for at := 0; at < len(text); {
		size := noiseAt(text, at)
		if size == 0 {
			plain.WriteByte(text[at])
			at++
			continue
		}
		places = append(places, plain.Len())
		lost = append(lost, lost[len(lost)-1]+size)
		at += size
	}
	inPlain := find(plain.String())
	for i, s := range inPlain {
		before, _ := slices.BinarySearch(places, s.Start+1)
		upToEnd, _ := slices.BinarySearch(places, s.End)
		inPlain[i] = Span{s.Start + lost[before], s.End + lost[upToEnd], s.Kind}
	}
	return append(spans, inPlain...)
}

// noiseAt returns the size of the zero byte or the colour code at text[at], or zero.
func noiseAt(text string, at int) int {
	if text[at] == 0 {
		return 1
	}
	if !strings.HasPrefix(text[at:], "\x1b[") {
		return 0
	}
	end := forward(text, at+2, 32, func(c byte) bool { return isDigit(c) || c == ';' })
	if c := byteAt(text, end); c == 'm' || c == 'K' {
		return end + 1 - at
	}
	return 0
}

// Value masks the strings and keys of a plain JSON value, reading each string
// together with its key. It does not change v, and the result may share parts with it.
func (m *Masker) Value(v any) any {
	masked, changed := rewrite(position{}, v, func(at position, text string) string {
		if (secretEntry{at.key, text}).isSecretIn(at.section) {
			return m.mask(text, func(text string) []Span { return append(m.find(text), Span{0, len(text), kindKubernetes}) })
		}
		return m.field(at.key, text)
	})
	if !changed {
		return masked
	}
	// One field may repeat the secret that another names.
	var found Values
	for _, mask := range MasksOf(masked) {
		if e := m.entry(mask); e != nil && distinctive(e.value) {
			found.addForm(e.value, e.kind)
		}
	}
	masked, _ = rewrite(position{}, masked, func(_ position, text string) string { return m.mask(text, found.find) })
	return masked
}

// field masks a string that stands under a key.
func (m *Masker) field(key, text string) string {
	const longestValue = 1024 // anything longer is a document, not its key's value
	if key == "" || len(text) > longestValue || len(key) > longestValue {
		return m.Text(text)
	}
	lead := key + `: "`
	return m.mask(text, func(text string) []Span {
		spans := m.find(text)
		if !strings.Contains(text, "\n") {
			spans = append(spans, readName(key).secretsIn(text, Span{End: len(text)})...)
		}
		for _, s := range findPatterns(lead+text+`"`, false) {
			if s.End > len(lead) {
				spans = append(spans, Span{max(s.Start-len(lead), 0), min(s.End-len(lead), len(text)), s.Kind})
			}
		}
		return spans
	})
}

// A position says what a part of a plain JSON value stands under.
type position struct {
	key string
	// owner is the Kubernetes kind of the object that has the key, if it gives one.
	owner string
	// section is the key of a Kubernetes Secret under which that object stands, such as "data".
	section string
}

// inside returns the position of a field of the object that stands at p.
func (p position) inside(object map[string]any, key string) position {
	field := position{key: key}
	field.owner, _ = object["kind"].(string)
	switch p.owner {
	case "Secret":
		field.section = p.key
	case "SecretList": // its items do not give their kind
		field.owner = "Secret"
	}
	return field
}

// rewrite returns a plain JSON value with f applied to its strings and keys.
// What does not change is shared.
func rewrite(at position, v any, f func(at position, text string) string) (_ any, changed bool) {
	switch x := v.(type) {
	case string:
		if text := f(at, x); text != x {
			return text, true
		}
	case []any:
		for i, item := range x {
			if item, ok := rewrite(at, item, f); ok {
				if !changed {
					x = slices.Clone(x)
				}
				x[i] = item
				changed = true
			}
		}
		return x, changed
	case map[string]any:
		return rewriteObject(at, x, f)
	}
	return v, false
}

func rewriteObject(at position, in map[string]any, f func(at position, text string) string) (_ any, changed bool) {
	out := in
	for _, key := range slices.Sorted(maps.Keys(in)) { // in order, so that a value's kind never depends on chance
		v, valueChanged := rewrite(at.inside(in, key), in[key], f)
		name := f(position{}, key)
		if !valueChanged && name == key {
			continue
		}
		if !changed {
			out = maps.Clone(in)
		}
		changed = true
		delete(out, key)
		if _, taken := out[name]; taken { // a secret and its own mask were both keys, and both values must stay
			name = fmt.Sprintf("%s (%d)", name, len(out)+1)
		}
		out[name] = v
	}
	return out, changed
}
