package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The versions of Landlock that added what the sandbox uses.
const (
	abiTruncate = 3 // before it, any file could be emptied
	abiScopes   = 6
	abiSockets  = 9
)

const (
	accessRead = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	accessUse  = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	accessFile = accessUse | unix.LANDLOCK_ACCESS_FS_EXECUTE
	accessAll  = unix.LANDLOCK_ACCESS_FS_TRUNCATE<<1 - 1
)

func landlockABI() int {
	abi, _, _ := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return int(abi) // -1 without Landlock
}

func landlockWorks() bool { return landlockABI() >= abiTruncate && auditArch() != 0 }

// startLandlocked starts cmd from a thread that has restricted itself, so the
// child inherits the restrictions and the rest of this process does not.
//
// A program may trace whatever shares its restrictions, and that thread shares
// Convoke's memory. So the thread is gone before this returns, which is before
// the session's shell is given anything to run.
func startLandlocked(p policy, cmd *exec.Cmd) error {
	var tid int
	done := make(chan error)
	var try func()
	try = func() {
		runtime.LockOSThread() // and never unlocked, so the thread ends with the goroutine
		if unix.Gettid() == unix.Getpid() {
			// The main thread never ends. Keep it busy until another has the job.
			defer runtime.UnlockOSThread()
			moved := make(chan struct{})
			go func() {
				defer close(moved)
				try()
			}()
			<-moved
			return
		}
		tid = unix.Gettid()
		err := restrictThread(p, landlockABI())
		if err == nil {
			err = cmd.Start()
		}
		done <- err
	}
	go try()
	err := <-done
	for unix.Tgkill(unix.Getpid(), tid, 0) == nil {
		runtime.Gosched()
	}
	return err
}

func restrictThread(p policy, abi int) error {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: accessAll}
	if abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	if abi >= abiSockets {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return fmt.Errorf("creating a ruleset: %w", errno)
	}
	defer unix.Close(int(fd))
	err := errors.Join(
		allow(fd, accessRead, append(withoutHidden(p.readable, p.hidden), "/proc")...),
		allow(fd, accessUse, p.pipes, "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"),
		allow(fd, attr.Handled_access_fs, p.writable()...),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &new([2]unix.CapUserData)[0]),
	)
	if err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0); errno != 0 {
		return fmt.Errorf("enforcing the ruleset: %w", errno)
	}
	return filterThread(p.network, abi >= abiSockets)
}

// allow adds a rule for each path that can be opened.
func allow(ruleset uintptr, access uint64, paths ...string) error {
	for _, path := range paths {
		fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			rule.Allowed_access &= accessFile
		}
		_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
		unix.Close(fd)
		if errno != 0 {
			return fmt.Errorf("allowing %s: %w", path, errno)
		}
	}
	return nil
}

// withoutHidden replaces each directory that holds something hidden by its other
// entries, since a Landlock rule cannot have exceptions. Links are left out:
// their targets decide.
func withoutHidden(paths, hidden []string) (allowed []string) {
	for _, path := range paths {
		switch {
		case slices.Contains(hidden, path), resolve(path) != path:
		case slices.ContainsFunc(hidden, func(h string) bool { return within(h, path) }):
			entries, _ := os.ReadDir(path) // what cannot be listed stays closed
			for _, e := range entries {
				allowed = append(allowed, withoutHidden([]string{filepath.Join(path, e.Name())}, hidden)...)
			}
		default:
			allowed = append(allowed, path)
		}
	}
	return allowed
}
