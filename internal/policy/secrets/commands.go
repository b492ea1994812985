package secrets

import (
	"slices"
	"strings"
)

// passwordFlags lists, for each short flag, the commands that take a password with it.
// A subcommand follows its program after a colon. Long flags are known by their names.
var passwordFlags = map[string]string{
	"-p": " docker:login podman:login buildah:login nerdctl:login skopeo:login oras:login registry:login az:login oc:login cf:login " +
		"sshpass mongo mongosh mongodump mongorestore mongoexport mongoimport" + mysqlCommands,
	"-P": " sqlcmd bcp mosquitto_pub mosquitto_sub ipmitool ", //nolint:misspell // the broker is spelt so
	"-a": " redis-cli valkey-cli ",
	"-w": " ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd ",
}

// mysqlCommands take a password only if it touches the flag. After a space comes a database.
const mysqlCommands = " mysql mysqldump mysqladmin mariadb mariadb-dump mariadb-admin "

// appendFlagValue adds the value of the short flag at text[at], if its command takes a password there.
func appendFlagValue(spans []Span, text string, at int) []Span {
	s, ok := flagValue(text, at)
	value := text[s.Start:s.End]
	if !ok || len(value) < shortestValue || isPorts(value) || strings.HasPrefix(text[at:], "-print0") { // as in find /var/lib/mysql
		return spans
	}
	touches := !isBlank(text[at+2]) && !isQuote(text[at-1])
	c, ok := commandBefore(text, at, touches)
	if !ok || isPlaceholder(value) || isPlace(value) || strings.Contains(value, MaskStart) {
		return spans
	}
	if oneOf(c.name, mysqlCommands) && !touches {
		return spans
	}
	// A plain word may go on with a sentence about the flag, or with a longer flag such as -print.
	isPlain := isWord(value) && readsAsWords(value) && !isQuote(text[s.Start-1])
	if isPlain && (!c.hasUser && (touches || c.inSentence) || oneOf(value, " flag option argument parameter switch ")) {
		return spans
	}
	return append(spans, Span{s.Start, s.End, kindPassword})
}

// flagValue returns the value of the short flag at text[at], and false if it is no literal.
func flagValue(text string, at int) (Span, bool) {
	start := at + len("-p")
	if end := skipBlanks(text, start); isQuote(text[at-1]) && strings.HasPrefix(text[end:], text[at-1:at]+",") { // as in ["-p", "x"]
		return quotedAt(text, forward(text, end+2, 80, isSpace))
	}
	start = skipBlanks(text, forward(text, start, 1, func(c byte) bool { return c == '=' }))
	switch first := byteAt(text, start); first {
	case '"', '\'':
		s, ok := quotedAt(text, start)
		isVariable := first == '"' && text[s.Start] == '$'
		return s, ok && !isVariable && !binding{text: text, start: at, value: start}.closesString(start)
	case '$', '<':
		return Span{}, false
	case '-':
		if start > at+len("-p") { // another flag
			return Span{}, false
		}
	}
	end := forward(text, start, 256, func(c byte) bool { return isToken(c) && strings.IndexByte(`;&|\`, c) < 0 })
	for _, after := range []string{">/", "</"} { // a redirection, or a closing tag
		if n := strings.Index(text[start:end], after); n >= 0 {
			end = start + n
		}
	}
	end = backward(text, end, end-start, func(c byte) bool { return c == ')' }) // that closes $(
	return Span{Start: start, End: end}, true
}

// isPorts reports whether a value is what docker run takes with -p. A container may be named like a command.
func isPorts(value string) bool {
	numbers, _, _ := strings.Cut(value, "/")
	return strings.Trim(numbers, "0123456789.:-") == "" && (strings.Contains(numbers, ":") || len(value) <= 5)
}

// A command is one that takes a password with a flag.
type command struct {
	name string
	// hasUser says that a user is given before the password.
	hasUser bool
	// inSentence says that other words stand before it.
	inSentence bool
}

// commandBefore returns the command that the flag at text[at] belongs to, if it is one of [passwordFlags].
// touches says that no space parts the flag from its value.
func commandBefore(text string, at int, touches bool) (c command, ok bool) {
	flag := text[at : at+2]
	known := passwordFlags[flag]
	before := text[commandStart(text, at):at]
	before = before[strings.LastIndex(before, " "+flag)+1:] // a command takes one password
	args := strings.FieldsFunc(before, func(r rune) bool {
		return r <= ' ' || strings.ContainsRune("\"'`,=([\\", r)
	})
	for i, arg := range slices.Backward(args) {
		c.name = programName(arg)
		if arg == "login" && i > 0 {
			i--
			c.name = programName(args[i]) + ":login"
		}
		switch {
		case oneOf(c.name, known):
			c.inSentence = i > 0 && !oneOf(args[i-1], " $ - sudo RUN run: ")
			isArgument := i > 0 && args[i-1] == "--name" || c.name == "mongo" && c.inSentence && !c.hasUser // a container or a folder
			return c, !isArgument
		case !touches && oneOf(c.name, " ssh scp sftp rsync mkdir cp ls ps run logs "): // a known command runs these, which have flags of their own
			return c, false
		case strings.HasPrefix(arg, "-u"), strings.HasPrefix(arg, "--user"), arg == "-U", arg == "-D":
			c.hasUser = true
		}
	}
	return c, false
}

// programName returns the name at the end of a word. A folder may stand before it, or
// a prompt, a diff's sign, or the place at which grep found the line.
func programName(word string) string {
	name := word[backward(word, len(word), len(word), isName):]
	return strings.TrimSuffix(strings.TrimPrefix(name, "-"), ".exe")
}

// commandStart returns where the shell command that has text[at] starts. A backslash continues its line.
func commandStart(text string, at int) int {
	const reach = 400
	limit := max(at-reach, 0)
	for {
		at = backward(text, at, at-limit, func(c byte) bool { return c != '\n' && c != ';' && c != '&' && c != '|' })
		if at == limit || !hasSuffix(text[:at], "\\\n", "\\\r\n") {
			return at
		}
		at--
	}
}
