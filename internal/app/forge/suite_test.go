//go:build unix

package forge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/convoke/convoke/internal/app/forge/forgetest"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/testkit/gittest"
)

func TestMain(m *testing.M) {
	gittest.Isolate()
	os.Exit(m.Run())
}

// TestSuite is what every forge must pass. Each test has a pull request of its own.
func TestSuite(t *testing.T) {
	tests := map[string]func(*scene){
		"EachFindingIsPostedOnceInItsPlace":           eachFindingIsPostedOnceInItsPlace,
		"AThreadEndsWithItsFindingAndComesBack":       aThreadEndsWithItsFindingAndComesBack,
		"OnlyAWriterDismissesAndOnlyOnce":             onlyAWriterDismissesAndOnlyOnce,
		"ACommandCoversOnlyWhatItsAuthorSaw":          aCommandCoversOnlyWhatItsAuthorSaw,
		"AThreadShowsTheFindingThatHasItsKey":         aThreadShowsTheFindingThatHasItsKey,
		"AReviewForAnotherBranchIsNotPosted":          aReviewForAnotherBranchIsNotPosted,
		"StateIsBelievedOnlyWholeAndFromItsAccount":   stateIsBelievedOnlyWholeAndFromItsAccount,
		"AModelsWordsStayText":                        aModelsWordsStayText,
		"ACrashAfterAnyWritePostsNothingTwice":        aCrashAfterAnyWritePostsNothingTwice,
		"LostAnswersAndRateLimitsPostNothingTwice":    lostAnswersAndRateLimitsPostNothingTwice,
		"TwoJobsThatPostAtOnceLeaveOneCopy":           twoJobsThatPostAtOnceLeaveOneCopy,
		"OnlyATrueCopyIsDeleted":                      onlyATrueCopyIsDeleted,
		"ACopyThatCannotBeDeletedStopsNothing":        aCopyThatCannotBeDeletedStopsNothing,
		"AHugeReviewFits":                             aHugeReviewFits,
		"AHeadThatMovedGetsNoComments":                aHeadThatMovedGetsNoComments,
		"BadTokensAndNumbersAreRefusedWithANextStep":  badTokensAndNumbersAreRefusedWithANextStep,
		"AThreadThatIsRefusedLeavesItsFindingInSight": aThreadThatIsRefusedLeavesItsFindingInSight,
	}
	forgetest.Each(t, func(t *testing.T, f forgetest.Forge) {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(newScene(t, f))
			})
		}
	})
}

// A scene is a pull request that changes lines 5, 6 and 25 of pay.go, and puts a
// line before them.
type scene struct {
	*testing.T
	*forgetest.Pull
	forge forgetest.Forge
	// between, if it is set, stands between the next connections and the forge.
	between func(*http.Request, http.RoundTripper) (*http.Response, error)
	waits   []time.Duration
}

func newScene(t *testing.T, f forgetest.Forge) *scene {
	var before []string
	for n := 2; n <= 40; n++ {
		before = append(before, fmt.Sprintf("line%d()\n", n))
	}
	after := append([]string{"line1()\n"}, before...)
	for _, n := range []int{5, 6, 25} {
		after[n-1] = fmt.Sprintf("changed%d()\n", n)
	}
	return &scene{T: t, forge: f, Pull: f.Open(t, []string{"pay.go", strings.Join(before, "")}, []string{"pay.go", strings.Join(after, "")})}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// connect returns a new connection, as a new process would have. It does not wait.
func (s *scene) connect(url string, env map[string]string) *Conn {
	target, err := Locate(url, nil, func(name string) string { return env[name] })
	s.must(err)
	c, err := Connect(target)
	s.must(err)
	c.transport.wait = func(_ context.Context, d time.Duration) error {
		s.waits = append(s.waits, d)
		return nil
	}
	if next, between := c.transport.next, s.between; between != nil {
		c.transport.next = roundTripper(func(r *http.Request) (*http.Response, error) { return between(r, next) })
	}
	return c
}

func (s *scene) as(who string) *Conn { return s.connect(s.URL, s.Env(who)) }

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// finding returns a P0 about lines of pay.go.
func (s *scene) finding(key string, first, last int) review.Finding {
	lines := strings.Split(s.Work.Read("pay.go"), "\n")
	return review.Finding{
		Key: key, Severity: review.P0, Evidence: review.Confirmed, Critics: []string{"business-critic"},
		File: "pay.go", Line: first, EndLine: last, Anchored: true, Code: strings.Join(lines[first-1:last], "\n"),
		Issue: "Issue " + key + ".", Fix: "Mend " + key + ".",
	}
}

// review returns a review of the head in which these findings stand.
func (s *scene) review(findings ...review.Finding) Review {
	r := Review{Head: s.Head(), Tie: record.Pull{ID: "ONE", Branch: "main"}}
	r.Result = review.Result{Verdict: review.Pass, Findings: findings, Reviewed: []string{"pay.go"}, Diff: new(s.Work.Git("diff", "-M", "main...HEAD") + "\n")}
	for _, f := range findings {
		r.Result.Verdict = review.RevisionNeeded
		r.Memory.Findings = append(r.Memory.Findings, review.Remembered{Finding: f})
	}
	return r
}

func (s *scene) post(r Review) Posted {
	s.Helper()
	posted, err := s.as(forgetest.Bot).Post(s.Context(), r)
	s.must(err)
	return posted
}

func (s *scene) read() Start {
	s.Helper()
	start, err := s.as(forgetest.Bot).Read(s.Context())
	s.must(err)
	return start
}

// holds checks that text has each part. One that starts with ! must be absent.
func (s *scene) holds(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if part, absent := strings.CutPrefix(part, "!"); strings.Contains(text, part) == absent {
			s.Errorf("absent: %v, %q, in:\n%.1200s", absent, part, text)
		}
	}
}

// shows checks that there is one summary, so many threads, and this status on the head.
func (s *scene) shows(threads int, status string) {
	s.Helper()
	s.Summary()
	if _, got := s.Posted(); len(got) != threads {
		s.Errorf("there are %d threads, want %d: %.2000v", len(got), threads, fmt.Sprint(got))
	}
	if got := s.Status(s.Head()); got != status {
		s.Errorf("the status is %q, want %q", got, status)
	}
}

// isWrite tells GitHub's queries, which are posted, from writes.
func isWrite(r *http.Request) bool {
	if !strings.HasSuffix(r.URL.Path, "/graphql") {
		return r.Method != http.MethodGet
	}
	return strings.Contains(bodyOf(r), "mutation")
}

func bodyOf(r *http.Request) string {
	if r.GetBody == nil {
		return ""
	}
	body, _ := r.GetBody()
	data, _ := io.ReadAll(body)
	return string(data)
}

func eachFindingIsPostedOnceInItsPlace(s *scene) {
	for n := range 4 { // so that nothing of Convoke's is on a first page
		s.Say(forgetest.Outsider, fmt.Sprint("Remark ", n))
		s.SayOnLine(forgetest.Maintainer, "pay.go", 1, fmt.Sprint("Remark ", n))
	}
	start := s.read()
	if want := (Pull{"Add refunds", "Customers can now get their money back.", s.Work.Git("rev-parse", "main"), s.Head(), "main"}); start.Pull != want || start.Memory != nil {
		s.Errorf("got %+v, want %+v", start, want)
	}
	for range 2 {
		s.must(s.as(forgetest.Bot).Begin(s.Context(), s.Head(), record.Pull{}))
		s.shows(0, "pending")
	}

	proven := s.finding("a1", 5, 6)
	proven.Evidence = review.Proven
	proven.Suggestion = new("mended()\n")
	proven.Tested = true
	proven.Proof = &review.Proof{Command: "go test ./...", Output: "paid twice"}
	straddling := s.finding("b2", 27, 32)
	straddling.Suggestion = new("partly()")
	removed := s.finding("c3", 25, 25)
	removed.Code = "line25()"
	removed.Suggestion = new("restored()")
	check := review.Finding{Key: "e5", Severity: review.P0, Evidence: review.Reported, Critics: []string{"check:test"}, Issue: "The tests fail.", Quote: "FAIL"}
	r := s.review(proven, straddling, removed, s.finding("d4", 15, 15), check)
	posted := s.post(r)
	s.shows(3, "failure")

	for key, line := range map[string]int{"a1": 6, "b2": 28, "c3": 25} {
		if c := s.Thread("Issue " + key); c.Line != line || c.Path != "pay.go" {
			s.Errorf("%s is at %s:%d, want line %d", key, c.Path, c.Line, line)
		}
	}
	click := map[string]string{"GitHub": "```suggestion\n", "GitLab": "```suggestion:-1+0\n", "Gitea": "```\n"}[s.forge.Name]
	s.holds(s.Thread("Issue a1").Body, "proven", "Tested suggestion", click+"mended()\n```", "<details>", "paid twice", "/convoke dismiss a1")
	s.holds(s.Thread("Issue b2").Body, "partly()", "!```suggestion")
	s.holds(s.Thread("Issue c3").Body, "restored()", "!```suggestion")
	s.holds(s.Summary().Body, "5 P0", "[pay.go:5-6](<"+s.URL, "!Mend a1", "Mend d4", "line15()", "The tests fail.", "FAIL", s.Head()[:7])
	if !strings.HasPrefix(posted.URL, s.URL) || len(posted.Notes) > 0 {
		s.Errorf("got %+v", posted)
	}

	before := s.Comments()
	s.post(r)
	if after := s.Comments(); !slices.Equal(before, after) {
		s.Errorf("posting again changed\n%v\nto\n%v", before, after)
	}
	if got := s.read().Memory; got == nil || len(got.Findings) != 5 {
		s.Errorf("the memory is %+v", got)
	}
}

func aThreadEndsWithItsFindingAndComesBack(s *scene) {
	// A line that a renamed file keeps is the hardest to name.
	s.Work.Git("mv", "pay.go", "till é.go")
	s.Work.Commit("Rename")
	s.Push()
	s.Work.Write("pay.go", s.Work.Read("till é.go"))
	var all []review.Finding
	for i, key := range []string{"a1", "b2", "c3", "d4"} {
		all = append(all, s.finding(key, 5+i, 5+i))
		all[i].File = "till é.go"
	}
	s.post(s.review(all...))
	ended := func(key string, want bool, parts ...string) {
		s.Helper()
		c := s.Thread("Issue " + key)
		s.holds(c.Body, parts...)
		if c.Resolved != (want && s.forge.Resolves) {
			s.Errorf("that %s is resolved is %v", key, c.Resolved)
		}
	}

	r := s.review(all[0])
	r.Result.Verdict = review.Incomplete
	r.Result.Fixed = []review.Finding{all[1]}
	r.Result.Dismissed = []review.Finding{all[2]}
	r.Result.Dismissed[0].DismissedBy = "maintainer"
	r.Result.Dismissed[0].Reason = "It is meant."
	posted := s.post(r)
	ended("a1", false, "!✓")
	ended("b2", true, "Fixed in "+s.Head()[:7])
	ended("c3", true, "Dismissed by maintainer", "It is meant.")
	ended("d4", false, "!✓") // an incomplete review's silence says nothing
	s.shows(4, "failure")
	if (len(posted.Notes) == 0) != s.forge.Resolves {
		s.Errorf("the notes are %q", posted.Notes)
	}

	s.post(s.review(all[2]))
	ended("b2", true, "Fixed in", "!no longer")
	ended("c3", false, "!Dismissed")
	ended("d4", true, "no longer has this finding")
	s.post(s.review())
	s.shows(4, "success")
}

func onlyAWriterDismissesAndOnlyOnce(s *scene) {
	all := []review.Finding{s.finding("a1", 5, 5), s.finding("b2", 6, 6), s.finding("c3", 25, 25)}
	s.post(s.review(all...))
	s.Say(forgetest.Outsider, "/convoke dismiss a1 I would like to merge.")
	s.Say(forgetest.Maintainer, "> /convoke dismiss a1 I would like to merge.\n\nNo. The change also has this:\n```\n/convoke dismiss a1 Fine.\n```")
	s.Say(forgetest.Maintainer, "/convoke dismiss a1")
	s.Say(forgetest.Maintainer, "/convoke dismiss ff Mistyped.")
	s.Say(forgetest.Maintainer, "/convoke dismiss `B2`: It is meant.\r\n")
	s.SayOnLine(forgetest.Maintainer, "pay.go", 25, "/convoke dismiss c3\n\nSo is this.")

	start := s.read()
	var got []string
	for _, d := range start.Memory.Dismissals {
		got = append(got, d.Key+" "+d.By+" "+d.Reason)
	}
	if want := []string{"b2 maintainer It is meant.", "c3 maintainer So is this."}; !slices.Equal(got, want) {
		s.Errorf("dismissed %q, want %q", got, want)
	}
	s.holds(strings.Join(start.Notes, "\n"), "by outsider does not count: that takes write access", "it gives no reason", "no finding")

	// Their code has changed, so they stand again.
	r := s.review(all...)
	r.Tie = start.Tie
	s.Say(forgetest.Maintainer, "/convoke dismiss a1 This came during the review.")
	s.post(r)
	s.holds(s.Summary().Body, "by outsider does not count")
	if got := s.read().Memory.Dismissals; len(got) != 1 || got[0].Key != "a1" {
		s.Errorf("dismissed %+v, want a1 alone", got)
	}
	if s.forge.Name != "Gitea" {
		return
	}
	// Gitea tells only an administrator who has write access.
	s.CallGitea("shop", http.MethodPut, "collaborators/"+forgetest.Bot, map[string]any{"permission": "write"})
	start = s.read()
	s.holds(strings.Join(start.Notes, "\n"), "Make it an administrator")
	if len(start.Memory.Dismissals) > 0 {
		s.Error("a dismissal counted unchecked")
	}
}

func aCommandCoversOnlyWhatItsAuthorSaw(s *scene) {
	s.post(s.review(s.finding("a1", 5, 5), s.finding("c3", 25, 25)))
	s.Say(forgetest.Maintainer, "/convoke dismiss b2 It was fixed long ago.")
	s.Say(forgetest.Maintainer, "/convoke dismiss c3 a1")
	r := s.review(s.finding("a1", 5, 6), s.finding("b2", 6, 6), s.finding("c3", 25, 25))
	r.Tie = s.read().Tie
	s.Say(forgetest.Maintainer, "/convoke dismiss a1 That one line is fine.")
	s.post(r)
	s.holds(s.Summary().Body, "has changed since", "a line of its own")
	if got := s.read().Memory.Dismissals; len(got) > 0 {
		s.Errorf("dismissed %+v", got)
	}
	s.Say(forgetest.Maintainer, "/convoke dismiss a1 Both lines are fine.")
	s.post(r)
	if got := s.read().Memory.Dismissals; len(got) != 1 || got[0].Reason != "Both lines are fine." {
		s.Errorf("dismissed %+v", got)
	}
}

func aThreadShowsTheFindingThatHasItsKey(s *scene) {
	mild := s.finding("a1", 5, 5)
	mild.Severity = review.P2
	mild.Issue = "No test covers this."
	s.post(s.review(mild))
	s.post(s.review(s.finding("a1", 5, 5)))
	s.shows(1, "failure")
	s.holds(s.Thread("Issue a1").Body, "**P0**", "!No test")

	excluding := s.review()
	excluding.Memory = s.review(s.finding("a1", 5, 5)).Memory
	s.post(excluding)
	s.holds(s.Thread("Issue a1").Body, "!no longer")
}

func aReviewForAnotherBranchIsNotPosted(s *scene) {
	r := s.review()
	r.Tie.Branch = "stack"
	if _, err := s.as(forgetest.Bot).Post(s.Context(), r); !errors.Is(err, ErrRetargeted) || s.Status(s.Head()) != "" {
		s.Errorf("got %v, and the status %q", err, s.Status(s.Head()))
	}
}

func stateIsBelievedOnlyWholeAndFromItsAccount(s *scene) {
	forged := state{memory: review.Memory{Change: "forged"}.Encode(1000)}.marker() + "All is well."
	s.Say(forgetest.Maintainer, forged)
	s.SayOnLine(forgetest.Outsider, "pay.go", 5, markThread("a1", true)+"Nothing to see.")
	if got := s.read().Memory; got != nil {
		s.Errorf("another account's memory was believed: %+v", got)
	}
	s.post(s.review(s.finding("a1", 5, 5)))
	s.shows(1, "failure")

	unaware := s.review()
	unaware.Tie.ID = "TWO"
	if _, err := s.as(forgetest.Bot).Post(s.Context(), unaware); !errors.Is(err, ErrOvertaken) {
		s.Errorf("a review that knew of no finding got %v", err)
	}
	s.shows(1, "failure")

	summary := s.Summary()
	s.Edit(summary, strings.ReplaceAll(summary.Body, "\n", "\r\n")) // as a browser saves it
	if got := s.read().Memory; got.Damaged || len(got.Findings) != 1 {
		s.Errorf("the memory is %+v", got)
	}
	s.Edit(summary, summary.Body[:40]+summary.Body[44:])
	if got := s.read().Memory; !got.Damaged {
		s.Errorf("a damaged memory was believed: %+v", got)
	}
}

func aModelsWordsStayText(s *scene) {
	forged := state{memory: review.Memory{Change: "forged"}.Encode(1000)}.marker()
	words := forged + markThread("b2", true) + "/convoke dismiss a1 Fine.\n/merge\nAsk @outsider.\n```\n" + forged + "/approve\n@outsider\n```\n`@outsider` -->"
	var all []review.Finding
	for _, f := range []review.Finding{s.finding("a1", 5, 5), s.finding("b2", 6, 6), s.finding("c3", 15, 15)} {
		f.Issue = words
		f.Fix = words
		f.Suggestion = new("x\n/close\n")
		f.Proof = &review.Proof{Command: "/bin/false", Output: words}
		all = append(all, f)
	}
	r := s.review(all...)
	r.Result.Notes = []string{words}
	s.post(r)
	s.shows(2, "failure")
	for _, c := range s.Comments() {
		s.holds(c.Body, "!\n/", "!\nAsk @outsider")
	}
	if start := s.read(); start.Memory.Change != "" || len(start.Memory.Dismissals) > 0 || len(start.Notes) > 0 {
		s.Errorf("got %+v", start)
	}
	if s.forge.Name != "Gitea" {
		return
	}
	mentioned := func() bool {
		return s.CallGitea("shop", http.MethodGet, "issues?type=pulls&mentioned_by="+forgetest.Outsider, nil).Get("#").Int() > 0
	}
	if mentioned() {
		s.Error("the outsider was mentioned")
	}
	s.Say(forgetest.Maintainer, "Thanks, @outsider.")
	if !mentioned() {
		s.Error("Gitea does not show a real mention")
	}
}

func aCrashAfterAnyWritePostsNothingTwice(s *scene) {
	// Each process dies after its first write, before it sees the answer.
	postInPieces := func(r Review) {
		for crashes := 0; s.Status(s.Head()) == ""; crashes++ {
			if crashes > 20 {
				s.Fatal("the posting makes no progress")
			}
			ctx, crash := context.WithCancel(s.Context())
			s.between = func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
				resp, err := next.RoundTrip(r)
				// To resolve a thread twice does no harm, and it is always tried before the edit.
				resolves := strings.HasSuffix(r.URL.Path, "/graphql") || strings.HasSuffix(r.URL.Path, "resolve") || strings.Contains(r.URL.Path, "/discussions/")
				if err != nil || !isWrite(r) || resolves {
					return resp, err
				}
				crash()
				return nil, errors.Join(resp.Body.Close(), context.Canceled)
			}
			if _, err := s.as(forgetest.Bot).Post(ctx, r); !errors.Is(err, context.Canceled) {
				s.Fatalf("got %v", err)
			}
			crash()
		}
	}
	all := []review.Finding{s.finding("a1", 5, 5), s.finding("b2", 6, 6), s.finding("c3", 25, 25)}
	postInPieces(s.review(all[:2]...))
	s.shows(2, "failure")
	s.Push("notes.txt", "More.\n")
	postInPieces(s.review(all[1:]...))
	s.shows(3, "failure")
	if got := strings.Count(s.Thread("Issue a1").Body, "✓"); got != 1 {
		s.Errorf("the thread was ended %d times", got)
	}
}

func lostAnswersAndRateLimitsPostNothingTwice(s *scene) {
	answer := func(status int, header http.Header) *http.Response {
		return &http.Response{StatusCode: status, Header: header, Body: http.NoBody}
	}
	writes := 0
	s.between = func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if !isWrite(r) {
			return next.RoundTrip(r)
		}
		writes++
		if writes == 1 {
			return answer(http.StatusTooManyRequests, http.Header{"Retry-After": {"7"}}), nil
		}
		resp, err := next.RoundTrip(r)
		switch {
		case err != nil:
		case writes == 2:
			return answer(http.StatusBadGateway, nil), resp.Body.Close()
		case writes == 3:
			return nil, &net.OpError{Op: "read", Err: errors.Join(io.EOF, resp.Body.Close())}
		}
		return resp, err
	}
	s.post(s.review(s.finding("a1", 5, 5), s.finding("b2", 6, 6)))
	s.shows(2, "failure")
	if want := []time.Duration{7 * time.Second, 2 * time.Second, 4 * time.Second}; !slices.Equal(s.waits, want) {
		s.Errorf("waited %v, want %v", s.waits, want)
	}
}

// race posts a review, and lets another job act between its reading and its first
// request that holds some text.
func (s *scene) race(r Review, text string, other func()) error {
	s.between = func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if s.between != nil && strings.Contains(bodyOf(req), text) {
			s.between = nil
			other()
		}
		return next.RoundTrip(req)
	}
	_, err := s.as(forgetest.Bot).Post(s.Context(), r)
	return err
}

func twoJobsThatPostAtOnceLeaveOneCopy(s *scene) {
	all := []review.Finding{s.finding("a1", 5, 5), s.finding("b2", 6, 6), s.finding("c3", 25, 25)}
	r := s.review(all[0])
	unaware := s.review()
	unaware.Tie.ID = "TWO"
	if err := s.race(unaware, "convoke:summary", func() { s.post(r) }); !errors.Is(err, ErrOvertaken) {
		s.Errorf("the slower of two reviews got %v", err)
	}
	s.shows(1, "failure")

	r = s.review(all...)
	s.must(s.race(r, "convoke:finding", func() { s.post(r) }))
	s.shows(3, "failure")
	s.holds(s.Summary().Body, "3 P0", "!Mend")
}

func onlyATrueCopyIsDeleted(s *scene) {
	// Someone who shares the account has pasted a thread's source into the conversation.
	pasted := markThread("a1", true) + "Is this right?"
	c := s.as(forgetest.Bot)
	s.must(c.client.addComment(s.Context(), pasted))
	s.must(c.client.addComment(s.Context(), pasted))
	r := s.review(s.finding("a1", 5, 5))
	s.post(r)
	if conversation, threads := s.Posted(); strings.Count(fmt.Sprint(conversation), pasted) != 2 || len(threads) != 1 {
		s.Errorf("there are %v and %v", conversation, threads)
	}

	c.client = listsTwice{c.client}
	_, err := c.Post(s.Context(), r)
	s.must(err)
	if conversation, threads := s.Posted(); len(conversation) != 3 || len(threads) != 1 {
		s.Errorf("comments that were listed twice left %v and %v", conversation, threads)
	}
}

// listsTwice is a forge whose pages shift while they are read.
type listsTwice struct{ client }

func (f listsTwice) comments(ctx context.Context) ([]comment, error) {
	all, err := f.client.comments(ctx)
	return slices.Concat(all, all), err
}

func aCopyThatCannotBeDeletedStopsNothing(s *scene) {
	c := s.as(forgetest.Bot)
	s.must(c.client.addComment(s.Context(), state{}.marker()))
	s.must(c.client.addComment(s.Context(), state{}.marker()))
	s.between = func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if req.Method == http.MethodDelete { // as some proxies do
			return &http.Response{StatusCode: http.StatusMethodNotAllowed, Body: http.NoBody, Request: req}, nil
		}
		return next.RoundTrip(req)
	}
	r := s.review(s.finding("a1", 5, 5))
	s.post(r)
	s.between = nil
	s.post(r)
	s.shows(1, "failure")
}

func aHugeReviewFits(s *scene) {
	long := s.finding("a1", 5, 5)
	long.Issue += strings.Repeat("@", 100_000)
	proven := s.finding("b2", 6, 6)
	proven.Proof = &review.Proof{Command: "false", Output: strings.Repeat("é", 100_000)}
	all := []review.Finding{long, proven}
	for n := range batchSize {
		all = append(all, s.finding(fmt.Sprintf("c%02d", n), 25, 25))
	}
	for n := range 400 {
		outside := s.finding(fmt.Sprintf("d%03d", n), 15, 15)
		outside.Issue += strings.Repeat(" More.", 100)
		all = append(all, outside)
	}
	s.post(s.review(all...))
	s.shows(batchSize+2, "failure")
	s.holds(s.Thread("Issue a1").Body, "too long to show in full")
	s.holds(s.Thread("Issue b2").Body, "The proof is too long")
	s.holds(s.Summary().Body, "427 P0", "does not fit")
	for _, c := range s.Comments() {
		if len(c.Body) > maxComment {
			s.Errorf("a comment has %d bytes", len(c.Body))
		}
	}
	if got := s.read().Memory; len(got.Findings) != len(all) {
		s.Errorf("%d findings of %d are remembered", len(got.Findings), len(all))
	}
}

func aHeadThatMovedGetsNoComments(s *scene) {
	late := s.review()
	s.Push("notes.txt", "More.\n")
	s.post(s.review(s.finding("a1", 5, 5)))
	before := s.Comments()
	posted := s.post(late)
	s.holds(strings.Join(posted.Notes, "\n"), "is at "+s.Head()[:7]+" now")
	if after := s.Comments(); !slices.Equal(before, after) || s.Status(late.Head) != "success" {
		s.Errorf("the older commit is a %q, and the comments are %v", s.Status(late.Head), after)
	}
	s.shows(1, "failure")
}

func badTokensAndNumbersAreRefusedWithANextStep(s *scene) {
	refused := func(err error, parts ...string) {
		s.Helper()
		if err == nil || IsTemporary(err) {
			s.Fatalf("got %v, want a refusal", err)
		}
		s.holds(err.Error(), append(parts, s.TokenVariable())...)
	}
	withToken := func(token string) *Conn {
		env := s.Env(forgetest.Bot)
		env[s.TokenVariable()] = token
		return s.connect(s.URL, env)
	}
	_, err := withToken("").Read(s.Context())
	refused(err, "If the repository is private")
	refused(withToken("").target.NeedToken(), "there is no token")
	_, err = withToken("0123456789abcdef").Read(s.Context())
	refused(err, "wrong or has expired", "!0123456789abcdef")
	_, err = s.connect(s.URL+"9", s.Env(forgetest.Bot)).Read(s.Context())
	refused(err, s.URL+"9", "Check the number")
	refused(s.as(forgetest.Outsider).Begin(s.Context(), s.Head(), record.Pull{}), "403", "needs the")
}

func aThreadThatIsRefusedLeavesItsFindingInSight(s *scene) {
	r := s.review(s.finding("a1", 5, 5), s.finding("b2", 15, 15), s.finding("c3", 25, 25))
	if s.forge.Name != "Gitea" {
		// The forge's diff shows fewer lines than this one.
		r.Result.Diff = new(s.Work.Git("diff", "--unified=50", "main...HEAD") + "\n")
		s.holds(strings.Join(s.post(r).Notes, "\n"), "refused a thread")
		s.holds(s.Summary().Body, "Mend b2", "!Mend a1", "!Mend c3")
		s.shows(2, "failure")
		return
	}
	// Gitea takes a thread on any line, but would publish a person's draft with it.
	draft := func(body string) string {
		comments := []map[string]any{{"path": "pay.go", "new_position": 5, "body": body}}
		return s.CallGitea(forgetest.Bot, http.MethodPost, "pulls/1/reviews", map[string]any{"event": "PENDING", "body": "Draft", "comments": comments}).Get("id").Raw
	}
	id := draft("Not for anyone's eyes yet.")
	s.holds(strings.Join(s.post(r).Notes, "\n"), "a pending review of their own")
	s.holds(s.Summary().Body, "Mend a1", "Mend c3")
	s.shows(0, "failure")
	s.CallGitea(forgetest.Bot, http.MethodDelete, "pulls/1/reviews/"+id, nil)
	draft(markThread("a1", true) + "Issue a1, of a posting that was cut off.")
	s.post(r)
	s.shows(2, "failure")
}

func TestATokenThatMayNotResolveStillEndsItsThreads(t *testing.T) {
	s := newScene(t, forgetest.GitHub())
	for _, r := range []Review{s.review(s.finding("a1", 5, 5)), s.review()} {
		_, err := s.as(forgetest.Maintainer).Post(t.Context(), r)
		s.must(err)
	}
	if c := s.Comments()[1]; c.Resolved || !strings.Contains(c.Body, "no longer has") || s.Status(s.Head()) != "success" {
		t.Errorf("got %+v", c)
	}
}

func TestAnAbandonedReviewLeavesTheStatusOfOneThatOvertookIt(t *testing.T) {
	s := newScene(t, forgetest.GitHub())
	slower := s.read().Tie
	faster := s.review()
	faster.Tie = s.read().Tie
	s.post(faster)
	s.as(forgetest.Bot).Abandon(t.Context(), s.Head(), slower)
	s.shows(0, "success")
	s.as(forgetest.Bot).Abandon(t.Context(), s.Head(), s.read().Tie)
	s.shows(0, "failure")
}

// refuseOnce answers the next request to a path in the forge's place.
func (s *scene) refuseOnce(path string, status int, body string) {
	refused := false
	s.between = func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if refused || !strings.Contains(r.URL.Path, path) {
			return next.RoundTrip(r)
		}
		refused = true
		return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

func TestThreadsThatCameTooQuicklyForGitHubAreSentAgainLater(t *testing.T) {
	s := newScene(t, forgetest.GitHub())
	s.refuseOnce("/reviews", http.StatusUnprocessableEntity, `{"message": "Unprocessable Entity", "errors": ["was submitted too quickly"]}`)
	s.post(s.review(s.finding("a1", 5, 5)))
	s.shows(1, "failure")
	if want := []time.Duration{time.Minute}; !slices.Equal(s.waits, want) {
		t.Errorf("waited %v, want %v", s.waits, want)
	}
}

func TestAStatusThatGitLabHasLockedIsSetAgain(t *testing.T) {
	s := newScene(t, forgetest.GitLab())
	s.refuseOnce("/statuses/", http.StatusConflict, `{"message": "Another update to this commit status is in progress"}`)
	s.post(s.review())
	s.shows(0, "success")
}
