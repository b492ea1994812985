package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/convoke/convoke/tool"
)

// A Command is a program to run.
type Command struct {
	Argv []string
	// Env is added to a minimal environment, as NAME=VALUE.
	Env []string
	// Stdout and Stderr must not be nil. If they are equal, the two streams
	// keep their order. Neither is written to after [Process.Wait] returns.
	Stdout, Stderr io.Writer
	// Key, if set, names an unconfined command for [Sandbox.AwaitGone].
	Key string
}

func (c Command) check() error {
	if len(c.Argv) == 0 || c.Argv[0] == "" {
		return errors.New("the command names no program")
	}
	if slices.ContainsFunc(c.Argv, func(a string) bool { return strings.ContainsRune(a, 0) }) {
		return errors.New("an argument holds a NUL character, which no program can be given")
	}
	return nil
}

// A Process is a running [Command]. Its owner must call Wait, once.
type Process struct {
	// Stdin is the program's standard input. Wait closes it.
	Stdin io.WriteCloser

	exited  chan struct{}
	code    int    // valid once exited is closed; killed if there is none
	kill    func() // ends the program and all that it started, and waits for that
	release func() // called once the program has exited
	streams []*stream
	session *session // nil if unconfined
}

const killed = -1

// drainTimeout is how long output is still read after a program has exited, if
// something that it left in the background holds the stream open.
const drainTimeout = 250 * time.Millisecond

// Wait returns when the program has exited, with an error unless its status
// was zero. If ctx ends first, Wait kills the program, all that it started and
// the rest of its session. Then, and after a signal, the error wraps
// [tool.ErrUnknown].
func (p *Process) Wait(ctx context.Context) error {
	var stopped error
	select {
	case <-p.exited:
	case <-ctx.Done():
		stopped = context.Cause(ctx)
		p.kill()
		<-p.exited
	}
	p.release()
	p.Stdin.Close()
	drained, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	for _, s := range p.streams {
		s.detach(drained)
	}
	switch {
	case p.code == 0:
		return nil
	case stopped != nil:
		return fmt.Errorf("stopped (%w), so %w", stopped, tool.ErrUnknown)
	case p.code == killed:
		return fmt.Errorf("killed by a signal, so %w", tool.ErrUnknown)
	case p.code > 128 && p.code < 128+32: // how a shell or a wrapper reports a signal
		return fmt.Errorf("killed by signal %d, so %w", p.code-128, tool.ErrUnknown)
	}
	return fmt.Errorf("exit status %d", p.code)
}

// Evicted reports whether the session that the program ran in has ended.
func (p *Process) Evicted() bool { return p.session != nil && p.session.ended.Err() != nil }

// A stream copies a pipe to a writer. Once detached it goes on reading, so
// that a background process is neither blocked nor killed for writing.
type stream struct {
	eof chan struct{}
	mu  sync.Mutex
	w   io.Writer
}

// copyFrom starts a stream, which closes r when its last writer has gone.
func (p *Process) copyFrom(r *os.File, w io.Writer) {
	s := &stream{eof: make(chan struct{}), w: w}
	p.streams = append(p.streams, s)
	go func() {
		defer close(s.eof)
		defer r.Close()
		_, _ = io.Copy(s, r) // a broken stream has simply ended
	}()
}

func (s *stream) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.w.Write(b)
}

func (s *stream) detach(ctx context.Context) {
	select {
	case <-s.eof:
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.w = io.Discard
}

// A launch is a process tree to start under supervision.
type launch struct {
	Command // Env is the whole environment
	dir     string
	start   func(*exec.Cmd) error
	lock    *os.File // if not nil, stays locked until the tree is gone
	scratch string   // if not empty, is removed once the tree is gone
}

func (s *Sandbox) startUnconfined(ctx context.Context, dir string, c Command) (*Process, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	c.Env = append(s.inherit(commonVariables, outsideVariables, networkVariables), c.Env...)
	l := launch{Command: c, dir: dir, start: (*exec.Cmd).Start}
	if c.Key != "" {
		var err error
		if l.lock, err = acquire(ctx, s.path("running", c.Key)); err != nil {
			return nil, err
		}
	}
	p, err := l.run()
	if err != nil {
		discard(l.lock)
		return nil, fmt.Errorf("starting %s: %w", c.Argv[0], err)
	}
	p.release = func() {
		p.kill()
		discard(l.lock)
	}
	return p, nil
}

func (l launch) run() (*Process, error) {
	cmd := l.command()
	cmd.Dir = l.dir
	cmd.Env = l.Env
	p := &Process{exited: make(chan struct{})}
	sinks := []io.Writer{l.Stdout, l.Stderr}
	for i, w := range slices.Compact(sinks) {
		r, child, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer child.Close()
		p.copyFrom(r, w)
		cmd.Stderr = child
		if i == 0 {
			cmd.Stdout = child
		}
	}
	child, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer child.Close()
	cmd.Stdin = child
	p.Stdin = stdin
	kill, err := l.supervise(cmd, stdin)
	if err != nil {
		stdin.Close()
		return nil, err
	}
	p.kill = sync.OnceFunc(kill)
	p.release = p.kill
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // the status says it all
		p.code = cmd.ProcessState.ExitCode()
	}()
	return p, nil
}

// discard removes and unlocks a lock file, if there is one.
func discard(lock *os.File) {
	if lock != nil {
		lock.Close()
		os.Remove(lock.Name())
	}
}
