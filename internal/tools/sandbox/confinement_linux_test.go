package sandbox_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/convoke/convoke/internal/tools/sandbox"
	"github.com/convoke/convoke/internal/tools/sandbox/sandboxtest"
)

func TestWritesStayInTheCheckoutAndPrivateDirectories(t *testing.T) {
	each(t, func(t *testing.T, r rig) {
		program := filepath.Join(r.Home, "tool/bin/greet")
		sandboxtest.Write(t, program, "#!/bin/sh\necho hello")
		r.succeeds(`greet > out && mkdir d && mv out d/ && touch "$TMPDIR/a" "$HOME/a" "$XDG_CACHE_HOME/a" && echo > /dev/stderr`)
		if got, _ := os.ReadFile(filepath.Join(r.dir, "d/out")); string(got) != "hello\n" {
			t.Errorf("the checkout holds %q", got)
		}
		r.fails("echo changed > " + program)
		r.fails("rm " + program)
		for _, dir := range []string{r.Home, r.Project, r.State, filepath.Dir(r.dir)} {
			_, _ = r.run("touch " + dir + "/stray") // it may land in a private copy
			if _, err := os.Stat(dir + "/stray"); err == nil {
				t.Errorf("wrote to %s", dir)
			}
		}
	})
}

func TestStateCredentialsAndIgnoredFilesCannotBeRead(t *testing.T) {
	for name, onPath := range map[string]func(rig) string{
		"usual PATH":           func(r rig) string { return r.Home + "/.cargo/bin:" + r.Home + "/.local/bin" },
		"home on the PATH":     func(r rig) string { return r.Home + ":" + r.Project + ":" + r.State + ":." },
		"home in a shared dir": func(r rig) string { return filepath.Dir(r.Home) },
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, r rig) {
				r.Env["PATH"] += ":" + onPath(r)
				r.Env["SOME_API_KEY"] = "made-up"
				files := strings.Fields("state/journal.db state/checkouts/other/file project/.env .ssh/id .npmrc .cargo/credentials.toml .local/share/keyrings/k")
				for _, f := range append(files, ".cargo/bin/cargo", ".local/bin/x") {
					sandboxtest.Write(t, filepath.Join(r.Home, f), "made-up")
				}
				for _, f := range files {
					r.fails("cat " + filepath.Join(r.Home, f))
				}
				r.succeeds("cat README " + r.Home + "/.cargo/bin/cargo")
				if env := r.succeeds("env"); strings.Contains(env, "made-up") {
					t.Errorf("the environment holds a key:\n%s", env)
				}
			})
		})
	}
}

func TestNoThreadOfConvokeCanBeInspected(t *testing.T) {
	each(t, func(_ *testing.T, r rig) {
		r.succeeds(fmt.Sprintf(`for f in /proc/%d/task/*/environ; do ! (: <"$f") || exit; done`, os.Getpid()))
	}, sandbox.Landlock)
}

func TestTheHostsSocketsAreOutOfReach(t *testing.T) {
	each(t, func(t *testing.T, r rig) {
		shared, err := os.MkdirTemp("", "s") // short enough for a socket, and readable in the sandbox
		if err != nil {
			t.Fatal(err)
		}
		defer os.RemoveAll(shared)
		r.Env["PATH"] += ":" + shared
		var lines []string
		for _, a := range [][2]string{{"tcp", "127.0.0.1:0"}, {"unix", shared + "/s"}, {"unix", "@" + shared}} {
			l, err := net.Listen(a[0], a[1])
			if err != nil {
				t.Fatal(err)
			}
			defer l.Close()
			lines = append(lines, `"$SELF" dial `+a[0]+" "+l.Addr().String())
		}
		for _, line := range lines {
			if out := r.fails(line); !strings.HasPrefix(out, "dial ") {
				t.Errorf("%s failed for another reason: %s", line, out)
			}
		}
	})
}

func TestOnlySetupHasTheNetworkAndItsCacheLasts(t *testing.T) {
	each(t, func(t *testing.T, r rig) {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		var out sandbox.Output
		line := sandboxtest.Self(t) + " dial tcp " + l.Addr().String() + ` && echo fetched > "$XDG_CACHE_HOME/f"`
		p, err := r.StartOnline(t.Context(), r.dir, "", sandbox.Command{Argv: []string{"sh", "-c", line}, Stdout: &out, Stderr: &out})
		if err == nil {
			err = p.Wait(t.Context())
		}
		if err != nil {
			t.Fatal(err, out.String())
		}
		r.succeeds(`grep fetched "$XDG_CACHE_HOME/f"`)
	})
}

func TestAWorkspaceHasALoopbackOfItsOwn(t *testing.T) {
	each(t, func(t *testing.T, r rig) {
		address := r.succeeds(`mkfifo up; "$SELF" listen > up & head -1 up`)
		r.succeeds(`"$SELF" dial tcp ` + address)
		other := rig{r.Machine, t, t.TempDir()}
		other.fails(`"$SELF" dial tcp ` + address)
		r.Release(checkout(r.dir))
		r.fails(`"$SELF" dial tcp ` + address)
	}, sandbox.Bubblewrap)
}

func TestRealSuitesFailBeforeAnEditAndPassAfterIt(t *testing.T) {
	if os.Getenv("CONVOKE_TEST_ALL") != "1" {
		t.Skip("builds on a cold cache with the user's toolchains; set CONVOKE_TEST_ALL=1")
	}
	for _, s := range []struct {
		line, source, failure string
		files                 map[string]string
	}{
		{"go test -mod=mod -vet=off .", "add.go", "--- FAIL: TestAdd", map[string]string{
			"go.mod":      "module add\ngo 1.24\nrequire github.com/google/uuid v1.6.0\n", // from the user's module cache
			"add.go":      "package add\nimport _ \"github.com/google/uuid\"\nfunc Add(a, b int) int { return a - b }",
			"add_test.go": "package add\nimport \"testing\"\nfunc TestAdd(t *testing.T) { t.TempDir(); if Add(2, 1) != 3 { t.Fail() } }",
		}},
		{"npm test", "add.js", "ERR_ASSERTION", map[string]string{
			"package.json": `{"scripts": {"test": "node --test"}}`,
			"add.js":       "exports.add = (a, b) => a - b",
			"add.test.js":  "require('node:test')('adds', () => require('node:assert').equal(require('./add').add(2, 1), 3))",
		}},
		{"python3 -B -m unittest", "add.py", "AssertionError", map[string]string{
			"add.py":      "def add(a, b): return a - b",
			"test_add.py": "import add, unittest\nclass T(unittest.TestCase):\n def test(self): self.assertEqual(add.add(2, 1), 3)",
		}},
		{"cargo test --lib", "src/lib.rs", "test result: FAILED", map[string]string{
			"Cargo.toml": "[package]\nname = 'add'\nversion = '0.1.0'\nedition = '2021'",
			"src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 { a - b }\n#[test] fn adds() { assert_eq!(add(2, 1), 3) }",
		}},
	} {
		program := strings.Fields(s.line)[0]
		t.Run(program, func(t *testing.T) {
			sandboxtest.Need(t, program)
			state := t.TempDir() // one build cache for both backends
			each(t, func(t *testing.T, r rig) {
				r.Sandbox = sandbox.New(sandbox.Options{StateDir: state, Backend: r.Backend()})
				defer r.Close()
				r.dir = filepath.Join(state, "checkouts", string(r.Backend()))
				for name, text := range s.files {
					r.write(name, text)
				}
				if out := r.fails(s.line); !strings.Contains(out, s.failure) {
					t.Fatalf("it failed for another reason:\n%s", out)
				}
				r.write(s.source, strings.Replace(s.files[s.source], "a - b", "a + b", 1))
				r.succeeds(s.line)
			})
		})
	}
}
