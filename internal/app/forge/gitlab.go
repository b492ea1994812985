package forge

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
)

type gitLab struct {
	api     *gitlab.Client
	project string
	number  int64
	url     string
	// latest is the merge request as pull last read it.
	latest *gitlab.MergeRequest
}

func connectGitLab(t Target, web *http.Client) (client, error) {
	// The library would send a comment again after a 5xx, which may have stored it.
	api, err := gitlab.NewClient(t.Token, gitlab.WithBaseURL(t.Server), gitlab.WithHTTPClient(web), gitlab.WithoutRetries())
	return &gitLab{api: api, project: t.repo, number: int64(t.number), url: t.URL()}, err
}

func (g *gitLab) self(ctx context.Context) (account, error) {
	u, _, err := g.api.Users.CurrentUser(gitlab.WithContext(ctx))
	if err != nil {
		return account{}, err
	}
	return account{u.ID, u.Username}, nil
}

func (g *gitLab) pull(ctx context.Context) (Pull, error) {
	mr, _, err := g.api.MergeRequests.GetMergeRequest(g.project, g.number, nil, gitlab.WithContext(ctx))
	if err != nil {
		return Pull{}, err
	}
	// GitLab fills these in a moment after a merge request is opened.
	if mr.DiffRefs.HeadSha == "" {
		return Pull{}, &apiError{http.StatusServiceUnavailable, "the merge request has no diff yet"}
	}
	g.latest = mr
	return Pull{Title: mr.Title, Description: mr.Description, Base: mr.DiffRefs.StartSha, Head: mr.DiffRefs.HeadSha, Branch: mr.TargetBranch}, nil
}

func (g *gitLab) comments(ctx context.Context) ([]comment, error) {
	discussions, err := gitlab.ScanAndCollect(func(page gitlab.PaginationOptionFunc) ([]*gitlab.Discussion, *gitlab.Response, error) {
		opts := &gitlab.ListMergeRequestDiscussionsOptions{ListOptions: gitlab.ListOptions{PerPage: 100}}
		return g.api.Discussions.ListMergeRequestDiscussions(g.project, g.number, opts, gitlab.WithContext(ctx), page)
	})
	var all []comment
	for _, d := range discussions {
		for _, n := range d.Notes {
			// GitLab writes system notes in people's names, and they quote the change.
			if n.System {
				continue
			}
			all = append(all, comment{
				id:     n.ID,
				author: account{n.Author.ID, n.Author.Username},
				body:   n.Body,
				url:    fmt.Sprintf("%s#note_%d", g.url, n.ID),
				onLine: n.Position != nil,
				thread: d.ID,
			})
		}
	}
	return all, err
}

func (g *gitLab) canWrite(ctx context.Context, who account) (bool, error) {
	m, _, err := g.api.ProjectMembers.GetInheritedProjectMember(g.project, who.id, gitlab.WithContext(ctx))
	return err == nil && m.AccessLevel >= gitlab.DeveloperPermissions && m.State == "active", err
}

func (g *gitLab) addComment(ctx context.Context, body string) error {
	_, _, err := g.api.Notes.CreateMergeRequestNote(g.project, g.number, &gitlab.CreateMergeRequestNoteOptions{Body: &body}, gitlab.WithContext(ctx))
	return err
}

func (g *gitLab) addThreads(ctx context.Context, _ Pull, threads []thread) error {
	refs := g.latest.DiffRefs
	for _, t := range threads {
		position := &gitlab.PositionOptions{
			PositionType: new("text"),
			BaseSHA:      &refs.BaseSha,
			StartSHA:     &refs.StartSha,
			HeadSHA:      &refs.HeadSha,
			OldPath:      &t.oldPath,
			NewPath:      &t.path,
			NewLine:      new(int64(t.last)),
		}
		if t.oldLast > 0 {
			position.OldLine = new(int64(t.oldLast))
		}
		opts := &gitlab.CreateMergeRequestDiscussionOptions{Body: &t.body, Position: position}
		if _, _, err := g.api.Discussions.CreateMergeRequestDiscussion(g.project, g.number, opts, gitlab.WithContext(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func (g *gitLab) edit(ctx context.Context, c comment, body string) error {
	_, _, err := g.api.Notes.UpdateMergeRequestNote(g.project, g.number, c.id, &gitlab.UpdateMergeRequestNoteOptions{Body: &body}, gitlab.WithContext(ctx))
	return err
}

func (g *gitLab) remove(ctx context.Context, c comment) error {
	_, err := g.api.Notes.DeleteMergeRequestNote(g.project, g.number, c.id, gitlab.WithContext(ctx))
	return err
}

func (g *gitLab) resolve(ctx context.Context, c comment, resolved bool) error {
	opts := &gitlab.ResolveMergeRequestDiscussionOptions{Resolved: &resolved}
	_, _, err := g.api.Discussions.ResolveMergeRequestDiscussion(g.project, g.number, c.thread, opts, gitlab.WithContext(ctx))
	return err
}

// setStatus adds a job to the merge request's pipeline, if it has one. A status
// that names no pipeline can start one of its own, whose success would then
// stand for the merge request in place of its tests.
func (g *gitLab) setStatus(ctx context.Context, p Pull, commit string, s status) error {
	states := map[outcome]gitlab.BuildStateValue{ //exhaustive:enforce
		pending: gitlab.Running,
		success: gitlab.Success,
		failure: gitlab.Failed,
		broken:  gitlab.Failed,
	}
	opts := &gitlab.SetCommitStatusOptions{Name: new(statusName), State: states[s.outcome], Description: &s.description, TargetURL: &s.url}
	mr := g.latest
	switch pipeline := mr.HeadPipeline; {
	case commit == p.Head && pipeline != nil && pipeline.ProjectID == mr.ProjectID && (pipeline.SHA == commit || isMergedResult(pipeline.Ref)):
		commit = pipeline.SHA // which for merged results is GitLab's own merge commit
		opts.PipelineID = &pipeline.ID
	case mr.SourceProjectID != mr.ProjectID:
		opts.Ref = new(fmt.Sprintf("refs/merge-requests/%d/head", g.number)) // a fork's commit is on no branch here
	}
	_, _, err := g.api.Commits.SetCommitStatus(g.project, commit, opts, gitlab.WithContext(ctx))
	if s.outcome == pending && hasStatus(err, http.StatusBadRequest) && strings.Contains(err.Error(), "Cannot transition") {
		return nil // an earlier review left it running
	}
	return err
}

// isMergedResult reports whether a pipeline with this ref runs on a merge commit of GitLab's own.
func isMergedResult(ref string) bool {
	return strings.HasPrefix(ref, "refs/merge-requests/") && !strings.HasSuffix(ref, "/head")
}

// suggestion counts upwards, since a thread is on the last of its lines.
func (*gitLab) suggestion(lines int) string {
	const most = 100
	if lines-1 > most {
		return ""
	}
	return fmt.Sprintf("suggestion:-%d+0", lines-1)
}
