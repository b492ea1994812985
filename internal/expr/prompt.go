package expr

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Embedded returns the template of a text in which only the expressions that read
// one of these variables count. Any other ${{ }} stays as it is written, since a
// prompt may well quote a GitHub workflow. It returns nil if none counts, and an error
// if one is not closed.
func Embedded(text string, variables ...string) (*Template, error) {
	var source strings.Builder
	found := false
	for {
		before, rest, opened := strings.Cut(text, "${{")
		source.WriteString(before)
		if !opened {
			break
		}
		end := expressionEnd(rest)
		if line, _, _ := strings.Cut(rest, "\n"); end < 0 && mentions(line, variables) {
			return nil, fmt.Errorf("%q is not closed with }}", clip("${{"+line))
		}
		if end < 0 || !readsOneOf(strings.TrimSpace(rest[:end]), variables) {
			source.WriteString(`${{"${{"}}`)
			text = rest
			continue
		}
		found = true
		source.WriteString("${{" + rest[:end] + "}}")
		text = rest[end+len("}}"):]
	}
	if !found {
		return nil, nil
	}
	return ParseTemplate(source.String())
}

// mentions reports whether a text starts with one of the variables, or has a field of one.
func mentions(text string, variables []string) bool {
	names := strings.Join(variables, "|")
	found, _ := regexp.MatchString(`^\s*(`+names+`)\s*[}|]|(^|[^\w.])(`+names+`)\.\pL`, text) // the names are words
	return found
}

// readsOneOf also holds for a broken expression that mentions one of the
// variables, so that its fault is reported, and for the usual way to write ${{ itself.
func readsOneOf(source string, variables []string) bool {
	e := newExpression(source)
	_, fault := e.parse()
	return fault != nil && mentions(source, variables) || source == `"${{"` ||
		slices.ContainsFunc(e.outline().reads, func(read Read) bool { return slices.Contains(variables, read[0]) })
}
