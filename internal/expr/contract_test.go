package expr

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
)

func fromYAML(t testing.TB, source string) (v any) {
	t.Helper()
	if err := yaml.UnmarshalWithOptions([]byte(source), &v, yaml.UseOrderedMap()); err != nil {
		t.Fatal(err)
	}
	return v
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func value(source string) any { return must(Decode([]byte(source))) }

// outcome writes a result as JSON, or an error as its text.
func outcome(v any, err error) string {
	if err != nil {
		return err.Error()
	}
	return encode(v)
}

const ticket = `
kind: bug | question
title: string
steps: [string, 2]
"score?": number
"urgent?": boolean
"links?": [{id: integer, "note?": any}]
`

func TestDecodeKeepsWholeNumbersExact(t *testing.T) {
	if got, want := value(`[9007199254740993, 2.0, 2.5]`), []any{int64(9007199254740993), int64(2), 2.5}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
	for _, bad := range []string{"", "1 2", "{}}", "1e999", "0." + strings.Repeat("1", 2e6), strings.Repeat("[", 1e5)} {
		if _, err := Decode([]byte(bad)); err == nil {
			t.Errorf("%.20q was read", bad)
		}
	}
}

func TestASchemaKeepsTheOrderOfItsFields(t *testing.T) {
	c := must(ParseContract(fromYAML(t, `{z: a|b, y: string, "x?": [any, 3], a: string}`)))
	want := `{"type":"object","properties":{"z":{"type":"string","enum":["a","b"]},"y":{"type":"string"},` +
		`"x":{"type":"array","items":{},"maxItems":3},"a":{"type":"string"}},"required":["z","y","a"],"additionalProperties":false}`
	if got := string(c.Schema()); got != want {
		t.Errorf("got %s", got)
	}
	if got := must(FromSchema(c.Schema())).FirstString(); got != "y" {
		t.Errorf("the first string is %q", got)
	}
	if review, rulings := Builtin("review").Type().String(), Builtin("rulings").Type().String(); !strings.HasPrefix(review, "{findings") ||
		!strings.Contains(rulings, "reason: string, ruling:") {
		t.Errorf("a judgement precedes its evidence in %s or %s", review, rulings)
	}
}

func TestValidateNamesThePathBeforeAndAfterStorage(t *testing.T) {
	fresh, stored := must(ParseContract(fromYAML(t, ticket))), new(Contract)
	if err := json.Unmarshal(must(json.Marshal(fresh)), stored); err != nil {
		t.Fatal(err)
	}
	const base = `{"kind":"bug","title":"t","steps":[],`
	for in, want := range map[string]string{
		base + `"score":null,"links":[{"id":1,"note":null}]}`: `{"kind":"bug","links":[{"id":1}],"steps":[],"title":"t"}`,
		base + `"score":1}`:             `{"kind":"bug","score":1,"steps":[],"title":"t"}`,
		base + `"links":[{"id":1.5}]}`:  `links[0].id: must be an integer, not 1.5`,
		base + `"kind":"Bug"}`:          `kind: cannot be "Bug". It can be bug, question. Did you mean "bug"?`,
		base + `"steps":["a","b","c"]}`: `steps: has 3 items, and may have at most 2`,
		base + `"scoer":1}`:             `unknown field "scoer". The fields are kind, title, steps, score, urgent, links. Did you mean "score"?`,
		`{"kind":"bug","title":null}`:   "title: must be a string, not null\nthe field \"steps\" ([string]) is missing",
		`[]`:                            `must be an object, not a list`,
	} {
		for _, c := range []*Contract{fresh, stored} {
			v := value(in)
			if got := outcome(c.Validate(v)); got != want || !reflect.DeepEqual(v, value(in)) {
				t.Errorf("%s\n got %s\nwant %s", in, got, want)
			}
		}
	}
}

func TestAFullSchemaIsEnforced(t *testing.T) {
	c := must(FromSchema([]byte("\ufeff" + `{"type":"object","properties":{"n":{"type":"integer","minimum":1},"clear":{"type":["string","null"]},
		"tree":{"$ref":"#/$defs/t"}},"$defs":{"t":{"type":"object","properties":{"name":{"type":"string"},"kid":{"$ref":"#/$defs/t"}}}}}`)))
	for in, want := range map[string]string{
		`{"n":null,"clear":null,"extra":1,"tree":{"name":null}}`: `{"clear":null,"extra":1,"tree":{}}`,
		`{"n":0}`:                     `n: must be at least 1, not 0`,
		`{"tree":{"kid":{"name":1}}}`: `tree.kid.name: must be a string, not 1`,
	} {
		if got := outcome(c.Validate(value(in))); !strings.Contains(got, want) {
			t.Errorf("%s: got %s", in, got)
		}
	}
	for _, bad := range []string{`{"$ref":"http://127.0.0.1:1/s.json"}`, `{"$ref":"other.json"}`, `{"$ref":"#/none"}`, `{"type":"text"}`,
		`[]`, `{`, `{"pattern":"("}`, `{"$ref":"file:///s.json"}`, `{"multipleOf":0}`, `{"minimum":"3"}`, `{"required":true}`,
		`{"properties":{"a":"string"}}`, `{"anyOf":{}}`, strings.Repeat(`{"not":`, 500) + "{}" + strings.Repeat("}", 500)} {
		if _, err := FromSchema([]byte(bad)); err == nil {
			t.Errorf("%.40s was accepted", bad)
		}
	}
}

func TestASchemaOfPricesAndOptionalValuesTakesWhatItSays(t *testing.T) {
	c := must(FromSchema([]byte(`{"type":"object","properties":{"lines":{"type":"array","items":{"$ref":"#/$defs/price"}},
		"tip":{"anyOf":[{"type":"number","multipleOf":0.01},{"type":"null"}]},
		"extra":{"anyOf":[{"type":"object","additionalProperties":{"$ref":"#/$defs/price"}},{"type":"null"}]},
		"a":{"oneOf":[{"type":"string"},{"type":"null"}]},"b":{"enum":["x",null]}},"$defs":{"price":{"type":"number","multipleOf":0.01}}}`)))
	for in, want := range map[string]string{
		`{"lines":[19.99,0.07,3],"tip":0.07}`: `{"lines":[19.99,0.07,3],"tip":0.07}`,
		`{"lines":[19.995]}`:                  `lines[0]: must be a multiple of 0.01`,
		`{"extra":{"a":19.99,"b":1.2345}}`:    `extra.b: must be a multiple of 0.01`,
		`{"tip":0.001}`:                       `tip: must be a multiple of 0.01`,
		`{"a":null,"b":null,"tip":null}`:      `{"a":null,"b":null,"tip":null}`,
	} {
		if got := outcome(c.Validate(value(in))); !strings.Contains(got, want) {
			t.Errorf("%s: got %s", in, got)
		}
	}
}

func TestAMultipleIsStillCheckedWhereTheSchemaHasChoices(t *testing.T) {
	for _, schema := range []string{
		`{"properties":{"b":{"anyOf":[{"multipleOf":0.01},{"type":"integer"}]}}}`,
		`{"properties":{"a":{"multipleOf":0.01},"b":{"$ref":"#/$defs/a"}},"$defs":{"a":{"$ref":"#/properties/a"}}}`,
		`{"patternProperties":{"b":{"$ref":"#/$defs/a"}},"$defs":{"a":{"multipleOf":0.01}}}`,
	} {
		c := must(FromSchema([]byte(schema)))
		if _, err := c.Validate(value(`{"b":1.2345}`)); err == nil {
			t.Errorf("%s took 1.2345", schema)
		}
		if _, err := c.Validate(value(`{"b":19.99}`)); err != nil {
			t.Errorf("%s refused 19.99: %v", schema, err)
		}
	}
}

func TestASchemaOfAnyDraftIsEnforced(t *testing.T) {
	for _, draft := range []string{"http://json-schema.org/draft-04/schema#", "http://json-schema.org/draft-07/schema",
		"https://json-schema.org/draft/2019-09/schema", "https://json-schema.org/draft/2020-12/schema#", "http://json-schema.org/schema#"} {
		c := must(FromSchema([]byte(`{"$schema":"` + draft + `","type":"object","properties":{"n":{"type":"integer","minimum":1}}}`)))
		if good, bad := outcome(c.Validate(value(`{"n":1}`))), outcome(c.Validate(value(`{"n":0}`))); good != `{"n":1}` || bad != "n: must be at least 1, not 0" {
			t.Errorf("%s: got %s and %s", draft, good, bad)
		}
	}
}

func TestSchemasAreReadAsServersWriteThem(t *testing.T) {
	const old = `"$schema":"http://json-schema.org/draft-04/schema#",`
	for _, c := range []struct{ schema, good, bad string }{
		{old + `"minimum":0,"exclusiveMinimum":true`, `0.1`, `0`},
		{old + `"maximum":1,"exclusiveMaximum":false`, `1`, `2`},
		{old + `"exclusiveMinimum":0`, `0.1`, `0`},
		{`"minimum":0,"exclusiveMinimum":true`, `1`, `1.0000000000000001e-9999999`},
		{old + `"items":[{"type":"string"}],"additionalItems":false`, `["a"]`, `["a",1]`},
		{old + `"$ref":"#/$defs/a","maximum":1,"$defs":{"a":{"maximum":5,"exclusiveMaximum":true}}`, `4`, `5`},
		{old + `"items":{"$ref":"#a"},"definitions":{"b":{"$id":"#a","type":"string"}}`, `["a"]`, `[1]`},
		{old + `"type":"string","format":"date-time"`, `"tomorrow"`, `1`},
		{`"pattern":"^[\\u4e00-\\u9FA5]+$"`, `"中文"`, `"u4e00"`},
		{`"pattern":"^\\uD83D\\uDE00\\u{1F601}\\u002e$"`, `"😀😁."`, `"😀😁x"`},
		{`"pattern":"^\\\\u0041$"`, `"\\u0041"`, `"A"`},
		{`"patternProperties":{"^\\u0061":false}`, `{"b":1}`, `{"a":1}`},
		{`"type":"object","properties":null,"required":null,"description":1,"examples":{}`, `{}`, `1`},
		{`"type":"object","required":"format","properties":{"format":{"const":{"title":null}}}`, `{"format":{"title":null}}`, `{}`},
		{`"type":"string","maxLength":9223372036854775808`, `"a"`, `1`},
		{`"minimum":1234567890123456789`, `1234567890123456789`, `1234567890123456788`},
		{`"enum":[1152921504606846976,1234567890123456789]`, `1152921504606846976`, `1234567890123456788`},
		{old + `"properties":{"a":{"$id":"#/properties/a"},"b":{"$id":"#/properties/a","type":"string"}}`, `{"b":""}`, `{"b":1}`},
		{`"properties":{"a":{"$id":"Name"},"b":{"$id":"Name","type":"string"}}`, `{"b":""}`, `{"b":1}`},
		{`"anyOf":[{"type":"text"},{"type":"integer"}]`, `18446744073709551617`, `"a"`},
	} {
		contract, err := FromSchema([]byte("{" + c.schema + "}"))
		if err == nil {
			_, err = contract.Validate(value(c.good))
		}
		if err != nil {
			t.Errorf("%s with %s: %v", c.schema, c.good, err)
		} else if _, err := contract.Validate(value(c.bad)); err == nil {
			t.Errorf("%s took %s", c.schema, c.bad)
		}
	}
}

func TestTheFaultsUnderAnySchemaHaveOneVoiceAndOneOrder(t *testing.T) {
	c := must(FromSchema([]byte(`{"type":"object","properties":{
		"to":{"anyOf":[{"$ref":"#/$defs/a b"},{"type":"null"}]},
		"id":{"oneOf":[{"type":"string","pattern":"^a"},{"type":"integer"}]},
		"pay":{"anyOf":[{"required":["card"]},{"required":["iban"]}]},
		"level":{"enum":[1,2]},
		"tags":{"type":"array","items":{"maxLength":1},"uniqueItems":true},
		"only":{"properties":{"name":{}},"additionalProperties":{"not":{}}},
		"envs":{"type":"array","items":{"$ref":"#/properties/env"}},
		"env":{"propertyNames":{"maxLength":1}}},
		"$defs":{"a b":{"type":"object","properties":{"street":{"type":"string"},"city":{"type":"string"}},
			"required":["city"],"additionalProperties":false}}}`)))
	tooLong := func(i string) string { return "tags[" + i + "]: has 2 characters, and may have at most 1" }
	for in, want := range map[string][]string{
		`{"to":{"ctiy":""}}`: {`to: the field "city" (string) is missing`, `to: unknown field "ctiy". The fields are street, city. Did you mean "city"?`},
		`{"id":true,"to":1}`: {`to: must be an object, not 1`, `id: must be a string or an integer, not true`},
		`{"id":"b"}`:         {`id: must match ^a, and "b" does not`},
		`{"pay":{}}`:         {`pay: fits none of its choices. Mend one of these: the field "card" (any) is missing; or the field "iban" (any) is missing.`},
		`{"level":3}`:        {`level: cannot be 3. It can be 1, 2.`},
		`{"level":"1"}`:      {`level: cannot be "1". Write it without quotes.`},
		`{"only":{"nam":1}}`: {`only: unknown field "nam". The fields are name. Did you mean "name"?`},
		`{"env":{"ab":1}}`:   {`env: no field can be named "ab"`},
		`{"envs":[{"ab":1},{},{"cd":1}],"level":3}`: {
			`level: cannot be 3. It can be 1, 2.`, `envs[0]: no field can be named "ab"`, `envs[2]: no field can be named "cd"`,
		},
		`{"tags":[0,1,"aa",3,4,5,6,7,8,"bb","cc","dd","ee",0]}`: {
			"tags: items at 0 and 13 are equal", tooLong("2"), tooLong("9"), tooLong("10"), tooLong("11"),
		},
	} {
		for range 20 {
			if got := outcome(c.Validate(value(in))); got != strings.Join(want, "\n") {
				t.Fatalf("%s: got %s", in, got)
			}
		}
	}
}

// Without a look at the tag, each level of this tree would triple the work.
func TestATreeOfTaggedChoicesIsReadOnce(t *testing.T) {
	const args = `"args":{"type":"array","items":{"$ref":"#"}}`
	for _, union := range []string{"oneOf", "anyOf"} {
		c := must(FromSchema([]byte(`{"` + union + `":[{"$ref":"#/$defs/and"},{"type":"null"},
			{"allOf":[{"properties":{` + args + `}},{"properties":{"op":{"$ref":"#/$defs/op"}},"required":["op"]}]},
			{"properties":{` + args + `,"op":{"const":"not"},"mode":{"enum":["a"]},"also":{"$ref":"#/$defs/and"}},"required":["op"]}],
			"$defs":{"op":{"enum":["or","xor"]},"and":{"properties":{` + args + `,"op":{"const":"and"},"mode":{"enum":["b"]}},"required":["op"]}}}`)))
		const depth = 40
		place := strings.Repeat("args[0].", depth)
		for leaf, want := range map[string]string{
			`{"op":"xor"}`:                    `{"args":[`,
			`{"op":"not","mode":"b"}`:         place + `mode: cannot be "b". It can be a.`,
			`{"op":"nott"}`:                   place + `op: cannot be "nott". It can be and, or, xor, not. Did you mean "not"?`,
			`{"op":1}`:                        place + `op: cannot be 1. It can be and, or, xor, not.`,
			`{}`:                              place[:len(place)-1] + `: the field "op" is missing. It can be and, or, xor, not.`,
			`{"op":"not","also":{"op":"or"}}`: place + `also.op: cannot be "or". It can be and.`,
		} {
			tree := strings.Repeat(`{"op":"not","args":[`, depth) + leaf + strings.Repeat("]}", depth)
			if got := outcome(c.Validate(value(tree))); !strings.HasPrefix(got, want) {
				t.Errorf("%s, %s: got %s", union, leaf, got)
			}
		}
	}
}

func TestTheCheckOfATreeOfUntaggedChoicesEnds(t *testing.T) {
	const (
		args    = `"properties":{"args":{"type":"array","items":{"$ref":"#/$defs/tree"}}}`
		choices = `[{` + args + `,"required":["a"]},{` + args + `,"required":["b"]}]`
		tree    = `{"$ref":"#/$defs/tree"}`
		refusal = "the value takes too many steps to check"
	)
	nest := func(depth int, leaf string) any {
		return value(strings.Repeat(`{"b":1,"args":[`, depth) + leaf + strings.Repeat("]}", depth))
	}
	for _, union := range []string{"oneOf", "anyOf"} {
		defs := `"$defs":{"tree":{"` + union + `":` + choices + `}}`
		c := must(FromSchema([]byte(`{"allOf":[` + tree + `],` + defs + `}`)))
		negated := must(FromSchema([]byte(`{"not":{"allOf":[` + tree + `]},` + strings.ReplaceAll(defs, `"required":["a"]`, `"not":{}`) + `}`)))
		for _, check := range []struct {
			contract *Contract
			value    any
			want     string
		}{
			{c, nest(40, `{"b":1}`), refusal},
			{c, nest(1000, `{}`), refusal},
			{negated, nest(40, `{"b":1}`), refusal},
			{c, nest(12, `{"b":1}`), `{"args":[`},
			{c, nest(12, `{}`), "fits none of its choices"},
			{c, nest(1, strings.Repeat(`{"b":1},`, 50_000)+`{"a":1}`), `{"args":[`},
		} {
			if got := outcome(check.contract.Validate(check.value)); !strings.HasPrefix(got, check.want) {
				t.Errorf("%s: got %.200s, want %s", union, got, check.want)
			}
		}
	}
}

func TestTypedNullIsTheValueOfAFieldThatAllowsIt(t *testing.T) {
	c := must(FromSchema([]byte(`{"type":"object","properties":{"a":{"type":["integer","null"]},"b":{"type":"integer"},
		"c":{"type":"array","items":{"anyOf":[{"type":"string","enum":["x"]},{"type":"null"}]}}}}`)))
	got := []string{outcome(c.Coerce("a", "null")), outcome(c.Coerce("b", "null")), outcome(c.Coerce("c", `["x",null]`))}
	if want := []string{"null", "b: must be an integer, not null", `["x",null]`}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAValueIsEncodedInItsContractsOrder(t *testing.T) {
	c := must(FromSchema([]byte(`{"type":"object","properties":{"z":{},"gone":{},"list":{"type":"array","items":{"type":"object","properties":{"y":{},"x":{}}}}}}`)))
	v := value(`{"b":1,"a":"<&>","list":[{"x":1,"y":2},null],"z":{"d":[],"c":{}}}`)
	if got, want := string(c.Encode(v)), `{"z":{"c":{},"d":[]},"list":[{"y":2,"x":1},null],"a":"<&>","b":1}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := string((*Contract)(nil).Encode(v)); got != encode(v) {
		t.Errorf("without a contract, got %s", got)
	}
}

func TestEveryFaultOfAContractHasItsPath(t *testing.T) {
	_, err := ParseContract(fromYAML(t, `{"a?": {b: [strng]}, c: [string, 0], d: "string?", e: a||b, f: null, "f?": any, g: string|null}`))
	problems, _ := errors.AsType[Problems](err)
	var paths []string
	for _, p := range problems {
		paths = append(paths, p.Path.String())
	}
	if got := strings.Join(paths, " "); got != "a?.b[0] c[1] d e f f? g" || !strings.Contains(problems[0].Hint, `Did you mean "string"?`) {
		t.Errorf("got %v", err)
	}
}

func TestTypedTextBecomesItsFieldsType(t *testing.T) {
	c := must(ParseContract(fromYAML(t, ticket)))
	for in, want := range map[string]string{
		"title=007": `"007"`, "score= 1.5": "1.5", "urgent=True": "true", "steps=a, b": `["a, b"]`, `steps=["a","b"]`: `["a","b"]`,
		"score=high": `score: must be a number, not "high"`, "titel=x": `Did you mean "title"?`,
	} {
		field, text, _ := strings.Cut(in, "=")
		if got := outcome(c.Coerce(field, text)); !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %s", in, got)
		}
	}
}

func TestDigitsStayTextInAnOptionalStringOfASchema(t *testing.T) {
	c := must(FromSchema([]byte(`{"type": "object", "properties": {"zip": {"anyOf": [{"type": "string"}, {"type": "null"}]}}}`)))
	if got := outcome(c.Coerce("zip", "94107")); got != `"94107"` {
		t.Errorf("got %s", got)
	}
	if _, err := c.Validate(map[string]any{"zip": nil}); err != nil {
		t.Error(err)
	}
}

func TestAliasBombsAndDeepValuesAreRefused(t *testing.T) {
	var wide, deep any = "string", "string"
	for i := range 100 {
		if deep = map[string]any{"a": deep}; i < 40 {
			wide = map[string]any{"a": wide, "b": wide}
		}
	}
	for want, v := range map[string]any{"more than 50000 parts": wide, "more than 64 deep": deep} {
		for _, got := range []string{outcome(ParseContract(v)), outcome(ParseTemplate(v))} {
			if strings.Count(got, want) != 1 {
				t.Errorf("got %.100s", got)
			}
		}
	}
}

func FuzzContract(f *testing.F) {
	f.Add(`{"a?":["x|y",2],"b":{"c":"number"}}`, `{"a":null,"b":{"c":1}}`)
	f.Add(`{"type":"object","properties":{"a":{"$ref":"#"}},"anyOf":[{"required":["a"]}]}`, `{"a":{}}`)
	f.Add(`{"type":"array","items":{"type":["object","null"],"properties":{"b":{"enum":[1,"x"]},"a":{"pattern":"^a"}}},"maxItems":2}`, `[{"a":"a","b":1.0},null]`)
	f.Add(`{"items":{"oneOf":[{"propertyNames":{"const":"a"}},{"multipleOf":0.5,"not":{"$ref":"#/items"}}]},"contains":false}`, `[{"b":1},0.3]`)
	f.Fuzz(func(t *testing.T, source, data string) {
		v, _ := Decode([]byte(data))
		if c, err := FromSchema([]byte(source)); err == nil {
			_, _ = c.Validate(v) // must not panic
			if got := outcome(Decode(c.Encode(v))); got != encode(v) {
				t.Errorf("%s is encoded as %s", encode(v), got)
			}
		}
		short, _ := Decode([]byte(source))
		if c, err := ParseContract(short); err == nil {
			if fresh, stored := outcome(c.Validate(v)), outcome(must(FromSchema(c.Schema())).Validate(v)); fresh != stored {
				t.Errorf("%s, but from its schema %s", fresh, stored)
			}
		}
	})
}

func BenchmarkValidate(b *testing.B) {
	c, v := Builtin("review"), value(`{"verdict":"pass","findings":[{"severity":"P1","line":3,"issue":"i","fix":"f"}]}`)
	for b.Loop() {
		must(c.Validate(v))
	}
}
