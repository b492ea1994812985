package mcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/tools"
)

// readResult returns a result as its caller gets it, or the tool's own error.
func readResult(call tools.Call, result *sdk.CallToolResult, x *exchange) (string, error) {
	format := forModel
	if call.ByStep && !result.IsError {
		format = forStep
	}
	text := x.withoutToken(format(resultText(call, result), x.structured()))
	if result.IsError {
		return "", errors.New(cmp.Or(text, "the tool failed without saying why"))
	}
	return text, nil
}

// resultText returns the content of a result as text, and attaches its files to the call.
func resultText(call tools.Call, result *sdk.CallToolResult) string {
	var parts []string
	for _, content := range result.Content {
		switch c := content.(type) {
		case *sdk.TextContent:
			parts = append(parts, c.Text)
		case *sdk.ResourceLink:
			parts = append(parts, fmt.Sprintf("[resource %s: %s]", c.Name, c.URI))
		case *sdk.EmbeddedResource:
			if c.Resource != nil && c.Resource.Blob == nil {
				parts = append(parts, c.Resource.Text)
			} else if c.Resource != nil {
				parts = append(parts, attach(call, path.Base(c.Resource.URI), c.Resource.Blob))
			}
		case *sdk.ImageContent:
			parts = append(parts, attach(call, "image", c.Data))
		default:
			parts = append(parts, "[content that is not text, not shown]")
		}
	}
	return strings.Join(parts, "\n")
}

// attach adds a file to the call's result, and returns the text that stands in its
// place. The call has had its effect, so a bad file must not make it a failure.
func attach(call tools.Call, name string, data []byte) string {
	if err := call.Attach(name, data); err != nil {
		return "[not shown: " + err.Error() + "]"
	}
	return "[" + name + "]"
}

// readableParts returns what can be read of a result that the SDK has refused for one of
// its parts, such as a picture that is not in base64. It returns nil if the call failed otherwise.
func readableParts(response string) *sdk.CallToolResult {
	content := gjson.Get(response, "result.content")
	if !content.IsArray() || !gjson.Valid(response) {
		return nil
	}
	result := &sdk.CallToolResult{IsError: gjson.Get(response, "result.isError").Bool()}
	hasBadPart := false
	for _, part := range content.Array() {
		var alone sdk.CallToolResult
		if err := json.Unmarshal([]byte(`{"content":[`+part.Raw+`]}`), &alone); err != nil {
			alone.Content = []sdk.Content{&sdk.TextContent{Text: "[not shown: a part that the server wrote wrongly]"}}
			hasBadPart = true
		}
		result.Content = append(result.Content, alone.Content...)
	}
	if !hasBadPart {
		return nil
	}
	return result
}

// forModel returns a result as a model reads it, whole: the gate masks it before
// it cuts it. Most servers repeat their structured data as text, and it is shown once.
func forModel(text, structured string) string {
	data, err := expr.Decode([]byte(structured))
	if err != nil || data == nil {
		return text
	}
	said, _ := expr.Decode([]byte(text))
	repeats := func(v any) bool { return v == text || reflect.DeepEqual(v, said) }
	if fields := object(data); repeats(data) || len(fields) == 1 && slices.ContainsFunc(slices.Collect(maps.Values(fields)), repeats) {
		return text
	}
	return strings.TrimLeft(text+"\n"+expr.Text(data), "\n")
}

// forStep returns a result as a step gets it. That is a JSON object if there is
// structured data, or a text that is such an object: the data's fields, and "text".
// Any other text stays as it is.
func forStep(text, structured string) string {
	data, _ := expr.Decode([]byte(structured))
	fields := map[string]any{"text": text}
	switch {
	case object(data) != nil:
		if text == "" {
			fields["text"] = expr.Text(data)
		}
		maps.Copy(fields, object(data))
	case data != nil:
		fields["result"] = data
	default:
		said, _ := expr.Decode([]byte(text))
		if object(said) == nil {
			return text
		}
		maps.Copy(fields, object(said))
		fields["text"] = text // it may be a file's content, which has a field of that name
	}
	return expr.Text(fields)
}

// resultFields returns the only fields that a result with this schema gives a
// step, or nil if there may be others.
func resultFields(schema any) []string {
	s := object(schema)
	declared := object(s["properties"])
	others := s["additionalProperties"] != nil && s["additionalProperties"] != false
	isComposed := slices.ContainsFunc([]string{"allOf", "anyOf", "oneOf", "$ref", "patternProperties"}, func(key string) bool { return s[key] != nil })
	if len(declared) == 0 || others || isComposed {
		return nil
	}
	return append(slices.Sorted(maps.Keys(declared)), "text")
}
