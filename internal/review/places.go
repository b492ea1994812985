package review

import (
	"io/fs"
	"maps"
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
// The likely ones suppose that the analyser ran in one folder that has all the paths, and
// where it was started if that does. The others are possible too, since it may have run in several.
func (x *index) analysedPaths(a Analysis) (likely, others map[string][]string) {
	likely = map[string][]string{}
	others = map[string][]string{}
	relative := map[string]bool{}
	outside := map[string][]string{} // the ends of each path
	for _, d := range a.Results {
		switch _, seen := likely[d.File]; {
		case d.File == "", seen:
		case d.WasAbsolute && x.exists(d.File):
			likely[d.File] = []string{d.File}
		case d.WasAbsolute:
		case strings.HasPrefix(d.File, "../") && x.exists(path.Join(a.Folder, d.File)):
			likely[d.File] = []string{path.Join(a.Folder, d.File)}
		case strings.HasPrefix(d.File, "../") || path.IsAbs(d.File):
			outside[d.File] = endsOf(d.File)
		default:
			relative[d.File] = true
		}
	}

	withEnd := x.foldersWith(setOf(slices.Concat(slices.Collect(maps.Values(outside))...)))
	for name, ends := range outside {
		likely[name], others[name] = endingAs(ends, withEnd)
	}

	folders := x.foldersWith(relative)
	fits := map[string]int{} // how many of the paths each folder has
	for _, all := range folders {
		for _, folder := range all {
			fits[folder]++
		}
	}
	hasAll := func(folder string) bool { return fits[folder] == len(folders) }
	start := a.Folder
	if !hasAll(start) && hasAll("") { // some give paths from the top, wherever they run
		start = ""
	}
	isReached := map[string]bool{} // the folders that the report has a path through, if it was made at the start
	for name := range folders {
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			isReached[start+folder+"/"] = true
		}
	}
	for name, all := range folders {
		likely[name] = nil
		best := all
		if slices.ContainsFunc(all, hasAll) {
			best = slices.DeleteFunc(slices.Clone(all), func(folder string) bool { return !hasAll(folder) })
		}
		if slices.Contains(best, start) {
			best = []string{start}
		}
		isBest := setOf(best)
		for _, folder := range all {
			switch {
			case isBest[folder]:
				likely[name] = append(likely[name], folder+name)
			case hasAll(start) && isReached[folder]: // the analyser names this folder's files from the start
			case !hasAll(start) || strings.HasPrefix(folder, start): // a report that fits the start was made there or below
				others[name] = append(others[name], folder+name)
			}
		}
	}
	return likely, others
}

// foldersWith returns the folders from which each of some paths leads to a file, such as
// "api/", or "" for the top. A path that leads to none is left out.
func (x *index) foldersWith(names map[string]bool) map[string][]string {
	if len(names) == 0 {
		return nil
	}
	folders := map[string][]string{}
	for _, file := range x.allFiles() {
		for rest := file; rest != ""; _, rest, _ = strings.Cut(rest, "/") {
			if names[rest] {
				folders[rest] = append(folders[rest], strings.TrimSuffix(file, rest))
			}
		}
	}
	return folders
}

// endsOf returns what a path may be inside the project, longest first, if it starts
// with ".." or with the folders of a container.
func endsOf(name string) (ends []string) {
	isAbsolute := path.IsAbs(name)
	for {
		folder, rest, more := strings.Cut(name, "/")
		if !more || isDependency(folder) || !isAbsolute && folder != ".." {
			return ends
		}
		name = rest
		ends = append(ends, name)
	}
}

// endingAs returns the files that have the first of some ends that any file has. The likely
// file has that path from the project's top, and the others have it from a folder.
func endingAs(ends []string, foldersWith map[string][]string) (likely, others []string) {
	for _, end := range ends {
		for _, folder := range foldersWith[end] {
			if folder == "" {
				likely = []string{end}
			} else {
				others = append(others, folder+end)
			}
		}
		first, _, _ := strings.Cut(end, "/")
		if likely != nil || len(foldersWith[end]) > 0 && !mayBeMount(first) {
			break
		}
	}
	slices.Sort(others)
	return likely, slices.Compact(others)
}

// mayBeMount reports whether containers often give this name to the folder that they are shown.
// A project's folder of the same name then says little.
func mayBeMount(folder string) bool {
	return slices.Contains([]string{"src", "source", "app", "code", "data", "project", "repo", "work", "workspace"}, folder)
}

func (x *index) exists(name string) bool {
	if x.shows(name) {
		return !x.shown[name].deleted
	}
	return x.tree.raw(name) != nil
}

// isDependency reports whether a folder of this name holds other people's code.
func isDependency(folder string) bool {
	return slices.Contains([]string{"site-packages", "dist-packages", "node_modules", "mod", "include"}, folder)
}

// allFiles returns the paths of all the project's files, in order.
func (x *index) allFiles() []string {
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
	return all
}

// placesOf returns the places that a result may stand for, if it is in one of these files.
func (x *index) placesOf(d Diagnostic, files []string) (places []place) {
	for _, file := range files {
		places = append(places, x.placesIn(file, d)...)
	}
	return places
}

func (x *index) placesIn(file string, d Diagnostic) (places []place) {
	if d.Line == 0 && x.shows(file) && len(x.shown[file].before.lines) == 0 {
		return []place{{file, span{1, max(d.EndLine, 1)}}} // it is about a whole file, which is new
	}
	d.EndLine = max(d.EndLine, d.Line)
	if d.Line < 1 || !isNotebook(file) || !x.shows(file) {
		return []place{{file, span{d.Line, d.EndLine}}}
	}
	if x.notebooks[file] == nil {
		x.notebooks[file] = readNotebookCode(string(x.tree.raw(file)))
	}
	for _, s := range x.notebooks[file].spansOf(d) {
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
