package mcp

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/tool"
)

// What a server says of a tool is sent with every model call, so it is capped.
const (
	maxDescription = 2 << 10
	maxSchema      = 32 << 10
)

// describe returns all of a tool but the means to run it.
func describe(server string, config spec.Server, t *sdk.Tool) tools.Tool {
	name := "mcp__" + server + "__" + t.Name
	return tools.Tool{
		Spec: tool.Spec{
			Name:        name,
			Description: text.Ends(t.Description, maxDescription, 0),
			Args:        schema(t.InputSchema),
			Risk:        risk(config.Risk, t),
			Timeout:     config.Timeout,
		},
		Wire:   tools.WireName(name),
		Reach:  tools.Outside,
		Fields: resultFields(t.OutputSchema),
	}
}

// risk takes the user's word for what a tool does, or else the server's own hint.
func risk(rules map[string]tool.Risk, t *sdk.Tool) tool.Risk {
	if r := spec.RiskOf(rules, t.Name); r != tool.Unclassified {
		return r
	}
	if t.Annotations != nil && t.Annotations.ReadOnlyHint {
		return tool.Read
	}
	return tool.Unclassified
}

// schema returns a tool's schema in a form that providers accept, since one
// that they reject fails every request. That may loosen it, and the server
// still checks the original.
func schema(given any) json.RawMessage {
	root := map[string]any{}
	properties := map[string]any{}
	maps.Copy(root, object(given))
	for _, key := range []string{"allOf", "anyOf", "oneOf"} {
		branches, _ := root[key].([]any)
		for _, branch := range branches {
			for name, p := range object(resolved(root, branch)["properties"]) {
				if other, ok := properties[name]; ok {
					p = map[string]any{"anyOf": []any{other, p}}
				}
				properties[name] = p
			}
		}
	}
	maps.Copy(properties, object(root["properties"]))
	maps.DeleteFunc(root, func(key string, value any) bool {
		return value == nil || slices.Contains([]string{"allOf", "anyOf", "oneOf", "not", "enum"}, key)
	})
	root["type"] = "object"
	root["properties"] = properties
	dropForeignPatterns(root)
	if data, err := json.Marshal(root); err == nil && len(data) <= maxSchema {
		if _, err := expr.FromSchema(data); err == nil {
			return data
		}
	}
	return json.RawMessage(`{"type":"object","properties":{}}`)
}

// resolved returns a part of a schema, or the part that it refers to.
func resolved(root map[string]any, part any) map[string]any {
	ref, _ := object(part)["$ref"].(string)
	keys, isLocal := strings.CutPrefix(ref, "#/")
	if !isLocal {
		return object(part)
	}
	for key := range strings.SplitSeq(keys, "/") {
		root = object(root[key])
	}
	return root
}

// dropForeignPatterns deletes each pattern that Go cannot compile, such as one that looks ahead.
func dropForeignPatterns(part any) {
	if items, isList := part.([]any); isList {
		for _, item := range items {
			dropForeignPatterns(item)
		}
	}
	for key, value := range object(part) {
		if pattern, isText := value.(string); key != "pattern" || !isText {
			dropForeignPatterns(value)
		} else if _, err := regexp.Compile(pattern); err != nil {
			delete(object(part), key)
		}
	}
}

func object(v any) map[string]any {
	m, _ := v.(map[string]any)
	return m
}
