package review

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/convoke/convoke/internal/text"
)

// minPart leaves room for a heading and some code.
const minPart = 256

// A part is the piece of a subject that a critic reads at once.
type part struct {
	text string
	// first holds, for each path shown, the number of its first line here.
	first map[string]int
	// extents holds, for each path shown, where it is in text.
	extents map[string]extent
}

// An extent is the bytes from start up to end.
type extent struct{ start, end int }

// only returns p with no file but the one at path. If p does not show that, it is all of p.
func (p part) only(path string) part {
	at, shown := p.extents[path]
	if !shown {
		return p
	}
	return part{text: p.text[at.start:at.end], first: map[string]int{path: p.first[path]}}
}

// split cuts s along files, then hunks, then lines, into at most limit parts
// of at most size bytes.
func split(s *Subject, size, limit int) ([]part, error) {
	if size < minPart && len(s.files) > 0 {
		return nil, fmt.Errorf("a critic can read only %d bytes at once; raise limits.tokens or the model's context size", size)
	}
	p := packer{size: size}
	for _, f := range s.files {
		p.addFile(f)
	}
	p.flush()
	if len(p.parts) > limit {
		return nil, fmt.Errorf("the %s needs %d parts of %d bytes, and limits.parts is %d; review less at a time, or raise limits.parts%s",
			s.kind(), len(p.parts), size, limit, s.largest())
	}
	if len(p.parts) == 0 && s.NeedsCritics() {
		return []part{{}}, nil
	}
	return p.parts, nil
}

// largest names the files that a user might want to leave out.
func (s *Subject) largest() string {
	if s.artifact != nil {
		return ""
	}
	sizes := map[string]int{}
	for _, f := range s.files {
		sizes[f.path] += f.size()
	}
	paths := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(sizes[b]-sizes[a], cmp.Compare(a, b)) })
	var named []string
	for _, name := range paths[:min(len(paths), 3)] {
		named = append(named, fmt.Sprintf("%s (%d kB)", oneLine(name), sizes[name]/1000))
	}
	return "\n  The largest files are " + strings.Join(named, ", ") + ". Leave one out with --exclude."
}

// A packer fills parts in order.
type packer struct {
	size    int
	parts   []part
	text    strings.Builder
	first   map[string]int
	extents map[string]extent
	file    *file // whose heading the open part showed last
}

func (p *packer) addFile(f *file) {
	head := text.Clip(f.heading(), p.size/2)
	if head != "" {
		head += "\n"
	}
	sizes := make([]int, len(f.hunks))
	total := len(head)
	for i, h := range f.hunks {
		sizes[i] = len(h.heading(f))
		for _, l := range h.lines {
			sizes[i] += len(l.gutter()) + len(l.text) + 1
		}
		total += sizes[i]
	}
	p.keepWhole(total, 0)
	for i, h := range f.hunks {
		p.keepWhole(sizes[i], len(head))
		lead := h.heading(f)
		for _, l := range h.lines {
			// A line longer than a part goes on under the same number.
			for rest := l.text; ; {
				lead += l.gutter()
				piece := text.Prefix(rest, p.size-len(head)-len(lead)-1)
				p.write(f, head, l.number, lead+piece+"\n")
				rest = rest[len(piece):]
				lead = ""
				if rest == "" {
					break
				}
			}
		}
	}
}

// keepWhole opens a new part if n bytes fit there, under a heading, and not here.
func (p *packer) keepWhole(n, heading int) {
	if p.text.Len()+n > p.size && heading+n <= p.size {
		p.flush()
	}
}

func (p *packer) write(f *file, head string, number int, row string) {
	need := len(row)
	if p.file != f {
		need += len(head)
	}
	if p.text.Len()+need > p.size {
		p.flush()
	}
	if p.first == nil {
		p.first = map[string]int{}
		p.extents = map[string]extent{}
	}
	at, shown := p.extents[f.path]
	if !shown {
		at.start = p.text.Len()
	}
	if p.file != f {
		p.text.WriteString(head)
		p.file = f
		p.first[f.path] = number
	}
	p.text.WriteString(row)
	at.end = p.text.Len()
	p.extents[f.path] = at
}

func (p *packer) flush() {
	if p.text.Len() > 0 {
		p.parts = append(p.parts, part{p.text.String(), p.first, p.extents})
	}
	p.text.Reset()
	p.first = nil
	p.file = nil
}

func (f *file) heading() string {
	switch {
	case f.path == "":
		return ""
	case f.note == "":
		return "File: " + oneLine(f.path)
	}
	return "File: " + oneLine(f.path+" ("+f.note+")")
}

func (h hunk) heading(f *file) string {
	if f.path == "" {
		return ""
	}
	return strings.TrimSpace("@@ "+text.Clip(oneLine(h.context), 80)) + "\n"
}

// gutter leaves removed lines without a number, so that every number that a
// critic can cite is a line of the new file.
func (l line) gutter() string {
	if l.op == '-' {
		return "-| "
	}
	return strconv.Itoa(l.number) + strings.TrimSpace(string(l.op)) + "| "
}

// oneLine keeps a name from forging a line of its own.
func oneLine(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return utf8.RuneError
		}
		return r
	}, s)
}
