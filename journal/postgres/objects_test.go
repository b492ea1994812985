//go:build unix

package postgres

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/convoke/convoke/internal/app/fleet/servicetest"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// putTree stores a directory whose id lists its files, as in "a+b", and returns what was read.
func putTree(t *testing.T, s *Store, run, tree string, whileReading func()) (read []string, err error) {
	err = s.PutObjects(t.Context(), run, []string{tree, tree}, func(id string) (journal.Object, error) {
		whileReading()
		read = append(read, id)
		if id == tree {
			return journal.Object{ID: id, Links: strings.Split(id, "+")}, nil
		}
		return journal.Object{ID: id, Data: []byte("text of " + id)}, nil
	})
	slices.Sort(read)
	return read, err
}

func TestObjects(t *testing.T) {
	s, err := Open(t.Context(), servicetest.Postgres(t).NewURL())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	check := func(t *testing.T, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	create := func(t *testing.T, run string) {
		e, err := journal.NewEvent(journal.Created, record.Creation{Workflow: "w"})
		check(t, errors.Join(err, s.Post(t.Context(), run, e)))
	}
	has := func(ids ...string) bool {
		_, err := s.Objects(t.Context(), ids)
		if err != nil && !errors.Is(err, journal.ErrNotFound) {
			t.Error(err)
		}
		return err == nil
	}

	t.Run("AreSharedAndGoWithTheirLastRun", func(t *testing.T) {
		for _, c := range [][3]string{{"one", "a+b", "a a+b b"}, {"two", "b+c", "b+c c"}, {"three", "b+c", ""}} {
			read, err := putTree(t, s, c[0], c[1], func() {})
			check(t, err)
			create(t, c[0])
			if got := strings.Join(read, " "); got != c[2] {
				t.Errorf("run %s read %q, want %q", c[0], got, c[2])
			}
		}
		check(t, errors.Join(s.Delete(t.Context(), "one"), s.Delete(t.Context(), "two"), s.Compact(t.Context())))
		if has("a") || has("a+b") || !has("b+c", "b", "c") {
			t.Error("the wrong objects are left")
		}
	})
	t.Run("WaitAnHourForTheirRun", func(t *testing.T) {
		_, err := putTree(t, s, "late", "d+e", func() {})
		check(t, errors.Join(err, s.Compact(t.Context())))
		if !has("d") {
			t.Error("the files of a run that is being created are gone")
		}
		_, err = s.db.writes.Exec(t.Context(), "UPDATE roots SET added = added - interval '2 hours'")
		check(t, errors.Join(err, s.Compact(t.Context())))
		if has("d") || !has("b") {
			t.Error("the wrong objects are left")
		}
	})
	t.Run("SurviveACompactionDuringTheirUpload", func(t *testing.T) {
		_, err := putTree(t, s, "old", "f+g", func() {})
		check(t, err)
		create(t, "old")
		check(t, s.Delete(t.Context(), "old"))
		var compaction errgroup.Group
		reads := 0
		_, err = putTree(t, s, "new", "f+h", func() {
			if reads++; reads == 2 { // The upload has found f there, and counts on it.
				compaction.Go(func() error { return s.Compact(t.Context()) })
				servicetest.Await(t, "the compaction to ask for its lock", func() bool {
					found, _ := s.db.one(t.Context(), "SELECT FROM pg_stat_activity WHERE query LIKE 'SELECT pg_try_advisory_lock%'", nil)
					return found
				})
			}
		})
		check(t, errors.Join(err, compaction.Wait()))
		if !has("f+h", "f", "h") || has("g") {
			t.Error("the wrong objects are left")
		}
	})
	t.Run("MayBeUploadedByManyAtOnce", func(t *testing.T) {
		var uploads errgroup.Group
		for i := range 8 {
			uploads.Go(func() error {
				_, err := putTree(t, s, fmt.Sprint(i), fmt.Sprint("x+y+z+", i), func() {})
				return err
			})
		}
		check(t, uploads.Wait())
		if !has("x", "y", "z", "0", "7") {
			t.Error("an object is missing")
		}
	})
}
