package review

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/policy/secrets"
)

// A patch is remembered in pieces of about one function each, so that a small push
// to a large file costs little. A piece is known by its text and not by its line
// numbers, so a rebase leaves it the same.

const (
	// minPiece is the fewest lines after which a hunk is cut.
	minPiece = 6
	// pieceMargin is how many lines are shown on each side of a piece.
	pieceMargin = 3
)

// A Reading is what critics have read in full, and on what terms.
type Reading struct {
	// Reviewers is [Past.Reviewers].
	Reviewers string   `json:"reviewers,omitempty"`
	Critics   []string `json:"critics,omitempty"`
	// Quick says that some of it was only read by a quick review.
	Quick bool                  `json:"quick,omitempty"`
	Files map[string]FileDigest `json:"files,omitempty"`
}

// A FileDigest stands for one file's patch.
type FileDigest struct {
	// About covers what happened to the file, and the house rules for it.
	About  string   `json:"about"`
	Pieces []string `json:"pieces,omitempty"`
}

// Digest returns a short hash of some texts. It is long enough that nobody can make
// a harmless and a harmful patch that share one.
func Digest(texts ...string) string {
	sum := sha256.New()
	for _, t := range texts {
		fmt.Fprintf(sum, "%d:%s", len(t), t)
	}
	return base64.RawURLEncoding.EncodeToString(sum.Sum(nil)[:16])
}

// judged yields the files that critics read or hear of, each under a name of its
// own. That is its path, unless a series of patches repeats it.
func (s *Subject) judged() iter.Seq2[string, *file] {
	return func(yield func(string, *file) bool) {
		seen := map[string]int{}
		for _, f := range s.changed {
			name := f.path + strings.Repeat("\n", seen[f.path])
			seen[f.path]++
			if (f.skip == "" || s.facts(f.path).Notable) && !yield(name, f) {
				return
			}
		}
	}
}

// digests returns a digest of each file that critics read or hear of.
func (s *Subject) digests() map[string]FileDigest {
	rules := map[string][]string{}
	if s.survey != nil {
		for _, rule := range s.survey.Rules {
			digest := Digest(withoutMaskIDs(rule.Text))
			for _, name := range rule.Covers {
				rules[name] = append(rules[name], digest)
			}
		}
	}
	digests := map[string]FileDigest{}
	for name, f := range s.judged() {
		about := append([]string{f.note, f.skip}, rules[f.path]...)
		var pieces []string
		if f.skip != "" {
			about = append(about, f.digestOfEdits())
		} else {
			for piece := range f.pieces() {
				pieces = append(pieces, digestOfLines(piece.context, piece.lines))
			}
		}
		digests[name] = FileDigest{About: Digest(about...), Pieces: pieces}
	}
	return digests
}

// digest covers every file of the change, whether it is read or not.
func (s *Subject) digest() string {
	var files []string
	for _, f := range s.changed {
		files = append(files, f.path, f.note, f.digestOfEdits())
	}
	return Digest(files...)
}

// digestOfEdits leaves out the lines around the edits, which a rebase may change.
func (f *file) digestOfEdits() string {
	if f.binary {
		return f.blob
	}
	return digestOfLines("", slices.DeleteFunc(slices.Collect(f.lines()), func(l line) bool { return !l.isEdit() }))
}

func digestOfLines(heading string, lines []line) string {
	var b strings.Builder
	for _, l := range lines {
		b.WriteByte(l.op)
		b.WriteString(l.text)
		if l.crlf {
			b.WriteByte('\r')
		}
		b.WriteByte('\n')
	}
	return Digest(withoutMaskIDs(heading), withoutMaskIDs(b.String()))
}

// withoutMaskIDs takes the IDs out of masks, since they differ between machines.
func withoutMaskIDs(content string) string {
	return secrets.ReplaceMasks(content, func(_, kind string) string { return secrets.MaskStart + kind + "]" })
}

func (l line) isEdit() bool { return l.op != ' ' }

// pieces yields all of f's lines in order, cut where a function or a paragraph
// starts. Each piece holds an edit, unless its whole hunk has none.
func (f *file) pieces() iter.Seq[hunk] {
	return func(yield func(hunk) bool) {
		for _, h := range f.hunks {
			lastEdit := len(h.lines) - 1
			for lastEdit > 0 && !h.lines[lastEdit].isEdit() {
				lastEdit--
			}
			heading := h.context
			start := 0
			edited := false
			for i, l := range h.lines[:lastEdit+1] {
				if edited && i-start >= minPiece && startsPiece(h.lines[i-1].text, l.text) {
					if !yield(hunk{context: heading, lines: h.lines[start:i]}) {
						return
					}
					heading = ""
					start = i
					edited = false
				}
				edited = edited || l.isEdit()
			}
			if !yield(hunk{context: heading, lines: h.lines[start:]}) {
				return
			}
		}
	}
}

func startsPiece(before, content string) bool {
	code := strings.TrimSpace(content)
	if strings.TrimSpace(before) != "" || code == "" {
		return false
	}
	return indentOf(content) == 0 || hasPrefix(code, "/**", "///", "@") || functionName([]string{content}) != ""
}

// newPieces says which of the pieces that a file has now were not read. If one was
// taken out with nothing in its place, anything may have relied on it, so all count.
func newPieces(read, now []string) []bool {
	isNew := make([]bool, len(now))
	wasRead := setOf(read)
	replaced := false
	for i, piece := range now {
		at := -1
		if wasRead[piece] {
			at = slices.Index(read, piece)
		}
		if at > 0 && !replaced {
			return slices.Repeat([]bool{true}, len(now))
		}
		isNew[i] = at < 0
		replaced = at < 0
		read = read[at+1:]
	}
	if len(read) > 0 && !replaced {
		return slices.Repeat([]bool{true}, len(now))
	}
	return isNew
}

// unread returns the part of s that is not in read: as it is, and with whole functions.
func (s *Subject) unread(read map[string]FileDigest) (plain, wide *Subject) {
	if len(read) == 0 {
		return s, s.widened()
	}
	plain = &Subject{diff: s.diff, survey: s.survey}
	wide = &Subject{diff: s.diff, survey: s.survey}
	digests := s.digests()
	for name, f := range s.judged() {
		before := read[name]
		now := digests[name]
		if before.About != now.About {
			before.Pieces = nil
		} else if slices.Equal(before.Pieces, now.Pieces) {
			continue
		}
		edits := map[line]bool{}
		isNew := newPieces(before.Pieces, now.Pieces)
		for i, piece := range slices.Collect(f.pieces()) {
			for _, l := range piece.lines {
				edits[l] = l.isEdit() && (f.skip != "" || isNew[i])
			}
		}
		widened := *f
		widened.hunks = join(f.hunks, s.facts(f.path).Context)
		plain.add(f.only(edits))
		wide.add(widened.only(edits))
	}
	return plain, wide
}

// only returns f with just the pieces that hold one of the edits.
func (f *file) only(edits map[line]bool) *file {
	narrowed := *f
	narrowed.hunks = nil
	for _, h := range f.hunks {
		shown := make([]bool, len(h.lines))
		start := 0
		for piece := range (&file{hunks: []hunk{h}}).pieces() {
			end := start + len(piece.lines)
			if slices.ContainsFunc(piece.lines, func(l line) bool { return edits[l] }) {
				for i := max(start-pieceMargin, 0); i < min(end+pieceMargin, len(shown)); i++ {
					shown[i] = true
				}
			}
			start = end
		}
		for i, l := range h.lines {
			switch {
			case !shown[i]:
			case i == 0:
				narrowed.hunks = append(narrowed.hunks, hunk{context: h.context, lines: []line{l}})
			case !shown[i-1]:
				narrowed.hunks = append(narrowed.hunks, hunk{lines: []line{l}})
			default:
				last := &narrowed.hunks[len(narrowed.hunks)-1]
				last.lines = append(last.lines, l)
			}
		}
	}
	return &narrowed
}
