package openapi_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/convoke/convoke/internal/define/openapi"
	"github.com/convoke/convoke/internal/expr"
)

func load(text string) (*openapi.Document, error) {
	return openapi.Load("api.yaml", func(path string) (string, error) {
		if path != "api.yaml" {
			return "", fs.ErrNotExist
		}
		return text, nil
	})
}

func nothingGiven(string, string) bool { return false }

// firstTool returns the tool of a document's first operation.
func firstTool(t *testing.T, text string) (openapi.Tool, error) {
	t.Helper()
	doc, err := load(text)
	if err != nil {
		t.Fatal(err)
	}
	return doc.Operations[0].Tool(nothingGiven)
}

// posting returns a document whose one operation takes a body with this schema.
func posting(version, schema, components string) string {
	return fmt.Sprintf(`{openapi: %s, components: {schemas: {%s}}, paths: {/a: {post: {requestBody: {content: {application/json: {schema: %s}}}}}}}`, version, components, schema)
}

func sameJSON(t *testing.T, got []byte, want string) {
	t.Helper()
	var a, b any
	if json.Unmarshal(got, &a) != nil || json.Unmarshal([]byte(want), &b) != nil || !reflect.DeepEqual(a, b) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestASchemaBecomesPlainJSONSchema(t *testing.T) {
	const node = `Node: {required: [id, name], properties: {id: {type: string, readOnly: true}, name: {type: string, pattern: "(?!x)"}, next: {$ref: "#/components/schemas/Node"}}}`
	for _, c := range []struct{ name, version, schema, want string }{
		{"nullable", "3.0.3", `{type: string, nullable: true, enum: [a]}`, `{"type": ["string", "null"], "enum": ["a", null]}`},
		{"a choice with null", "3.1.0", `{anyOf: [{type: integer}, {type: "null"}]}`, `{"type": ["integer", "null"]}`},
		{"oneOf and const", "3.1.0", `{oneOf: [{const: a}, {type: array}]}`, `{"anyOf": [{"enum": ["a"]}, {"type": "array", "items": {}}]}`},
		{"mistakes that are mended", "3.0.3", `{properties: {a: {$ref: "#/components/schemas/Gone"}, b: {type: array, items: [{}], required: true}}}`,
			`{"type": "object", "properties": {"a": {}, "b": {"type": "array", "items": {}}}}`},
		{"an enum against its type", "3.0.3", `{type: string, enum: [1, 2]}`, `{"type": "string"}`},
		{"allOf, readOnly and recursion", "3.0.3", `{allOf: [{$ref: "#/components/schemas/Node"}, {properties: {name: {maxLength: 3}}}]}`,
			`{"type": "object", "required": ["name"], "properties": {"name": {"type": "string", "maxLength": 3},
			  "next": {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}, "next": {}}}}}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			tool, err := firstTool(t, posting(c.version, c.schema, node))
			if err != nil {
				t.Fatal(err)
			}
			sameJSON(t, tool.Args, `{"type": "object", "additionalProperties": false, "properties": {"body": `+c.want+`}}`)
		})
	}
}

func TestSchemasThatMultiplyAreCutToASize(t *testing.T) {
	var components []string
	for level := range 30 {
		next := fmt.Sprintf(`{$ref: "#/components/schemas/S%d"}`, (level+1)%30)
		components = append(components, fmt.Sprintf(`S%d: {properties: {a: %s, b: %[2]s, c: %[2]s, d: {oneOf: [%[2]s, %[2]s]}}}`, level, next))
	}
	tool, err := firstTool(t, posting("3.0.3", `{$ref: "#/components/schemas/S0"}`, strings.Join(components, ",")))
	if err != nil || len(tool.Args) > 32<<10 || len(tool.Args) < 1<<10 {
		t.Errorf("the schema has %d bytes, %v", len(tool.Args), err)
	}
}

const parameters = `
openapi: 3.0.3
paths:
  /a/{id}/{forgotten}:run?beta=true:
    parameters: [{name: id, in: path, schema: {type: string}}]
    get:
      parameters:
        - {name: id, in: path, schema: {type: integer}}
        - {name: id, in: query, schema: {type: string}}
        - {name: "page[size]", in: query, style: pipeDelimited, schema: {type: array}}
        - {name: paging, in: query, schema: {properties: {limit: {type: integer}}}}
        - {name: Authorization, in: header, required: true}
        - {name: X-Trace, in: header}
`

func TestEachParameterHasAnArgumentOfItsOwn(t *testing.T) {
	tool, err := firstTool(t, parameters)
	got := fmt.Sprint(tool.Path, tool.Query, tool.Headers, err)
	want := "[{/a/  } {id id } {/  } {forgotten forgotten } {:run  }] " +
		"[{beta=true  } {id id_2 } {page[size] page_size pipes} {limit limit }] [{X-Trace X-Trace }] <nil>"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestOperationsHavePlainNamesThatDiffer(t *testing.T) {
	doc, err := load(`{openapi: 3.1.0, paths: {"/a/{id}": {get: {}, put: {operationId: a.b}, post: {operationId: a/b}}}}`)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, op := range doc.Operations {
		names = append(names, op.Name)
	}
	if want := []string{"get_a_id", "a_b", "a_b_2"}; !slices.Equal(names, want) {
		t.Errorf("the names are %q, want %q", names, want)
	}
}

func TestAnUploadIsLeftOutOnlyIfItNeedsItsFile(t *testing.T) {
	const upload = `{swagger: "2.0", paths: {/a: {post: {consumes: [multipart/form-data], parameters: [
  {name: note, in: formData, type: string}, {name: scan, in: formData, type: file, required: %t}]}}}}`
	if _, err := firstTool(t, fmt.Sprintf(upload, true)); err == nil || !strings.Contains(err.Error(), `uploads the file "scan"`) {
		t.Errorf("the error is %v", err)
	}
	if tool, err := firstTool(t, fmt.Sprintf(upload, false)); err != nil || strings.Contains(string(tool.Args), "scan") || tool.BodyType != openapi.Multipart {
		t.Errorf("the tool is %s as %s, %v", tool.Args, tool.BodyType, err)
	}
}

func TestADocumentThatCannotBeUsedSaysWhy(t *testing.T) {
	for text, want := range map[string]string{
		`{"name": "a package"}`: `neither "openapi: 3.x" nor "swagger: 2.0"`,
		`{openapi: 3.1.0}`:      "no operations",
		posting("3.0.3", `{$ref: "https://example.invalid/a.json"}`, ""): "Convoke fetches nothing",
		posting("3.0.3", `{$ref: "#/nowhere/Nope"}`, ""):                 "nowhere",
	} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("for %s the error is %v, want %s", text, err, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(parameters)
	f.Add(posting("3.1.0", `{oneOf: [{$ref: "#/components/schemas/A"}, {type: [string, "null"]}]}`, `A: {allOf: [{$ref: "#/components/schemas/A"}]}`))
	f.Add(`{swagger: "2.0", paths: {/a: {post: {parameters: [{name: b, in: body, schema: {type: object}}]}}}}`)
	f.Fuzz(func(_ *testing.T, text string) {
		doc, err := load(text)
		if err != nil {
			return
		}
		for _, op := range doc.Operations {
			if tool, err := op.Tool(nothingGiven); err == nil {
				_, _ = expr.FromSchema(tool.Args) // one that is not valid is reported, and left out
			}
		}
	})
}

func TestJSONThatYAMLWouldMisreadIsReadAsJSON(t *testing.T) {
	for fields, want := range map[string]string{
		`"summary": "old", "summary": "new"`: "new",
		`"summary": "\ud83d\ude00 a\/b"`:     "😀 a/b",
		"\"summary\": \"a\u0085b\"":          "a\u0085b",
		"\"summary\": \"a\u007fb\"":          "a\u007fb",
		"\n\t\"summary\"\n:\t\"tabs\"\n":     "tabs",
	} {
		for _, version := range []string{`"openapi": "3.0.3"`, `"swagger": "2.0"`} {
			got, err := firstTool(t, `{`+version+`, "paths": {"/a": {"get": {`+fields+`}}}}`)
			if err != nil || got.Description != want+"\nGET /a" {
				t.Errorf("%s, %s: got %q, %v", version, fields, got.Description, err)
			}
		}
	}
}

func TestJSONTakesNoMoreMemoryThanYAML(t *testing.T) {
	paths := make([]string, 2000)
	for i := range paths {
		paths[i] = fmt.Sprintf(`"/a%d": {"get": {"parameters": [{"name": "id", "in": "query", "schema": {"type": "string"}}]}}`, i)
	}
	all := "{" + strings.Join(paths, ",") + "}"
	allocated := func(text string) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if _, err := load(text); err != nil {
			t.Fatal(err)
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	asYAML := allocated("openapi: 3.0.3\npaths: " + all)
	asJSON := allocated(`{"openapi": "3.0.3", "paths": ` + all + "}")
	if asJSON > asYAML*3/2 {
		t.Errorf("JSON took %d bytes, and YAML %d", asJSON, asYAML)
	}
}
