package convoke_test

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/convoke/convoke"
	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/gittest"
	"github.com/convoke/convoke/journal"
)

// A busyRemote is a shared store in which a post arrives just as each run ends.
type busyRemote struct{ journal.Store }

func (busyRemote) Remote() {}

func (s busyRemote) Claim(ctx context.Context, run string, created ...journal.Event) (journal.Owner, error) {
	owner, err := s.Store.Claim(ctx, run, created...)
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
	store := busyRemote{openSQLite(t, filepath.Join(t.TempDir(), "journal.db"))}
	s := tellWith(t, ct.NewModel(t, nil), convoke.Options{Dir: repo.Dir, Store: store,
		Definitions: files("-- workflows/edit.yaml\ninput: {text: string}\nsteps: [{tool: write, with: {path: a.txt, content: new}}]")})
	res := s.run("edit", "Go.").is(journal.StatusDone).res
	if _, err := store.Blob(t.Context(), res.Run, "snapshot/"+res.Workspace.Base+"/"+res.Workspace.Tree); err != nil || !res.Edited {
		t.Errorf("edited: %v, the snapshot: %v", res.Edited, err)
	}
}
