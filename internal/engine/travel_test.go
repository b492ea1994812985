//go:build unix

package engine_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/convoke/convoke"
	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/app/fleet/servicetest"
	"github.com/convoke/convoke/internal/testkit/gittest"
	"github.com/convoke/convoke/journal"
)

// A busyRemote is a shared store in which a post arrives just as each run ends.
type busyRemote struct{ journal.Remote }

func (s busyRemote) Claim(ctx context.Context, run string) (journal.Owner, error) {
	owner, err := s.Remote.Claim(ctx, run)
	return &refusedOnce{Owner: owner}, err
}

type refusedOnce struct {
	journal.Owner
	refused bool
}

func (o *refusedOnce) Release(ctx context.Context, seen int64, last ...journal.Event) error {
	if !o.refused {
		o.refused = true
		return journal.ErrUnseen
	}
	return o.Owner.Release(ctx, seen, last...)
}

func TestTheLastEditTravelsToTheStoreThoughAPostDelaysTheEnding(t *testing.T) {
	repo := gittest.New(t)
	repo.Write("a.txt", "old")
	repo.Commit("Begin")
	store := busyRemote{openPostgres(t, servicetest.Postgres(t).NewURL()).(journal.Remote)}
	s := tellWith(t, ct.NewModel(t, nil), convoke.Options{Dir: repo.Dir, Store: store,
		Definitions: files("-- workflows/edit.yaml\ninput: {text: string}\nsteps: [{tool: write, with: {path: a.txt, content: new}}]")})
	res := s.run("edit", "Go.").is(journal.StatusDone).res
	if _, err := store.Blob(t.Context(), res.Run, "snapshot/"+res.Workspace.Base+"/"+res.Workspace.Tree); err != nil || !res.Edited {
		t.Errorf("edited: %v, the snapshot: %v", res.Edited, err)
	}
}

func TestRunsOnPostgresShareTheirFilesAndPruneFreesThem(t *testing.T) {
	repo, clone := gittest.New(t), t.TempDir()
	noise := make([]byte, 100<<10)
	random := rand.NewChaCha8([32]byte{})
	for i := range 30 {
		_, _ = random.Read(noise)
		repo.Write(fmt.Sprintf("d%d/f%d", i%3, i), string(noise))
	}
	repo.Commit("Begin")
	repo.Git("clone", "--quiet", ".", clone)
	url := servicetest.Postgres(t).NewURL()
	machine := func(dir string) *story {
		return tellWith(t, agrees(), convoke.Options{Dir: dir, Store: openPostgres(t, url),
			Definitions: files(workflow("\n  - {tool: write, with: {path: new.txt, content: new}}"))})
	}
	here, there := machine(repo.Dir), machine(clone)
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	sizes := func() (database, disk int) {
		const query = "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace"
		if err := conn.QueryRow(t.Context(), query).Scan(&database); err != nil {
			t.Fatal(err)
		}
		return database, len(allBytes(t, here.project().StateDir()))
	}

	first := here.run("w", nil).is(journal.StatusDone).res.Run
	database, disk := sizes()
	repo.Write("d0/notes", "one line\n")
	second := here.run("w", nil).is(journal.StatusDone).res.Run
	if nowDatabase, nowDisk := sizes(); nowDatabase-database > 100<<10 || nowDisk-disk > 20<<10 {
		t.Errorf("one line took %d bytes in the database, and %d on disk", nowDatabase-database, nowDisk-disk)
	}

	// The second run outlives the first, whose files it shares, and reaches another machine whole.
	_, err = here.Apply(t.Context(), first)
	if pruned, pruneErr := here.Prune(t.Context(), time.Now()); err != nil || pruneErr != nil || len(pruned.Deleted) != 1 {
		t.Fatal(pruned, err, pruneErr)
	}
	if err := there.Branch(t.Context(), second, "result"); err != nil {
		t.Fatal(err)
	}
	if got := gittest.At(t, clone).Git("diff", "--name-only", "main", "result"); got != "d0/notes\nnew.txt" {
		t.Errorf("the branch changes %q", got)
	}
	// A run that one machine only starts leaves nothing there either.
	third, err := here.Start(t.Context(), "w", nil)
	if err = errors.Join(err, there.Cancel(t.Context(), third)); err != nil {
		t.Fatal(err)
	}
	_, err1 := there.Prune(t.Context(), time.Now())
	_, err2 := here.Prune(t.Context(), time.Now())
	if database, disk = sizes(); errors.Join(err1, err2) != nil || database > 500<<10 || disk > 20<<10 {
		t.Errorf("%v, %v, and %d bytes are left in the database, and %d on disk", err1, err2, database, disk)
	}
}
