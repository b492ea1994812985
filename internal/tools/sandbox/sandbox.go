// Package sandbox starts the programs that tools run, confines them, and sees
// to it that none outlives Convoke.
//
// A workspace's commands share one session: one view of the file system, one
// set of processes and at most a private loopback. The package does not decide
// whether a program may run, and knows nothing of agents or the journal.
package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/convoke/convoke/tool"
)

// A Backend is a means of confinement.
type Backend string

// The backends.
const (
	Bubblewrap Backend = "bubblewrap"
	Landlock   Backend = "landlock"
	Seatbelt   Backend = "seatbelt"
	None       Backend = "none"
)

// Options configure a [Sandbox].
type Options struct {
	// StateDir is Convoke's state, which confined programs cannot read. Their
	// private cache and temporary files are kept under it.
	StateDir string
	// ProjectDir is the user's own directory. Outside programs run in it, and
	// confined programs cannot read it.
	ProjectDir string
	// Getenv reads the user's environment. Nil means [os.Getenv].
	Getenv func(string) string
	// Backend, if set, is the only one tried.
	Backend Backend
	// PrivateCache gives confined programs a build cache that no other sandbox
	// reads, and that Close removes. It is for code that nobody trusts.
	PrivateCache bool
}

// A Workspace has a private checkout. It must be comparable.
type Workspace interface {
	// Checkout brings the checkout up to date and returns its directory.
	Checkout(ctx context.Context) (dir string, err error)
}

// A Sandbox starts programs. Its methods may be called concurrently.
type Sandbox struct {
	opts    Options
	backend func() Backend
	// cache owns the build cache, if that is not the project's.
	cache string

	mu       sync.Mutex
	sessions map[Workspace]*session // nil once closed
}

// New returns a Sandbox. It touches nothing until it is first used.
func New(opts Options) *Sandbox {
	if opts.Getenv == nil {
		opts.Getenv = os.Getenv
	}
	s := &Sandbox{
		opts:     opts,
		backend:  sync.OnceValue(func() Backend { return probe(opts.Backend) }),
		sessions: map[Workspace]*session{},
	}
	if opts.PrivateCache {
		s.cache = rand.Text()
	}
	return s
}

// Backend returns the best backend that works on this machine. The first call
// may start a process to find out.
func (s *Sandbox) Backend() Backend { return s.backend() }

// Available reports whether programs can be confined.
func (s *Sandbox) Available() bool { return s.Backend() != None }

// Risk returns the risk of a sandboxed tool that was declared with r: write by
// default, and destructive if nothing would confine it.
func (s *Sandbox) Risk(r tool.Risk) tool.Risk {
	if !s.Available() {
		return tool.Destructive
	}
	return cmp.Or(r, tool.Write)
}

// Getenv reads the user's environment.
func (s *Sandbox) Getenv(name string) string { return s.opts.Getenv(name) }

// Dir returns the directory in which a program is started: the checkout of ws, or
// the user's own for an outside program, which has no ws.
func (s *Sandbox) Dir(ctx context.Context, ws Workspace) (string, error) {
	if ws == nil {
		return resolve(s.opts.ProjectDir), nil
	}
	dir, err := ws.Checkout(ctx)
	return resolve(dir), err
}

// Start runs c in the session of ws, which it opens if need be. What c leaves
// in the background lasts as long as the session. With no backend available,
// c runs in the checkout unconfined, and leaves nothing behind.
func (s *Sandbox) Start(ctx context.Context, ws Workspace, c Command) (*Process, error) {
	dir, err := ws.Checkout(ctx)
	if err != nil {
		return nil, err
	}
	if !s.Available() {
		return s.startUnconfined(ctx, dir, c)
	}
	ses, err := s.session(ws, dir)
	if err != nil {
		return nil, err
	}
	return ses.start(ctx, c)
}

// StartOnline runs c confined to dir but with the network, in a session that
// ends with it. With no backend available it refuses, since nobody approved c.
// standsFor is as for a [StandIn].
func (s *Sandbox) StartOnline(ctx context.Context, dir, standsFor string, c Command) (*Process, error) {
	if !s.Available() {
		return nil, errors.New("this machine has no sandbox to run it in. Install bubblewrap, or use workspace.share instead")
	}
	ses, err := s.open(dir, standsFor, true)
	if err != nil {
		return nil, err
	}
	p, err := ses.start(ctx, c)
	if err != nil {
		ses.close()
		return nil, err
	}
	p.release = ses.close
	return p, nil
}

// StartOutside runs c unconfined in the user's own directory. What it started
// ends when it does.
func (s *Sandbox) StartOutside(ctx context.Context, c Command) (*Process, error) {
	return s.startUnconfined(ctx, s.opts.ProjectDir, c)
}

func (s *Sandbox) session(ws Workspace, dir string) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions == nil {
		return nil, errors.New("the sandbox is closed")
	}
	if old := s.sessions[ws]; old != nil {
		if old.serves(dir) {
			return old, nil
		}
		old.close()
		delete(s.sessions, ws)
	}
	var standsFor string
	if standIn, ok := ws.(StandIn); ok {
		standsFor = standIn.StandsFor()
	}
	ses, err := s.open(dir, standsFor, false)
	if err != nil {
		return nil, err
	}
	s.sessions[ws] = ses
	return ses, nil
}

// Release ends the session of ws, if it has one, and returns when all its
// processes are gone. A later Start opens a new one.
func (s *Sandbox) Release(ws Workspace) {
	s.mu.Lock()
	ses := s.sessions[ws]
	delete(s.sessions, ws)
	s.mu.Unlock()
	if ses != nil {
		ses.close()
	}
}

// Close ends every session, for good. It may be called twice.
func (s *Sandbox) Close() error {
	s.mu.Lock()
	sessions := s.sessions
	s.sessions = nil
	s.mu.Unlock()
	for _, ses := range sessions {
		ses.close()
	}
	if s.opts.PrivateCache {
		return os.RemoveAll(s.path("cache", s.cache))
	}
	return nil
}

// AwaitGone returns once nothing is left of the unconfined command that had
// this [Command.Key], even if a Convoke that has since crashed started it. For
// any other key it returns at once.
func (s *Sandbox) AwaitGone(ctx context.Context, key string) error {
	path := s.path("running", key)
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	lock, err := acquire(ctx, path)
	if err != nil {
		return fmt.Errorf("waiting for an interrupted command to end: %w", err)
	}
	discard(lock)
	return nil
}

// path names the private file or directory of one kind that belongs to owner.
func (s *Sandbox) path(kind, owner string) string {
	sum := sha256.Sum256([]byte(owner))
	return filepath.Join(resolve(s.opts.StateDir), "sandbox", kind, hex.EncodeToString(sum[:8]))
}
