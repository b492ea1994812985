package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// Undo takes back the outside writes that were completed at or inside s, newest
// first. Each undo is keyed by the call that it undoes, so none happens twice.
// A write whose tool has no undo stays, as does one that is still in doubt, and
// the run's result says so. If s is one try of a saga, the next takes such a write as made.
func (g *Gate) Undo(ctx context.Context, s durable.Scope, by Caller) error {
	reused := within(&g.memory, g.memory.reused, s.Key())
	for _, key := range slices.Sorted(maps.Keys(reused)) {
		s.At(key).Note(record.Note{Kind: record.NoteGap, Message: fmt.Sprintf("%s was reused, so its writes stand until run %s is rolled back", key, reused[key])})
	}
	unsure := within(&g.memory, g.memory.calls.Unsure, s.Key())
	for _, key := range slices.Sorted(maps.Keys(unsure)) {
		s.At(key).Note(record.Note{Kind: record.NoteGap, Message: fmt.Sprintf("the call of %s at %s may or may not have happened, and was not undone", unsure[key].Tool, key)})
		g.memory.doubt(s.Key(), key, unsure[key])
	}
	for _, w := range g.memory.within(s.Key()) {
		// Only a server can fail to be found. It has no undos, and must not hold up the others.
		found, _ := g.Toolbox.Find(ctx, []string{w.intent.Tool}, by.Workspace)
		hasUndo := len(found) > 0 && found[0].Undo != nil
		if !hasUndo {
			g.memory.leave(s.Key(), w)
		}
		if w.intent.TakenOver() {
			continue // the undo, or the warning, belongs to the call that made the write
		}
		at := s.At(w.key)
		if !hasUndo {
			at.Note(record.Note{Kind: record.NoteGap, Message: fmt.Sprintf("%s has no undo, so its call at %s stands", w.intent.Tool, w.key)})
			continue
		}
		c := newCall(g, at.Sub("undo"), by, w.intent.Tool, found[0], w.intent.Args)
		c.undoes = &w
		c.Strict = true // an undo that a person denies is not done
		if _, err := c.once(ctx, journal.Undo); err != nil {
			return g.NamingStanding(s.Key(), err)
		}
	}
	return nil
}

// WritesWithin returns the outside writes inside key that stand, in the order of their positions.
func (g *Gate) WritesWithin(key journal.Key) (intents []record.ToolIntent) {
	byKey := func(a, b write) int { return cmp.Compare(a.key, b.key) }
	for _, w := range slices.SortedFunc(slices.Values(g.memory.within(key)), byKey) {
		intents = append(intents, w.intent)
	}
	return intents
}

// NamingStanding adds to a failure the writes inside key that still stand.
func (g *Gate) NamingStanding(key journal.Key, err error) error {
	const most = 10
	f, failed := errors.AsType[*journal.Failure](err)
	if !failed {
		return err
	}
	named := *f
	standing := slices.DeleteFunc(g.memory.within(key), func(w write) bool { return w.intent.TakenOver() })
	for _, w := range standing[:min(len(standing), most)] {
		named.Message += fmt.Sprintf("\n  Not undone: %s at %s", w.intent.Tool, w.key)
	}
	if len(standing) > most {
		named.Message += fmt.Sprintf("\n  Not undone: %d more", len(standing)-most)
	}
	return &named
}
