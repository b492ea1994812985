//go:build unix

package forgetest

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

// GitHub returns a stand-in for GitHub Enterprise Server. As for the token of a
// job, it has no route that says whose a token is, except through GraphQL.
func GitHub() Forge {
	return Forge{Name: "GitHub", Resolves: true, Suggests: true, host: func(t testing.TB) *Pull {
		s, p := newStandIn(t, "shop/till", "refs/pull/1/head")
		p.URL = s.url + "/shop/till/pull/1"
		p.serverVariable = "GITHUB_SERVER_URL"
		p.tokenVariable = "GITHUB_TOKEN"
		g := gitHub{s}
		const repo = " /api/v3/repos/shop/till/"
		s.handle("GET"+repo+"pulls/1", g.pull)
		s.handle("GET"+repo+"issues/1/comments", g.list(false))
		s.handle("GET"+repo+"pulls/1/comments", g.list(true))
		s.handle("GET"+repo+"collaborators/{who}/permission", g.permission)
		s.handle("POST"+repo+"issues/1/comments", g.comment)
		s.handle("POST"+repo+"pulls/1/reviews", g.review)
		s.handle("PATCH"+repo+"issues/comments/{id}", g.edit(false))
		s.handle("PATCH"+repo+"pulls/comments/{id}", g.edit(true))
		s.handle("DELETE"+repo+"issues/comments/{id}", s.remove(func(c *Comment) bool { return c.Path == "" }))
		s.handle("DELETE"+repo+"pulls/comments/{id}", s.remove(func(c *Comment) bool { return c.Path != "" }))
		s.handle("POST"+repo+"statuses/{commit}", g.status)
		s.handle("POST /api/graphql", g.graphQL)
		return p
	}}
}

type gitHub struct{ *standIn }

func invalid(why string) (int, any) {
	return http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []string{why}}
}

func fitsGitHub(body string) bool { return body != "" && utf8.RuneCountInString(body) <= 65_536 }

func (g gitHub) pull(call) (int, any) {
	return http.StatusOK, object{
		"title": g.title,
		"body":  g.description,
		"base":  object{"sha": g.commit("main"), "ref": "main"},
		"head":  object{"sha": g.commit(g.headRef)},
	}
}

func (g gitHub) show(c *Comment) object {
	return object{
		"id":                 c.ID,
		"node_id":            fmt.Sprint("C_", c.ID),
		"body":               c.Body,
		"user":               object{"id": idOf(c.Author), "login": c.Author},
		"author_association": "COLLABORATOR",
		"html_url":           fmt.Sprintf("%s/shop/till/pull/1#comment-%d", g.url, c.ID),
	}
}

func (g gitHub) list(onLines bool) func(call) (int, any) {
	return func(c call) (int, any) {
		var all []object
		for _, comment := range g.comments {
			if (comment.Path != "") == onLines {
				all = append(all, g.show(comment))
			}
		}
		return g.paged(c, all)
	}
}

func (g gitHub) permission(c call) (int, any) {
	return http.StatusOK, object{"permission": map[string]string{Bot: "admin", Maintainer: "write", Outsider: "read"}[c.PathValue("who")]}
}

func (g gitHub) comment(c call) (int, any) {
	body := c.body.Get("body").Str
	if !fitsGitHub(body) {
		return invalid("Body is too long (maximum is 65536 characters)")
	}
	return http.StatusCreated, g.show(g.add(Comment{Author: c.who, Body: body}))
}

// review takes all of its comments or none.
func (g gitHub) review(c call) (int, any) {
	if c.body.Get("event").Str != "COMMENT" || c.body.Get("body").Str == "" || c.body.Get("commit_id").Str != g.commit(g.headRef) {
		return invalid("a review needs an event, a body and the head commit")
	}
	var all []Comment
	for _, draft := range c.body.Get("comments").Array() {
		comment := Comment{Author: c.who, Body: draft.Get("body").Str, Path: draft.Get("path").Str, Line: int(draft.Get("line").Int())}
		shown := g.shown(comment.Path)
		last, ok := shown[comment.Line]
		start := int(draft.Get("start_line").Int())
		switch {
		case !fitsGitHub(comment.Body):
			return invalid("Body is too long (maximum is 65536 characters)")
		case !ok || draft.Get("side").Str != "RIGHT":
			return invalid("Line could not be resolved")
		case start != 0 && (start >= comment.Line || shown[start].hunk != last.hunk || draft.Get("start_side").Str != "RIGHT"):
			return invalid("start_line must be part of the same hunk as the line, and precede it")
		}
		all = append(all, comment)
	}
	for _, comment := range all {
		g.add(comment)
	}
	return http.StatusOK, object{"id": 1}
}

func (g gitHub) edit(onLine bool) func(call) (int, any) {
	return func(c call) (int, any) {
		comment := g.find(c.PathValue("id"))
		switch {
		case comment == nil || (comment.Path != "") != onLine:
			return refusal(http.StatusNotFound, "Not Found")
		case comment.Author != c.who:
			return refusal(http.StatusForbidden, "Must have admin rights to Repository.")
		case !fitsGitHub(c.body.Get("body").Str):
			return invalid("Body is too long (maximum is 65536 characters)")
		}
		comment.Body = c.body.Get("body").Str
		return http.StatusOK, g.show(comment)
	}
}

func (g gitHub) status(c call) (int, any) {
	state := c.body.Get("state").Str
	switch {
	case c.who == Outsider:
		return refusal(http.StatusForbidden, "Resource not accessible by integration")
	case !g.hasCommit(c.PathValue("commit")):
		return invalid("No commit found for SHA")
	case !slices.Contains([]string{"error", "failure", "pending", "success"}, state):
		return invalid("state is not included in the list")
	case utf8.RuneCountInString(c.body.Get("description").Str) > 140:
		return invalid("description is too long (maximum is 140 characters)")
	}
	if c.body.Get("context").Str == "convoke" {
		g.statuses[c.PathValue("commit")] = strings.Replace(state, "error", "failure", 1)
	}
	return http.StatusCreated, object{"state": state}
}

// graphQL knows its four requests by a word of each. It does not check their syntax.
func (g gitHub) graphQL(c call) (int, any) {
	query := c.body.Get("query").Str
	failed := func(kind string) (int, any) {
		return http.StatusOK, object{"data": nil, "errors": []object{{"type": kind, "message": kind}}}
	}
	switch {
	case strings.Contains(query, "viewer"):
		return http.StatusOK, object{"data": object{"viewer": object{"databaseId": idOf(c.who), "login": c.who}}}
	case strings.Contains(query, "reviewThreads("):
		after, _ := strconv.Atoi(c.body.Get("variables.after").Str)
		return http.StatusOK, object{"data": object{"repository": object{"pullRequest": object{"reviewThreads": g.threads(after)}}}}
	case c.who != Bot: // which stands for a token with contents: write
		return failed("FORBIDDEN")
	}
	id, ok := strings.CutPrefix(c.body.Get("variables.id").Str, "T_")
	if !ok || g.find(id) == nil {
		return failed("NOT_FOUND")
	}
	g.find(id).Resolved = !strings.Contains(query, "unresolveReviewThread(")
	return http.StatusOK, object{"data": object{}}
}

func (g gitHub) threads(after int) object {
	var nodes []object
	for _, c := range g.comments {
		if c.Path != "" {
			nodes = append(nodes, object{"id": fmt.Sprint("T_", c.ID), "comments": object{"nodes": []object{{"id": fmt.Sprint("C_", c.ID)}}}})
		}
	}
	end := min(after+pageSize, len(nodes))
	return object{"nodes": nodes[after:end], "pageInfo": object{"hasNextPage": end < len(nodes), "endCursor": strconv.Itoa(end)}}
}
