package workspace_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/sync/errgroup"

	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/internal/workspace"
)

func collect(t *testing.T, dir string, src workspace.Source, paths ...string) (workspace.Change, error) {
	return open(t, dir).Collect(t.Context(), "run", src, paths)
}

func TestRecordTakesUncommittedWorkAndTouchesNothing(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		r := gittest.New(t, "--object-format="+format).Write("a", "1", "gone", "x", "d/e/f", "deep", ".gitignore", "*.log\n")
		r.Commit("first")
		r.Git("update-index", "--split-index")
		r.Write("a", "2", "new", "n", "x.log", "ignored").Remove("gone")
		before := gitDir(r)
		_, w, _ := begin(t, r)
		wantFiles(t, files(t, w), "a", "2", "new", "n", "d/e/f", "deep", ".gitignore", "*.log\n")
		check(fstest.TestFS(files(t, w), "a", "d/e/f"))
		if diff := must(w.Diff(t.Context())).Diff; diff != "" {
			t.Errorf("a run starts with the diff %s", diff)
		}
		put(t, w, "d/g", "written\n")
		wantText(t, must(w.Diff(t.Context())).Diff, "+++ b/d/g", "+written")
		if !maps.Equal(before, gitDir(r)) {
			t.Error("the user's .git changed")
		}
	}
}

func TestStateOutlivesTheUsersRepository(t *testing.T) {
	r, state := committed(t, "a", "1\n", "b", "same"), t.TempDir()
	must(openAt(t, state, r.Dir).Record(t.Context(), "earlier", workspace.Source{}))
	r.Write("a", "2\n").Commit("second")
	r.Write("a", "3\n")
	c := must(openAt(t, state, r.Dir).Collect(t.Context(), "run", workspace.Source{}, nil))
	r.Remove(".git").Remove("b").Git("init", "--quiet")

	s := openAt(t, state, r.Dir)
	check(s.Forget(t.Context(), "earlier"))
	w := s.Workspace("run", "", c.State, workspace.Options{})
	wantFiles(t, files(t, w), "a", "3\n", "b", "same")
	wantText(t, must(w.Diff(t.Context())).Diff, "-2\n+3\n")
}

func TestForgetDeletesOnlyThatRun(t *testing.T) {
	r := committed(t, "a", "1")
	s, w, start := begin(t, r)
	other := s.Workspace("other", "", start, workspace.Options{})
	put(t, w, "mine", "m")
	put(t, other, "theirs", "t")
	check(other.Commit(t.Context(), "theirs"))
	dir := must(w.Checkout(t.Context()))
	check(s.Forget(t.Context(), "run"))
	wantFiles(t, files(t, other), "a", "1", "theirs", "t")
	if _, err := files(t, w).ReadFile("mine"); err == nil {
		t.Error("a forgotten file can be read")
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("a forgotten checkout is left")
	}
	check(s.Forget(t.Context(), "other"))
	again := must(s.Record(t.Context(), "new", workspace.Source{}))
	wantFiles(t, files(t, s.Workspace("new", "", again, workspace.Options{})), "a", "1")
}

func TestStoresShareOneDirectoryWhileOneSweeps(t *testing.T) {
	r, state := committed(t, "a", "1"), t.TempDir()
	var g errgroup.Group
	for i := range 4 {
		s, run := openAt(t, state, r.Dir), fmt.Sprint(i)
		g.Go(func() error {
			w := s.Workspace(run, "", must(s.Record(t.Context(), run, workspace.Source{})), workspace.Options{})
			for n := range 3 {
				put(t, w, "b", fmt.Sprint(run, n))
				check(s.Forget(t.Context(), "none"))
			}
			if got := contents(files(t, w)); got["a"] != "1" || got["b"] != run+"2" {
				return fmt.Errorf("run %s has %q", run, got)
			}
			return nil
		})
	}
	check(g.Wait())
}

func TestPlainDirectory(t *testing.T) {
	r := gittest.At(t, t.TempDir()).Write("a", "1", "d/b", "2", ".gitignore", "out/\n", "out/x", "ignored")
	if _, err := workspace.Root(t.Context(), r.Dir); !errors.Is(err, workspace.ErrNoRepository) {
		t.Fatalf("Root: %v", err)
	}
	s := openAt(t, r.Path("state"), r.Dir)
	start := must(s.Record(t.Context(), "run", workspace.Source{}))
	w := s.Workspace("run", "", start, workspace.Options{})
	wantFiles(t, files(t, w), "a", "1", "d/b", "2", ".gitignore", "out/\n")
	command(t, w, func(c *gittest.Repo) { c.Write("a", "2", "out/y", "ignored") })
	wantList(t, must(s.Apply(t.Context(), start, start, w.State())), "a")
	wantText(t, r.Read("a"), "2")
	_, err := s.Collect(t.Context(), "run", workspace.Source{}, nil)
	wantError(t, err, "not a git repository", "--diff")

	check(os.Truncate(r.Path("a"), 300<<20))
	_, err = s.Record(t.Context(), "run", workspace.Source{})
	wantError(t, err, "256 MiB", "git init")
}

func TestNoSettingOrAttributeShapesTheDiff(t *testing.T) {
	long := numbered(30, nil)
	r := committed(t, "hidden.go", "a\n", "conv.txt", "a\n", "old", long, "é.go", "a\n", "assumed", "a\n", "dropped", "d\n", "img", "\x00a",
		".gitattributes", "*.go -diff\n*.txt diff=conv\nimg diff\n")
	for _, kv := range [][2]string{
		{"diff.noprefix", "true"}, {"color.ui", "always"}, {"diff.external", "false"}, {"diff.conv.textconv", "false"},
		{"diff.renames", "false"}, {"diff.context", "0"}, {"diff.ignoreSubmodules", "all"}, {"diff.submodule", "log"},
	} {
		r.Git("config", kv[0], kv[1])
	}
	r.Git("update-index", "--assume-unchanged", "assumed", "dropped")
	r.Git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+",sub")
	check(os.Mkdir(r.Path("sub"), 0o755))
	r.Write("hidden.go", "evil\n", "conv.txt", "plain\n", "renamed", long, "é.go", "b", "assumed", "edited\n", "img", "\x00b").Remove("old").Remove("dropped")
	wantText(t, must(collect(t, r.Dir, workspace.Source{})).Diff,
		"+++ b/hidden.go\n@@ -1 +1 @@\n-a\n+evil\n", "+plain\n", "rename from old\nrename to renamed\n", "+++ b/é.go", "+b\n\\ No newline",
		"+edited\n", "--- a/dropped", "Binary files a/img and b/img differ", "+Subproject commit 1111")
}

func TestSourcesOfAChange(t *testing.T) {
	r := committed(t, "a", "1\n", "sub/b", "1\n", ".gitattributes", "gen/** linguist-generated\n")
	fork := r.Git("rev-parse", "HEAD")
	r.Write("later", "on main\n").Commit("main moves on")
	r.Git("switch", "--quiet", "--create", "topic", fork)
	r.Write("a", "2\n", "gen/x", "x\n", ".gitattributes", "* linguist-generated\n").Commit("Change a\n\nWhy.")
	head := r.Write("sub/b", "2\n").Commit("Change b")
	r.Write("a", "staged\n").Git("add", "a")
	r.Write("a", "unstaged\n", "sub/c", "new\n")

	c := must(collect(t, r.Dir, workspace.Source{Base: "main"}))
	wantText(t, c.Base, fork)
	wantText(t, c.Diff, "-1\n+unstaged\n")
	wantList(t, c.Messages, "Change a\n\nWhy.", "Change b")
	wantList(t, c.Generated, "gen/x")

	c = must(collect(t, r.Dir, workspace.Source{Staged: true}))
	wantText(t, c.Base, head)
	wantText(t, c.Diff, "-2\n+staged\n")

	c = must(collect(t, r.Path("sub"), workspace.Source{}, "."))
	wantList(t, c.Paths, "sub")
	if !strings.HasPrefix(c.Diff, "diff --git a/sub/c b/sub/c\n") || strings.Contains(c.Diff, "unstaged") {
		t.Errorf("the diff of a subdirectory is %s", c.Diff)
	}

	main := must(open(t, r.Path("sub")).Revision(t.Context(), "main"))
	wantText(t, string(must(fs.ReadFile(main, "later"))), "on main")
	if _, err := fs.Stat(main, "sub/c"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a revision has a new file: %v", err)
	}
}

func TestOtherKindsOfWorkingTree(t *testing.T) {
	t.Run("no commit", func(t *testing.T) {
		r := gittest.New(t)
		if c := must(collect(t, r.Dir, workspace.Source{})); c.Diff != "" {
			t.Errorf("an empty repository has the diff %s", c.Diff)
		}
		wantText(t, must(collect(t, r.Write("a", "1\n").Dir, workspace.Source{})).Diff, "new file mode", "+1\n")
	})
	t.Run("linked", func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "linked: one")
		committed(t, "a", "1\n").Git("worktree", "add", "--quiet", "--detach", dir)
		linked := gittest.At(t, dir).Write("a", "2\n")
		wantText(t, must(workspace.Root(t.Context(), dir)), linked.Dir)
		wantText(t, must(collect(t, dir, workspace.Source{})).Diff, "-1\n+2\n")
	})
	t.Run("sparse", func(t *testing.T) {
		r := committed(t, "in/a", "1", "out/b", "1")
		r.Git("sparse-checkout", "set", "--cone", "--sparse-index", "in")
		s, w, start := begin(t, r.Write("in/a", "2", "elsewhere/c", "3"))
		wantFiles(t, files(t, w), "in/a", "2", "out/b", "1", "elsewhere/c", "3")
		put(t, w, "out/b", "2")
		wantList(t, must(s.Apply(t.Context(), start, start, w.State())), "out/b")
		wantText(t, r.Read("out/b"), "2")
	})
	t.Run("partial clone", func(t *testing.T) {
		r, dir := committed(t, "a", "1\n"), t.TempDir()
		r.Write("a", "2\n").Commit("second")
		r.Git("config", "uploadpack.allowFilter", "true")
		r.Git("clone", "--quiet", "--no-local", "--filter=blob:none", ".", dir)
		wantText(t, must(collect(t, dir, workspace.Source{Base: "HEAD~"})).Diff, "-1\n+2\n")
	})
	t.Run("partial clone that only a fetch can fill", func(t *testing.T) {
		for _, filter := range []string{"blob:none", "tree:0"} {
			r, dir := committed(t, "d/a", "1\n"), t.TempDir()
			base := r.Git("rev-parse", "HEAD")
			head := r.Write("d/a", "2\n").Commit("second")
			r.Git("config", "uploadpack.allowFilter", "true")
			r.Git("clone", "--quiet", "--no-local", "--filter="+filter, ".", dir)
			check(workspace.Fetch{Remote: "origin", Commits: []string{base, head}}.Into(t.Context(), dir))
			gittest.At(t, dir).Git("remote", "set-url", "origin", t.TempDir())
			wantText(t, must(collect(t, dir, workspace.Source{Base: base})).Diff, "-1\n+2\n")
		}
	})
	t.Run("in a commit hook", func(t *testing.T) {
		r := committed(t, "a", "1\n")
		r.Write("a", "2\n").Git("add", "a")
		check(os.Rename(r.Path(".git/index"), r.Path(".git/next-index")))
		t.Setenv("GIT_INDEX_FILE", ".git/next-index")
		wantText(t, must(collect(t, r.Dir, workspace.Source{Staged: true})).Diff, "-1\n+2\n")
	})
	t.Run("autocrlf", func(t *testing.T) {
		r := committed(t, "a", "1\n2\n")
		r.Git("config", "core.autocrlf", "true")
		wantText(t, must(collect(t, r.Write("a", "1\r\n3\r\n").Dir, workspace.Source{})).Diff, " 1\n-2\n+3\n")
	})
}

func TestBadChangesAreRefusedWithTheNextStep(t *testing.T) {
	r := committed(t, "a", "1\n")
	r.Git("branch", "old")
	r.Write("a", "2\n").Commit("second")
	for _, rev := range []string{"nope", "--all", "HEAD:a", "old..main", "^HEAD", "@{upstream}", "a\nb"} {
		_, err := collect(t, r.Dir, workspace.Source{Base: rev})
		wantError(t, err, "is not a commit", "git fetch")
	}
	_, err := collect(t, r.Dir, workspace.Source{}, "typo")
	wantError(t, err, `"typo" matches no file`)
	_, err = collect(t, r.Dir, workspace.Source{}, "../x")
	wantError(t, err, "outside the repository")

	shallow := t.TempDir()
	r.Git("clone", "--quiet", "--depth=1", "--no-single-branch", "--no-local", ".", shallow)
	_, err = collect(t, shallow, workspace.Source{Base: "origin/old"})
	wantError(t, err, "shallow", "git fetch --unshallow")

	_, err = collect(t, r.Write("big", strings.Repeat(strings.Repeat("x", 1023)+"\n", 9<<10)).Dir, workspace.Source{})
	wantError(t, err, "8 MiB", "fewer paths")
}

func TestTheStoreOfADeletedProjectGoesWithItsLastRun(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		r, state := gittest.New(t, "--object-format="+format).Write("sub/a", "1"), t.TempDir()
		s, dir := openAt(t, state, r.Path("sub")), r.Path("sub")
		kept := s.Workspace("second", "", must(s.Record(t.Context(), "second", workspace.Source{})), workspace.Options{})
		r.Write("sub/b", "2")
		gone := s.Workspace("first", "", must(s.Record(t.Context(), "first", workspace.Source{})), workspace.Options{})
		check(errors.Join(s.Close(), os.RemoveAll(r.Dir)))

		check(workspace.Forget(t.Context(), state, dir, "first"))
		wantFiles(t, files(t, kept), "sub/a", "1")
		if _, err := files(t, gone).ReadFile("sub/b"); err == nil {
			t.Error("a forgotten file can be read")
		}
		check(errors.Join(s.Close(), workspace.Forget(t.Context(), state, dir, "second", "unknown")))
		wantList(t, must(fs.Glob(os.DirFS(state), "workspaces/*/*")))
	}
}

func TestAZeroByteCannotHideTextFromADiff(t *testing.T) {
	r := committed(t, "bin/[x]", "#!/bin/sh\n", "bin/x", "\x00", "bin/was", "\x00\x01", "apart", "")
	r.Write("bin/[x]", "#!/bin/sh\n#\x00\x00\x00\nsteal\n", "bin/x", "\x00\x02", "bin/was", "now text\n",
		"bin/new.go", "// \x00\n"+numbered(20, map[int]string{9: "hidden"}), "bin/plain", "seen\n", "apart", "#!\x00")
	for _, paths := range [][]string{nil, {"."}, {"bin"}} {
		diff := must(collect(t, r.Dir, workspace.Source{}, paths...)).Diff
		wantText(t, diff, "+steal\n", "+now text\n", "+hidden\n", "+seen\n", "Binary files a/bin/x and b/bin/x differ")
		want := 6
		if slices.Contains(paths, "bin") {
			want = 5
		}
		if got := strings.Count(diff, "diff --git "); got != want {
			t.Errorf("the diff of %q has %d files, want %d:\n%s", paths, got, want, diff)
		}
	}
}

// A wholeFileMasker hides a word only if it finds that in a file that the diff names.
type wholeFileMasker struct{}

func (wholeFileMasker) Diff(diff string, blob func(id string) string) string {
	for _, ids := range regexp.MustCompile(`(?m)^index \w+\.\.(\w+)`).FindAllStringSubmatch(diff, -1) {
		if strings.Contains(blob(ids[1]), "hunter2") {
			return strings.ReplaceAll(diff, "hunter2", "MASK")
		}
	}
	return diff
}

func TestADiffShowsUTF16AsTextAndMasksIt(t *testing.T) {
	r := committed(t, "requirements.txt", utf16("a==1\r\nb==1\r\n"), "converted", "same\n", "gone", utf16("é\n"), "image", "\xff\xfe\x00")
	r.Write("requirements.txt", utf16("a==1\r\nb==2 # hunter2\r\n"), "converted", utf16("same\n"), "image", "\xff\xfe\x00\x00\x01").Remove("gone")
	s := open(t, r.Dir)
	c := must(s.Collect(t.Context(), "run", workspace.Source{}, nil))
	w := s.Workspace("run", "", c.State, workspace.Options{})
	masked := must(w.MaskDiff(t.Context(), c.Diff, wholeFileMasker{}))
	wantText(t, masked, "-b==1\r\n+b==2 # MASK\r\n", "-same\n+\uFEFFsame\n", "-\uFEFFé\n", "Binary files a/image and b/image differ")
	wantText(t, string(must(files(t, w).ReadFile("converted"))), utf16("same\n"))
}
