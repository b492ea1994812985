package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/convoke/convoke/model"
)

// A Request is something that only a person can decide.
type Request struct {
	ID      string      `json:"id"`
	Run     string      `json:"run"`
	Kind    RequestKind `json:"kind"`
	Summary string      `json:"summary"`
	Options []string    `json:"options"`
	Context Context     `json:"context"`
	// Deadline, unless it is zero, is when the request lapses. Default is then the
	// answer to a question: one of its options, or else the text of a reply.
	Deadline time.Time `json:"deadline,omitzero"`
	Default  string    `json:"default,omitempty"`
}

// Overdue reports whether r has a deadline that has passed.
func (r Request) Overdue(now time.Time) bool { return !r.Deadline.IsZero() && !now.Before(r.Deadline) }

// Lapse returns the answer that r gets at its deadline. An approval is denied. A
// question gets its default or, if it has none, an answer without an option.
func (r Request) Lapse() Answer {
	a := Answer{Request: r.ID, By: "the deadline", Lapsed: true}
	switch {
	case r.Kind == Approval:
		a.Option = OptionDeny
	case r.Default != "" && slices.Equal(r.Options, Question.Options()):
		a.Option = OptionReply
		a.Text = r.Default
	default:
		a.Option = r.Default
	}
	return a
}

// A Batch is equal for the requests that one answer can settle: the approvals that
// one rule wants for one tool in one run. A call that another rule singles out is
// never swept along.
type Batch struct{ run, tool, rule string }

// Batch returns r's batch. Only the approval of a call has one.
func (r Request) Batch() (_ Batch, ok bool) {
	if r.Kind != Approval || r.Context.Tool == "" {
		return Batch{}, false
	}
	return Batch{r.Run, r.Context.Tool, r.Context.Rule}, true
}

// A RequestKind says why a person is asked.
type RequestKind string

// The kinds of request.
const (
	Approval RequestKind = "approval"
	Question RequestKind = "question"
	Budget   RequestKind = "budget"
	Rounds   RequestKind = "rounds"
	Conflict RequestKind = "conflict"
	InDoubt  RequestKind = "in_doubt"
	SealKey  RequestKind = "seal_key" // this machine cannot open a secret that the work needs
)

// requestKinds declares each kind's options, and the one of them that takes a text.
func requestKinds() map[RequestKind]requestRules {
	//exhaustive:enforce
	return map[RequestKind]requestRules{
		Approval: {options: []string{OptionApprove, OptionDeny}, withText: OptionDeny},
		Question: {options: []string{OptionReply}, withText: OptionReply},
		Budget:   {options: []string{OptionRaise, OptionStop}, withText: OptionRaise},
		Rounds:   {options: []string{OptionRetry, OptionAccept, OptionStop}},
		Conflict: {options: []string{OptionUphold, OptionDismiss}},
		InDoubt:  {options: []string{OptionDone, OptionRetry, OptionStop}, withText: OptionDone},
		SealKey:  {options: []string{OptionRetry, OptionStop}},
	}
}

type requestRules struct {
	options  []string
	withText string
}

// Options returns the answers that a request of kind k has, unless it brings its own.
func (k RequestKind) Options() []string { return requestKinds()[k].options }

// TextOption returns the one of a kind's options that takes a text, or "".
func (k RequestKind) TextOption() string { return requestKinds()[k].withText }

// The options of the requests. A question from a workflow may have its own.
const (
	OptionApprove = "approve"
	OptionDeny    = "deny"
	OptionReply   = "reply" // with text
	OptionRaise   = "raise" // with the limit's new total
	OptionStop    = "stop"
	OptionRetry   = "retry"
	OptionAccept  = "accept"
	OptionUphold  = "uphold"
	OptionDismiss = "dismiss"
	OptionDone    = "done" // with the call's result, if there is one
)

// Context is what a person needs in order to decide. Each kind of request
// sets the fields that bear on it.
type Context struct {
	Step  Key    `json:"step,omitempty"`
	Agent string `json:"agent,omitempty"`

	Tool string          `json:"tool,omitempty"`
	Args json.RawMessage `json:"args,omitempty"`
	// Result is the JSON Schema that the text of the answer done must meet, if it has one.
	Result json.RawMessage `json:"result,omitempty"`
	// Command is what would really run.
	Command string `json:"command,omitempty"`
	Rule    string `json:"rule,omitempty"`
	// Text is what a guard flagged, or why an outcome is unknown.
	Text string `json:"text,omitempty"`

	// Needed is the smallest total that lets the next call go.
	Limit  *model.USD `json:"limit,omitempty"`
	Spent  *model.USD `json:"spent,omitempty"`
	Needed *model.USD `json:"needed,omitempty"`

	// DropsText says that the workflow would read no text after a question's option.
	DropsText bool `json:"drops_text,omitempty"`

	Rounds  int             `json:"rounds,omitempty"`
	Finding json.RawMessage `json:"finding,omitempty"`
	// Last is the last round's value: for verify, the review and its artifact.
	Last json.RawMessage `json:"last,omitempty"`
}

// An Answer settles one request.
type Answer struct {
	Request string `json:"request"`
	Option  string `json:"option"`
	Text    string `json:"text,omitempty"`
	// Args, with approve, is a JSON object to call the tool with, in place of all
	// the arguments that were shown. The gate judges the call again.
	Args json.RawMessage `json:"args,omitempty"`
	By   string          `json:"by"`
	// Lapsed says that nobody answered by the deadline.
	Lapsed bool `json:"lapsed,omitempty"`
	// Queued is set by a server. It queues a waiting run in the same event as its
	// answer, so that no crash can come between the two.
	Queued bool `json:"queued,omitempty"`
}

// Admit returns a with its option spelt as r has it, or says why a is no
// answer to r.
func (r Request) Admit(a Answer) (Answer, error) {
	if a.Lapsed && !r.Deadline.IsZero() {
		return r.Lapse(), nil
	}
	a.Lapsed = false
	i := slices.Index(r.Options, a.Option)
	if i < 0 {
		i = slices.IndexFunc(r.Options, func(o string) bool { return strings.EqualFold(o, a.Option) })
	}
	if i < 0 {
		return a, fmt.Errorf("%q is no option of %s: choose from %s", a.Option, r.ID, strings.Join(r.Options, ", "))
	}
	a.Option = r.Options[i]
	_, isCall := r.Batch()
	switch {
	case a.Args != nil && (!isCall || a.Option != OptionApprove):
		return a, errors.New("only the answer approve to a call takes arguments, so nothing was answered")
	case !r.TakesText(a.Option) && strings.TrimSpace(a.Text) != "":
		return a, r.refuseText(a.Option)
	case r.Kind == Question && a.Option == OptionReply && strings.TrimSpace(a.Text) == "":
		return a, errors.New("reply needs the text of the reply")
	case r.Kind == Budget && a.Option == OptionRaise:
		total, err := model.ParseUSD(a.Text)
		if err != nil {
			return a, fmt.Errorf("raise needs the limit's new total: %w", err)
		}
		if limit := r.Context.Limit; limit != nil && total <= *limit {
			return a, fmt.Errorf("raise takes the new total, and %s is not above the limit of %s", total, *limit)
		}
	}
	return a, nil
}

// TakesText reports whether anything would come of a text that follows option.
func (r Request) TakesText(option string) bool {
	if r.Kind == Question && !r.Context.DropsText {
		return true
	}
	return option == r.Kind.TextOption()
}

func (r Request) refuseText(option string) error {
	next := "Give the option alone"
	if option == OptionApprove && r.Kind == Approval {
		next = "It lets the call go exactly as it is shown. To change it, give the new arguments as args (--args JSON), or answer deny and say how"
	}
	return fmt.Errorf("%s takes no text, so nothing was answered\n  %s", option, next)
}
