package server

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/journal"
)

// The scopes. None includes another.
const (
	scopeRead   = "read"   // see runs, requests and metrics
	scopeRun    = "run"    // start, resume and cancel runs
	scopeAnswer = "answer" // answer requests
)

func allScopes() []string { return []string{scopeRead, scopeRun, scopeAnswer} }

// A caller is the holder of a token.
type caller struct {
	name   string
	scopes []string
	weak   bool // the token is short enough to guess
}

func (c caller) may(scope string) bool { return slices.Contains(c.scopes, scope) }

// prefix begins the ids of the runs that a model starts with c's token. That
// is how any server knows, at any later time, whose run it is.
func (c caller) prefix() string { return "m-" + digest.Of([]byte(c.name))[:10] + "-" }

// anyPrefix matches the [caller.prefix] of any caller.
var anyPrefix = regexp.MustCompile(`^m-[0-9a-f]{10}-`)

func (c caller) started(run string) bool { return strings.HasPrefix(run, c.prefix()) }

// sees refuses a run that c did not start and may not read, as if there were none.
func (c caller) sees(run string) error {
	if c.started(run) || c.may(scopeRead) {
		return nil
	}
	return fmt.Errorf("run %q: %w", run, journal.ErrNotFound)
}

// Tokens are the bearer tokens that a server accepts. They are kept and looked
// up by digest, so the time that a lookup takes tells nothing about them.
type Tokens struct {
	byDigest map[[sha256.Size]byte]caller
}

// MinToken is the length of the shortest token that is safe on a network.
const MinToken = 16

// Add adds a token with all scopes.
func (t *Tokens) Add(name, token string) error { return t.add(name, allScopes(), token) }

func (t *Tokens) add(name string, scopes []string, token string) error {
	digest := sha256.Sum256([]byte(token))
	if text, hashed := strings.CutPrefix(token, "sha256:"); hashed {
		given, err := hex.DecodeString(text)
		if err != nil || len(given) != len(digest) {
			return errors.New("sha256: must be followed by 64 hexadecimal digits")
		}
		copy(digest[:], given)
	}
	if len(name) > 64 || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return errors.New("a token's name must be at most 64 bytes of visible text")
	}
	if other, ok := t.byDigest[digest]; ok {
		return fmt.Errorf("%s has the same token: give each its own", other.name)
	}
	if t.byDigest == nil {
		t.byDigest = map[[sha256.Size]byte]caller{}
	}
	t.byDigest[digest] = caller{name, scopes, len(token) < MinToken}
	return nil
}

// Parse adds the tokens in a file, each on a line as NAME SCOPES TOKEN. No
// error quotes the file, since any word in it may be a token.
func (t *Tokens) Parse(file, content string) error {
	before := len(t.byDigest)
	for i, line := range strings.Split(text.TrimBOM(content), "\n") {
		words := strings.Fields(line)
		if comment := slices.IndexFunc(words, func(w string) bool { return w[0] == '#' }); comment >= 0 {
			words = words[:comment]
		}
		if len(words) == 0 {
			continue
		}
		last := len(words) - 1
		scopes := strings.FieldsFunc(strings.ToLower(strings.Join(words[1:max(last, 1)], ",")), func(r rune) bool { return r == ',' })
		known := func(word string) bool { return slices.Contains(allScopes(), strings.ToLower(word)) }
		if len(scopes) == 0 || known(words[last]) || slices.ContainsFunc(scopes, func(s string) bool { return !known(s) }) {
			return fmt.Errorf("%s:%d: this is not NAME SCOPES TOKEN\n  Write it as: ci read,run TOKEN. The scopes are read, run and answer", file, i+1)
		}
		if err := t.add(words[0], scopes, words[last]); err != nil {
			return fmt.Errorf("%s:%d: %w", file, i+1, err)
		}
	}
	if len(t.byDigest) == before {
		return fmt.Errorf("%s holds no token\n  Write each on a line, as: ci read,run TOKEN", file)
	}
	return nil
}

// Weak returns the names of the tokens that are shorter than [MinToken].
func (t Tokens) Weak() (names []string) {
	for _, c := range t.byDigest {
		if c.weak {
			names = append(names, c.name)
		}
	}
	slices.Sort(names)
	return names
}

func (t Tokens) find(token string) (caller, bool) {
	c, ok := t.byDigest[sha256.Sum256([]byte(token))]
	return c, ok && token != ""
}
