package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/convoke/convoke/internal/app/forge"
	"github.com/convoke/convoke/internal/app/report"
	"github.com/convoke/convoke/internal/app/report/plain"
	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
)

// A pullReview is one call of convoke review --pr.
type pullReview struct {
	*app
	// name is the pull request as the user gave it.
	name string
	post bool

	target forge.Target
	conn   *forge.Conn
	tie    record.Pull
}

func (a *app) addPullFlags(cmd *cobra.Command) *pullReview {
	p := &pullReview{app: a}
	cmd.Flags().StringVar(&p.name, "pr", "", "review the pull request with this `NUMBER` or URL, by its base's reviewers")
	cmd.Flags().BoolVar(&p.post, "post", false, "write the review to the pull request")
	return p
}

// run reviews the pull request. All that can be refused is, before a model is called.
func (p *pullReview) run(ctx context.Context, r engine.Review, start *startFlags) error {
	// Any other review would put its verdict on code that it has not judged.
	postable := !r.Fix && len(r.Paths) == 0
	switch {
	case p.name == "":
		return refusef("which pull request? --post needs --pr, and --pr needs a number or a URL")
	case r.Staged || r.Diff != nil || r.Commit != "":
		return refusef("--pr cannot go with --staged, --diff or --commit")
	case p.post && !postable:
		return refusef("--post cannot go with paths or --fix, since it gives a verdict on the pull request as it stands\n  To leave paths out, use --exclude.")
	}
	from, err := p.read(ctx, &r)
	if err != nil {
		return err
	}
	narrowed, err := engine.LeavesOutCommits(ctx, p.dir, r.Base, from.Base, r.Head)
	if err != nil {
		return refusef("--pr: %w", err)
	}
	if narrowed && p.post {
		return refusef("--base leaves out commits of the pull request, and --post gives a verdict on all of it\n" +
			"  Leave --base out: only what the last review has not read is read.")
	}
	p.tie = from.Tie
	if from.Memory != nil {
		start.opts = append(start.opts, engine.WithMemory(*from.Memory))
	}
	if postable && !narrowed {
		start.opts = append(start.opts, engine.WithPull(from.Tie))
	}
	var run, head string // set once the pull request shows that a review has begun
	err = p.startRun(ctx, start, func(ctx context.Context, rt *engine.Runtime, opts []engine.RunOption) (string, error) {
		id, err := rt.StartReview(ctx, r, opts...)
		if err != nil || !p.post {
			return id, err
		}
		_, head, err = rt.Pull(ctx, id)
		if err != nil {
			return "", err
		}
		if err := p.conn.Begin(ctx, head, p.tie); err != nil {
			return "", forgeError(err)
		}
		run = id
		return id, nil
	})
	if run == "" {
		return err
	}
	return p.finish(ctx, run, head, err)
}

// read finds the pull request, gets its commits, and points r at them.
func (p *pullReview) read(ctx context.Context, r *engine.Review) (forge.Start, error) {
	remote, err := p.connect(ctx)
	if err != nil {
		return forge.Start{}, refusef("--pr: %w", err)
	}
	from, err := p.conn.Read(ctx)
	if err != nil {
		return from, forgeError(err)
	}
	p.tell(from.Notes)
	r.Base = cmp.Or(r.Base, from.Base)
	r.Head = cmp.Or(r.Head, from.Head)
	r.Description = strings.TrimSpace(from.Title + "\n\n" + from.Description)
	r.Untrusted = true
	// A name that the user gave is one in their own repository.
	commits := slices.DeleteFunc([]string{r.Base, r.Head, from.Base}, func(rev string) bool { return !forge.IsCommit(rev) })
	fetch := engine.Fetch{Remote: remote, Commits: commits, Server: p.target.Server, Token: p.target.Token}
	if err := fetch.Into(ctx, p.dir); err != nil {
		return from, refusef("fetching %s: %w", p.target.URL(), err)
	}
	if p.post && engine.Merges(ctx, p.dir, r.Head, from.Head) { // no comment can be written on such a commit
		p.tell([]string{fmt.Sprintf("--head is a trial merge, so the pull request's own head %.7s is reviewed.", from.Head)})
		r.Head = from.Head
	}
	return from, nil
}

// connect also returns the remote that has the pull request's commits.
func (p *pullReview) connect(ctx context.Context) (remote string, err error) {
	remotes, err := engine.Remotes(ctx, p.dir)
	if err != nil {
		return "", err
	}
	p.target, err = forge.Locate(p.name, remotes, p.getenv)
	if err != nil {
		return "", err
	}
	if err := p.target.NeedToken(); err != nil && p.post {
		return "", err
	}
	p.conn, err = forge.Connect(p.target)
	if err != nil {
		return "", err
	}
	return p.target.Remote(remotes)
}

// finish posts a run that has a result. ended is how the command would end without that.
func (p *pullReview) finish(ctx context.Context, run, head string, ended error) error {
	if code, printed := errors.AsType[exit](ended); ended != nil && !printed || code == exitInterrupted {
		p.conn.Abandon(ctx, head, p.tie)
		return ended
	}
	review, err := p.reviewToPost(ctx, run)
	if err != nil {
		p.conn.Abandon(ctx, head, p.tie)
	} else {
		err = p.postReview(ctx, p.conn, review)
	}
	if err == nil {
		return ended
	}
	message := err.Error()
	if !errors.Is(err, forge.ErrOvertaken) && !errors.Is(err, forge.ErrRetargeted) {
		message += "\n  The review is kept. To post it at no cost: " + p.style(nil).Command("post", run)
	}
	return errors.New(message) // and no refusal, whose exit code would say that nothing was started
}

func (a *app) postCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "post RUN",
		Short: "Write a review to its pull request",
		Long: "Write a review that was started with --pr to its pull request. It calls no model,\n" +
			"and posts nothing that is there already.",
		Args: takes("RUN"),
		RunE: func(cmd *cobra.Command, args []string) error { return a.postRun(cmd.Context(), args[0]) },
	}
}

func (a *app) postRun(ctx context.Context, run string) error {
	review, err := a.reviewToPost(ctx, run)
	if err != nil {
		return err
	}
	target, err := forge.Locate(review.Tie.URL, nil, a.getenv)
	if err == nil {
		err = target.NeedToken()
	}
	if err != nil {
		return refusef("%w", err)
	}
	conn, err := forge.Connect(target)
	if err != nil {
		return err
	}
	return a.postReview(ctx, conn, review)
}

// postReview marks the commit as having no verdict if the posting fails.
func (a *app) postReview(ctx context.Context, conn *forge.Conn, review forge.Review) error {
	posted, err := conn.Post(ctx, review)
	a.tell(posted.Notes)
	if err != nil {
		conn.Abandon(ctx, review.Head, review.Tie)
		return forgeError(err)
	}
	if posted.URL != "" {
		fmt.Fprintln(a.stderr, "Posted:", plain.Line(posted.URL))
	}
	if posted.URL != "" && len(review.Result.Findings) > 0 {
		fmt.Fprintln(a.stderr, "To dismiss a finding there, comment: /convoke dismiss KEY REASON")
	}
	return nil
}

// reviewToPost returns a run as its pull request is to show it.
func (a *app) reviewToPost(ctx context.Context, run string) (r forge.Review, err error) {
	err = a.withRuntime(ctx, func(rt *engine.Runtime) error {
		pull, head, err := rt.Pull(ctx, run)
		if err != nil {
			return err
		}
		res, err := rt.Result(ctx, run)
		if err != nil {
			return err
		}
		result, isReview := report.ReviewOf(res)
		if !isReview {
			return refusef("run %s has no findings to post\n  The output of the workflow review must be that of its verify step.", run)
		}
		r = forge.Review{Head: head, Result: result, Tie: pull}
		r.Memory, err = rt.Memory(ctx, run)
		return err
	})
	return r, a.explain(run, err)
}

func (a *app) tell(notes []string) {
	for _, note := range notes {
		fmt.Fprintln(a.stderr, plain.Line(note))
	}
}

// forgeError makes a refusal of what the user can mend.
func forgeError(err error) error {
	if forge.IsTemporary(err) {
		return err
	}
	return refusef("%w", err)
}
