package review

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/text"
)

const (
	copilotRules = ".github/copilot-instructions.md"
	// settingsRules is the Source of a rule from review.yaml.
	settingsRules = "review.yaml"
	// maxRuleFile is how much of a file of rules is kept.
	maxRuleFile = 64 << 10
)

// A Rule is some of a team's house rules, with the changed paths that it covers.
type Rule struct {
	Source string   `json:"source"`
	Text   string   `json:"text"`
	Covers []string `json:"covers"`
}

// RuleFiles returns the files of house rules that cover any of the paths, masked.
func RuleFiles(tree *Tree, paths []string) map[string]string {
	found := map[string]string{}
	add := func(name string) {
		if content := strings.TrimSpace(strings.Join(tree.lines(name, MaxBytes), "\n")); content != "" {
			found[name] = text.Head(content, maxRuleFile)
		}
	}
	seen := map[string]bool{}
	for _, name := range paths {
		for dir := path.Dir(name); !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			entries, _ := fs.ReadDir(tree.Files, dir) // the change may have made the folder
			for _, entry := range entries {
				if isRuleFile(dir, entry.Name()) {
					add(path.Join(dir, entry.Name()))
				}
			}
		}
	}
	add(copilotRules)
	return found
}

// isRuleFile takes any letter case at the top only. Further down, review.md or
// agents.md is more likely a page of the docs.
func isRuleFile(dir, name string) bool {
	return slices.ContainsFunc([]string{"AGENTS.md", "CLAUDE.md", "REVIEW.md"}, func(known string) bool {
		return name == known || dir == "." && strings.EqualFold(name, known)
	})
}

// houseRules returns the rules that cover any of the paths: those of review.yaml,
// and then the files, nearest folder first.
func houseRules(paths []string, files map[string]string, written []PathRule) (rules []Rule) {
	add := func(source, content string, covers func(name string) bool) {
		covered := slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return !covers(name) })
		// CLAUDE.md is often a link to AGENTS.md.
		repeated := slices.ContainsFunc(rules, func(r Rule) bool { return r.Text == content && slices.Equal(r.Covers, covered) })
		if len(covered) > 0 && !repeated {
			rules = append(rules, Rule{source, content, covered})
		}
	}
	for _, rule := range written {
		content := rule.Rule
		if len(rule.Paths) > 0 {
			content = "For " + strings.Join(rule.Paths, ", ") + ": " + content
		}
		add(settingsRules, content, func(name string) bool { return len(rule.Paths) == 0 || Matches(rule.Paths, name) })
	}
	nearestFirst := slices.SortedFunc(maps.Keys(files), func(a, b string) int {
		return cmp.Or(len(ruledFolder(b))-len(ruledFolder(a)), cmp.Compare(path.Base(a), path.Base(b)), cmp.Compare(a, b))
	})
	for _, source := range nearestFirst {
		add(source, files[source], func(name string) bool { return strings.HasPrefix(name, ruledFolder(source)) })
	}
	return rules
}

// ruledFolder returns how the paths start that a file of rules covers.
func ruledFolder(source string) string {
	if source == copilotRules {
		return ""
	}
	dir, _ := path.Split(source)
	return dir
}
