package web_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/internal/tools/web"
	"github.com/convoke/convoke/tool"
)

// An internet is a fake resolver and a fake dialer. Whatever address is
// dialled, the connection goes to the test's own server.
type internet struct {
	t       *testing.T
	handler http.HandlerFunc
	allow   []string
	lookups int
	dialled []string
}

const public = "203.0.113.7"

func (n *internet) resolve(_ context.Context, _, host string) (addrs []netip.Addr, err error) {
	n.lookups++
	answer := map[string]string{"site.test": public, "inner.test": "10.0.0.5", "both.test": public + " ::1", "turncoat.test": public}[host]
	if host == "turncoat.test" && n.lookups > 1 {
		answer = "10.0.0.5"
	}
	if answer == "" {
		return nil, &net.DNSError{Name: host, Err: "no such host", IsNotFound: true}
	}
	for a := range strings.FieldsSeq(answer) {
		addrs = append(addrs, netip.MustParseAddr(a))
	}
	return addrs, nil
}

func (n *internet) fetch(url string) (string, error) {
	server := httptest.NewServer(n.handler)
	defer server.Close()
	fetch := web.Fetch(web.Options{AllowHosts: n.allow, Resolve: n.resolve, Dial: func(_ context.Context, _, address string) (net.Conn, error) {
		n.dialled = append(n.dialled, address)
		return net.Dial("tcp", server.Listener.Addr().String())
	}})
	return fetch.Run(n.t.Context(), with("url", url))
}

func with(name, value string) tools.Call {
	args, _ := json.Marshal(map[string]string{name: value})
	return tools.Call{Call: tool.Call{Args: args}}
}

// redirector sends a client to the URL in its query, if there is one.
func redirector(w http.ResponseWriter, r *http.Request) {
	if r.URL.RawQuery != "" {
		http.Redirect(w, r, r.URL.RawQuery, http.StatusFound)
		return
	}
	fmt.Fprint(w, "arrived")
}

func TestPrivateAddressesAreNeverDialled(t *testing.T) {
	for host := range strings.FieldsSeq(`127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1
		[::1] [::] [fe80::1%25eth0] [fd00::1] [::ffff:10.0.0.1] [::10.0.0.1] [64:ff9b::a00:1] [2002:a00:1::] inner.test both.test site.test@inner.test`) {
		for url, want := range map[string][]string{"http://" + host: nil, "http://site.test/?http://" + host: {public + ":80"}} {
			n := &internet{t: t, handler: redirector}
			_, err := n.fetch(url)
			if err == nil || !strings.Contains(err.Error(), "private network") || errors.Is(err, tool.ErrUnknown) || !slices.Equal(n.dialled, want) {
				t.Errorf("%s: dialled %v; %v", url, n.dialled, err)
			}
		}
	}
}

func TestANameCannotChangeItsAddressAfterTheCheck(t *testing.T) {
	n := &internet{t: t, handler: redirector}
	if _, err := n.fetch("http://turncoat.test/?/again"); err == nil || !slices.Equal(n.dialled, []string{public + ":80"}) {
		t.Errorf("dialled %v; %v", n.dialled, err)
	}
}

func TestAnAllowedHostOpensOnlyItself(t *testing.T) {
	for url, ok := range map[string]bool{
		"http://inner.test:81": true, "http://10.0.0.9:8080": true, "http://[64:ff9b::cb00:7107]": true,
		"http://10.0.0.9": false, "http://10.0.0.5": false, "http://inner.test/?http://10.0.0.6": false,
	} {
		n := &internet{t: t, handler: redirector, allow: []string{"Inner.test", "10.0.0.9:8080"}}
		if got, err := n.fetch(url); (got == "arrived") != ok {
			t.Errorf("%s: %q, %v", url, got, err)
		}
	}
}

func TestPagesBecomeText(t *testing.T) {
	story := strings.Repeat("The river rose all night, and by morning the bridge was gone. ", 20)
	script := "<script>" + strings.Repeat("'<meta charset=gbk>';", 60) + "</script>"
	for _, c := range []struct{ contentType, body, want string }{
		{"text/html", `<title>Flood</title><script>clutter()</script><nav>clutter</nav><article><p>` + story + `<a href="/map">Map</a></p></article>`,
			"Flood\n\n" + story + "Map <http://site.test/map>"},
		{"text/html", `<p>10<sup>6</sup> for <del>$20</del> <ins>$15</ins><span hidden>clutter</span></p>` + "<pre>if a:\n  b</pre>",
			"10^(6) for ~~$20~~ $15\n\nif a:\n  b"},
		{"text/html", `<table><tr><th>Plan<th>SSO<th>Audit<tr><td>Free<td><td><p><img alt=Yes><tr><td colspan=3>Ask</table>`,
			"| Plan | SSO | Audit\n| Free | | Yes\n| Ask (spans 3 columns)"},
		{"text/html", `<base href="/v2/"><p>clutter<main><section id=pagination><a href=next>Pages</a></section><aside>Careful.</aside></main>`,
			"Pages <http://site.test/v2/next>\n\nCareful."},
		{"text/html", `<main></main><table><tr><td>cd a<br>make</table><math><mfrac><mn>1</mn><mn>2</mn></mfrac></math> <svg aria-label=Yes><text>x</text></svg>`,
			"| cd a\nmake\n\nmfrac(1, 2) Yes"},
		{"application/yaml", "BMI: 22", "BMI: 22"},
		{"application/javascript", "draw()", "draw()"},
		{"text/html; charset=iso-8859-1", "<p>caf\xe9</p>", "café"},
		{"text/html", "<meta charset=euc-kr><p>\xc7\xd1</p>", "한"},
		{"text/html", script + "<meta charset=utf-8><p>한</p>", "한"},
		{"text/html", script + `<meta http-equiv="Content-Type" content="text/html; charset=euc-kr">` + "<p>\xc7\xd1</p>", "한"},
		{"text/html", script + "<p>한</p>", "한"},
		{"text/html; charset=none", "<meta charset=utf-16><p>한</p>", "한"},
		{"text/html", "<p>caf\xe9 \x805</p>", "café €5"},
		{"text/html; charset=none", script + "<p>caf\xe9</p>", "café"},
		{"text/plain", "caf\xe9", "café"},
		{"text/plain", "café", "café"},
		{"text/html", "<p>한국\xec… 뉴스</p>", "한국\ufffd… 뉴스"},
		{"application/json", "[\"caf\xc3\", \"Zürich\"]", "[\"caf\ufffd\", \"Zürich\"]"},
		{"text/plain", "\xff\xfe\x5c\xd5", "한"},
		{"text/plain", "\ufeff한", "한"},
		{"text/plain", "한 <meta charset=gbk>", "한 <meta charset=gbk>"},
		{"text/plain", story + "한" + story + "\xe9.", story + "한" + story + "\ufffd."},
		{"text/plain; charset=iso-8859-1", "\xff\xfe\x5c\xd5", "한"},
		{"application/json", `{"a": "<b>한</b>"}`, `{"a": "<b>한</b>"}`},
	} {
		n := &internet{t: t, handler: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.contentType)
			fmt.Fprint(w, c.body)
		}}
		if got, err := n.fetch("http://site.test"); got != c.want {
			t.Errorf("%s: got %q, %v", c.contentType, got, err)
		}
	}
}

func TestOnlyFailuresThatMayPassAreUnknown(t *testing.T) {
	handler := func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path[1:]; path {
		case "reset":
			panic(http.ErrAbortHandler)
		case "loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "huge":
			fmt.Fprint(w, strings.Repeat("x", 6<<20))
		case "pdf":
			fmt.Fprint(w, "%PDF-1.7")
		case "blank":
			fmt.Fprint(w, "<html><script>draw()</script>")
		default:
			code, _ := strconv.Atoi(path)
			w.WriteHeader(code)
		}
	}
	for url, unknown := range map[string]bool{
		"/503": true, "/429": true, "/reset": true,
		"/404": false, "/200": false, "/loop": false, "/huge": false, "/pdf": false, "/blank": false,
		"http://nowhere.test": false, "file:///notes.txt": false, "site.test": false, "http://a b": false,
	} {
		if url[0] == '/' {
			url = "http://site.test" + url
		}
		if _, err := (&internet{t: t, handler: handler}).fetch(url); err == nil || errors.Is(err, tool.ErrUnknown) != unknown {
			t.Errorf("%s: %v", url, err)
		}
	}
}
