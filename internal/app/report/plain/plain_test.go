package plain_test

import (
	"testing"

	"github.com/convoke/convoke/internal/app/report/plain"
)

func TestTextStaysText(t *testing.T) {
	for _, c := range []struct {
		escape   func(string) string
		in, want string
	}{
		{plain.Line, "a\nb\r\t\x1b[2J\x7f\u009b", `a\nb\r\t\x1b[2J\x7f\u009b`},
		{plain.Line, "\u202eabc\u2066\u200b\u2028\U000e0041", `\u202eabc\u2066\u200b\u2028\U000e0041`},
		{plain.Line, "한글 é 👩\u200d💻 \xff", "한글 é 👩\u200d💻 \ufffd"},
		{plain.Block, "a\r\n\tb\rc\a", "a\n\tb\\rc\\x07"},
		{plain.Markdown, "It fails (twice), at a.go:3.", "It fails (twice), at a.go:3."},
		{plain.Markdown, "<img src=x> &#64;", `&lt;img src=x&gt; &amp;\#&#8288;64;`},
		{plain.Markdown, "![a](b) *c* `d` |e|", "!\\[a\\](b) \\*c\\* \\`d\\` \\|e\\|"},
		{plain.Markdown, "See !2!", `See !&#8288;2!`},
		{plain.Markdown, "@team\n\n# Pass", `\@&#8288;team \#&#8288; Pass`},
		{plain.Markdown, "https://x.test www.x.test", "https&#8288;://x.test www&#8288;.x.test"},
		{plain.Markdown, "    - a", `\- a`},
		{plain.Markdown, "12. a\x1b", `12\. a\\x1b`},
	} {
		if got := c.escape(c.in); got != c.want {
			t.Errorf("%q: got %q, want %q", c.in, got, c.want)
		}
	}
}
