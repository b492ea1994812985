package workspace

import (
	"bytes"
	"context"
	"errors"
	"slices"
)

// mergeFile returns what the disk should hold once it has the run's edit.
//
// The disk's bytes are always one side of the merge, and only lines that are
// as the run found them can be replaced. What git's index or filters make of
// the file plays no part. again says that the edit has been applied before.
func (a *application) mergeFile(ctx context.Context, f editedFile, again bool) (_ version, clean bool, _ error) {
	if f.recorded.before.mode == submodule || f.recorded.after.mode == submodule {
		return version{}, false, nil
	}
	if f.sparse && f.recorded.after.mode == absent {
		return version{}, again, nil // only the index has the file, and Apply leaves that alone
	}
	if f.sparse {
		return f.rendered.after, true, nil
	}
	// The file on disk may be in any of these forms, and keeps the one that it has.
	forms := []edit{f.rendered, f.recorded}
	if bytes.Contains(f.disk.data, []byte("\r\n")) {
		forms = append(forms, edit{withCRLF(f.recorded.before), withCRLF(f.recorded.after)})
		if bytes.Equal(withCRLF(f.disk).data, withCRLF(f.recorded.before).data) {
			forms = append(forms, edit{f.disk, withEndsOf(f.disk, f.recorded.after)})
		}
	}
	for _, e := range forms {
		if sameContents(f.disk, e.before) || sameContents(f.disk, e.after) {
			return version{mergeMode(f.disk, e), e.after.data}, true, nil
		}
	}
	for _, e := range forms {
		if !e.before.mode.isFile() || !e.after.mode.isFile() || !f.disk.mode.isFile() {
			continue
		}
		if bytes.Equal(e.before.data, e.after.data) {
			return version{mergeMode(f.disk, e), f.disk.data}, true, nil
		}
		data, clean, err := a.mergeText(ctx, e.before.data, f.disk.data, e.after.data)
		if err != nil && !errors.Is(err, errBinary) {
			return version{}, false, err
		}
		if !clean {
			continue
		}
		if again {
			// The user may have moved the lines that the last Apply added.
			if repeated, fresh := gainedLines(f.disk.data, data, e.after.data); repeated > 0 {
				return f.disk, fresh == 0, nil
			}
		}
		return version{mergeMode(f.disk, e), data}, true, nil
	}
	return version{}, false, nil
}

// sameContents leaves the executable bit aside, which not every disk can keep.
func sameContents(a, b version) bool {
	return (a.mode == b.mode || a.mode.isFile() && b.mode.isFile()) && bytes.Equal(a.data, b.data)
}

// mergeMode keeps the mode of the file on disk, unless the run changed it.
func mergeMode(disk version, e edit) mode {
	if e.before.mode == e.after.mode {
		return disk.mode
	}
	return e.after.mode
}

func withCRLF(v version) version {
	if v.mode.isFile() {
		lf := bytes.ReplaceAll(v.data, []byte("\r\n"), []byte("\n"))
		v.data = bytes.ReplaceAll(lf, []byte("\n"), []byte("\r\n"))
	}
	return v
}

// withEndsOf gives v the line ends of a file that mixes LF and CRLF, which git's
// conversion hides. The lines before and after the edit keep theirs, and the others get the commoner one.
func withEndsOf(disk, v version) version {
	if !v.mode.isFile() {
		return v
	}
	if 2*bytes.Count(disk.data, []byte("\r\n")) > bytes.Count(disk.data, []byte("\n")) {
		v = withCRLF(v)
	}
	was := slices.Collect(bytes.Lines(disk.data))
	now := slices.Collect(bytes.Lines(v.data))
	keep := func(from, to int) bool {
		same := bytes.Equal(withCRLF(version{v.mode, was[from]}).data, withCRLF(version{v.mode, now[to]}).data)
		if same {
			now[to] = was[from]
		}
		return same
	}
	shortest := min(len(was), len(now))
	head := 0
	for head < shortest && keep(head, head) {
		head++
	}
	for tail := 1; head+tail <= shortest && keep(len(was)-tail, len(now)-tail); {
		tail++
	}
	return version{v.mode, bytes.Join(now, nil)}
}

// gainedLines counts the different lines that merged has more of than disk. One
// is repeated if disk already has it as often as the run's own file does.
func gainedLines(disk, merged, after []byte) (repeated, fresh int) {
	has := countLines(disk)
	wanted := countLines(after)
	for line, n := range countLines(merged) {
		switch {
		case n <= has[line], line == "":
		case has[line] >= wanted[line]:
			repeated++
		default:
			fresh++
		}
	}
	return repeated, fresh
}

// countLines leaves indentation aside, since that changes when a line is moved.
func countLines(data []byte) map[string]int {
	counts := map[string]int{}
	for line := range bytes.Lines(data) {
		counts[string(bytes.TrimSpace(line))]++
	}
	return counts
}
