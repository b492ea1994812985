package unidiff

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// addPrefixes puts a/ and b/ into the headers of a git diff that was made with
// --no-prefix. The parser would take a directory off each name instead.
func addPrefixes(lines []string) {
	for i, l := range lines {
		names, ok := strings.CutPrefix(l, "diff --git ")
		if !ok {
			continue
		}
		header := headerAt(lines[i+1:])
		from, to := bareNames(names, header)
		if names != from+" "+to {
			continue
		}
		lines[i] = "diff --git " + withPrefix("a/", from) + " " + withPrefix("b/", to)
		for j, l := range header {
			if name, ok := strings.CutPrefix(l, "--- "); ok && name != "/dev/null" {
				header[j] = "--- " + withPrefix("a/", name)
			} else if name, ok := strings.CutPrefix(l, "+++ "); ok && name != "/dev/null" {
				header[j] = "+++ " + withPrefix("b/", name)
			}
		}
	}
}

// headerAt returns the lines that belong to the "diff --git" line before them.
func headerAt(lines []string) []string {
	end := 0
	for end < len(lines) && hasPrefix(lines[end], "index ", "new ", "old ", "deleted ", "similarity ", "dissimilarity ", "rename ", "copy ", "--- ", "+++ ") {
		end++
	}
	return lines[:end]
}

// matchNames gives a file its new name twice where git diff --no-index has compared two
// names and shows no text. The parser can tell two names apart only by later lines.
func matchNames(lines []string) {
	for i, l := range lines {
		names, ok := strings.CutPrefix(l, "diff --git ")
		if !ok || slices.ContainsFunc(headerAt(lines[i+1:]), func(l string) bool { return hasPrefix(l, "--- ", "rename ", "copy ") }) {
			continue
		}
		for _, quote := range []string{"", `"`} {
			if strings.Count(names, " "+quote+"b/") == 1 {
				_, name, _ := strings.Cut(names, " "+quote+"b/")
				lines[i] = "diff --git " + quote + "a/" + name + " " + quote + "b/" + name
			}
		}
	}
}

// secondName returns B from "A and B". If the names hold " and " too, each holds it as often.
func secondName(names string) string {
	parts := strings.Split(names, " and ")
	return strings.Join(parts[len(parts)/2:], " and ")
}

// bareNames returns the two names that a "diff --git" line would hold, if it had no prefixes.
func bareNames(names string, header []string) (from, to string) {
	from = names[:len(names)/2]
	to = from
	for _, l := range header {
		switch words := strings.SplitN(l, " ", 3); {
		case len(words) < 3 || words[0] != "rename" && words[0] != "copy":
		case words[1] == "from":
			from = words[2]
		case words[1] == "to":
			to = words[2]
		}
	}
	return from, to
}

func withPrefix(prefix, name string) string {
	if quoted, ok := strings.CutPrefix(name, `"`); ok {
		return `"` + prefix + quoted
	}
	return prefix + name
}

// mendPath gives a file the path that the project knows it by. header holds
// its --- and +++ lines.
func mendPath(f *gitdiff.File, byGit bool, header []string) {
	// Git and GNU diff quote a name that holds a backslash, so a bare one is Windows's separator.
	if !slices.ContainsFunc(header, func(l string) bool { return strings.Contains(l, `"`) }) {
		f.OldName = strings.ReplaceAll(f.OldName, `\`, "/")
		f.NewName = strings.ReplaceAll(f.NewName, `\`, "/")
	}
	if byGit {
		return
	}
	prefix := "b/"
	if f.IsDelete {
		prefix = "a/"
	}
	f.NewName = path.Clean(strings.TrimPrefix(cmp.Or(f.NewName, f.OldName), prefix))
	f.OldName = f.NewName
}

// plainPath is mendPath for a name that diff(1) mentions in passing.
func plainPath(name string) string {
	return path.Clean(strings.TrimPrefix(strings.ReplaceAll(name, `\`, "/"), "b/"))
}
