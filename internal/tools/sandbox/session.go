package sandbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/text"
)

// A session is one confined shell, which starts each command as its child.
// That is how commands come to share a loopback and a process table under
// every backend, with no helper program. Convoke writes scripts to the shell's
// input, and each command's streams are named pipes in a directory that the
// session cannot change.
type session struct {
	checkout os.FileInfo
	dir      string
	pipes    string
	shell    *Process
	log      Output // the shell's own, which says why it could not start

	ended context.Context
	end   context.CancelFunc
	gone  chan struct{}

	mu sync.Mutex // orders scripts
}

// trapSignals keeps a shell alive when a script ends its own jobs with `kill 0`.
const trapSignals = "trap : HUP INT TERM"

// findReset sets $reset to a prefix that restores INT and QUIT, if env has the
// option. A shell's background jobs ignore both, and so would every command.
const findReset = `reset='env --default-signal=INT,QUIT'; $reset true 2>/dev/null || reset=`

func (s *Sandbox) open(dir, standsFor string, network bool) (*session, error) {
	checkout, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	p := s.policy(resolve(dir), s.path("tmp", rand.Text()), network, interpreters(standsFor))
	if standsFor != "" {
		s.standIn(&p, resolve(standsFor))
	}
	for _, d := range []string{p.pipes, p.tmp, p.home, p.cache} {
		if err := os.MkdirAll(d, 0o700); err != nil {
			return nil, err
		}
	}
	ses := &session{checkout: checkout, dir: dir, pipes: p.pipes, gone: make(chan struct{})}
	l := confine(s.Backend(), p, launch{
		Command: Command{Argv: []string{"/bin/sh", "-s"}, Env: p.env, Stdout: &ses.log, Stderr: &ses.log},
		dir:     p.checkout,
		scratch: p.scratch,
	})
	if ses.shell, err = l.run(); err != nil {
		return nil, fmt.Errorf("starting the %s sandbox: %w", s.Backend(), err)
	}
	ses.ended, ses.end = context.WithCancel(context.Background())
	go func() {
		defer close(ses.gone)
		defer ses.end()
		_ = ses.shell.Wait(ses.ended) // each command reports its own fate
	}()
	ses.send(trapSignals + "; " + findReset)
	return ses, nil
}

// serves reports whether the session is alive and dir is still the directory
// that it was given.
func (s *session) serves(dir string) bool {
	now, err := os.Stat(dir)
	return err == nil && dir == s.dir && os.SameFile(now, s.checkout) && s.ended.Err() == nil
}

func (s *session) close() {
	s.end()
	<-s.gone
}

// send gives the shell a script. A shell that takes no more has ended.
func (s *session) send(script string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := fmt.Fprintln(s.shell.Stdin, script); err != nil {
		s.end()
	}
}

func (s *session) start(ctx context.Context, c Command) (*Process, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(s.pipes, "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	pipes, err := openPipes(dir)
	if err != nil {
		return nil, err
	}
	// Until the shell has opened its ends, a read sees no end of file. Giving
	// up, or losing the shell, has to supply one.
	defer pipes.unhold()
	defer context.AfterFunc(s.ended, pipes.unhold)()
	defer context.AfterFunc(ctx, s.end)()
	s.send(script(c, dir))
	if _, err := pipes.status.Read(make([]byte, 1)); err != nil {
		s.close()
		pipes.close()
		return nil, fmt.Errorf("the sandbox ended before %s could start: %s", c.Argv[0], text.Ends(s.log.String(), 0, 2000))
	}
	p := &Process{Stdin: pipes.stdin, exited: make(chan struct{}), kill: s.close, release: func() {}, session: s}
	p.copyFrom(pipes.stdout, c.Stdout)
	p.copyFrom(pipes.stderr, c.Stderr)
	go func() {
		defer close(p.exited)
		defer pipes.status.Close()
		if _, err := fmt.Fscanln(pipes.status, &p.code); err != nil {
			p.code = killed
			s.close() // nothing else can end what the command started
		}
	}()
	return p, nil
}

// script returns the line that runs c with the pipes in dir. It writes one
// byte to the status pipe when all are open, and later the exit status.
func script(c Command, dir string) string {
	pipe := func(name string) string { return Quote(filepath.Join(dir, name)) }
	stderr := pipe("stderr")
	if c.Stdout == c.Stderr {
		stderr = "&1"
	}
	exports := ""
	if len(c.Env) > 0 {
		exports = "export " + Quote(c.Env...) + ";"
	}
	return fmt.Sprintf(`{ %s; printf . >&3; (%s exec $reset /bin/sh -c 'exec "$@"' convoke %s 3>&-); echo $? >&3; } 3>%s <%s >%s 2>%s &`,
		trapSignals, exports, Quote(c.Argv...), pipe("status"), pipe("stdin"), pipe("stdout"), stderr)
}

// Quote returns words as a shell would have to be given them.
func Quote(words ...string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@"
	quoted := make([]string, len(words))
	for i, w := range words {
		if w == "" || strings.Trim(w, plain) != "" {
			w = "'" + strings.ReplaceAll(w, "'", `'\''`) + "'"
		}
		quoted[i] = w
	}
	return strings.Join(quoted, " ")
}

// pipes are Convoke's ends of one command's named pipes.
type pipes struct {
	stdin, stdout, stderr, status *os.File
	// held has both ends of each open, so that opening either never blocks.
	held []*os.File
}

func openPipes(dir string) (*pipes, error) {
	p := &pipes{}
	var err error
	open := func(name string, flag int) (f *os.File) {
		path := filepath.Join(dir, name)
		if err == nil {
			err = mkfifo(path)
		}
		if err == nil {
			f, err = os.OpenFile(path, os.O_RDWR, 0)
			p.held = append(p.held, f)
		}
		if err == nil {
			f, err = os.OpenFile(path, flag, 0)
		}
		return f
	}
	p.stdin = open("stdin", os.O_WRONLY)
	p.stdout = open("stdout", os.O_RDONLY)
	p.stderr = open("stderr", os.O_RDONLY)
	p.status = open("status", os.O_RDONLY)
	if err != nil {
		p.unhold()
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *pipes) unhold() { closeAll(p.held...) }
func (p *pipes) close()  { closeAll(p.stdin, p.stdout, p.stderr, p.status) }

func closeAll(files ...*os.File) {
	for _, f := range files {
		f.Close()
	}
}
