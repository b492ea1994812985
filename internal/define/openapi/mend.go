package openapi

import (
	"strings"

	"go.yaml.in/yaml/v4"
)

// mend returns a document without three mistakes that published ones have, and
// for any of which the parser would refuse every operation. Each only costs a
// schema some of its strictness:
//
//   - "items" is a list.
//   - A property says "required: true", as if it were a parameter.
//   - A $ref names a schema that the document lacks.
func mend(data []byte) []byte {
	var root map[string]any
	if yaml.Unmarshal(markStart(data), &root) != nil {
		return data
	}
	components, _ := root["components"].(map[string]any)
	m := mender{"#/definitions/": root["definitions"], "#/components/schemas/": components["schemas"]}
	m.walk(root)
	mended, err := yaml.Marshal(root)
	if err != nil {
		return data
	}
	return mended
}

// A mender holds a document's schemas, by the start of a $ref to one of them.
type mender map[string]any

func (m mender) walk(node any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			m.walk(item)
		}
	case map[any]any: // as are responses whose statuses have no quotes
		for _, item := range node {
			m.walk(item)
		}
	case map[string]any:
		m.mendSchema(node)
		for _, item := range node {
			m.walk(item)
		}
	}
}

func (m mender) mendSchema(schema map[string]any) {
	if _, isList := schema["items"].([]any); isList {
		schema["items"] = map[string]any{}
	}
	properties, _ := schema["properties"].(map[string]any)
	for _, property := range properties {
		property, _ := property.(map[string]any)
		if _, isFlag := property["required"].(bool); isFlag {
			delete(property, "required")
		}
	}
	ref, _ := schema["$ref"].(string)
	for start, schemas := range m {
		schemas, _ := schemas.(map[string]any)
		if name, ok := strings.CutPrefix(ref, start); ok && !strings.ContainsAny(name, "/~%") && schemas[name] == nil {
			delete(schema, "$ref")
		}
	}
}
