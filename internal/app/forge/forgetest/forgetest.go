//go:build unix

// Package forgetest gives tests a pull request on each forge, on loopback. Gitea is
// the real program. GitHub and GitLab are stand-ins that refuse what their docs say
// that they refuse. It shares no code with package forge, so it can catch its mistakes.
package forgetest

import (
	"strings"
	"testing"

	"github.com/convoke/convoke/internal/testkit/gittest"
)

// The accounts that every forge has.
const (
	// Bot administers the repository, and its token has only what the docs ask for.
	Bot = "convoke-bot"
	// Maintainer has write access.
	Maintainer = "maintainer"
	// Outsider can read and comment.
	Outsider = "outsider"
)

// A Forge is a server.
type Forge struct {
	// Name is GitHub, GitLab or Gitea.
	Name string
	// Resolves and Suggests say whether it has an API for resolving a thread, and suggestion blocks.
	Resolves, Suggests bool

	// host makes a private repository.
	host func(t testing.TB) *Pull
}

// Each runs a test on each forge.
func Each(t *testing.T, test func(*testing.T, Forge)) {
	t.Run("GitHub", func(t *testing.T) { test(t, GitHub()) })
	t.Run("GitLab", func(t *testing.T) { test(t, GitLab()) })
	t.Run("Gitea", func(t *testing.T) { test(t, realGitea(t)) })
}

// A Pull is pull request 1 of a repository, from the branch change into main.
// Its methods fail the test on any error.
type Pull struct {
	site
	// Server and URL are the addresses of the forge and of the pull request.
	Server, URL string
	// Work is the author's clone, on the branch change.
	Work *gittest.Repo

	t                             testing.TB
	repo                          string
	serverVariable, tokenVariable string
	tokens                        map[string]string
}

// A site is what people do and see on a pull request's page.
type site interface {
	open(title, description string)
	// pushed returns once the forge has taken in a new head.
	pushed(head string)
	// Say adds to the conversation.
	Say(who, body string)
	// SayOnLine starts a thread on a line that the change adds.
	SayOnLine(who, path string, line int, body string)
	Edit(c Comment, body string)
	// Comments returns them all, oldest first.
	Comments() []Comment
	// Status returns pending, success or failure for the status named convoke, or "" if there is none.
	Status(commit string) string
}

// A Comment is in the conversation, unless it has a Path.
type Comment struct {
	ID           int64
	Author, Body string
	Path         string
	Line         int
	Resolved     bool
}

// Open makes a repository with the files before, and a pull request that writes
// the files after. Each is a name, its contents, a name, and so on.
func (f Forge) Open(t testing.TB, before, after []string) *Pull {
	p := f.host(t)
	p.t = t
	p.Work = gittest.New(t).Write(before...)
	p.Work.Commit("Start")
	p.Work.Git("remote", "add", "origin", p.remoteAs(Maintainer))
	p.Work.Git("checkout", "--quiet", "-b", "change")
	head := p.Work.Write(after...).Commit("Add refunds")
	p.Work.Git("push", "--quiet", "origin", "main", "change")
	p.open("Add refunds", "Customers can now get their money back.")
	p.pushed(head)
	return p
}

// Push commits files, if any are given, and force-pushes the branch. It returns the new head.
func (p *Pull) Push(files ...string) string {
	if len(files) > 0 {
		p.Work.Write(files...).Commit("Revise")
	}
	p.Work.Git("push", "--quiet", "--force", "origin", "change")
	p.pushed(p.Head())
	return p.Head()
}

// Head returns the latest commit of the author's clone.
func (p *Pull) Head() string { return p.Work.Git("rev-parse", "HEAD") }

// Clone returns a shallow clone of main that has no credentials, as a CI job may.
func (p *Pull) Clone() *gittest.Repo {
	clone := gittest.At(p.t, p.t.TempDir())
	clone.Git("clone", "--quiet", "--depth=1", "--branch=main", p.remoteAs(Maintainer), ".")
	clone.Git("remote", "set-url", "origin", p.Server+"/"+p.repo+".git")
	return clone
}

func (p *Pull) remoteAs(who string) string {
	return strings.Replace(p.Server, "://", "://"+who+":"+p.tokens[who]+"@", 1) + "/" + p.repo + ".git"
}

// Env returns the variables that name the server and an account's token.
func (p *Pull) Env(who string) map[string]string {
	return map[string]string{p.serverVariable: p.Server, p.tokenVariable: p.tokens[who]}
}

// TokenVariable returns the name of the variable that holds the token.
func (p *Pull) TokenVariable() string { return p.tokenVariable }

// Token returns an account's token.
func (p *Pull) Token(who string) string { return p.tokens[who] }

// Posted returns the bot's comments in the conversation, and on lines.
func (p *Pull) Posted() (conversation, threads []Comment) {
	for _, c := range p.Comments() {
		if c.Author == Bot && c.Path == "" {
			conversation = append(conversation, c)
		} else if c.Author == Bot {
			threads = append(threads, c)
		}
	}
	return conversation, threads
}

// Summary returns the bot's comment in the conversation, of which there must be one.
func (p *Pull) Summary() Comment {
	p.t.Helper()
	conversation, _ := p.Posted()
	if len(conversation) != 1 {
		p.t.Fatalf("the bot has %d comments in the conversation: %+v", len(conversation), conversation)
	}
	return conversation[0]
}

// Thread returns the bot's thread that holds some text, of which there must be one.
func (p *Pull) Thread(text string) Comment {
	p.t.Helper()
	var found []Comment
	_, threads := p.Posted()
	for _, c := range threads {
		if strings.Contains(c.Body, text) {
			found = append(found, c)
		}
	}
	if len(found) != 1 {
		p.t.Fatalf("%d threads hold %q, of these: %+v", len(found), text, threads)
	}
	return found[0]
}
