package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// isShared reports whether a glob matches name itself.
func (c *checkout) isShared(name string) bool {
	for _, glob := range c.share {
		if ok, _ := doublestar.Match(cleanGlob(glob), name); ok {
			return true
		}
	}
	return false
}

// mayHoldShared reports whether a glob could match something under dir.
func (c *checkout) mayHoldShared(dir string) bool {
	for _, glob := range c.share {
		parts := strings.Split(cleanGlob(glob), "/")
		depth := strings.Count(dir, "/") + 1
		if ok, _ := doublestar.Match(path.Join(parts[:min(depth, len(parts))]...), dir); ok || strings.ContainsAny(glob, "{") || strings.Contains(glob, "**") {
			return true
		}
	}
	return false
}

func cleanGlob(glob string) string { return strings.TrimPrefix(path.Clean(glob), "/") }

// copyShared copies the project's shared paths that the checkout lacks.
func (c *checkout) copyShared(ctx context.Context) error {
	if len(c.share) == 0 {
		return nil
	}
	for _, glob := range c.share {
		if !doublestar.ValidatePattern(glob) {
			return errors.New(glob + " is not a valid glob")
		}
	}
	from, err := os.OpenRoot(c.project.top)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := c.open()
	if err != nil {
		return err
	}
	defer to.Close()
	stores, _ := os.Stat(c.path(".."))
	inside := "" // the shared directory that the walk is in
	return fs.WalkDir(from.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrPermission) && !IsWithin(name, []string{inside}) {
			return nil // such as a container's volume, in which a glob with ** would look
		}
		err = errors.Join(err, ctx.Err())
		if err != nil || name == "." {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		if !IsWithin(name, []string{inside}) && c.isShared(name) {
			inside = name
		}
		shared := IsWithin(name, []string{inside})
		switch {
		case d.IsDir() && (isGitName(d.Name()) || os.SameFile(info, stores) || !shared && !c.mayHoldShared(name)):
			return fs.SkipDir
		case d.IsDir() && shared:
			_ = to.MkdirAll(name, 0o777) // for the sake of an empty one, which a recorded file may have replaced
			return nil
		case !shared || !isFileOrLink(info) || isGitName(d.Name()):
			return nil
		}
		return copySharedFile(from, to, name)
	})
}

// copySharedFile turns a link to the user's files into one to the checkout's.
func copySharedFile(from, to *os.Root, name string) error {
	if _, err := to.Lstat(name); err == nil {
		return nil
	}
	target, _ := from.Readlink(name)
	inProject, err := filepath.Rel(from.Name(), target)
	if err != nil || !filepath.IsLocal(inProject) {
		return copyFile(from, name, to, name)
	}
	if err := to.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	return to.Symlink(filepath.Join(to.Name(), inProject), name)
}
