package workspace

import (
	"context"
	"fmt"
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
	shallow, err := g.run(ctx, "", "rev-parse", "--is-shallow-repository")
	if err != nil {
		return err
	}
	args := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-maintenance"}
	if shallow == "true" {
		args = append(args, "--unshallow")
	} else if _, err := g.run(ctx, strings.Join(f.Commits, "\n")+"\n", "rev-list", "--quiet", "--stdin", "--not", "--all"); err == nil {
		return nil
	}
	if f.Token != "" {
		// The empty helper takes the user's own away, which would store the token. It
		// goes by the environment, since anyone can read a process's arguments.
		helper := "credential." + f.Server + ".helper="
		g = g.with("CONVOKE_FETCH_TOKEN=" + f.Token)
		g.settings = []string{helper, helper + `!f() { printf 'username=x-access-token\npassword=%s\n' "$CONVOKE_FETCH_TOKEN"; }; f`}
	}
	_, err = g.run(ctx, "", append(append(args, "--", f.Remote), f.Commits...)...)
	if err != nil {
		return fmt.Errorf("%w\n  Check that `git fetch %s` works here", err, f.Remote)
	}
	return nil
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
