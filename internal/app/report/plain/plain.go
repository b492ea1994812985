// Package plain keeps text from users, models and tools from acting as
// anything but text, on a terminal or in Markdown.
package plain

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// Line returns s as one line that is safe on a terminal. Line breaks, control
// characters and invisible marks, bidirectional ones included, become visible
// escapes such as \n, \x1b and \u202e.
func Line(s string) string { return visible(s, "") }

// Block is Line for text of several lines: it keeps line feeds and tabs, and
// reads CRLF as a line feed.
func Block(s string) string { return visible(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t") }

// Indent returns s as [Block] does, with a margin before each line and a line
// feed after it, so that none can pose as a line of the text around it.
func Indent(margin, s string) string {
	var b strings.Builder
	for line := range strings.Lines(Block(strings.Trim(s, "\n"))) {
		b.WriteString(strings.TrimRight(margin+line, " \n") + "\n")
	}
	return b.String()
}

// Hang is [Indent] for text that follows a label: its first line has no margin.
func Hang(s string) string {
	const margin = "    "
	return strings.TrimPrefix(Indent(margin, s), margin)
}

// Markdown returns s as one line of Markdown that renders as s, with runs of
// white space as one space. It holds no markup, HTML, link, mention or issue
// reference, and may stand in a table cell.
func Markdown(s string) string {
	s = Line(strings.Join(strings.Fields(s), " "))
	number := len(s) - len(strings.TrimLeft(s, "0123456789"))
	var b strings.Builder
	for i, r := range s {
		switch {
		case r == '<':
			b.WriteString("&lt;")
		case r == '>':
			b.WriteString("&gt;")
		case r == '&':
			b.WriteString("&amp;")
		case r == '@' || r == '#':
			// GitHub finds mentions after it has undone escapes, so only a
			// character in between stops one.
			b.WriteString(`\` + string(r) + wordJoiner)
		case r == '!' && i+1 < len(s) && '0' <= s[i+1] && s[i+1] <= '9':
			b.WriteString("!" + wordJoiner) // or GitLab and Gitea link a pull request
		case r == ':' && strings.HasPrefix(s[i:], "://"),
			r == '.' && i >= 3 && strings.EqualFold(s[i-3:i], "www"):
			b.WriteString(wordJoiner + string(r))
		case strings.ContainsRune("\\`*_[]|~$", r),
			i == 0 && strings.ContainsRune("-+=/", r),
			i > 0 && i == number && (r == '.' || r == ')'):
			b.WriteString(`\` + string(r))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

// ShellQuote returns s as one word of a shell command. It escapes nothing for a
// terminal, so give it text that is safe already.
func ShellQuote(s string) string {
	if bareWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

var bareWord = regexp.MustCompile(`^[\w./:@+,=-]+$`)

const wordJoiner = "&#8288;"

func visible(s, keep string) string {
	var b strings.Builder
	b.Grow(len(s))
	for _, r := range s {
		switch {
		case !hidden(r) || strings.ContainsRune(keep, r):
			b.WriteRune(r)
		case r == '\n':
			b.WriteString(`\n`)
		case r == '\r':
			b.WriteString(`\r`)
		case r == '\t':
			b.WriteString(`\t`)
		case r < 0x80:
			fmt.Fprintf(&b, `\x%02x`, r)
		case r <= 0xffff:
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			fmt.Fprintf(&b, `\U%08x`, r)
		}
	}
	return b.String()
}

// hidden spares the two joiners, which Persian, Indic scripts and emoji need.
func hidden(r rune) bool {
	return unicode.IsControl(r) ||
		r > unicode.MaxASCII && r != '\u200c' && r != '\u200d' && unicode.In(r, unicode.Cf, unicode.Zl, unicode.Zp)
}
