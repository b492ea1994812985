package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/secrets"
	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/journal"
)

// MaxAnswer is the size in bytes of the longest text in an answer.
const MaxAnswer = 1 << 20

// Inbox returns the open requests of the runs that q selects, newest run first.
func (rt *Runtime) Inbox(ctx context.Context, q journal.Query) ([]journal.Request, error) {
	q.Asking = true
	runs, err := rt.store.Runs(ctx, q)
	if err != nil {
		return nil, err
	}
	requests := []journal.Request{}
	for _, run := range runs {
		res, err := rt.Result(ctx, run.Run)
		if err != nil && !errors.Is(err, journal.ErrNotFound) {
			return nil, err
		}
		requests = append(requests, res.Requests...)
	}
	return requests, nil
}

// Answer records a person's answer, and returns the run that it belongs to. If
// a process is driving that run, it notices; otherwise, resume the run.
//
// Giving the same answer twice is harmless. Any other second answer is
// [journal.ErrDuplicate], as is one that comes after the request's deadline.
func (rt *Runtime) Answer(ctx context.Context, a journal.Answer) (run string, err error) {
	q, _, err := rt.answer(ctx, a)
	if q == nil {
		return "", err
	}
	return q.Run, err
}

// AnswerThrough is [Runtime.Answer] for an approval, and for each open one of its
// [journal.Batch] that was raised before it. So given the last of a list that a person
// has read, it answers that list, and nothing that has come since. count leaves out
// requests that had an answer already. After an error it may be called again.
func (rt *Runtime) AnswerThrough(ctx context.Context, a journal.Answer) (run string, count int, err error) {
	last, err := rt.findRequest(ctx, a.Request)
	if err != nil {
		return "", 0, refusedIfKnown(err)
	}
	batch, ok := last.Batch()
	if !ok || a.Args != nil {
		return last.Run, 0, refused(errors.New("only approvals of calls can be answered together, and only with the arguments that they have"))
	}
	if _, a, err = rt.answer(ctx, a); err != nil {
		return last.Run, 0, err
	}
	earlier, err := rt.requests(ctx, last.Run, everyRequest)
	if err != nil {
		return last.Run, 0, err
	}
	now := time.Now()
	earlier = slices.DeleteFunc(earlier, func(q *storedRequest) bool {
		own, _ := q.Batch()
		return own != batch || q.asked.Seq > last.asked.Seq || !q.isOpen() || q.Overdue(now)
	})
	count, err = rt.postAnswers(ctx, earlier, func(*storedRequest) journal.Answer { return a })
	if last.answer == nil {
		count++
	}
	return last.Run, count, refusedIfKnown(err)
}

// answer returns the request, if there is one, and the answer as it is stored.
func (rt *Runtime) answer(ctx context.Context, a journal.Answer) (*storedRequest, journal.Answer, error) {
	if size := len(a.Text) + len(a.Args); size > MaxAnswer {
		return nil, a, refused(fmt.Errorf("the answer has %d bytes, and the limit is %d", size, MaxAnswer))
	}
	if !utf8.ValidString(a.Text) || !utf8.Valid(a.Args) {
		return nil, a, refused(notUTF8("the answer"))
	}
	q, err := rt.findRequest(ctx, a.Request)
	if err != nil {
		return nil, a, refusedIfKnown(err)
	}
	a, err = q.Admit(a)
	if err == nil {
		err = cmp.Or(checkResult(q.Request, a), checkArgs(a.Args))
	}
	if err != nil {
		return q, a, refused(err)
	}
	if lapsed := q.answer != nil && q.answer.Lapsed || q.answer == nil && q.Overdue(time.Now()); lapsed && !a.Lapsed {
		return q, a, refused(duplicate(fmt.Sprintf("the deadline of %s passed at %s, and run %s goes on without an answer once it is resumed", q.ID, q.Deadline.Format(time.RFC3339), q.Run)))
	}
	a, masker, err := rt.masked(ctx, q.Request, a)
	if err != nil {
		return q, a, err
	}
	first := q.answer
	if first == nil {
		err = rt.postAnswer(ctx, q, a, masker)
		if !errors.Is(err, journal.ErrDuplicate) {
			return q, a, refusedIfKnown(err)
		}
		now, err := rt.findRequest(ctx, a.Request)
		if err != nil {
			return q, a, err
		}
		first = now.answer
	}
	if first.Option != a.Option || first.Text != a.Text || !bytes.Equal(first.Args, a.Args) {
		return q, a, refused(duplicate(fmt.Sprintf("%s has answered %s with %s", first.By, q.ID, strings.TrimSpace(first.Option+" "+string(first.Args)))))
	}
	return q, a, nil
}

// masked returns an answer as it may be stored, and the masker that holds its secrets.
func (rt *Runtime) masked(ctx context.Context, r journal.Request, a journal.Answer) (journal.Answer, *secrets.Masker, error) {
	a.By = cmp.Or(text.Head(strings.ReplaceAll(a.By, "\x00", ""), 200), "a person")
	if a.Text == "" && a.Args == nil || a.Lapsed {
		return a, secrets.New(secrets.Options{}), nil
	}
	run, err := rt.Recall(ctx, r.Run)
	if err != nil {
		return a, nil, err
	}
	a.Text = maskAnswer(run.Masker, r, strings.ReplaceAll(strings.ToValidUTF8(a.Text, "\uFFFD"), "\x00", ""))
	if a.Args != nil {
		args, _ := expr.Decode(text.TrimBOM(a.Args)) // they have been checked
		a.Args, err = plainjson.Marshal(run.Masker.Value(args))
	}
	return a, run.Masker, err
}

// checkArgs refuses what could be no tool's arguments. The gate does the rest.
func checkArgs(args json.RawMessage) error {
	if args == nil {
		return nil
	}
	value, err := expr.Decode(text.TrimBOM(args))
	if err != nil {
		return fmt.Errorf("the arguments are not JSON: %w", err)
	}
	if _, ok := value.(map[string]any); !ok {
		return errors.New("the arguments must be a JSON object, which replaces all of the call's")
	}
	if hasEscape(args, `\u0000`) {
		return errors.New(`the arguments cannot hold \u0000`)
	}
	return nil
}

// maskAnswer masks the text of an answer. If it stands in for a tool's result,
// it is masked as that would have been.
func maskAnswer(m *secrets.Masker, r journal.Request, answer string) string {
	if r.Context.Result != nil {
		if value, err := expr.Decode([]byte(answer)); err == nil {
			if masked := m.Value(value); secrets.MasksOf(masked) != nil {
				return expr.Text(masked)
			}
		}
	}
	return m.Text(answer)
}

// checkResult refuses the answer "done" if the result that comes with it does not
// meet the tool's output schema. The run could neither use nor undo such a result.
func checkResult(r journal.Request, a journal.Answer) error {
	if a.Option != journal.OptionDone || a.Text == "" || r.Context.Result == nil {
		return nil
	}
	contract, err := expr.FromSchema(r.Context.Result)
	if err != nil {
		return err
	}
	value, err := expr.Decode([]byte(a.Text))
	if err == nil {
		_, err = contract.Validate(value)
	}
	if err != nil {
		return fmt.Errorf("done takes the result of %s as JSON of the shape %s: %w", r.Context.Tool, contract.Type(), err)
	}
	return nil
}

// A duplicate is a [journal.ErrDuplicate] with its own message.
type duplicate string

func (d duplicate) Error() string { return string(d) }

func (duplicate) Unwrap() error { return journal.ErrDuplicate }
