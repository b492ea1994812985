package workspace_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/internal/workspace"
)

const privateKey = "-----BEGIN OPENSSH PRIVATE" + " KEY-----\nabc\n"

func TestUntrackedCredentialsAreNeitherRecordedNorCommitted(t *testing.T) {
	credentials := []string{
		".env", "A=1", "api/.env.local", "A=1", "prod.env", "A=1", "deploy", privateKey, "tls.pem", "certificate\n" + privateKey,
		".npmrc", "//host/:_authToken=1", ".aws/credentials", "[default]", "store.p12", "\x00",
	}
	others := []string{
		".env.example", "A=", ".env.js", "code", "ca.pem", "certificate", "web/.npmrc", "fund=false",
		"key_test.go", "const key = `" + privateKey, "workflows/secrets.yml", "on: push",
	}
	_, plain, _ := begin(t, gittest.At(t, t.TempDir()).Write(credentials...).Write(others...))
	wantFiles(t, files(t, plain), others...)

	r := committed(t, "test.env", "tracked").Write(credentials...).Write(others...).Write("staged.env", "A=1")
	r.Git("add", "staged.env")
	s, w, start := begin(t, r)
	wantFiles(t, files(t, w), append(others, "test.env", "tracked", "staged.env", "A=1")...)
	put(t, w, "b", "2")
	check(w.Commit(t.Context(), "Add b"))
	put(t, w, "c", "3")
	check(s.Branch(t.Context(), start, w.State(), "result"))
	wantList(t, strings.Fields(r.Git("log", "--format=", "--name-only", "result")),
		"c", "b", ".env.example", ".env.js", "ca.pem", "key_test.go", "web/.npmrc", "workflows/secrets.yml", "test.env")

	put(t, w, ".env", "A=2")
	_, err := s.Apply(t.Context(), start, start, w.State())
	wantError(t, err, "nothing was applied", ".env")
}

func TestABranchHasNoCommitForStagedCredentialsAlone(t *testing.T) {
	r := committed(t, "a", "1").Write(".env", "A=1")
	r.Git("add", ".env")
	s, w, start := begin(t, r)
	put(t, w, "a", "2")
	check(s.Branch(t.Context(), start, w.State(), "result"))
	wantList(t, strings.Split(r.Git("log", "--format=%s", "result"), "\n"), "Apply the run's edits", "first")
}

func TestARepositoryInsideTheProjectIsLeftOut(t *testing.T) {
	r := committed(t, "a", "1")
	r.Git("init", "--quiet", "scratch")
	r.Git("clone", "--quiet", ".", "deep/clone")
	_, w, _ := begin(t, r.Write("scratch/b", "2", "deep/c", "3"))
	wantFiles(t, files(t, w), "a", "1", "deep/c", "3")
}

func TestAFileThatVanishesIsPassedOver(t *testing.T) {
	needUnix(t)
	// Git runs the filter after it has listed the files, and before it reads the later ones.
	r := committed(t, ".gitattributes", "a filter=tracked\nm filter=untracked\n", "a", "1", "b", "1")
	r.Git("config", "filter.tracked.clean", "rm -f b; cat")
	r.Git("config", "filter.untracked.clean", "rm -rf n tmp; cat")
	_, w, _ := begin(t, r.Write("a", "22", "b", "22", "m", "2", "n", "2", "tmp/x", "2").Write(".gitignore", ".git*"))
	wantFiles(t, files(t, w), ".gitattributes", "a filter=tracked\nm filter=untracked\n", "a", "22", "m", "2")
}

func TestTheVariablesOfAHookCountOnlyForTheirOwnRepository(t *testing.T) {
	main := committed(t, "top", "1\n", "sub/a", "1\n")
	dir := filepath.Join(t.TempDir(), "linked")
	main.Git("worktree", "add", "--quiet", "--detach", dir)
	linked := gittest.At(t, dir).Write("sub/a", "2\n")
	linked.Git("add", ".")
	other := committed(t, "b", "1\n").Write("b", "2\n")
	other.Git("add", ".")
	gitDir := linked.Git("rev-parse", "--absolute-git-dir")
	check(os.Rename(gitDir+"/index", gitDir+"/next-index"))

	t.Chdir(linked.Dir)
	t.Setenv("GIT_DIR", gitDir)
	t.Setenv("GIT_INDEX_FILE", gitDir+"/next-index")
	for _, workTree := range []string{"", "."} {
		if workTree != "" {
			t.Setenv("GIT_WORK_TREE", workTree)
		}
		for dir, want := range map[string]string{linked.Dir: "sub/a", linked.Path("sub"): "sub/a", other.Dir: "b"} {
			for _, staged := range []bool{true, false} {
				diff := must(collect(t, dir, workspace.Source{Staged: staged})).Diff
				if strings.Count(diff, "diff --git") != 1 || !strings.Contains(diff, "+++ b/"+want+"\n@@ -1 +1 @@") {
					t.Errorf("in %s, with GIT_WORK_TREE=%s, the diff is\n%s", dir, workTree, diff)
				}
			}
		}
	}
}
