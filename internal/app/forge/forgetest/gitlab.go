//go:build unix

package forgetest

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

// GitLab returns a stand-in for GitLab, with a project in a subgroup. Its merge
// request has a pipeline.
func GitLab() Forge {
	return Forge{Name: "GitLab", Resolves: true, Suggests: true, host: func(t testing.TB) *Pull {
		s, p := newStandIn(t, "shop/tools/till", "refs/merge-requests/1/head")
		p.URL = s.url + "/shop/tools/till/-/merge_requests/1"
		p.serverVariable = "GITLAB_HOST"
		p.tokenVariable = "GITLAB_TOKEN"
		g := gitLab{s}
		const project = " /api/v4/projects/shop%2Ftools%2Ftill/"
		s.handle("GET /api/v4/user", func(c call) (int, any) { return http.StatusOK, gitLabUser(c.who) })
		s.handle("GET"+project+"merge_requests/1", g.mergeRequest)
		s.handle("GET"+project+"merge_requests/1/discussions", g.discussions)
		s.handle("GET"+project+"members/all/{id}", g.member)
		s.handle("POST"+project+"merge_requests/1/notes", g.addNote)
		s.handle("POST"+project+"merge_requests/1/discussions", g.addDiscussion)
		s.handle("PUT"+project+"merge_requests/1/notes/{id}", g.edit)
		s.handle("PUT"+project+"merge_requests/1/discussions/{id}", g.resolve)
		s.handle("DELETE"+project+"merge_requests/1/notes/{id}", s.remove(func(*Comment) bool { return true }))
		s.handle("POST"+project+"statuses/{commit}", g.status)
		return p
	}}
}

type gitLab struct{ *standIn }

const pipelineID = 77

func gitLabUser(who string) object { return object{"id": idOf(who), "username": who} }

func (g gitLab) diffRefs() object {
	return object{"base_sha": g.git.Git("merge-base", "main", g.headRef), "start_sha": g.commit("main"), "head_sha": g.commit(g.headRef)}
}

func (g gitLab) mergeRequest(call) (int, any) {
	return http.StatusOK, object{
		"title":             g.title,
		"description":       g.description,
		"project_id":        1,
		"source_project_id": 1,
		"target_branch":     "main",
		"diff_refs":         g.diffRefs(),
		"head_pipeline":     object{"id": pipelineID, "project_id": 1, "sha": g.commit(g.headRef), "ref": g.headRef},
	}
}

func (g gitLab) note(c *Comment) object {
	note := object{"id": c.ID, "body": c.Body, "author": gitLabUser(c.Author)}
	if c.Path != "" {
		note["position"] = object{"new_path": c.Path, "new_line": c.Line}
	}
	return note
}

func (g gitLab) discussions(c call) (int, any) {
	var all []object
	for _, comment := range g.comments {
		all = append(all, object{"id": fmt.Sprint("d", comment.ID), "notes": []object{g.note(comment)}})
	}
	return g.paged(c, all)
}

func (g gitLab) member(c call) (int, any) {
	for who, level := range map[string]int{Bot: 40, Maintainer: 30, Outsider: 20} {
		if c.PathValue("id") == fmt.Sprint(idOf(who)) {
			return http.StatusOK, object{"access_level": level, "state": "active"}
		}
	}
	return refusal(http.StatusNotFound, "404 Not found")
}

var quickAction = regexp.MustCompile(`(?m)^/\w+`)

// body returns a note's text, and whether GitLab takes it. A line that starts with
// a slash is a quick action. GitLab means to spare code, but this spares nothing.
func (g gitLab) body(c call) (string, bool) {
	body := strings.TrimSpace(strings.ReplaceAll(c.body.Get("body").Str, "\r", ""))
	if action := quickAction.FindString(body); action != "" {
		g.t.Errorf("a note may run the quick action %s:\n%s", action, body)
	}
	return body, body != "" && utf8.RuneCountInString(body) <= 1_000_000
}

func (g gitLab) addNote(c call) (int, any) {
	body, ok := g.body(c)
	if !ok {
		return refusal(http.StatusBadRequest, "400 Bad request - Note is invalid")
	}
	return http.StatusCreated, g.note(g.add(Comment{Author: c.who, Body: body}))
}

func (g gitLab) addDiscussion(c call) (int, any) {
	body, ok := g.body(c)
	at := c.body.Get("position")
	for name, want := range g.diffRefs() {
		ok = ok && at.Get(name).Str == want
	}
	comment := Comment{Author: c.who, Body: body, Path: at.Get("new_path").Str, Line: int(at.Get("new_line").Int())}
	// An added line has no old_line, and an unchanged one must have the right one.
	line, shown := g.shown(comment.Path)[comment.Line]
	if !ok || !shown || at.Get("position_type").Str != "text" || at.Get("old_path").Str != line.oldPath || int(at.Get("old_line").Int()) != line.old {
		return refusal(http.StatusBadRequest, `400 Bad request - Note {:line_code=>["can't be blank", "must be a valid line code"]}`)
	}
	return http.StatusCreated, object{"notes": []object{g.note(g.add(comment))}}
}

func (g gitLab) edit(c call) (int, any) {
	comment := g.find(c.PathValue("id"))
	body, ok := g.body(c)
	switch {
	case comment == nil:
		return refusal(http.StatusNotFound, "404 Not found")
	case comment.Author != c.who:
		return refusal(http.StatusForbidden, "403 Forbidden")
	case !ok:
		return refusal(http.StatusBadRequest, "400 Bad request - Note is invalid")
	}
	comment.Body = body
	return http.StatusOK, g.note(comment)
}

func (g gitLab) resolve(c call) (int, any) {
	comment := g.find(strings.TrimPrefix(c.PathValue("id"), "d"))
	switch {
	case comment == nil || !c.body.Get("resolved").Exists():
		return refusal(http.StatusNotFound, "404 Discussion Not Found")
	case c.who == Outsider:
		return refusal(http.StatusForbidden, "403 Forbidden")
	}
	comment.Resolved = c.body.Get("resolved").Bool()
	return http.StatusOK, object{"id": c.PathValue("id")}
}

func (g gitLab) status(c call) (int, any) {
	commit := c.PathValue("commit")
	state, known := map[string]string{"pending": "pending", "running": "pending", "success": "success", "failed": "failure"}[c.body.Get("state").Str]
	switch {
	case c.who == Outsider:
		return refusal(http.StatusForbidden, "403 Forbidden")
	case !g.hasCommit(commit):
		return refusal(http.StatusNotFound, "404 Commit Not Found")
	case !known || utf8.RuneCountInString(c.body.Get("description").Str) > 255:
		return refusal(http.StatusBadRequest, "state or description does not have a valid value")
	case state == "pending" && g.statuses[commit] == "pending":
		return refusal(http.StatusBadRequest, "Cannot transition status via :run from :running")
	case commit == g.commit(g.headRef) && c.body.Get("pipeline_id").Int() != pipelineID:
		g.t.Errorf("a status that names no pipeline may take the place of the merge request's")
	}
	if c.body.Get("name").Str == "convoke" {
		g.statuses[commit] = state
	}
	return http.StatusCreated, object{"sha": commit}
}
