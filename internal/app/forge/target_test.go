package forge

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/convoke/convoke/internal/review"
)

func environment(pairs string) func(string) string {
	return func(name string) string {
		for pair := range strings.FieldsSeq("GITHUB_TOKEN=hub GITLAB_TOKEN=lab GITEA_TOKEN=tea " + pairs) {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return value
			}
		}
		return ""
	}
}

func TestAPullRequestIsFoundAndATokenGoesOnlyToItsServer(t *testing.T) {
	for _, c := range []struct{ arg, origin, env, want string }{
		{"12", "git@github.com:o/r.git", "", "https://github.com/o/r/pull/12 hub origin"},
		{" #12\n", "https://user:secret@GitHub.com/o/.github/", "", "https://github.com/o/.github/pull/12 hub origin"},
		{"!3", "ssh://git@gitlab.com:2222/a/b/c.git", "", "https://gitlab.com/a/b/c/-/merge_requests/3 lab origin"},
		{"https://github.com/O/R/pull/12/files?w=1#diff", "git@work:o/r", "", "https://github.com/O/R/pull/12 hub origin"},
		{"https://github.com/o/pull/pull/12.diff", "git@github.com:o/pull", "", "https://github.com/o/pull/pull/12 hub origin"},
		{"https://gitlab.com/a/b/-/merge_requests/3/diffs", "git@gitlab.com:a/b", "", "https://gitlab.com/a/b/-/merge_requests/3 lab origin"},
		{"7", "git@git.example:o/r", "GITEA_SERVER_URL=https://git.example/code/", "https://git.example/code/o/r/pulls/7 tea origin"},
		{"7", "https://git.example/code/o/r", "FORGEJO_SERVER_URL=git.example/code", "https://git.example/code/o/r/pulls/7 tea origin"},
		{"7", "https://git.example/o/r", "GITHUB_SERVER_URL=https://git.example GITEA_SERVER_URL=https://git.example", "https://git.example/o/r/pulls/7 tea origin"},
		{"7", "git@git.example:o/r", "CI_SERVER_URL=https://git.example:8443", "https://git.example:8443/o/r/-/merge_requests/7 lab origin"},
		{"http://github.com/o/r/pull/1", "git@github.com:o/r", "", "https://github.com/o/r/pull/1 hub origin"},

		{"7", "git@github.com:o/r", "GITHUB_SERVER_URL=https://git.example", "https://github.com/o/r/pull/7  origin"},
		{"7", "git@gitlab.com:o/r", "GITLAB_HOST=git.example", "https://gitlab.com/o/r/-/merge_requests/7  origin"},
		{"https://github.com.example/o/r/pull/1", "", "", "nothing says what kind of git host github.com.example is"},
		{"https://git.example:444/o/r/pulls/1", "", "GITEA_SERVER_URL=git.example", "nothing says what kind of git host"},
		{"7", "git@work:o/r", "", "nothing says what kind of git host work is"},

		{"https://github.com/o/../pull/1", "", "", "is not the path of a repository"},
		{"https://github.com/o/r/issues/1", "", "", "neither the number"},
		{"0", "", "", "neither the number"},
		{"", "", "", "neither the number"},
		{"7", "", "", "no remote named upstream or origin"},
		{"7", "/srv/git/r.git", "", "is on no server"},
		{"https://github.com/o/r/pull/1", "git@github.com:me/r", "", "git remote add upstream https://github.com/o/r.git"},
	} {
		remotes := map[string]string{"origin": c.origin}
		target, err := Locate(c.arg, remotes, environment(c.env))
		var remote string
		if err == nil {
			remote, err = target.Remote(remotes)
		}
		if got := target.URL() + " " + target.Token + " " + remote; err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q with %q: got %q, %v, want %q", c.arg, c.origin, got, err, c.want)
		}
	}
}

func TestANumberInAForkMeansUpstream(t *testing.T) {
	remotes := map[string]string{"origin": "git@github.com:me/r", "upstream": "git@github.com:o/r", "backup": "git@git.example:o/r"}
	target, _ := Locate("1", remotes, environment(""))
	if remote, err := target.Remote(remotes); remote != "upstream" {
		t.Errorf("%s is fetched from %q, %v", target.URL(), remote, err)
	}
}

func TestGitHubsAPIIsOnAHostOfItsOwnOnlyInTheCloud(t *testing.T) {
	for server, want := range map[string]string{
		"https://github.com":   "https://api.github.com/ https://api.github.com/graphql",
		"https://shop.ghe.com": "https://api.shop.ghe.com/ https://api.shop.ghe.com/graphql",
		"https://git.example":  "https://git.example/api/v3/ https://git.example/api/graphql",
	} {
		if rest, graph := gitHubAPI(server); rest+" "+graph != want {
			t.Errorf("%s: got %s %s", server, rest, graph)
		}
	}
}

func TestARateLimitIsWaitedOutAsItsAnswerSays(t *testing.T) {
	in := func(d time.Duration) string { return fmt.Sprint(time.Now().Add(d).Unix()) }
	for name, c := range map[string]struct {
		status  int
		header  map[string]string
		message string
		minutes []int
	}{
		"GitHub, primary":    {403, map[string]string{"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": in(2 * time.Minute)}, "", []int{2, 2, 2}},
		"GitHub, secondary":  {403, map[string]string{"Retry-After": "180"}, "", []int{3, 3, 3}},
		"GitHub, no headers": {403, nil, "You have exceeded a secondary rate limit.", []int{1, 2, 4}},
		"GitLab":             {429, map[string]string{"RateLimit-Remaining": "0", "RateLimit-Reset": in(2 * time.Minute)}, "", []int{2, 2, 2}},
		"too long":           {429, map[string]string{"Retry-After": "3600"}, "", nil},
		"no rate limit":      {403, map[string]string{"X-RateLimit-Remaining": "9", "X-RateLimit-Reset": in(time.Minute)}, "Forbidden", nil},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for key, value := range c.header {
				w.Header().Set(key, value)
			}
			w.WriteHeader(c.status)
			fmt.Fprintf(w, `{"message": %q}`, c.message)
		}))
		defer server.Close()
		var minutes []int
		tr := newTransport("")
		tr.wait = func(_ context.Context, d time.Duration) error {
			minutes = append(minutes, int(d.Round(time.Minute)/time.Minute))
			return nil
		}
		err := tr.retry(t.Context(), func() error { return send(t, tr, http.MethodPost, server.URL) })
		if !slices.Equal(minutes, c.minutes) || err == nil || IsTemporary(err) == (name == "no rate limit") {
			t.Errorf("%s: waited %v minutes, and got %v", name, minutes, err)
		}
	}
}

func send(t *testing.T, tr *transport, method, url string) error {
	req, _ := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader("{}"))
	resp, err := tr.client().Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func TestARedirectNeitherLeavesTheServerNorDropsAWrite(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another server was called") }))
	defer other.Close()
	mux := http.NewServeMux()
	mux.Handle("/away", http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	mux.Handle("/old", http.RedirectHandler("/new", http.StatusMovedPermanently))
	mux.HandleFunc("/new", func(http.ResponseWriter, *http.Request) {})
	server := httptest.NewServer(mux)
	defer server.Close()
	for request, ok := range map[string]bool{"GET /old": true, "POST /old": false, "GET /away": false} {
		method, path, _ := strings.Cut(request, " ")
		if err := send(t, newTransport(""), method, server.URL+path); (err == nil) != ok || IsTemporary(err) {
			t.Errorf("%s: got %v", request, err)
		}
	}
}

func TestCommandsAreReadOnlyFromTheTopOfAComment(t *testing.T) {
	for body, want := range map[string]string{
		"\ufeff\r\n /Convoke  dismiss A1 Meant.\r\nThanks!":           "[a1:Meant.]",
		"/convoke dismiss a1 One.\n\n/convoke dismiss b2, two":        "[a1:One. b2:two]",
		"/convoke dismiss a1\nIt is\nmeant.":                          "[a1:It is\nmeant.]",
		"/convoke dismiss a1 See:\n```\n/convoke dismiss b2 Two\n```": "[a1:See:]",
		"    /convoke dismiss a1 Code.":                               "[]",
		"Try /convoke dismiss a1 Why.":                                "[]",
		"/convoke dismissed a1 Why.":                                  "[]",
	} {
		var got []string
		for _, c := range parseCommands(comment{body: body}) {
			got = append(got, c.key+":"+c.reason)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%q: got %q", body, got)
		}
	}
}

func FuzzLocate(f *testing.F) {
	f.Add("https://github.com/o/r/pull/1", "git@github.com:o/r")
	f.Add("7", "ssh://git@gitlab.com:22/a/b/c.git")
	f.Fuzz(func(t *testing.T, arg, origin string) {
		target, err := Locate(arg, map[string]string{"origin": origin}, environment(""))
		if err == nil && target.Server+target.Token != "https://github.comhub" && target.Server+target.Token != "https://gitlab.comlab" {
			t.Errorf("the token %q goes to %s", target.Token, target.Server)
		}
	})
}

func FuzzComments(f *testing.F) {
	f.Add("/convoke dismiss a1 Why.")
	f.Add(state{memory: review.Memory{}.Encode(1000), done: []string{"ab"}}.marker() + "Text")
	f.Add(markThread("a1", false))
	f.Fuzz(func(t *testing.T, body string) {
		c := comment{author: account{id: 2}, body: body}
		if p := pageOf([]comment{c}, account{id: 1}); len(p.others) != 1 {
			t.Error("another account's comment was taken for Convoke's")
		}
		if p := pageOf([]comment{c}, c.author); len(p.others) == 0 && parseCommands(c) != nil {
			t.Error("Convoke's own comment holds a command")
		}
		s := parseState(body)
		if again := parseState(s.marker()); again.id != s.id || again.memory != s.memory || !slices.Equal(again.done, s.done) {
			t.Errorf("%+v became %+v", s, again)
		}
	})
}
