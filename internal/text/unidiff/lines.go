// Package unidiff reads unified diffs: git's, those of diff -u, and mailed patches.
// It is pure, and knows nothing of what a change means.
//
// Most callers want [Parse], which returns the files of a diff. It holds each hunk
// to the length in its header, and refuses a diff in which a change could go unseen.
//
// [Lines] is for a caller that rewrites a diff in place, as masking does. That must
// cover the very diffs that Parse refuses, so Lines goes by each line's prefix and
// never fails.
package unidiff

import (
	"iter"
	"strconv"
	"strings"
)

// A Kind says what a line of a diff is.
type Kind int

// The kinds of line.
const (
	// Other is a file's header, a commit's message, or "\ No newline at end of file".
	Other Kind = iota
	// HunkHeader is a line such as "@@ -1,3 +1,4 @@ func main() {".
	HunkHeader
	// Content is a line of a file, after its prefix.
	Content
)

// A Line is one line of a diff.
type Line struct {
	Kind Kind
	// Text is the whole line with its ending, and Offset is where it starts in the diff.
	Text   string
	Offset int
	// Prefix is how many bytes of Text are the diff's own. The rest is from a file:
	// its content, or the heading that git puts after a hunk's header.
	Prefix int
	// StartsFile says that it is the first line after the hunks of another file.
	StartsFile bool
	// Old and New place it in the two versions of its file.
	Old, New Side
}

// A Side is the place of a line in one version of a file.
type Side struct {
	// Blob is git's id of that version, if a line "index OLD..NEW" has given it.
	Blob string
	// Has says that the line is content of that version.
	Has bool
	// Number is the line's number there, or else that of the next line which it has.
	Number int
}

// Lines yields every line of any text. A hunk needs no file's header before it, and
// lasts while its lines have a prefix. It may be one of a merge's combined diff.
//
// To spare a copy of each line, it yields the same Line again, which the caller must not change.
func Lines(diff string) iter.Seq[*Line] {
	return func(yield func(*Line) bool) {
		var s scanner
		for text := range strings.Lines(diff) {
			s.scan(text)
			if !yield(&s.Line) {
				return
			}
		}
	}
}

// A scanner holds the last line that it has read.
type scanner struct {
	Line
	width int // of a line's prefix in a hunk, and zero outside one
}

// scan moves on to the next line.
func (s *scanner) scan(text string) {
	s.Offset += len(s.Text)
	s.Text = text
	s.StartsFile = false
	s.Old.advance()
	s.New.advance()
	switch {
	case strings.HasPrefix(text, "@@"):
		s.scanHunkHeader()
	case s.width > 0 && s.scanContent():
	default:
		s.scanOther()
	}
}

// scanContent reports whether the line has the prefix of a hunk's content. A blank
// line may have lost its own.
func (s *scanner) scanContent() bool {
	end := len(s.Text)
	for end > 0 && (s.Text[end-1] == '\n' || s.Text[end-1] == '\r') {
		end--
	}
	prefix := s.Text[:min(s.width, end)]
	var added, removed bool
	for _, c := range []byte(prefix) {
		switch c {
		case '+':
			added = true
		case '-':
			removed = true
		case ' ':
		default:
			return false
		}
	}
	s.Kind = Content
	s.Prefix = len(prefix)
	s.Old.Has = !added
	s.New.Has = added || !removed
	return true
}

func (s *scanner) scanHunkHeader() {
	ranges, heading, _ := strings.Cut(s.Text, " @@")
	s.Kind = HunkHeader
	s.Prefix = len(s.Text) - len(heading)
	s.Old.Number = numberAfter(ranges, " -")
	s.New.Number = numberAfter(ranges, " +")
	s.width = len(s.Text) - len(strings.TrimLeft(s.Text, "@")) - 1
}

func (s *scanner) scanOther() {
	s.Kind = Other
	s.Prefix = len(s.Text)
	if s.width > 0 && s.Text[0] != '\\' {
		s.StartsFile = true
		s.Old = Side{}
		s.New = Side{}
		s.width = 0
	}
	if ids, ok := strings.CutPrefix(s.Text, "index "); ok {
		ids, _, _ = strings.Cut(strings.TrimSpace(ids), " ")
		if strings.Trim(ids, "0123456789abcdef.") == "" { // git would take other text for a revision
			s.Old.Blob, s.New.Blob, _ = strings.Cut(ids, "..")
		}
	}
}

// advance moves past the last line, if the side had it.
func (s *Side) advance() {
	if s.Has {
		s.Number++
	}
	s.Has = false
}

// numberAfter returns the number that follows sign in text, or zero.
func numberAfter(text, sign string) int {
	_, rest, _ := strings.Cut(text, sign)
	n, _ := strconv.Atoi(strings.TrimSuffix(rest, strings.TrimLeft(rest, "0123456789")))
	return n
}
