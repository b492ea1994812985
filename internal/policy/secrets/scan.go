package secrets

import (
	"iter"
	"slices"
	"strings"
)

// This file has the classes of bytes, and the steps through a text, that all the finders share.

func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isLower(c byte) bool  { return c >= 'a' && c <= 'z' }
func isUpper(c byte) bool  { return c >= 'A' && c <= 'Z' }
func isAlnum(c byte) bool  { return isLower(c|0x20) || isDigit(c) }
func isHex(c byte) bool    { return isDigit(c) || c >= 'a' && c <= 'f' }
func isBase64(c byte) bool { return isAlnum(c) || c == '+' || c == '/' || c == '=' }
func isName(c byte) bool   { return isAlnum(c) || c == '_' || c == '.' || c == '-' }
func isBlank(c byte) bool  { return c == ' ' || c == '\t' }
func isSpace(c byte) bool  { return c <= ' ' }
func isQuote(c byte) bool  { return c == '"' || c == '\'' || c == '`' }
func inLine(c byte) bool   { return c != '\n' }

// isToken reports whether c can be part of a token: anything but space and quotes.
func isToken(c byte) bool { return !isSpace(c) && !isQuote(c) }

// isWord reports whether s could be a name in code with no digit in it.
func isWord(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r > 'z' || r >= '0' && r <= '9' || !isName(byte(r)) && r != '"' })
}

// byteAt returns text[at], or zero if there is none.
func byteAt(text string, at int) byte {
	if at < 0 || at >= len(text) {
		return 0
	}
	return text[at]
}

// forward skips at most n bytes that are ok.
func forward(text string, at, n int, ok func(byte) bool) int {
	for end := min(len(text), at+n); at < end && ok(text[at]); {
		at++
	}
	return at
}

// backward is [forward] towards the start of the text.
func backward(text string, at, n int, ok func(byte) bool) int {
	for end := max(0, at-n); at > end && ok(text[at-1]); {
		at--
	}
	return at
}

func skipBlanks(text string, at int) int { return forward(text, at, 80, isBlank) }

func lineEnd(text string, at int) int { return forward(text, at, len(text), inLine) }

func atLineEnd(text string, at int) bool {
	return at >= len(text) || text[at] == '\n' || text[at] == '\r'
}

// occurrences yields where part starts in text, without overlaps.
func occurrences(text, part string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := 0; ; at += len(part) {
			n := strings.Index(text[at:], part)
			at += n
			if n < 0 || !yield(at) {
				return
			}
		}
	}
}

func hasSuffix(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

func hasPrefixFold(text, lower string) bool {
	if len(text) < len(lower) {
		return false
	}
	for i := range len(lower) {
		if c := text[i]; c != lower[i] && (c < 'A' || c > 'Z' || c|0x20 != lower[i]) {
			return false
		}
	}
	return true
}
