package review

import (
	"cmp"
	"regexp"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/text"
)

const (
	// maxDeclaration is the length in bytes of the longest line that may declare something.
	maxDeclaration = 400
	// maxSignature is the most lines that a signature may wrap over.
	maxSignature = 60
)

// The patterns of a line that declares something. The first group is its name.
type patterns struct{ keyword, assigned, property, braced, other, visible, notCode *regexp.Regexp }

var declarations = sync.OnceValue(func() patterns {
	const modifiers = `(?:(?:export|default|pub(?:\([\w: ]+\))?|extern(?: "\w+")?|public|private|protected|internal|static|async|final|abstract|` +
		`override|unsafe|const|inline|suspend|open|data|sealed|readonly)\s+)*`
	const name = `([A-Za-z_$][\w$]*)`
	const tuple = `[< ]\([\w<>\[\],.? ]+\)` // as a type in C#
	return patterns{
		// func (s *Store) Open(, async def open(, pub fn open(
		keyword: regexp.MustCompile(`^\s*` + modifiers + `(?:func|def|defp|fn|fun|function\*?|sub)\s+(?:\([^)]*\)\s*)?(?:self\.)?` + name),
		// const open = async (path) => {, const open = memo((path) => {
		assigned: regexp.MustCompile(`^\s*(?:export\s+)?(?:const|let|var)\s+` + name +
			`[^=]*=\s*(?:[\w.]+(?:<.*>)?\(\s*)?(?:async\s+)?(?:function\b|[(<].*=>|[^={]*=>)`),
		// private open = async (path) => {
		property: regexp.MustCompile(`^\s*` + modifiers + name + ` = (?:async )?\(.*\)[^=]*=>`),
		// public void open(String path) {
		braced: regexp.MustCompile(`^\s*(?:(?:[\w<>\[\],.*&:?@]|` + tuple + `)+\s+)*?[*&]*(?:\w+::)*` + name + `(?:<[^(]*>)?\s*\([^;]*$`),
		// class Store, type Store struct, MAX_SIZE = 5, static final int MAX_SIZE = 5, MAX_SIZE: int = 5
		other: regexp.MustCompile(`^(?:` + modifiers + `(?:class|type|struct|interface|enum|trait|const|var|let)\s+` + name +
			`|\t?([A-Z]\w+)(?:\s+[\w\[\]*.]+)?\s*(?:=[^=]|$|` + "`" + `|//)` +
			`|\s*(?:(?:pub|public|private|protected|static|final|const)\s+)+(?:[\w<>\[\].]+\s+)?([A-Z][A-Z\d_]+)\s*[:=]|([A-Z][A-Z\d_]+):[^=]+=)`),
		// public void open(
		visible: regexp.MustCompile(`^\s*(?:public|private|protected|internal|static|async)\s`),
		// "a (", '(', /* a ( */, // a (, # a (
		notCode: regexp.MustCompile(`"(?:\\.|[^"\\])*"|'\\?.'|/\*.*?\*/|//.*|(?:^|\s)# .*`),
	}
})

// functionName returns the name of the function that lines start with, or "".
func functionName(lines []string) string {
	first := lines[0]
	if len(first) > maxDeclaration {
		return ""
	}
	d := declarations()
	if match := d.keyword.FindStringSubmatch(first); match != nil {
		return match[1]
	}
	head := signatureOf(lines)
	hasArrow := strings.Contains(head.code, "=>")
	if hasArrow || strings.Contains(head.code, "function") {
		for _, pattern := range []*regexp.Regexp{d.assigned, d.property} {
			if match := pattern.FindStringSubmatch(head.code); match != nil {
				return match[1]
			}
		}
	}
	var match []string
	switch {
	case strings.HasSuffix(first, "{"):
		match = d.braced.FindStringSubmatch(first)
	case head.opensBlock, hasArrow && d.visible.MatchString(first): // in C#, a body may be an expression
		match = d.braced.FindStringSubmatch(strings.ReplaceAll(head.code, ";", ","))
	}
	if match == nil || isStatement(first, match[1]) {
		return ""
	}
	return match[1]
}

// isStatement reports whether a line that seems to open a function of some name does
// not, such as "while (a) {" or "return open(a) {".
func isStatement(line, name string) bool {
	const keywords = " if else for foreach while switch catch try do return go defer func select with using lock " +
		"new await match when case "
	if declarations().visible.MatchString(line) {
		return false
	}
	start := strings.Fields(line)[0]
	// In Java, synchronized may also start a function.
	return name == "synchronized" || strings.Contains(keywords, " "+name+" ") || strings.Contains(keywords, " "+start+" ")
}

// A signature is the start of a declaration or a statement, up to its block or its end.
type signature struct {
	// code is its lines joined into one, without strings and comments.
	code   string
	length int
	// closed says that its parentheses were seen to close. If not, its length is 1.
	closed bool
	// opensBlock says that a brace follows them.
	opensBlock bool
}

// signatureOf returns the signature that lines start with, however it is wrapped.
func signatureOf(lines []string) signature {
	var s signature
	open := 0
	for _, l := range lines[:min(len(lines), maxSignature)] {
		code := codeIn(l)
		if s.closed && !s.goesOnWith(code, indentOf(l) > indentOf(lines[0])) {
			break
		}
		s.code += " " + code
		s.length++
		open += strings.Count(code, "(") - strings.Count(code, ")")
		s.closed = open <= 0
		s.opensBlock = s.closed && strings.HasSuffix(code, "{")
	}
	if !s.closed {
		s.length = 1
	}
	return s
}

// goesOnWith reports whether a line outside any parentheses still belongs to s.
func (s signature) goesOnWith(code string, isIndented bool) bool {
	switch {
	case s.opensBlock, code == "", strings.TrimSpace(s.code) == "", hasSuffix(s.code, "; }"):
		return false
	case strings.HasSuffix(s.code, ":"): // before a body in Python, or a union in TypeScript
		return strings.HasPrefix(code, "|")
	}
	return isIndented || hasPrefix(code+" ", "{", ">", "]", "where ", "throws ")
}

// codeIn returns a line without its indentation, strings and comments.
func codeIn(line string) string {
	line = text.Prefix(line, maxDeclaration)
	if strings.ContainsAny(line, `"'/#`) {
		line = declarations().notCode.ReplaceAllString(line, "")
	}
	return strings.TrimSpace(line)
}

// declaredName returns the name of whatever a line declares, or "".
func declaredName(line string) string {
	lines := []string{line}
	if declarations().visible.MatchString(line) { // so it is no call, whatever follows
		lines = append(lines, ") {")
	}
	if name := functionName(lines); name != "" || len(line) > maxDeclaration {
		return name
	}
	if match := declarations().other.FindStringSubmatch(line); match != nil {
		return cmp.Or(match[1:]...)
	}
	return ""
}
