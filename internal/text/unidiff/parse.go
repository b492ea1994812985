package unidiff

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// MaxHeader bounds a line that names files: the parser's time grows with the
// square of its length.
const MaxHeader = 4 << 10

// Git's modes for what is not a regular file.
const (
	SymlinkMode   = 0o120000
	SubmoduleMode = 0o160000
)

// An Uncompared is a path of which diff(1) says that it shows no contents.
type Uncompared struct{ File, Reason string }

// Parse returns the files of a diff that is [Clean], under the paths that their
// project knows them by. A text that holds no diff has none.
//
// The parser, gitdiff, passes over whatever it does not know, and a change could
// hide there. So Parse also reads the lines between the hunks.
func Parse(diff string) ([]*gitdiff.File, []Uncompared, error) {
	lines := strings.Split(diff, "\n")
	for i, l := range lines {
		switch {
		case hasPrefix(l, "diff --cc ", "diff --combined ", "@@@ -"):
			return nil, nil, fmt.Errorf("line %d: a merge's combined diff leaves changes out; use git diff against one parent", i+1)
		case hasPrefix(l, "diff --git ") && len(l) > MaxHeader:
			return nil, nil, fmt.Errorf("line %d: the file names are longer than the limit of %d bytes", i+1, MaxHeader)
		}
	}
	unpad(lines)
	addPrefixes(lines)
	matchNames(lines)
	files, _, err := gitdiff.Parse(strings.NewReader(strings.Join(lines, "\n")))
	if err != nil {
		return nil, nil, fmt.Errorf("the diff is damaged: %s; make it again with git diff", strings.TrimPrefix(err.Error(), "gitdiff: "))
	}
	more, err := readBetween(lines, files)
	return append(files, more...), uncompared(lines), err
}

// unpad takes off the spaces that a copy from a terminal leaves after a file's
// header. They cannot belong to a name: git and diff(1) put a tab after one that
// holds a space.
func unpad(lines []string) {
	for i := 1; i+1 < len(lines); i++ {
		if !hasPrefix(lines[i], "+++ ") || !hasPrefix(lines[i-1], "--- ") || !hasPrefix(lines[i+1], "@@ -") ||
			!strings.HasSuffix(lines[i], " ") && !strings.HasSuffix(lines[i-1], " ") {
			continue
		}
		for j := i; j >= i-1 || j >= 0 && hasPrefix(lines[j], "diff --git ", "index ", "new ", "old ", "deleted ", "similarity ", "rename ", "copy "); j-- {
			lines[j] = strings.TrimRight(lines[j], " ")
		}
	}
}

// readBetween returns the files that only the lines between hunks mention, and
// mends the paths of the others.
func readBetween(lines []string, files []*gitdiff.File) (more []*gitdiff.File, err error) {
	var owners []*gitdiff.File
	var frags []*gitdiff.TextFragment
	for _, f := range files {
		for _, frag := range f.TextFragments {
			owners = append(owners, f)
			frags = append(frags, frag)
		}
	}
	plain := isPlain(lines)
	otherHunk := regexp.MustCompile(`^(\d+(,\d+)?[acd]\d+(,\d+)?|\*{15}( .*)?) *$`) // as diff and diff -c start one
	byGit := false                                                                  // whether the next hunk's file has git's header
	for i := 0; i < len(lines); i++ {
		switch l := lines[i]; {
		case hasPrefix(l, "diff --git "):
			byGit = true
		case hasPrefix(l, "@@ -"):
			if len(frags) == 0 || !opens(l, frags[0]) {
				return nil, fmt.Errorf("line %d: this hunk header cannot be read; make the diff again with git diff", i+1)
			}
			if frags[0] == owners[0].TextFragments[0] {
				mendPath(owners[0], byGit, lines[max(i-2, 0):i])
			}
			i = endOfHunk(lines, i, len(frags[0].Lines))
			if overruns(lines[i+1:]) {
				return nil, fmt.Errorf("line %d: the hunk is longer than its header says; make the diff again with git diff", i+2)
			}
			owners = owners[1:]
			frags = frags[1:]
			byGit = false
		case hasPrefix(l, "+++ ") && i > 0 && hasPrefix(lines[i-1], "--- ") && (i+1 == len(lines) || !hasPrefix(lines[i+1], "@@ -")):
			return nil, fmt.Errorf("line %d: no hunk follows this file's header; make the diff again with git diff", i+1)
		case submodule(l) != "":
			if len(more) == 0 || more[len(more)-1].NewName != submodule(l) { // one can have three lines
				more = append(more, &gitdiff.File{NewName: submodule(l), NewMode: SubmoduleMode})
			}
		case plain && hasPrefix(l, "Binary files ") && strings.HasSuffix(strings.TrimRight(l, " "), " differ"):
			name := secondName(l[:strings.LastIndex(l, " differ")])
			more = append(more, &gitdiff.File{NewName: plainPath(name), IsBinary: true})
		case plain && otherHunk.MatchString(l):
			return nil, fmt.Errorf("line %d: this is not a unified diff; make it again with diff -u", i+1)
		case plain && hasPrefix(l, "Only in ") && strings.Contains(l, ": "):
			return nil, fmt.Errorf("line %d: the diff names a file but leaves out its text; make it again with diff -ruN", i+1)
		}
	}
	return more, nil
}

// isPlain reports whether the lines come from diff(1). Only that mentions files
// in passing: in git's output, such a line is part of a commit message.
func isPlain(lines []string) bool {
	return !slices.ContainsFunc(lines, func(l string) bool { return hasPrefix(l, "diff --git ", "Subject: ") })
}

// uncompared finds the remarks of diff(1) on paths that it has passed over. No line
// of a hunk can start as these do.
func uncompared(lines []string) (skipped []Uncompared) {
	if !isPlain(lines) {
		return nil
	}
	for _, form := range []struct{ pattern, reason string }{
		{`^File .+ is a .+ while file (.+) is a .+$`, "not compared: the two are different kinds of file"},
		{`^Symbolic links .+ and (.+?)(?: -> .+)? differ$`, "not compared: a symbolic link"},
		{`^Files .+ and (.+) differ$`, "not compared: make the diff without -q"},
		{`^Common subdirectories: .+ and (.+)$`, "not compared: make the diff with -r"},
		{`^diff: (.+): [^:]+$`, "not compared: diff could not read it"},
	} {
		re := regexp.MustCompile(form.pattern)
		for _, l := range lines {
			if m := re.FindStringSubmatch(strings.TrimRight(l, " ")); m != nil {
				skipped = append(skipped, Uncompared{plainPath(strings.Trim(m[1], `'"‘’`)), form.reason})
			}
		}
	}
	return skipped
}

// submodule returns the path in a line of git diff --submodule=log, such as
// "Submodule lib 1234567..89abcde:" or "Submodule lib contains modified content",
// and nothing for any other line.
func submodule(l string) string {
	rest, ok := strings.CutPrefix(l, "Submodule ")
	if !ok {
		return ""
	}
	for _, dirty := range []string{" contains modified content", " contains untracked content"} {
		if name, ok := strings.CutSuffix(rest, dirty); ok {
			return name
		}
	}
	rest, _, ok = strings.Cut(rest, "..")
	if name := strings.TrimRight(rest, "0123456789abcdef"); ok && len(rest)-len(name) >= 7 {
		return strings.TrimSpace(name)
	}
	return ""
}

// EditedSubmodules returns the lines at the top of a diff that name a submodule
// with uncommitted work.
func EditedSubmodules(diff string) string {
	end := 0
	for l := range strings.Lines(diff) {
		if !strings.HasSuffix(l, " content\n") || submodule(strings.TrimSuffix(l, "\n")) == "" {
			break
		}
		end += len(l)
	}
	return diff[:end]
}

// opens reports whether l is the header of frag, and its line numbers are sane.
func opens(l string, frag *gitdiff.TextFragment) bool {
	return strings.Contains(l, " @@") && strings.Contains(l, fmt.Sprintf(" +%d", frag.NewPosition)) &&
		frag.NewPosition >= min(frag.NewLines, 1) && frag.NewPosition < 1<<30
}

// endOfHunk returns the last line of the hunk of n lines whose header is at i.
func endOfHunk(lines []string, i, n int) int {
	for i+1 < len(lines) && (n > 0 || hasPrefix(lines[i+1], `\ `)) {
		i++
		if !hasPrefix(lines[i], `\`) {
			n--
		}
	}
	return i
}

// overruns reports whether the lines after a hunk go on like a hunk.
func overruns(rest []string) bool {
	for i, l := range rest {
		switch {
		case l == "" || l[0] == ' ':
		case l == "-- " || l == "--", endsAttachment(l): // a mail's signature, or its end
			return false
		case hasPrefix(l, "--- ") && i+1 < len(rest) && hasPrefix(rest[i+1], "+++ "):
			return false
		default:
			return hasPrefix(l, "+", "-")
		}
	}
	return false
}

// endsAttachment reports whether l is the last line of git format-patch --attach,
// such as "--------------2.39.5--".
func endsAttachment(l string) bool {
	version, ok := strings.CutPrefix(l, "--------------")
	return ok && hasPrefix(version, "1.", "2.", "3.") && strings.HasSuffix(version, "--")
}

func hasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}
