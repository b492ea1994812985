package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/engine/gate"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

func (r *Run) parallel(ctx context.Context, s durable.Scope, v view, step *spec.Step) (result, error) {
	names := make([]string, len(step.Steps))
	for i, branch := range step.Steps {
		names[i] = branch.Key
	}
	return r.fanOut(ctx, s, v, step, names,
		func(ctx context.Context, s durable.Scope, v view, i int) (result, error) {
			return r.step(ctx, s, v, step.Steps[i])
		},
		func(values []json.RawMessage) any {
			byID := make(map[string]json.RawMessage, len(values))
			for i, value := range values {
				byID[cmp.Or(step.Steps[i].ID, names[i])] = value
			}
			return byID
		})
}

func (r *Run) each(ctx context.Context, s durable.Scope, v view, step *spec.Step, list json.RawMessage) (result, error) {
	value := decode(list)
	items, ok := value.([]any)
	switch {
	case !ok && value != nil:
		return result{}, fail(journal.FailExpression, "each needs a list")
	case len(items) > step.Max:
		return result{}, fail(journal.FailLimit, "the list has %d items, and max is %d", len(items), step.Max)
	}
	names := make([]string, len(items))
	for i := range items {
		names[i] = record.ItemSeries.Name(i)
	}
	countDone := progress(s, len(items))
	return r.fanOut(ctx, s, v, step, names,
		func(ctx context.Context, s durable.Scope, v view, i int) (result, error) {
			res, _, err := r.sequence(ctx, s, v.bind("item", items[i]).bind("index", int64(i)), step.Steps)
			if err == nil {
				countDone()
			}
			return res, err
		},
		func(values []json.RawMessage) any { return values })
}

// progress returns what counts one finished item of the list at s. For a long
// list it leaves a note at every twentieth of the way.
func progress(s durable.Scope, total int) (countDone func()) {
	const (
		longList = 20
		notes    = 20
	)
	every := max(total/notes, longList/2)
	var mu sync.Mutex // keeps the notes in order
	done := 0
	return func() {
		mu.Lock()
		defer mu.Unlock()
		done++
		if total > longList && (done%every == 0 || done == total) {
			s.Sub(strconv.Itoa(done)).Note(record.Note{Kind: record.NoteProgress, Message: fmt.Sprintf("%d of %d items done", done, total)})
		}
	}
}

// readyBranches is how many branches are under way beyond those that may have a
// call in flight, so that no slot stands idle while others pause before a retry.
const readyBranches = 256

// fanOut runs branches together, and gathers their values if all succeed. If
// they may edit, each has a workspace of its own, and those are merged in order.
func (r *Run) fanOut(ctx context.Context, s durable.Scope, v view, step *spec.Step, names []string,
	branch func(context.Context, durable.Scope, view, int) (result, error), gather func([]json.RawMessage) any,
) (result, error) {
	ends := make([]workspace.State, len(names))
	soFar := make([]json.RawMessage, len(names))
	underWay := v.Limits.Parallel
	if !v.HasTotals() { // a branch checks those as it starts, so it must not start long before its turn
		underWay += readyBranches
	}
	results, err := durable.ForkWithin(ctx, s, names, underWay, func(ctx context.Context, s durable.Scope, i int) (result, error) {
		v := v
		if step.Edits {
			var discard func()
			v.Place, discard = r.fork(s, v.Place)
			defer discard()
		}
		res, err := branch(ctx, s, v, i)
		ends[i] = gate.StateOf(v.Workspace)
		if err != nil {
			soFar[i] = res.Output
		}
		return res, err
	})
	values := make([]json.RawMessage, len(results))
	var rejected []journal.Key
	for i, res := range results {
		values[i] = res.Output
		rejected = append(rejected, res.Rejected...)
	}
	if err == nil {
		err = r.merge(ctx, s, v, names, ends)
	}
	if err != nil {
		failed := result{Rejected: rejected}
		// The branches that finished are not shown, as if they were the whole.
		if i := slices.IndexFunc(soFar, func(review json.RawMessage) bool { return review != nil }); i >= 0 {
			failed.Output = soFar[i]
		}
		return failed, err
	}
	all, err := resultOf(gather(values), slices.ContainsFunc(results, func(res result) bool { return res.Partial }))
	all.Rejected = rejected
	return all, err
}
