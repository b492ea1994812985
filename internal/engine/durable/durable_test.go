package durable_test

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/sqlite"
)

// A bench is one run in a real store, which can be driven again and again.
type bench struct {
	*testing.T
	store journal.Store
}

func run(t *testing.T, f func(bench)) {
	synctest.Test(t, func(t *testing.T) {
		store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "journal.db"))
		if err != nil {
			t.Fatal(err)
		}
		defer store.Close()
		b := bench{t, store}
		b.post(journal.Created, record.Creation{}, journal.Event{})
		f(b)
	})
}

func (b bench) post(kind journal.Kind, data any, at journal.Event) {
	e, _ := journal.NewEvent(kind, data)
	e.Key, e.Attempt = at.Key, at.Attempt
	if err := b.store.Post(b.Context(), "r", e); err != nil {
		b.Error(err)
	}
}

// drive returns work's error, and ends the run by it.
func (b bench) drive(work func(context.Context, durable.Scope) error) (err error) {
	owner, claimErr := b.store.Claim(b.Context(), "r")
	if claimErr != nil {
		b.Fatal(claimErr)
	}
	defer owner.Release(b.Context(), math.MaxInt64) //nolint:errcheck // Drive may have released it
	driveErr := durable.Drive(b.Context(), durable.Job{ID: "r", Owner: owner, History: b.events(""),
		Work: func(ctx context.Context, s durable.Scope) (journal.Ending, error) {
			if err = work(ctx, s); errors.As(err, new(*journal.Failure)) {
				return journal.Ending{Status: journal.StatusFailed}, nil
			} else if errors.Is(err, durable.ErrWaiting) {
				return journal.Ending{Status: journal.StatusWaiting}, nil
			}
			return journal.Ending{}, errors.Join(err, errCrash)
		}})
	if errors.Is(driveErr, journal.ErrUnseen) {
		return driveErr
	}
	return err
}

func (b bench) events(kind journal.Kind) []journal.Event {
	events, err := journal.Read(b.Context(), b.store, "r")
	if err != nil {
		b.Error(err)
	}
	return slices.DeleteFunc(events, func(e journal.Event) bool { return kind != "" && e.Kind != kind })
}

// answer answers the newest request.
func (b bench) answer(option string) {
	asked := b.events(journal.Asked)
	id, _ := asked[len(asked)-1].RequestID()
	b.post(journal.Answered, journal.Answer{Request: id, Option: option}, asked[len(asked)-1])
}

var errCrash = errors.New("crash")

func effect(ctx context.Context, s durable.Scope, do func(durable.Attempt[int]) error) error {
	var attempt durable.Attempt[int]
	_, err := durable.Once(ctx, s, durable.Work[int, bool]{Op: journal.Value, Effect: true,
		Begin: func(_ context.Context, a durable.Attempt[int]) (int, error) { attempt = a; return a.N, nil },
		Do:    func(context.Context, int) (bool, error) { return true, do(attempt) }})
	return err
}

func TestAnIntentIsStoredBeforeItsEffect(t *testing.T) {
	run(t, func(b bench) {
		stored := 0
		_ = b.drive(func(ctx context.Context, s durable.Scope) error {
			return effect(ctx, s.Sub("pay"), func(durable.Attempt[int]) error { stored = len(b.events(journal.Started)); return nil })
		})
		if stored != 1 {
			b.Errorf("%d intents were stored when the effect began", stored)
		}
	})
}

func TestFinishedWorkIsReadBackAndLostWorkIsToldSo(t *testing.T) {
	run(t, func(b bench) {
		var first int
		var second []durable.Attempt[int]
		for range 2 {
			_ = b.drive(func(ctx context.Context, s durable.Scope) error {
				_ = effect(ctx, s.Sub("first"), func(durable.Attempt[int]) error { first++; return nil })
				return effect(ctx, s.Sub("second"), func(a durable.Attempt[int]) error { second = append(second, a); return errCrash })
			})
		}
		if a := second[1]; first != 1 || a.N != 2 || a.Last == nil || *a.Last != 1 || a.Failure != nil {
			b.Errorf("the first ran %d times, and the second was told %+v", first, a)
		}
	})
}

func TestAFailureStandsUntilItHasFailedTheRun(t *testing.T) {
	run(t, func(b bench) {
		tries := 0
		try := func(ctx context.Context, s durable.Scope) error {
			return effect(ctx, s.Sub("flaky"), func(durable.Attempt[int]) error { tries++; return &journal.Failure{Message: "no"} })
		}
		_ = b.drive(func(ctx context.Context, s durable.Scope) error { _ = try(ctx, s); return errCrash })
		if err := b.drive(try); err == nil || tries != 1 {
			b.Errorf("after a crash: %d tries, %v", tries, err)
		}
		if _ = b.drive(try); tries != 2 {
			b.Errorf("after a failed run: %d tries", tries)
		}
	})
}

func TestABranchGoesOnWhenItsAnswerArrivesWhileOthersWork(t *testing.T) {
	run(t, func(b bench) {
		answered := make(chan string)
		err := b.drive(func(ctx context.Context, s durable.Scope) error {
			_, err := durable.Fork(ctx, s, []string{"asks", "works"}, func(ctx context.Context, s durable.Scope, i int) (any, error) {
				if i == 0 {
					a, err := durable.Ask(ctx, s, journal.Request{Kind: journal.Approval})
					answered <- a.Option
					return nil, err
				}
				time.Sleep(time.Second)
				b.answer("approve")
				start := time.Now()
				if option := <-answered; option != "approve" || time.Since(start) > time.Second {
					b.Errorf("%q arrived after %s", option, time.Since(start))
				}
				return nil, nil
			})
			return err
		})
		if err != nil {
			b.Error(err)
		}
	})
}

func TestARunWaitsRatherThanFailsWhileABranchIsParked(t *testing.T) {
	run(t, func(b bench) {
		work := func(ctx context.Context, s durable.Scope) error {
			_, err := durable.Fork(ctx, s, []string{"a", "b", "c", "d"}, func(ctx context.Context, at durable.Scope, i int) (journal.Answer, error) {
				if i < 2 {
					time.Sleep(time.Duration(2-i) * time.Second)
					return journal.Answer{}, &journal.Failure{Message: string(at.Key())}
				}
				return durable.Ask(ctx, s.Sub("shared"), journal.Request{})
			})
			return err
		}
		if err := b.drive(work); !errors.Is(err, durable.ErrWaiting) || len(b.events(journal.Asked)) != 1 {
			b.Fatalf("%v, with %d requests", err, len(b.events(journal.Asked)))
		}
		b.answer("raise")
		if err := b.drive(work); err == nil || err.Error() != "a" {
			b.Errorf("the error is %v, not that of the first branch", err)
		}
	})
}

func TestALongListKeepsToItsWindow(t *testing.T) {
	run(t, func(b bench) {
		const items, window = 20, 4
		start := time.Now()
		var starts []time.Duration
		_ = b.drive(func(ctx context.Context, s durable.Scope) (err error) {
			starts, err = durable.ForkWithin(ctx, s, itemNames(items), window, func(context.Context, durable.Scope, int) (time.Duration, error) {
				defer time.Sleep(time.Second)
				return time.Since(start), nil
			})
			return err
		})
		for i := range items {
			if want := time.Duration(i/window) * time.Second; starts[i] != want {
				b.Errorf("branch %d started after %s, want %s", i, starts[i], want)
			}
		}
	})
}

func TestBranchesThatWaitForAPersonMakeRoomInTheWindow(t *testing.T) {
	run(t, func(b bench) {
		err := b.drive(func(ctx context.Context, s durable.Scope) error {
			_, err := durable.ForkWithin(ctx, s, itemNames(10), 2, func(ctx context.Context, s durable.Scope, _ int) ([]journal.Answer, error) {
				return durable.ForkWithin(ctx, s, itemNames(3), 1, func(ctx context.Context, s durable.Scope, _ int) (journal.Answer, error) {
					return durable.Ask(ctx, s, journal.Request{})
				})
			})
			return err
		})
		if asked := len(b.events(journal.Asked)); !errors.Is(err, durable.ErrWaiting) || asked != 30 {
			b.Errorf("%v, with %d requests, want 30", err, asked)
		}
	})
}

func itemNames(n int) (names []string) {
	for i := range n {
		names = append(names, record.ItemSeries.Name(i))
	}
	return names
}

// A tally is an owner that counts its commits.
type tally struct {
	journal.Owner
	commits int
}

func (o *tally) Append(ctx context.Context, events []journal.Event) error {
	o.commits++
	return o.Owner.Append(ctx, events)
}

func TestSiblingsShareTheirCommitsAndEachIntentIsStoredBeforeItsEffect(t *testing.T) {
	run(t, func(b bench) {
		claimed, err := b.store.Claim(b.Context(), "r")
		if err != nil {
			b.Fatal(err)
		}
		branch := func(ctx context.Context, s durable.Scope, i int) (_ bool, err error) {
			for _, turn := range []string{"1", "2", "3"} {
				s := s.Sub(turn)
				_, err = durable.Once(ctx, s, durable.Work[bool, bool]{Op: journal.Value, Effect: true,
					Begin: func(context.Context, durable.Attempt[bool]) (bool, error) { return true, nil },
					Do: func(context.Context, bool) (bool, error) {
						if !slices.ContainsFunc(b.events(journal.Started), func(e journal.Event) bool { return e.Key == s.Key() }) {
							b.Errorf("%s began before its intent was stored", s.Key())
						}
						time.Sleep(time.Second + time.Duration(i)*100*time.Microsecond)
						return true, nil
					}})
			}
			return true, err
		}
		owner := &tally{Owner: claimed}
		err = durable.Drive(b.Context(), durable.Job{ID: "r", Owner: owner, History: b.events(""),
			Work: func(ctx context.Context, s durable.Scope) (journal.Ending, error) {
				_, err := durable.Fork(ctx, s, []string{"a", "b", "c", "d"}, branch)
				return journal.Ending{Status: journal.StatusDone}, err
			}})
		if finished := len(b.events(journal.Finished)); err != nil || owner.commits != 3 || finished != 12 {
			b.Errorf("%d results in %d commits before the last: %v", finished, owner.commits, err)
		}
	})
}

func TestARunIsNotGivenUpOverAnUnseenAnswer(t *testing.T) {
	run(t, func(b bench) {
		err := b.drive(func(ctx context.Context, s durable.Scope) error {
			_, err := durable.Ask(ctx, s.Sub("q"), journal.Request{})
			time.Sleep(100 * time.Millisecond) // until the request is stored
			b.answer("approve")
			time.Sleep(time.Second) // the poller meets it, too late to wake anyone
			return err
		})
		if !errors.Is(err, journal.ErrUnseen) {
			b.Errorf("got %v", err)
		}
	})
}

func TestStopFailsTheRunAndAResumeAsksAgain(t *testing.T) {
	run(t, func(b bench) {
		work := func(ctx context.Context, s durable.Scope) error {
			_, err := durable.Ask(ctx, s.Sub("q"), journal.Request{Kind: journal.Rounds})
			return err
		}
		_ = b.drive(work)
		b.answer("stop")
		if err := b.drive(work); !errors.As(err, new(*journal.Failure)) {
			b.Fatalf("got %v", err)
		}
		if err := b.drive(work); !errors.Is(err, durable.ErrWaiting) || len(b.events(journal.Asked)) != 2 {
			b.Errorf("%v, with %d requests", err, len(b.events(journal.Asked)))
		}
	})
}

func TestACancellationStopsTheWorkWithinASecond(t *testing.T) {
	run(t, func(b bench) {
		start := time.Now()
		err := b.drive(func(ctx context.Context, _ durable.Scope) error {
			b.post(journal.Cancelled, nil, journal.Event{})
			<-ctx.Done()
			return context.Cause(ctx)
		})
		if !errors.Is(err, durable.ErrCancelled) || time.Since(start) > time.Second {
			b.Errorf("%v after %s", err, time.Since(start))
		}
	})
}

func TestAStoredResultIsNotGivenToOtherWork(t *testing.T) {
	run(t, func(b bench) {
		var paid []string
		pay := func(whom string) error {
			return b.drive(func(ctx context.Context, s durable.Scope) error {
				_, err := durable.Once(ctx, s.Sub("pay"), durable.Work[string, bool]{
					Op:     journal.Value,
					Effect: true,
					Owns:   func(stored string) bool { return stored == whom },
					Begin:  func(context.Context, durable.Attempt[string]) (string, error) { return whom, nil },
					Do: func(context.Context, string) (bool, error) {
						paid = append(paid, whom)
						return true, nil
					},
				})
				return err
			})
		}
		if err := errors.Join(pay("baker"), pay("baker")); err != nil {
			b.Fatal(err)
		}
		err := pay("grocer")
		if !errors.Is(err, journal.ErrDamaged) || !strings.Contains(err.Error(), "at pay is not the one") || len(paid) != 1 {
			b.Errorf("other work at the same position gave %v, after paying %v", err, paid)
		}
	})
}

func TestAnAnswerIsNotGivenToAnotherRequest(t *testing.T) {
	run(t, func(b bench) {
		approve := func(tool string) error {
			return b.drive(func(ctx context.Context, s durable.Scope) error {
				_, err := durable.Ask(ctx, s.Sub("call"), journal.Request{Kind: journal.Approval, Context: journal.Context{Tool: tool}})
				return err
			})
		}
		_ = approve("read")
		b.answer(journal.OptionApprove)
		if err := approve("wipe"); !errors.Is(err, journal.ErrDamaged) {
			b.Errorf("the approval of another tool gave %v", err)
		}
		if err := approve("read"); err != nil {
			b.Errorf("the approval of the same tool gave %v", err)
		}
	})
}
