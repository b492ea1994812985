package files

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/convoke/convoke/internal/text"
)

// notFound says why old is not in a file. If some place looks the same as old,
// the error names the first character that differs, which a reader cannot see.
func notFound(file, old string) error {
	start, ok := findLookalike(file, old)
	if !ok {
		return errors.New("old was not found: read the file, and copy the text exactly, with its indentation and without line numbers")
	}
	inFile, inOld := firstDifference(file, start, old)
	lineStart := strings.LastIndexByte(file[:inFile], '\n') + 1
	line, _, _ := strings.Cut(file[max(lineStart, text.Boundary(file, inFile-maxMatch/2)):], "\n")
	return fmt.Errorf("old was not found, but nearly: line %d has %s where old has %s. Copy it as it is: %q",
		strings.Count(file[:inFile], "\n")+1, character(file, inFile), character(old, inOld), text.Clip(line, maxMatch))
}

// findLookalike returns where a file has the visible characters of old.
func findLookalike(file, old string) (start int, ok bool) {
	wanted := strings.Map(visible, old)
	before, _, found := strings.Cut(strings.Map(visible, file), wanted)
	if !found || wanted == "" {
		return 0, false
	}
	skip := utf8.RuneCountInString(before)
	for i, r := range file {
		if visible(r) < 0 {
			continue
		}
		if skip == 0 {
			return i, true
		}
		skip--
	}
	return 0, false
}

// visible returns the plain character that r looks like, or -1 if it shows nothing.
func visible(r rune) rune {
	switch {
	case unicode.IsSpace(r), unicode.In(r, unicode.Cf, unicode.Mn):
		return -1
	case r < utf8.RuneSelf:
		return r
	case strings.ContainsRune("‘’", r):
		return '\''
	case strings.ContainsRune("“”", r):
		return '"'
	case unicode.Is(unicode.Pd, r), r == '−':
		return '-'
	}
	base, _ := utf8.DecodeRuneInString(norm.NFKD.String(string(r)))
	return base
}

// firstDifference returns the offsets in file and old of a character in which
// they differ. The first visible character of old is at start in the file.
func firstDifference(file string, start int, old string) (inFile, inOld int) {
	indent := strings.IndexFunc(old, func(r rune) bool { return visible(r) >= 0 })
	step := 1
	inFile = start
	inOld = indent
	if strings.HasPrefix(file[start:], old[indent:]) {
		step = -1 // only what comes before differs
	}
	for inFile >= 0 && inOld >= 0 && inFile < len(file) && inOld < len(old) && file[inFile] == old[inOld] {
		inFile += step
		inOld += step
	}
	return text.Boundary(file, inFile), text.Boundary(old, inOld)
}

// character names the character at an offset.
func character(s string, at int) string {
	r, size := utf8.DecodeRuneInString(s[at:])
	switch {
	case size == 0:
		return "nothing more"
	case r == '\n':
		return "the end of a line"
	case r == '\t':
		return "a tab"
	case r == ' ':
		return "a space"
	case r == '\u00a0':
		return "a no-break space (U+00A0)"
	}
	return fmt.Sprintf("%q (%U)", r, r)
}
