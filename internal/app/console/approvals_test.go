package console_test

import (
	"net/http"
	"net/url"
	"slices"
	"testing"

	"github.com/convoke/convoke/journal"
)

func TestBrowserApprovesACallWithChangedArguments(t *testing.T) {
	const note = "Twice \u202e\U000e0041\x7f."
	s := scripted(t, nil)
	run := s.run("pay", note).Run
	b := s.phone(t)
	b.open("/inbox?run=" + run)
	b.tap(".change summary")
	b.await(".change[open]")
	b.expect("document.querySelector('input[value=approve] ~ button').checkVisibility()", "false")
	const args = "document.querySelector('[name=args]').value"
	b.eval(args + " = " + args + ".replace('4900', '5 00')")
	b.tap(".change button")
	b.await("[aria-invalid]")
	b.expect(textOf(".refusal"), "not JSON")
	b.eval(args + " = " + args + ".replace('5 00', '500')")
	b.tap(".change button")
	b.await("#output")
	if s.settle(); !slices.Equal(s.refunds, []refund{{"A-1042", 500, note}}) {
		t.Errorf("the refunds are %v", s.refunds)
	}
}

func TestBrowserAnswersManyCallsAtOnce(t *testing.T) {
	s := scripted(t, nil)
	other := s.run("pay", "Another run.").Run
	run := must(s.rt.Run(t.Context(), "payroll", nil)).Run
	b := s.phone(t)
	b.open("/inbox")
	b.expect(textOf(".batch"), "3 calls of refund")
	b.expect(textOf(".batch"), `"cents":300`)
	b.tap(".batch button.primary")
	b.until("document.readyState == 'complete' && document.querySelectorAll('.request').length == 1")
	s.settle()
	if len(s.refunds) != 3 || s.result(run).Status != journal.StatusDone || s.result(other).Status != journal.StatusWaiting {
		t.Errorf("the refunds are %v", s.refunds)
	}
}

func TestAnAnswerToManyReachesNoLaterRequest(t *testing.T) {
	s := scripted(t, nil)
	res := must(s.rt.Run(t.Context(), "payroll", nil))
	c := s.signIn(adminToken)
	for range 2 { // from a page that was made before the third was raised
		if r := c.send("/requests/"+res.Requests[1].ID, url.Values{"option": {"approve"}, "and_earlier": {"true"}}); r.status != http.StatusOK {
			t.Fatalf("status %d:\n%s", r.status, r.body)
		}
		s.settle()
	}
	if open := s.result(res.Run).Requests; len(s.refunds) != 2 || len(open) != 1 || open[0].ID != res.Requests[2].ID {
		t.Errorf("the refunds are %v, and open are %v", s.refunds, open)
	}
}

func TestATimelineSaysThatNobodyAnsweredByTheDeadline(t *testing.T) {
	s := scripted(t, nil)
	run := must(s.rt.Run(t.Context(), "release", nil)).Run
	await(func() bool { return must(s.rt.Resume(t.Context(), run)).Status == journal.StatusFailed })
	s.signIn(adminToken).page("/runs/"+run, "<small>no answer, by the deadline</small>")
}
