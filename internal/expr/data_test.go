package expr

import (
	"strings"
	"testing"
	"time"
)

const (
	cleanCSV = "id,name,amount\n1,\"Müller, Bo\",7.25\n2,Cy,100\n"
	typedCSV = `csv.decode(text, {"id": "integer", "name": "string", "amount": "number", "note?": "string"})`
)

func evalOn(source, text string) string {
	return outcome(must(Condition(source)).Eval(map[string]any{"text": text}))
}

func TestACSVGivesTheSameRowsHoweverItWasSaved(t *testing.T) {
	const typed = `[{"amount":7.25,"id":1,"name":"Müller, Bo"},{"amount":100,"id":2,"name":"Cy"}]`
	const plain = `[{"amount":"7.25","id":"1","name":"Müller, Bo"},{"amount":"100","id":"2","name":"Cy"}]`
	for name, text := range map[string]string{
		"clean":          cleanCSV,
		"BOM and CRLF":   "\ufeff" + strings.ReplaceAll(cleanCSV, "\n", "\r\n"),
		"CR":             strings.ReplaceAll(cleanCSV, "\n", "\r"),
		"semicolons":     "id;name;amount\n1;Müller, Bo;7.25\n2;Cy;100",
		"tabs":           "id\tname\tamount\n1\tMüller, Bo\t7.25\n2\tCy\t100\n",
		"sep line":       "sep=|\nid|name|amount\n1|Müller, Bo|7.25\n2|Cy|100\n",
		"empty cells":    "\nid,name,amount,\n1,\"Müller, Bo\",7.25,\n,,,\n  \n2,Cy,100\n,,,\n",
		"spaces":         "id , name, amount\n1, \"Müller,\u00a0Bo\", 7.25 \n2, Cy ,100\n",
		"accents, apart": strings.ReplaceAll(cleanCSV, "ü", "u\u0308"),
	} {
		if got := evalOn(typedCSV, text); got != typed {
			t.Errorf("%s, with columns: %s", name, got)
		}
		if got := evalOn("csv.decode(text)", text); got != plain {
			t.Errorf("%s: %s", name, got)
		}
	}
	if got := evalOn(typedCSV, ",AMOUNT,Name,ID,Note\n0,7.25,\"Müller, Bo\",1,\n1,100,Cy,2,\n"); got != typed {
		t.Errorf("another header: %s", got)
	}
}

func TestACSVThatCouldBeMisreadNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                           "is empty",
		"Orders,,\n" + cleanCSV:      `line 1 has no column "amount", only Orders. The header must come first`,
		cleanCSV + "3,Lee, Ann,5\n":  "line 4 has 4 fields, and the header in line 1 has 3",
		cleanCSV + "3,Lee":           "line 4 has 2 fields",
		cleanCSV + "3,\"Lee,5\n":     "line 4",
		cleanCSV + "Total,,107.25\n": "line 4 starts with \"Total\", so it holds totals",
		cleanCSV + ",Summe (EUR),107.25\n,Printed today,\n": "so it holds totals",
		cleanCSV + "3,Sumit,107.25\n":                       `"name":"Sumit"`,
		cleanCSV + "3,Total Energies,5\n":                   `"name":"Total Energies"`,
		"id,name,amount,\n1,Bo,1,200\n":                     "line 2 has 4 fields",
		"id\tname\tamount\n1\tBo\t1.200\n":                  "may mark thousands or decimals",
		cleanCSV + "3,Lee,\n":                               `line 4, column "amount": the cell is empty`,
		cleanCSV + "3,Lee,\"1,200\"\n":                      `line 4, column "amount": must be a number, not "1,200"`,
		cleanCSV + "3.5,Lee,1\n":                            `line 4, column "id": must be an integer`,
		cleanCSV + "1.23457E+15,Lee,1\n":                    `line 4, column "id": 1.23457E+15 may have lost digits`,
		cleanCSV + "1e+05,Lee,1\n":                          `"id":100000`,
		"id;name;amount\n1;Bo;1.200\n":                      "may mark thousands or decimals",
		"id,name,amount,Amount\n1,Bo,1,2\n":                 `two columns are named "amount"`,
	} {
		if got := evalOn(typedCSV, text); !strings.Contains(got, want) {
			t.Errorf("%q: %s", text, got)
		}
	}
	for text, want := range map[string]string{"Orders,,\n" + cleanCSV: "column 2 has values but no name", "a,a\n1,2\n": "two columns"} {
		if got := evalOn("csv.decode(text)", text); !strings.Contains(got, want) {
			t.Errorf("%q: %s", text, got)
		}
	}
}

func TestACSVPastTheCostLimitIsNotReadToItsEnd(t *testing.T) {
	// The open quote at the end is reported only if it is reached.
	text := "id,name,amount\n" + strings.Repeat("1,Bo,2\n", 260_000) + `3,"Lee`
	for source, want := range map[string]string{
		"csv.decode(text)":                    "line 250002: the CSV has more than a million",
		typedCSV:                              "line 250002: the CSV has more than a million",
		`csv.decode(text, {"id": "integer"})`: "cannot be read",
	} {
		if got := evalOn(source, text); !strings.Contains(got, want) {
			t.Errorf("%s: %.200s", source, got)
		}
	}
	if got := evalOn("csv.decode(text)", "id\n"+strings.Repeat(",", maxCost+1)); !strings.Contains(got, "line 2 has more than a million") {
		t.Errorf("a line of commas gave %.200s", got)
	}
}

func TestCheckKnowsTheColumnsOfACSV(t *testing.T) {
	for source, want := range map[string]string{
		"sum(" + typedCSV + ".map(r, r.amount)) > 5":  "",
		"csv.decode(text)[0].anything":                "",
		typedCSV + ".map(r, r.amuont)":                `Did you mean "amount"?`,
		`csv.decode(text, {"amount": "numbre"})`:      `Did you mean "number"?`,
		`sum(csv.decode(text, {"a": "string"})[0].a)`: "sum does not take (string)",
	} {
		_, problems := must(Condition(source)).Check(map[string]*Type{"text": String()})
		if got := Problems(problems).Error(); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: %s", source, got)
		}
	}
}

func TestJSONSumsAndTimes(t *testing.T) {
	vars := map[string]any{
		"text": "\ufeff" + `{"id": 18446744073709551617, "prices": [0.1, 0.2]}`,
		"run":  map[string]any{"started": time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)},
	}
	for source, want := range map[string]string{
		`json.decode(text).id`:                                  `18446744073709551617`,
		`sum(json.decode(text).prices)`:                         `0.3`,
		`[[1, 2.5, 0.5].sum(), sum([])]`:                        `[4,0]`,
		`[20, 19.99].sort()`:                                    `[19.99,20]`,
		`[{"a": 20}, {"a": 19.99}].sortBy(r, r.a)[0].a`:         `19.99`,
		`lists.range(math.ceil(3 / 2))`:                         `[0,1]`,
		`[math.round(2.6) % 2, 4 % 2.0, 5.5 % 2, 19.99 % 0.01]`: `[1,0,1.5,0]`,
		`string(1234567.5) + string(2) + string(true)`:          `"1234567.52true"`,
		`sum([1, "2"])`:                                         `sum takes numbers, and item 1 is "2"`,
		`sum([9223372036854775807, 1])`:                         `too large`,
		`json.decode("Sorry, no")`:                              `this is not JSON`,
		`run.started - duration("24h")`:                         `"2026-01-30T09:00:00Z"`,
		`timestamp("2026-01-01T00:00:00Z") < run.started`:       `true`,
	} {
		if got := outcome(must(Condition(source)).Eval(vars)); got != want && (!strings.HasPrefix(got, "${{") || !strings.Contains(got, want)) {
			t.Errorf("%s: %s", source, got)
		}
	}
}

func TestAmountsAreComputedInDecimal(t *testing.T) {
	for source, want := range map[string]string{
		`1234567.89 - 1234567.80`:                        `0.09`,
		`100.30 - 100.10 - 0.2 == 0`:                     `true`,
		`[0.1 + 0.2, 100.10 - 100, 0.3 / 0.1, -1.1 * 3]`: `[0.3,0.1,3,-3.3]`,
		`int(19.99 * 100)`:                               `1999`,
		`math.round(1.005 * 100) / 100`:                  `1.01`,
		`[1 / 3 * 3, 1 / 3 + 2 / 3, 100 / 3 * 3]`:        `[1,1,100]`,
		`[0.5 - 0.5, 0 * 0.5, 1e300 * 0.5]`:              `[0,0,5e+299]`,
		`9007199254740993 + 2`:                           `9007199254740995`,
	} {
		if got := outcome(must(Condition(source)).Eval(nil)); got != want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}

func TestUndeclaredFieldsAreDroppedButASlipInAnInputIsRefused(t *testing.T) {
	c := must(ParseContract(fromYAML(t, `{id: string, "dry_run?": boolean, lines: [{n: integer}], extra: any}`)))
	const want = `{"extra":{"a":1},"id":"x","lines":[{"n":1}]}`
	given := `{"id": "x", "ip": "y", "fee": 2, "lines": [{"n": 1, "sku": "z"}], "extra": {"a": 1}`
	if got := outcome(c.Validate(c.TrimInput(value(given + "}")))); got != want {
		t.Errorf("got %s", got)
	}
	for _, slip := range []string{"dryRun", "dry_rnu", "dry-runs"} {
		v := value(given + `, "` + slip + `": true}`)
		if got := outcome(c.Validate(c.TrimInput(v))); !strings.Contains(got, `unknown field "`+slip) {
			t.Errorf("%s in an input: %s", slip, got)
		}
		if got := outcome(c.Validate(c.Trim(v))); got != want {
			t.Errorf("%s in a result: %s", slip, got)
		}
	}
}

func TestInAPromptOtherExpressionsStayText(t *testing.T) {
	const quoted = `Flag ${{ github.event.issue.title }}, ${{ inputs.x }} and ${{ don't take input.`
	if must(Embedded(quoted, "input")) != nil {
		t.Error("a text that reads no input is a template")
	}
	for _, slip := range []string{"In ${{ input.t }.", "${{ input }.", "${{ size(input.t }}"} {
		if template, err := Embedded(slip, "input"); err == nil && template == nil {
			t.Errorf("%q passes for text", slip)
		}
	}
	got, err := must(Embedded("Score ${{ 1 + input.score }}. "+quoted, "input")).Eval(variables())
	if got != "Score 4. "+quoted || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzCSV(f *testing.F) {
	for _, seed := range []string{cleanCSV, "sep=;\na;b\n1;2", "id,name,amount,\n1,a,2\n\"", "sep=\"\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, source := range []string{"csv.decode(text)", typedCSV} {
			if got := evalOn(source, text); strings.Contains(got, "internal error") && !strings.Contains(text, "internal error") {
				t.Error(got)
			}
		}
	})
}
