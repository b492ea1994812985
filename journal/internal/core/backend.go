// Package core is what the SQL stores share: the rules of [journal.Store], the
// grouping of commits and the checks on what is read. A [Backend] brings the
// SQL, and a way to tell whether a process lives.
package core

import (
	"context"
	"hash/crc32"
	"strings"

	"github.com/convoke/convoke/journal"
)

// A Backend is a database. Its methods may be called concurrently, but for
// Transact, and its errors name the database.
type Backend interface {
	// Process returns the name by which others can tell that this process lives.
	Process() (string, error)
	// Transact calls apply with the sole right to write the named runs, and
	// commits all that it wrote, exactly once, or nothing. It may call apply
	// again after an attempt that left no trace. onlyClaims says that nothing
	// is written which must outlast the processes that are alive now.
	Transact(runs []string, onlyClaims bool, apply func(Tx) error) error
	// Has reports whether there is such a run.
	Has(ctx context.Context, run string) (bool, error)
	// Poll returns a run's Owner and Posted, or zeros if there is no such run.
	// Every owner asks twice a second, so it must be cheap.
	Poll(ctx context.Context, run string) (owner Claim, posted int64, err error)
	// Events returns the first [Page] of a run's events whose Seq is above after.
	Events(ctx context.Context, run string, after int64) ([]Row, error)
	// Outline returns all of a run's events whose Seq is above after, but for those of
	// its work. It takes one round trip, however much work lies between them.
	Outline(ctx context.Context, run string, after int64) ([]Row, error)
	// Blob returns a blob, and whether the run has it.
	Blob(ctx context.Context, run, hash string) (data []byte, found bool, err error)
	// Sealed returns a run's sealed values, ordered by ID.
	Sealed(ctx context.Context, run string) ([]journal.Sealed, error)
	// List returns the summaries that [Select] finds, as a [Listing] takes them.
	List(ctx context.Context, q journal.Query) ([]journal.Summary, error)
	Close() error
}

// A Tx is one transaction. It sees its own writes.
type Tx interface {
	// Find returns a run, or nil if there is none. The caller changes a run only
	// along with the write that stores the change, so it may be cached.
	Find(name string) (*Run, error)
	// Insert adds a run with no owner and no events, and sets its ID.
	Insert(r *Run, s journal.Summary) error
	// Add stores an event with its blobs and sealed values, less those that the run has.
	Add(r *Run, e Row) error
	// Index stores r.Posted and r.Summary, which encodes s.
	Index(r *Run, s journal.Summary) error
	// Own stores r.Owner.
	Own(r *Run) error
	// Request says whether the run has raised a request, and has its answer.
	Request(r *Run, id string) (asked, answered bool, err error)
	// Mark records a request. One that is answered stays so.
	Mark(r *Run, id string, answered bool) error
	Alive(process string) (bool, error)
	Remove(r *Run) error
}

// Page is how many events are read at once.
const Page = 256

// A Run is a row of the index of runs.
type Run struct {
	ID    int64
	Name  string
	Owner Claim
	// Seq is that of its last event, and Posted of its last answer or cancellation.
	Seq, Posted int64
	// Summary is a [journal.Summary] as JSON. Most writes never decode it.
	Summary []byte
}

// A Claim names one spell of ownership, as PROCESS/NUMBER. It is empty for a
// run that was released.
type Claim string

// Process returns the process that made the claim.
func (c Claim) Process() string {
	process, _, _ := strings.Cut(string(c), "/")
	return process
}

// A Row is an event as it is stored.
type Row struct {
	journal.Event
	// CRC guards the event against damage that the database cannot see.
	CRC int64
}

func checksum(e journal.Event) int64 {
	sum := crc32.ChecksumIEEE([]byte(string(e.Kind) + string(e.Op) + string(e.Key)))
	return int64(crc32.Update(sum, crc32.IEEETable, e.Data))
}
