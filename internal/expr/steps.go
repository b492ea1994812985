package expr

import (
	"errors"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The check of a value may take baseSteps, and stepsPerPart for each part of the value.
// The sum is divided by the value's depth, since the library keeps a copy of the whole
// path with each fault under each choice.
const (
	baseSteps    = 10_000_000
	stepsPerPart = 1000
)

var errNoStepsLeft = errors.New("no steps are left")

// A stepLimit ends a check that would take too long. A step is one part of a schema
// applied to one part of a value. Under choices that have no [tag], each level of a
// tree multiplies the steps.
type stepLimit struct {
	mu   sync.Mutex // held for a whole check, since the library passes no state to a format
	left int
}

// count makes each use of a part a step, unless a wrong tag ends it at once.
// With no steps left every part refuses its value unread, so the library soon returns.
func (l *stepLimit) count(part *jsonschema.Schema) {
	tagCheck := part.Format
	part.Format = &jsonschema.Format{Validate: func(v any) error {
		if tagCheck != nil {
			if err := tagCheck.Validate(v); err != nil {
				return err
			}
		}
		l.left--
		if l.left < 0 {
			return errNoStepsLeft
		}
		return nil
	}}
}

// validate checks v against a schema whose parts l counts.
func (l *stepLimit) validate(schema *jsonschema.Schema, v any) error {
	parts, depth := measure(v)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.left = (baseSteps + stepsPerPart*parts) / depth
	err := schema.Validate(v)
	if l.left < 0 { // even if err is nil, as it may be under "not"
		return Problems{{
			Message: "the value takes too many steps to check",
			Hint:    "Nest it less deeply, or give the choices of the schema's anyOf or oneOf a const field that tells them apart.",
		}}
	}
	return err
}

// measure returns how many values v is made of, and on how many levels. Both include v itself.
func measure(v any) (parts, depth int) {
	add := func(inner any) {
		innerParts, innerDepth := measure(inner)
		parts += innerParts
		depth = max(depth, innerDepth)
	}
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			add(item)
		}
	case map[string]any:
		for _, field := range v {
			add(field)
		}
	}
	return parts + 1, depth + 1
}
