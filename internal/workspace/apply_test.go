package workspace_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/internal/workspace"
)

func TestApplyMergesIntoTheWorkingTreeAsItIsNow(t *testing.T) {
	needUnix(t)
	r := committed(t, "a", numbered(20, nil), "d/gone", "x", "private", "1", ".gitignore", "*.log\n")
	s, w, start := begin(t, r)
	put(t, w, "a", numbered(20, map[int]string{1: "run"}), "private", "2", "new.log", "written on purpose")
	command(t, w, func(c *gittest.Repo) { c.Remove("d") })
	r.Write("a", numbered(20, map[int]string{20: "user"}), "mine", "m").Git("add", "mine")
	check(os.Chmod(r.Path("private"), 0o600))
	before := gitDir(r)

	wantList(t, must(s.Apply(t.Context(), start, start, w.State())), "a", "d/gone", "new.log", "private")
	wantList(t, must(s.Apply(t.Context(), start, start, w.State())))
	wantFiles(t, os.DirFS(r.Dir), "a", numbered(20, map[int]string{1: "run", 20: "user"}), "private", "2",
		"new.log", "written on purpose", "mine", "m", ".gitignore", "*.log\n")
	if mode := must(os.Stat(r.Path("private"))).Mode(); mode != 0o600 {
		t.Errorf("a private file has the mode %v", mode)
	}
	if !maps.Equal(before, gitDir(r)) {
		t.Error("the user's .git changed")
	}
}

func TestApplyKeepsTheUsersLineEndings(t *testing.T) {
	r := gittest.New(t)
	r.Git("config", "core.autocrlf", "true")
	r.Write("a", "1\r\n2\r\n").Commit("first")
	s, w, start := begin(t, r)
	put(t, w, "a", "1\n3\n")
	must(s.Apply(t.Context(), start, start, w.State()))
	wantFiles(t, os.DirFS(r.Dir), "a", "1\r\n3\r\n")
}

func TestApplyKeepsMixedLineEndingsThatGitConverts(t *testing.T) {
	for before, want := range map[string]string{"a\nb\r\nc\r\nd\ne\n": "a\nB\nc\r\nd\ne\n", "a\r\nb\r\nc\nd\r\ne\r\n": "a\r\nB\r\nc\nd\r\ne\r\n"} {
		r := committed(t, ".gitattributes", "* text=auto\n", "f", before)
		s, w, start := begin(t, r)
		put(t, w, "f", "a\nB\nc\nd\ne\n")
		must(s.Apply(t.Context(), start, start, w.State()))
		if got := r.Read("f"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAConflictChangesNothing(t *testing.T) {
	outside := t.TempDir()
	for name, user := range map[string]func(*gittest.Repo){
		"edited":    func(r *gittest.Repo) { r.Write("edited", "user\n") },
		"deleted":   func(r *gittest.Repo) { r.Remove("deleted") },
		"ignored":   func(r *gittest.Repo) { r.Write("ignored", "the user's secret") },
		"dir":       func(r *gittest.Repo) { r.Write("dir/ignored", "x") },
		"link/file": func(r *gittest.Repo) { r.Link("link", outside) },
		"file/x":    func(r *gittest.Repo) { r.Write("file", "x") },
	} {
		r := committed(t, "a", "1", "edited", "0\n", "deleted", "0\n", ".gitignore", "ignored\nlink\n")
		s, w, start := begin(t, r)
		put(t, w, "a", "2", name, "run\n")
		user(r)
		before := contents(os.DirFS(r.Dir))
		_, err := s.Apply(t.Context(), start, start, w.State())
		conflict, ok := errors.AsType[*workspace.ConflictError](err)
		if !ok {
			t.Fatalf("%s: %v", name, err)
		}
		wantList(t, conflict.Paths, name)
		if !maps.Equal(before, contents(os.DirFS(r.Dir))) {
			t.Errorf("%s: files changed", name)
		}
	}
	wantFiles(t, os.DirFS(outside))
}

func TestASaveDuringApplyTakesBackTheOtherEdits(t *testing.T) {
	needUnix(t)
	r := committed(t, "a", "1", "gone", "1", "z", "1\n", ".gitattributes", "z filter=editor\n")
	s, w, start := begin(t, r)
	command(t, w, func(c *gittest.Repo) { c.Write("a", "2", "gone2/new", "2", "z", "2\n").Remove("gone") })
	r.Git("config", "filter.editor.smudge", "echo saved >> z; cat") // It runs after the merge, and before any move.
	_, err := s.Apply(t.Context(), start, start, w.State())
	wantError(t, err, "nothing was applied", `"z"`)
	wantFiles(t, os.DirFS(r.Dir), "a", "1", "gone", "1", "z", "1\nsaved\n", ".gitattributes", "z filter=editor\n")
}

const applyJob = "CONVOKE_TEST_APPLY"

type job struct {
	State, Project string
	Start, End     workspace.State
}

func applyAsChild(text string) {
	var j job
	check(json.Unmarshal([]byte(text), &j))
	must(must(workspace.Open(j.State, j.Project)).Apply(context.Background(), j.Start, j.Start, j.End))
}

// killWhen applies in another process, and kills that as soon as it sees the moment.
func killWhen(j job, moment func() bool) {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(os.Environ(), applyJob+"="+string(must(json.Marshal(j))))
	out := must(cmd.StdoutPipe())
	check(cmd.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		bufio.NewScanner(out).Scan()
	}()
	for waiting := true; waiting && !moment(); runtime.Gosched() {
		select {
		case <-ended:
			waiting = false
		default:
		}
	}
	_ = cmd.Process.Kill()
	<-ended
	_ = cmd.Wait()
}

func TestApplyAfterAKillGivesTheWholeResult(t *testing.T) {
	const count = 40
	r, state := gittest.New(t), t.TempDir()
	name := func(i int) string { return fmt.Sprintf("d%d/f%02d", i/10, i) }
	for i := range count {
		r.Write(name(i), numbered(20, nil))
	}
	r.Write("swap", "a file", "old/gone", "x").Commit("first")
	s := openAt(t, state, r.Dir)
	start := must(s.Record(t.Context(), "run", workspace.Source{}))
	w := s.Workspace("run", "", start, workspace.Options{})
	command(t, w, func(c *gittest.Repo) {
		for i := range count {
			c.Write(name(i), "run\n"+numbered(20, nil))
		}
		c.Remove("swap").Remove("old").Write("swap/x", "a directory")
	})
	exists := func(name string) bool { _, err := os.Lstat(r.Path(name)); return err == nil }
	applied := func(i int) bool { return strings.HasPrefix(r.Read(name(i)), "run") }
	moments := []func() bool{
		func() bool { // Git is writing, and will outlive the kill.
			return len(must(fs.Glob(os.DirFS(state), "workspaces/*/scratch/*/files/d0"))) > 0
		},
		func() bool { return exists(".convoke-apply/old/d3") },
		func() bool { return !exists("old/gone") },
		func() bool { return applied(0) },
		func() bool { return applied(count / 3) },
		func() bool { return applied(count - 1) },
	}
	halfway := 0
	for trial, moment := range moments {
		r.Git("clean", "-dfxq")
		r.Git("restore", ".")
		want := contents(files(t, w))
		for i := 0; i < count; i += 7 {
			line := fmt.Sprintf("user %d\n", trial)
			r.Write(name(i), numbered(20, nil)+line)
			want[name(i)] += line
		}
		before := contents(os.DirFS(r.Dir))
		killWhen(job{state, r.Dir, start, w.State()}, moment)
		for i := range count {
			if got := r.Read(name(i)); got != before[name(i)] && got != want[name(i)] {
				t.Fatalf("trial %d: after the kill %s is %q", trial, name(i), got)
			}
		}
		if !exists("old/gone") && !exists("swap/x") {
			halfway++
		}
		r.Write(name(1), r.Read(name(1))+"after the crash\n")
		want[name(1)] += "after the crash\n"
		must(s.Apply(t.Context(), start, start, w.State()))
		if got := contents(os.DirFS(r.Dir)); !maps.Equal(got, want) || exists("old") {
			t.Fatalf("trial %d: the files are %q", trial, got)
		}
	}
	t.Logf("%d of %d kills left the edits half applied", halfway, len(moments))
}

func TestBranchHoldsTheRunsCommits(t *testing.T) {
	r := committed(t, "a", "1")
	s, w, start := begin(t, r.Write("a", "uncommitted"))
	put(t, w, "b", "2")
	check(w.Commit(t.Context(), "Add b"))
	put(t, w, "c", "3")
	status := r.Git("status", "--porcelain", "--branch")
	check(s.Branch(t.Context(), start, w.State(), "result"))
	wantText(t, r.Git("log", "--format=%an: %s", "result"),
		"Test: Apply the run's edits\nTest: Add b\nTest: Record the files that the run started from\nTest: first")
	wantText(t, r.Git("rev-parse", "result^{tree}"), w.State().Tree)
	wantList(t, []string{r.Git("status", "--porcelain", "--branch")}, status)
	r.Git("fsck", "--strict")
	wantError(t, s.Branch(t.Context(), start, w.State(), "result"), "exists")
	for _, name := range []string{"", "-x", "a..b", "HEAD", "@{-1}"} {
		wantError(t, s.Branch(t.Context(), start, w.State(), name), "not a valid branch name")
	}
}

func TestBranchOfAFixFollowsTheReviewedCommits(t *testing.T) {
	r := committed(t, "a", "1")
	r.Git("switch", "--quiet", "--create", "topic")
	head := r.Write("a", "2").Commit("topic")
	s := open(t, r.Dir)
	start := must(s.Collect(t.Context(), "run", workspace.Source{Base: "main"}, nil)).State
	w := s.Workspace("run", "", start, workspace.Options{})
	put(t, w, "a", "fixed")
	check(s.Branch(t.Context(), start, w.State(), "fix"))
	wantText(t, r.Git("rev-parse", "fix^"), head)
}

func TestABinaryFileIsNeverReplacedByTheNoteOfAConflict(t *testing.T) {
	r := committed(t, "db", "\x00old")
	s, w, start := begin(t, r)
	other := w.Fork("other")
	put(t, w, "db", "\x00left")
	put(t, other, "db", "\x00right")
	must(w.Merge(t.Context(), start, other.State()))
	_, err := s.Apply(t.Context(), start, start, w.State())
	wantError(t, err, "disagree about db")
	wantText(t, r.Read("db"), "\x00old")
}

func TestALaterApplyRefusesAFileOfWhichItCannotTellWhatWasApplied(t *testing.T) {
	r := committed(t, "f", "1\n2\n3\n")
	s, w, start := begin(t, r)
	put(t, w, "f", "1\nrun\n3\n")
	between := w.State()
	put(t, w, "g", "more")
	r.Write("f", "1\n2\nuser\n")
	_, err := s.Apply(t.Context(), start, between, w.State())
	wantError(t, err, "conflict")
}

func TestALaterApplyRepeatsNoLineThatTheUserHasMoved(t *testing.T) {
	r := committed(t, "f", "1\n2\n3\n4\n")
	s, w, start := begin(t, r)
	put(t, w, "f", "1\nnew\n2\n3\n4\n")
	between := w.State()
	put(t, w, "g", "more")
	r.Write("f", "1\n2\n3\n4\nnew\n")
	must(s.Apply(t.Context(), start, between, w.State()))
	wantText(t, r.Read("f")+r.Read("g"), "1\n2\n3\n4\nnew\nmore")
}

func TestApplyDoesNotHalfMoveAFileThatASparseCheckoutLeavesOut(t *testing.T) {
	r := committed(t, "in/a", "1", "out/b", "1")
	r.Git("sparse-checkout", "set", "--cone", "in")
	s, w, start := begin(t, r)
	command(t, w, func(c *gittest.Repo) { c.Remove("out/b").Write("in/b", "1") })

	_, err := s.Apply(t.Context(), start, start, w.State())
	wantError(t, err, "out/b", "git sparse-checkout add", "--branch")
	if strings.Contains(err.Error(), "your own edits") {
		t.Errorf("the user has made no edit, and the error is: %v", err)
	}
	wantFiles(t, os.DirFS(r.Dir), "in/a", "1")

	r.Git("sparse-checkout", "add", "out")
	wantList(t, must(s.Apply(t.Context(), start, start, w.State())), "in/b", "out/b")
}

func TestApplyCanBeRepeatedAfterItDeletedASkipWorktreeFile(t *testing.T) {
	r := committed(t, "a", "1", "b", "1")
	r.Git("update-index", "--skip-worktree", "b")
	s, w, start := begin(t, r)
	command(t, w, func(c *gittest.Repo) { c.Remove("b") })
	wantList(t, must(s.Apply(t.Context(), start, start, w.State())), "b")
	wantList(t, must(s.Apply(t.Context(), start, start, w.State())))
}
