package journal

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/convoke/convoke/internal/record"
)

// doubtfulWrites returns a warning for each outside write whose outcome is not known.
// A cancelled run asks nobody about those, and people would take them for not made.
func doubtfulWrites(ctx context.Context, s Store, run string) (warnings []string, err error) {
	calls := record.NewCalls()
	for e, err := range s.Events(ctx, run, 0) {
		if err != nil {
			return nil, err
		}
		if e.Op != Tool {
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
	for _, key := range slices.Sorted(maps.Keys(calls.Unsure)) {
		const warning = "The call of %s at %s was under way, and may have happened. Check before you make it again."
		warnings = append(warnings, fmt.Sprintf(warning, calls.Unsure[key].Tool, key))
	}
	return warnings, nil
}
