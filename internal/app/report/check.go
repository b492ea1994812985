package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// Check returns what each workflow can cost and its tree, then the problems. Unless
// one was asked for by name, the built-in workflows are only listed. past holds the
// latest runs of each. A report with errors has no trees, since its bounds would be too low.
func (s Style) Check(r engine.Report, byName bool, past map[string][]journal.Summary) string {
	var b strings.Builder
	var builtIn []string
	unpriced := false
	for _, name := range slices.Sorted(maps.Keys(r.Workflows)) {
		switch w := r.Workflows[name]; {
		case !r.OK:
		case w.BuiltIn && !byName:
			builtIn = append(builtIn, name)
		default:
			unpriced = unpriced || w.MaxUSD == nil
			b.WriteString(strings.TrimSpace(s.Paint(plain.Bold, plain.Line(name))+"  "+s.Paint(plain.Dim, plain.Line(w.Description))) + "\n")
			fmt.Fprintf(&b, "Budget %s a run · at most %s\n%s", w.Budget, worst(w.Bound, w.Budget), usualCost(past[name]))
			b.WriteString(Table{Style: s, Rows: tree("", w.Steps, w.Budget)}.String() + "\n")
		}
	}
	if len(builtIn) > 0 {
		fmt.Fprintf(&b, "Built in: %s. To see one: %s\n\n", strings.Join(builtIn, ", "), s.Command("check", builtIn[0]))
	}
	if unpriced && len(r.Unpriced) > 0 {
		fmt.Fprintf(&b, "No price is known for %s. Set a provider's key, or see `tiers` and `models` in config.yaml.\n\n", plain.Line(strings.Join(r.Unpriced, ", ")))
	}
	b.WriteString(Problems(r.Problems))
	warnings := len(r.Problems.Warnings())
	words := []string{s.Paint(plain.Green, "✓ no errors")}
	if !r.OK {
		words[0] = s.Paint(plain.Red, "✗ "+Count(max(len(r.Problems)-warnings, 1), "error"))
	}
	if warnings > 0 {
		words = append(words, Count(warnings, "warning"))
	}
	return b.String() + strings.Join(append(words, Count(len(r.Workflows), "workflow"), Count(len(r.Agents), "agent")), " · ") + "\n"
}

// Problems returns each problem with its likely fix, and a blank line after them.
func Problems(problems engine.Problems) string {
	if len(problems) == 0 {
		return ""
	}
	return problems.Error() + "\n\n"
}

// worst says the most that one run can take.
func worst(b spec.Bound, budget model.USD) string {
	if cost := dollars(b, budget); cost != "" && b.MaxCalls > 0 {
		return calls(b) + " and " + cost
	}
	return calls(b)
}

// usualCost says what runs have taken, if there are any.
func usualCost(runs []journal.Summary) string {
	if len(runs) == 0 {
		return ""
	}
	byCost := slices.SortedFunc(slices.Values(runs), func(a, b journal.Summary) int {
		return cmp.Or(cmp.Compare(a.Usage.USD, b.Usage.USD), cmp.Compare(a.Usage.Calls, b.Usage.Calls))
	})
	median := byCost[len(runs)/2].Usage
	usual := fmt.Sprintf("%s and %s", median.USD, Count(median.Calls, "call"))
	if len(runs) == 1 {
		return "Last run: " + usual + "\n"
	}
	return fmt.Sprintf("Last %d runs: usually %s, at most %s\n", len(runs), usual, byCost[len(runs)-1].Usage.USD)
}

func calls(b spec.Bound) string {
	if b.MaxCalls >= spec.MaxCalls {
		return "over " + Count(b.MaxCalls, "call")
	}
	return Count(b.MaxCalls, "call")
}

// dollars returns a worst case that the budget would not cut first, or else "".
func dollars(b spec.Bound, budget model.USD) string {
	if b.MaxUSD == nil || *b.MaxUSD >= budget {
		return ""
	}
	return b.MaxUSD.String()
}

func tree(margin string, nodes []*engine.Node, budget model.USD) (rows [][]Cell) {
	for i, n := range nodes {
		branch := "├─ "
		below := "│  "
		if i == len(nodes)-1 {
			branch = "└─ "
			below = "   "
		}
		row := []Cell{{Text: margin + branch + plain.Line(label(n))}, {}, {}, {Text: plain.Line(remarks(n)), Ink: plain.Dim}}
		if n.MaxCalls > 0 {
			row[1].Text = calls(n.Bound)
			row[2].Text = dollars(n.Bound, budget)
		}
		rows = append(append(rows, row), tree(margin+below, n.Steps, budget)...)
	}
	return rows
}

// label says what a step is, such as "plan: agent planner" or "loop ×3".
func label(n *engine.Node) string {
	text := strings.TrimSpace(cmp.Or(n.Role, string(n.Kind)) + " " + n.Target)
	if n.Role == n.Target && n.Role != "" {
		text = n.Role
	}
	if n.Max > 0 {
		text += fmt.Sprintf(" ×%d", n.Max)
	}
	if n.ID != "" {
		text = n.ID + ": " + text
	}
	return text
}

// remarks says on which model a step runs, when, and whom it may call.
func remarks(n *engine.Node) string {
	var words []string
	add := func(prefix, text string) {
		if text != "" {
			words = append(words, prefix+text)
		}
	}
	add("", n.Model)
	add("if ", condition(n.If))
	add("until ", condition(n.Until))
	add("delegates to ", strings.Join(n.Delegates, ", "))
	add("hands off to ", strings.Join(n.Handoffs, ", "))
	if n.Parts > 1 {
		words = append(words, fmt.Sprintf("up to %d parts a round", n.Parts))
	}
	if n.Optional {
		words = append(words, "optional")
	}
	return strings.Join(words, " · ")
}

// condition shortens an expression to a reminder of it.
func condition(source string) string {
	return text.ClipRunes(strings.Join(strings.Fields(source), " "), 40)
}
