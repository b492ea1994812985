package sandbox

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// A policy is all that a session may touch, whichever backend enforces it.
type policy struct {
	// The session may write to these.
	checkout, tmp, home, cache string
	// alias, if not empty, is a second path of the checkout, at which programs start.
	alias string
	// It may use the named pipes in this directory, but not change them.
	pipes string
	// scratch holds tmp, home and pipes.
	scratch string
	// It may read what is under readable and not under hidden. Where both
	// apply, the longer path decides. Nothing else exists for it.
	readable, hidden []string

	network bool
	env     []string
}

const (
	// systemPaths leave out /run, /var, /tmp and home directories, where
	// credentials and the host's sockets are.
	systemPaths = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /sys /snap /nix/store /home/linuxbrew/.linuxbrew " +
		"/System/Library /System/Cryptexes /System/Volumes/Preboot /Library/Developer /Library/Frameworks /Library/Java " +
		"/Library/Apple /Applications /private/var/select /private/var/db/timezone"
	// systemSecrets matter when Convoke runs as root, as it often does in CI.
	systemSecrets = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private /etc/pki/tls/private " +
		"/etc/letsencrypt /etc/environment /etc/krb5.keytab /etc/apt/auth.conf /etc/apt/auth.conf.d /etc/kubernetes /etc/secrets"
)

// policy returns what a session may touch. It may also read the paths in more.
func (s *Sandbox) policy(checkout, scratch string, network bool, more []string) policy {
	home := resolve(s.Getenv("HOME"))
	project := resolve(s.opts.ProjectDir)
	state := resolve(s.opts.StateDir)
	p := policy{
		checkout: checkout,
		tmp:      filepath.Join(scratch, "tmp"),
		home:     filepath.Join(scratch, "home"),
		pipes:    filepath.Join(scratch, "pipes"),
		cache:    s.path("cache", cmp.Or(s.cache, project)),
		scratch:  scratch,
		network:  network,
	}
	for _, path := range slices.Concat(strings.Fields(systemPaths), s.setEnvironment(&p), more) {
		target := resolve(path)
		private := within(target, state) || within(target, project) && !within(home, project) || target == home
		if filepath.IsAbs(path) && target != "/" && exists(path) && !private {
			p.readable = append(p.readable, filepath.Clean(path), target)
		}
	}
	for _, path := range slices.Concat(strings.Fields(systemSecrets), hostSockets(), []string{home, project, state}) {
		path = resolve(path)
		if exists(path) && withinAny(path, p.readable) {
			p.hidden = append(p.hidden, path)
		}
	}
	p.hidden = outermost(p.hidden, nil)
	p.readable = outermost(p.readable, p.hidden)
	return p
}

func (p policy) writable() []string { return []string{p.checkout, p.tmp, p.home, p.cache} }

// outermost sorts paths, and drops each that lies within another unless one of
// the barriers stands between the two.
func outermost(paths, barriers []string) (kept []string) {
	slices.Sort(paths)
	for _, path := range paths {
		covers := func(outer string) bool {
			return within(path, outer) &&
				!slices.ContainsFunc(barriers, func(b string) bool { return within(path, b) && within(b, outer) })
		}
		if !slices.ContainsFunc(kept, covers) {
			kept = append(kept, path)
		}
	}
	return kept
}

// within reports whether path is dir or lies under it.
func within(path, dir string) bool {
	return dir != "" && strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// resolve returns path as the kernel sees it: absolute and without links.
func resolve(path string) string {
	if path == "" {
		return ""
	}
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
