package guard

import (
	"path"
	"slices"
	"sort"
	"strings"
)

// Diff masks the secrets in a unified diff. It reads the old and the new side
// of each file as the text that it is, and keeps every line and its prefix.
func (m *Masker) Diff(diff string) string { return redact(diff, m.findInDiff) }

func (m *Masker) findInDiff(diff string) (spans []span) {
	var before, after, headers excerpt
	keyFile := false
	endFile := func() {
		for _, side := range []*excerpt{&before, &after} {
			found := m.find(side.text.String())
			if keyFile { // a hunk may show neither end of the key
				found = append(found, despiteZeros(side.text.String(), func(text string) []span { return keyLines(text, 0, len(text), false) })...)
			}
			spans = append(spans, side.place(found)...)
			*side = excerpt{}
		}
	}
	at, width := 0, 0 // width is that of a line's prefix in a hunk, and zero outside one
	for line := range strings.Lines(diff) {
		prefix := line[:min(width, len(strings.TrimRight(line, "\r\n")))]
		switch {
		case strings.HasPrefix(line, "@@"):
			width = len(line) - len(strings.TrimLeft(line, "@")) - 1
			headers.add(line, at)
		case width > 0 && strings.Trim(prefix, "+- ") == "":
			if !strings.Contains(prefix, "+") {
				before.add(line[len(prefix):], at+len(prefix))
			}
			if !strings.Contains(prefix, "-") || strings.Contains(prefix, "+") {
				after.add(line[len(prefix):], at+len(prefix))
			}
		default:
			if width > 0 && line[0] != '\\' {
				endFile()
				width, keyFile = 0, false
			}
			headers.add(line, at)
		}
		// Where no other line parts two files, the second one's header looks like a hunk's lines.
		keyFile = keyFile || namesKeyFile(line)
		at += len(line)
	}
	endFile()
	return append(spans, headers.place(m.find(headers.text.String()))...)
}

func namesKeyFile(header string) bool {
	if !strings.HasPrefix(header, "--- ") && !strings.HasPrefix(header, "+++ ") {
		return false
	}
	name, _, _ := strings.Cut(header[4:], "\t")
	name = strings.ToLower(path.Base(strings.Trim(name, "\"\r\n")))
	return slices.Contains([]string{".pem", ".key", ".p8", ".ppk"}, path.Ext(name)) ||
		slices.Contains([]string{"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"}, name)
}

// An excerpt is some lines of a diff, joined.
type excerpt struct {
	text  strings.Builder
	lines []excerptLine
}

type excerptLine struct {
	start, end int // in the excerpt
	origin     int // start, in the diff
}

func (e *excerpt) add(line string, origin int) {
	e.lines = append(e.lines, excerptLine{e.text.Len(), e.text.Len() + len(line), origin})
	e.text.WriteString(line)
}

// place turns spans of the excerpt into spans of the diff.
func (e *excerpt) place(spans []span) (placed []span) {
	for _, s := range spans {
		first := sort.Search(len(e.lines), func(i int) bool { return e.lines[i].end > s.start })
		for _, l := range e.lines[first:] {
			if l.start >= s.end {
				break
			}
			shift := l.origin - l.start
			placed = append(placed, span{max(s.start, l.start) + shift, min(s.end, l.end) + shift, s.kind})
		}
	}
	return placed
}
