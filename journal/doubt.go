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
	last := map[Key]record.ToolIntent{} // of the calls with no result yet
	unsure := map[Key]string{}          // the tools of those writes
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
			last[e.Key] = p
			if p.WritesOutside() && p.Decision.Runs() {
				unsure[e.Key] = p.Tool
			}
		case record.Outcome[record.ToolResult]:
			decision := last[e.Key].Decision
			delete(last, e.Key)
			// The refusal of a second attempt says nothing of the first.
			if decision != record.Refused && decision != record.Denied && (p.Error == nil || p.Error.Kind != FailUnknown) {
				delete(unsure, e.Key)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(unsure)) {
		const warning = "The call of %s at %s was under way, and may have happened. Check before you make it again."
		warnings = append(warnings, fmt.Sprintf(warning, unsure[key], key))
	}
	return warnings, nil
}
