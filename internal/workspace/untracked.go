package workspace

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// maxCredentials is the size past which a file is not searched for credentials.
const maxCredentials = 32 << 10

// selectUntracked divides untracked paths into those to record and the rest, each
// with the reason.
func (r *repo) selectUntracked(names []string) (taken []string, omitted map[string]string, err error) {
	omitted = map[string]string{}
	for _, name := range names {
		if dir, ok := strings.CutSuffix(name, "/"); ok {
			omitted[dir] = "another git repository"
			continue
		}
		file := filepath.Join(r.project.top, name)
		var data []byte
		// Git reports a file that cannot be read, and passes over one that has gone.
		if info, err := os.Lstat(file); err == nil && info.Size() > maxFile {
			// This spares git the minutes that it takes to copy a stray dump, which no tool could then read.
			return nil, nil, fmt.Errorf("%s: %w: add it to .gitignore", name, ErrTooLarge)
		} else if err == nil && info.Mode().IsRegular() && info.Size() <= maxCredentials {
			data, _ = os.ReadFile(file)
		}
		if holdsCredentials(name, data) {
			omitted[name] = "untracked, and holds credentials"
		} else {
			taken = append(taken, name)
		}
	}
	return taken, omitted, nil
}

// holdsCredentials reports whether a file exists in order to hold credentials.
// Code that merely has a secret in it does not count: that is masked instead.
func holdsCredentials(name string, data []byte) bool {
	base := strings.ToLower(path.Base(name))
	ext := path.Ext(base)
	has := func(s string) bool { return bytes.Contains(data, []byte(s)) }
	firstLine, _, _ := bytes.Cut(bytes.TrimSpace(data), []byte("\n"))
	switch {
	case isDotenv(base):
		return true
	case slices.Contains([]string{".p12", ".pfx", ".jks", ".keystore", ".ppk", ".kdbx"}, ext):
		return true
	case slices.Contains([]string{
		".netrc", "_netrc", ".pgpass", ".git-credentials", ".pypirc", ".htpasswd", ".dev.vars", ".vault-token",
		"credentials", "credentials.json", "secrets.json", "secrets.toml", "master.key", "kubeconfig",
	}, base):
		return !bytes.HasPrefix(data, []byte("#!"))
	case base == "secrets.yaml", base == "secrets.yml":
		return path.Base(path.Dir(name)) != "workflows"
	case base == "config" && path.Base(path.Dir(name)) == ".kube":
		return true
	case base == ".my.cnf":
		return has("password")
	case base == ".npmrc":
		return has("_auth") || has("_password")
	case ext == ".json": // a key file of Google Cloud
		return has(`"service_account"`) && has(`"private_key_id"`) && has("PRIVATE KEY-----")
	case ext == ".pem", ext == ".key": // A certificate may come before the key.
		return has("PRIVATE KEY-----")
	}
	return bytes.HasPrefix(firstLine, []byte("-----BEGIN ")) && bytes.Contains(firstLine, []byte("PRIVATE KEY"))
}

// isDotenv is true of .env, .env.local and prod.env. It is false of their
// templates, and of code such as .env.js.
func isDotenv(base string) bool {
	if base != ".envrc" && !strings.HasPrefix(base, ".env.") && !strings.HasSuffix(base, ".env") {
		return false
	}
	return !slices.ContainsFunc(strings.Split(base, "."), func(part string) bool {
		return slices.Contains([]string{
			"example", "sample", "template", "tmpl", "dist", "defaults", "schema",
			"js", "mjs", "cjs", "ts", "py", "rb", "go", "php", "sh", "md",
		}, part)
	})
}
