package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/app/report/findings"
	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/journal"
)

type inboxView struct {
	Requests []requestView
	Batches  []batchView
	Older    string
	// Run is set if the inbox is narrowed to one.
	Run string
	// Query is that of the page's address. Its forms carry it, to come back here.
	Query string
	// Whole says that no open request is left out.
	Whole bool
}

// A requestView keeps its personal data: whoever approves a message has to see
// who gets it.
type requestView struct {
	journal.Request
	Of journal.Summary
	// Review is the last round's value, if that is a review.
	Review *findings.Result
	// Refusal is set if an answer to the request has just been refused.
	Refusal *refusal
}

// A batchView lists approvals that one answer can settle. That answer is given to
// the Last, and so reaches none that has come since the list was made.
type batchView struct {
	Calls []journal.Request
	Last  journal.Request
	Of    journal.Summary
}

// A refusal is an answer that was not recorded, and the reason.
type refusal struct {
	journal.Answer
	Reason string
}

// Changeable reports whether the request is for a call that can be approved with other arguments.
func (r requestView) Changeable() bool {
	_, isCall := r.Batch()
	return isCall && r.Context.Args != nil
}

// Editable returns the call's arguments as JSON for a person to change, with an
// escape for each character that would hide or reorder text.
func (r requestView) Editable() string {
	var indented bytes.Buffer
	_ = json.Indent(&indented, r.Context.Args, "", "  ") // they come from a journal's JSON
	var b strings.Builder
	for _, char := range indented.String() {
		if s := string(char); plain.Block(s) == s {
			b.WriteString(s)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, char) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// Needed returns the lowest total that lets a budget's next call go, or "".
func (r requestView) Needed() string {
	if r.Context.Needed == nil {
		return ""
	}
	return report.Needed(r.Request).String()
}

// Due says when the request lapses, if it does.
func (r requestView) Due() string { return report.Deadline(r.Request) }

// Noted returns the other options that take a text. They share a field that is folded away.
func (r requestView) Noted() []string {
	return slices.DeleteFunc(slices.Clone(r.Options), func(option string) bool { return option == r.Typed() || !r.TakesText(option) })
}

// Typed returns the option that has a field for its text, if there is one.
func (r requestView) Typed() string {
	option := r.Kind.TextOption()
	if option == journal.OptionDeny || !slices.Contains(r.Options, option) {
		return ""
	}
	return option
}

// Suggested returns a new total for a budget: twice the limit, or what the
// next call needs if that is more.
func (r requestView) Suggested() string {
	if r.Context.Limit == nil || r.Context.Needed == nil {
		return ""
	}
	return fmt.Sprintf("%.2f", max(2**r.Context.Limit, report.Needed(r.Request)).Dollars())
}

func (c *console) inbox(v visit) (page, error) {
	view, err := c.readInbox(v)
	return view.page(), err
}

func (view inboxView) page() page {
	return page{template: "inbox", Title: "Inbox", Section: "inbox", Refresh: refreshFast, Data: view}
}

func (c *console) readInbox(v visit) (inboxView, error) {
	view := inboxView{Run: v.FormValue("run")}
	if query := v.URL.Query().Encode(); query != "" {
		view.Query = "?" + query
	}
	runs, older, err := c.list(v, journal.Query{Run: view.Run, Asking: true})
	if err != nil {
		return view, err
	}
	view.Older = older
	view.Whole = older == "" && view.Query == ""
	for _, run := range runs {
		res, err := c.Runtime.Result(v.Context(), run.Run)
		if err != nil && !errors.Is(err, journal.ErrNotFound) { // it may have been pruned since
			return view, err
		}
		for _, calls := range report.Batches(res.Requests) {
			if len(calls) > 1 {
				view.Batches = append(view.Batches, batchView{calls, calls[len(calls)-1], run})
			}
		}
		for _, r := range res.Requests {
			request := requestView{Request: r, Of: run}
			if last, ok := findings.Parse(r.Context.Last); ok {
				request.Review = &last
			}
			view.Requests = append(view.Requests, request)
		}
	}
	return view, nil
}

// answer records an answer in the name of the viewer's token, and goes back to
// the inbox. If that was one run's and is now empty, it goes to the run.
func (c *console) answer(v visit) (page, error) {
	a := journal.Answer{
		Request: v.PathValue("request"),
		Option:  v.PostFormValue("option"),
		Text:    cmp.Or(typed(v, "text"), typed(v, "note")),
		By:      v.Name,
	}
	if v.PostForm.Has("args") {
		a.Args = append([]byte{}, typed(v, "args")...) // never nil, so that an empty one is refused
	}
	run, answerErr := c.Answer(v.Context(), a, v.PostForm.Has("and_earlier"))
	view, err := c.readInbox(v)
	switch {
	case answerErr != nil:
		return c.refused(v, view, a, answerErr), nil
	case view.Run != "" && len(view.Requests) == 0:
		return page{redirect: runPath(run)}, err
	}
	return page{redirect: "/inbox" + view.Query}, err
}

// refused shows why an answer was not recorded: on its form, with what was typed,
// if the request is still open.
func (c *console) refused(v visit, view inboxView, a journal.Answer, err error) page {
	status, reason := c.Explain(err)
	i := slices.IndexFunc(view.Requests, func(r requestView) bool { return r.ID == a.Request && slices.Contains(r.Options, a.Option) })
	if i < 0 {
		return problem(status, reason)
	}
	view.Requests[i].Refusal = &refusal{a, reason}
	p := view.page()
	p.status = status
	p.Address = v.Base + "/inbox" + view.Query
	return p
}
