//go:build unix

package convoke_test

import (
	"testing"

	"github.com/convoke/convoke/internal/fleet/servicetest"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/journal/postgres"
)

func TestAWaitingRunOfEveryFormatOfPostgresResumesAndRepeatsNothing(t *testing.T) {
	eachFormat(t, "postgres", "sql",
		func(t *testing.T) []byte {
			server := servicetest.Postgres(t)
			recordFixture(t, openPostgres(t, server.NewURL()))
			return server.Dump()
		},
		func(t *testing.T, dump []byte) journal.Store {
			return openPostgres(t, servicetest.Postgres(t).Restore(dump))
		})
}

func openPostgres(t *testing.T, url string) journal.Store {
	store, err := postgres.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}
