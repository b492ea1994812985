// Package glob matches paths against globs as people and models write them.
package glob

import (
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// bracketed finds [id], [...slug] and [[...slug]]. It also finds each escaped
// character, so that an escaped bracket is passed over.
var bracketed = regexp.MustCompile(`\\.|\[+[^\[\]{},/\\*?]+\]+`)

// Match reports whether a valid pattern matches a path. Brackets are a class of
// characters as usual, and also stand for themselves, because web frameworks
// name folders such as app/[id].
func Match(pattern, name string) bool {
	if strings.Contains(name, "[") {
		pattern = bracketed.ReplaceAllStringFunc(pattern, classOrText)
	}
	return doublestar.MatchUnvalidated(pattern, name)
}

func classOrText(class string) string {
	if class[0] == '\\' {
		return class
	}
	text := strings.NewReplacer("[", `\[`, "]", `\]`).Replace(class)
	return "{" + text + "," + class + "}"
}

// MatchName reports whether a valid pattern matches a name, such as a tool's. A name
// is no path, so * matches a slash too.
func MatchName(pattern, name string) bool {
	flat := func(s string) string { return strings.ReplaceAll(s, "/", "\x00") }
	return doublestar.MatchUnvalidated(flat(pattern), flat(name))
}
