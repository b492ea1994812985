package journal

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/convoke/convoke/internal/record"
)

// looseEnds folds a cancelled run into the outside writes that people would take for
// not made: those whose outcome is not known, and those of a saga that did not finish.
type looseEnds struct {
	calls record.Calls
	// made holds the tool of each write that was neither undone nor named in a warning.
	made map[Key]string
	// unfinished holds the sagas that have failed, or were still under way.
	unfinished map[Key]bool
}

// looseEndsOf returns a warning for each loose end, since a cancelled run asks nobody about them.
func looseEndsOf(ctx context.Context, s Store, run string) ([]string, error) {
	l := looseEnds{calls: record.NewCalls(), made: map[Key]string{}, unfinished: map[Key]bool{}}
	for e, err := range s.Events(ctx, run, 0) {
		if err == nil {
			err = l.apply(e)
		}
		if err != nil {
			return nil, err
		}
	}
	return l.warnings(), nil
}

func (l *looseEnds) apply(e Event) error {
	switch {
	case e.Op == Tool || e.Op == Undo:
		payload, err := e.Payload()
		l.applyCall(e, payload)
		return err
	case e.Kind == Noted && e.Key.Base() == string(record.NoteGap): // such as that its tool has no undo
		delete(l.made, e.Key.Parent())
	case e.Kind == Started && e.Op == Step:
		step, err := Decode[struct{ Kind string }](e)
		if step.Kind == "saga" {
			l.unfinished[e.Key] = true
		}
		return err
	case e.Kind == Finished && e.Op == Step && l.unfinished[e.Key]:
		saga, err := Decode[record.Outcome[record.StepResult]](e)
		if saga.Error == nil && saga.Value.Error == nil {
			delete(l.unfinished, e.Key)
		}
		return err
	}
	return nil
}

func (l *looseEnds) applyCall(e Event, payload any) {
	switch p := payload.(type) {
	case record.ToolIntent:
		if e.Op == Tool {
			l.calls.Start(e.Key, p)
		}
	case record.Outcome[record.ToolResult]:
		if e.Op == Tool {
			intent, refused := l.calls.Finish(e.Key, p.Error)
			if !refused && !intent.TakenOver() && intent.WritesOutside() && !p.Value.Failed {
				l.made[e.Key] = intent.Tool
			}
		} else if p.Error == nil {
			delete(l.made, e.Key.Parent())
		}
	}
}

func (l *looseEnds) warnings() (warnings []string) {
	for _, key := range slices.Sorted(maps.Keys(l.calls.Unsure)) {
		const warning = "The call of %s at %s was under way, and may have happened. Check before you make it again."
		warnings = append(warnings, fmt.Sprintf(warning, l.calls.Unsure[key].Tool, key))
	}
	sagas := slices.Collect(maps.Keys(l.unfinished))
	for _, key := range slices.Sorted(maps.Keys(l.made)) {
		if slices.ContainsFunc(sagas, key.Within) {
			const warning = "The write of %s at %s may still stand, since its saga did not finish. A rollback undoes it if its tool has an undo."
			warnings = append(warnings, fmt.Sprintf(warning, l.made[key], key))
		}
	}
	return warnings
}
