package gate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"strconv"
	"time"

	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/tool"
)

// A call holds the state that the attempts at one use of a tool, or at one undo,
// share.
type call struct {
	*Gate
	Caller
	scope durable.Scope
	tool  *Tool
	// undoes is the write to take back, if the call is an undo.
	undoes *write

	// intent holds what all attempts share. Its arguments are normalised, so
	// what is judged is exactly what runs.
	intent  record.ToolIntent
	args    map[string]any
	invalid error
	// delivery is worked out for each attempt, as a person's answer may bring new values.
	delivery delivery
	// retries counts the attempts that ended with an unknown outcome, since a person
	// last looked at the call. failedAt is when the last of them ended.
	retries  int
	failedAt time.Time
	// unsure says that one of those attempts may really have had its effect, and was not just
	// retried after an error. tried says that this process has made an attempt.
	unsure, tried bool
	// keySent is when the call was first made, or first since a person last looked at it.
	keySent time.Time
	// shown is the summary of the latest request for approval, as it was raised.
	shown string
}

func newCall(g *Gate, s durable.Scope, by Caller, name string, t *Tool, args json.RawMessage) *call {
	c := &call{Gate: g, Caller: by, scope: s, tool: t}
	if t == nil {
		c.tool = &Tool{Tool: tools.Tool{Spec: tool.Spec{Name: name}}}
	}
	c.intent = record.ToolIntent{Agent: by.Agent, Tool: c.tool.Name, Asked: fingerprint(name, args), Risk: c.tool.Risk, Reach: string(c.tool.Reach)}
	c.setArgs(args)
	if by.Agent == "" {
		c.intent.Spec = Describe(c.tool)
	}
	return c
}

// setArgs gives the call its arguments: first those that were asked for, and
// perhaps later a person's.
func (c *call) setArgs(args json.RawMessage) {
	value, err := expr.Decode(args)
	c.invalid = err
	if err == nil {
		if c.Agent != "" {
			value = c.tool.args.Mend(value)
		}
		c.args, c.invalid = c.accept(c.tool, value)
		if c.invalid == nil {
			value = c.args
		}
		args, _ = plainjson.Marshal(value) // what was decoded encodes
	}
	if c.intent.Requested == nil {
		c.intent.Requested = c.intent.Args
	}
	if bytes.Equal(c.intent.Requested, args) {
		c.intent.Requested = nil
	}
	c.intent.Args = args
	c.intent.ArgsHash = digest.Of(args)
}

func (c *call) once(ctx context.Context, op journal.Op) (record.ToolResult, error) {
	return durable.Once(ctx, c.scope, durable.Work[record.ToolIntent, record.ToolResult]{
		Op:     op,
		Effect: true,
		Owns:   c.owns,
		Begin:  c.begin,
		Do:     c.do,
		Again:  c.again,
		Apply:  c.apply,
	})
}

// owns compares a call as it was asked for, since its normal form depends on
// today's schema. Format 1 stored only the normal form.
func (c *call) owns(stored record.ToolIntent) bool {
	return stored.Asked == c.intent.Asked || stored.Asked == ""
}

// fingerprint identifies a call, however its JSON is spaced.
func fingerprint(name string, args json.RawMessage) string {
	b := bytes.NewBufferString(name)
	_ = json.Compact(b, args) // the gate refuses what is not JSON
	return digest.Of(b.Bytes())[:12]
}

// begin decides an attempt, and takes a slot for it if it runs.
func (c *call) begin(ctx context.Context, a durable.Attempt[record.ToolIntent]) (record.ToolIntent, error) {
	intent, err := c.decide(ctx, a)
	intent.Repeats = c.repeatedBy()
	if err != nil || !intent.Decision.Runs() {
		return intent, err
	}
	if cooldown := c.Breakers.Open(c.breaker()); cooldown > 0 && a.Last == nil && c.undoes == nil {
		intent.Decision = record.Refused
		intent.Rule = "circuit_breaker"
		intent.Text = fmt.Sprintf("%s keeps failing, and is paused for another %s.", c.breaker().Name, cooldown.Round(time.Second))
		return intent, nil
	}
	// Round drops the monotonic reading, which stands still while a machine sleeps.
	c.keySent = cmp.Or(c.keySent, time.Now().Round(0))
	return intent, c.Slots.Take(ctx)
}

func (c *call) decide(ctx context.Context, a durable.Attempt[record.ToolIntent]) (record.ToolIntent, error) {
	if a.Last != nil && a.Last.Requested != nil {
		c.setArgs(a.Last.Args) // a person's change holds for every later attempt
	}
	intent := c.intent
	if a.Last != nil && a.Last.Decision == record.Denied && a.Failure == nil {
		return *a.Last, nil // only the record of its result was lost
	}
	if left, ok := c.memory.takeLeftover(c.scope.Key(), intent); ok {
		c.setArgs(left.intent.Args)
		intent = c.intent
		intent.Decision = record.Assumed
		intent.Rule = record.RuleStands
		intent.Text = left.result
		return intent, nil
	}
	c.delivery = c.deliver()
	// If the last attempt has an unknown outcome, a person's approval of it also
	// covers this one.
	if lost(a) {
		if err := c.Toolbox.AwaitGone(ctx, c.request().Key); err != nil {
			return intent, err
		}
		c.unsure = c.unsure || !c.tried // the journal does not tell the two apart
		c.keySent = cmp.Or(c.keySent, a.Since)
		intent.Decision = a.Last.Decision
		intent.By = a.Last.By
		ask, err := c.needsLook(ctx, a)
		if err != nil {
			return intent, err
		}
		if ask {
			c.unsure = false
			c.keySent = time.Time{}
			answer, err := c.askInDoubt(ctx, c.doubtAbout(a.N-1), a.Failure)
			intent.Decision = record.Approved
			intent.By = answer.By
			intent.Rule = "in_doubt"
			if answer.Option == journal.OptionDone {
				intent.Decision = record.Assumed
				intent.Text = answer.Text
			}
			if err != nil || intent.Decision == record.Assumed {
				return intent, err
			}
		}
	}
	d, err := c.verdict(ctx)
	if err != nil {
		return intent, err
	}
	intent.Rule = d.Rule
	switch {
	case d.Verdict == guard.Refuse:
		intent.Decision = record.Refused
		intent.Text = d.Reason
	case intent.Decision == record.Approved && !c.newlyRepeated(*a.Last) && !c.approvalOf(a.N).Asked():
	case d.Verdict == guard.Ask || c.approvalOf(a.N).Asked():
		return c.askApproval(ctx, a.N, d)
	default:
		intent.Decision = record.Allowed
	}
	return intent, nil
}

// verdict judges the call, with the arguments that it has now.
func (c *call) verdict(ctx context.Context) (guard.Decision, error) {
	secret, err := c.weighMasks(ctx)
	if err != nil {
		return secret, err
	}
	d := guard.Decision{Verdict: guard.Allow, Rule: "the undo of an allowed call"}
	if c.undoes == nil {
		d = guard.Decide(*c.Rules, c.facts(secret))
	} else if secret.Verdict != "" {
		d = secret
	}
	if d.Verdict != guard.Refuse && c.writesGarbledText() {
		d = guard.Decision{Verdict: guard.Refuse, Rule: "encoding", Reason: garbledReason}
	}
	if d.Verdict != guard.Allow {
		d.Reason = c.masker().Text(d.Reason) // a rule's error may quote an argument
	}
	return c.unlessRepeated(d.And(secret)), nil
}

// lost reports whether the last attempt may or may not have had its effect.
func lost(a durable.Attempt[record.ToolIntent]) bool {
	return a.Last != nil && a.Last.Decision != record.Refused && a.Last.Decision != record.Denied &&
		(a.Failure == nil || a.Failure.Kind == journal.FailUnknown)
}

// doubtful reports whether a person must be asked if a lost attempt happened,
// because it is an outside write that cannot safely be retried.
func (c *call) doubtful(last record.ToolIntent) bool {
	if !last.WritesOutside() {
		return false
	}
	return !c.idempotent() || last.Decision == record.Assumed || c.retries > c.Policy.ToolRetries
}

// needsLook reports whether a person must say what became of the lost attempt before a.
// That includes an idempotent write whose key may be forgotten, and one which the gate no
// longer lets through: to refuse, deny or change it would hide that it may have happened.
func (c *call) needsLook(ctx context.Context, a durable.Attempt[record.ToolIntent]) (bool, error) {
	if c.doubtful(*a.Last) || c.doubtAbout(a.N-1).Asked() {
		return true, nil
	}
	if !c.unsure || !c.makesWrite() || c.approvalOf(a.N).Asked() {
		return false, nil
	}
	if time.Since(c.keySent) > keyLife {
		return true, nil
	}
	d, err := c.verdict(ctx)
	approved := a.Last.Decision == record.Approved && !c.newlyRepeated(*a.Last)
	return d.Verdict == guard.Refuse || d.Verdict == guard.Ask && !approved, err
}

func (c *call) facts(secret guard.Decision) guard.Call {
	t := c.tool
	facts := guard.Call{
		Tool: t.Name, Tags: t.Tags, Risk: t.Risk, Idempotent: t.Idempotent, Outside: t.Reach == tools.Outside,
		Listed: t.Run != nil, Invalid: c.invalid, Args: c.delivery.args, ByAgent: c.Agent != "", Secret: secret,
		Rejected: string(c.Rejected),
	}
	if name, ok := facts.Args["path"].(string); ok && name != "" && (t.Reach == tools.Tree || t.Reach == tools.Edit) {
		facts.CleanArgs = maps.Clone(facts.Args)
		facts.CleanArgs["path"] = path.Clean(name)
	}
	url, _ := c.args["url"].(string)
	facts.Steered, facts.FailedBefore, facts.KnownURL = c.memory.about(c.intent, url)
	// A workflow's author wrote a step's arguments, and so chose where they come from.
	facts.KnownURL = facts.KnownURL || !facts.ByAgent && !facts.Steered
	return facts
}

func (c *call) askInDoubt(ctx context.Context, at durable.Scope, why *journal.Failure) (journal.Answer, error) {
	about := c.context()
	what := "A call of "
	about.Text = "Convoke was stopped while it ran."
	if why != nil {
		about.Text = why.Message
	}
	advice := ""
	if c.undoes != nil {
		what = "The undo of "
	} else if c.tool.output != nil {
		about.Result = c.tool.Output
		advice = " Later steps and its undo may need its result, as JSON: " + c.tool.output.Type().String()
	}
	return durable.Ask(ctx, at, journal.Request{
		Kind:    journal.InDoubt,
		Summary: what + c.tool.Name + " may or may not have happened. Look, then say whether it is done." + advice,
		Context: about,
	})
}

func (c *call) context() journal.Context {
	about := journal.Context{Step: cmp.Or(c.Step, c.scope.Key()), Agent: c.Agent, Tool: c.tool.Name, Args: c.intent.Args}
	if c.tool.Preview != nil && c.undoes == nil {
		about.Command = c.Masker.Text(c.tool.Preview(c.request()))
	}
	return about
}

// request returns the call as its tool sees it, but with masks in place of secrets.
func (c *call) request() tool.Call {
	return tool.Call{Args: c.intent.Args, Key: digest.Of([]byte(c.scope.Run() + "\n" + string(c.scope.Key()) + "\n" + c.memory.salt))}
}

func numbered(name string, n int) string {
	if n == 1 {
		return name
	}
	return name + "-" + strconv.Itoa(n)
}
