package forge

import (
	"context"
	"net/http"
	"slices"

	"code.gitea.io/sdk/gitea"
)

// giteaForge also serves Forgejo, which has the same API.
type giteaForge struct {
	client      *gitea.Client
	owner, repo string
	number      int64
}

func connectGitea(t Target, web *http.Client) (client, error) {
	// Forgejo has version numbers of its own, so the library must not go by them.
	c, err := gitea.NewClient(t.Server, gitea.SetHTTPClient(web), gitea.SetToken(t.Token), gitea.SetGiteaVersion(""))
	owner, repo := t.ownerAndName()
	return &giteaForge{client: c, owner: owner, repo: repo, number: int64(t.number)}, err
}

// api returns the library's client, whose methods take no context of their own.
func (g *giteaForge) api(ctx context.Context) *gitea.Client {
	g.client.SetContext(ctx)
	return g.client
}

func (g *giteaForge) self(ctx context.Context) (account, error) {
	u, _, err := g.api(ctx).GetMyUserInfo()
	return giteaAccount(u), err
}

func giteaAccount(u *gitea.User) account {
	if u == nil {
		return account{}
	}
	return account{u.ID, u.UserName}
}

func (g *giteaForge) pull(ctx context.Context) (Pull, error) {
	pr, _, err := g.api(ctx).GetPullRequest(g.owner, g.repo, g.number)
	if err != nil || pr.Base == nil || pr.Head == nil {
		return Pull{}, err
	}
	p := Pull{Title: pr.Title, Description: pr.Body, Base: pr.Base.Sha, Head: pr.Head.Sha, Branch: pr.Base.Ref}
	if pr.HasMerged {
		p.Base = pr.MergeBase // the branch holds the change by now
	}
	return p, nil
}

func (g *giteaForge) comments(ctx context.Context) ([]comment, error) {
	whole := gitea.ListOptions{Page: -1} // this list has no pages
	conversation, _, err := g.api(ctx).ListIssueComments(g.owner, g.repo, g.number, gitea.ListIssueCommentOptions{ListOptions: whole})
	if err != nil {
		return nil, err
	}
	var all []comment
	for _, c := range conversation {
		all = append(all, comment{id: c.ID, author: giteaAccount(c.Poster), body: c.Body, url: c.HTMLURL})
	}
	reviews, err := g.reviews(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range reviews {
		if r.State == gitea.ReviewStatePending || r.CodeCommentsCount == 0 {
			continue
		}
		onLines, err := g.commentsOf(ctx, r)
		if err != nil {
			return nil, err
		}
		all = append(all, onLines...)
	}
	return all, nil
}

// reviews reads up to an empty page, since each server sets the size of its pages.
func (g *giteaForge) reviews(ctx context.Context) ([]*gitea.PullReview, error) {
	var all []*gitea.PullReview
	for page := 1; ; page++ {
		opts := gitea.ListPullReviewsOptions{ListOptions: gitea.ListOptions{Page: page, PageSize: 50}}
		reviews, _, err := g.api(ctx).ListPullReviews(g.owner, g.repo, g.number, opts)
		if err != nil || len(reviews) == 0 {
			return all, err
		}
		all = append(all, reviews...)
	}
}

func (g *giteaForge) commentsOf(ctx context.Context, r *gitea.PullReview) ([]comment, error) {
	list, _, err := g.api(ctx).ListPullReviewComments(g.owner, g.repo, g.number, r.ID)
	var all []comment
	for _, c := range list {
		all = append(all, comment{id: c.ID, author: giteaAccount(c.Reviewer), body: c.Body, url: c.HTMLURL, onLine: true})
	}
	return all, err
}

// canWrite is refused unless the token's account administers the repository.
func (g *giteaForge) canWrite(ctx context.Context, who account) (bool, error) {
	p, _, err := g.api(ctx).CollaboratorPermission(g.owner, g.repo, who.name)
	writers := []gitea.AccessMode{gitea.AccessModeWrite, gitea.AccessModeAdmin, gitea.AccessModeOwner}
	return p != nil && slices.Contains(writers, p.Permission), err
}

func (g *giteaForge) addComment(ctx context.Context, body string) error {
	_, _, err := g.api(ctx).CreateIssueComment(g.owner, g.repo, g.number, gitea.CreateIssueCommentOption{Body: body})
	return err
}

func (g *giteaForge) addThreads(ctx context.Context, p Pull, threads []thread) error {
	if err := g.dropDraft(ctx); err != nil {
		return err
	}
	review := gitea.CreatePullReviewOptions{State: gitea.ReviewStateComment, CommitID: p.Head, Body: reviewBody(threads)}
	for _, t := range threads {
		review.Comments = append(review.Comments, gitea.CreatePullReviewComment{Path: t.path, NewLineNum: int64(t.last), Body: t.body})
	}
	_, _, err := g.api(ctx).CreatePullReview(g.owner, g.repo, g.number, review)
	return err
}

// dropDraft deletes what is left of a review whose posting was cut off. Gitea
// collects a review in the account's one draft, and then publishes all of that.
// So a draft that a person is writing must stop the posting.
func (g *giteaForge) dropDraft(ctx context.Context) error {
	self, err := g.self(ctx)
	if err != nil {
		return err
	}
	reviews, err := g.reviews(ctx)
	i := slices.IndexFunc(reviews, func(r *gitea.PullReview) bool {
		return r.State == gitea.ReviewStatePending && giteaAccount(r.Reviewer).id == self.id
	})
	if err != nil || i < 0 {
		return err
	}
	drafted, err := g.commentsOf(ctx, reviews[i])
	if err != nil {
		return err
	}
	if slices.ContainsFunc(drafted, func(c comment) bool { return !threadMarker.MatchString(c.body) }) {
		return &apiError{http.StatusUnprocessableEntity, self.name + " has a pending review of their own"}
	}
	_, err = g.api(ctx).DeletePullReview(g.owner, g.repo, g.number, reviews[i].ID)
	return err
}

func (g *giteaForge) edit(ctx context.Context, c comment, body string) error {
	_, _, err := g.api(ctx).EditIssueComment(g.owner, g.repo, c.id, gitea.EditIssueCommentOption{Body: body})
	return err
}

func (g *giteaForge) remove(ctx context.Context, c comment) error {
	_, err := g.api(ctx).DeleteIssueComment(g.owner, g.repo, c.id)
	return err
}

// resolve is not found on a server older than Gitea 1.26.
func (g *giteaForge) resolve(ctx context.Context, c comment, resolved bool) (err error) {
	if resolved {
		_, err = g.api(ctx).ResolvePullReviewComment(g.owner, g.repo, c.id)
	} else {
		_, err = g.api(ctx).UnresolvePullReviewComment(g.owner, g.repo, c.id)
	}
	return err
}

func (g *giteaForge) setStatus(ctx context.Context, _ Pull, commit string, s status) error {
	_, _, err := g.api(ctx).CreateStatus(g.owner, g.repo, commit, gitea.CreateStatusOption{
		Context:     statusName,
		State:       gitea.StatusState(s.outcome),
		Description: s.description,
		TargetURL:   s.url,
	})
	return err
}

func (*giteaForge) suggestion(int) string { return "" }
