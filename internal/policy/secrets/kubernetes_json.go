package secrets

import "strings"

// A jsonObject is one that [findInJSONSecrets] has not yet read to its end.
type jsonObject struct {
	key  string // the one that is being read
	kind string
	// data is what to mask if the object is a Secret. Its kind may come after its data.
	data []Span
}

// findInJSONSecrets follows only braces and strings. A decoder would stop at the line
// numbers, the code and the cuts that JSON has around it in a tool's result.
func findInJSONSecrets(text string) (spans []Span) {
	open := []*jsonObject{{}} // the first stands for any that began before the text
	closeLast := func() {
		o := open[len(open)-1]
		open = open[:len(open)-1]
		if o.kind == "Secret" || len(open) > 0 && open[len(open)-1].kind == "SecretList" {
			spans = append(spans, o.data...)
		}
	}
	valueAt := -1 // where the value of the last key starts
	for at := 0; at < len(text); at++ {
		o := open[len(open)-1]
		switch text[at] {
		case '{':
			open = append(open, new(jsonObject))
		case '}':
			closeLast()
			if len(open) == 0 {
				open = append(open, new(jsonObject))
			}
		case '"':
			end := stringEnd(text, at)
			content := strings.TrimSuffix(text[at+1:end], " ") // where an escape was blanked
			switch next := skipBlanks(text, end+1); {
			case byteAt(text, next) == ':':
				o.key = content
				valueAt = skipBlanks(text, next+1)
			case at != valueAt:
			case len(open) > 1 && (secretEntry{o.key, content}).isSecretIn(open[len(open)-2].key):
				parent := open[len(open)-2]
				parent.data = append(parent.data, Span{at + 1, at + 1 + len(content), kindKubernetes})
			case o.key == "kind":
				o.kind = content
			}
			at = end
		}
	}
	for len(open) > 0 {
		closeLast()
	}
	return spans
}

// stringEnd returns the place of the quote that closes the one at text[at], or of the line's end.
func stringEnd(text string, at int) int {
	for at++; !atLineEnd(text, at) && text[at] != '"'; at++ {
		if text[at] == '\\' && !atLineEnd(text, at+1) {
			at++
		}
	}
	return at
}
