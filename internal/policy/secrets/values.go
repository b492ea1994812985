package secrets

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// shortestValue is the length below which no value is a secret.
const shortestValue = 4

// Values is a set of secrets that are found by their text, in one pass however
// many there are. A nil set is empty.
type Values struct {
	all []knownValue
	// byStart groups them by their first four bytes. Most places in a text are
	// ruled out sooner by starts, which has a bit for the hash of each group.
	byStart map[uint32][]knownValue
	starts  [64]uint64
}

type knownValue struct{ text, kind string }

// Configured returns the set of the secrets among a user's variables, which are
// given by name. It leaves out settings such as AWS_REGION, and the plain words
// that serve as keys for local servers: masking those would ruin other text.
func Configured(variables []Variable) *Values {
	set := new(Values)
	for _, v := range variables {
		if value := strings.TrimSpace(v.Value); isConfiguredSecret(v.Name, value) {
			set.add(value, kindConfigured)
		}
	}
	return set
}

// A Variable is a value that Convoke or a tool is given, and the name that it has there.
type Variable struct{ Name, Value string }

func isConfiguredSecret(name, value string) bool {
	if isTooShort(value) || isPlaceholder(value) {
		return false
	}
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(strings.ToUpper(name), part) })
	}
	switch {
	case namesSetting(name), name == "PWD":
		return false
	case has("PASS", "PWD", "SECRET", "TOKEN", "AUTH", "CRED", "COOKIE", "WEBHOOK"):
		return true
	case has("KEY"):
		return !isDummyKey(value)
	}
	// Under any other name it takes a random part, as a URL with a token has.
	return slices.ContainsFunc(strings.FieldsFunc(value, func(r rune) bool { return r > 'z' || !isAlnum(byte(r)) }), looksRandom)
}

// isDummyKey reports whether a key is one plain word, or words such as not-needed.
func isDummyKey(key string) bool {
	all := words(key)
	saysSo := slices.ContainsFunc(all, func(w string) bool { return oneOf(w, " no not none local unused needed studio ") })
	return !hasDigit(key) && readsAsWords(key) && (saysSo || len(all) == 1 && len(key) <= 12)
}

// add adds a value as it is, and in its JSON, URL and base64 encodings.
func (set *Values) add(value, kind string) {
	quoted, _ := json.Marshal(value) // a string always encodes
	set.addForm(value, kind)
	set.addForm(string(quoted[1:len(quoted)-1]), kind)
	set.addForm(strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value), kind)
	set.addForm(strings.ReplaceAll(value, "/", `\/`), kind) // as PHP writes JSON
	set.addForm(url.QueryEscape(value), kind)
	set.addForm(strings.ReplaceAll(url.QueryEscape(value), "+", "%20"), kind) // as an http tool sends it
	set.addForm(base64.RawStdEncoding.EncodeToString([]byte(value))[:len(value)*4/3], kind)
	for line := range strings.Lines(value) { // a tool may number or indent them
		line = strings.TrimSpace(line)
		if len(line) >= 16 {
			set.addForm(line, kind)
		}
	}
}

func (set *Values) addForm(text, kind string) {
	if len(text) < shortestValue {
		return
	}
	start := uint32(text[0])<<24 | uint32(text[1])<<16 | uint32(text[2])<<8 | uint32(text[3])
	group := set.byStart[start]
	i, found := slices.BinarySearchFunc(group, text, compareText)
	if found {
		return
	}
	if set.byStart == nil {
		set.byStart = map[uint32][]knownValue{}
	}
	v := knownValue{strings.Clone(text), kind}
	set.all = append(set.all, v)
	set.byStart[start] = slices.Insert(group, i, v)
	word, bit := startBit(start)
	set.starts[word] |= bit
}

func compareText(v knownValue, text string) int { return strings.Compare(v.text, text) }

func startBit(start uint32) (word uint32, bit uint64) {
	hash := start * 0x9E3779B1 >> 20
	return hash >> 6, 1 << (hash & 63)
}

func (set *Values) find(text string) (spans []Span) {
	if set == nil {
		return nil
	}
	if len(set.all) > 12 {
		return set.scan(text)
	}
	// For so few, a search for each is quicker.
	for _, v := range set.all {
		for at := range occurrences(text, v.text) {
			spans = append(spans, Span{at, at + len(v.text), v.kind})
		}
	}
	return spans
}

func (set *Values) scan(text string) (spans []Span) {
	var start uint32
	for i := range len(text) {
		start = start<<8 | uint32(text[i])
		if word, bit := startBit(start); set.starts[word]&bit == 0 || i < 3 {
			continue
		}
		if v, ok := longestPrefix(set.byStart[start], text[i-3:]); ok {
			spans = append(spans, Span{i - 3, i - 3 + len(v.text), v.kind})
		}
	}
	return spans
}

// longestPrefix returns the longest of the sorted values that text starts with.
// A group can be large, since all of a vendor's tokens start alike.
func longestPrefix(sorted []knownValue, text string) (knownValue, bool) {
	for len(sorted) > 0 {
		i, found := slices.BinarySearchFunc(sorted, text, compareText)
		if found {
			return sorted[i], true
		}
		if i == 0 {
			break
		}
		// Only what text shares with the value before it can still be a value.
		before := sorted[i-1].text
		shared := 0
		for shared < len(before) && before[shared] == text[shared] {
			shared++
		}
		text = text[:shared]
		sorted = sorted[:i]
	}
	return knownValue{}, false
}
