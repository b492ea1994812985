package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/text/glob"
	"github.com/convoke/convoke/internal/workspace"
)

type searchArgs struct {
	Pattern, Path string
	Context       int
}

// maxSearched bounds a file that grep looks in, since each must be masked first.
const maxSearched = 8 << 20

func listMatching(ctx context.Context, c call, a searchArgs) (string, error) {
	if strings.HasSuffix(a.Pattern, "/") {
		a.Pattern += "**"
	}
	found, err := c.matching(ctx, path.Clean(a.Pattern))
	if err != nil {
		return "", err
	}
	if len(found.names) == 0 {
		return strings.TrimSpace("No file matches. Only ** crosses directories, as in **/*.go. " + c.unseen(found)), nil
	}
	p := c.page()
	for i, name := range found.names {
		if !p.add(c.Mask(name)) {
			return p.end(fmt.Sprintf("%d of %d files: narrow the pattern for the rest", i, len(found.names))), nil
		}
	}
	return p.end(""), nil
}

// matches are the files and links that were found, in order, and the submodules on the way.
type matches struct{ names, submodules []string }

// unseen warns that something which was not found may still exist, or returns "".
func (c call) unseen(m matches) string {
	if len(m.submodules) == 0 {
		return ""
	}
	return fmt.Sprintf("The files of a submodule, such as %s, are not in the workspace.", c.Mask(m.submodules[0]))
}

// matching lists what matches a glob.
func (c call) matching(ctx context.Context, pattern string) (matches, error) {
	if !doublestar.ValidatePattern(pattern) {
		return matches{}, fmt.Errorf("%q is not a valid glob: check its brackets and braces", pattern)
	}
	dir, _ := doublestar.SplitPattern(pattern)
	found, err := c.under(ctx, dir, func(name string) bool { return glob.Match(pattern, name) })
	if errors.Is(err, fs.ErrNotExist) {
		return matches{}, nil
	}
	return found, err
}

// under lists what keep accepts at or under dir.
func (c call) under(ctx context.Context, dir string, keep func(string) bool) (matches, error) {
	var found matches
	err := fs.WalkDir(c.files, dir, func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case workspace.IsSubmodule(d):
			found.submodules = append(found.submodules, name)
		case !d.IsDir() && keep(name):
			found.names = append(found.names, name)
		}
		return errors.Join(err, ctx.Err())
	})
	return found, err
}

// scope returns the files that grep's path stands for.
func (c call) scope(ctx context.Context, name string) (matches, error) {
	found, err := c.under(ctx, name, func(string) bool { return true })
	if !errors.Is(err, fs.ErrNotExist) || !strings.ContainsAny(name, "*?[{") {
		return found, err
	}
	if !strings.Contains(name, "/") {
		name = "**/" + name // As in other search tools, *.go means at any depth.
	}
	found, err = c.matching(ctx, name)
	if err == nil && len(found.names) == 0 {
		err = fmt.Errorf("no file matches %s", name)
	}
	return found, err
}

func grep(ctx context.Context, c call, a searchArgs) (string, error) {
	re, err := regexp.Compile(a.Pattern)
	if err != nil {
		return "", fmt.Errorf("%w: put a backslash before a character such as ( or [ to match it", err)
	}
	found, err := c.scope(ctx, path.Clean(a.Path))
	if err != nil {
		return "", err
	}
	filter := prefilterFor(a.Pattern)
	p := c.page()
	var missed []string // text files that cannot be searched
	for file, err := range c.files.ReadFiles(ctx, found.names) {
		data := text.ToUTF8(file.Data)
		switch {
		case errors.Is(err, workspace.ErrTooLarge), len(data) > maxSearched && !text.IsBinary(data):
			missed = append(missed, c.Mask(file.Name)+", which is past 8 MiB")
			continue
		case err != nil:
			return "", err
		case text.IsBinary(data), !filter.passes(data):
			continue
		}
		if !addMatches(p, re, c.Mask(file.Name), c.Mask(string(data)), a.Context) {
			return p.end("cut: narrow the pattern or the path for the rest"), nil
		}
	}
	if p.text.Len() == 0 {
		p.add(strings.TrimSpace("No matches. " + c.unseen(found)))
	}
	if len(missed) > 0 {
		return p.end(fmt.Sprintf("%d files were not searched, such as %s", len(missed), missed[0])), nil
	}
	return p.end(""), nil
}

// addMatches adds each match with so many lines around it, and reports whether
// all fitted. As in grep, a line of context has - in place of each colon.
func addMatches(p *page, re *regexp.Regexp, name, content string, around int) bool {
	all := lines(content)
	next := 0 // the first line that has not been considered for showing
	for i := range all {
		if !re.MatchString(all[i]) {
			continue
		}
		last := min(i+around, len(all)-1)
		for j := max(i-around, next); j <= last; j++ {
			if !p.add(grepLine(re, name, j+1, all[j])) {
				return false
			}
		}
		next = last + 1
	}
	return true
}

func grepLine(re *regexp.Regexp, name string, number int, line string) string {
	at := re.FindStringIndex(line)
	if at == nil {
		return fmt.Sprintf("%s-%d-%s", name, number, text.Clip(line, maxMatch))
	}
	if len(line) > maxMatch {
		from := text.Boundary(line, max(at[0]-maxMatch/3, 0))
		line = fmt.Sprintf("%s [cut: from column %d of a long line]", line[from:text.Boundary(line, from+maxMatch)], from+1)
	}
	return fmt.Sprintf("%s:%d:%s", name, number, line)
}
