package guard

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/convoke/convoke/tool"
)

// A Call is all that the gate knows of one request to use a tool.
type Call struct {
	Tool       string
	Tags       []string
	Risk       tool.Risk
	Idempotent bool
	// Outside says that the tool acts beyond the workspace.
	Outside bool
	// Listed says that the caller may use the tool at all.
	Listed bool
	// Invalid is the complaint of the tool's schema about Args, if it has one.
	Invalid error
	Args    map[string]any
	// CleanArgs, if not nil, are Args with the file's path in its shortest form. A rule
	// that restricts holds if it matches either, so ./a is no way around a rule on a.
	CleanArgs map[string]any
	// ByAgent says that a model asked, and not a workflow's step.
	ByAgent bool
	// Steered says that the run has read text that could have steered it.
	Steered bool
	// FailedBefore says that this same call has failed in this run.
	FailedBefore bool
	// Rejected names a review before the call that found blocking faults, if the
	// workflow has gone on without reading its verdict.
	Rejected string
	// KnownURL says that the URL came from the run's input or a web result.
	KnownURL bool
	// Secret is what the masks in the call make of it, unless it is zero.
	Secret Decision
}

func (c Call) writesOutside() bool { return c.Outside && c.Risk != tool.Read }

// A Verdict is what the gate does with a call.
type Verdict string

// The verdicts.
const (
	Allow  Verdict = "allow"
	Ask    Verdict = "ask"
	Refuse Verdict = "refuse"
)

// A Decision is a verdict with its grounds.
type Decision struct {
	Verdict Verdict `json:"verdict"`
	// Rule names the step that decided, and the written rule if there is one.
	Rule string `json:"rule"`
	// Reason is for the model or the person. It is empty for [Allow].
	Reason string `json:"reason,omitempty"`
}

// And adds to d another rule that asks about the same call. It names both, since
// one answer can settle all the calls that have the same rule.
func (d Decision) And(other Decision) Decision {
	if d.Verdict == Ask && other.Verdict == Ask && !strings.Contains(d.Reason, other.Reason) {
		d.Rule += " and " + other.Rule
		d.Reason += ", and " + other.Reason
	}
	return d
}

// Decide is the gate. The first step that applies wins, so always_allow lifts
// only the defaults that follow it, and never a rule.
func Decide(rules Rules, c Call) Decision {
	if !c.Listed {
		return Decision{Refuse, "unlisted", fmt.Sprintf("%.100q is not one of your tools", c.Tool)}
	}
	if c.Invalid != nil {
		return Decision{Refuse, "invalid_arguments", fmt.Sprintf("the arguments of %s are wrong: %v", c.Tool, c.Invalid)}
	}
	s := &subject{Call: c}
	for _, r := range rules.Forbidden {
		if doubt, ok := s.restrictedBy(r); ok {
			return Decision{Refuse, r.label("forbidden"), fmt.Sprintf("this call is forbidden by the rule %q%s", r, doubt)}
		}
	}
	if c.Secret.Verdict == Refuse {
		return c.Secret
	}
	asks := s.mustAsk(rules.RequireApproval)
	if c.writesOutside() && c.Rejected != "" {
		// Whoever is asked for another reason must hear of this too, since one approval covers both.
		unread := Decision{Ask, "unread_verdict", "the review at " + c.Rejected + " ended in revision_needed, and the workflow has not read that verdict"}
		asks = cmp.Or(asks.And(unread), unread)
	}
	if asks.Verdict == Ask {
		return asks
	}
	if r, ok := s.allowedBy(rules.AlwaysAllow); ok {
		return Decision{Verdict: Allow, Rule: r.label("always_allow")}
	}
	switch {
	case c.Risk != tool.Read && c.Risk != tool.Write:
		return Decision{Ask, "unclassified", "nobody has said whether " + c.Tool + " reads or writes"}
	case c.writesOutside() && c.ByAgent && c.Steered:
		return Decision{Ask, "steered", c.Tool + " acts outside the workspace, and the run has read text that could have steered it"}
	case c.Tool == "web_fetch" && !c.KnownURL:
		return Decision{Ask, "unknown_url", "the URL came neither from the run's input nor from a web result"}
	}
	return Decision{Verdict: Allow, Rule: "default"}
}

// Deadline returns the shortest deadline of the require_approval rules that match
// a call, or zero if none has one.
func (r Rules) Deadline(c Call) (shortest time.Duration) {
	s := &subject{Call: c}
	for _, rule := range r.RequireApproval {
		if rule.Deadline == 0 || shortest != 0 && rule.Deadline >= shortest {
			continue
		}
		if _, ok := s.restrictedBy(rule); ok {
			shortest = rule.Deadline
		}
	}
	return shortest
}

// A subject is a call that rules are being tried on.
type subject struct {
	Call
	line *shellLine // parsed on first need
}

// shell returns the call's command argument, parsed, or nil if it has none.
func (s *subject) shell() *shellLine {
	if v := s.Args["command"]; s.line == nil && v != nil {
		s.line = &shellLine{opaque: true, intricate: true}
		if text, ok := v.(string); ok {
			s.line = parseShell(text)
		}
	}
	return s.line
}

// mustAsk returns the first of the call's own grounds for asking that always_allow cannot lift, or zero.
func (s *subject) mustAsk(rules []Rule) Decision {
	switch ruled := s.requiresApproval(rules); {
	case ruled.Verdict == Ask:
		return ruled
	case s.Risk == tool.Destructive:
		return Decision{Ask, "destructive", s.Tool + " is destructive"}
	case s.writesOutside() && s.FailedBefore && !s.Idempotent:
		return Decision{Ask, "failed_before", "this same call has failed before, and " + s.Tool + " is not idempotent"}
	case s.Secret.Verdict == Ask:
		return s.Secret
	}
	return Decision{}
}

// requiresApproval asks under every rule that matches, so that a wide rule does not
// hide a narrow one, such as one on large amounts. It returns zero if none does.
func (s *subject) requiresApproval(rules []Rule) (all Decision) {
	for _, r := range rules {
		if doubt, ok := s.restrictedBy(r); ok {
			d := Decision{Ask, r.label("require_approval"), fmt.Sprintf("this call needs approval under the rule %q%s", r, doubt)}
			all = cmp.Or(all.And(d), d)
		}
	}
	return all
}

// restrictedBy reports whether a rule matches or cannot be ruled out. In the
// second case, doubt is a clause that says why.
func (s *subject) restrictedBy(r Rule) (doubt string, ok bool) {
	if !r.restricts(s.Tool, s.Tags) || !r.bulky(s.Call) {
		return "", false
	}
	if r.Command != "" {
		switch s.shell().runs(r.Command) {
		case no:
			return "", false
		case perhaps:
			doubt = ", because what the line would run cannot be known; write its commands out in full"
		case surely:
		}
	}
	holds, err := r.holds(s.Args)
	if err == nil && !holds && s.CleanArgs != nil {
		holds, err = r.holds(s.CleanArgs)
	}
	if err != nil {
		return cmp.Or(doubt, fmt.Sprintf(", because its condition failed: %v", err)), true
	}
	return doubt, holds
}

// allowedBy returns a rule that surely matches. Rules on commands may cover a
// line between them, and then the first that helps is returned.
func (s *subject) allowedBy(rules []Rule) (Rule, bool) {
	var partial []Rule
	for _, r := range rules {
		if !r.names(s.Tool, s.Tags) || !r.bulky(s.Call) {
			continue
		}
		if holds, err := r.holds(s.Args); err != nil || !holds {
			continue
		}
		if r.Command == "" || r.Command == "*" && s.shell() != nil {
			return r, true
		}
		partial = append(partial, r)
	}
	if len(partial) == 0 {
		return Rule{}, false
	}
	return s.shell().coveredBy(partial)
}
