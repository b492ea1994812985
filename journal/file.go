package journal

import (
	"context"
	"fmt"

	"github.com/convoke/convoke/internal/policy/pii"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text/digest"
)

// A File is a picture or a PDF of a run, and the value of the contract type file.
// It has a Name, a Type, and the ID by which [ReadFile] finds its contents.
type File = record.File

func withMaskedNames(files []File) []File {
	for i, f := range files {
		files[i].Name = pii.Excerpt(f.Name)
	}
	return files
}

// ReadFile returns the contents of one of a run's files.
func ReadFile(ctx context.Context, s Store, run, id string) ([]byte, error) {
	data, err := s.Blob(ctx, run, id)
	switch {
	case err != nil:
		return nil, err
	case digest.Of(data) != id:
		return nil, fmt.Errorf("%w: file %s has changed", ErrDamaged, id)
	case len(data) == 0 || data[0] == '"': // the blob of a string, which must not leave unmasked
		return nil, fmt.Errorf("file %s of run %q: %w", id, run, ErrNotFound)
	}
	return data, nil
}
