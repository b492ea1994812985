package workspace_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/internal/workspace"
)

func TestNoPathLeadsOutOfTheWorkspace(t *testing.T) {
	r := gittest.New(t).Write("d/a", "1")
	r.Link("abs", t.TempDir()).Link("d/up", "../..").Link("dangling", "nothing").Link("loop", "loop").
		Link("git", ".git/config").Link("good", "d/../d").Commit("first")
	_, w, start := begin(t, r)
	for _, name := range []string{
		"../x", "/etc/x", "abs/x", "d/up/x", "dangling", "dangling/x", "loop", "git", ".git/config", "d/.GIT/x",
		".git./x", "git~1/x", ".g\u200cit/x", `d\..\..\x`, "d/a/x", "d", ".", "", "a\x00b",
	} {
		if _, err := files(t, w).ReadFile(name); err == nil {
			t.Errorf("%q was read", name)
		}
		if err := w.WriteFile(t.Context(), name, nil); err == nil || w.State() != start {
			t.Fatalf("%q was written", name)
		}
	}
	put(t, w, "good/a", "2", "good/new", "3")
	wantList(t, must(w.Changed(t.Context(), start)), "d/a", "d/new")
}

func TestCheckoutIsBroughtBackToTheState(t *testing.T) {
	needUnix(t)
	s, w, start := begin(t, committed(t, "a", "1", "d/b", "2", "e/c", "3", "f", "4", ".gitignore", "cache/\n"))
	outside := gittest.At(t, t.TempDir()).Write("b", "the user's")
	c := gittest.At(t, must(w.Checkout(t.Context())))
	for _, w := range []*workspace.Workspace{w, s.Workspace("run", "", start, workspace.Options{})} { // The second is a new process.
		must(w.Checkout(t.Context()))
		info := must(os.Stat(c.Path("a")))
		c.Remove("d").Link("d", outside.Dir).Remove("f")
		c.Write("a", "9", "f/g", "x", "cache/kept", "k", ".gitignore", "hidden\n", "hidden", "h", "e/.git/config", "x")
		check(os.Chtimes(c.Path("a"), info.ModTime(), info.ModTime()))
		check(os.Chmod(c.Path("e"), 0))
		wantFiles(t, os.DirFS(must(w.Checkout(t.Context()))), "a", "1", "d/b", "2", "e/c", "3", "f", "4", ".gitignore", "cache/\n", "cache/kept", "k")
	}
	wantFiles(t, os.DirFS(outside.Dir), "b", "the user's")

	put(t, w, "cache/lost", "from a lost call")
	must(w.Checkout(t.Context()))
	w.Restore(start)
	wantFiles(t, os.DirFS(filepath.Join(must(w.Checkout(t.Context())), "cache")), "kept", "k")
	check(w.Close())
	if _, err := os.Stat(c.Dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after Close: %v", err)
	}
}

func TestAFileThatIsMovedToAnIgnoredPathIsNotLost(t *testing.T) {
	r := committed(t, "old/build/main.go", "code", "unused", "same").Write(".gitignore", "build/\n", "notes", "never committed")
	s, w, start := begin(t, r)
	command(t, w, func(c *gittest.Repo) {
		c.Write("build/copy", "same", "old/build/output", "new").Remove("unused")
		check(os.Rename(c.Path("notes"), c.Path("build/notes")))
		check(os.Rename(c.Path("old"), c.Path("new")))
	})
	command(t, w, func(*gittest.Repo) {})
	wantList(t, must(s.Apply(t.Context(), start, start, w.State())), "build/notes", "new/build/main.go", "notes", "old/build/main.go", "unused")
	wantFiles(t, os.DirFS(r.Path("build")), "notes", "never committed")
	wantFiles(t, os.DirFS(r.Path("new")), "build/main.go", "code")
}

// pnpm links the files of a local package into node_modules.
func TestAHardLinkInACacheIsNoMove(t *testing.T) {
	needUnix(t)
	r := committed(t, ".gitignore", "node_modules/\n", "lib/a.js", "a", "lib/b.js", "b")
	s, w, start := begin(t, r)
	command(t, w, func(c *gittest.Repo) {
		check(os.Mkdir(c.Path("node_modules"), 0o777))
		check(os.Link(c.Path("lib/a.js"), c.Path("node_modules/a.js")))
		check(os.Link(c.Path("lib/b.js"), c.Path("node_modules/b.js")))
	})
	command(t, w, func(c *gittest.Repo) {
		c.Remove("lib/a.js")
		check(os.Rename(c.Path("lib/b.js"), c.Path("lib/c.js")))
	})
	wantList(t, must(s.Apply(t.Context(), start, start, w.State())), "lib/a.js", "lib/b.js", "lib/c.js")
}

func TestNothingFromACheckoutIsRun(t *testing.T) {
	needUnix(t)
	r := committed(t, "a", "1")
	ran := filepath.Join(t.TempDir(), "ran")
	touch := "touch " + ran + "; cat"
	r.Git("config", "filter.users.clean", touch)
	r.Git("config", "filter.users.smudge", touch)
	s, w, start := begin(t, r)
	command(t, w, func(c *gittest.Repo) {
		c.Write("nested/b", "2", ":odd", "3", ".gitattributes", "* filter=users\n")
		for _, dir := range []string{".", "nested"} {
			c.Git("-C", dir, "init", "--quiet")
			c.Git("-C", dir, "config", "core.fsmonitor", touch)
			c.Git("-C", dir, "config", "filter.users.clean", touch)
		}
	})
	wantList(t, must(w.Changed(t.Context(), start)), ".gitattributes", ":odd", "nested/b")
	must(w.Diff(t.Context()))
	must(w.Checkout(t.Context()))
	check(s.Branch(t.Context(), start, w.State(), "result"))
	must(s.Apply(t.Context(), start, start, w.State()))
	if _, err := os.Stat(ran); err == nil {
		t.Error("git ran a program that the checkout named")
	}
}

func TestSharedPathsAreCopiesAndSetupRunsOnce(t *testing.T) {
	r := committed(t, "web/a", "1", ".gitignore", "node_modules\nout\n").Write("web/node_modules/m/x", "dep", "out", "not shared")
	r.Link("web/node_modules/self", r.Path("web/a"))
	check(os.Mkdir(r.Path("web/node_modules/empty"), 0o777))
	s, _, start := begin(t, r)
	calls := 0
	w := s.Workspace("run", "main", start, workspace.Options{
		Share: []string{"**/node_modules"},
		Prepare: func(_ context.Context, dir, standsFor string) error {
			wantText(t, standsFor, must(filepath.EvalSymlinks(r.Dir)))
			if calls++; calls == 1 {
				return errors.New("no network")
			}
			gittest.At(t, dir).Write("node_modules/fetched", "f", "web/a", "setup is no edit")
			return nil
		},
	})
	_, err := w.Checkout(t.Context())
	wantError(t, err, "no network")
	command(t, w, func(c *gittest.Repo) {
		wantText(t, c.Read("web/node_modules/m/x")+c.Read("web/a"), "dep1")
		must(os.Stat(c.Path("web/node_modules/empty")))
		c.Write("web/node_modules/m/x", "changed", "web/node_modules/self", "2").Remove(".gitignore")
	})
	wantFiles(t, files(t, w), "web/a", "2")
	wantFiles(t, os.DirFS(must(w.Checkout(t.Context()))), "web/a", "2", "web/node_modules/m/x", "changed", "web/node_modules/self", "link", "node_modules/fetched", "f")
	wantText(t, w.StandsFor(), must(filepath.EvalSymlinks(r.Dir)))
	if got := r.Read("web/node_modules/m/x") + r.Read("web/a"); got != "dep1" || calls != 2 {
		t.Errorf("the user has %q, after %d setups", got, calls)
	}
}

// Git itself is the oracle for the trees that snapshots write, and Apply must
// take the user's directory to each of them.
func TestRandomEditsAgreeWithGit(t *testing.T) {
	needUnix(t)
	random := rand.New(rand.NewPCG(1, 2))
	r := committed(t, "a", "1")
	s, w, start := begin(t, r)
	mirror := w.Fork("mirror")
	names := []string{"a", "a.b", "a-", "b", "é x"}
	for range 12 {
		command(t, w, func(c *gittest.Repo) {
			for range 6 {
				name := "."
				for range 1 + random.IntN(3) {
					if info, err := os.Lstat(c.Path(name)); err == nil && !info.IsDir() {
						c.Remove(name)
					}
					name = path.Join(name, names[random.IntN(len(names))])
				}
				switch c.Remove(name); random.IntN(5) {
				case 0:
				case 1:
					c.Write(name, "").Remove(name).Link(name, "../nowhere")
				case 2:
					check(os.Chmod(c.Write(name, "run").Path(name), 0o755))
				default:
					c.Write(name, fmt.Sprint(random.Int()))
				}
			}
		})
		must(s.Apply(t.Context(), start, start, w.State()))
		start = w.State()
		r.Git("add", "--all")
		wantText(t, r.Git("write-tree"), start.Tree)
		mirror.Restore(start)
		if got := contents(os.DirFS(must(mirror.Checkout(t.Context())))); !maps.Equal(got, contents(os.DirFS(r.Dir))) {
			t.Fatalf("a checkout has %q", got)
		}
	}
}

func TestParallelWritersMerge(t *testing.T) {
	s, w, start := begin(t, committed(t, "both", numbered(20, nil), "clash", "0\n", "deleted", "0\n", "image", "\x000"))
	left, right := w.Fork("left"), w.Fork("right")
	put(t, left, "both", numbered(20, map[int]string{1: "left"}), "clash", "left\n", "image", "\x001", "x", "file")
	command(t, left, func(c *gittest.Repo) { c.Remove("deleted") })
	put(t, right, "both", numbered(20, map[int]string{20: "right"}), "clash", "right\n", "image", "\x002", "x/y", "below", "deleted", "edited\n")

	wantList(t, must(w.Merge(t.Context(), start, left.State())))
	conflicts := must(w.Merge(t.Context(), start, right.State()))
	wantList(t, conflicts, "clash", "deleted", "image", "x~theirs/y")
	merged := w.State()
	got := contents(files(t, w))
	wantText(t, got["both"], numbered(20, map[int]string{1: "left", 20: "right"}))
	wantText(t, got["clash"], "<<<<<<< ours\nleft\n=======\nright\n>>>>>>> theirs\n")
	wantList(t, must(w.Unresolved(t.Context(), merged, conflicts)), conflicts...)
	put(t, w, "clash", "settled\n")
	command(t, w, func(c *gittest.Repo) { c.Remove("x~theirs") })
	wantList(t, must(w.Unresolved(t.Context(), merged, conflicts)), "deleted", "image")

	w = s.Workspace("run", "commits", start, workspace.Options{})
	for _, name := range []string{"one", "two"} {
		branch := s.Workspace("run", name, start, workspace.Options{})
		put(t, branch, name, name)
		check(branch.Commit(t.Context(), name))
		must(w.Merge(t.Context(), start, branch.State()))
	}
	if diff := must(w.Diff(t.Context())).Diff; diff != "" {
		t.Errorf("committed work is uncommitted after the merge: %s", diff)
	}
}

func TestALoneDividerIsAConflictButAHeadingsUnderlineIsNot(t *testing.T) {
	const heading = "Install\n=======\n\n"
	const added = "\nLicense\n=======\n"
	_, w, start := begin(t, committed(t, "README", heading+"old\n"))
	left, right := w.Fork("left"), w.Fork("right")
	put(t, left, "README", heading+"left\n")
	put(t, right, "README", heading+"right\n"+added)
	must(w.Merge(t.Context(), start, left.State()))
	conflicts := must(w.Merge(t.Context(), start, right.State()))
	merged := w.State()

	put(t, w, "README", heading+"left\n=======\nright\n"+added)
	wantList(t, must(w.Unresolved(t.Context(), merged, conflicts)), "README")
	put(t, w, "README", heading+"left\nright\n"+added)
	wantList(t, must(w.Unresolved(t.Context(), merged, conflicts)))
}
