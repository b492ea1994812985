package forge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/convoke/convoke/internal/app/report/findings"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/review"
	"github.com/convoke/convoke/internal/text"
)

// Sizes in bytes. GitHub has the lowest limits, and the others are held to them too.
const (
	maxComment     = 65_000
	maxMemory      = 30_000
	maxThread      = 55_000 // which leaves room to say how it ended
	maxDescription = 140
	// batchSize is the number of threads in one request.
	batchSize = 25
)

// A Review is what there is to post.
type Review struct {
	// Head is the commit that was reviewed.
	Head   string
	Result review.Result
	// Memory is what the next review starts from, and Tie is that of its [Start].
	Memory review.Memory
	Tie    record.Pull
}

// ErrOvertaken means that a review cannot be posted, since it would replace one
// whose findings it does not know of.
var ErrOvertaken = errors.New("it has a review that this one did not start from\n  Review it again, which reads only what that one has not")

// ErrRetargeted means that a review cannot be posted, since it is of another change.
var ErrRetargeted = errors.New("its target branch has changed since the review began\n  Review it again")

// Posted says what [Conn.Post] did.
type Posted struct {
	// URL is that of the summary, if it was written.
	URL string
	// Notes say what was left undone, and why.
	Notes []string
}

// Begin shows on the pull request that a commit is being reviewed. It writes a
// status and a comment, and so proves that the token may, before money is spent.
func (c *Conn) Begin(ctx context.Context, commit string, tie record.Pull) error {
	return c.explain(c.transport.retry(ctx, func() error {
		pull, err := c.readPull(ctx)
		if err != nil {
			return err
		}
		p, err := c.readPage(ctx)
		if err != nil {
			return err
		}
		if p.state().replaces(tie) {
			return ErrOvertaken // and a pending status would hide that review's verdict
		}
		if p.summary == nil {
			err = c.client.addComment(ctx, state{}.marker()+"Convoke has not finished a review of this yet.")
		} else {
			err = c.client.edit(ctx, *p.summary, p.summary.body)
		}
		if err != nil {
			return err
		}
		return c.client.setStatus(ctx, pull, commit, status{pending, "Reviewing", c.target.URL()})
	}))
}

// Abandon sets the status of a review that will not be posted. Otherwise an earlier
// pass could stay, or the pending of Begin, which on GitLab would keep a pipeline
// running. It tries once and briefly, even if ctx has ended.
func (c *Conn) Abandon(ctx context.Context, commit string, tie record.Pull) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if p, err := c.readPage(ctx); err == nil && p.state().replaces(tie) && strings.HasPrefix(p.state().id, shortID(commit)) {
		return // another review of that commit has set the status since
	}
	if pull, err := c.readPull(ctx); err == nil {
		_ = c.client.setStatus(ctx, pull, commit, status{broken, "The review did not finish", c.target.URL()}) // pending is no pass either
	}
}

// Post makes the pull request show a review. It writes only what is missing, so
// it can be called again after any failure.
func (c *Conn) Post(ctx context.Context, r Review) (Posted, error) {
	var p *posting
	err := c.transport.retry(ctx, func() error {
		p = &posting{Conn: c, Review: r}
		return p.post(ctx)
	})
	return p.posted, c.explain(err)
}

// A posting is one attempt to post a review.
type posting struct {
	*Conn
	Review
	pull   Pull
	page   page
	posted Posted
}

func (p *posting) post(ctx context.Context) (err error) {
	p.pull, err = p.readPull(ctx)
	if err != nil {
		return err
	}
	if p.pull.Branch != p.Tie.Branch {
		return ErrRetargeted
	}
	// The lines may have moved, and the summary may be that of a newer review.
	if p.pull.Head != p.Head {
		p.note("The pull request is at %.7s now, so %.7s got its status and no comment. Review it again.", p.pull.Head, p.Head)
		return p.client.setStatus(ctx, p.pull, p.Head, statusOf(p.Result, p.target.URL()))
	}
	if err := p.refresh(ctx); err != nil {
		return err
	}
	// The summary goes first, since it holds every finding and the memory of what
	// was paid for. It goes again once there are threads for it to point to.
	steps := []func(context.Context) error{p.writeSummary, p.updateThreads, p.addThreads, p.writeSummary}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return p.client.setStatus(ctx, p.pull, p.Head, statusOf(p.Result, p.posted.URL))
}

// refresh reads the comments, and removes those that are there twice. It follows
// all that is added, so the slower of two jobs that post at once sees both copies.
func (p *posting) refresh(ctx context.Context) (err error) {
	p.page, err = p.readPage(ctx)
	if err != nil {
		return err
	}
	for _, c := range p.page.copies {
		_ = p.client.remove(ctx, c) // a copy that stays does no harm, and the next posting tries again
	}
	if p.page.state().replaces(p.Tie) {
		return ErrOvertaken
	}
	return nil
}

func (p *posting) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.posted.Notes, note) {
		p.posted.Notes = append(p.posted.Notes, note)
	}
}

func statusOf(r review.Result, url string) status {
	outcomes := map[review.Verdict]outcome{ //exhaustive:enforce
		review.Pass:           success,
		review.RevisionNeeded: failure,
		review.Incomplete:     broken,
	}
	return status{outcomes[r.Verdict], text.Prefix(findings.Headline(r, false), maxDescription), url}
}

func (p *posting) writeSummary(ctx context.Context) error {
	body, err := p.summary(ctx)
	switch {
	case err != nil:
		return err
	case p.page.summary == nil:
		if err := p.client.addComment(ctx, body); err != nil {
			return err
		}
		if err := p.refresh(ctx); err != nil {
			return err
		}
		if p.page.summary == nil {
			return fmt.Errorf("the summary was posted, but is not among the comments of %s", p.self.name)
		}
	case p.page.summary.body != body:
		if err := p.client.edit(ctx, *p.page.summary, body); err != nil {
			return err
		}
		p.page.summary.body = body
	}
	p.posted.URL = p.page.summary.url
	return nil
}

func (p *posting) summary(ctx context.Context) (string, error) {
	last := p.page.state()
	next := state{id: p.Tie.ID, memory: p.Memory.Encode(maxMemory), done: p.Tie.Done}
	if last.id == next.id {
		next.done = last.done // which has what expired when it was first written
	}
	seen, _ := review.DecodeMemory(last.memory) // a damaged one has no findings
	trial, _ := review.DecodeMemory(next.memory)
	var err error
	next.done, err = p.expire(ctx, p.page, seen, trial, next.done)
	if err != nil {
		return "", err
	}
	// Commands are tried on a copy, only to say which do not count. One that came
	// during the review is left for the next, as the verdict does not reflect it.
	_, notes, err := p.applyCommands(ctx, p.page, &trial, next.done)
	s := findings.Summary{Result: p.Result, Commit: p.Head, Threads: map[string]string{}}
	s.Result.Notes = slices.Concat(s.Result.Notes, notes)
	for key, t := range p.page.threads {
		s.Threads[key] = t.url
	}
	marker := next.marker()
	return marker + s.Markdown(maxComment-len(marker)), err
}

// updateThreads brings the threads that are there up to date with their findings.
func (p *posting) updateThreads(ctx context.Context) error {
	for _, key := range slices.Sorted(maps.Keys(p.page.threads)) {
		if err := p.updateThread(ctx, key, p.page.threads[key]); err != nil {
			return err
		}
	}
	return nil
}

// updateThread closes the thread of a finding that no longer stands, opens again that of
// one that has come back, and rewrites one whose key another finding has taken.
func (p *posting) updateThread(ctx context.Context, key string, t postedThread) error {
	i := slices.IndexFunc(p.Result.Findings, func(f review.Finding) bool { return f.Key == key })
	if i < 0 {
		ending := findings.Ending(p.Result, key, p.Head)
		isDismissed := slices.ContainsFunc(p.Result.Dismissed, func(f review.Finding) bool { return f.Key == key })
		isLeftOut := p.Memory.Has(key) && !isDismissed // as by --exclude
		if !t.open || ending == "" || isLeftOut {
			return nil
		}
		return p.setThread(ctx, t, markThread(key, false)+ending+"\n\n"+t.text, true)
	}
	// The thread may be on other lines by now, so it offers no click.
	body := markThread(key, true) + findings.Thread(p.Result.Findings[i], "", maxThread)
	switch {
	case !t.open:
		return p.setThread(ctx, t, body, false)
	case !findings.IsThreadOf(t.text, p.Result.Findings[i]):
		return p.client.edit(ctx, t.comment, body)
	}
	return nil
}

// setThread edits the comment last, since its marker says that all is done.
func (p *posting) setThread(ctx context.Context, t postedThread, body string, resolved bool) error {
	err := p.client.resolve(ctx, t.comment, resolved)
	if hasStatus(err, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed) {
		p.note("%s does not let this token resolve threads, so they only say that they have ended.", p.target.kind.name)
	} else if err != nil {
		return err
	}
	return p.client.edit(ctx, t.comment, body)
}

// addThreads gives a thread to each finding that is in the diff and has none.
func (p *posting) addThreads(ctx context.Context) error {
	d := parseDiff(p.Result)
	var missing []thread
	keys := map[string]bool{}
	for _, f := range p.Result.Findings {
		at, exact, ok := d.place(f)
		if _, posted := p.page.threads[f.Key]; posted || !ok || keys[f.Key] {
			continue
		}
		keys[f.Key] = true
		language := ""
		if exact {
			language = p.client.suggestion(at.last - at.first + 1)
		}
		missing = append(missing, thread{at, f.Key, markThread(f.Key, true) + findings.Thread(f, language, maxThread)})
	}
	for batch := range slices.Chunk(missing, batchSize) {
		if err := p.addBatch(ctx, batch); err != nil {
			return err
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return p.refresh(ctx)
}

// addBatch goes on without a thread that the forge refuses, as it does where its
// diff differs from git's. The summary then shows that finding in full.
func (p *posting) addBatch(ctx context.Context, batch []thread) error {
	err := p.client.addThreads(ctx, p.pull, batch)
	if !hasStatus(err, http.StatusBadRequest, http.StatusUnprocessableEntity) {
		return err
	}
	if len(batch) == 1 {
		refusal, _ := errors.AsType[*apiError](err)
		p.note("%s refused a thread, so its finding is in the summary: %v", p.target.kind.name, refusal)
		return nil
	}
	if err := p.refresh(ctx); err != nil {
		return err
	}
	for _, t := range batch {
		if _, posted := p.page.threads[t.key]; posted {
			continue
		}
		if err := p.addBatch(ctx, []thread{t}); err != nil {
			return err
		}
	}
	return nil
}

// reviewBody is the text of a review that holds threads, on a forge that groups them.
func reviewBody(threads []thread) string {
	if len(threads) == 1 {
		return "Convoke has a new finding."
	}
	return fmt.Sprintf("Convoke has %d new findings.", len(threads))
}
