package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// approvalOf returns the position of the first request to approve the nth attempt.
func (c *call) approvalOf(n int) durable.Scope { return c.scope.Sub(numbered("approval", n)) }

// askApproval has a person decide attempt n, of which the gate has said d.
//
// While their request waits, another run of the same job may make the write. An
// approval that was given without knowing that does not count, and they are asked again.
func (c *call) askApproval(ctx context.Context, n int, d guard.Decision) (record.ToolIntent, error) {
	intent, err := c.negotiate(ctx, c.approvalOf(n), d, "")
	for round := 1; err == nil && intent.Decision == record.Approved; round++ {
		again := c.approvalOf(n).Beside(numbered(rerunRule, round))
		if !again.Asked() && c.wasWarned() {
			break
		}
		d, err = c.verdict(ctx)
		if err == nil {
			intent, err = c.negotiate(ctx, again, d, intent.By+" approved it, but another run has made the write since that request was raised.")
		}
	}
	return intent, err
}

// negotiate asks at first until the call is approved or denied.
//
// A person may approve it with other arguments, which the gate then judges. It asks
// once more if it has a new reason to, or if it refuses them: a slip in the JSON
// must not cost a run its call.
func (c *call) negotiate(ctx context.Context, first durable.Scope, d guard.Decision, complaint string) (record.ToolIntent, error) {
	at := first
	for round := 2; ; round++ {
		request := c.approvalRequest(d, complaint)
		c.shown = request.Summary
		if raised, ok := at.Request(); ok {
			c.shown = raised.Summary
		}
		answer, err := durable.Ask(ctx, at, request)
		if err != nil || answer.Option != journal.OptionApprove || answer.Args == nil {
			return c.answered(d, answer), err
		}
		at = first.Beside(numbered("again", round))
		before := c.intent.Args
		args := answer.Args
		// The next answer is about what the next request showed, whatever the gate would say today.
		next, askedAgain := at.Request()
		if askedAgain {
			args = next.Context.Args
		}
		changed, err := c.change(ctx, args)
		if err != nil {
			return c.intent, err
		}
		switch {
		case changed.Verdict == guard.Refuse && askedAgain:
			return c.refused(changed), nil
		case changed.Verdict == guard.Refuse:
			complaint = fmt.Sprintf("%s approved it with %s, but %s.", answer.By, args, changed.Reason)
			c.setArgs(before)
			c.delivery = c.deliver()
		case changed.Verdict == guard.Ask && (askedAgain || !strings.Contains(d.Reason, changed.Reason)):
			complaint = answer.By + " changed the arguments to these, for which there is another reason to ask."
			d = changed
		case !askedAgain:
			return c.answered(d, answer), nil
		}
	}
}

// change gives the call a person's arguments, and judges it anew.
func (c *call) change(ctx context.Context, args json.RawMessage) (guard.Decision, error) {
	before := c.intent.ArgsHash
	c.setArgs(args)
	c.delivery = c.deliver()
	if c.undoes != nil && c.intent.ArgsHash != before {
		return guard.Decision{Verdict: guard.Refuse, Rule: "undo", Reason: "an undo takes the arguments of the call that it undoes"}, nil
	}
	return c.verdict(ctx)
}

func (c *call) approvalRequest(d guard.Decision, complaint string) journal.Request {
	about := c.context()
	about.Rule = d.Rule
	about.Text = complaint
	return journal.Request{
		Kind:     journal.Approval,
		Summary:  fmt.Sprintf("%s wants to call %s: %s.", cmp.Or(c.Agent, "A step"), c.tool.Name, d.Reason),
		Context:  about,
		Deadline: durable.Deadline(c.Rules.Deadline(c.facts(guard.Decision{}))),
	}
}

// answered returns the call's intent as an answer has decided it.
func (c *call) answered(d guard.Decision, answer journal.Answer) record.ToolIntent {
	intent := c.intent
	intent.Rule = d.Rule
	intent.By = answer.By
	intent.Decision = record.Denied
	switch {
	case answer.Lapsed:
		intent.Text = "Nobody approved this call before its deadline."
	case answer.Option != journal.OptionApprove:
		intent.Text = "A person denied this call. " + answer.Text
	default:
		intent.Decision = record.Approved
	}
	return intent
}

func (c *call) refused(d guard.Decision) record.ToolIntent {
	intent := c.intent
	intent.Rule = d.Rule
	intent.Decision = record.Refused
	intent.Text = d.Reason
	return intent
}
