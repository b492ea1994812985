package forge

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-github/v93/github"
	"github.com/tidwall/gjson"
)

type gitHub struct {
	api         *github.Client
	graphURL    string
	owner, repo string
	number      int
	// threads holds the id of each review thread, by the node id of its first comment.
	threads map[string]string
}

func connectGitHub(t Target, web *http.Client) (client, error) {
	rest, graph := gitHubAPI(t.Server)
	opts := []github.ClientOptionsFunc{github.WithHTTPClient(web), github.WithURLs(&rest, nil), github.WithDisableRateLimitCheck()}
	if t.Token != "" {
		opts = append(opts, github.WithAuthToken(t.Token))
	}
	api, err := github.NewClient(opts...)
	owner, repo := t.ownerAndName()
	return &gitHub{api: api, graphURL: graph, owner: owner, repo: repo, number: t.number, threads: map[string]string{}}, err
}

// gitHubAPI returns the addresses of a server's two APIs.
func gitHubAPI(server string) (rest, graph string) {
	if server == "https://github.com" || strings.HasSuffix(server, ".ghe.com") {
		api := strings.Replace(server, "://", "://api.", 1)
		return api + "/", api + "/graphql"
	}
	return server + "/api/v3/", server + "/api/graphql"
}

// self asks GraphQL, since the REST API refuses this to the token of a job or an app.
func (g *gitHub) self(ctx context.Context) (account, error) {
	data, err := g.graphQL(ctx, `query { viewer { databaseId login } }`, nil)
	return account{data.Get("viewer.databaseId").Int(), data.Get("viewer.login").Str}, err
}

func (g *gitHub) pull(ctx context.Context) (Pull, error) {
	p, _, err := g.api.PullRequests.Get(ctx, g.owner, g.repo, g.number)
	base := p.GetBase()
	return Pull{Title: p.GetTitle(), Description: p.GetBody(), Base: base.GetSHA(), Head: p.GetHead().GetSHA(), Branch: base.GetRef()}, err
}

func (g *gitHub) comments(ctx context.Context) ([]comment, error) {
	var all []comment
	pages := github.ListOptions{PerPage: 100}
	for c, err := range g.api.Issues.ListCommentsIter(ctx, g.owner, g.repo, g.number, &github.IssueListCommentsOptions{ListOptions: pages}) {
		if err != nil {
			return nil, err
		}
		all = append(all, comment{id: c.GetID(), author: gitHubAccount(c.User), body: c.GetBody(), url: c.GetHTMLURL()})
	}
	for c, err := range g.api.PullRequests.ListCommentsIter(ctx, g.owner, g.repo, g.number, &github.PullRequestListCommentsOptions{ListOptions: pages}) {
		if err != nil {
			return nil, err
		}
		all = append(all, comment{id: c.GetID(), author: gitHubAccount(c.User), body: c.GetBody(), url: c.GetHTMLURL(), onLine: true, thread: c.GetNodeID()})
	}
	return all, nil
}

func gitHubAccount(u *github.User) account { return account{u.GetID(), u.GetLogin()} }

// canWrite does not go by a comment's author_association, which readers have too.
func (g *gitHub) canWrite(ctx context.Context, who account) (bool, error) {
	level, _, err := g.api.Repositories.GetPermissionLevel(ctx, g.owner, g.repo, who.name)
	return level.GetPermission() == "admin" || level.GetPermission() == "write", err
}

func (g *gitHub) addComment(ctx context.Context, body string) error {
	_, _, err := g.api.Issues.CreateComment(ctx, g.owner, g.repo, g.number, github.IssueCommentRequest{Body: body})
	return err
}

// addThreads makes one review of them, which sends people one notification.
func (g *gitHub) addThreads(ctx context.Context, p Pull, threads []thread) error {
	review := &github.PullRequestReviewRequest{CommitID: &p.Head, Event: new("COMMENT"), Body: new(reviewBody(threads))}
	for _, t := range threads {
		c := &github.DraftReviewComment{Path: &t.path, Body: &t.body, Line: &t.last, Side: new("RIGHT")}
		if t.first < t.last {
			c.StartLine = &t.first
			c.StartSide = c.Side
		}
		review.Comments = append(review.Comments, c)
	}
	_, _, err := g.api.PullRequests.CreateReview(ctx, g.owner, g.repo, g.number, review)
	return err
}

func (g *gitHub) edit(ctx context.Context, c comment, body string) (err error) {
	if c.onLine {
		_, _, err = g.api.PullRequests.UpdateComment(ctx, g.owner, g.repo, c.id, github.UpdatePullRequestCommentRequest{Body: body})
	} else {
		_, _, err = g.api.Issues.UpdateComment(ctx, g.owner, g.repo, c.id, github.IssueCommentRequest{Body: body})
	}
	return err
}

func (g *gitHub) remove(ctx context.Context, c comment) (err error) {
	if c.onLine {
		_, err = g.api.PullRequests.DeleteComment(ctx, g.owner, g.repo, c.id)
	} else {
		_, err = g.api.Issues.DeleteComment(ctx, g.owner, g.repo, c.id)
	}
	return err
}

func (g *gitHub) resolve(ctx context.Context, c comment, resolved bool) error {
	if g.threads[c.thread] == "" {
		if err := g.findThreads(ctx); err != nil {
			return err
		}
	}
	name := "unresolveReviewThread"
	if resolved {
		name = "resolveReviewThread"
	}
	mutation := fmt.Sprintf(`mutation($id: ID!) { %s(input: {threadId: $id}) { thread { id } } }`, name)
	_, err := g.graphQL(ctx, mutation, map[string]any{"id": g.threads[c.thread]})
	return err
}

func (g *gitHub) findThreads(ctx context.Context) error {
	const query = `query($owner: String!, $repo: String!, $number: Int!, $after: String) {
		repository(owner: $owner, name: $repo) { pullRequest(number: $number) {
			reviewThreads(first: 100, after: $after) {
				nodes { id comments(first: 1) { nodes { id } } }
				pageInfo { hasNextPage endCursor }
			}
		} }
	}`
	variables := map[string]any{"owner": g.owner, "repo": g.repo, "number": g.number}
	for {
		data, err := g.graphQL(ctx, query, variables)
		page := data.Get("repository.pullRequest.reviewThreads")
		for _, t := range page.Get("nodes").Array() {
			g.threads[t.Get("comments.nodes.0.id").Str] = t.Get("id").Str
		}
		if err != nil || !page.Get("pageInfo.hasNextPage").Bool() {
			return err
		}
		variables["after"] = page.Get("pageInfo.endCursor").Str
	}
}

// graphQL returns a query's data. GraphQL answers 200 to a failure too, so that
// gets the status which the REST API would have given it.
func (g *gitHub) graphQL(ctx context.Context, query string, variables map[string]any) (gjson.Result, error) {
	req, err := g.api.NewRequest(ctx, http.MethodPost, g.graphURL, map[string]any{"query": query, "variables": variables})
	if err != nil {
		return gjson.Result{}, err
	}
	var answer json.RawMessage
	if _, err := g.api.Do(req, &answer); err != nil {
		return gjson.Result{}, err
	}
	problem := gjson.GetBytes(answer, "errors.0")
	if !problem.Exists() {
		return gjson.GetBytes(answer, "data"), nil
	}
	e := &apiError{http.StatusUnprocessableEntity, problem.Get("message").Str}
	switch problem.Get("type").Str {
	case "FORBIDDEN", "INSUFFICIENT_SCOPES":
		e.status = http.StatusForbidden
	case "NOT_FOUND":
		e.status = http.StatusNotFound
	case "RATE_LIMITED":
		e.status = http.StatusTooManyRequests
	}
	return gjson.Result{}, e
}

func (g *gitHub) setStatus(ctx context.Context, _ Pull, commit string, s status) error {
	_, _, err := g.api.Repositories.CreateStatus(ctx, g.owner, g.repo, commit, github.RepoStatus{
		Context:     new(statusName),
		State:       new(string(s.outcome)),
		Description: &s.description,
		TargetURL:   &s.url,
	})
	return err
}

func (*gitHub) suggestion(int) string { return "suggestion" }
