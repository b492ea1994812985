package guard

import (
	"path"
	"slices"
	"strings"
)

// A likelihood answers a question about a line that has not run.
type likelihood uint8

const (
	no likelihood = iota
	perhaps
	surely
)

// unknown stands for what cannot be known of a word. Only a star matches it.
const unknown = "\x00"

func (c command) String() string {
	var b strings.Builder
	for i, w := range c {
		if i > 0 {
			b.WriteByte(' ')
		}
		b.WriteString(w.text)
		if !w.known {
			b.WriteString(unknown)
		}
	}
	return b.String()
}

// wildcard matches s against a pattern in which * is any text and ? any byte.
// Unlike a glob for paths, it gives slashes and brackets no meaning.
func wildcard(pattern, s string) bool {
	p := 0
	star := -1
	resume := 0
	for i := 0; i < len(s); {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p++
			star = p
			resume = i
		case p < len(pattern) && (pattern[p] == s[i] || pattern[p] == '?' && s[i] != unknown[0]):
			p++
			i++
		case star >= 0:
			resume++
			p = star
			i = resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

// coveredBy reports whether each command and redirection of the line, as it is
// written, matches one of the rules. It returns the rule for the first.
func (l *shellLine) coveredBy(rules []Rule) (first Rule, ok bool) {
	if l == nil || l.intricate || len(l.written) == 0 {
		return Rule{}, false
	}
	for _, c := range slices.Backward(l.written) {
		text := c.String()
		i := slices.IndexFunc(rules, func(r Rule) bool {
			words := strings.Fields(r.Command)
			if len(words) == 0 || !c[0].known {
				return false
			}
			named, _ := path.Match(words[0], c[0].text) // ls* is not ls/../other
			pattern := strings.Join(words, " ")
			return (named || words[0] == c[0].text) && (wildcard(pattern, text) || pattern == text+" *")
		})
		if i < 0 {
			return Rule{}, false
		}
		first = rules[i]
	}
	return first, true
}

// runs reports whether the line would run a command that the pattern describes,
// however it is spelt.
func (l *shellLine) runs(pattern string) likelihood {
	words := strings.Fields(pattern)
	if l == nil || len(words) == 0 {
		return no
	}
	result := no
	if l.opaque {
		result = perhaps
	}
	for _, c := range l.reached {
		result = max(result, c.matches(words))
	}
	return result
}

func (c command) matches(pattern []string) likelihood {
	if text := c.String(); wildcard(strings.Join(pattern, " "), text) {
		return surely
	} else if pattern[0][0] == '*' && strings.Contains(text, unknown) {
		return perhaps
	}
	name := command{{text: pattern[0]}}.program()
	if name == ">>" {
		name = ">"
	}
	if name == "*" && pattern[0] != "*" || !wildcard(name, c.program()) {
		return no
	}
	result := surely
	args := c[1:]
	var operands []string
	for _, p := range pattern[1:] {
		if strings.HasPrefix(p, "-") {
			result = min(result, args.hasOption(p))
		} else if p != "*" {
			operands = append(operands, p)
		}
	}
	return min(result, args.hasOperands(operands))
}

// matches compares one word with one word of a pattern.
func (w word) matches(pattern string) likelihood {
	literal, _, _ := strings.Cut(strings.ReplaceAll(pattern, "?", "*"), "*")
	switch {
	case w.known && (wildcard(pattern, w.text) || wildcard(pattern, path.Clean(w.text))):
		return surely
	case !w.known && (strings.HasPrefix(literal, w.text) || strings.HasPrefix(w.text, literal)):
		return perhaps
	}
	return no
}

// hasOption looks for an option anywhere, and takes -rf, -fr and -r -f as one.
func (c command) hasOption(pattern string) (result likelihood) {
	var letters strings.Builder
	for _, w := range c {
		result = max(result, w.matches(pattern), w.matches(pattern+"=*"))
		if strings.HasPrefix(w.text, "-") && !strings.HasPrefix(w.text, "--") {
			letters.WriteString(w.text[1:])
		}
	}
	if wanted := strings.TrimRight(pattern[1:], "*"); wanted != "" && strings.Trim(wanted, letters.String()) == "" {
		return surely
	}
	return result
}

// hasOperands looks for operands in order. The first is taken for a subcommand
// unless it looks like a path, and only options and their values may precede it.
func (c command) hasOperands(patterns []string) likelihood {
	if len(patterns) == 0 {
		return surely
	}
	anywhere := strings.ContainsAny(patterns[0], "/.") || patterns[0][0] == '*'
	result := no
	for i, w := range c {
		result = max(result, c[i:].startsWith(patterns))
		if result == surely {
			break
		}
		if !anywhere && !w.isOption() && (i == 0 || !c[i-1].isOption()) {
			break
		}
	}
	return result
}

func (w word) isOption() bool { return strings.IndexAny(w.text, "-+") == 0 }

// startsWith matches the first pattern with the first word, and the rest with
// any later words, in order.
func (c command) startsWith(patterns []string) likelihood {
	for i, w := range c {
		switch m := w.matches(patterns[0]); {
		case m == perhaps, m == no && i == 0:
			return m
		case m == surely:
			patterns = patterns[1:]
			if len(patterns) == 0 {
				return surely
			}
		}
	}
	return no
}
