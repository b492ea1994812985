package gate

import (
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/internal/record"
)

const (
	rerunRule = "rerun"
	// alreadyMade follows the runs in a warning. [call.wasWarned] finds them by it in stored requests.
	alreadyMade = " already made this write, or one like it"
)

// unlessRepeated makes d ask if the call would repeat a write of another run of the same
// job, or one that this run has left in doubt. No rule lifts that, and
// neither does an idempotency key, as each call has its own.
func (c *call) unlessRepeated(d guard.Decision) guard.Decision {
	if d.Verdict == guard.Refuse || !c.makesWrite() {
		return d
	}
	if c.memory.inDoubtSinceLastTry(c.scope.Key(), c.intent) {
		d = guard.Decision{Verdict: guard.Ask, Rule: "in_doubt", Reason: "an earlier try of this saga may have made this write"}.And(d)
	} else if c.inDoubtElsewhere() {
		d = guard.Decision{Verdict: guard.Ask, Rule: "in_doubt", Reason: "an earlier call in this run may have made this write"}.And(d)
	}
	if warning := c.repeatWarning(); warning != "" {
		d = guard.Decision{Verdict: guard.Ask, Rule: rerunRule, Reason: warning}.And(d)
	}
	return d
}

// inDoubtElsewhere reports whether a person has stopped another call of the same write, and
// so left it in doubt. A run goes on past such a call if it is in an optional step.
// A sibling's call that is under way, or waits for its answer, is a write of its own.
func (c *call) inDoubtElsewhere() bool {
	for key, attempts := range c.memory.unsureLike(c.intent) {
		for n := 1; n <= attempts && key != c.scope.Key(); n++ {
			if doubtAt(c.scope.At(key), n).Stopped() {
				return true
			}
		}
	}
	return false
}

func (c *call) makesWrite() bool { return c.undoes == nil && c.intent.WritesOutside() }

// repeatedBy names the other runs of the same job that have made the call's write.
func (c *call) repeatedBy() (runs []string) {
	if c.Repeats == nil || !c.makesWrite() {
		return nil
	}
	return c.Repeats(c.Step, c.intent)
}

// repeatWarning says which other runs have made the call's write, if any has.
func (c *call) repeatWarning() string {
	switch runs := c.repeatedBy(); len(runs) {
	case 0:
		return ""
	case 1:
		return "run " + runs[0] + " has" + alreadyMade
	default:
		return "runs " + strings.Join(runs, " and ") + " have" + alreadyMade
	}
}

// wasWarned reports whether the latest request named each run that has made the write.
// The warning comes first among a request's reasons.
func (c *call) wasWarned() bool {
	_, reasons, _ := strings.Cut(c.shown, c.tool.Name+": ")
	named, _, warned := strings.Cut(reasons, alreadyMade)
	return !slices.ContainsFunc(c.repeatedBy(), func(run string) bool { return !warned || !strings.Contains(named, " "+run+" ") })
}

// newlyRepeated reports whether a run has made the write since the call's last attempt.
func (c *call) newlyRepeated(last record.ToolIntent) bool {
	return slices.ContainsFunc(c.repeatedBy(), func(run string) bool { return !slices.Contains(last.Repeats, run) })
}
