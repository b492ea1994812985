package meter

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// An Account limits the spend of all the work at and inside one position.
// What has been spent is never kept here: it is read from the ledger.
type Account struct {
	parent *Account
	scope  durable.Scope
	limit  *model.USD
	warn   *model.USD

	raises   int       // answers that have been applied to limit
	inFlight model.USD // the part of the spend that is only reserved
}

// Open returns the account of s, inside a. The run's own is opened inside nil.
// A nil limit or warn is none.
func (a *Account) Open(s durable.Scope, limit, warn *model.USD) *Account {
	if limit == nil && warn == nil {
		return a
	}
	return &Account{parent: a, scope: s, limit: limit, warn: warn}
}

// reserve takes a slot and records intent, as soon as its reservation fits every
// account. If it never will, a person is asked to raise the limit.
func (t *turn) reserve(ctx context.Context, intent record.ModelIntent, start func()) error {
	for {
		if err := t.Slots.Take(ctx); err != nil {
			return err
		}
		short, err := t.fit(ctx, intent, start)
		if err == nil && short == nil {
			return nil
		}
		t.Slots.Give()
		if err == nil {
			err = t.raise(ctx, short, intent)
		}
		if err != nil {
			return err
		}
	}
}

// A shortfall describes an account that cannot pay for a call. Its figures are
// copied when that is found, so they can be read without the lock.
type shortfall struct {
	account      *Account
	limit, spent model.USD
	raises       int
}

// fit records intent if every account can pay for it, which charges it to the
// ledger. If one cannot, fit waits for that account's calls in flight, which may
// cost less than they reserved. It returns a shortfall once there are none left.
func (t *turn) fit(ctx context.Context, intent record.ModelIntent, start func()) (*shortfall, error) {
	for {
		t.mu.Lock()
		short := t.short(intent.Reserved)
		if short == nil {
			start()
			for a := t.Account; a != nil; a = a.parent {
				a.inFlight += intent.Reserved
			}
		}
		if short == nil || short.account.inFlight == 0 {
			t.mu.Unlock()
			return short, nil
		}
		if t.settled == nil {
			t.settled = make(chan struct{})
		}
		settled := t.settled
		t.mu.Unlock()
		select {
		case <-settled:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// short returns the innermost account that cannot pay need, or nil. The caller holds mu.
func (t *turn) short(need model.USD) *shortfall {
	for a := t.Account; a != nil; a = a.parent {
		if spent := t.ledger.Under(a.scope.Key()).USD; a.limit != nil && spent+need > *a.limit {
			return &shortfall{a, *a.limit, spent, a.raises}
		}
	}
	return nil
}

// raise asks for more money. The request belongs to the limit, not to the
// call, so one answer releases every call that waits on it.
func (t *turn) raise(ctx context.Context, short *shortfall, intent record.ModelIntent) error {
	a := short.account
	needed := short.spent + intent.Reserved
	const cent = model.Dollar / 100
	answer, err := durable.Ask(ctx, a.scope.Nth(record.BudgetSeries, short.raises+1), journal.Request{
		Kind: journal.Budget,
		Summary: fmt.Sprintf("%s has spent %s of its limit of %s, and %s's next call could cost %s. It needs a limit of at least %s.",
			cmp.Or(a.scope.Key(), "The run"), short.spent, short.limit, intent.Agent, intent.Reserved, (needed+cent-1)/cent*cent),
		Context: journal.Context{Step: a.scope.Key(), Agent: intent.Agent, Limit: &short.limit, Spent: &short.spent, Needed: &needed},
	})
	if f, ok := errors.AsType[*journal.Failure](err); ok {
		f.Kind = journal.FailBudget
	}
	if err != nil {
		return err
	}
	limit, err := model.ParseUSD(answer.Text)
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil && a.raises == short.raises {
		a.raises++
		a.limit = &limit
	}
	return err
}

// settle ends an attempt's time in flight, and gives its slot back. Its result is
// recorded by then, so the ledger has its cost in place of its reservation.
func (t *turn) settle(intent record.ModelIntent) {
	defer t.Slots.Give()
	t.mu.Lock()
	defer t.mu.Unlock()
	for a := t.Account; a != nil; a = a.parent {
		a.inFlight -= intent.Reserved
		if spent := t.ledger.Under(a.scope.Key()).USD - a.inFlight; a.warn != nil && spent > *a.warn {
			a.scope.Note(record.Note{Kind: record.NoteWarnUSD,
				Message: fmt.Sprintf("%s has spent %s, which is above its warn_usd of %s", cmp.Or(a.scope.Key(), "the run"), spent, *a.warn)})
		}
	}
	if t.settled != nil {
		close(t.settled)
		t.settled = nil
	}
}
