package engine_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/convoke/convoke"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/tool"
)

const payRent = "\n  - {id: pay, tool: pay, with: {what: rent}}"

func TestAPersonsRetryEndsTheDoubtSoThatADeclinedWriteCanFail(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := &world{trouble: func(string) error { return tool.ErrUnknown }}
		s := tell(t, workflow(payRent), agrees(), w.tool("pay", tool.Write, tool.Idempotent()))
		s.run("w", nil).asks(journal.InDoubt)
		w.trouble = func(string) error { return errors.New("declined") }
		s.answer(journal.OptionRetry).fails(journal.FailTool, "declined")
	})
}

func TestALostIdempotentWriteThatANewRuleHoldsUpIsInDoubt(t *testing.T) {
	for _, rule := range []string{"forbidden: [pay]", "require_approval: [pay]"} {
		w := new(world)
		store := newFrailStore(t)
		dir := t.TempDir()
		under := func(rules string) *story {
			return tellWith(t, agrees(), convoke.Options{
				Store:       store,
				Dir:         dir,
				Definitions: files("-- guard.yaml\n" + rules + "\n-- workflows/w.yaml\ninput: {task: string}\nsteps:" + payRent),
				Tools:       []tool.Tool{w.tool("pay", tool.Write, tool.Idempotent())},
			})
		}
		crashed := under("").crash(store, "w", func(e journal.Event) bool { return e.Kind == journal.Finished && e.Op == journal.Tool })
		under(rule).did(crashed.res, nil).resume().asks(journal.InDoubt).answer(journal.OptionDone).is(journal.StatusDone)
		w.saw(t, "pay rent")
	}
}

func TestALostIdempotentWriteIsSentAgainOnlyWhileItsKeyIsRemembered(t *testing.T) {
	for pause, sent := range map[time.Duration]int{time.Hour: 2, 24 * time.Hour: 1} {
		inBubble(t, func(t *testing.T) {
			w := new(world)
			store := newFrailStore(t)
			s := tellWith(t, agrees(), convoke.Options{
				Store:       store,
				Definitions: files("-- workflows/w.yaml\ninput: {task: string}\nsteps:" + payRent),
				Tools:       []tool.Tool{w.tool("pay", tool.Write, tool.Idempotent())},
			})
			s.crash(store, "w", func(e journal.Event) bool { return e.Kind == journal.Finished && e.Op == journal.Tool })
			time.Sleep(pause)
			if s.resume(); sent == 1 {
				s.asks(journal.InDoubt).answer(journal.OptionDone)
			}
			if s.is(journal.StatusDone); len(w.log) != sent {
				t.Errorf("after %s the effects were %q", pause, w.log)
			}
		})
	}
}

func TestAWriteThatAnOptionalStepLeftInDoubtNeedsApprovalElsewhere(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := &world{trouble: func(string) error { return tool.ErrUnknown }}
		s := tell(t, workflow(`
  - {id: first, optional: true, tool: pay, with: {what: rent}}
  - {id: other, tool: pay, with: {what: gas}}`+payRent), agrees(), w.tool("pay", tool.Write, tool.Idempotent()))
		s.run("w", nil).asks(journal.InDoubt)
		w.trouble = nil
		s.answer(journal.OptionStop).asks(journal.Approval)
		w.saw(t, "pay rent", "pay rent", "pay gas")
		s.answer(journal.OptionApprove).is(journal.StatusDone)
	})
}

func TestAWriteInDoubtDoesNotHoldUpTheSameWriteOfASibling(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		recovers := time.Now().Add(10 * time.Second)
		w := &world{trouble: func(string) error {
			if time.Now().Before(recovers) {
				return tool.ErrUnknown
			}
			return nil
		}}
		slow := tool.Func("wait", "Wait.", tool.Read, func(context.Context, struct{}) (string, error) {
			time.Sleep(time.Until(recovers))
			return "", nil
		})
		s := tell(t, workflow(`
  - parallel:
      - {tool: pay, with: {what: rent}}
      - steps: [{tool: wait}, {tool: pay, with: {what: rent}}]`), agrees(), w.tool("pay", tool.Write, tool.Idempotent()), slow)
		s.run("w", nil).asks(journal.InDoubt)
		w.saw(t, "pay rent", "pay rent", "pay rent") // the first branch tries twice
	})
}

func TestALostUndoIsInDoubtEvenIfItsToolIsIdempotent(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := new(world).once("undo rent", tool.ErrUnknown)
		s := tell(t, workflow(payRent), agrees(), w.tool("pay", tool.Write, tool.Idempotent(), w.undo()))
		s.run("w", nil).is(journal.StatusDone)
		s.did(s.Rollback(t.Context(), s.res.Run)).asks(journal.InDoubt).answer(journal.OptionDone).is(journal.StatusCancelled)
		w.saw(t, "pay rent", "undo rent")
	})
}

func TestALostIdempotentWriteIsNotRetriedUnaskedAfterItsProcessSlept(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := &world{trouble: func(string) error {
			time.Sleep(13 * time.Hour)
			return tool.ErrUnknown
		}}
		s := tell(t, workflow(payRent), agrees(), w.tool("pay", tool.Write, tool.Idempotent()))
		s.run("w", nil).asks(journal.InDoubt)
		w.saw(t, "pay rent")
	})
}

func TestARerunAsksBeforeAWriteInDoubtWhoseRetryFailed(t *testing.T) {
	w := new(world).once("pay rent", tool.ErrUnknown)
	s := tell(t, workflow(payRent), agrees(), w.tool("pay", tool.Write))
	s.run("w", nil).asks(journal.InDoubt)
	w.once("pay rent", errors.New("duplicate"))
	s.answer(journal.OptionRetry).fails(journal.FailTool, "duplicate")
	s.did(s.Rerun(t.Context(), s.res.Run)).asks(journal.Approval)
	w.saw(t, "pay rent", "pay rent")
}

func TestARerunMakesAWriteUnaskedWhoseRetryWasUndone(t *testing.T) {
	w := new(world).once("pay rent", tool.ErrUnknown)
	s := tell(t, workflow(payRent), agrees(), w.tool("pay", tool.Write, w.undo()))
	s.run("w", nil).asks(journal.InDoubt).answer(journal.OptionRetry).is(journal.StatusDone)
	s.did(s.Rollback(t.Context(), s.res.Run))
	s.did(s.Rerun(t.Context(), s.res.Run)).is(journal.StatusDone)
	w.saw(t, "pay rent", "pay rent", "undo rent", "pay rent")
}
