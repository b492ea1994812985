package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/text"
)

// ReadJSON returns the object or the list that a reply holds, whatever its parts.
func ReadJSON(reply string, kind expr.Kind) (any, error) {
	want := &expr.Type{Kind: kind, Open: true}
	value, err := findJSON(reply, want)
	if err != nil {
		return nil, err
	}
	return expr.FromType(want).Validate(value)
}

// findJSON returns the value in a reply that should be JSON of type want. It
// reads past what models put around it, but never chooses between two answers.
func findJSON(reply string, want *expr.Type) (any, error) {
	value, err := decodeJSON(reply)
	if err == nil {
		return value, nil
	}
	if inFence := fenced(reply); want.Kind != expr.KindObject && inFence != "" {
		return decodeJSON(inFence)
	}
	found := objects(reply)
	if slices.ContainsFunc(found, func(o string) bool { return namesField(o, want) }) {
		found = slices.DeleteFunc(found, func(o string) bool { return !namesField(o, want) })
	}
	switch found = slices.Compact(found); {
	case len(found) == 0, want.Kind == expr.KindList:
		return nil, err
	case len(found) > 1:
		return nil, fmt.Errorf("it holds %d JSON objects, and must be one", len(found))
	}
	if name := answeredAround(reply, found[0], want); name != "" {
		return nil, fmt.Errorf("it gives %s outside its JSON object too, and must give one answer", name)
	}
	return decodeJSON(found[0])
}

// answeredAround returns a field to which the text around an object gives another value.
func answeredAround(reply, object string, want *expr.Type) string {
	around := strings.ReplaceAll(reply, object, "\n")
	around = around[max(strings.LastIndex(around, thoughtsEnd), 0):]
	for _, f := range want.Fields {
		own := gjson.Get(object, gjson.Escape(f.Name))
		if hasOtherValue(around, f.Name, own) || hasOtherWord(around, f, own.Str) {
			return f.Name
		}
	}
	return ""
}

// hasOtherValue looks for a key of a broken object, as in {verdict: "pass"}.
func hasOtherValue(prose, name string, own gjson.Result) bool {
	name = regexp.QuoteMeta(name)
	key := regexp.MustCompile(`(?i)(?:["']` + name + `["']|\{\s*` + name + `)\s*: *(["'\[{\d]|-\d|true\b|false\b|null\b)`)
	return slices.ContainsFunc(key.FindAllStringSubmatchIndex(prose, 20), func(at []int) bool {
		return !reflect.DeepEqual(gjson.Parse(prose[at[2]:]).Value(), own.Value())
	})
}

// hasOtherWord looks for one of a field's choices after its name, as in "Verdict: pass".
func hasOtherWord(prose string, f expr.Field, own string) bool {
	if len(f.Type.Enum) == 0 {
		return false
	}
	plain := func(s string) string { return strings.ToLower(strings.ReplaceAll(s, "_", " ")) }
	var choices []string
	for _, word := range f.Type.Enum {
		choices = append(choices, regexp.QuoteMeta(plain(word)))
	}
	answer := regexp.MustCompile(`\b` + regexp.QuoteMeta(plain(f.Name)) + `\W*(?:[:\n]| is )\W*(` + strings.Join(choices, "|") + `)\b`)
	answer.Longest()
	return slices.ContainsFunc(answer.FindAllStringSubmatch(plain(prose), -1), func(match []string) bool { return match[1] != plain(own) })
}

// repeatedKey returns a key to which an object gives two values. Decoding would keep only the last.
func repeatedKey(object string) string {
	values := map[string]string{}
	for key, value := range gjson.Parse(object).ForEach {
		if first, seen := values[key.Str]; seen && key.Type == gjson.String && first != value.Raw {
			return key.Str
		}
		values[key.Str] = value.Raw
	}
	return ""
}

// decodeJSON reads one value. Its error quotes the place of the fault.
func decodeJSON(source string) (any, error) {
	source = text.MendJSON(source)
	value, err := expr.Decode([]byte(source))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		upTo := source[:min(int(syntax.Offset), len(source))]
		return nil, fmt.Errorf("it is not JSON: %w, at the end of `%s`", err, text.Suffix(upTo, 60))
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("it is not JSON: it ends inside a string, a list or an object")
	}
	if err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	if name := repeatedKey(source); name != "" {
		return nil, fmt.Errorf("it gives %q twice, and must give one answer", text.Clip(name, 60))
	}
	return value, nil
}

// fenced returns what lies between the first and the last code fence.
func fenced(reply string) string {
	_, rest, _ := strings.Cut(reply, "```")
	rest = strings.TrimLeft(rest, "jsonJSON")
	return rest[:max(strings.LastIndex(rest, "```"), 0)]
}

// objectStart tells a JSON object from the braces of prose and code.
var objectStart = regexp.MustCompile(`\{\s*["'}]`)

// objects returns each outermost object in prose. One that is not closed takes
// the rest, so that no object inside it is mistaken for the answer. Those before
// the end of the model's thoughts are drafts, and are left out.
func objects(prose string) (found []string) {
	for {
		at := objectStart.FindStringIndex(prose)
		between := prose
		if at != nil {
			between = prose[:at[0]]
		}
		if strings.Contains(between, thoughtsEnd) {
			found = nil
		}
		if at == nil {
			return found
		}
		prose = prose[at[0]:]
		end := objectEnd(prose)
		found = append(found, prose[:end])
		prose = prose[end:]
	}
}

// objectEnd returns the length of the object that s starts with.
func objectEnd(s string) int {
	depth := 0
	inString := false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{':
			depth++
		case c == '}':
			depth--
		}
		if depth == 0 {
			return i + 1
		}
	}
	return len(s)
}

// namesField reports whether an object could be meant as a value of t.
func namesField(object string, t *expr.Type) bool {
	return slices.ContainsFunc(t.Fields, func(f expr.Field) bool {
		return strings.Contains(object, `"`+f.Name+`"`) || strings.Contains(object, "'"+f.Name+"'")
	})
}
