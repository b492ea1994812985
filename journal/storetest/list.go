package storetest

import (
	"math"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

func summaries(f *fixture) {
	ctx, created := f.Context(), f.creation()
	want := journal.Summary{Run: "r", Workflow: "review", Project: "/shop", Created: created.Time}
	after := func(e journal.Event, err error, status journal.Status, requests int) {
		f.Helper()
		f.ok(err)
		want.Updated, want.Status, want.Requests = e.Time, status, requests
		f.same(f.summary("r"), want)
	}
	after(created, f.a.Post(ctx, "r", created), journal.StatusStopped, 0)
	o, err := f.a.Claim(ctx, "r")
	after(created, err, journal.StatusRunning, 0)
	e := f.ask("q-1")
	after(e, o.Append(ctx, []journal.Event{e, f.event(journal.Started, 1)}), journal.StatusRunning, 1)
	e = f.ending(journal.StatusWaiting)
	after(e, o.Release(ctx, 0, e), journal.StatusWaiting, 1)
	e = f.answer("q-1")
	after(e, f.b.Post(ctx, "r", e), journal.StatusStopped, 0)
	o, err = f.a.Claim(ctx, "r")
	f.ok(err)
	want.Verdict, want.Usage.Calls = "pass", 5
	e = f.event(journal.Ended, journal.Ending{Status: journal.StatusDone, Output: []byte(`{"verdict": "pass"}`), Usage: want.Usage})
	after(e, o.Release(ctx, math.MaxInt64, e), journal.StatusDone, 0)
}

func queries(f *fixture) {
	ctx := f.Context()
	hour := func(h int) time.Time { return time.Date(2026, 1, 1, h, 0, 0, 0, time.UTC) }
	// They are not stored in order of time, and c and d share theirs.
	for _, r := range []struct {
		run, workflow, project string
		hour                   int
		status                 journal.Status
	}{
		{"f", "review", "/shop", 5, journal.StatusRunning},
		{"a", "review", "/shop", 1, journal.StatusStopped},
		{"b", "build", "/shop", 2, journal.StatusWaiting},
		{"c", "review", awkward, 3, journal.StatusDone},
		{"d", "build", awkward, 3, journal.StatusFailed},
		{"e", "review", "/shop", 4, journal.StatusStopped},
	} {
		e := f.event(journal.Created, record.Creation{Workflow: r.workflow, Project: r.project})
		e.Time = hour(r.hour)
		f.ok(f.a.Post(ctx, r.run, e))
		o, err := f.a.Claim(ctx, r.run)
		f.ok(err)
		switch r.status {
		case journal.StatusRunning:
		case journal.StatusStopped:
			f.ok(o.Release(ctx, 0))
		default:
			f.ok(o.Release(ctx, 0, f.ask("q-"+r.run), f.ending(r.status)))
		}
	}
	type query = journal.Query
	stopped := journal.StatusStopped
	for q, want := range map[query]string{
		{}: "fedcba", {Limit: 2}: "fe", {Limit: -1}: "fedcba", {Run: "c"}: "c", {Run: "c", Workflow: "build"}: "",
		{Workflow: "build"}: "db", {Project: "/shop"}: "feba", {Project: "/sho%"}: "", {Project: awkward[:16]}: "",
		{Status: journal.StatusRunning}: "f", {Status: stopped}: "ea", {Status: stopped, Limit: 1}: "e", {Status: stopped, After: "e"}: "a",
		{Status: journal.StatusDone}: "c", {Status: journal.StatusDone, Project: "/shop"}: "", {Status: journal.StatusWaiting}: "b", {Status: awkward}: "",
		{Asking: true}: "db", {Asking: true, Project: "/shop"}: "b", {Request: "q-c"}: "c", {Request: awkward}: "",
		{Since: hour(3)}: "fedc", {Before: hour(3)}: "ba", {Since: hour(2), Before: hour(4), Workflow: "build"}: "db",
		{After: "e", Limit: 1}: "d", {After: "d", Limit: 2}: "cb", {After: "a"}: "",
	} {
		runs, err := f.b.Runs(ctx, q)
		f.ok(err)
		var got strings.Builder
		for _, r := range runs {
			got.WriteString(r.Run)
		}
		if got.String() != want {
			f.Errorf("%+v selects %q, want %q", q, got.String(), want)
		}
	}
	_, err := f.b.Runs(ctx, query{After: "deleted"})
	f.is(err, journal.ErrNotFound)
}
