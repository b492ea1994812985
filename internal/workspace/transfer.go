package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// exportHeader starts an export. Its States follow, and then a zero byte. In a
// journal of format 1, a git pack with their objects comes after that.
const exportHeader = "convoke workspace 1"

// An Object is a git object on its way between machines. It is not masked.
type Object struct {
	ID string
	// Links are the ids of a tree's entries, or of a commit's tree.
	Links []string
	// Data is the object as an entry of a git pack.
	Data []byte
}

// A Sender stores roots and all that they link to where other machines can fetch
// them. It calls read for those that are not there yet.
type Sender func(roots []string, read func(id string) (Object, error)) error

// A Fetcher returns objects that a [Sender] has stored.
type Fetcher func(ids []string) ([]Object, error)

// Export sends state and the run's commits, back to since if that is not nil. It
// returns a short list of them, for [Store.Import].
func (s *Store) Export(ctx context.Context, since *State, state State, send Sender) ([]byte, error) {
	var states []State
	err := s.hold(ctx, func(r *repo) error {
		var have []State
		if since != nil {
			have = []State{*since}
		}
		if err := errors.Join(r.check(state), r.check(have...)); err != nil {
			return err
		}
		commits, err := r.commitsSince(state.Base, have)
		if err != nil {
			return err
		}
		states = append(commits, state)
		return send(rootsOf(states), func(id string) (Object, error) { return r.packed(ctx, id) })
	})
	return []byte(exportHeader + formatStates(states) + "\x00"), err
}

func rootsOf(states []State) []string {
	var ids []string
	for _, s := range states {
		ids = append(ids, s.Base, s.Tree)
	}
	return ids
}

// commitsSince returns tip and the run's commits before it, back to those of have.
func (r *repo) commitsSince(tip string, have []State) ([]State, error) {
	seen := map[string]bool{}
	for _, s := range have {
		seen[s.Base] = true
	}
	var found []State
	for todo := []string{tip}; len(todo) > 0; todo = todo[1:] {
		id := todo[0]
		if seen[id] {
			continue
		}
		seen[id] = true
		c, err := r.commit(id)
		if errors.Is(err, errMissing) && id != tip {
			continue // The project's history is not the store's to give.
		}
		if err != nil {
			return nil, err
		}
		found = append(found, State{c.id, c.tree})
		if c.ours {
			todo = append(todo, c.parents...)
		}
	}
	return found, nil
}

// Import fetches what the store lacks of an export, and keeps it for run. One
// that comes twice is harmless.
func (s *Store) Import(ctx context.Context, run string, export []byte, fetch Fetcher) error {
	if err := s.repackIfNeeded(ctx); err != nil {
		return err
	}
	return s.hold(ctx, func(r *repo) error {
		header, ownPack, _ := bytes.Cut(export, []byte{0})
		list, ok := strings.CutPrefix(string(header), exportHeader+"\n")
		states := r.parseStates(list)
		if !ok || len(states) == 0 {
			return errors.New("this is not a workspace export that this version of Convoke can read for this project")
		}
		missing, err := r.missing(ctx, rootsOf(states))
		switch {
		case err != nil, len(missing) == 0:
		case len(ownPack) > 0:
			err = r.addPack(ctx, bytes.NewReader(ownPack), states)
		default:
			err = r.download(ctx, missing, states, fetch)
		}
		if err != nil {
			return err
		}
		return r.appendKept(run, cachedLine+formatStates(states))
	})
}

// MarkShared notes that a shared journal has a run's files too, so that [ForgetCached] may delete this copy.
func (s *Store) MarkShared(ctx context.Context, run string) error {
	return s.hold(ctx, func(r *repo) error { return r.appendKept(run, cachedLine) })
}

// addPack adds a git pack to the store, and checks that states are now whole.
func (r *repo) addPack(ctx context.Context, pack io.Reader, states []State) error {
	if err := r.git.stream(ctx, pack, nil, "index-pack", "--stdin"); err != nil {
		return fmt.Errorf("the workspace export is damaged: %w", err)
	}
	syncDir(r.path("objects", "pack"))
	roots := strings.Join(rootsOf(states), "\n") + "\n"
	if _, err := r.git.run(ctx, roots, "rev-list", "--objects", "--no-walk", "--quiet", "--stdin"); err != nil {
		return fmt.Errorf("the workspace export builds on one that was not imported: %w", err)
	}
	return nil
}
