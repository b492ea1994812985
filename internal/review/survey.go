package review

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/text"
)

// maxSource is the size of the largest file that a review looks into for context.
const maxSource = 1 << 20

// A Tree is the project's files, as they are after a change.
type Tree struct {
	Files fs.FS
	// Mask hides the secrets in a text, and keeps every line.
	Mask func(string) string
	// Search returns the lines that hold one of the words as a whole word. They
	// need not be masked. If it is nil, no uses are looked for.
	Search func(words []string) ([]Use, error)
}

// raw returns a file as it is. One that cannot be read is empty.
func (t *Tree) raw(name string) []byte {
	if t == nil {
		return nil
	}
	data, _ := fs.ReadFile(t.Files, name)
	return data
}

// lines returns a text file's masked lines, or nil if there is no such file of at
// most limit bytes.
func (t *Tree) lines(name string, limit int) []string {
	data := t.raw(name)
	if len(data) == 0 || len(data) > limit {
		return nil
	}
	decoded := text.Decode(data)
	if text.IsBinary([]byte(decoded)) {
		return nil
	}
	return splitLines(t.Mask(decoded))
}

func splitLines(content string) []string {
	return text.Lines(strings.ToValidUTF8(content, "\uFFFD"))
}

// A Survey is what code finds out about a diff before any model reads it. A run
// stores it, so that a resume gives the critics the same parts.
type Survey struct {
	// Files has the facts on each path of the diff.
	Files map[string]Facts `json:"files,omitempty"`
	Uses  []Use            `json:"uses,omitempty"`
	Rules []Rule           `json:"rules,omitempty"`
	// Found is what the scan for credentials and executables found.
	Found []Finding `json:"found,omitempty"`
	// Unapplied is a path whose change the tree does not hold, if there is one.
	Unapplied string `json:"unapplied,omitempty"`
}

// Facts are what a [Survey] knows of one changed file.
type Facts struct {
	// Bulk says why the file is named and not sent, if it is.
	Bulk string `json:"bulk,omitempty"`
	// Notable says that critics should hear of the file, even if the change has
	// no text for them to read.
	Notable bool `json:"notable,omitempty"`
	// Size is that of the file in the tree. It is zero if the tree has no version
	// that agrees with the diff.
	Size int `json:"size,omitempty"`
	// Context holds the unchanged lines that complete each changed function.
	Context []Passage `json:"context,omitempty"`
	// OldOutputs and NewOutputs are the lines of a notebook that are not sent.
	OldOutputs []span `json:"old_outputs,omitempty"`
	NewOutputs []span `json:"new_outputs,omitempty"`
}

// A Passage is some lines of a file, of which the first has the number First.
type Passage struct {
	First int      `json:"first"`
	Lines []string `json:"lines"`
}

// A span is the lines from First to Last of a file.
type span struct {
	First int `json:"first"`
	Last  int `json:"last"`
}

func (s span) holds(number int) bool { return s.First <= number && number <= s.Last }

// SurveyOptions say how a diff is surveyed.
type SurveyOptions struct {
	Settings
	// Vendored lists the paths that the base revision marks so.
	Vendored []string
	// Exclude holds globs that win over Include.
	Exclude []string
	// Quoted holds the masks that were in the diff before it was masked. See [MasksIn].
	Quoted []string
	// RuleFiles holds files of house rules by path. See [RuleFiles].
	RuleFiles map[string]string
	// Room is how many bytes a critic can be given at once.
	Room int
}

// A source is a changed file that critics will read, with its lines in the tree.
type source struct {
	*file
	// lines is nil if the tree has no version that agrees with the diff.
	lines     []string
	functions []function
}

// NewSurvey surveys a diff. The tree is nil if the run has no files.
func NewSurvey(s *Subject, tree *Tree, o SurveyOptions) (*Survey, error) {
	survey := &Survey{Files: map[string]Facts{}}
	bulk := newBulkRules(o)
	times := s.timesChanged()
	var sources []source
	for _, f := range s.changed {
		src := source{file: f}
		facts := Facts{Bulk: bulk.byPath(f)}
		if facts.Bulk == "" && f.skip == "" {
			if times[f.path] == 1 {
				src.lines = f.linesIn(tree)
			}
			facts = bulk.byContent(src)
		}
		switch {
		case facts.Bulk == lockFile:
			facts = summariseLock(f, tree)
		case facts.Bulk == "" && f.skip == "":
			src.functions = functionsIn(src.lines)
			sources = append(sources, src)
		case facts.Bulk == "" && f.skip != generated:
			facts.Notable = f.textless || f.deleted || f.from != f.path || f.modeChanged
		}
		survey.Files[f.path] = facts
		if !isLeftOut(bulk.byPath(f)) {
			survey.Found = append(survey.Found, scan(f, tree, facts.Bulk == vendored)...)
		}
	}
	survey.Found = s.newSecrets(survey.Found, o.Quoted)
	survey.Unapplied = s.firstUnapplied(tree, survey.Files)
	survey.Rules = houseRules(s.Paths(), o.RuleFiles, o.Rules)
	survey.addContext(sources, o.Room)
	return survey, survey.addUses(s, sources, tree, bulk)
}

// linesIn returns the file's lines in the tree, if every hunk agrees with them.
// A saved diff may have been made from other files.
func (f *file) linesIn(tree *Tree) []string {
	limit := maxSource
	if isNotebook(f.path) {
		limit = 2 * MaxBytes
	}
	if f.deleted {
		return nil
	}
	lines := tree.lines(f.path, limit)
	for l := range f.lines() {
		if l.op != '-' && (l.number > len(lines) || lines[l.number-1] != text.TrimBOM(l.text) && lines[l.number-1] != l.text) {
			return nil
		}
	}
	return lines
}

// before returns the file's lines before the change. If the tree does not have
// the file, it returns only those that the diff shows.
func (src source) before() (lines []string) {
	next := 1 // the first line of the new version that has not been passed
	for _, h := range src.hunks {
		if src.lines != nil && h.First > next {
			lines = append(lines, src.lines[next-1:min(h.First-1, len(src.lines))]...)
		}
		next = h.Last + 1
		for _, l := range h.lines {
			if l.op != '+' {
				lines = append(lines, l.text)
			}
		}
	}
	return append(lines, src.lines[min(next-1, len(src.lines)):]...)
}

// Sources returns the paths that the survey rests on, apart from the diff's own.
func (v *Survey) Sources() []string {
	paths := map[string]bool{}
	for _, use := range v.Uses {
		paths[use.Path] = true
	}
	for _, rule := range v.Rules {
		paths[rule.Source] = true
	}
	return slices.Sorted(maps.Keys(paths))
}

// Surveyed returns s without its bulk, and with what the survey adds to its brief.
func (s *Subject) Surveyed(v *Survey) *Subject {
	out := &Subject{diff: s.diff, artifact: s.artifact, survey: v}
	for _, f := range s.changed {
		facts := v.Files[f.path]
		shown := *f
		if facts.Bulk != "" {
			shown.skip = facts.Bulk
		}
		if shown.skip == "" {
			shown.hunks = withoutData(withoutOutputs(f.hunks, facts))
		}
		if shown.skip == "" && len(shown.hunks) == 0 {
			shown.skip = "notebook outputs"
		}
		out.add(&shown)
	}
	return out
}

// NeedsCritics reports whether there is anything in s for a critic to judge.
func (s *Subject) NeedsCritics() bool {
	return len(s.files) > 0 || slices.ContainsFunc(s.skipped, func(f *file) bool { return s.facts(f.path).Notable })
}

func (s *Subject) facts(name string) Facts {
	if s.survey == nil {
		return Facts{}
	}
	return s.survey.Files[name]
}

func isTest(name string) bool {
	base := strings.ToLower(path.Base(name))
	return strings.HasPrefix(base, "test_") || strings.Contains(base, "_test.") || strings.Contains(base, ".test.") ||
		strings.Contains(base, ".spec.") || inFolder(name, "test", "tests", "__tests__", "testdata", "fixtures")
}

// inFolder reports whether a folder on the way to a file has one of these names.
func inFolder(name string, folders ...string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(dir string) bool { return slices.Contains(folders, dir) })
}
