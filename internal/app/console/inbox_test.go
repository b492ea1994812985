package console_test

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/animation"
	"github.com/chromedp/chromedp"

	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// A slow machine would put more than a moment between two taps. So the browser's
// animations stand still between them, and the test does not depend on time.
func TestBrowserTakesADoubleTapForOneAnswer(t *testing.T) {
	s := scripted(t, nil)
	b := s.browse(t, needChromium(t))
	b.do(chromedp.EmulateViewport(390, 844, chromedp.EmulateMobile, chromedp.EmulateTouch))
	speed := func(rate float64) {
		must(chromedp.Call(b.ctx, animation.SetPlaybackRate, animation.SetPlaybackRateParams{PlaybackRate: rate}))
	}
	centre := func(from, size string) float64 {
		return must(strconv.ParseFloat(b.eval(fmt.Sprintf("(r => r.%s + r.%s / 2)(document.querySelector(%q).getBoundingClientRect())", from, size, approve)), 64))
	}
	for name, tap := range map[string]func(x, y float64) chromedp.Action[chromedp.Void]{
		"touch": chromedp.TapXY,
		"mouse": func(x, y float64) chromedp.Action[chromedp.Void] { return chromedp.MouseClickXY(x, y) },
	} {
		next := s.run("pay", "Next.")
		top := s.run("pay", "Top.")
		speed(1)
		b.open("/inbox")
		b.until(takesClicks(approve))
		x, y := centre("x", "width"), centre("y", "height")
		speed(0)
		b.leave(func() { b.do(tap(x, y)) })
		b.expect("document.querySelector('article').id", next.Requests[0].ID)
		if centre("x", "width") != x || centre("y", "height") != y {
			t.Fatalf("%s: the next button is not where the first was", name)
		}
		b.eval("addEventListener('click', e => window.hit = e.target.tagName)")
		b.do(tap(x, y))
		b.until("window.hit")
		b.expect("hit != 'BUTTON'", "true")
		s.settle()
		if first, second := s.result(top.Run), s.result(next.Run); first.Status != journal.StatusDone || second.Status != journal.StatusWaiting {
			t.Errorf("%s: the runs are %s and %s", name, first.Status, second.Status)
		}

		// A button that an update moves is held back again.
		speed(1)
		b.until(takesClicks(approve))
		speed(0)
		newer := s.run("poll", "Which?")
		b.until(fmt.Sprintf("document.getElementById(%q)", newer.Requests[0].ID))
		b.expect(takesClicks(approve), "false")
		speed(1)
		b.press(approve)
	}
}

func (s *site) result(run string) journal.Result { return must(s.rt.Result(s.t.Context(), run)) }

func TestADenialFromAStaleTabDoesNothingMore(t *testing.T) {
	s := scripted(t, nil)
	s.tokens[readerToken] = []string{"read", "answer"}
	res, c := s.run("pay", "Twice."), s.signIn(readerToken)
	for range 2 {
		c.send("/requests/"+res.Requests[0].ID, url.Values{"option": {"deny"}})
		s.settle()
		if now := s.result(res.Run); now.Status != journal.StatusFailed || len(now.Requests) > 0 {
			t.Fatalf("the run is %s, and asks %v", now.Status, now.Requests)
		}
	}
}

func TestBrowserKeepsAReplyThroughAnotherAnswerAndARestart(t *testing.T) {
	s := scripted(t, nil)
	poll := s.run("poll", "Which region?")
	s.run("pay", "Twice.")
	b := s.browse(t, needChromium(t))
	const reply = "document.querySelector('[name=text]').value"
	b.open("/inbox")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=text]"), "Wales"))
	b.press(approve)
	b.expect("document.querySelectorAll('article').length", "1")
	b.expect(reply, "Wales")

	s.restart()
	b.await(".offline") // which moves the button
	b.press("[name=text] ~ button")
	b.await("input[name=token]")
	b.expect(textOf("[role=alert]"), "nothing was done")
	b.do(chromedp.Navigate(s.url + "/inbox?token=" + adminToken))
	b.expect(reply, "Wales")
	b.press("[name=text] ~ button")
	b.expect("Object.values(localStorage).includes('Wales')", "false")
	if s.settle(); !strings.Contains(string(s.result(poll.Run).Output), "Wales") {
		t.Errorf("the run is %+v", s.result(poll.Run))
	}
}

// A pricedModel reserves about $0.021 for a call, which is nearer to two cents than to three.
type pricedModel struct{ model.Model }

func (pricedModel) Info() model.Info {
	return model.Info{Price: model.Price{Output: 21 * model.Dollar}, MaxOutput: 1000}
}

func TestBrowserShowsABadAmountAtItsField(t *testing.T) {
	s := newSite(t, pricedModel{ct.NewModel(t, ct.Script{"front-desk": {ct.Say("Sorted.")}})}, nil)
	run := s.run("support", "Help.", engine.WithBudget(model.Dollar/100)).Run
	b := s.browse(t, needChromium(t))
	b.open("/inbox?run=" + run)
	b.expect(textOf("article"), "at least $0.03")
	b.expect(textOf(".facts"), "Needed\n$0.03")
	b.eval("document.querySelector('input[name=text]').value = 'ten'")
	b.press("input[value=raise] ~ button")
	b.until("document.activeElement.matches('[aria-invalid]')")
	b.expect("location.href", b.home+"/inbox?run="+run)

	// The message outlasts an update.
	s.run("poll", "Which?")
	b.until(textOf(".count") + " == '2'")
	b.expect("document.activeElement.value", "ten")
	b.expect("document.activeElement.form.innerText", "raise needs the limit's new total")
	b.eval("document.activeElement.value = '1'")
	b.press("input[value=raise] ~ button")
	b.await("#output")
}

func TestALongArgumentIsFoldedAndShownWhole(t *testing.T) {
	var note strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&note, "line %d\n", i+1)
	}
	s := scripted(t, nil)
	s.run("pay", note.String())
	body := s.signIn(adminToken).page("/inbox", "line 15\n<details", "1,485 more lines</summary>line 16\n")
	if n := strings.Count(body, "line 1500\n"); n != 1 {
		t.Errorf("the last line is there %d times", n)
	}
}

func TestSigningOutEndsEverySessionOfTheBrowserAndNoOther(t *testing.T) {
	s := scripted(t, nil)
	request := s.run("pay", "Twice.").Requests[0].ID
	earlier, elsewhere := s.signIn(adminToken), s.signIn(adminToken)
	home := must(url.Parse(earlier.home + "/"))
	copied := &client{Client: &http.Client{Jar: must(cookiejar.New(nil))}, t: t, home: earlier.home}
	copied.Jar.SetCookies(home, earlier.Jar.Cookies(home))
	copied.page("/inbox")

	sameBrowser := &client{Client: earlier.Client, t: t, home: s.url}
	sameBrowser.page("/?token=" + readerToken)
	sameBrowser.send("/sign-out", url.Values{})
	for name, c := range map[string]*client{"the earlier sign-in": earlier, "a copy of its cookie": copied} {
		if r := c.send("/requests/"+request, url.Values{"option": {"approve"}}); r.status != http.StatusUnauthorized {
			t.Errorf("%s: status %d", name, r.status)
		}
	}
	elsewhere.page("/inbox", request)
}

func TestBrowserGoesBackFromSigningOutToTheSignInForm(t *testing.T) {
	s := scripted(t, nil)
	s.run("pay", "Twice.")
	b := s.browse(t, needChromium(t))
	b.open("/inbox")
	b.do(chromedp.Navigate(s.url + "/inbox?token=" + readerToken))
	b.click("#sign-out button")
	b.await("input[name=token]")
	b.eval("setTimeout(() => history.go(-2), 100)") // or the page may be gone before it has answered
	b.until(fmt.Sprintf("location.href == %q && document.querySelector('input[name=token]')", b.home+"/inbox"))
}

func TestALongArgumentOfACommandIsInViewOnce(t *testing.T) {
	p := newShop(t)
	p.home.Write("convoke/config.yaml", p.config+"tools: {say: {description: Say it., args: {text: string}, run: [echo, '${{ args.text }}']}}\n")
	p.repo.Write(".convoke/guard.yaml", "require_approval: [say]\n",
		".convoke/workflows/speak.yaml", fmt.Sprintf("steps: [{tool: say, with: {text: %q}}]\n", strings.Repeat("More to say.\n", 1500)))
	s := p.serve(labKey)
	s.begin("speak")
	body := s.signIn(adminToken).page("/inbox", `<details><summary class="soft">The arguments`)
	if _, command, _ := strings.Cut(body, "$ </span>"); !strings.Contains(command, `<details class="more">`) {
		t.Errorf("the command is not folded:\n%.2000s", command)
	}
}

func TestADenialCanGiveItsReason(t *testing.T) {
	s := scripted(t, nil)
	res, c := s.run("pay", "Twice."), s.signIn(adminToken)
	c.page("/inbox", "deny with this note")
	c.send("/requests/"+res.Requests[0].ID, url.Values{"option": {"deny"}, "note": {"Pay half."}})
	s.settle()
	if failure := s.result(res.Run).Error; failure == nil || !strings.Contains(failure.Message, "Pay half.") {
		t.Errorf("the run ended with %v", failure)
	}
}
