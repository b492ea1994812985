package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/postgres"
	"github.com/convoke/convoke/journal/sqlite"
)

// openStore opens the store that CONVOKE_STORE names, or returns nil if the
// runtime's default serves. No error quotes the variable, which may hold a password.
func (a *app) openStore(ctx context.Context) (journal.Store, error) {
	location := strings.TrimSpace(a.getenv("CONVOKE_STORE"))
	scheme, rest, isURL := strings.Cut(location, "://")
	lower := strings.ToLower(location)
	switch {
	case isURL && (strings.EqualFold(scheme, "postgres") || strings.EqualFold(scheme, "postgresql")):
	case isURL, strings.HasPrefix(lower, "postgres:"), strings.HasPrefix(lower, "postgresql:"), strings.Contains(lower, "password="), strings.Contains(lower, "dbname="):
		// As a path, such a value would quietly start an empty store.
		return nil, refusef("CONVOKE_STORE must be the path of a SQLite file, or a URL such as postgres://USER@HOST/DATABASE")
	default:
		return nil, nil
	}
	store, err := postgres.Open(ctx, "postgres://"+rest)
	switch {
	case ctx.Err() != nil && err != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, refusef("CONVOKE_STORE: %s", err.Error())
	}
	return store, nil
}

// existingStore opens the store, or returns nil if that would create one.
func (a *app) existingStore(ctx context.Context, p *engine.Project) (journal.Store, error) {
	if store, err := a.openStore(ctx); store != nil || err != nil {
		return store, err
	}
	file := cmp.Or(a.getenv("CONVOKE_STORE"), filepath.Join(p.StateDir(), "journal.db"))
	if _, err := os.Stat(file); os.IsNotExist(err) {
		return nil, nil
	}
	return sqlite.Open(ctx, file)
}
