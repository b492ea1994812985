package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/internal/record"
)

// Value returns a result of t as a step's value: its output, or {text, files?}. An MCP
// tool's result that is a JSON object also gives its fields.
func (g *Gate) Value(t *Tool, res record.ToolResult) (any, error) {
	text := res.Text
	if t.output != nil {
		v, err := expr.Decode([]byte(text))
		if err != nil {
			return nil, fmt.Errorf("it is not JSON (%w), and begins %.80q", err, text)
		}
		return g.Validate(t.output, t.output.Trim(v))
	}
	fields := t.fieldsOf(text)
	if fields == nil {
		fields = map[string]any{}
	}
	if _, ok := fields["text"]; !ok { // in an MCP tool's, as when a person gave it
		fields["text"] = text
	}
	return withFiles(fields, res.Files), nil
}

// fieldsOf returns the fields in a result of an MCP tool, or nil if it is only text.
func (t *Tool) fieldsOf(result string) map[string]any {
	if server, _ := guard.SplitMCP(t.Name); server == "" {
		return nil
	}
	v, _ := expr.Decode([]byte(result))
	fields, _ := v.(map[string]any)
	return fields
}

// Declares returns an error if the tool's schema rules out one of these fields of its result.
func (t *Tool) Declares(fields []string) error {
	for _, name := range fields {
		if t.Fields != nil && !slices.Contains(t.Fields, name) {
			return fmt.Errorf("the workflow reads the field %q, and %s returns only %s", name, t.Name, strings.Join(t.Fields, ", "))
		}
	}
	return nil
}

// Gave returns an error if a result is only text, and one of these fields is another.
func (t *Tool) Gave(fields []string, res record.ToolResult) error {
	for _, name := range fields {
		isFiles := name == "files" && res.Files != nil
		if name != "text" && !isFiles && t.fieldsOf(res.Text) == nil {
			return fmt.Errorf("the workflow reads the field %q, and the result has only text, which begins %.80q", name, res.Text)
		}
	}
	return nil
}
