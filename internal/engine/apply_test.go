package engine_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/convoke/convoke"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/tool"
)

func TestARunFollowsItsProjectToANewFolder(t *testing.T) {
	repo, state := gittest.New(t).Write("a.txt", "old"), t.TempDir()
	repo.Commit("Begin")
	in := func(dir string) *story {
		return open(t, convoke.Options{Dir: dir,
			Definitions: files(workflow("\n  - {tool: edit, with: {path: a.txt, old: old, new: new}}"))}, state)
	}
	first := in(repo.Dir)
	done := first.run("w", nil).is(journal.StatusDone).res.Run
	started, err := first.Start(t.Context(), "w", nil)
	if err != nil {
		t.Fatal(err)
	}
	renamed := filepath.Join(t.TempDir(), "renamed")
	if err := os.Rename(repo.Dir, renamed); err != nil {
		t.Skip("this system cannot move a directory that is in use")
	}

	stranger := gittest.New(t).Write("a.txt", "old")
	stranger.Commit("Another project")
	if _, err := in(stranger.Dir).Apply(t.Context(), done); err == nil || !strings.Contains(err.Error(), "If it has moved") {
		t.Errorf("applying in another project gave %v", err)
	}
	if err := os.Rename(stranger.Dir, repo.Dir); err != nil { // which takes the old path
		t.Fatal(err)
	}
	s := in(renamed)
	s.did(s.Resume(t.Context(), started)).is(journal.StatusDone)
	for _, run := range []string{done, started} {
		if _, err := s.Apply(t.Context(), run); err != nil || gittest.At(t, renamed).Read("a.txt") != "new" {
			t.Errorf("applying %s gave %v", run, err)
		}
	}
	if _, err := s.Prune(t.Context(), time.Now()); err != nil || s.recorded() != 0 {
		t.Errorf("%v, and the files of %d runs are left", err, s.recorded())
	}
}

func TestASecondApplyGoesOnFromTheFirstWhereThatIsStillOnDisk(t *testing.T) {
	repo := gittest.New(t).Write("a.txt", "1\n", "b.txt", "1\n", "c.txt", "1\n")
	repo.Commit("Begin")
	s := open(t, convoke.Options{Dir: repo.Dir, Definitions: files(workflow(`
  - {id: a, tool: write, with: {path: a.txt, content: "broken\n"}}
  - {id: b, tool: write, with: {path: b.txt, content: "2\n"}}
  - {id: c, tool: write, with: {path: c.txt, content: "2\n"}}
  - {ask: "Go on?", options: [go]}
  - {id: a2, tool: write, with: {path: a.txt, content: "1\n"}}
  - {id: b2, tool: write, with: {path: b.txt, content: "3\n"}}`))}, t.TempDir())
	apply := func(want string) {
		t.Helper()
		_, err := s.Apply(t.Context(), s.res.Run)
		if got := repo.Read("a.txt") + repo.Read("b.txt") + repo.Read("c.txt"); err != nil || got != want {
			t.Errorf("the files hold %q, %v", got, err)
		}
	}
	s.run("w", nil)
	apply("broken\n2\n2\n")
	repo.Git("checkout", "c.txt")
	s.answer("go")
	if err := s.Branch(t.Context(), s.res.Run, "aside"); err != nil {
		t.Fatal(err)
	}
	apply("1\n3\n2\n")
	apply("1\n3\n2\n")
}

func TestARunWhoseRecordedFilesAreLostDoesNoMoreWork(t *testing.T) {
	state, w := t.TempDir(), new(world)
	o := convoke.Options{Dir: gittest.New(t).Write("a.txt", "1").Dir, Tools: []tool.Tool{w.tool("pay", tool.Write)},
		Definitions: files(workflow("\n  - {tool: pay, with: {what: rent}}\n  - {tool: read, with: {path: a.txt}}"))}
	first := open(t, o, state)
	run, err := first.Start(t.Context(), "w", nil)
	if err := errors.Join(err, first.Close(), os.RemoveAll(filepath.Join(state, "convoke", "workspaces"))); err != nil {
		t.Fatal(err)
	}
	if _, err := open(t, o, state).Resume(t.Context(), run); err == nil || !strings.Contains(err.Error(), "restore the folder workspaces") {
		t.Errorf("the error is %v", err)
	}
	w.saw(t)
}
