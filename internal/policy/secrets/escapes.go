package secrets

import "strings"

// BlankEscapes returns a text of the same length, with white space for each escape.
// In a quoted text, the n of \n would otherwise join the word that follows it.
func BlankEscapes(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	b := []byte(text)
	for at := range occurrences(text, `\`) {
		switch rest := text[at+1:]; {
		case strings.HasPrefix(rest, "n"), strings.HasPrefix(rest, "r"):
			copy(b[at:], " \n")
		case strings.HasPrefix(rest, "t"):
			copy(b[at:], "  ")
		case strings.HasPrefix(rest, "u00") && byteAt(rest, 3)|0x20 < 'c': // from \u00c0 on they are letters, and part of a word
			copy(b[at:], "      ")
		default:
			b[at] = ' '
		}
	}
	return string(b)
}

// unquoted turns each quote that is not escaped into a line end. What a string holds,
// such as a line of a notebook's cell, then reads as it would in a file of its own.
func unquoted(line string) string {
	b := []byte(line)
	for at := range occurrences(line, `"`) {
		if byteAt(line, at-1) != '\\' {
			b[at] = '\n'
		}
	}
	return string(b)
}
