package project

import (
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/convoke/convoke/internal/define/spec"
	"github.com/convoke/convoke/internal/expr"
)

// misnamed warns of each entry whose name is nearly one that is read. Whoever saved
// guards.yaml believes that its rules hold, so without a guard.yaml that is an error.
func (f folder) misnamed(entries []fs.DirEntry) (problems spec.Problems) {
	for _, e := range entries {
		meant := meantName(e.Name(), e.IsDir())
		if meant == "" {
			continue
		}
		level := spec.Warning
		if found, _ := f.findSettings(entries, guardFile); meant == "guard.yaml" && found == nil {
			level = spec.Error
		}
		problems = append(problems, spec.Problem{
			Pos: spec.Pos{File: f.child(e.Name()).String()}, Level: level,
			Message: "nothing reads this, so it has no effect", Hint: fmt.Sprintf("Did you mean %q?", meant),
		})
	}
	return problems
}

// meantName returns the name of which name is a slip, or "".
func meantName(name string, isDir bool) string {
	name = strings.ToLower(name)
	stem := name
	ext := ""
	known := []string{"agents", "workflows", "lessons", "evals", "skills"}
	if !isDir {
		stem = strings.TrimSuffix(name, ".txt") // which some editors add
		if written := path.Ext(stem); written == ".yaml" || written == ".yml" {
			stem = strings.TrimSuffix(stem, written)
		}
		ext = ".yaml"
		known = []string{string(configFile), string(guardFile), string(recoveryFile), string(reviewFile)}
	}
	near := expr.Nearest(stem, known)
	// A longer name, such as guard.old.yaml, and a backup were set aside on purpose.
	if near == "" || len(stem) > len(near)+2 || name == near+ext || name == near+".yml" {
		return ""
	}
	return near + ext
}
