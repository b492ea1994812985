package review

import (
	"slices"
	"strings"
)

// A series is the patches that change one path, from some patch on.
type series struct {
	first *file
	rest  *series
}

// isOldestFirst reports whether the patches are sure to be in the order in which they were
// made. Those of git format-patch are, and it starts each with a fixed date. git show and
// git log may put the newest first.
func (s *Subject) isOldestFirst() bool {
	first, _, _ := strings.Cut(s.diff, "\n")
	return strings.HasPrefix(first, "From ") && strings.Contains(first, "Mon Sep 17 00:00:00 2001")
}

// laterPatches returns the patches that follow each file and have its path.
func laterPatches(files []*file) map[*file]*series {
	later := map[*file]*series{}
	byPath := map[string]*series{}
	for _, f := range slices.Backward(files) {
		later[f] = byPath[f.path]
		byPath[f.path] = &series{f, later[f]}
	}
	return later
}

// firstNames maps each path of the change to the name that its file had before any rename.
// The patches may be in any order.
func (s *Subject) firstNames() map[string]string {
	earlier := map[string]string{}
	first := func(name string) string {
		for earlier[name] != "" {
			name = earlier[name]
		}
		return name
	}
	for _, f := range s.changed {
		if first(f.from) != first(f.path) { // or else it has got an old name back
			earlier[first(f.path)] = first(f.from)
		}
	}
	names := map[string]string{}
	for _, f := range s.changed {
		names[f.path] = first(f.path)
	}
	return names
}

// finalNumber returns where a line stands once every patch is applied.
func (l line) finalNumber() int {
	number := l.number
	for s := l.later; s != nil; s = s.rest {
		number = s.first.moved(number)
	}
	return number
}

// moved returns the new number of a line of the old version. A line that is removed
// gets its nearest neighbour's.
func (f *file) moved(old int) int {
	shift := 0
	for l := range f.lines() {
		switch {
		case l.oldNumber > old:
			return old + shift
		case l.op == '+':
			shift++
		case l.oldNumber == old:
			return l.number
		case l.op == '-':
			shift--
		}
	}
	return old + shift
}
