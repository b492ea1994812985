package eval

import (
	"slices"
	"strings"
)

// difference shows where two texts part: a line of context, then the lines
// that only one of them has, up to where they end alike.
func difference(was, now string) string {
	const shown = 12  // lines of each text
	const width = 200 // bytes of a line
	a := strings.Split(was, "\n")
	b := strings.Split(now, "\n")
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	before := a[max(same-1, 0):same]
	a = a[same:]
	b = b[same:]
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a = a[:len(a)-1]
		b = b[:len(b)-1]
	}
	// A long line is shown from shortly before the first character that differs.
	skip := 0
	if len(a) > 0 && len(b) > 0 && max(len(a[0]), len(b[0])) > width {
		for skip < min(len(a[0]), len(b[0])) && a[0][skip] == b[0][skip] {
			skip++
		}
		skip = max(skip-width/4, 0)
	}
	var out []string
	show := func(sign string, lines, other []string, skip int) {
		n := 0
		for i, l := range lines {
			if i > 0 && slices.Contains(other[:min(len(other), 1000)], l) {
				continue
			}
			n++
			if n > shown {
				out = append(out, sign+"…")
				return
			}
			if i == 0 && skip > 0 {
				l = "…" + l[skip:]
			}
			if len(l) > width {
				l = l[:width] + "…"
			}
			out = append(out, sign+strings.ToValidUTF8(l, ""))
		}
	}
	show("  ", before, nil, 0)
	show("- ", a, b, skip)
	show("+ ", b, a, skip)
	return strings.Join(out, "\n")
}
