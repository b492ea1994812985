package secrets

import "strings"

// valueElement finds the value of a name that is the text of an XML element, as in
// <name>password</name><value>x</value>, or <key> and <string> in a property list.
func valueElement(text string, end int) int {
	for _, tags := range [][2]string{{"</name>", "<value>"}, {"</key>", "<string>"}} {
		if !strings.HasPrefix(text[end:], tags[0]) {
			continue
		}
		if at := forward(text, end+len(tags[0]), 80, isSpace); strings.HasPrefix(text[at:], tags[1]) {
			return at + len(tags[1])
		}
	}
	return 0
}

// elementText returns the text of the element whose start tag ends before text[at],
// and false if the element holds more than one line of text.
func elementText(text string, at int) (Span, bool) {
	at = forward(text, at, 80, isSpace) // the value may have a line of its own
	if data, ok := strings.CutPrefix(text[at:min(at+longestLiteral, len(text))], "<![CDATA["); ok {
		at += len("<![CDATA[")
		value, _, closed := strings.Cut(data, "]]>")
		return Span{Start: at, End: at + len(value)}, closed && !strings.Contains(value, "\n")
	}
	end := forward(text, at, longestLiteral, func(c byte) bool { return c != '<' && c != '\r' && c != '\n' })
	return Span{Start: at, End: end}, strings.HasPrefix(text[forward(text, end, 80, isSpace):], "</")
}
