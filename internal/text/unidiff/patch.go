package unidiff

import (
	"cmp"
	"strings"
)

// Patches returns a diff in the one form that git apply takes, under the paths that
// [Parse] gives. It leaves out what has no contents to apply, such as a binary
// file that the diff only names.
//
// A new patch starts wherever a series comes back to a file. Git would otherwise
// rename or delete that file as it was before the whole series.
func Patches(diff string) (patches []string, err error) {
	const regularMode = 0o100644
	files, _, err := Parse(diff)
	if err != nil {
		return nil, err
	}
	var patch strings.Builder
	touched := map[string]bool{}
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
		if touched[f.NewName] || touched[f.OldName] && !f.IsCopy {
			patches = append(patches, patch.String())
			patch.Reset()
			clear(touched)
		}
		touched[cmp.Or(f.NewName, f.OldName)] = true
		patch.WriteString(f.String())
	}
	if patch.Len() > 0 {
		patches = append(patches, patch.String())
	}
	return patches, nil
}
