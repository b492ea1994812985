package secrets

import "strings"

// How far a match may reach from its keyword, in bytes.
const (
	nameReach   = 60  // the name in an assignment, each way
	nearbyBack  = 512 // a nearby match, backwards
	nearbyReach = 2048
)

// cuts reports whether a position is inside a token.
func cuts(text string, at int) bool {
	return at > 0 && at < len(text) && isToken(text[at-1]) && isToken(text[at])
}

// covers reports whether w already holds all that a keyword at this position
// could match. It keeps the work linear in a long token full of keywords.
func (w window) covers(at int) bool {
	switch m := w.matcher; {
	case m.outline == assignment:
		return at+2*nameReach < w.end
	case m.outline == inToken && m.longest == 0:
		return at+1 < w.end
	}
	return false
}

// window returns where a match for the keyword at text[at:] would lie, and
// false if the text has not the outline of one.
func (k keyword) window(text string, at int) (window, bool) {
	m := k.matcher
	switch m.outline {
	case assignment:
		return m.assignmentWindow(text, at, at+len(k.text))
	case nearby:
		return window{m, max(0, at-nearbyBack), min(len(text), at+nearbyReach)}, true
	default:
		if k.text == "s." && forward(text, at+2, 24, isAlnum) < at+2+24 { // it ends many a name and sentence
			return window{}, false
		}
		reach := m.longest + 2
		if m.longest == 0 {
			reach = len(text)
		}
		start := backward(text, at, reach, isToken)
		end := forward(text, at, reach, isToken)
		return window{m, start, min(len(text), end+1)}, end-start >= m.shortest
	}
}

func (m *matcher) assignmentWindow(text string, at, after int) (window, bool) {
	name := forward(text, after, nameReach, func(c byte) bool { return isName(c) || isBlank(c) })
	gap := forward(text, name, 16, func(c byte) bool { return !isToken(c) || strings.IndexByte("=>:|?,", c) >= 0 })
	if !strings.ContainsAny(text[name:gap], "=>:|,") || m.namesRecord(text[at:name]) {
		return window{}, false
	}
	value := text[gap:forward(text, gap, nearbyReach, func(c byte) bool { return isName(c) || strings.IndexByte("=+/:%", c) >= 0 })]
	// Some of the gap's equals signs may be the value's own.
	if len(value)+strings.Count(text[name:gap], "=") < m.shortest || m.notWord && isWord(value) {
		return window{}, false
	}
	end := forward(text, gap, len(text), isToken)
	return window{m, backward(text, at, nameReach, isName), min(len(text), end+1)}, true
}

// namesRecord reports whether a name that mentions a vendor is that of a record
// there, as heroku_app_id is, and not of a credential.
func (m *matcher) namesRecord(name string) bool {
	all := words(name)
	last := all[len(all)-1]
	if last == "key" || last == "token" {
		return len(all) > 1 && oneOf(all[len(all)-2], ordinaryKeys) && !strings.Contains(m.kind, "-pub")
	}
	return oneOf(last, commitWords) || oneOf(last, " id ids uuid guid cursor ticket issue release ") && !strings.HasSuffix(m.kind, "-id")
}
