package expr

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	languages "golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/convoke/convoke/internal/text"
)

// maxProblems is as many faults of one value as a repair turn is shown.
const maxProblems = 5

// An explainer puts the library's refusal of a value into Convoke's words.
type explainer struct {
	schema *node
	typ    *Type
	value  any
}

// A fault is one thing that is wrong with a value.
type fault struct {
	*jsonschema.ValidationError
	// field names the field that the fault is about, such as a missing one, or is empty.
	field string
	// rank sorts faults as the contract orders their places.
	rank []int
}

// problems words the first few faults.
func (e explainer) problems(refusal *jsonschema.ValidationError) (problems Problems) {
	for _, f := range e.faults(refusal) {
		path, value := e.find(f.InstanceLocation)
		p := e.problem(f, value)
		p.Path = append(path, p.Path...)
		problems = append(problems, p)
	}
	return problems
}

// firstFew sorts faults, which the library finds in no fixed order, and keeps those that are shown.
func firstFew(faults []fault) []fault {
	slices.SortStableFunc(faults, func(a, b fault) int {
		return cmp.Or(slices.Compare(a.rank, b.rank), slices.Compare(a.InstanceLocation, b.InstanceLocation),
			cmp.Compare(a.field, b.field), cmp.Compare(a.SchemaURL, b.SchemaURL))
	})
	return faults[:min(len(faults), maxProblems)]
}

// faults returns the first few leaves of the library's tree of errors.
func (e explainer) faults(err *jsonschema.ValidationError) (faults []fault) {
	fields := []string{""}
	switch k := err.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range err.Causes {
			faults = firstFew(append(faults, e.faults(cause)...))
		}
		return faults
	case *kind.AnyOf, *kind.OneOf:
		if meant := meantChoices(err); len(meant) == 1 {
			return e.faults(meant[0])
		}
	case *kind.Required:
		fields = k.Missing[:min(len(k.Missing), maxProblems)]
	case *kind.AdditionalProperties:
		fields = k.Properties
	case *kind.Dependency:
		fields = []string{k.Prop}
	case *kind.DependentRequired:
		fields = []string{k.Prop}
	case *kind.PropertyNames:
		fields = []string{k.Property}
	}
	for _, field := range fields {
		faults = append(faults, fault{err, field, e.rank(append(slices.Clip(err.InstanceLocation), field))})
	}
	return firstFew(faults)
}

// meantChoices returns the errors of those choices that are for the value's type and tag.
func meantChoices(err *jsonschema.ValidationError) []*jsonschema.ValidationError {
	return slices.DeleteFunc(slices.Clone(err.Causes), func(choice *jsonschema.ValidationError) bool {
		_, hasOtherTag := wrongTag(choice)
		return hasOtherTag || wantedTypes(choice, len(err.InstanceLocation)) != nil
	})
}

// wantedTypes returns the types that err asks for, if all that it says is that the
// value at this depth has another.
func wantedTypes(err *jsonschema.ValidationError, depth int) (names []string) {
	switch k := err.ErrorKind.(type) {
	case *kind.Type:
		if len(err.InstanceLocation) == depth {
			return k.Want
		}
	case *kind.Reference, *kind.AnyOf, *kind.OneOf:
		for _, cause := range err.Causes {
			more := wantedTypes(cause, depth)
			if more == nil {
				return nil
			}
			names = append(names, more...)
		}
	}
	return names
}

// rank returns the position of each key of a location. A fault of a whole object or
// list, whose last key is empty, comes before its parts, and undeclared fields after them.
func (e explainer) rank(location []string) (rank []int) {
	t := e.typ
	for _, key := range location {
		position := slices.IndexFunc(t.Fields, func(f Field) bool { return f.Name == key })
		switch index, err := strconv.Atoi(key); {
		case position >= 0:
			t = t.Fields[position].Type.known()
		case key == "":
		case err == nil && t.Kind != KindObject:
			position = index
			t = t.Elem.known()
		default:
			position = len(t.Fields)
			t = Any()
		}
		rank = append(rank, position)
	}
	return rank
}

// find returns the path of a location, and the value there.
func (e explainer) find(location []string) (path Path, v any) {
	v = e.value
	for _, key := range location {
		if items, isList := v.([]any); isList {
			index, _ := strconv.Atoi(key)
			path = append(path, index)
			v = items[index]
		} else {
			fields, _ := v.(map[string]any)
			path = append(path, key)
			v = fields[key]
		}
	}
	return path, v
}

// problem words a fault of the value v.
func (e explainer) problem(f fault, v any) Problem {
	if types := wantedTypes(f.ValidationError, len(f.InstanceLocation)); types != nil {
		return Problem{Message: fmt.Sprintf("must be %s, not %s", typePhrase(types), describe(v))}
	}
	schema := e.schema.follow(strings.TrimPrefix(f.SchemaURL, schemaAddress))
	declared := schema.at("properties")
	switch k := f.ErrorKind.(type) {
	case *kind.Required:
		t, _ := typeOfSchema(e.schema, declared.at(f.field))
		return Problem{Message: fmt.Sprintf("the field %q (%s) is missing", f.field, t)}
	case *kind.AdditionalProperties:
		return unknownField(f.field, declared.keys)
	case *kind.Enum:
		return notAmong(v, k.Want)
	case *kind.Const:
		return notAmong(v, []any{k.Want})
	case *kind.Pattern:
		return Problem{Message: fmt.Sprintf("must match %s, and %s does not", text.Clip(Text(schema.at("pattern").leaf), 200), describe(v))}
	case *kind.Format:
		if _, ok := wrongTag(f.ValidationError); ok { // a $ref leads straight to one choice
			return tagProblem(v, f.ValidationError)
		}
	case *kind.AnyOf, *kind.OneOf:
		if len(f.Causes) == 0 {
			return Problem{Message: "fits several of its choices, and must fit only one"}
		}
		if len(meantChoices(f.ValidationError)) == 0 {
			return tagProblem(v, f.Causes...)
		}
		return Problem{Message: "fits none of its choices", Hint: e.choiceFaults(f)}
	}
	return Problem{Message: brokenRule(f.ErrorKind, v)}
}

// tagProblem words the fault of an object that has the tag of none of these choices.
func tagProblem(v any, choices ...*jsonschema.ValidationError) Problem {
	var field string
	var allowed []any
	for _, choice := range choices {
		if t, ok := wrongTag(choice); ok {
			field = t.field
			allowed = append(allowed, t.values()...)
		}
	}
	fields, _ := v.(map[string]any)
	value, isGiven := fields[field]
	p := notAmong(value, allowed)
	if isGiven {
		p.Path = Path{field}
	} else {
		p.Message = fmt.Sprintf("the field %q is missing", field)
	}
	return p
}

// choiceFaults says what is wrong with a value under each choice that it may be meant for.
func (e explainer) choiceFaults(f fault) string {
	meant := meantChoices(f.ValidationError)
	var reasons []string
	for _, choice := range meant[:min(len(meant), maxProblems)] {
		first := e.problems(choice)[0]
		first.Path = first.Path[min(len(f.InstanceLocation), len(first.Path)):]
		reasons = append(reasons, strings.TrimSuffix(first.Error(), "."))
	}
	return text.Clip("Mend one of these: "+strings.Join(reasons, "; or "), 600) + "."
}

// brokenRule words the faults that need no hint.
func brokenRule(broken jsonschema.ErrorKind, v any) string {
	bound := func(relation string, limit *big.Rat) string {
		decimals, _ := limit.FloatPrec()
		return fmt.Sprintf("must be %s %s, not %s", relation, clip(limit.FloatString(decimals)), describe(v))
	}
	switch k := broken.(type) {
	case *kind.Minimum:
		return bound("at least", k.Want)
	case *kind.Maximum:
		return bound("at most", k.Want)
	case *kind.ExclusiveMinimum:
		return bound("above", k.Want)
	case *kind.ExclusiveMaximum:
		return bound("below", k.Want)
	case *kind.MultipleOf:
		return bound("a multiple of", k.Want)
	case *kind.MinItems:
		return fmt.Sprintf("has %d items, and must have at least %d", k.Got, k.Want)
	case *kind.MaxItems:
		return fmt.Sprintf("has %d items, and may have at most %d", k.Got, k.Want)
	case *kind.MinLength:
		return fmt.Sprintf("has %d characters, and must have at least %d", k.Got, k.Want)
	case *kind.MaxLength:
		return fmt.Sprintf("has %d characters, and may have at most %d", k.Got, k.Want)
	case *kind.PropertyNames:
		return fmt.Sprintf("no field can be named %q", clip(k.Property))
	case *kind.FalseSchema, *kind.Not:
		return "cannot be " + describe(v)
	}
	said := broken.LocalizedString(message.NewPrinter(languages.English))
	return text.Clip(strings.ReplaceAll(said, schemaAddress, ""), 300)
}

// typePhrase lists types with their articles. Null is named only if nothing else is allowed.
func typePhrase(names []string) string {
	var phrases []string
	for _, name := range names {
		if phrase := kindsByName[name].phrase(); name != "null" && !slices.Contains(phrases, phrase) {
			phrases = append(phrases, phrase)
		}
	}
	return cmp.Or(strings.Join(phrases, " or "), "null")
}

func unknownField(name string, declared []string) Problem {
	return Problem{Message: fmt.Sprintf("unknown field %q", clip(name)), Hint: choices("The fields are", name, declared)}
}

func notAmong(v any, allowed []any) Problem {
	var words []string
	for _, choice := range allowed {
		words = append(words, Text(choice))
	}
	given, isText := v.(string)
	if isText && slices.Contains(words, given) {
		return Problem{Message: "cannot be " + describe(v), Hint: "Write it without quotes."}
	}
	return Problem{Message: "cannot be " + describe(v), Hint: choices("It can be", given, words)}
}
