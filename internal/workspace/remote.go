package workspace

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Remotes returns the URLs that the repository at dir fetches from, by the remotes' names.
func Remotes(ctx context.Context, dir string) (map[string]string, error) {
	g := userGit(dir)
	names, err := g.run(ctx, "", "remote")
	if exitCode(err) > 0 {
		return nil, fmt.Errorf("%w\n  Run it inside a clone of the repository", err)
	}
	remotes := map[string]string{}
	for name := range strings.FieldsSeq(names) {
		remotes[name], err = g.run(ctx, "", "remote", "get-url", "--", name)
		if err != nil {
			break
		}
	}
	return remotes, err
}

// A Fetch names commits to get from a remote.
type Fetch struct {
	Remote string
	// Commits are full ids.
	Commits []string
	// Token, if it is not empty, is the password for any remote under the URL Server.
	Server, Token string
}

// Into gets the commits, with their whole history, unless the repository at dir
// has them. It changes no branch, tag or file, and stores no token.
func (f Fetch) Into(ctx context.Context, dir string) error {
	g := userGit(dir)
	if f.Token != "" {
		// The empty helper takes the user's own away, which would store the token. It
		// goes by the environment, since anyone can read a process's arguments.
		helper := "credential." + f.Server + ".helper="
		g = g.with("CONVOKE_FETCH_TOKEN=" + f.Token)
		g.settings = []string{helper, helper + `!f() { printf 'username=x-access-token\npassword=%s\n' "$CONVOKE_FETCH_TOKEN"; }; f`}
	}
	err := f.getHistory(ctx, g)
	if err == nil {
		err = f.getFiles(ctx, g)
	}
	if err != nil {
		return fmt.Errorf("%w\n  Check that `git fetch %s` works here", err, f.Remote)
	}
	return nil
}

func (f Fetch) getHistory(ctx context.Context, g git) error {
	shallow, err := g.run(ctx, "", "rev-parse", "--is-shallow-repository")
	if err != nil {
		return err
	}
	if shallow == "true" {
		return f.get(ctx, g, f.Commits, "--unshallow")
	}
	if _, err := g.run(ctx, strings.Join(f.Commits, "\n")+"\n", "rev-list", "--quiet", "--stdin", "--not", "--all"); err == nil {
		return nil
	}
	return f.get(ctx, g, f.Commits)
}

// getFiles gets what a partial clone lacks of the commits and of their merge base.
// Git would fetch that by itself when it is read, but without the token.
func (f Fetch) getFiles(ctx context.Context, g git) error {
	if partial, _ := g.run(ctx, "", "config", "--bool", "remote."+f.Remote+".promisor"); partial != "true" {
		return nil
	}
	base, _ := g.run(ctx, "", append([]string{"merge-base", "--octopus"}, f.Commits...)...) // the review reports that there is none
	objects, err := g.run(ctx, "", slices.Concat([]string{"rev-list", "--objects", "--missing=print", "--no-walk"}, f.Commits, strings.Fields(base))...)
	var missing []string
	for line := range strings.Lines(objects) {
		if id, ok := strings.CutPrefix(strings.TrimSpace(line), "?"); ok {
			missing = append(missing, id)
		}
	}
	if err != nil || missing == nil {
		return err
	}
	g.settings = append(g.settings, "fetch.negotiationAlgorithm=noop") // or the server takes them for had, with their commits
	return f.get(ctx, g, missing, "--no-filter")
}

func (f Fetch) get(ctx context.Context, g git, ids []string, options ...string) error {
	args := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-maintenance", "--stdin"}
	_, err := g.run(ctx, strings.Join(ids, "\n")+"\n", slices.Concat(args, options, []string{"--", f.Remote})...)
	return err
}

// LeavesOutCommits reports whether base has commits of head that whole has not, so
// that a diff from base shows only a part of what a diff from whole does.
func LeavesOutCommits(ctx context.Context, dir, base, whole, head string) (bool, error) {
	if base == whole {
		return false, nil
	}
	g := userGit(dir)
	shared, err := g.run(ctx, "", "merge-base", "--all", "--end-of-options", base, head)
	if err != nil {
		return false, err
	}
	missed, err := g.run(ctx, shared+"\n^"+whole+"\n", "rev-list", "--max-count=1", "--stdin")
	return missed != "", err
}

// Merges reports whether rev is a merge of commit, as CI makes one to try a pull request.
func Merges(ctx context.Context, dir, rev, commit string) bool {
	merged, err := userGit(dir).run(ctx, "", "rev-parse", "--verify", "--quiet", "--end-of-options", rev+"^2")
	return err == nil && merged == commit
}
