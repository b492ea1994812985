package review

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// An analyser does not say which folder its paths start from, nor how it counts a
// notebook's lines. So one result may stand for several places.

// A place is some lines of a file, as it is after the change.
type place struct {
	file string
	span
}

// analysedPaths returns the project's files that each path in a report may stand for.
// A relative path starts at the top, unless the report's other paths speak against that.
func (x *index) analysedPaths(a Analysis) map[string][]string {
	paths := map[string][]string{}
	var relative []string
	for _, d := range a.Results {
		if _, seen := paths[d.File]; seen || d.File == "" {
			continue
		}
		paths[d.File] = x.fromTop(d.File)
		if !path.IsAbs(d.File) {
			relative = append(relative, d.File)
		}
	}
	if !slices.ContainsFunc(relative, func(name string) bool { return paths[name] == nil }) {
		return paths
	}

	files := x.filesByName()
	fits := map[string]int{} // how many of the paths each folder has
	known := 0
	for _, name := range relative {
		paths[name] = endingIn(files[path.Base(name)], name)
		for _, file := range paths[name] {
			fits[strings.TrimSuffix(file, name)]++
		}
		if len(paths[name]) > 0 {
			known++
		}
	}
	for _, name := range relative {
		// No folder has them all if the analyser ran in several.
		likely := slices.DeleteFunc(slices.Clone(paths[name]), func(file string) bool { return fits[strings.TrimSuffix(file, name)] < known })
		if len(likely) > 0 {
			paths[name] = likely
		}
		if slices.Contains(paths[name], name) {
			paths[name] = []string{name}
		}
	}
	return paths
}

// fromTop returns the file that a path names from the project's top, or nil. An analyser
// in a container puts folders of its own before that.
func (x *index) fromTop(name string) []string {
	isAbsolute := path.IsAbs(name)
	for !x.exists(name) {
		folder, rest, more := strings.Cut(name, "/")
		if !isAbsolute || !more || isDependency(folder) {
			return nil
		}
		name = rest
	}
	return []string{name}
}

func (x *index) exists(name string) bool {
	if x.shows(name) {
		return !x.subject.find(name).deleted
	}
	return x.tree.raw(name) != nil
}

// isDependency reports whether a folder of this name holds other people's code.
func isDependency(folder string) bool {
	return slices.Contains([]string{"site-packages", "dist-packages", "node_modules", "mod", "include"}, folder)
}

// filesByName returns the paths of all the project's files, by their last parts.
func (x *index) filesByName() map[string][]string {
	all := slices.DeleteFunc(slices.Clone(x.paths), func(name string) bool { return !x.exists(name) })
	if x.tree != nil {
		_ = fs.WalkDir(x.tree.Files, ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && !x.shows(name) {
				all = append(all, name)
			}
			return nil // a folder that cannot be read is empty
		})
	}
	slices.Sort(all)
	files := map[string][]string{}
	for _, name := range all {
		files[path.Base(name)] = append(files[path.Base(name)], name)
	}
	return files
}

// placesIn returns the places that a result may stand for, if it is in this file.
func (x *index) placesIn(file string, d Diagnostic) (places []place) {
	if d.Line == 0 && x.shows(file) && len(x.shown[file].before.lines) == 0 {
		return []place{{file, span{1, max(d.EndLine, 1)}}} // it is about a whole file, which is new
	}
	d.EndLine = max(d.EndLine, d.Line)
	if d.Line < 1 || !isNotebook(file) || !x.shows(file) {
		return []place{{file, span{d.Line, d.EndLine}}}
	}
	if _, known := x.cells[file]; !known {
		x.cells[file] = codeCells(string(x.tree.raw(file)))
	}
	for _, s := range notebookSpans(x.cells[file], d) {
		places = append(places, place{file, s})
	}
	return places
}

// linesAt returns those lines of a place that the change shows.
func (x *index) linesAt(p place) []line {
	if !x.shows(p.file) {
		return nil
	}
	return x.shown[p.file].after.between(p.First, p.Last)
}

// isAdded reports whether the change adds a line of a place.
func (x *index) isAdded(p place) bool { return isTouched(x.linesAt(p)) }
