package console

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/convoke/convoke/internal/app/report/findings"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/policy/pii"
	"github.com/convoke/convoke/journal"
)

const (
	// maxRows is the number of lanes, or of decisions, on one page.
	maxRows = 200
	// maxPayloads is the number of handoffs whose payload a page loads. The
	// others are a click away.
	maxPayloads = 20
)

// A runView is the head of each of a run's pages. Like all on them, its text is
// masked.
type runView struct {
	Run, Workflow string
	Status        journal.Status
	// Path is that of the run's first page, with the viewer's base.
	Path, Tab string
	Root      *journal.Span
	Usage     journal.Usage
	Budget    string
	// Spent is a fraction of the budget.
	Spent    float64
	Elapsed  time.Duration
	Requests int
	// Error is the failure that the run has not been driven past, and Failed the key of its step, if that has a page.
	Error  *journal.Failure
	Failed journal.Key
	// Stalled is why a server cannot drive the run.
	Stalled  string
	Outdated engine.Outdated
	Verdict  journal.Verdict
	Warnings []string
	Edited   bool
	// Reviews says that the run has a verify step.
	Reviews bool
	// RerunOf is the run that it does again, if it is a rerun.
	RerunOf string
	// Seq is that of the last event that the page shows.
	Seq int64

	trace  *journal.Trace
	result journal.Result
}

// tab returns the handler of one of a run's pages, whose template has that name.
func (c *console) tab(name string, show func(visit, *runView) (page, error)) handler {
	return func(v visit) (page, error) {
		r, err := c.openRun(v, v.PathValue("run"), name)
		if err != nil {
			return page{}, err
		}
		return show(v, r)
	}
}

// openRun reads the head of a run's pages. It loads no message.
func (c *console) openRun(v visit, run, tab string) (*runView, error) {
	res, err := c.Result(v.Context(), run)
	if err != nil {
		return nil, err
	}
	summary, err := journal.Find(v.Context(), c.Runtime.Store(), run)
	if err != nil {
		return nil, err
	}
	trace, err := journal.TraceOf(v.Context(), c.Runtime.Store(), res.Run)
	if err != nil {
		return nil, err
	}
	r := &runView{
		Run:      res.Run,
		Workflow: res.Workflow,
		Status:   res.Status,
		Path:     v.Base + runPath(res.Run),
		Tab:      tab,
		Root:     trace.Root,
		Usage:    res.Usage,
		Budget:   res.Budget.String(),
		Spent:    share(res.Usage.USD, res.Budget),
		Elapsed:  res.Elapsed,
		Requests: len(res.Requests),
		Verdict:  journal.VerdictOf(res.Output),
		Edited:   res.Edited,
		RerunOf:  summary.RerunOf,
		Seq:      trace.Seq,
		trace:    trace,
		result:   res,
	}
	for s := range trace.Root.All() {
		r.Reviews = r.Reviews || s.Step == "verify"
	}
	for _, warning := range res.Warnings {
		r.Warnings = append(r.Warnings, pii.Mask(warning))
	}
	return r, c.readFailure(v, r)
}

// readFailure says what keeps a run from going on.
func (c *console) readFailure(v visit, r *runView) (err error) {
	if r.result.Error == nil {
		return nil
	}
	if r.result.Error.Kind == journal.FailStalled {
		r.Stalled = pii.Mask(r.result.Error.Message)
	}
	r.Outdated = c.Runtime.Outdated(v.Context(), r.result)
	r.Error, err = r.trace.Failure(v.Context(), c.Runtime.Store(), r.Root.Attempts[len(r.Root.Attempts)-1])
	if r.Error == nil && r.Stalled == "" { // no attempt has failed, as when a rollback was cancelled
		r.Error = &journal.Failure{Message: pii.Mask(r.result.Error.Message)}
	}
	if r.Error != nil && r.trace.Span(r.Error.Step) != nil {
		r.Failed = r.Error.Step
	}
	return err
}

// Rerunnable reports whether a rerun is worth offering. A review is never rerun.
func (r *runView) Rerunnable() bool {
	return r.Workflow != "review" && r.Status != journal.StatusRunning
}

// Link returns the address of a span's page.
func (r *runView) Link(key journal.Key) string {
	return r.Path + "/span?key=" + url.QueryEscape(string(key))
}

func (r *runView) page(data any) page {
	p := page{template: r.Tab, Title: r.Workflow + " " + r.Run, Section: "runs", Refresh: refreshFast, Data: data}
	if r.Status.Final() {
		p.Refresh = refreshSlow
	}
	return p
}

// A handoff is the work that one agent passed to another, as a delegate or for good.
type handoff struct {
	*journal.Span
	From    string
	Payload *value
}

type timelineView struct {
	*runView
	Timeline timeline
	// Writing holds the end of each reply that is under way.
	Writing  []engine.Piece
	Handoffs []handoff
	Gallery  gallery
	// Output is set unless it is a review, which has a page of its own.
	Output   *value
	Headline string
}

func (c *console) timeline(v visit, r *runView) (page, error) {
	view := timelineView{runView: r, Timeline: timelineOf(v, r, r.Root), Gallery: r.gallery(r.Root, nil)}
	if c.Writing != nil && r.Status == journal.StatusRunning {
		view.Writing = c.Writing(r.Run)
	}
	if res, ok := findings.Parse(r.result.Output); ok && r.Reviews {
		view.Headline = findings.Headline(res, false)
	} else if out := r.result.Output; out != nil && string(out) != "null" {
		view.Output = new(valueOf(pii.MaskJSON(out)))
	}
	for _, l := range view.Timeline.Lanes {
		if l.Via == "" {
			continue
		}
		h := handoff{Span: l.Span, From: r.trace.Span(l.Parent).Agent}
		if len(view.Handoffs) < maxPayloads {
			d, err := r.trace.Detail(v.Context(), c.Runtime.Store(), l.Span)
			if err != nil {
				return page{}, err
			}
			h.Payload = new(valueOf(d.Input))
		}
		view.Handoffs = append(view.Handoffs, h)
	}
	return r.page(view), nil
}

type spanView struct {
	*runView
	Span *journal.Span
	// Around lists the spans that enclose it, from the outside in.
	Around []*journal.Span
	Took   time.Duration
	// Attempts are the span's, with the whole text of each failure.
	Attempts []journal.Attempt
	Detail   journal.Detail
	Turns    []journal.Turn
	// Timeline holds what is inside it.
	Timeline timeline
	Gallery  gallery
}

func (c *console) span(v visit, r *runView) (page, error) {
	s := r.trace.Span(journal.Key(v.FormValue("key")))
	if s == nil {
		return page{}, fmt.Errorf("span %q of run %s: %w", v.FormValue("key"), r.Run, journal.ErrNotFound)
	}
	view := spanView{runView: r, Span: s, Took: r.trace.Elapsed(s, time.Now()), Timeline: timelineOf(v, r, s)}
	var err error
	for _, a := range s.Attempts {
		a.Error, err = r.trace.Failure(v.Context(), c.Runtime.Store(), a)
		if err != nil {
			return page{}, err
		}
		view.Attempts = append(view.Attempts, a)
	}
	for outer := r.trace.Span(s.Parent); outer != r.Root; outer = r.trace.Span(outer.Parent) {
		view.Around = slices.Insert(view.Around, 0, outer)
	}
	view.Detail, err = r.trace.Detail(v.Context(), c.Runtime.Store(), s)
	if err == nil && s.Kind == journal.AgentSpan {
		view.Turns, err = r.trace.Conversation(v.Context(), c.Runtime.Store(), s)
	}
	view.Gallery = r.gallery(s, view.Detail.Input)
	return r.page(view), err
}

type auditView struct {
	*runView
	Entries []journal.AuditEntry
	Pages   []choice
}

func (c *console) audit(v visit, r *runView) (page, error) {
	view := auditView{runView: r}
	view.Entries, view.Pages = paged(v, r.trace.Audit)
	return r.page(view), nil
}

// paged returns the rows that the visit asks for, and links to every page if
// there are several. A page that does not exist is taken for the nearest.
func paged[T any](v visit, rows []T) ([]T, []choice) {
	pages := slices.Collect(slices.Chunk(rows, maxRows))
	if len(pages) < 2 {
		return rows, nil
	}
	n, _ := strconv.Atoi(v.FormValue("page"))
	n = min(max(n, 1), len(pages))
	links := make([]choice, len(pages))
	for i := range links {
		label := strconv.Itoa(i + 1)
		links[i] = choice{label, withParam(v.Request, "page", label), i+1 == n}
	}
	return pages[n-1], links
}
