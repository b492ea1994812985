package unidiff

import (
	"regexp"
	"strings"

	"github.com/convoke/convoke/internal/text"
)

// Clean undoes what saving a diff does to it.
func Clean(diff string) string {
	diff = WithoutColour(text.TrimBOM(diff))
	if savedWithCRLF(diff) {
		diff = strings.ReplaceAll(diff, "\r\n", "\n")
	}
	return diff
}

// WithoutColour removes colour codes, but only if a line starts with one, which a
// line of a hunk cannot otherwise do.
func WithoutColour(diff string) string {
	if !strings.HasPrefix(diff, "\x1b[") && !strings.Contains(diff, "\n\x1b[") {
		return diff
	}
	return regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(diff, "")
}

// savedWithCRLF reports whether the diff's own lines end in CRLF. If they do not,
// a carriage return belongs to a changed file.
func savedWithCRLF(diff string) bool {
	for l := range strings.Lines(diff) {
		if strings.HasSuffix(l, "@@\r\n") && strings.HasPrefix(l, "@@ -") ||
			strings.HasSuffix(l, "\r\n") && hasPrefix(l, "diff ", "Binary files ", "Submodule ") {
			return true
		}
	}
	first, _, _ := strings.Cut(diff, "\n@@ -")
	return strings.HasSuffix(first, "\r")
}
