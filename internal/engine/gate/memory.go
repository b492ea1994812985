package gate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/convoke/convoke/internal/engine/durable"
	"github.com/convoke/convoke/internal/expr"
	"github.com/convoke/convoke/internal/policy/guard"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/internal/tools"
	"github.com/convoke/convoke/journal"
	"github.com/convoke/convoke/model"
	"github.com/convoke/convoke/tool"
)

// memory holds what the gate's decisions need to know about a run's earlier tool
// calls. It is a fold of the run's events.
type memory struct {
	// salt keeps idempotency keys apart when a run's id is used again, in
	// another store or after a prune.
	salt string

	mu      sync.Mutex
	steered bool            // whether the run has read text that could steer an agent
	servers map[string]bool // the MCP servers whose descriptions an agent has read
	calls   record.Calls
	attempt map[journal.Key]int // the number of each outside write's latest attempt
	failed  map[sameCall]bool   // outside writes
	written []write             // outside writes that have not been undone, oldest first
	// questioned holds the outside writes that were put to a person as in doubt, and have not succeeded since.
	questioned map[journal.Key]record.ToolIntent
	sagas      sagaMemory
	reused     map[journal.Key]string // the earlier runs that made the writes of reused steps
	urls       map[string]bool
	unread     []string                   // texts whose URLs are not in urls yet
	files      map[string]model.MediaType // the run's pictures and PDFs, by ID
	garbled    bool                       // whether some result was not UTF-8
}

// A sameCall is equal for calls of one tool with the same arguments.
type sameCall struct{ tool, argsHash string }

func callOf(intent record.ToolIntent) sameCall { return sameCall{intent.Tool, intent.ArgsHash} }

// A write is a completed outside write.
type write struct {
	key    journal.Key
	intent record.ToolIntent
	result string
}

// ReadsDiff records that the work at s shows a diff to agents. Like the result
// of a read, that is text which could steer them.
func ReadsDiff(ctx context.Context, s durable.Scope) error {
	_, err := durable.Once(ctx, s.Sub("reads-diff"), durable.Work[struct{}, bool]{
		Op: journal.Diff,
		Do: func(context.Context, struct{}) (bool, error) { return true, nil },
	})
	return err
}

func (m *memory) start(c record.Creation, created time.Time) {
	m.salt = strconv.FormatInt(created.UnixMicro(), 10)
	m.steered = c.Change != nil
	m.servers = map[string]bool{}
	m.calls = record.NewCalls()
	m.attempt = map[journal.Key]int{}
	m.failed = map[sameCall]bool{}
	m.questioned = map[journal.Key]record.ToolIntent{}
	m.sagas = sagaMemory{left: map[sameCall][]leftover{}, takers: map[sameCall][]journal.Key{}}
	m.reused = map[journal.Key]string{}
	m.urls = map[string]bool{}
	m.unread = []string{string(c.Input)}
	m.files = map[string]model.MediaType{}
	m.addFiles(c.Files)
}

// addFiles records pictures and PDFs. Words in one could steer an agent, even
// if the person who gave it cannot see them.
func (m *memory) addFiles(files []journal.File) {
	for _, f := range files {
		m.files[f.ID] = f.Type
		m.steered = true
	}
}

func (m *memory) apply(e journal.Event, payload any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.steered = m.steered || e.Op == journal.Diff
	if e.Kind == journal.Asked {
		m.asked(e.Key)
	}
	switch p := payload.(type) {
	case record.StepIntent:
		m.reuse(e.Key, p.Reused)
	case record.AgentIntent:
		m.offered(p.Tools)
		m.steered = m.steered || p.Instructions != ""
	case record.ToolIntent:
		if e.Op == journal.Tool {
			m.started(e.Key, e.Attempt, p)
		}
	case record.Outcome[record.ToolResult]:
		if e.Op == journal.Tool {
			m.finished(e.Key, p)
		} else if p.Error == nil {
			undone := e.Key.Parent()
			m.written = slices.DeleteFunc(m.written, func(w write) bool { return w.key == undone })
		}
	}
}

// reuse records what a step's work did in an earlier run, if the step is reused.
func (m *memory) reuse(step journal.Key, earlier *record.Reuse) {
	if earlier == nil {
		return
	}
	m.steered = m.steered || earlier.Steered
	if earlier.Wrote {
		m.reused[step] = earlier.Run
	}
}

// offered records that an agent has read the descriptions of these tools.
func (m *memory) offered(list string) {
	if !strings.Contains(list, "mcp__") {
		return
	}
	var specs []record.ToolSpec
	_ = json.Unmarshal([]byte(list), &specs) // Describe wrote it
	for _, s := range specs {
		if server, _ := guard.SplitMCP(s.Name); server != "" {
			m.servers[server] = true
		}
	}
}

// asked records a request, if it is about a write in doubt.
func (m *memory) asked(request journal.Key) {
	call := request.Parent()
	if intent, unsure := m.calls.Unsure[call]; unsure && strings.HasPrefix(request.Base(), doubtName) {
		m.questioned[call] = intent
	}
}

func (m *memory) started(key journal.Key, attempt int, intent record.ToolIntent) {
	m.calls.Start(key, intent)
	if intent.WritesOutside() {
		m.attempt[key] = attempt
	}
	if intent.TakenOver() {
		m.sagas.noteTaker(key, callOf(intent))
	}
}

func (m *memory) finished(key journal.Key, out record.Outcome[record.ToolResult]) {
	intent, refused := m.calls.Finish(key, out.Error)
	if refused {
		return
	}
	res := out.Value
	reach := tools.Reach(intent.Reach)
	m.steered = m.steered || Steers(intent)
	m.garbled = m.garbled || res.Garbled
	m.addFiles(res.Files)
	switch {
	case reach == tools.Web && !res.Failed:
		m.unread = append(m.unread, res.Text)
	case intent.WritesOutside() && res.Failed:
		m.failed[callOf(intent)] = true
	case intent.WritesOutside():
		delete(m.questioned, key)
		m.written = append(m.written, write{key, intent, cmp.Or(res.Whole, res.Text)})
	}
}

// Steers reports whether a call brings in text that could steer an agent.
func Steers(call record.ToolIntent) bool {
	reach := tools.Reach(call.Reach)
	reads := call.Risk == tool.Read || call.Risk == tool.Unclassified || reach == tools.Sandbox ||
		strings.HasPrefix(call.Tool, tools.RemoteAgent)
	return reads && reach != tools.Agent && call.Decision != record.Refused && call.Decision != record.Denied
}

// Writes returns the outside writes that have happened, or may have, and were not undone.
// That includes a write in doubt whose retry failed: its error may be "duplicate".
func (g *Gate) Writes() map[journal.Key]record.ToolIntent {
	writes := within(&g.memory, g.memory.questioned, "")
	maps.Copy(writes, within(&g.memory, g.memory.calls.Unsure, ""))
	for _, w := range g.memory.within("") {
		writes[w.key] = w.intent
	}
	return writes
}

// unsureLike returns the outside writes with no known outcome that have this tool and these
// arguments, or had them before a person changed them. Each has the number of its latest attempt.
func (m *memory) unsureLike(call record.ToolIntent) map[journal.Key]int {
	m.mu.Lock()
	defer m.mu.Unlock()
	found := map[journal.Key]int{}
	for key, other := range m.calls.Unsure {
		if other.Tool == call.Tool && (other.ArgsHash == call.ArgsHash || bytes.Equal(other.Requested, call.Args)) {
			found[key] = m.attempt[key]
		}
	}
	return found
}

// about returns what the run's earlier calls say about a call, and about its URL
// if it has one.
func (m *memory) about(intent record.ToolIntent, url string) (steered, failedBefore, knownURL bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if url != "" {
		m.readURLs()
		knownURL = m.urls[guard.NormalURL(url)]
	}
	// A server gains nothing by steering an agent to that server's own tools.
	own, _ := guard.SplitMCP(intent.Tool)
	foreign := len(m.servers) > 1 || len(m.servers) == 1 && !m.servers[own]
	return m.steered || foreign, m.failed[callOf(intent)], knownURL
}

func (m *memory) readURLs() {
	for _, text := range m.unread {
		value, err := expr.Decode([]byte(text))
		if err != nil {
			value = text
		}
		mapStrings(value, false, func(s string) string {
			for _, u := range guard.URLs(s) {
				m.urls[guard.NormalURL(u)] = true
			}
			return s
		})
	}
	m.unread = nil
}

// within returns the writes inside key that have not been undone, newest first.
func (m *memory) within(key journal.Key) []write {
	m.mu.Lock()
	defer m.mu.Unlock()
	var found []write
	for _, w := range slices.Backward(m.written) {
		if w.key.Within(key) {
			found = append(found, w)
		}
	}
	return found
}

// within returns the entries of one of m's maps that lie inside key.
func within[V any](m *memory, entries map[journal.Key]V, key journal.Key) map[journal.Key]V {
	m.mu.Lock()
	defer m.mu.Unlock()
	found := maps.Clone(entries)
	maps.DeleteFunc(found, func(at journal.Key, _ V) bool { return !at.Within(key) })
	return found
}
