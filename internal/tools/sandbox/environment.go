package sandbox

import (
	"os"
	"path/filepath"
	"strings"
)

// The variables that a program inherits. None of them holds a key.
const (
	commonVariables = "PATH USER LOGNAME LANG LC_ALL LC_CTYPE TZ"
	// Unconfined programs find the user's own files and settings through these.
	outsideVariables = "HOME SHELL TMPDIR XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME XDG_RUNTIME_DIR " +
		"APPDATA LOCALAPPDATA USERPROFILE USERNAME HOMEDRIVE HOMEPATH SYSTEMROOT SYSTEMDRIVE PROGRAMFILES COMSPEC PATHEXT TEMP TMP"
	// Confined programs pick and configure a toolchain by these.
	buildVariables = "GOFLAGS GOTOOLCHAIN CGO_ENABLED CC CXX RUSTUP_TOOLCHAIN PYENV_VERSION DEVELOPER_DIR SDKROOT"
	// These name the certificates that the user trusts.
	trustVariables   = "SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT GIT_SSL_CAINFO"
	networkVariables = trustVariables + " HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy " +
		"GOPROXY GOSUMDB GONOSUMDB PIP_INDEX_URL NPM_CONFIG_REGISTRY"
)

// inherit returns the user's values of the listed variables, except for a URL
// with a password in it.
func (s *Sandbox) inherit(lists ...string) []string {
	env := []string{} // a nil environment would mean all of Convoke's own
	for name := range strings.FieldsSeq(strings.Join(lists, " ")) {
		value := s.Getenv(name)
		if value != "" && (!strings.Contains(value, "@") || !strings.Contains(networkVariables, name)) {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// A toolchain is a directory of programs or packages that holds no credential.
type toolchain struct {
	variable string // names the directory, if any does
	usual    string // where it is otherwise, under the home directory
	parts    string // if only these entries are free of credentials
}

func toolchains() []toolchain {
	return []toolchain{
		{variable: "GOROOT"},
		{variable: "JAVA_HOME"},
		{variable: "VIRTUAL_ENV"},
		{variable: "CARGO_HOME", usual: ".cargo", parts: "bin registry git"},
		{variable: "RUSTUP_HOME", usual: ".rustup"},
		{variable: "PYENV_ROOT", usual: ".pyenv"},
		{variable: "PYTHONUSERBASE", usual: ".local", parts: "bin lib"},
		{variable: "UV_PYTHON_INSTALL_DIR", usual: ".local/share/uv/python"},
		{variable: "NVM_DIR", usual: ".nvm"},
		{variable: "VOLTA_HOME", usual: ".volta"},
		{variable: "ASDF_DATA_DIR", usual: ".asdf"},
		{variable: "MISE_DATA_DIR", usual: ".local/share/mise"},
		{variable: "RBENV_ROOT", usual: ".rbenv"},
		{variable: "PLAYWRIGHT_BROWSERS_PATH", usual: ".cache/ms-playwright"},
		{usual: ".local/share/uv/tools"},
		{usual: ".local/share/pipx"},
		{usual: ".local/share/fnm"},
		{usual: ".sdkman/candidates"},
	}
}

// locate returns the value of variable, or else the usual path under home. It
// returns "" if there is no such absolute path.
func (s *Sandbox) locate(variable, usual string) string {
	dir := s.Getenv(variable)
	if dir == "" && usual != "" {
		dir = filepath.Join(s.Getenv("HOME"), usual)
	}
	if !filepath.IsAbs(dir) || !exists(dir) {
		return ""
	}
	return dir
}

// setEnvironment gives p its environment, and returns the paths that the user's
// toolchains need to read.
func (s *Sandbox) setEnvironment(p *policy) (paths []string) {
	p.env = append(s.inherit(commonVariables, buildVariables),
		"HOME="+p.home, "TMPDIR="+p.tmp, "TERM=dumb", "NO_COLOR=1", "XDG_CACHE_HOME="+p.cache,
		"GOCACHE="+filepath.Join(p.cache, "go-build"), "GOMODCACHE="+filepath.Join(p.cache, "go-mod"),
		"GOFLAGS="+strings.TrimSpace(s.Getenv("GOFLAGS")+" -modcacherw"), // so that the cache can be deleted
		"npm_config_cache="+filepath.Join(p.cache, "npm"), "npm_config_update_notifier=false")
	for _, dir := range filepath.SplitList(s.Getenv("PATH")) {
		paths = append(paths, installation(dir)...)
	}
	for _, t := range toolchains() {
		dir := s.locate(t.variable, t.usual)
		if dir == "" {
			continue
		}
		if t.variable != "" {
			p.env = append(p.env, t.variable+"="+dir)
		}
		for part := range strings.SplitSeq(t.parts, " ") {
			paths = append(paths, filepath.Join(dir, part))
		}
	}
	// Cargo has one home. It is the user's, to read, until a setup has fetched crates.
	if own := filepath.Join(p.cache, "cargo"); p.network || exists(filepath.Join(own, "registry")) {
		p.env = append(p.env, "CARGO_HOME="+own)
	}
	if p.network {
		p.env = append(p.env, s.inherit(networkVariables)...)
		for name := range strings.FieldsSeq(trustVariables) {
			paths = append(paths, s.Getenv(name))
		}
		return append(paths, resolve("/etc/resolv.conf"))
	}
	// Go must be able to write to its module cache, so the user's serves as a proxy.
	if downloads := s.goDownloads(); downloads != "" {
		p.env = append(p.env, "GOPROXY=file://"+downloads, "GOSUMDB=off")
		paths = append(paths, downloads)
	}
	return paths
}

func (s *Sandbox) goDownloads() string {
	cache := s.locate("GOMODCACHE", "")
	if gopath := s.locate("GOPATH", "go"); cache == "" && gopath != "" {
		cache = filepath.Join(gopath, "pkg", "mod")
	}
	if cache == "" {
		return ""
	}
	return filepath.Join(cache, "cache", "download")
}

// installation returns a directory on the PATH with what its programs load.
func installation(bin string) []string {
	prefix := filepath.Dir(resolve(bin))
	switch {
	case !filepath.IsAbs(bin):
		return nil
	case filepath.Base(prefix) == "node_modules", exists(filepath.Join(prefix, "pkg", "tool")): // npm's, Go's
		return []string{bin, prefix}
	case filepath.Base(bin) != "bin":
		return []string{bin}
	}
	paths := []string{bin}
	for _, part := range []string{"lib", "lib64", "libexec", "include", "pyvenv.cfg"} {
		paths = append(paths, filepath.Join(prefix, part), filepath.Join(filepath.Dir(bin), part))
	}
	return paths
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
