package files

import "strings"

func toLF(s string) string   { return strings.ReplaceAll(s, "\r\n", "\n") }
func usesCRLF(s string) bool { return 2*strings.Count(s, "\r\n") > strings.Count(s, "\n") }

// keepEndings gives the lines of edited the endings that they had in old. A file may have
// both kinds for a reason, as a CSV file has with a line break in a cell. A line that is
// changed in place keeps its ending too, and any other ends as usualCRLF says.
func keepEndings(old, edited string, usualCRLF bool) string {
	before := strings.SplitAfter(old, "\n")
	unused := map[string][]string{} // the lines of old, by their text with LF
	for _, line := range before {
		unused[toLF(line)] = append(unused[toLF(line)], line)
	}
	after := strings.SplitAfter(toLF(edited), "\n")
	inPlace := changesInPlace(before, after)
	for i, line := range after {
		crlf := usualCRLF
		if same := unused[line]; len(same) > 0 {
			crlf = usesCRLF(same[0])
			unused[line] = same[1:]
		} else if inPlace && i < len(before)-1 {
			crlf = usesCRLF(before[i])
		}
		if crlf {
			after[i] = strings.Replace(line, "\n", "\r\n", 1)
		}
	}
	return join(after)
}

// changesInPlace reports whether two texts have as many lines, and one in the same place.
func changesInPlace(before, after []string) bool {
	if len(before) != len(after) {
		return false
	}
	for i, line := range after {
		if line != "" && line == toLF(before[i]) {
			return true
		}
	}
	return false
}
