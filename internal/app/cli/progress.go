package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
)

// A progress shows one run at a time as it is driven. What has happened is a
// line each. On a terminal, what is under way is redrawn below those lines.
type progress struct {
	w     io.Writer
	style report.Style
	// height is the terminal's, and nil if there is none to draw on.
	height func() int

	mu     sync.Mutex
	run    journal.Result // as it was when this process took it, plus the money spent since
	began  time.Time
	active []*activity
	drawn  int  // lines of the live view on the screen
	wrote  bool // any line, since show
	titled bool
}

// An activity is an agent at work, or a step's own tool call.
type activity struct {
	key         journal.Key
	name, doing string
	usd         model.USD
	// text is the end of the agent's newest reply, which is at textKey.
	text    string
	textKey journal.Key
}

func (a *app) newProgress() *progress {
	p := &progress{w: a.stderr, style: a.style(a.stderr)}
	if a.drawable(a.stderr) {
		fd := int(a.stderr.(*os.File).Fd())
		p.height = func() int {
			_, height, _ := term.GetSize(fd)
			return cmp.Or(height, 24)
		}
	}
	return p
}

// show follows a run until stop is called, which takes the live view away.
func (p *progress) show(res journal.Result) (stop func()) {
	p.run = res
	p.began = time.Now()
	p.active = nil
	p.wrote = false
	done := make(chan struct{})
	var wg sync.WaitGroup
	if p.height != nil {
		wg.Go(func() {
			for tick := time.Tick(100 * time.Millisecond); ; {
				select {
				case <-tick:
					p.mu.Lock()
					p.draw("", p.view())
					p.mu.Unlock()
				case <-done:
					return
				}
			}
		})
	}
	return func() {
		close(done)
		wg.Wait()
		p.draw("", nil)
		if p.wrote {
			fmt.Fprintln(p.w)
		}
	}
}

func (p *progress) watch(_ string, e journal.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if line := p.apply(e); line != "" {
		p.wrote = true
		p.draw(line+"\n", p.view())
	}
}

// apply takes in an event, and returns the line that it leaves behind, if any.
// Events are shown as far as they can be read: the run itself reports damage.
func (p *progress) apply(e journal.Event) string {
	switch {
	case e.Kind == journal.Resumed && !p.titled:
		p.titled = true
		return p.style.Paint(plain.Dim, plain.Line(fmt.Sprintf("%s · run %s · budget %s", p.run.Workflow, p.run.Run, p.run.Budget)))
	case e.Kind == journal.Noted:
		n, _ := journal.Decode[record.Note](e)
		return p.noteLine(e.Key, n)
	case e.Kind == journal.Started && e.Op == journal.Model:
		i, _ := journal.Decode[record.ModelIntent](e)
		doing := strings.ReplaceAll(e.Key.Base(), "-", " ")
		if e.Attempt > 1 {
			doing += fmt.Sprintf(", attempt %d", e.Attempt)
		}
		return p.begin(e.Key.Parent(), i.Agent, doing)
	case e.Kind == journal.Started && (e.Op == journal.Tool || e.Op == journal.Undo):
		i, _ := journal.Decode[record.ToolIntent](e)
		return p.beginTool(e, i)
	case e.Kind == journal.Finished:
		return p.finish(e)
	}
	return ""
}

func (p *progress) noteLine(key journal.Key, n record.Note) string {
	switch n.Kind {
	case record.NoteGap: // it is among the result's warnings
		return ""
	case record.NoteMemory:
		return ""
	case record.NoteProgress:
		if step := key.Parent().Parent(); !inLateItem(step) {
			return p.line(plain.Dim, "·", string(step), n.Message)
		}
		return ""
	case record.NoteRound:
		return p.line(plain.Dim, "·", string(key.Parent()), strings.ReplaceAll(n.Message, "_", " "))
	default:
		return p.style.Paint(plain.Yellow, "!") + " " + plain.Line(n.Message)
	}
}

// beginTool shows an agent's call beside its turn, and a step's own as an activity.
func (p *progress) beginTool(e journal.Event, call record.ToolIntent) string {
	switch agent := p.around(e.Key); {
	case !call.Decision.Runs():
		return ""
	case agent != nil && call.Agent != "":
		turn, _, _ := strings.Cut(agent.doing, " · ")
		return p.begin(agent.key, agent.name, turn+" · "+call.Tool)
	case e.Op == journal.Undo:
		return p.begin(e.Key, "undo of "+call.Tool, "tool call")
	}
	return p.begin(e.Key, call.Tool, "tool call")
}

func (p *progress) begin(key journal.Key, name, doing string) string {
	a := p.around(key)
	if a == nil || a.key != key {
		a = &activity{key: key, name: name}
		p.active = append(p.active, a)
	}
	a.doing = doing
	if p.height != nil || inLateItem(key) {
		return ""
	}
	return p.line(plain.Dim, " ", name, doing)
}

func (p *progress) finish(e journal.Event) string {
	a := p.around(e.Key)
	if a == nil || e.Op != journal.Model && a.key != e.Key {
		return ""
	}
	o, _ := journal.Decode[record.Outcome[struct {
		USD    model.USD
		Failed bool
	}]](e)
	if e.Op == journal.Model {
		a.usd += o.Value.USD
		p.run.Usage.USD += o.Value.USD
		if o.Error == nil || !model.Class(o.Error.Kind).Transient() {
			return ""
		}
		a.doing += " · waiting to retry"
		return p.line(plain.Yellow, "!", a.name, firstLine(o.Error.Message))
	}
	p.active = slices.DeleteFunc(p.active, func(b *activity) bool { return b.key.Within(a.key) })
	switch {
	case o.Error != nil:
		return p.line(plain.Red, "✗", a.name, firstLine(o.Error.Message))
	case o.Value.Failed:
		return p.line(plain.Red, "✗", a.name, "failed")
	case inLateItem(e.Key):
		return ""
	case e.Op != journal.Agent:
		return p.line(plain.Green, "✓", a.name, "done")
	}
	return p.line(plain.Green, "✓", a.name, "done · "+a.usd.String())
}

// inLateItem reports whether key lies past the first items of a long list. There
// only trouble gets a line, and the rest is counted.
func inLateItem(key journal.Key) bool {
	const itemsShown = 20
	for ; key != ""; key = key.Parent() {
		if n, ok := key.Number(record.ItemSeries); ok && n >= itemsShown {
			return true
		}
	}
	return false
}

// around returns the innermost activity at or around key.
func (p *progress) around(key journal.Key) (found *activity) {
	for _, a := range p.active {
		if key.Within(a.key) && (found == nil || len(a.key) > len(found.key)) {
			found = a
		}
	}
	return found
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func (p *progress) line(ink plain.Ink, sign, name, text string) string {
	return fmt.Sprintf("%s %-20s %s", p.style.Paint(ink, sign), plain.Line(name), p.style.Paint(plain.Dim, plain.Line(text)))
}

// view returns the lines of the live view, which are fewer than the terminal holds.
func (p *progress) view() (lines []string) {
	if p.height == nil {
		return nil
	}
	elapsed := time.Since(p.began)
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	spinner := string(frames[int(elapsed/(100*time.Millisecond))%len(frames)])
	shown := p.active[:min(len(p.active), max(p.height()-3, 0), 12)]
	for _, a := range shown {
		lines = append(lines, p.line(plain.Bold, spinner, a.name, a.doing))
		spare := min(p.height()-3-len(shown), maxTextRows)
		lines = append(lines, p.textRows(a, spare/len(shown))...)
	}
	status := fmt.Sprintf("  %s of %s · %s", p.run.Usage.USD, p.run.Budget, report.Duration(p.run.Elapsed+elapsed))
	if more := len(p.active) - len(shown); more > 0 {
		status += fmt.Sprintf(" · %d more at work", more)
	}
	return append(lines, status)
}

// draw replaces the live view with text that stays, and then a new view. The
// view is drawn without wrapping, so that each of its lines is one row.
func (p *progress) draw(text string, view []string) {
	if p.drawn > 0 {
		text = fmt.Sprintf("\r\x1b[%dA\x1b[J", p.drawn) + text
	}
	p.drawn = len(view)
	if p.drawn > 0 {
		text += "\x1b[?7l" + strings.Join(view, "\n") + "\n\x1b[?7h"
	}
	fmt.Fprint(p.w, text)
}
