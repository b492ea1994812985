package workspace

import (
	"bytes"
	"context"
	"path"
	"slices"
)

// A Bulk says why a path's change need not be shown, or returns "".
type Bulk func(name string) string

// withoutBulk returns the tree of c with its bulk put back as the base has it, and
// the rest of what changed. It lists the bulk in c.Omitted. A file that was
// renamed is bulk only if both of its names are.
func (r *repo) withoutBulk(ctx context.Context, c *Change, base string, changed []difference, bulk Bulk) (string, []difference, error) {
	reasons := map[string]string{}
	for _, name := range c.Vendored {
		reasons[name] = "vendored"
	}
	for _, name := range c.Generated {
		reasons[name] = "generated"
	}
	for _, d := range changed {
		if reason := bulk(d.path); reason != "" {
			reasons[d.path] = reason
		}
	}
	renames, err := r.git.run(ctx, "", "diff-tree", "-r", "-z", "--name-status", "--find-renames", "--diff-filter=R", base, c.Tree)
	if err != nil {
		return "", nil, err
	}
	for f := splitZ(renames); len(f) >= 3; f = f[3:] { // status, old path and new path
		if reasons[f[1]] == "" || reasons[f[2]] == "" {
			delete(reasons, f[1])
			delete(reasons, f[2])
		}
	}
	edits := map[string]entry{}
	for _, d := range changed {
		if reasons[d.path] != "" {
			edits[d.path] = d.from
			c.Omitted[d.path] = reasons[d.path]
		}
	}
	tree, err := r.edit(c.Tree, edits)
	return tree, slices.DeleteFunc(slices.Clone(changed), func(d difference) bool { return reasons[d.path] != "" }), err
}

// markBulk fills in what the attributes say of the changed paths. It asks the
// base alone, so that a change cannot mark itself.
func (r *repo) markBulk(ctx context.Context, c *Change, base string, changed []string) error {
	if marked, err := r.mayMarkBulk(base, changed); err != nil || !marked {
		return err
	}
	out, err := r.withIndex(ctx, base, func(g git) (string, error) {
		return g.run(ctx, joinZ(changed), "check-attr", "--cached", "-z", "--stdin",
			"linguist-generated", "gitlab-generated", "linguist-vendored")
	})
	isSet := func(value string) bool { return value == "set" || value == "true" }
	for f := splitZ(out); len(f) >= 9; f = f[9:] { // path, attribute and value, three times
		if isSet(f[2]) || isSet(f[5]) {
			c.Generated = append(c.Generated, f[0])
		}
		if isSet(f[8]) {
			c.Vendored = append(c.Vendored, f[0])
		}
	}
	return err
}

// mayMarkBulk reports whether tree has an attribute file that could mark one of paths.
// Most projects have none, which saves two processes.
func (r *repo) mayMarkBulk(tree string, paths []string) (bool, error) {
	seen := map[string]bool{}
	for _, name := range paths {
		for dir := path.Dir(name); !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			e, err := r.lookup(tree, path.Join(dir, ".gitattributes"))
			if err != nil {
				return false, err
			}
			if !e.mode.isFile() {
				continue
			}
			data, err := r.blob(e)
			if err != nil {
				return false, err
			}
			if bytes.Contains(data, []byte("-generated")) || bytes.Contains(data, []byte("-vendored")) {
				return true, nil
			}
		}
	}
	return false, nil
}
