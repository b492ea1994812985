// Package memories keeps the memory of local reviews in the state directory:
//
//	reviews/PROJECT/SERIES/RUN.json     what a review left for the next of its series
//	reviews/PROJECT/dismissed/KEY.json  a person's dismissal
//	reviews/PROJECT/clones/DIRECTORY    for each clone that has used these, the project's name
//
// A review writes a file of its own, and then removes those that it started from.
// So reviews that run side by side need no lock, and the next one starts from both.
package memories

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/internal/workspace"
)

const (
	dismissedDir = "dismissed"
	// maxCompared is how many of the latest memories are compared with a change that has none.
	maxCompared = 50
)

// A Series is the reviews that follow one another: those of one branch that take
// the same kind of change.
type Series struct {
	// Repository is git's common directory, which all worktrees share.
	Repository string `json:"repository,omitempty"`
	// Branch is a full ref, or any other name for the work.
	Branch string `json:"branch"`
	// Kind tells apart what is staged, what is uncommitted, and what follows each base.
	Kind string `json:"kind,omitempty"`
}

// A Slot says where a review's memory goes.
type Slot struct {
	// Project is the same for every checkout of a project.
	Project string `json:"project"`
	Series  Series `json:"series"`
	// Replaces names the files that the review started from.
	Replaces []string `json:"replaces,omitempty"`
}

type record struct {
	Series Series `json:"series"`
	Memory string `json:"memory"`
}

// A Folder holds the memories of one project.
type Folder struct{ dir string }

// Open returns a project's folder. It does no I/O.
func Open(stateDir, project string) Folder {
	return Folder{filepath.Join(stateDir, "reviews", digest.FileName(project))}
}

func (s Series) dirName() string {
	return digest.FileName(s.Repository + "\x00" + s.Branch + "\x00" + s.Kind)
}

// Last returns the memory of a series, and the files that hold it. There are none
// if the series is new.
func (f Folder) Last(s Series) (m review.Memory, files []string) {
	for _, name := range f.newestFirst(s.dirName()) {
		_, next, found := f.read(name)
		switch {
		case !found:
			// A review has just replaced it, so its own file is there now.
			return f.Last(s)
		case files == nil:
			m = next
		default:
			m = review.Merge(m, next)
		}
		files = append(files, name)
	}
	return m, files
}

// Borrow adds to a review's past what other series know of its change, as when work that
// was reviewed is staged, committed or moved to a new branch.
//
// A new series starts from the latest memory that resembles the change. Any series adopts
// the findings whose lines the change adds: from every branch if it is new, or else from its own.
func (f Folder) Borrow(past *review.Past, slot Slot, change *review.Subject) {
	isNew := slot.Replaces == nil
	var others []review.Memory
	names := f.newestFirst("*")
	for _, name := range names[:min(len(names), maxCompared)] {
		series, other, _ := f.read(name)
		if isNew && !past.Borrowed && other.Resembles(change) {
			past.Memory, _ = f.Last(series)
			past.Borrowed = true
		}
		if isNew || series.Repository == slot.Series.Repository && series.Branch == slot.Series.Branch {
			others = append(others, other)
		}
	}
	for i, other := range others {
		past.Memory.Adopt(other, change, others[:i])
	}
}

// Holding returns the latest memory that has a finding with a key. One of the
// given branch comes before any other.
func (f Folder) Holding(key, branch string) (found review.Memory) {
	for _, name := range f.newestFirst("*") {
		series, m, _ := f.read(name)
		if !m.Has(key) {
			continue
		}
		if series.Branch == branch {
			return m
		}
		if found.Findings == nil {
			found = m
		}
	}
	return found
}

// Keep stores what a run has found.
func (f Folder) Keep(slot Slot, run string, m review.Memory) error {
	m.Dismissals = nil // they have files of their own, which a later dismissal cannot race with
	own := filepath.Join(slot.Series.dirName(), digest.FileName(run)+".json")
	if err := f.write(own, record{slot.Series, m.Encode(math.MaxInt)}); err != nil {
		return err
	}
	for _, name := range slot.Replaces {
		if name != own && filepath.IsLocal(name) {
			_ = os.Remove(filepath.Join(f.dir, name)) // one that stays is merged in again
		}
	}
	return nil
}

// Dismiss stores a dismissal for every review of the project.
func (f Folder) Dismiss(d review.Dismissal) error { return f.write(dismissalFile(d.Key), d) }

// Restore takes a dismissal back. It is [fs.ErrNotExist] if there is none.
func (f Folder) Restore(key string) error { return os.Remove(filepath.Join(f.dir, dismissalFile(key))) }

func dismissalFile(key string) string {
	return filepath.Join(dismissedDir, digest.FileName(key)+".json")
}

// Dismissals returns those that may bear on a review from m of these paths. One
// that cannot be read dismisses nothing.
func (f Folder) Dismissals(m review.Memory, paths []string) (found []review.Dismissal) {
	for _, name := range f.glob(dismissedDir) {
		var d review.Dismissal
		data, _ := os.ReadFile(filepath.Join(f.dir, name))
		if json.Unmarshal(data, &d) != nil {
			continue
		}
		// With no code to go by, a dismissal holds only for the finding that it was given for.
		if m.Has(d.Key) || (d.Code != "" || d.Blob != "") && slices.Contains(paths, d.File) {
			found = append(found, d)
		}
	}
	return found
}

// Prune deletes the memories of all projects that were last written before a time.
// One that has findings is kept while its branch exists, and dismissals always are.
func Prune(stateDir string, before time.Time, exists func(Series) bool) error {
	projects, err := os.ReadDir(filepath.Join(stateDir, "reviews"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, project := range projects {
		f := Folder{filepath.Join(stateDir, "reviews", project.Name())}
		for _, name := range f.newestFirst("*") {
			if !f.written(name).Before(before) {
				continue
			}
			if series, m, found := f.read(name); found && (len(m.Findings) == 0 || !exists(series)) {
				err = errors.Join(err, os.Remove(filepath.Join(f.dir, name)))
				_ = os.Remove(filepath.Join(f.dir, filepath.Dir(name))) // only if it is empty
			}
		}
	}
	return err
}

// read returns a damaged memory for a file that is there, and cannot be read.
func (f Folder) read(name string) (s Series, m review.Memory, found bool) {
	path := filepath.Join(f.dir, name)
	data, err := os.ReadFile(path)
	if _, statErr := os.Lstat(path); err != nil && errors.Is(statErr, fs.ErrNotExist) {
		return s, m, false
	}
	var r record
	_ = json.Unmarshal(data, &r)
	m, _ = review.DecodeMemory(r.Memory)
	return r.Series, m, true
}

func (f Folder) write(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return workspace.WriteAtomic(filepath.Join(f.dir, name), data)
}

// newestFirst lists the memories in the folders that match a pattern.
func (f Folder) newestFirst(dirs string) []string {
	names := slices.DeleteFunc(f.glob(dirs), func(name string) bool { return filepath.Dir(name) == dismissedDir })
	times := map[string]time.Time{}
	for _, name := range names {
		times[name] = f.written(name)
	}
	slices.SortStableFunc(names, func(a, b string) int { return times[b].Compare(times[a]) })
	return names
}

func (f Folder) glob(dirs string) []string {
	names, _ := fs.Glob(os.DirFS(f.dir), dirs+"/*.json") // the pattern is valid
	for i, name := range names {
		names[i] = filepath.FromSlash(name)
	}
	return names
}

func (f Folder) written(name string) time.Time {
	info, err := os.Stat(filepath.Join(f.dir, name))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
