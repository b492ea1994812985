package review

import (
	"slices"
	"strings"
)

// Functions are found by how their signature looks, and by indentation. That is
// what git does too, but git needs both versions of a file, has no pattern for
// JavaScript, and does not tell a function's name.

// maxFunction is the length in lines of the longest function that is shown whole.
const maxFunction = 300

// A function is a named piece of a file, with the comment above it.
type function struct {
	span
	name string
}

// functionsIn returns a file's outermost functions, in order. In place of one
// that is too long to show, it returns those inside it.
func functionsIn(lines []string) (found []function) {
	for i := 0; i < len(lines); i++ {
		name := functionName(lines[i:])
		if name == "" {
			continue
		}
		length := functionLength(lines[i:min(i+maxFunction+1, len(lines))])
		if length > maxFunction {
			continue
		}
		first := i
		for first > 0 && hasPrefix(strings.TrimSpace(lines[first-1]), "//", "#", "@", "/*", "*") {
			first--
		}
		found = append(found, function{span{first + 1, i + length}, name})
		i += length - 1
	}
	return found
}

// functionLength counts the lines of the function that lines start with.
func functionLength(lines []string) int {
	depth := indentOf(lines[0])
	head := signatureOf(lines)
	length := head.length
	last := lines[length-1]
	// A block that is a part of a wrapped expression ends further right than the function starts.
	isInner := indentOf(last) > depth && length < len(lines) && indentOf(lines[length]) > indentOf(last)
	braced := strings.HasSuffix(codeIn(last), "{") && !isInner
	for i := length; i < len(lines); i++ {
		l := lines[i]
		code := strings.TrimSpace(l)
		switch {
		case code == "", braced && indentOf(l) != depth:
			// Between braces, a string or a label may stand further left.
		case indentOf(l) == depth && (hasPrefix(code, ")", "]") || hasPrefix(code, "}") && strings.HasSuffix(code, "{")):
			// It closes a part of the signature, such as a result's type.
			braced = braced || strings.HasSuffix(code, "{")
		case indentOf(l) <= depth && (hasPrefix(code, "}") || code == "end"):
			return i + 1
		case indentOf(l) <= depth && !braced:
			return length
		}
		if code != "" {
			length = i + 1
		}
	}
	return length
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// changedFunctions returns the functions in which the diff adds or removes a line.
func (src source) changedFunctions() (changed []function) {
	rest := src.functions
	for l := range src.file.lines() {
		for len(rest) > 0 && rest[0].Last < l.number {
			rest = rest[1:]
		}
		// A removed line has the number of the line after it.
		inside := len(rest) > 0 && rest[0].holds(l.number) && (l.op == '+' || l.op == '-' && l.number > rest[0].First)
		if inside {
			changed = append(changed, rest[0])
			rest = rest[1:]
		}
	}
	return changed
}

// addContext completes the changed functions, the cheapest first. Together they
// add at most half as much again to a large diff.
func (v *Survey) addContext(sources []source, room int) {
	type completion struct {
		path     string
		passages []Passage
		size     int
	}
	var all []completion
	diffSize := 0
	for _, src := range sources {
		diffSize += src.size()
		if isNotebook(src.path) {
			continue
		}
		for _, fn := range src.changedFunctions() {
			c := completion{path: src.path, passages: src.unshown(fn.span)}
			for _, p := range c.passages {
				c.size += sizeOf(p.Lines) + len(p.Lines)*len("123| ")
			}
			all = append(all, c)
		}
	}
	slices.SortStableFunc(all, func(a, b completion) int { return a.size - b.size })
	left := min(max(diffSize/2, minContext), room/4)
	for _, c := range all {
		left -= c.size
		if left < 0 {
			return
		}
		facts := v.Files[c.path]
		facts.Context = append(facts.Context, c.passages...)
		v.Files[c.path] = facts
	}
}

// unshown returns the lines of a span that no hunk shows.
func (src source) unshown(s span) (passages []Passage) {
	add := func(first, last int) {
		if first <= last {
			passages = append(passages, Passage{first, src.lines[first-1 : last]})
		}
	}
	next := s.First
	for _, h := range src.hunks {
		if h.Last >= next && h.First <= s.Last {
			add(next, h.First-1)
			next = h.Last + 1
		}
	}
	add(next, s.Last)
	return passages
}

// widened returns s with each hunk inside its whole function.
func (s *Subject) widened() *Subject {
	wide := *s
	wide.files = nil
	for _, f := range s.files {
		shown := *f
		shown.hunks = join(f.hunks, s.facts(f.path).Context)
		wide.files = append(wide.files, &shown)
	}
	return &wide
}

// join puts passages between hunks, and makes one hunk of those that touch.
func join(hunks []hunk, passages []Passage) (joined []hunk) {
	if len(passages) == 0 {
		return hunks
	}
	pieces := slices.Clone(hunks)
	for _, p := range passages {
		h := hunk{span: span{p.First, p.First + len(p.Lines) - 1}}
		for i, content := range p.Lines {
			h.lines = append(h.lines, line{op: ' ', number: p.First + i, text: nameData(content)})
		}
		pieces = append(pieces, h)
	}
	slices.SortStableFunc(pieces, func(a, b hunk) int { return a.First - b.First })
	for _, h := range pieces {
		if n := len(joined) - 1; n >= 0 && joined[n].Last+1 == h.First {
			joined[n].lines = append(joined[n].lines, h.lines...)
			joined[n].Last = h.Last
			continue
		}
		h.lines = slices.Clone(h.lines)
		joined = append(joined, h)
	}
	return joined
}
