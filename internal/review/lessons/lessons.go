// Package lessons keeps what past reviews have taught: one line each, in a file
// of its own, in a folder that says whether a person has accepted it.
//
// It knows nothing of runs or agents beyond their names.
package lessons

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/text/yamlfile"
)

const (
	// MaxText is the length of the longest lesson, in characters.
	MaxText = 300
	// MaxPerPrompt is how many lessons one critic is given at once.
	MaxPerPrompt = 10

	maxFile = 16 << 10
)

// A Status is where a lesson stands, and the name of its folder.
type Status string

// The statuses.
const (
	Proposed    Status = "proposed"
	Accepted    Status = "accepted"
	Quarantined Status = "quarantine"
)

// A Lesson is one thing that a critic should look for.
type Lesson struct {
	// ID is the name of its file.
	ID     string `json:"id" yaml:"-"`
	Text   string `json:"text" yaml:"text"`
	Critic string `json:"critic" yaml:"critic"`
	// Paths are globs, as [review.Matches] reads them.
	Paths []string `json:"paths" yaml:"paths"`
	Run   string   `json:"run" yaml:"run"`
	Date  string   `json:"date" yaml:"date"`
	// Eval names the case that proves it.
	Eval string `json:"eval" yaml:"eval"`
}

func (l Lesson) check() error {
	_, dateErr := time.Parse(time.DateOnly, l.Date)
	switch unseen := strings.IndexFunc(l.Text, hidden); {
	case l.Text == "":
		return errors.New("it has no text")
	case utf8.RuneCountInString(l.Text) > MaxText:
		return fmt.Errorf("its text must be one line of at most %d characters", MaxText)
	case unseen >= 0:
		return fmt.Errorf("its text must be one line of visible characters, but holds %+.1q", l.Text[unseen:])
	case dateErr != nil:
		return fmt.Errorf("its date is %q, and must be written as 2026-01-31", l.Date)
	case l.Run == "" || len(l.Run) > 100 || strings.ContainsFunc(l.Run, func(r rune) bool { return r == ' ' || hidden(r) }):
		return errors.New("its run must be the id of the run that it came from")
	case l.Critic == "":
		return errors.New("it names no critic")
	case len(l.Paths) == 0:
		return errors.New(`it has no paths: write paths: ["**"] for all`)
	}
	for _, glob := range l.Paths {
		if err := review.CheckGlob(glob); err != nil {
			return fmt.Errorf("in its paths, %w", err)
		}
	}
	return nil
}

// hidden reports whether a model could read r without a person seeing it.
func hidden(r rune) bool { return !unicode.IsGraphic(r) }

// A FileError says why one file is no lesson.
type FileError struct {
	// File is a path in the lessons folder.
	File string
	Err  error
}

func (e FileError) Error() string { return e.File + ": " + e.Err.Error() }

// Read returns the lessons of one status in a lessons folder, newest first, and
// the files that it had to leave out. Of a quarantined lesson it gives only the id.
func Read(dir fs.FS, status Status) (found []Lesson, faults []FileError) {
	entries, err := fs.ReadDir(dir, string(status))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, []FileError{{string(status), err}}
	}
	for _, e := range entries {
		id, ok := idOf(e.Name())
		if !ok {
			continue
		}
		l := Lesson{ID: id}
		name := path.Join(string(status), e.Name())
		if status != Quarantined {
			if err := l.read(dir, name, e); err != nil {
				faults = append(faults, FileError{name, err})
				continue
			}
		}
		found = append(found, l)
	}
	slices.SortStableFunc(found, func(a, b Lesson) int { return cmp.Compare(b.Date, a.Date) })
	return found, faults
}

func idOf(name string) (id string, ok bool) {
	ext := path.Ext(name)
	return strings.TrimSuffix(name, ext), name[0] != '.' && (strings.EqualFold(ext, ".yaml") || strings.EqualFold(ext, ".yml"))
}

func (l *Lesson) read(dir fs.FS, name string, e fs.DirEntry) error {
	// A link could lead into quarantine.
	if info, err := e.Info(); err != nil || !info.Mode().IsRegular() || info.Size() > maxFile {
		return cmp.Or(err, errors.New("a lesson is a plain file of at most 16 KiB"))
	}
	data, err := fs.ReadFile(dir, name)
	if err != nil {
		return err
	}
	text, err := yamlfile.Text(data)
	if err != nil {
		return err
	}
	if err := yamlfile.Decode(text, l); err != nil {
		return err
	}
	l.Text = strings.TrimSpace(l.Text)
	return l.check()
}

// Prompt returns what a critic is told of lessons when it reviews these paths,
// or "" if none applies. An artifact has the one path "", which ** matches.
func Prompt(all []Lesson, critic string, paths []string) string {
	var lines []string
	for _, l := range all {
		if len(lines) < MaxPerPrompt && strings.EqualFold(l.Critic, critic) && l.covers(paths) {
			lines = append(lines, fmt.Sprintf("- %s (run %s, %s)", l.Text, l.Run, l.Date))
		}
	}
	if lines == nil {
		return ""
	}
	return "\n\nEarlier reviews of these files confirmed the following. Look for the same kinds of defect:\n" + strings.Join(lines, "\n")
}

func (l Lesson) covers(paths []string) bool {
	return slices.ContainsFunc(paths, func(name string) bool { return review.Matches(l.Paths, name) })
}

// Off reports whether the environment keeps all lessons out of prompts.
func Off(getenv func(string) string) bool {
	return slices.Contains([]string{"off", "0", "false", "no"}, strings.ToLower(strings.TrimSpace(getenv("CONVOKE_LESSONS"))))
}
