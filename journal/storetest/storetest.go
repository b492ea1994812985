// Package storetest is the one suite that every [journal.Store] passes.
package storetest

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// A Factory makes a new, empty database. Each call of the function that it
// returns opens that database anew, as another process would.
type Factory func(t testing.TB) (open func() (journal.Store, error))

// Run checks the whole contract of [journal.Store] and [journal.Owner].
func Run(t *testing.T, fresh Factory) {
	tests := map[string]func(*fixture){
		"EventsComeBackAsTheyWentIn":         eventsComeBack,
		"LongJournalsAreReadFromAnyPoint":    longJournals,
		"AnOutlineHasAllButTheWork":          outlines,
		"WhatIsMissingIsNotFound":            missing,
		"BadEventsAreRefusedWhole":           badEvents,
		"BlobsBelongToOneRun":                blobs,
		"SealedValuesComeAndGoWithTheirRun":  sealedValues,
		"TheFirstPostWins":                   firstPostWins,
		"AFinalRunTakesNoPost":               finalRuns,
		"DeleteLeavesNothing":                deletion,
		"ARunHasOneOwner":                    oneOwner,
		"ARunCanBeCreatedWithItsOwner":       createdAndClaimed,
		"AFormerOwnerIsFenced":               formerOwner,
		"CloseEndsClaims":                    closeEndsClaims,
		"ReleaseWaitsForUnseenPosts":         unseenPosts,
		"ADeliveryIsNotedAndDisturbsNoOwner": deliveries,
		"ARunIsQueuedUntilItEndsOrIsTaken":   queuing,
		"SummariesFollowEvents":              summaries,
		"QueriesSelectAndPage":               queries,
		"RacingCreationsHaveOneWinner":       racingCreations,
		"RacingClaimsHaveOneWinner":          racingClaims,
		"RacingAnswersHaveOneWinner":         racingAnswers,
		"AnAnswerIsSeenOrWakesTheRun":        answerRacesRelease,
		"ConcurrentWritersLeaveNoGapOrTear":  concurrentWriters,
		"DeleteAndClaimDoNotBothGetTheirWay": deleteRacesClaim,
	}
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		t.Run(name, func(t *testing.T) { tests[name](newFixture(t, fresh)) })
	}
}

// A fixture is one database, opened by two processes.
type fixture struct {
	testing.TB
	a, b journal.Store
}

func newFixture(t testing.TB, fresh Factory) *fixture {
	f, open := &fixture{TB: t}, fresh(t)
	for _, s := range []*journal.Store{&f.a, &f.b} {
		var err error
		*s, err = open()
		f.ok(err)
		t.Cleanup(func() { f.is((*s).Close(), nil) })
	}
	return f
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) is(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Errorf("the error is %v, want %v", err, want)
	}
}

// same compares values by their JSON.
func (f *fixture) same(got, want any) {
	f.Helper()
	g, err := json.Marshal(got)
	f.ok(err)
	w, err := json.Marshal(want)
	f.ok(err)
	if string(g) != string(w) {
		f.Errorf("got  %.2000s\nwant %.2000s", g, w)
	}
}

func (f *fixture) event(kind journal.Kind, data any) journal.Event {
	e, err := journal.NewEvent(kind, data)
	f.ok(err)
	return e
}

func (f *fixture) creation() journal.Event {
	return f.event(journal.Created, record.Creation{Workflow: "review", Project: "/shop"})
}

func (f *fixture) ask(id string) journal.Event {
	return f.event(journal.Asked, journal.Request{ID: id})
}

func (f *fixture) answer(id string) journal.Event {
	return f.event(journal.Answered, journal.Answer{Request: id, Option: journal.OptionApprove})
}

func (f *fixture) ending(s journal.Status) journal.Event {
	return f.event(journal.Ended, journal.Ending{Status: s})
}

// start creates a run through the first store, claims it and appends events.
func (f *fixture) start(run string, events ...journal.Event) journal.Owner {
	f.Helper()
	f.ok(f.a.Post(f.Context(), run, f.creation()))
	o, err := f.a.Claim(f.Context(), run)
	f.ok(err)
	f.ok(o.Append(f.Context(), events))
	return o
}

// read returns a run's events as the second store sees them.
func (f *fixture) read(run string, after int64) (events []journal.Event, err error) {
	for e, err := range f.b.Events(f.Context(), run, after) {
		if err != nil {
			return events, err
		}
		events = append(events, e)
	}
	return events, nil
}

func (f *fixture) count(run string) int {
	f.Helper()
	events, err := f.read(run, 0)
	f.ok(err)
	return len(events)
}

func (f *fixture) summary(run string) journal.Summary {
	f.Helper()
	s, err := journal.Find(f.Context(), f.b, run)
	f.ok(err)
	return s
}

// race calls do n times at once, on both stores in turn, and returns the errors.
func (f *fixture) race(n int, do func(i int, s journal.Store) error) []error {
	errs, start := make([]error, n), make(chan struct{})
	var racers sync.WaitGroup
	for i := range n {
		racers.Go(func() {
			<-start
			errs[i] = do(i, []journal.Store{f.a, f.b}[i%2])
		})
	}
	close(start)
	racers.Wait()
	return errs
}

// oneWinner checks that one error is nil, and that all others are want.
func (f *fixture) oneWinner(errs []error, want error) {
	f.Helper()
	if rest := slices.DeleteFunc(slices.Clone(errs), func(err error) bool { return errors.Is(err, want) }); len(rest) != 1 || rest[0] != nil {
		f.Errorf("want one winner, and %q for the rest: %v", want, errs)
	}
}
