package secrets

import "strings"

// literal returns the value, and whether it is a literal rather than code.
func (a binding) literal(n name) (Span, bool) {
	text := a.text
	at := a.value
	if a.operator == ">" {
		return elementText(text, at)
	}
	if anchor := forward(text, at+1, 30, isName); a.operator == ":" && byteAt(text, at) == '&' && byteAt(text, anchor) == ' ' { // in YAML
		at = skipBlanks(text, anchor)
	}
	below := false
	if next := forward(text, at, 2, func(c byte) bool { return c == '|' || c == '>' || c == '-' }); !a.tight && a.operator != "" && atLineEnd(text, next) {
		at = forward(text, next, 80, isSpace)
		below = true
	}
	if strings.IndexByte("bru@", byteAt(text, at)) >= 0 && !a.tight && isQuote(byteAt(text, at+1)) {
		at++
	}
	if rest := text[min(at, len(text)):]; strings.HasPrefix(rest, `"""`) || strings.HasPrefix(rest, "'''") { // as in TOML
		if size := strings.Index(rest[3:min(len(rest), longestLiteral)], rest[:3]); size > 0 && !strings.Contains(rest[:size+3], "\n") {
			return Span{Start: at + 3, End: at + 3 + size}, true
		}
	}
	if s, ok := quotedAt(text, at); ok && !a.closesString(at) {
		isKey := below && byteAt(text, s.End+1) == ':'
		return s, !isKey
	}
	if a.operator == "" || a.closesString(at) {
		return Span{}, false
	}
	s := Span{Start: at, End: a.bareEnd(at)}
	value := text[s.Start:s.End]
	if below {
		return s, looksRandom(value) && !strings.Contains(strings.TrimRight(value, "="), "=")
	}
	// What ended the value tells code from text, so it is judged with that.
	end := forward(text, s.End, 4, endsItem)
	return s, value != "" && !a.isCode(text[s.Start:end], n, end)
}

// quotedAt returns the inside of the string that opens at text[at], if it closes on the same line.
func quotedAt(text string, at int) (Span, bool) {
	quote := byteAt(text, at)
	for i := at + 1; isQuote(quote) && i < at+longestLiteral && !atLineEnd(text, i); i++ {
		switch {
		case text[i] == '\\' && byteAt(text, i+1) == quote && !isToken(byteAt(text, i+2)) && !isQuote(byteAt(text, i+2)): // a raw string may end in one
		case text[i] == '\\', quote == '\'' && strings.HasPrefix(text[i:], "''") && i > at+1:
			i++
		case text[i] == quote:
			end := backward(text, i, 1, isBlank)
			return Span{Start: at + 1, End: end}, end > at
		}
	}
	return Span{}, false
}

// openQuote returns the quote of the string in which the name stands, or zero.
func (a binding) openQuote() (open byte) {
	from := backward(a.text, a.start, 512, inLine)
	for i := from; i < a.value; i++ {
		switch c := a.text[i]; {
		case c == '\\':
			i++
		case c == open:
			open = 0
		case open == 0 && isQuote(c) && (c == '"' || !isAlnum(byteAt(a.text, i-1))):
			open = c
		}
	}
	return open
}

// closesString reports whether text[at] ends a string, as in "password=" + x.
func (a binding) closesString(at int) bool {
	return !a.quoted && isQuote(byteAt(a.text, at)) && a.text[at] == a.openQuote()
}

// bareEnd returns the end of a value that has no quotes of its own.
func (a binding) bareEnd(at int) int {
	text := a.text
	quote := a.openQuote()
	lead := byteAt(text, a.start-1)
	end := forward(text, at, longestLiteral, func(c byte) bool {
		return c > ' ' && c != quote && (c != '&' && c != '#' || lead != '?' && lead != '&')
	})
	if n := strings.Index(text[at:end], `\n`); n >= 0 && quote != 0 {
		end = at + n
	}
	if quote != 0 && end > at && text[end-1] == '\\' {
		end--
	}
	if a.operator == ":" && a.inBraces() { // as in {password: x, port: 1}, where these cannot end a value
		end = backward(text, end, end-at, endsItem)
	}
	// In a connection string or a form, the next setting ends it.
	for i := at; i < end && a.operator == "="; i++ {
		if text[i] != ';' && text[i] != '&' && (text[i] != ',' || lead != ',') {
			continue
		}
		next := forward(text, i+1, 30, func(c byte) bool { return isName(c) || c == ' ' && text[i] == ';' })
		setting := byteAt(text, next) == '=' && next > i+3 && readsAsWords(text[i+1:next]) && !hasDigit(text[i+1:next])
		if setting || text[i] == ';' && (lead == ';' || i+1 == end && quote != 0) {
			return i
		}
	}
	return end
}

// endsItem reports whether c ends an item of a one-line map or list.
func endsItem(c byte) bool { return c == ',' || c == '}' || c == ']' }

// inBraces reports whether a brace is open on the name's line.
func (a binding) inBraces() bool {
	line := a.text[backward(a.text, a.start, 512, inLine):a.start]
	return strings.Count(line, "{") > strings.Count(line, "}")
}
