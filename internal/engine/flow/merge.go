package flow

import (
	"context"
	"fmt"
	"strings"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/agent"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

// fork returns p with a workspace of its own, and the function that ends that.
func (r *Run) fork(s durable.Scope, p agent.Place) (agent.Place, func()) {
	if p.Workspace == nil {
		return p, func() {}
	}
	p.Workspace = p.Workspace.Fork(string(s.Key()))
	return p, func() { r.Discard(p.Workspace) }
}

// merged is a workspace after one branch has been brought in.
type merged struct {
	Workspace workspace.State `json:"workspace"`
	Conflicts []string        `json:"conflicts,omitempty"`
}

// merge brings the branches' edits into v's workspace, in declared order.
func (r *Run) merge(ctx context.Context, s durable.Scope, v view, names []string, ends []workspace.State) error {
	ws := v.Workspace
	start := gate.StateOf(ws)
	for i, end := range ends {
		if end == start {
			continue
		}
		at := s.Sub(names[i]).Beside("merge")
		m, err := durable.Decide(ctx, at, func() (merged, error) {
			conflicts, err := ws.Merge(ctx, start, end)
			return merged{ws.State(), conflicts}, workspaceFailure(err)
		})
		if err != nil {
			return err
		}
		ws.Restore(m.Workspace)
		if len(m.Conflicts) > 0 {
			if err := r.resolve(ctx, at, v, m); err != nil {
				return err
			}
		}
	}
	return nil
}

const resolveTask = "Two changes were merged, and these files are in conflict:\n%s\n\n" +
	"Each has conflict markers. Edit each so that it keeps the intent of both changes, and has no marker left. Change nothing else."

// resolve has the maker settle conflicts, and checks that it did.
func (r *Run) resolve(ctx context.Context, s durable.Scope, v view, m merged) error {
	paths := m.Conflicts
	for try := 1; ; try++ {
		at := s.Nth(record.TrySeries, try)
		brief := &agent.Brief{Material: fmt.Sprintf(resolveTask, strings.Join(paths, "\n"))}
		_, err := r.agents.Run(ctx, at.Sub(spec.Resolver), v.Place, agent.Task{Agent: spec.Resolver, Brief: brief})
		if err != nil {
			return err
		}
		paths, err = durable.Decide(ctx, at, func() ([]string, error) {
			left, err := v.Workspace.Unresolved(ctx, m.Workspace, paths)
			return left, workspaceFailure(err)
		})
		if err != nil || len(paths) == 0 {
			return err
		}
		if err := durable.FailUnlessResumed(ctx, at, fail(journal.FailWorkspace, "%s left conflicts in %s", spec.Resolver, strings.Join(paths, ", "))); err != nil {
			return err
		}
	}
}

func workspaceFailure(err error) error {
	if err == nil {
		return nil
	}
	return fail(journal.FailWorkspace, "%v", err)
}
