package storetest

import (
	"bytes"
	"math"
	"slices"
	"strings"

	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// awkward has what databases stumble on: quotes, escapes, a NUL and broken UTF-8.
const awkward = "it's \\x41 %_ $1 ? \x00 \xff 한"

func eventsComeBack(f *fixture) {
	want := []journal.Event{f.event(journal.Resumed, nil), f.event(journal.Started, nil), f.event(journal.Finished, awkward)}
	want[1].Op, want[1].Key, want[1].Attempt = journal.Tool, awkward, 3
	want[1].Data = []byte(`{"z": 1.10,  "a": "\u0000"}`)
	f.start(awkward, want...)
	got, err := f.read(awkward, 1)
	if f.ok(err); len(got) != len(want) {
		f.Fatalf("got %d events, want %d", len(got), len(want))
	}
	for i, e := range got {
		want[i].Seq = int64(i + 2)
		if f.same(e, want[i]); e.Key != want[i].Key || !bytes.Equal(e.Data, want[i].Data) || (e.Data == nil) != (want[i].Data == nil) {
			f.Errorf("event %d has key %q and data %q", e.Seq, e.Key, e.Data)
		}
	}
}

func longJournals(f *fixture) {
	const total = 768
	var events []journal.Event
	for i := 2; i <= total; i++ {
		events = append(events, f.event(journal.Started, i))
	}
	f.start("before")
	f.start("r", events...)
	f.start("after")
	for _, after := range []int64{math.MinInt64, -1, 0, 1, 255, 256, 512, total - 1, total, total + 1, 1 << 32, math.MaxInt64} {
		got, err := f.read("r", after)
		f.ok(err)
		skipped := min(max(after, 0), total)
		f.same(len(got), total-skipped)
		for i, e := range got {
			f.same(e.Seq, skipped+int64(i)+1)
		}
	}
	// A reader that stops, or calls the store as it reads, holds nothing up.
	for range 50 {
		for range f.b.Events(f.Context(), "r", 0) {
			f.summary("r")
			break
		}
	}
}

func outlines(f *fixture) {
	round := []journal.Event{f.event(journal.Started, 1), f.event(journal.Finished, 1), f.event(journal.Noted, record.Note{Message: awkward})}
	f.start("before")
	f.start("r", slices.Repeat(round, 300)...)
	f.start("after")
	f.ok(f.a.Post(f.Context(), "r", f.event(journal.Cancelled, nil)))

	all, err := f.read("r", 0)
	f.ok(err)
	var got []journal.Event
	for e, err := range f.b.Outline(f.Context(), "r") {
		f.ok(err)
		got = append(got, e)
	}
	f.same(len(got), 302)
	f.same(got, slices.DeleteFunc(all, func(e journal.Event) bool { return e.Kind.Work() }))

	for _, err = range f.b.Outline(f.Context(), "nope") {
		break
	}
	f.is(err, journal.ErrNotFound)
}

func missing(f *fixture) {
	ctx := f.Context()
	f.start("run")
	for _, run := range []string{"nope", "RUN", "", awkward} {
		_, err := f.read(run, 0)
		f.is(err, journal.ErrNotFound)
		_, err = f.b.Claim(ctx, run)
		f.is(err, journal.ErrNotFound)
		_, err = f.b.Blob(ctx, run, awkward)
		f.is(err, journal.ErrNotFound)
		_, err = journal.Find(ctx, f.b, run)
		f.is(err, journal.ErrNotFound)
		f.is(f.b.Delete(ctx, run), journal.ErrNotFound)
		f.is(f.b.Post(ctx, run, f.event(journal.Cancelled, nil)), journal.ErrNotFound)
	}
	f.start("other", f.ask("q-1"))
	f.is(f.b.Post(ctx, "run", f.answer("q-1")), journal.ErrNotFound)
}

func badEvents(f *fixture) {
	ctx, good := f.Context(), f.event(journal.Started, 1)
	const writers = 8
	var owners []journal.Owner
	for i := range writers {
		owners = append(owners, f.start(name(i)))
	}
	bad := []journal.Event{f.event(journal.Ended, "no ending"), f.event(journal.Asked, 7), f.creation(), f.answer("q-1")}
	// The good appends may share their commit with the bad ones.
	errs := f.race(writers, func(i int, _ journal.Store) error {
		if i < len(bad) {
			return owners[i].Append(ctx, []journal.Event{good, bad[i]})
		}
		return owners[i].Append(ctx, []journal.Event{good})
	})
	for i, err := range errs {
		if stored := f.count(name(i)) - 1; (err != nil) != (i < len(bad)) || (stored == 0) != (i < len(bad)) {
			f.Errorf("append %d stored %d events, with the error %v", i, stored, err)
		}
	}
	if f.b.Post(ctx, name(0), good) == nil || f.b.Post(ctx, "new", f.event(journal.Created, 7)) == nil {
		f.Error("work, or a creation that is none, was posted")
	}
	_, err := journal.Find(ctx, f.b, "new")
	f.is(err, journal.ErrNotFound)
}

func blobs(f *fixture) {
	ctx, e := f.Context(), f.event(journal.Started, strings.Repeat("한\x00", 300_000))
	packed := new(journal.Packer).Pack(e)
	raw := f.event(journal.Noted, nil)
	raw.Blobs = []journal.Blob{{Hash: "snapshot/1", Data: []byte(awkward)}, {Hash: "empty"}}
	f.start("r", packed, packed, raw) // a new owner does not know which blobs are there
	f.start("other")

	got, err := journal.Read(ctx, f.b, "r")
	if f.ok(err); !bytes.Equal(got[1].Data, e.Data) || !bytes.Equal(got[2].Data, e.Data) || got[3].Blobs != nil {
		f.Error("the events came back changed")
	}
	for _, b := range raw.Blobs {
		if data, err := f.b.Blob(ctx, "r", b.Hash); err != nil || !bytes.Equal(data, b.Data) {
			f.Errorf("blob %s is %q, %v", b.Hash, data, err)
		}
		_, err = f.b.Blob(ctx, "other", b.Hash)
		f.is(err, journal.ErrNotFound)
	}
}

func sealedValues(f *fixture) {
	ctx := f.Context()
	sealed := func(run string) []journal.Sealed {
		all, err := f.b.Sealed(ctx, run)
		f.ok(err)
		return all
	}
	with := func(e journal.Event, id, data string) journal.Event {
		e.Sealed = []journal.Sealed{{ID: id, Data: []byte(data)}}
		return e
	}
	f.ok(f.a.Post(ctx, "r", with(f.creation(), "c", awkward)))
	o, err := f.a.Claim(ctx, "r")
	f.ok(err)
	f.ok(o.Append(ctx, []journal.Event{with(f.ask("q-1"), "a", "first"), with(f.ask("q-2"), "a", "second")}))
	f.ok(f.b.Post(ctx, "r", with(f.answer("q-1"), "b", "answer")))
	f.is(f.b.Post(ctx, "r", with(f.answer("q-1"), "d", "refused")), journal.ErrDuplicate)
	f.start("kept", with(f.ask("q-1"), "a", "other"))
	f.same(sealed("r"), []journal.Sealed{{ID: "a", Data: []byte("first")}, {ID: "b", Data: []byte("answer")}, {ID: "c", Data: []byte(awkward)}})

	events, err := f.read("r", 0)
	f.ok(err)
	for _, e := range events {
		f.same(len(e.Sealed), 0)
	}
	_, err = f.b.Blob(ctx, "r", "a")
	f.is(err, journal.ErrNotFound)

	f.ok(o.Release(ctx, math.MaxInt64))
	f.ok(f.b.Delete(ctx, "r"))
	f.same(len(sealed("r")), 0)
	f.start("r")
	f.same([]int{len(sealed("r")), len(sealed("kept"))}, []int{0, 1})
}

func firstPostWins(f *fixture) {
	ctx := f.Context()
	f.start("r", f.ask("q-1"), f.ask("q-2"))
	f.is(f.b.Post(ctx, "r", f.creation()), journal.ErrDuplicate)
	f.ok(f.b.Post(ctx, "r", f.answer("q-1")))
	f.is(f.a.Post(ctx, "r", f.answer("q-1")), journal.ErrDuplicate)
	f.ok(f.a.Post(ctx, "r", f.answer("q-2")))
	f.same(f.count("r"), 5)
}

func finalRuns(f *fixture) {
	ctx, cancel := f.Context(), f.event(journal.Cancelled, nil)
	for _, status := range []journal.Status{journal.StatusDone, journal.StatusCancelled} {
		run := string(status)
		o := f.start(run, f.ask("q-1"), f.ask("q-2"))
		f.ok(f.b.Post(ctx, run, f.answer("q-1")))
		if status == journal.StatusCancelled {
			f.ok(f.b.Post(ctx, run, cancel))
		}
		f.ok(o.Release(ctx, math.MaxInt64, f.ending(journal.StatusDone)))
		f.is(f.b.Post(ctx, run, cancel), journal.ErrFinal)
		f.is(f.b.Post(ctx, run, f.answer("q-2")), journal.ErrFinal)
		f.is(f.b.Post(ctx, run, f.answer("q-1")), journal.ErrDuplicate)
		f.is(f.b.Post(ctx, run, f.creation()), journal.ErrDuplicate)
		f.same([]any{f.summary(run).Status, f.summary(run).Requests}, []any{status, 0})
	}
	// A run that is done can still be rolled back, which may ask a person.
	o, err := f.a.Claim(ctx, "done")
	f.ok(err)
	f.ok(o.Append(ctx, []journal.Event{f.event(journal.Resumed, record.Resumption{Rollback: true}), f.ask("q-3")}))
	f.ok(f.b.Post(ctx, "done", f.answer("q-3")))
}

func deletion(f *fixture) {
	ctx, asked := f.Context(), f.ask("q-1")
	asked.Blobs = []journal.Blob{{Hash: "h", Data: []byte("text")}}
	f.start("kept", asked)
	o := f.start("r", asked)
	f.is(f.b.Delete(ctx, "r"), journal.ErrOwned)
	f.ok(o.Release(ctx, math.MaxInt64))
	f.ok(f.b.Delete(ctx, "r"))
	f.is(f.b.Delete(ctx, "r"), journal.ErrNotFound)

	f.start("r")
	f.same([]int{f.count("r"), f.count("kept")}, []int{1, 2})
	_, err := f.b.Blob(ctx, "r", "h")
	f.is(err, journal.ErrNotFound)
	f.is(f.b.Post(ctx, "r", f.answer("q-1")), journal.ErrNotFound)
	f.is(o.Append(ctx, []journal.Event{asked}), journal.ErrFenced)
	_, err = f.b.Blob(ctx, "kept", "h")
	f.ok(err)
}
