package server

import (
	"slices"
	"strings"
	"sync"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/record"
	"github.com/convoke/convoke/journal"
)

// A textRelay passes the replies that are being written on to event streams. It
// never makes a run wait for a reader. Its zero value is ready for use.
type textRelay struct {
	mu sync.Mutex
	// unfinished holds each run's replies under way, for a reader who comes late.
	unfinished map[string][]engine.Piece
	readers    map[string][]*textReader
}

// A textReader holds the pieces that one stream has yet to send.
type textReader struct{ unsent []engine.Piece }

func (r *textRelay) add(run string, p engine.Piece) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, reader := range r.readers[run] {
		reader.unsent = append(reader.unsent, p)
	}
	if p.Withdrawn {
		r.forget(run, p.Key)
		return
	}
	if r.unfinished == nil {
		r.unfinished = map[string][]engine.Piece{}
	}
	r.unfinished[run] = append(r.unfinished[run], p)
}

// observe forgets a reply once the journal has it. An attempt that failed is
// withdrawn instead, since its event may come after the next attempt's first pieces.
func (r *textRelay) observe(run string, e journal.Event) {
	if e.Kind != journal.Finished || e.Op != journal.Model {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.unfinished[run]) == 0 {
		return
	}
	if out, _ := journal.Decode[record.Outcome[struct{}]](e); out.Error == nil { // the run has just written it
		r.forget(run, e.Key)
	}
}

func (r *textRelay) forget(run string, key journal.Key) {
	left := slices.DeleteFunc(r.unfinished[run], func(p engine.Piece) bool { return p.Key == key })
	if len(left) == 0 {
		delete(r.unfinished, run)
	} else {
		r.unfinished[run] = left
	}
}

// subscribe returns a function that takes a run's new pieces. The first that it
// gives are those of the replies under way, from their start.
func (r *textRelay) subscribe(run string) (take func() []engine.Piece, unsubscribe func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	reader := &textReader{slices.Clone(r.unfinished[run])}
	if r.readers == nil {
		r.readers = map[string][]*textReader{}
	}
	r.readers[run] = append(r.readers[run], reader)
	take = func() []engine.Piece {
		r.mu.Lock()
		defer r.mu.Unlock()
		pieces := reader.unsent
		reader.unsent = nil
		return pieces
	}
	return take, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.readers[run] = slices.DeleteFunc(r.readers[run], func(other *textReader) bool { return other == reader })
		if len(r.readers[run]) == 0 {
			delete(r.readers, run)
		}
	}
}

// underWay returns a run's unfinished replies, each as one piece, in the order in which they began.
func (r *textRelay) underWay(run string) (replies []engine.Piece) {
	r.mu.Lock()
	pieces := slices.Clone(r.unfinished[run])
	r.mu.Unlock()
	texts := map[journal.Key][]string{}
	for _, p := range pieces {
		if texts[p.Key] == nil {
			replies = append(replies, p)
		}
		texts[p.Key] = append(texts[p.Key], p.Text)
	}
	for i, reply := range replies {
		replies[i].Text = strings.Join(texts[reply.Key], "")
	}
	return replies
}
