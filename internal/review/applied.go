package review

import (
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/text"
)

// Unapplied returns a path whose change the tree does not hold, as when a saved
// diff was made elsewhere. It returns "" if a proof or a check would run the change.
func (s *Subject) Unapplied() string {
	if s.survey == nil {
		return ""
	}
	return s.survey.Unapplied
}

// Awaits reports whether a diff that adds no line has yet to be applied to a tree,
// since all of its lines still stand where they stood.
func (s *Subject) Awaits(tree *Tree) bool {
	for _, f := range s.changed {
		lines := splitLines(text.Decode(tree.raw(f.from)))
		for l := range f.lines() {
			if l.op == '+' || l.oldNumber < 1 || l.oldNumber > len(lines) || lines[l.oldNumber-1] != l.text {
				return false
			}
		}
	}
	return true
}

// MatchesIDs reports whether a tree has the very files that the diff names by id, of those
// with a hunk that shows no old line. Such a hunk, as from git diff -U0, fits any file.
func (s *Subject) MatchesIDs(tree *Tree) bool {
	times := s.timesChanged()
	onlyAdds := func(h hunk) bool { return !slices.ContainsFunc(h.lines, func(l line) bool { return l.op != '+' }) }
	for _, f := range s.files {
		if f.isNew || times[f.path] > 1 || !slices.ContainsFunc(f.hunks, onlyAdds) {
			continue
		}
		data := tree.raw(f.path) // nil if a later patch has renamed it
		id := sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(data), data))
		if data != nil && !strings.HasPrefix(hex.EncodeToString(id[:]), f.blob) {
			return false
		}
	}
	return true
}

// firstUnapplied looks at the files that critics read. In a series of patches,
// only the last one to touch a path says what it should hold.
func (s *Subject) firstUnapplied(tree *Tree, facts map[string]Facts) string {
	seen := map[string]bool{}
	for _, f := range slices.Backward(s.changed) {
		isLast := !seen[f.path]
		seen[f.path] = true
		seen[f.from] = true
		isRead := f.skip == "" && facts[f.path].Bulk == ""
		if isLast && isRead && (facts[f.path].Size == 0 || f.endsBare) && !f.appliedTo(tree) {
			return f.path
		}
		if isLast && f.skip != "" && f.from != f.path && !isAltered(f.path) && tree.raw(f.path) == nil && tree.raw(f.from) != nil {
			return f.path // a plain rename that has not been made
		}
	}
	return ""
}

// appliedTo is more lenient than [file.linesIn]. It takes a file of any size, and
// passes over what it cannot compare: a link, and a name or a line that was altered.
func (f *file) appliedTo(tree *Tree) bool {
	if tree == nil {
		return false
	}
	if f.link || isAltered(f.path) {
		return true
	}
	data, err := fs.ReadFile(tree.Files, f.path)
	if f.deleted {
		return err != nil
	}
	content := text.Decode(data)
	if f.endsBare && strings.HasSuffix(content, "\n") {
		return false
	}
	lines := splitLines(content)
	for l := range f.lines() {
		if l.op == '-' || isAltered(l.text) {
			continue
		}
		if l.number < 1 || l.number > len(lines) || text.TrimBOM(lines[l.number-1]) != text.TrimBOM(l.text) {
			return false
		}
	}
	return true
}

// isAltered reports whether a piece of a diff may have lost a secret, or bytes
// that are not UTF-8.
func isAltered(s string) bool {
	return secrets.HasMask(s) || strings.ContainsRune(s, '\uFFFD')
}
