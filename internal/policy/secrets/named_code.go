package secrets

import (
	"slices"
	"strings"
)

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
