package files_test

import (
	"strings"
	"testing"

	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/tools/files"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/tool"
)

func TestAFileInUTF16IsReadAndKeepsItsEncoding(t *testing.T) {
	for _, mark := range []string{"\xff\xfe", "\xfe\xff"} {
		saved := func(s string) string { return string(text.EncodeLike([]byte(mark), s)) }
		a := with(t, "f", saved("한\r\nk = "+secret+"\r\n"), "cut", saved("a")+"b")
		if got := a.call("read", args{"path": "f"}); !strings.HasPrefix(got, "1\t한\n2\tk = [masked:") {
			t.Errorf("read gave %q", got)
		}
		a.want("grep", args{"pattern": "^한$"}, "f:1:한\n")
		a.want("edit", args{"path": "f", "old": "한", "new": "é\n😀"}, "Edited f at line 1.")
		a.wantFile("f", saved("é\r\n😀\r\nk = "+secret+"\r\n"))
		a.want("write", args{"path": "f", "content": "b\n"}, "Wrote f (8 bytes).")
		a.wantFile("f", saved("b\r\n"))
		a.refused("edit", args{"path": "cut", "old": "a", "new": "b"}, "cut is a binary file")
	}
}

func TestBytesThatAreNotUTF8AreNeverReplaced(t *testing.T) {
	const latin1, shiftJIS = "caf\xe9 = 1\n", "// \x95\x5c\n"
	a := with(t, "f", latin1, "j", shiftJIS, "test", "want \uFFFD\n")
	a.want("read", args{"path": "f"}, "1\tcaf\uFFFD = 1\n[not UTF-8: \uFFFD stands for bytes that cannot be shown]\n")
	for _, content := range []string{"caf\uFFFD = 2\n", "café = 2\n", "cafe = 2\n"} {
		a.refused("write", args{"path": "f", "content": content}, "working-tree-encoding")
	}
	a.refused("edit", args{"path": "f", "old": "1", "new": "'é'"}, "f is not UTF-8")
	a.refused("edit", args{"path": "f", "old": "caf\uFFFD", "new": "x"}, "f is not UTF-8")
	a.refused("edit", args{"path": "j", "old": `\`, "new": "/"}, "j is not UTF-8")
	a.refused("write", args{"path": "copy", "content": "caf\uFFFD"}, "bytes that are not UTF-8")
	a.want("edit", args{"path": "test", "old": "want", "new": "\uFFFD or"}, "Edited test at line 1.")
	a.wantFile("f", latin1)
	a.wantFile("j", shiftJIS)
	a.want("edit", args{"path": "f", "old": " = 1", "new": " = 2"}, "Edited f at line 1.")
	a.wantFile("f", "caf\xe9 = 2\n")

	byStep := tools.Call{Call: tool.Call{Args: []byte(`{"path":"f"}`)}, Workspace: a.w, Masker: newMasker(), ByStep: true}
	if got, err := files.Tools()[0].Run(t.Context(), byStep); err == nil || !strings.Contains(err.Error(), "f is not UTF-8") {
		t.Errorf("a step was given %q, %v", got, err)
	}
}

func TestADeclaredEncodingLastsFromReadToApply(t *testing.T) {
	// The file was committed before its encoding was declared, as in most projects.
	r := gittest.New(t).Write("a.c", "// \xd6\xd0\nint a;\n")
	r.Commit("first")
	r.Write(".gitattributes", "*.c working-tree-encoding=GBK\n").Git("add", "--renormalize", ".")
	store, err := workspace.Open(t.TempDir(), r.Dir)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	start, err := store.Record(t.Context(), "run", workspace.Source{})
	if err != nil {
		t.Fatal(err)
	}
	a := agent{t, store.Workspace("run", "", start, workspace.Options{})}
	a.want("read", args{"path": "a.c", "limit": 2}, "1\t// 中\n2\tint a;\n")
	a.want("edit", args{"path": "a.c", "old": "中", "new": "中文"}, "Edited a.c at line 1.")
	if _, err := store.Apply(t.Context(), start, start, a.w.State()); err != nil || r.Read("a.c") != "// \xd6\xd0\xce\xc4\nint a;\n" {
		t.Errorf("%v, and the file is %q", err, r.Read("a.c"))
	}
	applied := r.Read("a.c")
	start = a.w.State()
	a.want("edit", args{"path": "a.c", "old": "int a", "new": "😀"}, "Edited a.c at line 2.")
	if _, err := store.Apply(t.Context(), start, start, a.w.State()); err == nil || r.Read("a.c") != applied {
		t.Errorf("a character that GBK lacks gave %v, and the file %q", err, r.Read("a.c"))
	}
}
