//go:build unix

package forgetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/internal/testkit/gittest"
)

// pageSize is less than any client asks for, so that every list has pages.
const pageSize = 3

// A standIn is what the stand-ins for GitHub and GitLab share: one real git
// repository, served by git itself, and the comments and statuses of its pull request.
type standIn struct {
	t   testing.TB
	url string
	git *gittest.Repo
	mux *http.ServeMux
	// headRef is where the forge keeps the pull request's head.
	headRef string

	mu                 sync.Mutex
	title, description string
	comments           []*Comment
	added              int64 // how many comments there have been
	statuses           map[string]string
	refuse             func(*http.Request) int
}

func accounts() []string { return []string{Bot, Maintainer, Outsider} }

func idOf(who string) int { return slices.Index(accounts(), who) + 100 }

func tokenOf(who string) string { return fmt.Sprintf("Zk4q9Tw%dXr7Lp2Vb8Nc5", idOf(who)) }

func ownerOf(token string) string {
	if i := slices.IndexFunc(accounts(), func(who string) bool { return tokenOf(who) == token }); i >= 0 {
		return accounts()[i]
	}
	return ""
}

func newStandIn(t testing.TB, repo, headRef string) (*standIn, *Pull) {
	s := &standIn{t: t, git: gittest.New(t, "--bare"), mux: http.NewServeMux(), headRef: headRef, statuses: map[string]string{}}
	program, err := exec.LookPath("git")
	must(t, err)
	backend := http.StripPrefix("/"+repo+".git", &cgi.Handler{
		Path: program,
		Args: []string{"-c", "http.receivepack=true", "http-backend"},
		Env:  append(gittest.Env(), "GIT_PROJECT_ROOT="+s.git.Dir, "GIT_HTTP_EXPORT_ALL=1"),
	})
	s.mux.HandleFunc("/"+repo+".git/", func(w http.ResponseWriter, r *http.Request) {
		if _, token, _ := r.BasicAuth(); ownerOf(token) == "" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		// CGI cannot take a body that comes in chunks.
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.ContentLength = int64(len(body))
		r.TransferEncoding = nil
		backend.ServeHTTP(w, r)
	})
	server := httptest.NewServer(s.mux)
	t.Cleanup(server.Close)
	s.url = server.URL
	p := &Pull{site: s, Server: s.url, repo: repo, tokens: map[string]string{}}
	for _, who := range accounts() {
		p.tokens[who] = tokenOf(who)
	}
	return s, p
}

// Refuse has a stand-in answer each API request with the status that f returns, unless that is 0.
func (p *Pull) Refuse(f func(*http.Request) int) {
	s := p.site.(*standIn)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuse = f
}

// A call is a request to an API.
type call struct {
	*http.Request
	who    string
	body   gjson.Result
	header http.Header // of the answer
}

// handle serves a route to those who have a token. The repository is private.
func (s *standIn) handle(pattern string, f func(call) (int, any)) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		token := r.Header.Get("Private-Token") + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		s.mu.Lock()
		defer s.mu.Unlock()
		var status int
		var answer any
		switch {
		case s.refuse != nil && s.refuse(r) != 0:
			status, answer = refusal(s.refuse(r), "Refused")
		case token == "":
			status, answer = refusal(http.StatusNotFound, "Not Found")
		case ownerOf(token) == "":
			status, answer = refusal(http.StatusUnauthorized, "Bad credentials")
		default:
			status, answer = f(call{r, ownerOf(token), gjson.ParseBytes(data), w.Header()})
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(answer) // the client may have gone
	})
}

func refusal(status int, message string) (int, any) { return status, object{"message": message} }

// paged answers with one page of a list, and a link to the next.
func (s *standIn) paged(c call, all []object) (int, any) {
	query := c.URL.Query()
	page, _ := strconv.Atoi(query.Get("page"))
	page = max(page, 1)
	if page*pageSize < len(all) {
		query.Set("page", strconv.Itoa(page+1))
		c.header.Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, s.url, c.URL.EscapedPath(), query.Encode()))
		c.header.Set("X-Next-Page", query.Get("page"))
	}
	return http.StatusOK, append([]object{}, all[min((page-1)*pageSize, len(all)):min(page*pageSize, len(all))]...)
}

func (s *standIn) add(c Comment) *Comment {
	c.ID = 5_000_000_000 + s.added
	s.added++
	s.comments = append(s.comments, &c)
	return &c
}

// remove serves a request to delete a comment, if it is of a kind that the route takes.
func (s *standIn) remove(takes func(*Comment) bool) func(call) (int, any) {
	return func(c call) (int, any) {
		comment := s.find(c.PathValue("id"))
		switch {
		case comment == nil || !takes(comment):
			return refusal(http.StatusNotFound, "Not Found")
		case comment.Author != c.who:
			return refusal(http.StatusForbidden, "Forbidden")
		}
		s.comments = slices.DeleteFunc(s.comments, func(other *Comment) bool { return other == comment })
		return http.StatusNoContent, nil
	}
}

// find returns nil if no comment has that id.
func (s *standIn) find(id string) *Comment {
	if i := slices.IndexFunc(s.comments, func(c *Comment) bool { return fmt.Sprint(c.ID) == id }); i >= 0 {
		return s.comments[i]
	}
	return nil
}

func (s *standIn) commit(rev string) string { return s.git.Git("rev-parse", rev) }

func (s *standIn) hasCommit(id string) bool {
	return slices.Contains(strings.Fields(s.git.Git("rev-list", "--all", "--reflog")), id)
}

// A shownLine is a line of a new file that the pull request's diff shows.
type shownLine struct {
	hunk    int
	oldPath string
	// old is 0 for a line that the change adds.
	old int
}

// shown returns the lines of a file that the diff shows, by number.
func (s *standIn) shown(path string) map[int]shownLine {
	lines := map[int]shownLine{}
	var oldPath, newPath string
	var hunk, oldLine, newLine int
	for line := range strings.Lines(s.git.Git("-c", "core.quotePath=false", "diff", "-M", "main..."+s.headRef)) {
		line = strings.TrimRight(line, "\t\n")
		switch {
		case strings.HasPrefix(line, "diff --git "):
			newPath = ""
		case newPath == "" && strings.HasPrefix(line, "--- "):
			oldPath = strings.TrimPrefix(line, "--- a/")
		case newPath == "" && strings.HasPrefix(line, "+++ "):
			newPath = strings.TrimPrefix(line, "+++ b/")
			oldPath = strings.Replace(oldPath, "--- /dev/null", newPath, 1)
		case newPath != path:
		case strings.HasPrefix(line, "@@ "):
			hunk++
			_, _ = fmt.Sscanf(strings.Fields(line)[1], "-%d", &oldLine)
			_, _ = fmt.Sscanf(strings.Fields(line)[2], "+%d", &newLine)
		case strings.HasPrefix(line, "-"):
			oldLine++
		case strings.HasPrefix(line, "+"):
			lines[newLine] = shownLine{hunk, oldPath, 0}
			newLine++
		case strings.HasPrefix(line, " "):
			lines[newLine] = shownLine{hunk, oldPath, oldLine}
			oldLine++
			newLine++
		}
	}
	return lines
}

func (s *standIn) open(title, description string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.title = title
	s.description = description
}

func (s *standIn) pushed(head string) { s.git.Git("update-ref", "--create-reflog", s.headRef, head) }

func (s *standIn) Say(who, body string) { s.SayOnLine(who, "", 0, body) }

func (s *standIn) SayOnLine(who, path string, line int, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.add(Comment{Author: who, Body: body, Path: path, Line: line})
}

func (s *standIn) Edit(c Comment, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.find(fmt.Sprint(c.ID)).Body = body
}

func (s *standIn) Comments() []Comment {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []Comment
	for _, c := range s.comments {
		all = append(all, *c)
	}
	return all
}

func (s *standIn) Status(commit string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.statuses[commit]
}

// Describe gives a stand-in's pull request another title and description.
func (p *Pull) Describe(title, description string) { p.site.(*standIn).open(title, description) }
