// Package forge reads a pull request on GitHub, GitLab, Gitea or Forgejo, and
// writes a review to it.
//
// The pull request is the only record of what has been posted. Each comment of
// Convoke's starts with a marker, and posting reads them all and then writes what
// is missing. So it can be repeated after any failure, from any machine.
//
// The package knows nothing of stores, models or git.
package forge

import "context"

// A client is one forge's API, for one pull request. Its methods are not called
// concurrently. One that adds something does so again if it is called again.
type client interface {
	// self returns the account that the token belongs to.
	self(ctx context.Context) (account, error)
	pull(ctx context.Context) (Pull, error)
	// comments returns those of the conversation, oldest first, and those on lines.
	comments(ctx context.Context) ([]comment, error)
	canWrite(ctx context.Context, who account) (bool, error)

	addComment(ctx context.Context, body string) error
	// addThreads may have added some of them when it fails.
	addThreads(ctx context.Context, p Pull, threads []thread) error
	edit(ctx context.Context, c comment, body string) error
	remove(ctx context.Context, c comment) error
	// resolve marks the thread that c opens as resolved, or as not.
	resolve(ctx context.Context, c comment, resolved bool) error
	// setStatus replaces the status of a commit of p.
	setStatus(ctx context.Context, p Pull, commit string, s status) error

	// suggestion returns the language of a code block that replaces so many
	// lines with one click, or "" if the forge has no such block.
	suggestion(lines int) string
}

// A Pull is a pull request, or a merge request, as it stands.
type Pull struct {
	Title, Description string
	// Base is a commit of Branch, and Head is its own latest commit.
	Base, Head string
	// Branch is the one that it is to be merged into.
	Branch string
}

// An account is told from others by its id, since names can change hands.
type account struct {
	id   int64
	name string
}

type comment struct {
	id     int64
	author account
	body   string
	url    string
	onLine bool
	// thread is what the forge needs to find the comment's thread.
	thread string
}

// A thread is a comment to put on lines of the diff.
type thread struct {
	place
	// key is that of its finding.
	key  string
	body string
}

// A status is the mark beside a commit.
type status struct {
	outcome     outcome
	description string
	url         string
}

// statusName is what a branch's protection rule calls the status.
const statusName = "convoke"

// An outcome has the word that GitHub and Gitea use for it.
type outcome string

const (
	pending outcome = "pending"
	success outcome = "success"
	failure outcome = "failure"
	broken  outcome = "error"
)
