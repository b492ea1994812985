package console

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/convoke/convoke/journal"
)

type runsView struct {
	Runs              []journal.Summary
	Statuses, Periods []choice
	Query             journal.Query
	Since             string
	Filtered          bool
	// Older links to the next page, if there is one.
	Older string
}

func (c *console) runs(v visit) (page, error) {
	statuses := []journal.Status{"", journal.StatusRunning, journal.StatusWaiting, journal.StatusDone,
		journal.StatusFailed, journal.StatusStopped, journal.StatusCancelled}
	q := journal.Query{
		Workflow: strings.TrimSpace(v.FormValue("workflow")),
		Status:   journal.Status(v.FormValue("status")),
	}
	if !slices.Contains(statuses, q.Status) {
		return page{}, refuse("%q is no status of a run", q.Status)
	}
	view := runsView{Since: v.FormValue("since"), Filtered: v.URL.RawQuery != ""}
	for _, s := range statuses {
		view.Statuses = append(view.Statuses, choice{cmp.Or(string(s), "all"), withParam(v.Request, "status", string(s)), s == q.Status})
	}
	var err error
	q.Since, view.Periods, err = period(v, "ever")
	if err != nil {
		return page{}, err
	}
	view.Query = q
	view.Runs, view.Older, err = c.list(v, q)
	return page{template: "runs", Title: "Runs", Section: "runs", Refresh: refreshFast, Data: view}, err
}

// list returns the page of runs that the visit asks for, and the link to the next.
func (c *console) list(v visit, q journal.Query) (runs []journal.Summary, older string, err error) {
	q.After = v.FormValue("after")
	q.Limit = pageSize + 1
	runs, err = c.List(v.Context(), q)
	if len(runs) > pageSize {
		runs = runs[:pageSize]
		older = withParam(v.Request, "after", runs[pageSize-1].Run)
	}
	return runs, older, err
}

// period reads the parameter since, and returns the links that change it.
func period(v visit, usual string) (since time.Time, choices []choice, err error) {
	const day = 24 * time.Hour
	chosen := cmp.Or(v.FormValue("since"), usual)
	lengths := map[string]time.Duration{"24h": day, "7d": 7 * day, "30d": 30 * day}
	if length, ok := lengths[chosen]; ok {
		since = time.Now().Add(-length)
	} else if chosen != "ever" {
		return since, nil, refuse("since is %q: choose from 24h, 7d, 30d and ever", chosen)
	}
	for _, name := range []string{"24h", "7d", "30d", "ever"} {
		choices = append(choices, choice{name, withParam(v.Request, "since", name), name == chosen})
	}
	return since, choices, nil
}

// resume does nothing if the run has been resumed since its form was shown, as when that is sent twice.
func (c *console) resume(v visit) (page, error) {
	run := v.PathValue("run")
	if seen, err := strconv.ParseInt(v.PostFormValue("seen"), 10, 64); err == nil {
		for e, err := range c.Runtime.Store().Events(v.Context(), run, seen) {
			if err == nil && e.Kind == journal.Resumed {
				return page{redirect: runPath(run)}, nil
			}
		}
	}
	return page{redirect: runPath(run)}, c.Resume(v.Context(), run)
}

func (c *console) cancel(v visit) (page, error) {
	run := v.PathValue("run")
	return page{redirect: runPath(run)}, c.Cancel(v.Context(), run)
}
