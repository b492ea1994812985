package workspace

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// A mode is the kind of a tree entry, as git writes it.
type mode string

const (
	absent     mode = ""
	regular    mode = "100644"
	executable mode = "100755"
	symlink    mode = "120000"
	submodule  mode = "160000"
	subtree    mode = "40000"
)

func (m mode) isFile() bool { return m == regular || m == executable }

// An entry is what a tree holds under one name. The zero entry is absent.
type entry struct {
	mode mode
	id   string
}

// A directory is a parsed tree. It is shared, and never changed.
type directory map[string]entry

// directory returns the tree id, which is empty if id is.
func (o *objects) directory(id string) (directory, error) {
	o.cacheMu.Lock()
	d, ok := o.trees[id]
	o.cacheMu.Unlock()
	if ok || id == "" {
		return d, nil
	}
	obj, err := o.read(id)
	if err != nil {
		return nil, err
	}
	d = directory{}
	size := len(obj.id) / 2
	for data := obj.data; len(data) > 0; {
		head, rest, _ := bytes.Cut(data, []byte{0})
		m, name, ok := strings.Cut(string(head), " ")
		if !ok || len(rest) < size || obj.kind != "tree" || name == "" || name == "." || name == ".." || strings.Contains(name, "/") {
			return nil, fmt.Errorf("git object %s is not a valid tree", id)
		}
		if m == "100664" { // Early versions of git wrote this.
			m = string(regular)
		}
		d[name] = entry{mode(strings.TrimPrefix(m, "0")), hex.EncodeToString(rest[:size])}
		data = rest[size:]
	}
	o.remember(id, d)
	return d, nil
}

func (o *objects) remember(id string, d directory) {
	o.cacheMu.Lock()
	defer o.cacheMu.Unlock()
	o.cached += len(d)
	if o.cached > maxCached {
		clear(o.trees)
		o.cached = len(d)
	}
	o.trees[id] = d
}

// children is empty unless e is a directory.
func (o *objects) children(e entry) (directory, error) {
	if e.mode != subtree {
		return nil, nil
	}
	return o.directory(e.id)
}

// lookup finds a clean path in a tree, and follows no link.
func (o *objects) lookup(tree, name string) (entry, error) {
	e := entry{subtree, tree}
	if name == "." {
		return e, nil
	}
	for part := range strings.SplitSeq(name, "/") {
		d, err := o.children(e)
		if err != nil {
			return entry{}, err
		}
		e = d[part]
	}
	return e, nil
}

// A difference is one path that two trees disagree on. Neither side is a directory.
type difference struct {
	path     string
	from, to entry
}

// compare returns the differences in order, at a cost that grows only with them.
func (o *objects) compare(from, to string) ([]difference, error) {
	var found []difference
	err := o.descend(difference{"", entry{subtree, from}, entry{subtree, to}}, &found)
	slices.SortFunc(found, func(a, b difference) int { return strings.Compare(a.path, b.path) })
	return found, err
}

func (o *objects) descend(d difference, found *[]difference) error {
	if d.from == d.to {
		return nil
	}
	if d.from.leaf() != d.to.leaf() {
		*found = append(*found, difference{d.path, d.from.leaf(), d.to.leaf()})
	}
	from, err := o.children(d.from)
	if err != nil {
		return err
	}
	to, err := o.children(d.to)
	if err != nil {
		return err
	}
	names := directory{}
	maps.Copy(names, from)
	maps.Copy(names, to)
	for name := range names {
		if err := o.descend(difference{path.Join(d.path, name), from[name], to[name]}, found); err != nil {
			return err
		}
	}
	return nil
}

// leaf returns e, unless it is a directory.
func (e entry) leaf() entry {
	if e.mode == subtree {
		return entry{}
	}
	return e
}

func pathsOf(ds []difference) []string {
	var paths []string
	for _, d := range ds {
		paths = append(paths, d.path)
	}
	return paths
}

// edit returns tree with the given paths set. The zero entry deletes a file.
func (o *objects) edit(tree string, edits map[string]entry) (string, error) {
	d, err := o.edited(entry{subtree, tree}, edits)
	if err != nil {
		return "", err
	}
	return o.writeTree(d)
}

func (o *objects) edited(dir entry, edits map[string]entry) (directory, error) {
	old, err := o.children(dir)
	if err != nil {
		return nil, err
	}
	d := directory{}
	below := map[string]map[string]entry{}
	maps.Copy(d, old)
	for name, e := range edits {
		first, rest, deeper := strings.Cut(name, "/")
		switch {
		case deeper && below[first] == nil:
			below[first] = map[string]entry{rest: e}
		case deeper:
			below[first][rest] = e
		case e.mode == absent:
			delete(d, name)
		default:
			d[name] = e
		}
	}
	for name, edits := range below {
		sub, err := o.edited(old[name], edits)
		if err != nil {
			return nil, err
		}
		if len(sub) > 0 {
			id, err := o.writeTree(sub)
			if err != nil {
				return nil, err
			}
			d[name] = entry{subtree, id}
		} else if d[name].mode == subtree {
			delete(d, name)
		}
	}
	return d, nil
}

func (o *objects) writeTree(d directory) (string, error) {
	keys := make([]string, 0, len(d))
	for name, e := range d {
		if e.mode == subtree {
			name += "/" // Git sorts a directory as if it ended so.
		}
		keys = append(keys, name)
	}
	slices.Sort(keys)
	var data []byte
	for _, key := range keys {
		name := strings.TrimSuffix(key, "/")
		var err error
		data = append(data, string(d[name].mode)+" "+name+"\x00"...)
		if data, err = hex.AppendDecode(data, []byte(d[name].id)); err != nil {
			return "", err
		}
	}
	id, err := o.write("tree", data)
	if err == nil {
		o.remember(id, d)
	}
	return id, err
}
