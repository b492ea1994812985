package forge

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A kind is a family of servers that have one API.
type kind struct {
	name string
	// public is the server that the token is for, unless a variable in servers names another.
	public string
	// servers and tokens are environment variables. The first that is set counts.
	servers, tokens []string
	// page stands between the repository and the number in a pull request's URL.
	page string
	// permissions says what a token needs in order to post.
	permissions string
	connect     func(Target, *http.Client) (client, error)
}

// kinds has Gitea first, because its CI also gives its own address as GITHUB_SERVER_URL.
func kinds() []kind {
	return []kind{{
		name:        "Gitea",
		servers:     []string{"GITEA_SERVER_URL", "FORGEJO_SERVER_URL"},
		tokens:      []string{"GITEA_TOKEN", "FORGEJO_TOKEN"},
		page:        "/pulls/",
		permissions: "the scopes write:repository, write:issue and read:user, and an account with write access",
		connect:     connectGitea,
	}, {
		name:        "GitLab",
		public:      "https://gitlab.com",
		servers:     []string{"GITLAB_HOST", "CI_SERVER_URL"},
		tokens:      []string{"GITLAB_TOKEN"},
		page:        "/-/merge_requests/",
		permissions: "the scope api, and the role Developer or above. CI_JOB_TOKEN cannot comment",
		connect:     connectGitLab,
	}, {
		name:        "GitHub",
		public:      "https://github.com",
		servers:     []string{"GITHUB_SERVER_URL"},
		tokens:      []string{"GITHUB_TOKEN", "GH_TOKEN"},
		page:        "/pull/",
		permissions: "the permissions pull-requests: write and statuses: write",
		connect:     connectGitHub,
	}}
}

// A Target says where a pull request is.
type Target struct {
	// Server is the forge's address, such as https://github.com.
	Server string
	// Token is empty if the environment has none for that server.
	Token string

	kind   kind
	repo   string // OWNER/NAME, or a longer path on GitLab
	number int
}

// URL returns the address of the pull request's page.
func (t Target) URL() string { return t.Server + "/" + t.repo + t.kind.page + strconv.Itoa(t.number) }

func (t Target) ownerAndName() (owner, name string) {
	owner, name, _ = strings.Cut(t.repo, "/")
	return owner, name
}

var (
	pullNumber = regexp.MustCompile(`^[#!]?([1-9]\d{0,8})$`)
	// A browser may be on one of the pull request's tabs, such as /files.
	pullPath = regexp.MustCompile(`^(.+?)/(?:-/)?(?:pull|pulls|merge_requests)/([1-9]\d{0,8})(?:[/.].*)?$`)
	repoPath = regexp.MustCompile(`^\.?[\w-][\w.-]*(/\.?[\w-][\w.-]*)+$`)
	// scpLike matches a remote such as git@github.com:owner/name.
	scpLike = regexp.MustCompile(`^([^/:]+):([^/].*|/[^/].*)$`)
)

// Locate finds the pull request that a user means by a URL, or by a number.
// A number belongs to the remote upstream, or else to origin. remotes holds
// their URLs by name.
func Locate(arg string, remotes map[string]string, getenv func(string) string) (Target, error) {
	arg = strings.TrimSpace(arg)
	if m := pullNumber.FindStringSubmatch(arg); m != nil {
		name := mainRemote(remotes)
		if name == "" {
			return Target{}, errors.New("this repository has no remote named upstream or origin\n  Give the pull request's URL")
		}
		return target(parseRemote(remotes[name]), m[1], getenv)
	}
	if u, err := url.Parse(arg); err == nil && isWeb(u) {
		if m := pullPath.FindStringSubmatch(u.Path); m != nil {
			u.Path = m[1]
			return target(u, m[2], getenv)
		}
	}
	return Target{}, errors.New("that is neither the number of a pull request nor its URL\n  Give it as 12, or as https://github.com/OWNER/NAME/pull/12")
}

func mainRemote(remotes map[string]string) string {
	for _, name := range []string{"upstream", "origin"} {
		if remotes[name] != "" {
			return name
		}
	}
	return ""
}

// target finds the server that a repository is on. Only the environment can name
// one, so that no URL or remote draws a token to a server that it is not for.
func target(repo *url.URL, number string, getenv func(string) string) (Target, error) {
	if repo.Host == "" {
		return Target{}, errors.New("this repository's remote is on no server\n  Give the pull request's URL")
	}
	for _, k := range kinds() {
		own := serverURL(cmp.Or(firstSet(k.servers, getenv), k.public))
		for _, server := range []*url.URL{own, serverURL(k.public)} {
			path, ok := pathOn(server, repo)
			if !ok {
				continue
			}
			if !repoPath.MatchString(path) {
				return Target{}, fmt.Errorf("%q is not the path of a repository on %s\n  Give the pull request's URL, as your browser shows it", path, server)
			}
			t := Target{Server: server.String(), kind: k, repo: path}
			t.number, _ = strconv.Atoi(number) // it is at most nine digits
			if server == own {
				t.Token = firstSet(k.tokens, getenv)
			}
			return t, nil
		}
	}
	return Target{}, fmt.Errorf("nothing says what kind of git host %s is\n"+
		"  Set GITHUB_SERVER_URL, GITLAB_HOST or GITEA_SERVER_URL (for Forgejo too) to its address.\n"+
		"  If that name is an alias for SSH, give the pull request's URL", repo.Host)
}

// Remote returns the name of the remote that has the pull request's commits. It
// prefers one on the same server, but an alias for SSH can hide that.
func (t Target) Remote(remotes map[string]string) (string, error) {
	var sameServer, samePath []string
	for name, address := range remotes {
		u := parseRemote(address)
		if path, ok := pathOn(serverURL(t.Server), u); ok && strings.EqualFold(path, t.repo) {
			sameServer = append(sameServer, name)
		} else if strings.EqualFold(repoOf(u.Path), t.repo) {
			samePath = append(samePath, name)
		}
	}
	for _, names := range [][]string{sameServer, samePath} {
		if len(names) > 0 {
			return slices.Min(names), nil
		}
	}
	return "", fmt.Errorf("no remote of this repository is %s\n  Run it in a clone of that, or: git remote add upstream %s/%[1]s.git", t.repo, t.Server)
}

// pathOn returns a repository's path on a server, if it is there. An address for
// SSH has a port of its own, and lacks the folder that the server's pages are in.
func pathOn(server, repo *url.URL) (string, bool) {
	if server.Host == "" || !strings.EqualFold(server.Hostname(), repo.Hostname()) {
		return "", false
	}
	if !isWeb(repo) {
		return repoOf(repo.Path), true
	}
	path, ok := strings.CutPrefix(repo.Path, server.Path+"/")
	return repoOf(path), ok && repo.Port() == server.Port()
}

func repoOf(path string) string { return strings.TrimSuffix(strings.Trim(path, "/"), ".git") }

func isWeb(u *url.URL) bool { return u.Scheme == "https" || u.Scheme == "http" }

// parseRemote returns a URL with no host for a remote that is a folder.
func parseRemote(address string) *url.URL {
	if m := scpLike.FindStringSubmatch(address); m != nil {
		address = "ssh://" + m[1] + "/" + m[2]
	}
	u, err := url.Parse(address)
	if err != nil {
		return new(url.URL)
	}
	return u
}

// serverURL reads an address whose https:// may be left out. What is no address gets no host.
func serverURL(address string) *url.URL {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return new(url.URL)
	}
	return &url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host), Path: strings.TrimRight(u.Path, "/")}
}

func firstSet(variables []string, getenv func(string) string) string {
	for _, name := range variables {
		if value := strings.TrimSpace(getenv(name)); value != "" {
			return value
		}
	}
	return ""
}
