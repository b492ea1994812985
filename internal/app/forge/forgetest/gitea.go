//go:build unix

package forgetest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/internal/app/fleet/servicetest"
)

// realGitea starts a real Gitea, which lasts as long as the test.
func realGitea(t testing.TB) Forge {
	server := servicetest.Gitea(t)
	address := "http://" + server.Address
	tokens := map[string]string{
		Bot:        server.NewAccount(Bot, "write:repository,write:issue,read:user"),
		Maintainer: server.NewAccount(Maintainer, "all"),
		Outsider:   server.NewAccount(Outsider, "all"),
		"shop":     server.NewAccount("shop", "all"),
	}
	version := (&giteaSite{t: t, server: address}).Call("", http.MethodGet, "/version", nil).Get("version").Str
	var made atomic.Int64
	return Forge{Name: "Gitea", Resolves: version >= "1.26", host: func(t testing.TB) *Pull {
		name := fmt.Sprint("till", made.Add(1))
		g := &giteaSite{t: t, server: address, tokens: tokens, repo: "/repos/shop/" + name}
		g.Call("shop", http.MethodPost, "/user/repos", object{"name": name, "private": true, "default_branch": "main"})
		for who, permission := range map[string]string{Bot: "admin", Maintainer: "write", Outsider: "read"} {
			g.Call("shop", http.MethodPut, "collaborators/"+who, object{"permission": permission})
		}
		return &Pull{
			site:           g,
			Server:         address,
			URL:            address + "/shop/" + name + "/pulls/1",
			repo:           "shop/" + name,
			serverVariable: "GITEA_SERVER_URL",
			tokenVariable:  "GITEA_TOKEN",
			tokens:         tokens,
		}
	}}
}

type giteaSite struct {
	t            testing.TB
	server, repo string
	tokens       map[string]string
}

// CallGitea sends a request to Gitea's API. A path without a leading slash starts
// at the repository, whose owner is the account shop.
func (p *Pull) CallGitea(who, method, path string, body map[string]any) gjson.Result {
	p.t.Helper()
	return p.site.(*giteaSite).Call(who, method, path, body)
}

func (g *giteaSite) Call(who, method, path string, body object) gjson.Result {
	g.t.Helper()
	status, answer := g.try(who, method, path, body)
	if status >= 300 {
		g.t.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
	return answer
}

func (g *giteaSite) try(who, method, path string, body object) (int, gjson.Result) {
	if !strings.HasPrefix(path, "/") {
		path = strings.TrimSuffix(g.repo+"/"+path, "/")
	}
	data, err := json.Marshal(body)
	must(g.t, err)
	req, err := http.NewRequestWithContext(g.t.Context(), method, g.server+"/api/v1"+path, bytes.NewReader(data))
	must(g.t, err)
	req.Header.Set("Content-Type", "application/json")
	if who != "" {
		req.Header.Set("Authorization", "token "+g.tokens[who])
	}
	resp, err := http.DefaultClient.Do(req)
	must(g.t, err)
	defer resp.Body.Close()
	data, err = io.ReadAll(resp.Body)
	must(g.t, err)
	return resp.StatusCode, gjson.ParseBytes(data)
}

// open waits, since Gitea takes in a push through a queue.
func (g *giteaSite) open(title, description string) {
	servicetest.Await(g.t, "Gitea to open the pull request", func() bool {
		status, _ := g.try(Maintainer, http.MethodPost, "pulls", object{"base": "main", "head": "change", "title": title, "body": description})
		return status == http.StatusCreated
	})
}

func (g *giteaSite) pushed(head string) {
	servicetest.Await(g.t, "Gitea to move the pull request", func() bool {
		_, refs := g.try(Maintainer, http.MethodGet, "git/refs/pull/1/head", nil)
		return strings.Contains(refs.Raw, head)
	})
}

func (g *giteaSite) Say(who, body string) {
	g.Call(who, http.MethodPost, "issues/1/comments", object{"body": body})
}

func (g *giteaSite) SayOnLine(who, path string, line int, body string) {
	g.Call(who, http.MethodPost, "pulls/1/reviews", object{"event": "COMMENT", "comments": []object{{"path": path, "new_position": line, "body": body}}})
}

func (g *giteaSite) Edit(c Comment, body string) {
	g.Call("shop", http.MethodPatch, fmt.Sprint("issues/comments/", c.ID), object{"body": body})
}

func (g *giteaSite) Comments() []Comment {
	list := g.Call(Maintainer, http.MethodGet, "issues/1/comments", nil).Array()
	for page := 1; ; page++ {
		reviews := g.Call("shop", http.MethodGet, fmt.Sprint("pulls/1/reviews?page=", page), nil).Array()
		if len(reviews) == 0 {
			break
		}
		for _, r := range reviews {
			if r.Get("state").Str != "PENDING" {
				list = append(list, g.Call(Maintainer, http.MethodGet, "pulls/1/reviews/"+r.Get("id").Raw+"/comments", nil).Array()...)
			}
		}
	}
	var all []Comment
	for _, c := range list {
		all = append(all, Comment{
			ID:       c.Get("id").Int(),
			Author:   c.Get("user.login").Str,
			Body:     c.Get("body").Str,
			Path:     c.Get("path").Str,
			Line:     int(c.Get("position").Int()),
			Resolved: c.Get("resolver.login").Exists(),
		})
	}
	slices.SortFunc(all, func(a, b Comment) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

func (g *giteaSite) Status(commit string) string {
	status := g.Call(Maintainer, http.MethodGet, "commits/"+commit+"/status", nil).Get(`statuses.#(context=="convoke").status`).Str
	return strings.Replace(status, "error", "failure", 1)
}

type object = map[string]any

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
