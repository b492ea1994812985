// Package review holds the rules of the maker, critic, integrator loop: what is
// reviewed, what each agent is told, which findings stand, and the verdict.
//
// It is pure and deterministic, and sees files only through a [Tree]. It calls
// no agent, runs no program, asks no person and knows nothing of the journal, so a
// resumed run rebuilds a [Review] by feeding it the same replies again.
package review

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/text/plainjson"
)

// MaxBytes is the size of the largest diff or artifact that can be reviewed.
const MaxBytes = 8 << 20

// A Subject is one version of what is reviewed: a diff or an artifact.
type Subject struct {
	diff     string
	artifact json.RawMessage // nil for a diff
	// changed holds every file, in order. Each is also in files, which critics
	// read, or else in skipped. An artifact is one file without a path.
	changed, files, skipped []*file
	// survey is nil until [Subject.Surveyed].
	survey *Survey
}

// A file is the part of one file that a subject shows.
type file struct {
	path string
	// from is the path before the change. It differs after a rename.
	from  string
	note  string // such as "new file"
	skip  string // why no critic reads it, if none does
	blob  string // the start of git's id of the new version, if the diff gives it
	hunks []hunk

	isNew, deleted, binary, executable, link, modeChanged, notUTF8 bool
	// textless says that it is added, deleted, renamed, copied or given a new mode, and that no text changes.
	textless bool
	// endsBare says that the new version is shown to have no final newline.
	endsBare bool
}

type hunk struct {
	// span is the lines of the new version that it shows. If it shows none, Last is First-1.
	span
	context string // the enclosing function, as git guessed it
	lines   []line
}

type line struct {
	op byte // '+', '-' or ' '
	// crlf says that the line ends in a carriage return, which text leaves out.
	crlf bool
	// number is the line in the new version. A removed line has its nearest
	// neighbour's, or 0 if nothing is left of the file.
	number int
	// oldNumber is the line in the old version. An added line has that of the next.
	oldNumber int
	text      string
	// later is set in an [index], if a series of patches goes on to change the line's file.
	later *series
}

func (s *Subject) add(f *file) {
	s.changed = append(s.changed, f)
	if f.skip == "" {
		s.files = append(s.files, f)
	} else {
		s.skipped = append(s.skipped, f)
	}
}

// Paths returns every path that a diff names, old and new, in order.
func (s *Subject) Paths() []string {
	var paths []string
	for _, f := range s.changed {
		paths = append(paths, f.path, f.from)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// find returns the last file of the change that has a path, or nil.
func (s *Subject) find(name string) *file {
	for _, f := range slices.Backward(s.changed) {
		if f.path == name {
			return f
		}
	}
	return nil
}

func (s *Subject) has(name string) bool { return s.find(name) != nil }

func (s *Subject) blobOf(name string) string {
	if f := s.find(name); f != nil {
		return f.blob
	}
	return ""
}

// renamed returns the path to which the change moves a file, or "".
func (s *Subject) renamed(name string) string {
	for _, f := range s.changed {
		if f.from == name && f.path != name {
			return f.path
		}
	}
	return ""
}

// adds reports whether the change adds the longest line of some code to a file.
func (s *Subject) adds(name, code string) bool { return s.changes('+', name, code) }

// changes is [Subject.adds] for the lines that are added, with op +, or removed, with op -.
func (s *Subject) changes(op byte, name, code string) bool {
	var longest string
	for l := range strings.Lines(code) {
		l = squeeze(l)
		if len(l) > len(longest) {
			longest = l
		}
	}
	if f := s.find(name); f != nil && longest != "" {
		for l := range f.lines() {
			if l.op == op && squeeze(l.text) == longest {
				return true
			}
		}
	}
	return false
}

// timesChanged counts the changes to each path. A series of patches may make several.
func (s *Subject) timesChanged() map[string]int {
	times := map[string]int{}
	for _, f := range s.changed {
		times[f.path]++
	}
	return times
}

// lines yields the lines of all of f's hunks.
func (f *file) lines() iter.Seq[line] {
	return func(yield func(line) bool) {
		for _, h := range f.hunks {
			for _, l := range h.lines {
				if !yield(l) {
					return
				}
			}
		}
	}
}

// size returns about how many bytes f takes in a part.
func (f *file) size() (size int) {
	for l := range f.lines() {
		size += len(l.text) + len("123+| \n")
	}
	return size
}

// Artifact returns the subject for a JSON value. A string, or an agent's plain
// reply {"text": ...}, is read as text.
func Artifact(value json.RawMessage) (*Subject, error) {
	if len(value) > MaxBytes {
		return nil, fmt.Errorf("the artifact is larger than the limit of %d MiB; verify it in pieces", MaxBytes>>20)
	}
	text, err := readable(value)
	if err != nil {
		return nil, fmt.Errorf("the artifact is not JSON: %w", err)
	}
	var h hunk
	for i, s := range strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n") {
		h.lines = append(h.lines, line{op: ' ', number: i + 1, text: s})
	}
	s := &Subject{artifact: value}
	s.add(&file{hunks: []hunk{h}})
	return s, nil
}

// Empty reports whether s is a diff that names no file. It may still list some as omitted.
func (s *Subject) Empty() bool {
	return s.artifact == nil && (len(s.changed) == 0 || strings.TrimSpace(s.diff) == "")
}

func (s *Subject) kind() string {
	if s.artifact != nil {
		return "artifact"
	}
	return "diff"
}

// readable renders a JSON value for a model, the same whatever its layout.
func readable(value json.RawMessage) (string, error) {
	var v any
	dec := json.NewDecoder(bytes.NewReader(value))
	dec.UseNumber()
	if err := dec.Decode(&v); err != nil {
		return "", err
	}
	if text, ok := v.(string); ok {
		return text, nil
	}
	if fields, ok := v.(map[string]any); ok && len(fields) == 1 {
		if text, ok := fields["text"].(string); ok {
			return text, nil
		}
	}
	return encode(v), nil
}

// encode takes only values that came from JSON or are plain structs. It puts
// each field on a line, without indentation, which grows with the square of
// a value's depth.
func encode(v any) string {
	compact, _ := plainjson.Marshal(v)
	var lines bytes.Buffer
	_ = json.Indent(&lines, compact, "", "")
	return lines.String()
}
