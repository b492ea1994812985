package engine

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/provider/media"
	"github.com/convoke/convoke/model"
)

// isFileList reports whether t is [file].
func isFileList(t *expr.Type) bool { return t != nil && t.Kind == expr.KindList && t.Elem.IsFile() }

// path returns the file that a person means by "@PATH". A shell leaves a ~ there as it is.
func (in TypedInput) path(typed string) string {
	name := strings.TrimPrefix(typed, "@")
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(name, "~/") {
		return filepath.Join(home, name[2:])
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(in.Dir, name)
}

// matchingFiles returns the files that "@GLOB" stands for. Without a match that is
// the text itself, whose error then says that there is no such file.
func (in TypedInput) matchingFiles(typed string) []any {
	pattern := in.path(typed)
	matches, _ := filepath.Glob(pattern) // a bad pattern matches nothing
	if _, err := os.Stat(pattern); err == nil || len(matches) == 0 {
		return []any{typed}
	}
	var paths []any
	for _, match := range matches {
		if hidden := strings.HasPrefix(filepath.Base(match), "."); !hidden {
			absolute, _ := filepath.Abs(match) // opening it reports the same fault
			paths = append(paths, absolute)
		}
	}
	return paths
}

// readFiles replaces each path that stands for a file by that file.
func (in TypedInput) readFiles(fields map[string]any, t *expr.Type) (any, error) {
	size := 0
	return expr.MapFiles(fields, t, func(v any) (any, error) {
		typed, ok := v.(string)
		if !ok {
			return v, nil
		}
		f, err := os.Open(in.path(typed))
		if err != nil {
			return nil, err
		}
		defer f.Close()
		data, err := io.ReadAll(io.LimitReader(f, media.MaxSize+1))
		size += len(data)
		if size > media.MaxSize {
			return nil, fmt.Errorf("%s is past the limit of %d MB for all the files of an input\n"+
				"  Scale it down, or have `read` steps load the files one by one", f.Name(), media.MaxSize/1_000_000)
		}
		return model.Part{Name: filepath.Base(f.Name()), Data: data}, err
	})
}
