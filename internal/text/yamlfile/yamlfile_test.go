package yamlfile

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

type sample struct {
	Name  string             `yaml:"name"`
	Tags  []string           `yaml:"tags"`
	Files map[string]*string `yaml:"files"`
	Any   any                `yaml:"any"`
}

func decode(data string) (s sample, err error) {
	text, err := Text([]byte(data))
	if err == nil {
		err = Decode(text, &s)
	}
	return s, err
}

func TestAFileIsReadAsAnyEditorSavesIt(t *testing.T) {
	const clean = "name: café\nfiles:\n  a: |\n    one\n    two\n  b: null\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want := sample{Name: "café", Files: map[string]*string{"a": new("one\ntwo\n"), "b": nil}}
	for _, data := range []string{clean, wide, "\ufeff" + clean, "---\n" + clean + "---\n",
		strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r")} {
		if got, err := decode(data); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q is %+v, %v", data, got, err)
		}
	}
}

func TestANoBreakSpaceMayStandInText(t *testing.T) {
	got, err := decode("name: Note:\u00a0a\nany: |\n  Note:\u00a0b\ntags:\n  - 10\u00a0kg\n  - \"\u00a0\"\n")
	if want := (sample{Name: "Note:\u00a0a", Any: "Note:\u00a0b\n", Tags: []string{"10\u00a0kg", "\u00a0"}}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestATabStaysInAValueWithoutQuotes(t *testing.T) {
	got, err := decode("name: a\tb\n  c\nany: 12\t34\t# two\ntags: [p\tq,\tr]\n")
	if want := (sample{Name: "a\tb c", Any: "12\t34", Tags: []string{"p\tq", "r"}}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnAliasIsTheLastAnchorAboveIt(t *testing.T) {
	got, err := decode("name: &a x\ntags: &a [*a]\nany: {list: *a, map: &m {k: 1}, merged: {<<: *m}}")
	if want := "{x [x] map[] map[list:[x] map:map[k:1] merged:map[k:1]]}"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAFaultHasItsLine(t *testing.T) {
	for data, want := range map[string]string{
		"name: a\ntags: [caf\xe9]":          "line 2: this is not UTF-8",
		"name: a\ntag: []":                  `line 2: unknown field "tag"`,
		"name: a\n---\nname: b":             "line 3: a second YAML document",
		"name: a\ntags: !mine [a]":          `line 2: the YAML tag "!mine" is not supported`,
		"name: a\ntags:\u00a0[a]":           "line 2: a no-break space",
		"tags:\n  -\u00a0a":                 "line 2: a no-break space",
		"files:\n\u00a0\u00a0a: b":          "line 2: a no-break space",
		"name: 'a:\u00a0b'\ntags:\u00a0[a]": "line 2: a no-break space",
		"tags: &a [x]\nany: {*a : 1}":       "line 2: a key must be text",
	} {
		if _, err := decode(data); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", data, err, want)
		}
	}
}

func hostileFiles() map[string][2]string {
	var bomb, merges, keys, stairs strings.Builder
	bomb.WriteString("a0: &a0 [x]\n")
	merges.WriteString("a0: &a0 {x: 1}\n")
	for i := range 60 {
		fmt.Fprintf(&bomb, "a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
		fmt.Fprintf(&merges, "a%d: &a%[1]d {<<: [*a%d, *a%[2]d], y: *a%[2]d}\n", i+1, i)
	}
	for i := range 40_000 {
		fmt.Fprintf(&keys, "k%d: 1\n", i)
	}
	for i := range 500 {
		stairs.WriteString(strings.Repeat(" ", i) + "a:\n")
	}
	return map[string][2]string{
		"an alias bomb":    {bomb.String(), "limit of 20000 values"},
		"a merge bomb":     {merges.String(), "limit of 20000 values"},
		"a bomb of text":   {"a: &a " + strings.Repeat("x", 400_000) + "\nb: [*a, *a]", "limit of 512 KiB"},
		"a circular alias": {"a: &a [*a]", "no anchor above it"},
		"many keys":        {keys.String(), "limit of 20000 values"},
		"brackets":         {strings.Repeat("[", 100_000), "limit of 64 levels"},
		"dashes":           {strings.Repeat("- ", 100_000), "limit of 64 levels"},
		"indentation":      {stairs.String(), "limit of 64 levels"},
		"size":             {strings.Repeat("#", 1<<20), "limit of 512 KiB"},
	}
}

func TestHostileYAMLMeetsAStatedLimit(t *testing.T) {
	for name, c := range hostileFiles() {
		if _, err := Parse(c[0]); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%s: got %v, want %s", name, err, c[1])
		}
	}
}

func BenchmarkRefusal(b *testing.B) {
	for name, c := range hostileFiles() {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _ = Parse(c[0])
			}
		})
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("name: &a x\ntags: [*a, 'b']\nfiles:\n  a: |\n    one\n  b:\nany:\n- &m {k: 1.5}\n- <<: *m\n")
	f.Add("\ufeff---\r\nname: \"\\u00e9\" # note\r\nany: >-\r\n  folded\r\n")
	f.Fuzz(func(t *testing.T, data string) {
		if _, err := decode(data); err != nil && !errors.As(err, new(*Error)) {
			t.Errorf("%v has no place", err)
		}
	})
}
