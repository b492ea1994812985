package convoke

import (
	"context"

	"github.com/convoke/convoke/internal/courier"
	"github.com/convoke/convoke/journal"
)

// remote reports whether runs may move between machines.
func (rt *Runtime) remote() bool {
	_, ok := rt.store.(journal.Remote)
	return ok
}

// created returns the run's first event, as it is read and as a store takes it.
func (d *draft) created(ctx context.Context) (plain, packed journal.Event, err error) {
	if d.rt.remote() {
		d.Lineage = d.rt.project.lineage()
	}
	plain, err = journal.NewEvent(journal.Created, d.Creation)
	plain.Seq = 1
	if packed = new(journal.Packer).Pack(plain); err == nil && d.rt.remote() {
		packed, err = courier.New(d.id, d.project.files).Load(ctx, packed)
	}
	return plain, packed, err
}

// home returns the directory on this machine that a run belongs to.
func (rt *Runtime) home(c journal.Creation) string {
	if c.Lineage != "" && c.Project != rt.project.dir && c.Lineage == rt.project.lineage() {
		return rt.project.dir
	}
	return c.Project
}
