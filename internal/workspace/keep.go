package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/convoke/convoke/internal/text/digest"
)

const lockPoll = 5 * time.Millisecond

// hold calls f while no sweep can run, so that f can write objects and then
// keep them.
func (s *Store) hold(ctx context.Context, f func(*repo) error) error {
	r, err := s.open(ctx)
	if err != nil {
		return err
	}
	lock := flock.New(r.path("sweep.lock"))
	if _, err := lock.TryRLockContext(ctx, lockPoll); err != nil {
		return err
	}
	defer lock.Close()
	return f(r)
}

// keep protects states from sweeps until their run is forgotten.
func (r *repo) keep(run string, states ...State) error {
	return r.appendKept(run, formatStates(states))
}

// cachedLine marks, among a run's States, that a shared journal has them too.
const cachedLine = "\ncached"

func (r *repo) appendKept(run, lines string) error {
	f, err := os.OpenFile(r.path("runs", digest.FileName(run)), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(lines)
	return errors.Join(err, f.Sync(), f.Close())
}

// Drop takes back a recording that was made for a run which never came to be,
// and deletes its copy. state is the zero State if the recording failed. An
// existing run of the same name keeps its files.
func (s *Store) Drop(ctx context.Context, run string, state State) error {
	s.mu.Lock()
	r := s.repo
	s.mu.Unlock()
	if r == nil {
		return nil
	}
	return r.sweepAfter(ctx, func() error {
		name := r.path("runs", digest.FileName(run))
		data, err := os.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) || state == (State{}) {
			return nil
		}
		if err != nil {
			return err
		}
		if rest := strings.Replace(string(data), formatStates([]State{state}), "", 1); rest != "" {
			return WriteAtomic(name, []byte(rest))
		}
		return os.Remove(name)
	})
}

// formatStates starts each line with its newline, so that a write which was
// cut short cannot spoil the next.
func formatStates(states []State) string {
	var b strings.Builder
	for _, s := range states {
		b.WriteString("\n" + s.Base + " " + s.Tree)
	}
	return b.String()
}

func (r *repo) parseStates(text string) []State {
	var states []State
	for line := range strings.SplitSeq(text, "\n") {
		base, tree, _ := strings.Cut(line, " ")
		if s := (State{base, tree}); r.check(s) == nil {
			states = append(states, s)
		}
	}
	return states
}

// check refuses a State that git could take for anything but two ids.
func (r *repo) check(states ...State) error {
	size := 2 * r.hash().Size()
	for _, s := range states {
		if len(s.Base) != size || len(s.Tree) != size || strings.Trim(s.Base+s.Tree, "0123456789abcdef") != "" {
			return fmt.Errorf("%q is not a workspace state of the project %s", s, r.project.top)
		}
	}
	return nil
}

// revisions asks git pack-objects for the objects of states, without any
// history and without the files of the states in have.
func revisions(states, have []State) string {
	var b strings.Builder
	for _, s := range states {
		if s.Base != "" {
			fmt.Fprintf(&b, "--shallow %[1]s\n%[1]s\n", s.Base)
		}
		b.WriteString(s.Tree + "\n")
	}
	for _, s := range have {
		b.WriteString("^" + s.Tree + "\n")
	}
	return b.String()
}

// pack writes the objects that revs name into the object directory dir, and
// returns the new pack's name. It favours speed over size.
func pack(ctx context.Context, g git, dir, revs string) (string, error) {
	return g.run(ctx, revs, "pack-objects", "--revs", "--quiet", "--non-empty", "--window=0", "--compression=1",
		"--no-use-bitmap-index", "--delta-base-offset", filepath.Join(dir, "pack", "pack"))
}

// last returns a State that the store holds whole, if it knows of one.
func (r *repo) last() []State {
	data, _ := os.ReadFile(r.path("last")) // Without it, more is copied.
	return r.parseStates(string(data))
}
