package engine_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/convoke/convoke"
	ct "github.com/convoke/convoke/convoketest"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/tool"
)

var writeFixture = flag.Bool("write-fixture", false, "store a waiting run in the newest format, if testdata/format has none")

// A fixture is a store as one version of the format wrote it. Its run has
// read an order, asked a delegate and reserved the goods, and waits for approval
// to charge for them. A released version's fixture is never written again.
const (
	fixtureRun         = "r-fixture"
	fixtureDefinitions = `-- agents/clerk.md
---
tools: [look, reserve, charge]
delegates: [pricer]
---
Fill the order.
-- agents/pricer.md
---
output: {cents: integer}
---
Name the price.
-- guard.yaml
always_allow: [reserve]
-- workflows/order.yaml
input: {order: string}
steps:
  - {id: fill, agent: clerk, with: {task: "${{ input.order }}"}}
output: {order: "${{ input.order }}", outcome: "${{ steps.fill.text }}"}`
)

// longOrder is long enough to be stored as a blob.
func longOrder() string { return strings.Repeat("One lamp. ", 120) }

func fixtureTools(w *world) []tool.Tool {
	return []tool.Tool{w.tool("look", tool.Read), w.tool("reserve", tool.Write), w.tool("charge", tool.Destructive)}
}

func TestAWaitingRunOfEveryFormatResumesAndRepeatsNothing(t *testing.T) {
	eachFormat(t, "sqlite", "db",
		func(t *testing.T) []byte {
			path := filepath.Join(t.TempDir(), "journal.db")
			recordFixture(t, openSQLite(t, path))
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			return data
		},
		func(t *testing.T, data []byte, version int) journal.Store {
			const userVersion = 60 // its place in a SQLite file's header
			if !bytes.HasPrefix(data[userVersion:], []byte{0, 0, 0, byte(version)}) {
				t.Fatalf("the fixture is not in format %d", version)
			}
			path := filepath.Join(t.TempDir(), "journal.db")
			if err := os.WriteFile(path, data, 0o600); err != nil {
				t.Fatal(err)
			}
			return openSQLite(t, path)
		})
}

// eachFormat resumes the fixture of each of a store's migrations.
func eachFormat(t *testing.T, store, extension string, record func(*testing.T) []byte, open func(*testing.T, []byte, int) journal.Store) {
	versions, err := os.ReadDir("../../journal/" + store + "/migrations")
	if err != nil {
		t.Fatal(err)
	}
	for i := range versions {
		t.Run(fmt.Sprint("format ", i+1), func(t *testing.T) {
			path := fmt.Sprintf("testdata/format/%d.%s", i+1, extension)
			data, err := os.ReadFile(path)
			if err != nil && *writeFixture && i == len(versions)-1 {
				data = record(t)
				err = os.WriteFile(path, data, 0o600)
			}
			if err != nil {
				t.Fatalf("%v\n  Each format needs a fixture. Write the newest with: go test -run OfEveryFormat . -write-fixture", err)
			}
			resumeFixture(t, open(t, data, i+1))
		})
	}
}

// resumeFixture gives the runtime no definitions, since a run has its own.
func resumeFixture(t *testing.T, store journal.Store) {
	w := new(world)
	m := ct.NewModel(t, ct.Script{"clerk": {ct.Say("Sold.").When("did 1900 cents")}})
	s := tellWith(t, m, convoke.Options{Definitions: files(""), Tools: fixtureTools(w), Store: store})
	s.did(journal.ResultOf(t.Context(), store, fixtureRun)).asks(journal.Approval).resume().asks(journal.Approval)
	w.saw(t)
	keepsItsHop(t, store)

	s.answer("approve").gives(`{"order": "Order 7.", "outcome": "Sold."}`)
	w.saw(t, "charge 1900 cents")
	if calls := s.res.Usage.Calls; calls != 6 {
		t.Errorf("the run made %d model calls, and not its 5 stored ones and one more", calls)
	}
	told := ct.Text(m.Requests("clerk")[0].Messages...)
	for _, want := range []string{"Order 7.", "did " + longOrder(), `{"cents":1900}`, "did lamp"} {
		if !strings.Contains(told, want) {
			t.Errorf("the conversation has lost %.40q", want)
		}
	}
}

// keepsItsHop checks that the stored delegation is read as a hop, which format 1 had
// as a plain value. Otherwise a resume would neither find it nor count it.
func keepsItsHop(t *testing.T, store journal.Store) {
	events, err := journal.Read(t.Context(), store, fixtureRun)
	if err != nil {
		t.Fatal(err)
	}
	hops := slices.DeleteFunc(events, func(e journal.Event) bool { return e.Key.Base() != "hop" })
	if len(hops) != 1 || hops[0].Op != journal.Hop {
		t.Errorf("after a resume, the run's one hop is %s", encode(hops))
	}
}

// recordFixture stores the run, and closes the store.
func recordFixture(t *testing.T, store journal.Store) {
	m := ct.NewModel(t, ct.Script{
		"clerk": {ct.Call("look", thing{longOrder()}), ct.Call("delegate_pricer", task("One lamp.")),
			ct.Call("reserve", thing{"lamp"}), ct.Call("charge", thing{"1900 cents"})},
		"pricer": {ct.JSON(object{"cents": 1900})},
	})
	w := new(world)
	tellWith(t, m, convoke.Options{Definitions: files(fixtureDefinitions), Tools: fixtureTools(w), Store: portableStore{store}}).
		run("order", "Order 7.", convoke.WithID(fixtureRun)).asks(journal.Approval)
	w.saw(t, "look "+longOrder(), "reserve lamp")
	if err := store.Close(); err != nil {
		t.Fatal(err)
	}
}

// A portableStore records each run's project as the working directory, whichever
// that will be, so that a fixture names no path of the machine that wrote it.
type portableStore struct{ journal.Store }

func (s portableStore) Post(ctx context.Context, run string, created journal.Event) error {
	c, err := journal.Decode[record.Creation](created)
	if err != nil {
		return err
	}
	c.Project = "."
	created.Data = []byte(encode(c))
	return s.Store.Post(ctx, run, created)
}
