package review

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/convoke/convoke/internal/text/glob"
)

// What one round can take at most. The worst case that check prints rests on these.
const (
	// MaxReplies is how many refuted findings go back to their critics.
	MaxReplies = 8
	// MaxProofs is how many findings go to the prover.
	MaxProofs = 8
	// MaxTurns is how far the turns of a critic can grow with the files of its part.
	MaxTurns = 45
)

// Never is the value of FailOn with which no finding blocks.
const Never Severity = "none"

// Settings are what review.yaml says. They hold for every review of a diff.
type Settings struct {
	// Ignore and Include are globs. A path that Include matches is never bulk,
	// and is not ignored.
	Ignore       []string    `json:"ignore,omitempty"`
	Include      []string    `json:"include,omitempty"`
	Rules        []PathRule  `json:"rules,omitempty"`
	FailOn       Severity    `json:"fail_on,omitempty"`
	RequireProof bool        `json:"require_proof,omitempty"`
	Dismissed    []Dismissal `json:"dismissed,omitempty"`
	// Edited holds the paths that a maker has changed in this review. It is not from review.yaml.
	Edited map[string]bool `json:"-"`
}

// A PathRule is a house rule in review.yaml. With no Paths it covers every file.
type PathRule struct {
	Paths []string `json:"paths,omitempty"`
	Rule  string   `json:"rule"`
}

// CheckGlob says what is wrong with a glob for [Matches], if anything is.
func CheckGlob(glob string) error {
	switch {
	case strings.TrimSpace(glob) == "", !doublestar.ValidatePattern(glob):
		return fmt.Errorf("%q is not a valid glob", glob)
	case strings.HasPrefix(glob, "!"):
		return fmt.Errorf("%q starts with !, which has no meaning here: list exceptions under include in review.yaml", glob)
	case strings.HasPrefix(path.Clean(glob), ".."):
		return fmt.Errorf("%q leads outside the repository: globs start at its top", glob)
	case strings.Contains(glob, `\`) && !strings.Contains(glob, "/") && !strings.Contains(glob, `\[`):
		return fmt.Errorf("%q has a backslash: separate folders with /", glob)
	}
	return nil
}

// Matches reports whether one of the globs covers a path, by the rules of
// .gitignore: "*.snap" matches at any depth, "docs/api" starts at the top, and a
// folder stands for all that is in it.
func Matches(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(pattern string) bool {
		if pattern != "**" && !strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
			pattern = "**/" + pattern
		}
		pattern = strings.TrimPrefix(path.Clean(pattern), "/")
		return glob.Match(pattern, name) || glob.Match(pattern+"/**", name)
	})
}
