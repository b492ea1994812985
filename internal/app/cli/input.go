package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/convoke/convoke/internal/text"
)

// path returns a path that the user gave, as seen from -C.
func (a *app) path(name string) string {
	if filepath.IsAbs(name) || name == "" {
		return name
	}
	return filepath.Join(a.dir, name)
}

// readFile returns the text of a file of at most limit bytes. - is standard input.
func (a *app) readFile(ctx context.Context, name string, limit int) (string, error) {
	return interruptible(ctx, func() (string, error) {
		r := a.stdin
		if name != "-" {
			f, err := os.Open(a.path(name))
			if err != nil {
				return "", err
			}
			defer f.Close()
			r = f
		}
		data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
		if len(data) > limit {
			return "", fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
		}
		return text.Decode(data), err
	})
}

// interruptible waits for read, or for ctx. Not every system can cancel a read
// of a terminal or a pipe, so one that is abandoned ends with the process.
func interruptible(ctx context.Context, read func() (string, error)) (string, error) {
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
