package server

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"time"

	"github.com/convoke/convoke/internal/engine"
	"github.com/convoke/convoke/internal/text/plainjson"
	"github.com/convoke/convoke/journal"
)

// keepAlive is the longest silence on a stream, and the time that a reader has to take each write.
const keepAlive = 15 * time.Second

// streamEvents sends a run's journal as server-sent events. Only a stream that
// is whole ends with the event named end.
func (s *Server) streamEvents(w http.ResponseWriter, r *http.Request, _ caller) error {
	ctx := r.Context()
	p := paramsOf(r)
	run := r.PathValue("run")
	seq := p.number("after", 0, 0, math.MaxInt32)
	until := p.until()
	withText := p.choice("text", "true", "false") == "true"
	seq = p.parse("Last-Event-ID", r.Header.Get("Last-Event-ID"), seq, 0, math.MaxInt32)
	if err := p.done(); err != nil {
		return err
	}
	if _, err := s.find(ctx, run); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	stream := &eventStream{w: w, control: http.NewResponseController(w), store: s.rt.Store(), run: run, seq: seq, unfinished: map[journal.Key]string{}}
	if withText {
		var unsubscribe func()
		stream.takeText, unsubscribe = s.text.subscribe(run)
		defer unsubscribe()
	}
	status, err := s.follow(ctx, run, until, func() error { return stream.catchUp(ctx) })
	if err == nil && status == journal.StatusCancelled {
		err = stream.withdrawUnfinished()
	}
	if err == nil {
		err = stream.send("event: end\ndata: {\"status\":%q}\n\n", status)
	}
	if err != nil && ctx.Err() == nil {
		s.log.Warn("event stream cut short", "run", run, "error", err)
	}
	return nil
}

// An eventStream is one reader's connection.
type eventStream struct {
	w       io.Writer
	control *http.ResponseController
	store   journal.Store
	run     string
	// takeText is nil unless the reader has asked for text.
	takeText func() []engine.Piece
	// unfinished holds the agent of each reply that has text on the stream, and no end yet.
	unfinished map[journal.Key]string

	seq   int64 // of the last event that was sent
	wrote time.Time
}

// catchUp sends all that is new.
func (s *eventStream) catchUp(ctx context.Context) error {
	for e, err := range s.store.Events(ctx, s.run, s.seq) {
		if err == nil {
			err = s.sendEvent(ctx, e)
		}
		if err != nil {
			return err
		}
	}
	if err := s.sendText(); err != nil {
		return err
	}
	if time.Since(s.wrote) > keepAlive {
		_ = s.send(":\n\n") // Flush reports a lost reader
	}
	return s.control.Flush()
}

func (s *eventStream) sendEvent(ctx context.Context, e journal.Event) error {
	if e.Kind == journal.Finished && e.Op == journal.Model { // a reply's text comes before its end
		if err := s.sendText(); err != nil {
			return err
		}
		delete(s.unfinished, e.Key)
	}
	e, err := e.Export(ctx, s.store, s.run)
	if err != nil {
		return err
	}
	data, err := plainjson.Marshal(e)
	if err != nil {
		return err
	}
	s.seq = e.Seq
	return s.send("id: %d\nevent: %s\ndata: %s\n\n", e.Seq, e.Kind, data)
}

// sendText sends pieces without an id, since they are not in the journal.
func (s *eventStream) sendText() error {
	if s.takeText == nil {
		return nil
	}
	for _, piece := range s.takeText() {
		if err := s.sendPiece(piece); err != nil {
			return err
		}
	}
	return nil
}

// withdrawUnfinished is for a run that is cancelled, since its stream may end before its calls do.
func (s *eventStream) withdrawUnfinished() error {
	for key, agent := range s.unfinished {
		if err := s.sendPiece(engine.Piece{Key: key, Agent: agent, Withdrawn: true}); err != nil {
			return err
		}
	}
	return nil
}

func (s *eventStream) sendPiece(piece engine.Piece) error {
	s.unfinished[piece.Key] = piece.Agent
	if piece.Withdrawn {
		delete(s.unfinished, piece.Key)
	}
	data, _ := plainjson.Marshal(piece) // it has only strings and a flag
	return s.send("event: text\ndata: %s\n\n", data)
}

func (s *eventStream) send(format string, args ...any) error {
	s.wrote = time.Now()
	_ = s.control.SetWriteDeadline(s.wrote.Add(2 * keepAlive)) // which the next write renews in time
	_, err := fmt.Fprintf(s.w, format, args...)
	return err
}
