package web

import (
	"net/url"
	"testing"
)

func FuzzAPagesTextGrowsNoFasterThanThePage(f *testing.F) {
	f.Add(`<title>T</title><base href=/a/><main><ul><li><p>x<sup>2</sup></ul><table><tr><td colspan=2><a href=b>c</a></table></main>`)
	f.Add(`<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math><svg aria-label=a></svg><pre> x</pre>`)
	at := &url.URL{Scheme: "https", Host: "site.test"}
	f.Fuzz(func(t *testing.T, page string) {
		if text, _ := readable(page, at); len(text) > 3*maxBody+20*len(page) {
			t.Errorf("%d bytes became %d", len(page), len(text))
		}
	})
}
