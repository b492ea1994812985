package forge

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
)

// A Conn is a connection to one pull request. It is for one goroutine.
type Conn struct {
	target    Target
	transport *transport
	client    client
	self      account
	// barred holds why each account that has given a command may not, or "" if it may.
	barred map[int64]string
}

// Connect sends no request.
func Connect(t Target) (*Conn, error) {
	c := &Conn{target: t, transport: newTransport(t.Token), barred: map[int64]string{}}
	var err error
	c.client, err = t.kind.connect(t, c.transport.client())
	return c, err
}

// A Start is what a review of a pull request starts from.
type Start struct {
	Pull
	// Memory is that of the review which was last posted, with the dismissals that
	// people have asked for since. It is nil if this account has posted none.
	Memory *review.Memory
	// Tie is for the run to keep, and goes back in [Review].
	Tie record.Pull
	// Notes say why commands do not count.
	Notes []string
}

var commitID = regexp.MustCompile(`^[0-9a-f]{40}([0-9a-f]{24})?$`)

// IsCommit reports whether a revision is the full id of a commit.
func IsCommit(rev string) bool { return commitID.MatchString(rev) }

// Read writes nothing. Without a token, it reads a public pull request but no comment.
func (c *Conn) Read(ctx context.Context) (s Start, err error) {
	err = c.transport.retry(ctx, func() error {
		s, err = c.read(ctx)
		return err
	})
	return s, c.explain(err)
}

func (c *Conn) read(ctx context.Context) (s Start, err error) {
	s.Pull, err = c.readPull(ctx)
	if err != nil {
		return s, err
	}
	s.Tie = record.Pull{URL: c.target.URL(), Branch: s.Branch, ID: shortID(s.Head) + rand.Text()[:8]}
	if c.target.Token == "" {
		return s, nil
	}
	p, err := c.readPage(ctx)
	last := p.state()
	if err != nil || last.id+last.memory == "" {
		return s, err
	}
	s.Tie.After = last.id
	memory, err := review.DecodeMemory(last.memory)
	if err != nil {
		last.done = nil // the memory says that it is damaged, and the dismissals are lost with it
	}
	s.Memory = &memory
	s.Tie.Done, s.Notes, err = c.applyCommands(ctx, p, s.Memory, last.done)
	return s, err
}

func (c *Conn) readPull(ctx context.Context) (Pull, error) {
	p, err := c.client.pull(ctx)
	if err == nil && (!IsCommit(p.Base) || !IsCommit(p.Head)) {
		err = errors.New("the git host names no commits for it\n  Check that its branches still exist")
	}
	return p, err
}

func (c *Conn) readPage(ctx context.Context) (page, error) {
	if c.self.id == 0 {
		self, err := c.client.self(ctx)
		if err != nil {
			return page{}, err
		}
		if self.id == 0 { // which the comments of deleted accounts may have too
			return page{}, errors.New("the git host does not say whose token this is")
		}
		c.self = self
	}
	comments, err := c.client.comments(ctx)
	return pageOf(comments, c.self), err
}

// NeedToken returns an error, with the next step, if there is no token to post with.
func (t Target) NeedToken() error {
	if t.Token != "" {
		return nil
	}
	return fmt.Errorf("there is no token for %s\n  Set %s to one with %s.\n  It is sent only to the server in %s, if that is set",
		t.Server, t.kind.tokens[0], t.kind.permissions, t.kind.servers[0])
}

// explain adds the pull request and the next step to an error.
func (c *Conn) explain(err error) error {
	if err == nil {
		return nil
	}
	t := c.target
	if refusal, ok := errors.AsType[*apiError](err); ok {
		err = fmt.Errorf("%s answered %w", t.kind.name, refusal) // in place of each library's own words
	}
	variable := t.kind.tokens[0]
	var next string
	switch {
	case t.Token == "" && hasStatus(err, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound):
		next = "\n  Check the number. If the repository is private, set " + variable
	case hasStatus(err, http.StatusUnauthorized):
		next = "\n  The token in " + variable + " is wrong or has expired. Make a new one"
	case hasStatus(err, http.StatusForbidden):
		next = "\n  The token in " + variable + " needs " + t.kind.permissions
	case hasStatus(err, http.StatusNotFound):
		next = "\n  Check the number, and that the token in " + variable + " has access to the repository"
	}
	return fmt.Errorf("%s: %w%s", t.URL(), err, next)
}
