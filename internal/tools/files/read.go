package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/convoke/convoke/internal/provider/media"
	"github.com/convoke/convoke/internal/text"
)

// maxRead bounds a file that read shows, since each window masks all of it.
const maxRead = 16 << 20

type readArgs struct {
	Path                  string
	Offset, Limit, Column int
	Base                  bool
}

func read(ctx context.Context, c call, a readArgs) (string, error) {
	if a.Base {
		base, err := c.Workspace.BaseFiles(ctx)
		if err != nil {
			return "", err
		}
		if base == c.files {
			return "", errors.New("this run has no earlier version of its files: the removed lines of a diff show what was there")
		}
		c.files = base
	}
	name := path.Clean(a.Path)
	data, err := c.files.ReadFile(name)
	if err != nil {
		entries, dirErr := fs.ReadDir(c.files, name)
		if dirErr != nil || len(entries) == 0 && name != "." {
			return "", err
		}
		return c.window(listing(c, entries), a, func(_ int, line string) string { return line })
	}
	if isMedia(name, data) {
		return c.AttachOnly(c.Mask(name), data)
	}
	if len(data) > maxRead {
		return "", fmt.Errorf("%s has %d bytes, and read takes at most %d MiB", name, len(data), maxRead>>20)
	}
	content, err := decodeFile(name, data)
	if err != nil {
		return "", err
	}
	if c.ByStep && a == (readArgs{Path: a.Path, Base: a.Base}) {
		if !utf8.ValidString(content) {
			return "", errNotUTF8(name, "a step cannot be given its text")
		}
		return c.Mask(content), nil
	}
	shown, err := c.window(lines(c.Mask(content)), a, func(number int, line string) string {
		from := text.Boundary(line, max(a.Column-1, 0))
		to := text.Boundary(line, from+maxLine)
		shown := strconv.Itoa(number) + "\t" + line[from:to]
		if to < len(line) {
			shown += fmt.Sprintf(" [cut: read this line with column %d for more]", to+1)
		}
		return shown
	})
	if err == nil && !utf8.ValidString(content) {
		shown += "[not UTF-8: " + unreadable + " stands for bytes that cannot be shown]\n"
	}
	return shown, err
}

// isMedia reports whether a file is a picture or a PDF. A text that only starts
// like one must stay a text, or a change could hide code from a reviewer.
func isMedia(name string, data []byte) bool {
	_, known := media.TypeOf(data)
	return known && (text.IsBinary(data) || slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf"}, strings.ToLower(path.Ext(name))))
}

func listing(c call, entries []fs.DirEntry) []string {
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = c.Mask(e.Name())
		if e.IsDir() {
			names[i] += "/"
		}
	}
	return names
}

// window shows the lines that a asks for, or as many of them as fit.
func (c call) window(all []string, a readArgs, show func(number int, line string) string) (string, error) {
	p := c.page()
	first := max(a.Offset, 1)
	if len(all) == 0 {
		return p.end("empty"), nil
	}
	if first > len(all) {
		return "", fmt.Errorf("offset %d is past the end: there are %d lines", first, len(all))
	}
	for n := first; n <= len(all); n++ {
		if a.Limit > 0 && n-first == a.Limit || !p.add(show(n, all[n-1])) {
			return p.end(fmt.Sprintf("lines %d to %d of %d: call again with offset %d for more", first, n-1, len(all), n)), nil
		}
	}
	return p.end(""), nil
}

func diff(ctx context.Context, c call, a readArgs) (string, error) {
	name := path.Clean(a.Path)
	if !fs.ValidPath(name) {
		return "", fmt.Errorf("%s leads outside the workspace: use a path from the project's top", a.Path)
	}
	change, err := c.Workspace.Diff(ctx, name)
	if err != nil {
		return "", err
	}
	shown, err := c.Workspace.MaskDiff(ctx, change.Diff, c.Masker)
	if err != nil || c.ByStep { // a step may hand the diff to verify, which needs all of it
		return shown, err
	}
	if shown == "" {
		return "No changes.", nil
	}
	return c.window(lines(shown), a, func(_ int, line string) string {
		if len(line) > maxLine {
			return text.Prefix(line, maxLine) + " [cut: read the file for more]"
		}
		return line
	})
}
