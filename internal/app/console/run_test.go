package console_test

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

func (s *site) audit(run string) []journal.AuditEntry {
	return must(journal.TraceOf(s.t.Context(), s.rt.Store(), run)).Audit
}

func TestTheAuditTrailNamesWhoeverHasAnAddressForAName(t *testing.T) {
	const token = "token-of-maria@example.org"
	s := scripted(t, nil)
	s.tokens[token] = []string{"read", "answer"}
	res, c := s.run("pay", "For li@example.org"), s.signIn(token)
	c.send("/requests/"+res.Requests[0].ID, url.Values{"option": {"deny"}})
	s.settle()
	s.signIn(adminToken).page("/runs/"+res.Run+"/audit", "by maria@example.org", "For [masked:email]")
	c.page("/runs/"+res.Run, "deny, by maria@example.org")
}

func TestTheAuditTrailHasAnAnswerAtOnceAndAtItsOwnTime(t *testing.T) {
	s := scripted(t, nil)
	c := s.signIn(adminToken)
	denied := s.run("pay", "Twice.")
	must(s.rt.Answer(t.Context(), journal.Answer{Request: denied.Requests[0].ID, Option: "deny", By: "ann"}))
	c.send("/runs/"+denied.Run+"/cancel", url.Values{})
	c.page("/runs/"+denied.Run+"/audit", "denied</span> by ann", "4900")
	c.page("/runs/" + denied.Run + "/span?key=" + url.QueryEscape(string(s.audit(denied.Run)[0].Key)))

	approved := s.run("pay", "Twice.")
	must(s.rt.Answer(t.Context(), journal.Answer{Request: approved.Requests[0].ID, Option: "approve", By: "ann"}))
	before := s.audit(approved.Run)
	s.resume(c, approved.Run)
	after := s.audit(approved.Run)
	if len(before) != 1 || len(after) != 1 || !after[0].Time.Equal(before[0].Time) || after[0].Decision != record.Approved || after[0].ArgsHash == "" {
		t.Errorf("the trail is %+v before the resume, and %+v after it", before, after)
	}
}

// A stuckModel says when a call whose key holds some text has arrived, and never answers it.
type stuckModel struct {
	model.Model
	at      string
	arrived chan struct{}
}

func (m stuckModel) Generate(ctx context.Context, r *model.Request) (model.Reply, error) {
	if !strings.Contains(r.Key, m.at) {
		return m.Model.Generate(ctx, r)
	}
	m.arrived <- struct{}{}
	<-ctx.Done()
	return model.Reply{}, ctx.Err()
}

func fixScript() ct.Script {
	script := reviewScript(object{"severity": "P0", "file": "pay.go", "quote": "total * 2", "issue": "Charges double.", "fix": "Charge once."})
	script["maker"] = []ct.Turn{ct.Call("edit", object{"path": "pay.go", "old": "* 2", "new": "* 3"}), ct.Say("Done.")}
	return script
}

const unreviewed = "Nobody has reviewed the run&#39;s last edits"

func TestEditsThatWereCancelledBeforeTheirReviewComeWithAWarning(t *testing.T) {
	m := stuckModel{ct.NewModel(t, fixScript()), "round-2", make(chan struct{}, 10)}
	s := newSite(t, m, nil)
	s.repo.Write("pay.go", "var due = total * 2\n")
	run, c := must(s.rt.StartReview(t.Context(), engine.Review{Fix: true, Prove: new(false)})), s.signIn(adminToken)
	c.send("/runs/"+run+"/resume", url.Values{})
	<-m.arrived
	c.send("/runs/"+run+"/cancel", url.Values{})
	await(func() bool { return s.result(run).Edited })
	if body := c.page("/runs/"+run, unreviewed, "convoke diff"); strings.Contains(body, "convoke apply") {
		t.Errorf("the page advises applying them:\n%s", body)
	}
}

func TestEditsThatWereReviewedComeWithNoSuchWarning(t *testing.T) {
	script := fixScript()
	for _, critic := range []string{"security", "performance", "overdesign", "business"} {
		script[critic+"-critic"] = append(script[critic+"-critic"], clean)
	}
	script["integrator"] = append(script["integrator"], ruled("confirmed: Now it is treble."))
	script["maker"] = append(script["maker"], ct.Fail(model.Rejected, "no such model"))
	s := scripted(t, script)
	s.repo.Write("pay.go", "var due = total * 2\n")
	run := s.review(engine.Review{Fix: true}).Run
	if body := s.signIn(adminToken).page("/runs/"+run, "status failed", "unfinished edits"); strings.Contains(body, unreviewed) {
		t.Errorf("the page says:\n%s", body)
	}
}

func TestALongFailureIsShownWhole(t *testing.T) {
	reason := strings.Repeat("It went wrong. ", 100) + "Write to li@example.org about the last word."
	s := scripted(t, ct.Script{"front-desk": {ct.Call("report_error", object{"reason": reason}), ct.Say("Sorted.")}})
	run, c := s.run("support", "Help.").Run, s.signIn(adminToken)
	const end = "Write to [masked:email] about the last word."
	c.page("/runs/"+run, end, `span?key=front-desk">front-desk</a>`)
	s.resume(c, run)
	c.page("/runs/"+run+"/span?key=front-desk/front-desk", `id="attempts"`, end)
}

func TestAnUndoIsNotShownAsASecondCall(t *testing.T) {
	s := newSite(t, nil, newStore(t))
	charge := record.ToolIntent{Tool: "charge"}
	s.record("undone", journal.StatusCancelled,
		event(journal.Started, journal.Tool, "call", charge),
		event(journal.Started, journal.Undo, "call/undo", charge))
	s.signIn(adminToken).page("/runs/undone", "<span>charge</span>", "<span>undo of charge</span>")
}

func TestACancelledRollbackSaysThatWritesMayStand(t *testing.T) {
	s := newSite(t, nil, newStore(t))
	s.record("half", journal.StatusWaiting, event(journal.Resumed, "", "", record.Resumption{Rollback: true}))
	c := s.signIn(adminToken)
	c.send("/runs/half/cancel", url.Values{})
	c.page("/runs/half", "status cancelled", "the rollback was cancelled, so some writes may still stand")
}

func TestAWarningKeepsItsLines(t *testing.T) {
	s := newSite(t, nil, newStore(t))
	gap := record.Note{Kind: record.NoteGap, Message: "ship failed:\n<b>No carrier."}
	s.record("partial", journal.StatusDone, event(journal.Noted, "", "ship", gap))
	s.signIn(adminToken).page("/runs/partial", `<div class="prose">ship failed:`+"\n&lt;b&gt;No carrier.")
}

func TestTimeGoesOnDuringACall(t *testing.T) {
	store := newStore(t)
	s := newSite(t, nil, store)
	work := []journal.Event{
		event(journal.Created, "", "", record.Creation{Project: s.rt.Project().Dir(), Workflow: "support"}),
		event(journal.Resumed, "", "", nil),
		event(journal.Started, journal.Model, "turn-1", record.ModelIntent{}),
	}
	for i := range work {
		work[i].Time = work[i].Time.Add(-3 * time.Hour)
	}
	if err := store.Post(t.Context(), "slow", work[0]); err != nil {
		t.Fatal(err)
	}
	if err := must(store.Claim(t.Context(), "slow")).Append(t.Context(), work[1:]); err != nil {
		t.Fatal(err)
	}
	c := s.signIn(adminToken)
	c.page("/runs/slow", "Time at work</dt><dd><b>3h ")
	c.page("/runs/slow/span?key=turn-1", "Time</dt><dd><b>3h ")
}

func TestStatsChartTheChosenPeriodAndNoOther(t *testing.T) {
	const day = 24 * time.Hour
	store := newStore(t)
	s := newSite(t, nil, store)
	for i, age := range []time.Duration{0, 3 * day, 400 * day} {
		created := event(journal.Created, "", "", record.Creation{Project: s.rt.Project().Dir(), Workflow: "support"})
		created.Time = created.Time.Add(-age)
		if err := store.Post(t.Context(), fmt.Sprint("r-", i), created); err != nil {
			t.Fatal(err)
		}
	}
	c := s.signIn(adminToken)
	for since, want := range map[string]struct{ columns, runs int }{"24h": {2, 1}, "7d": {8, 2}, "30d": {31, 2}, "ever": {81, 3}} {
		body := c.page("/stats?since=" + since)
		columns := regexp.MustCompile(`runs: (\d+)<`).FindAllStringSubmatch(body, -1)
		runs := 0
		for _, column := range columns {
			runs += must(strconv.Atoi(column[1]))
		}
		if len(columns) != want.columns || runs != want.runs {
			t.Errorf("%s: %d columns, with %d runs", since, len(columns), runs)
		}
	}
}

func TestBrowserLosesNothingOnAPhone(t *testing.T) {
	s := scripted(t, reviewScript(object{"severity": "P0", "file": "pay.go", "quote": "total * 2", "issue": "Charges double.", "fix": "Charge once."}))
	s.repo.Write("pay.go", "var due = total * 2\n")
	paid := s.run("pay", "Twice.")
	must(s.rt.Answer(t.Context(), journal.Answer{Request: paid.Requests[0].ID, Option: "approve", By: "ann"}))
	review := s.review(engine.Review{}).Run
	b := s.browse(t, needChromium(t))
	b.do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile, chromedp.EmulateTouch))
	for _, path := range []string{"/", "/runs/" + review} {
		b.open(path)
		b.expect(textOf(".status"), "revision needed")
		b.expect("getComputedStyle(document.querySelector('.status'), '::before').backgroundColor", "rgb(189, 47, 54)")
	}
	b.open("/")
	b.expect("[...document.querySelectorAll('#runs a > *')].every(name => name.offsetHeight < 30)", "true") // no name is broken
	b.open("/runs/" + paid.Run + "/audit")
	b.expect(textOf("#audit"), "4900")
	b.expect("document.querySelector('#audit time').checkVisibility() && audit.scrollWidth <= audit.clientWidth", "true")
	b.open("/workflows?name=build")
	b.expect("document.querySelector('.diagram').checkVisibility()", "false")
	b.expect(textOf(".outline"), "build-planner")
	b.expect("innerWidth == 360 && [...document.querySelectorAll('.outline p')].every(p => p.offsetHeight >= 14 && p.scrollWidth <= p.clientWidth)", "true")
}

func TestAResumeFormThatIsSentTwiceActsOnce(t *testing.T) {
	fails := ct.Call("report_error", object{"reason": "No."})
	s := scripted(t, ct.Script{"front-desk": {fails, fails}})
	run, c := s.run("support", "Help.").Run, s.signIn(adminToken)
	trace := func() *journal.Trace { return must(journal.TraceOf(t.Context(), s.rt.Store(), run)) }
	seen := fmt.Sprint(trace().Seq)
	c.page("/runs/"+run, `name="seen" value="`+seen+`"`)
	for range 2 {
		c.send("/runs/"+run+"/resume", url.Values{"seen": {seen}})
		s.settle()
	}
	if attempts := trace().Root.N; attempts != 2 {
		t.Errorf("the run had %d attempts", attempts)
	}
}
