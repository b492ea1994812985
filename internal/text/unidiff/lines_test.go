package unidiff

import (
	"fmt"
	"strings"
	"testing"
)

// transcript shows each line with a | after its prefix. Before a line of content
// stand its places, as BLOB:NUMBER.
func transcript(diff string) string {
	var b strings.Builder
	for l := range Lines(diff) {
		if l.StartsFile {
			b.WriteString("(next file)\n")
		}
		for _, side := range []Side{l.Old, l.New} {
			if side.Has {
				fmt.Fprintf(&b, "%s:%d ", side.Blob, side.Number)
			}
		}
		if l.Kind != Other {
			b.WriteString(l.Text[:l.Prefix] + "|" + l.Text[l.Prefix:])
		}
	}
	return b.String()
}

func TestLinesArePlacedInTheirFilesWhateverTheHeadersSay(t *testing.T) {
	for _, c := range []struct{ name, diff, want string }{
		{
			"two files, of which only the first has ids",
			"index aa..bb 100644\n--- a/x\n+++ b/x\n@@ -3,2 +5,2 @@ func f() {\n a\n-b\n\\ No newline at end of file\n+c\n" +
				"diff -u y y\n@@ -1 +1 @@\n-d\n",
			"@@ -3,2 +5,2 @@| func f() {\naa:3 bb:5  |a\naa:4 -|b\nbb:6 +|c\n(next file)\n@@ -1 +1 @@|\n:1 -|d\n",
		},
		{"a hunk that is longer than it says", "@@ -1 +1 @@\n a\n\n+b\n", "@@ -1 +1 @@|\n:1 :1  |a\n:2 :2 |\n:3 +|b\n"},
		{"a header without numbers", "@@\n+a", "@@\n|:0 +|a"},
		{"a combined diff", "@@@ -1 -1 +7 @@@\n -a\n++b\n", "@@@ -1 -1 +7 @@|@\n:1  -|a\n:7 ++|b\n"},
		{"no hunk", "+a\n-b\n", ""},
	} {
		if got := transcript(c.diff); got != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", c.name, got, c.want)
		}
	}
}

func FuzzLinesCoverTheWholeText(f *testing.F) {
	f.Add("index a..b\n@@ -1 +1 @@ x\r\n-a\r\n\r\n+b\ntext\n@@@")
	f.Fuzz(func(t *testing.T, diff string) {
		end := 0
		for l := range Lines(diff) {
			if l.Offset != end || !strings.HasPrefix(diff[end:], l.Text) || l.Prefix < 0 || l.Prefix > len(l.Text) {
				t.Fatalf("at %d: %+v", end, l)
			}
			end += len(l.Text)
		}
		if end != len(diff) {
			t.Errorf("the lines end at %d of %d", end, len(diff))
		}
	})
}
