//go:build unix

package sandbox

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

//go:embed watchdog.sh
var watchdog string

// command returns the program behind a shell that waits for one line of input.
// That comes once the watchdog knows of it, so there is no moment at which
// Convoke could die and leave the program unwatched.
func (l launch) command() *exec.Cmd {
	cmd := exec.Command("/bin/sh", append([]string{"-c", `read -r _ && exec "$@"`, "convoke"}, l.Argv...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // which also takes the terminal away
	return cmd
}

// supervise starts cmd under a watchdog, which kills its tree when a pipe
// closes. kill closes that pipe and waits; if Convoke dies, the kernel closes it.
func (l launch) supervise(cmd *exec.Cmd, stdin io.Writer) (kill func(), err error) {
	r, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	watcher := exec.Command("/bin/sh", "-c", watchdog, "convoke-watchdog", l.scratch)
	watcher.Stdin = r
	watcher.Dir = "/"
	watcher.Env = []string{"PATH=/usr/bin:/bin:/run/current-system/sw/bin", "LC_ALL=C"}
	watcher.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if l.lock != nil {
		watcher.ExtraFiles = []*os.File{l.lock}
	}
	if err := watcher.Start(); err != nil {
		lifeline.Close()
		return nil, err
	}
	kill = func() {
		lifeline.Close()
		_ = watcher.Wait() // it has nothing to report
	}
	if err := l.start(cmd); err != nil {
		kill()
		return nil, err
	}
	_, err = fmt.Fprintln(lifeline, cmd.Process.Pid, mark(cmd.Process.Pid))
	if err == nil {
		_, err = fmt.Fprintln(stdin)
	}
	if err != nil {
		_ = cmd.Process.Kill() // it has run nothing yet
		_ = cmd.Wait()
		kill()
		return nil, err
	}
	return kill, nil
}

// acquire waits for the lock on path, and returns the file that holds it.
func acquire(ctx context.Context, path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return f, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			select {
			case <-time.After(5 * time.Millisecond):
				continue
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
		}
		f.Close()
		return nil, err
	}
}

func mkfifo(path string) error { return unix.Mkfifo(path, 0o600) }
