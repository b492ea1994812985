package workspace_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/workspace"
)

// A disguise is one way in which git's view of the file f can differ from the disk.
type disguise struct {
	name       string
	attributes string
	git        [][]string          // commands, run once f is committed
	onDisk     func(string) string // how the user's editor saves lines
}

func crlf(s string) string  { return strings.ReplaceAll(s, "\n", "\r\n") }
func utf16(s string) string { return string(text.EncodeLike([]byte("\xff\xfe"), s)) }

func disguises() []disguise {
	same := func(s string) string { return s }
	return []disguise{
		{"none", "", nil, same},
		{"skip-worktree", "", [][]string{{"update-index", "--skip-worktree", "f"}}, same},
		{"assume-unchanged", "", [][]string{{"update-index", "--assume-unchanged", "f"}}, same},
		{"a filter that drops lines", "f filter=drop", [][]string{{"config", "filter.drop.clean", "sed /user/d"}}, same},
		{"autocrlf", "", [][]string{{"config", "core.autocrlf", "true"}}, crlf},
		{"autocrlf, and LF on disk", "", [][]string{{"config", "core.autocrlf", "true"}}, same},
		{"eol=lf, and CRLF on disk", "f text eol=lf", nil, crlf},
		{"Latin-1", "", nil, func(s string) string { return strings.ReplaceAll(s, "user", "user\xe9") }},
		{"a declared encoding", "f working-tree-encoding=UTF-16", nil, utf16},
	}
}

// randomEdit replaces, adds or removes up to most lines. Each new one is unique.
func randomEdit(rnd *rand.Rand, lines []string, who string, most int) []string {
	lines = slices.Clone(lines)
	for range rnd.IntN(most + 1) {
		at := rnd.IntN(len(lines))
		line := fmt.Sprintf("%s %d\n", who, rnd.Int64())
		switch rnd.IntN(3) {
		case 0:
			lines[at] = line
		case 1:
			lines = slices.Insert(lines, at, line)
		default:
			lines = slices.Delete(lines, at, at+1)
		}
	}
	return lines
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

func linesOf(file string) []string { return slices.Collect(strings.Lines(text.Decode([]byte(file)))) }

func TestApplyMergesOrChangesNothing(t *testing.T) {
	needUnix(t)
	for seed, d := range disguises() {
		t.Run(d.name, func(t *testing.T) {
			rnd := rand.New(rand.NewPCG(uint64(seed), 1))
			original := numbered(30, nil)
			r := committed(t, ".gitattributes", d.attributes+"\n", "f", strings.ReplaceAll(d.onDisk(original), "\r\n", "\n"), "other", "old")
			for _, command := range d.git {
				r.Git(command...)
			}
			s := open(t, r.Dir)
			merges := 0
			for trial := range 10 {
				// The user edits both before the run begins and while it works.
				user := randomEdit(rnd, linesOf(original), "user", 1)
				r.Write("f", d.onDisk(strings.Join(user, "")), "other", "old")
				start := must(s.Record(t.Context(), "run", workspace.Source{}))
				w := s.Workspace("run", fmt.Sprint(trial), start, workspace.Options{})
				r.Write("f", d.onDisk(strings.Join(randomEdit(rnd, user, "user", 2), "")))

				found := string(must(files(t, w).ReadFile("f")))
				left := strings.Join(randomEdit(rnd, linesOf(found), "run", 3), "")
				put(t, w, "f", left, "other", fmt.Sprint(trial))
				if rnd.IntN(8) == 0 {
					left = ""
					command(t, w, func(c *gittest.Repo) { c.Remove("f") })
				}
				inDiskForm := func(file string) []string { return linesOf(d.onDisk(strings.ReplaceAll(file, "user\xe9", "user"))) }
				if checkApply(t, r, s, start, w.State(), inDiskForm(found), inDiskForm(left)) {
					merges++
				}
			}
			if merges < 3 {
				t.Errorf("only %d of 10 trials were merged", merges)
			}
		})
	}
}

// checkApply applies a run that turned the lines found into the lines left, and
// reports whether that was merged.
func checkApply(t *testing.T, r *gittest.Repo, s *workspace.Store, start, end workspace.State, found, left []string) bool {
	t.Helper()
	before := contents(os.DirFS(r.Dir))
	_, err := s.Apply(t.Context(), start, start, end)
	after := contents(os.DirFS(r.Dir))
	if err != nil {
		if !errors.As(err, new(*workspace.ConflictError)) || !maps.Equal(before, after) {
			t.Fatalf("%v, and the files went from %q to %q", err, before, after)
		}
		return false
	}
	added, removed := without(left, found), without(found, left)
	got := linesOf(after["f"])
	if want := without(linesOf(before["f"]), removed); !slices.Equal(without(got, added), want) || len(got) != len(want)+len(added) {
		t.Fatalf("adding %q and removing %q turned\n%q into\n%q", added, removed, before["f"], after["f"])
	}
	if len(got) > 0 && text.IsUTF16([]byte(before["f"])) != text.IsUTF16([]byte(after["f"])) {
		t.Fatalf("the encoding changed: %q", after["f"])
	}
	wantList(t, must(s.Apply(t.Context(), start, start, end)))
	return true
}

func TestApplyKeepsLocalEditsToASkipWorktreeFile(t *testing.T) {
	r := committed(t, "config", numbered(20, nil))
	r.Git("update-index", "--skip-worktree", "config")
	s, w, start := begin(t, r.Write("config", numbered(20, map[int]string{20: "local"})))
	put(t, w, "config", numbered(20, map[int]string{20: "run"}))
	_, err := s.Apply(t.Context(), start, start, w.State())
	wantError(t, err, "nothing was applied", "config")
	put(t, w, "config", numbered(20, map[int]string{1: "run"}))
	must(s.Apply(t.Context(), start, start, w.State()))
	wantFiles(t, os.DirFS(r.Dir), "config", numbered(20, map[int]string{1: "run", 20: "local"}))
}

func TestApplyingAgainRepeatsNoLine(t *testing.T) {
	original := numbered(20, nil)
	for name, c := range map[string]struct {
		user, want string
		conflict   bool
	}{
		"moved":              {user: original + "one\ntwo\n"},
		"moved and indented": {user: original + "\tone\n\ttwo\n"},
		"moved and cut":      {user: original + "one\n", conflict: true},
		"reworded":           {user: "one\n2\n" + original, conflict: true},
		"taken back":         {user: original + "mine\n", want: "one\ntwo\n" + original + "mine\n"},
	} {
		r := committed(t, "a", original)
		s, w, start := begin(t, r)
		put(t, w, "a", "one\ntwo\n"+original)
		must(s.Apply(t.Context(), start, start, w.State()))
		r.Write("a", c.user)
		_, err := s.Apply(t.Context(), start, start, w.State())
		if c.want == "" {
			c.want = c.user
		}
		if got := r.Read("a"); got != c.want || (err != nil) != c.conflict {
			t.Errorf("%s: %v, and the file is %q", name, err, got)
		}
	}
}

func TestApplyChangesOnlyTheModeThatTheRunChanged(t *testing.T) {
	needUnix(t)
	r := committed(t, "image", "\x00\x01", "script", "1\n", "gone", "x")
	s, w, start := begin(t, r)
	command(t, w, func(c *gittest.Repo) { check(os.Chmod(c.Write("script", "2\n").Remove("gone").Path("image"), 0o755)) })
	check(errors.Join(os.Chmod(r.Write("image", "\x00\x02").Path("script"), 0o750), os.Chmod(r.Path("gone"), 0o755)))
	must(s.Apply(t.Context(), start, start, w.State()))
	wantFiles(t, os.DirFS(r.Dir), "image", "\x00\x02", "script", "2\n")
	if image, script := must(os.Stat(r.Path("image"))).Mode(), must(os.Stat(r.Path("script"))).Mode(); image != 0o755 || script != 0o750 {
		t.Errorf("the modes are %v and %v", image, script)
	}
}

func TestAMovedFileStaysPrivate(t *testing.T) {
	needUnix(t)
	r := committed(t, "key", "1", "d/settings", "2")
	s, w, start := begin(t, r)
	command(t, w, func(c *gittest.Repo) { c.Write("renamed", "1", "e/settings", "edited").Remove("key").Remove("d") })
	check(errors.Join(os.Chmod(r.Path("key"), 0o600), os.Chmod(r.Path("d/settings"), 0o640)))
	must(s.Apply(t.Context(), start, start, w.State()))
	if key, settings := must(os.Stat(r.Path("renamed"))).Mode(), must(os.Stat(r.Path("e/settings"))).Mode(); key != 0o600 || settings != 0o640 {
		t.Errorf("the modes are %v and %v", key, settings)
	}
}

func TestAMovedProjectIsToldFromAnother(t *testing.T) {
	for name, r := range map[string]*gittest.Repo{
		"a repository":      committed(t, "sub/a", "1", "b", "1").Write("uncommitted", "1"),
		"with no commit":    gittest.New(t).Write("sub/a", "1", "b", "1"),
		"a plain directory": gittest.At(t, t.TempDir()).Write("sub/a", "1", "sub/b", "1"),
	} {
		state, former := t.TempDir(), r.Path("sub")
		s := openAt(t, state, former)
		start := must(s.Record(t.Context(), "run", workspace.Source{}))
		w := s.Workspace("run", "", start, workspace.Options{})
		put(t, w, "new", "2")
		moved := gittest.At(t, t.TempDir()).Path("moved")
		check(errors.Join(s.Close(), os.Rename(r.Dir, moved)))

		stranger := committed(t, "sub/a", "other", "b", "other").Path("sub")
		if must(workspace.HasMoved(t.Context(), state, stranger, former, start)) ||
			!must(workspace.HasMoved(t.Context(), state, moved+"/sub", former, start)) {
			t.Fatalf("%s: the wrong project was recognised", name)
		}
		s = must(workspace.OpenMoved(state, moved+"/sub", former))
		wantList(t, must(s.Apply(t.Context(), start, start, w.State())), "new")
		check(s.Close())
	}
}
