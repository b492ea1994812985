package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/journal"
)

// mostInFull is how many requests of one [journal.Batch] are shown in full.
const mostInFull = 3

// Batches sorts requests into those that one answer can settle, in the order of
// the first of each.
func Batches(requests []journal.Request) (all [][]journal.Request) {
	place := map[journal.Batch]int{}
	for _, r := range requests {
		batch, ok := r.Batch()
		i, known := place[batch]
		if !ok || !known {
			i = len(all)
			place[batch] = i
			all = append(all, nil)
		}
		all[i] = append(all[i], r)
	}
	return all
}

// Inbox returns the open requests, each with the commands that answer it. Of many
// that are alike it shows the first few, and the command that lists them all.
func (s Style) Inbox(requests []journal.Request) string {
	if len(requests) == 0 {
		return "Nothing is waiting for you.\n"
	}
	var parts []string
	for _, batch := range Batches(requests) {
		for _, r := range batch[:min(len(batch), mostInFull)] {
			parts = append(parts, s.pending(r))
		}
		if more := len(batch) - mostInFull; more > 0 {
			r := batch[0]
			parts = append(parts, fmt.Sprintf("And %s like these. To list them all, and answer them at once:\n    %s\n",
				Count(more, "more request"), s.Command("inbox", "--run", r.Run, "--tool", r.Context.Tool)))
		}
	}
	return strings.Join(parts, "\n")
}

// Listing returns every request, with a line for each of those that are alike.
// Only here are the commands that answer them all, since only here are all shown.
func (s Style) Listing(requests []journal.Request) string {
	if len(requests) == 0 {
		return s.Inbox(nil)
	}
	var parts []string
	for _, batch := range Batches(requests) {
		last := batch[len(batch)-1]
		if len(batch) == 1 {
			parts = append(parts, s.pending(last))
			continue
		}
		var b strings.Builder
		for _, r := range batch {
			fmt.Fprintf(&b, "%s  %s\n", s.Paint(plain.Yellow, plain.Line(r.ID)), plain.Line(CallLine(r)))
		}
		fmt.Fprintf(&b, "\nThese are %s of %s in run %s, under the rule %s. To answer them all:\n",
			Count(len(batch), "call"), plain.Line(last.Context.Tool), plain.Line(last.Run), plain.Line(last.Context.Rule))
		for _, option := range last.Options {
			fmt.Fprintf(&b, "    %s\n", s.Command("answer", last.ID, option, "--and-earlier"))
		}
		parts = append(parts, b.String())
	}
	return strings.Join(parts, "\n")
}

// CallLine returns what tells the call of a request from others like it. A command also
// gets its arguments on standard input, so its line may not show them all.
func CallLine(r journal.Request) string {
	var args map[string]any
	_ = json.Unmarshal(r.Context.Args, &args) // a call's arguments are an object
	for _, value := range args {
		if text, _ := value.(string); text == "" || !strings.Contains(r.Context.Command, text) {
			return strings.TrimSpace(r.Context.Command + "  " + string(r.Context.Args))
		}
	}
	return cmp.Or(r.Context.Command, string(r.Context.Args))
}
