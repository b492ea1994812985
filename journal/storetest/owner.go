package storetest

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

func name(i int) string { return "r-" + strconv.Itoa(i) }

func oneOwner(f *fixture) {
	o := f.start("r")
	for _, s := range []journal.Store{f.a, f.b} {
		_, err := s.Claim(f.Context(), "r")
		f.is(err, journal.ErrOwned)
	}
	f.ok(o.Release(f.Context(), 0))
	_, err := f.b.Claim(f.Context(), "r")
	f.ok(err)
}

func createdAndClaimed(f *fixture) {
	ctx := f.Context()
	f.ok(f.a.Post(ctx, "r", f.creation()))
	o, err := f.a.Claim(ctx, "r")
	f.ok(err)
	f.same(f.summary("r").Status, journal.StatusRunning)
	_, err = f.b.Claim(ctx, "r")
	f.is(err, journal.ErrOwned)
	f.ok(o.Release(ctx, 1, f.event(journal.Started, 1)))
	f.is(f.b.Post(ctx, "r", f.creation()), journal.ErrDuplicate)
	f.same([]any{f.count("r"), f.summary("r").Status}, []any{2, journal.StatusStopped})
}

func formerOwner(f *fixture) {
	ctx := f.Context()
	for i, next := range []journal.Store{f.a, f.b} {
		former := f.start(name(i))
		f.ok(former.Release(ctx, 0))
		present, err := next.Claim(ctx, name(i))
		f.ok(err)
		f.is(former.Append(ctx, []journal.Event{f.event(journal.Started, 1)}), journal.ErrFenced)
		f.is(former.Release(ctx, 0, f.ending(journal.StatusDone)), journal.ErrFenced)
		_, err = former.Posts(ctx, 0)
		f.is(err, journal.ErrFenced)
		f.ok(present.Append(ctx, []journal.Event{f.event(journal.Started, 2)}))
		f.same(f.count(name(i)), 2)
	}
}

func closeEndsClaims(f *fixture) {
	o := f.start("r")
	f.ok(f.a.Close())
	f.same(f.summary("r").Status, journal.StatusStopped)
	_, err := f.b.Claim(f.Context(), "r")
	f.ok(err)
	if o.Append(f.Context(), []journal.Event{f.event(journal.Started, 1)}) == nil || f.count("r") != 1 {
		f.Error("an owner wrote after its store was closed")
	}
}

func unseenPosts(f *fixture) {
	ctx := f.Context()
	o := f.start("r", f.ask("q-1"))
	f.ok(f.b.Post(ctx, "r", f.answer("q-1")))
	f.ok(o.Append(ctx, []journal.Event{f.event(journal.Started, 1)}))
	f.ok(f.b.Post(ctx, "r", f.event(journal.Cancelled, nil)))
	for after, want := range map[int64][]int64{0: {3, 5}, 3: {5}, 5: nil, math.MaxInt64: nil} {
		posts, err := o.Posts(ctx, after)
		f.ok(err)
		var got []int64
		for _, e := range posts {
			got = append(got, e.Seq)
		}
		f.same(got, want)
	}
	for _, seen := range []int64{2, 4} {
		f.is(o.Release(ctx, seen, f.ending(journal.StatusWaiting)), journal.ErrUnseen)
	}
	_, err := f.b.Claim(ctx, "r")
	f.is(err, journal.ErrOwned)
	f.ok(o.Append(ctx, []journal.Event{f.event(journal.Finished, 1)}))
	f.ok(o.Release(ctx, 5, f.ending(journal.StatusCancelled)))
	f.same(f.count("r"), 7)
}

func deliveries(f *fixture) {
	ctx := f.Context()
	delivered := func(subject string, done bool) {
		f.ok(f.b.Post(ctx, "r", f.event(journal.Alerted, record.Delivery{Subject: subject, Done: done})))
	}
	f.ok(f.a.Post(ctx, "r", f.event(journal.Created, record.Creation{Alerts: true})))
	o, err := f.a.Claim(ctx, "r")
	f.ok(err)
	f.ok(o.Append(ctx, []journal.Event{f.ask("q-1"), f.ask("q-2"), f.ask("q-3")}))
	delivered("q-1", true)
	delivered("q-2", false)
	posts, err := o.Posts(ctx, 0)
	f.ok(err)
	f.same(len(posts), 0)

	failure := f.ending(journal.StatusFailed)
	f.ok(o.Release(ctx, 0, failure))
	f.ok(f.b.Post(ctx, "r", f.answer("q-3")))
	before := f.summary("r")
	f.same(before.UnsentAlerts, []string{"q-2", failure.AlertSubject()})
	delivered(failure.AlertSubject(), true)
	before.UnsentAlerts = []string{"q-2"}
	f.same(f.summary("r"), before)

	f.ok(f.a.Post(ctx, "done", f.event(journal.Created, record.Creation{Alerts: true, DoneAlert: true})))
	o, err = f.a.Claim(ctx, "done")
	f.ok(err)
	end := f.ending(journal.StatusDone)
	f.ok(o.Release(ctx, 0, end))
	f.same(f.summary("done").UnsentAlerts, []string{end.AlertSubject()})
	f.ok(f.b.Post(ctx, "done", f.event(journal.Alerted, record.Delivery{Subject: end.AlertSubject(), Done: true})))
	f.same(len(f.summary("done").UnsentAlerts), 0)
}

func queuing(f *fixture) {
	ctx := f.Context()
	queue := func(retry bool) { f.ok(f.b.Post(ctx, "r", f.event(journal.Queued, record.Queuing{Retry: retry}))) }
	drive := func(events ...journal.Event) {
		o, err := f.a.Claim(ctx, "r")
		f.ok(err)
		f.ok(o.Release(ctx, 0, events...))
	}
	is := func(status journal.Status, queued bool) {
		s := f.summary("r")
		f.same([]any{s.Status, s.Queued}, []any{status, queued})
	}
	f.ok(f.a.Post(ctx, "r", f.creation()))
	queue(false)
	drive(f.event(journal.Resumed, record.Resumption{Queued: true}))
	is(journal.StatusStopped, true)
	drive(f.event(journal.Resumed, nil))
	is(journal.StatusStopped, false)

	drive(f.ending(journal.StatusFailed))
	queue(false)
	is(journal.StatusFailed, false)
	queue(true)
	is(journal.StatusStopped, true)

	drive(f.ending(journal.StatusWaiting))
	queue(true)
	is(journal.StatusWaiting, false)
}

const rounds = 10

func racingCreations(f *fixture) {
	for i := range rounds {
		e := f.creation()
		f.oneWinner(f.race(6, func(_ int, s journal.Store) error { return s.Post(f.Context(), name(i), e) }), journal.ErrDuplicate)
		f.same(f.count(name(i)), 1)
	}
}

func racingClaims(f *fixture) {
	for i := range rounds {
		f.ok(f.a.Post(f.Context(), name(i), f.creation()))
		f.oneWinner(f.race(6, func(_ int, s journal.Store) error {
			_, err := s.Claim(f.Context(), name(i))
			return err
		}), journal.ErrOwned)
	}
}

func racingAnswers(f *fixture) {
	o := f.start("r")
	for i := range rounds {
		f.ok(o.Append(f.Context(), []journal.Event{f.ask(name(i))}))
		e := f.answer(name(i))
		f.oneWinner(f.race(6, func(_ int, s journal.Store) error { return s.Post(f.Context(), "r", e) }), journal.ErrDuplicate)
	}
	f.same([]int{f.count("r"), f.summary("r").Requests}, []int{1 + 2*rounds, 0})
}

func answerRacesRelease(f *fixture) {
	for i := range 2 * rounds {
		o, answer, waiting := f.start(name(i), f.ask("q-1")), f.answer("q-1"), f.ending(journal.StatusWaiting)
		errs := f.race(2, func(n int, s journal.Store) error {
			if n == i%2 {
				return o.Release(f.Context(), 2, waiting)
			}
			return s.Post(f.Context(), name(i), answer)
		})
		f.ok(errs[1-i%2])
		want := journal.StatusStopped
		if errs[i%2] != nil {
			f.is(errs[i%2], journal.ErrUnseen)
			want = journal.StatusRunning
		}
		f.same(f.summary(name(i)).Status, want)
	}
}

func deleteRacesClaim(f *fixture) {
	for i := range rounds {
		f.ok(f.a.Post(f.Context(), name(i), f.creation()))
		errs := f.race(2, func(n int, s journal.Store) error {
			if n == 0 {
				return s.Delete(f.Context(), name(i))
			}
			_, err := s.Claim(f.Context(), name(i))
			return err
		})
		deleted := errs[0] == nil && errors.Is(errs[1], journal.ErrNotFound)
		if claimed := errors.Is(errs[0], journal.ErrOwned) && errs[1] == nil; !deleted && !claimed {
			f.Errorf("delete and claim gave %v", errs)
		}
	}
}

// concurrentWriters has, for each run, an owner that appends pairs of events,
// another process that answers it, and a reader that must never see half a pair.
func concurrentWriters(f *fixture) {
	const runs = 4
	ctx := f.Context()
	var asks, answers []journal.Event
	for i := range rounds {
		asks, answers = append(asks, f.ask(name(i))), append(answers, f.answer(name(i)))
	}
	var owners []journal.Owner
	for i := range runs {
		owners = append(owners, f.start(name(i), asks...))
	}
	pair := []journal.Event{f.event(journal.Started, 1), f.event(journal.Finished, 1)}
	f.ok(errors.Join(f.race(3*runs, func(i int, s journal.Store) (err error) {
		for n := 0; n < rounds && err == nil; n++ {
			switch run := i / 3; i % 3 {
			case 0:
				err = owners[run].Append(ctx, pair)
			case 1:
				err = s.Post(ctx, name(run), answers[n])
			default:
				if _, err = owners[run].Posts(ctx, 0); err == nil {
					err = f.pairsAreWhole(name(run))
				}
			}
		}
		return err
	})...))
	for i := range runs {
		f.ok(f.pairsAreWhole(name(i)))
		f.same([]int{f.count(name(i)), f.summary(name(i)).Requests}, []int{1 + 4*rounds, 0})
	}
}

func (f *fixture) pairsAreWhole(run string) error {
	events, err := f.read(run, 0)
	for i, e := range events {
		if e.Seq != int64(i+1) || e.Kind == journal.Started && (i+1 == len(events) || events[i+1].Kind != journal.Finished) {
			return fmt.Errorf("run %s has a gap or half an append at event %d", run, i+1)
		}
	}
	return err
}
