package workspace

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/text"
)

// MaxDiff is the size in bytes past which a diff is refused.
const MaxDiff = 8 << 20

// diff returns the patch between two trees, within paths. changed is how they differ there.
//
// Git leaves out the text of a file for one zero byte, which could hide a
// script from review. Such files are taken again as text, and come last. A file
// in UTF-16 is shown as UTF-8.
func (r *repo) diff(ctx context.Context, from, to string, paths []string, changed []difference) (string, error) {
	var out cappedDiff
	add := func(pathspecs []string, flags ...string) error {
		args := slices.Concat([]string{"diff-tree", "-r", "--patch", "--find-renames", "--abbrev=12", "--ignore-submodules=none"},
			flags, []string{from, to, "--"}, pathspecs)
		err := r.git.stream(ctx, nil, &out, args...)
		if out.full {
			return errDiffSize
		}
		return err
	}
	within := prefixed(":(literal)", paths)
	if err := add(within); err != nil || !strings.Contains(out.text.String(), "\nBinary files ") {
		return out.text.String(), err
	}
	decoded, from, to, err := r.decodeUTF16(from, to, changed)
	if err != nil {
		return "", err
	}
	hidden, err := r.mistakenForBinary(decoded)
	if err != nil || len(hidden) == 0 && slices.Equal(decoded, changed) {
		return out.text.String(), err
	}
	out.text.Reset()
	if err := add(append(within, prefixed(":(exclude,literal)", hidden)...)); err != nil || len(hidden) == 0 {
		return out.text.String(), err
	}
	err = add(prefixed(":(literal)", hidden), "--text")
	return out.text.String(), err
}

func prefixed(magic string, paths []string) (pathspecs []string) {
	for _, name := range paths {
		pathspecs = append(pathspecs, magic+name)
	}
	return pathspecs
}

// decodeUTF16 returns changed and its two trees, with UTF-8 in place of UTF-16.
// The byte order mark stays, so that a change of encoding alone still shows.
func (r *repo) decodeUTF16(from, to string, changed []difference) (decoded []difference, newFrom, newTo string, err error) {
	before := map[string]entry{}
	after := map[string]entry{}
	for _, d := range changed {
		old, err1 := r.asUTF8(d.from)
		now, err2 := r.asUTF8(d.to)
		if err := errors.Join(err1, err2); err != nil {
			return nil, "", "", err
		}
		if old != now {
			if old != d.from {
				before[d.path] = old
			}
			if now != d.to {
				after[d.path] = now
			}
			d = difference{d.path, old, now}
		}
		decoded = append(decoded, d)
	}
	if newFrom, err = r.edit(from, before); err == nil {
		newTo, err = r.edit(to, after)
	}
	return decoded, newFrom, newTo, err
}

func (r *repo) asUTF8(e entry) (entry, error) {
	if !e.mode.isFile() {
		return e, nil
	}
	data, err := r.blob(e)
	if err != nil && !errors.Is(err, ErrTooLarge) {
		return e, err
	}
	if !text.IsUTF16(data) || !text.Valid(data) {
		return e, nil
	}
	e.id, err = r.write("blob", text.ToUTF8(data))
	return e, err
}

// mistakenForBinary returns the changed files that are now text, and whose
// change git would not show.
func (r *repo) mistakenForBinary(changed []difference) (paths []string, err error) {
	for _, d := range changed {
		if !d.to.mode.isFile() {
			continue
		}
		var before []byte
		now, err := r.blob(d.to)
		if err == nil && text.IsBinary(now) {
			continue
		}
		if err == nil && d.from.mode.isFile() {
			before, err = r.blob(d.from)
		}
		if err != nil && !errors.Is(err, ErrTooLarge) {
			return nil, err
		}
		if text.BinaryToGit(now) || text.BinaryToGit(before) {
			paths = append(paths, d.path)
		}
	}
	return paths, nil
}

var errDiffSize = errors.New("the diff is larger than 8 MiB: name fewer paths, choose a nearer base, or add build output to .gitignore")

// A cappedDiff stops git as soon as it has written too much.
type cappedDiff struct {
	text strings.Builder
	full bool
}

func (c *cappedDiff) Write(p []byte) (int, error) {
	c.full = c.text.Len()+len(p) > MaxDiff
	if c.full {
		return 0, errDiffSize
	}
	return c.text.Write(p)
}
