package secrets

import (
	"slices"
	"strings"
)

// longestLiteral bounds a value that is known only by its name.
const longestLiteral = 4096

// longToken is the length from which a value is not searched for more names.
// That keeps the work linear in a long token full of them.
const longToken = 256

// nameKeywords are the parts of a name at which [appendNamed] is worth calling.
var nameKeywords = []string{"pass", "pw", "secret", "key", "token", "cred", "auth", "identified"}

// appendNamed adds the literal that is given to the name around text[at], if it
// is a credential. It knows the syntax of dotenv, YAML, JSON, XML, code, SQL,
// command lines and connection strings. It also returns how far it has read.
func appendNamed(spans []Span, text string, at int) (_ []Span, read int) {
	end := forward(text, at, nameReach, isName)
	if strings.IndexByte("\"'`=:] \t\r\n(>,<", byteAt(text, end)) < 0 {
		return spans, end
	}
	start := backward(text, at, nameReach, isName)
	a := bindingAt(text, start, end)
	if a.value == 0 || insideMask(text, at) || isInAddress(text, start, end) {
		return spans, end
	}
	n := readName(text[start:end])
	if strings.EqualFold(text[start:end], "identified") {
		n = name{kind: kindPassword, sure: true}
	}
	if n.kind == "" || text[start:end] == "PASS" && a.operator == ":" { // as a test runner says it
		return spans, end
	}
	if n.plural {
		spans = append(spans, a.listedSecrets(n)...)
		if tokenEnd := forward(text, a.value, longestLiteral, isToken); tokenEnd-a.value > longToken {
			return spans, max(end, min(tokenEnd, a.bareEnd(a.value)))
		}
		return spans, end // an item may have a name of its own
	}
	s, literal := a.literal(n)
	if literal && a.mayBeLabel {
		value := text[s.Start:s.End]
		literal = !strings.HasPrefix(value, "@") && (hasDigit(value) && !strings.Contains(value, " ") || looksRandom(value))
	}
	if literal && n.holdsSecret(text[s.Start:s.End]) {
		return append(spans, Span{s.Start, s.End, n.kind}), s.End
	}
	if s.End-s.Start > longToken {
		return spans, s.End
	}
	return spans, end
}

// isInAddress reports whether a name is the user of a URL, as x-access-token is, or a part of an ARN.
func isInAddress(text string, start, end int) bool {
	if byteAt(text, end) != ':' {
		return false
	}
	before := text[backward(text, start, 100, func(c byte) bool { return isName(c) || strings.IndexByte(":/*", c) >= 0 }):start]
	after := text[end:forward(text, end, 300, func(c byte) bool { return !isSpace(c) && c != '/' })]
	isUser := strings.HasSuffix(before, "://") && strings.Contains(after, "@")
	return isUser || strings.HasPrefix(before, "arn:")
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
	// mayBeLabel says that text for people is written like this too, as in <string name="password">Passwort</string>.
	mayBeLabel bool
}

// bindingAt reads what follows the name at text[start:end].
func bindingAt(text string, start, end int) binding {
	a := binding{text: text, start: start, end: end}
	if value := valueElement(text, end); value > 0 {
		a.value = value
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
	if a.nextItem(at) {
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

// nextItem reads a flag whose value is the next item of a list, as in ["--password", "x"]
// or a container's args in YAML. The flag ends before text[at].
func (a *binding) nextItem(at int) bool {
	text := a.text
	if !strings.HasPrefix(text[a.start:], "--") {
		return false
	}
	next := forward(text, at+1, 80, isSpace)
	operator := ""
	switch {
	case a.quoted && byteAt(text, at) == ',':
	case atLineEnd(text, at) && byteAt(text, next) == '-' && byteAt(text, next+1) == ' ':
		next = skipBlanks(text, next+1)
		operator = ":"
	default:
		return false
	}
	if byteAt(text, forward(text, next, 1, isQuote)) == '-' { // another flag
		return false
	}
	a.value = next
	a.operator = operator
	a.mayBeLabel = true // in a parser of flags, its help follows
	return true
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
	return hasDigit(value) && a.standsAlone(end) && !readsAsWords(value) && !strings.ContainsAny(value, "([{*.")
}

func isConstant(name string) bool {
	return name == strings.ToUpper(name) && strings.Contains(name, "_")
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
	if byteAt(text, at) == '#' { // a comment
		at = forward(text, forward(text, at, 200, inLine), 80, isSpace)
	}
	at = forward(text, at, 24, func(c byte) bool { return isDigit(c) || isBlank(c) || c == '-' }) // a line's number, from cat or grep
	if !hasPrefixFold(text[at:], "value") {
		return 0
	}
	if byteAt(text, start-1) == ':' && !isBlank(byteAt(text, start-2)) && isQuote(byteAt(text, end-1)) { // a section, as in "Smtp:Password"
		start = backward(text, start, nameReach, func(c byte) bool { return isName(c) || c == ':' })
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
