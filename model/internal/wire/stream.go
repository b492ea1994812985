package wire

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/convoke/convoke/model"
)

const (
	maxStream = 64 << 20 // with its framing, which can be 300 bytes a token
	maxEvent  = 16 << 20 // below the SDKs' own limit, at which they just stop reading
	maxReply  = 4 << 20
	// linger is how long a finished stream may take to close, so that its
	// connection can serve the next call.
	linger = 100 * time.Millisecond
)

// exchange sends one body and returns the reply. It fails unless the reply's end arrives.
func (s *Server) exchange(ctx context.Context, r *model.Request, t *Transcript, request []byte) (model.Reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	body := &watched{cancel: cancel}
	body.allow(s.firstToken)
	defer func() { body.timer.Stop() }()

	res, err := s.api.Post(context.WithValue(ctx, requestKey{}, r), r, request)
	if err != nil {
		return model.Reply{}, s.explain(ctx, err)
	}
	defer res.Body.Close()
	body.ReadCloser, res.Body = res.Body, body

	d := &Draft{Limit: t.envelope.MaxOutput, onText: r.OnText}
	next, read := s.reader(res, s.api.Decoder(d))
	for began := false; !d.Done; {
		data, ok := next()
		if !ok || body.excess() != "" {
			break
		}
		body.event = 0
		if err := s.read(data, d, read); err != nil {
			return model.Reply{}, err
		}
		if !began && (d.Began || d.Done) {
			began = true
			body.allow(s.silence)
			if r.Began != nil {
				r.Began()
			}
		}
	}
	switch {
	case body.excess() != "":
		return model.Reply{}, s.fail(model.Rejected, "sent %s", body.excess())
	case d.Done:
		body.timer.Reset(linger)
		_, _ = io.CopyN(io.Discard, body.ReadCloser, maxErrorBody)
	case d.Stop == "" || !d.EndsAtEOF || !errors.Is(body.err, io.EOF):
		return model.Reply{}, s.explain(ctx, s.cutShort(res))
	}
	reply := d.reply(r, t)
	if d.lostCall(reply, t.envelope) {
		return model.Reply{}, s.fail(model.Unavailable, "said that the model called a tool, but sent no call. Check the server's parser of tool calls")
	}
	return reply, nil
}

// reader returns the source of a response's events, and what reads each. Some gateways
// answer a request for a stream with one JSON document, which is then the only event.
func (s *Server) reader(res *http.Response, d Decoder) (next func() ([]byte, bool), read func(gjson.Result)) {
	if isStream(res) {
		return s.api.Events(res), d.Event
	}
	body := bufio.NewReader(res.Body)
	res.Body = io.NopCloser(body)
	if firstByte(body) != '{' {
		return s.api.Events(res), d.Event
	}
	return func() ([]byte, bool) {
		data, err := io.ReadAll(body)
		return data, err == nil && len(data) > 0
	}, d.Whole
}

// firstByte skips white space, and returns the byte that will be read next, or zero.
func firstByte(r *bufio.Reader) byte {
	for {
		c, err := r.ReadByte()
		if err != nil {
			return 0
		}
		if c > ' ' {
			_ = r.UnreadByte() // cannot fail after a read
			return c
		}
	}
}

func isStream(res *http.Response) bool {
	return strings.HasPrefix(res.Header.Get("Content-Type"), "text/event-stream")
}

func (s *Server) read(data []byte, d *Draft, read func(gjson.Result)) *model.Error {
	data = bytes.TrimSpace(data)
	switch {
	case len(data) == 0:
		return nil
	case string(data) == "[DONE]":
		d.Done = d.EndsAtEOF
		return nil
	case !isJSON(data):
		return s.fail(model.Unavailable, "sent an event that is not JSON")
	}
	read(gjson.Parse(string(data)))
	if d.Failure.Exists() {
		return s.eventError(d.Failure, d.Began)
	}
	if d.size > maxReply {
		return s.fail(model.Rejected, "sent a reply of more than %d MB", maxReply>>20)
	}
	return nil
}

// isJSON leaves a long text to the slower check, which bounds its depth.
func isJSON(data []byte) bool {
	if len(data) > 4<<10 {
		return json.Valid(data)
	}
	return gjson.ValidBytes(data)
}

func (s *Server) cutShort(res *http.Response) *model.Error {
	if !isStream(res) {
		kind := excerpt(res.Header.Get("Content-Type"))
		return s.fail(model.Unavailable, "answered with %q that holds no reply. Check the provider's url and api", kind)
	}
	return s.fail(model.Unavailable, "broke off before the reply was complete")
}

// silent is the cause with which an exchange is cancelled after that long a
// silence.
type silent time.Duration

func (silent) Error() string { return "the stream fell silent" }

// watched is a response body with a limit on its size and on each silence.
type watched struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
	timer  *time.Timer
	wait   time.Duration
	total  int // bytes read
	event  int // of those, since the last event
	err    error
}

// excess names the limit on size that the body has passed, if any.
func (w *watched) excess() string {
	switch {
	case w.total > maxStream:
		return fmt.Sprintf("a stream of more than %d MB", maxStream>>20)
	case w.event > maxEvent:
		return fmt.Sprintf("an event of more than %d MB", maxEvent>>20)
	}
	return ""
}

func (w *watched) allow(wait time.Duration) {
	if w.timer != nil {
		w.timer.Stop()
	}
	w.wait, w.timer = wait, time.AfterFunc(wait, func() { w.cancel(silent(wait)) })
}

func (w *watched) Read(p []byte) (n int, err error) {
	if w.excess() != "" {
		return 0, io.ErrUnexpectedEOF
	}
	n, w.err = w.ReadCloser.Read(p)
	w.total, w.event = w.total+n, w.event+n
	w.timer.Reset(w.wait)
	return n, w.err
}
