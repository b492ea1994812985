package secrets

import (
	"bytes"
	"encoding/base64"
	"strings"
)

const longestKey = 16 << 10

// findPrivateKeys finds the base64 of PEM and PGP private keys, also when the
// text shows only one end of a key. It takes nothing but base64, so that code
// cannot hide from review between two comments that look like a key's ends.
func findPrivateKeys(text string) (spans []Span) {
	from := 0     // the end of the last marker
	open := false // whether that began a key
	for at := range occurrences(text, "PRIVATE KEY") {
		if rest := strings.TrimPrefix(text[at+len("PRIVATE KEY"):], " BLOCK"); strings.HasPrefix(rest, "----") {
			lead := max(from, at-100)
			marker := lead + max(0, strings.LastIndex(text[lead:at], "-----"))
			ends := strings.Contains(text[marker:at], "END")
			if open && !ends {
				spans = append(spans, keyLines(text, from, min(marker, from+longestKey), false)...)
			} else if ends {
				spans = append(spans, keyLines(text, max(from, marker-longestKey), marker, open)...)
				spans = append(spans, lastKeyLine(text[:marker])...)
			}
			from = len(text) - len(rest)
			open = !ends
		}
	}
	if open {
		spans = append(spans, keyLines(text, from, min(len(text), from+longestKey), false)...)
	}
	return spans
}

// findEncodedKeys finds private keys whose whole PEM text is in base64, as in a kubeconfig.
func findEncodedKeys(text string) (spans []Span) {
	const begin = "LS0tLS1CRUdJTi" // "-----BEGIN "
	const header = 64              // enough to hold the rest of that line
	for at := range occurrences(text, begin) {
		start, _ := base64.StdEncoding.DecodeString(text[at:min(at+header, len(text))])
		if bytes.Contains(start, []byte("PRIVATE KEY")) {
			spans = append(spans, Span{at, forward(text, at, 2*longestKey, isBase64), kindPrivateKey})
		}
	}
	return spans
}

// lastKeyLine finds the line that a text ends with, if it is all base64. That is
// for an excerpt which shows only the last line of a key, which may be short.
func lastKeyLine(text string) []Span {
	end := backward(text, len(text), 80, isSpace)
	start := backward(text, end, 80, isBase64)
	indent := backward(text, start, 80, isBlank)
	if end-start < 16 || (end-start)%4 != 0 || indent > 0 && text[indent-1] != '\n' {
		return nil
	}
	return []Span{{start, end, kindPrivateKey}}
}

// keyLines finds the long runs of base64 in text[from:to], and the short one
// that ends a key. If only one of the key's ends is known, a run must be as
// long as a full line.
func keyLines(text string, from, to int, whole bool) (spans []Span) {
	long := 60
	if whole {
		long = 32
	}
	var tail Span // the last run after the last long one
	runsSince := 0
	for at := from; at < to; at++ {
		if text[at] == '\\' { // as in \n, inside a string literal
			at++
			continue
		}
		start := at
		at = forward(text, at, to-at, isBase64)
		if run := (Span{start, at, kindPrivateKey}); at-start >= long && !isCodeOrRuler(text[start:at]) {
			spans = append(spans, run)
			runsSince = 0
		} else if strings.Trim(text[start:at], "+/=0123456789") != "" { // not an operator or a line's number
			tail = run
			runsSince++
		}
		if at > start {
			at--
		}
	}
	if len(spans) > 0 && runsSince == 1 {
		spans = append(spans, tail)
	}
	return spans
}

// isCodeOrRuler tells a long name, a hash in hexadecimal and a line of = from a line of a key.
func isCodeOrRuler(run string) bool {
	capitals := 0 // in a key, half of the letters are
	for i := range len(run) {
		if isUpper(run[i]) {
			capitals++
		}
	}
	return strings.Trim(run, "0123456789abcdef=/+") == "" || isWord(run) && capitals > 1 && 5*capitals < len(run) && readsAsWords(run)
}
