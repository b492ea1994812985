package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/text"
)

const (
	openMarker  = "<<<<<<< ours"
	divider     = "======="
	closeMarker = ">>>>>>> theirs"
	// notText starts what stands between the markers in place of a binary file.
	notText = "(not text: git object "
)

// Merge brings in what changed from start to theirs, commits included. Each
// path in conflict becomes a text file with conflict markers.
func (w *Workspace) Merge(ctx context.Context, start, theirs State) (conflicts []string, err error) {
	err = w.update(ctx, func(r *repo, ours State) (State, error) {
		if err := r.check(start, theirs); err != nil {
			return ours, err
		}
		changes, err := r.compare(start.Tree, theirs.Tree)
		if err != nil {
			return ours, err
		}
		var merged State
		if merged.Tree, conflicts, err = r.merge(ctx, ours.Tree, changes); err != nil {
			return ours, err
		}
		merged.Base, err = r.mergeBases(ctx, start.Base, ours.Base, theirs.Base)
		return merged, err
	})
	return conflicts, err
}

// Unresolved returns those of paths that still hold a marker from the Merge that led to merged.
func (w *Workspace) Unresolved(ctx context.Context, merged State, paths []string) ([]string, error) {
	f, err := w.Files(ctx)
	if err != nil {
		return nil, err
	}
	var left []string
	for _, name := range paths {
		before, err1 := Files{f.objects, merged.Tree}.countMarkers(name)
		now, err2 := f.countMarkers(name)
		if err := errors.Join(err1, err2); err != nil {
			return nil, err
		}
		// Each conflict brought one divider. Any others are the file's own, as under a heading.
		own := max(before[divider]-before[openMarker], 0)
		if now[openMarker] > 0 || now[closeMarker] > 0 || now[divider] > own {
			left = append(left, name)
		}
	}
	return left, nil
}

// countMarkers returns how many lines of a file are each of the conflict markers.
func (f Files) countMarkers(name string) (map[string]int, error) {
	e, err := f.objects.lookup(f.tree, name)
	if err != nil || !e.mode.isFile() {
		return nil, err
	}
	data, err := f.objects.blob(e)
	counts := map[string]int{}
	for line := range strings.Lines(text.Decode(data)) {
		line = strings.TrimSpace(line)
		if line == openMarker || line == divider || line == closeMarker {
			counts[line]++
		}
	}
	return counts, err
}

// mergeBases joins two lines of commits. If they conflict, ours stays, and
// their work counts as uncommitted: no commit ever holds a marker.
func (r *repo) mergeBases(ctx context.Context, start, ours, theirs string) (string, error) {
	if theirs == start || theirs == ours {
		return ours, nil
	}
	if ours == start {
		return theirs, nil
	}
	s, err1 := r.commit(start)
	o, err2 := r.commit(ours)
	t, err3 := r.commit(theirs)
	changes, err4 := r.compare(s.tree, t.tree)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return "", err
	}
	tree, conflicts, err := r.merge(ctx, o.tree, changes)
	if err != nil || len(conflicts) > 0 {
		return ours, err
	}
	return r.writeCommit(tree, "Merge parallel work", ours, theirs)
}

// merge makes changes to the tree ours, path by path. It follows no rename: an
// edit to a file that the other side moved is a conflict.
func (r *repo) merge(ctx context.Context, ours string, changes []difference) (tree string, conflicts []string, err error) {
	edits := map[string]entry{}
	for _, d := range changes {
		e, err := r.lookup(ours, d.path)
		if err != nil {
			return "", nil, err
		}
		merged, clean, err := r.mergeEntry(ctx, d.from, e.leaf(), d.to)
		if err != nil {
			return "", nil, fmt.Errorf("merging %s: %w", d.path, err)
		}
		if merged != e.leaf() {
			edits[d.path] = merged
		}
		if !clean {
			conflicts = append(conflicts, d.path)
		}
	}
	// Deletions come first, since they may clear the way for a file or a directory.
	deletions := map[string]entry{}
	additions := map[string]entry{}
	for name, e := range edits {
		if e.mode == absent {
			deletions[name] = e
		}
	}
	if tree, err = r.edit(ours, deletions); err != nil {
		return "", nil, err
	}
	for name, e := range edits {
		if e.mode == absent {
			continue
		}
		free, err := r.freePath(tree, name)
		if err == nil && free != name {
			conflicts = append(slices.DeleteFunc(conflicts, func(c string) bool { return c == name }), free)
			e, err = r.markWhole(entry{}, e)
		}
		if err != nil {
			return "", nil, err
		}
		additions[free] = e
	}
	slices.Sort(conflicts)
	tree, err = r.edit(tree, additions)
	return tree, conflicts, err
}

// freePath returns name, or a name beside it if tree has a directory there or
// a file on the way.
func (r *repo) freePath(tree, name string) (string, error) {
	for at := name; at != "."; at = path.Dir(at) {
		e, err := r.lookup(tree, at)
		if err != nil {
			return "", err
		}
		if e.mode != absent && (e.mode == subtree) == (at == name) {
			return at + "~theirs" + name[len(at):], nil
		}
	}
	return name, nil
}

// pick is a three-way merge of values that cannot be split.
func pick[T comparable](base, ours, theirs T) (_ T, clean bool) {
	if ours == base {
		return theirs, true
	}
	return ours, theirs == base || theirs == ours
}

func (r *repo) mergeEntry(ctx context.Context, base, ours, theirs entry) (_ entry, clean bool, err error) {
	if e, ok := pick(base, ours, theirs); ok {
		return e, true, nil
	}
	if ours.mode.isFile() && theirs.mode.isFile() && base.mode != submodule {
		m, _ := pick(base.mode, ours.mode, theirs.mode)
		if id, ok := pick(base.id, ours.id, theirs.id); ok {
			return entry{m, id}, true, nil
		}
		baseData, err1 := r.blob(base)
		ourData, err2 := r.blob(ours)
		theirData, err3 := r.blob(theirs)
		if err := errors.Join(err1, err2, err3); err != nil {
			return entry{}, false, err
		}
		merged, clean, err := r.mergeText(ctx, baseData, ourData, theirData)
		if !errors.Is(err, errBinary) {
			if err != nil {
				return entry{}, false, err
			}
			id, err := r.write("blob", merged)
			return entry{m, id}, clean, err
		}
	}
	e, err := r.markWhole(ours, theirs)
	return e, false, err
}

var errBinary = errors.New("a binary file cannot be merged")

// mergeText is a three-way merge by lines. Git cannot merge UTF-16, so that is
// decoded first, and encoded again after.
func (r *repo) mergeText(ctx context.Context, base, ours, theirs []byte) (_ []byte, clean bool, err error) {
	if !text.IsUTF16(base) || !text.IsUTF16(ours) || !text.IsUTF16(theirs) {
		return r.mergeLines(ctx, base, ours, theirs)
	}
	if !text.Valid(base) || !text.Valid(ours) || !text.Valid(theirs) {
		return nil, false, errBinary
	}
	decoded := func(data []byte) []byte { return []byte(text.Decode(data)) }
	merged, clean, err := r.mergeLines(ctx, decoded(base), decoded(ours), decoded(theirs))
	return text.EncodeLike(ours, string(merged)), clean, err
}

func (r *repo) mergeLines(ctx context.Context, base, ours, theirs []byte) (_ []byte, clean bool, err error) {
	tmp, err := r.scratch()
	if err != nil {
		return nil, false, err
	}
	defer os.RemoveAll(tmp)
	args := []string{"merge-file", "--stdout", "-L", "ours", "-L", "base", "-L", "theirs"}
	for i, data := range [][]byte{ours, base, theirs} {
		if text.BinaryToGit(data) {
			return nil, false, errBinary
		}
		name := filepath.Join(tmp, fmt.Sprint(i))
		if err := os.WriteFile(name, data, 0o600); err != nil {
			return nil, false, err
		}
		args = append(args, name)
	}
	var out bytes.Buffer
	err = r.git.stream(ctx, nil, &out, args...)
	if n := exitCode(err); 0 < n && n < 128 { // It counts the conflicts.
		return out.Bytes(), false, nil
	}
	return out.Bytes(), true, err
}

// markWhole writes a conflict that has no lines to merge.
func (r *repo) markWhole(ours, theirs entry) (entry, error) {
	m := regular
	marked := []byte(openMarker + "\n")
	for i, e := range []entry{ours, theirs} {
		var data []byte
		if e.mode != submodule {
			var err error
			if data, err = r.blob(e); err != nil {
				return entry{}, err
			}
		}
		switch {
		case e.mode == absent:
			data = []byte("(no such file)")
		case e.mode == symlink:
			data = fmt.Appendf(nil, "(a link to %s)", data)
		case e.mode == submodule || text.BinaryToGit(data):
			data = fmt.Appendf(nil, "%s%s)", notText, e.id)
		case e.mode == executable:
			m = executable
		}
		marked = fmt.Appendf(marked, "%s\n%s\n", bytes.TrimSuffix(data, []byte("\n")), []string{divider, closeMarker}[i])
	}
	id, err := r.write("blob", marked)
	return entry{m, id}, err
}

// isBinaryConflict reports whether [repo.markWhole] wrote data in place of a binary file.
func isBinaryConflict(data []byte) bool {
	return bytes.HasPrefix(data, []byte(openMarker+"\n")) && bytes.Contains(data, []byte("\n"+notText))
}
