// Package report renders results, requests, lists and checks for people.
//
// It takes values and writes text, and reads no store. Whatever came from a
// user, a model or a tool is escaped, so that it cannot steer a terminal.
package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/app/report/plain"
)

// A Style says how text is written. The zero value has no colour.
type Style struct {
	plain.Colour
	// Width is the terminal's, to which findings are wrapped and previews are cut.
	// Zero is no limit.
	Width int
	// Dir is the -C that suggested commands need, if any.
	Dir string
	// Traced says that the trace follows a result, which then does not point to it.
	Traced bool
}

// Command returns a convoke command that can be pasted into a shell.
func (s Style) Command(args ...string) string {
	words := []string{"convoke"}
	if s.Dir != "" {
		words = append(words, "-C", quote(s.Dir))
	}
	for _, arg := range args {
		words = append(words, quote(arg))
	}
	return strings.Join(words, " ")
}

func quote(word string) string { return plain.ShellQuote(plain.Line(word)) }

// Count returns a number with its noun, such as "2 calls".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(fmt.Sprint(n)) + " " + noun
}

func grouped(digits string) string {
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Duration returns d as roughly as a person wants it.
func Duration(d time.Duration) string {
	switch {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < 2*time.Minute:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}
