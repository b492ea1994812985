package secrets

import "strings"

// longestList bounds how far a list is read, in bytes.
const longestList = 16 << 10

// partsItems reports whether c stands between the items of a list.
func partsItems(c byte) bool { return isSpace(c) || c == ',' || c == ';' }

// listedSecrets returns the credentials in the list under a plural name.
// The list is a string, a row such as a,b, in brackets, or a block of YAML.
func (a binding) listedSecrets(n name) []Span {
	text := a.text[:min(len(a.text), a.value+longestList)]
	at := a.value
	if strings.HasPrefix(text[at:], "[]string{") {
		at += len("[]string")
	}
	switch c := byteAt(text, at); {
	case c == '[' || c == '(' || c == '{' && at > a.value:
		return n.inBrackets(text, at+1)
	case a.operator == ":" && (atLineEnd(text, at) || c == '#'):
		return n.inBlock(text, at)
	}
	s, literal := a.literal(n)
	n.sure = n.sure && literal
	spans := n.secretsIn(text, s)
	if a.operator == ":" && !isQuote(byteAt(text, at)) && byteAt(text, s.End-1) == ',' && !a.inBraces() { // as in keys: a, b
		spans = append(spans, n.inBrackets(text[:lineEnd(text, s.End)], s.End)...)
	}
	return spans
}

// inBrackets reads items from text[at] on, up to the first thing that is neither a string nor a word.
func (n name) inBrackets(text string, at int) (spans []Span) {
	for {
		at = forward(text, at, len(text), partsItems)
		if byteAt(text, at) == '#' || strings.HasPrefix(text[at:], "//") {
			at = lineEnd(text, at)
			continue
		}
		found, end := n.item(text, at)
		if end == at || byteAt(text, end) == ':' {
			return spans
		}
		spans = append(spans, found...)
		at = end
	}
}

// inBlock reads the lines below text[at] that start with a dash.
func (n name) inBlock(text string, at int) (spans []Span) {
	for {
		next := forward(text, lineEnd(text, at), 80, func(c byte) bool { return isSpace(c) || isDigit(c) }) // past a line's number
		switch {
		case strings.HasPrefix(text[next:], "- "):
			found, end := n.item(text, skipBlanks(text, next+1))
			if byteAt(text, end) == ':' { // a list of records
				return spans
			}
			spans = append(spans, found...)
			at = end
		case byteAt(text, next) == '#':
			at = next
		default:
			return spans
		}
	}
}

// item reads the string or the word at text[at]. A word may be a variable, so it must look generated.
func (n name) item(text string, at int) (_ []Span, end int) {
	if s, ok := quotedAt(text, at); ok {
		return n.secretsIn(text, s), skipBlanks(text, s.End) + 1
	}
	n.sure = false
	end = forward(text, at, longestLiteral, func(c byte) bool { return isName(c) || isBase64(c) })
	return n.secretsIn(text, Span{Start: at, End: end}), end
}
