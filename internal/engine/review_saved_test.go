package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/convoke/convoke"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/testkit/gittest"
)

func TestASavedDiffFitsTheFilesThatItWasMadeFromAndIsMaskedAsTheyAre(t *testing.T) {
	const password = "Hq7vN2xK9pL4wR8t"
	const before = "- name: DB_PASSWORD\n  value: " + password + "\n- name: A\n  value: b\n- name: C\n"
	for _, form := range []string{"--patch", "--color", "--no-prefix", "-U0", "--binary"} {
		t.Run(form, func(t *testing.T) {
			repo := committed(t, "k8s/app.yaml", before, "logo.png", "\x00a", "gone.py", "x = 1\n")
			repo.Write("k8s/app.yaml", strings.Replace(before, "name: C", "name: D", 1), "logo.png", "\x00b", "new.py", "y = 1\n")
			repo.Remove("gone.py").Commit("Change")
			saved := convoke.Review{Diff: new(repo.Git("diff", form, "HEAD~") + "\n")}
			s, _ := convene(t, repo, nil)
			for _, files := range []string{"HEAD", "HEAD~"} {
				repo.Git("reset", "--hard", files)
				got := s.review(saved).verdict(review.Pass)
				if len(got.Reviewed) != 3 || strings.Contains(fmt.Sprint(got.Notes), "does not fit") {
					t.Errorf("at %s it reviews %v, with the notes %q", files, got.Reviewed, got.Notes)
				}
				if strings.Contains(*got.Diff, password) {
					t.Errorf("at %s the diff is %s", files, *got.Diff)
				}
			}
		})
	}
}

func TestTheCopyThatASavedDiffLeavesIsWhatItsCommitsLeft(t *testing.T) {
	const code = "def f():\n    pass\ndef g():\n    pass\n"
	for name, change := range map[string]func(*gittest.Repo){
		"the last lines deleted":    func(r *gittest.Repo) { r.Write("a.py", "def f():\n    pass\n") },
		"one of two copies deleted": func(r *gittest.Repo) { r.Write("a.py", strings.Replace(code, "    pass\n", "", 1)) },
		"lines added":               func(r *gittest.Repo) { r.Write("a.py", code+"x = 1\n") },
		"other line ends":           func(r *gittest.Repo) { r.Write("a.py", strings.ReplaceAll(code, "\n", "\r\n")) },
		"no final newline":          func(r *gittest.Repo) { r.Write("a.py", strings.TrimSpace(code)) },
		"a final newline":           func(r *gittest.Repo) { r.Write("bare.py", "x = 1\n") },
		"another link":              func(r *gittest.Repo) { r.Remove("link").Link("link", "other") },
		"edited, then renamed": func(r *gittest.Repo) {
			r.Write("a.py", code+"x = 1\n").Commit("Edit")
			r.Git("mv", "a.py", "b.py")
		},
		"added, then deleted": func(r *gittest.Repo) {
			r.Write("b.py", "y = 1\n").Commit("Add")
			r.Remove("b.py").Write("c.py", "z = 1\n")
		},
	} {
		t.Run(name, func(t *testing.T) {
			repo := gittest.New(t).Write("a.py", code, "bare.py", "x = 1").Link("link", "a.py")
			repo.Commit("Start")
			base := repo.Git("rev-parse", "HEAD")
			change(repo)
			repo.Commit("Change")
			head := repo.Git("rev-parse", "HEAD")
			s, _ := convene(t, repo, nil)
			for _, context := range []string{"-U3", "-U0"} {
				for _, files := range []string{head, base} {
					repo.Git("reset", "--hard", files)
					s.review(convoke.Review{Diff: new(repo.Git("format-patch", "--stdout", context, base+".."+head) + "\n")})
					if got := s.res.Workspace.Tree; got != repo.Git("rev-parse", head+"^{tree}") {
						t.Errorf("with %s, and the change applied: %t, the files are %s", context, files == head, got)
					}
				}
			}
		})
	}
}

func TestAHunkWithNoContextDoesNotFitAnotherFile(t *testing.T) {
	repo := committed(t, "m.py", "a\nb\n").Write("m.py", "a\nb\nc\n")
	saved := convoke.Review{Diff: new(repo.Git("diff", "-U0") + "\n")}
	s, _ := convene(t, repo.Write("m.py", "x\ny\nz\n"), nil)
	if got := s.review(saved).verdict(review.Pass); !strings.Contains(fmt.Sprint(got.Notes), "does not fit") {
		t.Errorf("the notes are %q", got.Notes)
	}
}

func TestADiffAgainstABackupCopyFitsItsFile(t *testing.T) {
	s, _ := convene(t, committed(t, "src/a.py", "x = 1\n"), nil)
	const diff = "--- src/a.py.orig\n+++ src/a.py\n@@ -1 +1 @@\n-x = 1\n+x = 2\n--- /dev/null\n+++ src/b.py\n@@ -0,0 +1 @@\n+y = 1\n"
	if got := s.review(convoke.Review{Diff: new(diff)}).verdict(review.Pass); strings.Contains(fmt.Sprint(got.Notes), "does not fit") {
		t.Errorf("the notes are %q", got.Notes)
	}
}

func TestASavedDiffCannotHideALineByNamingABinaryFile(t *testing.T) {
	repo := committed(t, "a.py", "check()\nrun()\n", "logo.png", "\x00a")
	diff := "diff --git a/a.py b/a.py\nindex " + repo.Git("rev-parse", "HEAD:logo.png") + "..1234567 100644\n" +
		"--- a/a.py\n+++ b/a.py\n@@ -1,2 +1 @@\n-check()\n run()\n"
	s, _ := convene(t, repo, nil)
	if got := s.review(convoke.Review{Diff: &diff}).verdict(review.Pass); *got.Diff != diff {
		t.Errorf("the diff is %s", *got.Diff)
	}
}
