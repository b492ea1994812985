package journal

import (
	"context"
	"errors"
	"iter"
	"time"
)

// A Store keeps journals. Its methods may be called concurrently, and from
// several processes. What a method has written is durable when it returns.
// A run, request or blob that it lacks is [ErrNotFound]. Every Store passes
// package storetest.
type Store interface {
	// Post adds an event of a kind that is [Kind.Posted], from any process. The
	// first wins: a second creation, or a second answer to one request, is
	// [ErrDuplicate]. A run that is done or cancelled takes only [Alerted], and any
	// other is [ErrFinal].
	Post(ctx context.Context, run string, e Event) error
	// Claim makes the caller the run's owner, or is [ErrOwned] at once.
	// Ownership ends with Release or with the owner's process. A [Remote] takes
	// a process that has been silent for some seconds to be dead.
	Claim(ctx context.Context, run string) (Owner, error)
	// Events yields the events whose Seq is above after, in order.
	Events(ctx context.Context, run string, after int64) iter.Seq2[Event, error]
	// Outline yields a run's events in order, but for those that are [Kind.Work],
	// which are nearly all. Unlike Events, it cannot tell that an event is missing.
	Outline(ctx context.Context, run string) iter.Seq2[Event, error]
	// Blob returns the data of a blob that came with one of the run's events.
	Blob(ctx context.Context, run, hash string) ([]byte, error)
	// Sealed returns the sealed values that came with the run's events, in the
	// order of their IDs. A run that the store lacks has none.
	Sealed(ctx context.Context, run string) ([]Sealed, error)
	// Runs lists the runs that q selects, newest first.
	Runs(ctx context.Context, q Query) ([]Summary, error)
	// Delete removes a run and all that it holds, unless it is [ErrOwned].
	Delete(ctx context.Context, run string) error
	// Close ends every claim made through the store.
	Close() error
}

// A Remote is a [Store] that several machines share. They have no files in
// common, so a run's files travel through it, as objects that all runs share.
type Remote interface {
	Store
	// PutObjects stores roots and all that they link to, and keeps them until run
	// is deleted. The run need not exist yet. It calls read only for objects that
	// it lacks, one at a time, and may be repeated.
	PutObjects(ctx context.Context, run string, roots []string, read func(id string) (Object, error)) error
	// Objects returns stored objects, in any order. The ids must all differ.
	Objects(ctx context.Context, ids []string) ([]Object, error)
}

// An Object is a file, a directory or a commit. Its ID follows from its contents.
type Object struct {
	ID string
	// Links are the IDs of the objects that it is made of.
	Links []string
	Data  []byte
}

// A Compactor is a [Store] in which deleted runs leave something behind.
type Compactor interface {
	Store
	// Compact erases what is left of deleted runs, and gives its space back to the
	// disk. Writers may have to wait for it.
	Compact(ctx context.Context) error
}

// An Owner is the one writer of a run's work. Posts may be called while Append
// is under way; otherwise, one call at a time.
type Owner interface {
	// Append adds all of events or none. It is [ErrFenced] once the run is no
	// longer the caller's.
	Append(ctx context.Context, events []Event) error
	// Posts returns the answered and cancelled events whose Seq is above after.
	// It too is [ErrFenced] once the run is no longer the caller's.
	Posts(ctx context.Context, after int64) ([]Event, error)
	// Release appends last and releases the run, as one step. If an answer or a
	// cancellation was posted after seen, it does neither and is [ErrUnseen]. If the store
	// fails, the run is released as soon as it works again.
	Release(ctx context.Context, seen int64, last ...Event) error
}

// Errors of a [Store], to be tested with [errors.Is].
var (
	ErrNotFound  = errors.New("not found")
	ErrDuplicate = errors.New("it is there already")
	ErrFinal     = errors.New("the run is over")
	ErrOwned     = errors.New("another process is running it")
	ErrFenced    = errors.New("another process has taken the run over")
	ErrUnseen    = errors.New("an answer or a cancellation has arrived")
	ErrDamaged   = errors.New("the journal is damaged")
)

// A Query selects runs. Its zero value selects all.
type Query struct {
	Run      string
	Workflow string
	Project  string
	Status   Status
	// Request selects the run that raised the request with this id.
	Request string
	// Asking selects the runs that have an open request.
	Asking bool
	// Since and Before bound the time of creation: Since <= Created < Before.
	Since, Before time.Time
	// After selects the runs that are listed after this one, for paging. If that
	// run has been deleted, the query is [ErrNotFound].
	After string
	// Limit bounds the list, unless it is zero.
	Limit int
}
