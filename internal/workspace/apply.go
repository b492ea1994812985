package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/convoke/convoke/internal/text/digest"
)

// stageDir holds Apply's files until they are moved into place. It lies in the
// working tree, because a move is atomic only within one file system.
const stageDir = ".convoke-apply"

// A ConflictError says why Apply changed nothing.
type ConflictError struct {
	// Paths were changed both by the run and in the working tree.
	Paths []string
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("nothing was applied, because the run's edits conflict with the working tree in %q: "+
		"set your own edits there aside, or use apply --branch NAME and merge with git", e.Paths)
}

// Apply merges what changed from start to end into the working tree as it now
// is, and returns the paths that it wrote. It leaves the index and refs alone.
// It merges with the bytes on disk, so nothing that git hides of a file is lost.
// On any error, such as a [*ConflictError], the files stay as they were.
//
// Each file is replaced in one step. After a crash every file is whole, and
// calling Apply again finishes the work.
//
// between is a state on the way to end that has been applied already, or else start.
func (s *Store) Apply(ctx context.Context, start, between, end State) (paths []string, err error) {
	err = s.hold(ctx, func(r *repo) error {
		if err := r.check(start, between, end); err != nil {
			return err
		}
		changes, err := r.compare(start.Tree, end.Tree)
		if err != nil || len(changes) == 0 && between.Tree == start.Tree {
			return err
		}
		lock := flock.New(r.path("apply.lock"))
		if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
			return err
		}
		defer lock.Close()
		root, err := os.OpenRoot(r.project.top)
		if err != nil {
			return err
		}
		defer root.Close()
		a := application{repo: r, root: root, receipt: r.path("applied", digest.FileName(start.Tree+end.Tree))}
		if between.Tree != start.Tree {
			if changes, err = a.goOnFrom(ctx, changes, start, between, end); err != nil {
				return err
			}
		}
		paths, err = a.run(ctx, changes)
		return err
	})
	return paths, err
}

// An application is one call of Apply.
type application struct {
	*repo
	root *os.Root
	// receipt lists what earlier calls for the same edits set out to write.
	receipt string
}

// A replacement takes one path from what the disk has to what it should have.
type replacement struct {
	path     string
	from, to version
}

// goOnFrom has changes start from a state between start and end, for each file that still has
// any of that state's edits on disk. Otherwise an edit that the run has since taken back would stay.
func (a *application) goOnFrom(ctx context.Context, changes []difference, start, between, end State) ([]difference, error) {
	doing, err1 := a.tryOut(ctx, start, between, true)
	undoing, err2 := a.tryOut(ctx, between, start, false)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	onDisk := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(doing)) {
		if doing[name] == wouldConflict && undoing[name] == wouldConflict { // so there is no telling
			return nil, &ConflictError{[]string{name}}
		}
		onDisk[name] = doing[name] == isThere || undoing[name] == wouldChange
	}
	rest, err := a.compare(between.Tree, end.Tree)
	changes = slices.DeleteFunc(changes, func(d difference) bool { return onDisk[d.path] })
	rest = slices.DeleteFunc(rest, func(d difference) bool { return !onDisk[d.path] })
	return slices.SortedFunc(slices.Values(append(changes, rest...)), func(a, b difference) int { return strings.Compare(a.path, b.path) }), err
}

// An effect is what an edit would do to a file on disk.
type effect int

const (
	isThere effect = iota
	wouldChange
	wouldConflict
)

// tryOut returns the effect on each file of the edits between two states. It writes nothing.
// again is as for [application.mergeFile].
func (a *application) tryOut(ctx context.Context, from, to State, again bool) (map[string]effect, error) {
	changes, err := a.compare(from.Tree, to.Tree)
	if err != nil {
		return nil, err
	}
	files, err := a.gather(ctx, changes)
	if err != nil {
		return nil, err
	}
	effects := map[string]effect{}
	for _, f := range files {
		switch merged, clean, err := a.mergeFile(ctx, f, again); {
		case err != nil:
			return nil, err
		case !clean:
			effects[f.path] = wouldConflict
		case merged.equal(f.disk):
			effects[f.path] = isThere
		default:
			effects[f.path] = wouldChange
		}
	}
	return effects, nil
}

func (a *application) run(ctx context.Context, changes []difference) ([]string, error) {
	if err := a.root.RemoveAll(stageDir); err != nil {
		return nil, err
	}
	defer a.root.RemoveAll(stageDir) //nolint:errcheck // The next Apply tries again.
	plan, err := a.plan(ctx, changes)
	if err != nil {
		return nil, err
	}
	if err := a.stage(ctx, plan); err != nil {
		return nil, err
	}
	// Deletions come first, since they may clear the way for a file or a directory.
	var deletions, writes []replacement
	var paths []string
	for _, r := range plan {
		paths = append(paths, r.path)
		if r.to.mode == absent {
			deletions = append(deletions, r)
		} else {
			writes = append(writes, r)
		}
	}
	order := append(deletions, writes...)
	for i, r := range order {
		if err := a.move(r); err != nil {
			return nil, errors.Join(err, a.undo(order[:i]))
		}
	}
	for _, d := range changes {
		if d.to.mode == absent { // Also for a deletion from before a crash.
			removeParents(a.root, d.path)
		}
	}
	return paths, nil
}

// plan merges each change with the disk, and returns what must be written.
func (a *application) plan(ctx context.Context, changes []difference) ([]replacement, error) {
	receipt, err := os.ReadFile(a.receipt)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	files, err := a.gather(ctx, changes)
	if err != nil {
		return nil, err
	}
	applied := map[string]bool{}
	for _, line := range splitZ(string(receipt)) {
		_, name, _ := strings.Cut(line, "\t")
		applied[name] = true
	}
	var plan []replacement
	var conflicts, leftOut []string
	for _, f := range files {
		if isBinaryConflict(f.recorded.after.data) {
			return nil, fmt.Errorf("nothing was applied, because the run's branches disagree about %s, and it holds only a note of that\n"+
				"  Resume the run, or use apply --branch NAME", f.path)
		}
		merged, clean, err := a.mergeFile(ctx, f, applied[f.path])
		switch {
		case err != nil:
			return nil, fmt.Errorf("merging %s: %w", f.path, err)
		case !clean && f.sparse && f.recorded.after.mode == absent:
			leftOut = append(leftOut, f.path)
		case !clean:
			conflicts = append(conflicts, f.path)
		case !merged.equal(f.disk):
			plan = append(plan, replacement{f.path, f.disk, merged})
		}
	}
	if len(leftOut) > 0 {
		return nil, fmt.Errorf("nothing was applied, because the run deletes %q, which your sparse checkout leaves out\n"+
			"  Bring in each one's folder with git sparse-checkout add FOLDER, or use apply --branch NAME", leftOut)
	}
	if len(conflicts) == 0 {
		conflicts = a.obstructed(plan)
	}
	if len(conflicts) > 0 {
		return nil, &ConflictError{conflicts}
	}
	for _, r := range plan {
		receipt = append(receipt, indexLine(r.path, entry{r.to.mode, a.id("blob", r.to.data)})+"\x00"...)
	}
	return plan, WriteAtomic(a.receipt, receipt)
}

// obstructed returns the paths where the plan meets something other than the
// file that it replaces, such as a link on the way or a directory with files.
func (a *application) obstructed(plan []replacement) []string {
	deleted := map[string]bool{}
	for _, r := range plan {
		deleted[r.path] = r.to.mode == absent
	}
	var paths []string
	for _, r := range plan {
		blocked := IsWithin(r.path, []string{stageDir})
		if r.from.mode == absent {
			for dir := path.Dir(r.path); dir != "."; dir = path.Dir(dir) {
				info, err := a.root.Lstat(dir)
				blocked = blocked || err == nil && !info.IsDir() && !deleted[dir]
			}
			if info, err := a.root.Lstat(r.path); err == nil && !isFileOrLink(info) && isPlainPath(a.root, r.path) {
				_ = fs.WalkDir(a.root.FS(), r.path, func(name string, e fs.DirEntry, _ error) error {
					blocked = blocked || e != nil && !e.IsDir() && !deleted[name]
					return nil
				})
			}
		}
		if blocked {
			paths = append(paths, r.path)
		}
	}
	return paths
}
