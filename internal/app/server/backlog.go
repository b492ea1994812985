package server

import (
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/text/digest"
	"github.com/convoke/convoke/journal"
)

// ImportBacklog queues the runs that a server of format 1 had accepted and not
// finished. That server kept them in a folder, which this removes. store is the
// value of CONVOKE_STORE.
func ImportBacklog(ctx context.Context, rt *engine.Runtime, store string) error {
	dir := backlogDir(rt.Project(), store)
	files, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// A file's name is a run's id in hex. It holds the time when the server last took the run on.
	var runs []string
	taken := map[string]time.Time{}
	for _, f := range files {
		run, err := hex.DecodeString(f.Name())
		if err != nil {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, f.Name()))
		if err != nil {
			return err
		}
		at, err := time.Parse(time.RFC3339Nano, string(text))
		if err != nil { // the server died as it wrote
			at = time.Now()
		}
		runs = append(runs, string(run))
		taken[string(run)] = at
	}
	slices.SortFunc(runs, func(a, b string) int { return taken[a].Compare(taken[b]) })
	for _, run := range runs {
		if err := queueUnlessResumed(ctx, rt, run, taken[run]); err != nil && !errors.Is(err, journal.ErrNotFound) {
			return err
		}
	}
	return os.RemoveAll(dir)
}

func backlogDir(p *engine.Project, store string) string {
	if u, err := url.Parse(store); err == nil && u.Host != "" {
		store = u.Host + u.Path
	}
	return filepath.Join(p.StateDir(), "backlog", digest.Of([]byte(p.Dir()+"\n"+store)))
}

// queueUnlessResumed leaves a run alone if someone has taken it over since a time.
func queueUnlessResumed(ctx context.Context, rt *engine.Runtime, run string, since time.Time) error {
	for e, err := range rt.Store().Outline(ctx, run) {
		// A store may round a time to the microsecond.
		if errors.Is(err, journal.ErrDamaged) || e.Kind == journal.Resumed && e.Time.Sub(since) > time.Microsecond {
			return nil
		} else if err != nil {
			return err
		}
	}
	return rt.Queue(ctx, run, record.Queuing{})
}
