package review

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/convoke/convoke/internal/text"
)

// An index finds quoted code in a subject, and in the tree around it.
type index struct {
	subject *Subject
	tree    *Tree // nil if there is none
	// paths are those that the subject shows.
	paths []string
	shown map[string]*sides
	// whole holds the files that have been read from the tree. One that is not there is nil.
	whole map[string]*side
	// notebooks holds the code of those that have been read from the tree.
	notebooks map[string]*notebookCode
}

// sides holds what a subject shows of a file.
type sides struct {
	after, before side
	deleted       bool
}

// A side is one version of a file with its white space removed, since models
// do not keep to it when they quote.
type side struct {
	text  []byte
	ends  []int // where each line ends in text
	lines []line
}

func newIndex(s *Subject, tree *Tree) *index {
	x := &index{subject: s, tree: tree, shown: map[string]*sides{}, whole: map[string]*side{}, notebooks: map[string]*notebookCode{}}
	later := laterPatches(s.files)
	for _, f := range s.files {
		if x.shown[f.path] == nil {
			x.shown[f.path] = new(sides)
		}
		x.shown[f.path].deleted = f.deleted
		for l := range f.lines() {
			l.later = later[f]
			if l.op != '-' {
				x.shown[f.path].after.add(l)
			}
			if l.op != '+' {
				x.shown[f.path].before.add(l)
			}
		}
	}
	x.paths = slices.Sorted(maps.Keys(x.shown))
	return x
}

func (s *side) add(l line) {
	s.text = append(s.text, squeeze(l.text)...)
	s.ends = append(s.ends, len(s.text))
	s.lines = append(s.lines, l)
}

// inTree returns a file of the tree, unless the diff shows another version of it.
func (x *index) inTree(name string) *side {
	whole, known := x.whole[name]
	if known || x.shown[name] != nil && x.subject.facts(name).Size == 0 {
		return whole
	}
	if lines := x.tree.lines(name, maxSource); lines != nil {
		whole = new(side)
		for i, content := range lines {
			whole.add(line{op: ' ', number: i + 1, text: nameData(content)})
		}
	}
	x.whole[name] = whole
	return whole
}

// anchor corrects f's place, fills in its code, and returns the lines that it is
// about. With a quote, only the quote counts; without, the line must be one shown.
func (x *index) anchor(f *Finding) []line {
	f.Anchored = false
	f.EndLine = 0
	f.Code = ""
	if (f.File == "") != (x.shown[""] != nil) && strings.TrimSpace(f.Quote) == "" {
		return nil // a bare line number, of no file that is shown
	}
	paths := x.resolve(f.File)
	if len(paths) == 1 && f.File != "" && paths[0] != "" {
		f.File = paths[0]
	}
	var name string
	var found []line
	for _, p := range paths {
		if lines := x.find(p, f.Quote, f.Line); lines != nil {
			if found != nil {
				return nil // it could be either file
			}
			name = p
			found = lines
		}
	}
	if found != nil {
		f.placeAt(name, found)
	}
	return found
}

// follow finds a finding again in a new version. If its file is gone, it looks for
// the one changed file that now has its code.
func (x *index) follow(f *Finding) {
	code := f.Code
	near := f.Line
	if x.isGone(f.File) {
		f.File = cmp.Or(x.subject.renamed(f.File), f.File)
	}
	name := f.File
	if x.anchor(f) == nil && x.isGone(name) {
		f.File = ""
		if x.anchor(f) == nil {
			f.File = name // and not a namesake in another folder, which anchor takes a critic to mean
		}
	}
	// A quote may fit other code too, and that may be the nearer once lines have shifted.
	if f.Code != code && x.subject.adds(f.File, code) {
		if lines := x.find(f.File, code, near); lines != nil && codeOf(lines) == code {
			f.placeAt(f.File, lines)
		}
	}
	if f.Code != code {
		f.Suggestion = nil
		f.Tested = false
	}
}

// above returns a digest of the nearest line above a line that is not blank, or "".
func (x *index) above(name string, number int) string {
	whole := x.inTree(name)
	if whole == nil || number < 1 || number > len(whole.lines) {
		return ""
	}
	for _, l := range slices.Backward(whole.lines[:number-1]) {
		if code := squeeze(l.text); code != "" {
			return Digest(code)[:8]
		}
	}
	return ""
}

// moveBelow moves a finding to the nearest copy of its code that has the same line above
// it as before. The nearest copy of all may be another, once lines have shifted.
func (x *index) moveBelow(f *Finding, above string) {
	whole := x.inTree(f.File)
	if above == "" || !f.Anchored || whole == nil || x.above(f.File, f.Line) == above {
		return
	}
	size := max(f.EndLine-f.Line+1, 1)
	first, _, _ := strings.Cut(f.Code, "\n")
	var best []line
	for i, l := range whole.lines[:max(len(whole.lines)-size+1, 0)] {
		twin := whole.lines[i : i+size]
		isTwin := l.text == first && codeOf(twin) == f.Code && x.above(f.File, l.number) == above
		if isTwin && (best == nil || distance(l, f.Line) < distance(best[0], f.Line)) {
			best = twin
		}
	}
	if best != nil {
		f.placeAt(f.File, best)
	}
}

func (x *index) isGone(name string) bool {
	if f := x.subject.find(name); f != nil {
		return f.deleted
	}
	return x.inTree(name) == nil
}

// stillHas reports whether the new version of a file has some code.
func (x *index) stillHas(name, code string) bool {
	whole := x.inTree(name)
	return whole != nil && code != "" && bytes.Contains(whole.text, []byte(squeeze(code)))
}

func (f *Finding) placeAt(name string, lines []line) {
	f.File = name
	f.Line = lines[0].finalNumber()
	f.EndLine = lines[len(lines)-1].finalNumber()
	f.Anchored = f.Line > 0
	f.Code = codeOf(lines)
}

func (f *Finding) losePlace() {
	f.Line = 0
	f.EndLine = 0
	f.Anchored = false
}

func codeOf(lines []line) string {
	const longest = 4000
	texts := make([]string, len(lines))
	for i, l := range lines {
		texts[i] = l.text
	}
	return text.Clip(strings.Join(texts, "\n"), longest)
}

// resolve returns the paths that a critic may mean by name.
func (x *index) resolve(name string) []string {
	if name == "" || x.shown[""] != nil {
		return x.paths
	}
	plain := slashed(withoutLine(strings.TrimSpace(name)))
	for _, p := range []string{name, plain, strings.TrimPrefix(plain, "b/"), strings.TrimPrefix(plain, "a/")} {
		if x.shown[p] != nil || x.inTree(p) != nil {
			return []string{p}
		}
	}
	return x.endingIn(plain)
}

// endingIn returns the shown paths that are name with some folders before it.
func (x *index) endingIn(name string) []string {
	return slices.DeleteFunc(slices.Clone(x.paths), func(p string) bool { return !strings.HasSuffix(p, "/"+name) })
}

func (x *index) shows(name string) bool { return x.shown[name] != nil }

// withoutLine takes the line off a name such as "a.py:3" or "a.py:3-5".
func withoutLine(name string) string {
	if file, lines, _ := strings.Cut(name, ":"); strings.Trim(lines, "0123456789:-") == "" {
		return file
	}
	return name
}

// find returns the lines of a file that a quote stands for. Of several matches it
// takes the nearest to the line that was named, or if none was, one in the diff.
func (x *index) find(name, quote string, near int) []line {
	var sides []*side
	if shown := x.shown[name]; shown != nil {
		sides = append(sides, &shown.after, &shown.before)
	}
	if strings.TrimSpace(quote) == "" {
		if len(sides) == 0 {
			return nil
		}
		return sides[0].between(near, near)
	}
	if whole := x.inTree(name); whole != nil {
		sides = append(sides, whole)
	}
	for _, q := range readings(quote) {
		var best []line
		for _, s := range sides {
			lines := s.nearest(q, near)
			if best == nil || lines != nil && near > 0 && distance(lines[0], near) < distance(best[0], near) {
				best = lines
			}
		}
		if best != nil {
			return best
		}
	}
	return nil
}

// between returns the lines that have a number from first to last.
func (s *side) between(first, last int) (lines []line) {
	for _, l := range s.lines {
		if first <= l.number && l.number <= last {
			lines = append(lines, l)
		}
	}
	return lines
}

// nearest returns the lines of the match of q that starts closest to near. If near is
// zero, a match that the change touches comes first.
func (s *side) nearest(q []byte, near int) (best []line) {
	for from := 0; len(q) > 0; {
		at := bytes.Index(s.text[from:], q)
		if at < 0 {
			break
		}
		first := sort.SearchInts(s.ends, from+at+1)
		last := sort.SearchInts(s.ends, from+at+len(q))
		match := s.lines[first : last+1]
		if best == nil || distance(match[0], near) < distance(best[0], near) || near == 0 && isTouched(match) && !isTouched(best) {
			best = match
		}
		from = s.ends[first]
	}
	return best
}

func isTouched(lines []line) bool {
	return slices.ContainsFunc(lines, func(l line) bool { return l.op == '+' || l.op == '-' })
}

func distance(l line, number int) int { return max(l.number-number, number-l.number) }

// readings lists what a quote may stand for, most literal first: itself, itself
// without fences and gutters, and, as models elide and misquote the middle of a
// long passage, its longest line.
func readings(quote string) [][]byte {
	const longestQuote, shortestLine = 2000, 12
	quote = text.Prefix(quote, longestQuote)
	var bare, longest string
	for l := range strings.Lines(quote) {
		l = strings.TrimSpace(l)
		if strings.HasPrefix(l, "```") && strings.Count(l, "`") == 3 {
			continue
		}
		l = strings.Trim(l, "`")
		if gutter, code, ok := strings.Cut(l, "|"); ok && strings.Trim(gutter, "0123456789+- ") == "" {
			l = code
		}
		l = squeeze(strings.TrimLeft(l, "+-"))
		bare += l
		if len(l) >= shortestLine && len(l) > len(longest) {
			longest = l
		}
	}
	return [][]byte{[]byte(squeeze(quote)), []byte(bare), []byte(longest)}
}

// squeeze leaves out what may differ between two copies of the same code.
func squeeze(s string) string { return strings.Join(strings.Fields(withoutMaskIDs(s)), "") }
