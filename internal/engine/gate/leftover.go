package gate

import (
	"slices"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/journal"
)

// A leftover is a write that is still in effect, or may be, after a try of its saga has failed.
type leftover struct {
	write
	try journal.Key
}

// A sagaMemory holds what failed tries have left for the next. A resume passes through
// each saga's undoing again, and so fills it again.
type sagaMemory struct {
	// left holds the writes that have no undo, newest first. takers holds the calls
	// that have been given one.
	left   map[sameCall][]leftover
	takers map[sameCall][]journal.Key
	// doubted are the writes with no known outcome.
	doubted []leftover
}

func (s *sagaMemory) noteTaker(key journal.Key, call sameCall) {
	if !slices.Contains(s.takers[call], key) {
		s.takers[call] = append(s.takers[call], key)
	}
}

// tryAround returns the try of l's saga that key lies in, or "".
func (l leftover) tryAround(key journal.Key) journal.Key {
	for key != "" && key.Parent() != l.try.Parent() {
		key = key.Parent()
	}
	return key
}

// leave records that w stays in effect, although this try of a saga has failed.
func (m *memory) leave(try journal.Key, w write) {
	m.mu.Lock()
	defer m.mu.Unlock()
	left := m.sagas.left
	fromEarlierTry := func(l leftover) bool { return l.try != try && l.tryAround(w.key) == try }
	if w.intent.TakenOver() && slices.ContainsFunc(left[callOf(w.intent)], fromEarlierTry) {
		return // it is that write, and not another
	}
	left[callOf(w.intent)] = append(left[callOf(w.intent)], leftover{w, try})
	if w.intent.Requested != nil { // the next try will ask for it as it was before a person changed it
		asked := sameCall{w.intent.Tool, digest.Of(w.intent.Requested)}
		left[asked] = append(left[asked], leftover{w, try})
	}
}

// takeLeftover gives the call at key a write with the same tool and arguments that an
// earlier try of its saga could not undo. The two may stand at different positions, as
// when a list has gained a row. Each try is given each write once.
func (m *memory) takeLeftover(key journal.Key, intent record.ToolIntent) (_ write, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	taken := map[journal.Key]int{} // by try, how many of the writes have yet to be passed over
	for _, l := range slices.Backward(m.sagas.left[callOf(intent)]) {
		try := l.tryAround(key)
		if try == "" || try == l.try {
			continue
		}
		if _, counted := taken[try]; !counted {
			taken[try] = m.sagas.takenIn(try, key, callOf(l.intent))
		}
		if taken[try] == 0 {
			m.sagas.noteTaker(key, callOf(l.intent))
			return l.write, true
		}
		taken[try]--
	}
	return write{}, false
}

// takenIn counts the calls in a try, other than the one at key, that have been given such a write.
func (s *sagaMemory) takenIn(try, key journal.Key, call sameCall) (n int) {
	for _, taker := range s.takers[call] {
		if taker != key && taker.Within(try) {
			n++
		}
	}
	return n
}

// doubt records that the write at key may be in effect, although this try of a saga has failed.
func (m *memory) doubt(try, key journal.Key, intent record.ToolIntent) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sagas.doubted = append(m.sagas.doubted, leftover{write{key: key, intent: intent}, try})
}

// inDoubtSinceLastTry reports whether an earlier try of a saga may have made the write
// at key: a call of the same tool, with the same arguments or at the same position.
func (m *memory) inDoubtSinceLastTry(key journal.Key, intent record.ToolIntent) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(m.sagas.doubted, func(l leftover) bool {
		try := l.tryAround(key)
		alike := l.intent.ArgsHash == intent.ArgsHash || key.Below(try) == l.key.Below(l.try)
		return try != "" && l.intent.Tool == intent.Tool && alike
	})
}
