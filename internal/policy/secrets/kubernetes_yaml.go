package secrets

import (
	"cmp"
	"strings"
)

// findInYAMLSecret reads the Secret whose key "kind" is at text[at], going back no
// further than from. It also returns how far it has read.
func findInYAMLSecret(text string, from, at int) (_ []Span, read int) {
	lineStart := backward(text, at, 80, inLine)
	lead := text[lineStart:at]
	o := yamlObject{depth: len(lead), prefix: len(strings.TrimRight(strings.TrimSuffix(lead, "- "), " "))}
	start := o.start(text, lineStart, max(from, at-margin))
	return o.dataValues(text[:min(len(text), at+margin)], start)
}

// A yamlObject is known by the column of its keys.
type yamlObject struct {
	depth int
	// prefix is the width of what stands before each line, such as its number or the sign of a diff.
	prefix int
}

// keyOf returns the column at which a line's key starts, and whether the line starts an
// object or lies outside this one.
func (o yamlObject) keyOf(line string) (column int, isEdge bool) {
	rest := line[min(o.prefix, len(line)):]
	indent := len(line) - len(strings.TrimLeft(rest, " "))
	code := strings.TrimSpace(rest)
	isOutside := indent < o.depth && code != "" && code[0] != '#'
	return len(line) - len(strings.TrimLeft(rest, " -")), isOutside || strings.HasPrefix(rest, "---")
}

// start returns the first line of the object, which has the line at text[at].
func (o yamlObject) start(text string, at, limit int) int {
	for at > limit {
		line, _, _ := strings.Cut(text[at:], "\n")
		if _, isEdge := o.keyOf(line); isEdge {
			break
		}
		at = limit + strings.LastIndexByte(text[limit:at-1], '\n') + 1
	}
	return at
}

// dataValues reads the object that starts at text[start], and returns where that ends.
func (o yamlObject) dataValues(text string, start int) (spans []Span, end int) {
	end = start
	section := ""
	entries := 0 // the column of the section's own keys
	for line := range strings.Lines(text[start:]) {
		column, isEdge := o.keyOf(line)
		code := strings.TrimRight(line[column:], " \t\r\n")
		switch {
		case isEdge && end > start:
			return spans, end
		case code == "" || code[0] == '#':
		case column <= o.depth:
			section, _, _ = strings.Cut(code, ":")
			entries = 0
		default:
			entries = cmp.Or(entries, column)
			key, s := yamlEntry(code)
			value := code[s.Start:s.End]
			// A deeper line is part of a file. It may be a script, which a review must be able to read.
			mayBeCode := column > entries && strings.ContainsAny(value, " ([{;")
			if !mayBeCode && (secretEntry{key, value}).isSecretIn(section) {
				spans = append(spans, Span{end + column + s.Start, end + column + s.End, kindKubernetes})
			}
		}
		end += len(line)
	}
	return spans, end
}

// yamlEntry splits "key: value", or "key = value" as a file inside a Secret may have it.
// A line with no key is all value.
func yamlEntry(line string) (key string, value Span) {
	at := 0
	nameEnd := forward(line, 0, len(line), func(c byte) bool { return isName(c) || isQuote(c) })
	if end := strings.Index(line, "}}: "); end >= 0 { // a template makes the key
		nameEnd = end + len("}}")
	}
	sign := skipBlanks(line, nameEnd)
	isPadding := strings.Trim(line[sign:], "=") == ""
	if byteAt(line, sign) == ':' && isSpace(byteAt(line, sign+1)) || byteAt(line, sign) == '=' && !isPadding {
		key = line[:nameEnd]
		at = skipBlanks(line, sign+1)
	}
	if strings.HasPrefix(line[at:], "!!") || byteAt(line, at) == '&' { // a tag or an anchor
		at = skipBlanks(line, forward(line, at, 80, isToken))
	}
	if s, ok := quotedAt(line, at); ok {
		return key, s
	}
	if byteAt(line, at) == '*' || byteAt(line, at) == '#' { // an alias or a comment
		return key, Span{}
	}
	bare, _, _ := strings.Cut(line[at:], " #")
	return key, Span{Start: at, End: at + len(strings.TrimRight(bare, " "))}
}
