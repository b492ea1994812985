package files_test

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/tools/files"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/tool"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	m.Run()
}

const (
	secret  = "first-configured-value"
	secret2 = "second-configured-value"
	// generic is a secret only beside a name such as api_key.
	generic = "Zq8vN3xLp7Rt" + "2Wm9Kd4Hs6Yb"
)

// newMasker returns a masker whose masks are the same in every test.
func newMasker() *secrets.Masker {
	return secrets.New(secrets.Options{
		Configured: secrets.Configured([]secrets.Variable{{Name: "PASS", Value: secret}, {Name: "PASS", Value: secret2}}),
		Keys:       func() ([]secrets.Key, error) { return []secrets.Key{{}}, nil },
	})
}

var masked, masked2 = newMasker().Text(secret), newMasker().Text(secret2)

type args = map[string]any

// An agent calls the tools on one workspace.
type agent struct {
	t testing.TB
	w *workspace.Workspace
}

func newAgent(t testing.TB, r *gittest.Repo) agent {
	store, err := workspace.Open(t.TempDir(), r.Dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	state, err := store.Record(t.Context(), "run", workspace.Source{})
	if err != nil {
		t.Fatal(err)
	}
	return agent{t, store.Workspace("run", "", state, workspace.Options{})}
}

func with(t *testing.T, pairs ...string) agent { return newAgent(t, gittest.New(t).Write(pairs...)) }

// call returns the result, or the error after "error: ".
func (a agent) call(name string, in args) string {
	for _, found := range files.Tools() {
		if found.Name == name {
			m := newMasker()
			m.Text(secret + " " + secret2)
			for arg, value := range in { // as the gate does
				if !slices.Contains(found.Matches, arg) {
					in[arg] = m.RestoreValue(value)
				}
			}
			data, _ := json.Marshal(in)
			out, err := found.Run(a.t.Context(), tools.Call{Call: tool.Call{Args: data}, Workspace: a.w, Masker: m})
			if err != nil {
				return "error: " + err.Error()
			}
			return out
		}
	}
	return "no such tool"
}

func (a agent) want(name string, in args, want string) {
	a.t.Helper()
	if got := a.call(name, in); got != want {
		a.t.Errorf("%s %v = %q, want %q", name, in, got, want)
	}
}

func (a agent) refused(name string, in args, reason string) {
	a.t.Helper()
	before := a.w.State()
	if got := a.call(name, in); !strings.HasPrefix(got, "error: ") || !strings.Contains(got, reason) || a.w.State() != before {
		a.t.Errorf("%s %v = %q, want an error with %q and no change", name, in, got, reason)
	}
}

func (a agent) wantFile(name, want string) {
	a.t.Helper()
	all, err := a.w.Files(a.t.Context())
	if err != nil {
		a.t.Fatal(err)
	}
	if got, err := all.ReadFile(name); string(got) != want {
		a.t.Errorf("%s is %q (%v), want %q", name, got, err, want)
	}
}

func TestSpecsSayWhatEachToolCanDo(t *testing.T) {
	var got []string
	for _, each := range files.Tools() {
		if !json.Valid(each.Args) {
			t.Errorf("%s has the schema %s", each.Name, each.Args)
		}
		got = append(got, fmt.Sprintln(each.Name, each.Risk, each.Reach, each.Masks, each.Tags))
	}
	want := "read read tree true []\ngrep read tree true []\nglob read tree true []\nwrite write edit false [local_file_write]\n" +
		"edit write edit false [local_file_write]\ndiff read tree true []\ncommit write edit false []\n"
	if got := strings.Join(got, ""); got != want {
		t.Errorf("the tools are\n%s", got)
	}
}

func TestReadingAndSearching(t *testing.T) {
	a := with(t, "a.go", "\uFEFFone\r\ntwo\r\nthree", "d/b.go", "two\n", "d/[id].ts", "x\n", "empty", "", "image", "\x00two")
	a.want("read", args{"path": "./a.go"}, "1\tone\n2\ttwo\n3\tthree\n")
	a.want("read", args{"path": "a.go", "offset": 2, "limit": 1}, "2\ttwo\n[lines 2 to 2 of 3: call again with offset 3 for more]\n")
	a.want("read", args{"path": "."}, "a.go\nd/\nempty\nimage\n")
	a.want("read", args{"path": "empty"}, "[empty]\n")
	a.refused("read", args{"path": "a.go", "offset": 9}, "there are 3 lines")
	a.refused("read", args{"path": "image"}, "binary")
	a.refused("read", args{"path": "nope"}, "glob")

	a.want("grep", args{"pattern": "^two$"}, "a.go:2:two\nd/b.go:1:two\n")
	a.want("grep", args{"pattern": "(?i)TWO", "path": "d/"}, "d/b.go:1:two\n")
	a.want("grep", args{"pattern": "two", "path": "b.*"}, "d/b.go:1:two\n")
	a.want("grep", args{"pattern": "x", "path": "d/[id].ts"}, "d/[id].ts:1:x\n")
	a.want("grep", args{"pattern": "four"}, "No matches.\n")
	a.refused("grep", args{"pattern": "f("}, "backslash")
	a.refused("grep", args{"pattern": "x", "path": "nope"}, "does not exist")

	a.want("glob", args{"pattern": "**/*.go"}, "a.go\nd/b.go\n")
	a.want("glob", args{"pattern": "./d/*.{go,ts}"}, "d/[id].ts\nd/b.go\n")
	a.refused("glob", args{"pattern": "[a"}, "not a valid glob")
}

func TestLongResultsAreCutWithTheWayToTheRest(t *testing.T) {
	a := with(t, "long", strings.Repeat("a line of text\n", 9000), "wide", strings.Repeat("한", 1<<20)+"end")
	a.call("write", args{"path": "new", "content": strings.Repeat("added\n", 9000)})
	for _, c := range []struct {
		tool string
		args args
		mark string
	}{
		{"read", args{"path": "long"}, "of 9000: call again with offset"},
		{"read", args{"path": "wide"}, "한 [cut: read this line with column 1999 for more]"},
		{"read", args{"path": "wide", "column": 3<<20 - 1}, "1\t한end\n"},
		{"grep", args{"pattern": "line"}, "[cut: narrow the pattern"},
		{"grep", args{"pattern": "end"}, "한end [cut: from column"},
		{"diff", args{}, "call again with offset"},
	} {
		got := a.call(c.tool, c.args)
		if len(got) > 25_000 || !strings.Contains(got, c.mark) || strings.ContainsRune(got, utf8.RuneError) {
			t.Errorf("%s %v gave %d bytes, ending in %q", c.tool, c.args, len(got), got[max(len(got)-100, 0):])
		}
	}
}

func TestAFilePastALimitIsNamedAndNeverPassedOver(t *testing.T) {
	line := strings.Repeat(" ", 1023) + "\n"
	a := with(t, "at", strings.Repeat(line, 16<<10), "past", strings.Repeat(line, 16<<10)+"x")
	a.want("read", args{"path": "at", "offset": 16 << 10}, "16384\t"+line)
	a.refused("read", args{"path": "past", "limit": 1}, "past has 16777217 bytes, and read takes at most 16 MiB")
	a.want("grep", args{"pattern": "x"}, "No matches.\n[2 files were not searched, such as at, which is past 8 MiB]\n")
}

func TestASearchThatFindsNothingNamesASubmodule(t *testing.T) {
	r := gittest.New(t).Write("a", "1")
	r.Git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+",lib")
	if err := os.Mkdir(r.Path("lib"), 0o777); err != nil {
		t.Fatal(err)
	}
	a := newAgent(t, r)
	const unseen = "The files of a submodule, such as lib, are not in the workspace."
	a.want("grep", args{"pattern": "x"}, "No matches. "+unseen+"\n")
	a.want("grep", args{"pattern": "x", "path": "lib"}, "No matches. "+unseen+"\n")
	a.want("glob", args{"pattern": "**/*.c"}, "No file matches. Only ** crosses directories, as in **/*.go. "+unseen)
}

func TestGrepSearchesAFileWhoseNameIsNotUTF8(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems refuse such a name")
	}
	with(t, "caf\xe9/men\xfc.txt", "soup").want("grep", args{"pattern": "soup"}, "caf�/men�.txt:1:soup\n")
}

func TestNoToolFollowsAPathOut(t *testing.T) {
	outside := gittest.At(t, t.TempDir()).Write("file", "outside")
	a := newAgent(t, gittest.New(t).Link("out", outside.Dir).Link("dangling", "nothing"))
	for _, path := range []string{"out/file", "dangling", "../file", outside.Path("file"), ".git/config", "x/../.git/HEAD"} {
		a.refused("read", args{"path": path}, "")
		a.refused("grep", args{"path": path, "pattern": "."}, "")
		a.refused("write", args{"path": path, "content": "x"}, "")
		a.refused("edit", args{"path": path, "old": "outside", "new": "x"}, "")
	}
	a.refused("glob", args{"pattern": "../*"}, "outside")
	a.refused("diff", args{"path": "../x"}, "outside")
	a.want("grep", args{"pattern": "outside"}, "No matches.\n")
	a.want("glob", args{"pattern": "**"}, "dangling\nout\n")
}

func TestAnEditCannotTakeASecretsNameAwayOnceTheRunKnowsItsValue(t *testing.T) {
	a := with(t, "db.conf", "password=Zq7vN2xK9pL4wR8t\n", "notes", "Use Zq7vN2xK9pL4wR8t today.\nBye.\n")
	a.call("read", args{"path": "db.conf"})
	a.refused("edit", args{"path": "db.conf", "old": "password=", "new": "login="}, "secret")
	a.call("edit", args{"path": "notes", "old": "Bye", "new": "Farewell"})
}

func TestNoSliceOfAFileShowsPartOfASecret(t *testing.T) {
	body := strings.Repeat("MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj\n", 12)
	a := with(t, "key.txt", "For tests:\n-----BEGIN PRIVATE"+" KEY-----\n"+body+"-----END PRIVATE KEY-----\n1\n2\n")
	if err := a.w.WriteFile(t.Context(), "key.txt", []byte("For tests:\n-----BEGIN PRIVATE"+" KEY-----\n"+body+"-----END PRIVATE KEY-----\nchanged\n2\n")); err != nil {
		t.Fatal(err)
	}
	for _, got := range []string{a.call("read", args{"path": "key.txt", "offset": 5, "limit": 1}), a.call("diff", args{})} {
		if strings.Contains(got, "MIIE") || !secrets.HasMask(got) {
			t.Errorf("a part of the key shows in %s", got)
		}
	}
	if got := a.call("diff", args{}); !strings.Contains(got, "\n-1\n+changed\n 2\n") {
		t.Errorf("the masked diff is %s", got)
	}
	a.want("grep", args{"pattern": "MIIE"}, "No matches.\n")
}

func TestTheDiffOfAFileThatWasUTF16ShowsNoSecret(t *testing.T) {
	a := with(t, "f", "\xff\xfe"+strings.Join(strings.Split("k = "+secret+"\n", ""), "\x00")+"\x00")
	if err := a.w.WriteFile(t.Context(), "f", []byte("k = "+secret+"\n")); err != nil {
		t.Fatal(err)
	}
	if got := strings.ReplaceAll(a.call("diff", args{}), "\x00", ""); strings.Contains(got, secret) || !strings.Contains(got, "+k = "+masked) {
		t.Errorf("the diff is %q", got)
	}
}

func TestEditKeepsTheFilesForm(t *testing.T) {
	for _, c := range []struct{ file, old, new, want string }{
		{"a\nb\nc\n", "b\n", "", "a\nc\n"},
		{"a\nb", "b", "b\nc", "a\nb\nc"},
		{"a\nb\n", "a\nb\n", "", ""},
		{"a\nb\n", "a\n", "a", "ab\n"},
		{"", "", "x", "x"},
		{"\uFEFFa\r\nb\r\n", "a\nb", "x\ny\nz", "\uFEFFx\r\ny\r\nz\r\n"},
		{"a\r\nb\r\n", "a\r\n", "a\r\nx\r\n", "a\r\nx\r\nb\r\n"},
		{"a\r\nb\nc\r\n", "b", "x", "a\r\nx\nc\r\n"},
		{"a\nb\r\nc\n", "a\nb\nc", "A\nb\nC", "A\nb\r\nC\n"},
		{"1\r\n2,'x\ny'\r\n3\r\n", "1\n2,'x\ny'\n3", "0\n9\n2,'x\ny'\n4", "0\r\n9\r\n2,'x\ny'\r\n4\r\n"},
		{"a\r\nb\nc\n", "a\nb\nc\n", "x\ny\nz\n", "x\ny\nz\n"},
		{"caf\xe9\nb\n", "b", "x", "caf\xe9\nx\n"},
		{"k = " + secret + "\nb\n", "b\n", "x\n", "k = " + secret + "\nx\n"},
		{"k = " + secret + "\nb\n", "k = " + masked + "\nb", "k = " + masked + "\nx", "k = " + secret + "\nx\n"},
		{"k = " + secret + "\n", masked, "env(K)", "k = env(K)\n"},
		{"x\n" + secret + "\n" + secret2 + "\n", "x\n" + masked + "\n", "x\n", "x\n" + secret2 + "\n"},
		{secret + "\n" + secret2 + "\nx\n", masked2 + "\nx", "x", secret + "\nx\n"},
		{"docs show " + masked + "\n", "docs", "pages", "pages show " + masked + "\n"},
		{"k = " + secret + "\n", "k = ", "key = ", "key = " + secret + "\n"},
		{"k = " + secret + " # old\n", "k = " + masked, "j = 1\nk = " + masked, "j = 1\nk = " + secret + " # old\n"},
	} {
		a := with(t, "f", c.file)
		if got := a.call("edit", args{"path": "f", "old": c.old, "new": c.new}); !strings.HasPrefix(got, "Edited f") {
			t.Errorf("editing %q: %s", c.file, got)
		}
		a.wantFile("f", c.want)
	}
}

func TestWriteKeepsTheFilesForm(t *testing.T) {
	r := gittest.New(t).Write("f", "\uFEFFa\r\n")
	if err := os.Chmod(r.Path("f"), 0o755); err != nil {
		t.Fatal(err)
	}
	a := newAgent(t, r)
	a.call("write", args{"path": "f", "content": "b\nc\n"})
	a.wantFile("f", "\uFEFFb\r\nc\r\n")
	if got := a.call("diff", args{}); strings.Contains(got, "new mode") || !strings.Contains(got, "+c") {
		t.Errorf("the diff is %s", got)
	}
	a.refused("commit", args{"message": " "}, "message")
	a.want("commit", args{"message": "Change f"}, "Committed.")
	a.want("commit", args{"message": "Again"}, "Nothing to commit.")
	a.want("diff", args{}, "No changes.")
}

func TestEditsCannotLoseGuessOrUncoverASecret(t *testing.T) {
	a := with(t, "f", "k = "+secret+"\naaa\n", "g", "api_key =\n  \""+generic+"\"\n")
	for _, empty := range []string{"[masked:configured-secret]", "[masked:configured-secret:0123abcd]", "[masked:email]"} {
		a.refused("write", args{"path": "f", "content": "k = " + empty + "\n"}, "holds a mask")
		a.refused("write", args{"path": "copy", "content": "k = " + empty + "\n"}, "holds a mask")
		a.refused("edit", args{"path": "f", "old": "k = ", "new": "key = " + empty}, "holds a mask")
	}
	// An edit inside a mask cannot turn it into that of a secret from elsewhere.
	a.refused("edit", args{"path": "f", "old": masked[len(masked)-9:], "new": masked2[len(masked2)-9:]}, "holds a mask")
	a.refused("edit", args{"path": "f", "old": "aa", "new": "b"}, "more than once")
	for _, guess := range []string{"k = f", "k = x", secret} {
		a.refused("edit", args{"path": "f", "old": guess, "new": "y"}, "not found")
	}
	if got := a.call("read", args{"path": "g"}); !secrets.HasMask(got) {
		t.Fatalf("g has no secret: %s", got)
	}
	a.refused("edit", args{"path": "g", "old": "api_key", "new": "colour"}, "hidden")
}

// BenchmarkGrep searches 1,000 files of 2 KB, each of which is masked first.
func BenchmarkGrep(b *testing.B) {
	r := gittest.New(b)
	for i := range 1000 {
		r.Write(fmt.Sprintf("pkg%d/file%d.go", i/100, i), strings.Repeat(fmt.Sprintf("\tresult, err := compute(ctx, input%04d)\n", i), 50))
	}
	a := newAgent(b, r)
	for b.Loop() {
		a.want("grep", args{"pattern": `func \w+`}, "No matches.\n")
	}
}
