package review

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/text/unidiff"
)

const cureUTF16 = "review it in its repository without --diff, convert it to UTF-8, " +
	"or give it working-tree-encoding=UTF-16 in .gitattributes"

// executableBit is the one permission that git records.
const executableBit = 0o100

// ParseDiff reads a unified diff: git's, that of diff -u, or a mailed patch.
// Each file in it is either reviewed or skipped with a reason; marked lists
// the paths to skip as generated. Blank text is an empty diff. Anything else
// that holds no diff, or holds a change that cannot be read, is an error. A path
// for which bulk gives a reason need not be readable. bulk may be nil.
func ParseDiff(text string, marked []string, bulk func(name string) string) (*Subject, error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("the diff is larger than the limit of %d MiB; review fewer paths or commits at a time", MaxBytes>>20)
	}
	s := &Subject{diff: text}
	text = unidiff.Clean(text)
	if strings.TrimSpace(text) == "" {
		return s, nil
	}
	files, uncompared, err := unidiff.Parse(text)
	if err != nil {
		return nil, err
	}
	if len(files) == 0 && len(uncompared) == 0 {
		return nil, errors.New("this is not a unified diff in UTF-8; make one with git diff --output=FILE or diff -u")
	}
	isGenerated := setOf(marked)
	for _, f := range files {
		name := pathOf(f)
		read := newFile(f)
		switch {
		case isGenerated[name] && isGenerated[read.from]: // what was source before is read
			read.skip = generated
			read.textless = false
		case bulk != nil && bulk(name) != "" && bulk(read.from) != "" && (f.IsBinary || isUTF16(f)):
			read.skip = bulk(name)
		case f.IsBinary && !f.IsDelete && namedAsSource(name):
			return nil, fmt.Errorf("the diff calls the source file %q binary and leaves out its text\n"+
				"  If it is saved as UTF-16, %s.\n"+
				"  If it is no source, such as a video, leave it out with --exclude, or with ignore in review.yaml.\n"+
				"  Otherwise make the diff with git diff --text, and review that with --diff", name, cureUTF16)
		case namedAsSource(name) && isUTF16(f):
			return nil, fmt.Errorf("the source file %q is saved as UTF-16\n  Either %s", name, cureUTF16)
		case cutShort(f):
			return nil, fmt.Errorf("the diff says that %q changed, but has no hunk for it; make it again with git diff", name)
		}
		s.add(read)
	}
	var omitted []Skip
	for _, u := range uncompared {
		omitted = append(omitted, Skip(u))
	}
	s.Omit(omitted)
	return s, nil
}

// Files returns the files of a diff, under the names that a review gives them.
// It reads what [ParseDiff] reads, and does not judge whether that can be reviewed.
func Files(diff string) ([]*gitdiff.File, error) {
	files, _, err := unidiff.Parse(unidiff.Clean(diff))
	return files, err
}

// Omit lists paths as skipped, unless the diff names them. Call it before [NewSurvey].
func (s *Subject) Omit(paths []Skip) {
	named := setOf(s.Paths())
	for _, p := range paths {
		if !named[p.File] {
			named[p.File] = true
			s.add(&file{path: p.File, from: p.File, skip: p.Reason})
		}
	}
}

// NotUTF8 returns the paths whose new text in the diff is not UTF-8. A run
// stores them, because the diff that it stores is valid throughout.
func (s *Subject) NotUTF8() []string {
	var paths []string
	for _, f := range s.changed {
		if f.notUTF8 {
			paths = append(paths, f.path)
		}
	}
	return paths
}

// MarkNotUTF8 takes back what [Subject.NotUTF8] returned.
func (s *Subject) MarkNotUTF8(paths []string) {
	marked := setOf(paths)
	for _, f := range s.changed {
		if marked[f.path] {
			f.notUTF8 = true
			f.note = strings.Trim(f.note+", not UTF-8: \uFFFD stands for text that cannot be shown, and is no defect", ", ")
		}
	}
}

func pathOf(f *gitdiff.File) string {
	if f.IsDelete {
		return f.OldName
	}
	return f.NewName
}

// cutShort reports whether f's header promises new contents that do not follow, or
// ends before it says what has changed.
func cutShort(f *gitdiff.File) bool {
	if len(f.TextFragments) > 0 || f.IsBinary || f.IsDelete {
		return false
	}
	silent := f.NewOIDPrefix == "" && f.NewMode == 0 && noteOn(f) == ""
	empty := hasPrefix(f.NewOIDPrefix, "e69d", "473a") // the empty blob in SHA-1 and SHA-256
	return silent || !empty && f.OldOIDPrefix != f.NewOIDPrefix
}

// skipReason says why f has nothing to review, or is empty.
func skipReason(f *gitdiff.File) string {
	switch {
	case isBinary(f):
		return "binary"
	case (f.OldMode == unidiff.SubmoduleMode || f.NewMode == unidiff.SubmoduleMode) && onlyCommits(f):
		return "submodule"
	case len(f.TextFragments) > 0:
		return ""
	case f.IsNew:
		return "new empty file"
	case f.IsDelete:
		return "deleted, with no text shown"
	case noteOn(f) != "":
		return noteOn(f) + ", same contents"
	}
	return "no change in text"
}

func onlyCommits(f *gitdiff.File) bool {
	for _, frag := range f.TextFragments {
		for _, l := range frag.Lines {
			if !strings.HasPrefix(l.Line, "Subproject commit ") {
				return false
			}
		}
	}
	return true
}

// isBinary is stricter than git, for which one NUL in a comment is enough. If the diff
// has a file's text, it must not be named as source, and must be text neither before nor after.
func isBinary(f *gitdiff.File) bool {
	if f.IsBinary {
		return true
	}
	return len(f.TextFragments) > 0 && !namedAsSource(pathOf(f)) && !isText(f, gitdiff.Line.Old) && !isText(f, gitdiff.Line.New)
}

func changesMode(f *gitdiff.File) bool {
	return f.OldMode != 0 && f.NewMode != 0 && f.OldMode != f.NewMode
}

// isText reports whether one side of f has contents that can be read.
func isText(f *gitdiff.File, onSide func(gitdiff.Line) bool) bool {
	var side []byte
	for _, frag := range f.TextFragments {
		for _, l := range frag.Lines {
			if onSide(l) {
				side = append(side, l.Line...)
			}
		}
	}
	return len(side) > 0 && !text.IsBinary(side)
}

// isUTF16 reports whether most of f's new text is ASCII with a zero after each byte.
func isUTF16(f *gitdiff.File) bool {
	var all, wide int
	for _, frag := range f.TextFragments {
		for _, l := range frag.Lines {
			if !l.New() {
				continue
			}
			all += len(l.Line)
			for i := 1; i < len(l.Line); i++ {
				if l.Line[i] == 0 && l.Line[i-1] >= ' ' {
					wide += 2
				}
			}
		}
	}
	return wide*2 > all
}

func namedAsSource(name string) bool {
	const known = " .bash .bat .c .cc .cjs .clj .cpp .cs .css .dart .ex .exs .go .gradle .groovy .h .hpp .hs .html" +
		" .java .js .json .jsx .kt .lua .m .mjs .php .pl .ps1 .py .r .rb .rs .scala .sh .sql .svelte .swift" +
		" .tf .toml .ts .tsx .vue .xml .yaml .yml .zig .zsh dockerfile gemfile jenkinsfile makefile" +
		" cmakelists.txt constraints.txt requirements.txt "
	name = strings.ToLower(path.Base(name))
	return strings.Contains(known, " "+name+" ") || strings.Contains(known, " "+path.Ext(name)+" ")
}

// noteOn says what happened to f, apart from its text. A later review knows of
// no other change than those to the text and to this note.
func noteOn(f *gitdiff.File) string {
	var notes []string
	switch {
	case f.IsNew && f.NewMode&executableBit != 0:
		notes = append(notes, "new file, executable")
	case f.IsNew:
		notes = append(notes, "new file")
	case f.IsDelete:
		notes = append(notes, "deleted")
	case f.IsRename:
		notes = append(notes, "renamed from "+f.OldName)
	case f.IsCopy:
		notes = append(notes, "copied from "+f.OldName)
	}
	if changesMode(f) {
		notes = append(notes, fmt.Sprintf("mode changed from %o to %o", uint32(f.OldMode), uint32(f.NewMode)))
	}
	if f.OldMode == unidiff.SymlinkMode || f.NewMode == unidiff.SymlinkMode {
		notes = append(notes, "symbolic link")
	}
	return strings.Join(notes, ", ")
}

func newFile(f *gitdiff.File) *file {
	out := &file{
		path:        pathOf(f),
		from:        pathOf(f),
		skip:        skipReason(f),
		blob:        f.NewOIDPrefix,
		isNew:       f.IsNew,
		deleted:     f.IsDelete,
		binary:      isBinary(f),
		executable:  f.NewMode&executableBit != 0,
		link:        cmp.Or(f.NewMode, f.OldMode) == unidiff.SymlinkMode,
		modeChanged: changesMode(f),
	}
	out.textless = len(f.TextFragments) == 0 && !f.IsBinary && (f.IsNew || f.IsDelete || f.IsRename || f.IsCopy || changesMode(f))
	if f.IsRename {
		out.from = f.OldName
	}
	if !out.binary {
		for _, frag := range f.TextFragments {
			out.hunks = append(out.hunks, newHunk(frag))
			out.endsBare = slices.ContainsFunc(frag.Lines, func(l gitdiff.Line) bool { return l.New() && l.NoEOL() })
			out.notUTF8 = out.notUTF8 || slices.ContainsFunc(frag.Lines, func(l gitdiff.Line) bool { return l.New() && !utf8.ValidString(l.Line) })
		}
	}
	out.note = strings.Trim(noteOn(f)+", "+out.lineEnds(), ", ")
	return out
}

func newHunk(frag *gitdiff.TextFragment) hunk {
	h := hunk{context: strings.TrimSuffix(frag.Comment, "\r"), lines: make([]line, 0, len(frag.Lines))}
	next := int(frag.NewPosition)
	nextOld := int(frag.OldPosition)
	last := next + max(int(frag.NewLines)-1, 0)
	h.span = span{next, last}
	if frag.NewLines == 0 { // the position is that of the line before
		h.First++
	}
	if frag.OldLines == 0 {
		nextOld++
	}
	for _, l := range frag.Lines {
		content, crlf := strings.CutSuffix(strings.TrimSuffix(l.Line, "\n"), "\r")
		h.lines = append(h.lines, line{
			op:        l.Op.String()[0],
			crlf:      crlf,
			number:    min(next, last),
			oldNumber: nextOld,
			text:      strings.ToValidUTF8(content, string(utf8.RuneError)),
		})
		if l.New() {
			next++
		}
		if l.Old() {
			nextOld++
		}
	}
	return h
}

// lineEnds says what a change does to a file's line ends, which no reader can see.
func (f *file) lineEnds() string {
	// These count lines by their op.
	all := map[byte]int{}
	crlf := map[byte]int{}
	for l := range f.lines() {
		all[l.op]++
		if l.crlf {
			crlf[l.op]++
		}
	}
	hadLines := all[' ']+all['-'] > 0
	hadCRLF := crlf[' ']+crlf['-'] > 0
	switch {
	case crlf['+'] > 0 && !hadLines:
		return "lines end in CRLF"
	case crlf['+'] > 0 && !hadCRLF:
		return "line ends changed from LF to CRLF in the added lines"
	case crlf['+'] == 0 && all['+'] > 0 && crlf['-'] > 0:
		return "line ends changed from CRLF to LF in the added lines"
	}
	return ""
}
