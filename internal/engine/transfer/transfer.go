// Package transfer moves a run's snapshots through a [journal.Remote]. A
// snapshot's files are stored as objects, which all runs share. A list of its
// commits follows, as a blob of the first event that names it.
//
// The files are not masked. No event refers to them, so [journal.Event.Unpack] can
// never bring one into view.
package transfer

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/convoke/convoke/internal/workspace"
	"github.com/convoke/convoke/journal"
)

// Snapshots uploads and downloads the snapshots of one run, and remembers which of
// them the store has. It is for one goroutine at a time.
type Snapshots struct {
	run    string
	files  *workspace.Store
	store  journal.Remote
	stored map[workspace.State]bool
	last   *workspace.State
}

// New returns the transfer for a run whose snapshots are in files.
func New(run string, files *workspace.Store, store journal.Remote) *Snapshots {
	return &Snapshots{run: run, files: files, store: store, stored: map[workspace.State]bool{}}
}

func (t Snapshots) clone() *Snapshots {
	t.stored = maps.Clone(t.stored)
	return &t
}

// next returns the snapshot that e is the first to name, if there is one.
func (t *Snapshots) next(e journal.Event) *workspace.State {
	if e.Kind != journal.Created && e.Kind != journal.Finished && e.Kind != journal.Ended || !bytes.Contains(e.Data, []byte(`"workspace":`)) {
		return nil
	}
	var named struct {
		Workspace *workspace.State
		Value     struct{ Workspace *workspace.State }
	}
	_ = json.Unmarshal(e.Data, &named) // a value of another shape names none
	for _, s := range []*workspace.State{named.Workspace, named.Value.Workspace} {
		if s != nil && s.Tree != "" && !t.stored[*s] {
			return s
		}
	}
	return nil
}

func blobName(s *workspace.State) string { return "snapshot/" + s.Base + "/" + s.Tree }

// Upload stores the snapshot that e is the first to name, and returns e with its list.
func (t *Snapshots) Upload(ctx context.Context, e journal.Event) (journal.Event, error) {
	s := t.next(e)
	if s == nil {
		return e, nil
	}
	data, err := t.files.Export(ctx, t.last, *s, func(roots []string, read func(string) (workspace.Object, error)) error {
		return t.store.PutObjects(ctx, t.run, roots, func(id string) (journal.Object, error) {
			object, err := read(id)
			return journal.Object(object), err
		})
	})
	if err == nil && e.Kind == journal.Created { // this machine may never drive the run
		err = t.files.MarkShared(ctx, t.run)
	}
	if err != nil {
		return e, fmt.Errorf("storing the files of run %s: %w", t.run, err)
	}
	e.Blobs = append(slices.Clip(e.Blobs), journal.Blob{Hash: blobName(s), Data: data})
	t.stored[*s] = true
	t.last = s
	return e, nil
}

// Download brings the snapshots that history names to this machine.
func (t *Snapshots) Download(ctx context.Context, history []journal.Event) error {
	fetch := func(ids []string) (objects []workspace.Object, err error) {
		stored, err := t.store.Objects(ctx, ids)
		for _, object := range stored {
			objects = append(objects, workspace.Object(object))
		}
		return objects, err
	}
	for _, e := range history {
		s := t.next(e)
		if s == nil {
			continue
		}
		data, err := t.store.Blob(ctx, t.run, blobName(s))
		if err == nil {
			err = t.files.Import(ctx, t.run, data, fetch)
		}
		if err != nil {
			return fmt.Errorf("fetching the files of run %s: %w", t.run, err)
		}
		t.stored[*s] = true
		t.last = s
	}
	return nil
}

// WrapOwner returns an owner that uploads the snapshots that events name, before
// it stores the events.
func (t *Snapshots) WrapOwner(o journal.Owner) journal.Owner { return uploadingOwner{o, t} }

type uploadingOwner struct {
	journal.Owner
	snapshots *Snapshots
}

func (o uploadingOwner) Append(ctx context.Context, events []journal.Event) error {
	events, err := o.upload(ctx, events)
	if err != nil {
		return err
	}
	return o.Owner.Append(ctx, events)
}

func (o uploadingOwner) Release(ctx context.Context, seen int64, last ...journal.Event) error {
	o.snapshots = o.snapshots.clone() // after a refusal, the same snapshots must be uploaded again
	last, err := o.upload(ctx, last)
	if err != nil {
		return err
	}
	return o.Owner.Release(ctx, seen, last...)
}

func (o uploadingOwner) upload(ctx context.Context, events []journal.Event) (withLists []journal.Event, err error) {
	withLists = make([]journal.Event, len(events))
	for i := 0; i < len(events) && err == nil; i++ {
		withLists[i], err = o.snapshots.Upload(ctx, events[i])
	}
	return withLists, err
}
