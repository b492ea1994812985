package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/convoke/convoke/internal/text/digest"
)

// A checkout is a directory that caches a State. Nothing in it is trusted:
// it is read and written through an [os.Root], and never by git.
type checkout struct {
	*repo
	// home holds the directory tree, which commands see, and beside it the
	// files ready and clock, which they do not.
	home  string
	share []string
	// synced is the tree that the directory was last known to hold.
	synced string
	hashes map[string]cachedHash
	// infos describes each file as it was last scanned or written.
	infos map[string]fs.FileInfo
}

// A cachedHash is a file's object id, which is reused while the file's stamp stays
// the same.
type cachedHash struct {
	stamp stamp
	id    string
}

// Checkout returns a directory that holds the present files, whatever was left
// in it. Ignored and shared paths stay as they are from one use to the next.
func (w *Workspace) Checkout(ctx context.Context) (string, error) {
	w.busy.Lock()
	defer w.busy.Unlock()
	r, err := w.store.open(ctx)
	if err != nil {
		return "", err
	}
	s := w.State()
	if err := r.check(s); err != nil {
		return "", err
	}
	if w.checkout == nil {
		w.checkout = &checkout{repo: r, home: r.path("checkouts", digest.FileName(w.run), digest.FileName(w.key)), share: w.options.Share}
	}
	c := w.checkout
	if !c.isReady() {
		if err := c.create(ctx, s.Tree, w.options); err != nil {
			return "", err
		}
	}
	return c.tree(), c.sync(ctx, s.Tree)
}

// Snapshot takes what is in the checkout as the present files, without the
// untracked paths that are ignored or shared. A file that was moved to an ignored
// path is kept. It must follow Checkout.
func (w *Workspace) Snapshot(ctx context.Context) error {
	return w.update(ctx, func(r *repo, s State) (State, error) {
		c := w.checkout
		if c == nil || c.synced != s.Tree {
			return s, errors.New("the workspace changed while a command used its checkout")
		}
		root, err := c.open()
		if err != nil {
			return s, err
		}
		defer root.Close()
		before := c.infos
		found, _, err := c.scan(ctx, root, s.Tree)
		if err != nil || len(found) == 0 {
			return s, err
		}
		moved, err := c.findMoved(ctx, root, found, before)
		if err != nil {
			return s, err
		}
		edits := map[string]entry{}
		for _, d := range slices.Concat(found, moved) {
			if edits[d.path], err = c.take(ctx, root, d); err != nil {
				return s, err
			}
		}
		if s.Tree, err = r.edit(s.Tree, edits); err == nil {
			c.synced = s.Tree
		}
		return s, err
	})
}

// Close removes the checkout, if one was made. The State stays usable.
func (w *Workspace) Close() error {
	w.busy.Lock()
	defer w.busy.Unlock()
	c := w.checkout
	w.checkout = nil
	if c == nil {
		return nil
	}
	return c.remove()
}

func (c *checkout) tree() string  { return filepath.Join(c.home, "tree") }
func (c *checkout) ready() string { return filepath.Join(c.home, "ready") }

func (c *checkout) isReady() bool {
	_, err := os.Stat(c.ready())
	info, _ := os.Lstat(c.tree())
	return err == nil && info != nil && info.IsDir()
}

// remove unmarks the checkout first, so that half of one never passes as ready.
func (c *checkout) remove() error {
	c.synced = ""
	c.hashes = nil
	return errors.Join(os.RemoveAll(c.ready()), removeAll(c.home))
}

func (c *checkout) open() (*os.Root, error) {
	if info, err := os.Lstat(c.tree()); err != nil || !info.IsDir() {
		return nil, errors.New("the checkout's directory was removed")
	}
	if err := os.Chmod(c.tree(), 0o700); err != nil {
		return nil, err
	}
	return os.OpenRoot(c.tree())
}

func (c *checkout) create(ctx context.Context, tree string, o Options) error {
	if err := errors.Join(c.remove(), os.MkdirAll(c.tree(), 0o700)); err != nil {
		return err
	}
	if err := c.sync(ctx, tree); err != nil {
		return err
	}
	if err := c.copyShared(ctx); err != nil {
		return fmt.Errorf("workspace.share: %w", err)
	}
	if o.Prepare != nil {
		if err := o.Prepare(ctx, c.tree(), c.standsFor(o)); err != nil {
			return err
		}
	}
	return os.WriteFile(c.ready(), nil, 0o600)
}

// standsFor is [Workspace.StandsFor].
func (c *checkout) standsFor(o Options) string {
	if !o.standIn && len(o.Share) == 0 {
		return ""
	}
	return c.project.top
}

// sync makes the directory hold tree.
func (c *checkout) sync(ctx context.Context, tree string) error {
	root, err := c.open()
	if err != nil {
		return err
	}
	defer root.Close()
	if c.synced != "" {
		// A file that is no longer tracked goes, even where it is ignored.
		gone, err := c.compare(c.synced, tree)
		if err != nil {
			return err
		}
		for _, d := range gone {
			if d.to.mode == absent && isPlainPath(root, d.path) {
				_ = removeFile(root, d.path) // What cannot go this way, the scan finds.
			}
		}
	}
	// Ignore rules are put right first, since they decide what else a scan finds.
	// Each pass can uncover rules one level further down.
	for pass := 1; ; pass++ {
		found, junk, err := c.scan(ctx, root, tree)
		if err != nil {
			return err
		}
		rules := slices.DeleteFunc(slices.Clone(found), func(d difference) bool {
			return path.Base(d.path) != ".gitignore" || !isPlainPath(root, d.path)
		})
		if len(rules) == 0 || pass == maxPasses {
			c.synced = tree
			return c.repair(ctx, root, found, junk)
		}
		if err := c.repair(ctx, root, rules, nil); err != nil {
			return err
		}
	}
}

const maxPasses = 32

// repair undoes what a scan found.
func (c *checkout) repair(ctx context.Context, root *os.Root, found []difference, junk []string) error {
	for _, name := range junk {
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	for _, d := range found {
		if d.to.mode != absent {
			if err := root.Remove(d.path); err != nil {
				return err
			}
		}
	}
	var missing []namedEntry
	for _, d := range found {
		if d.from.mode == absent {
			removeParents(root, d.path)
		} else {
			missing = append(missing, namedEntry{d.path, d.from})
		}
	}
	return c.fill(ctx, root, missing)
}

// isPlainPath reports whether all that leads to name is a directory, and no link.
func isPlainPath(root *os.Root, name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := root.Lstat(dir); err != nil || !info.IsDir() {
			return false
		}
	}
	return true
}
