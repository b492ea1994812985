package workspace

import (
	"context"
	"errors"
	"slices"
)

// ErrNoFit says that a diff does not apply to some files.
var ErrNoFit = errors.New("the diff does not apply")

// WithDiff returns the state whose Base has the files of from, and whose Tree has
// them as the patches of a diff leave them. It keeps that state for run.
func (s *Store) WithDiff(ctx context.Context, run string, from State, patches []string) (State, error) {
	return s.derive(ctx, run, func(r *repo) (before, after string, err error) {
		after, err = r.patched(ctx, from.Tree, patches)
		return from.Tree, after, err
	})
}

// BeforeDiff is [Store.WithDiff] for files that hold the diff already. It works out
// the Base by taking the diff back.
func (s *Store) BeforeDiff(ctx context.Context, run string, to State, patches []string) (State, error) {
	return s.derive(ctx, run, func(r *repo) (before, after string, err error) {
		lastFirst := slices.Clone(patches)
		slices.Reverse(lastFirst)
		before, err = r.patched(ctx, to.Tree, lastFirst, "--reverse")
		return before, to.Tree, err
	})
}

// Empty returns a state with no files, and keeps it for run.
func (s *Store) Empty(ctx context.Context, run string) (State, error) {
	return s.derive(ctx, run, func(r *repo) (before, after string, err error) {
		empty, err := r.writeTree(nil)
		return empty, empty, err
	})
}

// Keep keeps a state of one run for another too.
func (s *Store) Keep(ctx context.Context, run string, state State) error {
	return s.hold(ctx, func(r *repo) error { return r.keep(run, state) })
}

// Between returns the change from the files of one state to those of another.
func (s *Store) Between(ctx context.Context, start, end State) (c Change, err error) {
	err = s.hold(ctx, func(r *repo) error {
		base, err := r.writeCommit(start.Tree, startMessage)
		if err == nil {
			c, err = r.change(ctx, State{base, end.Tree}, nil, nil)
		}
		return err
	})
	return c, err
}

// derive makes a state of two trees, and keeps it for run.
func (s *Store) derive(ctx context.Context, run string, trees func(*repo) (before, after string, err error)) (state State, err error) {
	err = s.hold(ctx, func(r *repo) error {
		before, after, err := trees(r)
		if err != nil {
			return err
		}
		base, err := r.writeCommit(before, startMessage)
		if err != nil {
			return err
		}
		state = State{base, after}
		return r.keep(run, state)
	})
	return state, err
}

// patched applies patches to a tree, in an index of its own. No file is written, so
// no path in a patch can lead anywhere.
func (r *repo) patched(ctx context.Context, tree string, patches []string, flags ...string) (string, error) {
	apply := append([]string{"apply", "--cached", "--whitespace=nowarn", "--unidiff-zero"}, flags...)
	return r.withIndex(ctx, tree, func(g git) (string, error) {
		for _, patch := range patches {
			_, err := g.run(ctx, patch, apply...)
			if exitCode(err) > 0 {
				return "", ErrNoFit
			}
			if err != nil {
				return "", err
			}
		}
		return g.run(ctx, "", "write-tree")
	})
}
