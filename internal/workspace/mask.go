package workspace

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/convoke/convoke/internal/text"
	"github.com/convoke/convoke/internal/text/unidiff"
)

// A DiffMasker hides the secrets in a diff, given a way to read the files that it is made of.
type DiffMasker interface {
	Diff(diff string, blob func(id string) string) string
}

// MaskDiff masks the Diff of a [Change] from this workspace's store. The masker
// can read around each hunk, so that none shows a piece of a secret that would
// not be known for one.
func (w *Workspace) MaskDiff(ctx context.Context, diff string, m DiffMasker) (string, error) {
	masked, binary, err := w.store.mask(ctx, diff, m)
	return blankBinary(masked, binary), err
}

// MaskSavedDiff is [Workspace.MaskDiff] for a diff from elsewhere. It blanks nothing,
// since that diff could hide its lines by giving the id of some binary file.
func (s *Store) MaskSavedDiff(ctx context.Context, diff string, m DiffMasker) (string, error) {
	masked, _, err := s.mask(ctx, diff, m)
	return masked, err
}

// mask also says which of the files that it has read are binary, by their ids.
func (s *Store) mask(ctx context.Context, diff string, m DiffMasker) (masked string, binary map[string]bool, err error) {
	r, err := s.open(ctx)
	if err != nil {
		return "", nil, err
	}
	binary = map[string]bool{}
	masked = m.Diff(diff, func(id string) string {
		obj, readErr := r.read(id)
		if !errors.Is(readErr, errMissing) { // The file is absent on this side, or is a submodule.
			err = cmp.Or(err, readErr, ctx.Err())
		}
		binary[id] = readErr == nil && text.IsBinary(obj.data)
		return string(obj.data)
	})
	if err != nil {
		return "", nil, err
	}
	return masked, binary, nil
}

// blankBinary empties the removed lines and the headings of the files that were binary.
// Those are no text to the masker, though a model might read a secret in them.
func blankBinary(diff string, binary map[string]bool) string {
	var out strings.Builder
	for l := range unidiff.Lines(diff) {
		removed := l.Old.Has && !l.New.Has
		if binary[l.Old.Blob] && (removed || l.Kind == unidiff.HunkHeader) {
			out.WriteString(l.Text[:l.Prefix] + "\n")
		} else {
			out.WriteString(l.Text)
		}
	}
	return out.String()
}
