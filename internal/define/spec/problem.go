package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/convoke/convoke/internal/expr"
)

// A Pos is a place in a file. Lines and columns count from 1, and are zero
// where the whole file or line is meant.
type Pos struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

// String returns FILE:LINE:COLUMN, or as much of that as is known.
func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	if p.Column == 0 {
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// A Level says whether a [Problem] stops a run.
type Level string

// The levels.
const (
	Error   Level = "error"
	Warning Level = "warning"
)

// A Problem is one fault in a definition.
type Problem struct {
	Pos
	Level   Level  `json:"level"`
	Message string `json:"message"`
	// Hint is the likely fix, in whole sentences.
	Hint string `json:"hint,omitempty"`
}

// String returns the problem for a terminal, with its hint on a second line.
func (p Problem) String() string {
	s := p.Message
	if p.Level == Warning {
		s = "warning: " + s
	}
	if p.File != "" {
		s = p.Pos.String() + ": " + s
	}
	if p.Hint == "" {
		return Printable(s)
	}
	return Printable(s) + "\n  " + Printable(p.Hint)
}

// Printable escapes whatever in s could steer a terminal or hide from a reader.
func Printable(s string) string {
	var b strings.Builder
	for _, c := range s {
		if unicode.IsPrint(c) {
			b.WriteRune(c)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(c), "'"))
		}
	}
	return b.String()
}

// Problems is every fault that was found, as one error.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Err returns the problems that stop a run, or nil if there are none.
func (ps Problems) Err() error {
	if errs := ps.at(Error); len(errs) > 0 {
		return errs
	}
	return nil
}

// Warnings returns the problems that do not stop a run.
func (ps Problems) Warnings() Problems { return ps.at(Warning) }

func (ps Problems) at(l Level) Problems {
	return slices.DeleteFunc(ps.sorted(), func(p Problem) bool { return p.Level != l })
}

// sorted returns a copy in the order of the files' text, without repeats.
func (ps Problems) sorted() Problems {
	out := append(Problems{}, ps...)
	slices.SortFunc(out, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column, cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(out)
}

func (ps *Problems) errorf(at Pos, hint, format string, args ...any) {
	*ps = append(*ps, Problem{at, Error, fmt.Sprintf(format, args...), hint})
}

func (ps *Problems) warnf(at Pos, hint, format string, args ...any) {
	*ps = append(*ps, Problem{at, Warning, fmt.Sprintf(format, args...), hint})
}

// maxChoices is how many choices a hint lists.
const maxChoices = 20

// suggest returns a hint that names the choice nearest to word or, if none is
// near, the first few choices.
func suggest(word string, choices []string) string {
	switch near := expr.Nearest(word, choices); {
	case near != "":
		return fmt.Sprintf("Did you mean %q?", near)
	case len(choices) == 0:
		return ""
	case len(choices) > maxChoices:
		choices = append(choices[:maxChoices:maxChoices], "and more")
	}
	return "Choose from " + strings.Join(choices, ", ") + "."
}
