package web_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/tools/web"
)

func search(t *testing.T, engine string, handler http.HandlerFunc) (string, error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	s, err := web.Search(spec.Search{Engine: engine, URL: server.URL + "/"}, func(string) string { return "made-up" })
	if err != nil {
		t.Fatal(err)
	}
	return s.Run(t.Context(), with("query", "a=b c"))
}

func TestEachEngineIsAskedInItsOwnWay(t *testing.T) {
	const hit = `{"title": "Go", "url": "https://site.test", `
	for _, c := range []struct{ engine, request, reply string }{
		{"searxng", "GET /search?format=json&q=a%3Db+c||", `{"results": [` + hit + `"content": "A language."}]}`},
		{"brave", "GET /res/v1/web/search?count=8&q=a%3Db+c&text_decorations=false|made-up|", `{"web": {"results": [` + hit + `"description": "A language."}]}}`},
		{"tavily", `POST /search|Bearer made-up|{"max_results":8,"query":"a=b c"}`, `{"results": [` + hit + `"content": "A language."}]}`},
	} {
		got, err := search(t, c.engine, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if got := fmt.Sprintf("%s %s|%s%s|%s", r.Method, r.URL, r.Header.Get("X-Subscription-Token"), r.Header.Get("Authorization"), body); got != c.request {
				t.Errorf("%s was sent %s", c.engine, got)
			}
			fmt.Fprint(w, c.reply)
		})
		if got != "1. Go\nhttps://site.test\nA language." {
			t.Errorf("%s: got %q, %v", c.engine, got, err)
		}
	}
}

func TestARefusedSearchSaysWhatToDo(t *testing.T) {
	_, err := search(t, "searxng", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	if err == nil || !strings.Contains(err.Error(), "search.formats") {
		t.Error(err)
	}
}

func TestTheKeyFollowsNoRedirect(t *testing.T) {
	_, err := search(t, "brave", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/elsewhere" {
			t.Error("the redirect was followed")
		}
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
	})
	if err == nil {
		t.Error("no error")
	}
}

func TestAMissingSettingIsNamed(t *testing.T) {
	for want, s := range map[string]spec.Search{
		"no engine": {}, "BRAVE_API_KEY": {Engine: "brave"}, "MY_KEY": {Engine: "tavily", KeyEnv: "MY_KEY"}, "not a web address": {Engine: "searxng"},
	} {
		if _, err := web.Search(s, func(string) string { return "" }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestASearchThatFailedIsNotOneThatFoundNothing(t *testing.T) {
	for reply, cause := range map[string]string{
		`{"results": [], "unresponsive_engines": [["google", "CAPTCHA"]]}`: "CAPTCHA",
		`{"error": "quota exceeded"}`:                                      "quota",
	} {
		got, err := search(t, "searxng", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply) })
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gave %q, %v", reply, got, err)
		}
	}
}
