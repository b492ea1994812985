package secrets

import "strings"

// isCode reports whether a value without quotes is an expression, a type or the
// start of a sentence.
func (a binding) isCode(value string, n name, end int) bool {
	isDotenv := a.tight && n.capitals
	isYAML := a.operator == ":" && a.standsAlone(end) && !hasSuffix(value, ",", ";", "(")
	return a.readsAsCode(value, n, end) || !isDotenv && !isYAML && isChain(value, a.tight)
}

// readsAsCode judges a value by its words, and by its place on the line.
func (a binding) readsAsCode(value string, n name, end int) bool {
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

// isChain reports whether a value is well formed as names with fields, calls and indexes, as
// s3.get_v2(k) is. Its form tells it from a password, even if its names are too short to be words.
func isChain(value string, tight bool) bool {
	if len(value) > longToken || !strings.ContainsAny(value, ".([>:") || !chain().MatchString(value) {
		return false
	}
	for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return !isAlnum(byte(r)) }) {
		if !isNamePart(part) {
			return false
		}
	}
	if strings.ContainsAny(value, "([") {
		return true
	}
	// With only dots, ab1.cd2 may as well be a password, and name=a.b_c is a line of a settings file.
	isSnakeCase := strings.Contains(value, "_") && value == strings.ToLower(value)
	return !tight && (isSnakeCase || mentionsCredential(value))
}

// chain matches a value up to its first space, which may come after a call's first argument.
var chain = lazyRegexp(strings.NewReplacer("NAME", `\$?[A-Za-z_]\w*`, "ARGS", `[\w.,$&*"'()\[\]]*`).Replace(
	`^[&*]?NAME(?:(?:\??\.|->|::)NAME|\(ARGS\)|\[ARGS\])*(?:[(\[](?:ARGS,)?|[,;)]*)$`))

// isNamePart reports whether letters and digits are words, or an abbreviation such as k8s or S3.
func isNamePart(part string) bool {
	if len(part) <= 4 && part[1:] == strings.ToLower(part[1:]) {
		return true
	}
	long := 0
	for _, w := range words(part) {
		if len(w) >= 3 && strings.ContainsAny(w, "aeiouy") && readsAsWords(w) {
			long += len(w)
		}
	}
	return 2*long > len(part)
}

// isVariable reports whether a word is named as a variable that holds a credential would be.
func isVariable(word string) bool {
	says := mentionsCredential(word)
	return strings.Contains(word, "_") && (says || !hasDigit(word)) || says && !strings.ContainsAny(word, "03456789")
}

// standsAlone reports whether the name and its value fill their line, but for a comment.
func (a binding) standsAlone(end int) bool {
	lead := a.text[backward(a.text, a.start, 80, inLine):a.start]
	next := skipBlanks(a.text, end)
	return strings.Trim(lead, " \t-+#\"'0123456789") == "" && (atLineEnd(a.text, next) || a.text[next] == '#')
}
