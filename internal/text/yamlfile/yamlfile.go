// Package yamlfile is the one way in for YAML that people write: it takes a
// file as any editor saves it, holds it to the limits, and says where it is wrong.
//
// It is pure, and knows nothing of what a file means.
package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/convoke/convoke/internal/text"
)

// An Error is the first fault in a file. What follows one means little.
type Error struct {
	// Line and Column count from 1.
	Line, Column int
	Message      string
	// Hint is the likely fix, in whole sentences, or empty.
	Hint string
}

func (e *Error) Error() string {
	return strings.TrimSpace(fmt.Sprintf("line %d: %s\n  %s", e.Line, e.Message, e.Hint))
}

// errorAt returns a fault at t or, if that is nil, at the start of the file.
func errorAt(t *token.Token, hint, format string, args ...any) *Error {
	e := &Error{1, 1, fmt.Sprintf(format, args...), hint}
	if t != nil && t.Position != nil {
		e.Line, e.Column = t.Position.Line, t.Position.Column
	}
	return e
}

// located returns an error of the library with its place.
func located(err error) *Error {
	if e, ok := errors.AsType[yaml.Error](err); ok {
		return errorAt(e.GetToken(), "", "%s", e.GetMessage())
	}
	return errorAt(nil, "", "%v", err)
}

// Text returns a file's content as UTF-8, with lines that end in \n. If it is
// no such text, it returns what comes before the fault, and an [*Error].
func Text(data []byte) (string, error) {
	valid, _, err := transform.String(encoding.UTF8Validator, text.Decode(data))
	valid = strings.ReplaceAll(strings.ReplaceAll(valid, "\r\n", "\n"), "\r", "\n")
	if err != nil {
		return valid, &Error{1 + strings.Count(valid, "\n"), 1, "this is not UTF-8", "Save it as UTF-8."}
	}
	return valid, nil
}

// Parse returns the one document in what [Text] returned, or nil if that is
// empty. The tree holds only maps, lists and scalars: an alias is replaced by
// the node of its anchor. The error is an [*Error].
func Parse(text string) (root ast.Node, err error) {
	defer contain(&err)
	if len(text) > MaxSize {
		return nil, size{bytes: len(text)}.check(nil)
	}
	if strings.ContainsRune(text, 0) {
		return nil, errorAt(nil, "Save it as UTF-8.", "this is not a text file")
	}
	tokens := lexer.Tokenize(text)
	if err := cmp.Or(measure(tokens), noBreakSpace(tokens)); err != nil {
		return nil, err
	}
	restoreTabs(tokens)
	file, err := parser.Parse(tokens, 0)
	if err != nil {
		return nil, syntaxError(text, err)
	}
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType || doc.Body.Type() == ast.NullType {
			continue
		}
		if root != nil {
			return nil, errorAt(doc.Body.GetToken(), "Remove the --- line above it.", "a second YAML document starts here")
		}
		root = doc.Body
	}
	root, _, err = anchors{}.expand(root)
	return root, err
}

// Decode parses text into the struct that v points to, and refuses a key for
// which that has no field. The error is an [*Error].
func Decode(text string, v any) (err error) {
	defer contain(&err)
	root, err := Parse(text)
	if root == nil {
		return err
	}
	if err := yaml.NodeToValue(root, v, yaml.Strict()); err != nil {
		return located(err)
	}
	return nil
}

// contain is deferred, so that no text crashes the program, whatever the library makes of it.
func contain(err *error) {
	if r := recover(); r != nil {
		*err = errorAt(nil, "", "this is not valid YAML: %v", r)
	}
}

// restoreTabs puts back the tabs that the lexer drops from a value without quotes.
func restoreTabs(tokens token.Tokens) {
	for _, t := range tokens {
		if !strings.Contains(strings.TrimSpace(t.Origin), "\t") {
			continue
		}
		var lines []string
		for line := range strings.Lines(strings.TrimSpace(t.Origin)) {
			lines = append(lines, strings.TrimSpace(line))
		}
		if whole := strings.Join(lines, " "); strings.ReplaceAll(whole, "\t", "") == t.Value && whole != t.Value {
			t.Type = token.StringType
			t.Value = whole
		}
	}
}

// noBreakSpace finds one where YAML needs a space, as in text that was copied
// from a web page. The parser would take the whole line for a word.
func noBreakSpace(tokens token.Tokens) error {
	for _, t := range tokens {
		before, _, found := strings.Cut(t.Value, "\u00a0")
		if !found || t.Type != token.StringType {
			continue
		}
		if p := t.Prev; p != nil && (p.Type == token.LiteralType || p.Type == token.FoldedType ||
			p.Type != token.SequenceEntryType && p.Position.Line == t.Position.Line) {
			continue // it is in a block of text, or in a value
		}
		if key, isKey := strings.CutSuffix(before, ":"); before == "" || before == "-" || isKey && !strings.Contains(key, " ") {
			return errorAt(t, "Type an ordinary space in its place.", "a no-break space stands where YAML needs a space")
		}
	}
	return nil
}

func syntaxError(text string, err error) error {
	e := located(err)
	e.Message, e.Hint = "this is not valid YAML: "+e.Message, `Check the indentation, and put quotes around text that holds ": ".`
	if lines := strings.Split(text, "\n"); e.Line >= 1 && e.Line <= len(lines) {
		switch line := lines[e.Line-1]; {
		case strings.HasPrefix(text, "```"):
			e.Hint = "Remove the lines of ``` around it."
		case slices.ContainsFunc(lines[max(e.Line-2, 0):e.Line], func(l string) bool { return strings.HasPrefix(strings.TrimSpace(l), "//") }):
			e.Hint = "Remove the // comment. In YAML a comment starts with #, and JSON has none."
		case strings.Contains(line, "${{"):
			e.Hint = `Put quotes around a ${{ }} that holds ": ", or stands inside { } or [ ].`
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			e.Hint = "Indent with spaces, not tabs."
		}
	}
	return e
}
