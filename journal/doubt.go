package journal

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/convoke/convoke/internal/record"
)

// doubtfulWrites returns a warning for each outside write, and each undo, whose outcome is not known.
// A cancelled run asks nobody about those, and people would take them for not made.
func doubtfulWrites(ctx context.Context, s Store, run string) (warnings []string, err error) {
	writes := record.NewCalls()
	undos := record.NewCalls()
	for e, err := range s.Events(ctx, run, 0) {
		if err != nil {
			return nil, err
		}
		calls := writes
		if e.Op == Undo {
			calls = undos
		} else if e.Op != Tool {
			continue
		}
		payload, err := e.Payload()
		if err != nil {
			return nil, err
		}
		switch p := payload.(type) {
		case record.ToolIntent:
			calls.Start(e.Key, p)
		case record.Outcome[record.ToolResult]:
			calls.Finish(e.Key, p.Error)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(writes.Unsure)) {
		const warning = "The call of %s at %s was under way, and may have happened. Check before you make it again."
		warnings = append(warnings, fmt.Sprintf(warning, writes.Unsure[key].Tool, key))
	}
	for _, key := range slices.Sorted(maps.Keys(undos.Unsure)) {
		const warning = "The undo of %s at %s did not finish, so that write and earlier ones may still stand. Roll the run back to undo them."
		warnings = append(warnings, fmt.Sprintf(warning, undos.Unsure[key].Tool, key.Parent()))
	}
	return warnings, nil
}
