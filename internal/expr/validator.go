package expr

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// schemaAddress is the name under which the library is given a schema. Nothing is
// fetched from it. Under this host the library does not test a schema against its
// draft's metaschema, which is slow and refuses the mixed drafts that servers send.
const schemaAddress = "https://json-schema.org/contract"

// A validator is a schema as the library has compiled it.
type validator struct {
	schema *jsonschema.Schema
	// written is the schema as it was written, from which errors take their hints.
	written *node
	steps   stepLimit
}

func newValidator(root *node) (*validator, error) {
	named, _ := root.at("$schema").leaf.(string)
	t := translator{isOld: strings.Contains(named, "/draft-0"), ids: map[string]bool{}}
	translated := t.schema(root)
	if t.err != nil {
		return nil, fmt.Errorf("the schema is not valid: %w", t.err)
	}
	c := jsonschema.NewCompiler()
	c.UseLoader(nil) // or it would read files
	c.UseRegexpEngine(compilePattern)
	c.DefaultDraft(jsonschema.Draft2020)
	if t.isOld {
		c.DefaultDraft(jsonschema.Draft2019) // the last in which items may be a list
	}
	var parts []*jsonschema.Schema // only a vocabulary is shown every part
	c.AssertVocabs()
	c.RegisterVocabulary(&jsonschema.Vocabulary{
		URL: schemaAddress,
		Compile: func(at *jsonschema.CompilerContext, _ map[string]any) (none jsonschema.SchemaExt, _ error) {
			parts = append(parts, at.Enqueue(nil))
			return none, nil
		},
	})
	if err := c.AddResource(schemaAddress, translated); err != nil {
		return nil, err
	}
	compiled, err := c.Compile(schemaAddress)
	if _, leadsOut := errors.AsType[*jsonschema.LoadURLError](err); leadsOut {
		return nil, errors.New("the schema is not valid: a $ref may point only inside its own schema")
	}
	if err != nil {
		return nil, errors.New("the schema is not valid: " + strings.ReplaceAll(err.Error(), schemaAddress, ""))
	}
	for _, part := range parts {
		checkTagFirst(part.AnyOf)
		checkTagFirst(part.OneOf)
	}
	v := &validator{schema: compiled, written: root}
	for _, part := range parts {
		v.steps.count(part)
		if part.PropertyNames != nil {
			part.Extensions = append(part.Extensions, fieldNames{part.PropertyNames})
			part.PropertyNames = nil
		}
	}
	return v, nil
}

// fieldNames checks propertyNames in place of the library, which writes over the location of that error.
type fieldNames struct{ schema *jsonschema.Schema }

func (f fieldNames) Validate(at *jsonschema.ValidatorContext, v any) {
	fields, _ := v.(map[string]any)
	for name := range fields {
		if f.schema.Validate(name) != nil {
			at.AddError(&kind.PropertyNames{Property: name})
		}
	}
}

// A translator writes a schema as the library takes it. It keeps only the keywords
// that bind a value, and refuses one of the wrong form, which the library would ignore.
type translator struct {
	// isOld says that the schema names draft-07 or an earlier one.
	isOld bool
	// ids holds each $id so far.
	ids map[string]bool
	err error
}

func (t *translator) schema(n *node) any {
	if n.parts == nil {
		_, isFlag := n.leaf.(bool)
		t.require(isFlag || n.leaf == nil, describe(n.plain()), "an object")
		return n.leaf != false
	}
	if names, _ := n.at("type").words(); len(names) > 0 && !slices.ContainsFunc(names, isTypeName) {
		return false // the library would let any value pass
	}
	if not := n.at("not"); len(n.keys) == 1 && not.parts != nil && len(not.keys) == 0 {
		return false // some generators write it as {"not": {}}, which gives poorer errors
	}
	onlyRefers := t.isOld && n.at("$ref").leaf != nil
	out := make(map[string]any, len(n.keys))
	for _, key := range n.keys {
		part := n.parts[key]
		switch {
		case key == "const":
			out[key] = part.plain()
		case part.isNull(): // as Go writes an empty list or map
		case onlyRefers && !slices.Contains([]string{"$ref", "$defs", "definitions"}, key):
		default:
			if value := t.keyword(key, part); value != nil {
				out[key] = value
			}
		}
	}
	if id, ok := out["$id"].(string); ok {
		if t.ids[id] { // a part was copied with its $id, which the library would refuse
			delete(out, "$id")
		} else if t.isOld && strings.HasPrefix(id, "#") {
			out["$anchor"] = id[1:]
		}
		t.ids[id] = true
	}
	return out
}

// keyword returns the value of a keyword, or nil for one that only describes, such as format.
func (t *translator) keyword(key string, n *node) any {
	number, isNumber := n.number()
	_, isFlag := n.leaf.(bool)
	_, isText := n.leaf.(string)
	items, isList := n.leaf.([]*node)
	switch key {
	case "items", "additionalItems", "unevaluatedItems", "contains", "additionalProperties", "unevaluatedProperties",
		"propertyNames", "not", "if", "then", "else":
		if key == "items" && isList {
			return t.schemas(items)
		}
		return t.schema(n)
	case "allOf", "anyOf", "oneOf", "prefixItems":
		t.require(isList, key, "a list")
		return t.schemas(items)
	case "properties", "patternProperties", "$defs", "definitions", "dependencies", "dependentSchemas", "dependentRequired":
		return t.named(key, n)
	case "type", "required":
		_, areWords := n.words()
		t.require(areWords, key, "a string or a list of strings")
		return n.plainList()
	case "enum":
		t.require(isList || isText, key, "a list")
		return n.plainList()
	case "minLength", "maxLength", "minItems", "maxItems", "minContains", "maxContains", "minProperties", "maxProperties":
		t.require(isNumber, key, "a number")
		return int(min(number, math.MaxInt32))
	case "minimum", "maximum":
		t.require(isNumber, key, "a number")
	case "exclusiveMinimum", "exclusiveMaximum": // in draft-04 they say whether minimum and maximum are exclusive
		t.require(isNumber || isFlag, key, "a number")
	case "multipleOf":
		t.require(number > 0, key, "a number above 0")
	case "uniqueItems":
		t.require(isFlag, key, "true or false")
	case "pattern", "$ref", "$id", "$anchor", "$dynamicRef", "$dynamicAnchor":
		t.require(isText, key, "a string")
	default:
		return nil
	}
	return n.leaf
}

func (t *translator) schemas(items []*node) []any {
	out := make([]any, len(items))
	for i, item := range items {
		out[i] = t.schema(item)
	}
	return out
}

// named reads a keyword that has a schema for each name. A dependency may have a list of fields instead.
func (t *translator) named(key string, n *node) map[string]any {
	t.require(n.parts != nil, key, "an object")
	out := make(map[string]any, len(n.keys))
	for _, name := range n.keys {
		part := n.parts[name]
		if _, isList := part.leaf.([]*node); isList && strings.HasPrefix(key, "dependen") {
			out[name] = part.plain()
		} else {
			out[name] = t.schema(part)
		}
	}
	return out
}

func (t *translator) require(holds bool, what, form string) {
	if !holds && t.err == nil {
		t.err = fmt.Errorf("%s must be %s", what, form)
	}
}

// patternEscape matches a surrogate pair, \uXXXX, \u{X} or any other escape, so that \\u is not taken for one.
var patternEscape = regexp.MustCompile(`\\u((?i:d[89ab][0-9a-f]{2}))\\u((?i:d[c-f][0-9a-f]{2}))|\\u([[:xdigit:]]{4})|\\u\{([[:xdigit:]]+)\}|\\.`)

// compilePattern compiles a schema's pattern, in which a character may be written as in JavaScript.
func compilePattern(pattern string) (jsonschema.Regexp, error) {
	return regexp.Compile(patternEscape.ReplaceAllStringFunc(pattern, func(escape string) string {
		digits := patternEscape.FindStringSubmatch(escape)
		if digits[1] != "" {
			high, _ := strconv.ParseInt(digits[1], 16, 32)
			low, _ := strconv.ParseInt(digits[2], 16, 32)
			return string(utf16.DecodeRune(rune(high), rune(low)))
		}
		if code := digits[3] + digits[4]; code != "" {
			return `\x{` + code + `}`
		}
		return escape
	}))
}
