package unidiff

import (
	"cmp"
	"strings"
)

// Patch returns a diff in the one form that git apply takes, under the paths that
// [Parse] gives. It leaves out what has no contents to apply, such as a binary
// file that the diff only names.
func Patch(diff string) (string, error) {
	const regularMode = 0o100644
	files, _, err := Parse(diff)
	if err != nil {
		return "", err
	}
	var patch strings.Builder
	for _, f := range files {
		if f.IsBinary && f.BinaryFragment == nil || f.NewMode == SubmoduleMode && len(f.TextFragments) == 0 {
			continue
		}
		// diff -u gives no mode, and Parse has named both sides of its files.
		if f.IsNew {
			f.OldName = ""
			f.NewMode = cmp.Or(f.NewMode, regularMode)
		}
		if f.IsDelete {
			f.NewName = ""
			f.OldMode = cmp.Or(f.OldMode, regularMode)
		}
		patch.WriteString(f.String())
	}
	return patch.String(), nil
}
