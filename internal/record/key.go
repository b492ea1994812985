package record

import (
	"strconv"
	"strings"
)

// A Key is a position in a run, such as verify/round-2/critic/turn-3. It is a
// path of names, and each name lies inside the one before it. The run's own key
// is empty.
//
// A key is the same on every resume. It never depends on the clock, the order of
// arrival, or an id that a model made up.
type Key string

// Sub returns the position of the given name inside k.
func (k Key) Sub(name string) Key {
	if k == "" {
		return Key(name)
	}
	return k + "/" + Key(name)
}

// Beside returns a position next to k, whose last name is k's with a mark: "merge"
// turns a/b into a/b~merge. No step or agent can have such a name.
func (k Key) Beside(mark string) Key { return k + "~" + Key(mark) }

// Parent returns the key that encloses k.
func (k Key) Parent() Key { return k[:max(strings.LastIndexByte(string(k), '/'), 0)] }

// Base returns the last name in k.
func (k Key) Base() string { return string(k[strings.LastIndexByte(string(k), '/')+1:]) }

// Within reports whether k is outer, or lies inside it.
func (k Key) Within(outer Key) bool {
	rest, ok := strings.CutPrefix(string(k), string(outer))
	return ok && (outer == "" || rest == "" || rest[0] == '/')
}

// Below returns the part of k that follows outer, or all of k if it is not inside outer.
func (k Key) Below(outer Key) Key {
	return Key(strings.TrimPrefix(string(k), string(outer)+"/"))
}

// EndsWith reports whether the last names of k are those of tail.
func (k Key) EndsWith(tail Key) bool {
	return k == tail || strings.HasSuffix(string(k), "/"+string(tail))
}

// Number returns n if the last name of k is the nth of the series.
func (k Key) Number(of Series) (n int, ok bool) {
	digits, ok := strings.CutPrefix(k.Base(), string(of)+"-")
	if !ok {
		return 0, false
	}
	n, err := strconv.Atoi(digits)
	return n, err == nil
}

// Pattern returns k with * for the number of each round, item and try. It is the
// same for all the work of one step.
func (k Key) Pattern() Key {
	if k == "" {
		return k
	}
	name := k.Base()
	for _, series := range []Series{RoundSeries, ItemSeries, TrySeries} {
		if _, ok := k.Number(series); ok {
			name = string(series) + "-*"
		}
	}
	return k.Parent().Pattern().Sub(name)
}

// A Series is a kind of position that repeats, and so has a number in its name.
type Series string

// The series. Items count from 0, and the others from 1.
const (
	RoundSeries  Series = "round"  // of a loop or a verify step
	ItemSeries   Series = "item"   // of an each step
	TrySeries    Series = "try"    // at a saga, or at resolving a merge
	PartSeries   Series = "part"   // of a diff that is too large for one reading
	CheckSeries  Series = "check"  // of a round
	TurnSeries   Series = "turn"   // of an agent
	CallSeries   Series = "call"   // of a turn or a proof
	BudgetSeries Series = "budget" // the requests to raise one limit
)

// Name returns the name of the nth position, such as "turn-3".
func (s Series) Name(n int) string { return string(s) + "-" + strconv.Itoa(n) }
