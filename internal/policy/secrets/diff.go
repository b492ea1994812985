package secrets

import (
	"maps"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/convoke/convoke/internal/text/unidiff"
)

// margin is how much of a file is read around a hunk. It is the longest that a
// private key can be, and no other secret depends on text so far away.
const margin = longestKey

// Diff masks the secrets in a unified diff. It reads the old and the new side
// of each file as the text that it is, and keeps every line and its prefix.
//
// A hunk may show a piece of a secret that would not be known for one. So blob,
// unless it is nil, gives the whole file with an id from a line "index OLD..NEW",
// or "" if there is none. Only the text near the hunks is searched.
func (m *Masker) Diff(diff string, blob func(id string) string) string {
	find := func(diff string) []Span {
		spans := m.findInDiff(diff, blob)
		blob = nil // once a line has a mask, it is no longer the file's
		return spans
	}
	// A secret keeps its mask when its file is converted from UTF-16, and so is not taken for a new one.
	return m.maskAs(diff, find, func(value string) string { return strings.ReplaceAll(value, "\x00", "") })
}

// Input is [Masker.Value] for a run's input. A field that holds a unified diff,
// whatever its name, is masked as the files that it is made of, and so stays a diff.
// It loses its colour codes, which would part a secret from its name.
func (m *Masker) Input(input any) any {
	masked := m.Value(input)
	fields, _ := input.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		diff, _ := fields[name].(string)
		diff = unidiff.WithoutColour(diff)
		if !strings.Contains(diff, "\n@@ -") {
			continue
		}
		out := maps.Clone(masked.(map[string]any))
		out[m.Text(name)] = m.Diff(diff, nil)
		masked = out
	}
	return masked
}

func (m *Masker) findInDiff(diff string, blob func(id string) string) (spans []Span) {
	var before, after, headers excerpt
	keyFile := false
	endFile := func() {
		spans = append(spans, before.find(m, blob, keyFile)...)
		spans = append(spans, after.find(m, blob, keyFile)...)
		before = excerpt{}
		after = excerpt{}
		keyFile = false
	}
	for l := range unidiff.Lines(diff) {
		if l.StartsFile {
			endFile()
		}
		before.add(l, &l.Old)
		after.add(l, &l.New)
		if l.Kind != unidiff.Content {
			headers.lines = append(headers.lines, diffLine{text: l.Text, inDiff: l.Offset})
		}
		// Where no other line parts two files, the second one's header looks like a hunk's lines.
		keyFile = keyFile || namesKeyFile(l.Text)
	}
	endFile()
	return append(spans, headers.find(m, nil, false)...)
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

// An excerpt is the lines of one side of a file that a diff shows.
type excerpt struct {
	id    string // of the whole file
	lines []diffLine
	// headings are what git puts after each hunk's "@@": the start of some line above it.
	headings []diffLine
}

type diffLine struct {
	text   string
	number int // in its file, from 1
	inDiff int // where text starts in the diff
	start  int // where it starts in the text that is searched
}

// add takes what a line of the diff shows of this side of the file.
func (e *excerpt) add(l *unidiff.Line, side *unidiff.Side) {
	shown := diffLine{text: l.Text[l.Prefix:], number: side.Number, inDiff: l.Offset + l.Prefix}
	switch {
	case side.Has:
		e.lines = append(e.lines, shown)
	case l.Kind == unidiff.HunkHeader:
		e.id = side.Blob
		if heading := strings.TrimSpace(shown.text); heading != "" {
			shown.inDiff += strings.Index(shown.text, heading)
			shown.text = heading
			e.headings = append(e.headings, shown)
		}
	}
}

// find returns the secrets in the excerpt, as spans of the diff.
func (e *excerpt) find(m *Masker, blob func(id string) string, keyFile bool) (spans []Span) {
	if len(e.lines) == 0 {
		return nil
	}
	var text string
	var lines []diffLine
	if blob != nil && e.id != "" {
		text = blob(e.id)
		lines = e.within(text)
	}
	if lines == nil {
		text, lines = e.joined()
		spans = e.inHeadings(keyFile)
	}
	for _, w := range windows(lines, len(text)) {
		part := text[w.Start:w.End]
		found := m.find(part)
		if keyFile { // a hunk may show neither end of the key
			found = append(found, despiteNoise(part, func(text string) []Span { return keyLines(text, 0, len(text), false) })...)
		}
		for _, s := range append(found, repeats(part, found)...) {
			spans = append(spans, place(Span{w.Start + s.Start, w.Start + s.End, s.Kind}, lines)...)
		}
	}
	return spans
}

// inHeadings finds the pieces of secrets in headings whose file cannot be read. Git
// cuts a heading at 80 bytes, and so may leave a start that no pattern knows.
func (e *excerpt) inHeadings(keyFile bool) (spans []Span) {
	const cutAt = 80
	for _, h := range e.headings {
		var found []Span
		if keyFile {
			found = keyLines(h.text, 0, len(h.text), false)
		}
		if len(h.text) >= cutAt {
			found = append(found, cutSecret(h.text)...)
		}
		for _, s := range found {
			spans = append(spans, Span{h.inDiff + s.Start, h.inDiff + s.End, s.Kind})
		}
	}
	return spans
}

// cutSecret finds the end of a text, if that is random or is a URL's password.
func cutSecret(text string) []Span {
	start := backward(text, len(text), len(text), isToken)
	_, address, isURL := strings.Cut(text[start:], "://")
	if _, password, _ := strings.Cut(address, ":"); isURL && password != "" && !strings.ContainsAny(address, "@/") {
		return []Span{{len(text) - len(password), len(text), kindPassword}}
	}
	start = backward(text, len(text), len(text), func(c byte) bool { return isName(c) || c == '+' || c == '/' })
	if looksRandom(text[start:]) {
		return []Span{{start, len(text), kindGeneric}}
	}
	return nil
}

// joined returns the lines as one text.
func (e *excerpt) joined() (string, []diffLine) {
	var text strings.Builder
	for i, l := range e.lines {
		e.lines[i].start = text.Len()
		text.WriteString(l.text)
	}
	return text.String(), e.lines
}

// within returns the lines and headings with their places in the whole file, in
// order. It returns nil if the diff was not made of that text.
func (e *excerpt) within(file string) []diffLine {
	at := 0
	number := 1
	for i, l := range e.lines {
		for ; number < l.number && at < len(file); number++ {
			n := strings.IndexByte(file[at:], '\n')
			if n < 0 {
				return nil
			}
			at += n + 1
		}
		if !strings.HasPrefix(file[at:], strings.TrimSuffix(l.text, "\n")) {
			return nil
		}
		e.lines[i].start = at
	}
	lines := slices.Clone(e.lines)
	for _, h := range e.headings {
		i := sort.Search(len(e.lines)-1, func(i int) bool { return e.lines[i].number >= h.number })
		h.start = strings.LastIndex(file[:e.lines[i].start], h.text)
		if h.start >= 0 {
			lines = append(lines, h)
		}
	}
	slices.SortStableFunc(lines, func(a, b diffLine) int { return a.start - b.start })
	return lines
}

// windows returns the parts of a text that are within the margin of the lines.
func windows(lines []diffLine, size int) (all []Span) {
	for _, l := range lines {
		start := max(l.start-margin, 0)
		end := min(l.start+len(l.text)+margin, size)
		if last := len(all) - 1; last >= 0 && start <= all[last].End {
			all[last].End = max(all[last].End, end)
		} else {
			all = append(all, Span{Start: start, End: end})
		}
	}
	return all
}

// place turns a span of the searched text into spans of the diff.
func place(s Span, lines []diffLine) (placed []Span) {
	// A heading may repeat the start of a line that is shown, so lines can overlap.
	first := sort.Search(len(lines), func(i int) bool { return lines[i].start > s.Start })
	for first > 0 && (first == len(lines) || lines[first].start > s.Start || lines[first-1].start == lines[first].start) {
		first--
	}
	for _, l := range lines[first:] {
		if l.start >= s.End {
			break
		}
		start := max(s.Start, l.start)
		end := min(s.End, l.start+len(l.text))
		if start < end {
			placed = append(placed, Span{start - l.start + l.inDiff, end - l.start + l.inDiff, s.Kind})
		}
	}
	return placed
}
