package secrets

import (
	"slices"
	"strings"
)

// longestLiteral bounds a value that is known only by its name.
const longestLiteral = 4096

// nameKeywords are the parts of a name at which [appendNamed] is worth calling.
var nameKeywords = []string{"pass", "pw", "secret", "key", "token", "cred", "auth", "identified"}

// appendNamed adds the literal that is given to the name around text[at], if it
// is a credential. It knows the syntax of dotenv, YAML, JSON, XML, code, SQL,
// command lines and connection strings. It also returns how far it has read.
func appendNamed(spans []Span, text string, at int) (_ []Span, read int) {
	start := backward(text, at, nameReach, isName)
	end := forward(text, at, nameReach, isName)
	if strings.IndexByte("\"'`=:] \t\r\n(>,<", byteAt(text, end)) < 0 || insideMask(text, at) {
		return spans, end
	}
	a := bindingAt(text, start, end)
	if a.value == 0 {
		return spans, end
	}
	n := readName(text[start:end])
	if strings.EqualFold(text[start:end], "identified") {
		n = name{kind: kindPassword, sure: true}
	}
	if n.kind == "" || text[start:end] == "PASS" && a.operator == ":" { // as a test runner says it
		return spans, end
	}
	s, literal := a.literal(n)
	if literal && a.mayBeLabel {
		value := text[s.Start:s.End]
		literal = !strings.HasPrefix(value, "@") && (hasDigit(value) && !strings.Contains(value, " ") || looksRandom(value))
	}
	if literal && n.holdsSecret(text[s.Start:s.End]) {
		return append(spans, Span{s.Start, s.End, n.kind}), s.End
	}
	if s.End-s.Start > 256 { // which keeps the work linear in a long token full of names
		return spans, s.End
	}
	return spans, end
}

// A binding is a name, and the place where its value starts.
type binding struct {
	text       string
	start, end int // of the name
	value      int // zero if the name is given none
	// operator is "=", ":" or ">" as in XML. It is "" if only a quoted value can follow, as after a comma.
	operator string
	// tight says that no space parts the name from its value, as in NAME=value.
	tight bool
	// quoted says that the name is a string of its own, as in JSON.
	quoted bool
	// mayBeLabel says that translations are written like this too, as in <string name="password">Passwort</string>.
	mayBeLabel bool
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }
func isSpace(c byte) bool { return c <= ' ' }
func isQuote(c byte) bool { return c == '"' || c == '\'' || c == '`' }

func skipBlanks(text string, at int) int { return forward(text, at, 80, isBlank) }

// bindingAt reads what follows the name at text[start:end].
func bindingAt(text string, start, end int) binding {
	a := binding{text: text, start: start, end: end}
	if a.value = valueElement(text, end); a.value > 0 {
		a.operator = ">"
		a.mayBeLabel = true
		return a
	}
	at := end
	if isQuote(byteAt(text, start-1)) && byteAt(text, at) == ' ' && isQuote(byteAt(text, at+1)) {
		at++ // where an escape was blanked
	}
	a.quoted = isQuote(byteAt(text, at))
	if a.quoted {
		at++
	}
	at = forward(text, at, 1, func(c byte) bool { return c == ']' })
	if value := pairedValue(text, start, at); value > 0 {
		a.value = value
		a.operator = ":"
		return a
	}
	next := skipBlanks(text, at)
	rest := text[next:]
	operator := rest[:forward(rest, 0, 3, func(c byte) bool { return strings.IndexByte("=:>!?|", c) >= 0 })]
	switch {
	case strings.HasPrefix(operator, "=") && next == end && !isQuote(byteAt(rest, len(operator))) && !isBlank(byteAt(rest, len(operator))), operator == "=":
		a.value = next + 1 // in NAME==x the value starts with a sign
		a.operator = "="
	case operator == ":":
		a.value = afterType(text, next+1)
		a.operator = ":"
	case oneOf(operator, " := ?= ") && isConstant(text[start:end]): // as in a Makefile
		a.value = next + len(operator)
		a.operator = ":"
	case oneOf(operator, " := => == === != ?= || ?? "):
		a.value = next + len(operator)
	case strings.HasPrefix(rest, ">") && (byteAt(text, start-1) == '<' || hasSuffix(text[:start], `name="`, `key="`)):
		a.value = next + 1
		a.operator = ">"
		a.mayBeLabel = a.quoted
	case strings.HasPrefix(rest, ",") && a.quoted && isCall(text, start-1), strings.HasPrefix(rest, "(") && isSetter(text[start:end]):
		a.value = next + 1
	case next > end && !a.quoted:
		a.afterSpace(next)
	}
	if a.value > 0 {
		a.tight = a.value == end+1 && !isBlank(byteAt(text, a.value))
		a.value = skipBlanks(text, a.value)
	}
	return a
}

// afterSpace reads the forms in which only a space follows the name.
func (a *binding) afterSpace(next int) {
	name := a.text[a.start:a.end]
	rest := a.text[next:]
	switch {
	case strings.HasPrefix(name, "--") && byteAt(rest, 0) != '-', strings.HasSuffix(a.text[:a.start], "ENV "):
		a.value = next
		a.operator = "="
	case name == "password" && followsLogin(a.text, a.start):
		a.value = next
		a.operator = ":"
	case strings.EqualFold(name, "identified") && hasPrefixFold(rest, "by "):
		a.value = next + len("by ")
	case name == "PASSWORD" && byteAt(rest, 0) == '\'', strings.HasSuffix(a.text[:a.start], "#define "):
		a.value = next
	case afterType(a.text, next) > next:
		a.value = afterType(a.text, next)
	case a.isSetting(next):
		a.value = next
		a.operator = ":"
	}
}

// isSetting reports whether a line holds just the name and one word that looks generated,
// as in redis.conf or a Gradle file. With any other, it may be a sentence or a field's type.
func (a *binding) isSetting(next int) bool {
	end := forward(a.text, next, 256, func(c byte) bool { return !isSpace(c) })
	value := strings.Trim(a.text[next:end], `"'`)
	return a.standsAlone(end) && hasDigit(value) && !readsAsWords(value) && !strings.ContainsAny(value, "([{*.")
}

func isConstant(name string) bool {
	return name == strings.ToUpper(name) && strings.Contains(name, "_")
}

func hasSuffix(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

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

// followsLogin reports whether text[at] follows "machine HOST login NAME", as in a .netrc.
func followsLogin(text string, at int) bool {
	before := strings.Fields(text[max(at-256, 0):at])
	n := len(before)
	return n >= 4 && before[n-4] == "machine" && before[n-2] == "login"
}

// afterType skips a type and its equals sign, as in password: str = "x", if a quote follows.
func afterType(text string, at int) int {
	start := skipBlanks(text, at)
	end := forward(text, start, 30, func(c byte) bool { return isName(c) || strings.IndexByte("&[]?", c) >= 0 })
	if end > start && strings.HasPrefix(text[end:], " = ") && isQuote(byteAt(text, end+3)) {
		return end + 3
	}
	return at
}

// pairedValue finds the value of a name that is itself given as a value, as in
// `name: DB_PASSWORD` with `value: x` below it, or key="Password" value="x".
func pairedValue(text string, start, end int) int {
	at := forward(text, end, 80, func(c byte) bool { return c <= ' ' || c == ',' || c == '"' })
	at = forward(text, at, 24, func(c byte) bool { return isDigit(c) || isBlank(c) || c == '-' }) // a line's number, from cat or grep
	if !hasPrefixFold(text[at:], "value") {
		return 0
	}
	label := strings.ToLower(strings.TrimRight(text[max(0, start-12):start], ` "':=`))
	at = forward(text, at+len("value"), 1, isQuote)
	if !strings.HasSuffix(label, "name") && !strings.HasSuffix(label, "key") || byteAt(text, at) != ':' && byteAt(text, at) != '=' {
		return 0
	}
	return skipBlanks(text, at+1)
}

// isCall reports whether the string that opens at text[at] is a call's first
// argument, as in setenv("DB_PASSWORD", "x"), and not one item of a list.
func isCall(text string, at int) bool {
	open := backward(text, at, 8, isBlank) - 1
	if byteAt(text, open) != '(' {
		return false
	}
	called := words(text[backward(text, open, nameReach, isName):open])
	return slices.ContainsFunc(called, func(w string) bool {
		return oneOf(w, " set setenv put putenv getenv env environ define setdefault add header ")
	})
}

func isSetter(name string) bool {
	all := words(name[strings.LastIndexByte(name, '.')+1:])
	return len(all) == 1 && all[0] == "password" || len(all) > 1 && oneOf(all[0], " set with ")
}

// literal returns the value, and whether it is a literal rather than code.
func (a binding) literal(n name) (Span, bool) {
	text := a.text
	at := a.value
	if a.operator == ">" {
		at = forward(text, at, 80, isSpace) // the value may have a line of its own
		if data, ok := strings.CutPrefix(text[at:min(at+longestLiteral, len(text))], "<![CDATA["); ok {
			at += len("<![CDATA[")
			value, _, closed := strings.Cut(data, "]]>")
			return Span{Start: at, End: at + len(value)}, closed && !strings.Contains(value, "\n")
		}
		end := forward(text, at, longestLiteral, func(c byte) bool { return c != '<' && c != '\r' && c != '\n' })
		return Span{Start: at, End: end}, strings.HasPrefix(text[forward(text, end, 80, isSpace):], "</")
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

func atLineEnd(text string, at int) bool {
	return at >= len(text) || text[at] == '\n' || text[at] == '\r'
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
			return Span{Start: at + 1, End: backward(text, i, 1, isBlank)}, backward(text, i, 1, isBlank) > at
		}
	}
	return Span{}, false
}

// openQuote returns the quote of the string in which the name stands, or zero.
func (a binding) openQuote() (open byte) {
	from := backward(a.text, a.start, 512, func(c byte) bool { return c != '\n' })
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
		if text[i] != ';' && text[i] != '&' {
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
	line := a.text[backward(a.text, a.start, 512, func(c byte) bool { return c != '\n' }):a.start]
	return strings.Count(line, "{") > strings.Count(line, "}")
}

// isCode reports whether a value without quotes is an expression, a type or the
// start of a sentence.
func (a binding) isCode(value string, n name, end int) bool {
	core := strings.TrimRight(value, ",;:)]}")
	punctuated := core != value
	core = strings.TrimLeft(core, "&*!$@-+([{<\\")
	first := core[:forward(core, 0, len(core), func(c byte) bool { return isAlnum(c) || c == '_' })]
	rest := core[len(first):]
	switch {
	case strings.Trim(core, "0123456789.xX_-") == "", strings.HasPrefix(core, "0x") && len(core) <= 18:
		return punctuated || len(core) < 6 || !a.tight && a.operator == "="
	case first == "" || isDigit(first[0]):
		return !a.tight && readsAsWords(value) && !a.standsAlone(end)
	case !readsAsWords(first) || !a.tight && a.standsAlone(end) && !punctuated && !readsAsWords(value):
		return false
	case rest != "" && isExpression(rest):
		return !a.tight || punctuated || !n.capitals && (!hasDigit(value) || isVariable(rest)) || rest[0] != '.' && readsAsWords(value)
	case a.tight && a.operator == "=":
		// A keyword argument, as in connect(password=given), unless it is a line of a dotenv file.
		return rest == "" && (punctuated && readsAsWords(value) || !n.capitals && isVariable(first))
	case rest != "":
		return !hasDigit(value) && readsAsWords(value) && !a.standsAlone(end)
	case punctuated, isVariable(first), a.tight:
		return true
	}
	return !hasDigit(first) && (a.operator == "=" || !a.standsAlone(end) || first != strings.ToLower(first) && len(words(first)) > 1)
}

// isExpression reports whether rest can follow a name in code, as ".field" and "(call)" do.
func isExpression(rest string) bool {
	if strings.ContainsAny(rest, "#^~@") || !readsAsWords(rest) {
		return false
	}
	for _, start := range []string{".", "?.", "->", "::"} {
		if after, ok := strings.CutPrefix(rest, start); ok {
			c := byteAt(after, 0)
			return c == 0 || c == '_' || c == '(' || c == '*' || isAlnum(c) && !isDigit(c)
		}
	}
	return strings.IndexByte("([{<", rest[0]) >= 0
}

// isVariable reports whether a word is named as a variable that holds a credential would be.
func isVariable(word string) bool {
	all := words(word)
	says := slices.ContainsFunc(all, func(w string) bool { return oneOf(w, credentialWords) })
	return strings.Contains(word, "_") && (says || !hasDigit(word)) || says && !strings.ContainsAny(word, "03456789")
}

// standsAlone reports whether the name and its value fill their line, but for a comment.
func (a binding) standsAlone(end int) bool {
	lead := a.text[backward(a.text, a.start, 80, func(c byte) bool { return c != '\n' }):a.start]
	next := skipBlanks(a.text, end)
	return strings.Trim(lead, " \t-+#\"'0123456789") == "" && (atLineEnd(a.text, next) || a.text[next] == '#')
}
